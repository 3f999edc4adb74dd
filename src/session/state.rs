//! The session itself: what a task runs with, and records through.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::backend::Backend;
use super::console::{Console, Notice};
use super::devices::LocalDevices;
use super::ledger::{LedgerJob, journal_path};
use super::monitor::Monitor;
use super::retraction::Retractor;
use super::stop::Stop;
use crate::config::Settings;
use crate::device::Device;
use crate::scheduler::Job;
use crate::store::{Commit, Journal, files};
use crate::sync::IgnorePoison;
use crate::{Context, Error, Result};

/// Work whose input has been checked, ready to run.
pub type Task = Box<dyn FnOnce(&Session) -> Result<()>>;

/// A result as the user sees it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shown {
    /// In words.
    pub text: String,
    /// For `--json`.
    pub json: Value,
}

/// What a command works with.
pub struct Session {
    /// The shared settings.
    pub settings: Settings,
    /// Where results and progress go.
    pub console: Arc<dyn Console>,
    /// Set by a signal, or by the caller.
    pub stop: Stop,
    /// Where searches are done; at first, on this machine's devices.
    pub(crate) backend: Arc<dyn Backend>,
    /// Whether results that are in their file already are left out, as the work may be a repeat.
    pub(crate) skips_repeats: bool,
    local: Arc<LocalDevices>,
    task: Mutex<TaskState>,
    retractor: Mutex<Retractor>,
    pub(super) monitor: Monitor,
}

/// What a batch needs to know of the running task.
#[derive(Default)]
pub(super) struct TaskState {
    /// Its job in the batch's ledger.
    job: Option<LedgerJob>,
    /// Whether a search of it was left to a later command.
    pub is_postponed: bool,
    /// The names of the shard files that it has left.
    pub shard_files: Vec<PathBuf>,
}

impl Session {
    /// A session that has touched nothing yet.
    pub fn new(settings: Settings, console: Arc<dyn Console>, stop: Stop) -> Self {
        let local = Arc::new(LocalDevices::new(settings.clone()));
        Self {
            skips_repeats: settings.shard.is_some(),
            settings,
            console,
            stop,
            backend: local.clone(),
            local,
            task: Mutex::default(),
            retractor: Mutex::default(),
            monitor: Monitor::default(),
        }
    }

    /// The same session, with its searches done by another back end.
    #[doc(hidden)]
    pub fn with_backend(mut self, backend: Arc<dyn Backend>) -> Self {
        self.backend = backend;
        self
    }

    /// The devices that the settings choose. They are opened on first use.
    pub fn devices(&self) -> Result<&[Arc<Device>]> {
        self.local.devices()
    }

    /// The scheduler of those devices, which a cluster's worker feeds by itself.
    #[cfg(feature = "cluster")]
    pub(crate) fn scheduler(&self) -> Result<&crate::scheduler::Scheduler> {
        self.local.scheduler()
    }

    /// Keeps the work off the CPU unless the settings ask for it, as in another GPU program's folder.
    pub(crate) fn require_gpu(&self) {
        self.local.needs_gpu.store(true, Ordering::Relaxed);
    }

    /// Whether the back end or the folder holds earlier work on a job. In a shard's run, that is
    /// any shard of it.
    pub(crate) fn has_begun(&self, job: &dyn Job) -> bool {
        let (dir, key) = (&self.settings.dir, job.key(None));
        let is_shard = |name: &str| name.starts_with(&key.file_stem()) && name.ends_with(".shard");
        let has_shard = || {
            let mut entries = dir.read_dir().into_iter().flatten().flatten();
            entries.any(|entry| entry.file_name().to_str().is_some_and(is_shard))
        };
        self.backend.has_job(job)
            || if self.settings.shard.is_some() { has_shard() } else { key.path(dir).exists() }
    }

    /// Makes the folder for this session's files, if need be. From then on `quern status` and
    /// `quern stop` reach the session through it.
    pub fn make_dir(&self) -> Result<()> {
        let dir = &self.settings.dir;
        self.local.uses_dir.store(true, Ordering::Relaxed);
        files::create_folder(dir)
            .refuse(format_args!("cannot use the folder {}", dir.display()))?;
        self.monitor.start(dir, &self.local, &self.stop);
        Ok(())
    }

    /// Leaves a note that `quern status` hands to `Workload::backlog`. It must hold no secret.
    pub fn set_status_note(&self, note: Value) {
        self.monitor.activity().note = Some(note);
    }

    /// Tells the user's command of a result that has been recorded, and so holds no secret.
    /// [`Session::record`] does this itself.
    pub fn notify_result(&self, result: &Value) {
        self.console.notify(Notice::Result(result));
    }

    /// Says that work has run out. Repeats do nothing until there has been more.
    pub fn notify_idle(&self) {
        self.monitor.activity().job = None;
        self.console.notify(Notice::Idle);
    }

    /// Opens the running task's journal, and completes the commits that an earlier run left in it.
    /// `name` is the same in each run of the task. It is `None` if another process has it open.
    pub(crate) fn journal<N: Serialize + DeserializeOwned>(
        &self,
        name: &str,
    ) -> Result<Option<Journal<N>>> {
        self.make_dir()?;
        let (dir, job) = (&self.settings.dir, self.task().job.clone());
        let path = journal_path(dir, job.as_ref().map_or(name, |job| &job.id));
        let Some(mut journal) = Journal::open(dir, &path, |_| None)? else {
            return Ok(None);
        };
        if self.skips_repeats || job.as_ref().is_some_and(|job| job.may_be_recorded) {
            journal.skip_repeats();
        }
        // A shard can be run again at no cost, so its line waits for the list of its files.
        if let Some(job) = job.as_ref().filter(|_| self.settings.shard.is_none()) {
            journal.mark_done_with(job.ledger.clone(), job.done_line(Vec::new()));
        }
        journal.apply(&|| self.stop.is_requested())?;
        Ok(Some(journal))
    }

    /// Applies one commit through the journal `name`, and shows its result.
    pub fn record(&self, name: &str, commit: Commit<Shown>) -> Result<()> {
        let Shown { text, json } = commit.note.clone();
        let recorded = self.own_journal(name).and_then(|mut journal| {
            journal.push(commit)?;
            journal.apply(&|| self.stop.is_requested()).map(|()| journal)
        });
        if recorded.is_ok() {
            self.notify_result(&json);
        }
        // The result is shown even if it cannot be recorded, and recorded even if it cannot be shown.
        let shown = self.console.result(&text, &json);
        recorded.and_then(|journal| self.close_journal(journal)).and(shown)
    }

    /// Completes what an earlier run's [`Session::record`] began, and shows its result. Returns
    /// whether that ended the job.
    pub fn replay(&self, name: &str) -> Result<bool> {
        let journal = self.own_journal(name)?;
        let mut notes = journal.commits().iter().map(|commit| &commit.note);
        notes.try_for_each(|Shown { text, json }| {
            self.notify_result(json);
            self.console.result(text, json)
        })?;
        let has_ended = journal.has_ended();
        self.close_journal(journal).map(|()| has_ended)
    }

    /// Closes the running task's journal. Outside a batch, only the journal shows that a job has
    /// ended, so its removal comes after that of the status file, as the last change to the folder.
    pub fn close_journal<N: Serialize + DeserializeOwned>(
        &self,
        journal: Journal<N>,
    ) -> Result<()> {
        if journal.has_ended() && self.task().job.is_none() {
            self.monitor.stop();
        }
        journal.close()
    }

    fn own_journal(&self, name: &str) -> Result<Journal<Shown>> {
        self.journal(name)?.ok_or_else(|| {
            let dir = self.settings.dir.display();
            Error::other(format_args!("another quern is already working on this job in {dir}"))
        })
    }

    pub(super) fn task(&self) -> MutexGuard<'_, TaskState> {
        self.task.lock().ignore_poison()
    }

    pub(super) fn retractor(&self) -> MutexGuard<'_, Retractor> {
        self.retractor.lock().ignore_poison()
    }

    /// Takes the work of newly barred kernels out of the folder's files.
    pub(super) fn retract_saved_work(&self) {
        self.retractor().apply(&self.backend.faults(), &self.settings.dir);
    }

    /// Runs a task of a batch, and marks its `job` as done unless a search of it was postponed.
    pub(super) fn run_in_batch(&self, task: Task, job: Option<LedgerJob>) -> Result<()> {
        let length = |job: &LedgerJob| job.ledger.metadata().map_or(0, |it| it.len());
        let length_before = job.as_ref().map(length);
        *self.task() = TaskState { job, ..TaskState::default() };
        let ended = task(self);
        self.monitor.activity().note = None;
        let TaskState { job, is_postponed, shard_files } = std::mem::take(&mut *self.task());
        let is_done = ended.is_ok() && !is_postponed;
        // A task that ends through its journal has its line already.
        match job.filter(|job| is_done && Some(length(job)) == length_before) {
            Some(job) => files::append_line(&job.ledger, &job.done_line(shard_files)),
            None => ended,
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // A kernel may have been barred in a queued search that nobody followed.
        self.retract_saved_work();
    }
}
