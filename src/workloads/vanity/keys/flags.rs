//! The flags that say how new keys are kept and shown.

use std::path::PathBuf;

use clap::Args;
use serde_json::Value;

use super::key_file::{KeyFile, wipe};
use super::password::{self, Password};
use crate::session::Session;
use crate::workloads::vanity::results;
use crate::{Error, Result};

/// How new keys are kept and shown.
#[derive(Args, Clone, Debug, Default, PartialEq, Eq)]
#[command(about = None, long_about = None, next_help_heading = "Keys")]
pub struct KeyFlags {
    /// Write keystore v3, with the password on this file's first line
    #[arg(long, value_name = "FILE")]
    pub(super) password_file: Option<PathBuf>,

    /// Write keystore v3, and ask for its password
    #[arg(long)]
    pub(super) encrypt: bool,

    /// Also print the private key
    #[arg(long)]
    pub print_key: bool,
}

impl KeyFlags {
    /// Fails if the password file holds no password. A pipe can be read only once, so it is left
    /// for later. So are the rules for new passwords: a saved seed may have an older one.
    pub fn check(&self) -> Result<()> {
        match &self.password_file {
            Some(path) if path.is_file() || !path.exists() => match password::first_line(path)? {
                line if line.is_empty() => password::check_new(&line),
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    /// The password for a new key, if it is to have one.
    pub fn new_password(&self, session: &Session) -> Result<Option<Password>> {
        let password = self.password(session)?;
        password.iter().try_for_each(|password| password::check_new(password))?;
        Ok(password)
    }

    /// The password that the flags give, whatever it is.
    pub fn password(&self, session: &Session) -> Result<Option<Password>> {
        if let Some(path) = &self.password_file {
            return password::read(path).map(Some);
        }
        if !self.encrypt {
            return Ok(None);
        }
        let password = session.console.ask_secret("Password for the new key: ")?;
        match session.console.ask_secret("The same again: ")? == password {
            true => Ok(Some(password)),
            false => Err(Error::bad_input("the two passwords differ; run the command again")),
        }
    }

    /// Shows a result, with its key only if that was asked for.
    pub fn show(&self, session: &Session, mut result: Value, file: &KeyFile) -> Result<()> {
        if self.print_key {
            // An earlier job of a batch may have left its log open.
            session.console.copy_to(None)?;
            result = results::join([result, file.secret_members()]);
        }
        let shown = results::show(session, &result);
        wipe(&mut result);
        shown
    }
}
