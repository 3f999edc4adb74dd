//! The structs that the kernels take, laid out as they declare them.

use bytemuck::{Pod, Zeroable};

use super::super::arithmetic::ladder::Ladder;
use super::super::sieve::tiling::{Placement, Tiling};

/// `Progression` in sieve.cl: consecutive candidates of one class, which start a new tile.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Progression {
    pub q: [u32; 3],
    pub length: u32,
    pub first_tile: u32,
    pub far_first: u32,
    pub far_end: u32,
    pub near_count: u32,
    pub first_phase: u32,
    pub unused: [u32; 3],
}

impl Progression {
    pub fn first_candidate(&self) -> u128 {
        self.q.iter().rev().fold(0, |high, &word| high << 32 | u128::from(word))
    }
}

/// `Segment` in sweep.cl: the progressions that one stage of a launch works on.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Segment {
    pub first_progression: u32,
    pub end_progression: u32,
    pub tiles: u32,
    pub far_count: u32,
}

impl Segment {
    pub fn of<'a>(&self, progressions: &'a [Progression]) -> &'a [Progression] {
        &progressions[self.first_progression as usize..self.end_progression as usize]
    }
}

/// `Launch` in sweep.cl.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Launch {
    pub far: Segment,
    pub near: Segment,
    pub test: Segment,
    pub step: u64,
    pub width: u32,
    pub far_skip: u32,
    pub far_pace: u32,
    pub unused: u32,
}

/// `RingLaunch` in regions.cl.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct RingLaunch {
    pub p: u64,
    pub inverse: u64,
    pub radix_squared: u64,
    pub form: [i32; 6],
    pub squared_radii: [f32; 2],
    pub slots: u32,
    pub tiles: u32,
    pub placements: u32,
    pub label: u32,
    pub width: u32,
    pub most_blocks: u32,
}

impl RingLaunch {
    /// What every launch on a ring has in common.
    pub fn of(Tiling { ring, slots, .. }: &Tiling) -> Self {
        let (p, form) = (ring.number.exponent(), ring.form);
        // Each of Newton's steps doubles the good bits, of which p itself has three.
        let improve =
            |inverse: u64, _| inverse.wrapping_mul(2u64.wrapping_sub(p.wrapping_mul(inverse)));
        Self {
            p,
            inverse: (0..5).fold(p, improve),
            radix_squared: ((u128::MAX % u128::from(p)) as u64 + 1) % p,
            form: [form.d, form.base.0, form.base.1, form.step_x, form.skew, form.step_y]
                .map(|it| it as i32),
            squared_radii: ring.annulus.squared_radii(),
            slots: *slots as u32,
            ..Self::zeroed()
        }
    }
}

/// `PlacedPiece` in regions.cl.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct PlacedPiece {
    first_parameter: u64,
    corner: [i32; 2],
    limits: [u16; 4],
    piece: u32,
    regions: u32,
    first_tile: u32,
    unused: u32,
}

impl PlacedPiece {
    pub fn new(placement: &Placement, first_tile: u64) -> Self {
        let ((column, row), rect) = (placement.corner, &placement.patch.rect);
        let (columns, rows) = (&rect.columns, &rect.rows);
        Self {
            first_parameter: placement.patch.parameters.start,
            corner: [column as i32, row as i32],
            limits: [
                columns.start - column,
                columns.end - column,
                rows.start - row,
                rows.end - row,
            ]
            .map(|it| it as u16),
            piece: placement.piece as u32,
            regions: placement.regions() as u32,
            first_tile: first_tile as u32,
            unused: 0,
        }
    }
}

/// The size of `Slot` in regions.cl, which only the device reads and writes.
pub const SLOT_WORDS: usize = 12;

/// The blocks of steps that a kernel can take or leave. Some of them sum to any count up to 35.
const BLOCKS: [usize; 6] = [16, 8, 4, 4, 2, 1];
const SLOTS: usize = 35;

/// `Ladder` in powmod.cl.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct LadderTable {
    start: u32,
    is_long: u32,
    blocks: u32,
    target: i32,
    doubles: [u32; SLOTS],
    unused: u32,
    scales: [f64; SLOTS],
    rounders: [f64; SLOTS],
}

impl LadderTable {
    pub fn new(ladder: Ladder, is_paired: bool, target: i32) -> Self {
        let (start, is_long) = (ladder.start, ladder.is_long.into());
        let mut table = Self { start, is_long, target, ..Self::zeroed() };
        // The last step is the kernel's own.
        let (mut doublings, mut left, mut first) =
            (ladder.doublings(), ladder.steps as usize - 1, 0);
        for (block, size) in BLOCKS.into_iter().enumerate() {
            if size <= left {
                table.blocks |= 1 << block;
                for (slot, doubles) in (first..first + size).zip(&mut doublings) {
                    let owed = if is_paired && slot % 2 == 1 { table.doubles[slot - 1] } else { 0 };
                    table.doubles[slot] = 2 * owed + doubles;
                    table.scales[slot] = 2f64.powi(doubles as i32 - 32);
                    table.rounders[slot] = 1.5 * 2f64.powi(52 + 32 - doubles as i32);
                }
                left -= size;
            }
            first += size;
        }
        assert_eq!(left, 0, "an exponent below 2^40 takes at most 36 steps");
        table
    }
}
