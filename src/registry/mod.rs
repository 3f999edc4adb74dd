//! The table of kernel variants, and the choice from it.

mod choice;
mod saved;
mod tunable;
mod tuning;
mod variant;

pub use choice::{Choice, Registry};
pub use saved::{Measured, TuningFile};
pub use tunable::{BATCH_MS, GROUP, REPORT_ROOM, STREAMS, Tunable};
pub use tuning::Tuning;
pub use variant::{Needs, Variant};
