//! A search's odds in words: before it starts, and while it runs.

use std::f64::consts::LN_2;
use std::time::Duration;

use indicatif::{HumanCount, HumanDuration};

use super::result_set::ResultSet;
use crate::session::Status;
use crate::workloads::vanity::goal::{Goal, Match};
use crate::workloads::vanity::stop_rule::StopRule;

const YEAR: f64 = 365.25 * 86_400.0;

/// Addresses a second that stand for a very fast card, before any speed is measured.
const FAST_RATE: f64 = 5e9;

/// States the odds of the hit that would end the search, or else of its first.
pub fn announce(goal: &Goal, rule: StopRule, size: f64) {
    let bar = rule.stop_score.unwrap_or(0);
    let chance = goal.chance(bar);
    let is_open = rule.only_better && rule.stop_score.is_none() && goal.least_score(0) <= 1;
    let both = if *goal.conditions() == Match::default() { "" } else { "matches and " };
    let what = match goal.scoring() {
        None => "matches".into(),
        Some(_) if is_open && chance * FAST_RATE >= 1.0 => {
            let bar = (1..).find(|&bar| goal.chance(bar + 1) * FAST_RATE < 1.0).unwrap_or(1);
            return log::info!(
                "odds: 1 in {} addresses {both}scores {bar} or more",
                amount(1.0 / goal.chance(bar))
            );
        }
        Some(_) => format!("{both}scores {} or more", goal.least_score(bar)),
    };
    let median = LN_2 / chance;
    log::info!(
        "odds: 1 in {} addresses {what}; the median search tries {}",
        amount(1.0 / chance),
        amount(median.max(1.0))
    );
    if median / FAST_RATE > 100.0 * YEAR {
        log::warn!(
            "this would take centuries: the median is {} even at 5 billion addresses a second",
            time(median / FAST_RATE)
        );
    } else if size < median {
        log::info!("the whole span has a chance of {:.1}%", percent_within(size, chance));
    }
}

/// The odds of a running job's next result.
pub struct NextResult {
    /// The chance of one address.
    chance: f64,
    /// The results so far, and the job's count of addresses when the last came.
    found: u64,
    since: f64,
}

impl NextResult {
    /// For a job of which earlier runs have tried `tried_before` addresses.
    pub fn new(goal: &Goal, results: &ResultSet, tried_before: f64) -> Self {
        let since = if results.found == 0 { -tried_before } else { 0.0 };
        Self { chance: goal.chance(results.bar()), found: results.found, since }
    }

    /// What there is so far, the chance that the next result had come by now, and its median time.
    pub fn remark(&mut self, goal: &Goal, results: &ResultSet, status: &Status) -> String {
        let (found, bar) = (results.found, results.bar());
        if found != self.found {
            self.chance = goal.chance(bar);
            (self.found, self.since) = (found, status.tried);
        }
        let mut remark = match (found, bar) {
            (0, _) => String::new(),
            (_, 0) => format!("{found} found; for the next: "),
            _ => format!("best score {}; for a better one: ", bar - 1),
        };
        let percent = percent_within(status.tried - self.since, self.chance);
        remark += &format!("{percent:.1}% chance so far");
        if status.rate > 0.0 {
            remark += &format!(", median time {}", time(LN_2 / self.chance / status.rate));
        }
        remark
    }
}

/// An address count or a rate, exact while it is short.
pub fn amount(count: f64) -> String {
    if count < 1e15 { HumanCount(count.round() as u64).to_string() } else { format!("{count:.2e}") }
}

fn percent_within(tries: f64, chance: f64) -> f64 {
    -100.0 * (-tries * chance).exp_m1()
}

fn time(seconds: f64) -> String {
    match seconds {
        ..1.0 => "under a second".into(),
        ..YEAR => HumanDuration(Duration::from_secs_f64(seconds)).to_string(),
        _ => format!("{} years", amount((seconds / YEAR).ceil())),
    }
}
