//! A list of prefixes. Devices test the ranges of hashes that may begin with one, and the host
//! decides by the address's text.

use std::cmp::Ordering;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::pattern::{Bits, Pattern};
use super::ranges::{self, HashRange};
use crate::store::files;
use crate::workloads::vanity::bitcoin::{self, AddressType};
use crate::workloads::vanity::ethereum::Address;
use crate::workloads::vanity::text;
use crate::{Context, Error, Result};

/// The most words in a list.
pub const MOST_WORDS: usize = 100_000;

/// The most ranges that a list may need before they are merged: 40 MiB on a device.
const MOST_RANGES: usize = 1 << 20;

const FILE_LIMIT: u64 = 16 << 20;

/// No entry of a list may be rarer than this, 2^-64, so a list of existing addresses is refused.
pub const LEAST_CHANCE: f64 = 1.0 / (1u128 << 64) as f64;

/// Why an entry is refused that is rarer than [`LEAST_CHANCE`].
pub const TOO_RARE: &str =
    "is rarer than 1 in 2^64; quern makes new addresses, and seeks no existing one";

/// How a hash is written as an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Notation {
    /// Ethereum's 40 hex digits in EIP-55 case, without `0x`.
    Hex,
    /// A Bitcoin address of this type, from its first character.
    Bitcoin(AddressType),
}

impl Notation {
    /// That of the Bitcoin addresses that begin with a word.
    pub fn of_bitcoin(word: &str) -> Result<Self, String> {
        bitcoin::type_of_prefix(word).map(Self::Bitcoin)
    }

    /// Ranges that hold every hash whose address begins with the word, or why there is none.
    fn ranges(self, word: &str, is_cased: bool) -> Result<Vec<HashRange>, String> {
        match self {
            Self::Hex => Ok(vec![Pattern::prefix(word)?.bits.range()]),
            Self::Bitcoin(kind) => bitcoin::hash_ranges(kind, word, is_cased),
        }
    }

    /// A hash's address.
    fn spell(self, hash: Address) -> String {
        match self {
            Self::Hex => hash.to_string().split_off(2),
            Self::Bitcoin(kind) => kind.spell(hash),
        }
    }

    /// A word as it is stored, from the way that a user may type it.
    fn tidy(self, word: &str, is_cased: bool) -> String {
        match self {
            Self::Hex if is_cased => text::bare(word).into(),
            Self::Hex => text::bare(word).to_ascii_lowercase(),
            // bech32 means the same in capitals, and is written in small letters.
            Self::Bitcoin(AddressType::P2wpkh) => word.to_ascii_lowercase(),
            Self::Bitcoin(_) => word.into(),
        }
    }

    /// What a word asks of [`Address::case_bits`], which no range can express.
    fn case(self, word: &str, is_cased: bool) -> Bits {
        let pattern = (self == Self::Hex && is_cased).then(|| Pattern::prefix(word).ok());
        pattern.flatten().unwrap_or_default().case
    }

    /// A word's ranges, if some address can begin with it and it is not too rare.
    fn checked_ranges(self, word: &str, is_cased: bool) -> Result<Vec<HashRange>, String> {
        let ranges = ranges::merged(self.ranges(word, is_cased)?);
        let chance: f64 = ranges.iter().map(ranges::share).sum();
        match chance * self.case(word, is_cased).chance() >= LEAST_CHANCE {
            true => Ok(ranges),
            false => {
                Err(format!("a prefix of {} characters {TOO_RARE}", self.tidy(word, true).len()))
            }
        }
    }
}

/// Prefixes, one of which an address must begin with. A clone shares the list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "StoredWords", into = "StoredWords")]
pub struct Words {
    notation: Notation,
    is_cased: bool,
    /// Sorted by [`compare`], each once.
    list: Arc<[String]>,
    /// Merged.
    ranges: Arc<[HashRange]>,
}

/// The words are one text, with blanks between them, to keep a job's inputs short.
#[derive(Serialize, Deserialize)]
struct StoredWords {
    notation: Notation,
    cased: bool,
    list: String,
}

impl Words {
    /// Checks the words. With `is_cased` their letters must appear in the given case.
    pub fn new(
        notation: Notation,
        is_cased: bool,
        words: impl IntoIterator<Item = String>,
    ) -> Result<Self> {
        Self::from_entries(notation, is_cased, words.into_iter().map(|word| (None, word)))
    }

    /// Reads a file with a word on each line. Blank lines and all after a `#` are passed over.
    /// `notation_of` is given the first word.
    pub fn read(
        path: &Path,
        notation_of: impl FnOnce(&str) -> Result<Notation, String>,
        is_cased: bool,
    ) -> Result<Self> {
        let text = files::read_text(path, FILE_LIMIT).map_err(|error| error.about("words"))?;
        let lines = text.lines().flat_map(|line| line.split('\r'));
        let words = lines.map(word_on);
        let entries = (1..).map(Some).zip(words).filter(|(_, word)| !word.is_empty());
        let mut entries = entries.peekable();
        let notation = entries.peek().map_or(Ok(Notation::Hex), |&(line, word)| {
            notation_of(word).refuse(format_args!("line {}", line.unwrap_or(1)))
        });
        notation
            .and_then(|notation| Self::from_entries(notation, is_cased, entries))
            .map_err(|error| error.within(format_args!("--words {}", path.display())))
    }

    /// Each entry is a word and, if it is from a file, its line.
    fn from_entries(
        notation: Notation,
        is_cased: bool,
        entries: impl Iterator<Item = (Option<usize>, impl AsRef<str>)>,
    ) -> Result<Self> {
        let (mut list, mut ranges) = (Vec::new(), Vec::new());
        for (line, word) in entries {
            let word = word.as_ref().trim();
            let checked = match word.contains([' ', '\t', ',', ';']) {
                true => Err("give one word on each line, and nothing else".into()),
                false => notation.checked_ranges(word, is_cased),
            };
            ranges.extend(match line {
                Some(line) => checked.refuse(format_args!("line {line}"))?,
                None => checked.map_err(Error::bad_input)?,
            });
            list.push(notation.tidy(word, is_cased));
            if list.len() > MOST_WORDS {
                return Err(Error::bad_input("it has more than 100,000 words; split the list"));
            }
            if ranges.len() > MOST_RANGES {
                return Err(Error::bad_input("its words have too many spellings; split the list"));
            }
        }
        if list.is_empty() {
            return Err(Error::bad_input("it has no words"));
        }
        list.sort_by(|a, b| compare(a, b, is_cased));
        list.dedup_by(|a, b| compare(a, b, is_cased).is_eq());
        Ok(Self { notation, is_cased, list: list.into(), ranges: ranges::merged(ranges).into() })
    }

    /// How their addresses are written.
    pub fn notation(&self) -> Notation {
        self.notation
    }

    /// The longest word that a hash's address begins with.
    pub fn find(&self, hash: Address) -> Option<&str> {
        let address = self.notation.spell(hash);
        let place = |length| {
            self.list.binary_search_by(|word| compare(word, &address[..length], self.is_cased)).ok()
        };
        (1..=address.len()).rev().find_map(place).map(|place| &*self.list[place])
    }

    /// The hashes that may begin with a word, merged.
    pub(super) fn ranges(&self) -> &[HashRange] {
        &self.ranges
    }

    /// The matches as ranges, each with the case that it needs. No address is in two of them.
    pub(super) fn disjoint_parts(&self) -> Vec<(HashRange, Bits)> {
        if !(self.notation == Notation::Hex && self.is_cased) {
            return self.ranges.iter().map(|range| (range.clone(), Bits::default())).collect();
        }
        // A word adds no address to a shorter one that it begins with.
        let mut shortest = Vec::from_iter(self.list.iter());
        shortest.dedup_by(|next, kept| next.starts_with(kept.as_str()));
        let patterns = shortest.into_iter().filter_map(|word| Pattern::prefix(word).ok());
        patterns.map(|pattern| (pattern.bits.range(), pattern.case)).collect()
    }
}

/// A line without its comment, and without the quotes and empty columns that a spreadsheet adds.
fn word_on(line: &str) -> &str {
    let before_comment = line.split('#').next().unwrap_or_default();
    before_comment.trim().trim_end_matches([',', ';']).trim_matches('"')
}

fn compare(a: &str, b: &str, is_cased: bool) -> Ordering {
    let fold = |byte: u8| if is_cased { byte } else { byte.to_ascii_lowercase() };
    a.bytes().map(fold).cmp(b.bytes().map(fold))
}

impl TryFrom<StoredWords> for Words {
    type Error = Error;

    fn try_from(StoredWords { notation, cased, list }: StoredWords) -> Result<Self> {
        Self::new(notation, cased, list.split(' ').map(Into::into))
    }
}

impl From<Words> for StoredWords {
    fn from(words: Words) -> Self {
        Self { notation: words.notation, cased: words.is_cased, list: words.list.join(" ") }
    }
}
