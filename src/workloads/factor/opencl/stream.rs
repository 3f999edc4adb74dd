//! A stream of factoring batches. Its pipeline stays full from one batch, and job, to the next.

use std::rc::Rc;
use std::time::Duration;

use super::super::arithmetic::check;
use super::super::job::{FactorJob, Sieve};
use super::arguments::Progression;
use super::host_sieve::HostSieve;
use super::pipeline::{LoadedBatch, Pipeline, QueuedSegment};
use super::program::{SweepProgram, depth_per_candidate};
use super::segments::{BatchPlan, Depth};
use crate::Result;
use crate::device::opencl::{Buffer, Queue};
use crate::scheduler::{Answer, Batch, Mailroom, Stream};

pub struct SweepStream {
    program: Rc<SweepProgram>,
    queue: Queue,
    pipeline: Pipeline,
    host_sieve: HostSieve,
    mailroom: Mailroom<BatchPlan>,
    spare_progressions: Vec<Buffer<Progression>>,
}

impl SweepStream {
    pub(super) fn open(program: Rc<SweepProgram>) -> Result<Self> {
        let queue = (program.open_queue)()?;
        let pipeline = Pipeline::new(&program, &queue)?;
        Ok(Self {
            program,
            queue,
            pipeline,
            host_sieve: HostSieve::default(),
            mailroom: Mailroom::default(),
            spare_progressions: Vec::new(),
        })
    }

    /// Plans the batch, sends its progressions to the device and returns its segments.
    fn load(&mut self, batch: &Batch, depth: Option<Depth>) -> Result<Vec<QueuedSegment>> {
        let (job, primes): (&FactorJob, _) =
            (batch.job.expect(), depth.as_ref().map_or(&[][..], |depth| depth.primes));
        let plan = BatchPlan::new(job, &batch.spans, self.program.geometry, depth);
        let progressions = match self.spare_progressions.pop() {
            Some(spare) if spare.capacity() >= plan.progressions.len() => spare,
            _ => Buffer::new(
                self.queue.context(),
                plan.progressions.len().max(2 * Batch::MOST_SPANS),
            )?,
        };
        self.queue.write(&progressions, &plan.progressions)?;
        let reports = self.mailroom.open(&self.queue, batch.capacity)?;
        let loaded = Rc::new(LoadedBatch {
            plan,
            progressions,
            reports,
            number: job.number(),
            width: check::width(batch.watch.rarity),
            strides: self.pipeline.strides(),
        });
        Ok(loaded
            .plan
            .segments
            .iter()
            .map(|&segment| QueuedSegment::new(&loaded, segment, primes))
            .collect())
    }

    /// Starts to fetch a batch's reports once its last segment has been tested.
    fn retire(&mut self, tested: Option<QueuedSegment>) -> Result<()> {
        let Some(LoadedBatch { plan, progressions, reports, .. }) =
            tested.and_then(|segment| Rc::into_inner(segment.batch))
        else {
            return Ok(());
        };
        self.spare_progressions.push(progressions);
        self.mailroom.close(&self.queue, reports, plan)
    }

    fn advance(&mut self, entering: Option<QueuedSegment>) -> Result<()> {
        let tested = self.pipeline.advance(&self.queue, &self.program, entering)?;
        self.retire(tested)
    }
}

impl Stream for SweepStream {
    fn submit(&mut self, batch: &Batch) -> Result<()> {
        let job: &FactorJob = batch.job.expect();
        if self.program.sieve == Sieve::Cpu {
            for segment in self.load(batch, None)? {
                self.host_sieve.send(
                    &self.queue,
                    self.pipeline.sieved_bitmap(),
                    &segment,
                    self.program.geometry,
                )?;
                let tested = self.pipeline.test_sieved(&self.queue, &self.program, segment)?;
                self.retire(tested)?;
            }
            return Ok(());
        }
        let (greatest, table) = self.program.primes_for(job, self.queue.context())?;
        self.pipeline.find_roots(&self.queue, job.number(), &table, greatest)?;
        let depth = Depth {
            primes: &table.host,
            greatest,
            per_candidate: depth_per_candidate(job, self.program.arithmetic),
        };
        for segment in self.load(batch, Some(depth))? {
            self.advance(Some(segment))?;
        }
        self.queue.flush()
    }

    fn collect(&mut self, patience: Duration) -> Result<Option<Answer>> {
        // No later batch has pushed this one out of the pipeline, so empty segments do.
        while self.mailroom.is_empty() && self.pipeline.is_busy() {
            self.advance(None)?;
        }
        let began = std::time::Instant::now();
        let answer = self.mailroom.collect(patience, BatchPlan::candidate)?;
        self.host_sieve.waited(began.elapsed(), answer.is_some());
        Ok(answer)
    }
}
