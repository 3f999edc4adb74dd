//! The quadratic forms whose values hold every factor q that is 1 modulo 8 or modulo 3.
//! docs/arithmetic.md derives them from cubic and octic reciprocity.

use num_modular::ModularUnaryOps;

use super::super::number::{Number, power};

/// q = x² + D y², for (x, y) in `base` + Z (`step_x`, 0) + Z (`skew`, `step_y`). A prime is such a
/// value for at most one point with y > 0, and the coset is the same with −y for y.
#[derive(Debug, PartialEq, Eq)]
pub struct Form {
    /// `octic` or `cubic`.
    pub name: &'static str,
    /// D.
    pub d: i64,
    /// One point of the coset.
    pub base: (i64, i64),
    /// What the next column adds to x.
    pub step_x: i64,
    /// What the next row adds to x.
    pub skew: i64,
    /// What the next row adds to y.
    pub step_y: i64,
    /// One in this many of all primes is a value, by Chebotarev's theorem.
    pub primes_per_value: u32,
}

const OCTIC: Form = Form {
    name: "octic",
    d: 64,
    base: (1, 0),
    step_x: 8,
    skew: 4,
    step_y: 1,
    primes_per_value: 16,
};

const CUBIC: Form = Form {
    name: "cubic",
    d: 27,
    base: (10, 1),
    step_x: 12,
    skew: 0,
    step_y: 2,
    primes_per_value: 24,
};

/// The forms of a Mersenne number, and then those of a Wagstaff number.
pub static FORMS: [Form; 4] =
    [OCTIC, CUBIC, Form { step_x: 4, skew: 0, step_y: 2, ..OCTIC }, Form { base: (4, 1), ..CUBIC }];

/// Half of all bases give a root modulo a prime, and the least of them is small: under the
/// extended Riemann hypothesis it is below 2 ln² q.
const MOST_BASES: u128 = 9000;

impl Form {
    /// A number's octic and cubic form.
    pub fn pair_of(number: Number) -> &'static [Self] {
        if number.is_wagstaff() { &FORMS[2..] } else { &FORMS[..2] }
    }

    /// x² + D y².
    #[inline]
    pub fn value(&self, (x, y): (i64, i64)) -> u128 {
        let square = |n: i64| u128::from(n.unsigned_abs()).pow(2);
        square(x) + self.d as u128 * square(y)
    }

    /// Whether a point is on the coset.
    pub fn holds(&self, (x, y): (i64, i64)) -> bool {
        let (rows, rest) = ((y - self.base.1) / self.step_y, (y - self.base.1) % self.step_y);
        rest == 0 && (x - self.base.0 - self.skew * rows) % self.step_x == 0
    }

    /// How far apart two points are that lie this many columns and rows apart.
    #[inline]
    pub fn offset(&self, columns: i64, rows: i64) -> (i64, i64) {
        (self.step_x * columns + self.skew * rows, self.step_y * rows)
    }

    /// A square root of −D modulo a prime above 3, if there is one. It is 8 i for a fourth root of
    /// unity i, or 3 (2 ω + 1) for a cube root ω.
    pub fn root(&self, prime: u128) -> Option<u128> {
        let (order, times, plus) = if self.d == OCTIC.d { (4, 8, 0) } else { (3, 6, 3) };
        if prime % order != 1 {
            return None;
        }
        let bases = 2..prime.min(MOST_BASES);
        let mut roots =
            bases.map(|base| (times * power(base, (prime - 1) / order, prime) + plus) % prime);
        roots.find(|root| (root.sqm(&prime) + self.d as u128).is_multiple_of(prime))
    }

    /// The point with y > 0 whose value is this prime, if it has one, by Cornacchia's algorithm.
    pub fn point_of(&self, prime: u128) -> Option<(i64, i64)> {
        let (mut above, mut x, bound) = (prime, self.root(prime)?, prime.isqrt());
        while x > bound {
            (above, x) = (x, above % x);
        }
        let (x, y) = (x as i64, ((prime - x * x) / self.d as u128).isqrt() as i64);
        [(x, y), (-x, y)].into_iter().find(|&point| self.holds(point) && self.value(point) == prime)
    }
}
