//! Finds a linear function of a lattice point modulo a small number, without a division.

use bytemuck::{Pod, Zeroable};

/// `Locator` in lattice.cl: the fractions a / m and b / m, in units of 2^-64. A point's phase is
/// (a x + b y) / m modulo 1, in units of 2^-32.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Locator {
    per_x: u64,
    per_y: u64,
}

impl Locator {
    /// The greatest modulus for points with |x| + |y| up to `reach`. Each fraction is off by at
    /// most 2^-65, so a phase is then off by less than 1 / 2m, and names the right remainder.
    pub fn greatest_modulus(reach: u64) -> u64 {
        ((1 << 63) / reach.max(1)).min(1 << 20)
    }

    pub fn new(modulus: i64, per_x: i64, per_y: i64) -> Self {
        let fraction = |n: i64| {
            let (n, modulus) = (n.rem_euclid(modulus) as u128, modulus as u128);
            (((n << 64) + modulus / 2) / modulus) as u64
        };
        Self { per_x: fraction(per_x), per_y: fraction(per_y) }
    }

    #[inline]
    pub fn phase(self, (x, y): (i64, i64)) -> u32 {
        let sum =
            (x as u64).wrapping_mul(self.per_x).wrapping_add((y as u64).wrapping_mul(self.per_y));
        (sum >> 32) as u32
    }
}

/// The remainder that a phase stands for, from 0 to the modulus itself.
#[inline]
pub fn remainder(phase: u32, modulus: u32) -> u32 {
    ((u64::from(phase) * u64::from(modulus) + (1 << 31)) >> 32) as u32
}

/// The whole part of a phase times a number.
#[inline]
pub fn whole_part(phase: u32, times: u32) -> u32 {
    ((u64::from(phase) * u64::from(times)) >> 32) as u32
}
