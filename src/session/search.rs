//! Sees one job through: hits, progress, checkpoints and the end.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backend::Submission;
use super::checkpoint_file::CheckpointFile;
use super::console::Status;
use super::options::SearchOptions;
use super::state::Session;
use crate::Result;
use crate::config::Shard;
use crate::meter::Meter;
use crate::scheduler::{Event, Job, size_of_units};
use crate::store::{Candidate, Checkpoint, Origin, Progress, UnitSet};

/// How often the stop flag is looked at, and how often the status is shown.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const STATUS_INTERVAL: Duration = Duration::from_millis(200);

/// How often progress is saved, unless the user says otherwise.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(30);

/// What an observer is told.
pub enum Update<'a> {
    /// Verified hits that [`Search::progress`] lacks, in rising order. A checkpoint holds them only
    /// after the observer has returned. Without `keep_hits`, a barred kernel's come a second time.
    Hits(&'a [Candidate]),
    /// More units have passed the audit.
    Audited(&'a Progress),
    /// The checkpoint has just been written. It holds fewer units than before if a kernel has
    /// been barred.
    Saved(&'a Progress),
    /// This is about to be shown; the observer may change it.
    Status(&'a mut Status),
}

/// What an observer wants next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Go on.
    Continue,
    /// Save the checkpoint now, and go on.
    Save,
    /// End the search here.
    Satisfied,
}

/// Why a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Every unit of the job, or of its shard, has passed the audit.
    Complete,
    /// The observer had enough.
    Satisfied,
    /// The time limit was reached; progress is saved.
    TimeUp,
}

/// The end of a search.
pub struct Outcome {
    /// The job.
    pub job: Arc<dyn Job>,
    /// The share of it that was searched, if not the whole.
    pub shard: Option<Shard>,
    /// Why it ended.
    pub ending: Ending,
    /// All that is known of it, from earlier runs too.
    pub progress: Progress,
    /// Candidates tried in this run.
    pub tried: f64,
    /// The time of this run.
    pub elapsed: Duration,
    /// The checkpoint to remove along with recording the result, relative to the session's folder.
    /// A shard's stays for `merge`.
    pub checkpoint: Option<PathBuf>,
}

impl Outcome {
    /// A job whose every unit was done elsewhere, such as in shards.
    pub fn assembled(job: Arc<dyn Job>, progress: Progress) -> Self {
        let (ending, elapsed) = (Ending::Complete, Duration::ZERO);
        Self { job, shard: None, ending, progress, tried: 0.0, elapsed, checkpoint: None }
    }

    /// The job's title, and which shard of it.
    pub fn title(&self) -> String {
        let share = self.shard.map(|shard| format!(", shard {shard}"));
        self.job.title() + &share.unwrap_or_default()
    }
}

/// A queued search. Dropping it withdraws the job.
pub struct Search<'a> {
    session: &'a Session,
    job: Arc<dyn Job>,
    options: SearchOptions,
    progress: Progress,
    checkpoint: Option<CheckpointFile>,
    submission: Option<Box<dyn Submission>>,
    /// Candidates in the job or its shard, and of those the ones left at the start.
    size: f64,
    size_left: f64,
}

type Observer<'a> = &'a mut dyn FnMut(Update) -> Result<Flow>;

impl Session {
    /// Loads a job's checkpoint and queues the rest of it, or of its shard. Devices begin as soon
    /// as earlier searches have no more to hand out; [`Search::finish`] sees it through.
    pub fn start(&self, job: Arc<dyn Job>, options: SearchOptions) -> Result<Search<'_>> {
        let (mut search, left) = Search::load(self, job, options)?;
        if search.size_left < search.size {
            let percent = 100.0 - 100.0 * search.size_left / search.size.max(1.0);
            log::info!("resuming {} with {percent:.1}% done", search.job.title());
        }
        if !left.is_empty() {
            let Search { job, progress, options, .. } = &search;
            search.submission = Some(self.backend.submit(job.clone(), left, progress, options)?);
        }
        Ok(search)
    }

    /// Tells a back end that keeps jobs of all that are to come, so that it can work on them
    /// without this process. In each chain, a hit in one job makes the later ones needless. No
    /// search of them may be open. Other back ends leave `chains` unread.
    pub(crate) fn queue_ahead(
        &self,
        chains: impl Iterator<Item = Result<Vec<(Arc<dyn Job>, SearchOptions)>>>,
    ) -> Result<()> {
        let unfinished = |(job, options)| {
            Search::load(self, job, options).map(|(search, left)| (search.job, left))
        };
        if self.backend.keeps_jobs() {
            for chain in chains {
                self.stop.check()?;
                self.backend
                    .queue_chain(chain?.into_iter().map(unfinished).collect::<Result<_>>()?)?;
            }
        }
        Ok(())
    }
}

impl<'a> Search<'a> {
    /// A search that has not been submitted, and the units that are left of it.
    fn load(
        session: &'a Session,
        job: Arc<dyn Job>,
        mut options: SearchOptions,
    ) -> Result<(Self, UnitSet)> {
        let shard = session.settings.shard;
        options.keep_hits |= shard.is_some();
        let mut progress = std::mem::take(&mut options.known);
        let mut checkpoint = None;
        if options.checkpoint || shard.is_some() {
            session.make_dir()?;
            let file = CheckpointFile::open(&*job, job.key(shard), &session.settings.dir)?;
            if let Some(saved) = checkpoint.insert(file).load(&*job)? {
                // What is known from elsewhere may be a copy from before a retraction.
                if !saved.barred.is_empty() {
                    progress = Progress { hits: progress.hits, ..Progress::default() };
                }
                progress.merge_copy(saved);
            }
        }
        let units = UnitSet::from(shard.map_or(0..job.units(), |shard| shard.units(job.units())));
        let left = units.without(&progress.done);
        let (size, size_left) = (size_of_units(&*job, &units), size_of_units(&*job, &left));
        Ok((
            Self { session, job, options, progress, checkpoint, submission: None, size, size_left },
            left,
        ))
    }

    /// What is known so far; at first, what the checkpoint held.
    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// Waits for the end, telling `observer` what happens. It is `None` if the search is postponed,
    /// as by `quern cluster submit`: the task should then return, and record nothing. A signal or a
    /// failure is an error. Unless the search is over, progress is saved.
    pub fn finish(
        mut self,
        mut observer: impl FnMut(Update) -> Result<Flow>,
    ) -> Result<Option<Outcome>> {
        let mut clock = Clock::new(self.progress.milliseconds);
        self.session.monitor.activity().job = Some((self.job.clone(), Status::default()));
        let ending = self.follow(&mut observer, &mut clock);
        if let (Ok(Some(_)), Some(submission)) = (&ending, &mut self.submission) {
            submission.close();
        }
        let tried = self.submission.take().map_or(0.0, |submission| submission.tried());
        self.session.console.status(None);
        self.progress.milliseconds = clock.milliseconds();
        let shard = self.session.settings.shard;
        let is_over = matches!(ending, Ok(Some(Ending::Complete | Ending::Satisfied)));
        if !is_over {
            // The events that tell of them may be unread.
            let (faults, workload) = (self.session.backend.faults(), self.job.workload());
            let faults = faults.iter().filter(|fault| fault.workload == workload);
            faults.for_each(|fault| self.retract(&fault.origin));
        }
        let Progress { done, hits, barred, .. } = &self.progress;
        let has_news = !(done.is_empty() && hits.is_empty() && barred.is_empty());
        let is_worth_saving = has_news || matches!(ending, Ok(Some(_)));
        let saved = match is_worth_saving && (!is_over || shard.is_some()) {
            true => self.save(&mut observer),
            false => Ok(()),
        };
        // Only with all its hits can a job's new ones be told from those that are recorded.
        if ending == Ok(Some(Ending::Complete)) && shard.is_none() && self.options.keep_hits {
            let (job, progress) = (self.job.key(None), self.progress.clone());
            self.session.retractor().remember(Checkpoint { job, progress, is_assigned: false });
        }
        self.session.retract_saved_work();
        // A failed save matters more than a stop, and less than what else went wrong.
        let ending = match ending {
            Err(error) if !error.is_stop() => Err(error),
            ending => saved.and(ending),
        }?;
        let Some(ending) = ending else {
            self.session.task().is_postponed = true;
            return Ok(None);
        };
        let mut checkpoint = self.checkpoint.as_ref().map(CheckpointFile::name);
        self.session.task().shard_files.extend(checkpoint.take_if(|_| shard.is_some()));
        let (Self { job, progress, .. }, elapsed) = (self, clock.began.elapsed());
        Ok(Some(Outcome { job, shard, ending, progress, tried, elapsed, checkpoint }))
    }

    fn follow(&mut self, observer: Observer, clock: &mut Clock) -> Result<Option<Ending>> {
        let settings = &self.session.settings;
        let interval = settings.checkpoint_interval.or(self.options.checkpoint_interval);
        let interval = interval.unwrap_or(CHECKPOINT_INTERVAL);
        let mut has_news = false;
        loop {
            let Some(submission) = &mut self.submission else {
                return Ok(Some(Ending::Complete));
            };
            let is_time_up = self
                .options
                .time_limit
                .is_some_and(|limit| submission.is_time_up(clock.began.elapsed(), limit));
            let mut flow = match submission.next(POLL_INTERVAL)? {
                Some(Event::Finished) => return Ok(Some(Ending::Complete)),
                Some(event) => {
                    has_news = true;
                    self.handle(event, observer)?
                }
                None if submission.is_postponed() => return Ok(None),
                None => Flow::Continue,
            };
            if flow == Flow::Continue && clock.shown.elapsed() >= STATUS_INTERVAL {
                flow = self.show_status(observer, clock)?;
            }
            if flow == Flow::Satisfied {
                return Ok(Some(Ending::Satisfied));
            }
            self.session.stop.check()?;
            if is_time_up {
                return Ok(Some(Ending::TimeUp));
            }
            if flow == Flow::Save || (has_news && clock.saved.elapsed() >= interval) {
                self.progress.milliseconds = clock.milliseconds();
                // A virus scanner or a full disk may be in the way for a while, and no work is lost yet.
                let saved = self.save(observer);
                (has_news, clock.saved) = (saved.is_err(), Instant::now());
                if let Err(error) = saved {
                    log::warn!("{error}; the work goes on, and the save is tried again");
                }
            }
        }
    }

    fn handle(&mut self, event: Event, observer: Observer) -> Result<Flow> {
        match event {
            Event::Hits(mut hits) => {
                hits.retain(|hit| !self.progress.hits.contains(hit));
                if hits.is_empty() {
                    return Ok(Flow::Continue);
                }
                // If the observer fails, the hits stay out of the checkpoint and come again.
                let flow = observer(Update::Hits(&hits))?;
                self.progress.hits.extend(hits);
                Ok(flow)
            }
            Event::Audited { units, origin } => {
                self.progress.add(&units, &origin);
                if !self.options.keep_hits {
                    self.progress.hits.retain(|hit| !units.contains(hit.unit));
                }
                observer(Update::Audited(&self.progress))
            }
            Event::Barred(origin) => {
                self.session.retract_saved_work();
                let barred_before = self.progress.barred.len();
                self.retract(&origin);
                Ok(if self.progress.barred.len() > barred_before {
                    Flow::Save
                } else {
                    Flow::Continue
                })
            }
            Event::Finished => Ok(Flow::Continue),
        }
    }

    fn retract(&mut self, origin: &Origin) {
        self.size_left += size_of_units(&*self.job, &self.progress.retract(origin));
        // The kernel may have done other shards of the job, and `merge` must know to refuse those.
        if self.session.settings.shard.is_some() {
            self.progress.barred.insert(origin.clone());
        }
    }

    fn show_status(&self, observer: Observer, clock: &mut Clock) -> Result<Flow> {
        clock.shown = Instant::now();
        let tried = self.submission.as_ref().map_or(0.0, |submission| submission.tried());
        clock.meter.observe(tried);
        let (rate, left) = (clock.meter.rate(), (self.size_left - tried).max(0.0));
        let until_limit =
            self.options.time_limit.map(|limit| limit.saturating_sub(clock.began.elapsed()));
        let until_end = Duration::try_from_secs_f64(left / rate).ok();
        let mut status = Status {
            title: self.job.title(),
            fraction: Some(1.0 - left / self.size.max(1.0)),
            time_left: until_end.into_iter().chain(until_limit).min(),
            tried,
            rate,
            speed: self.job.speed(rate),
            ..Status::default()
        };
        let flow = observer(Update::Status(&mut status))?;
        self.session.console.status(Some(&status));
        self.session.monitor.activity().job = Some((self.job.clone(), status));
        Ok(flow)
    }

    fn save(&self, observer: Observer) -> Result<()> {
        if let Some(checkpoint) = &self.checkpoint {
            checkpoint.save(&self.progress, self.options.is_assigned)?;
            observer(Update::Saved(&self.progress))?;
        }
        Ok(())
    }
}

/// The times of one run.
struct Clock {
    began: Instant,
    shown: Instant,
    saved: Instant,
    earlier_milliseconds: u64,
    meter: Meter,
}

impl Clock {
    fn new(earlier_milliseconds: u64) -> Self {
        let now = Instant::now();
        Self { began: now, shown: now, saved: now, earlier_milliseconds, meter: Meter::over(50) }
    }

    fn milliseconds(&self) -> u64 {
        self.earlier_milliseconds.saturating_add(self.began.elapsed().as_millis() as u64)
    }
}
