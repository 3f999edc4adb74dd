//! The version that each of quern's own JSON formats carries.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A format whose JSON object holds its version beside its content.
#[derive(Clone, Copy, Debug)]
pub enum Versioned {
    /// The version is in the member `format`.
    Format(u64),
    /// The version is in the member `version`.
    Version(u64),
}

/// Why some bytes cannot be read as a format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// They are damaged, or something else.
    Malformed,
    /// They have an earlier version, which the caller may migrate.
    Earlier,
    /// They have a later version, and must be left as they are.
    Later,
}

impl Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Malformed => "it is malformed",
            Self::Earlier => "an earlier quern wrote it",
            Self::Later => "a later quern wrote it",
        })
    }
}

impl Versioned {
    /// An object that serialises as the version, followed by the members of `content`.
    pub fn wrap<T: Serialize>(self, content: T) -> impl Serialize {
        #[derive(Serialize)]
        struct Envelope<T> {
            #[serde(flatten)]
            version: BTreeMap<&'static str, u64>,
            #[serde(flatten)]
            content: T,
        }
        let version = match self {
            Self::Format(number) => ("format", number),
            Self::Version(number) => ("version", number),
        };
        Envelope { version: [version].into(), content }
    }

    /// One line of JSON, without a newline.
    ///
    /// # Panics
    /// If `content` is no JSON object.
    pub fn encode(self, content: &impl Serialize) -> String {
        serde_json::to_string(&self.wrap(content)).expect("the content is a JSON object")
    }

    /// Reads bytes of exactly this version. `T` must ignore members that it does not know.
    pub fn decode<T: DeserializeOwned>(self, bytes: &[u8]) -> Result<T, Unreadable> {
        #[derive(Deserialize)]
        struct Header {
            #[serde(default)]
            format: Value,
            #[serde(default)]
            version: Value,
        }
        let header: Header = serde_json::from_slice(bytes).or(Err(Unreadable::Malformed))?;
        let (found, wanted) = match self {
            Self::Format(wanted) => (header.format, wanted),
            Self::Version(wanted) => (header.version, wanted),
        };
        match found.as_u64() {
            Some(found) if found > wanted => Err(Unreadable::Later),
            Some(found) if found == wanted => {
                serde_json::from_slice(bytes).or(Err(Unreadable::Malformed))
            }
            Some(1..) => Err(Unreadable::Earlier),
            _ => Err(Unreadable::Malformed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_its_own_version_is_read() {
        let content = BTreeMap::from([("factor".to_owned(), u128::MAX)]);
        let line = Versioned::Format(2).encode(&content);
        assert_eq!(line, format!("{{\"format\":2,\"factor\":{}}}", u128::MAX));
        let read = |format: Versioned| {
            format.decode::<BTreeMap<String, u128>>(line.as_bytes()).map(|it| it["factor"])
        };
        assert_eq!(read(Versioned::Format(2)), Ok(u128::MAX));
        assert_eq!(read(Versioned::Format(1)), Err(Unreadable::Later));
        assert_eq!(read(Versioned::Format(3)), Err(Unreadable::Earlier));
        assert_eq!(read(Versioned::Version(2)), Err(Unreadable::Malformed));
    }
}
