//! The host's sieve for a piece of a ring. It does the work of lattice.cl, with the same tables.
//! Its rows and lanes go through the widest SIMD that the processor is found to have.

use std::array::from_fn;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, i32x8, u32x8};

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
        dispatch!(Level::new(), simd => {
            self.find_edges(simd, tiling, placement, corner);
            if depth > LEAST_OTHER_PRIME.into() && !is_sliver {
                self.strike(tiling, piece, corner, depth);
            }
            self.write_blocks(simd, tiling, placement.piece, corner, depth, blocks);
        });
        corner
    }

    /// As `open_row` in lattice.cl, in floats whose rounding the annulus's margin covers.
    #[inline(always)]
    fn find_edges<S: Simd>(
        &mut self,
        simd: S,
        tiling: &Tiling,
        placement: &Placement,
        corner: (i64, i64),
    ) {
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
            let j = f32x8::from_fn(simd, |row| row as f32) + (down * BLOCK_ROWS) as f32;
            let (x, y) = (j * skew + x, j * step_y + y);
            let rest = y * d * y;
            let is_open = j.simd_ge(low) & j.simd_lt(high) & rest.simd_le(outer);
            let right = is_open.select(f32x8::splat(simd, right), f32x8::splat(simd, left));
            let (inner, outer) = ((-rest + inner).max(0.0).sqrt(), (-rest + outer).max(0.0).sqrt());
            let columns = [
                ((-outer - x) * per_column).ceil(),
                ((-inner - x) * per_column).floor() + 1.0,
                ((inner - x) * per_column).ceil(),
                ((outer - x) * per_column).floor() + 1.0,
            ];
            for (edge, column) in edges.iter_mut().zip(columns) {
                *edge = column.max(left).min(right).to_int::<i32x8<S>>().to_array();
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
    fn write_blocks<S: Simd>(
        &self,
        simd: S,
        tiling: &Tiling,
        piece: usize,
        corner: (i64, i64),
        depth: u64,
        mut blocks: &mut [Block],
    ) {
        let patterns =
            Patterns::of(tiling.ring.form).placed_at(simd, &tiling.locators, corner, depth);
        let row_words = tiling.pieces[piece].width as usize / 32 * tiling.slots as usize;
        for column in tiling.blocks_of(piece).chunk_by(|a, b| *b == [a[0], a[1] + 1]) {
            let own = blocks.split_off_mut(..column.len()).expect("there is room for every block");
            let [word, down] = column[0];
            for (block, edges) in own.iter_mut().zip(&self.edges[down.into()..]) {
                let [first, hole, past_hole, end] = edges;
                let before_hole = bits_from(simd, word, first) & !bits_from(simd, word, hole);
                let after_hole = bits_from(simd, word, past_hole) & !bits_from(simd, word, end);
                *block = (!(before_hole | after_hole)).to_array();
            }
            let first = usize::from(down) * BLOCK_ROWS * row_words + usize::from(word);
            let struck = self.words.iter().skip(first).step_by(row_words);
            own.as_flattened_mut()
                .iter_mut()
                .zip(struck)
                .for_each(|(word, struck)| *word |= struck);
            patterns.strike(simd, [word.into(), down.into()], own);
        }
    }
}

/// For each row of a block, the bits of a word that lie in its column or right of that.
#[inline(always)]
fn bits_from<S: Simd>(simd: S, word: u16, columns: &[i32; BLOCK_ROWS]) -> u32x8<S> {
    let skipped = (i32x8::load_array(simd, *columns) - 32 * i32::from(word)).max(0).cast_unsigned();
    skipped.simd_lt(32).select(u32x8::splat(simd, !0) << (skipped & 31), u32x8::splat(simd, 0))
}
