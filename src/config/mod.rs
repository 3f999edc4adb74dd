//! The settings that every command shares, from flags or files.

pub(crate) mod batch;
mod settings;
pub(crate) mod values;

pub use settings::Settings;
pub use values::Shard;
pub(crate) use values::{DeviceChoice, Family, TunableValue, WaitMode, parse_duration};
