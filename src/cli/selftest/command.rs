//! The command's flags and its table.

use std::path::PathBuf;

use clap::{ArgMatches, Args, Command, FromArgMatches};
use serde_json::json;

use super::checks::{Report, Scope, check_kernels};
use crate::cli::kernel_table::KernelTable;
use crate::cli::selection::KernelSelection;
use crate::cli::{SharedCommand, Workloads};
use crate::device::Reservation;
use crate::scheduler::Case;
use crate::session::Session;
use crate::{Context, Error, ErrorKind, Result};

pub(in crate::cli) const COMMAND: SharedCommand = SharedCommand {
    command: |workloads| {
        SelftestFlags::augment_args(
            Command::new("selftest").arg(KernelSelection::argument(workloads)),
        )
        .about("Check every kernel on each device against known answers")
        .after_help(
            "Examples:\n  quern selftest\n  quern selftest factor --full --factors mine.csv",
        )
    },
    run,
};

#[derive(Args)]
struct SelftestFlags {
    /// Take all the known answers, and not a sample
    #[arg(long)]
    full: bool,

    /// Also find these factors: a CSV file with the columns exponent and factor
    #[arg(long, value_name = "FILE.csv")]
    factors: Option<PathBuf>,

    /// Repeat the random comparisons of an earlier run
    #[arg(long, value_name = "NUMBER")]
    seed: Option<u64>,
}

fn run(matches: &ArgMatches, session: &Session, workloads: Workloads) -> Result<()> {
    let SelftestFlags { full, factors, seed } =
        SelftestFlags::from_arg_matches(matches).refuse("selftest")?;
    let selection = KernelSelection::new(matches, &session.settings, workloads)?;
    let extra = factors.map_or(Ok(Vec::new()), |path| read_cases(&selection, path))?;
    let scope = Scope { full, seed: seed.unwrap_or_else(|| fastrand::u32(..).into()), extra };
    // A device that another process holds is no failure of its kernels.
    for device in session.devices()? {
        Reservation::take(device, session.settings.exclusive)?;
    }
    let mut table =
        KernelTable::new(&["known answers", "comparisons", "searches", "seconds", "result"]);
    let mut has_failed = false;
    for device in session.devices()? {
        log::info!("testing {device} with --seed {}", scope.seed);
        for report in check_kernels(&selection.all_kernels(device), &scope, &session.stop)? {
            add_row(&mut table, &report, scope.seed);
            has_failed |= report.failure.is_some();
        }
    }
    table.rows.print(session)?;
    // A kernel that does not compile, or hangs, fails the test as a wrong one does.
    table.conclude().map_err(|error| match error.kind {
        ErrorKind::Other | ErrorKind::NoDevice if has_failed => {
            Error::new(ErrorKind::WrongAnswer, error)
        }
        _ => error,
    })?;
    log::info!("every kernel passed");
    Ok(())
}

fn read_cases(selection: &KernelSelection, path: PathBuf) -> Result<Vec<Case>> {
    let read = selection.workloads.iter().find_map(|workload| workload.read_cases(&path));
    read.unwrap_or_else(|| Err(Error::bad_input("this workload takes no --factors")))
}

fn add_row(table: &mut KernelTable, Report { kernel, passed, time, failure }: &Report, seed: u64) {
    let (result, reason, shown) = match (failure, kernel.obstacle()) {
        (Some(error), _) => ("failed", Some(error.to_string()), "FAILED".into()),
        (None, Some(why)) => ("skipped", Some(why.clone()), format!("skipped: {why}")),
        (None, None) => ("passed", None, "passed".into()),
    };
    let counts = [passed.cases, passed.comparisons, passed.searches].map(|count| count.to_string());
    let cells = [&counts[..], &[format!("{:.1}", time.as_secs_f64()), shown]].concat();
    let fields = json!({
        "result": result,
        "reason": reason,
        "known_answers": passed.cases,
        "comparisons": passed.comparisons,
        "searches": passed.searches,
        "seconds": time.as_secs_f64(),
        "seed": seed,
    });
    table.add(kernel, cells, fields);
    if result != "skipped" {
        table.count(kernel, failure.as_ref());
    }
}
