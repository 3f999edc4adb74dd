//! `quern bench`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{ArgMatches, Args, Command, FromArgMatches};
use serde::Deserialize;
use serde_json::{Value, json};

use super::kernel_table::{KernelTable, percent, sizes};
use super::measure::{Speed, measure};
use super::selection::{KernelOnDevice, KernelSelection, compile_all};
use super::terminal::three_digits;
use super::{SharedCommand, Workloads};
use crate::config::parse_duration;
use crate::registry::Registry;
use crate::scheduler::Job;
use crate::session::Session;
use crate::store::{Versioned, files};
use crate::{Context, Error, Result};

/// The format of each line that `--save` writes and `--json` prints.
const FORMAT: Versioned = Versioned::Version(1);

const SAMPLES: u32 = 5;
const LARGEST_FILE: u64 = 1 << 20;

pub(super) const COMMAND: SharedCommand = SharedCommand {
    command: |workloads| {
        BenchFlags::augment_args(Command::new("bench").arg(KernelSelection::argument(workloads)))
            .about("Measure the speed of every kernel on each device")
            .after_help("Examples:\n  quern bench --save before.json\n  quern bench --compare before.json\n  quern bench factor 138993419 75\n  quern bench vanity create2")
    },
    run,
};

#[derive(Args)]
struct BenchFlags {
    /// The job to time: an exponent and a bit level, or a word of a typical job's title
    job: Vec<String>,

    /// How long each kernel is timed on each job, after its warm-up
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = parse_duration)]
    time: Duration,

    /// Also write the figures to this file, as JSON lines
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,

    /// Show the change from the figures in this file
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
}

fn run(matches: &ArgMatches, session: &Session, workloads: Workloads) -> Result<()> {
    let BenchFlags { job, time, save, compare } =
        BenchFlags::from_arg_matches(matches).refuse("bench")?;
    let selection = KernelSelection::new(matches, &session.settings, workloads)?;
    let jobs = selection.workloads.iter().map(|workload| match job.is_empty() {
        true => Ok(workload.bench_jobs()),
        false => workload.bench_jobs_named(&job),
    });
    let jobs: Vec<_> = jobs.collect::<Result<_>>()?;
    if !job.is_empty()
        && let Some(job) = jobs.iter().flatten().next()
    {
        Registry { variants: job.variants(), settings: &session.settings }
            .check_settings(job.level())?;
    }
    let earlier = compare.as_deref().map(read_saved).transpose()?;
    if let Some(path) =
        save.as_ref().filter(|path| path.is_dir() || !path.with_file_name(".").is_dir())
    {
        return Err(Error::bad_input(format_args!(
            "--save {} must name a file in a folder that exists",
            path.display()
        )));
    }
    let change: &[_] = if earlier.is_some() { &["change"] } else { &[] };
    let mut table = KernelTable::new(&[&["speed", "spread"], change, &["job"]].concat());
    for device in session.devices()? {
        log::info!("measuring {device}");
        for (&workload, jobs) in selection.workloads.iter().zip(&jobs) {
            let kernels = selection.kernels(device, workload);
            let pairs = jobs.iter().flat_map(|job| kernels.iter().map(move |it| (it, job)));
            let pairs = pairs.filter(|(kernel, job)| kernel.can_run(&***job));
            compile_all(pairs.clone(), &session.stop);
            for (kernel, job) in pairs.take_while(|_| !session.stop.is_requested()) {
                log::info!("timing {} on {}", kernel.name(), job.title());
                let speed = measure(kernel, job, SAMPLES, time / SAMPLES, &session.stop);
                table.count(kernel, speed.as_ref().err());
                if let Ok(speed) = speed {
                    add_row(&mut table, kernel, &**job, speed, earlier.as_deref());
                }
            }
        }
    }
    table.rows.print(session)?;
    session.stop.check()?;
    table.conclude()?;
    save.map_or(Ok(()), |path| files::replace(&path, table.rows.json_lines().as_bytes()))
}

fn add_row(
    table: &mut KernelTable,
    kernel: &KernelOnDevice,
    job: &dyn Job,
    Speed { rate, spread }: Speed,
    earlier: Option<&[SavedRow]>,
) {
    let (speed, unit) = job.speed(rate);
    let mut cells =
        vec![format!("{} {unit}", three_digits(speed)), format!("±{:.1}%", 100.0 * spread)];
    let mut fields = json!({
        "driver": kernel.device.info.driver,
        "job": job.title(),
        "speed": speed,
        "unit": unit,
        "candidates_per_second": rate,
        "spread": spread,
        "sizes": sizes(&kernel.choice.tuning),
    });
    if let Some(earlier) = earlier {
        // A row of the same model of device is preferred. Any other compares two cards.
        let title = job.title();
        let alike = earlier.iter().filter(|row| row.kernel == kernel.name() && row.job == title);
        let nearest = alike.min_by_key(|row| row.device_name != kernel.device.info.name);
        let change = nearest.map(|row| rate / row.candidates_per_second - 1.0);
        cells.push(change.map_or("new".into(), percent));
        fields["change"] = json!(change);
    }
    cells.push(job.title());
    table.add(kernel, cells, json!(FORMAT.wrap(fields)));
}

/// What `--compare` needs of a saved line.
#[derive(Deserialize)]
struct SavedRow {
    device_name: String,
    kernel: String,
    job: String,
    candidates_per_second: f64,
}

/// Reads what `--save` wrote, or `--json` printed.
fn read_saved(path: &Path) -> Result<Vec<SavedRow>> {
    let refusal = format!("{} is not a run that `quern bench --save` wrote", path.display());
    let read_row = |value: serde_json::Result<Value>| {
        let line = value.refuse(&refusal)?.to_string();
        let row: SavedRow = FORMAT.decode(line.as_bytes()).refuse(&refusal)?;
        match row.candidates_per_second > 0.0 {
            true => Ok(row),
            false => Err(Error::bad_input("a speed is not above zero").within(&refusal)),
        }
    };
    let text = files::read_text(path, LARGEST_FILE)?;
    if text.trim().is_empty() {
        return Err(Error::bad_input("it is empty").within(&refusal));
    }
    serde_json::Deserializer::from_str(&text).into_iter().map(read_row).collect()
}
