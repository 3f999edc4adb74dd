//! A job as one worker knows it: whether it is still wanted, and which hits still matter.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::sync::Arc;

use crate::Result;
use crate::cluster::nats::Client;
use crate::cluster::nats::client::ReadPosition;
use crate::cluster::nats::messages::{Hits, JobRecord, RecordState, decode};
use crate::cluster::nats::records::{self, StoredRecord};
use crate::scheduler::{Job, Wanted, size_of_units};
use crate::store::{Candidate, UnitSet};

/// Shared by the chunks of the job that the worker holds.
pub struct ActiveJob {
    pub record: JobRecord,
    pub job: Arc<dyn Job>,
    unit_size: f64,
    is_open: Cell<bool>,
    wanted: Cell<Wanted>,
    /// Everyone's hits that would become results, for a job that does not want every hit.
    kept: RefCell<Vec<Candidate>>,
    /// How far everyone's hits have been read.
    position: Cell<ReadPosition>,
    /// Whether this worker has found a hit, and has yet to end the job's dependents.
    must_cancel_dependents: Cell<bool>,
    /// Whether this worker's settings have proved unfit for the job.
    pub is_refused: Cell<bool>,
}

impl ActiveJob {
    pub fn new(record: JobRecord, job: Arc<dyn Job>) -> Self {
        Self {
            unit_size: size_of_units(&*job, &UnitSet::from(0..record.total))
                / record.total.max(1) as f64,
            is_open: Cell::new(record.state == RecordState::Open),
            wanted: Cell::new(job.select_results(&mut Vec::new())),
            kept: RefCell::default(),
            position: Cell::default(),
            must_cancel_dependents: Cell::new(false),
            is_refused: Cell::new(false),
            record,
            job,
        }
    }

    /// Whether more work on it is of use to anyone.
    pub fn is_wanted(&self) -> bool {
        self.is_open.get() && self.wanted.get() != Wanted::Nothing
    }

    /// About how many units hold this many candidates; at least one.
    pub fn units_for(&self, candidates: f64) -> u64 {
        ((candidates / self.unit_size.max(1.0)) as u64).max(1)
    }

    /// Reads the job's state again, and the hits that others have found.
    pub fn refresh(&self, client: &Client) -> Result<()> {
        let record = StoredRecord::find(client, &self.record.id())?.sound();
        self.is_open.set(record.is_some_and(|it| {
            it.submission == self.record.submission && it.state == RecordState::Open
        }));
        self.catch_up(client)
    }

    /// Learns of everyone's hits, if they can raise the bar or end the search.
    pub fn catch_up(&self, client: &Client) -> Result<()> {
        let mut position = client.still_valid(self.position.get())?;
        while self.wanted.get() == Wanted::More
            && let Some(message) = client.next(&self.record.submission.hits(), position.sequence)?
        {
            position.sequence = message.sequence;
            self.position.set(position);
            let mut hits = decode::<Hits>(&message.payload).map(|it| it.hits).unwrap_or_default();
            hits.retain(|&hit| self.job.confirms(hit));
            self.select_results(&mut hits);
        }
        Ok(())
    }

    /// Keeps those of this worker's new hits that are worth sending.
    pub fn found(&self, hits: &mut Vec<Candidate>) {
        self.select_results(hits);
        self.must_cancel_dependents.set(self.must_cancel_dependents.get() || !hits.is_empty());
    }

    fn select_results(&self, hits: &mut Vec<Candidate>) {
        if self.wanted.get() == Wanted::All {
            return;
        }
        let mut kept = self.kept.borrow_mut();
        let old: HashSet<_> = kept.iter().copied().collect();
        let mut seen = old.clone();
        kept.extend(hits.drain(..).filter(|&hit| seen.insert(hit)));
        self.wanted.set(self.job.select_results(&mut kept));
        hits.extend(kept.iter().filter(|hit| !old.contains(hit)));
    }

    /// Ends the jobs that hits have made needless. Those hits must be on the server by now.
    pub fn cancel_dependents(&self, client: &Client) -> Result<()> {
        let satisfy = |record: &JobRecord| {
            (record.state == RecordState::Open).then_some(RecordState::Satisfied)
        };
        if self.must_cancel_dependents.get() {
            self.record
                .dependents
                .iter()
                .try_for_each(|id| records::update_state(client, id, satisfy))?;
            self.must_cancel_dependents.set(false);
        }
        if self.is_open.get() && self.wanted.get() == Wanted::Nothing {
            let if_same = |record: &JobRecord| {
                satisfy(record).filter(|_| record.submission == self.record.submission)
            };
            records::update_state(client, &self.record.id(), if_same)?;
            self.is_open.set(false);
        }
        Ok(())
    }
}
