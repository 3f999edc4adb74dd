//! A sorted table of ranges of 160-bit hashes, which serves bounds and word lists alike.
//! kernels/vanity/ranges.h searches the same table.

use std::ops::RangeInclusive;

use ruint::aliases::U160;

use super::pattern::Bits;
use crate::workloads::vanity::ethereum::Address;

/// Consecutive hashes, as big-endian numbers.
pub type HashRange = RangeInclusive<U160>;

/// The most leading bits that choose a bucket, which makes an index of 12 MiB.
const MOST_BUCKET_BITS: u32 = 20;

/// A table has up to 2^8 buckets for each range, so that nearly every hash meets an empty one.
const SPARE_BUCKET_BITS: u32 = 8;

/// The further bits of a hash that choose one of the 32 parts of its bucket.
const PART_BITS: u32 = 5;

/// Ranges that do not overlap, with an index by a hash's leading bits.
#[derive(Debug)]
pub struct Ranges {
    list: Vec<HashRange>,
    buckets: Vec<[u32; 2]>,
    touched: Vec<u32>,
}

impl Ranges {
    /// Indexes a list that [`merged`] has made.
    pub(super) fn new(list: Vec<HashRange>) -> Self {
        let bits = list.len().next_power_of_two().ilog2() + SPARE_BUCKET_BITS;
        let bits = bits.min(MOST_BUCKET_BITS);
        let (mut buckets, mut touched) = (vec![[0; 2]; 1 << bits], vec![0; 1 << bits]);
        for (number, range) in (0..).zip(&list) {
            let [low, high] =
                [range.start(), range.end()].map(|&it| bucket_of(it, bits + PART_BITS));
            for bucket in low / 32..=high / 32 {
                let [first, end] = &mut buckets[bucket];
                (*first, *end) = (if first == end { number } else { *first }, number + 1);
                let (below, above) =
                    (low.saturating_sub(32 * bucket), (32 * bucket + 31).saturating_sub(high));
                touched[bucket] |= u32::MAX << below & u32::MAX >> above;
            }
        }
        Self { list, buckets, touched }
    }

    /// The ranges, in rising order.
    pub fn list(&self) -> &[HashRange] {
        &self.list
    }

    /// For each bucket, the number of the first range that touches it and of the one after the last.
    pub fn buckets(&self) -> &[[u32; 2]] {
        &self.buckets
    }

    /// For each bucket, a bit for each of its parts that a range touches.
    pub fn touched(&self) -> &[u32] {
        &self.touched
    }

    /// How many leading bits of a hash choose its bucket: from 8 to 20.
    pub fn bucket_bits(&self) -> u32 {
        self.buckets.len().ilog2()
    }

    /// False for nearly all hashes outside the ranges, from their first 32 bits.
    #[inline]
    pub fn may_contain(&self, first_word: u32) -> bool {
        let part = first_word >> (32 - self.bucket_bits() - PART_BITS);
        self.touched[part as usize / 32] >> (part % 32) & 1 == 1
    }

    /// Whether a hash lies in one of the ranges.
    pub fn contains(&self, hash: Address) -> bool {
        let number = hash.number();
        let [first, end] = self.buckets[bucket_of(number, self.bucket_bits())];
        let near = &self.list[first as usize..end as usize];
        let next = near.get(near.partition_point(|range| *range.end() < number));
        next.is_some_and(|range| *range.start() <= number)
    }

    /// Bits that every hash in the ranges has.
    pub(super) fn common_bits(&self) -> Bits {
        let leading = |range: &HashRange| {
            let shared = (range.start() ^ range.end()).leading_zeros();
            Bits::new(!(U160::MAX >> shared), *range.start())
        };
        self.list.iter().map(leading).reduce(Bits::common).unwrap_or_default()
    }
}

fn bucket_of(hash: U160, bits: u32) -> usize {
    (hash >> (160 - bits as usize)).to()
}

/// The same hashes as ranges in rising order that neither overlap nor touch.
pub(super) fn merged(mut ranges: Vec<HashRange>) -> Vec<HashRange> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| *range.start());
    ranges.dedup_by(|next, kept| {
        let is_joined = *next.start() <= kept.end().saturating_add(U160::ONE);
        if is_joined {
            *kept = *kept.start()..=*kept.end().max(next.end());
        }
        is_joined
    });
    ranges
}

/// The hashes that two ranges share, if any.
pub(super) fn overlap(a: &HashRange, b: &HashRange) -> Option<HashRange> {
    Some(*a.start().max(b.start())..=*a.end().min(b.end())).filter(|range| !range.is_empty())
}

/// The chance that a random hash lies in a range that is not empty.
pub(super) fn share(range: &HashRange) -> f64 {
    (f64::from(range.end() - range.start()) + 1.0) * 0.5f64.powi(160)
}
