//! What the scheduler tells the owner of a queued job.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::store::{Candidate, Origin, UnitSet};

/// The `log` target of the warnings that tell of a lost device or a barred kernel.
pub const FAILURE_LOG: &str = "quern::failure";

/// Something that happened to a queued job. Events come in the order in which they happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Hits that the host has verified. Each comes before its unit is audited, and comes again only
    /// if that unit is retracted.
    Hits(Vec<Candidate>),
    /// These units are finished and have passed the audit.
    Audited {
        /// The units.
        units: UnitSet,
        /// The kernel and the device that did them.
        origin: Origin,
    },
    /// This kernel has given a wrong answer on this device. The units that [`Progress::retract`]
    /// takes back for it are queued again.
    ///
    /// [`Progress::retract`]: crate::store::Progress::retract
    Barred(Origin),
    /// Every unit has been audited.
    Finished,
}

/// A kernel that has given a wrong answer on a device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    /// The name of the kernel's workload.
    pub workload: String,
    /// The kernel and the device.
    pub origin: Origin,
    /// The hashes of the jobs that had windows in the kernel's pooled count. A loss too small for
    /// one window may lie in any of them, finished or not.
    pub pooled_jobs: BTreeSet<String>,
}
