//! What the framework calls: the workload, and its jobs as the scheduler sees them.

use std::sync::Arc;

use clap::{ArgMatches, Command, CommandFactory, FromArgMatches};
use serde::Deserialize;
use serde_json::{Value, json};

use super::job::{Inputs, VanityJob, WORKLOAD};
use super::target::Target;
use super::{cpu, flags, keys, known, opencl, search, variants};
use crate::config::Settings;
use crate::registry::Variant;
use crate::scheduler::{Case, Engine, Job, Setup, Verdict, Wanted, Watch};
use crate::session::{Outcome, Session};
use crate::store::Candidate;
use crate::workloads::{Probe, Task, Workload};
use crate::{Context, Result};

/// The workload behind `quern vanity` and `quern key`.
pub struct Vanity;

impl Workload for Vanity {
    fn name(&self) -> &'static str {
        WORKLOAD
    }

    fn commands(&self) -> Vec<Command> {
        vec![flags::VanityFlags::command(), keys::KeyCommand::command()]
    }

    fn plan(&self, command: &str, arguments: &ArgMatches, settings: &Settings) -> Result<Task> {
        if command == WORKLOAD {
            let request = flags::VanityFlags::from_arg_matches(arguments)
                .refuse("bad flags")?
                .resolve(settings)?;
            return Ok(Box::new(move |session| request.run(session)));
        }
        let command = keys::KeyCommand::from_arg_matches(arguments).refuse("bad flags")?;
        Ok(Box::new(|session| command.run(session)))
    }

    fn batch_inputs(&self, arguments: &ArgMatches, keys: Value) -> Result<Option<Value>> {
        // The keys only name the files of the init code and the words, so their contents count too.
        let flags = flags::VanityFlags::from_arg_matches(arguments).refuse("bad flags")?;
        let request = flags.resolve(&Settings::default())?;
        Ok(Some(match &request.goal.conditions().words {
            Some(words) => json!([keys, request.target, words]),
            None => json!([keys, request.target]),
        }))
    }

    fn variants(&self) -> &'static [Variant] {
        variants::VARIANTS
    }

    fn job(&self, inputs: &Value) -> Result<Arc<dyn Job>> {
        Ok(Arc::new(VanityJob::new(Inputs::deserialize(inputs).refuse("not a vanity job")?)?))
    }

    fn conclude(&self, outcome: &Outcome, session: &Session) -> Result<()> {
        search::conclude(outcome, session)
    }

    fn selftest_cases(&self, full: bool) -> Vec<Case> {
        known::for_selftest(full)
    }

    fn edge_cases(&self, probe: &Probe) -> Vec<Case> {
        known::at_edges(probe)
    }

    fn bench_jobs(&self) -> Vec<Arc<dyn Job>> {
        known::bench_jobs()
    }
}

impl Job for VanityJob {
    fn workload(&self) -> &'static str {
        WORKLOAD
    }

    fn inputs(&self) -> Value {
        json!(self.inputs)
    }

    fn title(&self) -> String {
        let target = &self.inputs.target;
        let start = target.address_type().map(|kind| format!(" for {}...", kind.start()));
        let is_plain = matches!(target, Target::Keys(keys) if keys.plain_offsets);
        let offsets = if is_plain { " with plain offsets" } else { "" };
        format!("{} search{}{offsets}", target.name(), start.unwrap_or_default())
    }

    fn units(&self) -> u64 {
        self.size().div_ceil(self.unit_size.into()) as u64
    }

    fn unit_size(&self, unit: u64) -> u64 {
        let left = self.size().saturating_sub(self.place(Candidate { unit, index: 0 }));
        left.min(self.unit_size.into()) as u64
    }

    fn variants(&self) -> &'static [Variant] {
        variants::at_level(self.level())
    }

    fn level(&self) -> u32 {
        if self.chain.hash160s > 0 { variants::HASH160_LEVEL } else { variants::KECCAK_LEVEL }
    }

    fn build_key(&self) -> String {
        format!("{:?}", self.defines())
    }

    fn open(&self, setup: &Setup) -> Result<Box<dyn Engine>> {
        Ok(if setup.variant.is_host() {
            Box::new(cpu::engine())
        } else {
            Box::new(opencl::OpenClEngine::new(self, setup)?)
        })
    }

    fn examine(&self, candidate: Candidate, watch: &Watch) -> Verdict {
        self.address_at(self.place(candidate))
            .map(|address| self.verdict(address, watch))
            .unwrap_or_default()
    }

    fn bar(&self) -> u64 {
        self.raised_bar().into()
    }

    fn select_results(&self, hits: &mut Vec<Candidate>) -> Wanted {
        search::select_results(self, hits)
    }

    fn known_answers(&self) -> Vec<Case> {
        known::for_job(self)
    }
}
