//! One run of quern: its settings, devices, console and stop flag. Workloads search through it,
//! and get shards, checkpoints, progress and stopping with that.

mod console;
mod gpu_mark;
mod meter;
mod remote;
mod saver;
mod search;
mod stop;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

pub use console::{Console, Silent, Status};
pub use remote::{Feed, Remote};
pub use search::{Ending, Flow, Outcome, Search, SearchOptions, Update};
pub use stop::Stop;

use crate::config::Settings;
use crate::device::Device;
use crate::scheduler::{Job, Scheduler};
use crate::store::files;
use crate::{Context, Result};

/// What a command works with. Devices are opened on first use, so bad input is refused at once.
pub struct Session {
    /// The shared settings.
    pub settings: Settings,
    /// Where results and progress go.
    pub console: Arc<dyn Console>,
    /// Set by a signal, or by the caller.
    pub stop: Stop,
    /// Where searches run, if not on this machine's devices.
    pub remote: Option<Arc<dyn Remote>>,
    /// In a batch, the file whose presence says that the running job has ended well.
    pub receipt: Option<PathBuf>,
    uses_dir: AtomicBool,
    devices: OnceLock<Result<Vec<Arc<Device>>>>,
    scheduler: OnceLock<Result<Scheduler>>,
}

impl Session {
    /// A session that has touched nothing yet.
    pub fn new(settings: Settings, console: Arc<dyn Console>, stop: Stop) -> Self {
        Self {
            settings,
            console,
            stop,
            remote: None,
            receipt: None,
            uses_dir: AtomicBool::new(false),
            devices: OnceLock::new(),
            scheduler: OnceLock::new(),
        }
    }

    /// Whether searches run elsewhere, so that no device should be opened.
    pub fn is_remote(&self) -> bool {
        self.remote.is_some()
    }

    /// The devices that the settings choose.
    pub fn devices(&self) -> Result<&[Arc<Device>]> {
        let devices = self.devices.get_or_init(|| gpu_mark::select(&self.settings));
        devices.as_deref().map_err(Clone::clone)
    }

    /// The scheduler of those devices.
    pub fn scheduler(&self) -> Result<&Scheduler> {
        let start = || {
            if self.uses_dir.load(Ordering::Relaxed) {
                gpu_mark::leave(self.devices()?, &self.settings);
            }
            Scheduler::start(self.devices()?, &self.settings)
        };
        self.scheduler.get_or_init(start).as_ref().map_err(Clone::clone)
    }

    /// Makes the folder for this session's files, if need be.
    pub fn make_dir(&self) -> Result<()> {
        let dir = &self.settings.dir;
        self.uses_dir.store(true, Ordering::Relaxed);
        files::create_folder(dir).refuse(format_args!("cannot use the folder {}", dir.display()))
    }

    /// Removes the file that a task would resume from, once the task has recorded all its results.
    /// In a batch it becomes the job's receipt in the same step, so no crash runs the job again.
    pub fn retire(&self, file: &Path) -> Result<()> {
        match &self.receipt {
            Some(receipt) if file.exists() => files::rename(file, receipt),
            _ => files::remove(file),
        }
    }

    /// Loads a job's checkpoint and queues the rest of it, or of its shard. Devices begin as soon
    /// as earlier searches have no more to hand out; [`Search::finish`] sees it through.
    pub fn start(&self, job: Arc<dyn Job>, options: SearchOptions) -> Result<Search<'_>> {
        Search::start(self, job, options)
    }
}
