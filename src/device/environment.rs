//! Environment variables that make a driver start sooner.

use std::env;
use std::sync::OnceLock;

/// NVIDIA's driver opens eight hardware queues for kernels and eight for copies, which takes an H100
/// 60 ms longer than these. With one for kernels the two streams could not overlap.
const WANTED: [(&str, &str); 2] =
    [("CUDA_DEVICE_MAX_CONNECTIONS", "2"), ("CUDA_DEVICE_MAX_COPY_CONNECTIONS", "1")];

static ADDED: OnceLock<Vec<&str>> = OnceLock::new();

/// Sets those that the user has not set, on Linux, where their effect has been measured.
///
/// # Safety
/// No other thread may be reading the environment.
pub unsafe fn add_driver_variables() {
    let is_wanted = |(name, _): &(_, _)| cfg!(target_os = "linux") && env::var_os(name).is_none();
    let mut added = Vec::new();
    for (name, value) in WANTED.into_iter().filter(is_wanted) {
        // SAFETY: the caller vouches for it.
        unsafe { env::set_var(name, value) };
        added.push(name);
    }
    ADDED.get_or_init(|| added);
}

/// The names of those that were set here, which the user's own commands must not inherit.
pub fn added_driver_variables() -> &'static [&'static str] {
    ADDED.get().map_or(&[], Vec::as_slice)
}
