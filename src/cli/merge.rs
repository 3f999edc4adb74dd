//! `quern merge`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Arg, ArgMatches, Command, arg, value_parser};

use super::run::{self, with_arguments};
use super::{SharedCommand, Workloads, open_session};
use crate::cluster::Shards;
use crate::config::Settings;
use crate::session::Session;
use crate::{Error, Result};

pub(super) const COMMAND: SharedCommand = SharedCommand { command, run };

fn command(workloads: Workloads) -> Command {
    let places = arg!(<DIR> ... "Folders that hold .shard files, in any order");
    let partial =
        arg!(--partial "Take what an unfinished search for a few matches or a score has found");
    let merge = Command::new("merge").args([places.value_parser(value_parser!(PathBuf)), partial]);
    let file_help =
        "The batch file or work file that shards of assignments ran [default: as for `quern run`]";
    with_arguments(merge, Arg::new("FILE").long("run"), workloads)
        .mut_arg("FILE", |file| file.help(file_help))
        .about("Join the shards of each job, and print and record its result")
        .after_help("Examples:\n  quern merge a b c\n  quern merge . --run batch.toml")
}

fn run(arguments: &ArgMatches, session: &Session, workloads: Workloads) -> Result<()> {
    let places =
        Vec::from_iter(arguments.get_many::<PathBuf>("DIR").into_iter().flatten().cloned());
    if session.settings.shard.is_some() {
        return Err(Error::bad_input("a merge joins all the shards of a job; leave out --shard"));
    }
    let shards = Arc::new(Shards::read(&places, workloads)?);
    let open = |settings: Settings| {
        let mut session = open_session(Settings { shard: None, ..settings })?;
        session.skips_repeats = true;
        Ok(session.with_backend(shards.clone()))
    };
    let partial = arguments.get_flag("partial");
    let concluded = shards.conclude(partial, &open(session.settings.clone())?, workloads);
    if !shards.has_assigned_jobs() {
        return concluded;
    }
    let hint = "some shards are stages of assignments, and are merged through the work file or \
                batch that has those; name its folder with --dir, or the file with --run";
    let batch = run::read(arguments, session, workloads).map_err(|error| error.within(hint));
    let ran = batch.and_then(|batch| batch.run(open));
    if let (Err(refusal), Err(_)) = (&concluded, &ran) {
        log::error!("{refusal}");
    }
    ran.and(concluded)
}
