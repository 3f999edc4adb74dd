//! What a work line, or the command line, asks for.

use std::ops::RangeInclusive;

use ruint::aliases::U1024;

use crate::workloads::factor::job::FactorJob;
use crate::workloads::factor::number::Number;
use crate::{Error, Result};

/// An exponent to search between two bit levels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    /// The server's id for it, if the line has one of 32 hex digits.
    pub aid: Option<String>,
    /// The `M` or `W` before the exponent, if the line has one.
    pub letter: Option<char>,
    /// The exponent.
    pub exponent: u64,
    /// The bit level reached so far.
    pub from: u32,
    /// The bit level to reach.
    pub to: u32,
    /// Factors that the server has already, in decimal, as they can be of any size.
    pub known_factors: Vec<String>,
}

impl Assignment {
    /// An assignment with no id and no known factors.
    pub fn new(exponent: u64, from: u32, to: u32) -> Self {
        Self { aid: None, letter: None, exponent, from, to, known_factors: Vec::new() }
    }

    /// The Mersenne or Wagstaff number to factor, unless the line shows that it means another.
    fn number(&self, wagstaff: bool) -> Result<Number> {
        if wagstaff && (self.aid.is_some() || self.letter == Some('M')) {
            return Err(Error::bad_input(
                "an id or an M makes it a Mersenne assignment, which --wagstaff does not work",
            ));
        }
        if !wagstaff && self.letter == Some('W') {
            return Err(Error::bad_input("a Wagstaff number needs --wagstaff"));
        }
        let number = Number::new(self.exponent, wagstaff)?;
        self.known_factors.iter().try_for_each(|factor| check_divisor(factor, number))?;
        Ok(number)
    }

    /// The linear search up to a level. A line may start at 0, and no factor lies below 2^1.
    pub fn job(
        &self,
        to: u32,
        wagstaff: bool,
        k_range: Option<RangeInclusive<u64>>,
    ) -> Result<FactorJob> {
        FactorJob::within(self.number(wagstaff)?, self.from.max(1), to, k_range)
    }

    /// Says why it cannot be worked, if it cannot.
    pub fn check(&self, wagstaff: bool) -> Result<()> {
        FactorJob::checked_ks(self.number(wagstaff)?, self.from.max(1), self.to, None).map(drop)
    }

    /// Whether a prime below 2^96 is among the known factors, or divides one.
    pub fn knows(&self, prime: u128) -> bool {
        let step = |rest: u128, digit: u8| (rest * 10 + u128::from(digit - b'0')) % prime;
        let mut known = self.known_factors.iter();
        known.any(|factor| factor.bytes().fold(0, step) == 0)
    }

    /// Where the next stage ends when the range is worked in stages, as the peers cut it: low
    /// levels go together up to 250 million k in each of their `classes`, the rest one by one.
    pub fn stage_end(&self, classes: u32) -> u32 {
        let k = |bits: u32| {
            let below = (1u128 << bits.clamp(1, 128).saturating_sub(1)) - 1;
            (below / u128::from(self.exponent.max(1))).max(1)
        };
        let fits = |&end: &u32| k(end) - k(self.from) <= 250_000_000 * u128::from(classes);
        let least = self.from.saturating_add(1);
        let longest = (least..=self.to.min(128)).take_while(fits).last();
        longest.unwrap_or(least).min(self.to)
    }
}

/// A known factor goes into the result, so a mistyped one must not pass.
fn check_divisor(factor: &str, number: Number) -> Result<()> {
    // A divisor of (2^p + 1)/3 is a third of one of 2^p + 1.
    let scale = U1024::from(if number.is_wagstaff() { 3 } else { 1 });
    let modulus = U1024::from_str_radix(factor, 10).ok().and_then(|it| it.checked_mul(scale));
    let modulus = modulus.ok_or_else(|| Error::bad_input("a known factor is past 2^1024"))?;
    let power = U1024::from(2).pow_mod(U1024::from(number.exponent()), modulus);
    let wanted = if number.is_wagstaff() { modulus - U1024::ONE } else { U1024::ONE };
    if modulus == scale || power != wanted {
        return Err(Error::bad_input(format_args!(
            "the known factor {factor} is no factor of {number}"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stages_end_where_the_peers_end_them() {
        for (exponent, from, to, classes, end) in [
            (66362159, 60, 70, 4620, 67),
            (66362159, 67, 70, 4620, 68),
            (66362159, 60, 70, 420, 63),
            (3321932839, 50, 74, 4620, 72),
            (3321932839, 50, 74, 420, 69),
            (140000041, 74, 77, 4620, 75),
            (1776953, 0, 36, 4620, 36),
        ] {
            assert_eq!(Assignment::new(exponent, from, to).stage_end(classes), end);
        }
    }
}
