//! The host's sieve for a piece of a ring. It does the work of lattice.cl, with the same tables.
//! Its loops over rows and lanes compile to the widest SIMD that the processor is found to have.

use std::array::from_fn;

use fearless_simd::{Level, dispatch};

use super::offsets::{BIT_BITS, LANES};
use super::patterns::{BLOCK_ROWS, Block, LEAST_OTHER_PRIME, Patterns};
use super::tiling::{Piece, Placement, Tiling};

/// For each row of a block, the columns where the ring starts, stops, starts again and stops again.
type Edges = [[i32; BLOCK_ROWS]; 4];

/// Memory that one thread uses again and again.
#[derive(Default)]
pub struct PieceSieve {
    edges: Vec<Edges>,
    /// The tile, or nothing if only the patterns strike. A set bit is a struck cell.
    words: Vec<u32>,
}

impl PieceSieve {
    /// Sieves a placement in the region with this parameter, by about the primes below `depth`, and
    /// writes the piece's blocks. Returns the point of its corner.
    pub fn sieve(
        &mut self,
        tiling: &Tiling,
        placement: &Placement,
        parameter: u64,
        depth: u64,
        blocks: &mut [Block],
    ) -> (i64, i64) {
        let (conic, piece) = (tiling.ring.conic, tiling.pieces[placement.piece]);
        let corner = conic.point(conic.origin(parameter), placement.corner.0, placement.corner.1);
        // Strikes cost the same however little of the piece is wanted.
        let rect = &placement.patch.rect;
        let is_sliver = 16 * rect.width() * rect.height() < i64::from(piece.width * piece.height);
        self.words.clear();
        dispatch!(Level::new(), _simd => {
            self.find_edges(tiling, placement, corner);
            if depth > LEAST_OTHER_PRIME.into() && !is_sliver {
                self.strike(tiling, piece, corner, depth);
            }
            self.write_blocks(tiling, placement.piece, corner, blocks);
        });
        corner
    }

    /// As `open_row` in lattice.cl, in floats whose rounding the annulus's margin covers.
    #[inline(always)]
    fn find_edges(&mut self, tiling: &Tiling, placement: &Placement, corner: (i64, i64)) {
        /// Adding this to a small whole number leaves that in the float's low bits.
        const ROUNDER: f32 = (1 << 23) as f32;
        let (ring, rect, (column, row)) = (&tiling.ring, &placement.patch.rect, placement.corner);
        let [left, right] = [rect.columns.start, rect.columns.end].map(|it| (it - column) as f32);
        let [low, high] = [rect.rows.start, rect.rows.end].map(|it| (it - row) as f32);
        let [x, y] = [corner.0, corner.1].map(|it| it as f32 / ring.number.exponent() as f32);
        let [d, skew, step_y] = [ring.form.d, ring.form.skew, ring.form.step_y].map(|it| it as f32);
        let ([inner, outer], per_column) =
            (ring.annulus.squared_radii(), 1.0 / ring.form.step_x as f32);
        self.edges
            .resize(tiling.pieces[placement.piece].height as usize / BLOCK_ROWS, Edges::default());
        for (down, edges) in self.edges.iter_mut().enumerate() {
            let first_row = (down * BLOCK_ROWS) as f32;
            for (row, j) in [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0].into_iter().enumerate() {
                let j = first_row + j;
                let (x, y) = (x + skew * j, y + step_y * j);
                let rest = d * y * y;
                let right = if (j >= low) & (j < high) & (rest <= outer) { right } else { left };
                let (inner, outer) =
                    ((inner - rest).max(0.0).sqrt(), (outer - rest).max(0.0).sqrt());
                let whole =
                    |it: f32| ((it.max(left).min(right) + ROUNDER).to_bits() & 0xffff) as i32;
                edges[0][row] = whole(((-outer - x) * per_column).ceil());
                edges[1][row] = whole(((-inner - x) * per_column).floor() + 1.0);
                edges[2][row] = whole(((inner - x) * per_column).ceil());
                edges[3][row] = whole(((outer - x) * per_column).floor() + 1.0);
            }
        }
    }

    #[inline(always)]
    fn strike(&mut self, tiling: &Tiling, piece: Piece, corner: (i64, i64), depth: u64) {
        const BIT: u32 = (1 << BIT_BITS) - 1;
        // One more word takes the strikes that fail their check.
        let (table, spare) = (&tiling.offsets, piece.width * tiling.slots as u32 * piece.height);
        self.words.resize(spare as usize / 32 + 1, 0);
        let words = &mut self.words[..];
        for number in piece.first_round as usize..piece.end_round as usize {
            let (round, heads) = (table.rounds[number], &table.heads[number * LANES..][..LANES]);
            if u64::from(heads[0].prime) > depth {
                continue;
            }
            let starts: [[u32; 4]; LANES] = from_fn(|lane| [heads[lane].start(corner); 4]);
            let quads = &table.quads[round.first_quad as usize..];
            for quads in quads.chunks_exact(LANES).take((round.inside + round.checked).into()) {
                // In SIMD a check costs little, so every offset gets one.
                let mut bits = [0; 4 * LANES];
                let places = starts.as_flattened().iter().zip(quads.as_flattened());
                for (bit, (start, offset)) in bits.iter_mut().zip(places) {
                    let place = start.wrapping_add(*offset);
                    *bit = if place >> BIT_BITS < piece.width {
                        spare.min(place & BIT)
                    } else {
                        spare
                    };
                }
                bits.iter().for_each(|&bit| words[bit as usize / 32] |= 1 << (bit % 32));
            }
        }
    }

    #[inline(always)]
    fn write_blocks(
        &self,
        tiling: &Tiling,
        piece: usize,
        corner: (i64, i64),
        mut blocks: &mut [Block],
    ) {
        let patterns = Patterns::of(tiling.ring.form);
        let phases = patterns.phases(&tiling.locators, corner);
        let row_words = tiling.pieces[piece].width as usize / 32 * tiling.slots as usize;
        for column in tiling.blocks_of(piece).chunk_by(|a, b| *b == [a[0], a[1] + 1]) {
            let own = blocks.split_off_mut(..column.len()).expect("there is room for every block");
            let [word, down] = column[0];
            // The word's bits from a column on.
            let from = |column: i32| {
                u32::MAX.unbounded_shl(column.wrapping_sub(32 * i32::from(word)).max(0) as u32)
            };
            for (block, [first, hole, past_hole, end]) in
                own.iter_mut().zip(&self.edges[down.into()..])
            {
                for row in 0..BLOCK_ROWS {
                    block[row] = !(from(first[row]) & !from(hole[row])
                        | from(past_hole[row]) & !from(end[row]));
                }
            }
            let first = usize::from(down) * BLOCK_ROWS * row_words + usize::from(word);
            let struck = self.words.iter().skip(first).step_by(row_words);
            own.as_flattened_mut()
                .iter_mut()
                .zip(struck)
                .for_each(|(word, struck)| *word |= struck);
            patterns.strike(&phases, [word.into(), down.into()], own);
        }
    }
}
