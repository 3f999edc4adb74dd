//! Helpers for threads.

use std::sync::{LockResult, PoisonError};

/// A panic on one device's thread must not spread to the threads that share a lock with it.
pub trait IgnorePoison<T> {
    /// The guard, even if an earlier holder of the lock panicked.
    fn ignore_poison(self) -> T;
}

impl<T> IgnorePoison<T> for LockResult<T> {
    fn ignore_poison(self) -> T {
        self.unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs `here` on this thread and `there` on a new one. Rayon's pool would not do, as this work may
/// block in a driver.
pub fn beside<A, B: Send>(here: impl FnOnce() -> A, there: impl FnOnce() -> B + Send) -> (A, B) {
    std::thread::scope(|scope| {
        let thread = scope.spawn(there);
        (here(), thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
