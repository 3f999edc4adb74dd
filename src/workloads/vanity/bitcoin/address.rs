//! How a public key becomes a 160-bit hash, and the hash an address. It shares no code with the
//! devices' hashes.

use bech32::{hrp, segwit};
use ripemd::Ripemd160;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::workloads::vanity::ethereum::Address;

/// The script that a key's address pays to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum AddressType {
    /// Legacy, which begins with 1
    P2pkh,
    /// Nested SegWit, which begins with 3
    P2shP2wpkh,
    /// Native SegWit, which begins with bc1q
    P2wpkh,
}

impl AddressType {
    /// All three.
    pub const ALL: [Self; 3] = [Self::P2pkh, Self::P2shP2wpkh, Self::P2wpkh];

    /// What every address of this type begins with.
    pub fn start(self) -> &'static str {
        match self {
            Self::P2pkh => "1",
            Self::P2shP2wpkh => "3",
            Self::P2wpkh => "bc1q",
        }
    }

    /// The byte before the hash in base58check, or `None` for bech32.
    pub(super) fn version(self) -> Option<u8> {
        match self {
            Self::P2pkh => Some(0),
            Self::P2shP2wpkh => Some(5),
            Self::P2wpkh => None,
        }
    }

    /// The hash that the address of a compressed public key spells.
    pub fn hash(self, public_key: &[u8; 33]) -> Address {
        let key_hash = hash160(public_key);
        match self {
            // The script is witness version 0, and a push of 20 bytes.
            Self::P2shP2wpkh => hash160(&[&[0, 20][..], &key_hash.0].concat()),
            Self::P2pkh | Self::P2wpkh => key_hash,
        }
    }

    /// The address of a hash.
    pub fn spell(self, hash: Address) -> String {
        let Some(version) = self.version() else {
            return segwit::encode_v0(hrp::BC, &hash.0).expect("20 bytes are a witness program");
        };
        let mut bytes = [version; 25];
        bytes[1..21].copy_from_slice(&hash.0);
        end_with_checksum(&mut bytes);
        bs58::encode(bytes).into_string()
    }

    /// The hash of an address, if it has this type and its checksum holds.
    pub fn read(self, address: &str) -> Option<Address> {
        let (hash, written) = match self.version() {
            Some(_) => (bs58::decode(address).into_vec().ok()?.get(1..21)?.into(), address.into()),
            None => (segwit::decode(address).ok()?.2, address.to_ascii_lowercase()),
        };
        Some(Address(hash.try_into().ok()?)).filter(|&hash| self.spell(hash) == written)
    }
}

/// Sets the last four bytes to base58check's checksum of the others.
pub fn end_with_checksum(bytes: &mut [u8]) {
    let (payload, checksum) = bytes.split_at_mut(bytes.len() - 4);
    checksum.copy_from_slice(&Sha256::digest(Sha256::digest(payload))[..4]);
}

fn hash160(bytes: &[u8]) -> Address {
    Address(Ripemd160::digest(Sha256::digest(bytes)).into())
}
