//! Lists the OpenCL devices, also those of an NVIDIA driver that no ICD file names.

use std::ffi::{c_char, c_void};

use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_DEFAULT, Device};
use opencl3::error_codes::{ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};

use super::handle::DeviceId;
use crate::device::info::{DeviceInfo, DeviceKind};
use crate::{Error, Result};

const NO_LOADER: &str = match cfg!(windows) {
    true => "no OpenCL loader is installed; it comes with the driver from the card's maker",
    false => {
        "no OpenCL loader is installed; install your GPU's driver and the loader \
         (Debian and Ubuntu: ocl-icd-libopencl1)"
    }
};
const NO_DRIVER: &str =
    "the OpenCL loader finds no driver; install the driver from the card's maker";

/// Every usable device, with its family not yet set. The error says why OpenCL cannot be used at all.
pub(in crate::device) fn list_devices() -> Result<Vec<(DeviceId, DeviceInfo)>> {
    // While one thread starts PoCL, it tells any other that it has no devices.
    static LISTING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _lock = LISTING.lock();
    let mut platforms = match get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => return Err(Error::no_device(NO_LOADER)),
        listed => listed.unwrap_or_default(),
    };
    let is_nvidia = |platform: &Platform| platform.name().is_ok_and(|name| name.contains("NVIDIA"));
    let user_chose_drivers = ["OCL_ICD_VENDORS", "OPENCL_DYLIB_PATH"]
        .iter()
        .any(|name| std::env::var_os(name).is_some());
    if !platforms.iter().any(is_nvidia) && !user_chose_drivers {
        platforms.extend(unregistered_nvidia());
    }
    if platforms.is_empty() {
        return Err(Error::no_device(NO_DRIVER));
    }
    let mut found = Vec::new();
    for (platform_number, platform) in platforms.into_iter().enumerate() {
        let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
        for (index, id) in ids.into_iter().enumerate() {
            match describe(&platform, Device::new(id), index) {
                Ok(info) => found.push((DeviceId(id), DeviceInfo { platform_number, ..info })),
                Err(cause) => log::warn!("passing over an OpenCL device that fails with {cause}"),
            }
        }
    }
    Ok(found)
}

/// Containers often have NVIDIA's driver but not its ICD file. This asks the driver for its
/// platform as the loader would; the loader then dispatches through the object like any other.
fn unregistered_nvidia() -> Option<Platform> {
    type Lookup = unsafe extern "C" fn(*const c_char) -> Option<ListPlatforms>;
    type ListPlatforms = unsafe extern "C" fn(u32, *mut *mut c_void, *mut u32) -> i32;
    let mut platform = std::ptr::null_mut();
    // SAFETY: both signatures are fixed by cl_khr_icd, and the library is never unloaded.
    let status = unsafe {
        let driver = libloading::Library::new("libnvidia-opencl.so.1").ok()?;
        let driver = Box::leak(Box::new(driver));
        let lookup = driver.get::<Lookup>(b"clGetExtensionFunctionAddress").ok()?;
        lookup(c"clIcdGetPlatformIDsKHR".as_ptr())?(1, &mut platform, &mut 0)
    };
    (status == 0 && !platform.is_null()).then(|| Platform::new(platform))
}

fn describe(platform: &Platform, device: Device, index: usize) -> Result<DeviceInfo, ClError> {
    let extensions: Vec<_> = device.extensions()?.split_whitespace().map(String::from).collect();
    let has = |name: &str| extensions.iter().any(|own| own == name);
    let compute_capability = match has("cl_nv_device_attribute_query") {
        true => Some(
            10 * device.compute_capability_major_nv()? + device.compute_capability_minor_nv()?,
        ),
        false => None,
    };
    let platform = platform.name()?;
    let uuid = has("cl_khr_device_uuid").then(|| device.uuid_khr().ok()).flatten();
    let name = device.name()?.trim().to_owned();
    let is_processor = device.dev_type()? & !CL_DEVICE_TYPE_DEFAULT == CL_DEVICE_TYPE_CPU;
    let pci_address = if has("cl_khr_pci_bus_info") {
        device.pcibusinfokhr_intel().ok().map(|bus| (bus.pci_bus, bus.pci_device))
    } else if has("cl_amd_device_attribute_query") && !is_processor {
        device.topology_amd().ok().map(|it| (it.bus.into(), it.device.into()))
    } else {
        None
    };
    // Intel counts vector engines, of which 8 or 16 share a core and its local memory.
    let engines = has("cl_intel_device_attribute_query") && !is_processor;
    let engines = engines.then(|| device.device_num_eus_per_sub_slice_intel().ok()).flatten();
    Ok(DeviceInfo {
        kind: DeviceKind::of_opencl(is_processor, &name),
        name,
        vendor: device.vendor()?,
        driver: device.driver_version()?,
        identity: uuid.map_or_else(|| format!("{platform} {index}"), hex::encode),
        platform,
        compute_capability,
        unified_memory: device.host_unified_memory().unwrap_or(false),
        compute_units: (device.max_compute_units()? / engines.unwrap_or(1).max(1)).max(1).into(),
        memory: device.global_mem_size()?,
        largest_buffer: device.max_mem_alloc_size()?,
        local_memory: device.local_mem_size()?,
        cache: device.global_mem_cache_size()?,
        largest_group: device.max_work_group_size()? as u64,
        pci_address,
        extensions,
        ..DeviceInfo::host()
    })
}
