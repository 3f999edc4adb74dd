//! One device's work on one job: the units that it holds, and the open window of their audit.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::audit::{self, NearMisses};
use super::executor::Executor;
use super::handle::{NextJob, WorkerHandle};
use super::job::{Answer, Batch, Job, Span, Watch};
use super::verification::verify;
use crate::Result;
use crate::store::{Candidate, UnitSet};

/// Where hits are common, the first batches are cut to about this many. The first few hits often
/// end the search, or raise the score that later ones need.
const FIRST_EXTRA_REPORT_LIMIT: f64 = 128.0;

/// Why a batch runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// It does units.
    Work {
        /// Whether it has the size that was asked for.
        is_full: bool,
        /// Whether the work is too small for statistics, so that the host examines all of it.
        is_exact: bool,
    },
    /// It tries a short span at a random place among them, and the host compares every candidate.
    Sample,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SampleState {
    Due,
    Sent,
    Passed,
}

pub struct JobState {
    pub id: u64,
    pub job: Arc<dyn Job>,
    /// The candidates that were queued.
    size: f64,
    /// The near misses that a device must still show before it is proven. Other devices may take
    /// all the rest of a shared job, so until then the rarity suits the units in hand.
    near_misses_to_prove: f64,
    /// The spans that are not in a batch yet, by their start.
    unsent: BTreeMap<(u64, u64), Span>,
    /// For each unit held, how many of its candidates are not answered for yet.
    unanswered: BTreeMap<u64, u64>,
    /// The answered units, which count once the open window has passed.
    provisional: UnitSet,
    window: NearMisses,
    /// Each window has one sample.
    sample: SampleState,
    /// Reports per candidate beyond the expected near misses, as when hits are common.
    extra_report_rate: f64,
    /// The most of those extra reports that a batch should have. It doubles with each answer.
    extra_report_limit: f64,
    in_flight: usize,
}

impl JobState {
    pub fn new(next: &NextJob, is_proven: bool) -> Self {
        Self {
            id: next.id,
            job: next.job.clone(),
            size: next.size,
            near_misses_to_prove: if next.is_shared && !is_proven { audit::WINDOW } else { 0.0 },
            unsent: BTreeMap::new(),
            unanswered: BTreeMap::new(),
            provisional: UnitSet::default(),
            window: NearMisses::default(),
            sample: SampleState::Due,
            extra_report_rate: 0.0,
            extra_report_limit: FIRST_EXTRA_REPORT_LIMIT,
            in_flight: 0,
        }
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// Whether every candidate that it holds has been answered for.
    pub fn is_answered(&self) -> bool {
        self.in_flight == 0 && self.unsent.is_empty()
    }

    /// Takes units from the queue until it holds `wanted` unsent candidates.
    pub fn take_units(&mut self, handle: &WorkerHandle, next: &NextJob, wanted: u64) {
        // A retraction may have made the job larger.
        self.size = next.size;
        let held = self.unsent_size();
        if held >= wanted || self.unsent.len() >= Batch::MOST_SPANS {
            return;
        }
        for span in handle.take_units(self.id, wanted - held) {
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
    pub fn next_batch(&mut self, executor: &Executor, wanted: u64) -> Option<(Batch, Purpose)> {
        let sizer = &executor.sizer;
        let audited_share = self.job.typical_audited_share(self.unsent.values().next()?.unit);
        let work =
            if self.near_misses_to_prove > 0.0 { self.unsent_size() as f64 } else { self.size };
        let is_exact = work * audited_share < 2.0 * audit::WINDOW;
        let is_sample = !is_exact && self.sample == SampleState::Due;
        let shape = executor.shape(&*self.job);
        let rarity = match is_exact || is_sample {
            true => Watch::EXACT,
            false => sizer.rarity(shape, work, audited_share),
        };
        // Devices also report candidates that the audit does not count, up to thrice as many.
        let density =
            (3.0 * audited_share).min(1.0) / f64::from(1u32 << rarity) + self.extra_report_rate;
        let size = wanted.min((sizer.report_limit() / density) as u64).max(1);
        let spans = match is_sample {
            true => vec![self.random_span(sizer.sample_size().min(shape.most))],
            false => self
                .take_unsent(size.min((self.extra_report_limit / self.extra_report_rate) as u64)),
        };
        let watch = Watch { variant: executor.choice.variant, rarity, bar: self.job.bar() };
        let mut batch = Batch { job: self.job.clone(), spans, watch, capacity: 0 };
        batch.capacity = (1.5 * density * batch.size() as f64) as usize + 256;
        self.in_flight += 1;
        if is_sample {
            self.sample = SampleState::Sent;
            return Some((batch, Purpose::Sample));
        }
        let is_full = batch.size() == size || batch.spans.len() == Batch::MOST_SPANS;
        if self.near_misses_to_prove > 0.0 {
            self.near_misses_to_prove -= audit::expected(&*self.job, &batch.spans, rarity);
        }
        Some((batch, Purpose::Work { is_full, is_exact }))
    }

    /// Takes the first `size` unsent candidates, as far as one batch has room for their spans.
    fn take_unsent(&mut self, mut size: u64) -> Vec<Span> {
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

    fn random_span(&self, size: u64) -> Span {
        let span = fastrand::choice(self.unsent.values()).expect("a span is unsent");
        let middle = Candidate { unit: span.unit, index: fastrand::u64(span.first..span.end()) };
        Span::around(&*self.job, middle, size / 2, size)
    }

    /// Verifies an answer and passes on its hits. A batch whose reports did not fit is sent again.
    pub fn take_answer(
        &mut self,
        handle: &WorkerHandle,
        batch: &Batch,
        purpose: Purpose,
        answer: Answer,
    ) -> Result<()> {
        self.in_flight -= 1;
        let size = batch.size();
        let reports = match answer {
            Answer::Reports(reports) => reports,
            Answer::Overflow(count) => {
                self.extra_report_rate = count as f64 / size as f64;
                match purpose {
                    Purpose::Sample => self.sample = SampleState::Due,
                    Purpose::Work { .. } => {
                        batch.spans.iter().for_each(|&span| self.put_back(span))
                    }
                }
                return Ok(());
            }
        };
        let Purpose::Work { is_exact, .. } = purpose else {
            self.sample = SampleState::Passed;
            return verify(batch, reports, true).map(drop);
        };
        let count = reports.len() as f64;
        let verified = verify(batch, reports, is_exact)?;
        let expected = audit::expected(&*self.job, &batch.spans, batch.watch.rarity);
        self.extra_report_rate =
            (count - 3.0 * expected).max(verified.hits.len() as f64) / size as f64;
        self.extra_report_limit *= 2.0;
        if !is_exact {
            self.window.add(NearMisses { seen: verified.near_misses as f64, expected });
        }
        handle.report_batch(self.id, size, verified.hits);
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
        self.window.expected >= audit::WINDOW && self.sample == SampleState::Passed
    }

    /// The window's count and the units that rest on it. The next window opens.
    pub fn take_window(&mut self) -> (NearMisses, UnitSet) {
        self.sample = SampleState::Due;
        (std::mem::take(&mut self.window), std::mem::take(&mut self.provisional))
    }
}
