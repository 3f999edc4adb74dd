//! One device's loop: choose a kernel, keep its streams full, and verify and audit each answer.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use super::audit::NearMisses;
use super::event::FAILURE_LOG;
use super::executor::{EngineKey, Executor, PATIENCE};
use super::handle::{NextJob, WorkerHandle};
use super::job_state::{JobState, Purpose};
use super::origin::origin_of;
use crate::registry::{Choice, Registry};
use crate::{Error, ErrorKind, Result};

/// Drives a device until the scheduler stops or the device fails.
pub fn serve(handle: &WorkerHandle, is_retry: bool) {
    handle.heartbeat(Duration::ZERO);
    if is_retry {
        handle.device().reset();
    }
    let mut worker = DeviceWorker {
        handle,
        current: None,
        previous: None,
        jobs: Vec::new(),
        in_flight: VecDeque::new(),
        unbuildable: Vec::new(),
    };
    match catch_unwind(AssertUnwindSafe(|| worker.run())) {
        Ok(Ok(())) => {}
        Ok(Err(error)) => handle.report_failure(error),
        Err(_) => handle.report_failure(Error::other("its thread failed, which is a bug in quern")),
    }
}

struct DeviceWorker<'a> {
    handle: &'a WorkerHandle,
    current: Option<Executor>,
    /// Kept so that jobs which alternate between two kernels reuse their buffers.
    previous: Option<Executor>,
    /// The jobs that the device holds units of. All of them run on the current executor.
    jobs: Vec<JobState>,
    /// The job's id, the purpose and the time of submission of each batch, the oldest first.
    in_flight: VecDeque<(u64, Purpose, Instant)>,
    /// The engines that the driver has failed on.
    unbuildable: Vec<(EngineKey, Error)>,
}

/// Why a device has no kernel for a job.
enum NoKernel {
    /// None fits, or all that fit are barred.
    Unfit(Error),
    /// The driver failed on all that fit.
    Unbuildable(Error),
}

impl DeviceWorker<'_> {
    fn run(&mut self) -> Result<()> {
        while self.handle.is_current() {
            match self.step() {
                Err(error) if error.kind == ErrorKind::WrongAnswer => self.bar_current(error),
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// Does the first that it can of these: start a job, submit a batch, collect one, sleep.
    fn step(&mut self) -> Result<()> {
        let next = self.handle.next_job();
        self.jobs.retain(|state| self.handle.is_queued(state.id));
        self.close_windows(next.as_ref())?;
        if let Some(next) = &next
            && !self.jobs.iter().any(|state| state.id == next.id)
            && self.try_to_start(next)?
        {
            return Ok(());
        }
        if self.has_room() && self.submit(next.as_ref())? {
            return Ok(());
        }
        match self.in_flight.is_empty() {
            true => self.handle.wait_for_work(next.as_ref()),
            false => self.collect()?,
        }
        Ok(())
    }

    fn has_room(&self) -> bool {
        // A duty cycle needs the device to stand still between batches.
        let overlaps = self.handle.settings().duty == 100;
        self.in_flight.is_empty()
            || overlaps && self.current.as_ref().is_some_and(|executor| !executor.is_full())
    }

    /// Submits one batch. Returns false if no job has candidates to give.
    fn submit(&mut self, next: Option<&NextJob>) -> Result<bool> {
        let may_take_units =
            |state: &JobState| next.is_some_and(|next| next.id == state.id && !next.is_blocked);
        let state = self.jobs.iter_mut().find(|state| state.has_unsent() || may_take_units(state));
        let (Some(state), Some(executor)) = (state, &mut self.current) else {
            return Ok(false);
        };
        let size = executor.sizer.batch_size(executor.shape(&*state.job));
        if let Some(next) = next.filter(|_| may_take_units(state)) {
            state.take_units(self.handle, next, size);
        }
        if let Some((batch, purpose)) = state.next_batch(executor, size) {
            self.in_flight.push_back((state.id, purpose, Instant::now()));
            executor.submit(batch)?;
        }
        Ok(true)
    }

    fn collect(&mut self) -> Result<()> {
        let executor = self.current.as_mut().expect("batches are in flight");
        let Some((batch, answer)) = executor.collect(PATIENCE)? else {
            return Ok(());
        };
        let (id, purpose, submitted) = self.in_flight.pop_front().expect("batches are in flight");
        let is_full = matches!(purpose, Purpose::Work { is_full: true, .. });
        let busy = executor.sizer.note_answer(submitted, batch.size(), is_full);
        if let Some(state) = self.jobs.iter_mut().find(|state| state.id == id) {
            state.take_answer(self.handle, &batch, purpose, answer)?;
        }
        let duty = self.handle.settings().duty;
        let pause = busy * (100 - duty) / duty;
        self.handle.heartbeat(pause);
        std::thread::sleep(pause);
        Ok(())
    }

    /// Audits each full window, and the last one of each job that has no more for this device.
    fn close_windows(&mut self, next: Option<&NextJob>) -> Result<()> {
        let Some(executor) = &self.current else {
            return Ok(());
        };
        let is_over =
            |state: &JobState| state.is_answered() && next.is_none_or(|next| next.id != state.id);
        for state in self.jobs.iter_mut().filter(|state| state.is_window_full() || is_over(state)) {
            let (window, units) = state.take_window();
            self.handle.audit(executor.key.kernel, &*state.job, window)?;
            let NearMisses { seen, expected } = window;
            let (speed, unit) = state.job.speed(executor.sizer.measured_rate());
            log::debug!(
                "{}: {seen} near misses for {expected:.0} expected, at {speed:.1} {unit}",
                self.handle.device()
            );
            self.handle.commit(state.id, units, &executor.origin);
        }
        self.jobs.retain(|state| !is_over(state));
        Ok(())
    }

    /// Starts a job, refuses it, or prepares a kernel for it. Returns false if it needs another
    /// kernel or a start-up check, which must wait until the jobs in hand have ended.
    fn try_to_start(&mut self, next: &NextJob) -> Result<bool> {
        let choice = match self.choose(next) {
            Ok(choice) => choice,
            // The device itself may be at fault, so it is tried again later.
            Err(NoKernel::Unbuildable(error)) => return Err(error),
            Err(NoKernel::Unfit(error)) => {
                self.handle.refuse(next.id, error);
                return Ok(true);
            }
        };
        let (variant, key) = (choice.variant, EngineKey::of(&*next.job, choice.variant));
        let is_ready =
            |executor: &Executor| executor.key == key && executor.has_checked(next.job.level());
        if self.current.as_ref().is_some_and(is_ready) {
            self.jobs.push(JobState::new(next, self.handle.is_proven(key.kernel)));
            return Ok(true);
        }
        if !self.in_flight.is_empty() || !self.jobs.is_empty() {
            return Ok(false);
        }
        if let Err(error) = self.prepare(next, choice, &key) {
            self.current = None;
            if error.kind == ErrorKind::BadInput {
                self.handle.refuse(next.id, error);
                return Ok(true);
            }
            let (device, settings) = (self.handle.device(), self.handle.settings());
            let error =
                error.within(format_args!("kernel {} fails its start-up check", variant.name));
            if error.kind == ErrorKind::WrongAnswer {
                let origin = origin_of(variant, device, settings);
                self.handle.bar(key.kernel, origin, error.clone());
            } else {
                self.unbuildable.push((key, error.clone()));
            }
            if self.choose(next).is_ok() {
                log::warn!(target: FAILURE_LOG, "{device}: {error}; it is set aside");
            }
        }
        self.handle.heartbeat(Duration::ZERO);
        Ok(true)
    }

    /// Makes the current executor one that has passed the start-up check for the job.
    fn prepare(&mut self, next: &NextJob, choice: Choice, key: &EngineKey) -> Result<()> {
        if self.current.as_ref().is_none_or(|executor| executor.key != *key) {
            std::mem::swap(&mut self.current, &mut self.previous);
            self.current.take_if(|executor| executor.key != *key);
            // Another workload's buffers would only take up memory.
            self.previous.take_if(|executor| executor.key.kernel.0 != next.job.workload());
        }
        if let Some(executor) = &mut self.current {
            return executor.check_start(&next.job);
        }
        let (device, settings) = (self.handle.device(), self.handle.settings());
        let (began, heartbeat) = (Instant::now(), |extra| self.handle.heartbeat(extra));
        let executor = Executor::open_supervised(device, settings, choice, &next.job, &heartbeat)?;
        let Choice { variant, tuning } = &executor.choice;
        log::debug!("{device}: {} ({tuning}) is ready after {:.1?}", variant.name, began.elapsed());
        self.current = Some(executor);
        Ok(())
    }

    /// The best kernel for the job that has not been set aside.
    fn choose(&self, NextJob { id, job, .. }: &NextJob) -> Result<Choice, NoKernel> {
        let (device, settings) = (self.handle.device(), self.handle.settings());
        let registry = Registry { variants: job.variants(), settings };
        let barred_from_job = self.handle.barred_from(*id);
        let (mut wrong, mut unbuildable) = (None, None);
        for choice in registry.choices(&device.info, job.level()) {
            let key = EngineKey::of(&**job, choice.variant);
            if let Some(error) = self.handle.why_barred(key.kernel) {
                wrong.get_or_insert(error);
            } else if !barred_from_job.is_empty()
                && barred_from_job.contains(&origin_of(choice.variant, device, settings))
            {
                wrong.get_or_insert(Error::wrong_answer(format_args!(
                    "kernel {} is barred from this job for a wrong answer in an earlier run; once \
                     the cause is mended, delete the job's checkpoint to try it again",
                    choice.variant.name
                )));
            } else if let Some((_, error)) =
                self.unbuildable.iter().find(|(failed, _)| *failed == key)
            {
                unbuildable.get_or_insert(error.clone());
            } else {
                return Ok(choice);
            }
        }
        Err(match (wrong, unbuildable) {
            (Some(error), _) => NoKernel::Unfit(error.within("no sound kernel is left")),
            (None, Some(error)) => NoKernel::Unbuildable(error),
            (None, None) => {
                NoKernel::Unfit(Error::no_device(registry.why_none(&device.info, job.level())))
            }
        })
    }

    /// Bars the running kernel after a wrong answer.
    fn bar_current(&mut self, error: Error) {
        let executor = self.current.take().expect("only an executor answers");
        let kernel = executor.key.kernel;
        let error = error.within(format_args!("kernel {} gave a wrong answer", kernel.1));
        self.handle.bar(kernel, executor.origin.clone(), error.clone());
        log::warn!(target: FAILURE_LOG,
            "{}: {error}; it is set aside, and its work there is done again",
            self.handle.device()
        );
        self.jobs.clear();
        self.in_flight.clear();
    }
}
