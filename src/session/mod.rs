//! One run of quern: its settings, back end, console and stop flag. Workloads search and record
//! through it, and get shards, checkpoints, progress and stopping with that.

mod backend;
mod batch;
mod checkpoint_file;
mod console;
mod devices;
mod ledger;
mod monitor;
mod options;
mod recheck;
mod retraction;
mod run_status;
mod search;
mod state;
mod stop;

pub(crate) use backend::{Backend, Submission};
pub(crate) use batch::{
    CheckedBatchFile, CheckedJob, FOLDER_FILE, dir_of_run, folder_flags, read_batch_file,
};
pub(crate) use console::Notice;
pub use console::{Console, Silent, Status};
pub use options::SearchOptions;
pub(crate) use run_status::{LiveRun, RunStatus, StopRequest};
pub use search::{Ending, Flow, Outcome, Search, Update};
pub use state::{Session, Shown, Task};
pub use stop::Stop;
