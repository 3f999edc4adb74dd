//! The scheduler as its callers see it: they queue jobs, and read each job's events.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::event::{Event, Fault};
use super::job::Job;
use super::queue::WorkQueue;
use super::supervisor::supervise;
use crate::config::Settings;
use crate::device::{Device, Reservation};
use crate::registry::Registry;
use crate::store::{Progress, UnitSet};
use crate::{ErrorKind, Result};

/// The devices at work. Dropping it tells their threads to end, and does not wait for them.
pub struct Scheduler {
    queue: Arc<WorkQueue>,
    _reservations: Vec<Reservation>,
}

impl Scheduler {
    /// Starts a thread for each device that no other process holds.
    pub fn start(devices: &[Arc<Device>], settings: &Settings) -> Result<Self> {
        let (mut free, mut reservations, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
        for device in devices {
            match Reservation::take(device, settings.exclusive) {
                Ok(reservation) => {
                    reservations.push(reservation);
                    free.push(device.clone());
                }
                Err(error) if error.kind == ErrorKind::NoDevice => refusals.push(error),
                Err(error) => return Err(error),
            }
        }
        let fatal = refusals.pop_if(|_| free.is_empty());
        refusals.iter().for_each(|refusal| log::warn!("{refusal}"));
        if let Some(error) = fatal {
            return Err(error);
        }
        let queue = Arc::new(WorkQueue::new(free, settings.clone()));
        supervise(&queue);
        Ok(Self { queue, _reservations: reservations })
    }

    /// Queues some units of a job. Devices turn to it once earlier jobs have no more to hand out.
    pub fn submit(&self, job: Arc<dyn Job>, units: UnitSet) -> Result<JobHandle> {
        self.resume(job, units, &Progress::default())
    }

    /// Like [`Scheduler::submit`], for a job that earlier runs have worked on. If a kernel is
    /// barred, its share of their work is queued too.
    pub fn resume(
        &self,
        job: Arc<dyn Job>,
        units: UnitSet,
        earlier: &Progress,
    ) -> Result<JobHandle> {
        if !units.is_empty() {
            let (variants, settings) = (job.variants(), &self.queue.settings);
            Registry { variants, settings }.check_settings(job.level())?;
        }
        let id = self.queue.push(job, units, earlier.without_hits());
        Ok(JobHandle { queue: self.queue.clone(), id })
    }

    /// Every kernel that has been barred so far, in order.
    pub fn faults(&self) -> Vec<Fault> {
        self.queue.lock().faults.clone()
    }

    /// Each device, and how many candidates it has answered for in all jobs.
    pub fn tried_by_device(&self) -> Vec<(&Device, f64)> {
        let state = self.queue.lock();
        let devices = self.queue.devices.iter().zip(&state.slots);
        devices.map(|(device, slot)| (&**device, slot.tried)).collect()
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.queue.close();
    }
}

/// Queued units of one job. Dropping it withdraws whatever is not done.
pub struct JobHandle {
    queue: Arc<WorkQueue>,
    id: u64,
}

impl JobHandle {
    /// The next event, or `None` if `patience` ran out first. It fails when no device is left
    /// that can do the work. Hung devices are noticed, and failed ones tried again, only here.
    pub fn next(&self, patience: Duration) -> Result<Option<Event>> {
        let deadline = Instant::now() + patience;
        supervise(&self.queue);
        self.queue.next_event(self.id, deadline)
    }

    /// Makes the devices take its units before those of any other job.
    pub fn move_to_front(&self) {
        self.queue.move_to_front(self.id);
    }

    /// How many candidates the devices have answered for, audited or not.
    pub fn tried(&self) -> f64 {
        self.queue.lock().job(self.id).map_or(0.0, |queued| queued.tried)
    }
}

impl Drop for JobHandle {
    fn drop(&mut self) {
        self.queue.withdraw(self.id);
    }
}
