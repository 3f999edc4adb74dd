//! One device's loop: choose a variant, keep its streams full, and settle each answer.

use std::collections::{BTreeSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use super::audit::{Auditor, Tally};
use super::pace::Pace;
use super::post::{Offer, Post};
use super::shift::{Purpose, Shift};
use super::{Job, Rig};
use crate::registry::{Choice, Registry};
use crate::{Error, ErrorKind, Result};

/// How long the worker waits for an answer before it looks at the board again.
const PATIENCE: Duration = Duration::from_millis(100);

/// Runs a device until the scheduler stops or the device fails.
pub fn serve(post: &Post, is_retry: bool) {
    post.beat();
    if is_retry {
        post.device().reset();
    }
    let mut worker = Worker {
        post,
        current: None,
        previous: None,
        shifts: Vec::new(),
        sent: VecDeque::new(),
        unbuildable: Vec::new(),
    };
    match catch_unwind(AssertUnwindSafe(|| worker.run())) {
        Ok(Ok(())) => {}
        Ok(Err(error)) => post.resign(error),
        Err(_) => post.resign(Error::other("its thread failed, which is a bug in quern")),
    }
}

/// What an engine is built from: workload, build key and variant.
type Build = (&'static str, String, &'static str);

/// A rig, and what has been learnt of it.
struct Station {
    build: Build,
    rig: Rig,
    pace: Pace,
    auditor: Auditor,
    checked_levels: BTreeSet<u32>,
}

struct Worker<'a> {
    post: &'a Post,
    current: Option<Station>,
    /// Kept so that jobs which alternate between two variants reuse their buffers.
    previous: Option<Station>,
    /// All of them run on the current station.
    shifts: Vec<Shift>,
    /// The job, purpose and time of each batch in flight, the oldest first.
    sent: VecDeque<(u64, Purpose, Instant)>,
    unbuildable: Vec<(Build, Error)>,
}

fn build_of(job: &dyn Job, choice: &Choice) -> Build {
    (job.workload(), job.build_key(), choice.variant.name)
}

impl Worker<'_> {
    fn run(&mut self) -> Result<()> {
        while self.post.is_current() {
            match self.step() {
                Err(error) if error.kind == ErrorKind::WrongAnswer => self.distrust_current(error),
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn step(&mut self) -> Result<()> {
        let offer = self.post.offer();
        self.shifts.retain(|shift| self.post.is_posted(shift.id));
        self.close_windows(offer.as_ref())?;
        if let Some(offer) = &offer
            && !self.shifts.iter().any(|shift| shift.id == offer.id)
            && self.admit(offer)?
        {
            return Ok(());
        }
        if self.has_room() && self.submit(offer.as_ref())? {
            return Ok(());
        }
        match self.sent.is_empty() {
            true => self.post.idle(offer.as_ref()),
            false => self.collect()?,
        }
        Ok(())
    }

    fn has_room(&self) -> bool {
        // A duty cycle needs the device to stand still between batches.
        let overlaps = self.post.settings().duty == 100;
        self.sent.is_empty()
            || overlaps && self.current.as_ref().is_some_and(|station| !station.rig.is_full())
    }

    /// Sends one batch. False if there is nothing to do until something else happens.
    fn submit(&mut self, offer: Option<&Offer>) -> Result<bool> {
        let may_claim =
            |shift: &Shift| offer.is_some_and(|offer| offer.id == shift.id && !offer.is_held_up);
        let shift = self.shifts.iter_mut().find(|shift| shift.has_unsent() || may_claim(shift));
        let (Some(shift), Some(Station { rig, pace, .. })) = (shift, &mut self.current) else {
            return Ok(false);
        };
        let size = pace.batch_size(rig.shape(&*shift.job));
        if may_claim(shift) {
            shift.top_up(self.post, size);
        }
        if let Some((batch, purpose)) = shift.cut(rig, pace, size) {
            self.sent.push_back((shift.id, purpose, Instant::now()));
            rig.submit(batch)?;
        }
        Ok(true)
    }

    fn collect(&mut self) -> Result<()> {
        let station = self.current.as_mut().expect("batches are in flight");
        let Some((batch, answer)) = station.rig.collect(PATIENCE)? else {
            return Ok(());
        };
        let (id, purpose, sent) = self.sent.pop_front().expect("batches are in flight");
        let is_full = matches!(purpose, Purpose::Work { is_full: true, .. });
        let spent = station.pace.answered(sent, batch.size(), is_full);
        if let Some(shift) = self.shifts.iter_mut().find(|shift| shift.id == id) {
            shift.settle(self.post, &batch, purpose, answer)?;
        }
        let duty = self.post.settings().duty;
        std::thread::sleep(spent * (100 - duty) / duty);
        self.post.beat();
        Ok(())
    }

    /// Audits each full window, and the last one of each shift that has no more to do.
    fn close_windows(&mut self, offer: Option<&Offer>) -> Result<()> {
        let Some(station) = &mut self.current else {
            return Ok(());
        };
        let is_over =
            |shift: &Shift| shift.is_settled() && offer.is_none_or(|offer| offer.id != shift.id);
        for shift in self.shifts.iter_mut().filter(|shift| shift.is_window_full() || is_over(shift))
        {
            let (tally, units) = shift.take_window();
            station.auditor.close(tally)?;
            let (Tally { seen, expected }, (speed, unit)) = (tally, shift.speed());
            log::debug!(
                "{}: {seen} near misses for {expected:.0} expected, at {speed:.1} {unit}",
                self.post.device()
            );
            self.post.commit(shift.id, units, station.rig.choice.variant.name);
        }
        self.shifts.retain(|shift| !is_over(shift));
        Ok(())
    }

    /// Takes one step towards a shift for the job. False if other work has to end first.
    fn admit(&mut self, offer: &Offer) -> Result<bool> {
        let choice = match self.choose(&*offer.job) {
            Ok(choice) => choice,
            // The device itself may be at fault, so it rests and is tried again.
            Err(Refusal::Unbuildable(error)) => return Err(error),
            Err(Refusal::Unfit(error)) => {
                self.post.refuse(offer.id, error);
                return Ok(true);
            }
        };
        let (build, level) = (build_of(&*offer.job, &choice), offer.job.level());
        let current = self.current.as_ref().filter(|station| station.build == build);
        if let Some(station) = current.filter(|station| station.checked_levels.contains(&level)) {
            self.shifts.push(Shift::new(offer, station.auditor.is_proven()));
            return Ok(true);
        }
        if !self.sent.is_empty() || !self.shifts.is_empty() {
            return Ok(false);
        }
        let (device, variant) = (self.post.device(), choice.variant);
        if let Err(error) = self.prepare(offer, choice, build.clone()) {
            self.current = None;
            if error.kind == ErrorKind::BadInput {
                self.post.refuse(offer.id, error);
                return Ok(true);
            }
            let error =
                error.within(format_args!("kernel {} fails its start-up check", variant.name));
            match error.kind {
                ErrorKind::WrongAnswer => self.post.distrust(build.0, variant, error.clone()),
                _ => self.unbuildable.push((build, error.clone())),
            }
            if self.choose(&*offer.job).is_ok() {
                log::warn!("{device}: {error}; it is set aside");
            }
        }
        self.post.beat();
        Ok(true)
    }

    /// Makes the current station one that has passed the start-up check for the job.
    fn prepare(&mut self, Offer { job, .. }: &Offer, choice: Choice, build: Build) -> Result<()> {
        let (device, settings, began) = (self.post.device(), self.post.settings(), Instant::now());
        if self.current.as_ref().is_none_or(|station| station.build != build) {
            std::mem::swap(&mut self.current, &mut self.previous);
            self.current.take_if(|station| station.build != build);
            // Another workload's buffers would only take up memory.
            self.previous.take_if(|station| station.build.0 != build.0);
        }
        match &mut self.current {
            Some(station) if station.checked_levels.contains(&job.level()) => {}
            Some(station) => {
                station.rig.check_start(job)?;
                station.checked_levels.insert(job.level());
            }
            None => {
                let rig = Rig::open(device, settings, choice, job)?;
                let Choice { variant, tuning } = &rig.choice;
                log::debug!(
                    "{device}: {} ({tuning}) is ready after {:.1?}",
                    variant.name,
                    began.elapsed()
                );
                let (pace, auditor) = (Pace::new(&rig, settings), Auditor::default());
                self.current = Some(Station {
                    build,
                    rig,
                    pace,
                    auditor,
                    checked_levels: [job.level()].into(),
                });
            }
        }
        Ok(())
    }

    /// The best variant for the job that has not been set aside.
    fn choose(&self, job: &dyn Job) -> Result<Choice, Refusal> {
        let (device, settings) = (&self.post.device().info, self.post.settings());
        let registry = Registry { variants: job.variants(), settings };
        let (mut wrong, mut unbuildable) = (None, None);
        for choice in registry.choices(device, job.level()) {
            let build = build_of(job, &choice);
            if let Some(error) = self.post.grudge(job.workload(), choice.variant) {
                wrong.get_or_insert(error);
            } else if let Some((_, error)) =
                self.unbuildable.iter().find(|(failed, _)| *failed == build)
            {
                unbuildable.get_or_insert(error.clone());
            } else {
                return Ok(choice);
            }
        }
        Err(match (wrong, unbuildable) {
            (Some(error), _) => Refusal::Unfit(error.within("no sound kernel is left")),
            (None, Some(error)) => Refusal::Unbuildable(error),
            (None, None) => {
                Refusal::Unfit(Error::no_device(registry.why_none(device, job.level())))
            }
        })
    }

    /// Sets the running variant aside after a wrong answer, and voids what rests on it.
    fn distrust_current(&mut self, error: Error) {
        let Station { build, rig, .. } = self.current.take().expect("only a station answers");
        let variant = rig.choice.variant;
        let error = error.within(format_args!("kernel {} gave a wrong answer", variant.name));
        log::warn!(
            "{}: {error}; it is set aside, and its unaudited work is void",
            self.post.device()
        );
        self.post.distrust(build.0, variant, error);
        self.shifts.clear();
        self.sent.clear();
    }
}

enum Refusal {
    /// No variant fits, or all that do have given wrong answers.
    Unfit(Error),
    /// The driver failed on every variant that fits.
    Unbuildable(Error),
}
