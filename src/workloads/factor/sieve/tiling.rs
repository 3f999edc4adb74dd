//! Cuts a ring into pieces that fit a sieve's tile, and holds the tables for them. This is the
//! device's own choice, and changes no unit.
//!
//! A tile holds the same piece of several regions side by side, each in a slot. A small ring gets
//! pieces and offsets fitted to its shape. Any other is covered with copies of one full rectangle.

use std::fmt::{self, Display};
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::super::layout::annulus::Rect;
use super::super::layout::outline::{Outline, STRIP};
use super::super::layout::ring::{Patch, Ring};
use super::locator::Locator;
use super::offsets::{OffsetTable, PieceShape, Sublattice};
use super::patterns::{BLOCK_ROWS, PATTERNS, Patterns};

/// The most columns and rows in a piece, and the most slots in a tile. lattice.cl packs all three
/// into a word.
const LONGEST_SIDE: i64 = 1024;
pub const MOST_SLOTS: u64 = 16;

/// Fewer candidates than this are sieved in small plain pieces, whose table takes no time to make.
const BRIEF: u64 = 1 << 17;
const BRIEF_PIECE: (i64, i64) = (160, 128);

/// What a sieve can hold, and what striking is worth to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    /// Cells in a tile; at most 2^19.
    pub tile: u64,
    /// The greatest sieve prime, as a multiple of the wanted cells in a piece.
    pub depth_per_cell: f64,
    /// How often an offset must strike a wanted cell: a strike's cost over its mean saving.
    pub least_chance: f64,
}

/// `Piece` in lattice.cl. Its width is in whole words, and its height in whole blocks.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Piece {
    pub width: u32,
    pub height: u32,
    pub first_round: u32,
    pub end_round: u32,
    pub first_block: u32,
    pub blocks: u32,
}

/// A piece at one place in some neighbouring regions.
#[derive(Clone, Debug)]
pub struct Placement {
    /// The regions, and the cells that are to be tested there.
    pub patch: Patch,
    pub piece: usize,
    /// The column and row of the piece's first cell.
    pub corner: (i64, i64),
}

impl Placement {
    /// How many regions it is in.
    pub fn regions(&self) -> u64 {
        self.patch.parameters.end - self.patch.parameters.start
    }
}

/// All that a sieve needs for one ring.
pub struct Tiling {
    pub ring: Arc<Ring>,
    budget: Budget,
    is_brief: bool,
    /// Where each piece lies, if they are fitted.
    fitted: Option<Vec<Rect>>,
    depth: u64,
    pub slots: u64,
    pub pieces: Vec<Piece>,
    /// The pieces' blocks that can hold a wanted cell: how many words and blocks from the corner.
    pub blocks: Vec<[u16; 2]>,
    pub offsets: OffsetTable,
    pub locators: [[Locator; 2]; PATTERNS],
}

impl Tiling {
    /// A tiling for a batch with this many of a ring's candidates.
    pub fn new(ring: &Arc<Ring>, budget: Budget, candidates: u64) -> Self {
        let (is_brief, exponent) = (candidates < BRIEF, ring.number.exponent());
        let fitted =
            (!is_brief && ring.outline.is_small()).then(|| fit(&ring.outline, budget.tile));
        let rects = fitted.clone().unwrap_or_else(|| vec![plain_piece(budget.tile, is_brief)]);
        let largest = rects.iter().map(stored_size).map(|(width, height)| width * height).max();
        let slots = (budget.tile / largest.unwrap_or(1) as u64).clamp(1, MOST_SLOTS);
        let slots = if fitted.is_some() { slots } else { 1 };

        let cells = match &fitted {
            Some(rects) => ring.annulus.area() / rects.len() as f64,
            None if is_brief => (rects[0].width() * rects[0].height()) as f64 / 4.0,
            // Where the ring is not much thicker than a piece, many cells lie outside it.
            None => {
                (rects[0].width() * rects[0].height()) as f64
                    / (1.0 + 4000.0 / ring.annulus.area().sqrt())
            }
        };
        let depth =
            ((cells * budget.depth_per_cell) as u64).min(Locator::greatest_modulus(reach(ring)));
        let sublattices = Sublattice::all(ring.form, exponent, depth);
        let (mut pieces, mut blocks, mut offsets) =
            (Vec::new(), Vec::new(), OffsetTable::default());
        for rect in &rects {
            let ((width, height), corner) =
                (stored_size(rect), (rect.columns.start, rect.rows.start));
            let (first_round, first_block) = (offsets.rounds.len() as u32, blocks.len() as u32);
            let shape = PieceShape {
                width,
                height,
                stride: width * slots as i64,
                within: fitted.is_some().then_some((ring.form, &ring.annulus, corner)),
                least_chance: budget.least_chance,
            };
            offsets.add(&shape, &sublattices);
            let is_wanted =
                |block: &Rect| fitted.is_none() || ring.outline.bounds_within(block).is_some();
            let all = grid(rect, 32, BLOCK_ROWS as i64).filter(is_wanted);
            blocks.extend(all.map(|block| {
                let (columns, rows) = (block.columns.start - corner.0, block.rows.start - corner.1);
                [(columns / 32) as u16, (rows / BLOCK_ROWS as i64) as u16]
            }));
            pieces.push(Piece {
                width: width as u32,
                height: height as u32,
                first_round,
                end_round: offsets.rounds.len() as u32,
                first_block,
                blocks: blocks.len() as u32 - first_block,
            });
        }
        let (ring, locators) = (ring.clone(), Patterns::of(ring.form).locators(exponent));
        Self { ring, budget, is_brief, fitted, depth, slots, pieces, blocks, offsets, locators }
    }

    /// Whether it is as good as what [`Tiling::new`] would make.
    pub fn serves(&self, ring: &Ring, budget: Budget, candidates: u64) -> bool {
        self.ring.is(ring) && self.budget == budget && (!self.is_brief || candidates < BRIEF)
    }

    /// The most blocks that a piece has.
    pub fn most_blocks(&self) -> usize {
        self.pieces.iter().map(|piece| piece.blocks as usize).max().unwrap_or(0)
    }

    /// A piece's blocks.
    pub fn blocks_of(&self, piece: usize) -> &[[u16; 2]] {
        let Piece { first_block, blocks, .. } = self.pieces[piece];
        &self.blocks[first_block as usize..][..blocks as usize]
    }

    /// Placements that hold each of these candidates of the ring once, unless it lies outside the
    /// range, and no other candidate.
    pub fn placements(&self, indices: Range<u64>) -> Vec<Placement> {
        let mut placements = Vec::new();
        for Patch { parameters, rect } in self.ring.patches(indices) {
            let mut place = |piece: usize, whole: &Rect| {
                let patch = Patch { parameters: parameters.clone(), rect: rect.clipped(whole) };
                if self.ring.annulus.meets(&patch.rect) {
                    let corner = (whole.columns.start, whole.rows.start);
                    placements.push(Placement { patch, piece, corner });
                }
            };
            match &self.fitted {
                Some(rects) => rects.iter().enumerate().for_each(|(n, whole)| place(n, whole)),
                None => {
                    let Piece { width, height, .. } = self.pieces[0];
                    grid(&rect, width.into(), height.into()).for_each(|whole| place(0, &whole));
                }
            }
        }
        placements
    }
}

impl Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (ring, Piece { width, height, .. }) = (&self.ring, self.pieces[0]);
        write!(
            f,
            "the {} ring of {} has {} cells a region; ",
            ring.form.name,
            ring.number,
            ring.region_size()
        )?;
        write!(
            f,
            "{} pieces from {width} by {height}, {} to a tile, ",
            self.pieces.len(),
            self.slots
        )?;
        write!(f, "with {} offsets for primes to {}", 4 * self.offsets.quads.len(), self.depth)
    }
}

/// The latest few tilings, or what a device has made of them.
pub struct TilingCache<T>(Vec<T>);

impl<T> Default for TilingCache<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone> TilingCache<T> {
    /// Both rings of a job, and of the next one.
    const KEPT: usize = 4;

    pub fn get_or_make<E>(
        &mut self,
        serves: impl Fn(&T) -> bool,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let kept = self.0.iter().rposition(serves).map(|place| self.0.remove(place));
        self.0.drain(..self.0.len().saturating_sub(Self::KEPT - 1));
        let tiling = kept.map_or_else(make, Ok)?;
        self.0.push(tiling.clone());
        Ok(tiling)
    }
}

/// A bound on |x| + |y| at any corner of a piece, which lies within the outline's bounds.
fn reach(ring: &Ring) -> u64 {
    let Rect { columns, rows } = ring.outline.bounds();
    let farthest = |range: &Range<i64>| range.end.max(-range.start) + 1;
    let (x, y) = ring.form.offset(farthest(columns), farthest(rows));
    (x + y) as u64 * ring.number.exponent()
}

/// The width and height that a rectangle takes in a tile.
fn stored_size(rect: &Rect) -> (i64, i64) {
    let round_up = |length: i64, to: usize| (length as usize).next_multiple_of(to) as i64;
    (round_up(rect.width(), 32), round_up(rect.height(), BLOCK_ROWS))
}

/// Cuts a rectangle into smaller ones from its corner on, column by column.
fn grid(rect: &Rect, width: i64, height: i64) -> impl Iterator<Item = Rect> {
    let cut = |range: &Range<i64>, step: i64| {
        let end = range.end;
        range.clone().step_by(step as usize).map(move |start| start..end.min(start + step))
    };
    cut(&rect.columns, width).flat_map(move |columns| {
        cut(&rect.rows, height).map(move |rows| Rect { columns: columns.clone(), rows })
    })
}

/// A rectangle that is nearly square and fills a tile, and whose height divides a strip.
fn plain_piece(tile: u64, is_brief: bool) -> Rect {
    let height = STRIP.min(1 << tile.ilog2().div_ceil(2));
    let filling = ((tile as i64 / height / 32 * 32).min(LONGEST_SIDE), height);
    let (width, height) = if is_brief { BRIEF_PIECE } else { filling };
    Rect { columns: 0..width, rows: 0..height }
}

/// Few disjoint rectangles that each fit a tile and together hold the outline: equal bands, each
/// cut into equal parts and shrunk to its cells.
fn fit(outline: &Outline, tile: u64) -> Vec<Rect> {
    let parts = |length: i64, count: i64| (length + count - 1) / count;
    let fits = |rect: &Rect| {
        let (width, height) = stored_size(rect);
        width.max(height) <= LONGEST_SIDE && width * height <= tile as i64
    };
    let cut_band = |band: Rect| {
        let in_parts = |count| {
            let cut = grid(&band, parts(band.width(), count), band.height());
            cut.filter_map(|rect| outline.bounds_within(&rect)).collect::<Vec<_>>()
        };
        (1..=parts(band.width(), 32)).map(in_parts).find(|rects| rects.iter().all(fits))
    };
    let bounds = outline.bounds();
    let in_bands = |count| {
        let bands = grid(bounds, bounds.width(), parts(bounds.height(), count));
        let bands = bands.filter_map(|band| outline.bounds_within(&band)).map(cut_band);
        bands.collect::<Option<Vec<_>>>().map(|bands| bands.concat())
    };
    // Bands much thinner than a square tile would only add edges.
    let fewest = parts(bounds.height(), LONGEST_SIDE);
    let most = fewest.max(parts(2 * bounds.height(), tile.isqrt() as i64));
    let area = |rects: &[Rect]| rects.iter().map(stored_size).map(|(w, h)| w * h).sum::<i64>();
    let best = (fewest..=most).filter_map(in_bands).min_by_key(|rects| (rects.len(), area(rects)));
    best.expect("a word's width of the thinnest band fits a tile")
}
