//! Keystore v3, the Web3 Secret Storage Definition: a key encrypted with a password.

use ctr::cipher::{KeyIvInit, StreamCipher};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use zeroize::Zeroizing;

use super::password::{self, Password};
use super::secret::PrivateKey;
use crate::workloads::vanity::ethereum::{keccak, random_bytes};
use crate::{Context, Error, Result};

const CIPHER: &str = "aes-128-ctr";

/// The standard's cost, which geth uses too: 256 MiB and about a second.
const SCRYPT_N: u64 = 1 << 18;
const SCRYPT_R: u32 = 8;

/// scrypt takes n r times this many bytes.
const SCRYPT_BLOCK: usize = 128;

/// Limits on a file that is read, well above what any wallet writes: scrypt's n r (1 GiB), its
/// n r p (16 times the standard's time), and PBKDF2's rounds.
const MOST_BLOCKS: u128 = 1 << 23;
const MOST_WORK: u128 = 1 << 25;
const MOST_ROUNDS: u32 = 1 << 25;

/// The `crypto` member of a keystore.
#[derive(Serialize, Deserialize)]
pub struct Crypto {
    cipher: String,
    cipherparams: CipherParameters,
    /// Early versions of geth left out a key's leading zero bytes.
    #[serde(with = "hex")]
    ciphertext: Vec<u8>,
    #[serde(flatten)]
    kdf: Kdf,
    #[serde(with = "hex")]
    mac: [u8; 32],
}

#[derive(Serialize, Deserialize)]
struct CipherParameters {
    #[serde(with = "hex")]
    iv: [u8; 16],
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kdf", content = "kdfparams", rename_all = "lowercase")]
enum Kdf {
    Scrypt {
        dklen: u32,
        n: u64,
        r: u32,
        p: u32,
        #[serde(with = "hex")]
        salt: Vec<u8>,
    },
    Pbkdf2 {
        dklen: u32,
        c: u32,
        prf: String,
        #[serde(with = "hex")]
        salt: Vec<u8>,
    },
}

/// The AES key, then the key of the MAC.
struct Derived(Zeroizing<[[u8; 16]; 2]>);

impl Kdf {
    /// A longer `dklen` only adds bytes that nothing uses.
    fn derive(&self, password: &str) -> Result<Derived> {
        let mut derived = Zeroizing::new([[0; 16]; 2]);
        let (password, output) = (password.as_bytes(), derived.as_flattened_mut());
        match self {
            &Self::Scrypt { dklen: 32.., n, r, p, ref salt } if n.is_power_of_two() => {
                let blocks = u128::from(n.max(p.into())) * u128::from(r);
                if blocks > MOST_BLOCKS || blocks * u128::from(p) > MOST_WORK {
                    return Err(Error::bad_input(
                        "its scrypt cost is past the limit of 1 GiB and n r p = 2^25",
                    ));
                }
                check_memory(blocks as usize * SCRYPT_BLOCK)?;
                let parameters =
                    scrypt::Params::new(n.ilog2() as u8, r, p).refuse("its scrypt cost")?;
                scrypt::scrypt(password, salt, &parameters, output).context("scrypt failed")?;
            }
            Self::Pbkdf2 { dklen: 32.., c: rounds @ 1..=MOST_ROUNDS, prf, salt }
                if prf == "hmac-sha256" =>
            {
                pbkdf2::pbkdf2_hmac::<sha2::Sha256>(password, salt, *rounds, output);
            }
            _ => {
                return Err(Error::bad_input(
                    "its kdfparams are not the standard's, or ask for over 2^25 rounds",
                ));
            }
        }
        Ok(Derived(derived))
    }
}

impl Derived {
    fn apply_cipher(&self, iv: &[u8; 16], bytes: &mut [u8]) {
        ctr::Ctr128BE::<aes::Aes128>::new((&self.0[0]).into(), iv.into()).apply_keystream(bytes);
    }

    fn mac(&self, ciphertext: &[u8]) -> [u8; 32] {
        keccak(&[&self.0[1], ciphertext]).0
    }
}

/// Fails with a message where scrypt's own allocation would abort the process.
fn check_memory(bytes: usize) -> Result<()> {
    let mut trial = Vec::<u8>::new();
    let reserved = trial.try_reserve_exact(bytes);
    // An allocation that nothing uses may be optimised away.
    std::hint::black_box(&trial);
    reserved.context(format_args!("a keystore needs {} MiB of free memory", bytes >> 20))
}

/// Encrypts one key. All that is slow or can fail is done when it is made, so that can be before
/// the search for the key.
pub struct Encryptor {
    kdf: Kdf,
    derived: Derived,
    iv: [u8; 16],
    id: [u8; 16],
}

impl Encryptor {
    /// Derives the cipher's key from the password and a new salt.
    pub fn new(password: &str) -> Result<Self> {
        let salt = random_bytes::<32>()?.into();
        let kdf = Kdf::Scrypt { dklen: 32, n: SCRYPT_N, r: SCRYPT_R, p: 1, salt };
        Ok(Self { derived: kdf.derive(password)?, kdf, iv: random_bytes()?, id: random_bytes()? })
    }

    /// The `id` and `crypto` members of the key's keystore.
    pub fn encrypt(self, key: &PrivateKey) -> Value {
        let Self { kdf, derived, iv, id } = self;
        let mut bytes = key.bytes();
        derived.apply_cipher(&iv, &mut bytes);
        let (cipherparams, ciphertext, mac) =
            (CipherParameters { iv }, bytes.to_vec(), derived.mac(&bytes));
        json!({
            "id": uuid::Builder::from_random_bytes(id).into_uuid().to_string(),
            "crypto": Crypto { cipher: CIPHER.into(), cipherparams, ciphertext, kdf, mac },
        })
    }
}

impl Crypto {
    /// Reads the member, or says what about it quern cannot handle. It holds no secret.
    pub fn parse(member: &Value) -> Result<Self> {
        if member["cipher"].is_string() && member["cipher"] != CIPHER {
            return Err(Error::bad_input(format_args!(
                "its cipher is {}, and quern reads only {CIPHER}; `geth account update` converts it",
                member["cipher"]
            )));
        }
        Self::deserialize(member).refuse("it is no keystore v3")
    }

    /// The key inside, and the password that fitted: the one given, or its normalized form.
    pub fn decrypt(&self, given: Password) -> Result<(PrivateKey, Password)> {
        let normalized = Some(password::normalized(&given)).filter(|it| *it != given);
        for password in [given].into_iter().chain(normalized) {
            let derived = self.kdf.derive(&password)?;
            if derived.mac(&self.ciphertext) == self.mac {
                let key = self.key(&derived).ok_or(Error::bad_input("it holds no valid key"))?;
                return Ok((key, password));
            }
        }
        Err(Error::bad_input("the password is wrong, or the keystore is damaged"))
    }

    fn key(&self, derived: &Derived) -> Option<PrivateKey> {
        let mut bytes = Zeroizing::new([0; 32]);
        let stored = &mut bytes[32usize.checked_sub(self.ciphertext.len())?..];
        stored.copy_from_slice(&self.ciphertext);
        derived.apply_cipher(&self.cipherparams.iv, stored);
        PrivateKey::from_bytes(&bytes)
    }
}
