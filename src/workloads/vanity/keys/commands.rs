//! `quern key`: the owner's side of a search on someone else's machine.

use std::path::PathBuf;

use clap::{Args, Parser};

use super::combine::Combine;
use super::flags::KeyFlags;
use super::key_dir::KeyDir;
use super::key_file::{KeyFile, Role, public_members};
use super::seed::Seed;
use crate::session::Session;
use crate::workloads::vanity::bitcoin::AddressType;
use crate::workloads::vanity::results;
use crate::workloads::vanity::target::Derivation;
use crate::{Context, Result};

/// Make a seed for a search on another machine, and turn its result into a key
#[derive(Parser)]
#[command(name = "key")]
#[command(after_help = "Example:
  quern key new
  quern vanity account --prefix c0ffee --public-key HEX
  quern key combine --seed FILE --result vanity-results.jsonl")]
pub enum KeyCommand {
    /// Make a seed, and print the public key to search with
    #[command(after_help = "Example:\n  quern key new --encrypt")]
    New(KeyFlags),
    /// Make the key of a result from its seed, and check its address
    #[command(after_help = "Examples:
  quern key combine --seed FILE --result vanity-results.jsonl
  quern key combine --seed FILE --offset HEX --address ADDR")]
    Combine(Combine),
    /// Print the address and public key of a key file
    #[command(after_help = "Example:\n  quern key address FILE --nonce 0")]
    Address(ShowAddress),
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("key").required(true))]
pub struct ShowAddress {
    /// A key file of quern's, a keystore, or a file of 64 hex digits
    #[arg(group = "key")]
    file: Option<PathBuf>,

    /// The same, spelled as for `combine`
    #[arg(long, value_name = "FILE", group = "key")]
    seed: Option<PathBuf>,

    /// A public key in place of a file
    #[arg(long, value_name = "HEX", group = "key")]
    public_key: Option<String>,

    /// Also print the contract that the account creates at this nonce
    #[arg(long, value_name = "N")]
    nonce: Option<u64>,

    /// Print the key's Bitcoin address of this type [default: the file's own]
    #[arg(long, value_name = "TYPE", conflicts_with = "nonce")]
    address_type: Option<AddressType>,

    /// The keystore's password is on this file's first line [default: ask]
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,

    /// Also print the private key; for Bitcoin as WIF and as a descriptor too
    #[arg(long, conflicts_with = "public_key")]
    print_key: bool,
}

impl KeyCommand {
    pub fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::New(flags) => {
                let key_dir = KeyDir::open(session, flags.new_password(session)?)?;
                let seed = Seed::create(&key_dir)?;
                log::info!("search with this --public-key; the seed's file stays with you");
                let public = public_members(seed.key().public_key(), Derivation::Account);
                let result = results::join([public, key_dir.describe(&seed.path)]);
                flags.show(session, result, &seed.file)
            }
            Self::Combine(combine) => combine.run(session),
            Self::Address(show) => show.run(session),
        }
    }
}

impl ShowAddress {
    fn run(self, session: &Session) -> Result<()> {
        let asked = Some(Derivation::new(self.address_type, self.nonce));
        let asked = asked.filter(|&it| it != Derivation::Account);
        let Some(path) = self.file.as_ref().or(self.seed.as_ref()) else {
            let public_key =
                self.public_key.as_deref().unwrap_or_default().parse().refuse("--public-key")?;
            return results::show(session, &public_members(public_key, asked.unwrap_or_default()));
        };
        let (mut file, _) = KeyFile::open(session, path, self.password_file.as_deref())?;
        file.role = asked.map_or(file.role, Role::Wallet);
        let flags = KeyFlags { print_key: self.print_key, ..KeyFlags::default() };
        flags.show(session, public_members(file.key.public_key(), file.derivation()), &file)
    }
}
