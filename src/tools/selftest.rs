//! Puts every variant on a device through its workload's known answers, through comparisons with
//! the host's reference, and through whole searches on the path that real work takes.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::Entrant;
use super::lineup::{compile_all, map_on_threads};
use crate::device::{DeviceKind, Reservation};
use crate::scheduler::{Case, Event, Executor, Run};
use crate::session::Stop;
use crate::store::UnitSet;
use crate::workloads::{Probe, WholeSearch};
use crate::{Error, Result};

/// Device memory for each executor that runs beside others, so that none is refused for their sake.
const MEMORY_PER_RIG: u64 = 6 << 30;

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
    pub entrant: Entrant<'a>,
    /// What it passed.
    pub passed: Passed,
    /// The time that its checks took; other variants may have run meanwhile.
    pub time: Duration,
    /// Its first failure. With neither this nor an [`Entrant::obstacle`], it has passed.
    pub failure: Option<Error>,
}

/// A part of one variant's checks, which can run beside the other parts.
enum Part<'a> {
    /// Cases with one build key, which one executor serves.
    Cases(Vec<&'a Case>),
    Searches(Vec<&'a WholeSearch>),
}

/// Tests entrants that share a device, and come workload by workload.
pub fn run<'a>(entrants: Vec<Entrant<'a>>, scope: &Scope, stop: &Stop) -> Result<Vec<Report<'a>>> {
    let Some(&Entrant { device, settings, .. }) = entrants.first() else {
        return Ok(Vec::new());
    };
    let suites: Vec<_> = (entrants.chunk_by(|a, b| a.workload.name() == b.workload.name()))
        .map(|team| (team, team[0].workload))
        .map(|(team, workload)| {
            (
                team,
                workload.selftest_cases(scope.full),
                workload.whole_searches(&device.info, scope.full),
            )
        })
        .collect();
    let (mut reports, mut parts) = (Vec::new(), Vec::new());
    for (team, cases, searches) in &suites {
        for entrant in *team {
            let own = plan(entrant, cases.iter().chain(&scope.extra), searches);
            let is_untested = own.is_empty() && entrant.obstacle().is_none();
            let failure =
                is_untested.then(|| Error::other("its workload has no case that fits it"));
            parts.extend(own.into_iter().map(|part| (reports.len(), entrant, part)));
            reports.push(Report {
                entrant: entrant.clone(),
                passed: Passed::default(),
                time: Duration::ZERO,
                failure,
            });
        }
    }
    let programs = parts.iter().filter_map(|(_, entrant, part)| match part {
        Part::Cases(cases) => Some((*entrant, &cases[0].job)),
        Part::Searches(_) => None,
    });
    compile_all(&programs.collect::<Vec<_>>(), stop);
    let side_by_side = match device.info.kind {
        DeviceKind::Gpu if !settings.exclusive => {
            rayon::current_num_threads().min((device.info.memory / MEMORY_PER_RIG) as usize)
        }
        _ => 1,
    };
    let outcomes = map_on_threads(&parts, side_by_side, |(_, entrant, part)| {
        let (began, mut passed) = (Instant::now(), Passed::default());
        let outcome = stop.check().and_then(|()| match part {
            Part::Cases(cases) => check_cases(entrant, cases, scope, stop, &mut passed),
            Part::Searches(searches) => check_searches(entrant, searches, stop, &mut passed),
        });
        log::debug!(
            "{device}: {}: {passed:?} in {:.1?}",
            entrant.choice.variant.name,
            began.elapsed()
        );
        (passed, began.elapsed(), outcome.err())
    });
    stop.check()?;
    for ((index, ..), (passed, time, failure)) in parts.iter().zip(outcomes) {
        let report = &mut reports[*index];
        report.passed.cases += passed.cases;
        report.passed.comparisons += passed.comparisons;
        report.passed.searches += passed.searches;
        report.time += time;
        report.failure = report.failure.take().or(failure);
    }
    Ok(reports)
}

fn plan<'a>(
    entrant: &Entrant,
    cases: impl Iterator<Item = &'a Case>,
    searches: &'a [WholeSearch],
) -> Vec<Part<'a>> {
    if entrant.obstacle().is_some() {
        return Vec::new();
    }
    let mut by_key: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for case in cases
        .filter(|case| case.job.workload() == entrant.workload.name() && entrant.fits(&*case.job))
    {
        by_key.entry(case.job.build_key()).or_default().push(case);
    }
    let searches: Vec<_> = searches.iter().filter(|search| entrant.fits(&*search.job)).collect();
    let searches = (!searches.is_empty()).then_some(Part::Searches(searches));
    by_key.into_values().map(Part::Cases).chain(searches).collect()
}

/// Checks cases that share a build key, then the workload's edges and comparisons for that key.
fn check_cases(
    entrant: &Entrant,
    cases: &[&Case],
    scope: &Scope,
    stop: &Stop,
    passed: &mut Passed,
) -> Result<()> {
    let Entrant { device, workload, choice, settings } = entrant;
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
    entrant: &Entrant,
    searches: &[&WholeSearch],
    stop: &Stop,
    passed: &mut Passed,
) -> Result<()> {
    let scheduler = entrant.scheduler()?;
    // All are queued at once, so that batches of one job follow those of the last without a gap.
    let submit = |search: &&WholeSearch| {
        scheduler.submit(search.job.clone(), UnitSet::from(0..search.job.units()))
    };
    let runs: Vec<_> = searches.iter().map(submit).collect::<Result<_>>()?;
    for (search, run) in searches.iter().zip(runs) {
        finish(search, &run, stop)
            .map_err(|error| error.within(format_args!("search of {}", search.job.title())))?;
        passed.searches += 1;
    }
    Ok(())
}

fn finish(search: &WholeSearch, run: &Run, stop: &Stop) -> Result<()> {
    let mut hits = Vec::new();
    loop {
        stop.check()?;
        match run.next(POLL)? {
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
