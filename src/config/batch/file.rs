//! The syntax of a batch file.

use std::ffi::OsString;
use std::rc::Rc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::table::{Entry, Table};
use crate::{Error, Result};

/// A batch file whose syntax is sound. Its keys have not been checked.
#[derive(Clone, Debug, Default)]
pub struct BatchFile {
    /// The keys before the first job.
    pub shared: Table,
    /// The jobs, in the file's order.
    pub jobs: Vec<Table>,
}

impl BatchFile {
    /// Reads the text of the file with this `name`.
    pub fn parse(text: &str, name: &str) -> Result<Self> {
        let source = TomlText {
            text,
            name,
            line_ends: text.match_indices('\n').map(|(at, _)| at).collect(),
        };
        let root = DeTable::parse(text).map_err(|error| {
            let at = error.span().map_or(0, |span| span.start);
            let line = text[text[..at].rfind('\n').map_or(0, |end| end + 1)..].lines();
            let key = line.take(1).find_map(|line| line.split_once('='));
            let key = key.map_or(String::new(), |(key, _)| format!("`{}`: ", key.trim()));
            let (place, cause) = (source.place(at), error.message());
            Error::bad_input(format_args!("{place}: {key}{cause}"))
        })?;
        let (mut shared, mut jobs) = (DeTable::new(), Vec::new());
        for (key, value) in root.into_inner() {
            match (key.get_ref().eq_ignore_ascii_case("job"), value.get_ref()) {
                (true, DeValue::Array(tables)) => jobs.extend(tables.iter().cloned()),
                (true, _) => jobs.push(value),
                (false, _) => drop(shared.insert(key, value)),
            }
        }
        jobs.sort_by_key(|job| job.span().start);
        let job = |job: &Spanned<DeValue>| match job.get_ref() {
            DeValue::Table(table) => source.table(table, job.span().start),
            _ => Err(Error::bad_input("start each job with [[job]]")
                .within(source.place(job.span().start))),
        };
        Ok(Self {
            shared: source.table(&shared, 0)?,
            jobs: jobs.iter().map(job).collect::<Result<_>>()?,
        })
    }
}

struct TomlText<'a> {
    text: &'a str,
    name: &'a str,
    line_ends: Vec<usize>,
}

impl TomlText<'_> {
    fn place(&self, at: usize) -> Rc<str> {
        let line = self.line_ends.partition_point(|&end| end < at) + 1;
        format!("{}:{line}", self.name).into()
    }

    fn table(&self, table: &DeTable, at: usize) -> Result<Table> {
        let mut pairs: Vec<_> = table.iter().collect();
        pairs.sort_by_key(|(key, _)| key.span().start);
        let mut seen = std::collections::HashSet::new();
        let entries = pairs.into_iter().map(|(key, value)| {
            let mut entry = Entry {
                key: key.get_ref().trim().to_lowercase().replace('_', "-"),
                values: Vec::new(),
                place: self.place(key.span().start),
            };
            if !seen.insert(entry.key.clone()) {
                return Err(entry.fault("given twice"));
            }
            let values = match value.get_ref() {
                DeValue::Array(items) => items.iter().map(|item| self.word(item)).collect(),
                _ => self.word(value).map(|word| vec![word]),
            };
            entry.values = values.ok_or_else(|| entry.unknown_table())?;
            Ok(entry)
        });
        Ok(Table { place: self.place(at), entries: entries.collect::<Result<_>>()? })
    }

    /// A value as it would be typed. Numbers stay as written, so `0x00ff` keeps its zeros.
    fn word(&self, value: &Spanned<DeValue>) -> Option<OsString> {
        match value.get_ref() {
            DeValue::String(text) => Some(text.as_ref().into()),
            DeValue::Array(_) | DeValue::Table(_) => None,
            _ => Some(self.text[value.span()].replace('_', "").into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        BatchFile::parse(text, "b").unwrap_err().to_string()
    }

    #[test]
    fn values_stay_as_typed_and_know_their_lines() {
        let text =
            "Dir = 'a b'\r\n\r\n[[Job]]\r\nsome_key = [0x00ff, 99_999_999_999_999_999_999, true]";
        let batch = BatchFile::parse(text, "b").unwrap();
        assert_eq!(batch.shared.get("dir").unwrap().values, ["a b"]);
        let entry = batch.jobs[0].get("some-key").unwrap();
        assert_eq!(entry.values, ["0x00ff", "99999999999999999999", "true"]);
        assert_eq!((&*batch.jobs[0].place, &*entry.place), ("b:3", "b:4"));
    }

    #[test]
    fn faults_of_form_name_line_and_key() {
        assert!(refusal("\nprefix = c0ffee").starts_with("b:2: `prefix`: "));
        assert!(refusal("a-b = 1\nA_B = 2").starts_with("b:2: `a-b`: given twice"));
        assert!(refusal("[[jobs]]\na = 1").ends_with("did you mean `job`?"));
        assert!(refusal("job = 3").contains("start each job with [[job]]"));
    }
}
