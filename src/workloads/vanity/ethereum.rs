//! Ethereum's addresses and how each kind is derived: the host's reference, which shares no
//! arithmetic with the devices' code.

use std::fmt::{self, Display};
use std::str::FromStr;

use ruint::aliases::{U160, U256};
use sha3::{Digest, Keccak256};

use super::text::{self, stored_as_text};
use crate::{Context, Result};

/// A hash, salt or offset: 256 bits, written as `0x` and 64 digits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Word(pub [u8; 32]);

/// An address. It is written in EIP-55 case, and read in that or in a single case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub [u8; 20]);

/// Code or calldata, written as `0x` and hex digits. Blanks between the digits are read past.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bytes(pub Vec<u8>);

/// Keccak-256 of the parts, one after another.
pub fn keccak(parts: &[&[u8]]) -> Word {
    let hasher = parts.iter().fold(Keccak256::new(), |hasher, part| hasher.chain_update(part));
    Word(hasher.finalize().into())
}

/// Bytes from the operating system, quern's only source of keys, salts and starts.
pub fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    fill_randomly(&mut bytes).map(|()| bytes)
}

/// Like [`random_bytes`], in place, for a secret that is to be wiped.
pub fn fill_randomly(bytes: &mut [u8]) -> Result<()> {
    getrandom::fill(bytes).context("the operating system gives no randomness")
}

impl Word {
    /// The bytes as one big-endian number.
    pub fn number(self) -> U256 {
        U256::from_be_bytes(self.0)
    }
}

impl From<U256> for Word {
    fn from(number: U256) -> Self {
        Self(number.to_be_bytes())
    }
}

impl FromStr for Word {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text::bytes(text).map(Self)
    }
}

impl Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "0x{}", hex::encode(self.0))
    }
}

stored_as_text!(Word);

impl FromStr for Bytes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits: String = text::bare(text).split_whitespace().collect();
        digits.chars().try_for_each(|it| text::digit(it).map(drop))?;
        hex::decode(digits).map(Self).map_err(|_| "it has an odd number of hex digits".into())
    }
}

impl Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "0x{}", hex::encode(&self.0))
    }
}

stored_as_text!(Bytes);

impl Address {
    /// The address that stands for none.
    pub const ZERO: Self = Self([0; 20]);

    /// The address whose bytes are this big-endian number.
    pub const fn from_number(number: U160) -> Self {
        Self(number.to_be_bytes())
    }

    /// The last 20 bytes of the hash of the parts.
    pub fn of(parts: &[&[u8]]) -> Self {
        Self(*keccak(parts).0.last_chunk().expect("a hash has 32 bytes"))
    }

    /// The contract that this account or contract creates at a nonce.
    pub fn create(self, nonce: u64) -> Self {
        Self::of(&[&self.creation(nonce)])
    }

    /// The RLP list of this address and a nonce, which CREATE hashes. The address is at byte 2.
    pub fn creation(self, nonce: u64) -> Vec<u8> {
        let digits = &nonce.to_be_bytes()[nonce.leading_zeros() as usize / 8..];
        let length: &[u8] =
            if (1..0x80).contains(&nonce) { &[] } else { &[0x80 + digits.len() as u8] };
        let header = [0xd5 + (length.len() + digits.len()) as u8, 0x94];
        [&header[..], &self.0, length, digits].concat()
    }

    /// The contract that this one creates with CREATE2 (EIP-1014).
    pub fn create2(self, salt: Word, init_code_hash: Word) -> Self {
        Self::of(&[&[0xff], &self.0, &salt.0, &init_code_hash.0])
    }

    /// The address as the ABI encodes it, in 32 bytes.
    pub fn padded(self) -> Word {
        U256::from(self.number()).into()
    }

    /// The bytes as one big-endian number.
    pub fn number(self) -> U160 {
        U160::from_be_bytes(self.0)
    }

    /// The 40 hex digits' values.
    pub fn digits(self) -> [u8; 40] {
        let pairs = self.0.map(|byte| [byte >> 4, byte & 15]);
        bytemuck::cast(pairs)
    }

    /// EIP-55: a letter is upper case where the same digit of this is 8 or more.
    pub fn case_bits(self) -> Self {
        let hash = keccak(&[hex::encode(self.0).as_bytes()]);
        Self(*hash.0.first_chunk().expect("a hash has 32 bytes"))
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (address, digits) = (Self(text::bytes(text)?), text::bare(text));
        let is_mixed = digits.contains(char::is_uppercase) && digits.contains(char::is_lowercase);
        if is_mixed && address.to_string()[2..] != *digits {
            return Err(
                "its mixed case fails the EIP-55 checksum; look for a mistyped digit".into()
            );
        }
        Ok(address)
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cased = |(digit, bits): (char, u8)| {
            if bits >= 8 { digit.to_ascii_uppercase() } else { digit }
        };
        let digits: String =
            hex::encode(self.0).chars().zip(self.case_bits().digits()).map(cased).collect();
        write!(f, "0x{digits}")
    }
}

stored_as_text!(Address);
