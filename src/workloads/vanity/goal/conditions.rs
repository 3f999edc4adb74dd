//! The conditions that the goal flags put on an address.

use std::ops::Not;

use ruint::aliases::U160;
use serde::{Deserialize, Serialize};

use super::infix::Infix;
use super::pattern::{Bits, Pattern};
use super::ranges::{self, HashRange};
use super::score::Score;
use super::words::Words;
use crate::workloads::vanity::ethereum::Address;

/// The most patterns, and the most infixes. A device tries each in turn.
pub const MOST_ALTERNATIVES: usize = 16;

/// What an address must meet, all at once. The default is met by every address.
///
/// Saved state is named by a hash of this, so a member that is not used is not stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Match {
    /// One of them must match.
    pub patterns: Vec<Pattern>,
    /// The least number of zero bytes anywhere.
    pub zero_bytes: u32,
    /// This many zero bytes in front do in place of `zero_bytes`.
    pub or_leading: Option<u32>,
    /// The address must be a greater number than this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub above: Option<Address>,
    /// The address must be a smaller number than this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub below: Option<Address>,
    /// The address must begin with one of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub words: Option<Words>,
    /// If there are any, the address must contain one of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub infixes: Vec<Infix>,
    /// Whether the letters of an infix must have their case.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub cased_infixes: bool,
}

impl Default for Match {
    fn default() -> Self {
        Pattern::default().into()
    }
}

impl From<Pattern> for Match {
    fn from(pattern: Pattern) -> Self {
        Self {
            patterns: vec![pattern],
            zero_bytes: 0,
            or_leading: None,
            above: None,
            below: None,
            words: None,
            infixes: Vec::new(),
            cased_infixes: false,
        }
    }
}

impl Match {
    /// Whether an address meets every condition. It uses no table, so it also checks those.
    pub fn holds(&self, address: Address) -> bool {
        self.fits_digits(address)
            && self.above.is_none_or(|bound| address > bound)
            && self.below.is_none_or(|bound| address < bound)
            && self.words.as_ref().is_none_or(|words| words.find(address).is_some())
            && (self.infixes.is_empty() || self.infix_in(address).is_some())
    }

    /// Whether an address fits a pattern and has enough zero bytes.
    pub(super) fn fits_digits(&self, address: Address) -> bool {
        let has_enough_zeros = || {
            Score::ZeroBytes.of(address) >= self.zero_bytes
                || self.or_leading.is_some_and(|count| Score::LeadingZeroBytes.of(address) >= count)
        };
        self.patterns.iter().any(|pattern| pattern.matches(address))
            && (self.zero_bytes == 0 || has_enough_zeros())
    }

    /// The word that an address begins with, or else the first of the infixes that it contains.
    pub(super) fn word_in(&self, address: Address) -> Option<String> {
        let word = self.words.as_ref().and_then(|words| words.find(address));
        word.map(Into::into).or_else(|| self.infix_in(address).map(Infix::to_string))
    }

    fn infix_in(&self, address: Address) -> Option<&Infix> {
        self.infixes.iter().find(|infix| infix.is_in(address, self.cased_infixes))
    }

    /// The ranges that the words and the bounds leave, or `None` if there are neither.
    pub(super) fn ranges(&self) -> Option<Vec<HashRange>> {
        let Some(words) = &self.words else {
            return self.above.or(self.below).map(|_| Vec::from_iter(self.bounds()));
        };
        let within = |range| ranges::overlap(range, &self.bounds()?);
        Some(words.ranges().iter().filter_map(within).collect())
    }

    /// The same for the odds: no address is in two parts, and each has the case that it needs.
    pub(super) fn disjoint_parts(&self) -> Vec<(HashRange, Bits)> {
        let everything = || vec![(U160::ZERO..=U160::MAX, Bits::default())];
        let parts = self.words.as_ref().map_or_else(everything, Words::disjoint_parts);
        let within = |(range, case)| Some((ranges::overlap(&range, &self.bounds()?)?, case));
        parts.into_iter().filter_map(within).collect()
    }

    /// The addresses between `above` and `below`, if there are any.
    fn bounds(&self) -> Option<HashRange> {
        let first = self.above.map_or(Some(U160::ZERO), |it| it.number().checked_add(U160::ONE))?;
        let last = self.below.map_or(Some(U160::MAX), |it| it.number().checked_sub(U160::ONE))?;
        (first <= last).then_some(first..=last)
    }
}
