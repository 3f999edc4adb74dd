//! What trial factoring gives quern's commands.

use std::path::Path;
use std::sync::Arc;

use clap::{ArgMatches, Command, CommandFactory, FromArgMatches};
use serde_json::{Value, json};

use super::job::{FactorJob, NAME};
use super::{bench, command, selftest, table, variants};
use crate::config::Settings;
use crate::device::DeviceInfo;
use crate::registry::Variant;
use crate::scheduler::{Case, Job, Span};
use crate::session::{Outcome, Session};
use crate::workloads::{Probe, Task, WholeSearch, Workload};
use crate::{Context, Result};

/// The workload.
pub struct Factor;

impl Workload for Factor {
    fn name(&self) -> &'static str {
        NAME
    }

    fn commands(&self) -> Vec<Command> {
        vec![command::Arguments::command()]
    }

    fn plan(&self, _: &str, arguments: &ArgMatches, settings: &Settings) -> Result<Task> {
        read(arguments)?.plan(settings)
    }

    fn batch_inputs(&self, arguments: &ArgMatches, keys: Value) -> Result<Option<Value>> {
        let fixing =
            ["wagstaff", "k", "stages", "stop-after-factor", "ini", "like"].map(|key| &keys[key]);
        Ok(read(arguments)?.range().map(|range| json!([range, fixing])))
    }

    fn work_file_flags(&self) -> Option<Command> {
        Some(command::WorkFlags::command())
    }

    fn plan_work_file(
        &self,
        file: Option<&Path>,
        arguments: &ArgMatches,
        settings: &Settings,
    ) -> Result<Task> {
        command::WorkFlags::from_arg_matches(arguments).refuse(NAME)?.plan(file, settings)
    }

    fn variants(&self) -> &'static [Variant] {
        variants::VARIANTS
    }

    fn job(&self, inputs: &Value) -> Result<Arc<dyn Job>> {
        Ok(Arc::new(FactorJob::from_inputs(inputs)?))
    }

    fn conclude(&self, outcome: &Outcome, session: &Session) -> Result<()> {
        command::conclude(outcome, session)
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
        Some(
            table::read(file).map(|known| known.into_iter().flat_map(selftest::cases_of).collect()),
        )
    }

    fn bench_jobs(&self) -> Vec<Arc<dyn Job>> {
        bench::typical_jobs()
    }

    fn bench_jobs_named(&self, words: &[String]) -> Result<Vec<Arc<dyn Job>>> {
        Ok(vec![bench::named_job(words)?])
    }
}

fn read(arguments: &ArgMatches) -> Result<command::Arguments> {
    command::Arguments::from_arg_matches(arguments).refuse(NAME)
}
