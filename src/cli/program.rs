//! The program's entry: parses the command line, and hands it to its command.

use std::ffi::OsString;

use clap::{Args, Command, FromArgMatches};

use super::shared_command::{SharedCommand, Workloads, open_session};
use super::terminal::report;
use super::{
    bench, cluster, devices, dialects, hooks, kernels, manual, merge, output, redact, run,
    selftest, status, tune,
};
use crate::config::Settings;
use crate::device::add_driver_variables;
use crate::workloads::Workload;
use crate::{Context, Result};

const SHARED_COMMANDS: &[SharedCommand] = &[
    run::COMMAND,
    status::STATUS,
    status::STOP,
    devices::COMMAND,
    kernels::COMMAND,
    selftest::COMMAND,
    bench::COMMAND,
    tune::COMMAND,
    merge::COMMAND,
    cluster::COMMAND,
];

/// Runs the process's command line with these workloads, and exits with its status.
/// It sets environment variables, so call it before starting any thread.
pub fn main(workloads: Vec<Box<dyn Workload>>) -> ! {
    // SAFETY: the process has one thread so far.
    unsafe { add_driver_variables() };
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let mut status =
        dialects::run(&arguments, run).unwrap_or_else(|| match run(&arguments, &workloads) {
            Ok(()) => 0,
            Err(error) => {
                report(&error);
                error.kind as i32
            }
        });
    if let (Err(error), 0) = (output::flush(), status) {
        report(&error);
        status = error.kind as i32;
    }
    hooks::finish();
    let _ = output::flush();
    // Without exit handlers: a driver's would wait for its device, which may have hung.
    signal_hook::low_level::exit(status)
}

/// Every command and flag.
fn command(workloads: Workloads) -> Command {
    let root = Settings::augment_args(Command::new("quern"))
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .after_help("Examples:\n  quern factor 66362159 50 58\n  quern vanity account --prefix c0ffee\n  quern help run")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .max_term_width(100);
    root.subcommands(workloads.iter().flat_map(|workload| workload.commands()))
        .subcommands(SHARED_COMMANDS.iter().map(|shared| (shared.command)(workloads)))
        .subcommands(manual::commands())
        .subcommands(dialects::commands())
}

fn run(arguments: &[OsString], workloads: Workloads) -> Result<()> {
    let matches = command(workloads).try_get_matches_from(arguments);
    let matches = matches.unwrap_or_else(|refusal| redact::exit_with(&refusal));
    let session = open_session(Settings::from_arg_matches(&matches).refuse("bad flags")?)?;
    let (name, arguments) = matches.subcommand().expect("clap requires a command");
    let is_named = |command: &Command| command.get_name() == name;
    if let Some(workload) =
        workloads.iter().find(|workload| workload.commands().iter().any(is_named))
    {
        return workload.plan(name, arguments, &session.settings)?(&session);
    }
    if manual::commands().iter().any(is_named) {
        return manual::run(name, arguments, command(workloads), &session);
    }
    let shared = SHARED_COMMANDS.iter().find(|shared| is_named(&(shared.command)(workloads)));
    let shared = shared.ok_or_else(|| dialects::misplaced(name))?;
    (shared.run)(arguments, &session, workloads)
}
