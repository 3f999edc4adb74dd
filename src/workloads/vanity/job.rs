//! One search with all its inputs fixed: its candidates, and which of them a device must report.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use ruint::aliases::U256;
use serde::{Deserialize, Serialize};

use super::ethereum::{Address, Word};
use super::goal::{Bits, Goal};
use super::hash_chain::HashChain;
use super::stop_rule::StopRule;
use super::target::{Image, Target};
use crate::scheduler::{Span, Verdict, Watch};
use crate::store::Candidate;
use crate::{Error, Result};

/// The workload's name, which is also that of its command.
pub const WORKLOAD: &str = "vanity";

/// The most numbers in a job, and the span of one that has none given: a century on any device.
pub const LONGEST_SPAN: u64 = u64::MAX / 960 * 960;

/// A unit takes a CPU core under a second.
const MOST_CANDIDATES_IN_UNIT: u64 = 1 << 23;
const FEWEST_NUMBERS_IN_UNIT: u64 = 256;

/// All that fixes a job. Nothing here is secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs {
    /// The way from a number to an address.
    pub target: Target,
    /// Which addresses are hits.
    pub goal: Goal,
    /// Which hits become results.
    pub keep: StopRule,
    /// The first offset or salt.
    pub start: Word,
    /// How many of them.
    pub span: u64,
}

/// A search. Its candidates have places from 0: the images of the first number, then of the next.
pub struct VanityJob {
    /// What was asked for.
    pub inputs: Inputs,
    pub(super) chain: HashChain,
    /// Candidates in every unit but the last.
    pub(super) unit_size: u64,
    /// The bits of a near miss at each rarity. They are the first of the bits that a hit has, so a
    /// device finds both in the same way.
    near_misses: Vec<Bits>,
    bar: AtomicU32,
}

impl VanityJob {
    /// Checks the inputs.
    pub fn new(inputs: Inputs) -> Result<Self> {
        let Inputs { target, goal, span, .. } = &inputs;
        let room = target.room_after(inputs.start.number())?;
        if *span == 0 || U256::from(span - 1) > room {
            let most = room.saturating_to::<u64>().saturating_add(1);
            return Err(Error::bad_input(format_args!(
                "from this start, --span must be from 1 to {most}"
            ))
            .about("span"));
        }
        // A multiple of 960 units makes equal shards.
        let units = 960 * span.div_ceil(960 * (MOST_CANDIDATES_IN_UNIT / target.images()));
        let best_hit = goal.required(u32::MAX);
        Ok(Self {
            chain: HashChain::new(target),
            unit_size: span.div_ceil(units).max(FEWEST_NUMBERS_IN_UNIT) * target.images(),
            near_misses: (0..=Watch::RAREST as usize)
                .map(|rarity| best_hit.resized(rarity))
                .collect(),
            bar: AtomicU32::new(0),
            inputs,
        })
    }

    /// From now on devices need report only this score or more.
    pub fn raise_bar(&self, bar: u32) {
        self.bar.fetch_max(bar, Ordering::Relaxed);
    }

    /// The greatest bar so far.
    pub(super) fn raised_bar(&self) -> u32 {
        self.bar.load(Ordering::Relaxed)
    }

    /// The offset or salt of the candidate at a place, and its image.
    pub fn number_at(&self, place: u128) -> (U256, Image) {
        let images = u128::from(self.inputs.target.images());
        (
            self.inputs.start.number() + U256::from(place / images),
            Image::at((place % images) as u64),
        )
    }

    /// The address at a place, by the host's reference.
    pub fn address_at(&self, place: u128) -> Option<Address> {
        let (number, image) = self.number_at(place);
        self.inputs.target.address(number, image)
    }

    /// A candidate's place.
    pub fn place(&self, candidate: Candidate) -> u128 {
        u128::from(candidate.unit) * u128::from(self.unit_size) + u128::from(candidate.index)
    }

    /// The candidate at a place.
    pub fn candidate(&self, place: u128) -> Candidate {
        let size = u128::from(self.unit_size);
        Candidate { unit: (place / size) as u64, index: (place % size) as u64 }
    }

    /// How many candidates there are.
    pub fn size(&self) -> u128 {
        u128::from(self.inputs.span) * u128::from(self.inputs.target.images())
    }

    /// The places of a span.
    pub(super) fn places(&self, span: Span) -> Range<u128> {
        let first = self.place(span.start());
        first..first + u128::from(span.count)
    }

    /// The bits of a near miss.
    pub(super) fn near_miss(&self, watch: &Watch) -> Bits {
        self.near_misses[watch.rarity as usize]
    }

    /// Bits that everything to be reported has, which a device may test first.
    pub(super) fn filter(&self, watch: &Watch) -> Bits {
        self.near_miss(watch).common(self.inputs.goal.required(watch.bar as u32))
    }

    /// The verdict on an address.
    pub(super) fn verdict(&self, address: Address, watch: &Watch) -> Verdict {
        let (goal, bar) = (&self.inputs.goal, watch.bar as u32);
        let is_admitted = goal.admits(address, bar);
        let hit = is_admitted && goal.accepts(address, bar);
        let near_miss = self.near_miss(watch).holds(address);
        Verdict { hit, near_miss, tolerated: is_admitted && !hit }
    }

    /// The macros of kernels/vanity/parameters.h that the job fixes.
    pub(super) fn defines(&self) -> Vec<(&'static str, u64)> {
        let mut defines = self.chain.defines();
        defines.extend([
            ("IMAGES", self.inputs.target.images()),
            ("CASED", self.inputs.goal.is_cased().into()),
        ]);
        defines
    }
}
