//! Takes a barred kernel's work out of the folder's checkpoints, and out of finished jobs.

use std::collections::VecDeque;
use std::path::Path;

use crate::Result;
use crate::scheduler::Fault;
use crate::store::{Checkpoint, files};

/// The extension of the checkpoint of a finished job, some of which must be done again.
pub const RECHECK: &str = "recheck";

/// The finished jobs that are remembered. A pooled count holds 128 full windows, and a device's
/// share of a short job may be a small part of one.
const MOST_FINISHED: usize = 4096;

#[derive(Default)]
pub struct Retractor {
    /// The session's latest finished jobs.
    finished: VecDeque<Checkpoint>,
    /// How many of the back end's faults have been applied.
    applied: usize,
    /// The workload of which the folder is known to hold no [`RECHECK`] file.
    pub all_rechecked: Option<String>,
}

impl Retractor {
    /// Keeps a finished job, in case a count that it shares fails later.
    pub fn remember(&mut self, finished: Checkpoint) {
        if self.finished.len() == MOST_FINISHED {
            self.finished.pop_front();
        }
        self.finished.push_back(finished);
    }

    /// Applies those of the back end's faults that are new. After a failure, the next call tries
    /// again.
    pub fn apply(&mut self, faults: &[Fault], dir: &Path) {
        while let Some(fault) = faults.get(self.applied) {
            if let Err(error) = self.retract(fault, dir) {
                let kernel = &fault.origin.kernel;
                return log::warn!("cannot take back the saved work of kernel {kernel}: {error}");
            }
            self.applied += 1;
        }
    }

    fn retract(&mut self, fault: &Fault, dir: &Path) -> Result<()> {
        if !dir.exists() {
            return Ok(());
        }
        let retract_and_save = |mut checkpoint: Checkpoint, path: &Path| {
            let is_affected = checkpoint.job.workload == fault.workload
                && !checkpoint.progress.retract(&fault.origin).is_empty();
            if is_affected { checkpoint.save(path) } else { Ok(()) }
        };
        self.all_rechecked = None;
        for finished in self.finished.iter().filter(|it| fault.pooled_jobs.contains(&it.job.hash()))
        {
            // One that is there already has less done, and loses this kernel's work below.
            let path = finished.job.path(dir).with_extension(RECHECK);
            if !path.exists() {
                retract_and_save(finished.clone(), &path)?;
            }
        }
        for path in files::list(dir, &["checkpoint", "shard", RECHECK])? {
            // A file that cannot be read is never resumed from either.
            if let Ok(Some(checkpoint)) = Checkpoint::load(&path) {
                retract_and_save(checkpoint, &path)?;
            }
        }
        Ok(())
    }
}
