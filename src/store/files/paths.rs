//! Names of files, and what they stand for.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::system::retry_while_in_use;

/// Linux gives up on a chain of symbolic links at this length.
const LONGEST_LINK_CHAIN: usize = 40;

/// `path` with text put before and after its file name.
pub fn sibling(path: &Path, prefix: &str, suffix: &str) -> PathBuf {
    let mut name = std::ffi::OsString::from(prefix);
    name.push(path.file_name().unwrap_or_default());
    name.push(suffix);
    path.with_file_name(name)
}

/// The file that a symbolic link leads to, even if that is missing. Any other path stays as it is.
pub fn link_target(path: &Path) -> PathBuf {
    let mut target = path.to_owned();
    for _ in 0..LONGEST_LINK_CHAIN {
        match fs::read_link(&target) {
            Ok(next) => target = target.parent().unwrap_or(&target).join(next),
            Err(_) => break,
        }
    }
    target
}

/// Turns "not found" into `None`.
pub(super) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(e) if e.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Whether `path` is a name of the open `file`.
pub(super) fn is_name_of(path: &Path, file: &File) -> io::Result<bool> {
    let Some(named) = if_present(retry_while_in_use(|| same_file::Handle::from_path(path)))? else {
        return Ok(false);
    };
    Ok(named == same_file::Handle::from_file(file.try_clone()?)?)
}
