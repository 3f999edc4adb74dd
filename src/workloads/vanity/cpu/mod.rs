//! The built-in CPU device: rows of points with batched inversion, or salts, into a SIMD Keccak.

pub(super) mod field;
mod keccak_batcher;

use std::ops::Range;
use std::sync::LazyLock;

use field::Field;
use k256::elliptic_curve::point::AffineCoordinates;
use k256::{AffinePoint, ProjectivePoint};
use keccak::{Backend, BackendClosure, Keccak};
use keccak_batcher::KeccakBatcher;

use super::ethereum::Word;
use super::hash_chain::Block;
use super::job::VanityJob;
use super::rows::{self, Row};
use super::target::Target;
use crate::scheduler::{HostEngine, Job, Watch};

/// Pairs of points that share an inversion, which then takes about 1% of their time.
const WIDTH: usize = 256;

/// Candidates that a thread takes at a time: whole rows, and some milliseconds of work.
const CHUNK: u64 = 2 * WIDTH as u64 * 6 * 12;

static STEPS: LazyLock<Vec<[Field; 2]>> =
    LazyLock::new(|| rows::steps(0..WIDTH).iter().map(coordinates).collect());

/// The cube root of 1 that takes x to that of the next image.
static BETA: LazyLock<Field> = LazyLock::new(|| {
    let [x, _] = coordinates(&AffinePoint::GENERATOR);
    let [next, _] = coordinates(&ProjectivePoint::GENERATOR.endomorphism().to_affine());
    next * x.inverse().expect("G's x is not zero")
});

pub fn engine() -> HostEngine {
    HostEngine::new(CHUNK, |batch, span| {
        let job: &VanityJob = batch.job.expect();
        let found = search(job, &batch.watch, job.places(span));
        found.into_iter().map(|place| job.candidate(place).index).collect()
    })
}

/// The places among these that are to be reported.
pub fn search(job: &VanityJob, watch: &Watch, places: Range<u128>) -> Vec<u128> {
    let mut found = Vec::new();
    Keccak::new().with_backend(Search { job, watch, places, found: &mut found });
    found
}

struct Search<'a> {
    job: &'a VanityJob,
    watch: &'a Watch,
    places: Range<u128>,
    found: &'a mut Vec<u128>,
}

impl BackendClosure for Search<'_> {
    fn call_once<B: Backend>(self) {
        let Self { job, watch, places, found } = self;
        let mut batcher = KeccakBatcher::<B>::new(job, watch);
        match (&job.inputs.target, &job.chain.salted) {
            (Target::Keys(keys), _) => {
                for row in rows::cover(job, keys.public_key, places, WIDTH as u64) {
                    if try_row(&mut batcher, &row, job.inputs.target.images() as u32).is_none() {
                        let is_sought =
                            |&place: &u128| job.examine(job.candidate(place), watch).is_due();
                        found.extend(row.places().filter(is_sought));
                    }
                }
            }
            (_, salted) => {
                try_salts(&mut batcher, job, &salted.expect("salts have a message"), places)
            }
        }
        found.extend(batcher.finish());
    }
}

/// Makes the message anew only when the salt's last byte wraps.
fn try_salts<B: Backend>(
    batcher: &mut KeccakBatcher<B>,
    job: &VanityJob,
    block: &Block,
    mut places: Range<u128>,
) {
    let last = block.gap + 31;
    while !places.is_empty() {
        let salt = Word::from(job.number_at(places.start).0).0;
        let mut message = block.lanes(&salt);
        for place in places.by_ref().take(256 - usize::from(salt[31])) {
            batcher.push(place, &message);
            message[last / 8] = message[last / 8].wrapping_add(1 << (8 * (last % 8)));
        }
    }
}

/// Does nothing and gives `None` if the row meets the point at infinity.
fn try_row<B: Backend>(batcher: &mut KeccakBatcher<B>, row: &Row, images: u32) -> Option<()> {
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
fn push_point<B: Backend>(
    batcher: &mut KeccakBatcher<B>,
    row: &Row,
    candidate: u32,
    x: [u64; 4],
    y: [u64; 4],
) {
    if row.wanted.contains(&candidate) {
        batcher.push(
            row.origin + u128::from(candidate),
            &[x[0], x[1], x[2], x[3], y[0], y[1], y[2], y[3], 1],
        );
    }
}

fn coordinates(point: &AffinePoint) -> [Field; 2] {
    [point.x(), point.y()].map(Field::from_bytes)
}
