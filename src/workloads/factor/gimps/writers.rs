//! Programs that write a work or add file without taking its lock, as a shell's `>>` does.
//!
//! A file that is replaced or deleted while such a writer has it open takes all the writer's later
//! lines with it, and its last line may be only half there.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::Result;
use crate::store::files;

/// How long quern waits for a writer when it has nothing else to do.
pub const LONGEST_WAIT: Duration = Duration::from_secs(65);
/// A file that has not changed for this long counts as finished, where nothing else tells.
const QUIET_TIME: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Whether more may be on its way into a file. `ends_in_line` says that it lacks a last newline,
/// so that the rest of that line may follow even after the file was closed.
pub fn is_being_written(path: &Path, ends_in_line: bool) -> bool {
    let is_fresh = || {
        let age = path.metadata().and_then(|it| it.modified()).map(|time| time.elapsed());
        match age {
            Ok(Ok(age)) => age < QUIET_TIME,
            // A file server's clock may be a little ahead.
            Ok(Err(ahead)) => ahead.duration() < LONGEST_WAIT - QUIET_TIME,
            Err(_) => false,
        }
    };
    match is_open_for_writing(path) {
        Some(is_open) => is_open || (ends_in_line && is_fresh()),
        None => is_fresh(),
    }
}

/// Whether a program is known to have the file open for writing.
pub fn is_open(path: &Path) -> bool {
    is_open_for_writing(path) == Some(true)
}

/// Waits for at most [`LONGEST_WAIT`] while the file [`is_open`].
pub fn wait_until_closed(path: &Path) {
    let start = Instant::now();
    while is_open(path) && start.elapsed() < LONGEST_WAIT {
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Replaces a file that held `old`, and returns what a writer appended to it at the last moment.
///
/// The old file is kept under a second name meanwhile, as Windows cannot replace an open file.
pub fn replace(path: &Path, old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
    let target = files::link_target(path);
    let kept = files::sibling(&target, ".", ".old");
    // A kill may have left one.
    let _ = fs::remove_file(&kept);
    let is_kept = fs::hard_link(&target, &kept).is_ok();
    let replaced = files::replace_start(path, old.len(), new);
    let mut late = Vec::new();
    if is_kept && !matches!(same_file::is_same_file(&target, &kept), Ok(true)) {
        wait_until_closed(&kept);
        if kept.metadata().is_ok_and(|it| it.len() > old.len() as u64) {
            late = fs::read(&kept).unwrap_or_default().strip_prefix(old).unwrap_or_default().into();
        }
    }
    let _ = fs::remove_file(&kept);
    replaced.map(|_| late)
}

/// Linux grants a read lease only on a file that no process has open for writing. It does not tell
/// for another user's file, nor on most network file systems.
#[cfg(target_os = "linux")]
fn is_open_for_writing(path: &Path) -> Option<bool> {
    use std::os::fd::AsRawFd;
    const F_SETSIG: libc::c_int = 10;
    let file = fs::File::open(path).ok()?;
    // SAFETY: neither call takes a pointer, and the descriptor is open. The lease ends with it.
    let is_leased = unsafe {
        // A writer that comes during the lease raises a signal. The usual one, SIGIO, is fatal.
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) == 0
    };
    if is_leased {
        return Some(false);
    }
    let is_refused = std::io::Error::last_os_error().kind() == std::io::ErrorKind::WouldBlock;
    (is_refused && !is_on_network(&file)).then_some(true)
}

/// NFS and SMB refuse a lease whenever their server has not delegated the file, writer or not.
#[cfg(target_os = "linux")]
fn is_on_network(file: &fs::File) -> bool {
    use std::os::fd::AsRawFd;
    const NFS_SMB2_CIFS: [u32; 3] = [0x6969, 0xFE53_4D42, 0xFF53_4D42];
    // SAFETY: zeros are a valid `statfs`, which the call only fills in.
    unsafe {
        let mut about: libc::statfs = std::mem::zeroed();
        libc::fstatfs(file.as_raw_fd(), &mut about) == 0
            && NFS_SMB2_CIFS.contains(&(about.f_type as u32))
    }
}

/// Windows refuses to open a file without sharing it with writers while it has one.
#[cfg(windows)]
fn is_open_for_writing(path: &Path) -> Option<bool> {
    use std::os::windows::fs::OpenOptionsExt;
    const SHARE_READ_AND_DELETE: u32 = 1 | 4;
    const SHARING_VIOLATION: i32 = 32;
    match fs::File::options().read(true).share_mode(SHARE_READ_AND_DELETE).open(path) {
        Ok(_) => Some(false),
        Err(cause) => (cause.raw_os_error() == Some(SHARING_VIOLATION)).then_some(true),
    }
}

#[cfg(not(any(target_os = "linux", windows)))]
fn is_open_for_writing(_: &Path) -> Option<bool> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_appended_at_the_last_moment_is_returned() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("worktodo.txt");
        fs::write(&path, "old\nlate\n").unwrap();
        assert_eq!(replace(&path, b"old\n", b"new\n").unwrap(), b"late\n");
        assert_eq!(replace(&path, b"new\n", b"new\nlate\n").unwrap(), b"");
        assert_eq!(fs::read(&path).unwrap(), b"new\nlate\n");
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    }
}
