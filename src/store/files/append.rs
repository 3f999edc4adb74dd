//! Logs of results, which grow in place because other programs watch them.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::create::open_or_create;
use super::lock::FileLock;
use super::system::sync_folder_of;
use crate::{Context, Result};

/// How far back a torn line is looked for; far more than any line quern writes.
const LONGEST_TORN_LINE: u64 = 1 << 16;

/// Adds one line, given without its newline. See [`append_lines`].
pub fn append_line(path: &Path, line: &str) -> Result<()> {
    append_lines(path, &[line])
}

/// Adds lines, given without their newlines, to a file that is made if need be.
///
/// A last line that a crash cut short is mended first: half a JSON object is dropped, since its
/// work is done again, and any other text gets its newline. If the write fails, as on a full disk,
/// the file is cut back to what it was.
pub fn append_lines(path: &Path, lines: &[impl AsRef<str>]) -> Result<()> {
    append(path, lines, false)
}

/// Like [`append_lines`], for lines whose start a crash may have left at the end of the file.
pub fn complete_lines(path: &Path, lines: &[impl AsRef<str>]) -> Result<()> {
    append(path, lines, true)
}

fn append(path: &Path, lines: &[impl AsRef<str>], may_have_begun: bool) -> Result<()> {
    let text: String = lines.iter().flat_map(|line| [line.as_ref(), "\n"]).collect();
    let write = || {
        let open = || open_or_create(path, OpenOptions::new().read(true).append(true));
        let lock = FileLock::wait(path, open)?;
        let mut file = lock.file();
        let tail = read_tail(file)?;
        let begun = if may_have_begun { overlap(&tail, text.as_bytes()) } else { 0 };
        let start = if begun == 0 { mend(file, path, &tail)? } else { "" };
        let length = file.metadata()?.len();
        let written = file.write_all(&[start.as_bytes(), &text.as_bytes()[begun..]].concat());
        written.and_then(|()| file.sync_all()).inspect_err(|_| {
            // If this fails too, the next append mends the file.
            let _ = shorten(path, length);
        })?;
        sync_folder_of(path)
    };
    write().context(format_args!("cannot write {}", path.display()))
}

/// Windows cannot shorten a file through a handle that appends, so this opens another.
fn shorten(path: &Path, length: u64) -> io::Result<()> {
    OpenOptions::new().write(true).open(path)?.set_len(length)
}

fn read_tail(mut file: &File) -> io::Result<Vec<u8>> {
    let length = file.metadata()?.len();
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(length.saturating_sub(LONGEST_TORN_LINE)))?;
    file.take(length).read_to_end(&mut tail)?;
    Ok(tail)
}

/// How many bytes of `text` the file ends with, from the start of a line.
fn overlap(tail: &[u8], text: &[u8]) -> usize {
    let starts = (0..tail.len()).filter(|&at| at == 0 || tail[at - 1] == b'\n');
    let mut ends = starts.map(|at| &tail[at..]);
    ends.find(|end| text.starts_with(end)).map_or(0, <[u8]>::len)
}

/// Cuts off what a crash left, and returns the text that must come before a new line.
fn mend(file: &File, path: &Path, tail: &[u8]) -> io::Result<&'static str> {
    let line = tail.rsplit(|&byte| byte == b'\n').next().unwrap_or(&[]);
    // A power cut can leave zeros where the data never arrived.
    let text = &line[..line.iter().rposition(|&b| b != 0).map_or(0, |at| at + 1)];
    let torn = text.starts_with(b"{")
        && serde_json::from_slice::<serde_json::Value>(text).is_err_and(|e| e.is_eof());
    let kept = if torn { 0 } else { text.len() };
    if kept < line.len() {
        let dropped = String::from_utf8_lossy(&text[kept..]);
        log::warn!("{}: mended a torn last line {dropped}", path.display());
        shorten(path, file.metadata()?.len() - (line.len() - kept) as u64)?;
    }
    Ok(if kept == 0 { "" } else { "\n" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_append(before: &[u8]) -> String {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("results");
        std::fs::write(&file, before).unwrap();
        append_line(&file, "new").unwrap();
        std::fs::read_to_string(file).unwrap()
    }

    #[test]
    fn a_line_torn_anywhere_is_dropped() {
        let line = r#"{"a":[1, "é\n"], "b":{"c":true}}"#.as_bytes();
        for cut in 0..line.len() {
            assert_eq!(after_append(&[b"{}\n", &line[..cut]].concat()), "{}\nnew\n");
        }
        assert_eq!(after_append(b"{}\n{\"a\0\0\0"), "{}\nnew\n");
    }

    #[test]
    fn lines_cut_anywhere_are_completed() {
        let dir = tempfile::tempdir().unwrap();
        let (file, whole) = (dir.path().join("results"), "old\none\ntwo\n");
        for cut in "old".len()..=whole.len() {
            std::fs::write(&file, &whole[..cut]).unwrap();
            complete_lines(&file, &["one", "two"]).unwrap();
            assert_eq!(std::fs::read_to_string(&file).unwrap(), whole);
        }
    }

    #[test]
    fn a_whole_line_only_gets_its_newline() {
        assert_eq!(after_append(b"{\"a\":1}"), "{\"a\":1}\nnew\n");
        assert_eq!(after_append(b"a note\0\0"), "a note\nnew\n");
    }
}
