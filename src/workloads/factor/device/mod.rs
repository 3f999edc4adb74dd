//! Trial factoring on an OpenCL device: the host's side of `kernels/factor/`.

mod arguments;
mod fed;
mod pieces;
mod pipeline;
mod stream;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use pieces::Geometry;
use stream::SweepStream;

use super::classes::LIVE_CLASSES;
use super::ladder::Arithmetic;
use super::variants::{self, DEPTH_BITS, NEAR_BITS, TILE_BITS, TILES};
use super::{FactorJob, Sieve, check, primes};
use crate::Result;
use crate::device::DeviceKind;
use crate::device::opencl::{Buffer, Context, Program, Queue};
use crate::registry::GROUP;
use crate::scheduler::{Engine, Job, Setup, Shape, Stream};

/// Far multiples that a lane strikes between two looks at its warp.
const MARKS: u64 = 2;

/// One variant's program, and the table of primes that its streams share.
pub struct DeviceEngine(Rc<Shared>);

struct Shared {
    program: Program,
    open_queue: Box<dyn Fn() -> Result<Queue>>,
    arithmetic: Arithmetic,
    geometry: Geometry,
    sieve: Sieve,
    greatest_depth: u64,
    primes: RefCell<Option<Rc<PrimeTable>>>,
}

/// The primes below `depth`, on the host and on the device.
struct PrimeTable {
    depth: u64,
    host: Arc<Vec<u32>>,
    device: Buffer<u32>,
}

impl DeviceEngine {
    /// Builds the variant, for the job's sieve.
    pub fn open(setup: &Setup, job: &FactorJob) -> Result<Self> {
        let (info, tuning) = (&setup.device.info, setup.tuning);
        let tile = 1 << tuning.get(&TILE_BITS);
        let geometry = Geometry {
            tile,
            tiles: (tuning.get(&TILES) * info.compute_units).min(Geometry::most_tiles(tile)),
            group: tuning.get(&GROUP),
            near_limit: 1 << tuning.get(&NEAR_BITS),
        };
        let arithmetic = variants::arithmetic(setup.variant);
        let greatest_depth = 1 << tuning.get(&DEPTH_BITS);
        let mut defines = vec![
            ("TILE", tile),
            ("GROUP", geometry.group),
            ("MARKS", MARKS),
            ("SLACK", check::SLACK.into()),
            ("UNROLL", if info.kind == DeviceKind::Gpu { 16 } else { 1 }),
            ("PAIRED", arithmetic.is_paired().into()),
        ];
        defines.extend(match arithmetic {
            Arithmetic::Hybrid { is_wide } => Some(("WIDE", is_wide.into())),
            Arithmetic::Words { folds, .. } => Some(("FOLDS", folds.into())),
            Arithmetic::FullWords => None,
            Arithmetic::Limbs { count } => Some(("LIMBS", count.into())),
        });
        let depth = depth_for(job, geometry, arithmetic).min(greatest_depth);
        // The host finds the primes while the driver opens the device.
        let program = std::thread::scope(|scope| {
            scope.spawn(|| (job.sieve == Sieve::Device).then(|| primes::up_to(depth)));
            setup.program(&defines)
        })?;
        let (open_queue, primes) = (setup.queues()?, RefCell::default());
        let shared = Shared {
            program,
            open_queue,
            arithmetic,
            geometry,
            sieve: job.sieve,
            greatest_depth,
            primes,
        };
        Ok(Self(Rc::new(shared)))
    }
}

/// How many times a piece's length the last prime worth locating in it is. Far marks are nearly
/// free only while tests cover their time, so it rises steeply with a test's cost. Fitted on an
/// H100 to the best depths for 20 hybrid steps and 20 integer ones.
fn reach(job: &FactorJob, arithmetic: Arithmetic) -> f64 {
    let steps = arithmetic.ladder(job.number().exponent(), 1 << (job.level() - 1)).steps;
    0.65 * (f64::from(steps) * arithmetic.step_cost() / 20.0).powi(3)
}

/// The depth for a whole job. The host takes 0.6 ns a number to find primes, and doubling the
/// depth saves 0.2 ps a candidate; so a short job stops sooner than its pieces would allow.
fn depth_for(job: &FactorJob, geometry: Geometry, arithmetic: Arithmetic) -> u64 {
    let class = job.classes().class_length();
    let by_piece = class.min(geometry.window()) as f64 * reach(job, arithmetic);
    let by_job = class * LIVE_CLASSES / 2048;
    let wanted = by_job.min(by_piece as u64).max(geometry.shallowest());
    (wanted * 3 / 4).next_power_of_two()
}

impl Shared {
    /// The job's depth, and a table that reaches it.
    fn primes_for(&self, job: &FactorJob, context: &Context) -> Result<(u64, Rc<PrimeTable>)> {
        let depth = depth_for(job, self.geometry, self.arithmetic).min(self.greatest_depth);
        let mut kept = self.primes.borrow_mut();
        kept.take_if(|table| table.depth < depth);
        let table = match &mut *kept {
            Some(table) => table,
            none => {
                let host = primes::up_to(depth);
                let device =
                    Buffer::from_slice(context, &host[..primes::count_below(&host, depth.into())])?;
                none.insert(Rc::new(PrimeTable { depth, host, device }))
            }
        };
        Ok((depth, table.clone()))
    }
}

impl Engine for DeviceEngine {
    fn shape(&self, _: &dyn Job) -> Shape {
        let granule = self.0.geometry.window();
        // A window from the CPU sieve waits in pinned memory, so few may be in flight.
        Shape { granule, most: if self.0.sieve == Sieve::Cpu { granule } else { 256 * granule } }
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(SweepStream::open(self.0.clone())?))
    }
}
