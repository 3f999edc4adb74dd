//! An in-order command queue. Only [`Download::wait`] waits for the device.

use std::marker::PhantomData;
use std::ptr::null;
use std::time::{Duration, Instant};

use bytemuck::Pod;
use opencl3::command_queue::{
    enqueue_fill_buffer, enqueue_nd_range_kernel, enqueue_read_buffer, enqueue_write_buffer, flush,
};
use opencl3::event::{release_event, wait_for_events};

use super::buffer::Buffer;
use super::context::Context;
use super::handle::{Handle, checked};
use super::kernel::{Argument, Kernel};
use super::staging::PinnedBlock;
use crate::Result;
use crate::config::WaitMode;

/// Sleeps grow from the first to the last: tiny jobs end promptly, and long ones wake seldom.
const SHORTEST_SLEEP: Duration = Duration::from_micros(50);
const LONGEST_SLEEP: Duration = Duration::from_millis(2);

/// Commands that run on the device one after another.
pub struct Queue {
    handle: Handle,
    context: Context,
    wait: WaitMode,
}

impl Queue {
    pub(super) fn new(context: &Context, wait: WaitMode) -> Result<Self> {
        let handle = Handle::new_queue(context.handle(), context.device())?;
        Ok(Self { handle, context: context.clone(), wait })
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Runs `groups` groups of `group_size` work items. Neither may be 0.
    pub fn launch(
        &self,
        kernel: &mut Kernel,
        groups: usize,
        group_size: usize,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let (queue, kernel, items) =
            (self.handle.raw, kernel.bind(arguments)?, groups * group_size);
        // SAFETY: the sizes are read during the call. Kernels are trusted to keep to their buffers.
        let queued = unsafe {
            enqueue_nd_range_kernel(queue, kernel, 1, null(), &items, &group_size, 0, null())
        };
        Handle::new("to launch a kernel", queued, release_event).map(drop)
    }

    /// Sets a whole buffer to zero.
    pub fn clear(&self, buffer: &Buffer<u32>) -> Result<()> {
        let (queue, raw, bytes) = (self.handle.raw, buffer.handle.raw, 4 * buffer.capacity());
        let zero = std::ptr::from_ref(&0u32).cast();
        // SAFETY: the pattern is copied during the call, and the range is the buffer's.
        let queued = unsafe { enqueue_fill_buffer(queue, raw, zero, 4, 0, bytes, 0, null()) };
        Handle::new("to clear memory", queued, release_event).map(drop)
    }

    /// Copies `data` to the start of a buffer.
    pub fn write<T: Pod>(&self, buffer: &Buffer<T>, data: &[T]) -> Result<()> {
        self.write_with(buffer, data.len(), |room| room.copy_from_slice(data))
    }

    /// Sends `len` elements to the start of a buffer. `fill` must set every one.
    pub fn write_with<T: Pod>(
        &self,
        buffer: &Buffer<T>,
        len: usize,
        fill: impl FnOnce(&mut [T]),
    ) -> Result<()> {
        let bytes = len * size_of::<T>();
        if bytes == 0 {
            return Ok(());
        }
        let mut block = self.context.take_block(bytes)?;
        // SAFETY: the block is idle, ours alone and at least this long.
        fill(bytemuck::cast_slice_mut(unsafe {
            std::slice::from_raw_parts_mut(block.host, bytes)
        }));
        let (queue, raw, host) = (self.handle.raw, buffer.handle.raw, block.host.cast());
        // SAFETY: the pool keeps the block untouched until the transfer ends.
        let queued = unsafe { enqueue_write_buffer(queue, raw, 0, 0, bytes, host, 0, null()) };
        block.transfer = Some(Handle::new("to send data", queued, release_event)?);
        self.context.give_back(block);
        Ok(())
    }

    /// Starts to fetch a buffer's first `len` elements, and sets the queue going.
    pub fn read<T: Pod>(&self, buffer: &Buffer<T>, len: usize) -> Result<Download<T>> {
        let bytes = len * size_of::<T>();
        let mut block = self.context.take_block(bytes)?;
        let (queue, raw, host) = (self.handle.raw, buffer.handle.raw, block.host.cast());
        // SAFETY: the block is long enough, and is neither read nor freed until the transfer ends.
        let queued = unsafe { enqueue_read_buffer(queue, raw, 0, 0, bytes, host, 0, null()) };
        block.transfer = Some(Handle::new("to fetch data", queued, release_event)?);
        self.flush()?;
        let (context, wait) = (self.context.clone(), self.wait);
        Ok(Download { block: Some(block), bytes, context, wait, element: PhantomData })
    }

    /// Hands the queued commands to the device.
    pub fn flush(&self) -> Result<()> {
        checked("to start its work", flush(self.handle.raw))
    }
}

/// Data on its way from the device.
pub struct Download<T> {
    block: Option<PinnedBlock>,
    bytes: usize,
    context: Context,
    wait: WaitMode,
    element: PhantomData<T>,
}

impl<T: Pod> Download<T> {
    /// The data, or `None` if `patience` ran out first. The driver's own wait has no time limit.
    pub fn wait(&self, patience: Duration) -> Result<Option<&[T]>> {
        let block = self.block.as_ref().expect("the block stays until the drop");
        let (began, mut sleep) = (Instant::now(), SHORTEST_SLEEP);
        while !block.is_idle()? {
            if began.elapsed() >= patience {
                return Ok(None);
            }
            match (self.wait, &block.transfer) {
                (WaitMode::Driver, Some(event)) => {
                    checked("in its work", wait_for_events(&[event.raw]))?;
                }
                (WaitMode::Spin, _) => std::hint::spin_loop(),
                _ => {
                    std::thread::sleep(sleep);
                    sleep = LONGEST_SLEEP.min(sleep * 3 / 2);
                }
            }
        }
        // SAFETY: the transfer has filled this many bytes and ended.
        let bytes = unsafe { std::slice::from_raw_parts(block.host, self.bytes) };
        Ok(Some(bytemuck::cast_slice(bytes)))
    }
}

impl<T> Drop for Download<T> {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            self.context.give_back(block);
        }
    }
}
