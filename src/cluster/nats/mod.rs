//! A cluster on NATS JetStream. The server is the only coordinator.
//!
//! A [`Collector`] publishes a record of each job. Workers cut the job into *chunks*, each to suit
//! its own speed, and the server leases those out, again whenever a lease runs out. A cut is one
//! conditional publish, which both queues the chunk and moves the job's cursor. So no crash leaves
//! a gap or an overlap, and work goes on while nobody collects.
//!
//! A message may be delivered twice or, if the server loses power, not at all. So the collector
//! goes by its `tally` of verified results alone, and queues again whatever that lacks.

mod access;
mod client;
mod collector;
mod faults;
mod messages;
mod reader;
mod records;
mod status;
mod tally;
mod worker;

pub use access::Access;
pub use client::Client;
pub use collector::{CollectMode, Collector};
pub use messages::Presence;
pub use records::cancel;
pub use status::{JobStatus, Overview};
pub use worker::{WorkOptions, work};
