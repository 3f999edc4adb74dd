//! The file through which a run shows other processes how it stands, and takes their requests.
//!
//! Each run in a folder holds the lock of its own `.quern-run-ID.json`, so a file without a lock is
//! that of a run that has died. A request is an empty file of the same name with another extension.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::store::files::{self, FileLock};
use crate::store::{Unreadable, Versioned};
use crate::{Context, Result};

const FORMAT: Versioned = Versioned::Format(1);
const PREFIX: &str = ".quern-run-";
const SIZE_LIMIT: u64 = 1 << 20;

/// The file is written in place, so a reader may meet half a write, and then reads again.
const READ_TRIES: usize = 40;
const READ_PAUSE: Duration = Duration::from_millis(25);

/// How a live run stands. It holds no secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunStatus {
    pub pid: u32,
    pub version: String,
    /// When it began, in RFC 3339.
    pub started: String,
    /// Whether it stops after its current job.
    pub finishing: bool,
    /// The title of its job, unless it has no work.
    pub job: Option<String>,
    /// The share of the job that is done, if the job has an end.
    pub fraction: Option<f64>,
    pub job_seconds_left: Option<u64>,
    /// The speed in the job's terms, once it is measured.
    pub speed: Option<f64>,
    pub speed_unit: Option<String>,
    /// The workload's addition, such as the chance so far.
    pub remark: String,
    pub devices: Vec<DeviceStatus>,
    /// What the task has given to `Session::set_status_note`.
    pub note: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceStatus {
    pub name: String,
    /// In the run's `speed_unit`.
    pub speed: Option<f64>,
}

/// What another process can ask of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopRequest {
    /// Save and stop, as at a signal.
    Stop,
    /// Finish the current job, and start no other.
    Finish,
}

impl StopRequest {
    fn path(self, status_file: &Path) -> PathBuf {
        status_file.with_extension(if self == Self::Stop { "stop" } else { "finish" })
    }
}

/// A run's own file, which is removed when this is dropped.
pub struct StatusFile {
    path: PathBuf,
    /// The longest text so far. Shorter ones are padded to it, since a file system may write a
    /// truncated file to the disk at once.
    length: usize,
    _lock: FileLock,
}

impl StatusFile {
    /// Removes the files of runs that have died. One that stays does no harm.
    pub fn remove_stale(dir: &Path) {
        for path in status_files(dir).unwrap_or_default() {
            if let Ok(Some(lock)) = FileLock::try_take(&path) {
                remove_requests(&path);
                drop(lock.removing_file());
            }
        }
    }

    /// It is `None` if another process took the new file for a stale one.
    pub fn create(dir: &Path) -> Result<Option<Self>> {
        let path = dir.join(format!("{PREFIX}{:016x}.json", fastrand::u64(..)));
        let lock = FileLock::try_take(&path)?;
        Ok(lock.map(|lock| Self { path, length: 0, _lock: lock.removing_file() }))
    }

    /// Writes without a sync, as nothing depends on the file after a crash.
    pub fn write(&mut self, status: &RunStatus) -> Result<()> {
        let mut bytes = FORMAT.encode(status).into_bytes();
        self.length = self.length.max(bytes.len());
        bytes.resize(self.length, b' ');
        let file = File::options().write(true).open(&self.path);
        file.and_then(|mut file| file.write_all(&bytes)).context(self.path.display())
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    pub fn has(&self, request: StopRequest) -> bool {
        request.path(&self.path).exists()
    }
}

impl Drop for StatusFile {
    fn drop(&mut self) {
        remove_requests(&self.path);
    }
}

fn remove_requests(status_file: &Path) {
    for request in [StopRequest::Stop, StopRequest::Finish] {
        // One that stays behind names a run that has ended, and so does nothing.
        let _ = fs::remove_file(request.path(status_file));
    }
}

fn status_files(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = files::list(dir, &["json"])?;
    paths
        .retain(|path| path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(PREFIX)));
    Ok(paths)
}

/// A run that another process is doing.
pub struct LiveRun {
    path: PathBuf,
}

impl LiveRun {
    /// The runs that work in a folder.
    pub fn find_all(dir: &Path) -> Result<Vec<Self>> {
        Ok(status_files(dir)?
            .into_iter()
            .map(|path| Self { path })
            .filter(Self::is_alive)
            .collect())
    }

    pub fn is_alive(&self) -> bool {
        FileLock::is_taken(&self.path)
    }

    /// How it stands, or `None` if it has just ended.
    pub fn status(&self) -> Result<Option<RunStatus>> {
        let read = || files::read_bytes(&self.path, SIZE_LIMIT);
        for _ in 0..READ_TRIES {
            match read()?.map(|bytes| FORMAT.decode(&bytes)) {
                Some(Err(Unreadable::Malformed)) => std::thread::sleep(READ_PAUSE),
                decoded => return decoded.transpose().refuse(self.path.display()),
            }
        }
        // It is alive but cannot write, as on a full disk.
        Ok(Some(RunStatus::default()))
    }

    pub fn send(&self, request: StopRequest) -> Result<()> {
        let path = request.path(&self.path);
        File::create(&path).map(drop).context(format_args!("cannot write {}", path.display()))
    }
}
