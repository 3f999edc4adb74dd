//! The submitting side: publishes a session's jobs, and turns their results into its events.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::Client;
use super::client::ChunkCounts;
use super::faults::FaultList;
use super::messages::{JobId, JobRecord, RecordState, StreamKind, SubmissionId, Topic, encode};
use super::reader::Reader;
use super::records::{self, Cursor, StoredRecord};
use super::tally::Tally;
use crate::scheduler::{Event, Fault, Job, size_of_units};
use crate::session::{Backend, SearchOptions, Submission};
use crate::store::{Progress, UnitSet, Unreadable};
use crate::sync::IgnorePoison;
use crate::{Error, Result};

/// How often a collector looks for lost work.
const SNAPSHOT_INTERVAL: Duration = Duration::from_secs(1);
/// Results may still come this long after a time limit.
const GRACE_AFTER_DEADLINE: Duration = Duration::from_secs(2);
/// A sound worker reports within a lease's time and an audit window, which is at most 20 s.
const LONGEST_WINDOW: Duration = Duration::from_secs(25);
/// A job that was collected this long ago has been recorded, whoever collected it.
const KEEPING_TIME: Duration = Duration::from_secs(24 * 3600);
/// Bytes that a job's record needs for its headers and its later states.
const RECORD_GROWTH: usize = 512;

/// How long a search waits for its results before it is postponed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CollectMode {
    /// It only submits its job.
    SubmitOnly,
    /// It takes the results that are there.
    NoWait,
    /// It waits for them all, through any outage.
    Wait,
}

/// Runs a session's searches on the cluster. Clones share their connection.
#[derive(Clone)]
pub struct Collector {
    client: Arc<Client>,
    mode: CollectMode,
    closed: Arc<Mutex<Closed>>,
    faults: Arc<Mutex<FaultList>>,
}

/// The jobs that this collector has ended and not yet deleted.
struct Closed {
    ids: HashSet<JobId>,
    last_cleanup: Instant,
}

impl Collector {
    /// One that has submitted nothing yet.
    pub fn new(client: Client, mode: CollectMode) -> Self {
        let closed = Closed { ids: HashSet::new(), last_cleanup: Instant::now() };
        Self {
            client: Arc::new(client),
            mode,
            closed: Arc::new(Mutex::new(closed)),
            faults: Arc::default(),
        }
    }

    fn closed(&self) -> MutexGuard<'_, Closed> {
        self.closed.lock().ignore_poison()
    }

    /// Deletes the ended jobs from the server. Call it only once their results are recorded: until
    /// then the server's copy is what survives a crash.
    pub fn delete_recorded(&self) -> Result<()> {
        let recorded = std::mem::take(&mut self.closed().ids);
        if recorded.is_empty() { Ok(()) } else { self.delete(&recorded) }
    }

    fn delete(&self, recorded: &HashSet<JobId>) -> Result<()> {
        self.closed().last_cleanup = Instant::now();
        let now = self.client.now();
        let is_spent = |record: &&JobRecord| {
            let is_old = matches!(
                record.state,
                RecordState::Collected(then) if now >= then.plus(KEEPING_TIME)
            );
            is_old || recorded.contains(&record.id())
        };
        let all = records::all(&self.client)?;
        all.iter().filter(is_spent).try_for_each(|record| records::delete(&self.client, record))?;
        // A fault voids only results from before it, so with no job left it concerns nobody.
        match all.iter().all(|record| is_spent(&record)) {
            true => self.client.purge(&Topic::faults()),
            false => Ok(()),
        }
    }

    /// The server's record of the job, which is `wanted` unless there was one already.
    fn publish_if_new(
        &self,
        wanted: &JobRecord,
        title: &str,
    ) -> Result<Result<JobRecord, Unreadable>> {
        loop {
            let StoredRecord { sequence, record } = StoredRecord::find(&self.client, &wanted.id())?;
            match record {
                Some(Ok(record)) if record.total == wanted.total => return Ok(Ok(record)),
                Some(Err(Unreadable::Later)) => return Ok(Err(Unreadable::Later)),
                Some(_) => {
                    log::warn!("the server's record of {title} is malformed, so it is replaced")
                }
                None => {}
            }
            if self.client.publish_after(&wanted.id().topic(), sequence, wanted)? {
                log::info!("submitted {title} as job {}", wanted.id().as_str());
                return Ok(Ok(wanted.clone()));
            }
        }
    }

    /// An outage fails only those who would not wait anyway.
    fn tolerate_outage<T>(&self, result: Result<T>) -> Result<Option<T>> {
        match self.mode {
            CollectMode::Wait => Ok(self.client.tolerate_outage(result)),
            _ => result.map(Some),
        }
    }

    /// Submits a job, and returns the record to publish if the server should lose it. Its
    /// submission id and dependents are those that the server has.
    fn enqueue(
        &self,
        job: &dyn Job,
        units: UnitSet,
        time_limit: Option<Duration>,
        dependents: Vec<JobId>,
    ) -> Result<JobRecord> {
        let (submission, total, state) = (SubmissionId::fresh(), job.units(), RecordState::Open);
        let wanted = JobRecord {
            job: job.key(None),
            submission,
            total,
            units,
            time_limit,
            dependents,
            state,
        };
        let (size, most) = (encode(&wanted).len() + RECORD_GROWTH, self.client.largest_message());
        if size > most {
            return Err(Error::bad_input(format_args!(
                "{} needs a message of {size} bytes, and the server takes {most}; raise its max_payload",
                job.title()
            )));
        }
        // If the server is away, the first snapshot publishes the record.
        let placed = self.tolerate_outage(self.publish_if_new(&wanted, &job.title()))?.transpose();
        Ok(match placed.map_err(|why| unusable(job, why))? {
            Some(JobRecord { submission, dependents, .. }) => {
                JobRecord { submission, dependents, ..wanted }
            }
            None => wanted,
        })
    }
}

impl Backend for Collector {
    fn keeps_jobs(&self) -> bool {
        true
    }

    fn has_job(&self, job: &dyn Job) -> bool {
        loop {
            let found = StoredRecord::find(&self.client, &JobId::of(&job.key(None)));
            let is_stopped = found.as_ref().is_err_and(Error::is_stop);
            match self.tolerate_outage(found) {
                Ok(None) if !is_stopped => std::thread::sleep(SNAPSHOT_INTERVAL),
                // After a failure, the submission that follows fails too.
                found => return matches!(found, Ok(Some(stored)) if stored.record.is_some()),
            }
        }
    }

    fn faults(&self) -> Vec<Fault> {
        self.faults.lock().ignore_poison().all()
    }

    fn queue_chain(&self, chain: Vec<(Arc<dyn Job>, UnitSet)>) -> Result<()> {
        let ids = Vec::from_iter(chain.iter().map(|(job, _)| JobId::of(&job.key(None))));
        for (place, (job, units)) in chain.into_iter().enumerate() {
            if !units.is_empty() {
                self.enqueue(&*job, units, None, ids[place + 1..].to_vec())?;
            }
        }
        Ok(())
    }

    fn submit(
        &self,
        job: Arc<dyn Job>,
        units: UnitSet,
        earlier: &Progress,
        options: &SearchOptions,
    ) -> Result<Box<dyn Submission>> {
        let record = self.enqueue(&*job, units.clone(), options.time_limit, Vec::new())?;
        Ok(Box::new(Collection {
            collector: self.clone(),
            reader: Reader::new(record.submission.all(StreamKind::Results)),
            record,
            tally: Tally::new(job.clone(), units, earlier),
            job,
            events: VecDeque::new(),
            last_snapshot: None,
            last_news: Instant::now(),
            tried: 0.0,
            is_finished: false,
            is_time_up: false,
            is_postponed: self.mode == CollectMode::SubmitOnly,
        }))
    }
}

fn unusable(job: &dyn Job, why: Unreadable) -> Error {
    Error::bad_input(format_args!("cannot use the server's record of {}: {why}", job.title()))
}

/// One search on the cluster.
struct Collection {
    collector: Collector,
    job: Arc<dyn Job>,
    /// The record as this side would publish it, with the submission id that the server has.
    record: JobRecord,
    reader: Reader,
    tally: Tally,
    events: VecDeque<Event>,
    last_snapshot: Option<Instant>,
    last_news: Instant,
    tried: f64,
    is_finished: bool,
    is_time_up: bool,
    is_postponed: bool,
}

/// How a job stood before its results were read.
struct Snapshot {
    record: JobRecord,
    chunk_counts: ChunkCounts,
    cursor: Cursor,
    last_chunk: u64,
}

impl Collection {
    fn snapshot(&mut self) -> Result<Snapshot> {
        let client = &self.collector.client;
        self.record.units = self.tally.left.clone();
        let record = self.collector.publish_if_new(&self.record, &self.job.title())?;
        let record = record.map_err(|why| unusable(&*self.job, why))?;
        if record.submission != self.record.submission {
            self.record.submission = record.submission;
            self.reader = Reader::new(record.submission.all(StreamKind::Results));
        }
        // In this order, a chunk that comes meanwhile counts as outstanding.
        let (chunk_counts, cursor) =
            (client.chunk_counts()?, Cursor::find(client, record.submission)?);
        let last_chunk =
            client.last(&record.submission.all(StreamKind::Work))?.map_or(0, |it| it.sequence);
        self.last_snapshot = Some(Instant::now());
        Ok(Snapshot { record, chunk_counts, cursor, last_chunk })
    }

    /// Reads some results. Returns whether there were none left to read.
    fn advance(&mut self) -> Result<bool> {
        let is_due = self.last_snapshot.is_none_or(|then| then.elapsed() >= SNAPSHOT_INTERVAL);
        let snapshot = (is_due || self.collector.mode != CollectMode::Wait)
            .then(|| self.snapshot())
            .transpose()?;
        if snapshot.is_some() {
            self.apply_faults()?;
        }
        let messages = self.reader.read(&self.collector.client)?;
        for message in messages.iter().flatten() {
            let news = self.tally.accept(message);
            if let Some(Event::Audited { units, .. }) = news.first() {
                self.tried += size_of_units(&*self.job, units);
                self.last_news = Instant::now();
            }
            self.events.extend(news);
        }
        if let Some(snapshot) =
            snapshot.filter(|_| messages.is_none() && !self.tally.left.is_empty())
        {
            self.requeue_lost(snapshot)?;
        }
        // A kernel that was barred after its last result must not go unnoticed.
        if self.tally.left.is_empty() {
            self.apply_faults()?;
            self.is_finished = self.tally.left.is_empty();
        }
        Ok(messages.is_none())
    }

    fn apply_faults(&mut self) -> Result<()> {
        let Collector { client, faults, .. } = &self.collector;
        let mut faults = faults.lock().ignore_poison();
        faults.refresh(client)?;
        let events = self.tally.apply(&faults);
        if !events.is_empty() {
            self.events.extend(events);
            self.reader.close(client)?;
        }
        Ok(())
    }

    /// With all results read and the search still going, queues whatever nobody is going to do.
    fn requeue_lost(
        &mut self,
        Snapshot { record, chunk_counts, cursor, last_chunk }: Snapshot,
    ) -> Result<()> {
        let client = &self.collector.client;
        if let Some(deadline) = cursor.deadline.filter(|&deadline| client.now() >= deadline) {
            self.is_time_up = client.now() >= deadline.plus(GRACE_AFTER_DEADLINE);
            return Ok(());
        }
        if record.state != RecordState::Open {
            return records::update_state(client, &record.id(), |_| Some(RecordState::Open));
        }
        // A restarted server may keep a lease that nobody holds, so silence counts too.
        let is_silent = self.last_news.elapsed() > 2 * client.lease_time()? + LONGEST_WINDOW;
        let lost = self.tally.left.without(&cursor.uncut(&record));
        if !lost.is_empty()
            && (chunk_counts.settled >= last_chunk || is_silent && chunk_counts.waiting == 0)
        {
            log::info!(
                "{} units of {} have no result, and are queued again",
                lost.len(),
                self.job.title()
            );
            let mut chunk = record.chunk(lost, cursor.deadline);
            chunk.barred.clone_from(&self.tally.audited.barred);
            client.publish(&record.submission.returns(), &chunk)?;
            self.last_news = Instant::now();
        }
        Ok(())
    }

    fn mark_collected(&mut self) -> Result<()> {
        let Collector { client, .. } = &self.collector;
        let needless = self.record.dependents.iter().filter(|_| self.tally.has_hit).cloned();
        let ids: Vec<_> = [self.record.id()].into_iter().chain(needless).collect();
        self.collector.closed().ids.extend(ids.iter().cloned());
        for id in &ids {
            records::update_state(client, id, |_| Some(RecordState::Collected(client.now())))?;
        }
        self.reader.close(client)?;
        // A collector that waits for more work never comes to `delete_recorded`.
        let is_due = self.collector.closed().last_cleanup.elapsed() > KEEPING_TIME;
        if is_due { self.collector.delete(&HashSet::new()) } else { Ok(()) }
    }
}

impl Submission for Collection {
    fn next(&mut self, timeout: Duration) -> Result<Option<Event>> {
        if self.is_postponed {
            return Ok(None);
        }
        if self.events.is_empty() && !self.is_finished {
            let advanced = self.advance();
            let is_drained = self.collector.tolerate_outage(advanced)?.unwrap_or(true);
            if is_drained && self.events.is_empty() && !self.is_finished && !self.is_time_up {
                if self.collector.mode == CollectMode::NoWait {
                    log::info!("{} is not finished yet", self.job.title());
                    self.is_postponed = true;
                    return Ok(None);
                }
                std::thread::sleep(timeout);
            }
        }
        Ok(self.events.pop_front().or(self.is_finished.then_some(Event::Finished)))
    }

    fn tried(&self) -> f64 {
        self.tried
    }

    fn is_time_up(&self, _: Duration, _: Duration) -> bool {
        self.is_time_up
    }

    fn is_postponed(&self) -> bool {
        self.is_postponed
    }

    fn close(&mut self) {
        if let Err(error) = self.mark_collected() {
            log::warn!("cannot tell the server that {} has ended: {error}", self.job.title());
        }
    }
}
