//! Arithmetic modulo secp256k1's prime p = 2^256 - 2^32 - 977, for public values only.
//!
//! k256's own is constant-time and has 52-bit limbs, and turning those into bytes for each hash
//! costs about as much as the arithmetic. These limbs need only a swap of their bytes.

use std::ops::{Mul, Sub};

use k256::elliptic_curve::hazmat::FieldArithmetic;
use k256::{FieldBytes, Secp256k1};

/// 2^256 modulo p.
const WRAP: u64 = (1 << 32) + 977;

/// Any value below 2^256, least limb first.
#[derive(Clone, Copy)]
pub struct Field([u64; 4]);

impl Field {
    pub const ZERO: Self = Self([0; 4]);
    pub const ONE: Self = Self([1, 0, 0, 0]);

    pub fn from_bytes(bytes: FieldBytes) -> Self {
        let [a, b, c, d] = bytemuck::cast::<[u8; 32], [u64; 4]>(bytes.into()).map(u64::from_be);
        Self([d, c, b, a])
    }

    /// The value below p in 32 big-endian bytes, read as Keccak's four little-endian lanes.
    #[inline(always)]
    pub fn lanes(self) -> [u64; 4] {
        let [a, b, c, d] = self.0;
        match b & c & d == u64::MAX && a >= WRAP.wrapping_neg() {
            true => [0, 0, 0, a.wrapping_add(WRAP).swap_bytes()],
            false => [d.swap_bytes(), c.swap_bytes(), b.swap_bytes(), a.swap_bytes()],
        }
    }

    /// `None` for zero.
    pub fn inverse(self) -> Option<Self> {
        let bytes: [u8; 32] = bytemuck::cast(self.lanes().map(u64::to_le));
        let value = <Secp256k1 as FieldArithmetic>::FieldElement::from_bytes(&bytes.into())
            .into_option()?;
        Some(Self::from_bytes(value.invert_vartime().into_option()?.to_bytes()))
    }
}

impl Sub for Field {
    type Output = Self;

    #[inline(always)]
    fn sub(mut self, mut other: Self) -> Self {
        // Each borrow out of the top is 2^256 too much. The first is random, and a second is rare.
        let mut subtract = |other: Self| {
            let mut borrow = false;
            for i in 0..4 {
                (self.0[i], borrow) = self.0[i].borrowing_sub(other.0[i], borrow);
            }
            borrow
        };
        other = Self([std::hint::select_unpredictable(subtract(other), WRAP, 0), 0, 0, 0]);
        while subtract(other) {}
        self
    }
}

impl Mul for Field {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let mut wide = [0; 8];
        for i in 0..4 {
            let mut carry = 0;
            for j in 0..4 {
                (wide[i + j], carry) = self.0[i].carrying_mul_add(other.0[j], wide[i + j], carry);
            }
            wide[i + 4] = carry;
        }
        let (mut limbs, mut top) = ([0; 4], 0);
        for i in 0..4 {
            (limbs[i], top) = wide[i + 4].carrying_mul_add(WRAP, wide[i], top);
        }
        // `top` is below 2^34 here, and then almost always 0.
        while top != 0 {
            let (low, high) = top.carrying_mul(WRAP, 0);
            let mut carry = false;
            for (limb, more) in limbs.iter_mut().zip([low, high, 0, 0]) {
                (*limb, carry) = limb.carrying_add(more, carry);
            }
            top = carry.into();
        }
        Self(limbs)
    }
}

#[cfg(test)]
pub(in crate::workloads::vanity) mod tests {
    use num_bigint::BigUint;

    use crate::workloads::vanity::cpu::field::Field;
    use crate::workloads::vanity::vectors::{VECTORS, read};

    /// Gives `arithmetic` pairs with long runs of carries, least word first, and checks its
    /// product, difference, first number and inverse of that, each below p.
    pub fn check_at_every_carry(arithmetic: impl FnOnce(&[[[u32; 8]; 2]]) -> Vec<[[u32; 8]; 4]>) {
        let prime = BigUint::parse_bytes(read::<String>(&VECTORS["constants"]["p"]).as_bytes(), 16)
            .unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let edges = [0, 1, 976, 977, 1 << 31, !977, !976, !1, !0];
        let mut number = || -> [u32; 8] {
            let filling = [Some(0), Some(!0), None][random.usize(..3)];
            std::array::from_fn(|i| {
                filling.filter(|_| i >= 2).unwrap_or_else(|| random.choice(edges).unwrap())
            })
        };
        let pairs: Vec<_> = (0..4096).map(|_| [number(), number()]).collect();
        let answers = arithmetic(&pairs);
        assert_eq!(answers.len(), pairs.len());
        for (pair, answer) in pairs.iter().zip(answers) {
            let [x, y] = pair.map(|it| BigUint::from_slice(&it));
            let [product, difference, reduced, inverse] = answer.map(|it| BigUint::from_slice(&it));
            let expected = [&x * &y % &prime, (&x + &prime * 2u8 - &y) % &prime, &x % &prime];
            assert_eq!([product, difference, reduced.clone()], expected, "{x:x}, {y:x}");
            assert_eq!(inverse * &x % &prime, reduced.min(1u8.into()), "{x:x}");
        }
    }

    #[test]
    fn arithmetic_is_right_at_every_carry() {
        let answer = |pair: &[[u32; 8]; 2]| {
            let [x, y] = pair.map(|words| Field(bytemuck::cast(words)));
            [x * y, x - y, x, x.inverse().unwrap_or(Field::ZERO)].map(|value| {
                let [d, c, b, a] = value.lanes().map(u64::swap_bytes);
                bytemuck::cast([a, b, c, d])
            })
        };
        check_at_every_carry(|pairs| pairs.iter().map(answer).collect());
    }
}
