//! A stream of factoring batches. Its pipeline stays full from one batch, and job, to the next.

use std::rc::Rc;
use std::time::Duration;

use super::super::{FactorJob, Sieve, check};
use super::arguments::Piece;
use super::fed::Feeder;
use super::pieces::{Depth, Layout};
use super::pipeline::{Loaded, Pipeline, Stage};
use super::{Shared, reach};
use crate::Result;
use crate::device::opencl::{Buffer, Queue};
use crate::scheduler::{Answer, Batch, Mailroom, Stream};

pub struct SweepStream {
    shared: Rc<Shared>,
    queue: Queue,
    pipeline: Pipeline,
    feeder: Feeder,
    mailroom: Mailroom<Layout>,
    spare_pieces: Vec<Buffer<Piece>>,
}

impl SweepStream {
    pub(super) fn open(shared: Rc<Shared>) -> Result<Self> {
        let queue = (shared.open_queue)()?;
        let pipeline = Pipeline::new(&shared, &queue)?;
        Ok(Self {
            shared,
            queue,
            pipeline,
            feeder: Feeder::default(),
            mailroom: Mailroom::default(),
            spare_pieces: Vec::new(),
        })
    }

    /// Lays the batch out and sends its pieces. The result has a stage for each window.
    fn load(&mut self, batch: &Batch, depth: Option<Depth>) -> Result<Vec<Stage>> {
        let (job, primes): (&FactorJob, _) =
            (batch.job.expect(), depth.as_ref().map_or(&[][..], |depth| depth.primes));
        let layout = Layout::new(job, &batch.spans, self.shared.geometry, depth);
        let pieces = match self.spare_pieces.pop() {
            Some(spare) if spare.capacity() >= layout.pieces.len() => spare,
            _ => Buffer::new(self.queue.context(), layout.pieces.len().max(2 * Batch::MOST_SPANS))?,
        };
        self.queue.write(&pieces, &layout.pieces)?;
        let mailbox = self.mailroom.open(&self.queue, batch.capacity)?;
        let loaded = Rc::new(Loaded {
            layout,
            pieces,
            mailbox,
            number: job.number(),
            width: check::width(batch.watch.rarity),
            strides: self.pipeline.strides(),
        });
        Ok(loaded
            .layout
            .windows
            .iter()
            .map(|&window| Stage::new(&loaded, window, primes))
            .collect())
    }

    /// Sends for a batch's reports once its last window has been tested.
    fn retire(&mut self, tested: Option<Stage>) -> Result<()> {
        let Some(Loaded { layout, pieces, mailbox, .. }) =
            tested.and_then(|stage| Rc::into_inner(stage.batch))
        else {
            return Ok(());
        };
        self.spare_pieces.push(pieces);
        self.mailroom.close(&self.queue, mailbox, layout)
    }

    fn advance(&mut self, entering: Option<Stage>) -> Result<()> {
        let tested = self.pipeline.advance(&self.queue, &self.shared, entering)?;
        self.retire(tested)
    }
}

impl Stream for SweepStream {
    fn submit(&mut self, batch: &Batch) -> Result<()> {
        let job: &FactorJob = batch.job.expect();
        if self.shared.sieve == Sieve::Cpu {
            for stage in self.load(batch, None)? {
                self.feeder.send(
                    &self.queue,
                    self.pipeline.sieved_bitmap(),
                    &stage,
                    self.shared.geometry,
                )?;
                let tested = self.pipeline.test_sieved(&self.queue, &self.shared, stage)?;
                self.retire(tested)?;
            }
            return Ok(());
        }
        let (greatest, table) = self.shared.primes_for(job, self.queue.context())?;
        self.pipeline.root(&self.queue, job.number(), &table, greatest)?;
        let depth =
            Depth { primes: &table.host, greatest, reach: reach(job, self.shared.arithmetic) };
        for stage in self.load(batch, Some(depth))? {
            self.advance(Some(stage))?;
        }
        self.queue.flush()
    }

    fn collect(&mut self, patience: Duration) -> Result<Option<Answer>> {
        // No later batch has pushed this one out of the pipeline, so empty windows do.
        while self.mailroom.is_empty() && self.pipeline.is_busy() {
            self.advance(None)?;
        }
        let began = std::time::Instant::now();
        let answer = self.mailroom.collect(patience, Layout::candidate)?;
        self.feeder.waited(began.elapsed(), answer.is_some());
        Ok(answer)
    }
}
