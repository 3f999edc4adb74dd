//! The factories that quern knows. A new one is a row here and a vector in selftest/vanity/.

use std::fmt::{self, Display};

use clap::ValueEnum;
use ruint::uint;

use crate::workloads::vanity::ethereum::Address;

/// What a factory does with a salt before CREATE2 gets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum SaltRule {
    /// It uses the salt as it is
    Plain,
    /// It reverts unless the salt begins with its caller
    CallerFirst,
    /// It uses keccak256(abi.encodePacked(caller, salt))
    PackedCaller,
    /// It uses keccak256(abi.encode(caller, salt))
    PaddedCaller,
    /// The salt's first 21 bytes say whether it is hashed with the caller and the chain's id.
    #[value(skip)]
    CreateX,
    /// It hashes the salt with the Safe's settings.
    #[value(skip)]
    Safe,
}

impl Display for SaltRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().as_ref().map_or("its own", |value| value.get_name()))
    }
}

/// What keeps a stranger who sees a salt from taking its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    /// Anyone may deploy, but only the same init code.
    InitCode,
    /// Only the caller may deploy, so a search needs one.
    Caller,
    /// Anyone may deploy, but only a Safe with the same owners and settings.
    Owners,
}

/// A contract that deploys others, at the same address on every chain that has it.
#[derive(Debug, PartialEq, Eq)]
pub struct Factory {
    /// Its name for `--deployer`.
    pub name: &'static str,
    pub address: Address,
    /// The targets of `quern vanity` that it can deploy.
    pub targets: &'static [&'static str],
    pub rule: SaltRule,
    pub protection: Protection,
}

pub const CREATEX: Address =
    Address::from_number(uint!(0xba5ed099633d3b313e4d5f7bdc1305d3c28ba5ed_U160));

/// The proxy factory of Safe 1.4.1.
pub const SAFE_FACTORY: Address =
    Address::from_number(uint!(0x4e1dcf7ad4e460cfd30791ccc4f9c8a4f820ec67_U160));

/// The proxy factories of Safe 1.3.0, which has two, and 1.5.0. They hash the salt too, but have
/// other proxies and functions, so they are refused.
pub const OTHER_SAFE_FACTORIES: [Address; 3] = [
    Address::from_number(uint!(0xa6b71e26c5e0845f74c812102ca7114b6a896ab2_U160)),
    Address::from_number(uint!(0xc22834581ebc8527d974f8a1c97e1bea4ef910bc_U160)),
    Address::from_number(uint!(0x14f2982d601c9458f93bd70b218933a6f8165e7b_U160)),
];

pub static FACTORIES: &[Factory] = &[
    Factory {
        name: "deployment-proxy",
        address: Address::from_number(uint!(0x4e59b44847b379578588920ca78fbf26c0b4956c_U160)),
        targets: &["create2"],
        rule: SaltRule::Plain,
        protection: Protection::InitCode,
    },
    Factory {
        name: "singleton-factory",
        address: Address::from_number(uint!(0x914d7fec6aac8cd542e72bca78b30650d45643d7_U160)),
        targets: &["create2"],
        rule: SaltRule::Plain,
        protection: Protection::InitCode,
    },
    Factory {
        name: "immutable-create2",
        address: Address::from_number(uint!(0x0000000000ffe8b47b3e2130213b802212439497_U160)),
        targets: &["create2"],
        rule: SaltRule::CallerFirst,
        protection: Protection::Caller,
    },
    Factory {
        name: "create3-factory",
        address: Address::from_number(uint!(0x9fbb3df7c40da2e5a0de984ffe2ccb7c47cd0abf_U160)),
        targets: &["create3"],
        rule: SaltRule::PackedCaller,
        protection: Protection::Caller,
    },
    // Its CREATE2 needs a caller too: `deployCreate2AndInit` lets any sender initialise the contract.
    Factory {
        name: "createx",
        address: CREATEX,
        targets: &["create2", "create3"],
        rule: SaltRule::CreateX,
        protection: Protection::Caller,
    },
    Factory {
        name: "safe",
        address: SAFE_FACTORY,
        targets: &["safe"],
        rule: SaltRule::Safe,
        protection: Protection::Owners,
    },
];

impl Factory {
    /// The known factory at an address.
    pub fn at(address: Address) -> Option<&'static Self> {
        FACTORIES.iter().find(|factory| factory.address == address)
    }

    /// Reads an address, or the name of a known factory.
    pub fn parse_address(text: &str) -> Result<Address, String> {
        let known = FACTORIES.iter().find(|it| it.name.eq_ignore_ascii_case(text.trim()));
        known.map_or_else(|| text.parse(), |factory| Ok(factory.address)).map_err(
            |cause| match text.trim().starts_with("0x") {
                true => cause,
                false => format!("give an address, or one of {}", Self::names()),
            },
        )
    }

    /// The names of all known factories.
    pub fn names() -> String {
        Vec::from_iter(FACTORIES.iter().map(|factory| factory.name)).join(", ")
    }
}
