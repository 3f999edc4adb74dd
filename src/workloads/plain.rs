//! The short way to a workload: one command that searches a range to its end and lists the hits.

use std::marker::PhantomData;
use std::sync::Arc;

use clap::{ArgMatches, Command, Parser};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::workload::Workload;
use crate::config::Settings;
use crate::registry::Variant;
use crate::scheduler::{Case, Job};
use crate::session::{Flow, Outcome, SearchOptions, Session, Shown, Task};
use crate::store::{Append, Candidate, Commit};
use crate::{Context, Result};

/// A job whose fields are both its command's arguments and its [`Job::inputs`].
pub trait PlainJob: Job + Parser + DeserializeOwned {
    /// A long job, for `quern bench` and `quern tune`. Its known answers are the selftest.
    fn typical() -> Self;

    /// Refuses inputs past the limits. No other method is called on a job that fails this.
    fn check(&self) -> Result<()>;

    /// A hit, in words.
    fn describe(&self, hit: Candidate) -> String;
}

/// The workload of a [`PlainJob`]. A finished job is printed, and appended to `NAME-results.jsonl`.
pub struct Plain<J>(PhantomData<J>);

impl<J: PlainJob> Plain<J> {
    /// The workload, for the list that [`crate::cli::main`] takes.
    pub fn workload() -> Box<dyn Workload> {
        Box::new(Self(PhantomData))
    }

    fn checked(job: J) -> Result<Arc<dyn Job>> {
        job.check()?;
        Ok(Arc::new(job))
    }
}

impl<J: PlainJob> Workload for Plain<J> {
    fn name(&self) -> &'static str {
        J::typical().workload()
    }

    fn commands(&self) -> Vec<Command> {
        vec![J::command().name(self.name())]
    }

    fn plan(&self, _: &str, arguments: &ArgMatches, _: &Settings) -> Result<Task> {
        let job = Self::checked(J::from_arg_matches(arguments).refuse(self.name())?)?;
        Ok(Box::new(move |session| {
            if session.replay(&job.key(session.settings.shard).file_stem())? {
                return Ok(());
            }
            let search = session.start(job, SearchOptions::default())?;
            let outcome = search.finish(|_| Ok(Flow::Continue))?;
            let workload = Self(PhantomData);
            let conclude = |outcome: &Outcome| workload.conclude(outcome, session);
            outcome.as_ref().map_or(Ok(()), conclude)?;
            session.recheck(workload.name(), |inputs| workload.job(inputs), conclude)
        }))
    }

    fn variants(&self) -> &'static [Variant] {
        J::typical().variants()
    }

    fn job(&self, inputs: &Value) -> Result<Arc<dyn Job>> {
        Self::checked(J::deserialize(inputs).refuse(self.name())?)
    }

    fn conclude(&self, outcome: &Outcome, session: &Session) -> Result<()> {
        let job: &J = outcome.job.expect();
        let hits: Vec<_> = outcome.progress.hits.iter().map(|&hit| job.describe(hit)).collect();
        let heading = format!("{}: {} found", outcome.title(), hits.len());
        let mut json = json!({ "job": job.inputs(), "hits": hits });
        let text = [vec![heading], hits].concat().join("\n  ");
        if let Some(shard) = outcome.shard {
            json["shard"] = json!(shard.to_string());
            return session.console.result(&text, &json);
        }
        let (file, lines) =
            (format!("{}-results.jsonl", self.name()).into(), vec![json.to_string()]);
        let commit = Commit {
            appends: vec![Append { file, lines, is_shared: false, identity: &["/job"] }],
            removals: Vec::from_iter(outcome.checkpoint.clone()),
            ends_job: true,
            ..Commit::new(Shown { text, json })
        };
        session.record(&outcome.job.key(None).file_stem(), commit)
    }

    fn selftest_cases(&self, _full: bool) -> Vec<Case> {
        J::typical().known_answers()
    }

    fn bench_jobs(&self) -> Vec<Arc<dyn Job>> {
        vec![Arc::new(J::typical())]
    }
}
