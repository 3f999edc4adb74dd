//! Arrays in device memory.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::null_mut;

use bytemuck::Pod;
use opencl3::memory::{CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE, create_buffer, release_mem_object};

use super::context::Context;
use super::handle::Handle;
use crate::{Error, Result};

/// An array of `T` on the device. The driver keeps it until queued commands are done with it.
pub struct Buffer<T> {
    pub(super) handle: Handle,
    capacity: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// Room for `capacity` elements, not initialised.
    pub fn new(context: &Context, capacity: usize) -> Result<Self> {
        // SAFETY: no host memory is involved.
        unsafe { Self::create(context, 0, capacity.max(1), null_mut()) }
    }

    /// A copy of `data`, made before this returns.
    pub fn from_slice(context: &Context, data: &[T]) -> Result<Self> {
        if data.is_empty() {
            return Self::new(context, 0);
        }
        let host = data.as_ptr().cast_mut().cast();
        // SAFETY: the driver only reads `data`, and only during the call.
        unsafe { Self::create(context, CL_MEM_COPY_HOST_PTR, data.len(), host) }
    }

    /// How many elements fit.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// # Safety
    /// `host` must be what `flags` asks for.
    unsafe fn create(
        context: &Context,
        flags: u64,
        capacity: usize,
        host: *mut c_void,
    ) -> Result<Self> {
        let bytes = capacity * size_of::<T>();
        // Some drivers grant more than their own limit, and fail only when the buffer is used.
        if bytes as u64 > context.info().largest_buffer {
            return Err(Error::too_large(format_args!(
                "a buffer of {bytes} bytes is more than the device allows"
            )));
        }
        // SAFETY: the caller vouches for `host`.
        let made =
            unsafe { create_buffer(context.handle().raw, CL_MEM_READ_WRITE | flags, bytes, host) };
        let handle = Handle::new("to allocate memory", made, release_mem_object)?;
        Ok(Self { handle, capacity, element: PhantomData })
    }
}
