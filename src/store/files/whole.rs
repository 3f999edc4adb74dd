//! Files that appear, change or go in one step.

use std::fs;
use std::io;
use std::path::Path;

use super::draft::Draft;
use super::in_place;
use super::paths::{if_present, link_target};
use super::system::{is_name_held, retry_while_in_use, sync_folder_of};
use crate::{Context, Result};

/// How a file got its new contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replaced {
    /// A new file took its name. Programs that have the old one open still write to that.
    ByRename,
    /// It was overwritten, as it is a bind mount, or on Windows a program keeps it open.
    InPlace,
}

/// Gives a text file new contents: a reader, or a restart, sees all of the old or all of the new.
///
/// An existing file keeps its owner and mode, and a symbolic link stays one.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    replace_start(path, usize::MAX, bytes).map(drop)
}

/// Like [`replace`], for a file that had `length` bytes when it was read, and that others may
/// append to. If it is replaced in place, what they have appended follows `bytes`.
pub fn replace_start(path: &Path, length: usize, bytes: &[u8]) -> Result<Replaced> {
    let target = link_target(path);
    let write = || {
        let old = if_present(retry_while_in_use(|| fs::metadata(&target)))?;
        match Draft::like(&target, bytes, old.as_ref())?.replace_target() {
            Err(cause) if is_name_held(&cause) => {
                in_place::overwrite(&target, length, bytes).map(|()| Replaced::InPlace)
            }
            renamed => renamed.map(|()| Replaced::ByRename),
        }
    };
    write().context(format_args!("cannot write {}", path.display()))
}

/// Makes a new file that only this user can read, even if that is root in another's folder.
/// It never takes an existing file's place.
pub fn create_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        if if_present(fs::symlink_metadata(path))?.is_some() {
            return Err(io::Error::other("it exists already"));
        }
        Draft::private(path, bytes)?.create_target()
    };
    write().context(format_args!("cannot create {}", path.display()))
}

/// Deletes a file, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    if_present(retry_while_in_use(|| fs::remove_file(path)))
        .and_then(|removed| removed.map_or(Ok(()), |()| sync_folder_of(path)))
        .context(format_args!("cannot remove {}", path.display()))
}

/// Gives a file another name in the same folder.
pub fn rename(path: &Path, new_path: &Path) -> Result<()> {
    retry_while_in_use(|| fs::rename(path, new_path))
        .and_then(|()| sync_folder_of(new_path))
        .context(format_args!("cannot rename {}", path.display()))
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().permissions().mode() & 0o777
    }

    #[test]
    fn replacing_keeps_the_mode_and_the_link_and_clears_a_stale_draft() {
        let dir = tempfile::tempdir().unwrap();
        let (file, link) = (dir.path().join("a"), dir.path().join("link"));
        replace(&file, b"one").unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o664)).unwrap();
        symlink(&file, &link).unwrap();
        fs::write(dir.path().join(".a.draft"), "left by a kill").unwrap();
        replace(&link, b"two").unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"two");
        assert_eq!(mode(&file), 0o664);
        assert!(link.is_symlink());
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 2);
    }

    #[test]
    fn writers_at_once_never_mix() {
        let dir = tempfile::tempdir().unwrap();
        let file = &dir.path().join("a");
        std::thread::scope(|scope| {
            for byte in 1..=4 {
                scope.spawn(move || {
                    for _ in 0..10 {
                        replace(file, &vec![byte; 1000 * usize::from(byte)]).unwrap();
                        let seen = fs::read(file).unwrap();
                        assert_eq!(seen, vec![seen[0]; 1000 * usize::from(seen[0])]);
                    }
                });
            }
        });
    }

    #[test]
    fn a_private_file_is_never_overwritten() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("key");
        create_private(&file, b"secret").unwrap();
        assert_eq!(mode(&file), 0o600);
        let refusal = create_private(&file, b"other").unwrap_err().to_string();
        assert!(refusal.contains("key: it exists already"), "{refusal}");
        assert_eq!(fs::read(&file).unwrap(), b"secret");
        remove(&file).unwrap();
        remove(&file).unwrap();
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
    }
}
