//! Lays a batch out in windows of tiles, and finds a report's candidate again.

use super::super::classes::CLASSES;
use super::super::{FactorJob, primes};
use super::arguments::{Piece, Window};
use crate::scheduler::Span;
use crate::store::Candidate;

/// The sizes that a program was built with.
#[derive(Clone, Copy)]
pub struct Geometry {
    /// Candidates in a tile, and tiles in a window.
    pub tile: u64,
    pub tiles: u64,
    pub group: u64,
    /// Primes below this are near.
    pub near_limit: u64,
}

impl Geometry {
    /// Phases of near primes that a window may need; 16 MiB.
    pub const ROWS: usize = 1 << 22;

    /// The kernels index a window below 2^28, and their phases stay exact for 4,000 tiles.
    pub fn most_tiles(tile: u64) -> u64 {
        ((1 << 28) / tile).min(4000)
    }

    pub fn window(self) -> u64 {
        self.tile * self.tiles
    }

    /// How many of the primes are near.
    pub fn far_skip(self, primes: &[u32]) -> u32 {
        whole_turns(primes::count_below(primes, self.near_limit.into()) as u32)
    }

    /// A lone short piece is sieved this deep, so that the start-up check meets far primes too.
    pub fn shallowest(self) -> u64 {
        2 * self.near_limit
    }
}

/// A lane takes near primes 4 at a time, and a warp 128.
fn whole_turns(count: u32) -> u32 {
    count - count % if count < 128 { 4 } else { 128 }
}

/// How deep the device sieves each piece.
pub struct Depth<'a> {
    pub primes: &'a [u32],
    pub greatest: u64,
    /// The last prime worth locating in a piece, as a multiple of its length.
    pub reach: f64,
}

/// A batch as the kernel sees it.
pub struct Layout {
    pub pieces: Vec<Piece>,
    pub windows: Vec<Window>,
    /// For each piece, its first span and how many of that span's candidates come before it.
    starts: Vec<(usize, u64)>,
    spans: Vec<Span>,
}

impl Layout {
    /// With no `depth`, the pieces name no primes: the host sieves them.
    pub fn new(job: &FactorJob, spans: &[Span], geometry: Geometry, depth: Option<Depth>) -> Self {
        let mut layout = Self {
            pieces: Vec::new(),
            windows: Vec::new(),
            starts: Vec::new(),
            spans: spans.to_vec(),
        };
        let runs = runs(job, spans);
        let shallowest = geometry.shallowest() / runs.len() as u64;
        // Equal windows leave no stage of the pipeline with little to do beside a full one.
        let tiles: u64 = runs.iter().map(|(_, length)| length.div_ceil(geometry.tile)).sum();
        let window_tiles = tiles.div_ceil(tiles.div_ceil(geometry.tiles));
        let (mut window, mut rows, mut placed) = (Window::default(), 0, (0, 0));
        for (mut k, mut left) in runs {
            while left > 0 {
                let length = left.min((window_tiles - u64::from(window.tiles)) * geometry.tile);
                let q = job.number().candidate(k);
                let (near, far) = depth
                    .as_ref()
                    .map_or((0, 0), |depth| depth.counts(q, length, shallowest, geometry));
                if length == 0 || rows + near > Geometry::ROWS as u32 {
                    layout.windows.push(window);
                    let (first_piece, end_piece) = (window.end_piece, window.end_piece);
                    (window, rows) = (Window { first_piece, end_piece, ..Window::default() }, 0);
                    continue;
                }
                layout.starts.push(placed);
                layout.pieces.push(Piece {
                    q: [0, 32, 64].map(|shift| (q >> shift) as u32),
                    length: length as u32,
                    first_tile: window.tiles,
                    far_first: window.far_count,
                    far_end: window.far_count + far,
                    near_count: near,
                    first_row: rows,
                    ..Piece::default()
                });
                window.end_piece += 1;
                window.tiles += length.div_ceil(geometry.tile) as u32;
                window.far_count += far;
                (rows, placed, left) = (rows + near, layout.advance(placed, length), left - length);
                k = k.wrapping_add(length * CLASSES);
            }
        }
        layout.windows.push(window);
        layout
    }

    /// The candidate that a report of a piece and an index names, if it names one.
    pub fn candidate(&self, [piece, index]: [u32; 2]) -> Option<Candidate> {
        self.pieces.get(piece as usize).filter(|piece| index < piece.length)?;
        let (span, before) = self.advance(self.starts[piece as usize], index.into());
        let Span { unit, first, .. } = self.spans[span];
        Some(Candidate { unit, index: first + before })
    }

    /// The place that is `by` candidates after another.
    fn advance(&self, (mut span, before): (usize, u64), by: u64) -> (usize, u64) {
        let mut before = before + by;
        while let Some(passed) = self.spans.get(span).filter(|span| span.count <= before) {
            (span, before) = (span + 1, before - passed.count);
        }
        (span, before)
    }
}

impl Depth<'_> {
    /// The near and the far primes for a piece from q on.
    fn counts(&self, q: u128, length: u64, shallowest: u64, geometry: Geometry) -> (u32, u32) {
        // Only a piece that the host sieves has no near primes. A prime must not strike itself.
        let wanted =
            ((length as f64 * self.reach) as u64).max(shallowest).clamp(100, self.greatest);
        let limit = q.min(wanted.into());
        let (count, far_skip) =
            (primes::count_below(self.primes, limit) as u32, geometry.far_skip(self.primes));
        (whole_turns(count.min(far_skip)), count.saturating_sub(far_skip))
    }
}

/// The first k and the length of each unbroken row of a class, which may cross units.
fn runs(job: &FactorJob, spans: &[Span]) -> Vec<(u64, u64)> {
    let mut runs: Vec<(u64, u64)> = Vec::new();
    for span in spans {
        let k = job.classes().k(span.start());
        match runs.last_mut() {
            Some((first, length)) if first.checked_add(*length * CLASSES) == Some(k) => {
                *length += span.count
            }
            _ => runs.push((k, span.count)),
        }
    }
    runs
}
