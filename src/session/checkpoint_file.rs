//! A running search's checkpoint file, which one process holds at a time.

use std::path::{Path, PathBuf};

use crate::scheduler::Job;
use crate::store::files::{self, FileLock};
use crate::store::{Checkpoint, JobKey, Progress};
use crate::{Error, Result};

pub struct CheckpointFile {
    key: JobKey,
    dir: PathBuf,
    _lock: FileLock,
}

impl CheckpointFile {
    pub fn open(job: &dyn Job, key: JobKey, dir: &Path) -> Result<Self> {
        let lock_path = files::sibling(&key.path(dir), ".", ".lock");
        let lock = FileLock::try_take(&lock_path)?.ok_or_else(|| {
            let (title, dir) = (job.title(), dir.display());
            Error::other(format_args!("another quern is already working on {title} in {dir}"))
        })?;
        Ok(Self { key, dir: dir.into(), _lock: lock.removing_file() })
    }

    /// The saved progress, if it is this job's and the host confirms its hits.
    pub fn load(&self, job: &dyn Job) -> Result<Option<Progress>> {
        let path = self.key.path(&self.dir);
        let Some(Checkpoint { job: key, progress, .. }) = Checkpoint::load(&path)? else {
            return Ok(None);
        };
        let is_sound = key == self.key && job.agrees_with(&progress);
        if !is_sound {
            log::warn!(
                "{} does not agree with {}, which starts afresh",
                path.display(),
                job.title()
            );
        }
        Ok(is_sound.then_some(progress))
    }

    pub fn save(&self, progress: &Progress, is_assigned: bool) -> Result<()> {
        Checkpoint { job: self.key.clone(), progress: progress.clone(), is_assigned }
            .save(&self.key.path(&self.dir))
    }

    /// Its name within the folder.
    pub fn name(&self) -> PathBuf {
        self.key.path(Path::new(""))
    }
}
