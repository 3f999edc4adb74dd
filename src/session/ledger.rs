//! Which jobs of a batch are done: a line of JSON for each.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::Settings;
use crate::store::files::{self, FileLock};
use crate::store::{Checkpoint, Versioned};
use crate::{Error, Result};

const FORMAT: Versioned = Versioned::Format(1);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum LineState {
    /// Only version 0.1.0 notes this. The job may have recorded its result just before a crash.
    Started,
    Finished,
}

#[derive(Serialize, Deserialize)]
struct Line {
    job: String,
    state: LineState,
    /// The names of the shard files that the job left, which are its result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    shards: Vec<PathBuf>,
}

/// One batch file's record in one folder, held against other quern processes.
pub struct Ledger {
    path: PathBuf,
    lines: HashMap<String, Line>,
    _lock: FileLock,
}

/// A job of a batch that is still to be done.
#[derive(Clone)]
pub struct LedgerJob {
    /// Names the job however the batch file is rearranged.
    pub id: String,
    /// The ledger's file.
    pub ledger: PathBuf,
    /// Whether its result may be recorded already, with no journal to say so.
    pub may_be_recorded: bool,
}

impl LedgerJob {
    /// The line that marks it as done.
    pub fn done_line(&self, shards: Vec<PathBuf>) -> String {
        FORMAT.encode(&Line { job: self.id.clone(), state: LineState::Finished, shards })
    }
}

/// Where the journal with this name lies.
pub fn journal_path(dir: &Path, name: &str) -> PathBuf {
    dir.join(format!(".{name}.journal"))
}

impl Ledger {
    /// Opens `NAME.done` for the batch `NAME.toml`. Each shard has its own, so that shards can
    /// share a folder.
    pub fn open(batch: &Path, Settings { dir, shard, .. }: &Settings) -> Result<Self> {
        let shard = shard.map(|shard| shard.file_suffix()).unwrap_or_default();
        let stem = dir.join(batch.file_stem().unwrap_or("batch".as_ref()));
        let path = files::sibling(&stem, "", &format!("{shard}.done"));
        let lock = FileLock::try_take(&files::sibling(&path, ".", ".claim"))?.ok_or_else(|| {
            let (batch, dir) = (batch.display(), dir.display());
            Error::other(format_args!("another quern is running {batch} in {dir}"))
        })?;
        let mut lines = HashMap::new();
        // A line that cannot be read only means that its job runs again.
        files::for_each_line(&path, |line| {
            if let Ok(line) = FORMAT.decode::<Line>(line.as_bytes()) {
                lines.insert(line.job.clone(), line);
            }
        })?;
        Ok(Self { path, lines, _lock: lock })
    }

    /// The file; deleting it makes every job run again.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The job with this id and these settings, or `None` if it is done. A shard is done only
    /// while its files are sound.
    pub fn unfinished(&self, id: &str, settings: &Settings) -> Result<Option<LedgerJob>> {
        let (dir, line) = (&settings.dir, self.lines.get(id));
        let job = LedgerJob {
            id: id.into(),
            ledger: self.path.clone(),
            may_be_recorded: line.is_some_and(|line| line.state == LineState::Started),
        };
        // Version 0.1.0 left this file between a job's end and its line.
        let end_mark = dir.join(format!(".{id}.ended"));
        // A shard with a barred kernel may have lost units since. If it has not, it ends at once.
        let is_sound = |name: &PathBuf| matches!(Checkpoint::load(&dir.join(name)), Ok(Some(it)) if it.progress.barred.is_empty());
        let is_done = match line {
            None => false,
            Some(Line { shards, .. }) if settings.shard.is_some() => {
                !shards.is_empty() && shards.iter().all(is_sound)
            }
            Some(Line { state: LineState::Finished, .. }) => true,
            Some(_) if end_mark.exists() => {
                files::append_line(&self.path, &job.done_line(Vec::new()))?;
                true
            }
            Some(_) => false,
        };
        files::remove(&end_mark)?;
        if is_done {
            // A crash may have come between the job's line and its journal's removal.
            files::remove(&journal_path(dir, id))?;
        }
        Ok((!is_done).then_some(job))
    }
}
