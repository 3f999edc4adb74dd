//! The refusal of a whole group of flags.

use clap::{Arg, Args, Command};

use crate::Error;

/// Refuses the flags of `Group` but those in `except` as not applicable. A batch then plans the job
/// again without those that it only has from the top of the file.
pub fn refuse_all<Group: Args>(except: &[&str], message: &str) -> Error {
    let group = Group::augment_args(Command::new("group"));
    let keys = group.get_arguments().filter_map(Arg::get_long).filter(|key| !except.contains(key));
    Error::not_applicable(&Vec::from_iter(keys), message)
}
