//! The number to factor, and the host's reference arithmetic, which shares nothing with a kernel.

use std::fmt::{self, Display};

use num_modular::{ModularInteger, MontgomeryInt};
use num_prime::nt_funcs::{factorize64, factorize128, is_prime64};

use crate::{Error, Result};

/// The greatest exponent; with it a class's step still fits 54 bits.
pub const GREATEST_EXPONENT: u64 = 1 << 40;

/// The least exponent that reaches a sieve. Smaller numbers are factored whole.
pub const LEAST_SIEVED_EXPONENT: u64 = 131;

/// The Mersenne number 2^p − 1, or the Wagstaff number (2^p + 1)/3, for an odd prime p.
/// Its prime factors have the form q = 2kp + 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    exponent: u64,
    wagstaff: bool,
}

impl Number {
    /// Refuses an exponent that is composite or past the limits.
    pub fn new(exponent: u64, wagstaff: bool) -> Result<Self> {
        if !(3..=GREATEST_EXPONENT).contains(&exponent) {
            return Err(Error::bad_input(format_args!(
                "the exponent must be a prime from 3 to 2^40, and {exponent} is outside that"
            )));
        }
        match factorize64(exponent).into_keys().next() {
            Some(divisor) if divisor != exponent => Err(Error::bad_input(format_args!(
                "the exponent must be prime, and {exponent} is a multiple of {divisor}"
            ))),
            _ => Ok(Self { exponent, wagstaff }),
        }
    }

    /// The exponent p.
    pub fn exponent(self) -> u64 {
        self.exponent
    }

    /// Whether it is a Wagstaff number.
    pub fn is_wagstaff(self) -> bool {
        self.wagstaff
    }

    /// The number itself, if p is below 128.
    pub fn value(self) -> Option<u128> {
        let power = (self.exponent < 128).then(|| 1u128 << self.exponent)?;
        Some(if self.wagstaff { (power + 1) / 3 } else { power - 1 })
    }

    /// Every prime factor but the number itself, if p is below 128: so small a number is
    /// factored whole far sooner than its range is searched.
    pub fn small_factors(self) -> Option<Vec<u128>> {
        let value = self.value()?;
        Some(factorize128(value).into_keys().filter(|&factor| factor != value).collect())
    }

    /// The candidate 2kp + 1.
    pub fn candidate(self, k: u64) -> u128 {
        2 * u128::from(k) * u128::from(self.exponent) + 1
    }

    /// The k of a candidate, if it has the form 2kp + 1 with k below 2^64.
    pub fn k_of(self, q: u128) -> Option<u64> {
        let k = u64::try_from(q.checked_sub(1)? / u128::from(2 * self.exponent)).ok()?;
        (k > 0 && self.candidate(k) == q).then_some(k)
    }

    /// What 2^p and 2^−p leave modulo a divisor: 1, or −1 for a Wagstaff number.
    pub fn target(self) -> i32 {
        if self.wagstaff { -1 } else { 1 }
    }

    /// 2^p modulo an odd q above 1, or 2^−p if `inverted`.
    pub fn residue(self, q: u128, inverted: bool) -> u128 {
        power(if inverted { q.div_ceil(2) } else { 2 }, self.exponent.into(), q)
    }

    /// Whether a [`Number::residue`] shows that q divides the number.
    pub fn shows_divisor(self, residue: u128, q: u128) -> bool {
        residue == if self.wagstaff { q - 1 } else { 1 }
    }

    /// Whether q has the form 2kp + 1 and divides the number.
    pub fn has_divisor(self, q: u128) -> bool {
        self.k_of(q).is_some() && self.shows_divisor(self.residue(q, false), q)
    }

    /// Whether q is a prime factor of the form 2kp + 1. Both are proved.
    pub fn has_prime_factor(self, q: u128) -> bool {
        self.k_of(q).is_some_and(|k| self.has_divisor(q) && self.is_prime(k))
    }

    /// Lucas's test of 2kp + 1. A mere probable-prime test would be weak here, since every
    /// composite divisor of the number passes it to base 2.
    fn is_prime(self, k: u64) -> bool {
        let q = self.candidate(k);
        let mut unproved: Vec<_> = factorize64(k).into_keys().chain([2, self.exponent]).collect();
        for base in 2..q {
            if !is_strong_probable_prime(q, base) {
                return false;
            }
            let base = MontgomeryInt::new(base, &q);
            unproved.retain(|&prime| base.pow(&((q - 1) / u128::from(prime))).residue() == 1);
            if unproved.is_empty() {
                break;
            }
        }
        true
    }
}

impl Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.wagstaff { 'W' } else { 'M' }, self.exponent)
    }
}

/// A power modulo an odd q above 1.
pub fn power(base: u128, exponent: u128, q: u128) -> u128 {
    match (u64::try_from(exponent), u64::try_from(q)) {
        // Short jobs have small candidates, and spend most of their time in the audit.
        (Ok(exponent), Ok(q)) => {
            MontgomeryInt::new(base as u64, &q).pow(&exponent).residue().into()
        }
        _ => MontgomeryInt::new(base, &q).pow(&exponent).residue(),
    }
}

/// Euler's form of Fermat's test of q = 2kp + 1 to base 2, which a [`Number::residue`] has begun.
/// It passes every prime, and also every composite divisor of the number.
pub fn passes_fermat(q: u128, k: u64, residue: u128) -> bool {
    [1, q - 1].contains(&power(residue, k.into(), q))
}

/// Whether an odd q is prime: certain below 2^64, and above wrong about once in 10^12.
pub fn is_probable_prime(q: u128) -> bool {
    u64::try_from(q).map_or_else(|_| is_strong_probable_prime(q, 3), is_prime64)
}

fn is_strong_probable_prime(q: u128, base: u128) -> bool {
    let twos = (q - 1).trailing_zeros();
    let first = MontgomeryInt::new(base, &q).pow(&((q - 1) >> twos));
    let mut squares =
        std::iter::successors(Some(first), |power| Some(power.square())).take(twos as usize);
    first.residue() == 1 || squares.any(|power| power.residue() == q - 1)
}
