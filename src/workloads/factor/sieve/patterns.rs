//! The smallest primes strike a ring's cells a block at a time, from tables.
//!
//! Whether a prime of the modulus m divides a cell's value depends only on its column and row
//! modulo m. So m² entries serve every block, region and exponent.

use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{u32x8, u32x16};
use num_modular::ModularUnaryOps;

use super::super::layout::forms::{FORMS, Form};
use super::locator::Locator;

/// A block is one word in each of this many rows. A set bit is a struck cell.
pub const BLOCK_ROWS: usize = 8;
pub type Block = [u32; BLOCK_ROWS];

/// The patterns hold every prime below this that strikes more than one cell in 800. No exponent
/// that reaches a sieve is below it.
pub const LEAST_OTHER_PRIME: u32 = 131;

/// How many patterns a form has.
pub const PATTERNS: usize = 16;
const OCTIC_MODULI: [u32; PATTERNS] =
    [3 * 5 * 7, 11 * 13, 17, 19, 23, 29, 37, 41, 53, 61, 73, 89, 97, 101, 109, 113];
const CUBIC_MODULI: [u32; PATTERNS] =
    [5 * 19, 7 * 13, 11, 17, 23, 31, 37, 43, 61, 67, 73, 79, 97, 103, 109, 127];

/// `Pattern` in lattice.cl.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Pattern {
    modulus: u32,
    /// 1 / `modulus` in units of 2^-32.
    step: u32,
    /// Entries for each column of words: one more than `modulus`, as a block reads two.
    pitch: u32,
    first_entry: u32,
}

/// A form's patterns. Entry (a, b) has the word at column 32 a in the four rows from 4 b on,
/// counted from a point that is zero modulo m.
pub struct Patterns {
    form: &'static Form,
    pub patterns: [Pattern; PATTERNS],
    pub entries: Vec<[u32; 4]>,
}

impl Patterns {
    /// They are made once for the whole process.
    pub fn of(form: &'static Form) -> &'static Self {
        static MADE: [OnceLock<Patterns>; 4] = [const { OnceLock::new() }; 4];
        let place = FORMS.iter().position(|it| it == form).expect("every form is listed");
        MADE[place].get_or_init(|| Self::new(form))
    }

    fn new(form: &'static Form) -> Self {
        let mut entries = Vec::new();
        let patterns = if form.d % 3 == 0 { CUBIC_MODULI } else { OCTIC_MODULI }.map(|modulus| {
            let (first_entry, m) = (entries.len() as u32, modulus as usize);
            let words = words_from_every_cell(form, modulus.into());
            let entry =
                |a: usize, b: usize| [0, 1, 2, 3].map(|row| words[(4 * b + row) % m][32 * a % m]);
            (0..m).for_each(|a| entries.extend((0..=m).map(|b| entry(a, b))));
            Pattern { modulus, step: u32::MAX / modulus, pitch: modulus + 1, first_entry }
        });
        Self { form, patterns, entries }
    }

    /// For each pattern, what finds the a and the b of a point that starts a block.
    pub fn locators(&self, exponent: u64) -> [[Locator; 2]; PATTERNS] {
        let Form { step_x, skew, step_y, .. } = *self.form;
        self.patterns.map(|Pattern { modulus, .. }| {
            let m = u64::from(modulus);
            let over = |n: i64| {
                let inverse = (n as u64 * (exponent % m)).invm(&m);
                inverse.expect("no pattern's prime divides a step or the exponent") as i64
            };
            [
                Locator::new(m as i64, over(32 * step_x), -skew * over(32 * step_x * step_y)),
                Locator::new(m as i64, 0, over(4 * step_y)),
            ]
        })
    }

    /// The patterns for about the primes below `depth`, as they lie from a point on.
    #[inline(always)]
    pub fn placed_at<S: Simd>(
        &self,
        simd: S,
        locators: &[[Locator; 2]; PATTERNS],
        point: (i64, i64),
        depth: u64,
    ) -> PlacedPatterns<'_, S> {
        let steps = u32x16::from_fn(simd, |n| self.patterns[n].step);
        let phases = |axis: usize| u32x16::from_fn(simd, |n| locators[n][axis].phase(point));
        PlacedPatterns {
            entries: &self.entries,
            // The first two have several small primes each.
            count: 2 + self.patterns[2..].partition_point(|it| u64::from(it.modulus) < depth),
            moduli: u32x16::from_fn(simd, |n| self.patterns[n].modulus),
            first_entries: u32x16::from_fn(simd, |n| self.patterns[n].first_entry),
            phases: [phases(0) + (steps >> 1), phases(1) + (steps >> 1)],
            steps,
        }
    }
}

/// A form's patterns in one piece of one region, each in a SIMD lane.
pub struct PlacedPatterns<'a, S: Simd> {
    entries: &'a [[u32; 4]],
    /// How many of the patterns strike.
    count: usize,
    moduli: u32x16<S>,
    steps: u32x16<S>,
    first_entries: u32x16<S>,
    /// The a and the b of the piece's corner, each moved to the middle of its entry.
    phases: [u32x16<S>; 2],
}

impl<S: Simd> PlacedPatterns<'_, S> {
    /// Strikes some blocks that lie one below the other. The first is so many words and blocks from
    /// the corner.
    #[inline(always)]
    pub fn strike(&self, simd: S, [word, down]: [u32; 2], blocks: &mut [Block]) {
        let Self { entries, count, moduli, steps, first_entries, phases: [a, b] } = *self;
        // In the middle of an entry, a phase's top 16 bits are enough to name it.
        let firsts = first_entries + ((((a + steps * word) >> 16) * moduli) >> 16) * (moduli + 1);
        let mut rows = (((b + steps * (2 * down)) >> 16) * moduli) >> 16;
        for block in blocks {
            let mut struck = u32x8::load_array(simd, *block);
            for entry in (firsts + rows).as_slice()[..count].iter().map(|&it| it as usize) {
                struck |= u32x8::from_slice(simd, entries[entry..entry + 2].as_flattened());
            }
            *block = struck.to_array();
            rows = (rows + 2).min(rows + 2 - moduli);
        }
    }
}

/// For each row and column modulo m, the word of the 32 cells from there on.
fn words_from_every_cell(form: &Form, m: i64) -> Vec<Vec<u32>> {
    let shares_a_prime: Vec<bool> = (0..m as u64).map(|n| n.invm(&(m as u64)).is_none()).collect();
    let of_row = |row: i64| {
        let mut word = 0;
        let windows = (0..m + 31).map(|column| {
            let (x, y) = form.offset(column, row);
            word = word >> 1
                | u32::from(shares_a_prime[((x * x + form.d * y * y) % m) as usize]) << 31;
            word
        });
        windows.collect::<Vec<_>>().split_off(31)
    };
    (0..m).map(of_row).collect()
}
