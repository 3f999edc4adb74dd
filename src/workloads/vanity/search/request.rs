//! A search as the user asks for it, before its start and seed are chosen.

use std::time::Duration;

use ruint::aliases::U256;
use serde_json::json;

use crate::Result;
use crate::config::Shard;
use crate::scheduler::Job;
use crate::store::JobKey;
use crate::workloads::vanity::goal::Goal;
use crate::workloads::vanity::job::{Inputs, LONGEST_SPAN, VanityJob};
use crate::workloads::vanity::keys::KeyFlags;
use crate::workloads::vanity::stop_rule::StopRule;
use crate::workloads::vanity::target::{PublicKey, Target};

/// A search as it was asked for.
#[derive(Clone, Debug)]
pub struct SearchRequest {
    /// What is searched.
    pub target: Target,
    /// Which addresses are hits.
    pub goal: Goal,
    /// Which hits become results.
    pub stop_rule: StopRule,
    /// The first offset or salt; without it, a random one.
    pub start: Option<U256>,
    /// How many offsets or salts; without it, more than can be tried.
    pub span: Option<u64>,
    /// Ends this run after so long.
    pub time: Option<Duration>,
    /// Where results and keys go.
    pub output: OutputPolicy,
}

/// What a search writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OutputPolicy {
    /// Nothing: results are only shown, and the search cannot be resumed.
    ShowOnly,
    /// Results and checkpoints.
    Results,
    /// Results and their keys. A seed of quern's takes the place of the target's public key.
    Keys(KeyFlags),
}

impl SearchRequest {
    /// Fails if no job can be made of the request.
    pub fn check(&self) -> Result<()> {
        self.job(self.fresh_start()?, None).map(drop)
    }

    /// The job that searches from `start`, and from a seed's public key if one is given.
    pub(super) fn job(&self, start: U256, seed: Option<PublicKey>) -> Result<VanityJob> {
        let (mut target, goal) = (self.target.clone(), self.goal.clone());
        if let (Target::Keys(keys), Some(public_key)) = (&mut target, seed) {
            keys.public_key = public_key;
        }
        let room = target.room_after(start)?.min(U256::from(LONGEST_SPAN - 1));
        let span = self.span.unwrap_or(room.to::<u64>() + 1);
        VanityJob::new(Inputs { target, goal, keep: self.stop_rule, start: start.into(), span })
    }

    /// The start that was given, or else a new random one.
    pub(super) fn fresh_start(&self) -> Result<U256> {
        self.start.map_or_else(|| self.target.random_start(), Ok)
    }

    /// What names the request in saved state. It leaves out what quern chooses for each `job`.
    pub(super) fn key(&self, job: &VanityJob, shard: Option<Shard>) -> JobKey {
        let Self { target, goal, stop_rule, span, .. } = self;
        let start = self.start.map(|start| start.to_string());
        let makes_keys = matches!(self.output, OutputPolicy::Keys(_));
        let inputs = json!([target, goal, stop_rule, start, span, makes_keys]);
        JobKey { workload: job.workload().into(), inputs, shard }
    }
}
