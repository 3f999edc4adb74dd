//! An address of either chain, as results and key files write it.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::bitcoin::{AddressType, type_of_prefix};
use super::ethereum::Address;
use super::text::stored_as_text;

/// Ethereum's 40 digits without `0x` may begin with 1 or 3 too, and base58 has at most this many.
const LONGEST_BASE58: usize = 35;

/// A 160-bit hash, and the way that it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnyAddress {
    /// In hex.
    Ethereum(Address),
    /// In base58check or bech32.
    Bitcoin(AddressType, Address),
}

impl AnyAddress {
    /// Bitcoin's if there is a type, or else Ethereum's.
    pub fn new(address_type: Option<AddressType>, hash: Address) -> Self {
        address_type.map_or(Self::Ethereum(hash), |kind| Self::Bitcoin(kind, hash))
    }

    /// Its type, for Bitcoin.
    pub fn address_type(self) -> Option<AddressType> {
        if let Self::Bitcoin(kind, _) = self { Some(kind) } else { None }
    }

    /// What devices compute and goals test.
    pub fn hash(self) -> Address {
        match self {
            Self::Ethereum(hash) | Self::Bitcoin(_, hash) => hash,
        }
    }
}

impl FromStr for AnyAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match type_of_prefix(text) {
            Ok(kind) if kind == AddressType::P2wpkh || text.len() <= LONGEST_BASE58 => {
                let hash = kind.read(text).map(|hash| Self::Bitcoin(kind, hash));
                hash.ok_or(
                    "it is no Bitcoin address of one key; look for a mistyped character".into(),
                )
            }
            _ => text.parse().map(Self::Ethereum),
        }
    }
}

impl Display for AnyAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Ethereum(address) => address.fmt(f),
            Self::Bitcoin(kind, hash) => f.write_str(&kind.spell(hash)),
        }
    }
}

stored_as_text!(AnyAddress);
