//! How the library reaches the user without printing. Notes and warnings go through `log`.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use zeroize::Zeroizing;

use crate::{Error, Result};

/// How a search stands.
#[derive(Clone, Debug, Default)]
pub struct Status {
    /// The job's title.
    pub title: String,
    /// The share done, from 0 to 1. An observer clears it for a search with no real end.
    pub fraction: Option<f64>,
    /// The time until the units or the time limit run out, once the speed is known.
    pub time_left: Option<Duration>,
    /// Candidates tried in this run.
    pub tried: f64,
    /// Candidates a second, over the last few seconds.
    pub rate: f64,
    /// That rate in the users' terms, with its unit.
    pub speed: (f64, &'static str),
    /// An observer's addition, such as the chance so far.
    pub remark: String,
}

/// Something that the user may want to act on.
#[derive(Clone, Copy, Debug)]
pub enum Notice<'a> {
    /// A result as it has been recorded, and so without any secret.
    Result(&'a Value),
    /// Work has run out.
    Idle,
}

/// Where results and progress go. Each method does nothing unless it is overridden.
pub trait Console: Send + Sync {
    /// One result, as `text` or as `json`, whichever the user asked for.
    fn result(&self, _text: &str, _json: &Value) -> Result<()> {
        Ok(())
    }

    /// Exactly this text on standard output, for another program's dialect.
    fn raw_output(&self, _text: &str) -> Result<()> {
        Ok(())
    }

    /// Exactly this text on standard error, for another program's dialect.
    fn raw_status(&self, _text: &str) {}

    /// How the running search stands, or `None` once it has ended. Comes a few times a second.
    fn status(&self, _status: Option<&Status>) {}

    /// Passes a notice to the user's own command, without waiting for it.
    fn notify(&self, _notice: Notice) {}

    /// Also appends all that is shown to this file from now on, or with `None` ends that.
    fn copy_to(&self, _log: Option<&Path>) -> Result<()> {
        Ok(())
    }

    /// Asks the user for a secret, without showing what is typed.
    fn ask_secret(&self, _prompt: &str) -> Result<Zeroizing<String>> {
        Err(Error::bad_input("there is no terminal to ask for a password on"))
    }
}

/// A console that shows nothing.
pub struct Silent;

impl Console for Silent {}
