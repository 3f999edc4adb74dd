//! The one error type. Its kind is the process's exit status.

use std::fmt::{self, Display};

/// Why a command ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Anything not listed below, such as a file that cannot be written.
    Other = 1,
    /// A flag, file or number that quern refuses.
    BadInput = 2,
    /// No device can do the work, or a driver call failed.
    NoDevice = 3,
    /// A device gave an answer that the host refutes.
    WrongAnswer = 4,
    /// A search for a match ended with none.
    NoMatch = 5,
    /// A signal asked for a stop; progress is saved.
    Stopped = 130,
}

/// A message for the user that says what is wrong and, where it can, what to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The class of failure.
    pub kind: ErrorKind,
    message: String,
    keys: Vec<String>,
    remedy: Option<Remedy>,
}

/// What a caller can change, and then try again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Remedy {
    SmallerSizes,
    FewerFlags,
}

/// A result whose error is quern's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error of any kind.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        let message = message.to_string();
        Self { kind, message, keys: Vec::new(), remedy: None }
    }

    /// Input that quern refuses.
    pub fn bad_input(message: impl Display) -> Self {
        Self::new(ErrorKind::BadInput, message)
    }

    /// A device that is missing or has failed.
    pub fn no_device(message: impl Display) -> Self {
        Self::new(ErrorKind::NoDevice, message)
    }

    /// A device that refuses a group size or an allocation. The scheduler tries smaller ones.
    pub fn too_large(message: impl Display) -> Self {
        Self { remedy: Some(Remedy::SmallerSizes), ..Self::no_device(message) }
    }

    /// Whether smaller sizes may cure it.
    pub fn is_too_large(&self) -> bool {
        self.remedy == Some(Remedy::SmallerSizes)
    }

    /// A device's answer that the host refutes.
    pub fn wrong_answer(message: impl Display) -> Self {
        Self::new(ErrorKind::WrongAnswer, message)
    }

    /// A failure with no exit status of its own.
    pub fn other(message: impl Display) -> Self {
        Self::new(ErrorKind::Other, message)
    }

    /// The end of a command that a signal stopped.
    pub fn stopped() -> Self {
        Self::new(ErrorKind::Stopped, "stopped by a signal")
    }

    /// Whether a signal stopped the work.
    pub fn is_stop(&self) -> bool {
        self.kind == ErrorKind::Stopped
    }

    /// The same error, as one that this flag or argument has caused. `key` is its name in a batch
    /// file, where the refusal is then placed at that key's line.
    pub fn about(mut self, key: &str) -> Self {
        self.keys.push(key.into());
        self
    }

    /// A refusal of flags that do not apply to a job, given as their keys in a batch file. The job
    /// is planned again without those that it only has from the top of the file.
    pub fn not_applicable(keys: &[&str], message: impl Display) -> Self {
        let keys = keys.iter().map(|&key| key.into()).collect();
        Self { keys, remedy: Some(Remedy::FewerFlags), ..Self::bad_input(message) }
    }

    /// The keys of the flags that caused it, as far as they are known.
    pub(crate) fn keys(&self) -> &[String] {
        &self.keys
    }

    /// Whether leaving out those flags cures it.
    pub(crate) fn is_not_applicable(&self) -> bool {
        self.remedy == Some(Remedy::FewerFlags)
    }

    /// The same error, with the place it concerns in front. A place such as `--flag` also makes it
    /// [`Error::about`] that flag.
    pub fn within(mut self, place: impl Display) -> Self {
        let place = place.to_string();
        self.keys
            .extend(place.strip_prefix("--").and_then(|it| it.split(' ').next()).map(Into::into));
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    /// The same error, with what to do about it at the end.
    pub fn advise(self, advice: impl Display) -> Self {
        let message = format!("{}; {advice}", self.message);
        Self { message, ..self }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Turns another library's error into quern's, saying what was being done.
pub trait Context<T> {
    /// Fails as [`ErrorKind::Other`] with "`doing`: cause".
    fn context(self, doing: impl Display) -> Result<T>;
    /// Fails as [`ErrorKind::BadInput`] with "`what`: cause".
    fn refuse(self, what: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| Error::other(cause).within(doing))
    }

    fn refuse(self, what: impl Display) -> Result<T> {
        self.map_err(|cause| Error::bad_input(cause).within(what))
    }
}
