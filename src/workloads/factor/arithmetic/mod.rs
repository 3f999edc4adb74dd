//! The test of a candidate, as the devices compute it. The host's reference is in `number.rs`.

pub mod check;
pub mod ladder;
pub mod limbs;
