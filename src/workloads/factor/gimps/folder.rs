//! The bookkeeping of a GIMPS folder: every finished stage gets exactly one result.
//!
//! A stage changes three or more files, and a crash can come between any two. So it first goes
//! into a journal, from which the next run completes whatever is missing: the results, then the
//! checkpoints' removal, then the work line. The journal also keeps results safe while another
//! program holds a lock, so the devices never wait for one.
//!
//! Replacing the work file takes time in proportion to its size. Stages that end in quick
//! succession are therefore written together, which keeps the whole cost linear.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::assignment::Assignment;
use super::result::StageResult;
use super::rules::Rules;
use super::work_file::{Busy, Check, WorkFile};
use super::work_text::{Advance, WorkText};
use crate::store::files::{self, FileLock, LockFile};
use crate::{Context, Error, ErrorKind, Result};

const JOURNAL_VERSION: u32 = 1;
/// After writing, rest this many times as long, so that files take under a twentieth of the run.
const REST_RATIO: u32 = 20;
/// The longest rest, and so the most finished work that a crash can cost.
const LONGEST_REST: Duration = Duration::from_secs(2);
/// How long another program may hold a lock during a stage before the user is told.
const QUIET_WAIT: Duration = Duration::from_secs(5);

/// All that one finished stage does to the folder.
#[derive(Serialize, Deserialize)]
struct Entry {
    result: StageResult,
    json_line: String,
    legacy_lines: Vec<String>,
    /// The checkpoints to remove, relative to the folder.
    checkpoints: Vec<PathBuf>,
    /// `None` if the line has gone from the work file.
    advance: Option<Advance>,
}

#[derive(Serialize, Deserialize)]
struct Journal<Entries> {
    version: u32,
    entries: Entries,
}

/// How many of the entries have passed each step.
#[derive(Default)]
struct Passed {
    /// Read from an earlier run's journal, so any step may have been done already.
    replayed: usize,
    journalled: usize,
    json: usize,
    recorded: usize,
}

/// A folder's work file and results, held against other quern processes.
pub struct Folder<'a> {
    dir: &'a Path,
    rules: &'a Rules,
    work: WorkFile,
    journal: PathBuf,
    entries: Vec<Entry>,
    passed: Passed,
    /// Is told of each result once it is on the disk.
    show: &'a dyn Fn(&StageResult),
    last_result: Option<SystemTime>,
    last_write: Instant,
    rest: Duration,
    /// Since when a lock has been in the way, and whether the user knows.
    blocked: Option<(Instant, bool)>,
    _lock: FileLock,
}

impl<'a> Folder<'a> {
    /// Refuses a folder that has no work file nor anything to make one from, or one that cannot
    /// be read.
    pub fn check_work_file(dir: &Path, rules: &Rules) -> Result<()> {
        let work = Self::work_file(dir, rules, Box::new(|_| Ok(())));
        let path = dir.join(&rules.work_file);
        if WorkText::read(&path)?.is_some() || work.has_additions() {
            return Ok(());
        }
        Err(Error::bad_input(format_args!(
            "there is no {}; write assignments there, such as Factor=66362159,50,58, or give \
             --wait-for-work",
            path.display()
        )))
    }

    fn work_file(dir: &Path, rules: &Rules, check: Check) -> WorkFile {
        let add_files = rules.add_files().iter().map(|it| dir.join(it)).collect();
        WorkFile::new(dir.join(&rules.work_file), add_files, check)
    }

    /// Claims the work file, and takes up what an earlier run left. [`Folder::settle`] reads it.
    pub fn open(
        dir: &'a Path,
        rules: &'a Rules,
        check: Check,
        show: &'a dyn Fn(&StageResult),
    ) -> Result<Self> {
        let path = dir.join(&rules.work_file);
        let real_path = path.canonicalize().unwrap_or_else(|_| path.clone());
        let claim = FileLock::try_take(&files::sibling(&real_path, ".", ".claim"))?;
        let claim = claim.ok_or_else(|| {
            Error::other(format!(
                "another quern is working from {}; one process drives every GPU, or use --dir \
                 to give each its own folder",
                path.display()
            ))
        })?;
        let mut shared_files = rules.add_files();
        shared_files.push(rules.results_file(rules.wagstaff).into());
        for file in shared_files.iter().chain(&rules.legacy_file) {
            LockFile::recover(&dir.join(file))?;
        }
        let journal = files::sibling(&path, ".", ".journal");
        let entries = read_journal(&journal)?;
        Ok(Self {
            dir,
            rules,
            work: Self::work_file(dir, rules, check),
            journal,
            passed: Passed { replayed: entries.len(), ..Passed::default() },
            entries,
            show,
            last_result: None,
            last_write: Instant::now(),
            rest: Duration::ZERO,
            blocked: None,
            _lock: claim,
        })
    }

    /// The assignment that has `index` others before it.
    pub fn assignment(&mut self, index: usize) -> Option<&Assignment> {
        self.work.get(index)
    }

    /// Takes a finished stage, which is written by the next [`Folder::tend`] or [`Folder::settle`].
    pub fn finish(&mut self, mut result: StageResult, change: &Advance, checkpoints: Vec<PathBuf>) {
        let line = self.work.advance(change);
        if line.is_none() {
            let (file, exponent) = (self.rules.work_file.display(), result.exponent);
            log::warn!("the line for {exponent} has gone from {file}; its result is kept");
        }
        let advance = line.map(|line| Advance::new(&line, change.reached));
        result.aid = advance.as_ref().unwrap_or(change).aid.clone();
        (result.user, result.computer) = (self.rules.user.clone(), self.rules.computer.clone());
        let previous = self.last_result.replace(result.timestamp);
        self.entries.push(Entry {
            json_line: result.json_line(),
            legacy_lines: result.legacy_lines(self.rules.stamps, previous),
            result,
            checkpoints,
            advance,
        });
    }

    /// Catches up with finished stages and other programs' changes, if that is due and no lock is
    /// in the way. Call it often.
    pub fn tend(&mut self) -> Result<()> {
        let since = self.last_write.elapsed();
        let overdue = self.rules.add_delay.is_some_and(|delay| since >= delay);
        let wanted = || {
            !self.entries.is_empty()
                || self.work.has_changed()
                || (overdue && self.work.has_additions())
        };
        if since < self.rest || !wanted() {
            return Ok(());
        }
        let Some(Busy(file)) = self.write(false)? else {
            self.blocked = None;
            return Ok(());
        };
        let (since, told) = self.blocked.get_or_insert((Instant::now(), false));
        if since.elapsed() > QUIET_WAIT && !std::mem::replace(told, true) {
            LockFile::warn_of_wait(&file);
        }
        Ok(())
    }

    /// Whether [`Folder::settle`] could find more work.
    pub fn has_news(&self) -> bool {
        self.work.has_changed() || self.work.has_additions()
    }

    /// Brings every file up to date, waiting for locks until `stop` says otherwise.
    pub fn settle(&mut self, stop: &dyn Fn() -> bool) -> Result<()> {
        while let Some(Busy(file)) = self.write(!self.rules.wait_for_work)? {
            // No other lock is held during this wait, so it cannot deadlock.
            drop(LockFile::acquire(&file, stop)?);
        }
        Ok(())
    }

    /// Settles if any finished stage is not yet written.
    pub fn flush(&mut self, stop: &dyn Fn() -> bool) -> Result<()> {
        if self.entries.is_empty() { Ok(()) } else { self.settle(stop) }
    }

    /// Goes as far as the locks allow.
    fn write(&mut self, strict: bool) -> Result<Option<Busy>> {
        let start = Instant::now();
        let written = self.record().and_then(|busy| match busy {
            None => self.update_work(strict),
            busy => Ok(busy),
        });
        // A step that failed may have been done all the same, as after a crash.
        let busy = written.inspect_err(|_| self.passed.replayed = self.entries.len())?;
        self.rest = (start.elapsed() * REST_RATIO).min(LONGEST_REST);
        self.last_write = Instant::now();
        Ok(busy)
    }

    fn record(&mut self) -> Result<Option<Busy>> {
        let all = self.entries.len();
        if self.passed.journalled < all {
            let journal = Journal { version: JOURNAL_VERSION, entries: &self.entries };
            let bytes = serde_json::to_vec(&journal).context("cannot write the journal")?;
            files::replace(&self.journal, &bytes)?;
            self.passed.journalled = all;
        }
        while let Some(first) = self.entries.get(self.passed.json) {
            let wagstaff = first.result.wagstaff;
            let alike = self.entries[self.passed.json..].iter();
            let alike = alike.take_while(|it| it.result.wagstaff == wagstaff);
            let blocks: Vec<_> = alike.map(|it| std::slice::from_ref(&it.json_line)).collect();
            let file = self.rules.results_file(wagstaff);
            if let busy @ Some(_) = self.append(file, self.passed.json, &blocks)? {
                return Ok(busy);
            }
            self.passed.json += blocks.len();
        }
        let fresh = &self.entries[self.passed.recorded..];
        if let Some(file) = self.rules.legacy_file.as_ref().filter(|_| !fresh.is_empty()) {
            let blocks: Vec<_> = fresh.iter().map(|it| &it.legacy_lines[..]).collect();
            if let busy @ Some(_) = self.append(file, self.passed.recorded, &blocks)? {
                return Ok(busy);
            }
        }
        let mut checkpoints = fresh.iter().flat_map(|entry| &entry.checkpoints);
        checkpoints.try_for_each(|name| files::remove(&self.dir.join(name)))?;
        fresh.iter().for_each(|entry| (self.show)(&entry.result));
        self.passed.recorded = all;
        Ok(None)
    }

    /// Appends one block of lines for each entry from the `first`, but no replayed block whose
    /// last line is there already.
    fn append(&self, file: &Path, first: usize, blocks: &[&[String]]) -> Result<Option<Busy>> {
        let file = self.dir.join(file);
        let Some(_lock) = LockFile::try_acquire(&file)? else {
            return Ok(Some(Busy(file)));
        };
        let doubtful = self.passed.replayed.saturating_sub(first).min(blocks.len());
        let (replayed, fresh) = blocks.split_at(doubtful);
        let last_lines = replayed.iter().filter_map(|block| block.last());
        let mut missing: HashSet<&str> = last_lines.map(String::as_str).collect();
        if !missing.is_empty() {
            files::for_each_line(&file, |line| {
                missing.remove(line);
            })?;
        }
        let is_missing =
            |block: &&&[String]| block.last().is_some_and(|it| missing.contains(&**it));
        let blocks = replayed.iter().filter(is_missing).chain(fresh);
        let lines: Vec<_> = blocks.copied().flatten().collect();
        match replayed.is_empty() {
            true => files::append_lines(&file, &lines)?,
            false => files::complete_lines(&file, &lines)?,
        }
        Ok(None)
    }

    fn update_work(&mut self, strict: bool) -> Result<Option<Busy>> {
        // Merging comes first, as it must see a half-merged work file as the crash left it.
        let adding = match self.work.merge_additions(strict) {
            Err(error) if error.kind != ErrorKind::BadInput => return Err(error),
            // An add file that is refused does not keep finished lines in the work file.
            adding => adding,
        };
        let (replayed, fresh) = self.entries.split_at(self.passed.replayed);
        let [replayed, fresh] = [replayed, fresh].map(|entries| {
            let changes = entries.iter().filter_map(|it| it.advance.as_ref());
            changes.collect::<Vec<_>>()
        });
        if let busy @ Some(_) = self.work.update(&fresh, &replayed)? {
            return Ok(busy);
        }
        if !self.entries.is_empty() {
            files::remove(&self.journal)?;
            (self.entries, self.passed) = Default::default();
        }
        adding
    }
}

fn read_journal(path: &Path) -> Result<Vec<Entry>> {
    let Some(bytes) = files::read_bytes(path, u64::MAX)? else {
        return Ok(Vec::new());
    };
    let trouble = format!(
        "cannot read {}, which holds results of an earlier run; if it is damaged, delete it and \
         that work is done again",
        path.display()
    );
    let journal: Journal<serde_json::Value> = serde_json::from_slice(&bytes).context(&trouble)?;
    if journal.version != JOURNAL_VERSION {
        return Err(Error::other("another version of quern wrote it").within(trouble));
    }
    let journal: Journal<Vec<Entry>> = serde_json::from_slice(&bytes).context(trouble)?;
    Ok(journal.entries)
}
