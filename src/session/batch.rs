//! Runs the jobs of a batch file in order, each until it is done.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use clap::{Args, Command, FromArgMatches};

use super::ledger::Ledger;
use super::state::{Session, Task};
use crate::config::Settings;
use crate::config::batch::{BatchFile, Table, keys_of, parse_as_flags};
use crate::store::files;
use crate::{Context, ErrorKind, Result};

/// The batch file that is read when none is named.
pub const FOLDER_FILE: &str = "quern.toml";

/// The largest batch file: tens of thousands of jobs. Longer lists belong in a work file.
const LARGEST_FILE: u64 = 4 << 20;

/// Reads a batch file, and checks its syntax.
pub fn read_batch_file(file: &Path) -> Result<BatchFile> {
    BatchFile::parse(&files::read_text(file, LARGEST_FILE)?, &file.display().to_string())
}

/// The flags `T` as the top of the folder's `quern.toml` gives them, if there is such a file.
pub fn folder_flags<T: Args + FromArgMatches>(dir: &Path) -> Result<T> {
    let (file, command) = (dir.join(FOLDER_FILE), T::augment_args(Command::new(FOLDER_FILE)));
    let shared = if file.exists() { read_batch_file(&file)?.shared } else { Table::default() };
    let table = Table::layered(&[&shared], &keys_of(&command, &shared)?, shared.place.clone());
    T::from_arg_matches(&parse_as_flags(command, &table)?).refuse(file.display())
}

/// The folder that `quern run` would work in: `--dir`, or else the one that `quern.toml` names.
pub fn dir_of_run(settings: &Settings) -> Result<PathBuf> {
    match settings.dir == Path::new(".") {
        true => Ok(folder_flags::<Settings>(&settings.dir)?.dir),
        false => Ok(settings.dir.clone()),
    }
}

/// A batch whose every job has been checked.
pub struct CheckedBatchFile {
    /// Its file, which names its ledger.
    pub file: PathBuf,
    /// The settings at the top of the file.
    pub settings: Settings,
    /// The jobs, in the file's order.
    pub jobs: Vec<CheckedJob>,
}

/// One job of a batch.
pub struct CheckedJob {
    /// Where it starts, such as `batch.toml:7`.
    pub place: Rc<str>,
    /// Its settings.
    pub settings: Settings,
    /// Names the job however the file is rearranged. `None` for one that runs every time.
    pub id: Option<String>,
    /// Its work.
    pub task: Task,
}

impl CheckedBatchFile {
    /// Runs the jobs that are not done, in sessions that `open` makes. A search that ends without
    /// its match, or is postponed, does not hold up the rest.
    pub fn run(self, open: impl Fn(Settings) -> Result<Session>) -> Result<()> {
        let mut session = open(self.settings)?;
        let open_ledger =
            || session.make_dir().and_then(|()| Ledger::open(&self.file, &session.settings));
        let ledger = self.jobs.iter().any(|job| job.id.is_some()).then(open_ledger).transpose()?;
        let (count, mut outcome) = (self.jobs.len(), Ok(()));
        for (number, CheckedJob { place, settings, id, task }) in (1..).zip(self.jobs) {
            session.stop.check()?;
            if session.stop.is_finishing() {
                log::info!("stopping before job {number} of {count}, as asked");
                break;
            }
            // Jobs with the same settings share their devices and built kernels.
            if settings != session.settings {
                drop(session);
                session = open(settings)?;
            }
            let mut job = None;
            if let Some((ledger, id)) = ledger.as_ref().zip(id) {
                job = ledger.unfinished(&id, &session.settings)?;
                if job.is_none() {
                    let ledger = ledger.path().display();
                    log::info!("job {number} of {count} is finished already ({ledger})");
                    continue;
                }
            }
            if count > 1 {
                log::info!("job {number} of {count} ({place})");
            }
            match session.run_in_batch(task, job) {
                Err(error) if error.kind == ErrorKind::NoMatch => {
                    log::warn!("{place}: {error}");
                    outcome = Err(error.within(place));
                }
                ended => ended?,
            }
        }
        outcome
    }
}
