//! Times a kernel on the path that real work takes: a scheduler, with its audit.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::selection::KernelOnDevice;
use crate::scheduler::{Event, Job, JobHandle, Scheduler};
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

/// The time of a device's answer, and the candidates that it has tried by then.
#[derive(Clone, Copy)]
struct Reading {
    seconds: f64,
    tried: f64,
}

/// Runs a job for a warm-up of half a sample, at most a second, and then for `samples` samples.
pub fn measure(
    kernel: &KernelOnDevice,
    job: &Arc<dyn Job>,
    samples: u32,
    length: Duration,
    stop: &Stop,
) -> Result<Speed> {
    let (scheduler, began) = (kernel.scheduler()?, Instant::now());
    let mut repeated =
        RepeatedJob { scheduler, job, handles: VecDeque::new(), finished: 0.0, tried: 0.0 };
    speed_of(samples, length.as_secs_f64(), || {
        let tried = repeated.wait_for_answer(stop)?;
        Ok(Reading { seconds: began.elapsed().as_secs_f64(), tried })
    })
}

fn speed_of(samples: u32, length: f64, mut read: impl FnMut() -> Result<Reading>) -> Result<Speed> {
    let mut sample = |length: f64| {
        let mut readings = vec![read()?];
        let end = readings[0].seconds + length;
        while readings.len() <= LEAST_ANSWERS || readings[readings.len() - 1].seconds < end {
            readings.push(read()?);
        }
        Ok(slope(&readings))
    };
    sample(length.min(2.0) / 2.0)?;
    let rates: Vec<_> = (0..samples).map(|_| sample(length)).collect::<Result<_>>()?;
    let count = f64::from(samples);
    let rate = rates.iter().sum::<f64>() / count;
    let squares: f64 = rates.iter().map(|sample| (sample - rate).powi(2)).sum();
    Ok(Speed { rate, spread: (squares / (count - 1.0).max(1.0)).sqrt() / rate })
}

/// The least-squares slope. Streams answer in bursts, so a running `Meter`, which is good enough to
/// size batches, would be off by more than the 1% that tuning looks for.
fn slope(readings: &[Reading]) -> f64 {
    let sum = |of: &dyn Fn(&Reading) -> f64| readings.iter().map(of).sum::<f64>();
    let middle = sum(&|it| it.seconds) / readings.len() as f64;
    sum(&|it| (it.seconds - middle) * (it.tried - readings[0].tried))
        / sum(&|it| (it.seconds - middle).powi(2))
}

/// Keeps a device busy with one job, which is submitted again whenever it ends.
struct RepeatedJob<'a> {
    scheduler: Scheduler,
    job: &'a Arc<dyn Job>,
    /// The job as it runs and as it is queued again, so that the device never waits between them.
    handles: VecDeque<JobHandle>,
    /// The candidates of the repeats that have ended.
    finished: f64,
    /// The candidates of all repeats at the last answer.
    tried: f64,
}

impl RepeatedJob<'_> {
    /// Returns the count of tried candidates as soon as it has grown.
    fn wait_for_answer(&mut self, stop: &Stop) -> Result<f64> {
        loop {
            stop.check()?;
            while self.handles.len() < 2 {
                let units = UnitSet::from(0..self.job.units());
                self.handles.push_back(self.scheduler.submit(self.job.clone(), units)?);
            }
            if self.handles[0].next(POLL)? == Some(Event::Finished) {
                self.finished += self.handles.pop_front().map_or(0.0, |handle| handle.tried());
                if self.finished == 0.0 {
                    return Err(Error::bad_input(format_args!(
                        "{} has no work for a device",
                        self.job.title()
                    )));
                }
            }
            let tried = self.finished + self.handles.iter().map(JobHandle::tried).sum::<f64>();
            if tried > self.tried {
                self.tried = tried;
                return Ok(tried);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_in_bursts_after_a_slow_start_give_the_true_rate() {
        // Two streams answer together every 40 ms, with 1,000 candidates each; the first two early.
        let mut readings = (0..).map(|n| Reading {
            seconds: if n < 2 { -0.1 } else { f64::from(n / 2) * 0.04 },
            tried: f64::from(n) * 1000.0,
        });
        let speed = speed_of(5, 0.4, || Ok(readings.next().unwrap())).unwrap();
        assert!((speed.rate / 50_000.0 - 1.0).abs() < 0.015 && speed.spread < 0.015, "{speed:?}");
    }
}
