//! How a queue stands.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Client;
use super::faults::FaultList;
use super::messages::{JobRecord, Presence, RecordState, StreamKind, decode};
use super::reader::Reader;
use super::records::{self, Cursor};
use super::tally::Tally;
use crate::Result;
use crate::scheduler::Event;
use crate::store::Progress;
use crate::workloads::Workload;

/// A queue's jobs, chunks and workers.
#[derive(Debug)]
pub struct Overview {
    /// The jobs, in the order in which workers take them.
    pub jobs: Vec<JobStatus>,
    /// Chunks that wait for a worker.
    pub waiting: u64,
    /// Chunks that workers hold.
    pub leased: u64,
    /// The workers heard from in the last few seconds, by name.
    pub workers: Vec<Presence>,
}

/// One job on the server.
#[derive(Debug, Serialize)]
pub struct JobStatus {
    /// Its id.
    pub job: String,
    /// Its title, or for a job that this program cannot make its workload.
    pub title: String,
    /// `waiting`, `running`, `finished`, `satisfied`, `timed-out`, `collected` or `foreign`.
    pub state: &'static str,
    /// How many units it has.
    pub units: u64,
    /// How many of them are done.
    pub units_done: u64,
    /// How many verified hits the server holds.
    pub hits: u64,
}

impl Overview {
    /// Reads and verifies all results, and changes nothing.
    pub fn take(client: &Client, workloads: &[Box<dyn Workload>]) -> Result<Self> {
        let all = records::all(client)?;
        let mut faults = FaultList::default();
        faults.refresh(client)?;
        let jobs = all.iter().map(|record| JobStatus::take(client, record, &faults, workloads));
        let jobs = jobs.collect::<Result<_>>()?;
        let workers = workers(client)?;
        let chunk_counts = client.chunk_counts()?;
        Ok(Self { jobs, waiting: chunk_counts.waiting, leased: chunk_counts.leased, workers })
    }
}

impl JobStatus {
    fn take(
        client: &Client,
        record: &JobRecord,
        faults: &FaultList,
        workloads: &[Box<dyn Workload>],
    ) -> Result<Self> {
        let mut status = Self {
            job: record.id().as_str().into(),
            title: record.job.workload.clone(),
            state: "foreign",
            units: record.total,
            units_done: 0,
            hits: 0,
        };
        let Ok(job) = record.job(workloads) else {
            return Ok(status);
        };
        status.title = job.title();
        let (cursor, mut tally) = (
            Cursor::find(client, record.submission)?,
            Tally::new(job, record.units.clone(), &Progress::default()),
        );
        tally.apply(faults);
        Reader::new(record.submission.all(StreamKind::Results)).read_all(client, |message| {
            if let [Event::Hits(hits)] = tally.accept(message).as_slice() {
                status.hits += hits.len() as u64;
            }
        })?;
        status.units_done = record.total - tally.left.len();
        status.state = match record.state {
            RecordState::Collected(_) => "collected",
            RecordState::Satisfied => "satisfied",
            RecordState::Open if tally.left.is_empty() => "finished",
            RecordState::Open if client.has_passed(cursor.deadline) => "timed-out",
            RecordState::Open if cursor.sequence > 0 => "running",
            RecordState::Open => "waiting",
        };
        Ok(status)
    }
}

fn workers(client: &Client) -> Result<Vec<Presence>> {
    let (mut workers, mut sequence) = (BTreeMap::new(), 0);
    while let Some(message) = client.next(&StreamKind::Workers.topic("*"), sequence)? {
        sequence = message.sequence;
        // Many workers renew their messages faster than those can be read, so the end may never come.
        if let Ok(presence) = decode::<Presence>(&message.payload)
            && workers.insert(presence.worker.clone(), presence).is_some()
            && workers.len() as u64 >= client.count(StreamKind::Workers)?
        {
            break;
        }
    }
    Ok(workers.into_values().collect())
}
