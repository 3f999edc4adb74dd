//! The lock files of GIMPS programs.
//!
//! They guard a file `F` by creating `F.lck` and deleting it afterwards. That names no owner, so a
//! lock left by a crash looks like a live one. quern makes its `F.lck` as a hard link to a private
//! file on which it holds a [`FileLock`]: an `F.lck` that is that same file, while the `FileLock`
//! is free, is provably quern's and stale. No other lock file is ever removed.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::create::create_new;
use super::lock::FileLock;
use super::paths::{is_name_of, link_target, sibling};
use super::system::retry_while_in_use;
use crate::{Context, Error, Result};

/// The `F.lck` of a file `F`, deleted when this is dropped. If `F` is a symbolic link, its target's
/// lock file is held too, as other programs may know the file by either name.
#[derive(Debug)]
pub struct LockFile {
    _held: Vec<Lck>,
}

impl LockFile {
    /// How long a wait lasts before the user is told of it, or a stop can end it. Other programs'
    /// usual turns are far shorter, so a result in hand is still written at a stop.
    const PATIENCE: Duration = Duration::from_millis(300);

    /// Locks `file`, waiting for as long as another holds it or until `stop` says so.
    pub fn acquire(file: &Path, stop: &dyn Fn() -> bool) -> Result<Self> {
        let start = Instant::now();
        let mut told = false;
        loop {
            if let Some(lock) = Self::try_acquire(file)? {
                return Ok(lock);
            }
            let waited = start.elapsed();
            if waited > Self::PATIENCE {
                if !std::mem::replace(&mut told, true) {
                    Self::warn_of_wait(file);
                }
                if stop() {
                    return Err(Error::stopped());
                }
            }
            std::thread::sleep((waited / 4).clamp(Duration::from_millis(1), Self::PATIENCE / 6));
        }
    }

    /// Tells the user that the lock of `file` is in the way.
    pub fn warn_of_wait(file: &Path) {
        let name = names(file).find(|name| lck_path(name).exists()).unwrap_or(file.into());
        log::warn!(
            "waiting for another program to release {}; if none is using {}, delete that lock file",
            lck_path(&name).display(),
            file.display()
        );
    }

    /// Removes the lock of `file` if a crash of quern's left it.
    pub fn recover(file: &Path) -> Result<()> {
        let mut locked = names(file).filter(|name| lck_path(name).exists());
        locked.try_for_each(|name| Lck::try_create(&name).map(drop))
    }

    /// Locks `file`, or returns `None` if another holds it.
    pub fn try_acquire(file: &Path) -> Result<Option<Self>> {
        let held: Result<Option<_>> = names(file).map(|name| Lck::try_create(&name)).collect();
        Ok(held?.map(|held| Self { _held: held }))
    }
}

/// `file`, and its target if it is a symbolic link.
fn names(file: &Path) -> impl Iterator<Item = PathBuf> {
    let target = Some(link_target(file)).filter(|target| target != file);
    [file.to_owned()].into_iter().chain(target)
}

fn lck_path(file: &Path) -> PathBuf {
    sibling(file, "", ".lck")
}

/// One lock file.
#[derive(Debug)]
struct Lck {
    path: PathBuf,
    _owner: FileLock,
}

impl Lck {
    fn try_create(file: &Path) -> Result<Option<Self>> {
        let (path, private) = (lck_path(file), sibling(file, ".", ".owner"));
        let Some(owner) = FileLock::try_take(&private)? else {
            return Ok(None);
        };
        let made = fs::hard_link(&private, &path).or_else(|cause| match cause.kind() {
            ErrorKind::AlreadyExists => Err(cause),
            // Without hard links the lock still works, but cannot be recovered after a crash.
            _ => create_new(&path).map(drop),
        });
        let held: io::Result<bool> = match made {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                match is_name_of(&path, owner.file()) {
                    // A lock file that we may not even open is not ours.
                    Err(cause) if cause.kind() == ErrorKind::PermissionDenied => Ok(false),
                    ours => ours,
                }
            }
            made => made.map(|()| true),
        };
        let held = held.context(format_args!("cannot create {}", path.display()))?;
        Ok(held.then(|| Self { path, _owner: owner }))
    }
}

impl Drop for Lck {
    fn drop(&mut self) {
        if let Err(cause) = retry_while_in_use(|| fs::remove_file(&self.path)) {
            log::warn!("cannot remove {}: {cause}", self.path.display());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_keeps_others_out_until_it_is_dropped() {
        let dir = tempfile::tempdir().unwrap();
        let (file, lck) = (dir.path().join("f"), dir.path().join("f.lck"));
        let lock = LockFile::acquire(&file, &|| false).unwrap();
        assert!(create_new(&lck).is_err());
        assert!(LockFile::try_acquire(&file).unwrap().is_none());
        drop(lock);
        assert!(!lck.exists());
    }

    #[test]
    #[cfg(unix)]
    fn a_link_is_locked_under_both_names() {
        let dir = tempfile::tempdir().unwrap();
        let link = dir.path().join("link");
        std::os::unix::fs::symlink("target", &link).unwrap();
        for lck in ["link.lck", "target.lck"].map(|name| dir.path().join(name)) {
            let lock = LockFile::try_acquire(&link).unwrap().unwrap();
            assert!(lck.exists());
            drop(lock);
            create_new(&lck).unwrap();
            assert!(LockFile::try_acquire(&link).unwrap().is_none());
            fs::remove_file(lck).unwrap();
        }
    }

    #[test]
    fn its_own_stale_lock_is_recovered_and_no_other() {
        let dir = tempfile::tempdir().unwrap();
        let (file, lck) = (dir.path().join("f"), dir.path().join("f.lck"));
        drop(LockFile::acquire(&file, &|| false).unwrap());
        fs::hard_link(dir.path().join(".f.owner"), &lck).unwrap();
        drop(LockFile::acquire(&file, &|| true).unwrap());

        create_new(&lck).unwrap();
        let stopped = LockFile::acquire(&file, &|| true).unwrap_err();
        assert_eq!(stopped, Error::stopped());
        assert!(lck.exists());
    }
}
