//! The host's side of the OpenCL kernels: each batch is cut into rows and runs as one launch.

mod layout;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;
use k256::AffinePoint;
use layout::{Coordinate, Parameters, Point, PointRow, SaltRow};
use rayon::prelude::*;

use super::ethereum::Word;
use super::goal::Ranges;
use super::hash_chain::Message;
use super::job::VanityJob;
use super::target::{PublicKey, Target};
use super::variants::{
    GROUP_SIZE, INVERSION_ROWS, ITEMS_PER_UNIT, MULTIPLIER_ADDS, SALT_UNROLL, SLICED, UNROLL,
};
use super::{cpu, rows};
use crate::Result;
use crate::device::opencl::{Argument, Buffer, Kernel, Program, Queue};
use crate::device::{DeviceKind, SUBGROUP_SIZE, Shuffles};
use crate::registry::STREAMS;
use crate::scheduler::{Answer, Batch, Engine, Job, Mailroom, Setup, Shape, Stream};
use crate::store::Candidate;
use crate::sync::beside;

/// The most device memory for the inversions of all streams, and at most a quarter of the device's.
/// With the 530 MiB that NVIDIA's driver takes on an H100, the process stays under 1 GiB.
const PRODUCTS_MEMORY: u64 = 464 << 20;

/// The kernel counts the salts of a row in 32 bits, with room to run past the end.
const LARGEST_BATCH: u64 = 1 << 31;

/// One program, built for one device.
#[derive(Clone)]
pub struct OpenClEngine {
    program: Program,
    group: u64,
    /// The work items of a launch that fills the device.
    width: u64,
    /// Only for points.
    steps: Option<Rc<Steps>>,
}

struct Steps {
    points: Buffer<Point>,
    /// Each step's number, by its x.
    numbers: HashMap<Coordinate, u64>,
    /// The most rows that share an inversion.
    depth: u64,
}

impl OpenClEngine {
    pub fn new(job: &VanityJob, setup: &Setup) -> Result<Self> {
        let (device, tuning) = (&setup.device.info, setup.tuning);
        let is_sliced = setup.variant.name == SLICED;
        // An emulated subgroup is a whole group, and has no use for unrolling.
        let is_emulated = is_sliced && device.capabilities.shuffles == Shuffles::Emulated;
        let group = match is_emulated {
            true => SUBGROUP_SIZE,
            false => tuning.get(&GROUP_SIZE).min(device.largest_group),
        };
        let width = device.compute_units * tuning.get(&ITEMS_PER_UNIT).div_ceil(group) * group;
        let mut defines = job.defines();
        defines.extend([("GROUP", group), ("SLICED", is_sliced.into())]);
        if job.chain.hash160s == 0 {
            let unroll = if job.chain.salted.is_some() { SALT_UNROLL } else { UNROLL };
            defines.push(("UNROLL", if is_emulated { 1 } else { tuning.get(&unroll) }));
        } else {
            let on_gpu = ("ON_GPU", (device.kind == DeviceKind::Gpu).into());
            defines.extend([
                ("UNROLL", 1),
                on_gpu,
                ("MULTIPLIER_ADDS", tuning.get(&MULTIPLIER_ADDS)),
            ]);
        }
        // The host makes its table while the driver opens the device.
        let (program, points) = beside(
            || setup.program(&defines),
            || job.chain.salted.is_none().then(|| Steps::points(width)),
        );
        let program = program?;
        let steps = points.map(|points| Steps::new(setup, &points).map(Rc::new)).transpose()?;
        Ok(Self { program, group, width, steps })
    }
}

impl Steps {
    fn points(width: u64) -> Vec<Point> {
        let (count, chunk) = (width as usize, 4096);
        let steps = |first| rows::steps(first..count.min(first + chunk));
        let steps = (0..count).into_par_iter().step_by(chunk).flat_map_iter(steps);
        steps.map(|step| Point::from(&step)).collect()
    }

    fn new(setup: &Setup, points: &[Point]) -> Result<Self> {
        let (device, width) = (&setup.device.info, points.len() as u64);
        let memory = (PRODUCTS_MEMORY.min(device.memory / 4) / setup.tuning.get(&STREAMS))
            .min(device.largest_buffer);
        Ok(Self {
            points: Buffer::from_slice(&setup.device.context()?, points)?,
            numbers: points.iter().map(|point| point.x).zip(0..).collect(),
            depth: (memory / width / size_of::<Coordinate>() as u64)
                .clamp(1, setup.tuning.get(&INVERSION_ROWS)),
        })
    }

    /// Whether the kernel's additions fail in a row: it holds the point at infinity, or has it as
    /// its centre. That takes an offset within a row's length of the key's negative.
    fn fail_at(&self, centre: &AffinePoint, width: u64) -> bool {
        *centre == AffinePoint::IDENTITY
            || self.numbers.get(&Point::from(centre).x).is_some_and(|&step| step < width)
    }
}

impl Engine for OpenClEngine {
    fn shape(&self, job: &dyn Job) -> Shape {
        let pair = 2 * job.expect::<VanityJob>().inputs.target.images();
        let granule = self.width * pair;
        // With six images that is one full inversion, where a few more rows would cost a second.
        let most = self
            .steps
            .as_ref()
            .map_or(LARGEST_BATCH, |steps| 12 * self.width * steps.depth.max(64));
        Shape { granule, most: most / granule * granule }
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        let (engine, queue) = (self.clone(), self.program.queue()?);
        let products = engine.steps.as_ref().map_or(0, |steps| steps.depth * engine.width);
        Ok(Box::new(OpenClStream {
            kernel: engine.program.kernel("try_rows")?,
            parameters: Buffer::new(queue.context(), 1)?,
            table: Buffer::new(queue.context(), 1)?,
            ranges_in_table: None,
            rows: Buffer::new(queue.context(), 1 << 18)?,
            products: Buffer::new(queue.context(), products as usize)?,
            mailroom: Mailroom::default(),
            found_by_host: VecDeque::new(),
            queue,
            engine,
        }))
    }
}

/// The queue is in order, so one buffer of each kind serves all its batches.
struct OpenClStream {
    engine: OpenClEngine,
    queue: Queue,
    kernel: Kernel,
    parameters: Buffer<Parameters>,
    /// The last goal's ranges, which are sent again only when another goal has others.
    table: Buffer<u32>,
    ranges_in_table: Option<Arc<Ranges>>,
    rows: Buffer<u8>,
    products: Buffer<Coordinate>,
    mailroom: Mailroom<(Batch, Vec<RowLabel>)>,
    /// For each batch in flight, the reports from rows that the kernel cannot do.
    found_by_host: VecDeque<Vec<Candidate>>,
}

/// Turns a number that the kernel reports in a row into a place.
struct RowLabel {
    first_number: u32,
    first_place: u128,
}

/// A batch, as rows for the kernel.
#[derive(Default)]
struct BatchRows {
    rows: Vec<u8>,
    labels: Vec<RowLabel>,
    found_by_host: Vec<Candidate>,
}

impl BatchRows {
    fn add(&mut self, row: impl Pod, first_number: u32, first_place: u128) {
        self.rows.extend(bytemuck::bytes_of(&row));
        self.labels.push(RowLabel { first_number, first_place });
    }

    fn add_points(
        &mut self,
        batch: &Batch,
        public_key: PublicKey,
        places: Range<u128>,
        steps: &Steps,
        width: u64,
    ) {
        let job: &VanityJob = batch.job.expect();
        for row in rows::cover(job, public_key, places, width) {
            if steps.fail_at(&row.centre, width) {
                let found = cpu::search(job, &batch.watch, row.places());
                self.found_by_host.extend(found.into_iter().map(|place| job.candidate(place)));
            } else {
                let (centre, first, count) =
                    ((&row.centre).into(), row.wanted.start, row.wanted.len() as u32);
                self.add(
                    PointRow { centre, first, count, padding: [0; 2] },
                    first,
                    row.places().start,
                );
            }
        }
    }

    fn add_salts(&mut self, job: &VanityJob, block: &Message, mut places: Range<u128>) {
        while !places.is_empty() {
            let (salt, _) = job.number_at(places.start);
            let first: u32 = salt.wrapping_to();
            let count = (places.end - places.start).min(u128::from(!first) + 1) as u32;
            self.add(
                SaltRow { message: block.lanes(&Word::from(salt).0[..28]), first, count },
                first,
                places.start,
            );
            places.start += u128::from(count);
        }
    }
}

/// The batch's places, with neighbouring spans joined.
fn runs(batch: &Batch) -> Vec<Range<u128>> {
    let job: &VanityJob = batch.job.expect();
    let places: rangemap::RangeSet<_> = batch.spans.iter().map(|&span| job.places(span)).collect();
    places.into_iter().collect()
}

impl Stream for OpenClStream {
    fn submit(&mut self, batch: &Batch) -> Result<()> {
        let (job, engine): (&VanityJob, _) = (batch.job.expect(), &self.engine);
        let runs = runs(batch);
        let longest = runs.iter().map(|run| (run.end - run.start) as u64).max().unwrap_or(1);
        let width = engine
            .width
            .min(longest.div_ceil(2 * job.inputs.target.images()).next_multiple_of(engine.group));
        let mut batch_rows = BatchRows::default();
        for places in runs {
            match (&job.inputs.target, &engine.steps, &job.chain.salted) {
                (Target::Keys(keys), Some(steps), _) => {
                    batch_rows.add_points(batch, keys.public_key, places, steps, width)
                }
                (_, _, salted) => batch_rows.add_salts(
                    job,
                    &salted.expect("the job has the engine's build key"),
                    places,
                ),
            }
        }

        if batch_rows.rows.len() > self.rows.capacity() {
            self.rows =
                Buffer::new(self.queue.context(), batch_rows.rows.len().next_power_of_two())?;
        }
        if let Some(ranges) = job.inputs.goal.ranges()
            && !self.ranges_in_table.as_ref().is_some_and(|sent| Arc::ptr_eq(sent, ranges))
        {
            self.table = Buffer::from_slice(self.queue.context(), &layout::range_table(ranges))?;
            self.ranges_in_table = Some(ranges.clone());
        }
        self.queue.write(&self.parameters, &[Parameters::new(job, &batch.watch)])?;
        self.queue.write(&self.rows, &batch_rows.rows)?;
        let reports = self.mailroom.open(&self.queue, batch.capacity)?;
        let row_count = batch_rows.labels.len() as u32;
        let mut arguments: Vec<&dyn Argument> =
            vec![&reports.buffer, &self.parameters, &self.table, &self.rows, &row_count];
        let depth = engine.steps.as_ref().map_or(0, |steps| steps.depth as u32);
        if let Some(steps) = &engine.steps {
            arguments.extend([&steps.points as &dyn Argument, &self.products, &depth]);
        }
        self.queue.launch(
            &mut self.kernel,
            (width / engine.group) as usize,
            engine.group as usize,
            &arguments,
        )?;
        self.mailroom.close(&self.queue, reports, (batch.clone(), batch_rows.labels))?;
        self.found_by_host.push_back(batch_rows.found_by_host);
        Ok(())
    }

    fn collect(&mut self, patience: Duration) -> Result<Option<Answer>> {
        let mut answer = self.mailroom.collect(patience, |(batch, labels), [row, number]| {
            let label = labels.get(row as usize)?;
            let place = label.first_place + u128::from(number.checked_sub(label.first_number)?);
            Some(batch.job.expect::<VanityJob>().candidate(place))
        })?;
        let found_by_host = answer.as_ref().and_then(|_| self.found_by_host.pop_front());
        if let Some(Answer::Reports(reports)) = &mut answer {
            reports.extend(found_by_host.unwrap_or_default());
        }
        Ok(answer)
    }
}
