//! Names for the parts of a job, the same on every machine and in every release.

use std::ops::Range;

use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

/// One candidate of a job. It is stored as `[unit, index]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "[u64; 2]", into = "[u64; 2]")]
pub struct Candidate {
    /// The unit's id.
    pub unit: u64,
    /// The place within the unit, from 0.
    pub index: u64,
}

impl From<[u64; 2]> for Candidate {
    fn from([unit, index]: [u64; 2]) -> Self {
        Self { unit, index }
    }
}

impl From<Candidate> for [u64; 2] {
    fn from(candidate: Candidate) -> Self {
        [candidate.unit, candidate.index]
    }
}

/// A set of unit ids. It is stored as a list of `[first, end]`, each without its end.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<[u64; 2]>", into = "Vec<[u64; 2]>")]
pub struct UnitSet(RangeSet<u64>);

impl UnitSet {
    /// Adds a range, which may be empty.
    pub fn insert(&mut self, units: Range<u64>) {
        if !units.is_empty() {
            self.0.insert(units);
        }
    }

    /// Adds every unit of another set.
    pub fn add(&mut self, other: &Self) {
        self.0.extend(other.ranges());
    }

    /// Takes out every unit of another set.
    pub fn subtract(&mut self, other: &Self) {
        other.ranges().for_each(|range| self.0.remove(range));
    }

    /// The units of this set that are not in the other.
    pub fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.subtract(other);
        rest
    }

    /// Takes out its `count` least units, or all if it has fewer, and returns them.
    pub fn take_first(&mut self, mut count: u64) -> Self {
        let head = |run: Range<u64>| {
            let length = count.min(run.end - run.start);
            count -= length;
            (length > 0).then(|| run.start..run.start + length)
        };
        let first = self.ranges().map_while(head).collect();
        self.subtract(&first);
        first
    }

    /// Whether it holds a unit.
    pub fn contains(&self, unit: u64) -> bool {
        self.0.contains(&unit)
    }

    /// Whether every unit is below `end`.
    pub fn is_below(&self, end: u64) -> bool {
        self.ranges().all(|run| run.end <= end)
    }

    /// How many units it holds.
    pub fn len(&self) -> u64 {
        self.ranges().map(|range| range.end - range.start).sum()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Its unbroken runs, in rising order.
    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().cloned()
    }

    /// Its ids, in rising order.
    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.ranges().flatten()
    }

    /// The least id that it lacks.
    pub fn first_missing(&self) -> u64 {
        self.0.get(&0).map_or(0, |run| run.end)
    }
}

impl From<Range<u64>> for UnitSet {
    fn from(units: Range<u64>) -> Self {
        Self::from_iter([units])
    }
}

impl FromIterator<Range<u64>> for UnitSet {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        Self(ranges.into_iter().filter(|range| !range.is_empty()).collect())
    }
}

impl From<Vec<[u64; 2]>> for UnitSet {
    fn from(runs: Vec<[u64; 2]>) -> Self {
        runs.into_iter().map(|[first, end]| first..end).collect()
    }
}

impl From<UnitSet> for Vec<[u64; 2]> {
    fn from(set: UnitSet) -> Self {
        set.ranges().map(|run| [run.start, run.end]).collect()
    }
}
