//! The last step of every search, wherever it ran: its results are recorded, and then shown.

use std::collections::HashSet;

use rayon::prelude::*;
use serde_json::Value;

use super::result_set::ResultSet;
use crate::session::{Outcome, Session};
use crate::store::files;
use crate::workloads::vanity::ethereum::Address;
use crate::workloads::vanity::job::VanityJob;
use crate::workloads::vanity::results::{self, Finding};
use crate::{Context, Error, ErrorKind, Result};

/// Findings that are turned into text and written at once, which bounds the memory of a flood.
const FINDINGS_PER_WRITE: usize = 4096;

/// Records the results of one search.
pub struct Recorder<'a> {
    session: &'a Session,
    /// Names the search in each result.
    pub search: String,
    /// Without this, results are only shown.
    is_recording: bool,
    /// Addresses that are shown, but not recorded a second time.
    recorded: HashSet<Address>,
}

impl<'a> Recorder<'a> {
    /// One that writes nothing.
    pub fn show_only(session: &'a Session, search: String) -> Self {
        Self { session, search, is_recording: false, recorded: HashSet::new() }
    }

    /// Fails if the results file cannot be written, so that no search starts in vain.
    pub fn open(session: &'a Session, search: String) -> Result<Self> {
        session.make_dir()?;
        let path = results::path(session);
        if path.exists() {
            let opened = std::fs::File::options().append(true).open(&path);
            opened.context(format_args!("cannot write {}", path.display()))?;
        }
        Ok(Self { is_recording: true, ..Self::show_only(session, search) })
    }

    /// For hits from shard files, which outlive their search and may be read any number of times.
    pub fn skip_recorded(&mut self) -> Result<()> {
        results::for_each(&results::path(self.session), "", |address, _| {
            self.recorded.insert(address);
        })
    }

    /// Records findings that have no key file, and shows them.
    pub fn deliver(&self, job: &VanityJob, findings: &[Finding]) -> Result<()> {
        for findings in findings.chunks(FINDINGS_PER_WRITE) {
            let to_json = |finding: &Finding| finding.to_json(job, &self.search, None);
            let lines: Vec<_> = findings.par_iter().with_min_len(256).map(to_json).collect();
            let pairs = findings.iter().zip(&lines);
            let new = pairs.filter(|(finding, _)| !self.recorded.contains(&finding.address));
            self.record(new.map(|(_, line)| line))?;
            lines.iter().try_for_each(|line| results::show(self.session, line))?;
        }
        Ok(())
    }

    /// Adds results to the file, with one write to the disk.
    pub fn record<'r>(&self, results: impl IntoIterator<Item = &'r Value>) -> Result<()> {
        let lines: Vec<_> = results.into_iter().map(Value::to_string).collect();
        if lines.is_empty() || !self.is_recording {
            return Ok(());
        }
        // The folder may have been removed while the search ran.
        self.session.make_dir()?;
        files::append_lines(&results::path(self.session), &lines)
    }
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
    let mut recorder = Recorder::open(session, outcome.job.key(None).hash())?;
    recorder.skip_recorded()?;
    recorder.deliver(job, &findings)
}
