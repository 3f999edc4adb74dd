//! Trial factoring on an OpenCL device: the host's side of `kernels/factor/`.

mod arguments;
mod host_sieve;
mod labels;
mod pipeline;
mod program;
mod ring_launcher;
mod ring_program;
mod segments;
mod stream;

use std::rc::Rc;

use program::SweepProgram;
use stream::SweepStream;

use super::job::{FactorJob, Sieve};
use crate::Result;
use crate::scheduler::{Engine, Job, Setup, Shape, Stream};

/// The most candidates in a lattice batch that the host sieves, about 70 MiB. Its threads meet after
/// each part, which would slow a batch of one granule by a quarter.
const MOST_HOST_SIEVED: u64 = 400 << 20;

/// One variant on one device.
pub struct SweepEngine(Rc<SweepProgram>);

impl SweepEngine {
    /// Builds the variant, for the job's sieve.
    pub fn open(setup: &Setup, job: &FactorJob) -> Result<Self> {
        Ok(Self(Rc::new(SweepProgram::build(setup, job)?)))
    }
}

impl Engine for SweepEngine {
    fn shape(&self, job: &dyn Job) -> Shape {
        // A tiny region costs as much as a thousand candidates, and a batch numbers its regions
        // below 2^31.
        let rings = job.expect::<FactorJob>().layout().rings();
        let by_regions = rings.map(|ring| ring.region_size() << 16);
        let granule = by_regions.fold(self.0.geometry.segment(), u64::min);
        // What the host has sieved waits in pinned memory, so little may be in flight.
        let granules = match (self.0.sieve, &self.0.rings) {
            (Sieve::Device, _) => 256,
            (Sieve::Cpu, None) => 1,
            (Sieve::Cpu, Some(_)) => (MOST_HOST_SIEVED / granule).clamp(1, 4),
        };
        Shape { granule, most: granules * granule }
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(SweepStream::open(self.0.clone())?))
    }
}
