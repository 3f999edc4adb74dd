//! The octic or the cubic part of a lattice layout: one outline of cells in each region of a form.
//! Its candidates are numbered region by region.

use std::f64::consts::LN_2;
use std::ops::Range;

use super::super::number::Number;
use super::annulus::{Annulus, Rect, overlap};
use super::conic::Conic;
use super::forms::Form;
use super::outline::Outline;

/// The values of a form that are 1 modulo p, with 2^from < q < 2^to, and a few just outside.
#[derive(Debug)]
pub struct Ring {
    /// The number to factor.
    pub number: Number,
    /// The form.
    pub form: &'static Form,
    /// The range's ends, in bits.
    pub bits: (u32, u32),
    pub(in super::super) conic: Conic,
    pub(in super::super) annulus: Annulus,
    pub(in super::super) outline: Outline,
}

/// The same rectangle in some neighbouring regions.
#[derive(Clone, Debug)]
pub struct Patch {
    /// The regions' parameters.
    pub parameters: Range<u64>,
    /// The rectangle.
    pub rect: Rect,
}

impl Ring {
    pub(super) fn new(number: Number, form: &'static Form, from: u32, to: u32) -> Self {
        let (conic, annulus) =
            (Conic::new(form, number.exponent()), Annulus::new(form, number.exponent(), from, to));
        Self { number, form, bits: (from, to), conic, annulus, outline: Outline::new(annulus) }
    }

    /// Whether the other has the same candidates.
    pub(in super::super) fn is(&self, other: &Self) -> bool {
        (self.number, self.form, self.bits) == (other.number, other.form, other.bits)
    }

    /// Candidates in a region.
    pub fn region_size(&self) -> u64 {
        self.outline.cells()
    }

    /// Candidates in all; below 2^62, as k is below 2^64.
    pub fn size(&self) -> u64 {
        self.conic.regions() * self.region_size()
    }

    fn has_in_range(&self, q: u128) -> bool {
        q >> self.bits.0 != 0 && q >> self.bits.1 == 0
    }

    /// The value of a candidate, unless it lies just outside the range.
    pub(super) fn q(&self, index: u64) -> Option<u128> {
        let (column, row) = self.outline.cell(index % self.region_size());
        let origin = self.conic.origin(self.conic.parameter(index / self.region_size(), row));
        Some(self.form.value(self.conic.point(origin, column, row)))
            .filter(|&q| self.has_in_range(q))
    }

    /// The candidate in a cell, if there is one.
    pub(in super::super) fn index(&self, parameter: u64, column: i64, row: i64) -> Option<u64> {
        Some(self.conic.region(parameter) * self.region_size() + self.outline.number(column, row)?)
    }

    /// The candidate whose value is a prime of 1 modulo p, if there is one.
    pub(super) fn index_of(&self, prime: u128) -> Option<u64> {
        let point = self.has_in_range(prime).then(|| self.form.point_of(prime))??;
        let (parameter, column, row) = self.conic.cell_of(point);
        self.index(parameter, column, row)
    }

    /// Cuts some candidates into the end of a region, whole regions, and the start of another.
    /// Each is given as its regions, and the cells of each of those.
    fn by_regions(&self, indices: Range<u64>) -> impl Iterator<Item = (Range<u64>, Range<u64>)> {
        let (Range { start, end }, size) = (indices, self.region_size());
        let first_whole = start.next_multiple_of(size).min(end);
        let end_of_whole = (end - end % size).max(first_whole);
        let parts = [start..first_whole, first_whole..end_of_whole, end_of_whole..end];
        parts.into_iter().filter(|part| !part.is_empty()).map(move |Range { start, end }| {
            (start / size..end.div_ceil(size), start % size..(end - 1) % size + 1)
        })
    }

    /// Disjoint patches that hold these candidates, and no other.
    pub fn patches(&self, indices: Range<u64>) -> Vec<Patch> {
        let mut patches = Vec::new();
        for (regions, cells) in self.by_regions(indices) {
            for rect in self.outline.rects(cells) {
                if regions.start == 0 {
                    for half in [i64::MIN..0, 0..i64::MAX] {
                        let parameter = self.conic.parameter(0, half.start);
                        let rect = Rect { rows: overlap(&rect.rows, &half), ..rect.clone() };
                        let patch = Patch { parameters: parameter..parameter + 1, rect };
                        patches.extend((!patch.rect.is_empty()).then_some(patch));
                    }
                }
                let others = self.conic.parameters(regions.start.max(1)..regions.end);
                patches.extend(others.map(|parameters| Patch { parameters, rect: rect.clone() }));
            }
        }
        patches
    }

    /// How many primes the theory expects among some candidates. It takes the form's share of all
    /// primes in the range, and never counts the outline's cells, so it shows a loss of those too.
    pub(super) fn expected_primes(&self, indices: Range<u64>) -> f64 {
        let p = self.number.exponent() as f64;
        let share =
            1.0 / (f64::from(self.form.primes_per_value) * (p - 1.0) * self.conic.regions() as f64);
        let [least, greatest] = [self.bits.0, self.bits.1].map(|bits| (1u128 << bits) as f64);
        let primes = |(regions, cells): (Range<u64>, Range<u64>)| {
            if cells == (0..self.region_size()) {
                return (regions.end - regions.start) as f64 * primes_between(self.bits);
            }
            let first = regions.start * self.region_size();
            let patches = self.patches(first + cells.start..first + cells.end);
            let weight: f64 = patches.iter().map(|patch| self.weight(patch)).sum();
            weight * (greatest - least) / self.annulus.area()
        };
        share * self.by_regions(indices).map(primes).sum::<f64>()
    }

    /// The sum of 1 / ln q over those cells of one region's patch that lie in the range.
    fn weight(&self, Patch { parameters, rect }: &Patch) -> f64 {
        const SAMPLED_ROWS: i64 = 8;
        if !self.annulus.meets(rect) {
            return 0.0;
        }
        let origin = self.conic.origin(parameters.start);
        let of_row = |row: i64| {
            let at = |column: f64| {
                let (x, y) = self.conic.point(origin, column as i64, row);
                1.0 / ((x as f64).powi(2) + self.form.d as f64 * (y as f64).powi(2)).ln()
            };
            let runs =
                self.annulus.columns_of_row(origin, row).map(|it| overlap(&it, &rect.columns));
            let of_run = |run: &Range<i64>| {
                // Gauss's rule with two points.
                let length = (run.end - run.start) as f64;
                length
                    * at(run.start as f64 + 0.211 * length)
                        .midpoint(at(run.start as f64 + 0.789 * length))
            };
            runs.iter().filter(|run| !run.is_empty()).map(of_run).sum::<f64>()
        };
        // A large ring's edge is nearly straight within a strip, so a few rows do unless it
        // crosses from the first to the last.
        let (first, last) = (of_row(rect.rows.start), of_row(rect.rows.end - 1));
        let is_smooth = !self.outline.is_small() && first.max(last) < 2.0 * first.min(last);
        let rows = if is_smooth { rect.height().min(SAMPLED_ROWS) } else { rect.height() };
        let sampled = (0..rows).map(|n| rect.rows.start + (2 * n + 1) * rect.height() / (2 * rows));
        sampled.map(of_row).sum::<f64>() * rect.height() as f64 / rows as f64
    }
}

/// The prime number theorem's count between two powers of 2, by Simpson's rule for each doubling.
fn primes_between((from, to): (u32, u32)) -> f64 {
    let level = |bits: u32| {
        let density = |times: f64| 1.0 / (f64::from(bits) * LN_2 + times.ln());
        (1u128 << bits) as f64 * (density(1.0) + 4.0 * density(1.5) + density(2.0)) / 6.0
    };
    (from..to).map(level).sum()
}
