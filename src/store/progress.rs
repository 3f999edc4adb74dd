//! What is known of a job, and which kernel on which device each finished unit rests on.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::units::{Candidate, UnitSet};

/// Devices that share a job take turns, so the units of each have many gaps. Past this many runs
/// the gaps are filled: the record stays small, and a retraction takes more than it must.
const MOST_RUNS: usize = 1024;

/// The kernel and the device that did some work.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin {
    /// The variant's name.
    pub kernel: String,
    /// The device's identity, or empty if it is not known.
    pub device: String,
    /// A hash of the machine's name, the driver's version and the kernel's source.
    pub build: String,
}

impl Origin {
    /// A kernel on an unknown device, which is all that the first release recorded.
    pub fn of_kernel(kernel: &str) -> Self {
        Self { kernel: kernel.into(), ..Self::default() }
    }

    /// Whether this may be the same kernel on the same device, in any build.
    fn may_be(&self, other: &Self) -> bool {
        self.kernel == other.kernel && (self.device.is_empty() || self.device == other.device)
    }
}

/// What is known of a job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The units that are finished and have passed the audit.
    pub done: UnitSet,
    /// Hits that the host has verified, in finished units or not.
    pub hits: BTreeSet<Candidate>,
    /// The variants that did the finished units.
    pub kernels: BTreeSet<String>,
    /// The time spent, over all runs.
    pub milliseconds: u64,
    /// For each origin, the finished units that it may have done. Another program's have none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub origins: Vec<(Origin, UnitSet)>,
    /// The origins whose work on this job was retracted. They get no more of it, in any run.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub barred: BTreeSet<Origin>,
}

impl Progress {
    /// A copy that holds no hits.
    pub fn without_hits(&self) -> Self {
        let (done, kernels) = (self.done.clone(), self.kernels.clone());
        let (origins, barred) = (self.origins.clone(), self.barred.clone());
        Self { done, kernels, origins, barred, ..Self::default() }
    }

    /// Counts units as finished.
    pub fn add(&mut self, units: &UnitSet, origin: &Origin) {
        self.assume_origins();
        self.done.add(units);
        self.kernels.insert(origin.kernel.clone());
        let Some((_, own)) = self.origins.iter_mut().find(|(known, _)| known == origin) else {
            return self.origins.push((origin.clone(), units.clone()));
        };
        own.add(units);
        if let Some(last) = own.ranges().skip(MOST_RUNS).last() {
            let first = own.iter().next().unwrap_or(last.start);
            own.insert(first..last.end);
        }
    }

    /// Takes back, and returns, every finished unit that a barred kernel may have done on its
    /// device. Hits stay, as the host has verified them.
    pub fn retract(&mut self, barred: &Origin) -> UnitSet {
        self.assume_origins();
        let before = self.done.clone();
        for (_, units) in self.origins.extract_if(.., |(origin, _)| origin.may_be(barred)) {
            self.done.subtract(&units);
        }
        let retracted = before.without(&self.done);
        self.origins.retain_mut(|(_, units)| {
            units.subtract(&retracted);
            !units.is_empty()
        });
        self.kernels = self.origins.iter().map(|(origin, _)| origin.kernel.clone()).collect();
        if !retracted.is_empty() {
            self.barred.insert(barred.clone());
        }
        retracted
    }

    /// Adds what another run knows of the same job. Repeats count once, but for their time.
    pub fn merge(&mut self, mut other: Self) {
        self.assume_origins();
        other.assume_origins();
        let mut done = self.done.clone();
        done.add(&other.done);
        other.origins.iter().for_each(|(origin, units)| self.add(units, origin));
        // An origin's units may reach beyond the finished ones.
        self.done = done;
        self.hits.extend(other.hits);
        self.barred.extend(other.barred);
        self.milliseconds = self.milliseconds.saturating_add(other.milliseconds);
    }

    /// Adds another record of the same runs, whose time is therefore not added.
    pub fn merge_copy(&mut self, copy: Self) {
        let milliseconds = self.milliseconds.max(copy.milliseconds);
        self.merge(copy);
        self.milliseconds = milliseconds;
    }

    /// A record that names only its kernels leaves each of them suspect for every unit.
    fn assume_origins(&mut self) {
        if self.origins.is_empty() {
            let suspect = |kernel: &String| (Origin::of_kernel(kernel), self.done.clone());
            self.origins = self.kernels.iter().map(suspect).collect();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(kernel: &str, device: &str) -> Origin {
        Origin { device: device.into(), ..Origin::of_kernel(kernel) }
    }

    #[test]
    fn a_retraction_takes_one_kernel_on_one_device() {
        let mut progress = Progress { done: (0..5).into(), ..Progress::default() };
        progress.add(&(5..10).into(), &origin("fast", "a"));
        progress.add(&(10..20).into(), &origin("fast", "b"));
        progress.add(&(20..30).into(), &origin("plain", "a"));
        assert!(progress.retract(&origin("plain", "b")).is_empty() && progress.barred.is_empty());
        assert_eq!(progress.retract(&origin("fast", "a")), (5..10).into());
        assert_eq!(progress.retract(&origin("plain", "a")), (20..30).into());
        assert_eq!(progress.done, [0..5, 10..20].into_iter().collect());
        assert_eq!((progress.kernels, progress.barred.len()), (["fast".into()].into(), 2));
    }

    #[test]
    fn a_record_without_origins_loses_all_to_any_of_its_kernels() {
        let kernels = ["fast".into(), "plain".into()].into();
        let mut progress = Progress::default();
        progress.merge(Progress { done: (0..5).into(), kernels, ..Progress::default() });
        progress.add(&(5..10).into(), &origin("other", "a"));
        assert_eq!(progress.retract(&origin("plain", "b")), (0..5).into());
        assert_eq!(progress.kernels, ["other".into()].into());
    }

    #[test]
    fn devices_that_take_turns_leave_a_small_record_that_covers_their_work() {
        let (mut progress, turns) = (Progress::default(), 10 * MOST_RUNS as u64);
        for unit in 0..turns {
            let device = ["a", "b"][unit as usize % 2];
            progress.add(&(unit..unit + 1).into(), &origin("fast", device));
        }
        assert!(progress.origins.iter().all(|(_, units)| units.ranges().count() <= MOST_RUNS));
        let retracted = progress.retract(&origin("fast", "b"));
        assert!((1..turns).step_by(2).all(|unit| retracted.contains(unit)));
    }
}
