//! Finds a workload's fastest variants and sizes on a device, checks their answers and saves them.
//!
//! Every variant is timed with its default sizes. Those that could be the fastest at some level are
//! then tuned by hill climbing: each tunable is moved one step either way, the steps that gain are
//! combined, and that is repeated until none gains.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::cli::selection::{KernelOnDevice, compile_all};
use crate::cli::selftest::{Scope, check_kernels};
use crate::registry::{Choice, GROUP, Measured, REPORT_ROOM, STREAMS, Tunable, Tuning};
use crate::scheduler::Job;
use crate::session::Stop;
use crate::store::files;
use crate::{Error, ErrorKind, Result};

/// Short trials scatter by about 1%, so a smaller gain is not believed.
const LEAST_GAIN: f64 = 1.01;

/// New sizes are refused if they leave another typical job with less than this of its speed.
const LEAST_KEPT: f64 = 0.97;

/// The number of typical jobs on which new sizes are compared with the defaults.
const CONFIRMING_JOBS: usize = 3;

/// Sizes seldom gain more than this factor, so a variant that is further behind keeps its defaults.
const GREATEST_GAIN: f64 = 1.1;

/// What tuning made of one variant.
pub struct Tuned<'a> {
    /// The variant and the device, with the sizes that were saved.
    pub kernel: KernelOnDevice<'a>,
    /// Candidates a second with its default sizes and with the saved ones, or why none were saved.
    pub rates: Result<(f64, f64)>,
}

impl Tuned<'_> {
    fn rate(&self) -> f64 {
        self.rates.as_ref().map_or(0.0, |&(_, tuned)| tuned)
    }

    /// Whether this one covers all the other's levels, and is faster than tuning could make that.
    fn supersedes(&self, other: &KernelOnDevice, others_rate: f64) -> bool {
        let (own, other) = (&self.kernel.choice.variant.levels, &other.choice.variant.levels);
        let covers = own.contains(other.start()) && own.contains(other.end());
        covers && self.rate() > GREATEST_GAIN * others_rate
    }

    /// Saves the sizes. A kernel that answered wrongly loses its earlier tuning.
    fn save(&self) -> Result<()> {
        let (file, tuning) = (self.kernel.tuning_file()?, self.kernel.choice.tuning.clone());
        match &self.rates {
            Ok((_, rate)) => file.save(&Measured { tuning, rate: *rate }),
            Err(error) if error.kind == ErrorKind::WrongAnswer => files::remove(&file.path),
            Err(_) => Ok(()),
        }
    }
}

/// Gives a kernel's candidates a second on a job.
type Measure<'a> = &'a dyn Fn(&KernelOnDevice, &Arc<dyn Job>) -> Result<f64>;

/// Tunes the kernels of one workload.
pub struct Tuner<'a> {
    /// The workload's typical jobs. Kernels are compared on the first.
    pub jobs: &'a [Arc<dyn Job>],
    /// Runs one trial.
    pub measure: Measure<'a>,
    /// Ends the tuning early, with nothing saved.
    pub stop: &'a Stop,
}

impl Tuner<'_> {
    /// Tunes kernels of one device, and returns the fastest first. No new sizes are tried after
    /// `time`, though the best ones are still checked.
    pub fn tune<'k>(
        &self,
        kernels: &[KernelOnDevice<'k>],
        time: Duration,
    ) -> Result<Vec<Tuned<'k>>> {
        let (Some(job), deadline) = (self.jobs.first(), Instant::now() + time) else {
            return Ok(Vec::new());
        };
        let kernels: Vec<_> = (kernels.iter().filter(|kernel| kernel.can_run(&**job)))
            .map(|it| resized(it, &Tuning::defaults(it.choice.variant, &it.device.info)))
            .collect();
        kernels.iter().try_for_each(|kernel| kernel.tuning_file()?.prepare())?;
        compile_all(kernels.iter().map(|kernel| (kernel, job)), self.stop);
        let time_defaults =
            |kernel| Tuned { rates: self.rate(&kernel, job).map(|rate| (rate, rate)), kernel };
        let mut results: Vec<_> = kernels.into_iter().map(time_defaults).collect();
        let by_speed = |a: &Tuned, b: &Tuned| b.rate().total_cmp(&a.rate());
        results.sort_by(by_speed);
        let mut fastest_sizes = None;
        for place in 0..results.len() {
            let (faster, rest) = results.split_at_mut(place);
            let Tuned { kernel, rates } = &mut rest[0];
            let is_fastest = faster.iter().all(|other| other.rates.is_err());
            let left = deadline.saturating_duration_since(Instant::now());
            if let Ok((rate, _)) = *rates
                && (is_fastest
                    || left > time / 8 && !faster.iter().any(|it| it.supersedes(kernel, rate)))
            {
                let until = Instant::now() + left * 2 / 3;
                *rates = self.improve(kernel, rate, fastest_sizes.as_ref(), until);
                fastest_sizes.get_or_insert_with(|| kernel.choice.tuning.clone());
            }
        }
        self.stop.check()?;
        results.iter().try_for_each(Tuned::save)?;
        results.sort_by(by_speed);
        Ok(results)
    }

    fn rate(&self, kernel: &KernelOnDevice, job: &Arc<dyn Job>) -> Result<f64> {
        let rate = (self.measure)(kernel, job)?;
        let (Choice { variant, tuning }, (speed, unit)) = (&kernel.choice, job.speed(rate));
        log::debug!("{speed:.1} {unit} by {} ({tuning}) on {}", variant.name, job.title());
        Ok(rate)
    }

    /// Gives the kernel better sizes if there are any, and checks its answers with them.
    /// `hint` has the sizes of a faster variant, which often suit this one too.
    fn improve(
        &self,
        kernel: &mut KernelOnDevice,
        rate: f64,
        hint: Option<&Tuning>,
        until: Instant,
    ) -> Result<(f64, f64)> {
        log::info!("trying sizes for {}", kernel.name());
        let saved = kernel.tuning_file()?.load().ok().flatten().map(|measured| measured.tuning);
        let hints = saved.iter().chain(hint).map(|sizes| resized(kernel, sizes)).collect();
        let best = self.find_best_sizes(kernel, rate, hints, until)?;
        let mut rates = (rate, rate);
        if best.choice.tuning != kernel.choice.tuning
            && let Some(confirmed) = self.confirm(kernel, &best)?
        {
            (kernel.choice, rates) = (best.choice, confirmed);
        }
        let scope = Scope { full: false, seed: fastrand::u32(..).into(), extra: Vec::new() };
        let reports = check_kernels(std::slice::from_ref(kernel), &scope, self.stop)?;
        let failure = reports.into_iter().find_map(|report| report.failure);
        failure.map_or(Ok(rates), |error| Err(with_sizes(error, kernel)))
    }

    /// Starts from the fastest of `start` and `hints`, and takes steps for as long as one gains.
    fn find_best_sizes<'k>(
        &self,
        start: &KernelOnDevice<'k>,
        rate: f64,
        hints: Vec<KernelOnDevice<'k>>,
        until: Instant,
    ) -> Result<KernelOnDevice<'k>> {
        let mut tried = vec![start.choice.tuning.clone()];
        // Times the trials that are new, and returns those that gain on a rate, the fastest last.
        let mut faster_than = |rate: f64, mut trials: Vec<KernelOnDevice<'k>>| {
            trials.retain(|it| Instant::now() < until && !tried.contains(&it.choice.tuning));
            tried.extend(trials.iter().map(|trial| trial.choice.tuning.clone()));
            let mut timed = self.time_each(trials, until)?;
            timed.retain(|&(_, own)| own > LEAST_GAIN * rate);
            timed.sort_by(|a, b| a.1.total_cmp(&b.1));
            Ok::<_, Error>(timed)
        };
        let (mut best, mut best_rate) =
            faster_than(rate, hints)?.pop().unwrap_or((start.clone(), rate));
        loop {
            let mut steps = faster_than(best_rate, neighbours(&best))?;
            let mut combined = best.clone();
            for (name, value) in steps.iter().flat_map(|(step, _)| step.choice.tuning.values()) {
                if !best.choice.tuning.values().any(|own| own == (name, value)) {
                    combined.choice.offer(name, value);
                }
            }
            let Some(single) = steps.pop() else {
                return Ok(best);
            };
            (best, best_rate) =
                faster_than(single.1 / LEAST_GAIN, vec![combined])?.pop().unwrap_or(single);
        }
    }

    /// Sizes that the device refuses drop out. A wrong answer ends the variant's tuning.
    fn time_each<'k>(
        &self,
        trials: Vec<KernelOnDevice<'k>>,
        until: Instant,
    ) -> Result<Vec<(KernelOnDevice<'k>, f64)>> {
        let job = &self.jobs[0];
        let built = compile_all(trials.iter().map(|trial| (trial, job)), self.stop);
        let mut timed = Vec::new();
        for (trial, _) in trials.into_iter().zip(built).filter(|&(_, is_built)| is_built) {
            if Instant::now() >= until {
                log::info!(
                    "the time is up; with a longer --time, or run again, tuning may gain more"
                );
                break;
            }
            match self.rate(&trial, job).map_err(|error| with_sizes(error, &trial)) {
                Ok(rate) => timed.push((trial, rate)),
                Err(error) if error.kind == ErrorKind::NoDevice => log::debug!("{error}"),
                Err(error) => return Err(error),
            }
        }
        Ok(timed)
    }

    /// Times old and new sizes afresh, since the best of many trials was partly luck. If the new
    /// ones gain on the first job and lose on no other, returns both rates on the first.
    fn confirm(&self, old: &KernelOnDevice, new: &KernelOnDevice) -> Result<Option<(f64, f64)>> {
        let jobs = self.jobs.iter().filter(|job| old.can_run(&***job)).take(CONFIRMING_JOBS);
        compile_all(jobs.clone().flat_map(|job| [(old, job), (new, job)]), self.stop);
        let mut first = None;
        for job in jobs {
            let (before, after) = (self.rate(old, job)?, self.rate(new, job)?);
            if after < before * if first.is_none() { LEAST_GAIN } else { LEAST_KEPT } {
                return Ok(None);
            }
            first.get_or_insert((before, after));
        }
        Ok(first)
    }
}

fn with_sizes(error: Error, kernel: &KernelOnDevice) -> Error {
    error.within(format_args!("with {}", kernel.choice.tuning))
}

/// The kernel with those of the sizes that it takes, apart from any that the user has fixed.
fn resized<'k>(kernel: &KernelOnDevice<'k>, sizes: &Tuning) -> KernelOnDevice<'k> {
    let mut choice = kernel.choice.clone();
    sizes.values().for_each(|(name, value)| choice.offer(name, value));
    KernelOnDevice { choice: kernel.registry().with_user_sizes(choice), ..kernel.clone() }
}

/// The kernel with one tunable a step up or down, for each that bears on speed and is not fixed.
fn neighbours<'k>(kernel: &KernelOnDevice<'k>) -> Vec<KernelOnDevice<'k>> {
    let Choice { variant, tuning } = &kernel.choice;
    let is_free = |tunable: &&Tunable| {
        let has_no_effect =
            tunable.name == REPORT_ROOM.name || tunable.name == STREAMS.name && variant.is_host();
        !has_no_effect && !kernel.settings.set.iter().any(|fixed| fixed.name == tunable.name)
    };
    let steps = |tunable: &'static Tunable| {
        let (own, values) = (tuning.get(tunable), tunable.values.iter().copied());
        let most =
            if tunable.name == GROUP.name { kernel.device.info.largest_group } else { u64::MAX };
        let steps = [
            values.clone().find(|&value| value > own && value <= most),
            values.clone().rfind(|&value| value < own),
        ];
        steps.into_iter().flatten().map(|value| {
            let mut moved = kernel.clone();
            moved.choice.offer(tunable.name, value);
            moved
        })
    };
    variant.all_tunables().filter(is_free).flat_map(steps).collect()
}
