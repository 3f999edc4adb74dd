//! `quern completions` and `quern man`, both made from the definition of the command line.

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};
use clap_complete::Shell;

use crate::session::Session;
use crate::{Context, Result};

const COMPLETIONS: &str = "completions";

pub fn commands() -> [Command; 2] {
    let shell = Arg::new("shell").value_name("SHELL").help("The shell to complete for");
    let completions = Command::new(COMPLETIONS)
        .about("Print a shell's completions for quern")
        .arg(shell.required(true).value_parser(value_parser!(Shell)))
        .after_help(
            "Example:\n  quern completions bash > ~/.local/share/bash-completion/completions/quern",
        );
    let folder = Arg::new("folder")
        .value_name("FOLDER")
        .help("Write a page for each command into this folder");
    let man = Command::new("man")
        .about("Print the man page, or write those of all commands")
        .arg(folder.value_parser(value_parser!(PathBuf)))
        .after_help("Examples:\n  quern man | man -l -\n  quern man ~/.local/share/man/man1");
    [completions, man]
}

/// Runs the command `name`, which describes `root`, the whole command line.
pub fn run(name: &str, arguments: &ArgMatches, mut root: Command, session: &Session) -> Result<()> {
    let mut text = Vec::new();
    if name == COMPLETIONS {
        let &shell = arguments.get_one::<Shell>("shell").expect("it is required");
        clap_complete::generate(shell, &mut root, "quern", &mut text);
    } else if let Some(folder) = arguments.get_one::<PathBuf>("folder") {
        let written =
            std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(root, folder));
        return written.context(format_args!("cannot write to {}", folder.display()));
    } else {
        clap_mangen::Man::new(root).render(&mut text).context("cannot make the man page")?;
    }
    session.console.raw_output(&String::from_utf8_lossy(&text))
}
