//! quern's own checkpoint, for any workload. A finished shard's checkpoint is its result.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::files;
use super::progress::Progress;
use crate::config::Shard;
use crate::{Context, Error, Result};

const FORMAT: u64 = 1;

/// Room for some twenty million hits.
const SIZE_LIMIT: u64 = 512 << 20;

/// All that fixes a piece of work.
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

    /// Where its checkpoint lies in a folder.
    pub fn path(&self, dir: &Path) -> PathBuf {
        let (workload, hash) = (&self.workload, self.hash());
        dir.join(match self.shard {
            Some(Shard { index, count }) => format!("{workload}-{hash}-{index}of{count}.shard"),
            None => format!("{workload}-{hash}.checkpoint"),
        })
    }
}

/// A job and its progress, as a file holds them: a line of JSON, then a line with its CRC-32.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Which work.
    pub job: JobKey,
    /// How far it has come.
    pub progress: Progress,
    /// Whether only the task that started the job can record its result.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_task: bool,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u64,
    #[serde(flatten)]
    content: T,
}

impl Checkpoint {
    /// The text of the file.
    pub fn to_text(&self) -> String {
        let versioned = Versioned { format: FORMAT, content: self };
        let line = serde_json::to_string(&versioned).expect("every map has string keys");
        format!("{line}\n{:08x}\n", crc32fast::hash(line.as_bytes()))
    }

    /// Reads the text. It is `None` if damaged, and an error if a later quern wrote it.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let mut lines = text.lines();
        let (line, checksum) = (lines.next().unwrap_or_default(), lines.next());
        if checksum != Some(&format!("{:08x}", crc32fast::hash(line.as_bytes()))) {
            return Ok(None);
        }
        match serde_json::from_str::<Versioned<()>>(line) {
            Ok(Versioned { format, .. }) if format > FORMAT => Err(Error::bad_input(format_args!(
                "it has format {format}, and this quern reads up to {FORMAT}; use the later quern"
            ))),
            _ => Ok(serde_json::from_str::<Versioned<Self>>(line).ok().map(|file| file.content)),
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

    /// Writes the file into a folder, whole or not at all.
    pub fn save(&self, dir: &Path) -> Result<()> {
        files::replace(&self.job.path(dir), self.to_text().as_bytes())
    }
}
