//! Measures a recent rate.

use std::time::{Duration, Instant};

/// A count per second, in which each reading weighs less than the next. It divides a sum of counts
/// by a sum of times, because devices answer in bursts and single ratios would mislead.
#[derive(Clone, Debug)]
pub struct Meter {
    /// The share of its weight that a reading keeps when another is added.
    decay: f64,
    count: f64,
    seconds: f64,
    /// The time and the total of the last call of [`Meter::observe`].
    observed: Option<(Instant, f64)>,
}

impl Meter {
    /// A meter that averages over about this many readings.
    pub fn over(readings: u32) -> Self {
        Self { decay: 1.0 - 1.0 / f64::from(readings), count: 0.0, seconds: 0.0, observed: None }
    }

    /// Adds a reading: `count` was done in `time`.
    pub fn add(&mut self, count: f64, time: Duration) {
        self.count = self.decay * self.count + count;
        self.seconds = self.decay * self.seconds + time.as_secs_f64();
    }

    /// Adds the growth of a running total since the last call. The clock starts at the first total
    /// above zero, so the wait for a first answer does not count.
    pub fn observe(&mut self, total: f64) {
        if let Some((then, earlier)) = self.observed {
            self.add((total - earlier).max(0.0), then.elapsed());
        }
        self.observed = (total > 0.0).then(|| (Instant::now(), total));
    }

    /// Stops the clock until the next call of [`Meter::observe`].
    pub fn pause(&mut self) {
        self.observed = None;
    }

    /// The count per second, or 0 before the first reading.
    pub fn rate(&self) -> f64 {
        if self.seconds > 0.0 { self.count / self.seconds } else { 0.0 }
    }

    /// The weighted time that the rate rests on.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bursts_average_out_and_old_readings_fade() {
        let mut meter = Meter::over(50);
        assert_eq!(meter.rate(), 0.0);
        for count in [9000.0, 1000.0] {
            // Two streams answer together every 40 ms.
            for _ in 0..200 {
                meter.add(count, Duration::from_millis(40));
                meter.add(count, Duration::ZERO);
            }
            assert!((meter.rate() / (50.0 * count) - 1.0).abs() < 0.02, "{}", meter.rate());
        }
    }
}
