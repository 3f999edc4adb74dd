//! Moves windows through the three stages of `sweep.cl`, one launch at a time.

use std::collections::VecDeque;
use std::rc::Rc;

use bytemuck::Zeroable;

use super::super::classes::class_step;
use super::super::{Number, primes};
use super::arguments::{LadderTable, Launch, Piece, Window};
use super::pieces::{Geometry, Layout};
use super::{MARKS, PrimeTable, Shared};
use crate::Result;
use crate::device::opencl::{Buffer, Kernel, Queue};
use crate::scheduler::ReportBuffer;

/// A batch on its way through the stages.
pub struct Loaded {
    pub layout: Layout,
    pub pieces: Buffer<Piece>,
    pub mailbox: ReportBuffer,
    pub number: Number,
    pub width: u32,
    pub strides: Rc<Buffer<[u32; 2]>>,
}

/// One window of a batch, and what it will ask of a work item.
#[derive(Clone)]
pub struct Stage {
    pub batch: Rc<Loaded>,
    pub window: Window,
    tests: f64,
    far_rounds: f64,
}

impl Stage {
    /// Estimates the work from Mertens's theorems. `primes` is empty if the host sieves.
    pub fn new(batch: &Rc<Loaded>, window: Window, primes: &[u32]) -> Self {
        let (mut tests, mut far_rounds) = (0.0, 0.0);
        for piece in window.of(&batch.layout.pieces).iter().filter(|piece| piece.near_count > 0) {
            let (length, far) = (f64::from(piece.length), piece.far_end - piece.far_first);
            let log_of_last = |count: u32| f64::from(primes[count as usize - 1]).ln();
            let (near_log, far_log) =
                (log_of_last(piece.near_count), log_of_last(piece.near_count + far));
            tests += length * 2.70 / far_log;
            // A warp waits for its slowest lane, which wastes most of a round for each prime.
            far_rounds += length * (far_log / near_log).ln() / MARKS as f64 + 0.7 * f64::from(far);
        }
        Self { batch: batch.clone(), window, tests, far_rounds }
    }
}

/// The buffers and kernels of one stream.
pub struct Pipeline {
    geometry: Geometry,
    sweep: Kernel,
    find_roots: Kernel,
    /// The exponent whose roots are there, and how many.
    rooted: (u64, usize),
    roots: Buffer<[u32; 2]>,
    /// That exponent's strides, and those before, which one more launch may read.
    strides: [Rc<Buffer<[u32; 2]>>; 2],
    far_skip: u32,
    /// These three are in the order far, near, test, and turn with each launch.
    stages: VecDeque<Option<Stage>>,
    bitmaps: VecDeque<Buffer<u32>>,
    rows: VecDeque<Buffer<u32>>,
}

impl Pipeline {
    pub fn new(shared: &Shared, queue: &Queue) -> Result<Self> {
        let (context, geometry) = (queue.context(), shared.geometry);
        let bitmap = |_| {
            let bitmap = Buffer::new(context, (geometry.window() / 32) as usize)?;
            queue.clear(&bitmap).map(|()| bitmap)
        };
        // From 2^13 on, under a sixth of all numbers are prime.
        let strides = || Buffer::new(context, geometry.near_limit as usize / 6).map(Rc::new);
        Ok(Self {
            geometry,
            sweep: shared.program.kernel("sweep")?,
            find_roots: shared.program.kernel("find_roots")?,
            rooted: (0, 0),
            roots: Buffer::new(context, 0)?,
            strides: [strides()?, strides()?],
            far_skip: 0,
            stages: [None, None, None].into(),
            bitmaps: (0..3).map(bitmap).collect::<Result<_>>()?,
            rows: (0..2).map(|_| Buffer::new(context, Geometry::ROWS)).collect::<Result<_>>()?,
        })
    }

    /// Has the roots ready for the windows that enter from now on. Only the first stage reads them.
    pub fn root(
        &mut self,
        queue: &Queue,
        number: Number,
        table: &PrimeTable,
        depth: u64,
    ) -> Result<()> {
        let count = primes::count_below(&table.host, depth.into());
        if self.rooted.0 == number.exponent() && self.rooted.1 >= count {
            return Ok(());
        }
        if self.roots.capacity() < count {
            self.roots = Buffer::new(queue.context(), count)?;
        }
        self.rooted = (number.exponent(), count);
        self.far_skip = self.geometry.far_skip(&table.host);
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

    /// Whether a window is still on its way.
    pub fn is_busy(&self) -> bool {
        self.stages.iter().any(Option::is_some)
    }

    /// Lets a window in, or none, and launches. Returns the window that this launch tests.
    pub fn advance(
        &mut self,
        queue: &Queue,
        shared: &Shared,
        entering: Option<Stage>,
    ) -> Result<Option<Stage>> {
        self.stages.pop_back();
        self.stages.push_front(entering);
        self.bitmaps.rotate_right(1);
        self.rows.rotate_right(1);
        self.launch(queue, shared)
    }

    /// The bitmap that [`Pipeline::test_sieved`] reads.
    pub fn sieved_bitmap(&self) -> &Buffer<u32> {
        &self.bitmaps[2]
    }

    /// Tests a window that the host has sieved.
    pub fn test_sieved(
        &mut self,
        queue: &Queue,
        shared: &Shared,
        stage: Stage,
    ) -> Result<Option<Stage>> {
        self.stages[2] = Some(stage);
        self.launch(queue, shared)
    }

    fn launch(&mut self, queue: &Queue, shared: &Shared) -> Result<Option<Stage>> {
        let [far, near, test] = [0, 1, 2].map(|stage| self.stages[stage].as_ref());
        let Some(any) = far.or(near).or(test) else {
            return Ok(None);
        };
        let window = |stage: Option<&Stage>| stage.map(|stage| stage.window).unwrap_or_default();
        let mut launch = Launch {
            far: window(far),
            near: window(near),
            test: window(test),
            far_skip: self.far_skip,
            ..Launch::default()
        };
        let groups = launch.far.tiles.max(launch.near.tiles).max(launch.test.tiles);
        let mut ladder = LadderTable::zeroed();
        if let Some(Stage { batch, window, tests, .. }) = test {
            let least = window.of(&batch.layout.pieces).iter().map(Piece::first_candidate).min();
            let plan = shared.arithmetic.ladder(batch.number.exponent(), least.unwrap_or(1));
            ladder = LadderTable::new(plan, shared.arithmetic.is_paired(), batch.number.target());
            (launch.step, launch.width) = (class_step(batch.number), batch.width);
            let tests = tests / f64::from(window.tiles);
            let rounds = far.map_or(0.0, |far| far.far_rounds / f64::from(groups));
            launch.far_pace = (256.0 * rounds / tests).min(4096.0) as u32;
        }
        // An empty stage reads nothing, but its arguments must be real buffers.
        let [far, near, test] = [far, near, test].map(|stage| &*stage.unwrap_or(any).batch);
        let (bitmaps, rows) = (&self.bitmaps, &self.rows);
        queue.launch(
            &mut self.sweep,
            groups as usize,
            self.geometry.group as usize,
            &[
                &launch,
                &ladder,
                &self.roots,
                &far.pieces,
                &rows[0],
                &bitmaps[0],
                &near.pieces,
                &*near.strides,
                &rows[1],
                &bitmaps[1],
                &test.pieces,
                &bitmaps[2],
                &test.mailbox.buffer,
            ],
        )?;
        Ok(self.stages[2].take())
    }
}
