//! Where searches are done: on this machine's devices, by a cluster, or earlier in shards. A task
//! runs the same on each, so it leaves the same results and files.

use std::sync::Arc;
use std::time::Duration;

use super::options::SearchOptions;
use crate::Result;
use crate::scheduler::{Event, Fault, Job};
use crate::store::{Progress, UnitSet};

/// Does the units of jobs.
pub trait Backend: Send + Sync {
    /// Asks for some units of a job. Those of `earlier` are done again if their kernel is barred.
    fn submit(
        &self,
        job: Arc<dyn Job>,
        units: UnitSet,
        earlier: &Progress,
        options: &SearchOptions,
    ) -> Result<Box<dyn Submission>>;

    /// The kernels that it has barred so far, in order.
    fn faults(&self) -> Vec<Fault> {
        Vec::new()
    }

    /// How many devices of this machine work for it. It fails if there should be some and are none.
    fn local_devices(&self) -> Result<usize> {
        Ok(0)
    }

    /// Whether it holds work on this job from an earlier command.
    fn has_job(&self, _job: &dyn Job) -> bool {
        false
    }

    /// Whether a job goes on after its [`Submission`] is dropped, and after this process has ended.
    fn keeps_jobs(&self) -> bool {
        false
    }

    /// If it keeps jobs, queues these before they are submitted. A hit in one of them makes the
    /// later ones needless.
    fn queue_chain(&self, _chain: Vec<(Arc<dyn Job>, UnitSet)>) -> Result<()> {
        Ok(())
    }
}

/// The submitted units of one job. Its events keep their promises on every back end: this host has
/// verified each hit.
pub trait Submission {
    /// The next event, or `None` if `timeout` ran out first.
    fn next(&mut self, timeout: Duration) -> Result<Option<Event>>;

    /// How many candidates have been answered for.
    fn tried(&self) -> f64;

    /// Whether a time limit is spent, when the search has been followed for `elapsed`.
    fn is_time_up(&self, elapsed: Duration, limit: Duration) -> bool {
        elapsed >= limit
    }

    /// Whether no more events will come, as the rest is left to a later command.
    fn is_postponed(&self) -> bool {
        false
    }

    /// Says that the search is over for good, rather than interrupted.
    fn close(&mut self) {}
}
