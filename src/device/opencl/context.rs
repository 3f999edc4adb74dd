//! One device's context, which owns its programs, buffers and queues.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use opencl3::context::context::{create_context, release_context};

use super::cache::ProgramCache;
use super::handle::{DeviceId, Handle};
use super::staging::{Block, StagingPool};
use crate::Result;
use crate::device::info::DeviceInfo;

/// An open device. Clones share it.
#[derive(Clone)]
pub struct Context(Arc<Shared>);

struct Shared {
    staging: StagingPool,
    programs: ProgramCache,
    handle: Handle,
    device: DeviceId,
    info: DeviceInfo,
}

impl Context {
    pub(in crate::device) fn new(device: DeviceId, info: &DeviceInfo) -> Result<Self> {
        let made = create_context(&[device.0], null(), None, null_mut());
        Ok(Self(Arc::new(Shared {
            staging: StagingPool::default(),
            programs: ProgramCache::default(),
            handle: Handle::new("to open the device", made, release_context)?,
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
    pub(super) fn take_block(&self, bytes: usize) -> Result<Block> {
        self.0.staging.take(self.handle(), self.device(), bytes)
    }

    /// Takes a block back, though its transfer may still run.
    pub(super) fn give_back(&self, block: Block) {
        self.0.staging.give_back(block);
    }
}
