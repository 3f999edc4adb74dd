//! Runs factoring jobs through the library, as the other tests need.

use std::sync::Arc;

use clap::Parser;
use quern::config::Settings;
use quern::internals::factor::{Factor, FactorJob, Number, Sieve};
use quern::internals::{Executor, Registry};
use quern::scheduler::Job;
use quern::session::{Flow, SearchOptions, Session, Silent, Stop};
use quern::workloads::Workload;

use crate::common::has_opencl;

/// A session with these blank-separated flags.
pub fn session(flags: &str) -> Session {
    let settings = Settings::parse_from(["quern"].into_iter().chain(flags.split_whitespace()));
    Session::new(settings, Arc::new(Silent), Stop::default())
}

pub fn factors(session: &Session, job: FactorJob) -> Vec<u128> {
    let (job, options) =
        (Arc::new(job), SearchOptions { checkpoint: false, ..SearchOptions::default() });
    let outcome = session.start(job.clone(), options).unwrap().finish(|_| Ok(Flow::Continue));
    job.factors(&outcome.unwrap().unwrap().progress)
}

pub fn mersenne(exponent: u64, from: u32, to: u32) -> FactorJob {
    FactorJob::new(Number::new(exponent, false).unwrap(), from, to).unwrap()
}

/// The variant that the flags name, opened for a job on their first device.
pub fn executor(flags: &str, job: &Arc<dyn Job>) -> Executor {
    let session = session(flags);
    let (device, settings) = (&session.devices().unwrap()[0], &session.settings);
    let choices =
        Registry { variants: job.variants(), settings }.choices(&device.info, job.level());
    Executor::open(device, settings, choices[0].clone(), job).unwrap()
}

/// One way to do the work.
pub struct Way {
    pub flags: String,
    pub sieve: Sieve,
    pub top_level: u32,
}

/// Every variant that this machine can run, with each sieve that it can have.
pub fn ways() -> Vec<Way> {
    let mut ways = Vec::new();
    for variant in Factor.variants().iter().filter(|variant| variant.is_host() || has_opencl()) {
        let (device, sieves) = match variant.is_host() {
            true => ("cpu", &[Sieve::Cpu][..]),
            false => ("opencl", &[Sieve::Device, Sieve::Cpu][..]),
        };
        let flags = format!("--device {device} --kernel {}", variant.name);
        let top_level = *variant.levels.end();
        ways.extend(sieves.iter().map(|&sieve| Way { flags: flags.clone(), sieve, top_level }));
    }
    ways
}
