//! What the commands that serve every workload share.

use std::ffi::OsString;

use clap::{ArgMatches, Command};

use super::{signals, terminal};
use crate::Result;
use crate::config::Settings;
use crate::session::Session;
use crate::workloads::Workload;

/// The workloads that a program offers.
pub type Workloads<'a> = &'a [Box<dyn Workload>];

/// Runs a command line of quern's own, such as one that a dialect has translated.
pub type RunCommandLine = fn(&[OsString], Workloads) -> Result<()>;

/// A command that serves every workload.
pub struct SharedCommand {
    pub command: fn(Workloads) -> Command,
    pub run: fn(&ArgMatches, &Session, Workloads) -> Result<()>,
}

/// A session that prints to the terminal and stops at a signal.
pub fn open_session(settings: Settings) -> Result<Session> {
    let console = terminal::install(&settings);
    Ok(Session::new(settings, console, signals::catch()?))
}
