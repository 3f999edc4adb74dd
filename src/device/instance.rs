//! One device, and its context once it is opened.

use std::fmt::{self, Display};
use std::sync::{Arc, Mutex};

use super::info::DeviceInfo;
use super::opencl;
use crate::sync::IgnorePoison;
use crate::{Error, Result};

/// An OpenCL device, or the built-in CPU device.
pub struct Device {
    /// The number that `quern devices` shows; the built-in device has none until it is listed.
    pub number: Option<usize>,
    /// What it is and what it can do.
    pub info: DeviceInfo,
    id: Option<opencl::DeviceId>,
    /// The inner lock is held while the driver opens the device, which may never return. So a
    /// reset replaces that lock, and does not wait for it.
    context: Mutex<Arc<Mutex<Option<opencl::Context>>>>,
}

impl Device {
    /// The built-in CPU device.
    pub fn host() -> Self {
        Self::new(DeviceInfo::host(), None)
    }

    pub(super) fn new(info: DeviceInfo, id: Option<opencl::DeviceId>) -> Self {
        let (number, context) = (None, Mutex::default());
        Self { number, info, id, context }
    }

    /// The device's OpenCL context, made on first use. Threads that ask meanwhile wait for it.
    pub fn context(&self) -> Result<opencl::Context> {
        let id = self.id.ok_or(Error::no_device("the built-in device has no OpenCL"))?;
        let slot = self.context.lock().ignore_poison().clone();
        let mut slot = slot.lock().ignore_poison();
        match &*slot {
            Some(context) => Ok(context.clone()),
            None => Ok(slot.insert(opencl::Context::new(id, &self.info)?).clone()),
        }
    }

    /// Forgets the context after a failure, so that the next use starts afresh.
    pub fn reset(&self) {
        let stale = std::mem::take(&mut *self.context.lock().ignore_poison());
        drop(stale);
    }
}

impl Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            Some(number) if self.id.is_some() => write!(f, "device {number} ({})", self.info.name),
            _ => write!(f, "the {}", self.info.name),
        }
    }
}
