//! Sizes batches and audit windows from a kernel's measured speed on a device, and from the time
//! that the host needs to examine a report.

use std::time::{Duration, Instant};

use super::audit;
use super::job::Shape;
use crate::config::Settings;
use crate::meter::Meter;
use crate::registry::{BATCH_MS, Tuning};

/// The share of one core that recomputing near misses may take; it sets the window's length.
/// It is higher at first, so that a short run has something to save.
const AUDIT_LOAD: f64 = 0.01;
const EARLY_AUDIT_LOAD: f64 = 0.04;
const EARLY: Duration = Duration::from_secs(3);

/// The bounds on a window's length. The lower one bounds the rate of false alarms, and the upper
/// one what a stop loses.
const WINDOW_SECONDS: (f64, f64) = (1.0, 20.0);

/// A device that needs more seconds than this for one granule gets batches of less than a granule.
const LONGEST_GRANULE: f64 = 0.25;

/// The host's time for one exactly compared sample, and for the reports of one batch.
const SAMPLE_SECONDS: f64 = 0.01;
const VERIFYING_SECONDS: f64 = 0.05;

pub struct BatchSizer {
    batch_seconds: f64,
    has_launch_limit: bool,
    /// What the host's verdict on one report costs.
    pub examine_seconds: f64,
    speed: Meter,
    /// When the first batch of real work was answered.
    began: Option<Instant>,
    last_answer: Instant,
}

impl BatchSizer {
    pub fn new(tuning: &Tuning, settings: &Settings) -> Self {
        let wanted = Duration::from_millis(tuning.get(&BATCH_MS));
        // Half the limit leaves room for an error in the measured speed.
        let batch = settings.launch_limit.map_or(wanted, |limit| wanted.min(limit / 2));
        Self {
            batch_seconds: batch.as_secs_f64(),
            has_launch_limit: settings.launch_limit.is_some(),
            examine_seconds: 1e-6,
            speed: Meter::over(5),
            began: None,
            last_answer: Instant::now(),
        }
    }

    /// Measures an answered batch, and returns how long it kept the device busy.
    ///
    /// A batch that is not full, such as a job's last, understates the speed and is left out. Under
    /// a launch limit it counts: later batches may have run in its time, and would seem to have
    /// taken none.
    pub fn note_answer(&mut self, submitted: Instant, size: u64, is_full: bool) -> Duration {
        let spent = submitted.max(self.last_answer).elapsed();
        self.last_answer = Instant::now();
        self.began.get_or_insert(self.last_answer);
        if is_full || self.has_launch_limit {
            self.speed.add(size as f64, spent);
        }
        // Time beyond what any batch takes was spent suspended, as after Ctrl-Z.
        spent.min(Duration::from_secs_f64(4.0 * self.batch_seconds.max(LONGEST_GRANULE)))
    }

    /// Candidates a second over the last few batches, or 0 before the first.
    pub fn measured_rate(&self) -> f64 {
        self.speed.rate()
    }

    /// Candidates a second. Until that is measured it is a guess that gives a batch one granule, or
    /// under a launch limit far less.
    fn rate(&self, shape: Shape) -> f64 {
        match self.speed.seconds() > 0.0 {
            true => self.speed.rate(),
            false if self.has_launch_limit => shape.granule as f64 / 64.0 / self.batch_seconds,
            false => shape.granule as f64 / self.batch_seconds,
        }
    }

    /// The size of the next batch.
    pub fn batch_size(&self, shape: Shape) -> u64 {
        let rate = self.rate(shape);
        let wanted = (rate * self.batch_seconds).round() as u64;
        let size = match wanted / shape.granule {
            0 if self.has_launch_limit => wanted,
            0 => shape.granule.min((rate * LONGEST_GRANULE) as u64),
            granules => granules * shape.granule,
        };
        size.clamp(1, shape.most)
    }

    /// The rarity that fills a window in good time, and at the latest within `work` candidates.
    pub fn rarity(&self, shape: Shape, work: f64, audited_share: f64) -> u32 {
        let is_early = self.began.is_none_or(|began| began.elapsed() < EARLY);
        let load = if is_early { EARLY_AUDIT_LOAD } else { AUDIT_LOAD };
        // The rarity is rounded down and some reports do not count, so the host examines about two
        // reports for each near miss that the window needs.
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
        (VERIFYING_SECONDS * threads / self.examine_seconds).clamp(1024.0, 32_768.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Device;
    use crate::registry::Variant;

    #[test]
    fn time_spent_suspended_does_not_lengthen_the_pause_of_a_duty_cycle() {
        let tuning = Tuning::defaults(&Variant::BASIC, &Device::host().info);
        let mut sizer = BatchSizer::new(&tuning, &Settings::default());
        sizer.last_answer -= Duration::from_secs(9);
        assert_eq!(sizer.note_answer(sizer.last_answer, 1000, true), Duration::from_secs(1));
    }
}
