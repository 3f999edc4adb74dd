//! One job on many machines: in shards that are joined afterwards, or through a NATS server.

#[cfg(feature = "cluster")]
pub mod nats;
mod remake;
mod shards;

use remake::remake;
pub use shards::Shards;
