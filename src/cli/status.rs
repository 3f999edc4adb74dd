//! `quern status` and `quern stop`, which reach the runs of a folder from another process.

use std::time::Duration;

use clap::{ArgMatches, Command, arg};
use serde_json::{Value, json};

use super::terminal::{figures, three_digits};
use super::{SharedCommand, Workloads};
use crate::config::Settings;
use crate::session::{LiveRun, RunStatus, Session, Shown, Status, StopRequest, dir_of_run};
use crate::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub(super) const STATUS: SharedCommand = SharedCommand {
    command: |_| {
        Command::new("status")
            .about("Show how the run in --dir stands, and how much work is left")
            .after_help("Examples:\n  quern status\n  quern status --dir ~/gimps --json")
    },
    run: status,
};

pub(super) const STOP: SharedCommand = SharedCommand {
    command: |_| {
        Command::new("stop")
            .about("Make the runs in --dir save and stop")
            .after_help("Examples:\n  quern stop\n  quern stop --finish")
            .arg(arg!(--finish "Let each finish its current assignment or job first, and do not wait"))
    },
    run: stop,
};

/// The settings, with the folder that `quern.toml` names if no run is alive in this one.
fn in_folder_of_run(settings: &Settings) -> Result<Settings> {
    match LiveRun::find_all(&settings.dir)?.is_empty() {
        true => Ok(Settings { dir: dir_of_run(settings)?, ..settings.clone() }),
        false => Ok(settings.clone()),
    }
}

fn status(_: &ArgMatches, session: &Session, workloads: Workloads) -> Result<()> {
    let (settings, mut runs) = (&in_folder_of_run(&session.settings)?, Vec::new());
    for run in LiveRun::find_all(&settings.dir)? {
        runs.extend(run.status()?);
    }
    // The run with a list of work stands at the top of the object, as the backlog is its.
    runs.sort_by_key(|run| (run.note.is_none(), run.started.clone(), run.pid));
    let mut lines: Vec<_> = runs.iter().flat_map(describe).collect();
    if runs.is_empty() {
        lines.push(format!("no run is alive in {}", settings.dir.display()));
    }
    let mut object = json!({ "running": !runs.is_empty() });
    merge(&mut object, runs.first().map(members).unwrap_or_default());
    for workload in workloads {
        let note = runs.first().and_then(|run| run.note.as_ref());
        if let Some(Shown { text, json }) = workload.backlog(settings, note)? {
            lines.extend(Some(text).filter(|text| !text.is_empty()));
            merge(&mut object, json);
        }
    }
    object["other_runs"] = runs.iter().skip(1).map(members).collect();
    // Another process wrote these words, so they get no say over the terminal.
    let lines = lines.iter().map(|line| line.replace(char::is_control, " "));
    session.console.result(&Vec::from_iter(lines).join("\n"), &object)
}

fn members(run: &RunStatus) -> Value {
    let mut members = json!(run);
    members.as_object_mut().map(|it| it.shift_remove("note"));
    members
}

fn merge(object: &mut Value, more: Value) {
    if let (Value::Object(object), Value::Object(more)) = (object, more) {
        object.extend(more);
    }
}

fn describe(run: &RunStatus) -> Vec<String> {
    let RunStatus { version, pid, started, .. } = run;
    let finishing = if run.finishing { "; it stops after this job" } else { "" };
    let heading = format!("quern {version} is running as process {pid} since {started}{finishing}");
    let speed = |speed: Option<f64>| Some((speed?, run.speed_unit.as_deref()?));
    let status = Status {
        fraction: run.fraction,
        time_left: run.job_seconds_left.map(Duration::from_secs),
        remark: run.remark.clone(),
        ..Status::default()
    };
    let job = match &run.job {
        Some(title) => format!("{title}: {}", figures(&status, speed(run.speed))),
        None => "it has no job at present".into(),
    };
    let devices = run.devices.iter().map(|device| match speed(device.speed) {
        Some((speed, unit)) => format!("  {}: {} {unit}", device.name, three_digits(speed)),
        None => format!("  {}", device.name),
    });
    [heading, job].into_iter().chain(devices).collect()
}

fn stop(arguments: &ArgMatches, session: &Session, _: Workloads) -> Result<()> {
    let folder = in_folder_of_run(&session.settings)?.dir;
    let (dir, runs) = (folder.display(), LiveRun::find_all(&folder)?);
    if runs.is_empty() {
        return Err(Error::other(format_args!(
            "no run is alive in {dir}; name the run's folder with --dir"
        )));
    }
    if arguments.get_flag("finish") {
        runs.iter().try_for_each(|run| run.send(StopRequest::Finish))?;
        log::info!("the run stops after its current assignment or job");
        return Ok(());
    }
    runs.iter().try_for_each(|run| run.send(StopRequest::Stop))?;
    while runs.iter().any(LiveRun::is_alive) {
        session.stop.check()?;
        std::thread::sleep(POLL_INTERVAL);
    }
    log::info!("the run has stopped");
    Ok(())
}
