//! The command line: the only code that prints or exits.

mod bench;
#[cfg_attr(not(feature = "cluster"), path = "cluster_absent.rs")]
mod cluster;
mod devices;
mod dialects;
mod general;
mod hooks;
mod kernel_table;
mod kernels;
mod manual;
mod measure;
mod merge;
mod output;
mod program;
mod redact;
mod run;
mod selection;
mod selftest;
mod signals;
mod status;
mod table;
mod terminal;
mod tune;

use general::{General, Workloads, open_session};
pub use program::main;
// For the tests, which run these on a simulated device.
#[doc(hidden)]
pub use {measure::measure, selection::KernelOnDevice, tune::Tuner};
