//! A worker's way to the board. Once the worker has been given up on, nothing it says counts.

use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use super::board::{Board, Event, Posting, State};
use super::{Batch, Job, Span};
use crate::Error;
use crate::config::Settings;
use crate::device::Device;
use crate::registry::Variant;
use crate::store::{Candidate, UnitSet};
use crate::sync::IgnorePoison;

/// A job gets no more work while this many of its hits wait to be read, which bounds memory.
const UNREAD_HITS: usize = 16_384;

/// A job that has units to hand out.
pub struct Offer {
    pub id: u64,
    pub job: Arc<dyn Job>,
    /// The candidates queued.
    pub size: f64,
    /// Whether other devices may take some of them.
    pub is_shared: bool,
    /// Whether the job's reader has to catch up first.
    pub is_held_up: bool,
}

pub struct Post {
    board: Arc<Board>,
    seat: usize,
    term: u64,
}

impl Post {
    pub(super) fn new(board: Arc<Board>, seat: usize, term: u64) -> Self {
        Self { board, seat, term }
    }

    pub fn device(&self) -> &Device {
        &self.board.devices[self.seat]
    }

    pub fn settings(&self) -> &Settings {
        &self.board.settings
    }

    fn state(&self) -> Option<MutexGuard<'_, State>> {
        let state = self.board.lock();
        (!state.is_closed && state.seats[self.seat].term == self.term).then_some(state)
    }

    fn with_posting<T>(&self, id: u64, act: impl FnOnce(&mut Posting) -> T) -> Option<T> {
        self.state()?.posting(id).map(act)
    }

    /// Whether the worker is still wanted.
    pub fn is_current(&self) -> bool {
        self.state().is_some()
    }

    /// Shows that the device is alive, and starts its deadline anew.
    pub fn beat(&self) {
        if let Some(mut state) = self.state() {
            state.seats[self.seat].silence = Some(Duration::ZERO);
        }
    }

    /// Sleeps, with no deadline running, while the offer stays what the worker last saw.
    pub fn idle(&self, seen: Option<&Offer>) {
        let outline = |offer: &Offer| (offer.id, offer.is_held_up);
        if let Some(mut state) = self.state()
            && self.offer_in(&state).as_ref().map(outline) == seen.map(outline)
        {
            state.seats[self.seat].silence = None;
            drop(self.board.work.wait(state).ignore_poison());
        }
        self.beat();
    }

    /// The earliest job with units for this device.
    pub fn offer(&self) -> Option<Offer> {
        self.offer_in(&*self.state()?)
    }

    fn offer_in(&self, state: &State) -> Option<Offer> {
        let is_open =
            |posting: &&Posting| !posting.open.is_empty() && posting.refusals[self.seat].is_none();
        state.postings.iter().find(is_open).map(|posting| Offer {
            id: posting.id,
            job: posting.job.clone(),
            size: posting.size,
            is_shared: state.seats.len() > 1,
            is_held_up: posting.unread_hits >= UNREAD_HITS,
        })
    }

    /// Whether a job is still queued.
    pub fn is_posted(&self, id: u64) -> bool {
        self.with_posting(id, |_| ()).is_some()
    }

    /// Takes a job's first open units until they hold `wanted` candidates, each as a whole span.
    pub fn claim(&self, id: u64, wanted: u64) -> Vec<Span> {
        let claim = |posting: &mut Posting| {
            let (mut spans, mut total) = (Vec::new(), 0);
            for unit in posting.open.iter().take(Batch::MOST_SPANS) {
                if total >= wanted {
                    break;
                }
                let count = posting.job.unit_size(unit);
                spans.push(Span { unit, first: 0, count });
                total += count;
            }
            let units = spans.iter().map(|span| span.unit..span.unit + 1).collect();
            posting.open.subtract(&units);
            posting.held[self.seat].add(&units);
            spans
        };
        self.with_posting(id, claim).unwrap_or_default()
    }

    /// Counts an answered batch and passes on its verified hits.
    pub fn announce(&self, id: u64, tried: u64, mut hits: Vec<Candidate>) {
        self.with_posting(id, |posting| {
            posting.tried += tried as f64;
            hits.retain(|&hit| posting.announced.insert(hit));
            if !hits.is_empty() {
                posting.unread_hits += hits.len();
                posting.events.push_back(Event::Hits(hits));
                self.board.news.notify_all();
            }
        });
    }

    /// Makes audited units final.
    pub fn commit(&self, id: u64, units: UnitSet, kernel: &'static str) {
        let Some(mut state) = self.state().filter(|_| !units.is_empty()) else {
            return;
        };
        state.seats[self.seat].rest = Duration::ZERO;
        if let Some(posting) = state.posting(id) {
            posting.held[self.seat].subtract(&units);
            posting.announced.retain(|hit| !units.contains(hit.unit));
            posting.events.push_back(Event::Audited { units, kernel });
            self.board.news.notify_all();
        }
    }

    /// Bars a variant from this device for good, and voids all the device's provisional units.
    pub fn distrust(&self, workload: &'static str, variant: &Variant, error: Error) {
        if let Some(mut state) = self.state() {
            state.seats[self.seat].distrusted.push(((workload, variant.name), error));
            state.release(self.seat);
            self.board.work.notify_all();
        }
    }

    /// The wrong answer for which a variant is barred here, if it is.
    pub fn grudge(&self, workload: &str, variant: &Variant) -> Option<Error> {
        let state = self.state()?;
        let mut barred = state.seats[self.seat].distrusted.iter();
        barred.find(|(name, _)| *name == (workload, variant.name)).map(|(_, error)| error.clone())
    }

    /// Leaves a job to the other devices.
    pub fn refuse(&self, id: u64, error: Error) {
        let error = error.within(self.device());
        self.with_posting(id, |posting| {
            if posting.refusals.iter().filter(|refusal| refusal.is_none()).count() > 1 {
                log::warn!("{error}; the other devices carry on");
            }
            posting.refusals[self.seat] = Some(error);
        });
        self.board.news.notify_all();
    }

    /// Reports that the device has failed.
    pub fn resign(&self, error: Error) {
        if let Some(mut state) = self.state() {
            self.board.fail(&mut state, self.seat, error);
        }
    }
}
