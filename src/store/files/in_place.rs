//! New contents for a text file that a rename cannot replace, such as a bind mount, or on Windows
//! a file that another program keeps open.
//!
//! The old and the new text go into a record beside the file first, from which the next reader
//! repairs a torn write. The record may be lost with a container, so the write is also made as
//! safe as it can be alone: both texts are padded with newlines to one length, the file grows to
//! that length before anything is overwritten, and it shrinks last.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use super::draft::Draft;
use super::lock::FileLock;
use super::paths::{if_present, sibling};
use super::system::{retry_while_in_use, sync_folder_of};

/// Puts `bytes` in place of the file's first `length` bytes. Those after them are kept.
pub(super) fn overwrite(path: &Path, length: usize, bytes: &[u8]) -> io::Result<()> {
    let lock = lock(path)?;
    let mut file = lock.file();
    repair_locked(path, file)?;
    let (old, new) = loop {
        let old = read_all(file)?;
        let new = [bytes, old.get(length..).unwrap_or_default()].concat();
        let record = [&(old.len() as u64).to_le_bytes()[..], &old, &new].concat();
        Draft::like(&record_path(path), &record, Some(&file.metadata()?))?.replace_target()?;
        // A program that takes no lock may have appended while the record was being synced.
        if file.metadata()?.len() == old.len() as u64 {
            break (old, new);
        }
    };
    if new.len() > old.len() {
        // A full disk shows here, while the old text is whole.
        file.write_all(&vec![b'\n'; new.len() - old.len()]).inspect_err(|_| {
            let _ = file.set_len(old.len() as u64);
        })?;
        file.sync_all()?;
    }
    write_padded(file, &new, old.len().max(new.len()))?;
    remove_record(path)
}

/// Completes an [`overwrite`] of `path` that was cut short, if there was one.
pub(super) fn repair(path: &Path) -> io::Result<()> {
    if record_path(path).exists()
        && let Some(lock) = if_present(lock(path))?
    {
        repair_locked(path, lock.file())?;
    }
    Ok(())
}

fn repair_locked(path: &Path, file: &File) -> io::Result<()> {
    let Some(record) = if_present(fs::read(record_path(path)))? else {
        return Ok(());
    };
    let texts = record
        .split_first_chunk()
        .and_then(|(length, texts)| texts.split_at_checked(u64::from_le_bytes(*length) as usize));
    if let Some((old, new)) = texts
        && is_torn(&read_all(file)?, old, new)
    {
        write_padded(file, new, old.len().max(new.len()))?;
    }
    remove_record(path)
}

/// Whether `found` starts with a mixture of the two texts. If it is anything else, then the write
/// never began, or it ended, or the user has edited the file since.
fn is_torn(found: &[u8], old: &[u8], new: &[u8]) -> bool {
    let length = old.len().max(new.len());
    let (old, new) = (padded(old, length), padded(new, length));
    found.len() >= length
        && !found.starts_with(&old)
        && (0..length).all(|at| found[at] == old[at] || found[at] == new[at])
}

fn write_padded(mut file: &File, text: &[u8], length: usize) -> io::Result<()> {
    file.rewind()?;
    file.write_all(&padded(text, length))?;
    // The file must not shrink on the disk while it still has the old text there.
    file.sync_all()?;
    // If lines have been appended, the padding stays between them and the text.
    if file.metadata()?.len() == length as u64 {
        file.set_len(text.len() as u64)?;
    }
    file.sync_all()
}

fn padded(text: &[u8], length: usize) -> Vec<u8> {
    let mut padded = text.to_vec();
    padded.resize(length, b'\n');
    padded
}

fn lock(path: &Path) -> io::Result<FileLock> {
    FileLock::wait(path, || File::options().read(true).write(true).open(path))
}

fn read_all(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn record_path(path: &Path) -> PathBuf {
    sibling(path, ".", ".overwrite")
}

fn remove_record(path: &Path) -> io::Result<()> {
    retry_while_in_use(|| fs::remove_file(record_path(path)))?;
    sync_folder_of(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: &str = "first line\nsecond\nthird\n";
    const SHORT: &str = "second\nthird\n";

    /// The lines of a file that holds `found` after a crash on the way from `old` to `new`.
    fn repaired(old: &str, new: &str, found: &[u8]) -> Vec<String> {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("work");
        let record = [&(old.len() as u64).to_le_bytes(), old.as_bytes(), new.as_bytes()].concat();
        fs::write(record_path(&path), record).unwrap();
        fs::write(&path, found).unwrap();
        repair(&path).unwrap();
        assert!(!record_path(&path).exists());
        lines(&fs::read_to_string(path).unwrap())
    }

    fn lines(text: &str) -> Vec<String> {
        text.lines().filter(|line| !line.is_empty()).map(String::from).collect()
    }

    #[test]
    fn a_write_torn_anywhere_is_completed_and_later_lines_are_kept() {
        for (old, new) in [(LONG, SHORT), (SHORT, LONG)] {
            let [before, after] = [old, new].map(|text| padded(text.as_bytes(), LONG.len()));
            for cut in 1..=LONG.len() {
                for late in ["", "late\n"] {
                    let found = [&after[..cut], &before[cut..], late.as_bytes()].concat();
                    assert_eq!(repaired(old, new, &found), lines(&format!("{new}{late}")));
                }
            }
        }
    }

    #[test]
    fn a_file_that_is_whole_or_edited_is_left_alone() {
        for found in [LONG, SHORT, "what the user wrote there afterwards\n"] {
            assert_eq!(repaired(LONG, SHORT, found.as_bytes()), lines(found));
        }
    }

    #[test]
    fn bytes_after_the_known_length_are_kept() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("work");
        for (old, new) in [(LONG, SHORT), (SHORT, LONG)] {
            fs::write(&path, format!("{old}late\n")).unwrap();
            overwrite(&path, old.len(), new.as_bytes()).unwrap();
            assert_eq!(fs::read_to_string(&path).unwrap(), format!("{new}late\n"));
            assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
        }
    }
}
