//! Trial factoring of Mersenne and Wagstaff numbers.
//!
//! A [`FactorJob`] is a [`Number`] and a range, and its [`Layout`] numbers the candidates. They are
//! sieved and tested by `opencl` or `cpu`. `gimps` takes jobs from work files and records results.

mod answers;
mod arithmetic;
mod bench;
mod command;
mod cpu;
pub mod gimps;
mod job;
mod layout;
mod number;
mod opencl;
mod ring_checks;
mod scheduling;
mod selftest;
mod sieve;
mod table;
mod variants;
mod workload;

pub use answers::KnownFactor;
pub use job::{FactorJob, GREATEST_LEVEL, Sieve};
pub use layout::ring::Ring;
pub use layout::{CLASSES, Layout, LayoutChoice, SECTIONS};
pub use number::{GREATEST_EXPONENT, Number};
pub use sieve::progression::ProgressionSieve;
pub use workload::Factor;
