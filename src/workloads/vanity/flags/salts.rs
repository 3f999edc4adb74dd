//! The flags that describe a factory and the code that it is to deploy.

use std::path::PathBuf;

use clap::Args;

use super::groups::refuse_all;
use super::safe::SafeFlags;
use crate::workloads::vanity::ethereum::{Address, Bytes, Word, keccak};
use crate::workloads::vanity::init_code::CreationCode;
use crate::workloads::vanity::target::factories::{
    CREATEX, Factory, OTHER_SAFE_FACTORIES, Protection, SAFE_FACTORY, SaltRule,
};
use crate::workloads::vanity::target::{Guard, SaltTarget};
use crate::workloads::vanity::text;
use crate::{Error, Result};

#[derive(Args, Default, PartialEq, Eq)]
#[command(about = None, long_about = None, next_help_heading = "Salts")]
pub struct SaltFlags {
    #[arg(long, alias = "factory", value_name = "FACTORY", value_parser = Factory::parse_address)]
    #[arg(help = format!("The factory: an address, or one of {}", Factory::names()))]
    deployer: Option<Address>,

    /// A Foundry or Hardhat artifact, or a file of hex; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "init_code_hash")]
    init_code: Option<PathBuf>,

    /// The constructor's arguments, as `cast abi-encode` prints them
    #[arg(long, value_name = "HEX", requires = "init_code", conflicts_with = "init_code_hash")]
    constructor_args: Option<Bytes>,

    /// The Keccak-256 of the init code, constructor arguments included
    #[arg(long, value_name = "HEX")]
    init_code_hash: Option<Word>,

    /// Who will call the factory
    #[arg(long, value_name = "ADDR")]
    caller: Option<Address>,

    /// What an unknown factory does with the salt [default: caller-first with --caller, else plain]
    #[arg(long, value_name = "RULE", ignore_case = true, conflicts_with = "createx")]
    salt_rule: Option<SaltRule>,

    /// Short for --salt-rule packed-caller
    #[arg(long, requires = "caller", conflicts_with_all = ["createx", "salt_rule"])]
    hash_caller: bool,

    /// Short for --deployer createx
    #[arg(long)]
    createx: bool,

    /// Tie a Safe or a CreateX address to one chain
    #[arg(long, value_name = "ID", value_parser = chain_id)]
    chain_id: Option<u64>,

    /// Accept a salt that anyone may use
    #[arg(long)]
    unguarded: bool,
}

impl SaltFlags {
    /// The target of `quern vanity create2` or `create3`, whichever `target` names.
    pub fn resolve(&self, target: &str) -> Result<SaltTarget> {
        let deployer = self.deployer.or(self.createx.then_some(CREATEX)).ok_or_else(|| {
            let names = Factory::names();
            Error::bad_input(format_args!("give --deployer: an address, or one of {names}"))
        })?;
        let known = known_factory(deployer, target).map_err(|error| error.about("deployer"))?;
        let rule = self.rule(known)?;
        let guard = match rule {
            SaltRule::CreateX => Guard::CreateX { chain_id: self.chain_id },
            _ if self.chain_id.is_some() => {
                return Err(Error::not_applicable(
                    &["chain-id"],
                    "--chain-id is for a Safe or for CreateX; add --createx, or leave it out",
                ));
            }
            SaltRule::PackedCaller => Guard::PackedCaller,
            SaltRule::PaddedCaller => Guard::PaddedCaller,
            _ => Guard::None,
        };
        let is_create3 = target == "create3";
        let init_code_hash = self.init_code_hash(is_create3)?;
        self.check_protection(known, rule, is_create3)?;
        // A factory that checks for its caller lets anyone use a salt that begins with zeros.
        let caller = self.caller.or((rule == SaltRule::CallerFirst).then_some(Address::ZERO));
        Ok(SaltTarget { deployer, init_code_hash, caller, guard })
    }

    /// The target of `quern vanity safe`.
    pub fn resolve_safe(&self, safe: &SafeFlags) -> Result<SaltTarget> {
        let Self { deployer, chain_id, .. } = *self;
        let shared =
            Self { deployer, chain_id, init_code: self.init_code.clone(), ..Self::default() };
        if *self != shared {
            return Err(refuse_all::<Self>(
                &["chain-id", "deployer", "init-code"],
                "of the salt flags, a Safe takes only --chain-id, --deployer and --init-code",
            ));
        }
        let factory = deployer.unwrap_or(SAFE_FACTORY);
        known_factory(factory, "safe").map_err(|error| error.about("deployer"))?;
        let proxy = self.init_code.as_deref().map(CreationCode::read).transpose()?;
        safe.resolve(factory, proxy.as_ref(), chain_id)
    }

    /// A known factory's rule, which the flags may repeat; for any other, what the flags say.
    fn rule(&self, known: Option<&Factory>) -> Result<SaltRule> {
        let stated = self
            .salt_rule
            .or(self.hash_caller.then_some(SaltRule::PackedCaller))
            .or(self.createx.then_some(SaltRule::CreateX));
        match (known, stated) {
            // The target's own check tells where CreateX is.
            (_, Some(SaltRule::CreateX)) => Ok(SaltRule::CreateX),
            (Some(Factory { name, rule, .. }), Some(stated)) if stated != *rule => {
                let refusal = Error::bad_input(format_args!(
                    "the salt rule of {name} is {rule}, not {stated}; leave out --salt-rule and --hash-caller"
                ));
                Err(refusal.about("salt-rule").about("hash-caller"))
            }
            (Some(factory), _) => Ok(factory.rule),
            (None, Some(stated)) => Ok(stated),
            (None, None) if self.caller.is_some() => Ok(SaltRule::CallerFirst),
            (None, None) => Ok(SaltRule::Plain),
        }
    }

    /// Refuses a salt whose address a stranger could take, unless the user accepts that.
    fn check_protection(
        &self,
        known: Option<&Factory>,
        rule: SaltRule,
        is_create3: bool,
    ) -> Result<()> {
        let needs_caller = known.map_or(rule == SaltRule::CallerFirst, |factory| {
            factory.protection == Protection::Caller
        });
        let is_guarded =
            rule != SaltRule::Plain && self.caller.is_some_and(|caller| caller != Address::ZERO);
        let refusal = match rule {
            // These have no unguarded form, so the target's own check asks for the caller.
            SaltRule::PackedCaller | SaltRule::PaddedCaller => return Ok(()),
            _ if self.unguarded || is_guarded => return Ok(()),
            _ if is_create3 && known.is_none() => {
                "anyone who sees an unguarded CREATE3 salt can put their own code at its address. \
                 Give your --caller and what the factory does with it: --salt-rule caller-first, \
                 packed-caller (which is --hash-caller) or padded-caller. If the factory's rule is \
                 plain, accept the risk with --unguarded"
            }
            _ if is_create3 => {
                "anyone who sees an unguarded CREATE3 salt can put their own code at its address; \
                 give your --caller, or accept that with --unguarded"
            }
            _ if needs_caller && self.caller.is_none() => {
                "anyone who sees an unguarded salt for this factory can deploy with it first, and \
                 may then own the contract; give your --caller, or accept that with --unguarded"
            }
            _ => return Ok(()),
        };
        Err(Error::bad_input(refusal))
    }

    fn init_code_hash(&self, is_create3: bool) -> Result<Option<Word>> {
        match (is_create3, &self.init_code, self.init_code_hash) {
            (true, None, None) => Ok(None),
            (true, ..) => Err(Error::not_applicable(
                &["init-code", "init-code-hash", "constructor-args"],
                "a CREATE3 address does not depend on the init code; leave it out",
            )),
            (false, None, None) => {
                Err(Error::bad_input("create2 needs --init-code or --init-code-hash"))
            }
            (false, Some(path), _) => {
                let arguments = self.constructor_args.clone().unwrap_or_default();
                let init_code = CreationCode::read(path)?.with_arguments(&arguments.0);
                let about = |error: Error| error.about("constructor-args").about("init-code");
                Ok(Some(keccak(&[&init_code.map_err(about)?])))
            }
            (false, None, Some(hash)) if hash == keccak(&[]) || hash == Word::default() => {
                let refusal = "--init-code-hash is zero or the hash of no code; hash the contract's creation code";
                Err(Error::bad_input(refusal).about("init-code-hash"))
            }
            (false, None, hash) => Ok(hash),
        }
    }
}

/// The table's row for an address, if it has one. It fails if that cannot deploy the target.
fn known_factory(address: Address, target: &str) -> Result<Option<&'static Factory>> {
    if OTHER_SAFE_FACTORIES.contains(&address) {
        return Err(Error::bad_input(
            "that is the factory of Safe 1.3.0 or 1.5.0, which hashes its salt; \
             `quern vanity safe` finds Safes of version 1.4.1",
        ));
    }
    match Factory::at(address) {
        Some(Factory { name, targets, .. }) if !targets.contains(&target) => {
            Err(Error::bad_input(format_args!(
                "the factory `{name}` cannot deploy a {target} target; it is for `quern vanity {}`",
                targets.join("` and `")
            )))
        }
        known => Ok(known),
    }
}

fn chain_id(text: &str) -> Result<u64, String> {
    Some(text::short_number(text)?).filter(|&id| id > 0).ok_or("no chain has the id 0".into())
}
