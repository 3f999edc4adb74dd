//! Bounds, words, infixes and scores among matches, on every target and kernel.

use serde_json::Value;

use crate::common::{Folder, has_opencl};
use crate::{addresses, seed, text};

const OWNER: &str = "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266";
const WETH: &str = "0x4200000000000000000000000000000000000006";

/// The factory 0x11…11 with the init code `00`.
const CREATE2: &str = "create2 --deployer 0x1111111111111111111111111111111111111111 \
     --init-code-hash 0xbc36789e7a1e281436464229828f817d6612f7b477d66591ff96a9e064bcc98a";

fn search(folder: &Folder, flags: &str) -> Vec<Value> {
    folder.run(&format!("vanity {flags} --json")).exits(0).objects()
}

/// The addresses are from ethers.
#[test]
fn each_goal_gives_its_known_first_salt() {
    let folder = Folder::new();
    folder.write("words", "dead\nbeef\ncafe\nf00d\nc0ffee\n");
    let below = format!("--below {WETH}");
    for (goal, salt, address, word) in [
        (&*below, 5, "0x008559A3a9E24836d9B6110Cc51EB742A0F425d9", None),
        (
            &format!("{below} --suffix b07"),
            22_632,
            "0x1340541b55ae3bD30eB307CBb97eD32aF1034b07",
            None,
        ),
        ("--contains beef", 400, "0x9B8E46820bcfFa2DbEEfC76687ae97d7989f7eA9", Some("beef")),
        ("--words words", 12_716, "0xdeADE89cAFdC79890f6D9663e87Dc1e9AB42De19", Some("dead")),
    ] {
        let range = format!("--all --start 0 --span {}", salt + 1);
        let found = search(&folder, &format!("{CREATE2} --device cpu {goal} {range}"));
        assert_eq!(addresses(&found), [address], "{goal}");
        assert_eq!(found[0]["salt"], format!("0x{salt:064x}"));
        assert_eq!(found[0]["word"].as_str(), word);
    }
}

/// Every address of a small range is listed once, and each goal must give just those that its
/// meaning picks from their text.
fn sweep(target: &str, kernels: &[&str]) {
    type Meaning = fn(&str) -> bool;
    /// The list has every multiple of 37, in four digits.
    fn is_listed(digits: &str) -> bool {
        u32::from_str_radix(&digits[..4], 16).unwrap().is_multiple_of(37)
    }
    let goals: [(&str, Meaning); 6] = [
        (&format!("--above 0x3f{:038} --below {WETH}", 0), |it| {
            ("3f".."42").contains(&&*it.to_lowercase())
        }),
        ("--words many", is_listed),
        ("--words cased --case-sensitive", |it| {
            ["aB", "C1", "c"].iter().any(|w| it.starts_with(w))
        }),
        ("--contains 0xBEE,c0ff", |it| {
            ["bee", "c0ff"].iter().any(|w| it.to_lowercase().contains(w))
        }),
        ("--contains aB --case-sensitive --suffix 1,2", |it| {
            it.contains("aB") && it.ends_with(['1', '2'])
        }),
        (&format!("--score zeros --min-score 4 --below {WETH} --contains 12"), |it| {
            it.matches('0').count() >= 4 && it < "42" && it.contains("12")
        }),
    ];
    let folder = Folder::new();
    folder
        .write("many", String::from_iter((0..65_536).step_by(37).map(|it| format!("{it:04x}\n"))));
    folder.write("cased", "aB\nC1\nc\n");
    let target = format!("{target} --all --start 1 --span 2000");
    let all = search(&folder, &format!("{target} --device cpu --bits 0=0"));
    for (goal, meaning) in goals {
        let mut expected = addresses(&all);
        expected.retain(|address| meaning(&address[2..]));
        assert!(expected.len() > 4, "{goal}");
        for kernel in kernels.iter().filter(|&&it| it == "keccak-simd" || has_opencl()) {
            let device = if *kernel == "keccak-simd" { "cpu" } else { "opencl" };
            let found =
                search(&folder, &format!("{target} {goal} --device {device} --kernel {kernel}"));
            assert_eq!(addresses(&found), expected, "{goal} with {kernel}");
        }
    }
}

const KERNELS: [&str; 3] = ["keccak-simd", "keccak-plain", "keccak-sliced"];

#[test]
fn create2_gives_exactly_the_matches() {
    sweep(CREATE2, &KERNELS);
}

#[test]
fn a_safe_gives_exactly_the_matches() {
    sweep(&format!("safe --owners {OWNER}"), &KERNELS);
}

#[test]
fn an_account_gives_exactly_the_matches() {
    sweep(&format!("account --public-key {}", seed("public")), &KERNELS);
}

/// The emulated subgroup is slow to compile, and these differ from the others only in their hashes.
#[test]
fn the_other_targets_give_exactly_the_matches() {
    for target in [
        format!("safe --owners {OWNER} --chain-id 8453"),
        format!("create3 --deployer create3-factory --caller {OWNER}"),
        format!("{CREATE2} --caller {OWNER} --salt-rule padded-caller"),
        format!("contract --public-key {}", seed("public")),
    ] {
        sweep(&target, &KERNELS[..2]);
    }
}

#[test]
fn a_score_counts_only_the_addresses_that_meet_the_other_flags() {
    let flags = format!("{CREATE2} --device cpu --start 0 --span 300000 --hook-flags before-swap");
    let folder = Folder::new();
    let hooks = search(&folder, &format!("{flags} --all"));
    let zeros = |address: &str| address[2..].matches('0').count() as u64;
    let ran = folder.run(&format!("vanity {flags} --json --score zeros")).exits(0);
    let best = ran.says("matches and scores").objects();
    assert!(best.iter().all(|result| addresses(&hooks).contains(&text(&result["address"]))));
    assert_eq!(
        best.last().unwrap()["score"].as_u64(),
        addresses(&hooks).into_iter().map(zeros).max()
    );
}

#[test]
fn any_number_of_prefixes_runs_in_one_pass_and_a_result_names_the_longest() {
    let folder = Folder::new();
    let range = format!("{CREATE2} --device cpu --start 0 --span 2000 --all");
    let list = Vec::from_iter((0x10..0x30).map(|it| format!("{it:x}")).chain(["2".into()]));
    let found = search(&folder, &format!("{range} --prefix {}", list.join(",")));
    assert_eq!(addresses(&found), addresses(&search(&folder, &format!("{range} --prefix 1,2"))));
    assert!(found.iter().all(|it| text(&it["word"]) == text(&it["address"])[2..4].to_lowercase()));

    let most = String::from_iter((0..100_000).map(|it| format!("{:06x}\n", 160 * it)));
    folder.write("most", &most);
    let ran = folder.run(&format!("vanity {range} --words most")).exits(0).says("1 in 168 ");
    assert!(
        ran.stdout.lines().all(|it| it.contains(&format!(" word {} ", it[2..8].to_lowercase())))
    );
    folder.write("more", most + "f");
    folder.run(&format!("vanity {range} --words more")).exits(2).says("more than 100,000");
}

#[test]
fn a_word_list_is_read_as_people_save_it_or_its_line_is_named() {
    let folder = Folder::new();
    let flags = format!("{CREATE2} --device cpu --start 0 --span 3000 --all --words list");
    let found = |list: &[u8]| {
        folder.write("list", list);
        let results = search(&folder, &flags);
        Vec::from_iter(results.iter().map(|it| format!("{} {}", it["address"], it["word"])))
            .into_iter()
            .collect::<std::collections::BTreeSet<_>>()
    };
    let clean = found(b"ab\nc0f\n");
    let utf16 = "\u{feff}ab\r\nc0f\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    for list in [
        &b"\xEF\xBB\xBFc0f\r\n\r\nAB"[..],
        b"# caf\xE9\r 0xAB\t# mine\r0XC0F \rab\r",
        b"\"ab\",,\n,,\nc0f;\n",
        &Vec::from_iter(utf16),
    ] {
        assert_eq!(found(list), clean, "{list:?}");
    }
    for (list, cause) in [
        ("ab\n\ncoffee\n", "line 3: 'o' is not a hex digit"),
        ("ab\ndead beef\n", "line 2: give one word on each line"),
        (&format!("ab\n{OWNER}\n"), "line 2: a prefix of 40 characters is rarer than 1 in 2^64"),
        ("# nothing\n", "no words"),
    ] {
        folder.write("list", list);
        folder.run(&format!("vanity {flags}")).exits(2).says(cause);
    }
}

#[test]
fn a_contracts_key_file_and_result_have_its_word_nonce_and_address() {
    let folder = Folder::new();
    folder.write("words", "ab\ncd\n");
    let result = search(&folder, "contract --nonce 3 --device cpu --words words").remove(0);
    assert_eq!(text(&result["word"]), text(&result["address"])[2..4].to_lowercase());
    let file: Value = serde_json::from_str(&folder.read(text(&result["key_file"]))).unwrap();
    assert_eq!([&file["contract"], &file["nonce"]], [&result["address"], &3.into()]);
}
