//! The flags that say what is sought, and which hits to keep.

use std::path::PathBuf;

use clap::{Args, value_parser};

use super::groups::refuse_all;
use crate::workloads::vanity::bitcoin::AddressType;
use crate::workloads::vanity::ethereum::Address;
use crate::workloads::vanity::goal::{
    Goal, Infix, MOST_ALTERNATIVES, Match, Notation, Pattern, Score, Scoring, Words,
};
use crate::workloads::vanity::stop_rule::StopRule;
use crate::{Context, Error, Result};

#[derive(Args, Default, PartialEq)]
#[command(about = None, long_about = None, next_help_heading = "Goal")]
pub struct GoalFlags {
    /// The first hex digits, or a Bitcoin address's start such as 1Love. Commas, or the flag again,
    /// give alternatives
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    prefix: Vec<String>,

    /// Up to 100,000 prefixes, one on each line, all tried in one pass
    #[arg(long, value_name = "FILE")]
    words: Option<PathBuf>,

    /// The last hex digits, with alternatives as for --prefix
    #[arg(long, value_name = "HEX", value_delimiter = ',', value_parser = Pattern::suffix)]
    suffix: Vec<Pattern>,

    /// Up to 16 hex digits anywhere in the address, with alternatives as for --prefix
    #[arg(long, value_name = "HEX", value_delimiter = ',')]
    contains: Vec<Infix>,

    /// All 40 places, with ? or X for any digit, and alternatives as for --prefix
    #[arg(long, value_delimiter = ',', value_parser = Pattern::whole)]
    pattern: Vec<Pattern>,

    /// Letters must have the given case in the EIP-55 address; each doubles the work
    #[arg(long)]
    case_sensitive: bool,

    /// Letters may have either case; Bitcoin's must otherwise have the one given
    #[arg(long, conflicts_with = "case_sensitive")]
    ignore_case: bool,

    /// The address sorts after this one
    #[arg(long, value_name = "ADDR")]
    above: Option<Address>,

    /// The address sorts before this one, as token0 of a pool does
    #[arg(long, value_name = "ADDR")]
    below: Option<Address>,

    /// A Uniswap v4 hook's low 14 bits, in hex or as names such as before-swap,after-swap
    #[arg(long, value_name = "FLAGS", value_parser = Pattern::hook_flags)]
    hook_flags: Option<Pattern>,

    /// The address AND MASK must be VALUE, both in hex, with alternatives as for --prefix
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

    #[arg(long, value_name = "MODE")]
    #[arg(help = format!("Search for ever better scores among the addresses that meet the other flags: {}", Score::modes()))]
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
        let Self { count, all, min_score, stop_score, .. } = *self;
        let conditions = self.conditions()?;
        let Some(mode) = self.score else {
            if min_score.or(stop_score).is_some() {
                let refusal = "--min-score and --stop-score need --score";
                return Err(Error::not_applicable(&["min-score", "stop-score"], refusal));
            }
            let conditions = conditions.ok_or(Error::bad_input(
                "say what to search for, with --prefix, --suffix, --pattern, --score or another goal",
            ))?;
            return Ok((Goal::new(conditions, None)?, self.count_of_matches()));
        };
        if all && min_score.is_none() {
            let refusal = "with --score, --all needs --min-score to say which addresses match";
            return Err(Error::bad_input(refusal).about("all"));
        }
        let scoring = Scoring { mode, least: min_score.unwrap_or(1) };
        let goal = Goal::new(conditions.unwrap_or_default(), Some(scoring))?;
        goal.check_score(stop_score.unwrap_or(0)).map_err(|error| error.about("stop-score"))?;
        // With no least score, --count counts the times that the best is beaten.
        let only_better = min_score.is_none() || !all && count.is_none();
        Ok((goal, StopRule { count, only_better, stop_score }))
    }

    /// Like [`GoalFlags::resolve`], for Bitcoin. Its goal is a list of prefixes, which also fix the
    /// type of address.
    pub fn resolve_bitcoin(&self) -> Result<(Goal, StopRule, AddressType)> {
        let Self { case_sensitive, ignore_case, count, all, .. } = *self;
        let (prefix, words) = (self.prefix.clone(), self.words.clone());
        let usable =
            Self { prefix, words, case_sensitive, ignore_case, count, all, ..Self::default() };
        if *self != usable {
            let keys = ["prefix", "words", "case-sensitive", "ignore-case", "count", "all"];
            let refusal = "a Bitcoin search takes its goal from --prefix or --words; the other \
                           goals and the scores are for Ethereum";
            return Err(refuse_all::<Self>(&keys, refusal));
        }
        let words = match (&self.words, self.prefix.first()) {
            (Some(path), None) => Words::read(path, Notation::of_bitcoin, !ignore_case)?,
            (None, Some(first)) => (Notation::of_bitcoin(first).map_err(Error::bad_input))
                .and_then(|notation| Words::new(notation, !ignore_case, usable.prefix))
                .map_err(|error| error.within("--prefix").about("prefix"))?,
            _ => {
                return Err(Error::bad_input(
                    "say what to search for, either with --prefix, as in --prefix 1Love, or with --words",
                ));
            }
        };
        let Notation::Bitcoin(kind) = words.notation() else { unreachable!("a list has a word") };
        Ok((words.try_into()?, self.count_of_matches(), kind))
    }

    fn count_of_matches(&self) -> StopRule {
        StopRule { count: self.count.or((!self.all).then_some(1)), ..StopRule::default() }
    }

    /// What the flags other than the score ask for, if any is given.
    fn conditions(&self) -> Result<Option<Match>> {
        let is_cased = self.case_sensitive;
        let read = |path: &PathBuf| Words::read(path, |_| Ok(Notation::Hex), is_cased);
        let mut words = self.words.as_ref().map(read).transpose()?;
        let prefixes = self.prefix.iter().map(|text| Pattern::prefix(text).refuse("--prefix"));
        let mut patterns = self.patterns(&prefixes.collect::<Result<Vec<_>>>()?);
        // A device tries patterns one by one, but looks words up.
        if patterns.len() > MOST_ALTERNATIVES && words.is_none() && self.prefix.len() > 1 {
            let listed = Words::new(Notation::Hex, is_cased, self.prefix.iter().cloned());
            words = Some(listed.map_err(|error| error.within("--prefix"))?);
            patterns = self.patterns(&[]);
        }
        let infix = |infix: &Infix| if is_cased { infix.clone() } else { infix.in_lower_case() };
        let conditions = Match {
            patterns,
            zero_bytes: self.zero_bytes.unwrap_or(0),
            or_leading: self.leading_zero_bytes.filter(|_| self.either),
            above: self.above,
            below: self.below,
            words,
            infixes: self.contains.iter().map(infix).collect(),
            cased_infixes: is_cased && !self.contains.is_empty(),
        };
        // A pattern that fixes nothing is still a goal.
        let is_given = !(self.pattern.is_empty() && self.bits.is_empty());
        Ok((is_given || conditions != Match::default()).then_some(conditions))
    }

    /// Every way to take one of the prefixes and one alternative of each other flag. If there are
    /// too many it gives one more than the limit, which the goal then refuses.
    fn patterns(&self, prefixes: &[Pattern]) -> Vec<Pattern> {
        let leading = self.leading_zero_bytes.filter(|_| !self.either);
        let leading = leading.map(|count| Pattern::from(Score::LeadingZeroBytes.required(count)));
        let parts = [
            prefixes,
            &self.suffix,
            &self.pattern,
            &self.bits,
            self.hook_flags.as_slice(),
            leading.as_slice(),
        ];
        let mut patterns = vec![Pattern::default()];
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            let cased = |&pattern: &Pattern| {
                if self.case_sensitive { pattern } else { pattern.in_any_case() }
            };
            let joined = patterns
                .iter()
                .flat_map(|so_far| part.iter().map(cased).filter_map(|it| so_far.and(it)));
            patterns = joined.take(MOST_ALTERNATIVES + 1).collect();
            if patterns.len() > MOST_ALTERNATIVES {
                break;
            }
        }
        patterns
    }
}
