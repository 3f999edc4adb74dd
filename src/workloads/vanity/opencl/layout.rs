//! The types of kernels/vanity/, byte for byte.

use bytemuck::{Pod, Zeroable};
use k256::AffinePoint;
use k256::elliptic_curve::point::AffineCoordinates;

use crate::scheduler::Watch;
use crate::workloads::vanity::ethereum::Address;
use crate::workloads::vanity::goal::{self, Bits, LONGEST_INFIX, MOST_ALTERNATIVES, Ranges, Score};
use crate::workloads::vanity::hash_chain::{Message, digest_lanes};
use crate::workloads::vanity::job::VanityJob;

/// Least word first.
pub type Coordinate = [u32; 8];

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Point {
    pub x: Coordinate,
    y: Coordinate,
}

impl From<&AffinePoint> for Point {
    fn from(point: &AffinePoint) -> Self {
        let [x, y] = [point.x(), point.y()].map(|bytes| {
            let mut words = bytemuck::cast::<[u8; 32], Coordinate>(bytes.into()).map(u32::from_be);
            words.reverse();
            words
        });
        Self { x, y }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct PointRow {
    pub centre: Point,
    pub first: u32,
    pub count: u32,
    pub padding: [u32; 2],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct SaltRow {
    pub message: [u64; Message::LANES],
    pub first: u32,
    pub count: u32,
}

/// A mask and a value.
type BitWords = [[u32; 5]; 2];

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Infix {
    no_room: [u32; 5],
    length: u32,
    digits: [u32; LONGEST_INFIX],
}

impl From<&goal::Infix> for Infix {
    fn from(infix: &goal::Infix) -> Self {
        let mut digits = infix.digits().map(|digit| 0x1111_1111 * u32::from(digit));
        Self {
            no_room: words(infix.no_room()),
            length: digits.len() as u32,
            digits: std::array::from_fn(|_| digits.next().unwrap_or(0)),
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Parameters {
    round_constants: [u64; 24],
    create2_message: [u64; 11],
    create_message: [u64; 4],
    filter: [[u64; 3]; 2],
    near_miss: BitWords,
    compared: BitWords,
    score: u32,
    bar: u32,
    digits: [u32; 2],
    zero_bytes: u32,
    or_leading: u32,
    bucket_bits: u32,
    pattern_count: u32,
    infix_count: u32,
    padding: u32,
    patterns: [[BitWords; 2]; MOST_ALTERNATIVES],
    infixes: [Infix; MOST_ALTERNATIVES],
}

impl Parameters {
    pub fn new(job: &VanityJob, watch: &Watch) -> Self {
        let (goal, filter) = (&job.inputs.goal, job.filter(watch));
        let conditions = goal.conditions();
        let mut parameters = Self {
            round_constants: round_constants(),
            create2_message: first_lanes(job.chain.create2),
            create_message: first_lanes(job.chain.create),
            filter: [filter.mask(), filter.value()].map(digest_lanes),
            near_miss: bit_words(job.near_miss(watch)),
            zero_bytes: conditions.zero_bytes,
            or_leading: conditions.or_leading.unwrap_or(u32::MAX),
            bucket_bits: goal.ranges().map_or(0, |ranges| ranges.bucket_bits()),
            pattern_count: conditions.patterns.len() as u32,
            infix_count: conditions.infixes.len() as u32,
            ..Self::zeroed()
        };
        for (to, pattern) in parameters.patterns.iter_mut().zip(&conditions.patterns) {
            *to = [pattern.bits, pattern.case].map(bit_words);
        }
        for (to, infix) in parameters.infixes.iter_mut().zip(&conditions.infixes) {
            *to = infix.into();
        }
        if let Some(scoring) = goal.scoring() {
            parameters.set_score(scoring.mode, goal.least_score(watch.bar as u32));
        }
        parameters
    }

    /// The numbers are those of the kernels' `enum Score`.
    fn set_score(&mut self, mode: Score, bar: u32) {
        (self.score, self.bar) = match mode {
            Score::Digits(..) => (1, bar),
            Score::LeadingDigits(..) => (2, bar),
            Score::Matching(bits) => (3, bar + self.compare_bytes(bits)),
            Score::ZeroBytes => (3, bar + self.compare_bytes(Bits::leading(40, 0))),
            Score::LeadingZeroBytes => (4, bar),
            Score::Mirror => (5, bar),
            Score::LeadingDoubles => (6, bar),
            Score::UniswapV4 => (7, bar),
        };
        if let Score::Digits(least, greatest) | Score::LeadingDigits(least, greatest) = mode {
            self.digits = [least.into(), greatest.into()];
        }
    }

    /// Returns how many bytes have no fixed digit; the kernel counts those as agreeing.
    fn compare_bytes(&mut self, bits: Bits) -> u32 {
        self.compared = bit_words(bits);
        Score::ZeroBytes.of(bits.mask())
    }
}

/// The table of kernels/vanity/ranges.h.
pub fn range_table(ranges: &Ranges) -> Vec<u32> {
    let ends = ranges.list().iter().flat_map(|range| [*range.start(), *range.end()]);
    let ends = ends.flat_map(|end| words(Address::from_number(end)));
    ranges.buckets().as_flattened().iter().chain(ranges.touched()).copied().chain(ends).collect()
}

/// FIPS 202, algorithms 5 and 6, rotated for the drift of kernels/vanity/keccak.h.
fn round_constants() -> [u64; 24] {
    const DRIFT: u32 = 2;
    let mut register = 1u8;
    let mut next_bit = || {
        let bit = register & 1;
        register = register << 1 ^ if register >= 0x80 { 0x71 } else { 0 };
        u64::from(bit)
    };
    std::array::from_fn(|round| {
        let constant: u64 = (0..7).fold(0, |constant, j| constant | next_bit() << ((1 << j) - 1));
        constant.rotate_right(DRIFT * ((round as u32 + 1) % 24))
    })
}

fn first_lanes<const N: usize>(block: Option<Message>) -> [u64; N] {
    let lanes = block.map(|block| block.lanes(&[])).unwrap_or_default();
    std::array::from_fn(|i| lanes[i])
}

fn bit_words(bits: Bits) -> BitWords {
    [bits.mask(), bits.value()].map(words)
}

/// An address as the kernels hold it.
pub fn words(address: Address) -> [u32; 5] {
    bytemuck::cast::<_, [u32; 5]>(address.0).map(u32::from_be)
}
