//! The `.search` file, which lets the same command take up an unfinished search.
//!
//! Its first line is a [`ResumeState`]. The journal appends each result of the search to it, in
//! the same commit as to the results file, which the user is then free to move or edit.

use std::path::{Path, PathBuf};

use ruint::aliases::U256;
use serde::{Deserialize, Serialize};

use crate::store::{Unreadable, Versioned, files};
use crate::workloads::vanity::ethereum::{Address, Word, random_bytes};
use crate::workloads::vanity::results;
use crate::{Error, Result};

const FORMAT: Versioned = Versioned::Format(2);

/// A file of this version has no results; they are found by the search's id in the results file.
const FORMAT_WITHOUT_RESULTS: Versioned = Versioned::Format(1);

/// What quern chose when a search began.
#[derive(Serialize, Deserialize)]
pub struct ResumeState {
    /// Names this search among the results.
    pub search: String,
    /// The first offset or salt.
    pub start: Word,
    /// For a search on other machines, the address of its saved seed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<Address>,
}

/// Where a run's state lies, and whether this run made it.
pub struct StateFile {
    pub path: PathBuf,
    pub is_new: bool,
}

impl ResumeState {
    /// That of a search that begins now.
    pub fn new(start: U256) -> Result<Self> {
        Ok(Self { search: hex::encode(random_bytes::<8>()?), start: start.into(), seed: None })
    }

    /// `None` if the file is missing, or damaged, which draws a warning. A file of the earlier
    /// version gets its results from `results_file`.
    pub fn load(path: &Path, results_file: &Path) -> Result<Option<Self>> {
        let mut first = None;
        files::for_each_line(path, |line| {
            first.get_or_insert_with(|| line.as_bytes().to_vec());
        })?;
        let Some(first) = first else { return Ok(None) };
        let (saved, is_earlier) = match FORMAT.decode::<Self>(&first) {
            Err(Unreadable::Earlier) => (FORMAT_WITHOUT_RESULTS.decode(&first), true),
            saved => (saved, false),
        };
        match saved {
            Ok(saved) if saved.search.len() == 16 => {
                if is_earlier {
                    saved.migrate(path, results_file)?;
                }
                Ok(Some(saved))
            }
            Err(Unreadable::Later) => Err(Error::bad_input(format_args!(
                "{} was written by a later quern; use that one",
                path.display()
            ))),
            _ => {
                log::warn!("{} is damaged, so the search starts afresh", path.display());
                Ok(None)
            }
        }
    }

    /// Starts the file, with no results.
    pub fn save(&self, path: &Path) -> Result<()> {
        files::replace(path, format!("{}\n", FORMAT.encode(self)).as_bytes())
    }

    fn migrate(&self, path: &Path, results_file: &Path) -> Result<()> {
        let mut text = format!("{}\n", FORMAT.encode(self));
        results::for_each(results_file, &self.search, |_, result| text += &format!("{result}\n"))?;
        files::replace(path, text.as_bytes())
    }
}
