//! What makes an address wanted: a look that it has or lacks, or a score.

mod hook_flags;
mod odds;
mod pattern;
mod score;
#[cfg(test)]
pub(super) mod tests;

pub use pattern::{Bits, Pattern};
pub use score::Score;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::ethereum::Address;
use crate::{Error, Result};

/// Each alternative costs the device under 1%.
pub const MOST_PATTERNS: usize = 16;

/// Alternative patterns, and a demand for zero bytes that holds beside them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Look {
    /// One of them must match.
    pub patterns: Vec<Pattern>,
    /// The least number of zero bytes anywhere.
    pub zero_bytes: u32,
    /// This many zero bytes in front do in place of `zero_bytes`.
    pub or_leading: Option<u32>,
}

/// What a search seeks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Goal {
    /// Addresses with a look.
    Look(Look),
    /// Addresses with a high score.
    Score {
        /// What is counted.
        mode: Score,
        /// The least score that is a hit.
        least: u32,
    },
}

impl From<Pattern> for Goal {
    fn from(pattern: Pattern) -> Self {
        Self::Look(Look { patterns: vec![pattern], zero_bytes: 0, or_leading: None })
    }
}

impl Look {
    /// Whether an address has the look.
    pub fn matches(&self, address: Address) -> bool {
        let has_enough_zeros = || {
            Score::ZeroBytes.of(address) >= self.zero_bytes
                || self.or_leading.is_some_and(|count| Score::LeadingZeroBytes.of(address) >= count)
        };
        self.patterns.iter().any(|pattern| pattern.matches(address)) && has_enough_zeros()
    }
}

impl Goal {
    /// Refuses a goal that nothing can meet, or that a device cannot hold.
    pub fn check(&self) -> Result<()> {
        let refusal = match self {
            Self::Look(look) if look.patterns.len() > MOST_PATTERNS => {
                format!(
                    "the goal has more than {MOST_PATTERNS} alternatives; split it into several searches"
                )
            }
            Self::Look(look) if look.is_possible() => return Ok(()),
            Self::Score { .. } if self.chance(0) > 0.0 && self.greatest_score() != Some(0) => {
                return Ok(());
            }
            Self::Look(_) => "no address can match: the parts of the goal conflict".into(),
            Self::Score { mode, least } => {
                format!("no address can score {} in {mode}", least.max(&1))
            }
        };
        Err(Error::bad_input(refusal))
    }

    /// The address's score, if the goal is one.
    pub fn score(&self, address: Address) -> Option<u32> {
        match self {
            Self::Look(_) => None,
            Self::Score { mode, .. } => Some(mode.of(address)),
        }
    }

    /// The members that a result has for this goal.
    pub fn describe(&self, address: Address) -> Value {
        match self {
            Self::Look(_) => json!({}),
            Self::Score { mode, .. } => json!({ "score": mode.of(address), "score_mode": mode }),
        }
    }

    /// The score that cannot be beaten, if the goal is one.
    pub fn greatest_score(&self) -> Option<u32> {
        /// Above any mode's greatest.
        const LIMIT: u32 = 512;
        let Self::Score { mode, .. } = self else {
            return None;
        };
        Some(Vec::from_iter(1..LIMIT).partition_point(|&score| mode.chance(score) > 0.0) as u32)
    }

    /// Whether an address is a hit. A score must also reach `bar`, here and below.
    pub fn accepts(&self, address: Address, bar: u32) -> bool {
        match self {
            Self::Look(look) => look.matches(address),
            Self::Score { mode, least } => mode.of(address) >= bar.max(*least),
        }
    }

    /// The chance that one address is a hit.
    pub fn chance(&self, bar: u32) -> f64 {
        match self {
            Self::Look(look) => look.chance(),
            Self::Score { mode, least } => mode.chance(bar.max(*least)),
        }
    }

    /// Bits that every hit has.
    pub fn required(&self, bar: u32) -> Bits {
        match self {
            Self::Look(look) => {
                look.patterns.iter().map(|it| it.bits).reduce(Bits::common).unwrap_or_default()
            }
            Self::Score { mode, least } => mode.required(bar.max(*least)),
        }
    }

    /// Whether the case of some letter matters.
    pub fn is_cased(&self) -> bool {
        matches!(self, Self::Look(look) if look.patterns.iter().any(|it| it.case.count() > 0))
    }
}
