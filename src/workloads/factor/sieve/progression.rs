//! The host's sieve for a progression: it strikes those consecutive candidates of one class that a
//! small prime divides.

use std::sync::{Arc, LazyLock};

use num_modular::ModularUnaryOps;

use super::super::layout::classes::class_step;
use super::super::number::Number;
use super::primes;

/// The smallest primes are struck in bulk, from a bitmap with the period of each group's product.
/// All are below every candidate, and none is an exponent that reaches a sieve.
const GROUPS: [&[u64]; 11] = [
    &[13, 17, 19, 23],
    &[29, 31, 37],
    &[41, 43, 47],
    &[53, 59],
    &[61, 67],
    &[71, 73],
    &[79, 83],
    &[89, 97],
    &[101, 103],
    &[107, 109],
    &[113, 127],
];

/// Dense primes go over one block at a time, which stays in the first-level cache.
const BLOCK_BITS: usize = 1 << 18;
const DENSE_LIMIT: u32 = 1 << 14;

/// For each group, the bitmap of the numbers that it strikes. Its period in bytes is the product.
static PATTERNS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let pattern = |group: &&[u64]| {
        let mut bytes = vec![0; group.iter().product::<u64>() as usize];
        let end = 8 * bytes.len();
        for &prime in *group {
            strike_multiples(&mut bytes, 0, prime as usize, end);
        }
        bytes
    };
    GROUPS.iter().map(pattern).collect()
});

/// A modulus, and the inverse of the class's step modulo it.
#[derive(Clone, Copy)]
struct Root {
    modulus: u32,
    inverse: u32,
    /// 2^48 modulo it, which keeps 96-bit candidates to 64-bit divisions.
    radix: u32,
}

impl Root {
    fn new(modulus: u64, step: u64) -> Option<Self> {
        let (inverse, radix) = (step.invm(&modulus)? as u32, ((1 << 48) % modulus) as u32);
        Some(Self { modulus: modulus as u32, inverse, radix })
    }

    /// q / step, for a modulus below 2^24.
    fn steps_from_zero(self, q: u128) -> usize {
        let (modulus, high, low) =
            (u64::from(self.modulus), (q >> 48) as u64, q as u64 & ((1 << 48) - 1));
        let high = if high >> 39 == 0 { high } else { high % modulus };
        let residue = (high * u64::from(self.radix) + low) % modulus;
        (residue * u64::from(self.inverse) % modulus) as usize
    }
}

/// The sieve for one number.
pub struct ProgressionSieve {
    number: Number,
    depth: u64,
    groups: Vec<Root>,
    primes: Vec<Root>,
}

impl ProgressionSieve {
    /// The greatest depth.
    pub const DEEPEST: u64 = 1 << 22;

    /// A sieve with the primes below `depth`.
    pub fn new(number: Number, depth: u64) -> Self {
        let step = class_step(number);
        let all = primes::up_to(depth.min(Self::DEEPEST));
        let in_groups = GROUPS.iter().map(|group| group.len()).sum();
        let wanted = all[..primes::count_below(&all, depth.min(Self::DEEPEST).into())]
            .iter()
            .skip(in_groups);
        // A pattern's place is counted in bytes, so its step is eight candidates.
        let groups = GROUPS.iter().filter_map(|group| Root::new(group.iter().product(), 8 * step));
        // The exponent has no root: it divides the step, and no candidate.
        let primes = wanted.filter_map(|&prime| Root::new(prime.into(), step));
        Self { number, depth, groups: groups.collect(), primes: primes.collect() }
    }

    /// Returns `kept` if it is for this number and deep enough, and otherwise replaces it.
    pub fn renew(kept: &mut Option<Arc<Self>>, number: Number, depth: u64) -> Arc<Self> {
        kept.take_if(|sieve| sieve.number != number || sieve.depth < depth);
        kept.get_or_insert_with(|| Arc::new(Self::new(number, depth))).clone()
    }

    /// Writes the bitmap of `length` candidates from `first` on, using the primes below `depth`.
    /// A bit is set for each struck candidate, and for the last word's bits past the end.
    pub fn strike(&self, first: u128, length: u64, depth: u64, bitmap: &mut [u32]) {
        let length = length as usize;
        let words = &mut bitmap[..length.div_ceil(32)];
        // A prime must not strike itself.
        let limit = first.min(depth.into());
        let primes =
            &self.primes[..self.primes.partition_point(|root| u128::from(root.modulus) < limit)];
        let (dense, sparse) =
            primes.split_at(primes.partition_point(|root| root.modulus < DENSE_LIMIT));
        let first_multiple = |root: &Root| match root.steps_from_zero(first) {
            0 => 0,
            steps => root.modulus as usize - steps,
        };

        let bytes: &mut [u8] = bytemuck::cast_slice_mut(words);
        let mut places: Vec<_> =
            self.groups.iter().map(|root| root.steps_from_zero(first)).collect();
        let mut next: Vec<_> = dense.iter().map(first_multiple).collect();
        for block in bytes.chunks_mut(BLOCK_BITS / 8) {
            block.fill(0);
            for (pattern, place) in PATTERNS.iter().zip(&mut places) {
                *place = overlay(block, pattern, *place);
            }
            let end = 8 * block.len();
            for (root, at) in dense.iter().zip(&mut next) {
                *at = strike_multiples(block, *at, root.modulus as usize, end) - end;
            }
        }
        for root in sparse {
            strike_multiples(bytes, first_multiple(root), root.modulus as usize, length);
        }
        strike_multiples(bytes, length, 1, length.next_multiple_of(32));
        words.iter_mut().for_each(|word| *word = u32::from_le(*word));
    }
}

/// ORs in a repeating pattern from `place` on, and returns the place after it.
fn overlay(mut block: &mut [u8], pattern: &[u8], mut place: usize) -> usize {
    while !block.is_empty() {
        let (part, rest) = block.split_at_mut(block.len().min(pattern.len() - place));
        part.iter_mut().zip(&pattern[place..]).for_each(|(byte, struck)| *byte |= struck);
        (block, place) = (rest, (place + part.len()) % pattern.len());
    }
    place
}

/// Sets every `stride`th bit from `at` to `end`, and returns the first one not below `end`.
#[inline]
fn strike_multiples(bytes: &mut [u8], mut at: usize, stride: usize, end: usize) -> usize {
    while at < end {
        bytes[at / 8] |= 1 << (at % 8);
        at += stride;
    }
    at
}
