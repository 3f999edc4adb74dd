//! Puts every variant on a device through its workload's known answers, through comparisons with
//! the host's reference, and through whole searches on the path that real work takes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::cli::selection::{KernelOnDevice, compile_all, map_on_threads};
use crate::device::{DeviceKind, Reservation};
use crate::scheduler::{Case, Event, Executor, JobHandle};
use crate::session::Stop;
use crate::store::UnitSet;
use crate::workloads::{Probe, WholeSearch};
use crate::{Error, Result};

/// Checks run in parallel only as far as the device has this much memory for each, so that no
/// allocation fails because of another check.
const MEMORY_PER_EXECUTOR: u64 = 6 << 30;

const POLL: Duration = Duration::from_millis(100);

/// How much is tested.
pub struct Scope {
    /// Whether all known answers are taken, or a sample.
    pub full: bool,
    /// Fixes the random comparisons.
    pub seed: u64,
    /// The user's own cases, of any workload.
    pub extra: Vec<Case>,
}

/// The checks that a variant has passed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Passed {
    /// Known answers.
    pub cases: usize,
    /// Spans compared with the host, candidate by candidate.
    pub comparisons: usize,
    /// Whole jobs that gave exactly their known hits.
    pub searches: usize,
}

/// How a variant did on a device.
pub struct Report<'a> {
    /// The variant and the device.
    pub kernel: &'a KernelOnDevice<'a>,
    /// What it passed.
    pub passed: Passed,
    /// The time that its checks took; other variants may have run meanwhile.
    pub time: Duration,
    /// Its first failure. With neither this nor an [`KernelOnDevice::obstacle`], it has passed.
    pub failure: Option<Error>,
}

/// Some of one kernel's checks, which can run in parallel with the rest.
enum CheckGroup<'a> {
    /// Cases with one build key, which one executor serves.
    Cases(Vec<&'a Case>),
    Searches(Vec<&'a WholeSearch>),
}

/// Tests kernels of one device. Those of one workload must stand together.
pub fn check_kernels<'a>(
    kernels: &'a [KernelOnDevice<'a>],
    scope: &Scope,
    stop: &Stop,
) -> Result<Vec<Report<'a>>> {
    let Some(&KernelOnDevice { device, settings, .. }) = kernels.first() else {
        return Ok(Vec::new());
    };
    let suites: Vec<_> = (kernels.chunk_by(|a, b| a.workload.name() == b.workload.name()))
        .map(|kernels| (kernels, kernels[0].workload))
        .map(|(kernels, workload)| {
            (
                kernels,
                workload.selftest_cases(scope.full),
                workload.whole_searches(&device.info, scope.full),
            )
        })
        .collect();
    let (mut reports, mut groups) = (Vec::new(), Vec::new());
    for (kernels, cases, searches) in &suites {
        for kernel in *kernels {
            let own = plan(kernel, cases.iter().chain(&scope.extra), searches);
            let is_untested = own.is_empty() && kernel.obstacle().is_none();
            let failure =
                is_untested.then(|| Error::other("its workload has no case that fits it"));
            groups.extend(own.into_iter().map(|group| (reports.len(), kernel, group)));
            reports.push(Report {
                kernel,
                passed: Passed::default(),
                time: Duration::ZERO,
                failure,
            });
        }
    }
    let programs = groups.iter().filter_map(|(_, kernel, group)| match group {
        CheckGroup::Cases(cases) => Some((*kernel, &cases[0].job)),
        CheckGroup::Searches(_) => None,
    });
    compile_all(programs, stop);
    let threads = match device.info.kind {
        DeviceKind::Gpu if !settings.exclusive => {
            rayon::current_num_threads().min((device.info.memory / MEMORY_PER_EXECUTOR) as usize)
        }
        _ => 1,
    };
    // Only a kernel's first failure is told, and after a hang each further group would wait minutes.
    let has_failed = Vec::from_iter(reports.iter().map(|_| AtomicBool::new(false)));
    let outcomes = map_on_threads(&groups, threads, |(index, kernel, group)| {
        let (began, mut passed) = (Instant::now(), Passed::default());
        let outcome = stop.check().and_then(|()| match group {
            _ if has_failed[*index].load(Ordering::Relaxed) => Ok(()),
            CheckGroup::Cases(cases) => check_cases(kernel, cases, scope, stop, &mut passed),
            CheckGroup::Searches(searches) => check_searches(kernel, searches, stop, &mut passed),
        });
        has_failed[*index].fetch_or(outcome.is_err(), Ordering::Relaxed);
        log::debug!("{device}: {}: {passed:?} in {:.1?}", kernel.name(), began.elapsed());
        (passed, began.elapsed(), outcome.err())
    });
    stop.check()?;
    for ((index, ..), (passed, time, failure)) in groups.iter().zip(outcomes) {
        let report = &mut reports[*index];
        report.passed.cases += passed.cases;
        report.passed.comparisons += passed.comparisons;
        report.passed.searches += passed.searches;
        report.time += time;
        report.failure = report.failure.take().or(failure);
    }
    Ok(reports)
}

/// The checks that a kernel can run, in groups that each need one program.
fn plan<'a>(
    kernel: &KernelOnDevice,
    cases: impl Iterator<Item = &'a Case>,
    searches: &'a [WholeSearch],
) -> Vec<CheckGroup<'a>> {
    let mut by_key: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for case in cases
        .filter(|case| case.job.workload() == kernel.workload.name() && kernel.can_run(&*case.job))
    {
        by_key.entry(case.job.build_key()).or_default().push(case);
    }
    let searches: Vec<_> = searches.iter().filter(|search| kernel.can_run(&*search.job)).collect();
    let searches = (!searches.is_empty()).then_some(CheckGroup::Searches(searches));
    by_key.into_values().map(CheckGroup::Cases).chain(searches).collect()
}

/// Checks cases that share a build key, then the workload's edges and comparisons for that key.
fn check_cases(
    kernel: &KernelOnDevice,
    cases: &[&Case],
    scope: &Scope,
    stop: &Stop,
    passed: &mut Passed,
) -> Result<()> {
    let KernelOnDevice { device, workload, choice, settings } = kernel;
    let _reservation = Reservation::take(device, settings.exclusive)?;
    let job = &cases[0].job;
    let mut executor = Executor::open(device, settings, choice.clone(), job)
        .map_err(|error| error.within("start-up check"))?;
    let probe = Probe {
        job,
        variant: choice.variant,
        device: &device.info,
        shape: executor.shape(&**job),
        full: scope.full,
    };
    for case in cases.iter().copied().chain(&workload.edge_cases(&probe)) {
        stop.check()?;
        executor.check_case(case)?;
        passed.cases += 1;
    }
    for (job, span) in workload.comparisons(&probe, &mut fastrand::Rng::with_seed(scope.seed)) {
        stop.check()?;
        let compared = executor.check_exactly(&job, span);
        compared
            .map_err(|error| error.within(format_args!("comparison with --seed {}", scope.seed)))?;
        passed.comparisons += 1;
    }
    Ok(())
}

fn check_searches(
    kernel: &KernelOnDevice,
    searches: &[&WholeSearch],
    stop: &Stop,
    passed: &mut Passed,
) -> Result<()> {
    let scheduler = kernel.scheduler()?;
    // All are queued at once, so that batches of one job follow those of the last without a gap.
    let submit = |search: &&WholeSearch| {
        scheduler.submit(search.job.clone(), UnitSet::from(0..search.job.units()))
    };
    let handles: Vec<_> = searches.iter().map(submit).collect::<Result<_>>()?;
    for (search, handle) in searches.iter().zip(handles) {
        finish(search, &handle, stop)
            .map_err(|error| error.within(format_args!("search of {}", search.job.title())))?;
        passed.searches += 1;
    }
    Ok(())
}

/// Waits for a search to end, and compares its hits with the known ones.
fn finish(search: &WholeSearch, handle: &JobHandle, stop: &Stop) -> Result<()> {
    let mut hits = Vec::new();
    loop {
        stop.check()?;
        match handle.next(POLL)? {
            Some(Event::Hits(more)) => hits.extend(more),
            Some(Event::Finished) => break,
            _ => {}
        }
    }
    let known = search.hits.iter().filter(|known| hits.contains(known)).count();
    match (search.hits.len() - known, hits.len() - known) {
        (0, 0) => Ok(()),
        (missed, extra) => Err(Error::wrong_answer(format_args!(
            "it misses {missed} of the known hits, and finds {extra} others"
        ))),
    }
}
