//! Arrays in device memory.

use std::marker::PhantomData;
use std::ptr::null_mut;

use bytemuck::Pod;
use opencl3::memory::{CL_MEM_READ_WRITE, create_buffer, release_mem_object};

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
        let capacity = capacity.max(1);
        let bytes = capacity * size_of::<T>();
        // Some drivers grant more than their own limit, and fail only when the buffer is used.
        if bytes as u64 > context.info().largest_buffer {
            return Err(Error::too_large(format_args!(
                "a buffer of {bytes} bytes is more than the device allows"
            )));
        }
        // SAFETY: no host memory is involved.
        let made =
            unsafe { create_buffer(context.handle().raw, CL_MEM_READ_WRITE, bytes, null_mut()) };
        let handle = Handle::new("to allocate memory", made, release_mem_object)?;
        Ok(Self { handle, capacity, element: PhantomData })
    }

    /// A copy of `data`, made before this returns. It is written and not given at the buffer's
    /// creation, for which NVIDIA's driver makes a slow second copy on the host.
    pub fn from_slice(context: &Context, data: &[T]) -> Result<Self> {
        let buffer = Self::new(context, data.len())?;
        if !data.is_empty() {
            context.write_now(&buffer.handle, bytemuck::cast_slice(data))?;
        }
        Ok(buffer)
    }

    /// How many elements fit.
    pub fn capacity(&self) -> usize {
        self.capacity
    }
}
