//! The scheduler, its audit and checkpoints, on a workload whose devices misbehave on demand.

#[path = "../common/mod.rs"]
mod common;

mod audit;
mod barred;
mod checkpoints;
mod devices;
mod toy;
