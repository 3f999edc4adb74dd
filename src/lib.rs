//! A framework for long searches on GPUs, with trial factoring and vanity addresses built in.

pub mod cli;
mod cluster;
pub mod config;
pub mod device;
mod error;
#[doc(hidden)]
pub mod internals;
mod meter;
pub mod registry;
pub mod scheduler;
pub mod session;
pub mod store;
mod sync;
pub mod workloads;

pub use error::{Context, Error, ErrorKind, Result};
