//! Batch files: shared keys and `[[job]]` tables in TOML, whose keys are the names of flags.
//!
//! Nothing here knows any key. A table is turned into the flags of whichever command it is for, so
//! a file and a command line take the same values and are checked by the same code.

mod file;
mod flags;
mod table;

pub use file::BatchFile;
pub use flags::{given_flags, keys_of, parse_as_flags};
pub use table::{Entry, Table, nearest};
