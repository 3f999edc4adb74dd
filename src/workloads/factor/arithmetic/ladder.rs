//! Plans the squarings and doublings that raise 2 to the power p or −p.
//!
//! A step takes 2^e to 2^(2e − R + b), where 2^R is Montgomery's radix and b is 0 or 1. So e − R
//! doubles and gains a bit, and the ladder starts from as many of its leading bits as it can.

/// A way to square modulo q. docs/arithmetic.md has each one's bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// fp64 and integers together; the wide form reaches two more bits.
    Hybrid { is_wide: bool },
    /// Three full words with carries, this many of them folded. Paired steps double together.
    Words { folds: u32, is_paired: bool },
    /// Three full words with no bit to spare.
    FullWords,
    /// This many limbs of 30 bits.
    Limbs { count: u32 },
}

/// Bits in a limb of [`Arithmetic::Limbs`].
pub const LIMB_BITS: u32 = 30;

/// What one fp64 quotient adds to the hybrid's first power, in bits. A long start takes two.
const QUOTIENT_BITS: i64 = 48;

/// The steps from a power of two to the wanted one.
#[derive(Clone, Copy, Debug)]
pub struct Ladder {
    /// The first power of two. The integer methods divide it by their radix before any step.
    pub start: u32,
    /// Whether the first power is 2^48 times that.
    pub is_long: bool,
    /// How many steps; at least one, for an exponent above 127.
    pub steps: u32,
    bits: i64,
}

impl Arithmetic {
    /// Whether it computes 2^−p, which an integer method can start on without a division.
    pub fn is_inverted(self) -> bool {
        !matches!(self, Self::Hybrid { .. })
    }

    /// Whether the first of two steps leaves its doubling to the second.
    pub fn is_paired(self) -> bool {
        matches!(self, Self::Words { is_paired: true, .. })
    }

    /// The plan for candidates from `least_q` up.
    pub fn ladder(self, exponent: u64, least_q: u128) -> Ladder {
        // `lift` turns the leading bits of e − R into the first power of two.
        let (bits, lift, greatest_start) = match self {
            Self::Hybrid { .. } => {
                (exponent as i64 - 32, 32, i64::from(least_q.ilog2()) + QUOTIENT_BITS)
            }
            Self::Words { .. } | Self::FullWords => Self::inverted(exponent, 96),
            Self::Limbs { count } => Self::inverted(exponent, i64::from(LIMB_BITS * count)),
        };
        let more = if self.is_inverted() { 0 } else { QUOTIENT_BITS };
        let start = |steps: u32| (bits >> steps) + lift;
        let steps = (1..).find(|&steps| (0..=greatest_start + more).contains(&start(steps)));
        let steps = steps.expect("halving ends in the range");
        let is_long = start(steps) > greatest_start;
        let start = start(steps) - if is_long { more } else { 0 };
        Ladder { start: start as u32, is_long, steps, bits }
    }

    fn inverted(exponent: u64, radix: i64) -> (i64, i64, i64) {
        (-(exponent as i64) - radix, 2 * radix, radix - 1)
    }

    /// The time of a step, where the hybrid's is 1. It weighs a test against sieving.
    pub fn step_cost(self) -> f64 {
        match self {
            Self::Hybrid { .. } => 1.0,
            Self::Words { .. } => 1.5,
            Self::FullWords => 2.2,
            Self::Limbs { count } => 0.2 * f64::from(count * count),
        }
    }
}

impl Ladder {
    /// For each step in turn, 1 if it doubles and 0 if not. The last one does, as p is odd.
    pub fn doublings(self) -> impl Iterator<Item = u32> {
        (0..self.steps).rev().map(move |bit| (self.bits >> bit & 1) as u32)
    }
}
