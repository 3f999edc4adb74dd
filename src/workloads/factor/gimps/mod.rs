//! The one path from assignments to recorded results, in a folder that quern may share with mfaktc,
//! mfakto ("the peers") and AutoPrimeNet.
//!
//! The `runner` keeps the devices fed with each assignment's next `stage`. The `folder` supplies
//! the assignments, from one range or a `work_file`, and records the finished stages. Most other
//! modules are one file format each.

mod assignment;
mod autoprimenet;
mod backlog;
mod ckp;
mod ckp_files;
mod config;
mod flags;
mod folder;
mod history;
mod ini;
mod legacy;
mod migration;
#[cfg(test)]
mod properties;
mod recording;
mod result;
mod results_command;
mod runner;
mod stage;
mod stray_factors;
mod work_file;
mod work_line;
mod work_text;
mod writers;

pub use assignment::Assignment;
pub use backlog::backlog;
pub use flags::GimpsFlags;
pub use ini::Peer;
pub use results_command::ResultsFlags;
pub use runner::{conclude, plan};
