//! Bitcoin's addresses of one compressed key: the host's reference, and prefixes as ranges.

mod address;
mod prefix;

pub use address::{AddressType, end_with_checksum};
pub use prefix::{hash_ranges, type_of_prefix};
