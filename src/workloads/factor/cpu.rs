//! Trial factoring on the built-in CPU device.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::arithmetic::check;
use super::arithmetic::limbs::Test;
use super::job::FactorJob;
use super::layout::classes::class_step;
use super::sieve::patterns::BLOCK_ROWS;
use super::sieve::piece::PieceSieve;
use super::sieve::progression::ProgressionSieve;
use super::sieve::tiling::{Budget, Tiling, TilingCache};
use super::variants;
use crate::scheduler::{Batch, HostEngine, Span};
use crate::sync::IgnorePoison;

/// Candidates that a thread takes at a time: a bitmap of 128 KiB, and some milliseconds.
const CHUNK: u64 = 1 << 20;

/// A prime is worth locating in a chunk if it strikes about this many of its candidates.
const LEAST_STRIKES: u64 = 4;

/// A ring's tile has the size of a first-level cache. A strike costs about a fifth of what it saves.
const RING_BUDGET: Budget = Budget { tile: 8 * (48 << 10), depth_per_cell: 0.4, least_chance: 0.2 };

/// The engine, for either number of limbs.
pub fn engine() -> HostEngine {
    let latest: Mutex<Option<Arc<ProgressionSieve>>> = Mutex::default();
    let tilings: Mutex<TilingCache<Arc<Tiling>>> = Mutex::default();
    HostEngine::new(CHUNK, move |batch, span| {
        let job: &FactorJob = batch.job.expect();
        let offsets = if let Some((ring, indices)) = job.layout().in_ring(&span) {
            let Ok(tiling) = tilings.lock().ignore_poison().get_or_make(
                |tiling| tiling.serves(ring, RING_BUDGET, batch.size()),
                || Ok::<_, Infallible>(Arc::new(Tiling::new(ring, RING_BUDGET, batch.size()))),
            );
            search_ring(&tiling, indices, &test(batch, 1 << ring.bits.0))
        } else {
            let depth = job.layout().class_length().min(batch.size()).min(CHUNK) / LEAST_STRIKES;
            let sieve =
                ProgressionSieve::renew(&mut latest.lock().ignore_poison(), job.number(), depth);
            search_class(job, &sieve, batch, span)
        };
        offsets.into_iter().map(|offset| span.first + offset).collect()
    })
}

fn test(batch: &Batch, least_q: u128) -> Test {
    let (arithmetic, job) = (variants::arithmetic(batch.watch.variant), batch.job.expect());
    Test::new(arithmetic, FactorJob::number(job), least_q, check::width(batch.watch.rarity))
}

/// How far into the span each report is.
fn search_class(job: &FactorJob, sieve: &ProgressionSieve, batch: &Batch, span: Span) -> Vec<u64> {
    let (first, step) = (job.q(span.start()), u128::from(class_step(job.number())));
    let mut bitmap = vec![0; span.count.div_ceil(32) as usize];
    sieve.strike(first, span.count, span.count / LEAST_STRIKES, &mut bitmap);
    let reports = test(batch, first).reports(&bitmap, |index| first + u128::from(index) * step);
    reports.into_iter().map(u64::from).collect()
}

/// How far into the indices each report is.
fn search_ring(tiling: &Tiling, indices: Range<u64>, test: &Test) -> Vec<u64> {
    let (ring, mut sieve, mut reports) = (&tiling.ring, PieceSieve::default(), Vec::new());
    for placement in tiling.placements(indices.clone()) {
        let places = tiling.blocks_of(placement.piece);
        let mut blocks = vec![[0; BLOCK_ROWS]; places.len()];
        let cell = |bit: u32| {
            let (word, rows) = (bit as usize / 32, BLOCK_ROWS as i64);
            let [right, down] = places[word / BLOCK_ROWS].map(i64::from);
            (32 * right + i64::from(bit % 32), rows * down + word as i64 % rows)
        };
        for parameter in placement.patch.parameters.clone() {
            let corner = sieve.sieve(tiling, &placement, parameter, u64::MAX, &mut blocks);
            let q_at = |bit| {
                let (column, row) = cell(bit);
                ring.form.value(ring.conic.point(corner, column, row))
            };
            for (column, row) in test.reports(blocks.as_flattened(), q_at).into_iter().map(cell) {
                let index =
                    ring.index(parameter, placement.corner.0 + column, placement.corner.1 + row);
                reports.push(
                    index.expect("the sieve opens only cells of the outline") - indices.start,
                );
            }
        }
    }
    reports
}
