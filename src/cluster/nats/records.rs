//! Reads and changes the server's record of each job.

use std::sync::Arc;

use super::Client;
use super::messages::{
    Chunk, JobId, JobRecord, RecordState, StreamKind, SubmissionId, Timestamp, decode,
};
use crate::scheduler::Job;
use crate::store::{UnitSet, Unreadable};
use crate::workloads::Workload;
use crate::{Error, Result};

/// What lies under a job's subject.
pub struct StoredRecord {
    /// The message's number, or 0 if there is none.
    pub sequence: u64,
    pub record: Option<Result<JobRecord, Unreadable>>,
}

impl StoredRecord {
    pub fn find(client: &Client, id: &JobId) -> Result<Self> {
        let found = client.last(&id.topic())?;
        let sequence = found.as_ref().map_or(0, |message| message.sequence);
        let record = found.map(|message| read(&message.subject, &message.payload));
        Ok(Self { sequence, record })
    }

    /// The first that was published or changed after the one with this number.
    pub fn after(client: &Client, sequence: u64) -> Result<Option<Self>> {
        let found = client.next(&StreamKind::Jobs.topic("*"), sequence)?;
        Ok(found
            .map(|it| Self { sequence: it.sequence, record: Some(read(&it.subject, &it.payload)) }))
    }

    /// The record, if there is a sound one.
    pub fn sound(self) -> Option<JobRecord> {
        self.record?.ok()
    }
}

fn read(subject: &str, payload: &[u8]) -> Result<JobRecord, Unreadable> {
    let record: JobRecord = decode(payload)?;
    let is_sound = subject.ends_with(record.id().as_str()) && record.units.is_below(record.total);
    if is_sound { Ok(record) } else { Err(Unreadable::Malformed) }
}

/// Every sound record, in the order in which workers take them.
pub fn all(client: &Client) -> Result<Vec<JobRecord>> {
    let (mut all, mut sequence) = (Vec::new(), 0);
    while let Some(stored) = StoredRecord::after(client, sequence)? {
        sequence = stored.sequence;
        all.extend(stored.sound());
    }
    Ok(all)
}

/// Gives a job's record, if it has one, the state that `change` makes of it, if any.
pub fn update_state(
    client: &Client,
    id: &JobId,
    change: impl Fn(&JobRecord) -> Option<RecordState>,
) -> Result<()> {
    loop {
        let stored = StoredRecord::find(client, id)?;
        let sequence = stored.sequence;
        let changed =
            stored.sound().and_then(|record| Some(JobRecord { state: change(&record)?, ..record }));
        if changed
            .map_or(Ok(true), |record| client.publish_after(&id.topic(), sequence, &record))?
        {
            return Ok(());
        }
    }
}

/// Deletes a job with its chunks and results. Its workers stop within a second or two.
pub fn delete(client: &Client, record: &JobRecord) -> Result<()> {
    update_state(client, &record.id(), |it| {
        (it.state == RecordState::Open).then(|| RecordState::Collected(client.now()))
    })?;
    client.purge(&record.submission.all(StreamKind::Work))?;
    client.purge(&record.submission.all(StreamKind::Results))?;
    client.purge(&record.id().topic())
}

/// Deletes the jobs with these ids, with all that has been done of them.
pub fn cancel(client: &Client, ids: &[String]) -> Result<()> {
    let find = |id: &String| {
        let record = match JobId::try_from(id.clone()) {
            Ok(id) => StoredRecord::find(client, &id)?.sound(),
            Err(_) => None,
        };
        record.ok_or(Error::bad_input(format_args!(
            "there is no job {id}; `quern cluster status` lists them"
        )))
    };
    let all: Vec<_> = ids.iter().map(find).collect::<Result<_>>()?;
    all.iter().try_for_each(|record| delete(client, record))
}

impl JobRecord {
    pub fn id(&self) -> JobId {
        JobId::of(&self.job)
    }

    /// Its job, if this program has it and cuts it into the same units.
    pub fn job(&self, workloads: &[Box<dyn Workload>]) -> Result<Arc<dyn Job>> {
        let (_, job) = crate::cluster::remake(&self.job, workloads)?;
        match job.units() == self.total && JobId::of(&job.key(None)) == self.id() {
            true => Ok(job),
            false => Err(Error::bad_input(
                "this quern reads it otherwise than the one that submitted it",
            )),
        }
    }

    pub fn chunk(&self, units: UnitSet, deadline: Option<Timestamp>) -> Chunk {
        Chunk {
            job: self.id(),
            submission: self.submission,
            units,
            deadline,
            barred: Default::default(),
        }
    }
}

/// How far a job has been cut into chunks.
pub struct Cursor {
    /// The number of the last cut, or 0.
    pub sequence: u64,
    /// No unit from here on has been cut.
    end: u64,
    pub deadline: Option<Timestamp>,
}

impl Cursor {
    pub fn find(client: &Client, submission: SubmissionId) -> Result<Self> {
        let Some(message) = client.last(&submission.cuts())? else {
            return Ok(Self { sequence: 0, end: 0, deadline: None });
        };
        // If the last cut cannot be read, all counts as cut, and the collector queues what it lacks.
        let chunk = decode::<Chunk>(&message.payload).ok();
        let end = chunk
            .as_ref()
            .and_then(|chunk| chunk.units.ranges().last())
            .map_or(u64::MAX, |run| run.end);
        Ok(Self {
            sequence: message.sequence,
            end,
            deadline: chunk.and_then(|chunk| chunk.deadline),
        })
    }

    /// The units that no chunk has held yet.
    pub fn uncut(&self, record: &JobRecord) -> UnitSet {
        record.units.without(&UnitSet::from(0..self.end))
    }
}
