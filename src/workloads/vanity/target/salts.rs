//! The contract that a factory deploys for a salt.

use ruint::aliases::{U160, U256};
use ruint::uint;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::factories::{CREATEX, Factory, Protection};
use super::safe::Safe;
use crate::workloads::vanity::ethereum::{Address, Word, keccak};
use crate::{Error, Result};

/// The hash of 67363d3d37363d34f03d5260086018f3, the proxy of Solady's and CreateX's CREATE3.
const PROXY_HASH: Word = Word(
    uint!(0x21c35dbe1b344a2488cf3321d6ce542f8e9f305544ff09e4993a62319a497c1f_U256).to_be_bytes(),
);

/// A salt is 20 bytes for the caller and 12 more. CreateX takes the first of those as a flag.
const BITS_AFTER_CALLER: usize = 256 - U160::BITS;
const BITS_AFTER_FLAG: usize = BITS_AFTER_CALLER - 8;

/// What a factory hashes a salt with, to get the guarded salt that it passes to CREATE2.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Guard {
    /// It does not hash the salt. If there is a caller, the salt begins with it.
    None,
    /// The caller's 20 bytes.
    #[serde(rename = "hashed_caller")]
    PackedCaller,
    /// The caller, padded to 32 bytes.
    PaddedCaller,
    /// The caller and the chain's id, as far as the salt's first 21 bytes ask for them.
    CreateX {
        /// The chain that the address is tied to.
        chain_id: Option<u64>,
    },
    /// The settings of a Safe.
    Safe(Box<Safe>),
}

/// Contracts made with CREATE2 or CREATE3.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SaltTarget {
    /// The factory.
    pub deployer: Address,
    /// The hash of the init code for CREATE2; CREATE3 needs none.
    pub init_code_hash: Option<Word>,
    /// Who will call the factory.
    pub caller: Option<Address>,
    /// What the factory hashes the salt with.
    pub guard: Guard,
}

impl SaltTarget {
    /// The contract that a salt gives.
    pub fn address(&self, salt: Word) -> Address {
        let created =
            self.deployer.create2(self.guarded(salt).unwrap_or(salt), self.created_code_hash());
        self.proxy_nonce().map_or(created, |nonce| created.create(nonce))
    }

    /// The hash of the init code that CREATE2 itself runs.
    pub fn created_code_hash(&self) -> Word {
        self.init_code_hash.unwrap_or(PROXY_HASH)
    }

    /// The nonce at which CREATE3's proxy creates the contract.
    pub fn proxy_nonce(&self) -> Option<u64> {
        self.init_code_hash.is_none().then_some(1)
    }

    /// The salt that CREATE2 gets, if it is not the user's.
    pub fn guarded(&self, salt: Word) -> Option<Word> {
        self.around_salt().map(|[before, after]| keccak(&[&before, &salt.0, &after]))
    }

    /// What the factory hashes before the salt and after it, if it hashes it.
    pub fn around_salt(&self) -> Option<[Vec<u8>; 2]> {
        let before = match &self.guard {
            Guard::None => return None,
            Guard::PackedCaller => self.caller?.0.to_vec(),
            Guard::PaddedCaller => self.caller?.padded().0.to_vec(),
            Guard::CreateX { chain_id } => {
                let words =
                    [self.caller.map(Address::padded), chain_id.map(|id| U256::from(id).into())];
                words.into_iter().flatten().flat_map(|word| word.0).collect()
            }
            Guard::Safe(safe) => return Some(safe.around_salt()),
        };
        Some([before, Vec::new()])
    }

    /// The members of a salt's result. Those that do not apply are null.
    pub(super) fn describe(&self, salt: Word) -> Value {
        if let Guard::Safe(safe) = &self.guard {
            return json!({
                "salt_nonce": salt.number().to_string(),
                "factory": self.deployer,
                "singleton": safe.singleton,
                "chain_id": safe.chain_id,
                "init_code_hash": self.init_code_hash,
                "initializer": safe.initializer(),
                "calldata": safe.calldata(salt),
            });
        }
        let mut members = json!({
            "salt": salt,
            "guarded_salt": self.guarded(salt),
            "deployer": self.deployer,
            "init_code_hash": self.init_code_hash,
            "caller": self.caller,
        });
        match self.guard {
            Guard::None | Guard::Safe(_) => {}
            Guard::PackedCaller => members["hash_caller"] = true.into(),
            Guard::PaddedCaller => members["salt_rule"] = "padded-caller".into(),
            Guard::CreateX { chain_id } => {
                members["createx"] = true.into();
                members["chain_id"] = chain_id.into();
            }
        }
        members
    }

    /// What the user should know of who can use salts from `start` on.
    pub fn caution(&self, start: U256) -> Option<&'static str> {
        let protection = Factory::at(self.deployer).map(|factory| factory.protection);
        let caller = self.caller.filter(|&caller| caller != Address::ZERO);
        Some(match (&self.guard, caller, protection) {
            (Guard::None, Some(_), Some(Protection::InitCode)) => {
                "this factory does not check its caller: anyone may deploy this init code with the salt"
            }
            (Guard::None, Some(_), None) => {
                "the salt begins with the caller, which protects the address only where the factory \
                 checks it; if the factory hashes the caller, say how with --salt-rule"
            }
            (Guard::CreateX { .. }, None, _) if start.bit_len() > BITS_AFTER_CALLER => {
                "if the salt's first 20 bytes are the sender's, CreateX gives another address; say so with --caller"
            }
            (_, None, _) if self.init_code_hash.is_none() => {
                "anyone who sees the salt can put their own code at its address"
            }
            (_, None, Some(Protection::Caller)) => {
                "anyone who sees the salt can deploy this init code first"
            }
            _ => return None,
        })
    }

    /// How many of a salt's low bits the search may change.
    pub(super) fn free_bits(&self) -> usize {
        match (&self.guard, self.caller) {
            (Guard::CreateX { .. }, _) => BITS_AFTER_FLAG,
            (Guard::None, Some(_)) => BITS_AFTER_CALLER,
            _ => 256,
        }
    }

    /// The salt with those bits zero.
    pub(super) fn prefix(&self) -> U256 {
        let caller = self.caller.unwrap_or_default().padded().number() << BITS_AFTER_CALLER;
        match self.guard {
            Guard::None => caller,
            Guard::CreateX { chain_id } => {
                caller | U256::from(chain_id.is_some()) << BITS_AFTER_FLAG
            }
            _ => U256::ZERO,
        }
    }

    pub(super) fn room_after(&self, start: U256) -> Result<U256> {
        self.check()?;
        let free = U256::MAX >> (256 - self.free_bits());
        // CreateX reads no flag after 20 bytes that are neither zero nor the caller.
        let is_unguarded = self.guard == Guard::CreateX { chain_id: None }
            && self.caller.is_none()
            && start.bit_len() > BITS_AFTER_CALLER;
        if start & !free != self.prefix() && !is_unguarded {
            let prefix = hex::encode(&Word::from(self.prefix()).0[..32 - self.free_bits() / 8]);
            return Err(Error::bad_input(format_args!(
                "with these options a salt must begin with 0x{prefix}, or the factory would revert or \
                 give another address; change --start, --caller or --chain-id"
            )).about("start"));
        }
        Ok(!start & free)
    }

    /// Refuses parts that contradict each other. Whether they suit a known factory is a matter for
    /// the flags, so that a stored job keeps its meaning when the table of factories grows.
    fn check(&self) -> Result<()> {
        let refuse = |key, refusal: &str| Err(Error::bad_input(refusal).about(key));
        match (&self.guard, self.caller) {
            (Guard::Safe(safe), _) => safe.check(),
            (Guard::None, _) => Ok(()),
            (Guard::CreateX { .. }, _) if self.deployer != CREATEX => {
                refuse("deployer", &format!("CreateX is at {CREATEX}; leave out --deployer"))
            }
            (Guard::PackedCaller | Guard::PaddedCaller, None) => refuse(
                "deployer",
                "the factory hashes its caller into the salt, so it needs --caller",
            ),
            (_, Some(Address::ZERO)) => {
                refuse("caller", "nobody can call from the zero address; give the real --caller")
            }
            _ => Ok(()),
        }
    }
}
