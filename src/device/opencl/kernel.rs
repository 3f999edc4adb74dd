//! A program's entry points, and their arguments.

use std::ffi::c_void;

use bytemuck::Pod;
use opencl3::kernel::set_kernel_arg;

use super::buffer::Buffer;
use super::handle::{Handle, checked};
use crate::Result;

/// An entry point of a program.
pub struct Kernel(pub(super) Handle);

impl Kernel {
    pub(super) fn bind(&mut self, arguments: &[&dyn Argument]) -> Result<*mut c_void> {
        for (index, argument) in (0..).zip(arguments) {
            let bytes = argument.bytes();
            // SAFETY: the driver checks the size and copies the bytes during the call.
            let set =
                unsafe { set_kernel_arg(self.0.raw, index, bytes.len(), bytes.as_ptr().cast()) };
            checked("to set a kernel's argument", set)?;
        }
        Ok(self.0.raw)
    }
}

/// What a kernel can take: a [`Buffer`], or plain data laid out as the kernel declares it.
pub trait Argument {
    /// The bytes that the driver gets.
    fn bytes(&self) -> &[u8];
}

impl<T: Pod> Argument for T {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }
}

impl<T> Argument for Buffer<T> {
    fn bytes(&self) -> &[u8] {
        let handle = std::ptr::from_ref(&self.handle.raw);
        // SAFETY: these are the bytes of the handle, which lives as long as `self`.
        unsafe { std::slice::from_raw_parts(handle.cast(), size_of::<*mut c_void>()) }
    }
}
