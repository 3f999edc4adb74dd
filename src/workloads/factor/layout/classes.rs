//! Cuts a range of k into classes and units, as GIMPS programs and quern's checkpoints count them.

use std::ops::RangeInclusive;

use super::super::number::Number;
use crate::scheduler::Span;
use crate::store::Candidate;

/// k falls into this many classes, by its remainder.
pub const CLASSES: u64 = 4 * 3 * 5 * 7 * 11;

/// In the other classes q has the wrong remainder modulo 8, or a factor of 3, 5, 7 or 11.
pub const LIVE_CLASSES: u64 = 960;

/// The most candidates in a unit: under a second on a processor. Checkpoints depend on it.
pub const UNIT_LIMIT: u64 = 1 << 26;

/// The distance between neighbouring candidates q of a class; below 2^54.
pub fn class_step(number: Number) -> u64 {
    2 * number.exponent() * CLASSES
}

/// The units of a range of k: class after class, and within a class by rising k.
#[derive(Clone, Debug)]
pub struct Classes {
    number: Number,
    ks: RangeInclusive<u64>,
    live: Vec<u16>,
    units_per_class: u64,
    unit_length: u64,
}

impl Classes {
    /// Every class that can hold a factor. The count of units is a multiple of `cycles`, and 0 for
    /// an empty range.
    pub fn all(number: Number, ks: RangeInclusive<u64>, cycles: u64) -> Self {
        let allowed = if number.is_wagstaff() { [1, 11, 17, 19] } else { [1, 7, 17, 23] };
        Self::new(number, ks, cycles, &allowed)
    }

    /// The quarter of those classes whose factors are values of no form.
    pub fn without_forms(number: Number, ks: RangeInclusive<u64>, cycles: u64) -> Self {
        Self::new(number, ks, cycles, &[if number.is_wagstaff() { 11 } else { 23 }])
    }

    fn new(
        number: Number,
        ks: RangeInclusive<u64>,
        cycles: u64,
        allowed_modulo_24: &[u64],
    ) -> Self {
        let step = 2 * number.exponent() % (2 * CLASSES);
        let is_live = |&class: &u16| {
            let q = step * u64::from(class) + 1;
            allowed_modulo_24.contains(&(q % 24))
                && [5, 7, 11].iter().all(|&prime| !q.is_multiple_of(prime))
        };
        let longest = ks.end().checked_sub(*ks.start()).map_or(0, |span| span / CLASSES + 1);
        let live: Vec<_> = (0..CLASSES as u16).filter(is_live).collect();
        let divides_both =
            |&n: &u64| cycles.is_multiple_of(n) && (live.len() as u64).is_multiple_of(n);
        let common = (1..=cycles.min(LIVE_CLASSES)).rfind(divides_both).unwrap_or(1);
        let units_per_class = longest.div_ceil(UNIT_LIMIT).next_multiple_of(cycles / common);
        let unit_length = longest.div_ceil(units_per_class.max(1));
        Self { number, ks, live, units_per_class, unit_length }
    }

    /// The live classes, in rising order.
    pub fn live(&self) -> &[u16] {
        &self.live
    }

    /// Units in all.
    pub fn units(&self) -> u64 {
        self.live.len() as u64 * self.units_per_class
    }

    /// About how many candidates each class holds.
    pub fn class_length(&self) -> u64 {
        self.ks.end().checked_sub(*self.ks.start()).map_or(0, |span| span / CLASSES + 1)
    }

    /// How many values of k the range has, in live classes or not.
    pub fn range_length(&self) -> u64 {
        self.ks.end().checked_sub(*self.ks.start()).map_or(0, |span| span.saturating_add(1))
    }

    /// About how many candidates there are.
    pub fn size(&self) -> u64 {
        (u128::from(self.range_length()) * self.live.len() as u128 / u128::from(CLASSES)) as u64
    }

    /// How far past the range's start a unit's class first occurs, and how many of the class's
    /// candidates come before the unit.
    fn place(&self, unit: u64) -> (u64, u64) {
        let class = u64::from(self.live[(unit / self.units_per_class) as usize]);
        let lead = (class + CLASSES - self.ks.start() % CLASSES) % CLASSES;
        (lead, unit % self.units_per_class * self.unit_length)
    }

    /// Candidates in a unit.
    pub fn unit_size(&self, unit: u64) -> u64 {
        let (lead, before) = self.place(unit);
        let in_class = (self.ks.end() - self.ks.start())
            .checked_sub(lead)
            .map_or(0, |span| span / CLASSES + 1);
        in_class.saturating_sub(before).min(self.unit_length)
    }

    /// The k of a candidate.
    pub fn k(&self, Candidate { unit, index }: Candidate) -> u64 {
        let (lead, before) = self.place(unit);
        self.ks.start() + lead + (before + index) * CLASSES
    }

    /// The candidate with this k, if it is in the range and its class is live.
    pub fn candidate(&self, k: u64) -> Option<Candidate> {
        let position = self.live.binary_search(&((k % CLASSES) as u16)).ok()?;
        let row = self.ks.contains(&k).then(|| (k - self.ks.start()) / CLASSES)?;
        let unit = position as u64 * self.units_per_class + row / self.unit_length;
        Some(Candidate { unit, index: row % self.unit_length })
    }

    /// How many primes the prime number theorem expects among a span's candidates.
    pub fn expected_primes(&self, span: &Span) -> f64 {
        let p = self.number.exponent() as f64;
        // A candidate is coprime to 2, 3, 5, 7, 11 and p, and so this much more often prime.
        let boost = CLASSES as f64 / LIVE_CLASSES as f64 * p / (p - 1.0);
        let (least, step) =
            (self.number.candidate(self.k(span.start())) as f64, class_step(self.number) as f64);
        // 1 / ln q is smooth only over a doubling of q, so Simpson's rule takes one at a time.
        let (mut done, mut primes) = (0, 0.0);
        while done < span.count {
            let low = least + done as f64 * step;
            let count = ((low / step) as u64).clamp(1, span.count - done);
            let high = low + (count - 1) as f64 * step;
            let mean = (1.0 / low.ln() + 4.0 / low.midpoint(high).ln() + 1.0 / high.ln()) / 6.0;
            (done, primes) = (done + count, primes + count as f64 * mean);
        }
        boost * primes
    }
}
