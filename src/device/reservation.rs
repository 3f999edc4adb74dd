//! Keeps other quern processes off a device, through a lock that the system frees at any exit.

use super::instance::Device;
use crate::store::files::FileLock;
use crate::{Error, Result};

/// A hold on a device, until this is dropped. Ordinary ones share; an exclusive one stands alone.
pub struct Reservation {
    _lock: Option<FileLock>,
}

impl Reservation {
    /// Reserves the device, or says who is in the way.
    pub fn take(device: &Device, exclusive: bool) -> Result<Self> {
        let key = crc32fast::hash(device.info.identity.as_bytes());
        let path = std::env::temp_dir().join(format!("quern-device-{key:08x}.lock"));
        let (locked, obstacle) = match exclusive {
            true => (FileLock::try_take(&path), "is in use by another quern"),
            false => (FileLock::try_share(&path), "is held by another quern with --exclusive"),
        };
        match locked {
            Ok(None) => Err(Error::no_device(format_args!(
                "{device} {obstacle}; stop that one, or choose another --device"
            ))),
            Err(error) if exclusive => Err(error),
            // An ordinary run does not need a temporary folder that works.
            locked => Ok(Self { _lock: locked.ok().flatten() }),
        }
    }
}
