//! Compiled programs, in memory for this run and on disk for later ones. Both are found by a hash
//! of all that went into the program.

use std::collections::VecDeque;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::handle::Handle;
use crate::Result;
use crate::sync::IgnorePoison;

/// More programs than a self-test builds, and a bound for a worker that meets ever new jobs.
const CAPACITY: usize = 128;

/// A program, or `None` until its build has succeeded. The lock is held during the build.
type Slot = Arc<Mutex<Option<Arc<Handle>>>>;

/// The programs that a context has built, the newest first.
#[derive(Default)]
pub(super) struct ProgramCache(Mutex<VecDeque<(String, Slot)>>);

impl ProgramCache {
    /// Threads that want the same program wait for one build; different programs build in parallel.
    pub fn get_or_build(
        &self,
        hash: &str,
        build: impl FnOnce() -> Result<Handle>,
    ) -> Result<Arc<Handle>> {
        let slot = self.slot(hash);
        let mut slot = slot.lock().ignore_poison();
        match &*slot {
            Some(program) => Ok(program.clone()),
            None => Ok(slot.insert(Arc::new(build()?)).clone()),
        }
    }

    fn slot(&self, hash: &str) -> Slot {
        let mut slots = self.0.lock().ignore_poison();
        if let Some((_, slot)) = slots.iter().find(|(own, _)| own == hash) {
            return slot.clone();
        }
        slots.truncate(CAPACITY - 1);
        slots.push_front((hash.into(), Slot::default()));
        slots[0].1.clone()
    }
}

/// The file of one program: its binary's CRC-32, then the binary.
pub(super) struct BinaryFile(PathBuf);

impl BinaryFile {
    pub fn new(cache_folder: &Path, hash: &str) -> Self {
        Self(cache_folder.join("programs").join(format!("{hash}.bin")))
    }

    /// The binary, unless it is missing or damaged: drivers crash on damaged ones.
    pub fn load(&self) -> Option<Vec<u8>> {
        let bytes = fs::read(&self.0).ok()?;
        let (checksum, binary) = bytes.split_first_chunk()?;
        let is_whole = u32::from_le_bytes(*checksum) == crc32fast::hash(binary);
        (is_whole && !binary.is_empty()).then(|| binary.to_vec())
    }

    /// Saves the binary if it can; without it the next run only starts more slowly.
    pub fn save(&self, binary: &[u8]) {
        if let Err(cause) = self.write(binary) {
            log::debug!("cannot save {}: {cause}", self.0.display());
        }
    }

    fn write(&self, binary: &[u8]) -> io::Result<()> {
        let folder = self.0.parent().expect("the path has a folder");
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&crc32fast::hash(binary).to_le_bytes())?;
        file.write_all(binary)?;
        file.persist(&self.0)?;
        Ok(())
    }
}
