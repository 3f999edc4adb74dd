//! A target as devices compute it: a chain of one-block hashes, each with a gap for the one before.

use super::bitcoin::AddressType;
use super::ethereum::Address;
use super::target::Target;

/// A message of at most 96 bytes, followed by Keccak's first padding byte.
#[derive(Clone, Copy)]
pub struct Message {
    bytes: [u8; 8 * Self::LANES],
    /// The message's length.
    pub length: usize,
    /// Where the part that changes begins.
    pub gap: usize,
}

impl Message {
    /// How many of Keccak's lanes of 8 bytes the longest message and that byte take.
    pub const LANES: usize = 13;

    fn new(message: &[u8], gap: usize) -> Self {
        let mut bytes = [0; _];
        bytes[..message.len()].copy_from_slice(message);
        bytes[message.len()] = 1;
        Self { bytes, length: message.len(), gap }
    }

    /// The lanes, with `filling` in the gap.
    #[inline]
    pub fn lanes(&self, filling: &[u8]) -> [u64; Self::LANES] {
        let mut bytes = self.bytes;
        bytes[self.gap..][..filling.len()].copy_from_slice(filling);
        bytemuck::cast::<_, [u64; Self::LANES]>(bytes).map(u64::from_le)
    }
}

/// The hashes from a point or a salt to an address.
pub struct HashChain {
    /// The message whose gap takes the salt. A target of keys has none, and hashes a point first.
    pub salted: Option<Message>,
    /// A CREATE2, whose salt is the whole hash before it.
    pub create2: Option<Message>,
    /// A CREATE, whose sender is the address from the hash before it.
    pub create: Option<Message>,
    /// For Bitcoin, how often RIPEMD-160 of SHA-256 takes Keccak's place: once for the public key,
    /// and for P2SH again for the script.
    pub hash160s: u64,
}

impl HashChain {
    pub fn new(target: &Target) -> Self {
        let create = |nonce| Message::new(&Address::default().creation(nonce), 2);
        match target {
            Target::Keys(keys) => {
                let hash160s = match keys.derivation.address_type() {
                    None => 0,
                    Some(AddressType::P2pkh | AddressType::P2wpkh) => 1,
                    Some(AddressType::P2shP2wpkh) => 2,
                };
                let create = keys.derivation.nonce().map(create);
                Self { salted: None, create2: None, create, hash160s }
            }
            Target::Salts(salts) => {
                let message =
                    [&[0xff][..], &salts.deployer.0, &[0; 32], &salts.created_code_hash().0];
                let create2 = Message::new(&message.concat(), 21);
                let guard = salts.around_salt().map(|[before, after]| {
                    Message::new(&[&before[..], &[0; 32], &after].concat(), before.len())
                });
                Self {
                    salted: guard.or(Some(create2)),
                    create2: guard.and(Some(create2)),
                    create: salts.proxy_nonce().map(create),
                    hash160s: 0,
                }
            }
        }
    }

    /// The chain's form, as macros of kernels/vanity/parameters.h.
    pub fn defines(&self) -> Vec<(&'static str, u64)> {
        let salt = self
            .salted
            .iter()
            .flat_map(|it| [("SALT_AT", it.gap as u64), ("SALT_END", it.length as u64)]);
        salt.chain([
            ("GUARDED", self.create2.is_some().into()),
            ("CREATES", self.create.is_some().into()),
            ("HASH160S", self.hash160s),
        ])
        .collect()
    }
}

/// Lanes 1 to 3 of a digest that ends in the address.
pub fn digest_lanes(address: Address) -> [u64; 3] {
    let [_, lanes @ ..] = bytemuck::cast::<_, [u64; 4]>(address.padded().0).map(u64::from_le);
    lanes
}
