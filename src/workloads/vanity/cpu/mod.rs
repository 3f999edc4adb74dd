//! The built-in CPU device: curve points or salts go into batches, which SIMD code hashes.

pub mod field;
mod hash160;
mod hash160_batcher;
mod keccak_batcher;
mod points;

use std::ops::Range;

use hash160_batcher::Hash160Batcher;
use keccak::{Backend, BackendClosure, Keccak};
use keccak_batcher::KeccakBatcher;
use points::{WIDTH, try_points};

use super::ethereum::Word;
use super::hash_chain::Message;
use super::job::VanityJob;
use super::target::Target;
use crate::scheduler::{HostEngine, Watch};

/// Candidates that a thread takes at a time: whole rows, and some milliseconds of work.
const CHUNK: u64 = 2 * WIDTH as u64 * 6 * 12;

pub fn engine() -> HostEngine {
    HostEngine::new(CHUNK, |batch, span| {
        let job: &VanityJob = batch.job.expect();
        let found = search(job, &batch.watch, job.places(span));
        found.into_iter().map(|place| job.candidate(place).index).collect()
    })
}

/// The places among these that are to be reported.
pub fn search(job: &VanityJob, watch: &Watch, places: Range<u128>) -> Vec<u128> {
    if let (Target::Keys(keys), 1..) = (&job.inputs.target, job.chain.hash160s) {
        let mut batcher = Hash160Batcher::new(job, watch);
        let found = try_points(&mut batcher, job, watch, keys.public_key, places);
        return [found, batcher.finish()].concat();
    }
    let mut found = Vec::new();
    Keccak::new().with_backend(KeccakSearch { job, watch, places, found: &mut found });
    found
}

struct KeccakSearch<'a> {
    job: &'a VanityJob,
    watch: &'a Watch,
    places: Range<u128>,
    found: &'a mut Vec<u128>,
}

impl BackendClosure for KeccakSearch<'_> {
    fn call_once<B: Backend>(self) {
        let Self { job, watch, places, found } = self;
        let mut batcher = KeccakBatcher::<B>::new(job, watch);
        match (&job.inputs.target, &job.chain.salted) {
            (Target::Keys(keys), _) => {
                *found = try_points(&mut batcher, job, watch, keys.public_key, places);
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
    block: &Message,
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
