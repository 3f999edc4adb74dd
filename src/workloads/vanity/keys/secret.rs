//! Private keys. They have no `Debug` or `Display`, and are wiped when dropped.

use k256::{FieldBytes, SecretKey};
use ruint::aliases::U256;
use zeroize::Zeroizing;

use crate::Result;
use crate::workloads::vanity::ethereum::{Address, fill_randomly};
use crate::workloads::vanity::target::{Image, PublicKey, scalar};
use crate::workloads::vanity::text;

/// A key of secp256k1.
#[derive(Clone)]
pub struct PrivateKey(SecretKey);

impl PrivateKey {
    /// A key from the operating system's randomness.
    pub fn draw() -> Result<Self> {
        let mut bytes = Zeroizing::new([0; 32]);
        loop {
            fill_randomly(&mut *bytes)?;
            if let Some(key) = Self::from_bytes(&bytes) {
                return Ok(key);
            }
        }
    }

    /// `None` for zero, and from the order of the curve up.
    pub fn from_bytes(bytes: &[u8; 32]) -> Option<Self> {
        forbid_core_dumps();
        SecretKey::from_slice(bytes).ok().map(Self)
    }

    /// Reads 64 hex digits. No message repeats any of them.
    pub fn from_hex(digits: &str) -> Result<Self, &'static str> {
        let mut bytes = Zeroizing::new([0; 32]);
        hex::decode_to_slice(text::bare(digits), &mut *bytes)
            .map_err(|_| "a private key has exactly 64 hex digits")?;
        Self::from_bytes(&bytes)
            .ok_or("a private key lies above zero and below the order of the curve")
    }

    /// All 32 bytes.
    pub fn bytes(&self) -> Zeroizing<FieldBytes> {
        Zeroizing::new(self.0.to_bytes())
    }

    /// `0x` and 64 lower-case digits.
    pub fn hex(&self) -> Zeroizing<String> {
        let mut text = Zeroizing::new(String::with_capacity(66));
        text.push_str("0x");
        text.push_str(&Zeroizing::new(hex::encode(&self.bytes()[..])));
        text
    }

    /// The half that may be shared.
    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.0.public_key())
    }

    /// Its account.
    pub fn address(&self) -> Address {
        self.public_key().address()
    }

    /// The key of an image at an offset from this seed, unless the offset cancels the seed.
    pub fn at_offset(&self, offset: U256, image: Image) -> Option<Self> {
        let seed = Zeroizing::new(self.0.to_nonzero_scalar());
        let sum = Zeroizing::new(**seed + scalar(offset));
        let key = Zeroizing::new(*sum * image.factor());
        SecretKey::from_bytes(&Zeroizing::new(key.to_bytes())).ok().map(Self)
    }
}

/// A crash, in a driver for one, would otherwise write the process's keys to the disk.
fn forbid_core_dumps() {
    #[cfg(unix)]
    // SAFETY: the call only reads its argument. Lowering a limit cannot fail.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
}
