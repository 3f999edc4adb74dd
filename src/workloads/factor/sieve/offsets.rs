//! Tables of the cells that sieve primes strike in a piece of a ring.
//!
//! A prime r with a root σ of −D divides the values on two sublattices, x ≡ ±σ y. Their shape is
//! the same in every region, which only shifts them. So a sieve finds one point of a sublattice,
//! its start, in a fixed parallelogram at the piece's corner, and adds stored offsets to it. The
//! table has the offsets that land on a wanted cell often enough to repay their strike.

use bytemuck::{Pod, Zeroable};
use num_modular::ModularUnaryOps;
use rayon::prelude::*;

use super::super::layout::annulus::Annulus;
use super::super::layout::forms::Form;
use super::locator::{Locator, remainder, whole_part};
use super::patterns::LEAST_OTHER_PRIME;
use super::primes;

/// A place in a tile is its column times 2^20, plus its bit in the tile, modulo 2^32.
pub const BIT_BITS: u32 = 20;

/// Lists in a round, one for each lane of a subgroup.
pub const LANES: usize = crate::device::SUBGROUP_SIZE as usize;

/// Offsets come in fours. A list has at most this many fours; a sublattice may have several lists.
const MOST_QUADS: usize = 16;

/// Starts that are tried to see how often an offset is wanted: a Fibonacci lattice.
const TRIALS: usize = 13;
const TRIAL_STEP: usize = 8;

/// The columns and the rows of those starts. NaN, which is never wanted, pads them to whole vectors.
type TrialStarts = [[f32; TRIALS.next_multiple_of(4)]; 2];

/// The cells whose value a prime divides: those with column ≡ first + slope · row.
#[derive(Clone, Copy, Debug)]
pub struct Sublattice {
    prime: u32,
    /// Gives `first` for the point in column 0 and row 0.
    locator: Locator,
    /// Two short vectors (column, row) that span it. Their signs make (prime, 0) a sum of both
    /// with no negative factor.
    basis: [[i64; 2]; 2],
}

impl Sublattice {
    /// Those of the primes below `depth` that no pattern has. The exponent divides no value.
    pub fn all(form: &Form, exponent: u64, depth: u64) -> Vec<Self> {
        let primes = primes::up_to(depth);
        let [first, end] =
            [LEAST_OTHER_PRIME.into(), depth].map(|it| primes::count_below(&primes, it.into()));
        let of_prime = |&prime: &u32| {
            let root = form.root(prime.into()).filter(|_| u64::from(prime) != exponent);
            let roots = root.into_iter().flat_map(|root| [root as i64, -(root as i64)]);
            roots.map(move |root| Self::new(form, exponent, prime, root))
        };
        shared(&primes[first.min(end)..end]).flat_map_iter(of_prime).collect()
    }

    fn new(form: &Form, exponent: u64, prime: u32, root: i64) -> Self {
        let r = i64::from(prime);
        let scale = (exponent * form.step_x as u64)
            .invm(&prime.into())
            .expect("it is another prime") as i64;
        let slope = (root * form.step_y - form.skew) * (scale * (exponent as i64 % r) % r) % r;
        // Gauss's reduction, by the lengths in which the ring is round.
        let dot = |a: [i64; 2], b: [i64; 2]| {
            let (a, b) = (form.offset(a[0], a[1]), form.offset(b[0], b[1]));
            a.0 * b.0 + form.d * a.1 * b.1
        };
        let (mut u, mut v) = ([slope, 1], [r, 0]);
        loop {
            let times = (2 * dot(u, v) + dot(u, u)).div_euclid(2 * dot(u, u));
            v = [v[0] - times * u[0], v[1] - times * u[1]];
            if dot(v, v) >= dot(u, u) {
                break;
            }
            (u, v) = (v, u);
        }
        // (r, 0) is ±(v[1] u − u[1] v), with the sign of the determinant.
        let sign = (u[0] * v[1] - u[1] * v[0]).signum();
        let signed =
            |vector: [i64; 2], factor: i64| vector.map(|it| if factor < 0 { -it } else { it });
        let basis = [signed(u, sign * v[1]), signed(v, -sign * u[1])];
        Self { prime, locator: Locator::new(r, -scale, root * scale), basis }
    }

    /// The factors of the two basis vectors in (prime, 0).
    fn factors(&self) -> [i64; 2] {
        [self.basis[1][1].abs(), self.basis[0][1].abs()]
    }

    /// The least and greatest column (axis 0) or row (axis 1) of a start. A phase is off by less
    /// than 1 / 2r, which can take a start that little outside the basis's parallelogram.
    fn reach(&self, axis: usize) -> [i64; 2] {
        let ([u, v], [a, b]) = (self.basis.map(|vector| vector[axis]), self.factors());
        let slack = (a * u.abs() + b * v.abs()) / (2 * i64::from(self.prime));
        [u.min(0) + v.min(0) - slack, u.max(0) + v.max(0) + slack]
    }
}

/// A parallel iterator, which stays on this thread if that is one of the pool's. The CPU device
/// builds tables under a lock, and a thread that stole its other work would wait for itself.
fn shared<T: Sync>(items: &[T]) -> impl IndexedParallelIterator<Item = &T> {
    let is_in_pool = rayon::current_thread_index().is_some();
    // The least primes take most of the time, so the parts must be short.
    let part = if is_in_pool { usize::MAX } else { 16 };
    items.par_iter().with_min_len(part).with_max_len(part)
}

/// `ListHead` in lattice.cl: what finds the start for one list of offsets.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct ListHead {
    locator: Locator,
    pub prime: u32,
    /// [`Sublattice::factors`].
    factors: [u16; 2],
    /// The basis, negated, as places.
    back: [u32; 2],
}

impl ListHead {
    /// The start's place, in the piece whose corner is this point.
    #[inline]
    pub fn start(&self, corner: (i64, i64)) -> u32 {
        let phase = self.locator.phase(corner);
        let first = remainder(phase, self.prime).wrapping_mul((1 << BIT_BITS) + 1);
        let back = |n: usize| whole_part(phase, self.factors[n].into()).wrapping_mul(self.back[n]);
        first.wrapping_add(back(0)).wrapping_add(back(1))
    }
}

/// `Round` in lattice.cl: [`LANES`] lists of the same length, whose quads are interleaved.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Round {
    pub first_quad: u32,
    /// A list's first quads, an even number, land within the piece from any start.
    pub inside: u16,
    /// The others must be checked.
    pub checked: u16,
}

/// What a piece's table is made for.
pub struct PieceShape<'a> {
    pub width: i64,
    pub height: i64,
    /// Bits in a row of the tile, which may hold several pieces side by side.
    pub stride: i64,
    /// Where the wanted cells are, and the piece's corner in the ring; or else all are wanted.
    pub within: Option<(&'a Form, &'a Annulus, (i64, i64))>,
    /// How often an offset must strike a wanted cell.
    pub least_chance: f64,
}

/// One sublattice's offsets in a piece, or some of them.
struct List {
    head: ListHead,
    quads: Vec<[u32; 4]>,
    inside: usize,
}

/// An offset, and from how many of the trial starts it is wanted.
struct Offset {
    place: u32,
    hits: u8,
    is_inside: bool,
}

impl PieceShape<'_> {
    fn place(&self, [column, row]: [i64; 2]) -> u32 {
        ((column << BIT_BITS) + column + row * self.stride) as u32
    }

    /// Counts the wanted ones among some cells. It guides the table's choice, and need not be exact.
    fn counter(&self) -> impl Fn(&TrialStarts, [f32; 2]) -> u8 {
        let (width, height) = (self.width as f32 - 0.5, self.height as f32 - 0.5);
        let ([step_x, skew, step_y], [x0, y0], [inner, outer]) = match self.within {
            None => ([0.0; 3], [0.0; 2], [0.0, 1.0]),
            Some((form, annulus, (column, row))) => {
                let (scale, (x, y)) = ((form.d as f32).sqrt(), form.offset(column, row));
                let steps = [form.step_x as f32, form.skew as f32, scale * form.step_y as f32];
                let middle = [x as f32 + steps[0] / 2.0, scale * y as f32 + steps[2] / 2.0];
                (steps, middle, annulus.squared_radii())
            }
        };
        move |starts, offset| {
            let is_wanted = |trial: usize| {
                let (column, row) = (starts[0][trial] + offset[0], starts[1][trial] + offset[1]);
                let (x, y) = (x0 + step_x * column + skew * row, y0 + step_y * row);
                let in_piece = (column > -0.5) & (column < width) & (row > -0.5) & (row < height);
                u32::from(in_piece & (x * x + y * y >= inner) & (x * x + y * y < outer))
            };
            (0..starts[0].len()).map(is_wanted).sum::<u32>() as u8
        }
    }

    /// Every offset that is ever wanted, and whose check cannot be fooled by a wrapped place.
    fn offsets(&self, sublattice: &Sublattice) -> Vec<Offset> {
        let ([u, v], count) = (sublattice.basis, self.counter());
        let ([left, right], [low, high]) = (sublattice.reach(0), sublattice.reach(1));
        let starts = [0, 1].map(|axis| {
            let along = |steps: usize| ((steps % TRIALS) as f32 + 0.5) / TRIALS as f32;
            std::array::from_fn(|n| match n < TRIALS {
                true => along(n) * u[axis] as f32 + along(n * TRIAL_STEP) * v[axis] as f32,
                false => f32::NAN,
            })
        });
        // The offsets that can reach the piece lie between its corners' coordinates in the basis.
        let determinant = u[0] * v[1] - u[1] * v[0];
        let multiples = |other: [i64; 2], sign: i64| {
            let corners = [(0, 0), (self.width, 0), (0, self.height), (self.width, self.height)];
            let ends = corners
                .map(|(column, row)| (column * other[1] - row * other[0]) * sign / determinant);
            ends.into_iter().fold(0, i64::min) - 1..=ends.into_iter().fold(0, i64::max)
        };
        let (columns, size) = (1 << (32 - BIT_BITS), self.stride * self.height);
        let mut offsets = Vec::new();
        for (a, b) in multiples(v, 1).flat_map(|a| multiples(u, -1).map(move |b| (a, b))) {
            let (column, row) = (a * u[0] + b * v[0], a * u[1] + b * v[1]);
            let (left, right, low, high) = (column + left, column + right, row + low, row + high);
            if right < 0 || left >= self.width || high < 0 || low >= self.height {
                continue;
            }
            let hits = count(&starts, [column as f32, row as f32]);
            let cannot_wrap = left >= self.width - columns
                && right < columns
                && low * self.stride + left >= size - (1 << BIT_BITS)
                && (high + 1) * self.stride + right < 1 << BIT_BITS;
            if hits > 0 && cannot_wrap {
                let is_inside = left >= 0 && right < self.width && low >= 0 && high < self.height;
                offsets.push(Offset { place: self.place([column, row]), hits, is_inside });
            }
        }
        offsets
    }

    /// The offsets that are worth their strike, in lists of about equal length.
    fn lists(&self, sublattice: &Sublattice) -> Vec<List> {
        let mut offsets = self.offsets(sublattice);
        offsets.sort_by_key(|offset| std::cmp::Reverse(offset.hits));
        let least_hits = self.least_chance * (4 * TRIALS) as f64;
        let is_worthy =
            |quad: &&[Offset]| f64::from(quad.iter().map(|it| it.hits).sum::<u8>()) >= least_hits;
        let quads = offsets.chunks(4).take_while(is_worthy).count();
        offsets.truncate(4 * quads);
        offsets.sort_by_key(|offset| !offset.is_inside);
        let head = ListHead {
            locator: sublattice.locator,
            prime: sublattice.prime,
            factors: sublattice.factors().map(|factor| factor as u16),
            back: sublattice.basis.map(|vector| self.place(vector).wrapping_neg()),
        };
        let list = |offsets: &[Offset]| {
            // A short quad strikes its last cell again.
            let quad = |four: &[Offset]| [0, 1, 2, 3].map(|n| four[n.min(four.len() - 1)].place);
            let inside = offsets.partition_point(|offset| offset.is_inside) / 4;
            List { head, quads: offsets.chunks(4).map(quad).collect(), inside }
        };
        let each = quads.div_ceil(quads.div_ceil(MOST_QUADS).max(1));
        let each = if quads > MOST_QUADS { each.next_multiple_of(2) } else { each.max(1) };
        offsets.chunks(4 * each).map(list).collect()
    }
}

/// The offsets for all pieces of a ring.
#[derive(Default)]
pub struct OffsetTable {
    pub rounds: Vec<Round>,
    /// [`LANES`] for each round.
    pub heads: Vec<ListHead>,
    pub quads: Vec<[u32; 4]>,
}

impl OffsetTable {
    /// Appends a piece's rounds, the longest first.
    pub fn add(&mut self, shape: &PieceShape, sublattices: &[Sublattice]) {
        let mut lists: Vec<_> = shared(sublattices).flat_map_iter(|it| shape.lists(it)).collect();
        lists.sort_by_key(|list| std::cmp::Reverse((list.quads.len(), list.inside / 2)));
        for round in lists.chunks(LANES) {
            // Lanes that run out of lists, and lists that run out of quads, repeat their last.
            let lanes = || (0..LANES).map(|lane| &round[lane.min(round.len() - 1)]);
            let length = round[0].quads.len();
            let inside = round.iter().map(|list| list.inside / 2 * 2).min().unwrap_or(0);
            let (first_quad, checked) = (self.quads.len() as u32, (length - inside) as u16);
            self.rounds.push(Round { first_quad, inside: inside as u16, checked });
            self.heads.extend(lanes().map(|list| list.head));
            for n in 0..length {
                self.quads.extend(lanes().map(|list| list.quads[n.min(list.quads.len() - 1)]));
            }
        }
    }
}
