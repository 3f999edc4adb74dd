//! One variant's program on a device, and the table of primes that its streams share.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::super::arithmetic::check;
use super::super::arithmetic::ladder::Arithmetic;
use super::super::job::{FactorJob, Sieve};
use super::super::layout::classes::Classes;
use super::super::sieve::patterns::Patterns;
use super::super::sieve::primes;
use super::super::variants::{self, DEPTH_BITS, NEAR_BITS, TILE_BITS, TILES};
use super::ring_program::{RingProgram, RingSizes};
use super::segments::Geometry;
use crate::Result;
use crate::device::DeviceKind;
use crate::device::opencl::{Buffer, Context, Program};
use crate::registry::GROUP;
use crate::scheduler::Setup;
use crate::sync::beside;

/// Far multiples that a lane strikes before it checks whether its subgroup is done.
pub const MARKS: u64 = 2;

/// In the lattice layout, the memory that a deeper sieve by k would take goes to the rings.
const DEEPEST_BESIDE_RINGS: u64 = 1 << 27;

pub struct SweepProgram {
    pub program: Program,
    /// For the lattice layout.
    pub rings: Option<Rc<RingProgram>>,
    pub arithmetic: Arithmetic,
    pub geometry: Geometry,
    pub sieve: Sieve,
    greatest_depth: u64,
    primes: RefCell<Option<Rc<PrimeTable>>>,
}

/// The primes below `depth`, on the host and on the device.
pub struct PrimeTable {
    depth: u64,
    pub host: Arc<Vec<u32>>,
    pub device: Buffer<u32>,
}

impl SweepProgram {
    pub fn build(setup: &Setup, job: &FactorJob) -> Result<Self> {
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
        let (sieve, depth) =
            (job.sieve(), depth_for(job, u64::MAX, geometry, arithmetic).min(greatest_depth));
        let ring_defines = [&defines[..], &RingSizes::of(setup).defines()].concat();
        let build_rings = || job.layout().is_lattice().then(|| setup.program(&ring_defines));
        let build_programs = || beside(|| setup.program(&defines), build_rings);
        let make_tables = || {
            job.layout().rings().for_each(|ring| _ = Patterns::of(ring.form));
            (sieve == Sieve::Device).then(|| primes::up_to(depth))
        };
        // The host makes its tables while the driver opens the device.
        let (program, rings) = beside(build_programs, make_tables).0;
        Ok(Self {
            program: program?,
            rings: rings.transpose()?.map(|program| Rc::new(RingProgram::new(setup, program))),
            arithmetic,
            geometry,
            sieve,
            greatest_depth,
            primes: RefCell::default(),
        })
    }

    /// The sieve depth for a batch of a job with this many candidates listed by k, and a table that
    /// reaches it.
    pub fn primes_for(
        &self,
        job: &FactorJob,
        candidates: u64,
        context: &Context,
    ) -> Result<(u64, Rc<PrimeTable>)> {
        let depth =
            depth_for(job, candidates, self.geometry, self.arithmetic).min(self.greatest_depth);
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

/// The greatest prime worth locating in a progression, as a multiple of its length. Far marks are
/// nearly free only while tests cover their time, so it rises steeply with a test's cost. Fitted
/// on an H100 to the best depths for 20 hybrid steps and 20 integer ones.
pub fn depth_per_candidate(job: &FactorJob, arithmetic: Arithmetic) -> f64 {
    0.65 * job.test_cost(arithmetic).powi(3)
}

/// The depth for a batch of a job. The host takes 0.6 ns a number to find primes, and doubling the
/// depth saves 0.2 ps a candidate; so a short job stops sooner than its progressions would allow.
fn depth_for(job: &FactorJob, batch: u64, geometry: Geometry, arithmetic: Arithmetic) -> u64 {
    let longest = job.layout().class_length().min(batch).min(geometry.segment());
    let by_length = longest as f64 * depth_per_candidate(job, arithmetic);
    let by_job = job.layout().classes().map(Classes::size).sum::<u64>() / 2048;
    let wanted = by_job.min(by_length as u64).max(geometry.shallowest());
    let limit = if job.layout().is_lattice() { DEEPEST_BESIDE_RINGS } else { u64::MAX };
    (wanted * 3 / 4).next_power_of_two().min(limit)
}
