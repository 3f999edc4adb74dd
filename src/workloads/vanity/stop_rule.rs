//! Which hits a search keeps as results, and when it has enough.

use serde::{Deserialize, Serialize};

/// When a search ends before its span does. The default keeps every hit and never ends it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StopRule {
    /// The search ends with this many results.
    pub count: Option<u64>,
    /// Only a hit that beats the best score so far is kept.
    pub only_better: bool,
    /// The search ends with a result of this score or more.
    pub stop_score: Option<u32>,
}
