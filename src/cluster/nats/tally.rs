//! What the results of one job prove. Repeats count once, and a faulty message not at all.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_nats::jetstream::Message;
use serde::de::DeserializeOwned;

use super::faults::FaultList;
use super::messages::{Done, Hits, JobId, Timestamp, decode};
use crate::scheduler::{Event, Job};
use crate::store::{Candidate, Origin, Progress, UnitSet};

pub struct Tally {
    job: Arc<dyn Job>,
    id: JobId,
    /// The units that are wanted and not yet proved done.
    pub left: UnitSet,
    /// The verified hits in those units.
    hits: BTreeSet<Candidate>,
    /// The finished units with their origins, those of earlier runs included. It holds no hits.
    pub audited: Progress,
    /// The workload's barred kernels, each with the time up to which its results are void.
    void: Vec<(Origin, Timestamp)>,
    /// Whether any verified hit has come, new or not.
    pub has_hit: bool,
}

impl Tally {
    pub fn new(job: Arc<dyn Job>, left: UnitSet, earlier: &Progress) -> Self {
        let (id, audited) = (JobId::of(&job.key(None)), earlier.without_hits());
        Self { id, job, left, hits: BTreeSet::new(), audited, void: Vec::new(), has_hit: false }
    }

    /// Takes back the work of the kernels that are newly barred. If that gives any event, the
    /// results must be read again, as others may have done the same units.
    pub fn apply(&mut self, faults: &FaultList) -> Vec<Event> {
        let mut events = Vec::new();
        for (fault, time) in faults.of(self.job.workload()).skip(self.void.len()) {
            self.void.push((fault.origin.clone(), *time));
            let units = self.audited.retract(&fault.origin);
            if !units.is_empty() {
                let (kernel, title) = (&fault.origin.kernel, self.job.title());
                log::warn!(
                    "a worker has barred kernel {kernel}; its work on {title} is done again"
                );
                self.left.add(&units);
                events.push(Event::Barred(fault.origin.clone()));
            }
        }
        events
    }

    /// What is new in a message. A refused one draws a warning.
    pub fn accept(&mut self, message: &Message) -> Vec<Event> {
        let time = message.info().map_or(Timestamp::default(), |it| Timestamp::of(it.published));
        let news = match message.subject.ends_with(".hits") {
            true => read(&message.payload).and_then(|hits| self.accept_hits(hits)),
            false => read(&message.payload).and_then(|done| self.accept_done(done, time)),
        };
        let warn = |why: &String| log::warn!("refused a result for {}: {why}", self.job.title());
        news.inspect_err(warn).unwrap_or_default()
    }

    fn check(&self, id: &JobId, claim: &Progress) -> Result<(), String> {
        match *id == self.id {
            true if self.job.agrees_with(claim) => Ok(()),
            true => Err("it has a false hit, or a unit that the job lacks".into()),
            false => Err("it is for another job".into()),
        }
    }

    fn accept_hits(&mut self, Hits { job, hits }: Hits) -> Result<Vec<Event>, String> {
        let claim = Progress { hits: hits.into_iter().collect(), ..Progress::default() };
        self.check(&job, &claim)?;
        self.has_hit |= !claim.hits.is_empty();
        let is_new = |&hit: &Candidate| self.left.contains(hit.unit) && self.hits.insert(hit);
        let new: Vec<_> = claim.hits.into_iter().filter(is_new).collect();
        Ok(if new.is_empty() { Vec::new() } else { vec![Event::Hits(new)] })
    }

    fn accept_done(&mut self, done: Done, time: Timestamp) -> Result<Vec<Event>, String> {
        let claim = Progress { done: done.audited, ..Progress::default() };
        self.check(&done.job, &claim)?;
        let origins = match done.origin {
            Some(origin) => vec![origin],
            None => done.kernels.iter().map(|name| Origin::of_kernel(name)).collect(),
        };
        if origins.is_empty() || !origins.iter().all(|origin| self.job.has_kernel(&origin.kernel)) {
            return Err("it names no kernel that this quern has".into());
        }
        let is_void = |(origin, until): &&(_, _)| origins.contains(origin) && time <= *until;
        if let Some((origin, _)) = self.void.iter().find(is_void) {
            self.audited.barred.insert(origin.clone());
            return Ok(Vec::new());
        }
        let mut units = claim.done.without(&claim.done.without(&self.left));
        for (unit, count) in done.hit_counts {
            let hits = Candidate { unit, index: 0 }..=Candidate { unit, index: u64::MAX };
            if units.contains(unit) && (self.hits.range(hits).count() as u64) < count {
                log::warn!(
                    "unit {unit} of {} came without all its hits, so it does not count",
                    self.job.title()
                );
                units.subtract(&UnitSet::from(unit..unit + 1));
            }
        }
        if units.is_empty() {
            return Ok(Vec::new());
        }
        self.left.subtract(&units);
        self.hits.retain(|hit| !units.contains(hit.unit));
        origins.iter().for_each(|origin| self.audited.add(&units, origin));
        let event = |origin| Event::Audited { units: units.clone(), origin };
        Ok(origins.into_iter().map(event).collect())
    }
}

fn read<T: DeserializeOwned>(payload: &[u8]) -> Result<T, String> {
    decode(payload).map_err(|why| why.to_string())
}
