//! Cuts a batch into progressions, packs those into segments, and finds a report's candidate again.
//!
//! A progression is some consecutive candidates of one class. A tile is the part of one that a group
//! sieves in local memory, and a segment is the tiles that one launch works on.

use super::super::job::FactorJob;
use super::super::layout::classes::class_step;
use super::super::sieve::primes;
use super::arguments::{Progression, Segment};
use crate::scheduler::Span;
use crate::store::Candidate;

/// The sizes that a program was built with.
#[derive(Clone, Copy)]
pub struct Geometry {
    /// Candidates in a tile, and tiles in a segment.
    pub tile: u64,
    pub tiles: u64,
    pub group: u64,
    /// Primes below this are near.
    pub near_limit: u64,
}

impl Geometry {
    /// Phases of near primes that a segment may need; 16 MiB.
    pub const MOST_PHASES: usize = 1 << 22;

    /// The kernels index a segment below 2^28, and their phases stay exact for 4,000 tiles.
    pub fn most_tiles(tile: u64) -> u64 {
        ((1 << 28) / tile).min(4000)
    }

    pub fn segment(self) -> u64 {
        self.tile * self.tiles
    }

    /// How many of the primes are near.
    pub fn near_count_of(self, primes: &[u32]) -> u32 {
        whole_rounds(primes::count_below(primes, self.near_limit.into()) as u32)
    }

    /// A batch of one short progression is sieved this deep, so that the start-up check uses far
    /// primes too.
    pub fn shallowest(self) -> u64 {
        2 * self.near_limit
    }
}

/// Rounds a count of near primes down: a lane takes them 4 at a time, and a subgroup 128.
fn whole_rounds(count: u32) -> u32 {
    count - count % if count < 128 { 4 } else { 128 }
}

/// How deep the device sieves each progression.
pub struct Depth<'a> {
    pub primes: &'a [u32],
    pub greatest: u64,
    /// The greatest prime worth locating in a progression, as a multiple of its length.
    pub per_candidate: f64,
}

/// A batch's candidates that are listed by k, as the kernel sees them.
#[derive(Default)]
pub struct SegmentPlan {
    pub progressions: Vec<Progression>,
    pub segments: Vec<Segment>,
    /// For each progression, its first span and how many of that span's candidates come before it.
    starts: Vec<(usize, u64)>,
    spans: Vec<Span>,
}

impl SegmentPlan {
    /// With no `depth`, the progressions name no primes: the host sieves them.
    pub fn new(job: &FactorJob, spans: &[Span], geometry: Geometry, depth: Option<Depth>) -> Self {
        let mut plan = Self { spans: spans.to_vec(), ..Self::default() };
        let (runs, step) = (runs(job, spans), u128::from(class_step(job.number())));
        let shallowest = geometry.shallowest() / runs.len() as u64;
        // Equal segments leave no stage of the pipeline with little to do beside a full one.
        let tiles: u64 = runs.iter().map(|(_, length)| length.div_ceil(geometry.tile)).sum();
        let segment_tiles = tiles.div_ceil(tiles.div_ceil(geometry.tiles));
        let (mut segment, mut phases, mut placed) = (Segment::default(), 0, (0, 0));
        for (mut q, mut left) in runs {
            while left > 0 {
                let length = left.min((segment_tiles - u64::from(segment.tiles)) * geometry.tile);
                let (near, far) = depth
                    .as_ref()
                    .map_or((0, 0), |depth| depth.counts(q, length, shallowest, geometry));
                if length == 0 || phases + near > Geometry::MOST_PHASES as u32 {
                    plan.segments.push(segment);
                    let (first_progression, end_progression) =
                        (segment.end_progression, segment.end_progression);
                    (segment, phases) =
                        (Segment { first_progression, end_progression, ..Segment::default() }, 0);
                    continue;
                }
                plan.starts.push(placed);
                plan.progressions.push(Progression {
                    q: [0, 32, 64].map(|shift| (q >> shift) as u32),
                    length: length as u32,
                    first_tile: segment.tiles,
                    far_first: segment.far_count,
                    far_end: segment.far_count + far,
                    near_count: near,
                    first_phase: phases,
                    ..Progression::default()
                });
                segment.end_progression += 1;
                segment.tiles += length.div_ceil(geometry.tile) as u32;
                segment.far_count += far;
                (phases, placed, left) =
                    (phases + near, plan.advance(placed, length), left - length);
                q += u128::from(length) * step;
            }
        }
        plan.segments.push(segment);
        plan
    }

    /// The candidate that a report of a progression and an index names, if it names one.
    pub fn candidate(&self, [progression, index]: [u32; 2]) -> Option<Candidate> {
        self.progressions
            .get(progression as usize)
            .filter(|progression| index < progression.length)?;
        let (span, before) = self.advance(self.starts[progression as usize], index.into());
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
    /// The near and the far primes for a progression from q on.
    fn counts(&self, q: u128, length: u64, shallowest: u64, geometry: Geometry) -> (u32, u32) {
        // Only a progression that the host sieves has no near primes. A prime must not strike itself.
        let wanted =
            ((length as f64 * self.per_candidate) as u64).max(shallowest).clamp(100, self.greatest);
        let limit = q.min(wanted.into());
        let (count, near) =
            (primes::count_below(self.primes, limit) as u32, geometry.near_count_of(self.primes));
        (whole_rounds(count.min(near)), count.saturating_sub(near))
    }
}

/// The first q and the length of each run of consecutive candidates of a class, across units.
fn runs(job: &FactorJob, spans: &[Span]) -> Vec<(u128, u64)> {
    let (mut runs, step) = (Vec::<(u128, u64)>::new(), u128::from(class_step(job.number())));
    for span in spans {
        let q = job.q(span.start());
        match runs.last_mut() {
            Some((first, length)) if *first + u128::from(*length) * step == q => {
                *length += span.count
            }
            _ => runs.push((q, span.count)),
        }
    }
    runs
}
