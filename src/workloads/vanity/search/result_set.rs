//! Which hits become results, and when there are enough.

use std::collections::HashSet;

use rayon::prelude::*;

use crate::Result;
use crate::scheduler::Wanted;
use crate::session::Stop;
use crate::store::Candidate;
use crate::workloads::vanity::ethereum::Address;
use crate::workloads::vanity::goal::Goal;
use crate::workloads::vanity::job::{Inputs, VanityJob};
use crate::workloads::vanity::results::Finding;
use crate::workloads::vanity::stop_rule::StopRule;

/// Hits that a thread derives between two checks of the stop flag: some 20 ms of work for keys.
const HITS_PER_THREAD: usize = 256;

/// What a search has kept, in this run and earlier ones.
pub struct ResultSet {
    rule: StopRule,
    /// How many results there are.
    pub found: u64,
    /// Their best score.
    pub best: Option<u32>,
    /// The results so far. Their hits come again after a resume, or after a kernel is barred.
    addresses: HashSet<Address>,
}

impl ResultSet {
    pub fn new(mut rule: StopRule, goal: &Goal) -> Self {
        if rule.only_better {
            rule.stop_score = rule.stop_score.or(goal.greatest_score());
        }
        Self { rule, found: 0, best: None, addresses: HashSet::new() }
    }

    /// Counts a result that is on the disk already.
    pub fn add_earlier(&mut self, address: Address, score: Option<u32>) {
        if self.addresses.insert(address) {
            self.count(score);
        }
    }

    fn count(&mut self, score: Option<u32>) {
        self.found += 1;
        self.best = self.best.max(score);
    }

    pub fn is_complete(&self) -> bool {
        self.rule.count.is_some_and(|count| self.found >= count)
            || self.rule.stop_score.is_some_and(|score| self.best >= Some(score))
    }

    /// The least score that is still worth a report.
    pub fn bar(&self) -> u32 {
        self.best.filter(|_| self.rule.only_better).map_or(0, |best| best + 1)
    }

    /// The bar for a job of `size` candidates. A search for better scores skips those that are
    /// sure to be beaten within its first moments, which would only flood the host.
    pub fn opening_bar(&self, goal: &Goal, size: u128) -> u32 {
        /// So many are expected to reach the bar that the chance of none is e^-64.
        const EXPECTED: f64 = 64.0;
        const FIRST_TRIES: u128 = 1 << 18;
        let is_sure = |&bar: &u32| goal.chance(bar) * size.min(FIRST_TRIES) as f64 >= EXPECTED;
        let last = self.rule.stop_score.filter(|_| self.rule.only_better).unwrap_or(0);
        (self.bar() + 1..=last).take_while(is_sure).last().unwrap_or(self.bar())
    }

    /// Adds a finding if the stop rule keeps it, and says whether it did.
    fn add(&mut self, finding: &Finding) -> bool {
        let is_kept = !self.is_complete()
            && finding.score.is_none_or(|score| score >= self.bar())
            && self.addresses.insert(finding.address);
        if is_kept {
            self.count(finding.score);
        }
        is_kept
    }

    /// Confirms and adds hits in their order until there are enough. Returns those that are kept.
    pub fn add_all(
        &mut self,
        job: &VanityJob,
        hits: &[Candidate],
        stop: &Stop,
    ) -> Result<Vec<Finding>> {
        let mut kept = Vec::new();
        let chunks = hits.chunks(HITS_PER_THREAD * rayon::current_num_threads());
        for (number, chunk) in chunks.enumerate() {
            if self.is_complete() {
                break;
            }
            // The first chunk ignores a stop, so a rare hit is never dropped. The rest of a long
            // list is found again when the search resumes.
            if number > 0 {
                stop.check()?;
            }
            kept.extend(confirm(job, chunk).into_iter().filter(|finding| self.add(finding)));
        }
        Ok(kept)
    }

    /// Adds at most one of the hits: the one with the best score, or where any will do the first.
    pub fn add_best(&mut self, job: &VanityJob, hits: &[Candidate]) -> Option<Finding> {
        let best = match self.rule {
            StopRule { only_better: false, stop_score: None, .. } => {
                hits.chunks(1).find_map(|hit| confirm(job, hit).pop())
            }
            _ => confirm(job, hits).into_iter().max_by_key(|finding| finding.score),
        };
        best.filter(|finding| self.add(finding))
    }
}

/// Derives and scores hits with the host's reference, and drops any that it does not confirm.
fn confirm(job: &VanityJob, hits: &[Candidate]) -> Vec<Finding> {
    let goal = &job.inputs.goal;
    let finding = |&hit: &Candidate| {
        let place = job.place(hit);
        let address = job.address_at(place).filter(|&address| goal.accepts(address, 0))?;
        Some(Finding { place, address, score: goal.score(address) })
    };
    hits.par_iter().with_min_len(HITS_PER_THREAD).filter_map(finding).collect()
}

/// Keeps the hits that would become results, and raises the job's bar above them.
pub fn select_results(job: &VanityJob, hits: &mut Vec<Candidate>) -> Wanted {
    let Inputs { keep: rule, goal, .. } = &job.inputs;
    if *rule == StopRule::default() {
        return Wanted::All;
    }
    let mut results = ResultSet::new(*rule, goal);
    match rule.count {
        // Addresses are slow to derive, and only their scores would matter.
        Some(count) if !rule.only_better && rule.stop_score.is_none() => {
            hits.truncate(count.try_into().unwrap_or(usize::MAX));
            results.found = hits.len() as u64;
        }
        _ => {
            let kept = confirm(job, hits).into_iter().filter(|finding| results.add(finding));
            *hits = kept.map(|finding| job.candidate(finding.place)).collect();
        }
    }
    job.raise_bar(results.bar());
    if results.is_complete() { Wanted::Nothing } else { Wanted::More }
}
