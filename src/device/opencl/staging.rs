//! Pinned host memory for transfers. From ordinary memory, NVIDIA's driver makes a transfer wait,
//! spinning, for all the work queued before it.

use std::ptr::{null, null_mut};
use std::sync::Mutex;

use opencl3::command_queue::enqueue_map_buffer;
use opencl3::event::{
    CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, get_event_info, release_event,
};
use opencl3::memory::{
    CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, create_buffer, release_mem_object,
};

use super::handle::{Handle, checked};
use crate::Result;
use crate::sync::IgnorePoison;

/// Small transfers share one size, so that any idle block serves.
const SMALLEST_BLOCK: usize = 1 << 17;

/// A mapped block, and the last transfer that used it.
pub(super) struct PinnedBlock {
    buffer: Option<Handle>,
    pub host: *mut u8,
    size: usize,
    pub transfer: Option<Handle>,
}

// SAFETY: the block is the only owner of the mapped memory.
unsafe impl Send for PinnedBlock {}

impl PinnedBlock {
    /// Whether the driver is done with the memory; an error if the transfer failed.
    pub fn is_idle(&self) -> Result<bool> {
        let Some(event) = &self.transfer else {
            return Ok(true);
        };
        let asked = get_event_info(event.raw, CL_EVENT_COMMAND_EXECUTION_STATUS);
        let status = checked("to report on its work", asked)?.to_int();
        checked("in its work", if status < 0 { Err(status) } else { Ok(status == CL_COMPLETE) })
    }
}

impl Drop for PinnedBlock {
    fn drop(&mut self) {
        // A transfer may still write here, and a hung device must not be waited for.
        if self.is_idle() != Ok(true) {
            std::mem::forget(self.buffer.take());
        }
    }
}

/// The blocks of one context that no caller holds.
#[derive(Default)]
pub(super) struct StagingPool {
    blocks: Mutex<Vec<PinnedBlock>>,
}

impl StagingPool {
    /// An idle block of at least `bytes`. A new one is mapped through `queue`.
    pub fn take(&self, context: &Handle, queue: &Handle, bytes: usize) -> Result<PinnedBlock> {
        let size = bytes.next_power_of_two().max(SMALLEST_BLOCK);
        let mut blocks = self.blocks.lock().ignore_poison();
        let fits = |block: &PinnedBlock| block.size == size && block.is_idle() == Ok(true);
        match blocks.iter().position(fits) {
            Some(at) => Ok(blocks.remove(at)),
            None => Self::map_new(context, queue, size),
        }
    }

    pub fn give_back(&self, block: PinnedBlock) {
        self.blocks.lock().ignore_poison().push(block);
    }

    fn map_new(context: &Handle, queue: &Handle, size: usize) -> Result<PinnedBlock> {
        // SAFETY: with this flag the driver supplies the host memory.
        let made = unsafe { create_buffer(context.raw, CL_MEM_ALLOC_HOST_PTR, size, null_mut()) };
        let buffer = Handle::new("to allocate pinned memory", made, release_mem_object)?;
        let (mut host, access) = (null_mut(), CL_MAP_READ | CL_MAP_WRITE);
        // SAFETY: the call blocks and maps the whole buffer, which no kernel ever uses.
        let mapped = unsafe {
            let (queue, buffer) = (queue.raw, buffer.raw);
            enqueue_map_buffer(queue, buffer, 1, access, 0, size, &mut host, 0, null())
        };
        Handle::new("to map memory", mapped, release_event)?;
        Ok(PinnedBlock { buffer: Some(buffer), host: host.cast(), size, transfer: None })
    }
}
