//! Abandons the workers of hung devices, and starts a worker for each device that is due one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::executor::no_answer;
use super::handle::WorkerHandle;
use super::queue::WorkQueue;
use super::worker;
use crate::Error;
use crate::device::DeviceKind;

/// The most time that counts against a device between two rounds, which come every 50 ms or so. A
/// longer gap means that the whole process stood still, as after Ctrl-Z.
const LONGEST_STEP: Duration = Duration::from_millis(200);

/// One round over the devices.
pub fn supervise(queue: &Arc<WorkQueue>) {
    let mut state = queue.lock();
    let step = state.last_supervised.elapsed().min(LONGEST_STEP);
    state.last_supervised = Instant::now();
    for (index, device) in queue.devices.iter().enumerate() {
        let slot = &mut state.slots[index];
        slot.time_left = slot.time_left.map(|left| left.saturating_sub(step));
        if slot.time_left == Some(Duration::ZERO) && device.info.kind != DeviceKind::Host {
            queue.fail(&mut state, index, no_answer(queue.settings.hang_deadline));
        } else if !slot.has_worker
            && slot.failure.as_ref().is_none_or(|(_, at)| at.elapsed() >= slot.retry_delay)
        {
            let is_retry = slot.failure.take().is_some();
            slot.has_worker = true;
            let handle = WorkerHandle::new(queue.clone(), index, slot.generation);
            let thread = std::thread::Builder::new().name(format!("device {index}"));
            if let Err(cause) = thread.spawn(move || worker::serve(&handle, is_retry)) {
                queue.fail(&mut state, index, Error::no_device(cause));
            }
        }
    }
}
