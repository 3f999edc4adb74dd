//! Makes a job again from the key that a shard file or a message holds.

use std::sync::Arc;

use crate::scheduler::Job;
use crate::store::JobKey;
use crate::workloads::Workload;
use crate::{Error, Result};

/// The workload that a key names, and the job that it makes of the key's inputs.
pub fn remake<'a>(
    key: &JobKey,
    workloads: &'a [Box<dyn Workload>],
) -> Result<(&'a dyn Workload, Arc<dyn Job>)> {
    let name = &key.workload;
    let unknown = || Error::bad_input(format_args!("this program has no workload {name:?}"));
    let workload = workloads.iter().find(|workload| workload.name() == name);
    let workload = workload.ok_or_else(unknown)?;
    Ok((&**workload, workload.job(&key.inputs)?))
}
