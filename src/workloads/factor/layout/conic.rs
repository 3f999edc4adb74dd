//! The regions of a form: the solutions of x² + D y² ≡ 1 modulo the exponent p.
//!
//! The solutions are (2w − 1, 2tw) with w = 1 / (1 + D t²), for each parameter t that allows it,
//! and (−1, 0) for t = ∞. Those for t and −t differ only in the sign of y, so only one of them is a
//! region. For t = 0 and t = ∞ each value then comes twice, so the two share region 0: the rows
//! with y > 0 are those of 0, and the others those of ∞.

use std::ops::Range;

use num_modular::{ModularCoreOps, ModularUnaryOps};

use super::forms::Form;

/// The conic of one form and exponent. The exponent itself stands for the parameter ∞.
#[derive(Clone, Copy, Debug)]
pub struct Conic {
    form: &'static Form,
    p: u64,
    /// The parameter below p / 2 with 1 + D t² ≡ 0, which gives no solution; or p if none does.
    pole: u64,
}

impl Conic {
    pub fn new(form: &'static Form, p: u64) -> Self {
        let pole = form.root(p.into()).and_then(|root| (root as u64).invm(&p));
        Self { form, p, pole: pole.map_or(p, |pole| pole.min(p - pole)) }
    }

    /// How many regions there are: half the conic's p ± 1 points.
    pub fn regions(self) -> u64 {
        self.p / 2 + u64::from(self.pole == self.p)
    }

    /// The parameter of a region, for one of its rows.
    pub fn parameter(self, region: u64, row: i64) -> u64 {
        if region == 0 && row < 0 { self.p } else { region + u64::from(region >= self.pole) }
    }

    /// The parameters of some regions other than 0, in at most two runs.
    pub fn parameters(self, Range { start, end }: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let runs = [start..end.min(self.pole), start.max(self.pole) + 1..end + 1];
        runs.into_iter().filter(|run| !run.is_empty())
    }

    /// The region that has a parameter.
    pub fn region(self, parameter: u64) -> u64 {
        if parameter == self.p { 0 } else { parameter - u64::from(parameter > self.pole) }
    }

    /// The point of a parameter's cell in column 0 and row 0. It is on the form's coset, with
    /// 0 ≤ x < p `step_x` and 0 < y ≤ p `step_y`; so y > 0 just in the rows from 0 up.
    pub fn origin(self, parameter: u64) -> (i64, i64) {
        let (form, p) = (self.form, self.p);
        let norm = (1 + form.d as u64 * parameter.sqm(&p)) % p;
        let w = norm.invm(&p).filter(|_| parameter < p).unwrap_or(0);
        let (x, y) = ((2 * w + p - 1) % p, (2 * w).mulm(parameter, &p));
        let (x, y, p) = (x as i64, if y == 0 { p } else { y } as i64, p as i64);
        // As p² ≡ 1 modulo 24, p is its own inverse modulo either step.
        let y = y + p * ((form.base.1 - y) * p.rem_euclid(24)).rem_euclid(form.step_y);
        let wanted = form.base.0 + form.skew * ((y - form.base.1) / form.step_y);
        (x + p * ((wanted - x) * p.rem_euclid(24)).rem_euclid(form.step_x), y)
    }

    /// The point of a cell, given that of column 0 and row 0.
    #[inline]
    pub fn point(self, (x, y): (i64, i64), column: i64, row: i64) -> (i64, i64) {
        let (right, up) = self.form.offset(column, row);
        (x + self.p as i64 * right, y + self.p as i64 * up)
    }

    /// The parameter, column and row that list a point of the coset with y > 0 and a value of 1
    /// modulo p. They name the point itself, or the one with −y.
    pub fn cell_of(self, (x, y): (i64, i64)) -> (u64, i64, i64) {
        let (form, p) = (self.form, self.p);
        let residue = |n: i64| n.rem_euclid(p as i64) as u64;
        let (parameter, y) = match residue(x + 1).invm(&p).map(|it| it.mulm(residue(y), &p)) {
            None => (p, -y),
            Some(parameter) if parameter > p / 2 => (p - parameter, -y),
            Some(parameter) => (parameter, y),
        };
        let (origin, p) = (self.origin(parameter), p as i64);
        let row = (y - origin.1) / (p * form.step_y);
        (parameter, ((x - origin.0) / p - form.skew * row) / form.step_x, row)
    }
}
