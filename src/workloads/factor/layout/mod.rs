//! Which candidates a job tests, and how they are numbered in units. Checkpoints, shards and
//! clusters store these numbers, so a layout depends on the job's inputs alone and never changes.

pub mod classes;
mod units;

pub use classes::CLASSES;
pub use units::{Layout, LayoutChoice, SECTIONS};
