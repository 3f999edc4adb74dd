//! Numbers the slots of a batch's rings, and finds a report's candidate again.

use std::sync::Arc;

use super::super::job::FactorJob;
use super::super::layout::ring::Ring;
use super::super::sieve::tiling::{Placement, Tiling};
use crate::store::Candidate;

/// A report's first word is at least this if it is from a ring, and else names a progression.
pub const FIRST_LABEL: u32 = 1 << 31;

/// The placements of one batch, by which its reports are read.
#[derive(Default)]
pub struct Labels {
    /// Each with the number of its first slot in the batch.
    placements: Vec<(u64, Arc<Ring>, Placement)>,
    slots: u64,
}

impl Labels {
    /// How many slots have a number.
    pub fn slots(&self) -> u64 {
        self.slots
    }

    /// Numbers a placement's slots, which take whole tiles.
    pub fn add(&mut self, tiling: &Tiling, placement: Placement) {
        let slots = placement.regions().next_multiple_of(tiling.slots);
        self.placements.push((self.slots, tiling.ring.clone(), placement));
        self.slots += slots;
    }

    /// The candidate that a report names, if it names one.
    pub fn candidate(&self, job: &FactorJob, [label, entry]: [u32; 2]) -> Option<Candidate> {
        let slot = u64::from(label - FIRST_LABEL) + u64::from(entry >> 26);
        let before = self.placements.partition_point(|(first, ..)| *first <= slot);
        let (first, ring, Placement { patch, corner, .. }) = self.placements[..before].last()?;
        let (u, row) = (i64::from(entry & 0xffff), i64::from(entry >> 16 & 0x3ff));
        let column = corner.0 + (u - ring.form.skew * row) / ring.form.step_x;
        let parameter = Some(patch.parameters.start + slot - first)
            .filter(|it| patch.parameters.contains(it))?;
        job.layout().candidate_in_ring(ring, ring.index(parameter, column, corner.1 + row)?)
    }
}
