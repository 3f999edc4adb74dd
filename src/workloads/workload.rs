//! What a workload gives the commands.

use std::path::Path;
use std::sync::Arc;

use clap::{ArgMatches, Command};
use serde_json::Value;

use crate::config::Settings;
use crate::device::DeviceInfo;
use crate::registry::Variant;
use crate::scheduler::{Case, Job, Shape, Span};
use crate::session::{Outcome, Session, Shown, Task};
use crate::store::Candidate;
use crate::{Error, Result};

/// A variant that `quern selftest` has built, for which a workload may make checks to measure.
pub struct Probe<'a> {
    /// The job that it was built for. Checks must have its build key, and a level that fits.
    pub job: &'a Arc<dyn Job>,
    /// The variant.
    pub variant: &'static Variant,
    /// Where it runs.
    pub device: &'a DeviceInfo,
    /// Its batch sizes.
    pub shape: Shape,
    /// Whether `--full` was given.
    pub full: bool,
}

/// A job whose hits are all known.
pub struct WholeSearch {
    /// The job.
    pub job: Arc<dyn Job>,
    /// Its hits.
    pub hits: Vec<Candidate>,
}

/// A kind of search. Given to [`crate::cli::main`], it gets every command.
pub trait Workload: Send + Sync {
    /// Its name, which is also that of its first command.
    fn name(&self) -> &'static str;

    /// Its commands. A batch file's job takes the first one's arguments as keys.
    fn commands(&self) -> Vec<Command>;

    /// Checks the arguments of one of its commands. Nothing is written, and no device is opened.
    fn plan(&self, command: &str, arguments: &ArgMatches, settings: &Settings) -> Result<Task>;

    /// What makes a batch's job the same as a finished one; unless overridden, its `keys`. It can
    /// leave out those that change no result, or add the contents of a file that they name. `None`
    /// for a job that runs every time. Only a hash is stored, but it must hold no secret.
    fn batch_inputs(&self, _arguments: &ArgMatches, keys: Value) -> Result<Option<Value>> {
        Ok(Some(keys))
    }

    /// The flags for its work file, if it has one: a list of jobs that `quern run` works through
    /// where no batch gives any. `run`, `merge` and `cluster` take these flags.
    fn work_file_flags(&self) -> Option<Command> {
        None
    }

    /// Like [`Workload::plan`], for those flags and for `file`, or else the usual work file.
    fn plan_work_file(&self, _file: Option<&Path>, _: &ArgMatches, _: &Settings) -> Result<Task> {
        Err(Error::bad_input(format_args!("{} has no work file", self.name())))
    }

    /// What is left of its work file, for `quern status`: one line, and members for the JSON object.
    /// `note` is what a live run has given to [`Session::set_status_note`]. Nothing is written.
    fn backlog(&self, _: &Settings, _note: Option<&Value>) -> Result<Option<Shown>> {
        Ok(None)
    }

    /// Its rows of the kernel registry.
    fn variants(&self) -> &'static [Variant];

    /// Makes a job again from its [`Job::inputs`], which may come from anywhere and are checked.
    fn job(&self, inputs: &Value) -> Result<Arc<dyn Job>>;

    /// Prints and records a job that was done in shards or on other machines, as a local run would.
    fn conclude(&self, outcome: &Outcome, session: &Session) -> Result<()>;

    /// Known answers for `quern selftest`: a fair sample, or with `full` all of them.
    fn selftest_cases(&self, full: bool) -> Vec<Case>;

    /// More known answers, placed at the edges of a variant's lanes, tiles and batches.
    fn edge_cases(&self, _probe: &Probe) -> Vec<Case> {
        Vec::new()
    }

    /// Spans on which a variant must agree with the host exactly: by default, random ones of the
    /// probe's job.
    fn comparisons(&self, probe: &Probe, random: &mut fastrand::Rng) -> Vec<(Arc<dyn Job>, Span)> {
        const LENGTH: u64 = 4096;
        let job = probe.job;
        let compare = |_| {
            let drawn = random.u64(..job.units().max(1));
            let unit =
                (drawn..job.units()).chain(0..drawn).find(|&unit| job.unit_size(unit) > 0)?;
            let index = random.u64(..job.unit_size(unit));
            Some((job.clone(), Span::around(&**job, Candidate { unit, index }, LENGTH / 2, LENGTH)))
        };
        (0..if probe.full { 8 } else { 1 }).filter_map(compare).collect()
    }

    /// Jobs that `quern selftest` runs from end to end, of a size that suits the device.
    fn whole_searches(&self, _device: &DeviceInfo, _full: bool) -> Vec<WholeSearch> {
        Vec::new()
    }

    /// The cases in a user's file, for `quern selftest --factors`, if the workload takes one.
    fn read_cases(&self, _file: &Path) -> Option<Result<Vec<Case>>> {
        None
    }

    /// Typical long jobs for `quern bench`, the most typical first. Each variant fits at least one.
    /// `quern tune` compares variants on the first.
    fn bench_jobs(&self) -> Vec<Arc<dyn Job>>;

    /// The jobs that the words after `quern bench WORKLOAD` ask for: by default, the typical ones
    /// with those words in their title.
    fn bench_jobs_named(&self, words: &[String]) -> Result<Vec<Arc<dyn Job>>> {
        let is_named = |job: &Arc<dyn Job>| {
            let title = job.title();
            words.iter().all(|word| {
                title
                    .split(|it: char| !it.is_alphanumeric())
                    .any(|own| own.eq_ignore_ascii_case(word))
            })
        };
        let (named, others): (Vec<_>, Vec<_>) = self.bench_jobs().into_iter().partition(is_named);
        if named.is_empty() {
            let titles: Vec<_> = others.iter().map(|job| job.title()).collect();
            return Err(Error::bad_input(format_args!(
                "no typical job has those words; the jobs are:\n  {}",
                titles.join("\n  ")
            )));
        }
        Ok(named)
    }
}
