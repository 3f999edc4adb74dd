//! The command's flags and its table.

use std::sync::Arc;
use std::time::Duration;

use clap::{ArgMatches, Args, Command, FromArgMatches};
use serde_json::json;

use super::tuner::Tuner;
use crate::cli::kernel_table::{KernelTable, percent, sizes};
use crate::cli::measure::measure;
use crate::cli::selection::{KernelOnDevice, KernelSelection};
use crate::cli::terminal::three_digits;
use crate::cli::{SharedCommand, Workloads};
use crate::config::parse_duration;
use crate::scheduler::Job;
use crate::session::Session;
use crate::store::files;
use crate::{Context, Result};

/// `--time` is cut into this many trials, none of them longer than [`LONGEST_TRIAL`].
const TRIALS: u32 = 80;
const LONGEST_TRIAL: Duration = Duration::from_secs(2);

pub(in crate::cli) const COMMAND: SharedCommand = SharedCommand {
    command: |workloads| {
        TuneFlags::augment_args(Command::new("tune").arg(KernelSelection::argument(workloads)))
            .about("Find and save the fastest kernels and sizes for each device")
            .after_help("Examples:\n  quern tune\n  quern tune factor --time 2m")
    },
    run,
};

#[derive(Args)]
struct TuneFlags {
    /// How long to search, for each workload on each device; checking the winner comes on top
    #[arg(long, value_name = "TIME", default_value = "36s", value_parser = parse_duration)]
    time: Duration,

    /// Delete what was saved for these devices, and go back to the defaults
    #[arg(long, conflicts_with = "time")]
    forget: bool,
}

fn run(matches: &ArgMatches, session: &Session, workloads: Workloads) -> Result<()> {
    let arguments = TuneFlags::from_arg_matches(matches).refuse("tune")?;
    let selection = KernelSelection::new(matches, &session.settings, workloads)?;
    if arguments.forget {
        return forget(&selection, session);
    }
    let (stop, trial) = (&session.stop, LONGEST_TRIAL.min(arguments.time / TRIALS));
    let run_trial = |kernel: &KernelOnDevice, job: &Arc<dyn Job>| {
        measure(kernel, job, 1, trial, stop).map(|speed| speed.rate)
    };
    let mut table = KernelTable::new(&["speed", "gain", "sizes"]);
    let mut tune_all = || {
        for device in session.devices()? {
            for &workload in &selection.workloads {
                log::info!("tuning {} on {device}", workload.name());
                let kernels = selection.kernels(device, workload);
                for (number, jobs) in by_variants(workload.bench_jobs()).iter().enumerate() {
                    let tuner = Tuner { jobs, measure: &run_trial, stop };
                    let time = if number == 0 { arguments.time } else { arguments.time / 4 };
                    for tuned in tuner.tune(&kernels, time)? {
                        table.count(&tuned.kernel, tuned.rates.as_ref().err());
                        if let Ok(rates) = tuned.rates {
                            add_row(&mut table, &tuned.kernel, &*jobs[0], rates)?;
                        }
                    }
                }
            }
        }
        Ok(())
    };
    // What was saved before a stop is shown too.
    tune_all().and(table.rows.print(session))?;
    table.conclude()?;
    log::info!("saved; later runs use this by themselves, as `quern kernels` shows");
    Ok(())
}

/// Groups jobs that choose among the same variants, and keeps their order. Each group is tuned by
/// itself, as its kernels cannot do another's jobs.
fn by_variants(jobs: Vec<Arc<dyn Job>>) -> Vec<Vec<Arc<dyn Job>>> {
    let names = |job: &dyn Job| job.variants().iter().map(|variant| variant.name);
    let mut groups: Vec<Vec<Arc<dyn Job>>> = Vec::new();
    for job in jobs {
        match groups.iter_mut().find(|group| names(&*group[0]).eq(names(&*job))) {
            Some(group) => group.push(job),
            None => groups.push(vec![job]),
        }
    }
    groups
}

fn forget(selection: &KernelSelection, session: &Session) -> Result<()> {
    for device in session.devices()? {
        for kernel in selection.all_kernels(device) {
            files::remove(&kernel.tuning_file()?.path)?;
        }
        log::info!("{device} is back to its defaults");
    }
    Ok(())
}

fn add_row(
    table: &mut KernelTable,
    kernel: &KernelOnDevice,
    job: &dyn Job,
    (default, tuned): (f64, f64),
) -> Result<()> {
    let ((speed, unit), tuning) = (job.speed(tuned), &kernel.choice.tuning);
    let cells = vec![
        format!("{} {unit}", three_digits(speed)),
        percent(tuned / default - 1.0),
        tuning.to_string(),
    ];
    let fields = json!({
        "job": job.title(),
        "speed": speed,
        "default_speed": job.speed(default).0,
        "unit": unit,
        "sizes": sizes(tuning),
        "file": kernel.tuning_file()?.path.to_string_lossy(),
    });
    table.add(kernel, cells, fields);
    Ok(())
}
