//! Moves segments through the three stages of `sweep.cl`, one launch at a time.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use bytemuck::Zeroable;

use super::super::job::Sieve;
use super::super::layout::classes::class_step;
use super::super::number::Number;
use super::super::sieve::primes;
use super::arguments::{LadderTable, Launch, Progression, Segment};
use super::labels::Labels;
use super::program::{MARKS, PrimeTable, SweepProgram};
use super::segments::{Geometry, SegmentPlan};
use crate::Result;
use crate::device::opencl::{Buffer, Kernel, Queue};
use crate::scheduler::{Job, ReportBuffer};

/// A batch on its way through the stages.
pub struct LoadedBatch {
    pub plan: SegmentPlan,
    pub job: Arc<dyn Job>,
    /// For the batch's parts in rings, which were launched before these.
    pub labels: Labels,
    pub progressions: Buffer<Progression>,
    pub reports: ReportBuffer,
    pub number: Number,
    pub width: u32,
    pub strides: Rc<Buffer<[u32; 2]>>,
}

/// One segment of a batch, and what it will ask of a work item.
#[derive(Clone)]
pub struct QueuedSegment {
    pub batch: Rc<LoadedBatch>,
    pub segment: Segment,
    tests: f64,
    far_rounds: f64,
}

impl QueuedSegment {
    /// Estimates the work from Mertens's theorems. `primes` is empty if the host sieves.
    pub fn new(batch: &Rc<LoadedBatch>, segment: Segment, primes: &[u32]) -> Self {
        let (mut tests, mut far_rounds) = (0.0, 0.0);
        for progression in segment
            .of(&batch.plan.progressions)
            .iter()
            .filter(|progression| progression.near_count > 0)
        {
            let (length, far) =
                (f64::from(progression.length), progression.far_end - progression.far_first);
            let log_of_last = |count: u32| f64::from(primes[count as usize - 1]).ln();
            let (near_log, far_log) =
                (log_of_last(progression.near_count), log_of_last(progression.near_count + far));
            tests += length * 2.70 / far_log;
            // A subgroup waits for its slowest lane, which wastes most of a round for each prime.
            far_rounds += length * (far_log / near_log).ln() / MARKS as f64 + 0.7 * f64::from(far);
        }
        Self { batch: batch.clone(), segment, tests, far_rounds }
    }
}

/// The buffers and kernels of one stream.
pub struct Pipeline {
    geometry: Geometry,
    sweep: Kernel,
    find_roots: Kernel,
    /// The exponent whose roots are there, and how many.
    roots_for: (u64, usize),
    roots: Buffer<[u32; 2]>,
    /// That exponent's strides, and those before, which one more launch may read.
    strides: [Rc<Buffer<[u32; 2]>>; 2],
    far_skip: u32,
    /// These three are in the order far, near, test, and rotate with each launch.
    stages: VecDeque<Option<QueuedSegment>>,
    bitmaps: VecDeque<Buffer<u32>>,
    phases: VecDeque<Buffer<u32>>,
}

impl Pipeline {
    pub fn new(program: &SweepProgram, queue: &Queue) -> Result<Self> {
        let (context, geometry) = (queue.context(), program.geometry);
        // Where the host sieves, only the last stage runs, and the others need no memory.
        let for_sieve = |size| if program.sieve == Sieve::Device { size } else { 0 };
        let bitmap = |words| {
            let bitmap = Buffer::new(context, words)?;
            queue.clear(&bitmap).map(|()| bitmap)
        };
        let words = (geometry.segment() / 32) as usize;
        // From 2^13 on, under a sixth of all numbers are prime.
        let strides = || Buffer::new(context, geometry.near_limit as usize / 6).map(Rc::new);
        Ok(Self {
            geometry,
            sweep: program.program.kernel("sweep")?,
            find_roots: program.program.kernel("find_roots")?,
            roots_for: (0, 0),
            roots: Buffer::new(context, 0)?,
            strides: [strides()?, strides()?],
            far_skip: 0,
            stages: [None, None, None].into(),
            bitmaps: [bitmap(for_sieve(words))?, bitmap(for_sieve(words))?, bitmap(words)?].into(),
            phases: (0..2)
                .map(|_| Buffer::new(context, for_sieve(Geometry::MOST_PHASES)))
                .collect::<Result<_>>()?,
        })
    }

    /// Finds the roots for the segments that enter from now on, unless they are there. Only
    /// the first stage reads them.
    pub fn find_roots(
        &mut self,
        queue: &Queue,
        number: Number,
        table: &PrimeTable,
        depth: u64,
    ) -> Result<()> {
        let count = primes::count_below(&table.host, depth.into());
        if self.roots_for.0 == number.exponent() && self.roots_for.1 >= count {
            return Ok(());
        }
        if self.roots.capacity() < count {
            self.roots = Buffer::new(queue.context(), count)?;
        }
        self.roots_for = (number.exponent(), count);
        self.far_skip = self.geometry.near_count_of(&table.host);
        self.strides.swap(0, 1);
        let (group, step) = (self.geometry.group as usize, class_step(number));
        queue.launch(
            &mut self.find_roots,
            count.div_ceil(group),
            group,
            &[
                &table.device,
                &(count as u32),
                &self.far_skip,
                &step,
                &self.roots,
                &*self.strides[0],
            ],
        )
    }

    /// The strides that go with the roots.
    pub fn strides(&self) -> Rc<Buffer<[u32; 2]>> {
        self.strides[0].clone()
    }

    /// Whether a segment is still on its way.
    pub fn is_busy(&self) -> bool {
        self.stages.iter().any(Option::is_some)
    }

    /// Moves each segment on by a stage, adds one if given, and launches.
    /// Returns the segment that this launch tests.
    pub fn advance(
        &mut self,
        queue: &Queue,
        program: &SweepProgram,
        entering: Option<QueuedSegment>,
    ) -> Result<Option<QueuedSegment>> {
        self.stages.pop_back();
        self.stages.push_front(entering);
        self.bitmaps.rotate_right(1);
        self.phases.rotate_right(1);
        self.launch(queue, program)
    }

    /// The bitmap that [`Pipeline::test_sieved`] reads.
    pub fn sieved_bitmap(&self) -> &Buffer<u32> {
        &self.bitmaps[2]
    }

    /// Tests a segment that the host has sieved.
    pub fn test_sieved(
        &mut self,
        queue: &Queue,
        program: &SweepProgram,
        stage: QueuedSegment,
    ) -> Result<Option<QueuedSegment>> {
        self.stages[2] = Some(stage);
        self.launch(queue, program)
    }

    fn launch(&mut self, queue: &Queue, program: &SweepProgram) -> Result<Option<QueuedSegment>> {
        let [far, near, test] = [0, 1, 2].map(|stage| self.stages[stage].as_ref());
        let Some(any) = far.or(near).or(test) else {
            return Ok(None);
        };
        let segment =
            |stage: Option<&QueuedSegment>| stage.map(|stage| stage.segment).unwrap_or_default();
        let mut launch = Launch {
            far: segment(far),
            near: segment(near),
            test: segment(test),
            far_skip: self.far_skip,
            ..Launch::default()
        };
        let groups = launch.far.tiles.max(launch.near.tiles).max(launch.test.tiles);
        let mut ladder = LadderTable::zeroed();
        if let Some(QueuedSegment { batch, segment, tests, .. }) = test {
            let least =
                segment.of(&batch.plan.progressions).iter().map(Progression::first_candidate).min();
            let plan = program.arithmetic.ladder(batch.number.exponent(), least.unwrap_or(1));
            ladder = LadderTable::new(plan, program.arithmetic.is_paired(), batch.number.target());
            (launch.step, launch.width) = (class_step(batch.number), batch.width);
            let tests = tests / f64::from(segment.tiles);
            let rounds = far.map_or(0.0, |far| far.far_rounds / f64::from(groups));
            launch.far_pace = (256.0 * rounds / tests).min(4096.0) as u32;
        }
        // An empty stage reads nothing, but its arguments must be real buffers.
        let [far, near, test] = [far, near, test].map(|stage| &*stage.unwrap_or(any).batch);
        let (bitmaps, phases) = (&self.bitmaps, &self.phases);
        queue.launch(
            &mut self.sweep,
            groups as usize,
            self.geometry.group as usize,
            &[
                &launch,
                &ladder,
                &self.roots,
                &far.progressions,
                &phases[0],
                &bitmaps[0],
                &near.progressions,
                &*near.strides,
                &phases[1],
                &bitmaps[1],
                &test.progressions,
                &bitmaps[2],
                &test.reports.buffer,
            ],
        )?;
        Ok(self.stages[2].take())
    }
}
