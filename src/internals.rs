//! What quern's own tests and benchmarks reach beyond the public interface. It may change at any time.

pub use crate::cli::measure::measure;
pub use crate::cli::selection::KernelOnDevice;
pub use crate::cli::tune::Tuner;
#[cfg(feature = "cluster")]
pub use crate::cluster::nats;
pub use crate::config::values::Family;
pub use crate::device::discovery::{Inventory, measure_fp64};
pub use crate::registry::choice::{Choice, Registry};
pub use crate::registry::saved::{Measured, TuningFile};
pub use crate::scheduler::event::Event;
pub use crate::scheduler::executor::Executor;
pub use crate::scheduler::interface::Scheduler;
pub use crate::scheduler::job::size_of_units;
pub use crate::store::checkpoint::Checkpoint;

/// The factor workload.
pub mod factor {
    pub use crate::workloads::factor::*;
}

/// The vanity workload.
pub mod vanity {
    pub use crate::workloads::vanity::*;
}
