//! A work file that other programs change while quern works from it.
//!
//! quern works from a copy in memory, parsed only as far as it looks ahead. [`WorkFile::update`]
//! reads the file again under its lock, applies finished stages and replaces it. A file that is
//! still being written is only read, and changed once its writer has finished.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::assignment::Assignment;
use super::config::GimpsConfig;
use super::work_line::parse_line;
use super::work_text::{Advance, WorkText};
use super::writers::{self, is_being_written};
use crate::store::files::{self, FileLock, LockFile};
use crate::{Error, ErrorKind, Result};

/// How many passed-over lines get a warning each.
const MOST_WARNINGS: usize = 20;

/// The work file, with the add files that feed it.
#[derive(Default)]
pub struct WorkFile {
    path: PathBuf,
    add_files: Vec<PathBuf>,
    wagstaff: bool,
    _claim: Option<FileLock>,
    text: WorkText,
    /// The length and time of the file that `text` came from.
    stamp: Option<(u64, SystemTime)>,
    /// The file that was being written when it was last looked at, if any.
    unfinished: Option<PathBuf>,
    /// How many lines and bytes of `text` have been parsed.
    parsed: (usize, usize),
    /// The passed-over lines and add files that the user has been told of.
    told: HashSet<Vec<u8>>,
}

impl WorkFile {
    /// The folder's work file, not read yet.
    pub fn new(dir: &Path, config: &GimpsConfig) -> Self {
        Self {
            path: dir.join(&config.work_file),
            add_files: config.add_files().iter().map(|it| dir.join(it)).collect(),
            wagstaff: config.wagstaff,
            ..Self::default()
        }
    }

    /// Refuses a work file that cannot be read, or is missing with nothing to make it from.
    pub fn check(&self) -> Result<()> {
        if WorkText::read(&self.path)?.is_some() || self.has_additions() {
            return Ok(());
        }
        Err(Error::bad_input(format_args!(
            "there is no {}; write assignments there, such as Factor=66362159,50,58, or give \
             --wait-for-work",
            self.path.display()
        )))
    }

    /// Keeps other quern processes off the file, under any of its names.
    pub fn claim(&mut self) -> Result<()> {
        let real_path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let claim = FileLock::try_take(&files::sibling(&real_path, ".", ".claim"))?;
        self._claim = Some(claim.ok_or_else(|| {
            Error::other(format_args!(
                "another quern is working from {}; one process drives every GPU, or use --dir \
                 to give each its own folder",
                self.path.display()
            ))
        })?);
        self.add_files.iter().try_for_each(|file| LockFile::recover(file))
    }

    /// Reads the file for a run that will never change it, and so needs no lock.
    pub fn read(&mut self) -> Result<()> {
        writers::wait_until_closed(&self.path);
        (self.text, _) = WorkText::read(&self.path)?.unwrap_or_default();
        Ok(())
    }

    /// The next assignment of the text as it was last read. Warns of lines that it passes over.
    pub fn next_assignment(&mut self) -> Option<Assignment> {
        loop {
            let bytes = self.text.lines(self.parsed.1).next()?;
            self.parsed = (self.parsed.0 + 1, self.parsed.1 + bytes.len());
            let reason = match parse_line(bytes) {
                Ok(None) => continue,
                Err(reason) => reason.to_owned(),
                Ok(Some((assignment, _))) => match assignment.check(self.wagstaff) {
                    Err(refusal) => refusal.to_string(),
                    Ok(()) => return Some(assignment),
                },
            };
            if self.told.len() < MOST_WARNINGS && self.told.insert(bytes.to_vec()) {
                let (file, line) = (self.path.display(), self.parsed.0);
                log::warn!("{file}:{line}: line left as it is: {reason}");
                if self.told.len() == MOST_WARNINGS {
                    log::warn!("{file}: further such lines are left without a word");
                }
            }
        }
    }

    /// Whether the file seems to have changed since it was read.
    pub fn has_changed(&self) -> bool {
        self.unfinished.is_some() || stamp(&self.path) != self.stamp
    }

    /// The work or add file that another program was still writing at the last update.
    pub fn unfinished(&self) -> Option<&Path> {
        self.unfinished.as_deref()
    }

    /// Whether the last update left its changes out of the file, which was being written.
    pub fn is_behind(&self) -> bool {
        self.unfinished() == Some(&self.path)
    }

    /// Whether an add file waits to be merged.
    pub fn has_additions(&self) -> bool {
        let waits = |add: &PathBuf| add.exists() || merging(add).exists();
        self.add_files.iter().any(waits)
    }

    /// Reads the file again and applies `changes`, and `replayed` ones that a crash may have left
    /// applied already. If another program holds its lock, it changes nothing and returns the file.
    pub fn update(
        &mut self,
        changes: &[&Advance],
        replayed: &[&Advance],
    ) -> Result<Option<PathBuf>> {
        let Some(_lock) = LockFile::try_acquire(&self.path)? else {
            return Ok(Some(self.path.clone()));
        };
        let (mut text, old) = self.load()?;
        let can_run = &|line: &Assignment| line.check(self.wagstaff).is_ok();
        text.advance(replayed, Advance::fits, can_run);
        let amended = text.advance(changes, Advance::fits, can_run);
        text.advance(&amended, Advance::fits_amended, can_run);
        text.end_last_line();
        // A replayed change may be in the file but not yet on the disk.
        let must_write = text.bytes() != old || (!replayed.is_empty() && self.path.exists());
        if must_write && !self.is_behind() {
            text = self.store(text, old)?;
        }
        let length = text.bytes().len() as u64;
        self.stamp = stamp(&self.path).filter(|stamp| stamp.0 == length && !self.is_behind());
        (self.text, self.parsed) = (text, (0, 0));
        Ok(None)
    }

    /// Moves the lines of any add files to the end of the work file. An add file that cannot be
    /// read is an error if `strict`; otherwise it is left, so that it does not end a long run.
    /// Returns any file whose lock is in the way.
    pub fn merge_additions(&mut self, strict: bool) -> Result<Option<PathBuf>> {
        self.unfinished = None;
        for add in self.add_files.clone() {
            if !add.exists() && !merging(&add).exists() {
                continue;
            }
            // The work file first, as AutoPrimeNet does.
            let Some(_work_lock) = LockFile::try_acquire(&self.path)? else {
                return Ok(Some(self.path.clone()));
            };
            let Some(_add_lock) = LockFile::try_acquire(&add)? else {
                return Ok(Some(add));
            };
            match self.merge(&add) {
                Err(refusal) if !strict && refusal.kind == ErrorKind::BadInput => {
                    if self.told.insert(refusal.to_string().into()) {
                        log::warn!("{refusal}");
                    }
                }
                merged => merged?,
            }
        }
        Ok(None)
    }

    /// The add file is set aside first. After a crash that shows which lines may have been merged
    /// already, and keeps them apart from those that the user adds next.
    fn merge(&mut self, add: &Path) -> Result<()> {
        let aside = merging(add);
        for source in [&aside, add] {
            let Some((added, _)) = WorkText::read(source)? else {
                continue;
            };
            if is_being_written(source, added.ends_in_line()) {
                self.unfinished = Some(add.into());
                break;
            }
            let (mut text, old) = self.load()?;
            if self.is_behind() {
                break;
            }
            if source == add {
                // A refusal must come while the file has its own name.
                text.clone().append(&added).map_err(|refusal| refusal.within(add.display()))?;
                files::rename(add, &aside)?;
                // A writer may have opened it a moment ago.
                writers::wait_until_closed(&aside);
            }
            let (added, _) = WorkText::read(&aside)?.unwrap_or_default();
            if source == add || !text.ends_with(&added) {
                text.append(&added).map_err(|refusal| refusal.within(add.display()))?;
            }
            self.store(text, old)?;
            files::remove(&aside)?;
            log::info!("merged {} into {}", add.display(), self.path.display());
        }
        Ok(())
    }

    /// The file's text, without a line that may be only half written, and its bytes as they are.
    fn load(&mut self) -> Result<(WorkText, Vec<u8>)> {
        let (mut text, bytes) = WorkText::read(&self.path)?.unwrap_or_default();
        // Where only its age tells, quern's own last change must not count as a writer's.
        let is_own = stamp(&self.path) == self.stamp && !writers::is_open(&self.path);
        if !is_own && is_being_written(&self.path, text.ends_in_line()) {
            self.unfinished = Some(self.path.clone());
            text.keep_whole_lines();
        }
        Ok((text, bytes))
    }

    /// Replaces the file, which held `old`. Returns the text with any lines that came meanwhile.
    fn store(&mut self, mut text: WorkText, mut old: Vec<u8>) -> Result<WorkText> {
        loop {
            let late = writers::replace(&self.path, &old, text.bytes())?;
            if late.is_empty() {
                self.stamp = stamp(&self.path).filter(|it| it.0 == text.bytes().len() as u64);
                return Ok(text);
            }
            writers::wait_until_closed(&self.path);
            (text, old) = WorkText::read(&self.path)?.unwrap_or_default();
            text.append(&WorkText::new(&late)?)?;
        }
    }
}

/// The name of an add file while it is merged.
fn merging(add: &Path) -> PathBuf {
    files::sibling(add, "", ".merging")
}

fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}
