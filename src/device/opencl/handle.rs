//! References to a driver's objects, and its error codes.

use std::ffi::c_void;

use opencl3::command_queue::{create_command_queue, release_command_queue};
use opencl3::error_codes::{self as codes, error_text};

use crate::{Error, Result};

/// The driver's name for a device, valid as long as the process.
#[derive(Clone, Copy)]
pub(in crate::device) struct DeviceId(pub(super) *mut c_void);

// SAFETY: a device id is a plain name that any thread may use.
unsafe impl Send for DeviceId {}
// SAFETY: as above.
unsafe impl Sync for DeviceId {}

/// Says which call failed, and marks the failures that a smaller size may cure.
pub(super) fn checked<T>(call: &str, outcome: Result<T, i32>) -> Result<T> {
    outcome.map_err(|code| {
        let message = format!("OpenCL failed {call}: {}", error_text(code));
        match code {
            codes::CL_MEM_OBJECT_ALLOCATION_FAILURE
            | codes::CL_OUT_OF_RESOURCES
            | codes::CL_OUT_OF_HOST_MEMORY
            | codes::CL_INVALID_BUFFER_SIZE
            | codes::CL_INVALID_WORK_GROUP_SIZE
            | codes::CL_INVALID_WORK_ITEM_SIZE => Error::too_large(message),
            _ => Error::no_device(message),
        }
    })
}

type Release = unsafe fn(*mut c_void) -> Result<(), i32>;

/// One reference to a driver object.
pub(super) struct Handle {
    pub raw: *mut c_void,
    release: Release,
}

// SAFETY: OpenCL objects belong to no thread.
unsafe impl Send for Handle {}
// SAFETY: every call is thread-safe but setting a kernel's arguments, which takes `&mut Kernel`.
unsafe impl Sync for Handle {}

impl Handle {
    /// Owns the object that `call` made. `release` must be the function for its type.
    pub fn new(call: &str, made: Result<*mut c_void, i32>, release: Release) -> Result<Self> {
        checked(call, made).map(|raw| Self { raw, release })
    }

    /// A new in-order queue. `context` must be the device's.
    pub fn new_queue(context: &Handle, device: DeviceId) -> Result<Self> {
        // SAFETY: the driver refuses a device that is not the context's.
        let made = unsafe { create_command_queue(context.raw, device.0, 0) };
        Self::new("to make a queue", made, release_command_queue)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: this is the one release of the reference. Nothing can be done if it fails.
        let _ = unsafe { (self.release)(self.raw) };
    }
}
