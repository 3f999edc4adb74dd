//! File operations that survive a kill or a power cut. Each has reached the disk when it returns.

mod append;
mod create;
mod draft;
mod in_place;
mod lck;
mod lock;
mod paths;
mod read;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
mod whole;

pub use append::{append_line, append_lines, complete_lines};
pub use create::{create_folder, create_new, create_private_folder};
pub use lck::LockFile;
pub use lock::FileLock;
pub use paths::{link_target, sibling};
pub use read::{for_each_line, list, read_bytes, read_text};
pub use whole::{Replaced, create_private, remove, rename, replace, replace_start};
