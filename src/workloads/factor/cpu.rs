//! Trial factoring on the built-in CPU device.

use std::sync::{Arc, Mutex};

use super::arithmetic::check;
use super::arithmetic::limbs::Test;
use super::job::FactorJob;
use super::layout::classes::class_step;
use super::sieve::progression::ProgressionSieve;
use super::variants;
use crate::scheduler::{Batch, HostEngine, Span};
use crate::sync::IgnorePoison;

/// Candidates that a thread takes at a time: a bitmap of 128 KiB, and some milliseconds.
const CHUNK: u64 = 1 << 20;

/// A prime is worth locating in a chunk if it strikes about this many of its candidates.
const LEAST_STRIKES: u64 = 4;

/// The engine, for either number of limbs.
pub fn engine() -> HostEngine {
    let latest: Mutex<Option<Arc<ProgressionSieve>>> = Mutex::default();
    HostEngine::new(CHUNK, move |batch, span| {
        let job: &FactorJob = batch.job.expect();
        let depth = job.layout().class_length().min(CHUNK) / LEAST_STRIKES;
        let sieve =
            ProgressionSieve::renew(&mut latest.lock().ignore_poison(), job.number(), depth);
        search(job, &sieve, batch, span)
    })
}

fn search(job: &FactorJob, sieve: &ProgressionSieve, batch: &Batch, span: Span) -> Vec<u64> {
    let (number, first) = (job.number(), job.q(span.start()));
    let mut bitmap = vec![0; span.count.div_ceil(32) as usize];
    sieve.strike(first, span.count, span.count / LEAST_STRIKES, &mut bitmap);
    let arithmetic = variants::arithmetic(batch.watch.variant);
    let test = Test::new(arithmetic, number, first, check::width(batch.watch.rarity));
    let step = u128::from(class_step(number));
    let reports = test.reports(&bitmap, |index| first + u128::from(index) * step);
    reports.into_iter().map(|index| span.first + u64::from(index)).collect()
}
