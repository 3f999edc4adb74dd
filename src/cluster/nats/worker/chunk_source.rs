//! Where a worker's chunks come from: the queue, and when that is empty the oldest open job.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use async_nats::jetstream::AckKind;

use super::active_job::ActiveJob;
use super::speed::Speeds;
use crate::Result;
use crate::cluster::nats::Client;
use crate::cluster::nats::client::{Lease, ReadPosition};
use crate::cluster::nats::messages::{Chunk, JobRecord, RecordState, SubmissionId, decode};
use crate::cluster::nats::records::{Cursor, StoredRecord};
use crate::store::Unreadable;
use crate::workloads::Workload;

/// A chunk that this worker cannot do waits this long, so that it does not come straight back.
const LEAVE_TO_OTHERS: AckKind = AckKind::Nak(Some(Duration::from_secs(2)));
/// The most chunks' worth in one cut, and the most parts that a chunk is split into.
const MOST_PARTS: u64 = 16;
/// Requests for one chunk, before the worker sees to its leases again.
const MOST_TRIES: usize = 4;

/// What a request for work brings.
pub enum NextChunk {
    Leased(Box<Lease>, Chunk, Rc<ActiveJob>),
    /// Others were quicker, or the chunks were of no use.
    NotYet,
    NoWork,
}

pub struct ChunkSource<'a> {
    client: &'a Client,
    workloads: &'a [Box<dyn Workload>],
    active_jobs: HashMap<SubmissionId, Rc<ActiveJob>>,
    /// Jobs that this worker cannot do.
    foreign: HashSet<SubmissionId>,
    /// The jobs up to here have nothing left to cut. A job that is opened again gets a new number.
    passed: ReadPosition,
    /// The job that was last cut. Holding it keeps its hits known between chunks.
    current: Option<Rc<ActiveJob>>,
    /// How many chunks' worth to cut. Cuts happen one at a time, so workers that get in each other's way cut
    /// more at once, and whoever leases such a chunk splits it.
    chunks_per_cut: u64,
}

impl<'a> ChunkSource<'a> {
    pub fn new(client: &'a Client, workloads: &'a [Box<dyn Workload>]) -> Self {
        Self {
            client,
            workloads,
            active_jobs: HashMap::new(),
            foreign: HashSet::new(),
            passed: ReadPosition::default(),
            current: None,
            chunks_per_cut: 1,
        }
    }

    /// Reads the active jobs' records again.
    pub fn refresh(&self) -> Result<()> {
        self.active_jobs.values().try_for_each(|active| active.refresh(self.client))
    }

    /// Ends the jobs that this worker's hits have made needless, once those hits are on the
    /// server, and forgets the jobs of which it holds no chunk.
    pub fn cancel_dependents(&mut self) -> Result<()> {
        self.active_jobs.values().try_for_each(|active| active.cancel_dependents(self.client))?;
        let refused = self.active_jobs.iter().filter(|(_, active)| active.is_refused.get());
        self.foreign.extend(refused.map(|(&submission, _)| submission));
        self.active_jobs.retain(|_, active| Rc::strong_count(active) > 1);
        Ok(())
    }

    /// The next chunk, of a size that suits this machine, unless there is no work.
    pub fn take(&mut self, speeds: &Speeds) -> Result<NextChunk> {
        for _ in 0..MOST_TRIES {
            match self.client.lease()? {
                Some(lease) => match self.admit(&lease.payload)? {
                    Ok((chunk, active)) => {
                        let chunk =
                            self.trim(chunk, active.units_for(speeds.chunk_size(&*active.job)))?;
                        return Ok(NextChunk::Leased(Box::new(lease), chunk, active));
                    }
                    Err(answer) => self.client.answer(&lease, answer)?,
                },
                None if self.cut(speeds)? => {}
                None => return Ok(NextChunk::NoWork),
            }
        }
        Ok(NextChunk::NotYet)
    }

    /// The chunk in a message and its job, or else the answer that its lease deserves.
    fn admit(&mut self, payload: &[u8]) -> Result<Result<(Chunk, Rc<ActiveJob>), AckKind>> {
        let refuse = |why: &dyn std::fmt::Display| {
            log::warn!("refused a piece of work: {why}");
            Ok(Err(AckKind::Term))
        };
        let chunk: Chunk = match decode(payload) {
            Ok(chunk) => chunk,
            Err(Unreadable::Later) => return Ok(Err(LEAVE_TO_OTHERS)),
            Err(why) => return refuse(&why),
        };
        // What is known may be a second old. That can waste a second, but must not drop a chunk.
        let active =
            match self.active_jobs.get(&chunk.submission).filter(|active| active.is_wanted()) {
                Some(active) => Some(active.clone()),
                None => match StoredRecord::find(self.client, &chunk.job)?.sound() {
                    Some(record)
                        if record.submission == chunk.submission
                            && record.state == RecordState::Open =>
                    {
                        self.activate(record)?
                    }
                    _ => return Ok(Err(AckKind::Ack)),
                },
            };
        let Some(active) = active.filter(|active| !active.is_refused.get()) else {
            return Ok(Err(LEAVE_TO_OTHERS));
        };
        if chunk.job != active.record.id() || !chunk.units.is_below(active.record.total) {
            return refuse(&"it does not match its job");
        }
        let is_wanted = active.is_wanted() && !self.client.has_passed(chunk.deadline);
        Ok(if is_wanted { Ok((chunk, active)) } else { Err(AckKind::Ack) })
    }

    /// What this worker knows of an open job, unless it cannot do it.
    fn activate(&mut self, record: JobRecord) -> Result<Option<Rc<ActiveJob>>> {
        let submission = record.submission;
        if self.foreign.contains(&submission) {
            return Ok(None);
        }
        if let Some(active) = self.active_jobs.get(&submission) {
            if !active.is_wanted() {
                active.refresh(self.client)?;
            }
            return Ok(Some(active.clone()).filter(|active| !active.is_refused.get()));
        }
        match record.job(self.workloads) {
            Ok(job) => {
                log::debug!("turning to {}", job.title());
                let active = Rc::new(ActiveJob::new(record, job));
                active.catch_up(self.client)?;
                self.active_jobs.insert(submission, active.clone());
                Ok(Some(active))
            }
            Err(error) => {
                log::warn!("leaving job {} to other workers: {error}", record.id().as_str());
                self.foreign.insert(submission);
                Ok(None)
            }
        }
    }

    /// Keeps `wanted` units of a chunk that has over half as many again, and queues the rest in parts.
    fn trim(&self, mut chunk: Chunk, wanted: u64) -> Result<Chunk> {
        if chunk.units.len() > wanted.saturating_add(wanted / 2) {
            let mut rest = chunk.units;
            chunk.units = rest.take_first(wanted);
            let part = wanted.max(rest.len().div_ceil(MOST_PARTS));
            while !rest.is_empty() {
                let units = rest.take_first(part);
                self.client
                    .publish(&chunk.submission.returns(), &Chunk { units, ..chunk.clone() })?;
            }
        }
        Ok(chunk)
    }

    /// Tries to queue a new chunk. Returns false if no job has units left.
    fn cut(&mut self, speeds: &Speeds) -> Result<bool> {
        self.passed = self.client.still_valid(self.passed)?;
        while let Some(StoredRecord { sequence, record }) =
            StoredRecord::after(self.client, self.passed.sequence)?
        {
            match record {
                Some(Ok(record))
                    if record.state == RecordState::Open && self.cut_from(&record, speeds)? =>
                {
                    return Ok(true);
                }
                Some(Err(why)) => log::warn!("refused a job: {why}"),
                _ => self.current = None,
            }
            self.passed.sequence = sequence;
        }
        Ok(false)
    }

    fn cut_from(&mut self, record: &JobRecord, speeds: &Speeds) -> Result<bool> {
        let cursor = Cursor::find(self.client, record.submission)?;
        let mut uncut = cursor.uncut(record);
        if uncut.is_empty() || self.client.has_passed(cursor.deadline) {
            return Ok(false);
        }
        let Some(active) = self.activate(record.clone())?.filter(|active| active.is_wanted())
        else {
            return Ok(false);
        };
        let wanted = active.units_for(speeds.chunk_size(&*active.job));
        let units = uncut.take_first(wanted.saturating_mul(self.chunks_per_cut));
        let deadline =
            cursor.deadline.or(record.time_limit.map(|limit| self.client.now().plus(limit)));
        let is_first = self.client.publish_after(
            &record.submission.cuts(),
            cursor.sequence,
            &record.chunk(units, deadline),
        )?;
        self.chunks_per_cut =
            if is_first { self.chunks_per_cut / 2 } else { self.chunks_per_cut * 4 }
                .clamp(1, MOST_PARTS);
        self.current = Some(active);
        Ok(true)
    }
}
