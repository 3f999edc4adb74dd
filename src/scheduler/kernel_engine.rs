//! An engine for an OpenCL device, made from one kernel that tries one candidate per work item.

use std::time::Duration;

use bytemuck::Pod;

use super::job::{Answer, Batch, Engine, Job, Shape, Span, Stream};
use super::reports::Mailroom;
use super::setup::Setup;
use crate::Result;
use crate::device::opencl::{Kernel, Program, Queue};
use crate::registry::GROUP;
use crate::store::Candidate;

/// Work items for each compute unit that keep any device busy, and the most in a launch.
const FILL: u64 = 4096;
const LARGEST_BATCH: u64 = 1 << 30;

/// Launches a kernel once for each span. The variant lists the tunable [`GROUP`], and its source has
///
/// ```c
/// __kernel void search(Arguments arguments, uint span, uint count, __global Reports *reports)
/// ```
///
/// in which work item `i`, if below `count`, tries the span's candidate `i` and may call
/// `report(reports, span, i)`.
#[derive(Clone)]
pub struct KernelEngine<A> {
    program: Program,
    group: u64,
    granule: u64,
    arguments: fn(&Batch, Span) -> A,
}

impl<A: Pod> KernelEngine<A> {
    /// Builds the variant. `arguments` gives the kernel's first argument for a span.
    pub fn new(setup: &Setup, arguments: fn(&Batch, Span) -> A) -> Result<Self> {
        Ok(Self {
            program: setup.program(&[])?,
            group: setup.tuning.get(&GROUP),
            granule: setup.device.info.compute_units * FILL,
            arguments,
        })
    }
}

impl<A: Pod> Engine for KernelEngine<A> {
    fn shape(&self, _: &dyn Job) -> Shape {
        Shape { granule: self.granule, most: LARGEST_BATCH }
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        let (kernel, queue) = (self.program.kernel("search")?, self.program.queue()?);
        Ok(Box::new(KernelStream {
            engine: self.clone(),
            kernel,
            queue,
            mailroom: Mailroom::default(),
        }))
    }
}

struct KernelStream<A> {
    engine: KernelEngine<A>,
    kernel: Kernel,
    queue: Queue,
    mailroom: Mailroom<Vec<Span>>,
}

impl<A: Pod> Stream for KernelStream<A> {
    fn submit(&mut self, batch: &Batch) -> Result<()> {
        let (reports, group) =
            (self.mailroom.open(&self.queue, batch.capacity)?, self.engine.group);
        for (number, &span) in (0u32..).zip(&batch.spans) {
            let (arguments, groups) =
                ((self.engine.arguments)(batch, span), span.count.div_ceil(group));
            self.queue.launch(
                &mut self.kernel,
                groups as usize,
                group as usize,
                &[&arguments, &number, &(span.count as u32), &reports.buffer],
            )?;
        }
        self.mailroom.close(&self.queue, reports, batch.spans.clone())
    }

    fn collect(&mut self, patience: Duration) -> Result<Option<Answer>> {
        self.mailroom.collect(patience, |spans, [number, offset]| {
            let span = spans.get(number as usize)?;
            Some(Candidate { unit: span.unit, index: span.first + u64::from(offset) })
        })
    }
}
