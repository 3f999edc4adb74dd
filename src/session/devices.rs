//! This machine's devices, the usual back end. They are opened on first use, so that bad input is
//! refused at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;

use super::backend::{Backend, Submission};
use super::options::SearchOptions;
use crate::config::{DeviceChoice, Settings};
use crate::device::{self, Device, DeviceKind};
use crate::scheduler::{Event, Fault, Job, JobHandle, Scheduler};
use crate::store::{Progress, UnitSet, files};
use crate::{Error, Result};

/// Keeps a folder whose work ran on a GPU from moving to the CPU unasked. After a broken driver
/// update, weeks of work would otherwise crawl on unnoticed.
const GPU_MARK: &str = ".quern-gpu";

const RAN_ON_GPU: &str =
    "this folder's work ran on a GPU, so it moves to the CPU only with --device cpu";
const SET_UP_FOR_GPU: &str = "this folder is set up for a GPU, so its work moves to the CPU only \
    with --device cpu, or a dialect's -d c";

pub struct LocalDevices {
    settings: Settings,
    /// Whether the session keeps files in its folder, which then gets the mark.
    pub uses_dir: AtomicBool,
    /// Whether the default is the GPUs or nothing, even without the mark.
    pub needs_gpu: AtomicBool,
    devices: OnceLock<Result<Vec<Arc<Device>>>>,
    scheduler: OnceLock<Result<Scheduler>>,
    announced: Once,
}

impl LocalDevices {
    pub fn new(settings: Settings) -> Self {
        let (uses_dir, needs_gpu, devices, scheduler) = Default::default();
        Self { settings, uses_dir, needs_gpu, devices, scheduler, announced: Once::new() }
    }

    pub fn devices(&self) -> Result<&[Arc<Device>]> {
        let needs_gpu = self.needs_gpu.load(Ordering::Relaxed) && self.settings.device.is_none();
        let devices = self.devices.get_or_init(|| select(&self.settings, needs_gpu));
        let devices = devices.as_deref().map_err(Clone::clone)?;
        // An earlier job of a batch may have settled for the CPU.
        match needs_gpu && devices[0].info.kind != DeviceKind::Gpu {
            true => Err(Error::no_device("there is no GPU").within(SET_UP_FOR_GPU)),
            false => Ok(devices),
        }
    }

    /// The devices, for a run that is about to work on them. The first call names them.
    fn announce(&self) -> Result<&[Arc<Device>]> {
        let devices = self.devices()?;
        self.announced.call_once(|| {
            let names = Vec::from_iter(devices.iter().map(ToString::to_string));
            log::info!("quern {} on {}", env!("CARGO_PKG_VERSION"), names.join(", "));
        });
        Ok(devices)
    }

    /// The scheduler, if it has been started.
    pub fn started(&self) -> Option<&Scheduler> {
        self.scheduler.get()?.as_ref().ok()
    }

    pub fn scheduler(&self) -> Result<&Scheduler> {
        let devices = self.announce()?;
        let start = || {
            if self.uses_dir.load(Ordering::Relaxed) {
                leave_mark(devices, &self.settings);
            }
            Scheduler::start(devices, &self.settings)
        };
        self.scheduler.get_or_init(start).as_ref().map_err(Clone::clone)
    }
}

impl Backend for LocalDevices {
    fn submit(
        &self,
        job: Arc<dyn Job>,
        units: UnitSet,
        earlier: &Progress,
        options: &SearchOptions,
    ) -> Result<Box<dyn Submission>> {
        let handle = self.scheduler()?.resume(job, units, earlier)?;
        if options.goes_first {
            handle.move_to_front();
        }
        Ok(Box::new(handle))
    }

    fn faults(&self) -> Vec<Fault> {
        self.started().map(Scheduler::faults).unwrap_or_default()
    }

    fn local_devices(&self) -> Result<usize> {
        Ok(self.announce()?.len())
    }
}

impl Submission for JobHandle {
    fn next(&mut self, timeout: Duration) -> Result<Option<Event>> {
        JobHandle::next(self, timeout)
    }

    fn tried(&self) -> f64 {
        JobHandle::tried(self)
    }
}

/// The devices that the settings choose; in a marked folder the default is the GPUs or nothing.
fn select(settings: &Settings, needs_gpu: bool) -> Result<Vec<Arc<Device>>> {
    let is_marked = settings.dir.join(GPU_MARK).exists();
    if settings.device.is_some() || !(is_marked || needs_gpu) {
        return device::select(settings);
    }
    let gpus_only = Settings { device: Some(DeviceChoice::Gpu), ..settings.clone() };
    let reason = if is_marked { RAN_ON_GPU } else { SET_UP_FOR_GPU };
    device::select(&gpus_only).map_err(|why| why.within(reason))
}

/// Marks the folder if a GPU is about to work in it. Without the mark nothing is lost, so a
/// failure is left for the first real write to report.
fn leave_mark(devices: &[Arc<Device>], settings: &Settings) {
    if devices.iter().any(|device| device.info.kind == DeviceKind::Gpu) {
        let _ = files::create_new(&settings.dir.join(GPU_MARK));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_gpu_leaves_the_mark() {
        let folder = tempfile::tempdir().unwrap();
        let settings = Settings { dir: folder.path().into(), ..Settings::default() };
        for kind in [DeviceKind::Host, DeviceKind::OpenClCpu, DeviceKind::Gpu] {
            let mut device = Device::host();
            device.info.kind = kind;
            leave_mark(&[Arc::new(device)], &settings);
            assert_eq!(folder.path().join(GPU_MARK).exists(), kind == DeviceKind::Gpu);
        }
    }
}
