//! A file that is written and synced under another name before it gets its own.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::create::create_new;
use super::lock::{FileLock, open_for_locking};
use super::paths::sibling;
use super::system::{create_like, create_owner_only, retry_while_in_use, sync_folder_of};

/// The next contents of a target file. It is deleted unless it takes the target's name.
pub(super) struct Draft {
    lock: FileLock,
    path: PathBuf,
    target: PathBuf,
}

impl Draft {
    /// A draft with the owner and mode of `model`, or else those of any new file.
    pub fn like(target: &Path, bytes: &[u8], model: Option<&Metadata>) -> io::Result<Self> {
        let draft = match model {
            None => Self::create(target, ".draft", create_new)?,
            Some(model) => Self::create(target, ".draft", |path| create_like(path, model))?,
        };
        draft.fill(bytes)
    }

    /// A draft that only this user can read.
    pub fn private(target: &Path, bytes: &[u8]) -> io::Result<Self> {
        Self::create(target, ".private", create_owner_only)?.fill(bytes)
    }

    /// Takes the target's name, in place of any file that has it.
    pub fn replace_target(self) -> io::Result<()> {
        retry_while_in_use(|| fs::rename(&self.path, &self.target))?;
        sync_folder_of(&self.target)
    }

    /// Takes the target's name, or fails if a file has it.
    pub fn create_target(self) -> io::Result<()> {
        retry_while_in_use(|| {
            let mut draft = TempPath::try_from_path(&self.path)?;
            draft.disable_cleanup(true);
            Ok(draft.persist_noclobber(&self.target)?)
        })?;
        sync_folder_of(&self.target)
    }

    /// The name is fixed, so that drafts left by kills do not pile up, and writers take turns.
    fn create(
        target: &Path,
        suffix: &str,
        create: impl Fn(&Path) -> io::Result<File>,
    ) -> io::Result<Self> {
        let path = sibling(target, ".", suffix);
        loop {
            let mut is_new = false;
            let lock = FileLock::wait(&path, || {
                let made = retry_while_in_use(|| create(&path));
                is_new = made.is_ok();
                match made {
                    Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                        open_for_locking(&path)
                    }
                    made => made,
                }
            })?;
            if is_new {
                return Ok(Self { lock: lock.removing_file(), path, target: target.into() });
            }
            // A draft left by a kill may have another owner or mode, or be a second name of the
            // finished file, so it is never written.
            retry_while_in_use(|| fs::remove_file(&path))?;
        }
    }

    fn fill(self, bytes: &[u8]) -> io::Result<Self> {
        self.lock.file().write_all(bytes)?;
        self.lock.file().sync_all()?;
        Ok(self)
    }
}
