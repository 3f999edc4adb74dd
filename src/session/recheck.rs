//! Does again a barred kernel's share of jobs whose results are recorded already.

use std::sync::Arc;

use serde_json::Value;

use super::options::SearchOptions;
use super::retraction::RECHECK;
use super::search::{Flow, Outcome};
use super::state::Session;
use crate::scheduler::Job;
use crate::store::{Checkpoint, files};
use crate::{Context, Result};

impl Session {
    /// Searches again the finished jobs of a workload that shared a failed count of the audit, in
    /// this run or an earlier one. A task calls it after each job; without a fault it costs nothing.
    ///
    /// `remake` makes a job from its inputs. `record` gets each job that has yielded new hits, with
    /// its earlier hits too, and must have the result on the disk when it returns.
    pub fn recheck(
        &self,
        workload: &str,
        remake: impl Fn(&Value) -> Result<Arc<dyn Job>>,
        mut record: impl FnMut(&Outcome) -> Result<()>,
    ) -> Result<()> {
        let dir = &self.settings.dir;
        self.retract_saved_work();
        if self.settings.shard.is_some() || !dir.exists() {
            return Ok(());
        }
        // A kernel that is barred meanwhile clears the mark, which makes for another round.
        while self.retractor().all_rechecked.replace(workload.into()).as_deref() != Some(workload) {
            for path in files::list(dir, &[RECHECK])? {
                let Some(Checkpoint { job: key, progress: known, .. }) =
                    Checkpoint::load(&path)?.filter(|it| it.job.workload == workload)
                else {
                    continue;
                };
                let job = remake(&key.inputs).refuse(path.display())?;
                log::info!("checking {} again, as a kernel that did it is barred", job.title());
                let earlier_hits = known.hits.len();
                let options = SearchOptions { known, goes_first: true, ..SearchOptions::default() };
                let outcome = match self.start(job, options) {
                    Ok(search) => search.finish(|_| Ok(Flow::Continue))?,
                    // The same job may be queued as other work, and then holds the checkpoint.
                    Err(error) => {
                        log::warn!("{error}; {} waits", path.display());
                        None
                    }
                };
                let Some(outcome) = outcome else {
                    self.retractor().all_rechecked = None;
                    return Ok(());
                };
                match outcome.progress.hits.len() > earlier_hits {
                    true => record(&outcome)?,
                    false => log::info!("the result for {} stands", outcome.title()),
                }
                files::remove(&path)?;
                outcome.checkpoint.iter().try_for_each(|name| files::remove(&dir.join(name)))?;
            }
        }
        Ok(())
    }
}
