//! The state that the devices' threads share: the queued jobs, which device holds which units,
//! and which devices and kernels can be used.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::audit::Auditor;
use super::event::{Event, FAILURE_LOG, Fault};
use super::job::{Job, size_of_units};
use crate::config::Settings;
use crate::device::Device;
use crate::store::{Candidate, Progress, UnitSet};
use crate::sync::IgnorePoison;
use crate::{Error, ErrorKind, Result};

/// A failed device is tried again after this long, and twice as long after each further failure.
const FIRST_RETRY_DELAY: Duration = Duration::from_secs(5);
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(600);

/// A workload's name and the name of one of its variants.
pub type KernelName = (&'static str, &'static str);

pub struct WorkQueue {
    pub devices: Vec<Arc<Device>>,
    pub settings: Settings,
    state: Mutex<QueueState>,
    /// Wakes the workers.
    pub work_changed: Condvar,
    /// Wakes whoever waits for an event.
    pub event_ready: Condvar,
}

pub struct QueueState {
    /// In the order in which devices take them.
    pub jobs: Vec<QueuedJob>,
    /// One for each device.
    pub slots: Vec<DeviceSlot>,
    /// The kernels that have been barred, in order.
    pub faults: Vec<Fault>,
    pub is_closed: bool,
    pub last_supervised: Instant,
    next_id: u64,
}

pub struct QueuedJob {
    pub id: u64,
    pub job: Arc<dyn Job>,
    /// The candidates that were queued.
    pub size: f64,
    /// The candidates answered for, audited or not.
    pub tried: f64,
    /// The units that wait for a device.
    pub open: UnitSet,
    /// For each device, the units that it has taken and that have not passed the audit yet.
    pub held: Vec<UnitSet>,
    /// The audited units with their origins, those of earlier runs included. It holds no hits.
    pub audited: Progress,
    /// For each device, why it will not do this job, if it will not.
    pub refusals: Vec<Option<Error>>,
    /// The hits already sent from units that are not audited yet, and so may be done again.
    pub sent_hits: BTreeSet<Candidate>,
    pub events: VecDeque<Event>,
    /// How many hits `events` holds.
    pub unread_hits: usize,
}

/// What is known of a device, over all the workers that have driven it.
#[derive(Default)]
pub struct DeviceSlot {
    /// Counts the device's workers. One with an older number has been abandoned.
    pub generation: u64,
    pub has_worker: bool,
    /// How long the worker has for its next heartbeat, or `None` while it has no work.
    pub time_left: Option<Duration>,
    /// Why and when the last worker failed, until the device is tried again.
    pub failure: Option<(Error, Instant)>,
    pub retry_delay: Duration,
    pub auditors: HashMap<KernelName, Auditor>,
    /// The kernels that have given a wrong answer here.
    pub barred: HashMap<KernelName, Error>,
    /// The candidates answered for, in all jobs.
    pub tried: f64,
}

impl WorkQueue {
    pub fn new(devices: Vec<Arc<Device>>, settings: Settings) -> Self {
        let state = Mutex::new(QueueState {
            jobs: Vec::new(),
            slots: devices.iter().map(|_| DeviceSlot::default()).collect(),
            faults: Vec::new(),
            is_closed: false,
            last_supervised: Instant::now(),
            next_id: 0,
        });
        Self { devices, settings, state, work_changed: Condvar::new(), event_ready: Condvar::new() }
    }

    pub fn lock(&self) -> MutexGuard<'_, QueueState> {
        self.state.lock().ignore_poison()
    }

    /// Queues some units of a job, and returns its id.
    pub fn push(&self, job: Arc<dyn Job>, open: UnitSet, audited: Progress) -> u64 {
        let size = size_of_units(&*job, &open);
        let mut state = self.lock();
        state.next_id += 1;
        let id = state.next_id;
        let mut queued = QueuedJob {
            id,
            job,
            size,
            tried: 0.0,
            open,
            held: vec![UnitSet::default(); self.devices.len()],
            audited,
            refusals: vec![None; self.devices.len()],
            sent_hits: BTreeSet::new(),
            events: VecDeque::new(),
            unread_hits: 0,
        };
        state.faults.iter().for_each(|fault| queued.retract(fault));
        state.jobs.push(queued);
        self.work_changed.notify_all();
        id
    }

    pub fn move_to_front(&self, id: u64) {
        self.lock().jobs.sort_by_key(|queued| queued.id != id);
        self.work_changed.notify_all();
    }

    pub fn withdraw(&self, id: u64) {
        self.lock().jobs.retain(|queued| queued.id != id);
        self.work_changed.notify_all();
    }

    pub fn close(&self) {
        self.lock().is_closed = true;
        self.work_changed.notify_all();
    }

    pub fn next_event(&self, id: u64, deadline: Instant) -> Result<Option<Event>> {
        let mut state = self.lock();
        loop {
            let QueueState { jobs, slots, is_closed, .. } = &mut *state;
            let queued = jobs.iter_mut().find(|queued| queued.id == id && !*is_closed);
            let queued = queued.ok_or(Error::other("the scheduler has stopped"))?;
            if let Some(event) = queued.events.pop_front() {
                if let Event::Hits(hits) = &event {
                    queued.unread_hits -= hits.len();
                    self.work_changed.notify_all();
                }
                return Ok(Some(event));
            }
            if queued.open.is_empty() && queued.held.iter().all(UnitSet::is_empty) {
                return Ok(Some(Event::Finished));
            }
            if let Some(error) = queued.why_no_device(slots) {
                return Err(error);
            }
            let Some(patience) = deadline.checked_duration_since(Instant::now()) else {
                return Ok(None);
            };
            state = self.event_ready.wait_timeout(state, patience).ignore_poison().0;
        }
    }

    /// Abandons a device's worker, and queues its units again.
    pub fn fail(&self, state: &mut QueueState, index: usize, error: Error) {
        let error = error.within(&self.devices[index]);
        state.release(index);
        let others_work = state.slots.iter().filter(|slot| slot.failure.is_none()).count() > 1;
        let slot = &mut state.slots[index];
        slot.retry_delay = (2 * slot.retry_delay).clamp(FIRST_RETRY_DELAY, LONGEST_RETRY_DELAY);
        if others_work {
            let delay = humantime::format_duration(slot.retry_delay);
            log::warn!(target: FAILURE_LOG, "{error}; its work goes to the others, and it is tried again in {delay}");
        }
        slot.generation += 1;
        slot.has_worker = false;
        slot.time_left = None;
        slot.failure = Some((error, Instant::now()));
        self.work_changed.notify_all();
        self.event_ready.notify_all();
    }
}

impl QueueState {
    pub fn job(&mut self, id: u64) -> Option<&mut QueuedJob> {
        self.jobs.iter_mut().find(|queued| queued.id == id)
    }

    /// Queues again all the units that a device holds, finished or not.
    pub fn release(&mut self, slot: usize) {
        for queued in &mut self.jobs {
            queued.open.add(&std::mem::take(&mut queued.held[slot]));
        }
    }
}

impl QueuedJob {
    /// Queues again all that a barred kernel has done of this job, and tells the job's owner.
    pub fn retract(&mut self, Fault { workload, origin, .. }: &Fault) {
        if workload == self.job.workload() {
            let units = self.audited.retract(origin);
            self.size += size_of_units(&*self.job, &units);
            self.open.add(&units);
            self.events.push_back(Event::Barred(origin.clone()));
        }
    }

    /// The gravest of the devices' reasons, if none of them can go on with this job.
    fn why_no_device(&self, slots: &[DeviceSlot]) -> Option<Error> {
        let reasons = self.refusals.iter().zip(slots).map(|(refusal, slot)| {
            refusal.as_ref().or(slot.failure.as_ref().map(|(error, _)| error))
        });
        let reasons: Vec<_> = reasons.collect::<Option<_>>()?;
        let gravity = |error: &&Error| {
            (error.kind == ErrorKind::WrongAnswer, error.kind == ErrorKind::BadInput)
        };
        reasons.into_iter().max_by_key(gravity).cloned()
    }
}
