//! The scheduler, its audit and checkpoints, on a workload whose devices misbehave on demand; and
//! what a run offers to those who leave it alone.

#[path = "../common/mod.rs"]
mod common;

mod audit;
mod barred;
mod checkpoints;
mod devices;
mod toy;
mod unattended;
