//! `quern vanity bitcoin`, from its prefixes to the key that a wallet imports.

use std::path::Path;
use std::sync::LazyLock;

use serde_json::Value;

use crate::common::{Folder, Ran, device_kinds, has_opencl, json_lines};
use crate::{RESULTS, Running, addresses, rows, text};

const SEARCH: &str = "vanity bitcoin --json";

static VECTORS: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../selftest/vanity/bitcoin.json")).unwrap()
});

/// A search for every match among the first offsets from the vectors' seed.
fn sweep(span: u64) -> String {
    format!("{SEARCH} --all --public-key {} --start 1 --span {span}", text(&VECTORS["seed_public"]))
}

fn key_file(folder: &Folder, result: &Value) -> Value {
    serde_json::from_str(&folder.read(text(&result["key_file"]))).unwrap()
}

#[test]
fn the_sweeps_give_exactly_their_hits_on_every_device() {
    let place = |hit: &Value| {
        let offset = hit["offset"].as_u64().map(|offset| format!("0x{offset:064x}"));
        let offset = offset.unwrap_or_else(|| text(&hit["offset"]).into());
        format!("{offset} {} {} {}", hit["lambda_power"], hit["negated"], hit["address"])
    };
    for device in device_kinds() {
        for known in rows(&VECTORS["sweeps"]) {
            let prefixes = Vec::from_iter(rows(&known["prefixes"]).iter().map(text)).join(",");
            let search = sweep(VECTORS["count"].as_u64().unwrap());
            let search = format!("{search} --prefix {prefixes} --device {device}");
            let mut hits = Vec::from_iter(rows(&known["hits"]));
            let is_plain = |hit: &&Value| hit["lambda_power"] == 0 && hit["negated"] == false;
            // Each form is a program to compile, so only one type also tries plain offsets.
            for more in
                ["", "--plain-offsets"].iter().take(1 + usize::from(known["type"] == "p2wpkh"))
            {
                hits.retain(|hit| more.is_empty() || is_plain(hit));
                let found = Folder::new().run(&format!("{search} {more}")).exits(0).objects();
                let mut places = Vec::from_iter(found.iter().map(place));
                places.sort();
                assert_eq!(places, Vec::from_iter(hits.iter().copied().map(place)), "{search}");
                for result in found {
                    assert_eq!(result["address_type"], known["type"]);
                    assert!(text(&result["address"]).starts_with(text(&result["word"])));
                }
            }
        }
    }
}

/// Each word ends at the first character in which two neighbours in sorted order differ, so one of
/// them lies just inside an end of the word's range and the other just outside.
#[test]
fn words_match_as_text_does_at_both_ends_of_their_ranges() {
    for start in ["1", "3", "bc1q"] {
        let folder = Folder::new();
        let all =
            folder.run(&format!("{} --prefix {start} --device cpu", sweep(200))).exits(0).objects();
        let all = addresses(&all);
        assert_eq!(all.len(), 6 * 200);
        let words = all.windows(2).step_by(7).enumerate().map(|(number, pair)| {
            let shared = pair[0].bytes().zip(pair[1].bytes()).take_while(|(a, b)| a == b).count();
            &pair[number % 2][..(shared + 1).max(start.len() + 2)]
        });
        let words = Vec::from_iter(words);
        folder.write("words", words.join("\r\n"));
        for (flag, fold) in
            [("", str::to_owned as fn(&str) -> String), ("--ignore-case", str::to_lowercase)]
        {
            let has_word = |it: &&str| words.iter().any(|word| fold(it).starts_with(&fold(word)));
            let expected = Vec::from_iter(all.iter().copied().filter(has_word));
            for device in device_kinds() {
                let search = format!("{} --words words {flag} --device {device}", sweep(200));
                assert_eq!(
                    addresses(&folder.run(&search).exits(0).objects()),
                    expected,
                    "{search}"
                );
            }
        }
    }
}

#[test]
fn the_odds_count_every_length_and_spelling_once() {
    let cases = [
        ("1Love", "4,476,343"),
        ("1Love,1LoveMe", "4,476,343"),
        ("1", "1"),
        ("111", "65,536"),
        ("bc1qace", "32,768"),
        ("BC1QACE,bc1qacc", "16,384"),
        // The four spellings cover 4 * 58^31 of the 2^192 numbers of a P2SH address.
        ("3ab,3cd --ignore-case", "338"),
    ];
    for (prefix, odds) in cases {
        let ran = Folder::new().run(&format!("{} --device cpu --prefix {prefix}", sweep(1)));
        ran.says(&format!("odds: 1 in {odds} addresses"));
    }
}

#[test]
fn a_prefix_that_no_new_address_can_have_is_refused_with_the_reason() {
    let folder = Folder::new();
    folder.write("mixed", "# two types\n1Love\nbc1qace\n");
    folder.write("bare", "\nLove\n");
    folder.write("existing", "1BgGZ9tcN4rm9KBzDn7KprQz87SZ26SAMH\n");
    let many = ["1abcdefgh", "1bcdefghj", "1cdefghjk"].map(|start| {
        String::from_iter("abcdefghjkmnpqrstuvwxyz".chars().map(|it| format!("{start}{it}mnpq\n")))
    });
    folder.write("many", many.concat().repeat(4));
    let cases = [
        ("", "--prefix 1Love"),
        ("--prefix Love", "1, 3 or bc1q"),
        ("--prefix bc1", "1, 3 or bc1q"),
        ("--prefix bc1pace", "Taproot"),
        ("--prefix 1love", "--ignore-case"),
        ("--prefix 1C0ffee --ignore-case", "no address has '0'"),
        ("--prefix 1Lövé", "no address has 'ö'"),
        ("--prefix 3love --ignore-case --prefix 3Zoo", "from 31h1vY... to 3R2cue..."),
        ("--prefix 31a", "no address begins with 31a"),
        ("--prefix bc1qbob", "'b' cannot follow bc1q"),
        ("--prefix 1Love,3Love", "one type of address"),
        ("--prefix 1LoveLoveLove", "1 in 2^64"),
        ("--prefix 1111111111", "1 in 2^64"),
        ("--prefix bc1qaceaceaceacea", "1 in 2^64"),
        ("--prefix 1abcdefghjkmnpqrstuvwxyzabcdefghjkmnpq --ignore-case", "1 in 2^64"),
        ("--words existing", "1 in 2^64"),
        ("--words mixed", "line 3"),
        ("--words bare", "line 2"),
        ("--words many --ignore-case", "too many spellings"),
        ("--words mixed --prefix 1A", "either with"),
        ("--prefix 1A --suffix 1", "for Ethereum"),
        ("--score zeros", "for Ethereum"),
        ("--prefix 1A --nonce 1", "vanity contract"),
        ("--prefix 1A --all", "need --public-key"),
        ("--prefix 1A --kernel keccak-simd", "hash160-simd"),
    ];
    for (flags, cause) in cases {
        let ran = folder.run(&format!("{SEARCH} --device cpu {flags}")).exits(2).says(cause);
        assert_eq!(ran.stdout, "");
    }
}

#[test]
fn a_key_has_the_addresses_wif_and_descriptors_of_the_vectors() {
    let folder = Folder::new();
    for key in rows(&VECTORS["keys"]) {
        folder.write("key", text(&key["private"]));
        for (kind, address) in key["addresses"].as_object().unwrap() {
            let shown =
                folder.run(&format!("key address key --json --print-key --address-type {kind}"));
            let shown = shown.exits(0).objects().remove(0);
            assert_eq!(
                [&shown["address"], &shown["wif"], &shown["descriptor"]],
                [address, &key["wif"], &key["descriptors"][kind]]
            );
        }
    }
}

/// Prints for each key file the address that its hex, its WIF and its descriptor give.
const DERIVE: &str = r#"
const { payments } = require("bitcoinjs-lib");
const { ECPair, Output } = require("@bitcoinerlab/descriptors").DescriptorsFactory(require("@bitcoinerlab/secp256k1"));
for (const path of process.argv.slice(1)) {
  const { address_type, private_key, wif, descriptor } = JSON.parse(require("fs").readFileSync(path));
  const address = ({ publicKey: pubkey }) =>
    address_type == "p2sh-p2wpkh" ? payments.p2sh({ redeem: payments.p2wpkh({ pubkey }) }).address
                                  : payments[address_type]({ pubkey }).address;
  const keys = [ECPair.fromPrivateKey(Buffer.from(private_key.slice(2), "hex")), ECPair.fromWIF(wif)];
  console.log(JSON.stringify([...keys.map(address), new Output({ descriptor, checksumRequired: true }).getAddress()]));
}"#;

/// `.ci/bitcoin` installs the libraries. Without them that part is left out, unless
/// `QUERN_REQUIRE_BITCOINJS` is set, as it is in CI.
#[test]
fn another_library_derives_each_printed_address_from_its_key_file() {
    let (folder, mut results) = (Folder::new(), Vec::new());
    for prefix in ["1Ab", "11", "3ab --ignore-case", "bc1qac"] {
        let ran =
            folder.run(&format!("{SEARCH} --device cpu --count 3 --prefix {prefix}")).exits(0);
        let shown = [ran.stdout.as_str(), &ran.stderr, &folder.read(RESULTS)].concat();
        for result in ran.objects() {
            let file = key_file(&folder, &result);
            assert_eq!(file["address"], result["address"]);
            assert!(
                !shown.contains(text(&file["wif"])) && !shown.contains(text(&file["private_key"]))
            );
            results.push(result);
        }
    }
    assert_eq!(results.len(), 12);

    let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/bitcoin");
    if cfg!(windows) || !installed.join("stamp").exists() {
        let is_required = cfg!(unix) && std::env::var_os("QUERN_REQUIRE_BITCOINJS").is_some();
        return assert!(!is_required, "run .ci/bitcoin first");
    }
    let mut node = folder.program("node");
    node.env("NODE_PATH", installed.join("node_modules")).args(["-e", DERIVE]);
    let derived = Ran::of(node.args(results.iter().map(|it| text(&it["key_file"])))).exits(0);
    let thrice = |result: &Value| Value::from(vec![result["address"].clone(); 3]);
    assert_eq!(derived.objects(), Vec::from_iter(results.iter().map(thrice)));
}

#[test]
fn an_encrypted_key_gives_the_same_forms_as_were_printed() {
    let folder = Folder::new();
    folder.write("password", "secret");
    let flags = "--password-file password --print-key";
    let found =
        folder.run(&format!("{SEARCH} --device cpu --prefix 3Ab {flags}")).exits(0).objects();
    let path = text(&found[0]["key_file"]);
    let opened = folder.run(&format!("key address --json {path} {flags}")).exits(0).objects();
    for member in ["address", "address_type", "private_key", "wif", "descriptor"] {
        assert_eq!(text(&opened[0][member]), text(&found[0][member]));
    }
    let stored = folder.read(path) + &folder.read(RESULTS);
    assert!(!stored.contains(text(&found[0]["wif"])) && !stored.contains("private_key"));
    assert_eq!(key_file(&folder, &found[0])["bitcoin_address"], found[0]["address"]);
    let key = eth_keystore::decrypt_key(folder.join(path), "secret").unwrap();
    assert_eq!(found[0]["private_key"], format!("0x{}", hex::encode(key)));
}

#[test]
fn a_seed_and_a_result_from_elsewhere_give_one_key() {
    let (home, rented) = (Folder::new(), Folder::new());
    let seed = home.run("key new --json").exits(0).objects().remove(0);
    let flags = format!(
        "--device cpu --prefix bc1qac --count 2 --public-key {}",
        text(&seed["public_key"])
    );
    let found = rented.run(&format!("{SEARCH} {flags}")).exits(0).objects();
    assert!(!rented.join("keys").exists());
    home.write("found", rented.read(RESULTS));

    let [first, second] = [0, 1].map(|number| text(&found[number]["address"]));
    let combine = |flags: &str| {
        home.run(&format!("key combine --json --seed {} {flags}", text(&seed["key_file"])))
    };
    let made = combine(&format!("--result found --address {first}")).exits(0).objects().remove(0);
    assert_eq!(key_file(&home, &made)["address"], first);
    combine(&format!("--result found --address {second}"))
        .exits(2)
        .says(&format!("already given {first}"));

    let Value::Object(hit) = &found[0] else { panic!("{found:?}") };
    let typed = format!(
        "--offset {} --lambda-power {} {} --address",
        text(&hit["offset"]),
        hit["lambda_power"],
        if hit["negated"] == true { "--negated" } else { "" }
    );
    let again = combine(&format!("{typed} {}", first.to_uppercase())).exits(0).objects().remove(0);
    assert_eq!(key_file(&home, &again), key_file(&home, &made));
    combine(&format!("{typed} {second}")).exits(2).says("do not give");
    combine(&format!("{typed} {}", first.replace("bc1qac", "bc1qca"))).exits(2).says("mistyped");
}

#[test]
fn a_killed_batch_makes_up_its_count() {
    let (folder, run) = (Folder::new(), "run jobs.toml --json --device cpu");
    let job =
        "workload = 'vanity'\ntarget = 'bitcoin'\nprefix = ['1Love', '1Abc']\nignore-case = true";
    folder.write("jobs.toml", format!("[[job]]\n{job}\ncount = 8\n"));
    drop(Running::until(folder.command(run), 1));
    folder.run(run).exits(0);
    let results = json_lines(&folder.read(RESULTS));
    assert_eq!(results.len(), 8);
    assert!(results.iter().all(|it| key_file(&folder, it)["address"] == it["address"]));
}

#[test]
fn shards_merge_into_the_whole() {
    let (folder, search) = (Folder::new(), format!("{} --device cpu --prefix 3Ab", sweep(3000)));
    let whole = Folder::new().run(&search).exits(0).objects();
    for index in 0..2 {
        folder.run(&format!("{search} --shard {index}/2 --dir {index}")).exits(0);
    }
    assert_eq!(addresses(&folder.run("merge --json 0 1").exits(0).objects()), addresses(&whole));
}

#[test]
fn a_wrong_hash_or_sign_gives_no_key() {
    let faults = [
        ("hash160.h", "0xc67178f2", "0xc67178f3"),
        ("bitcoin.h", "sought && has_odd_y(sum, centre)", "false"),
    ];
    for (file, right, wrong) in faults.into_iter().filter(|_| has_opencl()) {
        let folder = Folder::new();
        folder.spoil_kernel(&format!("vanity/{file}"), right, wrong);
        let ran = folder.run(&format!("{SEARCH} --prefix 1A --device opencl --kernel-dir kernels"));
        assert_eq!(ran.exits(4).says("start-up check").stdout, "");
        assert_eq!(std::fs::read_dir(folder.join("keys")).unwrap().count(), 1, "only .gitignore");
    }
}
