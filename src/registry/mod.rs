//! The table of kernel variants, and the choice from it.

pub(crate) mod choice;
pub(crate) mod saved;
mod tunable;
mod tuning;
mod variant;

pub(crate) use choice::{Choice, Registry};
pub(crate) use saved::{Measured, TuningFile};
pub(crate) use tunable::{BATCH_MS, REPORT_ROOM, STREAMS};
pub use tunable::{GROUP, Tunable};
pub use tuning::Tuning;
pub use variant::{Needs, Variant};
