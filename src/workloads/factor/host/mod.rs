//! Trial factoring on the host's cores: the CPU sieve, and the built-in device's engine.

mod limbs;
mod sieve;

use std::sync::{Arc, Mutex};

pub use sieve::CpuSieve;

use super::classes::class_step;
use super::ladder::Arithmetic;
use super::{FactorJob, check, variants};
use crate::scheduler::{Batch, HostEngine, Span};
use crate::sync::IgnorePoison;

/// Candidates that a thread takes at a time: a bitmap of 128 KiB, and some milliseconds.
const PIECE: u64 = 1 << 20;

/// A prime is worth locating in a piece if it strikes about this many of its candidates.
const LEAST_STRIKES: u64 = 4;

/// The built-in device's engine, for either number of limbs.
pub fn engine() -> HostEngine {
    let latest: Mutex<Option<Arc<CpuSieve>>> = Mutex::default();
    HostEngine::new(PIECE, move |batch, span| {
        let job: &FactorJob = batch.job.expect();
        let depth = job.classes().class_length().min(PIECE) / LEAST_STRIKES;
        let sieve = CpuSieve::renew(&mut latest.lock().ignore_poison(), job.number(), depth);
        search(job, &sieve, batch, span)
    })
}

fn search(job: &FactorJob, sieve: &CpuSieve, batch: &Batch, span: Span) -> Vec<u64> {
    let (number, first) = (job.number(), job.q(span.start()));
    let mut bitmap = vec![0; span.count.div_ceil(32) as usize];
    sieve.strike(first, span.count, span.count / LEAST_STRIKES, &mut bitmap);
    let arithmetic = variants::arithmetic(batch.watch.variant);
    let row = limbs::Row {
        first,
        step: class_step(number),
        ladder: arithmetic.ladder(number.exponent(), first),
        target: number.target() as u32,
        width: check::width(batch.watch.rarity),
    };
    let reports = match arithmetic {
        Arithmetic::Limbs { count: 3 } => row.test::<3>(&bitmap),
        _ => row.test::<4>(&bitmap),
    };
    reports.into_iter().map(|index| span.first + u64::from(index)).collect()
}
