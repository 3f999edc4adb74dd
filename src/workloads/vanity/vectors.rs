//! The embedded vectors of selftest/vanity/, as known addresses of targets.

use std::sync::LazyLock;

use ruint::aliases::U256;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::any_address::AnyAddress;
use super::bitcoin::AddressType;
use super::ethereum::{Address, Word};
use super::goal::{Goal, Notation, Pattern, Words};
use super::target::factories::CREATEX;
use super::target::{Derivation, Guard, Image, KeyTarget, PublicKey, SaltTarget, Target};

/// Ethereum's file.
pub static VECTORS: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../selftest/vanity/vectors.json"))
        .expect("the vectors are JSON")
});

static BITCOIN: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../selftest/vanity/bitcoin.json"))
        .expect("the vectors are JSON")
});

/// An address that other programs have derived.
#[derive(Clone)]
pub struct Vector {
    /// Its place in the file.
    pub name: String,
    pub target: Target,
    /// The offset or salt.
    pub number: U256,
    pub image: Image,
    pub address: Address,
}

/// Every match of some prefixes in a range.
pub struct Sweep {
    pub goal: Goal,
    pub start: U256,
    pub span: u64,
    pub hits: Vec<Vector>,
}

/// A member of the file, which is ours and which the tests read in full.
pub fn read<T: DeserializeOwned>(value: &Value) -> T {
    T::deserialize(value).expect("the vectors are well-formed")
}

/// The rows of a list, each with a name.
pub fn rows<'a>(name: &'a str, list: &'a Value) -> impl Iterator<Item = (String, &'a Value)> {
    list.as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(move |(place, row)| (format!("{name}[{place}]"), row))
}

fn number(value: &Value) -> U256 {
    value.as_u64().map_or_else(|| read::<Word>(value).number(), U256::from)
}

fn accounts(public_key: PublicKey) -> Target {
    Target::Keys(KeyTarget { public_key, derivation: Derivation::Account, plain_offsets: false })
}

fn bitcoin(public_key: PublicKey, kind: AddressType) -> Target {
    Target::Keys(KeyTarget {
        public_key,
        derivation: Derivation::Bitcoin(kind),
        plain_offsets: false,
    })
}

/// `None` for a row that is to be refused.
fn vector(
    name: String,
    target: Target,
    number: U256,
    row: &Value,
    address: &str,
) -> Option<Vector> {
    let image = Image {
        lambda_power: row["lambda_power"].as_u64().unwrap_or(0) as u8,
        negated: row["negated"] == true,
    };
    let address = read::<Option<AnyAddress>>(&row[address])?.hash();
    Some(Vector { name, target, number, image, address })
}

fn factory(row: &Value) -> Target {
    let caller: Option<Address> = read(&row["caller"]);
    let guard = if caller.is_some() { Guard::PackedCaller } else { Guard::None };
    Target::Salts(SaltTarget {
        deployer: read(&row["deployer"]),
        init_code_hash: read(&row["init_code_hash"]),
        caller,
        guard,
    })
}

/// The single addresses of every target.
pub fn singles() -> Vec<Vector> {
    let mut all = Vec::new();
    for (name, row) in rows("keys", &VECTORS["keys"]) {
        all.extend(vector(
            name.clone(),
            accounts(read(&row["public"])),
            U256::ZERO,
            row,
            "address",
        ));
        let offset = number(&row["private"]) - U256::ONE;
        all.extend(vector(
            name + " from G",
            accounts(PublicKey::generator()),
            offset,
            row,
            "address",
        ));
    }
    for (name, row) in rows("split", &VECTORS["split"]) {
        all.extend(vector(
            name,
            accounts(read(&row["seed_public"])),
            number(&row["offset"]),
            row,
            "address",
        ));
    }
    for (name, point) in rows("images", &VECTORS["images"]) {
        let (target, offset) = (accounts(read(&point["seed_public"])), number(&point["offset"]));
        all.extend(
            rows(&name, &point["images"])
                .filter_map(|(name, row)| vector(name, target.clone(), offset, row, "address")),
        );
    }
    for (name, row) in
        rows("create2", &VECTORS["create2"]).chain(rows("create3", &VECTORS["create3"]))
    {
        all.extend(vector(name, factory(row), number(&row["salt"]), row, "address"));
    }
    for (name, row) in rows("factories", &VECTORS["factories"]) {
        let target = Target::Salts(read(&row["target"]));
        all.extend(vector(name, target, number(&row["salt"]), row, "address"));
    }
    let createx = &VECTORS["createx"];
    for (name, row) in rows("createx", &createx["cases"]) {
        let (salt, sender): (Word, Address) = (read(&row["salt"]), read(&createx["sender"]));
        let caller = salt.0.starts_with(&sender.0).then_some(sender);
        let has_chain = salt.0[20] == 1 && (caller.is_some() || salt.0.starts_with(&[0; 20]));
        let guard = Guard::CreateX { chain_id: row["chain_id"].as_u64().filter(|_| has_chain) };
        for (kind, init_code_hash) in
            [("create2", read(&createx["init_code_hash"])), ("create3", None)]
        {
            let target = Target::Salts(SaltTarget {
                deployer: CREATEX,
                init_code_hash,
                caller,
                guard: guard.clone(),
            });
            all.extend(vector(format!("{name}.{kind}"), target, salt.number(), row, kind));
        }
    }
    for (name, row) in rows("bitcoin.keys", &BITCOIN["keys"]) {
        for kind in AddressType::ALL {
            let (target, offset) =
                (bitcoin(PublicKey::generator(), kind), number(&row["private"]) - U256::ONE);
            let member: String = read(&json!(kind));
            all.extend(vector(
                format!("{name}.{member}"),
                target,
                offset,
                &row["addresses"],
                &member,
            ));
        }
    }
    all
}

/// The sweeps of accounts, of salts, and of each type of Bitcoin address.
pub fn sweeps() -> Vec<Sweep> {
    let of_bitcoin = rows("bitcoin.sweeps", &BITCOIN["sweeps"]).map(|(name, sweep)| {
        let kind = read(&sweep["type"]);
        let target = bitcoin(read(&BITCOIN["seed_public"]), kind);
        let hits = rows(&name, &sweep["hits"]).filter_map(|(name, row)| {
            vector(name, target.clone(), number(&row["offset"]), row, "address")
        });
        let words = Words::new(Notation::Bitcoin(kind), true, read::<Vec<_>>(&sweep["prefixes"]));
        let goal = words.and_then(Goal::try_from);
        let (start, span) = (number(&BITCOIN["first_offset"]), read(&BITCOIN["count"]));
        Sweep { goal: goal.expect("the prefixes are sound"), start, span, hits: hits.collect() }
    });
    ethereum_sweeps().into_iter().chain(of_bitcoin).collect()
}

fn ethereum_sweeps() -> [Sweep; 2] {
    let (account, create2) = (&VECTORS["sweeps"]["account"], &VECTORS["sweeps"]["create2"]);
    let kinds = [
        ("account", account, accounts(read(&account["seed_public"])), "offset"),
        ("create2", create2, factory(create2), "salt"),
    ];
    kinds.map(|(kind, sweep, target, noun)| {
        let name = format!("sweeps.{kind}");
        let hits = rows(&name, &sweep["hits"]).filter_map(|(name, row)| {
            vector(name, target.clone(), number(&row[noun]), row, "address")
        });
        let prefix = Pattern::prefix(&read::<String>(&sweep["prefix"])).expect("the prefix is hex");
        let start = number(&sweep[format!("first_{noun}")]);
        Sweep {
            goal: prefix.in_any_case().into(),
            start,
            span: read(&sweep["count"]),
            hits: hits.collect(),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::vanity::ethereum::keccak;
    use crate::workloads::vanity::keys::PrivateKey;
    use crate::workloads::vanity::target::factories::FACTORIES;

    fn key(value: &Value) -> Option<PrivateKey> {
        PrivateKey::from_hex(value.as_str()?).ok()
    }

    #[test]
    fn the_reference_gives_every_address() {
        let vectors: Vec<_> =
            singles().into_iter().chain(sweeps().into_iter().flat_map(|it| it.hits)).collect();
        assert_eq!(vectors.len(), 145);
        for Vector { name, target, number, image, address } in vectors {
            assert_eq!(target.address(number, image), Some(address), "{name}");
            assert!(target.room_after(number).is_ok(), "{name}");
        }
    }

    #[test]
    fn devices_report_both_ends_of_a_base58_range_and_the_checksum_decides() {
        let kind = AddressType::P2pkh;
        let words = Words::new(Notation::Bitcoin(kind), true, ["1Love".into()]);
        let goal = words.and_then(Goal::try_from).unwrap();
        let ranges = goal.ranges().unwrap().list().iter();
        let ends =
            ranges.flat_map(|range| [*range.start(), *range.end()]).map(Address::from_number);
        let is_hit = |end| {
            assert!(goal.admits(end, 0));
            assert_eq!(goal.accepts(end, 0), kind.spell(end).starts_with("1Love"));
            goal.accepts(end, 0)
        };
        let hits = Vec::from_iter(ends.map(is_hit));
        assert!(hits.contains(&true) && hits.contains(&false), "{hits:?}");
    }

    #[test]
    fn every_known_factory_has_a_vector() {
        let deployer = |(_, row): (_, &Value)| read(&row["target"]["deployer"]);
        let covered: Vec<Address> = rows("", &VECTORS["factories"]).map(deployer).collect();
        for factory in FACTORIES {
            assert!(covered.contains(&factory.address), "{}", factory.name);
        }
    }

    #[test]
    fn hashes_nonces_and_case_follow_the_standards() {
        for (name, row) in rows("keccak256", &VECTORS["keccak256"]) {
            let input =
                hex::decode(read::<String>(&row["byte"])).unwrap().repeat(read(&row["length"]));
            assert_eq!(keccak(&[&input]), read(&row["hash"]), "{name}");
        }
        for (name, row) in rows("create", &VECTORS["create"]) {
            let (sender, nonce): (Address, _) =
                (read(&row["sender"]), read::<String>(&row["nonce"]).parse().unwrap());
            assert_eq!(hex::encode(sender.creation(nonce)), row["rlp"], "{name}");
            assert_eq!(sender.create(nonce), read(&row["address"]), "{name}");
        }
        for text in read::<Vec<String>>(&VECTORS["eip55"]) {
            assert_eq!(text.to_lowercase().parse::<Address>().unwrap().to_string(), text);
        }
        assert!("0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAeD".parse::<Address>().is_err());
    }

    #[test]
    fn private_keys_give_their_public_keys_and_images() {
        for (name, row) in rows("keys", &VECTORS["keys"]) {
            assert_eq!(key(&row["private"]).unwrap().public_key(), read(&row["public"]), "{name}");
        }
        for (_, point) in rows("images", &VECTORS["images"]) {
            for (name, row) in rows("images", &point["images"]) {
                let image = Image {
                    lambda_power: read(&row["lambda_power"]),
                    negated: read(&row["negated"]),
                };
                let key = key(&point["seed_private"])
                    .unwrap()
                    .at_offset(number(&point["offset"]), image)
                    .unwrap();
                assert_eq!(key.hex()[2..], row["private"], "{name}");
            }
        }
        assert!(rows("", &VECTORS["invalid_private"]).all(|(_, row)| key(row).is_none()));
    }
}
