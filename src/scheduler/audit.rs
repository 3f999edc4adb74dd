//! Compares the count of near misses with what the host expects, to catch skipped work.
//!
//! A *window* is a stretch of one device's work on one job, whose near misses are counted together.
//! On a sound device the count is at most as scattered as a Poisson count, whose tails the
//! Chernoff bound limits. docs/audit.md derives the figures.

use std::collections::BTreeSet;

use super::job::{Job, Span, Watch};
use crate::{Error, Result};

/// Near misses expected in a full window. A skipped tenth is then 11.4 standard deviations.
pub const WINDOW: f64 = 13_000.0;

/// A count fails when the chance of one so far out is below e^-24, about 7 standard deviations.
const SURPRISE_LIMIT: f64 = 24.0;

/// Windows are also summed, across jobs, up to this many near misses. That shows a loss of 1 in 100.
const POOL: f64 = 128.0 * WINDOW;

/// How far a workload's own expectation may be off.
const MODEL_ERROR: f64 = 0.001;

/// Near misses seen and expected.
#[derive(Clone, Copy, Debug, Default)]
pub struct NearMisses {
    pub seen: f64,
    pub expected: f64,
}

impl NearMisses {
    pub fn add(&mut self, other: Self) {
        self.seen += other.seen;
        self.expected += other.expected;
    }

    /// Fails if the count is too far from the expected one to be chance.
    pub fn check(self) -> Result<()> {
        let Self { seen, expected } = self;
        let slack = expected * MODEL_ERROR;
        let mean = seen.clamp(expected - slack, expected + slack);
        let log_ratio = if seen > 0.0 { (seen / mean).ln() } else { 0.0 };
        if seen * log_ratio - seen + mean <= SURPRISE_LIMIT {
            return Ok(());
        }
        Err(Error::wrong_answer(format_args!(
            "the audit saw {seen:.0} near misses where the host expects {expected:.0}"
        )))
    }
}

/// The audit of one kernel on one device.
#[derive(Default)]
pub struct Auditor {
    pool: NearMisses,
    /// The hashes of the jobs whose windows are in the pool.
    pub pooled_jobs: BTreeSet<String>,
    /// Whether it has passed on at least a window's worth of near misses.
    pub is_proven: bool,
}

impl Auditor {
    /// Checks a window of the job with this hash, by itself and pooled with those before it.
    pub fn close_window(&mut self, job: String, window: NearMisses) -> Result<()> {
        if self.pool.expected >= POOL {
            self.pool = NearMisses::default();
            self.pooled_jobs.clear();
        }
        self.pool.add(window);
        // Work that the host has examined in full expects nothing, and rests on no count.
        if window.expected > 0.0 {
            self.pooled_jobs.insert(job);
        }
        window.check().and(self.pool.check())?;
        self.is_proven |= self.pool.expected >= WINDOW;
        Ok(())
    }
}

/// How many near misses the host expects in some spans.
pub fn expected(job: &dyn Job, spans: &[Span], rarity: u32) -> f64 {
    let audited = spans.iter().map(|span| span.count as f64 * job.audited_share(span));
    audited.sum::<f64>() / f64::from(1u32 << rarity)
}

/// The greatest rarity at which this many audited candidates fill a window.
pub fn rarity_for(audited: f64) -> u32 {
    ((audited / WINDOW).log2() as u32).clamp(1, Watch::RAREST)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(seen: f64, expected: f64) -> bool {
        NearMisses { seen, expected }.check().is_ok()
    }

    #[test]
    fn a_window_takes_six_deviations_and_refuses_a_skipped_tenth() {
        let deviation = WINDOW.sqrt();
        assert!(passes(WINDOW - 6.5 * deviation, WINDOW));
        assert!(passes(WINDOW + 6.5 * deviation, WINDOW));
        assert!(!passes(0.9 * WINDOW + 4.0 * deviation, WINDOW));
        assert!(!passes(1.1 * WINDOW, WINDOW));
    }

    #[test]
    fn small_counts_fail_only_when_they_are_impossible() {
        assert!(passes(0.0, 0.0) && passes(0.0, 20.0) && passes(3.0, 0.01));
        assert!(!passes(0.0, 30.0) && !passes(1.0, 0.0));
    }

    #[test]
    fn a_loss_too_small_for_one_window_shows_in_the_pool() {
        let window = NearMisses { seen: 0.99 * WINDOW, expected: WINDOW };
        let mut auditor = Auditor::default();
        let first_failure =
            (1..=128).find(|_| auditor.close_window(String::new(), window).is_err());
        assert!(first_failure.is_some_and(|count| count > 1), "{first_failure:?}");
    }
}
