//! What a workload is, and the ones that are built in.

pub(crate) mod factor;
mod plain;
pub(crate) mod vanity;
mod workload;

pub use plain::{Plain, PlainJob};
pub use workload::{Probe, WholeSearch, Workload};

pub use crate::session::Task;

/// The workloads of the `quern` program.
pub fn built_in() -> Vec<Box<dyn Workload>> {
    vec![Box::new(factor::Factor), Box::new(vanity::Vanity)]
}
