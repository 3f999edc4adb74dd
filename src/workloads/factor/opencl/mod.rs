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
        // A segment from the host's sieve waits in pinned memory, so few may be in flight.
        Shape { granule, most: granule * if self.0.sieve == Sieve::Cpu { 4 } else { 256 } }
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(SweepStream::open(self.0.clone())?))
    }
}
