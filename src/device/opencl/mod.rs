//! Safe owners of OpenCL's objects. The loader is opened at run time, so quern starts without one.
//!
//! These types call `opencl3`'s plain functions and not its own owners, whose `Drop` panics when
//! a lost device refuses a release.

mod buffer;
mod cache;
mod context;
mod handle;
mod kernel;
mod platforms;
mod program;
mod queue;
mod staging;

pub use buffer::Buffer;
pub use context::Context;
pub(super) use handle::DeviceId;
pub use kernel::{Argument, Kernel};
pub(super) use platforms::list_devices;
pub use program::Program;
pub use queue::{Download, Queue};
