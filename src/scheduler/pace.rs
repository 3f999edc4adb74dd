//! Sizes batches and the audit from what a rig has been seen to do.

use std::time::{Duration, Instant};

use super::{Rig, Shape, audit};
use crate::config::Settings;
use crate::meter::Meter;
use crate::registry::BATCH_MS;

/// The share of one core that recomputing near misses may take; it sets the window's length.
/// It is higher at first, so that a short run has something to save.
const AUDIT_LOAD: f64 = 0.01;
const EARLY_AUDIT_LOAD: f64 = 0.04;
const EARLY: Duration = Duration::from_secs(3);

/// A stop loses the open window, so it is short; the floor bounds the rate of false alarms.
const WINDOW_SECONDS: (f64, f64) = (1.0, 20.0);

/// A device that needs longer than this to fill itself once gets smaller batches.
const LONGEST_GRANULE: f64 = 0.25;

/// The host's time for one exactly compared sample, and for one batch's reports.
const SAMPLE_SECONDS: f64 = 0.01;
const JUDGING_SECONDS: f64 = 0.05;

/// The measured speed of one rig.
pub struct Pace {
    batch_seconds: f64,
    is_limited: bool,
    examine_seconds: f64,
    speed: Meter,
    began: Instant,
    last_answer: Instant,
}

impl Pace {
    pub fn new(rig: &Rig, settings: &Settings) -> Self {
        let wanted = Duration::from_millis(rig.choice.tuning.get(&BATCH_MS));
        // Half the limit leaves room for an error in the measured speed.
        let batch = settings.launch_limit.map_or(wanted, |limit| wanted.min(limit / 2));
        Self {
            batch_seconds: batch.as_secs_f64(),
            is_limited: settings.launch_limit.is_some(),
            examine_seconds: rig.examine_time().as_secs_f64().max(1e-7),
            speed: Meter::over(5),
            began: Instant::now(),
            last_answer: Instant::now(),
        }
    }

    /// Notes an answer, and returns the device's time for it. A batch that was cut short, by the
    /// end of a job for one, understates the speed. Under a launch limit it counts all the same:
    /// later batches may have run in its time, and would seem to have taken none.
    pub fn answered(&mut self, sent: Instant, size: u64, is_full: bool) -> Duration {
        let spent = sent.max(self.last_answer).elapsed();
        self.last_answer = Instant::now();
        if is_full || self.is_limited {
            self.speed.add(size as f64, spent);
        }
        spent
    }

    /// Candidates a second; until measured, one granule to a batch.
    fn rate(&self, shape: Shape) -> f64 {
        match self.speed.seconds() > 0.0 {
            true => self.speed.rate(),
            false if self.is_limited => shape.granule as f64 / 64.0 / self.batch_seconds,
            false => shape.granule as f64 / self.batch_seconds,
        }
    }

    /// The size of the next batch.
    pub fn batch_size(&self, shape: Shape) -> u64 {
        let rate = self.rate(shape);
        let wanted = (rate * self.batch_seconds).round() as u64;
        let size = match wanted / shape.granule {
            0 if self.is_limited => wanted,
            0 => shape.granule.min((rate * LONGEST_GRANULE) as u64),
            granules => granules * shape.granule,
        };
        size.clamp(1, shape.most)
    }

    /// The rarity that fills a window in good time, and at the latest by the end of `work`.
    pub fn rarity(&self, shape: Shape, work: f64, audited_share: f64) -> u32 {
        // Rounding the rarity and reports that do not count make about 2 verdicts of each.
        let load = if self.began.elapsed() < EARLY { EARLY_AUDIT_LOAD } else { AUDIT_LOAD };
        let seconds = 2.0 * audit::WINDOW * self.examine_seconds / load;
        let seconds = seconds.clamp(WINDOW_SECONDS.0, WINDOW_SECONDS.1);
        audit::rarity_for(work.min(self.rate(shape) * seconds) * audited_share)
    }

    /// How many candidates a sample holds.
    pub fn sample_size(&self) -> u64 {
        ((SAMPLE_SECONDS / self.examine_seconds) as u64).clamp(256, 4096)
    }

    /// How many reports a batch should stay under.
    pub fn report_limit(&self) -> f64 {
        let threads = rayon::current_num_threads() as f64;
        (JUDGING_SECONDS * threads / self.examine_seconds).clamp(1024.0, 32_768.0)
    }
}
