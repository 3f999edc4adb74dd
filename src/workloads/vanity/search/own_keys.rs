//! Keys that quern makes itself. No such address is shown unless its key is on the disk.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::record::Recorder;
use crate::session::Session;
use crate::workloads::vanity::job::VanityJob;
use crate::workloads::vanity::keys::{Encryptor, KeyDir, KeyFile, KeyFlags, PrivateKey, Role};
use crate::workloads::vanity::results::{self, Finding};
use crate::workloads::vanity::target::{KeyTarget, Target};
use crate::{Error, Result};

/// Makes a finding's key, and checks it against the address by a second route.
pub fn make_key(seed: &PrivateKey, job: &VanityJob, finding: Finding) -> Result<KeyFile> {
    let (offset, image) = job.number_at(finding.place);
    match (&job.inputs.target, seed.at_offset(offset, image)) {
        (Target::Keys(KeyTarget { derivation, .. }), Some(key))
            if derivation.address(key.public_key()).hash() == finding.address =>
        {
            Ok(KeyFile { key, role: Role::Wallet(*derivation) })
        }
        _ => Err(Error::wrong_answer("a key does not give its address")),
    }
}

/// Where a search's keys go, and how they are shown.
pub struct KeyOutput<'a> {
    pub session: &'a Session,
    pub flags: &'a KeyFlags,
    pub dir: KeyDir,
}

impl KeyOutput<'_> {
    /// Stores a key, and then records and shows its result. `result` makes that from the members
    /// about the key's file.
    pub fn deliver(
        &self,
        file: &KeyFile,
        encryptor: Option<Encryptor>,
        result: impl Fn(Value) -> Value,
        recorder: &mut Recorder,
    ) -> Result<()> {
        let Self { session, flags, dir } = self;
        let path = dir.store_found(file, encryptor, &session.stop, || {
            if flags.print_key {
                // The key stays in memory whether or not this works.
                let _ = flags.show(session, result(json!({})), file);
            }
        });
        let result = result(dir.describe(&path));
        let recorded = recorder.record(std::slice::from_ref(&result));
        // The user must learn where the key is, even if the disk has no room for its result.
        flags.show(session, result, file).and(recorded)
    }

    /// Takes over an earlier run's result: its key is encrypted if this run has a password, and a
    /// run without one is refused if the key has one. Returns the result as it now stands, or
    /// `None` if its key file is gone.
    pub fn adopt(&self, result: Value) -> Result<Option<Value>> {
        let Some(path) = self.key_file_of(&result) else { return Ok(None) };
        if self.dir.password().is_none() && KeyFile::is_encrypted(&path) {
            return Err(Error::bad_input(
                "this search has encrypted its keys so far; give the password as before",
            ));
        }
        self.dir.encrypt_earlier(&path)?;
        Ok(Some(results::join([result, self.dir.describe(&path)])))
    }

    /// A result's own path for its key may be relative to another current folder.
    fn key_file_of(&self, result: &Value) -> Option<PathBuf> {
        let stem = Path::new(result["key_file"].as_str()?).file_stem()?.to_str()?;
        self.dir.files_named(stem).into_iter().next()
    }
}
