//! One device's work on one job: the units that it holds, and the open window of their audit.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::audit::{self, Tally};
use super::judge::judge;
use super::pace::Pace;
use super::post::{Offer, Post};
use super::{Answer, Batch, Job, Rig, Span, Watch};
use crate::Result;
use crate::store::{Candidate, UnitSet};

/// A flood of hits is let in slowly: the first few often end the search, or raise its bar.
const FIRST_FLOOD: f64 = 128.0;

/// Why a batch runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// It does units.
    Work {
        /// Whether it has the size that the pace asked for.
        is_full: bool,
        /// Whether the work is too small for statistics, so that the host examines all of it.
        is_exact: bool,
    },
    /// It repeats a random tile of them, which the host compares exactly.
    Sample,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sample {
    Due,
    Sent,
    Passed,
}

pub struct Shift {
    pub id: u64,
    pub job: Arc<dyn Job>,
    size: f64,
    /// Near misses still to be asked of a device that shares the job and has yet to prove itself.
    /// It may get no more work than it holds, so until then the audit is sized to that.
    owed: f64,
    /// Spans not yet in a batch, by their start.
    unsent: BTreeMap<(u64, u64), Span>,
    /// For each unit held, the candidates not yet answered for.
    unanswered: BTreeMap<u64, u64>,
    provisional: UnitSet,
    window: Tally,
    sample: Sample,
    /// Reports for each candidate, beyond the near misses expected.
    flood: f64,
    /// The most of those that a batch should have. It doubles with each answer.
    flood_limit: f64,
    in_flight: usize,
    /// When the first work was answered, and the candidates answered for since.
    tried: Option<(Instant, f64)>,
}

impl Shift {
    pub fn new(offer: &Offer, is_proven: bool) -> Self {
        Self {
            id: offer.id,
            job: offer.job.clone(),
            size: offer.size,
            owed: if offer.is_shared && !is_proven { audit::WINDOW } else { 0.0 },
            unsent: BTreeMap::new(),
            unanswered: BTreeMap::new(),
            provisional: UnitSet::default(),
            window: Tally::default(),
            sample: Sample::Due,
            flood: 0.0,
            flood_limit: FIRST_FLOOD,
            in_flight: 0,
            tried: None,
        }
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// Whether every candidate that it holds has been answered for.
    pub fn is_settled(&self) -> bool {
        self.in_flight == 0 && self.unsent.is_empty()
    }

    /// Takes units from the board until a batch of `wanted` candidates can be cut.
    pub fn top_up(&mut self, post: &Post, wanted: u64) {
        let held = self.unsent_size();
        if held >= wanted || self.unsent.len() >= Batch::MOST_SPANS {
            return;
        }
        for span in post.claim(self.id, wanted - held) {
            if span.count == 0 {
                self.provisional.insert(span.unit..span.unit + 1);
            } else {
                self.unanswered.insert(span.unit, span.count);
                self.put_back(span);
            }
        }
    }

    fn unsent_size(&self) -> u64 {
        self.unsent.values().map(|span| span.count).sum()
    }

    fn put_back(&mut self, span: Span) {
        self.unsent.insert((span.unit, span.first), span);
    }

    /// The next batch of at most `wanted` candidates, if any are unsent.
    pub fn cut(&mut self, rig: &Rig, pace: &Pace, wanted: u64) -> Option<(Batch, Purpose)> {
        let audited_share = self.job.audited_share(self.unsent.values().next()?);
        let work = if self.owed > 0.0 { self.unsent_size() as f64 } else { self.size };
        let is_exact = work * audited_share < 2.0 * audit::WINDOW;
        let is_sample = !is_exact && self.sample == Sample::Due;
        let shape = rig.shape(&*self.job);
        let rarity = match is_exact || is_sample {
            true => Watch::EXACT,
            false => pace.rarity(shape, work, audited_share),
        };
        // Devices also report candidates that the audit does not count; thrice allows for them.
        let density = (3.0 * audited_share).min(1.0) / f64::from(1u32 << rarity) + self.flood;
        let size = wanted.min((pace.report_limit() / density) as u64).max(1);
        let spans = match is_sample {
            true => vec![self.random_tile(pace.sample_size().min(shape.most))],
            false => self.take(size.min((self.flood_limit / self.flood) as u64)),
        };
        let watch = Watch { variant: rig.choice.variant, rarity, bar: self.job.bar() };
        let mut batch = Batch { job: self.job.clone(), spans, watch, capacity: 0 };
        batch.capacity = (1.5 * density * batch.size() as f64) as usize + 256;
        self.in_flight += 1;
        if is_sample {
            self.sample = Sample::Sent;
            return Some((batch, Purpose::Sample));
        }
        let is_full = batch.size() == size || batch.spans.len() == Batch::MOST_SPANS;
        self.owed -= audit::expected(&*self.job, &batch.spans, rarity);
        Some((batch, Purpose::Work { is_full, is_exact }))
    }

    fn take(&mut self, mut size: u64) -> Vec<Span> {
        let mut spans = Vec::new();
        while size > 0
            && spans.len() < Batch::MOST_SPANS
            && let Some((_, span)) = self.unsent.pop_first()
        {
            let count = span.count.min(size);
            if count < span.count {
                self.put_back(Span {
                    first: span.first + count,
                    count: span.count - count,
                    ..span
                });
            }
            spans.push(Span { count, ..span });
            size -= count;
        }
        spans
    }

    fn random_tile(&self, size: u64) -> Span {
        let span = fastrand::choice(self.unsent.values()).expect("a span is unsent");
        let middle = Candidate { unit: span.unit, index: fastrand::u64(span.first..span.end()) };
        Span::around(&*self.job, middle, size / 2, size)
    }

    /// Checks an answer and passes on its hits. An overflowed batch goes back among the unsent.
    pub fn settle(
        &mut self,
        post: &Post,
        batch: &Batch,
        purpose: Purpose,
        answer: Answer,
    ) -> Result<()> {
        self.in_flight -= 1;
        let size = batch.size();
        let reports = match answer {
            Answer::Reports(reports) => reports,
            Answer::Overflow(count) => {
                self.flood = count as f64 / size as f64;
                match purpose {
                    Purpose::Sample => self.sample = Sample::Due,
                    Purpose::Work { .. } => {
                        batch.spans.iter().for_each(|&span| self.put_back(span))
                    }
                }
                return Ok(());
            }
        };
        let Purpose::Work { is_exact, .. } = purpose else {
            self.sample = Sample::Passed;
            return judge(batch, reports, true).map(drop);
        };
        let count = reports.len() as f64;
        let findings = judge(batch, reports, is_exact)?;
        let expected = audit::expected(&*self.job, &batch.spans, batch.watch.rarity);
        self.flood = (count - 3.0 * expected).max(findings.hits.len() as f64) / size as f64;
        self.flood_limit *= 2.0;
        if !is_exact {
            self.window.add(Tally { seen: findings.near_misses as f64, expected });
        }
        post.announce(self.id, size, findings.hits);
        self.tried = Some(
            self.tried.map_or((Instant::now(), 0.0), |(since, tried)| (since, tried + size as f64)),
        );
        for span in &batch.spans {
            let left = self.unanswered.get_mut(&span.unit).expect("the unit is held");
            *left -= span.count;
            if *left == 0 {
                self.unanswered.remove(&span.unit);
                self.provisional.insert(span.unit..span.unit + 1);
            }
        }
        Ok(())
    }

    /// Whether the window has all the evidence that it needs.
    pub fn is_window_full(&self) -> bool {
        self.window.expected >= audit::WINDOW && self.sample == Sample::Passed
    }

    /// The speed since the first answer, in the users' terms.
    pub fn speed(&self) -> (f64, &'static str) {
        self.job
            .speed(self.tried.map_or(0.0, |(since, tried)| tried / since.elapsed().as_secs_f64()))
    }

    /// The window's count and the units that rest on it. The next window opens.
    pub fn take_window(&mut self) -> (Tally, UnitSet) {
        self.sample = Sample::Due;
        (std::mem::take(&mut self.window), std::mem::take(&mut self.provisional))
    }
}
