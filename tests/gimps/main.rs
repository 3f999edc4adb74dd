//! quern in a GIMPS folder, as a user and AutoPrimeNet see it.

mod autoprimenet;
mod checkpoints;
#[path = "../common/mod.rs"]
mod common;
mod crashes;
mod dialects;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod disk_faults;
mod folder;
mod layouts;
#[cfg(unix)]
mod links;
mod oracle;
mod released;
mod results;
mod settings;
mod sharing;
mod status;
mod stray_factors;
mod work_files;
mod work_lines;
#[cfg(any(target_os = "linux", windows))]
mod writers;
