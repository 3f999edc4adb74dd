//! A stream of factoring batches. Its pipeline stays full from one batch, and job, to the next.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::super::arithmetic::check;
use super::super::job::{FactorJob, Sieve};
use super::super::layout::PartSpans;
use super::arguments::Progression;
use super::host_sieve::HostSieve;
use super::labels::{FIRST_LABEL, Labels};
use super::pipeline::{LoadedBatch, Pipeline, QueuedSegment};
use super::program::{SweepProgram, depth_per_candidate};
use super::ring_launcher::{Reporting, RingLauncher};
use super::segments::{Depth, SegmentPlan};
use crate::Result;
use crate::device::opencl::{Buffer, Queue};
use crate::scheduler::{Answer, Batch, Job, Mailroom, ReportBuffer, Span, Stream};

pub struct SweepStream {
    program: Rc<SweepProgram>,
    queue: Queue,
    pipeline: Pipeline,
    rings: Option<RingLauncher>,
    host_sieve: HostSieve,
    mailroom: Mailroom<(Arc<dyn Job>, SegmentPlan, Labels)>,
    spare_progressions: Vec<Buffer<Progression>>,
}

impl SweepStream {
    pub(super) fn open(program: Rc<SweepProgram>) -> Result<Self> {
        let queue = program.program.queue()?;
        let pipeline = Pipeline::new(&program, &queue)?;
        let rings = program.rings.as_ref().map(|rings| RingLauncher::new(rings, &queue));
        Ok(Self {
            rings: rings.transpose()?,
            program,
            queue,
            pipeline,
            host_sieve: HostSieve::default(),
            mailroom: Mailroom::default(),
            spare_progressions: Vec::new(),
        })
    }

    /// Sends the spans that are listed by k through the pipeline, which then closes `reports`.
    fn sweep(
        &mut self,
        batch: &Batch,
        spans: &[Span],
        reports: ReportBuffer,
        labels: Labels,
    ) -> Result<()> {
        let (job, program): (&FactorJob, _) = (batch.job.expect(), self.program.clone());
        let candidates = spans.iter().map(|span| span.count).sum();
        let table = match program.sieve {
            Sieve::Device => Some(program.primes_for(job, candidates, self.queue.context())?),
            Sieve::Cpu => None,
        };
        if let Some((greatest, table)) = &table {
            self.pipeline.find_roots(&self.queue, job.number(), table, *greatest)?;
        }
        let depth = table.as_ref().map(|(greatest, table)| Depth {
            primes: &table.host,
            greatest: *greatest,
            per_candidate: depth_per_candidate(job, program.arithmetic),
        });
        let primes = depth.as_ref().map_or(&[][..], |depth| depth.primes);
        let plan = SegmentPlan::new(job, spans, program.geometry, depth);
        let loaded = Rc::new(LoadedBatch {
            progressions: self.send(&plan.progressions)?,
            plan,
            job: batch.job.clone(),
            labels,
            reports,
            number: job.number(),
            width: check::width(batch.watch.rarity),
            strides: self.pipeline.strides(),
        });
        let queued = |&segment| QueuedSegment::new(&loaded, segment, primes);
        let segments: Vec<_> = loaded.plan.segments.iter().map(queued).collect();
        // The last segment to be tested must be the batch's last owner.
        drop(loaded);
        for segment in segments {
            if program.sieve == Sieve::Device {
                self.advance(Some(segment))?;
                continue;
            }
            let bitmap = self.pipeline.sieved_bitmap();
            self.host_sieve.send(&self.queue, bitmap, &segment, program.geometry)?;
            let tested = self.pipeline.test_sieved(&self.queue, &program, segment)?;
            self.retire(tested)?;
        }
        self.queue.flush()
    }

    fn send(&mut self, progressions: &[Progression]) -> Result<Buffer<Progression>> {
        let buffer = match self.spare_progressions.pop() {
            Some(spare) if spare.capacity() >= progressions.len() => spare,
            _ => Buffer::new(self.queue.context(), progressions.len().max(2 * Batch::MOST_SPANS))?,
        };
        self.queue.write(&buffer, progressions).map(|()| buffer)
    }

    /// Starts to fetch a batch's reports once its last segment has been tested.
    fn retire(&mut self, tested: Option<QueuedSegment>) -> Result<()> {
        let Some(LoadedBatch { plan, job, labels, progressions, reports, .. }) =
            tested.and_then(|segment| Rc::into_inner(segment.batch))
        else {
            return Ok(());
        };
        self.spare_progressions.push(progressions);
        self.mailroom.close(&self.queue, reports, (job, plan, labels))
    }

    fn advance(&mut self, entering: Option<QueuedSegment>) -> Result<()> {
        let tested = self.pipeline.advance(&self.queue, &self.program, entering)?;
        self.retire(tested)
    }
}

impl Stream for SweepStream {
    fn submit(&mut self, batch: &Batch) -> Result<()> {
        let job: &FactorJob = batch.job.expect();
        let PartSpans { by_k, rings } = job.layout().by_parts(&batch.spans);
        // Answers keep their order, and no segment of this batch would push out earlier ones.
        while by_k.is_empty() && self.pipeline.is_busy() {
            self.advance(None)?;
        }
        let (reports, mut labels) =
            (self.mailroom.open(&self.queue, batch.capacity)?, Labels::default());
        for runs in rings {
            let launcher = self.rings.as_mut().expect("the build key names the layout");
            let host_sieve = (self.program.sieve == Sieve::Cpu).then_some(&mut self.host_sieve);
            let width = check::width(batch.watch.rarity);
            let mut reporting = Reporting { buffer: &reports.buffer, width, labels: &mut labels };
            launcher.run(&self.queue, job, runs, host_sieve, &mut reporting)?;
        }
        match by_k.is_empty() {
            true => self.mailroom.close(
                &self.queue,
                reports,
                (batch.job.clone(), SegmentPlan::default(), labels),
            ),
            false => self.sweep(batch, &by_k, reports, labels),
        }
    }

    fn collect(&mut self, patience: Duration) -> Result<Option<Answer>> {
        // No later batch has pushed this one out of the pipeline, so empty segments do.
        while self.mailroom.is_empty() && self.pipeline.is_busy() {
            self.advance(None)?;
        }
        let began = std::time::Instant::now();
        let answer =
            self.mailroom.collect(patience, |(job, plan, labels), report| match report[0] {
                FIRST_LABEL.. => labels.candidate(job.expect(), report),
                _ => plan.candidate(report),
            })?;
        self.host_sieve.waited(began.elapsed(), answer.is_some());
        Ok(answer)
    }
}
