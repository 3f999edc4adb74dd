//! Spreads a job's units over devices and its batches over streams, and believes no answer
//! until the host has checked it.
//!
//! A workload plugs in through the traits in `job`. Each device has a thread, a `worker`, which
//! takes units from the shared `queue`, cuts them into batches and runs those on an `executor`.
//! The host recomputes every report (`verification`), and units count only once the `audit` has
//! passed them.

mod audit;
mod batch_sizer;
pub(crate) mod event;
pub(crate) mod executor;
mod handle;
mod host_engine;
pub(crate) mod interface;
pub(crate) mod job;
mod job_state;
mod kernel_engine;
mod origin;
mod queue;
mod reports;
mod setup;
mod supervisor;
mod verification;
mod worker;

pub(crate) use event::FAILURE_LOG;
pub(crate) use event::{Event, Fault};
pub(crate) use executor::Executor;
pub use host_engine::HostEngine;
pub(crate) use interface::{JobHandle, Scheduler};
pub(crate) use job::size_of_units;
pub use job::{Answer, Batch, Case, Engine, Job, Shape, Span, Stream, Verdict, Wanted, Watch};
pub use kernel_engine::KernelEngine;
pub use reports::{Mailroom, ReportBuffer};
pub use setup::Setup;
