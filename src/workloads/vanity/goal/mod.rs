//! What makes an address wanted: conditions that it must meet, and perhaps a score.

mod conditions;
mod hook_flags;
mod infix;
mod odds;
mod pattern;
mod ranges;
mod score;
#[cfg(test)]
pub(super) mod tests;
mod words;

use std::sync::Arc;

pub use conditions::{MOST_ALTERNATIVES, Match};
pub use infix::{Infix, LONGEST_INFIX};
pub use pattern::{Bits, Pattern};
pub use ranges::Ranges;
pub use score::Score;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use words::{LEAST_CHANCE, TOO_RARE};
pub use words::{Notation, Words};

use super::ethereum::Address;
use crate::{Error, Result};

/// How addresses are scored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scoring {
    /// What is counted.
    pub mode: Score,
    /// The least score that is a hit.
    pub least: u32,
}

/// What a search seeks. Some address meets it, and a clone shares its tables.
///
/// Several methods take a `bar`: a score that a hit must reach besides [`Scoring::least`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "StoredGoal", into = "StoredGoal")]
pub struct Goal {
    conditions: Match,
    scoring: Option<Scoring>,
    ranges: Option<Arc<Ranges>>,
    /// Bits that every match has.
    fixed: Bits,
    /// For each score that is possible, the chance of a match with that score or more.
    chances: Arc<[f64]>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StoredGoal {
    #[serde(rename = "look")]
    Match(Match),
    Score {
        mode: Score,
        least: u32,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        among: Option<Match>,
    },
}

impl Goal {
    /// Refuses a goal that nothing can meet, or that a device cannot hold.
    pub fn new(conditions: Match, scoring: Option<Scoring>) -> Result<Self> {
        if conditions.patterns.len().max(conditions.infixes.len()) > MOST_ALTERNATIVES {
            return Err(Error::bad_input(format_args!(
                "the goal has more than {MOST_ALTERNATIVES} alternatives besides its prefixes; \
                 split it into several searches"
            )));
        }
        let chances: Arc<[f64]> = odds::by_score(&conditions, scoring.map(|it| it.mode))?.into();
        let ranges = conditions.ranges().map(|list| Arc::new(Ranges::new(list)));
        let has_entries = ranges.is_some() || !conditions.infixes.is_empty();
        match chances.first() {
            None => {
                return Err(Error::bad_input(
                    "no address can match: the parts of the goal conflict",
                ));
            }
            Some(&chance) if has_entries && chance < LEAST_CHANCE => {
                return Err(Error::bad_input(format_args!("the goal {TOO_RARE}")));
            }
            Some(_) => {}
        }
        let of_patterns = conditions.patterns.iter().map(|it| it.bits).reduce(Bits::common);
        let of_ranges = ranges.as_ref().map(|it| it.common_bits());
        let fixed = of_patterns.unwrap_or_default().filled_from(of_ranges.unwrap_or_default());
        let goal = Self { conditions, scoring, ranges, fixed, chances };
        goal.check_score(scoring.map_or(0, |it| it.least.max(1))).map(|()| goal)
    }

    /// Fails if no match has this score or more.
    pub fn check_score(&self, score: u32) -> Result<()> {
        match self.scoring {
            Some(Scoring { mode, .. }) if score as usize >= self.chances.len() => {
                let rest = match self.conditions == Match::default() {
                    true => "",
                    false => " and meet the rest of the goal",
                };
                Err(Error::bad_input(format_args!("no address can score {score} in {mode}{rest}")))
            }
            _ => Ok(()),
        }
    }

    /// What an address must meet, whatever its score.
    pub fn conditions(&self) -> &Match {
        &self.conditions
    }

    /// How addresses are scored, if they are.
    pub fn scoring(&self) -> Option<Scoring> {
        self.scoring
    }

    /// The table of the words and the bounds, if there are any.
    pub fn ranges(&self) -> Option<&Arc<Ranges>> {
        self.ranges.as_ref()
    }

    /// The address's score, if the goal has one.
    pub fn score(&self, address: Address) -> Option<u32> {
        self.scoring.map(|it| it.mode.of(address))
    }

    /// The members that a result has for this goal. Those that do not apply are null.
    pub fn describe(&self, address: Address) -> Value {
        json!({
            "score": self.score(address),
            "score_mode": self.scoring.map(|it| it.mode),
            "word": self.conditions.word_in(address),
        })
    }

    /// The score that cannot be beaten, if the goal has one.
    pub fn greatest_score(&self) -> Option<u32> {
        self.scoring.map(|_| self.chances.len() as u32 - 1)
    }

    /// The least score of a hit; 0 for a goal without one.
    pub fn least_score(&self, bar: u32) -> u32 {
        self.scoring.map_or(0, |it| it.least.max(bar))
    }

    /// Whether an address is a hit.
    pub fn accepts(&self, address: Address, bar: u32) -> bool {
        self.reaches(address, bar) && self.conditions.holds(address)
    }

    /// Whether a device reports an address. That is true of every hit, and of an address that
    /// fails only by the exact spelling of a word or an infix, such as its case.
    pub fn admits(&self, address: Address, bar: u32) -> bool {
        let infixes = &self.conditions.infixes;
        self.ranges.as_ref().is_none_or(|ranges| ranges.contains(address))
            && (infixes.is_empty() || infixes.iter().any(|infix| infix.has_digits_in(address)))
            && self.reaches(address, bar)
            && self.conditions.fits_digits(address)
    }

    fn reaches(&self, address: Address, bar: u32) -> bool {
        self.score(address).unwrap_or(0) >= self.least_score(bar)
    }

    /// The chance that one address is a hit.
    pub fn chance(&self, bar: u32) -> f64 {
        self.chances.get(self.least_score(bar) as usize).copied().unwrap_or(0.0)
    }

    /// Bits that every address has that a device reports.
    pub fn required(&self, bar: u32) -> Bits {
        let of_score = self.scoring.map(|it| it.mode.required(self.least_score(bar)));
        self.fixed.filled_from(of_score.unwrap_or_default())
    }

    /// Whether a device must work out the case of letters, as a pattern fixes that of some.
    pub fn is_cased(&self) -> bool {
        self.conditions.patterns.iter().any(|it| it.case.count() > 0)
    }
}

impl From<Pattern> for Goal {
    fn from(pattern: Pattern) -> Self {
        Self::new(pattern.into(), None).expect("some address matches any one pattern")
    }
}

impl TryFrom<Words> for Goal {
    type Error = Error;

    fn try_from(words: Words) -> Result<Self> {
        Self::new(Match { words: Some(words), ..Match::default() }, None)
    }
}

impl PartialEq for Goal {
    fn eq(&self, other: &Self) -> bool {
        self.conditions == other.conditions && self.scoring == other.scoring
    }
}

impl Eq for Goal {}

impl TryFrom<StoredGoal> for Goal {
    type Error = Error;

    fn try_from(stored: StoredGoal) -> Result<Self> {
        match stored {
            StoredGoal::Match(conditions) => Self::new(conditions, None),
            StoredGoal::Score { mode, least, among } => {
                Self::new(among.unwrap_or_default(), Some(Scoring { mode, least }))
            }
        }
    }
}

impl From<Goal> for StoredGoal {
    fn from(Goal { conditions, scoring, .. }: Goal) -> Self {
        let Some(Scoring { mode, least }) = scoring else { return Self::Match(conditions) };
        Self::Score { mode, least, among: Some(conditions).filter(|it| *it != Match::default()) }
    }
}
