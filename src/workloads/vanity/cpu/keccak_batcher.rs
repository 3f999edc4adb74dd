//! Ethereum's hashes on the CPU, on as many Keccak states at once as the SIMD unit holds.

use keccak::{Backend, ParState1600, State1600};

use super::points::PointBatcher;
use crate::scheduler::Watch;
use crate::workloads::vanity::ethereum::Address;
use crate::workloads::vanity::hash_chain::digest_lanes;
use crate::workloads::vanity::job::VanityJob;

/// Messages that gather before any is hashed. A wide load straight after the narrow stores that
/// made its data would stall, and this many states still fit the first-level cache.
const BATCH: usize = 48;

/// Takes the first message of each candidate's chain of hashes, and gives the places of the
/// candidates to report.
pub struct KeccakBatcher<'a, B: Backend> {
    job: &'a VanityJob,
    watch: &'a Watch,
    /// The mask and the value of the job's filter.
    filter: [[u64; 3]; 2],
    groups: Vec<ParState1600<B>>,
    places: [u128; BATCH],
    count: usize,
    found: Vec<u128>,
}

impl<'a, B: Backend> KeccakBatcher<'a, B> {
    const GROUP: usize = size_of::<ParState1600<B>>() / size_of::<State1600>();

    pub fn new(job: &'a VanityJob, watch: &'a Watch) -> Self {
        let filter = job.filter(watch);
        Self {
            job,
            watch,
            filter: [filter.mask(), filter.value()].map(digest_lanes),
            groups: vec![Default::default(); BATCH.div_ceil(Self::GROUP)],
            places: [0; BATCH],
            count: 0,
            found: Vec::new(),
        }
    }

    /// Adds a candidate. `message` ends with the first byte of Keccak's padding.
    #[inline(always)]
    pub fn push<const N: usize>(&mut self, place: u128, message: &[u64; N]) {
        absorb(&mut self.groups[self.count / Self::GROUP][self.count % Self::GROUP], message);
        self.places[self.count] = place;
        self.count += 1;
        if self.count == BATCH {
            self.hash_batch();
        }
    }

    pub fn finish(mut self) -> Vec<u128> {
        self.hash_batch();
        self.found
    }

    #[inline(never)]
    fn hash_batch(&mut self) {
        let (chain, [mask, value]) = (&self.job.chain, self.filter);
        self.groups.iter_mut().for_each(B::get_par_f1600());
        for (block, first_byte) in [(&chain.create2, 0), (&chain.create, 12)] {
            let Some(block) = block else { continue };
            for state in self.groups.iter_mut().flatten() {
                absorb(state, &block.lanes(&digest(state)[first_byte..]));
            }
            self.groups.iter_mut().for_each(B::get_par_f1600());
        }
        for (n, &place) in self.places[..self.count].iter().enumerate() {
            let state = &self.groups[n / Self::GROUP][n % Self::GROUP];
            if (0..3).fold(0, |wrong, i| wrong | (state[1 + i] ^ value[i]) & mask[i]) == 0 {
                let address = Address(*digest(state).last_chunk().expect("a digest has 32 bytes"));
                if self.job.verdict(address, self.watch).is_due() {
                    self.found.push(place);
                }
            }
        }
        self.count = 0;
    }
}

impl<B: Backend> PointBatcher for KeccakBatcher<'_, B> {
    #[inline(always)]
    fn push_point(&mut self, place: u128, x: [u64; 4], y: [u64; 4]) {
        self.push(place, &[x[0], x[1], x[2], x[3], y[0], y[1], y[2], y[3], 1]);
    }
}

/// Starts the hash of one block.
#[inline(always)]
fn absorb<const N: usize>(state: &mut State1600, message: &[u64; N]) {
    state[..N].copy_from_slice(message);
    state[N..].fill(0);
    state[16] = 1 << 63;
}

#[inline(always)]
fn digest(state: &State1600) -> [u8; 32] {
    bytemuck::cast([state[0], state[1], state[2], state[3]].map(u64::to_le))
}
