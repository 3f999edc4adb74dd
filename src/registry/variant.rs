//! One row of the registry.

use std::ops::RangeInclusive;

use super::tunable::{BATCH_MS, REPORT_ROOM, STREAMS, Tunable};
use crate::Result;
use crate::config::Settings;
use crate::device::{DeviceInfo, DeviceKind, KernelFile, Source};

/// One way to do a workload's work.
#[derive(Clone, Debug)]
pub struct Variant {
    /// Its name for `--kernel`: letters, digits and hyphens.
    pub name: &'static str,
    /// How it works, in a few words.
    pub summary: &'static str,
    /// The values of `Job::level` that it is right for.
    pub levels: RangeInclusive<u32>,
    /// Its OpenCL sources, in order. With none it is a variant for the built-in CPU device.
    pub sources: &'static [KernelFile],
    /// What it cannot run without.
    pub needs: Needs,
    /// Its own tunables; every variant also has the scheduler's.
    pub tunables: &'static [Tunable],
    /// Its rank on a device, where the lowest is chosen. With `None` only `--kernel` runs it.
    pub rank: fn(&DeviceInfo) -> Option<u32>,
}

/// What a variant needs of an OpenCL device.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    /// Whether it computes in fp64. It is then chosen only where fp64 is fast.
    pub fp64: bool,
    /// The least local memory, in bytes.
    pub local_memory: u64,
    /// The least limit on group size.
    pub group: u64,
}

impl Needs {
    /// Any device will do.
    pub const NOTHING: Self = Self { fp64: false, local_memory: 0, group: 0 };
}

impl Variant {
    /// A variant for the built-in CPU device and every level, to complete with `..`.
    pub const BASIC: Self = Self {
        name: "",
        summary: "",
        levels: 0..=u32::MAX,
        sources: &[],
        needs: Needs::NOTHING,
        tunables: &[],
        rank: |_| Some(0),
    };

    /// Whether it runs on the built-in CPU device, and not through OpenCL.
    pub fn is_host(&self) -> bool {
        self.sources.is_empty()
    }

    /// Whether it is written for this kind of device.
    pub fn is_for_kind(&self, kind: DeviceKind) -> bool {
        self.is_host() == (kind == DeviceKind::Host)
    }

    /// Its own tunables and the scheduler's.
    pub fn all_tunables(&self) -> impl Iterator<Item = &'static Tunable> {
        self.tunables.iter().chain([&STREAMS, &BATCH_MS, &REPORT_ROOM])
    }

    /// A hash of its sources and build options. quern's version stands for its host code.
    pub(crate) fn source_hash(&self, device: &DeviceInfo, settings: &Settings) -> Result<String> {
        let source = Source::assemble(device, self.sources, &[], settings.kernel_dir.as_deref())?;
        let options = settings.build_options.as_deref().unwrap_or_default();
        Ok(source.hash_with(&[env!("CARGO_PKG_VERSION"), options]))
    }

    /// Why it cannot run on a device at all, if it cannot.
    pub fn obstacle(&self, device: &DeviceInfo) -> Option<String> {
        let Needs { fp64, local_memory, group } = self.needs;
        match (self.is_host(), device.kind == DeviceKind::Host) {
            (true, true) => None,
            (true, false) => Some("it runs on the built-in CPU device".into()),
            (false, true) => Some("it needs an OpenCL device".into()),
            _ if fp64 && !device.has_fp64() => Some("it needs fp64".into()),
            _ if local_memory > device.local_memory => {
                Some(format!("it needs {local_memory} bytes of local memory"))
            }
            _ if group > device.largest_group => Some(format!("it needs groups of {group}")),
            _ => None,
        }
    }
}
