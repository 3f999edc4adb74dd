//! How fast this machine is at each workload, and so how much it takes at a time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::device::{Device, DeviceKind};
use crate::meter::Meter;
use crate::scheduler::Job;

/// Candidates a second until a speed is measured. A guess that is too low costs a short first
/// chunk, and one that is far too high a chunk that is handed back.
const GPU_GUESS: f64 = 1e9;
const CPU_GUESS: f64 = 1e7;
/// The audit costs the host about as much for a small chunk as for a large one. Chunks below this
/// size would seem ever slower, and so shrink to nothing.
const LEAST_WORTH_AUDITING: f64 = (1 << 24) as f64;
/// Answers come in bursts, so a shorter measurement says too little.
const SHORTEST_MEASUREMENT: f64 = 0.03;
/// A speed is the mean over about this many answers, which is 10 s of work.
const ANSWERS: u32 = 500;

pub struct Speeds {
    take: Duration,
    guess: f64,
    meters: HashMap<&'static str, Meter>,
    /// Candidates answered for, in all workloads.
    tried: f64,
}

impl Speeds {
    pub fn new(devices: &[Arc<Device>], take: Duration) -> Self {
        let guess = |device: &Arc<Device>| match device.info.kind {
            DeviceKind::Gpu => GPU_GUESS,
            _ => CPU_GUESS,
        };
        Self { take, guess: devices.iter().map(guess).sum(), meters: HashMap::new(), tried: 0.0 }
    }

    /// Notes which workload runs, if any, and the candidates answered for since the last note.
    pub fn note(&mut self, running: Option<&'static str>, tried: f64) {
        let resting = self.meters.iter_mut().filter(|(workload, _)| Some(**workload) != running);
        resting.for_each(|(_, meter)| meter.pause());
        if let Some(workload) = running.filter(|_| tried > 0.0) {
            self.tried += tried;
            self.meters.entry(workload).or_insert(Meter::over(ANSWERS)).observe(self.tried);
        }
    }

    /// Candidates a second on a job like this one, once that is known.
    pub fn measured(&self, job: &dyn Job) -> Option<f64> {
        let meter = self.meters.get(job.workload())?;
        (meter.seconds() >= SHORTEST_MEASUREMENT).then(|| meter.rate())
    }

    /// How many candidates of a job to take at a time.
    pub fn chunk_size(&self, job: &dyn Job) -> f64 {
        let for_rate = |rate: f64| rate * self.take.as_secs_f64();
        let least = LEAST_WORTH_AUDITING.min(for_rate(self.guess));
        for_rate(self.measured(job).unwrap_or(self.guess)).max(least)
    }
}
