//! Numbers the cells that can lie in an annulus, in the same way for every region.
//!
//! A small outline goes row by row. A large one goes by strips of 512 rows, and within a strip
//! column by column, so that consecutive cells still make a shape that can be sieved.

use std::ops::Range;

use super::annulus::{Annulus, Rect};

/// Checkpoints depend on these three: the most rows of a small outline, the rows in a strip of a
/// large one, and the most bands on either side of its middle.
const MOST_ROWS: i64 = 4096;
pub const STRIP: i64 = 512;
const MOST_BANDS: u64 = 128;

/// Neighbouring columns of a band, which is one row or a whole number of strips.
#[derive(Clone, Copy, Debug)]
struct ColumnRun {
    row: i32,
    column: i32,
    width: u32,
    /// The number of its first cell.
    first: u64,
}

/// A set of cells, numbered from 0.
#[derive(Debug)]
pub struct Outline {
    band: i64,
    runs: Vec<ColumnRun>,
    cells: u64,
    bounds: Rect,
}

impl Outline {
    /// It has two margins, so it holds every cell that a device opens within one.
    pub fn new(annulus: Annulus) -> Self {
        let annulus = annulus.widened();
        let reach = annulus.rows().end;
        let band = match 2 * reach <= MOST_ROWS {
            true => 1,
            false => (reach as u64).div_ceil(MOST_BANDS).next_multiple_of(STRIP as u64) as i64,
        };
        let (mut runs, mut cells) = (Vec::new(), 0);
        let reach = (reach as u64).next_multiple_of(band as u64) as i64;
        for row in (-reach..reach).step_by(band as usize) {
            for columns in annulus.columns_of_rows(&(row..row + band)) {
                if !columns.is_empty() {
                    let width = (columns.end - columns.start) as u32;
                    runs.push(ColumnRun {
                        row: row as i32,
                        column: columns.start as i32,
                        width,
                        first: cells,
                    });
                    cells += u64::from(width) * band as u64;
                }
            }
        }
        let rects = runs.iter().map(|run| run.rect(band));
        let bounds = rects.reduce(Rect::joined).expect("an annulus has cells");
        Self { band, runs, cells, bounds }
    }

    /// How many cells it has.
    pub fn cells(&self) -> u64 {
        self.cells
    }

    /// Whether it goes row by row.
    pub fn is_small(&self) -> bool {
        self.band == 1
    }

    /// The least rectangle that holds it.
    pub fn bounds(&self) -> &Rect {
        &self.bounds
    }

    /// The least rectangle that holds its cells within another, if it has any there.
    pub fn bounds_within(&self, rect: &Rect) -> Option<Rect> {
        let first =
            self.runs.partition_point(|run| run.rect(self.band).rows.end <= rect.rows.start);
        let runs = self.runs[first..].iter().take_while(|run| i64::from(run.row) < rect.rows.end);
        let inside = runs.map(|run| run.rect(self.band).clipped(rect));
        inside.filter(|rect| !rect.is_empty()).reduce(Rect::joined)
    }

    fn strip(&self) -> i64 {
        self.band.min(STRIP)
    }

    /// The strip that has a cell, and the number of that strip's first cell.
    fn strip_of(&self, number: u64) -> (Rect, u64) {
        let run = self.runs[self.runs.partition_point(|run| run.first <= number) - 1];
        let size = u64::from(run.width) * self.strip() as u64;
        let strips = (number - run.first) / size;
        let row = i64::from(run.row) + strips as i64 * self.strip();
        (Rect { rows: row..row + self.strip(), ..run.rect(self.band) }, run.first + strips * size)
    }

    /// The column and row of a cell.
    pub fn cell(&self, number: u64) -> (i64, i64) {
        let (strip, first) = self.strip_of(number);
        let place = (number - first) as i64;
        (strip.columns.start + place / self.strip(), strip.rows.start + place % self.strip())
    }

    /// The number of a cell, if it has it.
    pub fn number(&self, column: i64, row: i64) -> Option<u64> {
        let start = |run: &ColumnRun| (i64::from(run.row), i64::from(run.column));
        let band_row = row - row.rem_euclid(self.band);
        let run = self.runs[..self.runs.partition_point(|run| start(run) <= (band_row, column))]
            .last()?;
        let (columns, rows) = (column - i64::from(run.column), row - i64::from(run.row));
        let (width, strip) = (i64::from(run.width), self.strip());
        let place = (rows / strip * width + columns) * strip + rows % strip;
        (rows < self.band && columns < width).then(|| run.first + place as u64)
    }

    /// Disjoint rectangles that hold these cells, and no other of the outline.
    pub fn rects(&self, numbers: Range<u64>) -> Vec<Rect> {
        let mut rects = match self.is_small() {
            true if numbers == (0..self.cells) => vec![self.bounds.clone()],
            true => self.rows_between(self.cell(numbers.start), self.cell(numbers.end - 1)),
            false => self.strips_of(numbers),
        };
        rects.retain(|rect| !rect.is_empty());
        rects
    }

    fn rows_between(&self, (left, low): (i64, i64), (right, high): (i64, i64)) -> Vec<Rect> {
        let all = self.bounds.columns.clone();
        let parts = consecutive((low, left), (high, right), all);
        parts.map(|(rows, columns)| Rect { columns, rows }).into()
    }

    fn strips_of(&self, Range { mut start, end }: Range<u64>) -> Vec<Rect> {
        let mut rects = Vec::new();
        while start < end {
            let (strip, first) = self.strip_of(start);
            let next = end.min(first + (strip.width() * strip.height()) as u64);
            let parts = consecutive(self.cell(start), self.cell(next - 1), strip.rows);
            rects.extend(parts.map(|(columns, rows)| Rect { columns, rows }));
            start = next;
        }
        rects
    }
}

impl ColumnRun {
    fn rect(&self, band: i64) -> Rect {
        let (column, row) = (i64::from(self.column), i64::from(self.row));
        Rect { columns: column..column + i64::from(self.width), rows: row..row + band }
    }
}

/// The pairs (line, place) from `first` to `last` in that order, where a line has the places
/// `all`: the end of one line, whole lines, and the start of another. Each may be empty.
fn consecutive(
    first: (i64, i64),
    last: (i64, i64),
    all: Range<i64>,
) -> [(Range<i64>, Range<i64>); 3] {
    if first.0 == last.0 {
        return [(first.0..first.0 + 1, first.1..last.1 + 1), (0..0, 0..0), (0..0, 0..0)];
    }
    let whole = first.0 + i64::from(first.1 > all.start)..last.0 + i64::from(last.1 + 1 == all.end);
    let head = (first.0..whole.start, first.1..all.end);
    let tail = (whole.end..last.0 + 1, all.start..last.1 + 1);
    [head, (whole, all), tail]
}
