//! Key files: quern's own JSON, keystore v3, and for reading plain hex too.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use zeroize::{Zeroize, Zeroizing};

use super::keystore::{Crypto, Encryptor};
use super::password::{self, Password};
use super::secret::PrivateKey;
use super::wif;
use crate::session::Session;
use crate::store::files;
use crate::workloads::vanity::any_address::AnyAddress;
use crate::workloads::vanity::bitcoin::AddressType;
use crate::workloads::vanity::ethereum::Address;
use crate::workloads::vanity::target::{Derivation, PublicKey};
use crate::workloads::vanity::{results, text};
use crate::{Context, Error, Result};

/// The `version` of quern's unencrypted key file, and of a keystore.
const PLAIN_VERSION: u64 = 1;
const KEYSTORE_VERSION: u64 = 3;

/// What a key is for. Its file says so in the clear.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It controls an address. A file that says nothing holds an Ethereum account's key.
    Wallet(Derivation),
    /// The seed of a search on other machines.
    Seed {
        /// The address of the one key that it has given.
        used_for: Option<AnyAddress>,
    },
}

/// The contents of a key file.
pub struct KeyFile {
    pub key: PrivateKey,
    pub role: Role,
}

/// The members that quern reads.
#[derive(Deserialize)]
struct Members {
    version: Option<Value>,
    #[serde(alias = "bitcoin_address")]
    address: Option<String>,
    address_type: Option<AddressType>,
    private_key: Option<String>,
    #[serde(alias = "Crypto")]
    crypto: Option<Value>,
    nonce: Option<u64>,
    #[serde(default)]
    seed: bool,
    used_for: Option<AnyAddress>,
}

impl KeyFile {
    /// The way to the key's address. A seed is known by its Ethereum account.
    pub fn derivation(&self) -> Derivation {
        match self.role {
            Role::Wallet(derivation) => derivation,
            Role::Seed { .. } => Derivation::Account,
        }
    }

    /// The address that the key controls.
    pub fn address(&self) -> AnyAddress {
        self.derivation().own_address(self.key.public_key())
    }

    /// The file's name without `.json`.
    pub fn stem(&self) -> String {
        match self.role {
            Role::Seed { .. } => seed_stem(self.key.address()),
            Role::Wallet(_) => self.address().to_string(),
        }
    }

    /// The members that give the key away, in each form that its chain's wallets import. The
    /// caller must [`wipe`] them.
    pub fn secret_members(&self) -> Value {
        let mut members = json!({ "private_key": *self.key.hex() });
        if let Some(kind) = self.derivation().address_type() {
            members["wif"] = wif::wif(&self.key).as_str().into();
            members["descriptor"] = wif::descriptor(&self.key, kind).as_str().into();
        }
        members
    }

    /// The file's text, which is a keystore if there is an encryptor.
    pub fn encode(&self, encryptor: Option<Encryptor>) -> Zeroizing<Vec<u8>> {
        let mut public = public_members(self.key.public_key(), self.derivation());
        if let Role::Seed { used_for } = self.role {
            public = results::join([public, json!({ "seed": true, "used_for": used_for })]);
        }
        let mut file = match encryptor {
            Some(encryptor) => {
                // Ethereum's wallets take `address` for the account, in bare hex.
                let address = match self.address() {
                    AnyAddress::Ethereum(account) => json!({ "address": hex::encode(account.0) }),
                    other => json!({ "bitcoin_address": other }),
                };
                (public["address"], public["public_key"]) = (Value::Null, Value::Null);
                let version = json!({ "version": KEYSTORE_VERSION });
                results::join([version, address, public, encryptor.encrypt(&self.key)])
            }
            None => {
                results::join([json!({ "version": PLAIN_VERSION }), public, self.secret_members()])
            }
        };
        // With room for the whole text, so that growing leaves no copy behind.
        let mut text = Zeroizing::new(Vec::with_capacity(4096));
        serde_json::to_writer_pretty(&mut *text, &file).expect("JSON can be written to memory");
        text.push(b'\n');
        wipe(&mut file);
        text
    }

    /// Takes the place of the file at `path`, in one step.
    pub fn replace(&self, path: &Path, password: Option<&Password>) -> Result<()> {
        let encryptor = password.map(|password| Encryptor::new(password)).transpose()?;
        files::replace(path, &self.encode(encryptor))
    }

    /// Reads the file that a user names. A keystore's password is in `password_file`, or is asked
    /// for, and is returned too.
    pub fn open(
        session: &Session,
        path: &Path,
        password_file: Option<&Path>,
    ) -> Result<(Self, Option<Password>)> {
        let ask = || session.console.ask_secret(&format!("Password for {}: ", path.display()));
        Self::read(path, || password_file.map_or_else(ask, password::read))
    }

    /// Reads a file. For a keystore it calls `password`, and returns the form of it that fitted.
    pub fn read(
        path: &Path,
        password: impl FnOnce() -> Result<Password>,
    ) -> Result<(Self, Option<Password>)> {
        refuse_key_as_name(path)?;
        let text = password::read_secret(path)?;
        Self::parse(&text, password).map_err(|error| error.within(path.display()))
    }

    /// Whether a file is a keystore.
    pub fn is_encrypted(path: &Path) -> bool {
        let mut is_asked = false;
        let _ = Self::read(path, || {
            is_asked = true;
            Err(Error::bad_input("no password is given"))
        });
        is_asked
    }

    fn parse(
        text: &str,
        password: impl FnOnce() -> Result<Password>,
    ) -> Result<(Self, Option<Password>)> {
        if !text.trim_start().starts_with('{') {
            let key = PrivateKey::from_hex(text)
                .refuse("it is neither a JSON key file nor a key in plain hex")?;
            return Ok((Self { key, role: Role::Wallet(Derivation::Account) }, None));
        }
        // The parser's own message could quote the key.
        let file: Members = serde_json::from_str(text).map_err(|cause| {
            let line = cause.line();
            Error::bad_input(format_args!("it is no key file or keystore v3; see line {line}"))
        })?;
        let version = file.version.map(|version| version.as_u64().unwrap_or(0));
        let crypto = file.crypto.as_ref().map(Crypto::parse).transpose()?;
        let (key, password) = match (version, crypto, file.private_key.map(Zeroizing::new)) {
            (Some(KEYSTORE_VERSION), Some(crypto), _) => {
                let (key, password) = crypto.decrypt(password()?)?;
                (key, Some(password))
            }
            (None | Some(PLAIN_VERSION), None, Some(digits)) => {
                (PrivateKey::from_hex(&digits).map_err(Error::bad_input)?, None)
            }
            (_, None, None) => {
                return Err(Error::bad_input("it holds no key; a result names its key_file"));
            }
            _ => {
                return Err(Error::bad_input(
                    "it is no key file or keystore of a version that this quern reads",
                ));
            }
        };
        let role = match file.seed {
            true => Role::Seed { used_for: file.used_for },
            false => Role::Wallet(Derivation::new(file.address_type, file.nonce)),
        };
        let read = Self { key, role };
        // Other programs write an account in any case, so EIP-55 is not asked of it.
        let parse = |it: &str| it.parse().or_else(|_| it.to_lowercase().parse::<AnyAddress>()).ok();
        if file.address.as_deref().and_then(parse).is_some_and(|stated| stated != read.address()) {
            return Err(Error::bad_input(
                "it is damaged: its key does not give the address that it states",
            ));
        }
        Ok((read, password))
    }
}

/// What anyone may know of a key: its address, what that is derived with, and its public key as
/// its chain writes it.
pub fn public_members(key: PublicKey, derivation: Derivation) -> Value {
    let contract = derivation.nonce().map(|_| derivation.address(key));
    let public_key = match derivation {
        Derivation::Bitcoin(_) => hex::encode(key.compressed()),
        Derivation::Account | Derivation::Contract(_) => key.to_string(),
    };
    results::join([
        json!({ "address": derivation.own_address(key), "contract": contract }),
        json!(derivation),
        json!({ "public_key": public_key }),
    ])
}

/// The name of a seed's file, without `.json`.
pub fn seed_stem(address: Address) -> String {
    format!("seed-{address}")
}

/// Wipes an object's strings, which may be secrets.
pub fn wipe(object: &mut Value) {
    for member in object.as_object_mut().into_iter().flat_map(|members| members.values_mut()) {
        if let Value::String(text) = member {
            text.zeroize();
        }
    }
}

/// Fails, without repeating it, if a file's name is a private key that was typed in its place.
pub fn refuse_key_as_name(path: &Path) -> Result<()> {
    match text::bytes::<32>(&path.to_string_lossy()).is_ok() && !path.exists() {
        true => Err(Error::bad_input("give the name of a file, never the key itself")),
        false => Ok(()),
    }
}
