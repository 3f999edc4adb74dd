//! What a task may ask of one search.

use std::time::Duration;

use crate::store::Progress;

/// How a search differs from the usual.
#[derive(Clone, Debug)]
pub struct SearchOptions {
    /// Whether a checkpoint is read and written. A shard always has one: it is the shard's result.
    pub checkpoint: bool,
    /// Serves where the setting of the same name is not given.
    pub checkpoint_interval: Option<Duration>,
    /// Whether the outcome lists the hits of finished units. A flood is better taken as it comes.
    pub keep_hits: bool,
    /// Ends the search after this long in this run.
    pub time_limit: Option<Duration>,
    /// What is known from elsewhere, such as another program's checkpoint. The caller vouches for it.
    pub known: Progress,
    /// Whether the job is a stage of an assignment, whose result needs more than the job's inputs.
    /// `quern merge` then runs its work file or batch on the shards.
    pub is_assigned: bool,
    /// Whether this machine's devices take it before the searches that are queued already.
    pub goes_first: bool,
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self {
            checkpoint: true,
            checkpoint_interval: None,
            keep_hits: true,
            time_limit: None,
            known: Progress::default(),
            is_assigned: false,
            goes_first: false,
        }
    }
}
