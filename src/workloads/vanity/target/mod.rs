//! What is searched: offsets from a public key, or salts of a factory.

pub mod factories;
mod keys;
pub mod safe;
mod salts;

pub use keys::{Derivation, Image, KeyTarget, PublicKey, scalar};
use ruint::aliases::U256;
pub use salts::{Guard, SaltTarget};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::bitcoin::AddressType;
use super::ethereum::{Address, random_bytes};
use crate::{Error, Result};

/// The way from a number to an address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    /// The number is an offset from a public key.
    Keys(KeyTarget),
    /// The number is a salt.
    Salts(SaltTarget),
}

impl Target {
    /// The name of its command.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Keys(keys) => match keys.derivation {
                Derivation::Account => "account",
                Derivation::Contract(_) => "contract",
                Derivation::Bitcoin(_) => "bitcoin",
            },
            Self::Salts(SaltTarget { guard: Guard::Safe(_), .. }) => "safe",
            Self::Salts(SaltTarget { init_code_hash: Some(_), .. }) => "create2",
            Self::Salts(_) => "create3",
        }
    }

    /// The type of its addresses, if they are Bitcoin's.
    pub fn address_type(&self) -> Option<AddressType> {
        match self {
            Self::Keys(keys) => keys.derivation.address_type(),
            Self::Salts(_) => None,
        }
    }

    /// How many addresses each number gives.
    pub fn images(&self) -> u64 {
        match self {
            Self::Keys(KeyTarget { plain_offsets: false, .. }) => 6,
            _ => 1,
        }
    }

    /// One of a number's addresses, or for Bitcoin its hash. An offset that cancels the key has none.
    pub fn address(&self, number: U256, image: Image) -> Option<Address> {
        match self {
            Self::Keys(keys) => {
                Some(keys.derivation.address(keys.public_key.at_offset(number, image)?).hash())
            }
            Self::Salts(salts) => Some(salts.address(number.into())),
        }
    }

    /// The members that a result has for this target. Those that do not apply are null.
    pub fn describe(&self, number: U256, image: Image) -> Value {
        match self {
            Self::Keys(keys) => {
                let nonce = keys.derivation.nonce();
                let creator = nonce.and_then(|_| keys.public_key.at_offset(number, image));
                let account = creator.map(PublicKey::address);
                json!({ "account": account, "nonce": nonce, "address_type": self.address_type() })
            }
            Self::Salts(salts) => salts.describe(number.into()),
        }
    }

    /// A start that nobody else has, with room for any span.
    pub fn random_start(&self) -> Result<U256> {
        let random = U256::from_be_bytes(random_bytes::<32>()?);
        Ok(match self {
            // profanity2's offsets have 240 bits too.
            Self::Keys(_) => random >> 16,
            Self::Salts(salts) => salts.prefix() | random >> (257 - salts.free_bits()),
        })
    }

    /// The number that a user's `--start` stands for: a salt may be given without its prefix.
    pub fn start_from(&self, given: U256) -> U256 {
        match self {
            Self::Salts(salts) if given.bit_len() <= salts.free_bits() => salts.prefix() | given,
            _ => given,
        }
    }

    /// How many numbers may follow `start`. It fails if the target or the start is unusable.
    pub fn room_after(&self, start: U256) -> Result<U256> {
        match self {
            Self::Keys(_) => keys::LAST_OFFSET.checked_sub(start).ok_or(
                Error::bad_input("--start must be below the order of the curve").about("start"),
            ),
            Self::Salts(salts) => salts.room_after(start),
        }
    }
}
