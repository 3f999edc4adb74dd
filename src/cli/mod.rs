//! The command line: the only code that prints or exits.

mod bench;
#[cfg_attr(not(feature = "cluster"), path = "cluster_absent.rs")]
mod cluster;
mod devices;
mod dialects;
mod hooks;
mod kernel_table;
mod kernels;
mod manual;
pub(crate) mod measure;
mod merge;
mod output;
mod program;
mod redact;
mod run;
pub(crate) mod selection;
mod selftest;
mod shared_command;
mod signals;
mod status;
mod table;
mod terminal;
pub(crate) mod tune;

pub use program::main;
use shared_command::{SharedCommand, Workloads, open_session};
