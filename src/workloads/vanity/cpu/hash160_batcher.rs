//! Bitcoin's hashes on the CPU, on as many public keys at once as the SIMD unit has lanes.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::hash160::{MESSAGE_WORDS, hash160};
use super::points::PointBatcher;
use crate::scheduler::Watch;
use crate::workloads::vanity::ethereum::Address;
use crate::workloads::vanity::goal::Bits;
use crate::workloads::vanity::job::VanityJob;

/// Keys that gather before any is hashed, as a wide load straight after the narrow stores that
/// made its data would stall. Any number of lanes divides it.
const BATCH: usize = 64;

/// Takes candidates' public keys, and gives the places of the candidates to report.
pub struct Hash160Batcher<'a> {
    job: &'a VanityJob,
    watch: &'a Watch,
    /// The first word of the mask and of the value, for a near miss and for the job's filter.
    near_miss: [u32; 2],
    filter: [u32; 2],
    /// Each key's first byte, and then the words of its x with their bytes swapped.
    keys: [[u32; BATCH]; MESSAGE_WORDS],
    places: [u128; BATCH],
    count: usize,
    found: Vec<u128>,
}

impl<'a> Hash160Batcher<'a> {
    pub fn new(job: &'a VanityJob, watch: &'a Watch) -> Self {
        let first_words = |bits: Bits| {
            [bits.mask(), bits.value()]
                .map(|it| u32::from_be(bytemuck::cast::<_, [u32; 5]>(it.0)[0]))
        };
        Self {
            job,
            watch,
            near_miss: first_words(job.near_miss(watch)),
            filter: first_words(job.filter(watch)),
            keys: [[0; BATCH]; MESSAGE_WORDS],
            places: [0; BATCH],
            count: 0,
            found: Vec::new(),
        }
    }

    pub fn finish(mut self) -> Vec<u128> {
        self.hash_batch();
        self.found
    }

    #[inline(never)]
    fn hash_batch(&mut self) {
        let (keys, hash160s, mut hashes) = (&self.keys, self.job.chain.hash160s, [[0; BATCH]; 5]);
        dispatch!(Level::new(), simd => hash_keys(simd, keys, hash160s, &mut hashes));
        let ranges = self.job.inputs.goal.ranges();
        for (n, &word) in hashes[0][..self.count].iter().enumerate() {
            let agrees = |[mask, value]: [u32; 2]| word & mask == value;
            if agrees(self.near_miss)
                || ranges.is_none_or(|it| it.may_contain(word)) && agrees(self.filter)
            {
                let hash = Address(bytemuck::cast(hashes.each_ref().map(|words| words[n].to_be())));
                if self.job.verdict(hash, self.watch).is_due() {
                    self.found.push(self.places[n]);
                }
            }
        }
        self.count = 0;
    }
}

impl PointBatcher for Hash160Batcher<'_> {
    #[inline(always)]
    fn push_point(&mut self, place: u128, x: [u64; 4], y: [u64; 4]) {
        let n = self.count % BATCH;
        self.keys[0][n] = 2 + (y[3].swap_bytes() as u32 & 1);
        for (i, lane) in x.into_iter().enumerate() {
            (self.keys[1 + 2 * i][n], self.keys[2 + 2 * i][n]) = (lane as u32, (lane >> 32) as u32);
        }
        self.places[n] = place;
        self.count += 1;
        if self.count == BATCH {
            self.hash_batch();
        }
    }
}

#[inline(always)]
fn hash_keys<S: Simd>(
    simd: S,
    keys: &[[u32; BATCH]; MESSAGE_WORDS],
    hash160s: u64,
    hashes: &mut [[u32; BATCH]; 5],
) {
    let zero = S::u32s::splat(simd, 0);
    for first in (0..BATCH).step_by(S::u32s::LEN) {
        let lanes = first..first + S::u32s::LEN;
        // The message is the key's 33 bytes, and the padding's first.
        let (mut message, mut bits) = ([zero; MESSAGE_WORDS], 8 * 33);
        message[0] = S::u32s::from_slice(simd, &keys[0][lanes.clone()]) << 24;
        for i in 1..MESSAGE_WORDS {
            let word = S::u32s::from_slice(simd, &keys[i][lanes.clone()]).swap_bytes();
            message[i - 1] |= word >> 8;
            message[i] = word << 24;
        }
        message[8] |= 0x80_0000;
        for _ in 0..hash160s {
            let hash = hash160(simd, &message, bits);
            // The next message is the script: 0, 20 and the 20 bytes of the hash.
            (message, bits) = ([zero; MESSAGE_WORDS], 8 * 22);
            message[0] |= 20 << 16;
            for i in 0..5 {
                hash[i].store_slice(&mut hashes[i][lanes.clone()]);
                message[i] |= hash[i] >> 16;
                message[i + 1] = hash[i] << 16;
            }
            message[5] |= 0x8000;
        }
    }
}
