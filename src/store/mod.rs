//! What quern keeps on disk.

mod checkpoint;
pub mod files;
mod journal;
mod progress;
mod units;
mod versioned;

pub use checkpoint::{Checkpoint, JobKey};
pub use journal::{Append, Commit, Journal};
pub use progress::{Origin, Progress};
pub use units::{Candidate, UnitSet};
pub use versioned::{Unreadable, Versioned};
