//! Which cells of a region lie between two values of q. Lengths are in units of the exponent, and
//! y counts √D times, so that q is the square of a distance.

use std::ops::Range;

use super::forms::Form;

/// Rounding in 32-bit floats moves a point by less than this share of its distance plus `REACH`,
/// which is more than the size of a tile. The sieves open cells within this margin.
const MARGIN: f64 = 1.0 / (1 << 18) as f64;
const REACH: f64 = (1 << 15) as f64;

/// A rectangle of cells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rect {
    /// Its columns.
    pub columns: Range<i64>,
    /// Its rows.
    pub rows: Range<i64>,
}

impl Rect {
    /// Columns in it.
    pub fn width(&self) -> i64 {
        self.columns.end - self.columns.start
    }

    /// Rows in it.
    pub fn height(&self) -> i64 {
        self.rows.end - self.rows.start
    }

    /// Whether it has no cell.
    pub fn is_empty(&self) -> bool {
        self.columns.is_empty() || self.rows.is_empty()
    }

    /// The cells that are in both.
    pub fn clipped(&self, to: &Self) -> Self {
        Self { columns: overlap(&self.columns, &to.columns), rows: overlap(&self.rows, &to.rows) }
    }

    /// The least rectangle that holds both.
    pub fn joined(self, other: Self) -> Self {
        let join = |a: Range<i64>, b: Range<i64>| a.start.min(b.start)..a.end.max(b.end);
        Self { columns: join(self.columns, other.columns), rows: join(self.rows, other.rows) }
    }
}

/// The numbers that are in both.
pub fn overlap(a: &Range<i64>, b: &Range<i64>) -> Range<i64> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// The points whose distance from zero is between two radii. Only operations that IEEE 754 rounds
/// exactly are used, so every machine gets the same cells.
#[derive(Clone, Copy, Debug)]
pub struct Annulus {
    form: &'static Form,
    p: f64,
    inner: f64,
    outer: f64,
}

impl Annulus {
    /// For 2^from < q < 2^to, with the margin.
    pub fn new(form: &'static Form, exponent: u64, from: u32, to: u32) -> Self {
        let p = exponent as f64;
        let [inner, outer] = [from, to].map(|bits| ((1u128 << bits) as f64).sqrt() / p);
        Self { form, p, inner, outer }.widened()
    }

    /// With one more margin on both sides.
    pub fn widened(self) -> Self {
        let margin = |radius: f64| MARGIN * (radius + REACH);
        let (inner, outer) = (self.inner - margin(self.inner), self.outer + margin(self.outer));
        Self { inner: inner.max(0.0), outer, ..self }
    }

    /// The least and greatest q / p², as the sieves take them.
    pub fn squared_radii(&self) -> [f32; 2] {
        [self.inner, self.outer].map(|radius| (radius * radius) as f32)
    }

    /// How many cells a region has in it, on average.
    pub fn area(&self) -> f64 {
        let Form { d, step_x, step_y, .. } = *self.form;
        let cell = (d as f64).sqrt() * (step_x * step_y) as f64;
        std::f64::consts::PI * (self.outer * self.outer - self.inner * self.inner) / cell
    }

    /// The rows that can reach it in any region.
    pub fn rows(&self) -> Range<i64> {
        let reach = self.outer / (self.form.d as f64).sqrt() / self.form.step_y as f64;
        -(reach as i64) - 1..reach as i64 + 1
    }

    /// The columns of one row that lie in it, left and right of its hole, given a region's origin.
    pub fn columns_of_row(&self, (x, y): (i64, i64), row: i64) -> [Range<i64>; 2] {
        let (right, up) = self.form.offset(0, row);
        let (x, y) = (x as f64 / self.p + right as f64, y as f64 / self.p + up as f64);
        self.columns([x, x], [y, y])
    }

    /// The columns that can lie in it, in any of these rows of any region.
    pub fn columns_of_rows(&self, rows: &Range<i64>) -> [Range<i64>; 2] {
        let (least, greatest) =
            (self.form.offset(0, rows.start), self.form.offset(1, rows.end - 1));
        let top = greatest.1 + self.form.step_y;
        self.columns([least.0 as f64, greatest.0 as f64], [least.1 as f64, top as f64])
    }

    /// False if no region has a cell of the rectangle in it.
    pub fn meets(&self, rect: &Rect) -> bool {
        let is_met = |run: &Range<i64>| !overlap(run, &rect.columns).is_empty();
        !rect.is_empty() && self.columns_of_rows(&rect.rows).iter().any(is_met)
    }

    /// The columns that can lie in it, if column 0 has its x and y within these bounds.
    fn columns(&self, [left, right]: [f64; 2], [low, high]: [f64; 2]) -> [Range<i64>; 2] {
        let half_chord = |radius: f64, y: f64| {
            let square = radius * radius - self.form.d as f64 * y * y;
            (square >= 0.0).then(|| square.sqrt())
        };
        let step = self.form.step_x as f64;
        let (first, end) =
            (|x: f64| (x / step).ceil() as i64, |x: f64| (x / step).floor() as i64 + 1);
        let Some(outer) = half_chord(self.outer, 0f64.clamp(low, high)) else {
            return [0..0, 0..0];
        };
        let all = first(-outer - right)..end(outer - left);
        let hole = half_chord(self.inner, high.max(-low))
            .map(|inner| end(-inner - left)..first(inner - right));
        match hole.filter(|hole| !hole.is_empty()) {
            Some(hole) => [all.start..hole.start, hole.end..all.end],
            None => [all, 0..0],
        }
    }
}
