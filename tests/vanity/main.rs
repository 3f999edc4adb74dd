//! `quern vanity`, `quern key` and `quern profanity2`, as users run them.

#[path = "../common/mod.rs"]
mod common;

mod bitcoin;
mod devices;
#[cfg(unix)]
mod evm;
mod factories;
mod goals;
mod init_code;
mod key_safety;
mod keys;
mod profanity2;
mod refusals;
mod released;
mod searches;
mod unattended;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

const RESULTS: &str = "vanity-results.jsonl";

static VECTORS: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../selftest/vanity/vectors.json")).unwrap()
});

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

fn rows(list: &Value) -> &[Value] {
    list.as_array().filter(|rows| !rows.is_empty()).expect("a list")
}

/// The results' addresses, sorted.
fn addresses(results: &[Value]) -> Vec<&str> {
    let mut addresses: Vec<_> = results.iter().map(|result| text(&result["address"])).collect();
    addresses.sort_unstable();
    addresses
}

fn scores(results: &[Value]) -> Vec<u64> {
    results.iter().map(|result| result["score"].as_u64().unwrap()).collect()
}

/// The arguments of a search of salts, without its goal.
fn create2() -> String {
    let sweep = &VECTORS["sweeps"]["create2"];
    format!(
        "vanity create2 --json --deployer {} --init-code-hash {}",
        text(&sweep["deployer"]),
        text(&sweep["init_code_hash"])
    )
}

/// The sweep's seed: `seed_private` and `seed_public`.
fn seed(half: &str) -> &'static str {
    text(&VECTORS["sweeps"]["account"][format!("seed_{half}")])
}

/// A process that has printed some lines, and is killed when dropped.
struct Running {
    _child: common::Owned,
    lines: Vec<String>,
}

impl Running {
    fn until(mut command: Command, count: usize) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let lines: Vec<_> = BufReader::new(child.stdout.as_mut().unwrap())
            .lines()
            .take(count)
            .map(Result::unwrap)
            .collect();
        assert_eq!(lines.len(), count, "it ended after {lines:?}");
        Self { _child: common::Owned(child), lines }
    }
}
