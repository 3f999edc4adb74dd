//! The method of `kernels/factor/limbs.cl`, with its bounds, on many candidates side by side.
//! The loops over lanes compile to the widest SIMD that the processor is found to have.

use fearless_simd::{Level, dispatch};

use super::super::number::Number;
use super::check::{SLACK, is_near, negated_inverse};
use super::ladder::{Arithmetic, LIMB_BITS, Ladder};

const LANES: usize = 128;
const MASK: u64 = (1 << LIMB_BITS) - 1;

/// Limbs sit in 64-bit lanes, which is what the processor's 32-bit multiplication takes.
type Lanes = [u64; LANES];

/// The test of one number's candidates.
pub struct Test {
    arithmetic: Arithmetic,
    ladder: Ladder,
    target: u32,
    width: u32,
}

impl Test {
    /// For candidates from `least_q` up. Check words below `width` are near misses.
    pub fn new(arithmetic: Arithmetic, number: Number, least_q: u128, width: u32) -> Self {
        let ladder = arithmetic.ladder(number.exponent(), least_q);
        Self { arithmetic, ladder, target: number.target() as u32, width }
    }

    /// Tests `q_at(index)` for each clear bit of the bitmap, and returns the indices to report.
    pub fn reports(&self, bitmap: &[u32], q_at: impl Fn(u32) -> u128) -> Vec<u32> {
        dispatch!(Level::new(), _simd => match self.arithmetic {
            Arithmetic::Limbs { count: 3 } => self.test_all::<3>(bitmap, &q_at),
            Arithmetic::Limbs { count: 4 } => self.test_all::<4>(bitmap, &q_at),
            other => unreachable!("the CPU device has no {other:?}"),
        })
    }

    #[inline(always)]
    fn test_all<const LIMBS: usize>(
        &self,
        bitmap: &[u32],
        q_at: &impl Fn(u32) -> u128,
    ) -> Vec<u32> {
        let (mut reports, mut waiting, mut count) = (Vec::new(), [0; LANES + 64], 0);
        for (base, pair) in (0..).step_by(64).zip(bitmap.chunks(2)) {
            let mut alive = !(u64::from(pair[0]) | u64::from(*pair.get(1).unwrap_or(&!0)) << 32);
            while alive != 0 {
                waiting[count] = base + alive.trailing_zeros();
                (alive, count) = (alive & (alive - 1), count + 1);
            }
            if count >= LANES {
                self.test_lanes::<LIMBS>(&waiting[..LANES], q_at, &mut reports);
                waiting.copy_within(LANES.., 0);
                count -= LANES;
            }
        }
        if count > 0 {
            self.test_lanes::<LIMBS>(&waiting[..count], q_at, &mut reports);
        }
        reports
    }

    #[inline(always)]
    fn test_lanes<const LIMBS: usize>(
        &self,
        indices: &[u32],
        q_at: &impl Fn(u32) -> u128,
        reports: &mut Vec<u32>,
    ) {
        let (mut q, mut inverse) = ([[0; LANES]; LIMBS], [0; LANES]);
        for (lane, &index) in indices.iter().enumerate() {
            let candidate = q_at(index);
            for (limb, lanes) in q.iter_mut().enumerate() {
                lanes[lane] = (candidate >> (limb as u32 * LIMB_BITS)) as u64 & MASK;
            }
        }
        for (lane, inverse) in inverse.iter_mut().enumerate() {
            *inverse = negated_inverse(low_word(&q, lane)).into();
        }

        let (mut x, mut power) = ([[0; LANES]; LIMBS], [0; 7]);
        power[(self.ladder.start / LIMB_BITS) as usize] = 1 << (self.ladder.start % LIMB_BITS);
        for (lane, &inverse) in inverse.iter().enumerate() {
            reduce(power, &q, inverse, &mut x, lane);
        }
        for doubles in self.ladder.doublings() {
            match doubles {
                0 => square::<LIMBS, 0>(&mut x, &q, &inverse),
                _ => square::<LIMBS, 1>(&mut x, &q, &inverse),
            }
        }
        for (lane, &index) in indices.iter().enumerate() {
            let word =
                self.target.wrapping_sub(low_word(&x, lane)).wrapping_mul(inverse[lane] as u32);
            if is_near(word, self.width, SLACK) {
                reports.push(index);
            }
        }
    }
}

#[inline(always)]
fn low_word(limbs: &[Lanes], lane: usize) -> u32 {
    (limbs[0][lane] | limbs[1][lane] << LIMB_BITS) as u32
}

/// Sums wrap, here and below, because a check for overflow would prevent SIMD.
#[inline(always)]
fn mad(a: u64, b: u64, sum: u64) -> u64 {
    sum.wrapping_add(u64::from(a as u32) * u64::from(b as u32))
}

#[inline(always)]
fn square<const LIMBS: usize, const DOUBLES: u32>(
    x: &mut [Lanes; LIMBS],
    q: &[Lanes; LIMBS],
    inverse: &Lanes,
) {
    for lane in 0..LANES {
        let mut columns = [0; 7];
        for i in 0..LIMBS {
            for j in 0..LIMBS {
                if i <= j {
                    columns[i + j] =
                        mad(x[i][lane] << u32::from(i < j), x[j][lane] << DOUBLES, columns[i + j]);
                }
            }
        }
        reduce(columns, q, inverse[lane], x, lane);
    }
}

/// Sets one lane of `x` to the columns' value over the radix, modulo q.
#[inline(always)]
fn reduce<const LIMBS: usize>(
    mut columns: [u64; 7],
    q: &[Lanes; LIMBS],
    inverse: u64,
    x: &mut [Lanes; LIMBS],
    lane: usize,
) {
    for i in 0..LIMBS {
        let m = mad(columns[i], inverse, 0) & MASK;
        for j in 0..LIMBS {
            columns[i + j] = mad(m, q[j][lane], columns[i + j]);
        }
        columns[i + 1] = columns[i + 1].wrapping_add(columns[i] >> LIMB_BITS);
    }
    let mut carry = 0;
    for i in 0..LIMBS - 1 {
        let column = columns[LIMBS + i].wrapping_add(carry);
        (x[i][lane], carry) = (column & MASK, column >> LIMB_BITS);
    }
    x[LIMBS - 1][lane] = carry;
}
