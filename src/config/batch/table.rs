//! Keys and their values, with the places where they were given.

use std::ffi::OsString;
use std::fmt::Display;
use std::rc::Rc;

use crate::{Error, Result};

/// One key and its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// A flag's name without its dashes.
    pub key: String,
    /// The value as it would be typed, or one for each time that the flag would be given.
    pub values: Vec<OsString>,
    /// Where it was given, such as `batch.toml:7`.
    pub place: Rc<str>,
}

/// The shared keys, or one job's.
#[derive(Clone, Debug, Default)]
pub struct Table {
    /// Where it starts.
    pub place: Rc<str>,
    /// Each key once.
    pub entries: Vec<Entry>,
}

impl Entry {
    /// The values as text. Only a path from the command line can be anything else.
    pub fn texts(&self) -> Vec<String> {
        self.values.iter().map(|value| value.to_string_lossy().into_owned()).collect()
    }

    /// Refuses this entry.
    pub fn fault(&self, what: impl Display) -> Error {
        Error::bad_input(format_args!("{}: `{}`: {what}", self.place, self.key))
    }

    /// Refuses this entry as none of the `known` keys.
    pub fn unknown<'a>(&self, known: impl IntoIterator<Item = &'a str>) -> Error {
        let (place, key, hint) = (&self.place, &self.key, nearest(&self.key, known));
        Error::bad_input(format_args!("{place}: unknown key `{key}`{hint}"))
    }

    pub(super) fn unknown_table(&self) -> Error {
        let hint = nearest(&self.key, ["job"]);
        self.fault(format_args!("the only table is [[job]]{hint}"))
    }

    /// Which of `names` the value is, in any letter case.
    pub fn choose(&self, names: &[&str]) -> Result<usize> {
        let value = self.texts().join(",");
        let is_meant = |name: &&str| name.eq_ignore_ascii_case(value.trim());
        names.iter().position(is_meant).ok_or_else(|| {
            let (all, hint) = (names.join(", "), nearest(&value, names.iter().copied()));
            self.fault(format_args!("`{value}` is none of {all}{hint}"))
        })
    }
}

impl Table {
    /// The entry with this key.
    pub fn get(&self, key: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    /// The entries with these `keys`, each from the first of `tables` that has it.
    pub fn layered(tables: &[&Self], keys: &[String], place: Rc<str>) -> Self {
        let mut layered = Self { place, entries: Vec::new() };
        for entry in tables.iter().flat_map(|table| &table.entries) {
            if keys.contains(&entry.key) && layered.get(&entry.key).is_none() {
                layered.entries.push(entry.clone());
            }
        }
        layered
    }

    /// The first entry that caused an error, as far as that is known.
    pub fn cause_of(&self, error: &Error) -> Option<&Entry> {
        error.keys().iter().find_map(|key| self.get(key))
    }
}

/// A hint to add to a refusal of `word`: the one of `known` that it is a likely typo for, if any.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let word: String = word.to_lowercase().chars().take(64).collect();
    let likeness = |name: &str| strsim::jaro_winkler(&word, &name.to_lowercase());
    let scored = known.into_iter().map(|name| (likeness(name), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, name)) if likeness > 0.65 => format!("; did you mean `{name}`?"),
        _ => String::new(),
    }
}
