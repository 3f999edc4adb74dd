//! The state that devices share: which units are whose, and which devices are alive.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::post::Post;
use super::{Job, size_of_units, worker};
use crate::config::Settings;
use crate::device::{Device, DeviceKind};
use crate::store::{Candidate, UnitSet};
use crate::sync::IgnorePoison;
use crate::{Error, ErrorKind, Result};

/// A failed device rests this long at first, and twice as long after each further failure.
const FIRST_REST: Duration = Duration::from_secs(5);
const LONGEST_REST: Duration = Duration::from_secs(600);

/// News of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Hits that the host has verified. Each comes once, and before its unit is audited.
    Hits(Vec<Candidate>),
    /// These units are finished and have passed the audit.
    Audited {
        /// The units.
        units: UnitSet,
        /// The variant that did them.
        kernel: &'static str,
    },
    /// Every unit has been audited.
    Finished,
}

pub(super) struct Board {
    pub devices: Vec<Arc<Device>>,
    pub settings: Settings,
    state: Mutex<State>,
    /// Wakes workers.
    pub work: Condvar,
    /// Wakes whoever waits for an event.
    pub news: Condvar,
}

pub(super) struct State {
    pub postings: Vec<Posting>,
    pub seats: Vec<Seat>,
    pub is_closed: bool,
    next_id: u64,
    last_supervised: Instant,
}

/// A queued job. Its vectors have an entry for each device.
pub(super) struct Posting {
    pub id: u64,
    pub job: Arc<dyn Job>,
    pub size: f64,
    pub open: UnitSet,
    /// Units taken and not yet audited.
    pub held: Vec<UnitSet>,
    /// Why a device will not do this job.
    pub refusals: Vec<Option<Error>>,
    /// Hits already sent from units that may be done again.
    pub announced: BTreeSet<Candidate>,
    pub events: VecDeque<Event>,
    pub unread_hits: usize,
    pub tried: f64,
}

/// A device's place. A worker whose `term` is no longer the seat's has been given up on.
#[derive(Default)]
pub(super) struct Seat {
    pub term: u64,
    /// How long the worker has been busy without a sign of life.
    pub silence: Option<Duration>,
    /// Variants that gave a wrong answer here, by workload and name.
    pub distrusted: Vec<((&'static str, &'static str), Error)>,
    pub rest: Duration,
    is_staffed: bool,
    failure: Option<(Error, Instant)>,
}

impl Board {
    pub fn new(devices: Vec<Arc<Device>>, settings: Settings) -> Self {
        let state = Mutex::new(State {
            postings: Vec::new(),
            seats: devices.iter().map(|_| Seat::default()).collect(),
            is_closed: false,
            next_id: 0,
            last_supervised: Instant::now(),
        });
        Self { devices, settings, state, work: Condvar::new(), news: Condvar::new() }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().ignore_poison()
    }

    pub fn post(&self, job: Arc<dyn Job>, open: UnitSet) -> u64 {
        let size = size_of_units(&*job, &open);
        let mut state = self.lock();
        state.next_id += 1;
        let id = state.next_id;
        state.postings.push(Posting {
            id,
            job,
            size,
            open,
            held: vec![UnitSet::default(); self.devices.len()],
            refusals: vec![None; self.devices.len()],
            announced: BTreeSet::new(),
            events: VecDeque::new(),
            unread_hits: 0,
            tried: 0.0,
        });
        self.work.notify_all();
        id
    }

    pub fn withdraw(&self, id: u64) {
        self.lock().postings.retain(|posting| posting.id != id);
        self.work.notify_all();
    }

    pub fn close(&self) {
        self.lock().is_closed = true;
        self.work.notify_all();
    }

    pub fn tried(&self, id: u64) -> f64 {
        self.lock().posting(id).map_or(0.0, |posting| posting.tried)
    }

    pub fn next_event(&self, id: u64, deadline: Instant) -> Result<Option<Event>> {
        let mut state = self.lock();
        loop {
            let State { postings, seats, is_closed, .. } = &mut *state;
            let posting = postings.iter_mut().find(|posting| posting.id == id && !*is_closed);
            let posting = posting.ok_or(Error::other("the scheduler has stopped"))?;
            if let Some(event) = posting.events.pop_front() {
                if let Event::Hits(hits) = &event {
                    posting.unread_hits -= hits.len();
                    self.work.notify_all();
                }
                return Ok(Some(event));
            }
            if posting.open.is_empty() && posting.held.iter().all(UnitSet::is_empty) {
                return Ok(Some(Event::Finished));
            }
            if let Some(error) = posting.dead_end(seats) {
                return Err(error);
            }
            let Some(patience) = deadline.checked_duration_since(Instant::now()) else {
                return Ok(None);
            };
            state = self.news.wait_timeout(state, patience).ignore_poison().0;
        }
    }

    /// Gives up on hung devices, and starts a worker for each device that is due one.
    pub fn supervise(self: &Arc<Self>) {
        let mut state = self.lock();
        // Time in which the whole process stood still, as after Ctrl-Z, is no device's fault.
        let step = state.last_supervised.elapsed().min(Duration::from_secs(1));
        state.last_supervised = Instant::now();
        for (index, device) in self.devices.iter().enumerate() {
            let (seat, deadline) = (&mut state.seats[index], self.settings.hang_deadline);
            seat.silence = seat.silence.map(|silence| silence + step);
            if seat.silence > Some(deadline) && device.info.kind != DeviceKind::Host {
                let deadline = humantime::format_duration(deadline);
                let error = Error::no_device(format_args!("no answer for {deadline}"));
                self.fail(&mut state, index, error);
            } else if !seat.is_staffed
                && seat.failure.as_ref().is_none_or(|(_, at)| at.elapsed() >= seat.rest)
            {
                let is_retry = seat.failure.take().is_some();
                seat.is_staffed = true;
                let post = Post::new(self.clone(), index, seat.term);
                let thread = std::thread::Builder::new().name(format!("device {index}"));
                if let Err(cause) = thread.spawn(move || worker::serve(&post, is_retry)) {
                    self.fail(&mut state, index, Error::no_device(cause));
                }
            }
        }
    }

    /// Takes back a device's units and lets it rest.
    pub fn fail(&self, state: &mut State, index: usize, error: Error) {
        let error = error.within(&self.devices[index]);
        state.release(index);
        let others_work = state.seats.iter().filter(|seat| seat.failure.is_none()).count() > 1;
        let seat = &mut state.seats[index];
        seat.rest = (2 * seat.rest).clamp(FIRST_REST, LONGEST_REST);
        if others_work {
            let rest = humantime::format_duration(seat.rest);
            log::warn!("{error}; its work goes to the others, and it is tried again in {rest}");
        }
        seat.term += 1;
        (seat.is_staffed, seat.silence, seat.failure) =
            (false, None, Some((error, Instant::now())));
        self.work.notify_all();
        self.news.notify_all();
    }
}

impl State {
    pub fn posting(&mut self, id: u64) -> Option<&mut Posting> {
        self.postings.iter_mut().find(|posting| posting.id == id)
    }

    /// Voids all that a device holds, finished or not.
    pub fn release(&mut self, seat: usize) {
        for posting in &mut self.postings {
            posting.open.add(&std::mem::take(&mut posting.held[seat]));
        }
    }
}

impl Posting {
    /// The gravest reason, if no device can go on with this job.
    fn dead_end(&self, seats: &[Seat]) -> Option<Error> {
        let reasons = self.refusals.iter().zip(seats).map(|(refusal, seat)| {
            refusal.as_ref().or(seat.failure.as_ref().map(|(error, _)| error))
        });
        let reasons: Vec<_> = reasons.collect::<Option<_>>()?;
        let gravity = |error: &&Error| {
            (error.kind == ErrorKind::WrongAnswer, error.kind == ErrorKind::BadInput)
        };
        reasons.into_iter().max_by_key(gravity).cloned()
    }
}
