//! Records each result exactly once, however a run ends.
//!
//! A result changes several files, and a crash can come between any two. So the changes first go
//! into a journal, from which the next run completes whatever is missing. The journal also keeps a
//! result safe while another program holds the lock of its file.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::files::{self, FileLock, LockFile};
use super::versioned::{Unreadable, Versioned};
use crate::{Context, Error, Result};

const FORMAT: Versioned = Versioned::Version(2);

/// Changes that are made together, in the order of these fields. Paths are relative to the
/// journal's folder. It is stored as plain text, so it must hold no secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Commit<N> {
    /// Lines to add to files.
    pub appends: Vec<Append>,
    /// Small files to write whole, with their text.
    pub writes: Vec<(PathBuf, String)>,
    /// Files to delete, such as the job's checkpoint.
    pub removals: Vec<PathBuf>,
    /// Whether nothing of the job is left. A batch then marks it as done.
    pub ends_job: bool,
    /// What the caller needs after a crash, such as the result to show.
    pub note: N,
}

impl<N> Commit<N> {
    /// A commit that changes nothing yet.
    pub fn new(note: N) -> Self {
        Self { appends: vec![], writes: vec![], removals: vec![], ends_job: false, note }
    }
}

/// Lines for the end of one file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Append {
    /// The file, which is made if need be.
    pub file: PathBuf,
    /// The lines, without their newlines.
    pub lines: Vec<String>,
    /// Whether other programs guard the file with a [`LockFile`].
    pub is_shared: bool,
    /// For lines of JSON, pointers to the members that make two of them the same result.
    #[serde(skip)]
    pub identity: &'static [&'static str],
}

/// The stored file.
#[derive(Serialize, Deserialize)]
struct StoredJournal<C> {
    commits: C,
}

/// The commits of one job or work file, held against other quern processes.
pub struct Journal<N> {
    dir: PathBuf,
    path: PathBuf,
    commits: Vec<Commit<N>>,
    /// How many of the commits are in the journal's file, and how many have been applied.
    stored: usize,
    applied: usize,
    /// How many may have been applied in part, by an earlier run or by an attempt that failed.
    doubtful: usize,
    /// The identities of the lines in each file that has been read, if repeats are skipped.
    recorded: Option<HashMap<PathBuf, HashSet<String>>>,
    /// The file and line that mark a batch's job as done.
    done_mark: Option<(PathBuf, String)>,
    lock: FileLock,
}

impl<N: Serialize + DeserializeOwned> Journal<N> {
    /// Opens the journal at `path`, with the commits that an earlier run left in it. It is `None`
    /// if another process has it open. `migrate` reads a journal of an earlier version.
    pub fn open(
        dir: &Path,
        path: &Path,
        migrate: impl FnOnce(&[u8]) -> Option<Vec<Commit<N>>>,
    ) -> Result<Option<Self>> {
        let Some(lock) = FileLock::try_take(&files::sibling(path, "", ".lock"))? else {
            return Ok(None);
        };
        let read = |bytes: Vec<u8>| match FORMAT.decode::<StoredJournal<_>>(&bytes) {
            Err(Unreadable::Earlier) => migrate(&bytes).ok_or(Unreadable::Malformed),
            stored => stored.map(|it| it.commits),
        };
        let commits = files::read_bytes(path, u64::MAX)?.map_or(Ok(Vec::new()), read);
        let commits = commits.context(format_args!(
            "cannot read {}, which holds results of an earlier run; if it is damaged, delete it \
             and that work is done again",
            path.display()
        ))?;
        Ok(Some(Self {
            dir: dir.into(),
            path: path.into(),
            // The earlier run may have died before it synced them, so they are stored again.
            stored: 0,
            applied: 0,
            doubtful: commits.len(),
            commits,
            recorded: None,
            done_mark: None,
            lock: lock.removing_file(),
        }))
    }

    /// From now on leaves out lines whose [`Append::identity`] is in their file already. It is for
    /// work that may be done any number of times, such as a merge.
    pub fn skip_repeats(&mut self) {
        self.recorded.get_or_insert_default();
    }

    /// Makes a commit that ends the job also append `line` to `file`.
    pub(crate) fn mark_done_with(&mut self, file: PathBuf, line: String) {
        self.done_mark = Some((file, line));
    }

    /// The commits since the last [`Journal::clear`]; at first, those of an earlier run.
    pub fn commits(&self) -> &[Commit<N>] {
        &self.commits
    }

    /// Whether one of those commits ends the job.
    pub fn has_ended(&self) -> bool {
        self.commits.iter().any(|commit| commit.ends_job)
    }

    /// Takes a commit, which reaches the disk with the next attempt to apply.
    pub fn push(&mut self, mut commit: Commit<N>) -> Result<()> {
        if let Some(recorded) = &mut self.recorded {
            drop_repeats(&mut commit.appends, recorded, &self.dir)?;
        }
        self.commits.push(commit);
        Ok(())
    }

    /// Stores and applies every commit, waiting for locks until `stop` says otherwise.
    pub fn apply(&mut self, stop: &dyn Fn() -> bool) -> Result<()> {
        while let Some(busy) = self.try_apply()? {
            // No other file's lock is held during this wait, so it cannot deadlock.
            drop(LockFile::acquire(&busy, stop)?);
        }
        Ok(())
    }

    /// Stores every commit, and applies them all unless another program holds the lock of a file,
    /// which is then returned.
    pub fn try_apply(&mut self) -> Result<Option<PathBuf>> {
        let all = self.commits.len();
        if self.stored < all {
            let stored = FORMAT.wrap(StoredJournal { commits: &self.commits });
            let bytes = serde_json::to_vec(&stored).context("cannot write the journal")?;
            files::replace(&self.path, &bytes)?;
            self.stored = all;
        }
        let mut appends = BTreeMap::<PathBuf, Vec<(usize, &Append)>>::new();
        for (place, commit) in self.commits.iter().enumerate().skip(self.applied) {
            for append in commit.appends.iter().filter(|append| !append.lines.is_empty()) {
                appends.entry(self.dir.join(&append.file)).or_default().push((place, append));
            }
        }
        let mut locks = Vec::new();
        for (file, _) in appends.iter().filter(|(_, appends)| appends[0].1.is_shared) {
            match LockFile::try_acquire(file)? {
                Some(lock) => locks.push(lock),
                None => return Ok(Some(file.clone())),
            }
        }
        // From here on a step that fails may have been done all the same, as after a crash.
        let doubtful = std::mem::replace(&mut self.doubtful, all);
        appends.iter().try_for_each(|(file, appends)| append_missing(file, appends, doubtful))?;
        drop(locks);
        for commit in &self.commits[self.applied..] {
            for (file, text) in &commit.writes {
                files::replace(&self.dir.join(file), text.as_bytes())?;
            }
            commit.removals.iter().try_for_each(|file| files::remove(&self.dir.join(file)))?;
            if let Some((file, line)) = self.done_mark.as_ref().filter(|_| commit.ends_job) {
                files::append_line(file, line)?;
            }
        }
        self.applied = all;
        Ok(None)
    }

    /// Forgets the commits, once they are applied and the caller has acted on their notes.
    pub fn clear(&mut self) -> Result<()> {
        debug_assert_eq!(self.applied, self.commits.len());
        if !self.commits.is_empty() {
            files::remove(&self.path)?;
        }
        (self.commits, self.stored, self.applied, self.doubtful) = Default::default();
        Ok(())
    }

    /// Like [`Journal::clear`], as the last step of a job. Nothing follows the removal, not even a
    /// sync, so a run that dies at any step is completed by the next and never repeated.
    pub fn close(self) -> Result<()> {
        debug_assert_eq!(self.applied, self.commits.len());
        drop(self.lock);
        if self.commits.is_empty() {
            return Ok(());
        }
        match std::fs::remove_file(&self.path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(|cause| Error::other(cause).within(self.path.display())),
        }
    }
}

/// Appends the lines of these commits in one write, but for those of the first `doubtful` commits
/// that the file has already.
fn append_missing(file: &Path, appends: &[(usize, &Append)], doubtful: usize) -> Result<()> {
    let lines = || {
        let all = appends.iter();
        all.flat_map(|&(place, it)| it.lines.iter().map(move |line| (place < doubtful, line)))
    };
    let doubtful_lines = lines().filter(|&(is_doubtful, _)| is_doubtful);
    let mut missing: HashSet<_> = doubtful_lines.map(|(_, line)| line.trim()).collect();
    if missing.is_empty() {
        return files::append_lines(file, &Vec::from_iter(lines().map(|(_, line)| line)));
    }
    files::for_each_line(file, |line| {
        missing.remove(line);
    })?;
    let wanted =
        lines().filter(|(is_doubtful, line)| !is_doubtful || missing.contains(line.trim()));
    files::complete_lines(file, &Vec::from_iter(wanted.map(|(_, line)| line)))
}

/// Drops the lines whose identity their file has. If that is all of them, the commit's other lines
/// go too, as they tell of the same result.
fn drop_repeats(
    appends: &mut Vec<Append>,
    recorded: &mut HashMap<PathBuf, HashSet<String>>,
    dir: &Path,
) -> Result<()> {
    let (mut had_lines, mut has_lines) = (false, false);
    for Append { file, lines, identity, .. } in appends.iter_mut() {
        if identity.is_empty() {
            continue;
        }
        let identify = |line: &str| {
            let object: Value = serde_json::from_str(line).ok()?;
            let members = identity.iter().map(|it| object.pointer(it).cloned().unwrap_or_default());
            Some(Value::from_iter(members).to_string())
        };
        if !recorded.contains_key(file) {
            let mut known = HashSet::new();
            files::for_each_line(&dir.join(&file), |line| known.extend(identify(line)))?;
            recorded.insert(file.clone(), known);
        }
        let known = recorded.entry(file.clone()).or_default();
        had_lines |= !lines.is_empty();
        lines.retain(|line| identify(line).is_none_or(|identity| known.insert(identity)));
        has_lines |= !lines.is_empty();
    }
    if had_lines && !has_lines {
        log::info!("{} has this result already", dir.join(&appends[0].file).display());
        appends.clear();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn open(dir: &Path) -> Journal<u32> {
        Journal::open(dir, &dir.join("journal"), |_| None).unwrap().unwrap()
    }

    fn commit(lines: &[&str]) -> Commit<u32> {
        let lines = lines.iter().map(|&line| line.into()).collect();
        let append = Append { file: "results".into(), lines, is_shared: true, identity: &["/a"] };
        Commit { appends: vec![append], ..Commit::new(7) }
    }

    #[test]
    fn a_commit_that_is_cut_anywhere_is_completed_by_the_next_run() {
        let whole = "old\n{\"a\":1}\n{\"a\":2}\n";
        for cut in "old\n".len()..=whole.len() {
            let folder = tempfile::tempdir().unwrap();
            let (dir, mut journal) = (folder.path(), open(folder.path()));
            let (writes, removals) = (vec![("state".into(), "2".into())], vec!["spent".into()]);
            let ending = commit(&["{\"a\":1}", "{\"a\":2}"]);
            journal.push(Commit { writes, removals, ends_job: true, ..ending }).unwrap();
            fs::write(dir.join("spent"), "").unwrap();
            fs::write(dir.join("results.lck"), "").unwrap();
            assert_eq!(journal.try_apply(), Ok(Some(dir.join("results"))));
            drop(journal);
            fs::remove_file(dir.join("results.lck")).unwrap();
            fs::write(dir.join("results"), &whole[..cut]).unwrap();

            let mut journal = open(dir);
            assert!(journal.has_ended() && journal.commits()[0].note == 7);
            journal.mark_done_with(dir.join("done"), "done".into());
            journal.apply(&|| false).unwrap();
            journal.close().unwrap();
            let texts = ["results", "state", "done"].map(|it| fs::read_to_string(dir.join(it)));
            assert_eq!(texts.map(Result::unwrap), [whole, "2", "done\n"]);
            assert!(!dir.join("spent").exists() && !dir.join("journal").exists());
        }
    }

    #[test]
    fn repeats_are_recorded_unless_they_are_to_be_skipped() {
        let folder = tempfile::tempdir().unwrap();
        let mut journal = open(folder.path());
        journal.push(commit(&["{\"a\":1}"])).unwrap();
        journal.push(commit(&["{\"a\":1}"])).unwrap();
        journal.apply(&|| false).unwrap();
        journal.skip_repeats();
        journal.push(commit(&["{\"a\":1,\"b\":1}", "{\"a\":2}", "{\"a\":2}"])).unwrap();
        journal.apply(&|| false).unwrap();
        let results = fs::read_to_string(folder.path().join("results")).unwrap();
        assert_eq!(results, "{\"a\":1}\n{\"a\":1}\n{\"a\":2}\n");
    }

    #[test]
    fn a_journal_in_use_or_of_a_later_version_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let (dir, path) = (folder.path(), folder.path().join("journal"));
        let held = open(dir);
        assert!(Journal::<u32>::open(dir, &path, |_| None).unwrap().is_none());
        drop(held);
        fs::write(&path, "{\"version\":3}").unwrap();
        let refusal = Journal::<u32>::open(dir, &path, |_| None).err().unwrap().to_string();
        assert!(refusal.ends_with("a later quern wrote it") && path.exists(), "{refusal}");
    }
}
