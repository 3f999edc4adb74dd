//! The traits through which a workload plugs into the scheduler. A [`Job`] numbers the candidates
//! and gives the host's verdict on each. It opens an [`Engine`] on a device, whose [`Stream`]s run
//! batches of those candidates.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use rayon::prelude::*;
use serde_json::Value;

use super::setup::Setup;
use crate::Result;
use crate::config::Shard;
use crate::registry::Variant;
use crate::store::{Candidate, JobKey, Progress, UnitSet};

/// A search over numbered candidates, cut into units by the job's inputs alone.
pub trait Job: Any + Send + Sync {
    /// The name of the workload that made the job.
    fn workload(&self) -> &'static str;

    /// The resolved inputs, from which the workload can make the job again. Saved state is named
    /// after them and they travel to other machines, so they hold no secret.
    fn inputs(&self) -> Value;

    /// A few words for progress lines, such as `M66362159 from 2^50 to 2^58`.
    fn title(&self) -> String;

    /// How many units there are; their ids count from 0.
    fn units(&self) -> u64;

    /// How many candidates a unit holds. A unit is lost whole at a stop, so the slowest device
    /// should need no more than some seconds for one.
    fn unit_size(&self, unit: u64) -> u64;

    /// The workload's rows of the kernel registry.
    fn variants(&self) -> &'static [Variant];

    /// How demanding the job is, such as its greatest bit level. Only a variant whose `levels`
    /// include this number can do it.
    fn level(&self) -> u32 {
        0
    }

    /// Names the parts of the job that are compiled into a kernel. Jobs with the same key share an
    /// engine.
    fn build_key(&self) -> String {
        String::new()
    }

    /// Builds the chosen variant for one device.
    fn open(&self, setup: &Setup) -> Result<Box<dyn Engine>>;

    /// The host's own, independent verdict on one candidate.
    fn examine(&self, candidate: Candidate, watch: &Watch) -> Verdict;

    /// The share of a span's candidates that can be near misses; one in 2^`rarity` of those is.
    /// It is below 1 where a device may rightly pass over some, as a sieve does.
    fn audited_share(&self, _span: &Span) -> f64 {
        1.0
    }

    /// That share as it is around a unit, which sizes batches and windows. A job whose units differ
    /// widely in it gives its mean.
    fn typical_audited_share(&self, unit: u64) -> f64 {
        self.audited_share(&Span { unit, first: 0, count: self.unit_size(unit) })
    }

    /// The least score that a hit must have now, for a job that keeps only ever better hits.
    fn bar(&self) -> u64 {
        0
    }

    /// For a search that can end before its last unit: keeps those of some verified hits, taken in
    /// order, that would become results, and raises [`Job::bar`] to suit. A cluster's workers and
    /// `quern merge` have only the job, and learn from this what to pass on and when to stop.
    fn select_results(&self, _hits: &mut Vec<Candidate>) -> Wanted {
        Wanted::All
    }

    /// Small jobs with this one's `build_key`, whose hits are known. A variant passes them on a
    /// device before it does any of this job there.
    fn known_answers(&self) -> Vec<Case>;

    /// More spans that the start-up check compares exactly, for a job with parts that its two ends
    /// do not reach.
    fn exact_spans(&self) -> Vec<Span> {
        Vec::new()
    }

    /// Puts a speed in candidates per second into the users' terms: a figure and its unit.
    fn speed(&self, candidates_per_second: f64) -> (f64, &'static str) {
        (candidates_per_second / 1e6, "M/s")
    }
}

impl dyn Job {
    /// The job as its workload's own type.
    ///
    /// # Panics
    /// If it has another type. An engine only ever gets the jobs of the workload that opened it.
    pub fn expect<T: Job>(&self) -> &T {
        let any: &dyn Any = self;
        any.downcast_ref().expect("a workload gets only its own jobs")
    }

    /// The key of the job, or of one shard of it, in saved state.
    pub fn key(&self, shard: Option<Shard>) -> JobKey {
        JobKey { workload: self.workload().into(), inputs: self.inputs(), shard }
    }

    /// Whether the job has this candidate, and the host finds it a hit, whatever its score.
    pub fn confirms(&self, hit: Candidate) -> bool {
        let watch = Watch { variant: &self.variants()[0], rarity: Watch::RAREST, bar: 0 };
        hit.unit < self.units()
            && hit.index < self.unit_size(hit.unit)
            && self.examine(hit, &watch).hit
    }

    /// Whether the job has all these units, and the host confirms all these hits.
    pub fn agrees_with(&self, Progress { done, hits, .. }: &Progress) -> bool {
        done.is_below(self.units()) && hits.par_iter().all(|&hit| self.confirms(hit))
    }

    /// Whether the job has a variant of this name.
    pub fn has_kernel(&self, name: &str) -> bool {
        self.variants().iter().any(|variant| variant.name == name)
    }
}

/// What a job still wants, given some hits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// Every hit that there is, so only the last unit ends it.
    All,
    /// More or better hits.
    More,
    /// It has enough.
    Nothing,
}

/// Consecutive candidates of one unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The unit's id.
    pub unit: u64,
    /// The index of the first candidate within the unit.
    pub first: u64,
    /// How many candidates; never 0.
    pub count: u64,
}

impl Span {
    /// Its first candidate.
    pub fn start(&self) -> Candidate {
        Candidate { unit: self.unit, index: self.first }
    }

    /// Its candidates, in order.
    pub fn candidates(self) -> impl Iterator<Item = Candidate> {
        (self.first..self.end()).map(move |index| Candidate { unit: self.unit, index })
    }

    /// The index after its last candidate.
    pub fn end(&self) -> u64 {
        self.first + self.count
    }

    /// The same candidates, in spans of at most `most`.
    pub fn split(self, most: u64) -> impl Iterator<Item = Self> {
        let firsts = (self.first..self.end()).step_by(most as usize);
        firsts.map(move |first| Self { first, count: most.min(self.end() - first), ..self })
    }

    /// Up to `most` candidates of one unit, which include `candidate` and start `lead % most`
    /// before it where the unit allows.
    pub fn around(job: &dyn Job, candidate: Candidate, lead: u64, most: u64) -> Self {
        let first = candidate.index.saturating_sub(lead % most);
        let count = most.min(job.unit_size(candidate.unit) - first);
        Self { unit: candidate.unit, first, count }
    }
}

/// What a device must report in one batch.
#[derive(Clone, Copy, Debug)]
pub struct Watch {
    /// The variant that runs the batch.
    pub variant: &'static Variant,
    /// One audited candidate in 2^`rarity` is a near miss. From 1 to [`Watch::RAREST`].
    pub rarity: u32,
    /// The job's [`Job::bar`] when the batch was made.
    pub bar: u64,
}

impl Watch {
    /// The greatest `rarity`.
    pub const RAREST: u32 = 26;

    /// The `rarity` at which the host compares every candidate with the device. A quarter are near
    /// misses, so a garbled result changes the answer three times in eight. At greater rarities
    /// near misses are only counted, and `examine` may misjudge one in 100,000 of them.
    pub const EXACT: u32 = 2;
}

/// The host's verdict on a candidate. A report for which all three are false is a wrong answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// It is what the job seeks. The device must report it.
    pub hit: bool,
    /// It counts in the audit. The device must report it.
    pub near_miss: bool,
    /// A sound device may report it, though it need not.
    pub tolerated: bool,
}

impl Verdict {
    /// Whether the device must report the candidate.
    pub fn is_due(self) -> bool {
        self.hit || self.near_miss
    }
}

/// One short piece of work for a stream.
#[derive(Clone)]
pub struct Batch {
    /// The job that the spans belong to.
    pub job: Arc<dyn Job>,
    /// The candidates, in rising order, in at most [`Batch::MOST_SPANS`] spans that start and end
    /// anywhere in their units.
    pub spans: Vec<Span>,
    /// What to report.
    pub watch: Watch,
    /// How many reports the stream must have room for.
    pub capacity: usize,
}

impl Batch {
    /// The most spans in a batch.
    pub const MOST_SPANS: usize = 1024;

    /// How many candidates it holds.
    pub fn size(&self) -> u64 {
        self.spans.iter().map(|span| span.count).sum()
    }
}

/// A stream's answer to a batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Every hit and near miss, once each, in any order.
    Reports(Vec<Candidate>),
    /// The device made this many reports, more than fit. The scheduler runs the work again.
    Overflow(usize),
}

/// The batch sizes that suit an engine, in candidates.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The size that fills the device. Batches are a multiple of it where work and time allow.
    pub granule: u64,
    /// The largest batch.
    pub most: u64,
}

/// One variant, built for one device. It serves every job with the same [`Job::build_key`].
pub trait Engine {
    /// The batch sizes that suit it for this job.
    fn shape(&self, job: &dyn Job) -> Shape;

    /// Opens one more stream.
    fn stream(&self) -> Result<Box<dyn Stream>>;
}

/// A queue of batches on a device. It may carry state from one batch to the next.
pub trait Stream {
    /// Starts a batch and returns without waiting for it.
    fn submit(&mut self, batch: &Batch) -> Result<()>;

    /// The answer to the oldest batch not yet collected, or `None` if `patience` ran out first.
    fn collect(&mut self, patience: Duration) -> Result<Option<Answer>>;
}

/// A known answer: some candidates of a job, and every hit among them.
#[derive(Clone)]
pub struct Case {
    /// Names the case in a failure.
    pub name: String,
    /// The job.
    pub job: Arc<dyn Job>,
    /// The candidates to try, in rising order.
    pub spans: Vec<Span>,
    /// The hits that must be among those reported.
    pub hits: Vec<Candidate>,
}

impl Case {
    /// A case of every candidate of a small job.
    pub fn whole(name: String, job: Arc<dyn Job>, hits: Vec<Candidate>) -> Self {
        let spans =
            (0..job.units()).map(|unit| Span { unit, first: 0, count: job.unit_size(unit) });
        Self { name, spans: spans.filter(|span| span.count > 0).collect(), job, hits }
    }
}

/// About how many candidates some units hold: exact for a few units, sampled for many.
pub fn size_of_units(job: &dyn Job, units: &UnitSet) -> f64 {
    // These are within 1% even where units differ widely, and take under a millisecond.
    const SAMPLES: u64 = 1 << 14;
    let run_size = |run: std::ops::Range<u64>| {
        let (count, end) = (run.end - run.start, run.end);
        // One unit at random from each stretch, as units' sizes may repeat with a fixed period.
        let (stretch, mut random) = (count.div_ceil(SAMPLES), fastrand::Rng::with_seed(0));
        let firsts = run.step_by(stretch as usize);
        let sampled = firsts.map(|first| first + random.u64(..stretch.min(end - first)));
        let (sum, samples) = sampled.fold((0.0, 0.0), |(sum, samples), unit| {
            (sum + job.unit_size(unit) as f64, samples + 1.0)
        });
        sum * (count as f64 / samples)
    };
    units.ranges().map(run_size).sum()
}
