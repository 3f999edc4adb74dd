//! Public keys, and the addresses at an offset from one.

use std::fmt::{self, Display};
use std::str::FromStr;

use k256::elliptic_curve::ops::Reduce;
use k256::elliptic_curve::point::AffineCoordinates;
use k256::{FieldBytes, ProjectivePoint, Scalar};
use ruint::aliases::U256;
use ruint::uint;
use serde::{Deserialize, Serialize};

use crate::workloads::vanity::any_address::AnyAddress;
use crate::workloads::vanity::bitcoin::AddressType;
use crate::workloads::vanity::ethereum::Address;
use crate::workloads::vanity::text::{self, stored_as_text};

/// One below the order of the curve.
pub(super) const LAST_OFFSET: U256 =
    uint!(0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364140_U256);

/// A cube root of 1. A key times this has the public key (beta x, y).
const LAMBDA: U256 = uint!(0x5363ad4cc05c30e0a5261c028812645a122e22ea20816678df02967c1b23bd72_U256);

/// A number modulo the order of the curve.
pub fn scalar(number: U256) -> Scalar {
    Scalar::reduce(&FieldBytes::from(number.to_be_bytes::<32>()))
}

/// One of the six points that a point gives almost for free, by the curve's endomorphism and by
/// negation. Its key is ±λ^`lambda_power` (seed + offset).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Image {
    /// 0, 1 or 2.
    pub lambda_power: u8,
    /// Whether the sign is minus.
    pub negated: bool,
}

impl Image {
    /// The image at a place from 0 to 5 among its point's candidates.
    pub fn at(place: u64) -> Self {
        Self { lambda_power: (place / 2) as u8, negated: place % 2 == 1 }
    }

    /// That place.
    pub fn place(self) -> u64 {
        2 * u64::from(self.lambda_power) + u64::from(self.negated)
    }

    /// What the key is multiplied by.
    pub fn factor(self) -> Scalar {
        let sign = if self.negated { -Scalar::ONE } else { Scalar::ONE };
        (0..self.lambda_power).fold(sign, |factor, _| factor * scalar(LAMBDA))
    }
}

/// A point of secp256k1. It is written as `0x`, x and y.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKey(pub k256::PublicKey);

impl PublicKey {
    /// The public key of the private key 1, for work whose results are never used.
    pub fn generator() -> Self {
        Self(
            k256::PublicKey::from_affine(k256::AffinePoint::GENERATOR)
                .expect("G is a finite point"),
        )
    }

    /// Its account.
    pub fn address(self) -> Address {
        let point = self.0.as_affine();
        Address::of(&[&point.x(), &point.y()])
    }

    /// 2 for an even y or 3 for an odd one, and then x.
    pub fn compressed(self) -> [u8; 33] {
        let point = self.0.as_affine();
        let mut bytes = [2 + point.y_is_odd().unwrap_u8(); 33];
        bytes[1..].copy_from_slice(&point.x());
        bytes
    }

    /// The public key of an image at an offset, unless the offset cancels the key.
    pub fn at_offset(self, offset: U256, image: Image) -> Option<Self> {
        let sum = ProjectivePoint::mul_by_generator_vartime(&scalar(offset)) + self.0.as_affine();
        let mapped = (0..image.lambda_power).fold(sum, |point, _| point.endomorphism());
        let point = if image.negated { -mapped } else { mapped };
        k256::PublicKey::from_affine(point.to_affine()).ok().map(Self)
    }
}

impl FromStr for PublicKey {
    type Err = &'static str;

    /// No message repeats the text, which may be a private key given by mistake.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut bytes = hex::decode(text::bare(text)).unwrap_or_default();
        match (bytes.len(), bytes.first()) {
            (64, _) => bytes.insert(0, 4),
            (65, Some(4)) | (33, Some(2 | 3)) => {}
            (32, _) => {
                return Err(
                    "64 digits look like a private key; give the public key from `quern key address`",
                );
            }
            _ => {
                return Err(
                    "give 128 hex digits, x then y, with or without 04, or a compressed key of 66",
                );
            }
        }
        let key = k256::PublicKey::from_sec1_bytes(&bytes);
        key.map(Self)
            .map_err(|_| "it is not a point on the curve, so nobody could spend from the results")
    }
}

impl Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let point = self.0.as_affine();
        write!(f, "0x{}{}", hex::encode(point.x()), hex::encode(point.y()))
    }
}

stored_as_text!(PublicKey);

/// The way from a public key to the address that counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredDerivation", into = "StoredDerivation")]
pub enum Derivation {
    /// Its Ethereum account.
    #[default]
    Account,
    /// The contract that this account creates at a nonce.
    Contract(u64),
    /// Its Bitcoin address of a type.
    Bitcoin(AddressType),
}

/// The members that state a derivation in jobs, results and key files.
#[derive(Serialize, Deserialize)]
struct StoredDerivation {
    nonce: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    address_type: Option<AddressType>,
}

impl Derivation {
    /// A Bitcoin address if there is a type, or else a contract if there is a nonce.
    pub fn new(address_type: Option<AddressType>, nonce: Option<u64>) -> Self {
        address_type.map(Self::Bitcoin).or(nonce.map(Self::Contract)).unwrap_or_default()
    }

    /// The nonce, for a contract.
    pub fn nonce(self) -> Option<u64> {
        if let Self::Contract(nonce) = self { Some(nonce) } else { None }
    }

    /// The type of address, for Bitcoin.
    pub fn address_type(self) -> Option<AddressType> {
        if let Self::Bitcoin(kind) = self { Some(kind) } else { None }
    }

    /// The address that the key itself controls, which for a contract is its creator.
    pub fn own_address(self, key: PublicKey) -> AnyAddress {
        match self {
            Self::Account | Self::Contract(_) => AnyAddress::Ethereum(key.address()),
            Self::Bitcoin(kind) => AnyAddress::Bitcoin(kind, kind.hash(&key.compressed())),
        }
    }

    /// The address that counts.
    pub fn address(self, key: PublicKey) -> AnyAddress {
        match self {
            Self::Contract(nonce) => AnyAddress::Ethereum(key.address().create(nonce)),
            Self::Account | Self::Bitcoin(_) => self.own_address(key),
        }
    }
}

impl From<StoredDerivation> for Derivation {
    fn from(stored: StoredDerivation) -> Self {
        Self::new(stored.address_type, stored.nonce)
    }
}

impl From<Derivation> for StoredDerivation {
    fn from(derivation: Derivation) -> Self {
        Self { nonce: derivation.nonce(), address_type: derivation.address_type() }
    }
}

/// The addresses of the keys at offsets from a public key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyTarget {
    /// The seed's public half.
    pub public_key: PublicKey,
    /// Which of a key's addresses counts.
    #[serde(flatten)]
    pub derivation: Derivation,
    /// Whether only the first image of each point is tried, whose key is seed + offset.
    pub plain_offsets: bool,
}
