//! What quern keeps on disk.

mod checkpoint;
pub mod files;
mod progress;
mod units;

pub use checkpoint::{Checkpoint, JobKey};
pub use progress::{Origin, Progress};
pub use units::{Candidate, UnitSet};
