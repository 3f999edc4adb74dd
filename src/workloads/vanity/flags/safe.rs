//! The flags that describe a Safe.

use clap::Args;
use ruint::aliases::U256;

use crate::workloads::vanity::ethereum::{Address, Bytes, Word, keccak};
use crate::workloads::vanity::init_code::CreationCode;
use crate::workloads::vanity::target::factories::SAFE_FACTORY;
use crate::workloads::vanity::target::safe::{
    FALLBACK_HANDLER, SAFE, SAFE_L2, Safe, Singleton, switch_to_l2,
};
use crate::workloads::vanity::target::{Guard, SaltTarget};
use crate::workloads::vanity::text;
use crate::{Error, Result};

const SINGLETONS: [Singleton; 2] = [SAFE, SAFE_L2];

#[derive(Args, Default, PartialEq, Eq)]
#[command(about = None, long_about = None, next_help_heading = "Safe")]
pub struct SafeFlags {
    /// The owners, with commas; their order changes the address
    #[arg(long, value_name = "ADDR", value_delimiter = ',')]
    owners: Vec<Address>,

    /// How many owners must sign; needed if there are several
    #[arg(long, value_name = "N")]
    threshold: Option<u64>,

    /// safe, safe-l2 or an address [default: safe, which switches to safe-l2 on other chains than Ethereum]
    #[arg(long, value_parser = singleton)]
    singleton: Option<Address>,

    /// A contract that the Safe's setup calls in place of that switch, or none
    #[arg(long, value_name = "ADDR", value_parser = address_or_none)]
    setup_to: Option<Address>,

    /// The data of that call
    #[arg(long, value_name = "HEX", requires = "setup_to")]
    setup_data: Option<Bytes>,

    /// An address, or none [default: Safe's CompatibilityFallbackHandler]
    #[arg(long, value_name = "ADDR", value_parser = address_or_none)]
    fallback_handler: Option<Address>,

    /// What the Safe pays for its own creation, in wei or the token's least unit [default: 0]
    #[arg(long, value_name = "N", value_parser = text::number)]
    payment: Option<U256>,

    /// The token that it pays in [default: ether]
    #[arg(long, value_name = "ADDR")]
    payment_token: Option<Address>,

    /// Whom it pays [default: the transaction's sender]
    #[arg(long, value_name = "ADDR")]
    payment_receiver: Option<Address>,
}

impl SafeFlags {
    /// `proxy` is the factory's `proxyCreationCode()`, if the user gave it.
    pub fn resolve(
        &self,
        factory: Address,
        proxy: Option<&CreationCode>,
        chain_id: Option<u64>,
    ) -> Result<SaltTarget> {
        let threshold = match (self.threshold, self.owners.len()) {
            (_, 0) => return Err(Error::bad_input("a Safe needs --owners")),
            (None, 2..) => {
                return Err(
                    Error::bad_input("say with --threshold how many must sign").about("owners")
                );
            }
            (threshold, _) => threshold.unwrap_or(1),
        };
        let (to, data) = match (self.setup_to, self.singleton) {
            (Some(to), _) => (to, self.setup_data.clone().unwrap_or_default()),
            (None, None) => switch_to_l2(),
            // The switch would replace the singleton that was asked for.
            (None, Some(_)) => Default::default(),
        };
        let safe = Safe {
            singleton: self.singleton.unwrap_or(SAFE.address),
            chain_id,
            owners: self.owners.clone(),
            threshold,
            to,
            data,
            fallback_handler: self.fallback_handler.unwrap_or(FALLBACK_HANDLER),
            payment_token: self.payment_token.unwrap_or_default(),
            payment: self.payment.unwrap_or_default().into(),
            payment_receiver: self.payment_receiver.unwrap_or_default(),
        };
        Ok(SaltTarget {
            deployer: factory,
            init_code_hash: Some(init_code_hash(factory, proxy, safe.singleton)?),
            caller: None,
            guard: Guard::Safe(Box::new(safe)),
        })
    }
}

fn init_code_hash(
    factory: Address,
    proxy: Option<&CreationCode>,
    singleton: Address,
) -> Result<Word> {
    let Some(proxy) = proxy else {
        let known = SINGLETONS.iter().find(|it| it.address == singleton && factory == SAFE_FACTORY);
        return known.map(|it| it.init_code_hash).ok_or(Error::bad_input(
            "with another factory or singleton than Safe 1.4.1's, give the factory's \
             `proxyCreationCode()` as --init-code",
        ));
    };
    let hash_with = |it: Address| Ok::<_, Error>(keccak(&[&proxy.with_arguments(&it.padded().0)?]));
    if factory == SAFE_FACTORY && hash_with(SAFE.address)? != SAFE.init_code_hash {
        let refusal = "--init-code is not this factory's `proxyCreationCode()`";
        return Err(Error::bad_input(refusal).about("init-code"));
    }
    hash_with(singleton)
}

fn singleton(text: &str) -> Result<Address, String> {
    match SINGLETONS.iter().find(|known| known.name.eq_ignore_ascii_case(text.trim())) {
        Some(known) => Ok(known.address),
        None => match text.parse() {
            Ok(Address::ZERO) => Err("a Safe needs a singleton".into()),
            parsed => parsed.map_err(|cause| format!("{cause}; or give safe or safe-l2")),
        },
    }
}

fn address_or_none(text: &str) -> Result<Address, String> {
    if text.trim().eq_ignore_ascii_case("none") { Ok(Address::ZERO) } else { text.parse() }
}
