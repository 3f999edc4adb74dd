//! One chunk that a worker holds, from its lease to its last report.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use async_nats::jetstream::AckKind;

use super::active_job::ActiveJob;
use crate::cluster::nats::Client;
use crate::cluster::nats::client::Lease;
use crate::cluster::nats::messages::{Chunk, Done, Hits, MOST_ENTRIES};
use crate::scheduler::{Event, Fault, Job, JobHandle, Scheduler, size_of_units};
use crate::store::{Candidate, Origin, Progress, UnitSet};
use crate::{Error, Result};

/// With this many hits unsent no more are read, and the scheduler then holds the devices up.
const MOST_UNSENT: usize = 16 * MOST_ENTRIES;
/// A chunk that proves to be this many times the wanted size is handed back, to be split.
const FAR_TOO_LONG: f64 = 8.0;

pub struct LeasedChunk {
    /// `None` once it has been ended.
    lease: Option<Lease>,
    /// Its units are those not yet audited.
    chunk: Chunk,
    active: Rc<ActiveJob>,
    handle: Option<JobHandle>,
    size: f64,
    tried: f64,
    began: Instant,
    reported: Instant,
    unsent_hits: Vec<Candidate>,
    unsent_units: BTreeMap<Origin, UnitSet>,
    /// The hits, sent or not, of the units that the server does not have as done.
    open_hits: BTreeSet<Candidate>,
}

impl LeasedChunk {
    /// Queues the chunk on the devices.
    pub fn start(lease: Lease, chunk: Chunk, active: Rc<ActiveJob>, scheduler: &Scheduler) -> Self {
        let earlier = Progress { barred: chunk.barred.clone(), ..Progress::default() };
        let handle = scheduler.resume(active.job.clone(), chunk.units.clone(), &earlier);
        let mut leased = Self {
            lease: Some(lease),
            size: size_of_units(&*active.job, &chunk.units),
            chunk,
            active,
            handle: None,
            tried: 0.0,
            began: Instant::now(),
            reported: Instant::now(),
            unsent_hits: Vec::new(),
            unsent_units: BTreeMap::new(),
            open_hits: BTreeSet::new(),
        };
        leased.handle = handle.inspect_err(|error| leased.refuse(error)).ok();
        leased
    }

    pub fn job(&self) -> &dyn Job {
        &*self.active.job
    }

    pub fn is_running(&self) -> bool {
        self.handle.is_some()
    }

    /// Whether the server has been told everything.
    pub fn is_settled(&self) -> bool {
        self.lease.is_none()
    }

    /// About how many candidates the devices have still to try.
    pub fn untried(&self) -> f64 {
        if self.is_running() { (self.size - self.tried).max(0.0) } else { 0.0 }
    }

    /// Reads the scheduler's events, and returns how many more candidates it has tried.
    pub fn read_events(&mut self, mut timeout: Duration) -> Result<f64> {
        let before = self.tried;
        while let Some(handle) = &self.handle {
            if self.unsent_hits.len() >= MOST_UNSENT {
                std::thread::sleep(timeout);
                break;
            }
            let event = handle.next(std::mem::take(&mut timeout))?;
            self.tried = handle.tried();
            match event {
                Some(Event::Hits(mut hits)) => {
                    self.active.found(&mut hits);
                    self.open_hits.extend(&hits);
                    self.unsent_hits.extend(hits);
                    if !self.active.is_wanted() {
                        self.withdraw();
                    }
                }
                Some(Event::Audited { units, origin }) => {
                    self.chunk.units.subtract(&units);
                    self.unsent_units.entry(origin).or_default().add(&units);
                }
                // The scheduler does this chunk's share again, and the collector queues the rest.
                Some(Event::Barred(_)) => {}
                Some(Event::Finished) => self.handle = None,
                None => break,
            }
        }
        Ok(self.tried - before)
    }

    /// Withdraws the rest from the devices.
    pub fn withdraw(&mut self) {
        self.handle = None;
    }

    /// Leaves the whole job to other workers.
    pub fn refuse(&mut self, error: &Error) {
        if !self.active.is_refused.replace(true) {
            log::warn!("leaving {} to other workers: {error}", self.job().title());
        }
        self.withdraw();
    }

    /// Keeps a barred kernel's units from being sent, as they would count if they came after the
    /// report of its fault.
    pub fn drop_units_of(&mut self, fault: &Fault) {
        if fault.workload == self.job().workload() {
            self.unsent_units.remove(&fault.origin);
        }
    }

    fn is_wanted(&self, client: &Client) -> bool {
        self.active.is_wanted() && !client.has_passed(self.chunk.deadline)
    }

    /// Withdraws a chunk that nobody wants any more, or that others should share.
    pub fn withdraw_if_unsuitable(&mut self, client: &Client, chunk_size: f64, take: Duration) {
        let most = FAR_TOO_LONG * self.active.units_for(chunk_size) as f64;
        let is_too_long = self.tried > 0.0
            && self.began.elapsed() > take
            && self.active.units_for(self.untried()) as f64 > most;
        if is_too_long || !self.is_wanted(client) {
            self.withdraw();
        }
    }

    /// Sends new hits at once, and finished units now and then. It ends the lease once the work is
    /// over, and else renews it on request. After a failure it can be called again.
    pub fn report(&mut self, client: &Client, renews: bool) -> Result<()> {
        let (job, submission) = (&self.chunk.job, self.chunk.submission);
        while !self.unsent_hits.is_empty() {
            let count = self.unsent_hits.len().min(MOST_ENTRIES);
            client.publish(
                &submission.hits(),
                &Hits { job: job.clone(), hits: self.unsent_hits[..count].into() },
            )?;
            self.unsent_hits.drain(..count);
        }
        if !self.is_running() || renews && self.reported.elapsed() >= client.lease_time()? {
            self.report_units(client)?;
        }
        let Some(lease) = &self.lease else {
            return Ok(());
        };
        if self.is_running() {
            return if renews { client.answer(lease, AckKind::Progress) } else { Ok(()) };
        }
        if !self.chunk.units.is_empty() && self.is_wanted(client) {
            client.publish(&submission.returns(), &self.chunk)?;
            self.chunk.units = UnitSet::default();
        }
        client.answer(lease, AckKind::Ack)?;
        self.lease = None;
        Ok(())
    }

    fn report_units(&mut self, client: &Client) -> Result<()> {
        while let Some(mut entry) = self.unsent_units.first_entry() {
            // The message ends before the first unit whose count of hits it has no room for.
            let (mut counts, mut end) = (BTreeMap::<u64, u64>::new(), u64::MAX);
            for hit in self.open_hits.iter().filter(|hit| entry.get().contains(hit.unit)) {
                if counts.len() == MOST_ENTRIES && !counts.contains_key(&hit.unit) {
                    end = hit.unit;
                    break;
                }
                *counts.entry(hit.unit).or_default() += 1;
            }
            let done = Done {
                job: self.chunk.job.clone(),
                audited: entry.get().without(&UnitSet::from(end..u64::MAX)),
                hit_counts: counts.into_iter().collect(),
                kernels: vec![entry.key().kernel.clone()],
                origin: Some(entry.key().clone()),
            };
            client.publish(&self.chunk.submission.done(), &done)?;
            self.open_hits.retain(|hit| !done.audited.contains(hit.unit));
            entry.get_mut().subtract(&done.audited);
            if entry.get().is_empty() {
                entry.remove();
            }
        }
        self.reported = Instant::now();
        Ok(())
    }
}
