//! The kernels that workers have barred.

use super::client::{Client, ReadPosition};
use super::messages::{Timestamp, Topic, decode};
use crate::Result;
use crate::scheduler::Fault;

/// The faults read so far, each with the time at which the server got it. It only ever grows.
#[derive(Default)]
pub struct FaultList {
    faults: Vec<(Fault, Timestamp)>,
    position: ReadPosition,
}

impl FaultList {
    /// Reads the new ones.
    pub fn refresh(&mut self, client: &Client) -> Result<()> {
        self.position = client.still_valid(self.position)?;
        while let Some(message) = client.next(&Topic::faults(), self.position.sequence)? {
            self.position.sequence = message.sequence;
            match decode(&message.payload).map(|fault| (fault, Timestamp::of(message.time))) {
                Ok(entry) if self.faults.contains(&entry) => {}
                Ok(entry) => self.faults.push(entry),
                Err(why) => log::warn!("refused the report of a barred kernel: {why}"),
            }
        }
        Ok(())
    }

    pub fn all(&self) -> Vec<Fault> {
        self.faults.iter().map(|(fault, _)| fault.clone()).collect()
    }

    /// Those of one workload.
    pub fn of(&self, workload: &str) -> impl Iterator<Item = &(Fault, Timestamp)> {
        self.faults.iter().filter(move |(fault, _)| fault.workload == workload)
    }
}
