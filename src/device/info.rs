//! The description of a device.

use super::capabilities::Capabilities;
use crate::config::Family;

/// Local memory that a driver may reserve for each group, or waste by rounding up its size.
const LOCAL_MEMORY_OVERHEAD: u64 = 1 << 10;

/// The kind of hardware, and how quern reaches it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    /// A GPU or other accelerator, through OpenCL.
    Gpu,
    /// A processor through OpenCL.
    OpenClCpu,
    /// The built-in CPU device.
    Host,
}

impl DeviceKind {
    /// The kind of an OpenCL device. An emulated accelerator, such as Windows' software renderer,
    /// runs on the processor, so it must not get the work that GPUs get by default.
    pub(super) fn of_opencl(is_processor: bool, name: &str) -> Self {
        match is_processor || name.contains("Emulation") || name.contains("Basic Render Driver") {
            true => Self::OpenClCpu,
            false => Self::Gpu,
        }
    }
}

/// A device's identity, features and limits. Sizes are in bytes.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    /// Whether it is a GPU or a processor.
    pub kind: DeviceKind,
    /// Its design, from which its capabilities follow.
    pub family: Family,
    /// What it does well.
    pub capabilities: Capabilities,
    /// The driver's name for it.
    pub name: String,
    /// Its maker.
    pub vendor: String,
    /// The OpenCL platform's name.
    pub platform: String,
    /// The platform's place in the loader's list, as two can have one name.
    pub platform_number: usize,
    /// The driver's version.
    pub driver: String,
    /// A name that no other device of this machine has, and that is the same in every process.
    pub identity: String,
    /// Its bus and device number, if the driver gives them.
    pub pci_address: Option<(u32, u32)>,
    /// The OpenCL extensions that it has.
    pub extensions: Vec<String>,
    /// NVIDIA's compute capability times ten, such as 90, on NVIDIA's own driver. Workloads ask
    /// `capabilities` instead.
    pub compute_capability: Option<u32>,
    /// Whether it shares the host's memory.
    pub unified_memory: bool,
    /// The cores that each run whole groups, or the host's threads.
    pub compute_units: u64,
    /// Global memory.
    pub memory: u64,
    /// The largest single allocation.
    pub largest_buffer: u64,
    /// Local memory for one group.
    pub local_memory: u64,
    /// The global memory cache, as the driver reports it.
    pub cache: u64,
    /// The most work items in a group.
    pub largest_group: u64,
}

impl DeviceInfo {
    /// The built-in CPU device. It has no OpenCL limits, so those are 0.
    pub fn host() -> Self {
        Self {
            kind: DeviceKind::Host,
            family: Family::Generic,
            capabilities: Capabilities::of(Family::Generic, None, false),
            name: "built-in CPU device".into(),
            vendor: std::env::consts::ARCH.into(),
            platform: "quern".into(),
            platform_number: 0,
            driver: env!("CARGO_PKG_VERSION").into(),
            identity: "host".into(),
            pci_address: None,
            extensions: Vec::new(),
            compute_capability: None,
            unified_memory: true,
            compute_units: rayon::current_num_threads() as u64,
            memory: 0,
            largest_buffer: 0,
            local_memory: 0,
            cache: 0,
            largest_group: 0,
        }
    }

    /// Whether it has an OpenCL extension.
    pub fn has(&self, extension: &str) -> bool {
        self.extensions.iter().any(|own| own == extension)
    }

    /// Whether kernels may use fp64 at all.
    pub fn has_fp64(&self) -> bool {
        self.has("cl_khr_fp64")
    }

    /// Whether it has fp64, at about the rate of 32-bit multiplication.
    pub fn has_fast_fp64(&self) -> bool {
        self.has_fp64() && self.capabilities.fast_fp64
    }

    /// Sets the family, and the capabilities that follow from it.
    pub fn set_family(&mut self, family: Family, portable: bool) {
        self.family = family;
        self.capabilities = Capabilities::of(family, self.compute_capability, portable);
    }

    /// The cache that all compute units use, as far as it is known.
    pub fn shared_cache(&self) -> u64 {
        self.cache.max(self.compute_units * self.capabilities.unit.shared_cache)
    }

    /// The most local memory that a group of this size may take, if a compute unit is to hold
    /// enough groups to keep it busy.
    pub fn group_local_memory(&self, group: u64) -> u64 {
        let groups = self.capabilities.unit.busy_items.div_ceil(group);
        let share = self.unit_local_memory() / groups;
        share.saturating_sub(LOCAL_MEMORY_OVERHEAD).min(self.local_memory)
    }

    /// How many groups fit in a compute unit's local memory, if each takes so many bytes.
    pub fn resident_groups(&self, local_memory: u64) -> u64 {
        (self.unit_local_memory() / (local_memory + LOCAL_MEMORY_OVERHEAD)).max(1)
    }

    fn unit_local_memory(&self) -> u64 {
        self.capabilities.unit.local_memory.unwrap_or(self.local_memory)
    }
}
