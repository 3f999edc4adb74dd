//! `--sieve cpu`: the host's cores sieve for a device, as deep as they can without making it wait.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::super::layout::classes::class_step;
use super::super::sieve::patterns::Block;
use super::super::sieve::piece::PieceSieve;
use super::super::sieve::progression::ProgressionSieve;
use super::super::sieve::tiling::{Placement, Tiling};
use super::pipeline::QueuedSegment;
use super::segments::Geometry;
use crate::Result;
use crate::device::opencl::{Buffer, Queue};

/// Below this depth, a ring's edges cost the host more than its primes.
const SHALLOWEST: f64 = 20.0;

/// Candidates that one thread sieves at a time: 256 KiB, for the second-level cache.
const CHUNK: u64 = 1 << 21;

/// The host should wait a little for the device, which shows that the device never waits for it.
const WANTED_WAIT: f64 = 0.05;

pub struct HostSieve {
    depth: f64,
    sieve: Option<Arc<ProgressionSieve>>,
    sieving: Duration,
    waiting: Duration,
}

impl Default for HostSieve {
    fn default() -> Self {
        Self { depth: 1024.0, sieve: None, sieving: Duration::ZERO, waiting: Duration::ZERO }
    }
}

impl HostSieve {
    /// Sieves a segment on all cores, straight into the memory that goes to the device.
    pub fn send(
        &mut self,
        queue: &Queue,
        bitmap: &Buffer<u32>,
        queued: &QueuedSegment,
        geometry: Geometry,
    ) -> Result<()> {
        let (began, number, depth) = (Instant::now(), queued.batch.number, self.depth as u64);
        let progressions = queued.segment.of(&queued.batch.plan.progressions);
        let longest =
            progressions.iter().map(|progression| u64::from(progression.length)).max().unwrap_or(0);
        let sieve = ProgressionSieve::renew(
            &mut self.sieve,
            number,
            depth.min(longest).next_power_of_two(),
        );
        let (step, tile) = (u128::from(class_step(number)), geometry.tile);
        let threads = rayon::current_num_threads() as u64;
        let chunk = (u64::from(queued.segment.tiles) / threads * tile).clamp(tile, CHUNK);
        queue.write_with(
            bitmap,
            (u64::from(queued.segment.tiles) * tile / 32) as usize,
            |mut words| {
                let mut tasks = Vec::new();
                for progression in progressions {
                    for start in (0..u64::from(progression.length)).step_by(chunk as usize) {
                        let length = chunk.min(u64::from(progression.length) - start);
                        let own =
                            words.split_off_mut(..(length.next_multiple_of(tile) / 32) as usize);
                        tasks.extend(own.map(|own| {
                            (progression.first_candidate() + u128::from(start) * step, length, own)
                        }));
                    }
                }
                tasks.into_par_iter().for_each(|(first, length, own)| {
                    sieve.strike(first, length, depth.min(length), own)
                });
            },
        )?;
        self.sieving += began.elapsed();
        Ok(())
    }

    /// Sieves a launch's pieces of a ring likewise. Each slot has room for the largest piece, and
    /// each placement starts a new tile.
    pub fn send_pieces(
        &mut self,
        queue: &Queue,
        sieved: &Buffer<Block>,
        tiling: &Tiling,
        placements: &[Placement],
    ) -> Result<()> {
        let (began, depth, room) = (Instant::now(), self.depth as u64, tiling.most_blocks());
        let slots = placements.iter().flat_map(|placement| {
            let regions = placement.patch.parameters.clone().map(move |it| Some((placement, it)));
            let slots = placement.regions().next_multiple_of(tiling.slots);
            regions.chain(std::iter::repeat(None)).take(slots as usize)
        });
        let slots: Vec<_> = slots.collect();
        queue.write_with(sieved, slots.len() * room, |blocks| {
            let tasks = blocks.par_chunks_mut(room).zip(&slots);
            tasks.for_each_init(PieceSieve::default, |sieve, (blocks, slot)| {
                if let Some((placement, parameter)) = *slot {
                    sieve.sieve(tiling, placement, parameter, depth, blocks);
                }
            });
        })?;
        self.sieving += began.elapsed();
        Ok(())
    }

    /// Notes a wait for the device, and adjusts the depth once the answer has come.
    pub fn waited(&mut self, time: Duration, is_answered: bool) {
        self.waiting += time;
        if is_answered && !self.sieving.is_zero() {
            let has_time = self.waiting > self.sieving.mul_f64(WANTED_WAIT);
            self.depth = (self.depth * if has_time { 1.25 } else { 0.8 })
                .clamp(SHALLOWEST, ProgressionSieve::DEEPEST as f64);
            (self.sieving, self.waiting) = (Duration::ZERO, Duration::ZERO);
        }
    }
}
