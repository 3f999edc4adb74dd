//! The walk through rows of curve points, with one inversion for each row.

use std::ops::Range;
use std::sync::LazyLock;

use k256::elliptic_curve::point::AffineCoordinates;
use k256::{AffinePoint, ProjectivePoint};

use super::field::Field;
use crate::scheduler::{Job, Watch};
use crate::workloads::vanity::job::VanityJob;
use crate::workloads::vanity::rows::{self, Row};
use crate::workloads::vanity::target::PublicKey;

/// Pairs of points that share an inversion, which then takes about 1% of their time.
pub const WIDTH: usize = 256;

static STEPS: LazyLock<Vec<[Field; 2]>> =
    LazyLock::new(|| rows::steps(0..WIDTH).iter().map(coordinates).collect());

/// The cube root of 1 that takes x to that of the next image.
static BETA: LazyLock<Field> = LazyLock::new(|| {
    let [x, _] = coordinates(&AffinePoint::GENERATOR);
    let [next, _] = coordinates(&ProjectivePoint::GENERATOR.endomorphism().to_affine());
    next * x.inverse().expect("G's x is not zero")
});

/// Hashes public keys.
pub trait PointBatcher {
    /// Adds the candidate at a place. The coordinates are as [`Field::lanes`] gives them.
    fn push_point(&mut self, place: u128, x: [u64; 4], y: [u64; 4]);
}

/// Gives the batcher the public keys at these places. It leaves out any row that the additions
/// cannot do, and returns the places in those that the host's reference would report.
pub fn try_points(
    batcher: &mut impl PointBatcher,
    job: &VanityJob,
    watch: &Watch,
    public_key: PublicKey,
    places: Range<u128>,
) -> Vec<u128> {
    let is_due = |&place: &u128| job.examine(job.candidate(place), watch).is_due();
    let rows = rows::cover(job, public_key, places, WIDTH as u64).into_iter();
    let failed =
        rows.filter(|row| try_row(batcher, row, job.inputs.target.images() as u32).is_none());
    failed.flat_map(|row| row.places()).filter(is_due).collect()
}

/// Does nothing and gives `None` if the row meets the point at infinity.
fn try_row(batcher: &mut impl PointBatcher, row: &Row, images: u32) -> Option<()> {
    let [x0, y0] = (row.centre != AffinePoint::IDENTITY).then(|| coordinates(&row.centre))?;
    let (mut dx_inverses, mut running, beta) = ([Field::ONE; WIDTH], Field::ONE, *BETA);
    for (product, &[x1, _]) in dx_inverses.iter_mut().zip(&*STEPS) {
        (*product, running) = (running, running * (x0 - x1));
    }
    running = running.inverse()?;
    for (product, &[x1, _]) in dx_inverses.iter_mut().zip(&*STEPS).rev() {
        (*product, running) = (running * *product, running * (x0 - x1));
    }
    for (t, (&[x1, y1], dx_inverse)) in (0..).zip(STEPS.iter().zip(dx_inverses)) {
        // The two sides go step by step together, as each step waits for the one before.
        let slopes = [(y0 - y1) * dx_inverse, (y0 - (Field::ZERO - y1)) * dx_inverse];
        let xs = [slopes[0] * slopes[0] - x0 - x1, slopes[1] * slopes[1] - x0 - x1];
        let ys = [slopes[0] * (x0 - xs[0]) - y0, slopes[1] * (x0 - xs[1]) - y0];
        for (side, point) in [WIDTH as u32 + t, WIDTH as u32 - 1 - t].into_iter().enumerate() {
            let (x, y, first) = (xs[side], ys[side], point * images);
            if images == 1 {
                push_point(batcher, row, first, x.lanes(), y.lanes());
                continue;
            }
            // 1 + beta + beta^2 = 0.
            let (beta_x, y, minus_y) = (x * beta, y.lanes(), (Field::ZERO - y).lanes());
            for (image, x) in [(0, x), (2, beta_x), (4, Field::ZERO - x - beta_x)] {
                push_point(batcher, row, first + image, x.lanes(), y);
                push_point(batcher, row, first + image + 1, x.lanes(), minus_y);
            }
        }
    }
    Some(())
}

#[inline(always)]
fn push_point(
    batcher: &mut impl PointBatcher,
    row: &Row,
    candidate: u32,
    x: [u64; 4],
    y: [u64; 4],
) {
    if row.wanted.contains(&candidate) {
        batcher.push_point(row.origin + u128::from(candidate), x, y);
    }
}

fn coordinates(point: &AffinePoint) -> [Field; 2] {
    [point.x(), point.y()].map(Field::from_bytes)
}
