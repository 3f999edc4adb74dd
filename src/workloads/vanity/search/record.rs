//! The last step of every search, wherever it ran: its results are recorded, and then shown.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::Value;

use super::result_set::ResultSet;
use crate::session::{Outcome, Session};
use crate::store::{Append, Commit, Journal};
use crate::workloads::vanity::job::VanityJob;
use crate::workloads::vanity::results::{self, Finding};
use crate::{Context, Error, ErrorKind, Result};

/// Findings that are turned into text and committed at once, which bounds the memory of a flood.
const FINDINGS_PER_COMMIT: usize = 4096;

/// Records the results of one search through its journal.
pub struct Recorder<'a> {
    session: &'a Session,
    /// Without one, results are only shown.
    journal: Option<Journal<()>>,
    /// The name of the search's `.search` file, if it can be resumed.
    state_file: Option<PathBuf>,
}

impl<'a> Recorder<'a> {
    /// A recorder that writes nothing.
    pub fn show_only(session: &'a Session) -> Self {
        Self { session, journal: None, state_file: None }
    }

    /// Opens the journal `name`, which completes what an earlier run began to record. It fails if
    /// the results file cannot be written, so that no search starts in vain.
    pub fn open(session: &'a Session, name: &str, state_file: Option<&Path>) -> Result<Self> {
        let path = results::path(session);
        if path.exists() {
            let opened = std::fs::File::options().append(true).open(&path);
            opened.context(format_args!("cannot write {}", path.display()))?;
        }
        let journal = Some(session.journal(name)?.ok_or_else(|| already_running(session))?);
        let state_file = state_file.and_then(Path::file_name).map(PathBuf::from);
        Ok(Self { session, journal, state_file })
    }

    /// Whether an earlier run died in the search's very last step, which is now complete.
    pub fn has_ended(&self) -> bool {
        self.journal.as_ref().is_some_and(Journal::has_ended)
    }

    /// Records and shows findings that have no key file. `search` is the search's id.
    pub fn deliver(&mut self, job: &VanityJob, search: &str, findings: &[Finding]) -> Result<()> {
        for findings in findings.chunks(FINDINGS_PER_COMMIT) {
            let to_json = |finding: &Finding| finding.to_json(job, search, None);
            let lines: Vec<_> = findings.par_iter().with_min_len(256).map(to_json).collect();
            self.record(&lines)?;
            lines.iter().try_for_each(|line| results::show(self.session, line))?;
        }
        Ok(())
    }

    /// Adds results to the results file and to the `.search` file, in one commit.
    pub fn record(&mut self, results: &[Value]) -> Result<()> {
        let lines: Vec<_> = results.iter().map(Value::to_string).collect();
        let to_state = self.state_file.clone();
        let to_state =
            to_state.map(|file| Append { file, lines: lines.clone(), ..Append::default() });
        let to_results =
            Append { file: results::FILE.into(), lines, is_shared: false, identity: &["/address"] };
        let appends = [to_results].into_iter().chain(to_state).collect();
        self.commit(Commit { appends, ..Commit::new(()) })?;
        results.iter().for_each(|result| self.session.notify_result(result));
        self.journal.iter_mut().try_for_each(Journal::clear)
    }

    /// Removes the files that the search would resume from. With `has_results` a batch's job is
    /// also marked as done.
    pub fn end(mut self, checkpoint: Option<PathBuf>, has_results: bool) -> Result<()> {
        let removals = self.state_file.take().into_iter().chain(checkpoint).collect();
        self.commit(Commit { removals, ends_job: has_results, ..Commit::new(()) })?;
        self.close()
    }

    /// Closes the journal, and leaves the search so that it can be resumed.
    pub fn close(self) -> Result<()> {
        self.journal.map_or(Ok(()), Journal::close)
    }

    fn commit(&mut self, commit: Commit<()>) -> Result<()> {
        let Some(journal) = &mut self.journal else { return Ok(()) };
        // The folder may have been removed while the search ran.
        self.session.make_dir()?;
        journal.push(commit)?;
        journal.apply(&|| self.session.stop.is_requested())
    }
}

/// The refusal of a search that another process holds.
pub fn already_running(session: &Session) -> Error {
    let dir = session.settings.dir.display();
    Error::other(format_args!("another quern is already working on this search in {dir}"))
}

/// Ends a job that was put together from shards.
pub fn conclude(outcome: &Outcome, session: &Session) -> Result<()> {
    let job: &VanityJob = outcome.job.expect();
    let hits = Vec::from_iter(outcome.progress.hits.iter().copied());
    let mut results = ResultSet::new(job.inputs.keep, &job.inputs.goal);
    let findings = results.add_all(job, &hits, &session.stop)?;
    if findings.is_empty() {
        return Err(Error::new(ErrorKind::NoMatch, "the whole span holds no match"));
    }
    let search = outcome.job.key(None).hash();
    let mut recorder = Recorder::open(session, &search, None)?;
    recorder.deliver(job, &search, &findings)?;
    recorder.close()
}
