//! Saved seeds, each of which gives one key.
//!
//! Keys from one seed are related: one of them and the offsets give the seed and all the others.
//! So a seed's use is noted in its own file, which travels with it, and in the user's data folder,
//! which also knows the copies that were made before.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::key_dir::{self, KeyDir};
use super::key_file::{KeyFile, Role, seed_stem};
use super::password::Password;
use super::secret::PrivateKey;
use crate::session::Session;
use crate::store::files::{self, FileLock};
use crate::workloads::vanity::any_address::AnyAddress;
use crate::workloads::vanity::ethereum::Address;
use crate::workloads::vanity::target::Derivation;
use crate::{Error, Result};

/// A list of [`SeedUse`] lines. It holds nothing but addresses.
const USES_FILE: &str = "vanity-combined.jsonl";

#[derive(Serialize, Deserialize)]
struct SeedUse {
    format: u32,
    seed: Address,
    account: AnyAddress,
}

/// A seed and its file.
pub struct Seed {
    pub path: PathBuf,
    pub file: KeyFile,
    password: Option<Password>,
}

impl Seed {
    /// The seed that was read from `path`, with `password` if that is a keystore.
    pub fn new(path: PathBuf, mut file: KeyFile, password: Option<Password>) -> Self {
        // Version 0.1 marked a seed by its file's name alone.
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if file.role == Role::Wallet(Derivation::Account)
            && name.starts_with(&seed_stem(file.key.address()).to_lowercase())
        {
            file.role = Role::Seed { used_for: None };
        }
        Self { path, file, password }
    }

    /// Draws a seed, which is on the disk when this returns.
    pub fn create(key_dir: &KeyDir) -> Result<Self> {
        let file = KeyFile { key: PrivateKey::draw()?, role: Role::Seed { used_for: None } };
        Ok(Self { path: key_dir.store(&file)?, file, password: key_dir.password().cloned() })
    }

    /// Reads back the seed that [`Seed::create`] made with this address.
    pub fn load(key_dir: &KeyDir, address: Address) -> Result<Self> {
        let stem = seed_stem(address);
        let path = key_dir.files_named(&stem).into_iter().next();
        let path = path.ok_or(Error::bad_input(format_args!("the seed {stem}.json is missing")))?;
        let lacking = || Error::bad_input("it is encrypted; give its password as before");
        let (file, password) =
            KeyFile::read(&path, || key_dir.password().cloned().ok_or_else(lacking))?;
        if file.key.address() != address {
            return Err(Error::bad_input(format_args!("{} holds another key", path.display())));
        }
        Ok(Self::new(path, file, password))
    }

    pub fn key(&self) -> &PrivateKey {
        &self.file.key
    }

    /// Whether quern made it as a seed. Any other key may be a wallet in use.
    pub fn is_made_as_seed(&self) -> bool {
        matches!(self.file.role, Role::Seed { .. })
    }

    /// Notes that the seed gives the key that controls `account`, or fails if it has given another.
    ///
    /// If that key is to be encrypted, so is every readable file from which it follows: the seed,
    /// and the seed's earlier keys.
    pub fn use_for(
        &mut self,
        account: AnyAddress,
        key_dir: &KeyDir,
        session: &Session,
    ) -> Result<()> {
        let data_dir = key_dir::data_dir().filter(|dir| key_dir::make_folder(dir).is_ok());
        let _lock = data_dir.as_deref().map(|dir| self.lock(dir)).transpose()?;
        let given = self.accounts_given(data_dir.as_deref(), &session.settings.dir)?;
        if let Some(other) = given.first().filter(|_| !given.contains(&account)) {
            return Err(Error::bad_input(format_args!(
                "this seed has already given {other}, and a second key would be related to that \
                 one: whoever has one key and the offsets has both. Search again with a seed \
                 from `quern key new`"
            )));
        }
        for path in given.iter().flat_map(|it| key_dir.files_named(&it.to_string())) {
            key_dir.encrypt_earlier(&path)?;
        }
        if self.password.is_none() && key_dir.password().is_some() && self.path.is_file() {
            self.password = key_dir.password().cloned();
            self.file.replace(&self.path, self.password.as_ref()).map_err(|error| {
                error.advise("the seed must be encrypted too, as it gives the key")
            })?;
            log::info!("{} is now encrypted with the same password", self.path.display());
        }
        if given.contains(&account) {
            return Ok(());
        }
        // Either note is enough: the seed may be on a read-only medium, or the user have no home.
        let line = json!(SeedUse { format: 1, seed: self.key().address(), account }).to_string();
        let in_data_dir = data_dir.map(|dir| files::append_line(&dir.join(USES_FILE), &line));
        let with_seed = self.note_with_seed(account, &line);
        if in_data_dir == Some(Ok(())) { Ok(()) } else { with_seed }
    }

    fn lock(&self, dir: &Path) -> Result<FileLock> {
        let lock = FileLock::try_take(&dir.join(format!(".{}.lock", self.key().address())))?;
        lock.map(FileLock::removing_file)
            .ok_or(Error::other("another quern is making a key from this seed"))
    }

    /// The accounts that the seed has given. Version 0.1 allowed several, and listed them in its
    /// `--dir`, which is usually the folder above the seed's.
    fn accounts_given(&self, data_dir: Option<&Path>, dir: &Path) -> Result<Vec<AnyAddress>> {
        let mut accounts = match self.file.role {
            Role::Seed { used_for } => Vec::from_iter(used_for),
            _ => Vec::new(),
        };
        let (seed, path) = (self.key().address(), self.path.canonicalize().unwrap_or_default());
        let folders = path.ancestors().skip(1).take(2).chain([dir]).chain(data_dir);
        for list in folders.map(|folder| folder.join(USES_FILE)) {
            files::for_each_line(&list, |line| {
                let noted = serde_json::from_str::<SeedUse>(line).ok();
                accounts.extend(noted.filter(|it| it.seed == seed).map(|it| it.account));
            })?;
        }
        Ok(accounts)
    }

    /// Notes the use in the seed's file, or beside it if another program made the file.
    fn note_with_seed(&mut self, account: AnyAddress, line: &str) -> Result<()> {
        if !self.path.is_file() {
            return Err(Error::bad_input("the seed's use can be noted nowhere; save it in a file"));
        }
        if !self.is_made_as_seed() {
            return files::append_line(&self.path.with_file_name(USES_FILE), line);
        }
        self.file.role = Role::Seed { used_for: Some(account) };
        self.file.replace(&self.path, self.password.as_ref())
    }
}
