//! A worker's only access to the queue. Once the worker has been abandoned every call does nothing,
//! so a thread that wakes from a hung driver cannot touch units that others have taken over.

use std::collections::BTreeSet;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use super::audit::NearMisses;
use super::event::{Event, Fault};
use super::job::{Batch, Job, Span};
use super::queue::{KernelName, QueueState, QueuedJob, WorkQueue};
use crate::config::Settings;
use crate::device::Device;
use crate::store::{Candidate, Origin, UnitSet};
use crate::sync::IgnorePoison;
use crate::{Error, Result};

/// A job gets no more work while this many of its hits wait to be read, which bounds memory.
const MOST_UNREAD_HITS: usize = 16_384;

/// The earliest job that has units for a device.
pub struct NextJob {
    pub id: u64,
    pub job: Arc<dyn Job>,
    /// The candidates that were queued.
    pub size: f64,
    /// Whether other devices may take some of them.
    pub is_shared: bool,
    /// Whether the job's owner must read its hits before more units are taken.
    pub is_blocked: bool,
}

pub struct WorkerHandle {
    queue: Arc<WorkQueue>,
    slot: usize,
    generation: u64,
}

impl WorkerHandle {
    pub fn new(queue: Arc<WorkQueue>, slot: usize, generation: u64) -> Self {
        Self { queue, slot, generation }
    }

    pub fn device(&self) -> &Device {
        &self.queue.devices[self.slot]
    }

    pub fn settings(&self) -> &Settings {
        &self.queue.settings
    }

    fn state(&self) -> Option<MutexGuard<'_, QueueState>> {
        let state = self.queue.lock();
        (!state.is_closed && state.slots[self.slot].generation == self.generation).then_some(state)
    }

    fn with_job<T>(&self, id: u64, act: impl FnOnce(&mut QueuedJob) -> T) -> Option<T> {
        self.state()?.job(id).map(act)
    }

    /// Whether the worker is still wanted.
    pub fn is_current(&self) -> bool {
        self.state().is_some()
    }

    /// Shows that the device is alive. The next heartbeat is due within the hang deadline, and
    /// `extra` for a wait that is not the device's fault.
    pub fn heartbeat(&self, extra: Duration) {
        if let Some(mut state) = self.state() {
            let time_left = self.settings().hang_deadline.saturating_add(extra);
            state.slots[self.slot].time_left = Some(time_left);
        }
    }

    /// Sleeps, with no deadline running, unless the next job has changed since the worker saw it.
    pub fn wait_for_work(&self, seen: Option<&NextJob>) {
        let outline = |next: &NextJob| (next.id, next.is_blocked);
        if let Some(mut state) = self.state()
            && self.next_job_in(&state).as_ref().map(outline) == seen.map(outline)
        {
            state.slots[self.slot].time_left = None;
            drop(self.queue.work_changed.wait(state).ignore_poison());
        }
        self.heartbeat(Duration::ZERO);
    }

    pub fn next_job(&self) -> Option<NextJob> {
        self.next_job_in(&*self.state()?)
    }

    fn next_job_in(&self, state: &QueueState) -> Option<NextJob> {
        let has_units =
            |queued: &&QueuedJob| !queued.open.is_empty() && queued.refusals[self.slot].is_none();
        state.jobs.iter().find(has_units).map(|queued| NextJob {
            id: queued.id,
            job: queued.job.clone(),
            size: queued.size,
            is_shared: state.slots.len() > 1,
            is_blocked: queued.unread_hits >= MOST_UNREAD_HITS,
        })
    }

    /// Whether a job has not been withdrawn.
    pub fn is_queued(&self, id: u64) -> bool {
        self.with_job(id, |_| ()).is_some()
    }

    /// Takes a job's first open units until they hold `wanted` candidates, each as a whole span.
    pub fn take_units(&self, id: u64, wanted: u64) -> Vec<Span> {
        let take = |queued: &mut QueuedJob| {
            let (mut spans, mut total) = (Vec::new(), 0);
            for unit in queued.open.iter().take(Batch::MOST_SPANS) {
                if total >= wanted {
                    break;
                }
                let count = queued.job.unit_size(unit);
                spans.push(Span { unit, first: 0, count });
                total += count;
            }
            let units = spans.iter().map(|span| span.unit..span.unit + 1).collect();
            queued.open.subtract(&units);
            queued.held[self.slot].add(&units);
            spans
        };
        self.with_job(id, take).unwrap_or_default()
    }

    /// Counts the candidates of an answered batch, and passes on its verified hits.
    pub fn report_batch(&self, id: u64, tried: u64, mut hits: Vec<Candidate>) {
        let Some(mut state) = self.state() else { return };
        state.slots[self.slot].tried += tried as f64;
        let Some(queued) = state.job(id) else { return };
        queued.tried += tried as f64;
        hits.retain(|&hit| queued.sent_hits.insert(hit));
        if !hits.is_empty() {
            queued.unread_hits += hits.len();
            queued.events.push_back(Event::Hits(hits));
            self.queue.event_ready.notify_all();
        }
    }

    /// Adds a window of a job to the kernel's audit on this device, and fails if the audit does.
    pub fn audit(&self, kernel: KernelName, job: &dyn Job, window: NearMisses) -> Result<()> {
        let job = job.key(None).hash();
        self.state().map_or(Ok(()), |mut state| {
            state.slots[self.slot].auditors.entry(kernel).or_default().close_window(job, window)
        })
    }

    /// Whether a kernel has passed the audit on this device with a window's worth of near misses.
    pub fn is_proven(&self, kernel: KernelName) -> bool {
        let state = self.state();
        let auditor = state.as_ref().and_then(|state| state.slots[self.slot].auditors.get(&kernel));
        auditor.is_some_and(|auditor| auditor.is_proven)
    }

    /// Counts as finished the units of a window that has passed the audit.
    pub fn commit(&self, id: u64, units: UnitSet, origin: &Origin) {
        let Some(mut state) = self.state().filter(|_| !units.is_empty()) else { return };
        state.slots[self.slot].retry_delay = Duration::ZERO;
        if let Some(queued) = state.job(id) {
            queued.held[self.slot].subtract(&units);
            queued.audited.add(&units, origin);
            queued.sent_hits.retain(|hit| !units.contains(hit.unit));
            queued.events.push_back(Event::Audited { units, origin: origin.clone() });
            self.queue.event_ready.notify_all();
        }
    }

    /// Bars a kernel from this device for as long as the scheduler lives. The units that the device
    /// holds are queued again, and so is all that the kernel has done here in any queued job.
    pub fn bar(&self, kernel: KernelName, origin: Origin, error: Error) {
        let Some(mut state) = self.state() else { return };
        let auditor = state.slots[self.slot].auditors.remove(&kernel).unwrap_or_default();
        let fault = Fault { workload: kernel.0.into(), origin, pooled_jobs: auditor.pooled_jobs };
        state.release(self.slot);
        state.jobs.iter_mut().for_each(|queued| queued.retract(&fault));
        state.faults.push(fault);
        state.slots[self.slot].barred.insert(kernel, error);
        self.queue.work_changed.notify_all();
        self.queue.event_ready.notify_all();
    }

    /// The wrong answer for which a kernel is barred from this device, if it is.
    pub fn why_barred(&self, kernel: KernelName) -> Option<Error> {
        self.state()?.slots[self.slot].barred.get(&kernel).cloned()
    }

    /// The origins whose work on a job was retracted, in this run or an earlier one.
    pub fn barred_from(&self, id: u64) -> BTreeSet<Origin> {
        self.with_job(id, |queued| queued.audited.barred.clone()).unwrap_or_default()
    }

    /// Leaves a job to the other devices.
    pub fn refuse(&self, id: u64, error: Error) {
        let error = error.within(self.device());
        self.with_job(id, |queued| {
            if queued.refusals.iter().filter(|refusal| refusal.is_none()).count() > 1 {
                log::warn!("{error}; the other devices carry on");
            }
            queued.refusals[self.slot] = Some(error);
        });
        self.queue.event_ready.notify_all();
    }

    /// Reports that the device has failed, which abandons this worker.
    pub fn report_failure(&self, error: Error) {
        if let Some(mut state) = self.state() {
            self.queue.fail(&mut state, self.slot, error);
        }
    }
}
