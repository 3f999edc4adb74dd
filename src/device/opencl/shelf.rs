//! The programs that a context has built lately, so that none is built twice.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::Program;
use crate::Result;
use crate::sync::IgnorePoison;

/// More than a self-test builds, and a bound for a worker that meets ever new jobs.
const CAPACITY: usize = 128;

type Slot = Arc<Mutex<Option<Program>>>;

#[derive(Default)]
pub(super) struct Shelf(Mutex<VecDeque<(String, Slot)>>);

impl Shelf {
    /// Threads that want the same program wait for one build; different programs build side by side.
    pub fn get_or_build(
        &self,
        hash: &str,
        build: impl FnOnce() -> Result<Program>,
    ) -> Result<Program> {
        let slot = self.slot(hash);
        let mut slot = slot.lock().ignore_poison();
        match &*slot {
            Some(program) => Ok(program.clone()),
            None => Ok(slot.insert(build()?).clone()),
        }
    }

    fn slot(&self, hash: &str) -> Slot {
        let mut slots = self.0.lock().ignore_poison();
        if let Some((_, slot)) = slots.iter().find(|(own, _)| own == hash) {
            return slot.clone();
        }
        slots.truncate(CAPACITY - 1);
        slots.push_front((hash.into(), Slot::default()));
        slots[0].1.clone()
    }
}
