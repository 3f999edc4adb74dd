//! A job's units, in either layout.

use std::ops::RangeInclusive;

use super::super::number::Number;
use super::classes::{self, CLASSES, Classes};
use crate::scheduler::Span;
use crate::store::{Candidate, UnitSet};

/// Every layout is cut into this many sections of equal work. In the linear one they are the
/// live classes.
pub const SECTIONS: u64 = classes::LIVE_CLASSES;

/// How a job lists its candidates. It changes no factor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum LayoutChoice {
    /// On lattices where that is faster, and otherwise linear.
    #[default]
    Auto,
    /// Every 2kP + 1 by k, as other programs do.
    Linear,
    /// Only the 11 in 24 that can divide the number, wherever the range is high enough.
    Lattice,
}

/// The units of a job.
#[derive(Clone, Debug)]
pub struct Layout {
    classes: Classes,
}

impl Layout {
    /// Every live class in turn, and within a class by rising k.
    pub fn linear(number: Number, ks: RangeInclusive<u64>) -> Self {
        Self { classes: Classes::new(number, ks) }
    }

    /// Whether it lists candidates on lattices. No class is then finished before the job is.
    pub fn is_lattice(&self) -> bool {
        false
    }

    /// `linear` or `lattice`.
    pub fn name(&self) -> &'static str {
        if self.is_lattice() { "lattice" } else { "linear" }
    }

    /// About how long it takes, where the linear layout takes 1.
    pub fn relative_cost(&self) -> f64 {
        1.0
    }

    /// Units in all.
    pub fn units(&self) -> u64 {
        self.classes.units()
    }

    /// Candidates in a unit.
    pub fn unit_size(&self, unit: u64) -> u64 {
        self.classes.unit_size(unit)
    }

    /// The k of a candidate.
    pub fn k(&self, candidate: Candidate) -> u64 {
        self.classes.k(candidate)
    }

    /// The candidate with this k, if the layout lists it.
    pub fn candidate(&self, k: u64) -> Option<Candidate> {
        self.classes.candidate(k).filter(|_| self.units() > 0)
    }

    /// How many primes the prime number theorem expects among a span's candidates.
    pub fn expected_primes(&self, span: &Span) -> f64 {
        self.classes.expected_primes(span)
    }

    /// How many values of k the job's range has for each candidate.
    pub fn ks_per_candidate(&self) -> f64 {
        CLASSES as f64 / SECTIONS as f64
    }

    /// About how many candidates the longest class holds.
    pub fn class_length(&self) -> u64 {
        self.classes.class_length()
    }

    /// The classes that can hold a factor, in rising order.
    pub fn live_classes(&self) -> &[u16] {
        self.classes.live()
    }

    /// The section that has a unit.
    pub fn section_of(&self, unit: u64) -> u64 {
        unit / (self.units() / SECTIONS).max(1)
    }

    /// How many sections are finished without a gap.
    pub fn finished_sections(&self, done: &UnitSet) -> u64 {
        self.section_of(done.first_missing())
    }

    /// The units that are finished once these classes are. A lattice has none.
    pub fn units_of_classes(&self, is_finished: impl Fn(u16) -> bool) -> UnitSet {
        let each = self.units() / SECTIONS;
        let classes = (0..).zip(self.live_classes());
        let finished = classes.filter(|&(_, &class)| !self.is_lattice() && is_finished(class));
        finished.map(|(section, _)| section * each..(section + 1) * each).collect()
    }
}
