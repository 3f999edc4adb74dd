//! Keys, seeds, results and unfinished searches as version 0.1.0 stored them.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::common::Folder;
use crate::keys::stored_key;
use crate::{RESULTS, text};

/// A readable seed, which has given the key of the first of its two contracts.
const SEED: &str = "keys/seed-0x3B4C128af108B38D7c68f23e3C2142D11A9B1a53.json";
const CONTRACTS: [&str; 2] =
    ["0xC0f00d6A033d4DCd6bf34cE06962F9B1194Be415", "0xC0f5591E07C4d82fbE3Bf7866B9F40aB086772bF"];

fn released_folder() -> Folder {
    let (folder, from) = (Folder::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    for part in ["", "keys"] {
        for entry in fs::read_dir(from.join("tests/vanity/released").join(part)).unwrap() {
            let entry = entry.unwrap();
            if let Ok(bytes) = fs::read(entry.path()) {
                folder.write(Path::new(part).join(entry.file_name()).to_str().unwrap(), bytes);
            }
        }
    }
    folder
}

#[test]
fn a_used_seed_gives_its_key_again_and_no_other() {
    let folder = released_folder();
    let combine = |address| {
        folder.run(&format!(
            "key combine --json --seed {SEED} --result {RESULTS} --address {address}"
        ))
    };
    combine(CONTRACTS[1]).exits(2).says("already given");
    let again = combine(CONTRACTS[0]).exits(0).objects().remove(0);
    let earlier =
        serde_json::json!({ "key_file": format!("keys/{}.json", text(&again["account"])) });
    assert_ne!(folder.join(text(&again["key_file"])), folder.join(text(&earlier["key_file"])));
    assert_eq!(stored_key(&folder, &again), stored_key(&folder, &earlier));
}

#[test]
fn an_encrypted_seed_opens_and_combines() {
    let (folder, address) = (released_folder(), "0xC1fDa0bA89AaA4E34CD8D784E0a1F73acFFc5ada");
    let flags = format!("--seed keys/seed-{address}.json --password-file password");
    let ran = folder.run(&format!("key combine --json {flags} --offset 0 --address {address}"));
    assert_eq!(ran.exits(0).objects()[0]["encrypted"], true);
}

#[test]
fn unfinished_searches_for_keys_resume_with_their_best() {
    let folder = released_folder();
    let seed: Value = serde_json::from_str(&folder.read(SEED)).unwrap();
    let given = format!("numbers --min-score 35 --public-key {}", text(&seed["public_key"]));
    let searches = [
        ("leading-zeros --min-score 3", "0x0000EBf8E2F4A6568ed5eA6c21560A8a2F3158B2"),
        (&given, "0x5F0978F597679706972095699134168B05728371"),
    ];
    for (goal, best) in searches {
        let search = format!("vanity account --json --device cpu --time 1ms --score {goal}");
        // The first run converts the search's file, and the second reads that.
        let shown = folder.run(&search).exits(0).says("resuming").objects();
        assert_eq!(shown[0]["address"], best);
        let again = folder.run(&search).exits(0).objects();
        assert_eq!(again[0]["address"], shown.last().unwrap()["address"]);
    }
}
