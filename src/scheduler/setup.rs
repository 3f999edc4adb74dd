//! What a workload gets when it builds an engine.

use crate::Result;
use crate::config::Settings;
use crate::device::opencl::Program;
use crate::device::{Device, Source};
use crate::registry::{Tuning, Variant};

/// The device, the variant chosen for it, and that variant's sizes.
pub struct Setup<'a> {
    /// Where the engine will run.
    pub device: &'a Device,
    /// Which engine to build.
    pub variant: &'static Variant,
    /// The values of the variant's tunables.
    pub tuning: &'a Tuning,
    /// The user's settings.
    pub settings: &'a Settings,
}

impl Setup<'_> {
    /// Builds the variant's sources with these macros.
    pub fn program(&self, defines: &[(&str, u64)]) -> Result<Program> {
        let kernel_dir = self.settings.kernel_dir.as_deref();
        let source =
            Source::assemble(&self.device.info, self.variant.sources, defines, kernel_dir)?;
        Program::build(&self.device.context()?, &source, self.settings)
    }
}
