//! What quern keeps on disk.

pub(crate) mod checkpoint;
pub mod files;
mod journal;
mod progress;
mod units;
mod versioned;

pub(crate) use checkpoint::Checkpoint;
pub use checkpoint::JobKey;
pub(crate) use journal::Journal;
pub use journal::{Append, Commit};
pub use progress::{Origin, Progress};
pub use units::{Candidate, UnitSet};
pub(crate) use versioned::{Unreadable, Versioned};
