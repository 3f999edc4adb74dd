//! The calls that differ from one operating system to another.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::path::Path;

use super::paths::folder_of;

/// Makes the folder's record of `path` durable.
pub fn sync_folder_of(path: &Path) -> io::Result<()> {
    // Windows cannot open a folder as a file, and journals names by itself.
    if !cfg!(unix) {
        return Ok(());
    }
    match File::open(folder_of(path))?.sync_all() {
        // Some network file systems have no way to sync a folder.
        Err(e) if matches!(e.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        synced => synced,
    }
}

/// Gives `file` the user and group of `model`, as far as this process may.
#[cfg(unix)]
pub fn copy_owner(file: &File, model: &Metadata) {
    use std::os::unix::fs::{MetadataExt, fchown};
    // Only root may change the user, but any member of a group may change to that group.
    let _ = fchown(file, Some(model.uid()), Some(model.gid()))
        .or_else(|_| fchown(file, None, Some(model.gid())));
}

#[cfg(not(unix))]
pub fn copy_owner(_: &File, _: &Metadata) {}

/// Gives what root has just made at `path` to the folder's owner, who could not write it otherwise.
#[cfg(unix)]
pub fn give_to_folder_owner(path: &Path) {
    use std::os::unix::fs::{MetadataExt, lchown};
    let is_roots = path.symlink_metadata().is_ok_and(|made| made.uid() == 0);
    if is_roots
        && let Ok(folder) = folder_of(path).metadata()
        && folder.uid() != 0
    {
        // A file system that refuses this has no owners, or maps root to another user.
        let _ = lchown(path, Some(folder.uid()), Some(folder.gid()));
    }
}

#[cfg(not(unix))]
pub fn give_to_folder_owner(_: &Path) {}

/// Makes a new file that only this user can read.
pub fn create_owner_only(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create_new(true).open(path)
}
