//! One device's context, which owns its programs, buffers and queues.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use opencl3::command_queue::enqueue_write_buffer;
use opencl3::context::context::{create_context, release_context};
use opencl3::event::{release_event, wait_for_events};

use super::cache::ProgramCache;
use super::handle::{DeviceId, Handle, checked};
use super::staging::{PinnedBlock, StagingPool};
use crate::Result;
use crate::device::info::DeviceInfo;

/// An open device. Clones share it.
#[derive(Clone)]
pub struct Context(Arc<Shared>);

struct Shared {
    staging: StagingPool,
    programs: ProgramCache,
    /// For calls that block, which in any other queue would wait for its kernels.
    blocking_queue: Handle,
    handle: Handle,
    device: DeviceId,
    info: DeviceInfo,
}

impl Context {
    pub(in crate::device) fn new(device: DeviceId, info: &DeviceInfo) -> Result<Self> {
        let made = create_context(&[device.0], null(), None, null_mut());
        let handle = Handle::new("to open the device", made, release_context)?;
        Ok(Self(Arc::new(Shared {
            staging: StagingPool::default(),
            programs: ProgramCache::default(),
            blocking_queue: Handle::new_queue(&handle, device)?,
            handle,
            device,
            info: info.clone(),
        })))
    }

    /// The device's description.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    pub(super) fn handle(&self) -> &Handle {
        &self.0.handle
    }

    pub(super) fn device(&self) -> DeviceId {
        self.0.device
    }

    pub(super) fn programs(&self) -> &ProgramCache {
        &self.0.programs
    }

    /// An idle block of pinned memory, of at least `bytes`.
    pub(super) fn take_block(&self, bytes: usize) -> Result<PinnedBlock> {
        self.0.staging.take(self.handle(), &self.0.blocking_queue, bytes)
    }

    /// Copies bytes to the start of a buffer that no queue uses yet, and waits until they are there.
    pub(super) fn write_now(&self, buffer: &Handle, bytes: &[u8]) -> Result<()> {
        let (queue, host) = (self.0.blocking_queue.raw, bytes.as_ptr().cast());
        // SAFETY: the call blocks until it has read the bytes, and checks the buffer's size.
        let queued =
            unsafe { enqueue_write_buffer(queue, buffer.raw, 1, 0, bytes.len(), host, 0, null()) };
        let event = Handle::new("to send data", queued, release_event)?;
        checked("to send data", wait_for_events(&[event.raw]))
    }

    /// Takes a block back, though its transfer may still run.
    pub(super) fn give_back(&self, block: PinnedBlock) {
        self.0.staging.give_back(block);
    }
}
