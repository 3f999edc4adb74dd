//! Other programs' command lines, as `quern NAME ARGS` or through a link called NAME.

mod mfakt;
mod profanity2;

use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, Command};

use super::shared_command::RunCommandLine;
use crate::Error;
use crate::workloads::factor::gimps::Peer;

/// Another program's flags, files, output and exit statuses.
struct Dialect {
    name: &'static str,
    about: &'static str,
    /// Takes the arguments after the name, and returns the exit status.
    run: fn(&[OsString], RunCommandLine) -> i32,
}

const DIALECTS: &[Dialect] = &[
    Dialect {
        name: "mfaktc",
        about: "Trial factoring with mfaktc's flags, files and exit statuses",
        run: |arguments, run_quern| mfakt::run(Peer::Mfaktc, arguments, run_quern),
    },
    Dialect {
        name: "mfakto",
        about: "Trial factoring with mfakto's flags, files and exit statuses",
        run: |arguments, run_quern| mfakt::run(Peer::Mfakto, arguments, run_quern),
    },
    Dialect {
        name: "profanity2",
        about: "Search for vanity offsets with profanity2's flags and output",
        run: |arguments, _| profanity2::run(arguments),
    },
];

/// Runs the dialect that the command line names, if it names one.
pub(super) fn run(arguments: &[OsString], run_quern: RunCommandLine) -> Option<i32> {
    let program = Path::new(arguments.first()?).file_name()?.to_string_lossy().to_lowercase();
    // Releases carry their platform or version, as in mfaktc-win-64.exe and profanity2.x64.
    let is_program = |dialect: &&Dialect| {
        let rest = program.strip_prefix(dialect.name);
        rest.is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
    };
    if let Some(dialect) = DIALECTS.iter().find(is_program) {
        return Some((dialect.run)(&arguments[1..], run_quern));
    }
    let command = arguments.get(1)?;
    Some((DIALECTS.iter().find(|dialect| command == dialect.name)?.run)(&arguments[2..], run_quern))
}

/// The dialects, for help and completions; each reads its own arguments.
pub(super) fn commands() -> impl Iterator<Item = Command> {
    DIALECTS.iter().map(|dialect| {
        let arguments = Arg::new("args").value_name("ARGS").help("That program's own arguments");
        let arguments = arguments.num_args(..).trailing_var_arg(true).allow_hyphen_values(true);
        Command::new(dialect.name).about(dialect.about).arg(arguments)
    })
}

/// The error for a dialect that follows quern's own flags.
pub(super) fn misplaced(name: &str) -> Error {
    Error::bad_input(format_args!("`{name}` must come first, and takes that program's own flags"))
}
