//! A Safe wallet of version 1.4.1: its settings, and the calls that create it.

use ruint::aliases::U256;
use ruint::uint;
use serde::{Deserialize, Serialize};

use crate::workloads::vanity::abi::{self, AbiValue};
use crate::workloads::vanity::ethereum::{Address, Bytes, Word, keccak};
use crate::{Error, Result};

/// The code that a Safe's proxy forwards its calls to.
#[derive(Clone, Copy)]
pub struct Singleton {
    /// Its name for `--singleton`.
    pub name: &'static str,
    pub address: Address,
    /// The hash of the factory's `proxyCreationCode()` with this address after it.
    pub init_code_hash: Word,
}

pub const SAFE: Singleton = Singleton {
    name: "safe",
    address: Address::from_number(uint!(0x41675c099f32341bf84bfc5382af534df5c7461a_U160)),
    init_code_hash: Word(
        uint!(0x76733d705f71b79841c0ee960a0ca880f779cde7ef446c989e6d23efc0a4adfb_U256)
            .to_be_bytes(),
    ),
};

/// It also emits the events that Safe's services need on every chain but Ethereum's own.
pub const SAFE_L2: Singleton = Singleton {
    name: "safe-l2",
    address: Address::from_number(uint!(0x29fcb43b46531bca003ddc8fcb67ffe91900c762_U160)),
    init_code_hash: Word(
        uint!(0xe298282cefe913ab5d282047161268a8222e4bd4ed106300c547894bbefd31ee_U256)
            .to_be_bytes(),
    ),
};

/// Safe's CompatibilityFallbackHandler.
pub const FALLBACK_HANDLER: Address =
    Address::from_number(uint!(0xfd0732dc9e303f09fcef3a7388ad10a83459ec99_U160));

/// SafeToL2Setup, which switches a new Safe to another singleton on every chain but Ethereum's own.
const TO_L2_SETUP: Address =
    Address::from_number(uint!(0xbd89a1ce4dde368ffab0ec35506eece0b1ffdc54_U160));

/// All that a Safe's address depends on, besides the factory and the salt nonce.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Safe {
    /// The code that it runs.
    pub singleton: Address,
    /// The only chain on which it can be created, if any.
    pub chain_id: Option<u64>,
    /// Their order changes the address.
    pub owners: Vec<Address>,
    /// How many owners must sign.
    pub threshold: u64,
    /// A contract that `setup` delegates a call to; zero for none.
    pub to: Address,
    /// That call.
    pub data: Bytes,
    /// It gets the calls that the singleton has no function for.
    pub fallback_handler: Address,
    /// The token that `payment` is in; zero for ether.
    pub payment_token: Address,
    /// What the Safe pays for its own creation.
    pub payment: Word,
    /// Who gets that; zero for the sender of the transaction.
    pub payment_receiver: Address,
}

/// The `to` and `data` with which a Safe has one address, and the right singleton, on all chains.
pub fn switch_to_l2() -> (Address, Bytes) {
    (TO_L2_SETUP, abi::call("setupToL2(address)", &[SAFE_L2.address.into()]))
}

impl Safe {
    /// The call of `setup`, which the factory makes on the new Safe.
    pub fn initializer(&self) -> Bytes {
        abi::call(
            "setup(address[],uint256,address,bytes,address,address,uint256,address)",
            &[
                AbiValue::Addresses(&self.owners),
                AbiValue::Word(U256::from(self.threshold).into()),
                self.to.into(),
                AbiValue::Bytes(&self.data.0),
                self.fallback_handler.into(),
                self.payment_token.into(),
                AbiValue::Word(self.payment),
                self.payment_receiver.into(),
            ],
        )
    }

    /// What the factory hashes before the salt nonce, and after it.
    pub fn around_salt(&self) -> [Vec<u8>; 2] {
        let chain_id = self.chain_id.map(|id| U256::from(id).to_be_bytes::<32>());
        [keccak(&[&self.initializer().0]).0.into(), chain_id.into_iter().flatten().collect()]
    }

    /// The call to the factory that creates the Safe.
    pub fn calldata(&self, salt_nonce: Word) -> Bytes {
        let function = match self.chain_id {
            Some(_) => "createChainSpecificProxyWithNonce(address,bytes,uint256)",
            None => "createProxyWithNonce(address,bytes,uint256)",
        };
        let initializer = self.initializer();
        abi::call(
            function,
            &[self.singleton.into(), AbiValue::Bytes(&initializer.0), AbiValue::Word(salt_nonce)],
        )
    }

    /// Refuses settings for which `setup` reverts: funds sent to such an address would be lost.
    pub fn check(&self) -> Result<()> {
        let refuse = |key, refusal: &str| Err(Error::bad_input(refusal).about(key));
        let mut sorted = self.owners.clone();
        sorted.sort_unstable();
        if let Some([owner, _]) = sorted.array_windows().find(|[first, second]| first == second) {
            return refuse("owners", &format!("--owners has {owner} twice"));
        }
        // Safe marks the ends of its list of owners with the address 1.
        if let Some(owner) = sorted.first().filter(|owner| owner.number().bit_len() <= 1) {
            return refuse("owners", &format!("{owner} cannot own a Safe"));
        }
        if !(1..=sorted.len() as u64).contains(&self.threshold) {
            let refusal =
                format!("--threshold must be from 1 to {}, the number of owners", sorted.len());
            return refuse("threshold", &refusal);
        }
        if self.to == Address::ZERO && !self.data.0.is_empty() {
            return refuse("setup-data", "--setup-data needs the contract to call, as --setup-to");
        }
        Ok(())
    }
}
