//! `quern vanity`: from flags to a checked [`SearchRequest`].

mod goal;
mod groups;
mod safe;
mod salts;

use std::time::Duration;

use clap::{Parser, ValueEnum};
use goal::GoalFlags;
use groups::refuse_all;
use ruint::aliases::U256;
use safe::SafeFlags;
use salts::SaltFlags;

use super::job::WORKLOAD;
use super::keys::KeyFlags;
use super::search::{OutputPolicy, SearchRequest};
use super::target::{Derivation, KeyTarget, PublicKey, Target};
use super::text;
use crate::config::{Settings, parse_duration};
use crate::{Context, Error, Result};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Kind {
    /// An account and its key
    Account,
    /// An account whose contract at --nonce meets the goal
    Contract,
    /// A salt for CREATE2
    Create2,
    /// A salt for CREATE3
    Create3,
    /// A salt nonce for a Safe wallet
    Safe,
    /// A Bitcoin address that begins with 1, 3 or bc1q, and its key
    Bitcoin,
}

/// Search for a new Ethereum or Bitcoin address with chosen characters
#[derive(Parser)]
#[command(name = WORKLOAD)]
#[command(after_help = "Examples:
  quern vanity account --prefix c0ffee
  quern vanity create2 --deployer deployment-proxy --init-code out/A.sol/A.json --score leading-zero-bytes --time 10m
  quern vanity safe --owners 0xALICE,0xBOB --threshold 2 --prefix 5afe
  quern vanity bitcoin --prefix 1Love")]
pub struct VanityFlags {
    /// What kind of address
    #[arg(ignore_case = true)]
    target: Kind,

    /// Search offsets from this key, so that this machine never sees a secret
    #[arg(long, value_name = "HEX")]
    public_key: Option<String>,

    /// Try only offsets that are simply added to the seed, as profanity2's are; slower
    #[arg(long)]
    plain_offsets: bool,

    /// The nonce at which the account creates the contract [default: 0]
    #[arg(long, value_name = "N", value_parser = text::short_number)]
    nonce: Option<u64>,

    /// Stop after this long, such as 15s, 10m or 2h
    #[arg(long, value_parser = parse_duration)]
    time: Option<Duration>,

    /// The first offset or salt, in decimal or after 0x [default: random]
    #[arg(long, value_name = "X", value_parser = text::number)]
    start: Option<U256>,

    /// How many offsets or salts to try [default: no end]
    #[arg(long, value_name = "N", value_parser = text::short_number)]
    span: Option<u64>,

    #[command(flatten)]
    goal: GoalFlags,

    #[command(flatten)]
    keys: KeyFlags,

    #[command(flatten)]
    salts: SaltFlags,

    #[command(flatten)]
    safe: SafeFlags,
}

impl VanityFlags {
    /// Checks everything, and reads the files that the flags name.
    pub fn resolve(self, settings: &Settings) -> Result<SearchRequest> {
        let nonce = (self.target == Kind::Contract).then_some(self.nonce.unwrap_or(0));
        let (goal, stop_rule, derivation) = if self.target == Kind::Bitcoin {
            let (goal, stop_rule, kind) = self.goal.resolve_bitcoin()?;
            (goal, stop_rule, Derivation::Bitcoin(kind))
        } else {
            let (goal, stop_rule) = self.goal.resolve()?;
            (goal, stop_rule, Derivation::new(None, nonce))
        };
        let is_salted = matches!(self.target, Kind::Create2 | Kind::Create3 | Kind::Safe);
        let makes_keys = !is_salted && self.public_key.is_none();
        self.check_flags(is_salted, makes_keys, settings)?;
        self.keys.check()?;
        let target = match self.target {
            Kind::Create2 => Target::Salts(self.salts.resolve("create2")?),
            Kind::Create3 => Target::Salts(self.salts.resolve("create3")?),
            Kind::Safe => Target::Salts(self.salts.resolve_safe(&self.safe)?),
            Kind::Account | Kind::Contract | Kind::Bitcoin => Target::Keys(KeyTarget {
                public_key: self
                    .public_key
                    .map_or(Ok(PublicKey::generator()), |it| it.parse().refuse("--public-key"))?,
                derivation,
                plain_offsets: self.plain_offsets,
            }),
        };
        let start = self.start.map(|given| target.start_from(given));
        let output = if makes_keys { OutputPolicy::Keys(self.keys) } else { OutputPolicy::Results };
        let (span, time) = (self.span, self.time);
        let request = SearchRequest { target, goal, stop_rule, start, span, time, output };
        request.check().map(|()| request)
    }

    /// Refuses the flags that do not suit the target or each other.
    fn check_flags(&self, is_salted: bool, makes_keys: bool, settings: &Settings) -> Result<()> {
        if self.nonce.is_some() && self.target != Kind::Contract {
            return Err(Error::not_applicable(
                &["nonce"],
                "--nonce is for `quern vanity contract`",
            ));
        }
        if self.nonce == Some(u64::MAX) {
            return Err(Error::bad_input("no account can reach that --nonce").about("nonce"));
        }
        if is_salted && (self.public_key.is_some() || self.plain_offsets) {
            return Err(Error::not_applicable(
                &["public-key", "plain-offsets"],
                "--public-key and --plain-offsets are for account, contract and bitcoin",
            ));
        }
        if !is_salted && self.salts != SaltFlags::default() {
            let refusal =
                "--deployer, --caller and the other salt flags are for create2, create3 and safe";
            return Err(refuse_all::<SaltFlags>(&[], refusal));
        }
        if self.target != Kind::Safe && self.safe != SafeFlags::default() {
            let refusal = "--owners and the other Safe flags are for `quern vanity safe`";
            return Err(refuse_all::<SafeFlags>(&[], refusal));
        }
        if !makes_keys && self.keys != KeyFlags::default() {
            let refusal = "this search makes no key, so --password-file, --encrypt and --print-key do not apply";
            return Err(refuse_all::<KeyFlags>(&[], refusal));
        }
        let for_one_seed = [
            ("all", self.goal.all),
            ("start", self.start.is_some()),
            ("span", self.span.is_some()),
            ("shard", settings.shard.is_some()),
        ];
        if let Some((key, _)) = for_one_seed.iter().find(|&&(_, is_given)| is_given && makes_keys) {
            let refusal = "--all, --start, --span and --shard need --public-key, as quern keeps one \
                           key for each seed; `quern key new` makes one";
            return Err(Error::bad_input(refusal).about(key));
        }
        if settings.shard.is_some() && self.start.is_none() {
            let refusal = "--shard needs --start, so that all shards cut the same range";
            return Err(Error::bad_input(refusal));
        }
        Ok(())
    }
}
