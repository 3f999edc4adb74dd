//! Keeps a folder whose work ran on a GPU from moving to the CPU unasked. After a broken driver
//! update, weeks of work would otherwise crawl on with nobody the wiser.

use std::sync::Arc;

use crate::Result;
use crate::config::{DeviceChoice, Settings};
use crate::device::{self, Device, DeviceKind};
use crate::store::files;

const MARK: &str = ".quern-gpu";

/// The devices that the settings choose; in a marked folder the default is the GPUs or nothing.
pub fn select(settings: &Settings) -> Result<Vec<Arc<Device>>> {
    if settings.device.is_some() || !settings.dir.join(MARK).exists() {
        return device::select(settings);
    }
    let gpus_only = Settings { device: Some(DeviceChoice::Gpu), ..settings.clone() };
    device::select(&gpus_only).map_err(|why| {
        why.within("this folder's work ran on a GPU, so it moves to the CPU only with --device cpu")
    })
}

/// Marks the folder if a GPU is about to work in it. Without the mark nothing is lost, so a
/// failure is left for the first real write to report.
pub fn leave(devices: &[Arc<Device>], settings: &Settings) {
    if devices.iter().any(|device| device.info.kind == DeviceKind::Gpu) {
        let _ = files::create_new(&settings.dir.join(MARK));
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
            leave(&[Arc::new(device)], &settings);
            assert_eq!(folder.path().join(MARK).exists(), kind == DeviceKind::Gpu);
        }
    }
}
