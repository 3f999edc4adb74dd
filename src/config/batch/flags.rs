//! Between a table's keys and a command's flags.

use std::any::TypeId;
use std::error::Error as _;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};

use super::table::{Entry, Table};
use crate::config::values::expand_home;
use crate::{Error, Result};

/// The key that picks one of a command's subcommands.
const SUBCOMMAND_KEY: &str = "target";

/// A flag's long name, or a positional argument's id.
fn key_of(arg: &Arg) -> String {
    let id = || arg.get_id().as_str().to_lowercase().replace('_', "-");
    arg.get_long().map_or_else(id, str::to_owned)
}

fn settable(command: &Command) -> impl Iterator<Item = &Arg> {
    use ArgAction::{Help, HelpLong, HelpShort, Version};
    let prints = |arg: &Arg| matches!(arg.get_action(), Help | HelpLong | HelpShort | Version);
    command.get_arguments().filter(move |arg| !prints(arg))
}

/// The keys that a command takes, once `table` has picked any subcommand; if it picks none, those
/// of every subcommand.
pub fn keys_of(command: &Command, table: &Table) -> Result<Vec<String>> {
    let mut keys: Vec<_> = settable(command).map(key_of).collect();
    if command.has_subcommands() {
        keys.push(SUBCOMMAND_KEY.into());
        let picked = pick(command, table)?.map(Command::get_name);
        for subcommand in command.get_subcommands() {
            if picked.is_none_or(|name| name == subcommand.get_name()) {
                keys.extend(settable(subcommand).map(key_of));
            }
        }
    }
    Ok(keys)
}

fn subcommand_names(command: &Command) -> Vec<&str> {
    let names = command.get_subcommands().map(Command::get_name);
    names.filter(|&name| name != "help").collect()
}

fn pick<'a>(command: &'a Command, table: &Table) -> Result<Option<&'a Command>> {
    let names = subcommand_names(command);
    match table.get(SUBCOMMAND_KEY).filter(|_| !names.is_empty()) {
        Some(entry) => Ok(command.find_subcommand(names[entry.choose(&names)?])),
        None => Ok(None),
    }
}

/// The flags of `command` that the user gave, as entries.
pub fn given_flags(command: &Command, matches: &ArgMatches) -> Table {
    let given = |arg: &&Arg| {
        let source = matches.value_source(arg.get_id().as_str());
        let mut values = matches.get_raw(arg.get_id().as_str()).into_iter().flatten();
        match source {
            Some(ValueSource::EnvVariable) => values.any(|value| !value.is_empty()),
            source => source == Some(ValueSource::CommandLine),
        }
    };
    let entry = |arg: &Arg| {
        let values = matches.get_raw(arg.get_id().as_str()).into_iter().flatten();
        Entry {
            key: key_of(arg),
            values: values.map(Into::into).collect(),
            place: "the command line".into(),
        }
    };
    let entries = settable(command).filter(given).map(entry).collect();
    Table { entries, ..Table::default() }
}

/// Parses a table as the command's flags. A refusal names the key and its place.
pub fn parse_as_flags(mut command: Command, table: &Table) -> Result<ArgMatches> {
    let known = keys_of(&command, table)?;
    if let Some(stranger) = table.entries.iter().find(|it| !known.contains(&it.key)) {
        return Err(stranger.unknown(known.iter().map(String::as_str)));
    }
    command.build();
    let subcommand = pick(&command, table)?;
    let mut words = vec![command.get_name().into()];
    let mut args: Vec<_> = settable(&command).collect();
    if let Some(subcommand) = subcommand {
        args.retain(|arg| !arg.is_global_set());
        spell(&args, table, &mut words)?;
        words.push(subcommand.get_name().into());
        let inner: Vec<_> = settable(subcommand).collect();
        spell(&inner, table, &mut words)?;
        args.extend(inner);
    } else if command.is_subcommand_required_set() {
        let names = subcommand_names(&command).join(", ");
        let message = format!("the job needs `{SUBCOMMAND_KEY}`: one of {names}");
        return Err(Error::bad_input(message).within(&table.place));
    } else {
        spell(&args, table, &mut words)?;
    }
    let parser = command.clone().arg_required_else_help(false);
    let parsed = parser.try_get_matches_from(words);
    parsed.map_err(|error| refusal(&error, &args, table))
}

/// Adds the words that give these arguments their values. A value is never taken for a flag.
fn spell(args: &[&Arg], table: &Table, words: &mut Vec<OsString>) -> Result<()> {
    let (mut positional, mut gap) = (Vec::new(), None);
    for arg in args {
        let key = key_of(arg);
        let Some(entry) = table.get(&key) else {
            gap = gap.or(arg.is_positional().then_some(key));
            continue;
        };
        let flag = OsString::from(format!("--{key}"));
        if !arg.get_action().takes_values() {
            let is_set = entry.choose(&["false", "true"])? == 1;
            words.extend(is_set.then_some(flag));
            continue;
        }
        let is_value_optional = arg.get_num_args().is_some_and(|it| it.min_values() == 0);
        let values = match arg.get_action() {
            // The flag was given without its optional value.
            _ if entry.values.is_empty() && is_value_optional => vec!["true".into()],
            ArgAction::Append => entry.values.clone(),
            _ => vec![entry.values.join(",".as_ref())],
        };
        for value in values {
            let value = normalise(arg, value).map_err(|why| entry.fault(why))?;
            match (arg.is_positional(), &gap) {
                (true, Some(gap)) => return Err(entry.fault(format!("it needs `{gap}` too"))),
                (true, None) => positional.push(value),
                _ if is_value_optional && value == "true" => words.push(flag.clone()),
                _ if is_value_optional
                    && value == "false"
                    && arg.get_possible_values().is_empty() => {}
                _ => words.push([flag.clone(), value].join("=".as_ref())),
            }
        }
    }
    if !positional.is_empty() {
        words.push("--".into());
    }
    words.append(&mut positional);
    Ok(())
}

/// The value as a shell would pass it on: a path with `~` expanded, and one of a fixed set of
/// values in the letter case that the flag has it.
fn normalise(arg: &Arg, value: OsString) -> Result<OsString, String> {
    if arg.get_value_parser().type_id() == TypeId::of::<PathBuf>() {
        return expand_home(value.into()).map(Into::into);
    }
    let possible = arg.get_possible_values();
    let known = possible.iter().find(|it| it.matches(&value.to_string_lossy(), true));
    Ok(known.map_or(value, |known| known.get_name().into()))
}

/// Words clap's refusal in terms of keys, and places it at the key that caused it.
fn refusal(error: &clap::Error, args: &[&Arg], table: &Table) -> Error {
    let context = |kind| match error.get(kind) {
        Some(ContextValue::String(one)) => std::slice::from_ref(one),
        Some(ContextValue::Strings(many)) => many,
        _ => &[],
    };
    // clap names an argument as usage lines show it, in brackets of either kind.
    let bare = |shown: &str| shown.replace(['<', '>', '[', ']'], "");
    let key = |shown: &String| {
        let arg = args.iter().find(|arg| bare(&arg.to_string()) == bare(shown));
        arg.map_or(shown.clone(), |arg| key_of(arg))
    };
    let keys = |kind| Vec::from_iter(context(kind).iter().map(key));
    let list = |kind| format!("`{}`", keys(kind).join("`, `"));
    let (invalid, value) = (list(ContextKind::InvalidArg), context(ContextKind::InvalidValue));
    let message = match (error.kind(), value, context(ContextKind::ValidValue)) {
        (ErrorKind::MissingRequiredArgument, ..) => {
            format!("the following required keys were not provided: {invalid}")
        }
        (ErrorKind::ArgumentConflict, ..) => {
            format!("{invalid} cannot be used with {}", list(ContextKind::PriorArg))
        }
        (_, [value], []) => {
            let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
            format!("invalid value '{value}' for {invalid}{cause}")
        }
        (_, [value], valid) => {
            format!("invalid value '{value}' for {invalid}; give one of {}", valid.join(", "))
        }
        (kind, ..) => format!("{invalid}: {kind}"),
    };
    let cause = keys(ContextKind::InvalidArg).iter().find_map(|key| table.get(key));
    Error::bad_input(message).within(cause.map_or(&table.place, |entry| &entry.place))
}

#[cfg(test)]
mod tests {
    use clap::{arg, value_parser};

    use super::*;
    use crate::config::batch::BatchFile;

    fn parse(text: &str) -> Result<ArgMatches> {
        let inner = Command::new("inner").args([
            arg!(<first>),
            arg!(<second>).value_parser(value_parser!(u8)),
            arg!(--fast),
            arg!(--log[FILE]),
            arg!(--slow).conflicts_with("fast"),
            arg!(--tag <TAG>).action(ArgAction::Append),
            arg!(--mode <MODE>).value_parser(["up", "down"]),
        ]);
        let command = Command::new("outer").subcommand(inner);
        let table = BatchFile::parse(text, "b")?.shared;
        parse_as_flags(command.subcommand_required(true), &table)
    }

    #[test]
    fn any_command_takes_a_table() {
        let text = "second=2\nfirst='--fast'\ntarget='Inner'\nfast=false\nlog=false\ntag=['-a','b']\nmode='UP'";
        let matches = parse(text).unwrap();
        let inner = matches.subcommand_matches("inner").unwrap();
        let texts = |id| inner.get_many::<String>(id).unwrap().collect::<Vec<_>>();
        assert_eq!(texts("first"), ["--fast"]);
        assert_eq!(texts("tag"), ["-a", "b"]);
        assert_eq!(texts("mode"), ["up"]);
        assert_eq!(inner.get_one("second"), Some(&2u8));
        assert!(!inner.get_flag("fast") && !inner.contains_id("log"));
    }

    #[test]
    fn a_refusal_names_line_and_key() {
        for (rest, expected) in [
            ("second=300", "b:3: invalid value '300' for `second`"),
            ("secnod=1", "b:3: unknown key `secnod`; did you mean `second`?"),
            ("second=1\nfast=1", "b:4: `fast`: `1` is none of false, true"),
            ("second=1\nfast=true\nslow=true", "b:4: `fast` cannot be used with `slow`"),
            ("", "b:1: the following required keys were not provided: `second`"),
        ] {
            let refusal = parse(&format!("target='inner'\nfirst=1\n{rest}")).unwrap_err();
            assert!(refusal.to_string().starts_with(expected), "{refusal}");
        }
        let refusal = parse("target='inner'\nsecond=1").unwrap_err().to_string();
        assert_eq!(refusal, "b:2: `second`: it needs `first` too");
    }
}
