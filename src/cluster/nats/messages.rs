//! The messages: JSON objects with a `format`, each kind under its own subjects.

use std::collections::BTreeSet;
use std::time::Duration;

use async_nats::datetime::DateTime;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::access::parse_name;
use crate::store::{Candidate, JobKey, Origin, UnitSet, Unreadable, Versioned};

const FORMAT: Versioned = Versioned::Format(1);

/// The most hits or counts in a message, which keeps it far below the server's usual 1 MiB.
pub const MOST_ENTRIES: usize = 4096;

/// One of a queue's streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamKind {
    /// The latest [`JobRecord`] of each job.
    Jobs,
    /// Every [`Chunk`].
    Work,
    /// [`Hits`], [`Done`], and the faults of barred kernels.
    Results,
    /// The latest [`Presence`] of each worker.
    Workers,
}

impl StreamKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Jobs => "jobs",
            Self::Work => "work",
            Self::Results => "results",
            Self::Workers => "workers",
        }
    }

    /// A subject on it, or with `*` a pattern of them.
    pub fn topic(self, rest: impl ToString) -> Topic {
        Topic { stream: self, rest: rest.to_string() }
    }
}

/// A subject, without the queue's name.
pub struct Topic {
    pub stream: StreamKind,
    pub rest: String,
}

impl Topic {
    /// Where workers tell of each kernel that they bar. It concerns every job.
    pub fn faults() -> Self {
        StreamKind::Results.topic("faults")
    }
}

/// Names one submission of a job, so that nothing left of an earlier one counts for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SubmissionId(u32, u32);

impl SubmissionId {
    pub fn fresh() -> Self {
        Self(fastrand::u32(..), fastrand::u32(..))
    }

    fn topic(self, stream: StreamKind, kind: &str) -> Topic {
        stream.topic(format_args!("{}-{}.{kind}", self.0, self.1))
    }

    /// The chunks cut from the job, in order. The last one's end is the job's cursor.
    pub fn cuts(self) -> Topic {
        self.topic(StreamKind::Work, "cut")
    }

    /// Chunks that were split, handed back or lost.
    pub fn returns(self) -> Topic {
        self.topic(StreamKind::Work, "back")
    }

    pub fn hits(self) -> Topic {
        self.topic(StreamKind::Results, "hits")
    }

    pub fn done(self) -> Topic {
        self.topic(StreamKind::Results, "done")
    }

    /// All its subjects on a stream.
    pub fn all(self, stream: StreamKind) -> Topic {
        self.topic(stream, "*")
    }
}

/// A job's hash, which is safe in a subject wherever it came from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct JobId(String);

impl JobId {
    pub fn of(key: &JobKey) -> Self {
        Self(key.hash())
    }

    /// The subject of its record.
    pub fn topic(&self) -> Topic {
        StreamKind::Jobs.topic(&self.0)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for JobId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        parse_name(&text).map(Self)
    }
}

/// A time by the server's clock, in milliseconds since 1970. No other machine's clock counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(u64);

impl Timestamp {
    /// The time at which the server stored a message.
    pub fn of(time: DateTime) -> Self {
        Self((time.unix_timestamp_nanos() / 1_000_000) as u64)
    }

    pub fn plus(self, time: Duration) -> Self {
        Self(self.0.saturating_add(time.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}

/// A request for some units of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobRecord {
    pub job: JobKey,
    #[serde(rename = "edition")]
    pub submission: SubmissionId,
    /// How many units the whole job has. A program that cuts it otherwise must not take part.
    pub total: u64,
    pub units: UnitSet,
    /// It counts from the first cut.
    pub time_limit: Option<Duration>,
    /// Jobs that a hit of this one makes needless.
    #[serde(rename = "sequels")]
    pub dependents: Vec<JobId>,
    pub state: RecordState,
}

/// Only an open job is worked on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RecordState {
    Open,
    /// A worker found it satisfied or needless. A collector that disagrees opens it again.
    Satisfied,
    /// A collector ended it then. Its results stay until they have surely been recorded.
    Collected(Timestamp),
}

/// Some units of a job, for one worker. Users know it as a piece.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chunk {
    pub job: JobId,
    #[serde(rename = "edition")]
    pub submission: SubmissionId,
    pub units: UnitSet,
    /// When the job's time limit ends.
    pub deadline: Option<Timestamp>,
    /// The origins whose work on the job was retracted, and which get no more of it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub barred: BTreeSet<Origin>,
}

/// Hits, which go out as soon as they are found.
#[derive(Serialize, Deserialize)]
pub struct Hits {
    pub job: JobId,
    pub hits: Vec<Candidate>,
}

/// Units that are finished and have passed the audit.
#[derive(Serialize, Deserialize)]
pub struct Done {
    pub job: JobId,
    pub audited: UnitSet,
    /// For each of them that has hits, how many went out. A unit counts only with all of those,
    /// so a lost or refused message of hits cannot turn into "nothing here".
    pub hit_counts: Vec<(u64, u64)>,
    pub kernels: Vec<String>,
    /// The kernel and the device that did them. Version 0.1.0 gives only `kernels`.
    pub origin: Option<Origin>,
}

/// What a worker says of itself every few seconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Presence {
    /// Its name.
    pub worker: String,
    /// Its devices.
    pub devices: Vec<String>,
    /// The title of the job that it works on.
    pub working_on: Option<String>,
    /// Its speed there, in the workload's terms: a figure and its unit.
    pub speed: Option<(f64, String)>,
}

pub fn encode(content: &impl Serialize) -> String {
    FORMAT.encode(content)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Unreadable> {
    FORMAT.decode(bytes)
}
