//! `quern run`: a batch file, or the folder's work file.

mod plan;

use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, Command, CommandFactory, arg, value_parser};

use super::{SharedCommand, Workloads, open_session};
use crate::Result;
use crate::config::Settings;
use crate::config::batch::{self, BatchFile};
use crate::session::{self, CheckedBatchFile, Session};

pub(super) const COMMAND: SharedCommand = SharedCommand { command, run };

fn command(workloads: Workloads) -> Command {
    with_arguments(Command::new("run"), arg!([FILE]), workloads)
        .about("Run a batch file, or the assignments of a GIMPS folder")
        .after_help("Examples:\n  quern run\n  quern run batch.toml")
}

/// Adds what [`read`] needs: `file`, whose id is `FILE`, and the flags for a work file.
pub(super) fn with_arguments(command: Command, file: Arg, workloads: Workloads) -> Command {
    let file = file.help("A TOML batch, or a work file ending in .txt [default: the folder's quern.toml, if any, and worktodo.txt]");
    with_work_file_flags(command.arg(file.value_parser(value_parser!(PathBuf))), workloads)
}

fn with_work_file_flags(command: Command, workloads: Workloads) -> Command {
    let flags = workloads.iter().find_map(|workload| workload.work_file_flags());
    command.args(flags.iter().flat_map(Command::get_arguments))
}

fn run(arguments: &ArgMatches, session: &Session, workloads: Workloads) -> Result<()> {
    read(arguments, session, workloads)?.run(open_session)?;
    if !session.stop.is_finishing() {
        session.notify_idle();
    }
    Ok(())
}

/// Reads and checks the batch or the work file that the arguments name.
pub(super) fn read(
    arguments: &ArgMatches,
    session: &Session,
    workloads: Workloads,
) -> Result<CheckedBatchFile> {
    let named = arguments.get_one::<PathBuf>("FILE").map(PathBuf::as_path);
    // A file named on the command line is relative to the current folder, not to `--dir`.
    let work_file = named.filter(|file| has_extension(file, "txt"));
    let work_file = work_file.map(|file| std::path::absolute(file).unwrap_or(file.into()));
    let usual = session.settings.dir.join(session::FOLDER_FILE);
    let named = named.filter(|_| work_file.is_none());
    let file = named.unwrap_or(&usual);
    let contents = match named.is_some() || usual.exists() {
        true => read_batch_file(file)?,
        false => BatchFile::default(),
    };
    let flags =
        batch::given_flags(&with_work_file_flags(Settings::command(), workloads), arguments);
    plan::batch(file, &contents, work_file.as_deref(), &flags, workloads)
}

fn read_batch_file(file: &Path) -> Result<BatchFile> {
    session::read_batch_file(file).map_err(|refusal| match has_extension(file, "toml") {
        true => refusal,
        false => refusal.advise("it is read as a TOML batch, as a work file's name ends in .txt"),
    })
}

fn has_extension(file: &Path, extension: &str) -> bool {
    file.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension))
}
