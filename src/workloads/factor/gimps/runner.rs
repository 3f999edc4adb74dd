//! Works through assignments, with the next stages always queued behind the running one.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::assignment::Assignment;
use super::autoprimenet::remind_of_unsent;
use super::backlog::StatusNote;
use super::ckp_files;
use super::config::{GimpsConfig, StopAfterFactor};
use super::folder::Folder;
use super::result::{StageResult, counted, ghz_days};
use super::stage::{Stage, stages};
use crate::Result;
use crate::scheduler::Job;
use crate::session::{Flow, Outcome, Search, SearchOptions, Session, Task, Update};
use crate::store::{Candidate, Checkpoint, Progress};
use crate::workloads::factor::job::{FactorJob, NAME};
use crate::workloads::factor::layout::LayoutChoice;

/// Short stages are queued until they hold this much credit, in GHz-days: a second or two on the
/// fastest cards, which outlasts any writing of files.
const CREDIT_AHEAD: f64 = 0.5;
/// Each queued stage holds a file open.
const MOST_AHEAD: usize = 32;
/// How often a run without work looks for more.
const IDLE_INTERVAL: Duration = Duration::from_millis(250);
/// How often a long run says that results are unsent.
const REMINDER_INTERVAL: Duration = Duration::from_secs(3600);

/// The task that works until no assignment is left.
pub fn plan(config: GimpsConfig) -> Task {
    Box::new(move |session| {
        if let Some(file) = &config.log_file {
            session.make_dir()?;
            session.console.copy_to(Some(&session.settings.dir.join(file)))?;
        }
        if config.needs_gpu {
            session.require_gpu();
        }
        Runner::new(&config, session)?.run()?;
        // An error that ends the process belongs in this log, and a batch's later jobs do not.
        config.log_file.map_or(Ok(()), |_| session.console.copy_to(None))
    })
}

/// Ends a range that was searched elsewhere, in the step that ends every stage.
pub fn conclude(outcome: &Outcome, session: &Session) -> Result<()> {
    let job = Arc::new(outcome.job.expect::<FactorJob>().clone());
    let (from, to) = job.bits();
    let config = GimpsConfig {
        range: Some(Assignment::new(job.number().exponent(), from, to)),
        k_range: job.k_range().map(|(first, last)| first..=last),
        wagstaff: job.number().is_wagstaff(),
        ..GimpsConfig::whole_range()
    };
    let mut folder = Folder::open(&config, session)?;
    if let Some(line) = folder.assignment(0).cloned() {
        folder.finish(&Stage { line, job }, &outcome.progress)?;
    }
    folder.close()
}

struct Runner<'a> {
    config: &'a GimpsConfig,
    session: &'a Session,
    folder: Folder<'a>,
    /// The stages that the back end has been given, in the order of their assignments.
    queue: VecDeque<(Stage, Search<'a>)>,
    /// This run's results, their factors, and their credit in GHz-days.
    totals: (usize, usize, f64),
    reminded: Option<Instant>,
}

impl<'a> Runner<'a> {
    fn new(config: &'a GimpsConfig, session: &'a Session) -> Result<Self> {
        let (folder, queue) = (Folder::open(config, session)?, VecDeque::new());
        Ok(Self { config, session, folder, queue, totals: (0, 0, 0.0), reminded: None })
    }

    fn run(mut self) -> Result<()> {
        let (start, shows_totals) =
            (Instant::now(), self.config.acts_as_peer && self.folder.records());
        if shows_totals {
            // This names the devices, and shows a missing GPU now and not only when work comes.
            if self.config.wait_for_work || self.folder.assignment(0).is_some() {
                self.session.backend.local_devices()?;
            }
            let file = self.config.results_file(self.config.wagstaff);
            log::info!("results go to {}", self.session.settings.dir.join(file).display());
        }
        let worked = self.work();
        self.queue.clear();
        // However the work ended, the stages that it finished are written.
        let written = self.folder.flush().and_then(|()| self.folder.record_stray_factors());
        self.folder.tidy_reports(true);
        if shows_totals {
            self.remind();
            let (results, factors) = (counted(self.totals.0, "result"), self.totals.1);
            let (factors, credit) = (counted(factors, "factor"), ghz_days(self.totals.2));
            log::info!("in all: {results}, {factors} and {credit} in {}", time(start.elapsed()));
        }
        match worked {
            Err(error) if !error.is_stop() => Err(error),
            worked => written.and(worked).and_then(|()| self.folder.close()),
        }
    }

    /// Returns when no assignment is left, or the rest is left to a later command.
    fn work(&mut self) -> Result<()> {
        self.folder.record_stray_factors()?;
        self.queue_on_cluster()?;
        self.note_status(None);
        // The exponent and level that the last stage has reached.
        let mut reached = None;
        loop {
            self.session.stop.check()?;
            self.recheck()?;
            let next = self.folder.assignment(0).map(|line| (line.exponent, line.from));
            let is_between_lines =
                self.config.range.is_none() && (next.is_none() || next != reached);
            if is_between_lines && self.session.stop.is_finishing() {
                log::info!("starting no other assignment, as asked");
                return Ok(());
            }
            self.fill_queue()?;
            let Some((stage, search)) = self.queue.pop_front() else {
                match self.find_more()? {
                    true => continue,
                    false => return Ok(()),
                }
            };
            if self.reminded.is_none_or(|time| time.elapsed() > REMINDER_INTERVAL) {
                self.remind();
            }
            if !self.finish_stage(&stage, search)? {
                return Ok(());
            }
            reached = Some((stage.line.exponent, stage.to()));
            self.note_status(Some((&stage, 1.0)));
            self.folder.write_if_due()?;
        }
    }

    /// Does a barred kernel's share of recorded stages again, and records any factor that it missed.
    fn recheck(&mut self) -> Result<()> {
        let remake = |inputs: &_| -> Result<Arc<dyn Job>> {
            Ok(Arc::new(FactorJob::from_inputs(inputs)?.with_sieve(self.config.sieve)))
        };
        if !self.folder.records() {
            return Ok(());
        }
        self.session.recheck(NAME, remake, |Outcome { job, progress, .. }| {
            let job: &FactorJob = job.expect();
            let (number, (from, to)) = (job.number(), job.bits());
            self.folder.record_new_factors(StageResult {
                complete: job.k_range().is_none(),
                factors: job.factors(progress),
                kernel: job.kernel_names(progress),
                ..StageResult::new(number.is_wagstaff(), number.exponent(), from, to)
            })
        })
    }

    /// Tells `quern status` of the work file, and of the running stage with the fraction done.
    fn note_status(&self, running: Option<(&Stage, f64)>) {
        let speed = |stage: &Stage| {
            Some(self.folder.reports.milliseconds(stage.cost())? / 1000.0 / stage.job.credit())
        };
        let note = StatusNote {
            work_file: self.config.work_file.clone(),
            wagstaff: self.config.wagstaff,
            stage: running.map(|(stage, _)| (stage.line.exponent, stage.line.from)),
            credit_done: running.map_or(0.0, |(stage, fraction)| fraction * stage.job.credit()),
            seconds_per_credit: running.and_then(|(stage, _)| speed(stage)),
        };
        // A path that is no UTF-8 cannot be noted.
        if let Ok(note) = serde_json::to_value(note)
            && self.config.range.is_none()
        {
            self.session.set_status_note(note);
        }
    }

    fn remind(&mut self) {
        self.reminded = Some(Instant::now());
        if self.config.acts_as_peer
            && let Err(error) = remind_of_unsent(&self.session.settings.dir, self.config)
        {
            log::warn!("{error}");
        }
    }

    /// Writes everything and reads the files again. Returns whether the run goes on.
    fn find_more(&mut self) -> Result<bool> {
        if self.config.range.is_some() {
            return Ok(false);
        }
        self.folder.refresh()?;
        if self.folder.assignment(0).is_none() {
            let file = self.config.work_file.display();
            self.session.notify_idle();
            if !self.config.wait_for_work {
                log::info!("no assignment is left in {file}");
                return Ok(false);
            }
            self.folder.record_stray_factors()?;
            self.remind();
            log::info!("waiting for work in {file}");
            self.folder.reports.pause();
        }
        while self.folder.assignment(0).is_none() && !self.session.stop.is_finishing() {
            std::thread::sleep(IDLE_INTERVAL);
            self.session.stop.check()?;
            self.folder.tidy_reports(false);
            if self.folder.has_news() {
                self.folder.refresh()?;
            }
        }
        self.queue_on_cluster().map(|()| true)
    }

    /// Tells a cluster of every stage. A new factor makes the later stages of its line needless,
    /// and a known one does not. No search may be open.
    fn queue_on_cluster(&mut self) -> Result<()> {
        if !self.session.backend.keeps_jobs() {
            return Ok(());
        }
        let mut chains = Vec::new();
        for line in Vec::from_iter(self.folder.assignments()) {
            let stops = self.config.stop_after_factor != StopAfterFactor::Never
                && line.known_factors.is_empty();
            let mut chain = Vec::new();
            for line in stages(line, self.config) {
                match self.folder.earlier_result(&line)? {
                    Some(change) if change.reached.is_none() => break,
                    Some(_) => {}
                    None if stops => chain.push(line),
                    None => chains.push(vec![line]),
                }
            }
            chains.extend(Some(chain).filter(|chain| !chain.is_empty()));
        }
        let search =
            |line| self.prepare(line).map(|(stage, options)| (stage.job as Arc<dyn Job>, options));
        self.session.queue_ahead(chains.into_iter().map(|it| it.into_iter().map(search).collect()))
    }

    /// Makes the queue hold the next stages as the assignments stand now. Those that a factor or
    /// an edit has made needless are withdrawn.
    fn fill_queue(&mut self) -> Result<()> {
        self.skip_recorded()?;
        let (mut place, mut credit) = (0, 0.0);
        'lines: for index in 0.. {
            let Some(line) = self.folder.assignment(index).cloned() else { break };
            for line in stages(line, self.config) {
                if self.queue.get(place).is_none_or(|(stage, _)| stage.line != line) {
                    self.queue.truncate(place);
                    if !self.has_room(&line, credit)? {
                        break 'lines;
                    }
                    let started = self.prepare(line).and_then(|(stage, options)| {
                        self.session.start(stage.job.clone(), options).map(|it| (stage, it))
                    });
                    match started {
                        Ok(started) => self.queue.push_back(started),
                        // It is tried again, and fails the run, when its turn comes.
                        Err(_) if place > 0 => break 'lines,
                        Err(error) => return Err(error),
                    }
                }
                credit += if place > 0 { self.queue[place].0.job.credit() } else { 0.0 };
                place += 1;
            }
        }
        self.queue.truncate(place);
        Ok(())
    }

    /// Whether a stage may join the queue, which holds this much `credit` behind the running one.
    fn has_room(&mut self, line: &Assignment, credit: f64) -> Result<bool> {
        // Twins would share a checkpoint, so the second waits for the first to end.
        let is_twin = |(stage, _): &(Stage, _)| {
            (stage.line.exponent, stage.line.from) == (line.exponent, line.from)
        };
        let count = self.queue.len();
        let is_full = count >= MOST_AHEAD
            || (credit > CREDIT_AHEAD && count > self.session.backend.local_devices()?);
        Ok(!is_full
            && !self.queue.iter().any(is_twin)
            && self.folder.earlier_result(line)?.is_none())
    }

    /// Passes over the first levels while their assignment id has a result for them.
    fn skip_recorded(&mut self) -> Result<()> {
        while let Some(line) = self.folder.assignment(0).cloned()
            && let Some(change) = self.folder.earlier_result(&line)?
        {
            let (exponent, from, aid) = (line.exponent, line.from, line.aid.unwrap_or_default());
            log::info!(
                "not working M{exponent} from 2^{from} again: the folder already has its result \
                 under the id {aid}"
            );
            self.folder.skip(&change)?;
        }
        Ok(())
    }

    /// A line's next stage, and how to search it.
    fn prepare(&self, line: Assignment) -> Result<(Stage, SearchOptions)> {
        let (Self { config, session, .. }, dir) = (self, &self.session.settings.dir);
        let mut stage = Stage::new(line, config)?;
        let checkpoint = config.checkpoints && config.k_range.is_none();
        // Progress cannot move between layouts, so work goes on in the one that it began in.
        if config.layout == LayoutChoice::Auto
            && let Some(other) = stage.in_other_layout()
        {
            let has_begun = |stage: &Stage| {
                let is_linear = !stage.job.layout().is_lattice();
                session.has_begun(&*stage.job)
                    || (checkpoint && is_linear && ckp_files::has_begun(stage, dir))
            };
            if has_begun(&other) && !has_begun(&stage) {
                stage = other;
            }
        }
        let options = SearchOptions {
            checkpoint,
            checkpoint_interval: config.checkpoint_interval,
            known: if checkpoint { ckp_files::import(&stage, dir) } else { Progress::default() },
            is_assigned: config.is_assigned,
            ..SearchOptions::default()
        };
        Ok((stage, options))
    }

    /// Sees a stage to its end, and hands its result to the folder, unless it is postponed.
    fn finish_stage(&mut self, stage: &Stage, search: Search) -> Result<bool> {
        let (config, title) = (self.config, stage.job.title());
        if config.acts_as_peer {
            log::info!("starting {title} ({})", ghz_days(stage.job.credit()));
        }
        // A shard is of use only when it is whole.
        let may_end_early = self.session.settings.shard.is_none();
        let has_enough = |progress: &Progress| {
            let needed = stage.sections_needed(progress, config).filter(|_| may_end_early);
            needed.is_some_and(|needed| stage.finished_sections(progress) >= needed)
        };
        let mut progress = search.progress().clone();
        if !has_enough(&progress) {
            let mut saved_sections = stage.finished_sections(&progress);
            let outcome = search.finish(|update| match update {
                Update::Audited(progress) if has_enough(progress) => Ok(Flow::Satisfied),
                Update::Audited(progress) => {
                    let unsaved = stage.finished_sections(progress).saturating_sub(saved_sections);
                    Ok(save_if(config.checkpoint_classes.is_some_and(|most| unsaved >= most)))
                }
                Update::Saved(progress) => {
                    saved_sections = stage.finished_sections(progress);
                    self.export(stage, progress)
                }
                Update::Hits(hits) => self.keep_factors(stage, hits, &mut progress),
                Update::Status(status) => self.report(stage, status.tried, status.fraction),
            });
            let Some(outcome) = outcome? else { return Ok(false) };
            self.folder.reports.measure(stage, outcome.tried, true);
            progress = outcome.progress;
        }
        let result = self.folder.finish(stage, &progress)?;
        let credit = if result.complete { stage.job.credit() } else { 0.0 };
        let (results, factors, total) = self.totals;
        self.totals = (results + 1, factors + result.factors.len(), total + credit);
        if config.acts_as_peer && self.folder.records() {
            let share = if result.complete { "" } else { "part of " };
            let credit = ghz_days(stage.job.credit());
            let time = time(Duration::from_millis(progress.milliseconds));
            log::info!("finished {title} in {time} ({share}{credit})");
        }
        Ok(true)
    }

    /// Tells of new factors at once and saves them, as their result may be hours away.
    fn keep_factors(
        &self,
        stage: &Stage,
        hits: &[Candidate],
        found: &mut Progress,
    ) -> Result<Flow> {
        let mut factors = Vec::from_iter(hits.iter().map(|&hit| stage.job.q(hit)));
        factors.retain(|&q| !stage.line.knows(q));
        factors.iter().for_each(|q| log::info!("found the factor {q} of {}", stage.job.number()));
        found.hits.extend(hits);
        // Without checkpoints, one that holds only the factors keeps them from being lost.
        if !factors.is_empty() && !self.config.checkpoints && self.folder.records() {
            let job = (&*stage.job as &dyn Job).key(None);
            let path = job.path(&self.session.settings.dir);
            Checkpoint { job, progress: found.clone(), is_assigned: true }.save(&path)?;
        }
        Ok(save_if(!factors.is_empty()))
    }

    fn export(&self, stage: &Stage, progress: &Progress) -> Result<Flow> {
        if self.folder.records() {
            let whole_time = self.folder.reports.milliseconds(stage.cost());
            ckp_files::export(stage, progress, whole_time, &self.session.settings.dir)?;
        }
        Ok(Flow::Continue)
    }

    /// Keeps the files and AutoPrimeNet up to date during a stage.
    fn report(&mut self, stage: &Stage, tried: f64, fraction: Option<f64>) -> Result<Flow> {
        self.folder.reports.measure(stage, tried, false);
        self.note_status(Some(stage).zip(fraction));
        self.folder.write_if_due()?;
        if !self.folder.reports.is_due() {
            return Ok(Flow::Continue);
        }
        let Some(first) = self.folder.assignment(0).cloned() else { return Ok(Flow::Continue) };
        let is_running = (first.exponent, first.from) == (stage.line.exponent, stage.line.from);
        self.folder.reports.report(&first, Some(stage).filter(|_| is_running).zip(fraction));
        // In a line's last stage a true checkpoint takes the report's name, so must be as fresh.
        let is_read = is_running && stage.to() == first.to && !stage.job.layout().is_lattice();
        Ok(save_if(is_read && ckp_files::has_begun(stage, &self.session.settings.dir)))
    }
}

fn save_if(is_due: bool) -> Flow {
    if is_due { Flow::Save } else { Flow::Continue }
}

/// A time to the second, or below a minute to the millisecond.
fn time(time: Duration) -> String {
    match time.as_secs() {
        ..60 => format!("{:.3} s", time.as_secs_f64()),
        seconds => humantime::format_duration(Duration::from_secs(seconds)).to_string(),
    }
}
