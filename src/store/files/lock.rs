//! The operating system's lock on a file, which keeps other quern processes out.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::create::open_or_create;
use super::paths::is_name_of;
use super::system;
use crate::{Context, Result};

/// A lock on a file. It ends when this is dropped, or with the process, however that ends.
///
/// A holder may remove or rename the file. So whoever gets the lock checks that the path still
/// names the file that it locked, and starts again if not.
#[derive(Debug)]
pub struct FileLock {
    file: File,
    path: PathBuf,
    removes_file: bool,
}

impl FileLock {
    /// Takes the lock, or returns `None` if another holds it. The file is made if need be.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        Self::try_with(path, false)
    }

    /// Like [`FileLock::try_take`], but any number of holders can share the lock this way.
    pub fn try_share(path: &Path) -> Result<Option<Self>> {
        Self::try_with(path, true)
    }

    /// Whether another holds the lock alone. It makes no file, and needs only to read this one.
    pub fn is_taken(path: &Path) -> bool {
        let is_in_the_way =
            |file| matches!(system::try_lock(&file, true), Err(TryLockError::WouldBlock));
        File::open(path).is_ok_and(is_in_the_way)
    }

    /// Has the file removed when the lock ends. The lock must not be a shared one.
    pub fn removing_file(mut self) -> Self {
        self.removes_file = true;
        self
    }

    fn try_with(path: &Path, is_shared: bool) -> Result<Option<Self>> {
        loop {
            let file = open_for_locking(path)
                .context(format_args!("cannot write {}", path.display()))
                .map_err(|error| error.advise("its folder must exist, and be yours to write in"))?;
            let locked = match system::try_lock(&file, is_shared) {
                Ok(()) => Self::if_current(path, file),
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(cause)) => Err(cause),
            };
            if let Some(lock) = locked.context(format_args!("cannot lock {}", path.display()))? {
                return Ok(Some(lock));
            }
        }
    }

    /// Waits for the lock of the file that `open` gives. A file system without locks is no obstacle.
    pub(super) fn wait(
        path: &Path,
        mut open: impl FnMut() -> io::Result<File>,
    ) -> io::Result<Self> {
        loop {
            let file = open()?;
            match system::lock(&file) {
                Err(cause) if cause.kind() != ErrorKind::Unsupported => return Err(cause),
                _ => {}
            }
            if let Some(lock) = Self::if_current(path, file)? {
                return Ok(lock);
            }
        }
    }

    fn if_current(path: &Path, file: File) -> io::Result<Option<Self>> {
        let is_current = is_name_of(path, &file)?;
        Ok(is_current.then(|| Self { file, path: path.into(), removes_file: false }))
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // After a rename the name may belong to another holder's file. A file that stays behind
        // is harmless: the lock is the system's, not the file.
        if self.removes_file && is_name_of(&self.path, &self.file).unwrap_or(false) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// NFS locks only files that are open for writing. Elsewhere, reading another user's is enough.
pub(super) fn open_for_locking(path: &Path) -> io::Result<File> {
    open_or_create(path, File::options().read(true).write(true)).or_else(|cause| {
        match cause.kind() {
            ErrorKind::PermissionDenied => File::open(path).or(Err(cause)),
            _ => Err(cause),
        }
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;

    #[test]
    fn shared_holders_keep_out_only_a_sole_one() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("lock");
        let shared = [(); 2].map(|()| FileLock::try_share(&path).unwrap().unwrap());
        assert!(FileLock::try_take(&path).unwrap().is_none());
        drop(shared);
        let _sole = FileLock::try_take(&path).unwrap().unwrap();
        assert!(FileLock::try_share(&path).unwrap().is_none());
    }

    #[test]
    fn holders_that_remove_the_file_never_overlap() {
        let dir = tempfile::tempdir().unwrap();
        let (path, is_held) = (dir.path().join("lock"), AtomicBool::new(false));
        let contend = || {
            for _ in 0..500 {
                if let Some(_lock) = FileLock::try_take(&path).unwrap().map(FileLock::removing_file)
                {
                    assert!(!is_held.swap(true, Ordering::SeqCst));
                    std::thread::yield_now();
                    is_held.store(false, Ordering::SeqCst);
                }
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(contend))));
        drop(FileLock::try_take(&path).unwrap().unwrap().removing_file());
        assert!(!path.exists());
    }
}
