//! `quern cluster`.

use std::sync::Arc;

use clap::{ArgMatches, Args, Command, FromArgMatches, arg};
use serde_json::json;

use super::run::{self, with_arguments};
use super::terminal::three_digits;
use super::{SharedCommand, Workloads, open_session};
use crate::cluster::nats::{self, Access, Client, CollectMode, Collector, Overview, WorkOptions};
use crate::session::Session;
use crate::{Context, Error, ErrorKind, Result};

pub(super) const COMMAND: SharedCommand = SharedCommand { command, run };

fn command(workloads: Workloads) -> Command {
    let with_file = |name| with_arguments(Command::new(name), arg!([FILE]), workloads);
    let submit = with_file("submit")
        .about("Queue the jobs of a batch file or a work file")
        .after_help("Example:\n  quern cluster submit batch.toml");
    let work = WorkOptions::augment_args(Command::new("work"))
        .about("Work on the queue's jobs with this machine's devices")
        .after_help("Example:\n  quern cluster work --server tls://HOST --token-file token.txt");
    let status = Command::new("status")
        .about("Show the queue's jobs and workers")
        .after_help("Example:\n  quern cluster status --json");
    let collect = with_file("collect")
        .about("Verify and record a file's results as `quern run` would, and queue what is missing")
        .after_help("Example:\n  quern cluster collect batch.toml")
        .next_help_heading(None)
        .arg(arg!(--"no-wait" "Take only the results that are there, and leave the rest queued"));
    let cancel = Command::new("cancel")
        .about("Delete jobs from the queue, with all that has been done of them")
        .after_help("Example:\n  quern cluster cancel 69416521bc815f23")
        .arg(arg!(<JOB> ... "Ids from `quern cluster status`"));
    let examples = "Examples:
  quern cluster submit worktodo.txt
  quern cluster work
  quern cluster collect worktodo.txt";
    Access::augment_args(Command::new("cluster"))
        .about("Share jobs among many machines through a NATS server")
        .after_help(examples)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([submit, work, status, collect, cancel])
}

fn run(arguments: &ArgMatches, session: &Session, workloads: Workloads) -> Result<()> {
    let (name, arguments) = arguments.subcommand().expect("clap requires a command");
    if session.settings.shard.is_some() {
        return Err(no_shards());
    }
    let access = Access::from_arg_matches(arguments).refuse("bad flags")?;
    let connect = || Client::open(&access, session.stop.clone());
    match name {
        "work" => {
            let options = WorkOptions::from_arg_matches(arguments).refuse("bad flags")?;
            nats::work(&connect()?, session, workloads, &options)
        }
        "status" => show(&Overview::take(&connect()?, workloads)?, session),
        "cancel" => {
            let ids: Vec<String> =
                arguments.get_many("JOB").into_iter().flatten().cloned().collect();
            nats::cancel(&connect()?, &ids)
        }
        _ => {
            let mode = match name {
                "submit" => CollectMode::SubmitOnly,
                _ if arguments.get_flag("no-wait") => CollectMode::NoWait,
                _ => CollectMode::Wait,
            };
            let batch = run::read(arguments, session, workloads)?;
            let collector = Collector::new(connect()?, mode);
            let ran = batch.run(|settings| match settings.shard {
                Some(_) => Err(no_shards()),
                None => Ok(open_session(settings)?.with_backend(Arc::new(collector.clone()))),
            });
            if ran.is_ok() && mode == CollectMode::SubmitOnly {
                log::info!("the work is queued; `quern cluster collect` takes the results");
            }
            let kind = ran.as_ref().err().map(|error| error.kind);
            if matches!(kind, None | Some(ErrorKind::NoMatch))
                && let Err(error) = collector.delete_recorded()
            {
                log::warn!("the finished jobs stay on the server: {error}");
            }
            ran
        }
    }
}

fn no_shards() -> Error {
    Error::bad_input("a cluster shares the work out by itself; leave out --shard")
}

fn show(overview: &Overview, session: &Session) -> Result<()> {
    let Overview { jobs, waiting, leased, workers } = overview;
    // Other machines wrote these words, so they get no say over the terminal.
    let print = |text: String, object| {
        session.console.result(&text.replace(char::is_control, " "), &object)
    };
    for job in jobs {
        // Rounded down, so that only a finished job shows 100%.
        let percent =
            (u128::from(job.units_done) * 1000 / u128::from(job.units.max(1))) as f64 / 10.0;
        let text = format!(
            "job {}  {}: {}, {percent:.1}% done, hits: {}",
            job.job, job.title, job.state, job.hits
        );
        print(text, json!(job))?;
    }
    for worker in workers {
        let speed = worker.speed.as_ref().filter(|(figure, _)| *figure > 0.0);
        let speed = speed.map(|(figure, unit)| format!(" at {} {unit}", three_digits(*figure)));
        let (task, devices) =
            (worker.working_on.as_deref().unwrap_or("idle"), worker.devices.join(", "));
        let text =
            format!("worker {} ({devices}): {task}{}", worker.worker, speed.unwrap_or_default());
        print(text, json!(worker))?;
    }
    let (jobs, workers) = (jobs.len(), workers.len());
    session.console.result(
        &format!("jobs: {jobs}, workers: {workers}, pieces in hand: {leased}, pieces waiting: {waiting}"),
        &json!({ "jobs": jobs, "workers": workers, "pieces_in_hand": leased, "pieces_waiting": waiting }),
    )
}
