//! The folder that new keys go to, and what happens to a key when that folder fails.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::key_file::KeyFile;
use super::keystore::Encryptor;
use super::password::Password;
use crate::session::{Session, Stop};
use crate::store::files;
use crate::{Context, Error, Result};

const FOLDER_NAME: &str = "keys";

/// The pause between tries at writing a key that no folder has taken.
const RETRY_INTERVAL: Duration = Duration::from_millis(250);

/// The folder for new keys, and the password that they get.
pub struct KeyDir {
    path: PathBuf,
    /// Where earlier keys and seeds may be: `keys/` in `--dir`, and in the user's data folder.
    known: Vec<PathBuf>,
    password: Option<Password>,
}

impl KeyDir {
    /// Chooses the folder and writes to it, so that a search does not start with a useless one.
    ///
    /// It is `keys/` in `--dir`, but never inside a git work tree: there `git add` may publish a
    /// key, and `git clean` deletes one that is ignored.
    pub fn open(session: &Session, password: Option<Password>) -> Result<Self> {
        session.make_dir()?;
        let local = session.settings.dir.join(FOLDER_NAME);
        let in_data_dir = data_dir().map(|dir| dir.join(FOLDER_NAME));
        let path = match is_in_work_tree(&local) {
            false => local.clone(),
            true => in_data_dir.clone().ok_or(Error::bad_input(
                "keys are not kept in a git work tree, and this user has no data folder; \
                 choose a --dir outside the work tree",
            ))?,
        };
        let refusal =
            format!("cannot write keys to {}; mend that or choose another --dir", path.display());
        make_folder(&path).refuse(&refusal)?;
        let trial = tempfile::Builder::new().prefix(".trial").tempfile_in(&path);
        trial.and_then(|mut file| file.write_all(b"trial")).refuse(&refusal)?;
        Ok(Self { path, known: [local].into_iter().chain(in_data_dir).collect(), password })
    }

    /// The password of new keys, if they are encrypted.
    pub fn password(&self) -> Option<&Password> {
        self.password.as_ref()
    }

    /// What encrypts the next key, if keys are encrypted.
    pub fn encryptor(&self) -> Result<Option<Encryptor>> {
        self.password().map(|password| Encryptor::new(password)).transpose()
    }

    /// The members that a result has about its key's file.
    pub fn describe(&self, key_file: &Path) -> Value {
        json!({ "encrypted": self.password.is_some(), "key_file": key_file.display().to_string() })
    }

    /// Writes a new seed, or a key that its saved seed gives again, and returns its path. A failure
    /// loses nothing, so it is only an error.
    pub fn store(&self, file: &KeyFile) -> Result<PathBuf> {
        write_new(&self.path, &file.stem(), &file.encode(self.encryptor()?))
    }

    /// Writes a key that exists only in memory, and returns its path.
    ///
    /// If the folder fails, the key goes to the user's data folder. If that fails too,
    /// `on_holding` is called, and both are tried until one works. After a stop the system's folder
    /// for temporary files is tried as well. Only a kill or a second Ctrl-C gives the key up.
    pub fn store_found(
        &self,
        file: &KeyFile,
        encryptor: Option<Encryptor>,
        stop: &Stop,
        on_holding: impl FnOnce(),
    ) -> PathBuf {
        let (stem, text) = (file.stem(), file.encode(encryptor));
        let failure = match write_new(&self.path, &stem, &text) {
            Ok(path) => return path,
            Err(failure) => failure,
        };
        log::warn!("{failure}; the key that was found goes to another folder");
        let usable = || self.known.iter().filter(|&it| *it == self.path || !is_in_work_tree(it));
        let mut on_holding = Some(on_holding);
        loop {
            if let Some(path) = usable().find_map(|it| write_new(it, &stem, &text).ok()) {
                return path;
            }
            if let Some(on_holding) = on_holding.take() {
                log::error!(
                    "no folder takes the key, so it is held in memory. Leave quern running, and \
                     make {} writable",
                    self.path.display()
                );
                on_holding();
            }
            if stop.is_requested()
                && let Some(path) = write_to_temporary_folder(&stem, &text)
            {
                log::warn!(
                    "the key is in {}; move it before that folder is cleared",
                    path.display()
                );
                return path;
            }
            std::thread::sleep(RETRY_INTERVAL);
        }
    }

    /// The files that were stored under this stem.
    pub fn files_named(&self, stem: &str) -> Vec<PathBuf> {
        let copies = |folder| names(folder, stem).take_while(|path| path.exists());
        self.known.iter().map(PathBuf::as_path).flat_map(copies).collect()
    }

    /// Encrypts a readable key file where it lies, if new keys are encrypted. A file that is
    /// missing, encrypted or no key file is left alone.
    pub fn encrypt_earlier(&self, path: &Path) -> Result<()> {
        let is_encrypted = || Err(Error::bad_input("it is encrypted"));
        if self.password.is_some()
            && let Ok((file, _)) = KeyFile::read(path, is_encrypted)
        {
            file.replace(path, self.password())?;
            log::info!("{} is now encrypted with the same password", path.display());
        }
        Ok(())
    }
}

/// quern's part of the user's data folder. `XDG_DATA_HOME` names that folder on every system.
pub fn data_dir() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from);
    Some(named.filter(|it| it.is_absolute()).or_else(dirs::data_local_dir)?.join("quern"))
}

/// Whether a folder lies in a git work tree, or would if it were made. Links are followed.
fn is_in_work_tree(folder: &Path) -> bool {
    let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
    let existing = folder.ancestors().find_map(|it| fs::canonicalize(it).ok());
    existing.is_some_and(|it| it.ancestors().any(|above| above.join(".git").exists()))
}

/// Makes a folder that only its owner can enter, and that a later `git init` above it ignores.
pub fn make_folder(path: &Path) -> Result<()> {
    files::create_private_folder(path).context(format_args!("cannot make {}", path.display()))?;
    // Of the patterns that match a file, the last decides.
    let (ignore, mut ignores_all) = (path.join(".gitignore"), false);
    files::for_each_line(&ignore, |pattern| ignores_all = pattern == "*")?;
    if ignores_all { Ok(()) } else { files::append_line(&ignore, "*") }
}

/// `STEM.json`, `STEM-2.json` and so on, without end.
fn names(folder: &Path, stem: &str) -> impl Iterator<Item = PathBuf> {
    let suffixes = [String::new()].into_iter().chain((2u32..).map(|number| format!("-{number}")));
    suffixes.map(move |suffix| folder.join(format!("{stem}{suffix}.json")))
}

/// Writes a key's text under the first name that is free. The folder may have been removed.
fn write_new(folder: &Path, stem: &str, text: &[u8]) -> Result<PathBuf> {
    make_folder(folder)?;
    let path = names(folder, stem).find(|path| path.symlink_metadata().is_err());
    let path = path.expect("some name is free");
    files::create_private(&path, text)?;
    Ok(path)
}

fn write_to_temporary_folder(stem: &str, text: &[u8]) -> Option<PathBuf> {
    let mut folder = tempfile::Builder::new().prefix("quern-key-").tempdir().ok()?;
    let path = write_new(folder.path(), stem, text).ok()?;
    folder.disable_cleanup(true);
    Some(path)
}
