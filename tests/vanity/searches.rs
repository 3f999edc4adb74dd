//! Targets, goals and what a search records.

use quern::internals::vanity::{Address, Score, Word};
use serde_json::Value;

use crate::common::{Folder, device_kinds, json_lines};
use crate::{RESULTS, VECTORS, addresses, create2, rows, scores, text};

/// The first salts' addresses, by the library's reference.
fn first_addresses(count: u32) -> impl Iterator<Item = Address> {
    let sweep = &VECTORS["sweeps"]["create2"];
    let (deployer, hash): (Address, Word) = (
        text(&sweep["deployer"]).parse().unwrap(),
        text(&sweep["init_code_hash"]).parse().unwrap(),
    );
    (0..count).map(move |salt| deployer.create2(format!("{salt:064x}").parse().unwrap(), hash))
}

#[test]
fn every_kind_of_goal_finds_exactly_its_matches() {
    type Meaning = fn(&str) -> bool;
    fn zero_bytes(digits: &str) -> usize {
        digits.as_bytes().chunks(2).filter(|byte| byte == b"00").count()
    }
    let pattern = format!("--pattern 0x{}a?7{}", "X".repeat(17), "?".repeat(20));
    let goals: [(&str, Meaning); 10] = [
        ("--prefix 0xAb", |it| it.to_lowercase().starts_with("ab")),
        ("--prefix 12,34 --prefix 5 --suffix 0", |it| {
            ["12", "34", "5"].iter().any(|p| it.starts_with(p)) && it.ends_with('0')
        }),
        ("--prefix aB,C --suffix d --case-sensitive", |it| {
            (it.starts_with("aB") || it.starts_with('C')) && it.ends_with('d')
        }),
        (&pattern, |it| it[17..18].eq_ignore_ascii_case("a") && &it[19..20] == "7"),
        ("--hook-flags before-swap,after-swap", |it| {
            u16::from_str_radix(&it[36..], 16).unwrap() & 0x3fff == 0xc0
        }),
        ("--bits 0x1f5=0x104", |it| u16::from_str_radix(&it[36..], 16).unwrap() & 0x1f5 == 0x104),
        ("--zero-bytes 2", |it| zero_bytes(it) >= 2),
        ("--leading-zero-bytes 1 --zero-bytes 2", |it| it.starts_with("00") && zero_bytes(it) >= 2),
        ("--leading-zero-bytes 1 --zero-bytes 2 --either", |it| {
            it.starts_with("00") || zero_bytes(it) >= 2
        }),
        ("--score leading:7 --min-score 2", |it| it.starts_with("77")),
    ];
    let mut all: Vec<_> = first_addresses(60_000).map(|address| address.to_string()).collect();
    all.sort();
    for device in device_kinds() {
        for (goal, meaning) in goals {
            let ran = Folder::new()
                .run(&format!(
                    "{} --device {device} {goal} --all --start 0 --span 60000",
                    create2()
                ))
                .exits(0);
            let expected: Vec<_> = all.iter().filter(|address| meaning(&address[2..])).collect();
            assert_eq!(addresses(&ran.objects()), expected, "{goal} on {device}");
        }
    }
}

#[test]
fn a_flood_loses_nothing_even_with_room_for_one_report() {
    let mut expected: Vec<_> =
        first_addresses(30_000).filter(|it| it.0[19] % 2 == 0).map(|it| it.to_string()).collect();
    expected.sort();
    for device in device_kinds() {
        let folder = Folder::new();
        let flags = format!(
            "--device {device} --bits 1=0 --all --start 0 --span 30000 --set report-room=1"
        );
        let printed = folder.run(&format!("{} {flags}", create2())).exits(0).objects();
        assert_eq!(addresses(&printed), expected, "{device}");
        assert_eq!(json_lines(&folder.read(RESULTS)), printed);
    }
}

#[test]
fn a_scored_search_shows_rising_scores_and_ends_with_the_best() {
    for (device, mode) in
        device_kinds().into_iter().flat_map(|device| [(device, "uniswap-v4"), (device, "letters")])
    {
        let score: Score = mode.parse().unwrap();
        let search = format!("{} --device {device} --score {mode} --start 0", create2());
        let found = Folder::new().run(&format!("{search} --span 50000")).exits(0).objects();
        let best = first_addresses(50_000).map(|address| score.of(address)).max().unwrap();
        assert!(scores(&found).is_sorted_by(|a, b| a < b), "{found:?}");
        assert_eq!(scores(&found).pop(), Some(best.into()));
        let stopped = Folder::new()
            .run(&format!("{search} --min-score 5 --stop-score {best}"))
            .exits(0)
            .objects();
        assert!(scores(&stopped)[0] >= 5 && scores(&stopped).pop() >= Some(best.into()));
    }
}

#[test]
fn a_search_states_its_odds_and_stops_at_the_count() {
    let (folder, search) = (Folder::new(), format!("{} --device cpu", create2()));
    let first = folder
        .run(&format!("{search} --prefix DEAD"))
        .exits(0)
        .says("1 in 65,536")
        .says("--start 0x")
        .objects();
    let more = folder.run(&format!("{search} --prefix 0xdead --count 3")).exits(0).objects();
    assert_eq!((first.len(), more.len()), (1, 3));
    let recorded = json_lines(&folder.read(RESULTS));
    assert!(
        addresses(&recorded).iter().all(|address| address.to_lowercase().starts_with("0xdead"))
    );
    assert_eq!(recorded, [first, more].concat());
    assert_eq!(folder.files_ending("").len(), 1, "only the results stay");

    folder.run(&format!("{search} --prefix deadbeef --start 0 --span 1000")).exits(5);
    folder
        .run(&format!("{search} --prefix deadbeefdeadbeef00 --time 100ms"))
        .exits(5)
        .says("centuries");
}

#[test]
fn createx_salts_are_shown_raw_and_guarded_and_never_revert() {
    let createx = &VECTORS["createx"];
    let (folder, sender) = (Folder::new(), text(&createx["sender"]));
    for (case, kind) in
        rows(&createx["cases"]).iter().flat_map(|case| [(case, "create2"), (case, "create3")])
    {
        let salt = text(&case["salt"]);
        let is_senders = salt[..40].eq_ignore_ascii_case(&sender[2..]);
        let mut flags =
            format!("vanity {kind} --json --device cpu --start 0x{salt} --span 1 --bits 0=0 ");
        flags += &if is_senders {
            format!("--createx --caller {sender}")
        } else {
            format!("--deployer {} --unguarded", text(&createx["factory"]))
        };
        if kind == "create2" {
            flags += &format!(" --init-code-hash {}", text(&createx["init_code_hash"]));
        }
        if &salt[40..42] == "01" && (is_senders || salt.starts_with("0000")) {
            flags += &format!(" --chain-id {}", case["chain_id"]);
        }
        if case[kind].is_null() {
            folder.run(&flags).exits(2).says("revert");
            continue;
        }
        let result = folder.run(&flags).exits(0).objects().remove(0);
        assert_eq!(result["address"], case[kind], "{flags}");
        assert_eq!(
            [&text(&result["salt"])[2..], &text(&result["guarded_salt"])[2..]],
            [salt, text(&case["guarded"])]
        );
        assert_eq!(result["caller"], if is_senders { sender.into() } else { Value::Null });
    }
}

#[test]
fn a_random_salt_begins_with_its_caller_and_guard() {
    let caller = text(&VECTORS["createx"]["sender"]).to_lowercase();
    let search = format!("vanity create3 --json --device cpu --prefix 00 --caller {caller}");
    let salt_of = |flags: &str, said| {
        text(
            &Folder::new()
                .run(&format!("{search} {flags}"))
                .exits(0)
                .says(said)
                .objects()[0]["salt"],
        )
        .to_owned()
    };
    assert!(salt_of("--createx --chain-id 8453", "").starts_with(&format!("{caller}01")));
    assert!(salt_of("--createx --start 7", "").starts_with(&format!("{caller}000000")));
    let plain = format!("--deployer {caller}");
    let salts = [(); 2].map(|()| salt_of(&plain, "only where the factory checks it"));
    assert!(salts[0].starts_with(&caller) && salts[0] != salts[1]);
}
