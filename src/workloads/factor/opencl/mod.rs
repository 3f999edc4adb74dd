//! Trial factoring on an OpenCL device: the host's side of `kernels/factor/`.

mod arguments;
mod host_sieve;
mod pipeline;
mod program;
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
    fn shape(&self, _: &dyn Job) -> Shape {
        let granule = self.0.geometry.segment();
        // A segment from the host's sieve waits in pinned memory, so few may be in flight.
        Shape { granule, most: if self.0.sieve == Sieve::Cpu { granule } else { 256 * granule } }
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(SweepStream::open(self.0.clone())?))
    }
}
