//! Which jobs of a batch are finished: a line of JSON each time that one starts or ends.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::session::Session;
use crate::store::files::{self, FileLock};
use crate::{Context, Error, Result};

const FORMAT: u32 = 1;

/// How far a job has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// It may have recorded its result just before a crash.
    Started,
    /// It is never run again.
    Finished,
}

#[derive(Serialize, Deserialize)]
struct Line {
    format: u32,
    job: String,
    state: State,
}

/// One batch file's record in one folder, held against other quern processes.
pub struct Ledger {
    path: PathBuf,
    states: HashMap<String, State>,
    _lock: FileLock,
}

impl Ledger {
    /// Opens `NAME.done` for the batch `NAME.toml`. Each shard has its own, so shards can share a folder.
    pub fn open(batch: &Path, session: &Session) -> Result<Self> {
        let (dir, shard) = (&session.settings.dir, session.settings.shard);
        let shard = shard.map_or(String::new(), |it| format!("-{}of{}", it.index, it.count));
        let stem = dir.join(batch.file_stem().unwrap_or("batch".as_ref()));
        let path = files::sibling(&stem, "", &format!("{shard}.done"));
        session.make_dir()?;
        let claim =
            FileLock::try_take(&files::sibling(&path, ".", ".claim"))?.ok_or_else(|| {
                let (batch, dir) = (batch.display(), dir.display());
                Error::other(format_args!("another quern is running {batch} in {dir}"))
            })?;
        let mut states = HashMap::new();
        // A line that cannot be read only means that its job runs again.
        files::for_each_line(&path, |line| {
            if let Ok(Line { format: FORMAT, job, state }) = serde_json::from_str(line) {
                states.insert(job, state);
            }
        })?;
        Ok(Self { path, states, _lock: claim })
    }

    /// The file; deleting it makes every job run again.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The last that was noted of a job.
    pub fn state(&self, job: &str) -> Option<State> {
        self.states.get(job).copied()
    }

    /// Notes a job's state on the disk.
    pub fn note(&mut self, job: &str, state: State) -> Result<()> {
        if self.states.insert(job.into(), state) == Some(state) {
            return Ok(());
        }
        let line = Line { format: FORMAT, job: job.into(), state };
        let line = serde_json::to_string(&line).context("cannot note a job's state")?;
        files::append_line(&self.path, &line)
    }
}
