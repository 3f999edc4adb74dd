//! `quern cluster` in a build without it.

use clap::{Command, arg};

use super::SharedCommand;
use crate::Error;

const INSTALL: &str = "cargo install --path . --features cluster";

pub(super) const COMMAND: SharedCommand = SharedCommand {
    command: |_| {
        let anything = arg!([ARGUMENTS] ...).trailing_var_arg(true).allow_hyphen_values(true);
        Command::new("cluster")
            .about("Share jobs among many machines (not in this build)")
            .after_help(format!("Example:\n  {INSTALL}\n  quern cluster work"))
            .arg(anything.hide(true))
    },
    run: |_, _, _| {
        Err(Error::bad_input(format_args!(
            "this quern was built without cluster support; in its source folder, run `{INSTALL}`. \
             --shard and `quern merge` work without it"
        )))
    },
};
