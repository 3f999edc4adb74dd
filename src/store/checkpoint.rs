//! quern's own checkpoint, for any workload. A finished shard's checkpoint is its result.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::files;
use super::progress::Progress;
use super::versioned::{Unreadable, Versioned};
use crate::config::Shard;
use crate::{Context, Error, Result};

const FORMAT: Versioned = Versioned::Format(1);

/// Room for some twenty million hits.
const SIZE_LIMIT: u64 = 512 << 20;

/// All that fixes a job, or a shard of one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobKey {
    /// The workload's name.
    pub workload: String,
    /// The job's resolved inputs.
    pub inputs: Value,
    /// The share of the job, if not the whole.
    pub shard: Option<Shard>,
}

impl JobKey {
    /// Sixteen hex digits that name the whole job, whatever the shard.
    pub fn hash(&self) -> String {
        let mut named = json!([self.workload, self.inputs]);
        named.sort_all_objects();
        hex::encode(&Sha256::digest(named.to_string())[..8])
    }

    /// What the names of its files start with.
    pub fn file_stem(&self) -> String {
        let shard = self.shard.map(Shard::file_suffix).unwrap_or_default();
        format!("{}-{}{shard}", self.workload, self.hash())
    }

    /// Where its checkpoint lies in a folder.
    pub fn path(&self, dir: &Path) -> PathBuf {
        let extension = if self.shard.is_some() { "shard" } else { "checkpoint" };
        dir.join(format!("{}.{extension}", self.file_stem()))
    }
}

/// A job and its progress, as a file holds them: a line of JSON, then a line with its CRC-32.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Which work.
    pub job: JobKey,
    /// How far it has come.
    pub progress: Progress,
    /// Whether the job's result needs more than its inputs, so that only the work file or batch
    /// that it came from can record it.
    #[serde(rename = "needs_task", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_assigned: bool,
}

impl Checkpoint {
    /// The text of the file.
    pub fn to_text(&self) -> String {
        let line = FORMAT.encode(self);
        format!("{line}\n{:08x}\n", crc32fast::hash(line.as_bytes()))
    }

    /// Reads the text. It is `None` if damaged, and an error if a later quern wrote it.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let mut lines = text.lines();
        let (line, checksum) = (lines.next().unwrap_or_default(), lines.next());
        if checksum != Some(&format!("{:08x}", crc32fast::hash(line.as_bytes()))) {
            return Ok(None);
        }
        match FORMAT.decode(line.as_bytes()) {
            Err(why @ Unreadable::Later) => Err(Error::bad_input(why).advise("use that one")),
            decoded => Ok(decoded.ok()),
        }
    }

    /// Reads a file. It is `None` if missing, or damaged, which draws a warning.
    pub fn load(path: &Path) -> Result<Option<Self>> {
        let Some(bytes) = files::read_bytes(path, SIZE_LIMIT)? else {
            return Ok(None);
        };
        let checkpoint = Self::parse(&String::from_utf8_lossy(&bytes)).refuse(path.display())?;
        if checkpoint.is_none() {
            log::warn!("{} is damaged, so its work counts as not done", path.display());
        }
        Ok(checkpoint)
    }

    /// Writes a file, whole or not at all.
    pub fn save(&self, path: &Path) -> Result<()> {
        files::replace(path, self.to_text().as_bytes())
    }
}
