//! Keys that quern makes, and the owner's side of a search with a public key.

use serde_json::Value;

use crate::common::system::is_private;
use crate::common::{Folder, Ran, json_lines};
use crate::{RESULTS, VECTORS, rows, scores, seed, text};

const SEARCH: &str = "--json --device cpu";

/// The key in the plain file that a result names.
pub fn stored_key(folder: &Folder, result: &Value) -> String {
    let file: Value = serde_json::from_str(&folder.read(text(&result["key_file"]))).unwrap();
    text(&file["private_key"]).into()
}

/// What `quern key address` says of a key given as plain hex.
pub fn describe(key: &str, flags: &str) -> Value {
    let folder = Folder::new();
    folder.write("key", format!("{key}\r\n"));
    folder.run(&format!("key address --json key {flags}")).exits(0).objects().remove(0)
}

#[test]
fn each_key_is_in_its_own_file_and_nowhere_else() {
    let folder = Folder::new();
    let ran = folder
        .run(&format!("vanity contract {SEARCH} --verbose --nonce 200 --prefix c0 --count 3"))
        .exits(0);
    assert_eq!(json_lines(&folder.read(RESULTS)), ran.objects());
    assert_eq!(ran.objects().len(), 3);
    for result in ran.objects() {
        let key = stored_key(&folder, &result);
        let derived = describe(&key, "--nonce 200");
        let file: Value = serde_json::from_str(&folder.read(text(&result["key_file"]))).unwrap();
        assert_eq!([&file["contract"], &file["nonce"]], [&result["address"], &result["nonce"]]);
        assert_eq!(
            [&derived["address"], &derived["contract"]],
            [&result["account"], &result["address"]]
        );
        assert!(
            ![&ran.stdout, &ran.stderr]
                .iter()
                .any(|shown| shown.contains(&key[2..]) || shown.contains("offset"))
        );
    }
    assert_eq!(folder.read("keys/.gitignore"), "*\n");
    assert_eq!(folder.files_ending("").len(), 2, "only the keys and the results stay");

    let shown = folder
        .run(&format!("vanity account {SEARCH} --prefix c0 --print-key"))
        .exits(0)
        .objects()
        .remove(0);
    assert_eq!(shown["private_key"], stored_key(&folder, &shown));
    assert!(!folder.read(RESULTS).contains("private_key"));
}

#[test]
fn a_scored_search_keeps_a_working_key_for_each_best() {
    let folder = Folder::new();
    let results = folder
        .run(&format!("vanity account {SEARCH} --score leading-zeros --stop-score 4"))
        .exits(0)
        .objects();
    assert!(scores(&results).is_sorted_by(|a, b| a < b) && scores(&results).pop() >= Some(4));
    for result in results {
        assert_eq!(describe(&stored_key(&folder, &result), "")["address"], result["address"]);
    }
}

#[test]
fn a_keystore_opens_in_another_library() {
    let folder = Folder::new();
    folder.write("password", "\u{feff} pass wörd\r\n");
    let result = folder
        .run(&format!("vanity account {SEARCH} --prefix c0 --password-file password"))
        .exits(0)
        .objects()
        .remove(0);
    let key =
        eth_keystore::decrypt_key(folder.join(text(&result["key_file"])), " pass wörd").unwrap();
    assert_eq!(describe(&hex::encode(key), "")["address"], result["address"]);
}

#[test]
fn the_standard_keystores_open_and_a_wrong_password_does_not() {
    let folder = Folder::new();
    let open = || folder.run("key address --json --print-key store --password-file password");
    for row in rows(&VECTORS["keystore"]) {
        folder.write("store", row["file"].to_string());
        folder.write("password", text(&row["password"]));
        let opened = open().exits(0).objects().remove(0);
        assert_eq!(
            [text(&opened["address"]), &text(&opened["private_key"])[2..]],
            [&row["address"], &row["private"]].map(text)
        );
    }
    folder.write("password", folder.read("password") + "\rno part of it");
    open().exits(0);
    folder.write("store", folder.read("store").replace("262144", "16"));
    folder.write("password", "typed with echo \r\n");
    open().exits(2).says("password is wrong").says("ends with a blank");
    folder.write("store", folder.read("store").replace("\"n\":16", "\"n\":1099511627776"));
    open().exits(2).says("past the limit");
}

#[test]
fn combine_gives_every_split_key_in_full_or_refuses() {
    for row in rows(&VECTORS["split"]) {
        let folder = Folder::new();
        folder.write("seed", text(&row["seed_private"]));
        let address = row["address"].as_str().unwrap_or(text(&VECTORS["keys"][0]["address"]));
        let combine = format!(
            "key combine --json --seed seed --foreign-seed --offset {} --address {address}",
            text(&row["offset"])
        );
        folder.run(&format!("{combine} --negated")).exits(2);
        assert!(!folder.join("keys").exists());
        match row["private"].as_str() {
            Some(key) => assert_eq!(
                &stored_key(&folder, &folder.run(&combine).exits(0).objects()[0])[2..],
                key
            ),
            None => drop(folder.run(&combine).exits(2).says("cancels")),
        }
    }
}

#[test]
fn a_search_elsewhere_needs_only_the_public_key() {
    let (home, rented) = (Folder::new(), Folder::new());
    let seed = home.run("key new --json").exits(0).objects().remove(0);
    let search = format!(
        "vanity contract {SEARCH} --nonce 1 --prefix c0 --count 2 --public-key {}",
        text(&seed["public_key"])
    );
    let found = rented.run(&search).exits(0).says("keep only one").objects();
    assert!(!rented.join("keys").exists());
    home.write("found", rented.read(RESULTS).replace('\n', "\r\n"));

    let combine = format!("key combine --json --seed {} --result found", text(&seed["key_file"]));
    home.run(&combine).exits(2).says("--address");
    let ran = home.run(&format!("{combine} --address {}", text(&found[1]["address"]))).exits(0);
    let derived = describe(&stored_key(&home, &ran.objects()[0]), "--nonce 1");
    assert_eq!(
        [&derived["address"], &derived["contract"]],
        [&found[1]["account"], &found[1]["address"]]
    );
    home.write("other", crate::seed("private"));
    home.run("key combine --seed other --foreign-seed --result found")
        .exits(2)
        .says("no offset from this seed");
}

#[test]
fn a_key_file_is_never_replaced_and_its_folder_is_tried_first() {
    let (folder, hit) = (Folder::new(), &VECTORS["sweeps"]["account"]["hits"][0]);
    let taken = format!("keys/{}.json", text(&hit["address"]));
    folder.write("seed", seed("private"));
    folder.write(&taken, "mine");
    let combine = format!(
        "key combine --json --seed seed --foreign-seed --offset {:x} --address {}",
        hit["offset"].as_u64().unwrap(),
        text(&hit["address"])
    );
    let result = folder.run(&combine).exits(0).objects().remove(0);
    assert_eq!(describe(&stored_key(&folder, &result), "")["address"], hit["address"]);
    assert_eq!(folder.read(&taken), "mine");

    folder.write("blocked/keys", "a file");
    folder
        .run("vanity account --dir blocked --prefix 0123456789abcdef")
        .exits(2)
        .says("cannot write keys");
}

#[test]
fn a_key_file_is_private_under_any_umask() {
    let folder = Folder::new();
    let mut command = folder.command("key new --json");
    if cfg!(unix) {
        command = folder.program("sh");
        command.args(["-c", "umask 000; exec \"$0\" key new --json", env!("CARGO_BIN_EXE_quern")]);
    }
    let made = Ran::of(&mut command).exits(0).objects().remove(0);
    assert!(is_private(&folder.join(text(&made["key_file"]))) && is_private(&folder.join("keys")));
}

#[test]
fn combine_takes_the_best_score_only_among_scores_of_one_mode() {
    let folder = Folder::new();
    folder.write("seed", crate::seed("private"));
    let search = |mode| {
        let key = crate::seed("public");
        let flags = format!("vanity account {SEARCH} --public-key {key} --start 1 --span 500");
        folder.run(&format!("{flags} --score {mode}")).exits(0).objects()
    };
    let combine =
        || folder.run(&format!("key combine --json --seed seed --foreign-seed --result {RESULTS}"));
    let best = search("leading-zeros").pop().unwrap();
    // A stated score counts for nothing.
    let mut lines = json_lines(&folder.read(RESULTS));
    assert!(lines.len() > 1);
    lines[0]["score"] = 39.into();
    folder.write(RESULTS, String::from_iter(lines.iter().map(|line| format!("{line}\n"))));
    assert_eq!(combine().exits(0).objects()[0]["address"], best["address"]);
    search("numbers");
    combine().exits(2).says("--address");
}

#[test]
fn a_password_that_another_wallet_would_change_is_refused() {
    let folder = Folder::new();
    for (password, wallet) in [("pass²", "ethers"), ("e\u{301}", "ethers"), ("hunter2 ", "cast")] {
        folder.write("password", password);
        for command in ["key new", "vanity account --prefix c0 --device cpu"] {
            folder.run(&format!("{command} --password-file password")).exits(2).says(wallet);
        }
    }
    assert!(!folder.join("keys").exists());
}

/// A keystore that another library wrote.
fn foreign_keystore(folder: &Folder, key: &[u8], password: &str) {
    let mut random = rand::thread_rng();
    eth_keystore::encrypt_key(folder.path(), &mut random, key, password, Some("store")).unwrap();
}

#[test]
fn a_keystore_opens_with_the_password_that_ethers_normalized() {
    let folder = Folder::new();
    foreign_keystore(&folder, &[7; 32], "pass2");
    folder.write("password", "pass²");
    let opened = folder.run("key address store --password-file password --print-key").exits(0);
    assert!(opened.stdout.contains(&"07".repeat(32)), "{opened:?}");
}

#[test]
fn old_keystores_of_geth_open_or_name_their_cipher() {
    let folder = Folder::new();
    folder.write("password", "foo");
    let open = || folder.run("key address --json store --password-file password --print-key");
    for length in [30, 31] {
        foreign_keystore(&folder, &vec![7; length], "foo");
        let key = format!("0x{:0>64}", "07".repeat(length));
        assert_eq!(open().exits(0).objects()[0]["private_key"], key);
    }
    let in_cbc_mode = (folder.read("store").replace("aes-128-ctr", "aes-128-cbc"))
        .replace("\"ciphertext\":\"", &format!("\"ciphertext\":\"{}", "00".repeat(17)))
        .replace("\"version\":3", "\"version\":\"1\"");
    folder.write("store", in_cbc_mode);
    open().exits(2).says("aes-128-cbc");
}

#[test]
fn no_error_repeats_a_private_key() {
    let (folder, key) = (Folder::new(), seed("private"));
    folder.write("jobs.toml", format!("[[job]]\nworkload = 'vanity'\ntarget = '{key}'\n"));
    let commands = [
        "key new KEY",
        "key address FILE 0xKEY",
        "key combine --seed s --offset 1 --address 0xKEY",
        "key combine --seed s --offset 1 --address=KEY0",
        "key new --password-file KEY",
        "vanity account --prefix KEY",
        "vanity create2 --deployer KEY",
        "KEY",
        "profanity2 --zeros KEY",
        "run jobs.toml",
    ];
    for command in commands {
        let ran = folder.run(&command.replace("KEY", key));
        let shown = format!("{}{}", ran.stdout, ran.stderr);
        assert!(ran.status != Some(0) && shown.contains("error"), "{command}: {ran:?}");
        assert!(!shown.contains(&key[..12]) && !shown.contains(&key[52..]), "{command}: {shown}");
    }
}
