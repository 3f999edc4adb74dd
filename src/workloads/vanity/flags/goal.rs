//! The flags that say what is sought, and which hits to keep.

use clap::{Args, value_parser};

use crate::workloads::vanity::goal::{Goal, Look, MOST_PATTERNS, Pattern, Score};
use crate::workloads::vanity::stop_rule::StopRule;
use crate::{Error, Result};

const LOOK_FLAGS: [&str; 9] = [
    "prefix",
    "suffix",
    "pattern",
    "case_sensitive",
    "hook_flags",
    "bits",
    "leading_zero_bytes",
    "zero_bytes",
    "either",
];

#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "Goal")]
pub struct GoalFlags {
    /// The first hex digits. Commas, or the flag again, give alternatives
    #[arg(long, value_name = "HEX", value_delimiter = ',', value_parser = Pattern::prefix)]
    prefix: Vec<Pattern>,

    /// The last hex digits, likewise
    #[arg(long, value_name = "HEX", value_delimiter = ',', value_parser = Pattern::suffix)]
    suffix: Vec<Pattern>,

    /// All 40 places, with ? or X for any digit, likewise
    #[arg(long, value_delimiter = ',', value_parser = Pattern::whole)]
    pattern: Vec<Pattern>,

    /// Letters must have the given case in the EIP-55 address; each doubles the work
    #[arg(long)]
    case_sensitive: bool,

    /// A Uniswap v4 hook's low 14 bits, in hex or as names such as before-swap,after-swap
    #[arg(long, value_name = "FLAGS", value_parser = Pattern::hook_flags)]
    hook_flags: Option<Pattern>,

    /// The address AND MASK must be VALUE, both in hex, likewise with alternatives
    #[arg(long, value_name = "MASK=VALUE", value_delimiter = ',', value_parser = Pattern::masked)]
    bits: Vec<Pattern>,

    /// At least this many zero bytes in front
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=20))]
    leading_zero_bytes: Option<u32>,

    /// At least this many zero bytes anywhere
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=20))]
    zero_bytes: Option<u32>,

    /// One of those two counts is enough
    #[arg(long, requires_all = ["leading_zero_bytes", "zero_bytes"])]
    either: bool,

    #[arg(long, value_name = "MODE", conflicts_with_all = LOOK_FLAGS)]
    #[arg(help = format!("Search for ever better scores: {}", Score::modes()))]
    score: Option<Score>,

    /// Keep no score below this [default: 1]
    #[arg(long, value_name = "N")]
    min_score: Option<u32>,

    /// Stop at this score
    #[arg(long, value_name = "N")]
    stop_score: Option<u32>,

    /// Stop at this many matches [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    count: Option<u64>,

    /// Keep every match
    #[arg(long, conflicts_with = "count")]
    pub all: bool,
}

impl GoalFlags {
    pub fn resolve(&self) -> Result<(Goal, StopRule)> {
        let Self { count, all, stop_score, .. } = *self;
        let Some(mode) = self.score else {
            if self.min_score.or(stop_score).is_some() {
                return Err(Error::bad_input("--min-score and --stop-score need --score"));
            }
            return Ok((
                Goal::Look(self.look()?),
                StopRule { count: count.or((!all).then_some(1)), ..StopRule::default() },
            ));
        };
        if all && self.min_score.is_none() {
            return Err(Error::bad_input(
                "with --score, --all needs --min-score to say which addresses match",
            ));
        }
        if let Some(least) = stop_score {
            Goal::Score { mode, least }.check()?;
        }
        // With no least score, --count counts the times that the best is beaten.
        let only_better = self.min_score.is_none() || !all && count.is_none();
        Ok((
            Goal::Score { mode, least: self.min_score.unwrap_or(1) },
            StopRule { count, only_better, stop_score },
        ))
    }

    /// Every way to take one alternative of each flag.
    fn look(&self) -> Result<Look> {
        let leading = self.leading_zero_bytes.filter(|_| !self.either);
        let leading = leading.map(|count| Pattern::from(Score::LeadingZeroBytes.required(count)));
        let parts = [
            &self.prefix,
            &self.suffix,
            &self.pattern,
            &self.bits,
            self.hook_flags.as_slice(),
            leading.as_slice(),
        ];
        if parts.iter().all(|part| part.is_empty()) && self.zero_bytes.is_none() {
            return Err(Error::bad_input(
                "say what to search for, with --prefix, --suffix, --pattern, --score or another goal",
            ));
        }
        let mut patterns = vec![Pattern::default()];
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            let cased = |&pattern: &Pattern| {
                if self.case_sensitive { pattern } else { pattern.in_any_case() }
            };
            let joined = patterns
                .iter()
                .flat_map(|so_far| part.iter().map(cased).filter_map(|it| so_far.and(it)));
            // One too many is enough for the goal's own check to refuse.
            patterns = joined.take(MOST_PATTERNS + 1).collect();
            if patterns.len() > MOST_PATTERNS {
                break;
            }
        }
        let or_leading = self.leading_zero_bytes.filter(|_| self.either);
        Ok(Look { patterns, zero_bytes: self.zero_bytes.unwrap_or(0), or_leading })
    }
}
