//! What lets the same command take up an unfinished search.

use std::path::Path;

use ruint::aliases::U256;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::store::files;
use crate::workloads::vanity::ethereum::{Address, Word, random_bytes};
use crate::{Error, Result};

const FORMAT: u64 = 1;
const SIZE_LIMIT: u64 = 4096;

/// What quern chose when a search began: the contents of its `.search` file.
#[derive(Serialize, Deserialize)]
pub struct ResumeState {
    format: u64,
    /// Names this search among the results.
    pub search: String,
    /// The first offset or salt.
    pub start: Word,
    /// For a search on other machines, the address of its saved seed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<Address>,
}

impl ResumeState {
    /// That of a search that begins now.
    pub fn new(start: U256) -> Result<Self> {
        let search = hex::encode(random_bytes::<8>()?);
        Ok(Self { format: FORMAT, search, start: start.into(), seed: None })
    }

    /// `None` if the file is missing, or damaged, which draws a warning.
    pub fn load(path: &Path) -> Result<Option<Self>> {
        let Some(bytes) = files::read_bytes(path, SIZE_LIMIT)? else {
            return Ok(None);
        };
        match serde_json::from_slice::<Self>(&bytes) {
            Ok(saved) if saved.format <= FORMAT && saved.search.len() == 16 => Ok(Some(saved)),
            Ok(Self { format, .. }) if format > FORMAT => Err(Error::bad_input(format_args!(
                "{} was written by a later quern; use that one",
                path.display()
            ))),
            _ => {
                log::warn!("{} is damaged, so the search starts afresh", path.display());
                Ok(None)
            }
        }
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        files::replace(path, format!("{}\n", json!(self)).as_bytes())
    }
}
