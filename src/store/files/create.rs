//! New files and folders. What root makes in a user's folder belongs to that user.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::Path;

use super::paths::{if_present, link_target};
use super::system::{create_owner_only_folder, give_to_folder_owner, retry_while_in_use};

/// Makes a new, empty file for reading and writing. It fails if the name is taken.
pub fn create_new(path: &Path) -> io::Result<File> {
    retry_while_in_use(|| File::create_new(path)).inspect(|_| give_to_folder_owner(path))
}

/// Makes a folder, and any above it that are missing.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let is_missing = |it: &&Path| !it.as_os_str().is_empty() && !it.exists();
    let missing: Vec<_> = path.ancestors().take_while(is_missing).collect();
    fs::create_dir_all(path)?;
    missing.into_iter().rev().for_each(give_to_folder_owner);
    Ok(())
}

/// Like [`create_folder`], but only this user can open the last one, if it is new.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), create_folder)?;
    create_owner_only_folder(path).or_else(|cause| if path.is_dir() { Ok(()) } else { Err(cause) })
}

/// Opens a file, and makes it first if it is missing.
pub(super) fn open_or_create(path: &Path, options: &OpenOptions) -> io::Result<File> {
    loop {
        if let Some(file) = if_present(retry_while_in_use(|| options.open(path)))? {
            return Ok(file);
        }
        match create_new(&link_target(path)) {
            Err(cause) if cause.kind() != ErrorKind::AlreadyExists => return Err(cause),
            _ => {}
        }
    }
}
