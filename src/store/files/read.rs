//! Reading with a size limit.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::in_place;
use super::paths::{if_present, link_target};
use super::system::retry_while_in_use;
use crate::{Context, Error, Result};

/// A file's bytes, or `None` if there is no such file. More than `limit` bytes are refused.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    let read = |file: File| {
        let mut bytes = Vec::new();
        // Pipes and devices have no length, so the read is bounded too.
        if file.metadata()?.len() <= limit {
            file.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
            if bytes.len() as u64 <= limit {
                return Ok(bytes);
            }
        }
        Err(io::Error::other(format!(
            "it is larger than the limit of {}",
            indicatif::BinaryBytes(limit)
        )))
    };
    in_place::repair(&link_target(path))
        .context(format_args!("cannot repair {}", path.display()))?;
    if_present(retry_while_in_use(|| File::open(path)).and_then(read))
        .refuse(format_args!("cannot read {}", path.display()))
}

/// A text file of at most `limit` bytes: UTF-8, or UTF-16 if its byte order mark says so.
///
/// Bytes that are neither become U+FFFD, so a comment in a legacy encoding does no harm.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let missing = || Error::bad_input(format!("cannot read {}: no such file", path.display()));
    let bytes = read_bytes(path, limit)?.ok_or_else(missing)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Visits each line of a file of any size, without the blanks round it. A missing file has none.
pub fn for_each_line(path: &Path, mut visit: impl FnMut(&str)) -> Result<()> {
    let read = |file: File| {
        // The length bounds the read of a device, and of a file that others append to.
        let length = file.metadata()?.len();
        let mut lines = BufReader::new(file.take(length)).split(b'\n');
        lines.try_for_each(|line| line.map(|it| visit(String::from_utf8_lossy(&it).trim())))
    };
    if_present(retry_while_in_use(|| File::open(path)).and_then(read))
        .map(drop)
        .context(format_args!("cannot read {}", path.display()))
}

/// The files in a folder whose names end in one of these extensions, in order.
pub fn list(dir: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let list = || -> io::Result<Vec<_>> { dir.read_dir()?.map(|it| Ok(it?.path())).collect() };
    let mut paths = list().refuse(format_args!("cannot read {}", dir.display()))?;
    paths.retain(|path| extensions.iter().any(|it| path.extension() == Some(it.as_ref())));
    paths.sort();
    Ok(paths)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_order_marks_are_read_and_the_limit_holds() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("a");
        assert_eq!(read_bytes(&file, 6), Ok(None));
        for bytes in [&b"hi"[..], b"\xEF\xBB\xBFhi", b"\xFF\xFEh\0i\0"] {
            std::fs::write(&file, bytes).unwrap();
            assert_eq!(read_text(&file, 6).unwrap(), "hi");
        }
        let refusal = read_text(&file, 5).unwrap_err().to_string();
        assert!(refusal.contains("limit of 5 B"), "{refusal}");
    }
}
