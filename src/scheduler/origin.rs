//! Names the kernel and the device that some work rests on.

use crate::config::Settings;
use crate::device::Device;
use crate::registry::Variant;
use crate::store::Origin;

/// How work by a variant on a device is marked in saved progress.
pub fn origin_of(variant: &Variant, device: &Device, settings: &Settings) -> Origin {
    let source = variant.source_hash(&device.info, settings).unwrap_or_default();
    // Without a UUID, a device's identity tells it only from the others in its machine.
    let build = format!("{} {} {source}", machine_name(), device.info.driver);
    Origin {
        kernel: variant.name.into(),
        device: device.info.identity.clone(),
        build: format!("{:08x}", crc32fast::hash(build.as_bytes())),
    }
}

#[cfg(unix)]
fn machine_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the buffer has the size given. After a failure it is still empty, which will do.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
    String::from_utf8_lossy(&name).trim_end_matches('\0').into()
}

#[cfg(windows)]
fn machine_name() -> String {
    std::env::var("COMPUTERNAME").unwrap_or_default()
}
