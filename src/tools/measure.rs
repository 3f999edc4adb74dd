//! Times a variant on the path that real work takes: a scheduler, with its audit.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Entrant;
use crate::scheduler::{Event, Job, Run, Scheduler};
use crate::session::Stop;
use crate::store::UnitSet;
use crate::{Error, Result};

/// How often the count of candidates is read; a batch takes 5 ms or more.
const POLL: Duration = Duration::from_millis(1);

/// The scheduler finds its batch size within this many answers, and a slope needs as many.
const LEAST_ANSWERS: usize = 6;

/// A speed in candidates a second.
#[derive(Clone, Copy, Debug)]
pub struct Speed {
    /// The mean of the samples.
    pub rate: f64,
    /// Their standard deviation, as a share of the mean.
    pub spread: f64,
}

/// Runs a job for a warm-up of half a sample, at most a second, and then for `samples` samples.
pub fn measure(
    entrant: &Entrant,
    job: &Arc<dyn Job>,
    samples: u32,
    sample: Duration,
    stop: &Stop,
) -> Result<Speed> {
    let mut mill = Treadmill {
        scheduler: entrant.scheduler()?,
        job,
        runs: VecDeque::new(),
        finished: 0.0,
        latest: 0.0,
        stop,
    };
    mill.watch(sample.min(Duration::from_secs(2)) / 2)?;
    let rates: Vec<_> = (0..samples)
        .map(|_| mill.watch(sample).map(|points| slope(&points)))
        .collect::<Result<_>>()?;
    let count = f64::from(samples);
    let rate = rates.iter().sum::<f64>() / count;
    let squares: f64 = rates.iter().map(|sample| (sample - rate).powi(2)).sum();
    Ok(Speed { rate, spread: (squares / (count - 1.0).max(1.0)).sqrt() / rate })
}

/// Keeps a device at one job, over and over if the job is short.
struct Treadmill<'a> {
    scheduler: Scheduler,
    job: &'a Arc<dyn Job>,
    runs: VecDeque<Run>,
    /// Candidates in runs that have ended, and in all runs at the last answer.
    finished: f64,
    latest: f64,
    stop: &'a Stop,
}

impl Treadmill<'_> {
    /// The time in seconds and the count of candidates at each answer, from the next one on.
    fn watch(&mut self, time: Duration) -> Result<Vec<(f64, f64)>> {
        let mut points = vec![(0.0, self.next_answer()?)];
        let began = Instant::now();
        while began.elapsed() < time || points.len() <= LEAST_ANSWERS {
            let tried = self.next_answer()?;
            points.push((began.elapsed().as_secs_f64(), tried));
        }
        Ok(points)
    }

    fn next_answer(&mut self) -> Result<f64> {
        loop {
            self.stop.check()?;
            while self.runs.len() < 2 {
                let units = UnitSet::from(0..self.job.units());
                self.runs.push_back(self.scheduler.submit(self.job.clone(), units)?);
            }
            if self.runs[0].next(POLL)? == Some(Event::Finished) {
                self.finished += self.runs.pop_front().map_or(0.0, |run| run.tried());
                if self.finished == 0.0 {
                    return Err(Error::bad_input(format_args!(
                        "{} has no work for a device",
                        self.job.title()
                    )));
                }
            }
            let tried = self.finished + self.runs.iter().map(Run::tried).sum::<f64>();
            if tried > self.latest {
                self.latest = tried;
                return Ok(tried);
            }
        }
    }
}

/// The least-squares slope. Streams answer in bursts, so the two ends alone would mislead.
fn slope(points: &[(f64, f64)]) -> f64 {
    let mean =
        |of: fn(&(f64, f64)) -> f64| points.iter().map(of).sum::<f64>() / points.len() as f64;
    let (x_mean, y_mean) = (mean(|point| point.0), mean(|point| point.1));
    let covariance: f64 = points.iter().map(|(x, y)| (x - x_mean) * (y - y_mean)).sum();
    covariance / points.iter().map(|(x, _)| (x - x_mean).powi(2)).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::slope;

    #[test]
    fn answers_in_bursts_give_the_true_rate() {
        // Two streams answer together every 40 ms, with 1,000 candidates each.
        let points: Vec<_> =
            (0..21).map(|n| (f64::from(n / 2) * 0.04, f64::from(n) * 1000.0)).collect();
        assert!((slope(&points) / 50_000.0 - 1.0).abs() < 0.01);
    }
}
