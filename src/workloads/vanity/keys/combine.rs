//! `quern key combine`: a seed and a search's result make a key.

use std::path::PathBuf;

use clap::{Args, value_parser};
use ruint::aliases::U256;
use serde::Deserialize;
use serde_json::json;

use super::flags::KeyFlags;
use super::key_dir::KeyDir;
use super::key_file::{KeyFile, Role, refuse_key_as_name};
use super::password;
use super::seed::Seed;
use crate::session::Session;
use crate::store::files;
use crate::workloads::vanity::any_address::AnyAddress;
use crate::workloads::vanity::ethereum::Word;
use crate::workloads::vanity::goal::Score;
use crate::workloads::vanity::target::{Derivation, Image, PublicKey};
use crate::workloads::vanity::{results, text};
use crate::{Context, Error, Result};

/// Some hundred thousand results.
const RESULT_FILE_LIMIT: u64 = 64 << 20;

#[derive(Args)]
pub struct Combine {
    /// The seed's file, from `quern key new`
    #[arg(long, value_name = "FILE")]
    seed: PathBuf,

    /// The seed is another key file, keystore or file of 64 hex digits, and guards no funds
    #[arg(long)]
    foreign_seed: bool,

    /// The search's vanity-results.jsonl, or one line of it
    #[arg(long, value_name = "FILE", required_unless_present = "offset")]
    #[arg(conflicts_with_all = ["offset", "lambda_power", "negated", "nonce"])]
    result: Option<PathBuf>,

    /// The result's offset; profanity2 prints it after "Private:"
    #[arg(long, value_name = "HEX", value_parser = text::hex_number, requires = "address")]
    offset: Option<U256>,

    /// The result's lambda_power
    #[arg(long, value_name = "J", default_value_t = 0, value_parser = value_parser!(u8).range(0..=2))]
    lambda_power: u8,

    /// The result's negated is true
    #[arg(long)]
    negated: bool,

    /// The address that the key must give; with --result, which one is meant
    #[arg(long, value_name = "ADDR")]
    address: Option<AnyAddress>,

    /// The address is that of the account's contract at this nonce
    #[arg(long, value_name = "N")]
    nonce: Option<u64>,

    #[command(flatten)]
    keys: KeyFlags,
}

/// What a result says of one address. None of it is trusted.
#[derive(Deserialize)]
struct ResultLine {
    address: AnyAddress,
    offset: Option<Word>,
    #[serde(default)]
    lambda_power: u8,
    #[serde(default)]
    negated: bool,
    nonce: Option<u64>,
    score_mode: Option<String>,
    public_key: Option<PublicKey>,
}

impl ResultLine {
    /// The score of its address, whatever score the line states.
    fn score(&self) -> Option<u32> {
        Some(self.score_mode.as_ref()?.parse::<Score>().ok()?.of(self.address.hash()))
    }
}

impl Combine {
    pub fn run(self, session: &Session) -> Result<()> {
        let (file, seed_password) =
            KeyFile::open(session, &self.seed, self.keys.password_file.as_deref())?;
        let mut seed = Seed::new(self.seed.clone(), file, seed_password.clone());
        if !seed.is_made_as_seed() && !self.foreign_seed {
            return Err(Error::bad_input(format_args!(
                "{} is no seed from `quern key new`. The new key and its offset would give it \
                 away, so never use a wallet as a seed; if it guards nothing, add --foreign-seed",
                self.seed.display()
            )));
        }
        let ResultLine { address, offset, lambda_power, negated, nonce, .. } =
            self.result_line(seed.key().public_key())?;
        let image = Image { lambda_power, negated };
        let key = seed.key().at_offset(offset.unwrap_or_default().number(), image);
        let key =
            key.ok_or(Error::bad_input("this offset cancels the seed, so there is no key"))?;
        let derivation = Derivation::new(address.address_type(), nonce);
        if derivation.address(key.public_key()) != address {
            return Err(Error::bad_input(format_args!(
                "this seed and offset do not give {address}, so no key was written; check the seed, \
                 --lambda-power and --negated, and for a contract --nonce"
            )));
        }
        // An encrypted seed never gives an unencrypted key.
        let password = match seed_password {
            Some(password) => {
                if let Err(flaw) = password::check_new(&password) {
                    log::warn!("the key keeps the seed's password, though {flaw}");
                }
                Some(password)
            }
            None => self.keys.new_password(session)?,
        };
        let key_dir = KeyDir::open(session, password)?;
        let file = KeyFile { key, role: Role::Wallet(derivation) };
        seed.use_for(file.address(), &key_dir, session)?;
        let account = derivation.nonce().map(|_| file.address());
        let public = [json!({ "address": address, "account": account }), json!(derivation)];
        let stored = key_dir.describe(&key_dir.store(&file)?);
        self.keys.show(session, results::join(public.into_iter().chain([stored])), &file)
    }

    fn result_line(&self, seed: PublicKey) -> Result<ResultLine> {
        let Self { lambda_power, negated, nonce, .. } = *self;
        match (&self.result, self.address) {
            (Some(path), wanted) => {
                refuse_key_as_name(path)?;
                let text = files::read_text(path, RESULT_FILE_LIMIT)?;
                choose(&text, seed, wanted).map_err(|error| error.within(path.display()))
            }
            (None, address) => {
                let (address, offset) =
                    (address.expect("--offset requires it"), self.offset.map(Word::from));
                Ok(ResultLine {
                    address,
                    offset,
                    lambda_power,
                    negated,
                    nonce,
                    score_mode: None,
                    public_key: None,
                })
            }
        }
    }
}

/// The one result of this seed in a file, or of a scored search the best.
fn choose(text: &str, seed: PublicKey, wanted: Option<AnyAddress>) -> Result<ResultLine> {
    // The parser's message would quote the start of a seed that was named by mistake.
    if !text.trim_start().starts_with('{') {
        return Err(Error::bad_input(
            "it does not begin with a result; each is a JSON object, as in vanity-results.jsonl",
        ));
    }
    let mut lines = Vec::new();
    for line in serde_json::Deserializer::from_str(text).into_iter::<ResultLine>() {
        match line {
            // A running search may be in the middle of its last line.
            Err(cause) if cause.is_eof() && !lines.is_empty() => break,
            Err(cause) => return Err(cause).refuse("it is no result of quern's"),
            Ok(line) => lines.push(line),
        }
    }
    lines.retain(|line| {
        line.offset.is_some()
            && line.lambda_power < 3
            && line.public_key.is_none_or(|key| key == seed)
    });
    lines.retain(|line| wanted.is_none_or(|address| address == line.address));
    // Scores of different modes cannot be compared.
    if lines.iter().all(|line| line.score().is_some() && line.score_mode == lines[0].score_mode) {
        let best = lines.iter().filter_map(ResultLine::score).max();
        lines.retain(|line| line.score() == best);
    }
    let which = wanted.map(|address| format!(" for {address}")).unwrap_or_default();
    let last = lines
        .pop()
        .ok_or("search with the seed's own public key")
        .refuse(format_args!("it has no offset from this seed{which}"))?;
    match lines.iter().find(|line| line.address != last.address) {
        Some(other) => Err(Error::bad_input(format_args!(
            "it has several results from this seed, such as {} and {}; choose one with --address",
            other.address, last.address
        ))),
        None => Ok(last),
    }
}
