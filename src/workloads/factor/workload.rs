//! What trial factoring gives quern's commands.

use std::path::Path;
use std::sync::Arc;

use clap::{ArgMatches, Command, CommandFactory, FromArgMatches};
use serde_json::Value;

use super::gimps::{self, GimpsFlags, ResultsFlags};
use super::job::{FactorJob, NAME};
use super::{bench, command, selftest, table, variants};
use crate::config::Settings;
use crate::device::DeviceInfo;
use crate::registry::Variant;
use crate::scheduler::{Case, Job, Span};
use crate::session::{Outcome, Session, Shown};
use crate::workloads::{Probe, Task, WholeSearch, Workload};
use crate::{Context, Result};

/// The workload.
pub struct Factor;

impl Workload for Factor {
    fn name(&self) -> &'static str {
        NAME
    }

    fn commands(&self) -> Vec<Command> {
        vec![command::FactorFlags::command(), ResultsFlags::command()]
    }

    fn plan(&self, command: &str, arguments: &ArgMatches, settings: &Settings) -> Result<Task> {
        match command {
            NAME => read(arguments)?.plan(settings),
            _ => ResultsFlags::from_arg_matches(arguments).refuse(command)?.plan(settings),
        }
    }

    fn batch_inputs(&self, arguments: &ArgMatches, keys: Value) -> Result<Option<Value>> {
        Ok(read(arguments)?.batch_inputs(&keys))
    }

    fn work_file_flags(&self) -> Option<Command> {
        Some(GimpsFlags::command())
    }

    fn plan_work_file(
        &self,
        file: Option<&Path>,
        arguments: &ArgMatches,
        settings: &Settings,
    ) -> Result<Task> {
        let mut flags = GimpsFlags::from_arg_matches(arguments).refuse(NAME)?;
        flags.worktodo = file.map(|file| Some(file.into())).or(flags.worktodo);
        flags.checked_config(None, settings).map(gimps::plan)
    }

    fn backlog(&self, settings: &Settings, note: Option<&Value>) -> Result<Option<Shown>> {
        gimps::backlog(settings, note).map(Some)
    }

    fn variants(&self) -> &'static [Variant] {
        variants::VARIANTS
    }

    fn job(&self, inputs: &Value) -> Result<Arc<dyn Job>> {
        Ok(Arc::new(FactorJob::from_inputs(inputs)?))
    }

    fn conclude(&self, outcome: &Outcome, session: &Session) -> Result<()> {
        gimps::conclude(outcome, session)
    }

    fn selftest_cases(&self, full: bool) -> Vec<Case> {
        selftest::known_factors(full)
    }

    fn edge_cases(&self, probe: &Probe) -> Vec<Case> {
        selftest::edges(probe)
    }

    fn comparisons(&self, probe: &Probe, random: &mut fastrand::Rng) -> Vec<(Arc<dyn Job>, Span)> {
        selftest::comparisons(probe, random)
    }

    fn whole_searches(&self, device: &DeviceInfo, full: bool) -> Vec<WholeSearch> {
        selftest::complete_ranges(device, full)
    }

    fn read_cases(&self, file: &Path) -> Option<Result<Vec<Case>>> {
        Some(table::read(file).map(|known| selftest::cases_of(&known)))
    }

    fn bench_jobs(&self) -> Vec<Arc<dyn Job>> {
        bench::typical_jobs()
    }

    fn bench_jobs_named(&self, words: &[String]) -> Result<Vec<Arc<dyn Job>>> {
        Ok(vec![bench::named_job(words)?])
    }
}

fn read(arguments: &ArgMatches) -> Result<command::FactorFlags> {
    command::FactorFlags::from_arg_matches(arguments).refuse(NAME)
}
