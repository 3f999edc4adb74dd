//! The requests to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

/// Flags that any thread or signal handler can raise. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    at_once: Arc<AtomicBool>,
    after_job: Arc<AtomicBool>,
}

impl Stop {
    /// Asks all work to save and stop.
    pub fn request(&self) {
        self.at_once.store(true, Ordering::Relaxed);
    }

    /// Whether a stop has been asked for.
    pub fn is_requested(&self) -> bool {
        self.at_once.load(Ordering::Relaxed)
    }

    /// Fails as stopped if a stop has been asked for.
    pub fn check(&self) -> Result<()> {
        if self.is_requested() { Err(Error::stopped()) } else { Ok(()) }
    }

    /// Asks for the current job or assignment to be the last.
    pub fn request_finish(&self) {
        self.after_job.store(true, Ordering::Relaxed);
    }

    /// Whether that has been asked for. A task with a list of work then takes no more from it, and
    /// ends without an error.
    pub fn is_finishing(&self) -> bool {
        self.after_job.load(Ordering::Relaxed)
    }
}
