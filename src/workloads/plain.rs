//! The short way to a workload: one command that searches a range to its end and lists the hits.

use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{ArgMatches, Command, Parser};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Task, Workload};
use crate::config::Settings;
use crate::registry::Variant;
use crate::scheduler::{Case, Job};
use crate::session::{Flow, Outcome, SearchOptions, Session};
use crate::store::{Candidate, files};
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

    fn results_file(&self, session: &Session) -> PathBuf {
        session.settings.dir.join(format!("{}-results.jsonl", self.name()))
    }

    fn has_result(&self, inputs: &Value, session: &Session) -> Result<bool> {
        let mut is_there = false;
        files::for_each_line(&self.results_file(session), |line| {
            is_there |= serde_json::from_str(line).is_ok_and(|it: Value| it["job"] == *inputs);
        })?;
        Ok(is_there)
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
            let outcome =
                session.start(job, SearchOptions::default())?.finish(|_| Ok(Flow::Continue))?;
            Self(PhantomData).conclude(&outcome, session)?;
            outcome.discard_checkpoint()
        }))
    }

    fn is_recorded(&self, arguments: &ArgMatches, session: &Session) -> Result<bool> {
        let inputs = J::from_arg_matches(arguments).refuse(self.name())?.inputs();
        Ok(self.has_result(&inputs, session)? && session.settings.shard.is_none())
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
        let mut object = json!({ "job": job.inputs(), "hits": hits });
        match outcome.shard {
            Some(shard) => object["shard"] = json!(shard.to_string()),
            None if outcome.is_assembled && self.has_result(&object["job"], session)? => {}
            None => {
                let file = self.results_file(session);
                session.make_dir().and_then(|()| files::append_line(&file, &object.to_string()))?;
            }
        }
        let heading = format!("{}: {} found", outcome.title(), hits.len());
        session.console.result(&[vec![heading], hits].concat().join("\n  "), &object)
    }

    fn selftest_cases(&self, _full: bool) -> Vec<Case> {
        J::typical().known_answers()
    }

    fn bench_jobs(&self) -> Vec<Arc<dyn Job>> {
        vec![Arc::new(J::typical())]
    }
}
