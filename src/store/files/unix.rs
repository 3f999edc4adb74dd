//! The file calls that are particular to Unix. `windows.rs` has the same ones.

use std::fs::{DirBuilder, File, Metadata, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, fchown, lchown};
use std::path::Path;

/// The folder that holds `path`.
fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes the folder's record of `path` durable.
pub fn sync_folder_of(path: &Path) -> io::Result<()> {
    match File::open(folder_of(path))?.sync_all() {
        // Some network file systems have no way to sync a folder.
        Err(e) if matches!(e.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        synced => synced,
    }
}

/// Makes a call that other programs' open files never hinder here.
pub fn retry_while_in_use<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    call()
}

/// Whether a rename failed because its target cannot lose its name, as it is mounted on it.
pub fn is_name_held(error: &io::Error) -> bool {
    error.kind() == ErrorKind::ResourceBusy
}

/// Waits for a file's lock.
pub fn lock(file: &File) -> io::Result<()> {
    file.lock()
}

/// Takes a file's lock if it is free.
pub fn try_lock(file: &File, is_shared: bool) -> Result<(), TryLockError> {
    if is_shared { file.try_lock_shared() } else { file.try_lock() }
}

/// Makes a new file with the user, group and mode of `model`, as far as this process may.
pub fn create_like(path: &Path, model: &Metadata) -> io::Result<File> {
    // Nobody may open it before it has the model's mode.
    let file = create_owner_only(path)?;
    // Only root may change the user, but any member of a group may change to that group.
    let _ = fchown(&file, Some(model.uid()), Some(model.gid()))
        .or_else(|_| fchown(&file, None, Some(model.gid())));
    // File systems without modes, such as FAT, refuse this; the file is then no more open than its
    // owner's other files there.
    let _ = file.set_permissions(model.permissions());
    Ok(file)
}

/// Gives what root has just made at `path` to the folder's owner, who could not write it otherwise.
pub fn give_to_folder_owner(path: &Path) {
    if path.symlink_metadata().is_ok_and(|made| made.uid() == 0)
        && let Ok(folder) = folder_of(path).metadata()
        && folder.uid() != 0
    {
        // A file system that refuses this has no owners, or maps root to another user.
        let _ = lchown(path, Some(folder.uid()), Some(folder.gid()));
    }
}

/// Makes a new file that only this user can open.
pub fn create_owner_only(path: &Path) -> io::Result<File> {
    File::options().mode(0o600).read(true).write(true).create_new(true).open(path)
}

/// Makes a new folder that only this user can open.
pub fn create_owner_only_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}
