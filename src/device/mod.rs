//! Devices: finding them, telling what they do well, and the only calls into a driver.

mod capabilities;
pub(crate) mod discovery;
mod duplicates;
mod environment;
mod family;
mod fp64;
mod info;
mod instance;
pub mod opencl;
mod reservation;
mod source;

pub use capabilities::{Capabilities, ComputeUnit, InstructionSet, SUBGROUP_SIZE, Shuffles};
pub(crate) use discovery::{Inventory, measure_fp64, select};
pub(crate) use environment::{add_driver_variables, added_driver_variables};
pub use info::{DeviceInfo, DeviceKind};
pub use instance::Device;
pub(crate) use reservation::Reservation;
pub use source::{KernelFile, Source};
