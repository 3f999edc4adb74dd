//! Finds the machine's devices, and picks the ones that the settings ask for.

use std::sync::Arc;

use super::duplicates::without_duplicates;
use super::info::DeviceKind;
use super::instance::Device;
use super::reservation::Reservation;
use super::{family, fp64, opencl};
use crate::config::{DeviceChoice, Settings};
use crate::{Error, Result};

const NO_GPU_DRIVER: &str =
    "no OpenCL driver offers a GPU; install the driver from the card's maker";

/// Every device of the machine.
pub struct Inventory {
    /// GPUs, then other OpenCL devices, then the built-in one; numbered from 0.
    pub devices: Vec<Arc<Device>>,
    /// Why there is no GPU and how to cure that, if there is none.
    pub no_gpu: Option<String>,
}

impl Inventory {
    /// Loads OpenCL, if the machine has it, and asks for its devices.
    pub fn take(settings: &Settings) -> Self {
        let (found, obstacle) = match opencl::list_devices() {
            Ok(found) => (found, NO_GPU_DRIVER.to_owned()),
            Err(error) => (Vec::new(), error.to_string()),
        };
        let mut devices: Vec<_> = without_duplicates(found)
            .into_iter()
            .map(|(id, mut info)| {
                let family = settings.family.unwrap_or_else(|| family::classify(&info));
                info.set_family(family, settings.portable);
                Device::new(info, Some(id))
            })
            .collect();
        devices.sort_by_key(|device| device.info.kind != DeviceKind::Gpu);
        devices.push(Device::host());
        for (number, device) in devices.iter_mut().enumerate() {
            device.number = Some(number);
        }
        let no_gpu = (devices[0].info.kind != DeviceKind::Gpu).then_some(obstacle);
        let devices = devices.into_iter().map(Arc::new).collect();
        Self { devices, no_gpu }
    }

    fn of_kind(mut self, wanted: impl Fn(DeviceKind) -> bool) -> Result<Vec<Arc<Device>>> {
        self.devices.retain(|device| wanted(device.info.kind));
        match self.no_gpu {
            Some(why) if self.devices.is_empty() => Err(Error::no_device(why)),
            _ => Ok(self.devices),
        }
    }

    fn numbered(mut self, numbers: &[usize]) -> Result<Vec<Arc<Device>>> {
        let last = self.devices.len() - 1;
        if let Some(missing) = numbers.iter().find(|&&number| number > last) {
            return Err(Error::no_device(format_args!(
                "there is no device {missing}: the numbers run from 0 to {last}, \
                 and `quern devices` lists them"
            )));
        }
        self.devices.retain(|device| device.number.is_some_and(|it| numbers.contains(&it)));
        Ok(self.devices)
    }
}

/// The devices that the settings choose; never none.
pub fn select(settings: &Settings) -> Result<Vec<Arc<Device>>> {
    let host = || vec![Arc::new(Device::host())];
    let inventory = || Inventory::take(settings);
    let gpus = || inventory().of_kind(|kind| kind == DeviceKind::Gpu);
    let mut devices = match &settings.device {
        None => gpus().unwrap_or_else(|why| {
            log::warn!("using the CPU, as {why}");
            host()
        }),
        Some(DeviceChoice::Cpu) => host(),
        Some(DeviceChoice::Gpu) => gpus()?,
        Some(DeviceChoice::OpenCl) => inventory().of_kind(|kind| kind != DeviceKind::Host)?,
        Some(DeviceChoice::All) => inventory().devices,
        Some(DeviceChoice::Numbers(numbers)) => inventory().numbered(numbers)?,
    };
    measure_fp64(&mut devices, settings);
    Ok(devices)
}

/// Measures the speed of fp64 on each newly found device whose family leaves it in doubt. With
/// `--family`, or if the device cannot be measured now, the family decides.
pub fn measure_fp64(devices: &mut [Arc<Device>], settings: &Settings) {
    let is_wanted = settings.family.is_none() && !settings.no_fp64;
    for device in devices.iter_mut().filter_map(Arc::get_mut) {
        if is_wanted && fp64::is_in_doubt(&device.info) {
            let measured = Reservation::take(device, false)
                .and_then(|_held| fp64::is_fast(&device.info, settings, || device.context()));
            match measured {
                Ok(is_fast) => device.info.capabilities.fast_fp64 = is_fast,
                Err(error) => {
                    log::debug!("cannot measure the fp64 of {device}: {error}");
                    device.reset();
                }
            }
        }
    }
}
