//! Results as they are recorded and shown.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use zeroize::Zeroizing;

use super::any_address::AnyAddress;
use super::ethereum::{Address, Word};
use super::job::{Inputs, VanityJob};
use super::target::Target;
use crate::Result;
use crate::session::Session;
use crate::store::files;

/// The results file's name.
pub const FILE: &str = "vanity-results.jsonl";
const FORMAT: u32 = 1;

/// What a line of text shows after the address, if the result has it.
const SHOWN: [&str; 24] = [
    "score",
    "word",
    "account",
    "contract",
    "nonce",
    "offset",
    "lambda_power",
    "negated",
    "salt",
    "guarded_salt",
    "salt_nonce",
    "factory",
    "singleton",
    "caller",
    "chain_id",
    "init_code_hash",
    "initializer",
    "calldata",
    "public_key",
    "encrypted",
    "key_file",
    "private_key",
    "wif",
    "descriptor",
];

/// A hit that the host has derived and scored.
#[derive(Clone, Copy)]
pub struct Finding {
    /// Its place in the job.
    pub place: u128,
    /// The address that meets the goal; for Bitcoin, the hash that it spells.
    pub address: Address,
    /// Its score, if the goal is one.
    pub score: Option<u32>,
}

impl Finding {
    /// The result, with all that derives it; for a key of quern's own, with the members about
    /// its file instead.
    pub fn to_json(self, job: &VanityJob, search: &str, key_file: Option<Value>) -> Value {
        let (number, image) = job.number_at(self.place);
        let Inputs { target, goal, .. } = &job.inputs;
        let mut parts = vec![
            json!({ "address": AnyAddress::new(target.address_type(), self.address) }),
            goal.describe(self.address),
            json!({ "target": target.name() }),
            target.describe(number, image),
        ];
        if let Target::Keys(keys) = target {
            parts.push(key_file.unwrap_or_else(|| {
                json!({
                    "offset": Word::from(number), "lambda_power": image.lambda_power, "negated": image.negated,
                    "public_key": keys.public_key,
                })
            }));
        }
        parts.push(json!({ "search": search, "format": FORMAT }));
        join(parts)
    }
}

/// One object with the members of all these, in their order, and without those that are null.
pub fn join(parts: impl IntoIterator<Item = Value>) -> Value {
    let members = parts.into_iter().flat_map(|part| match part {
        Value::Object(members) => members,
        _ => Map::new(),
    });
    Value::Object(members.filter(|(_, value)| !value.is_null()).collect())
}

/// Prints a result.
pub fn show(session: &Session, result: &Value) -> Result<()> {
    // With room for the longest line, so that a key in it is never left behind by a move.
    let mut line = Zeroizing::new(String::with_capacity(8192));
    line.push_str(result["address"].as_str().unwrap_or_default());
    // The offset's owner has its public key already.
    for name in
        SHOWN.into_iter().filter(|&name| name != "public_key" || result.get("offset").is_none())
    {
        match &result[name] {
            Value::Null => {}
            Value::Bool(is_encrypted) if name == "encrypted" => {
                line.push_str(if *is_encrypted { "" } else { "  not encrypted" });
            }
            Value::String(text) => line.extend(["  ", name, " ", text]),
            other => line.extend(["  ", name, " ", &other.to_string()]),
        }
    }
    session.console.result(&line, result)
}

/// Where a session's results go.
pub fn path(session: &Session) -> PathBuf {
    session.settings.dir.join(FILE)
}

/// Visits a file's results whose line holds `mark`, each with its address's hash.
pub fn for_each(path: &Path, mark: &str, mut visit: impl FnMut(Address, Value)) -> Result<()> {
    files::for_each_line(path, |line| {
        if line.contains(mark)
            && let Ok(result) = serde_json::from_str::<Value>(line)
            && let Some(Ok(address)) = result["address"].as_str().map(str::parse::<AnyAddress>)
        {
            visit(address.hash(), result);
        }
    })
}
