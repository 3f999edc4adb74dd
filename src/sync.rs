//! Locks that outlive a panic.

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
