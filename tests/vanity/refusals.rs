//! Input that is refused before any search.

use crate::common::Folder;
use crate::{VECTORS, create2, rows, seed, text};

#[test]
fn bad_input_is_refused_at_once_with_its_cause() {
    let (salts, factory) = (create2(), "0x4e59b44847b379578588920cA78FbF26c0B4956C");
    let given = format!("vanity account --prefix a --public-key {}", seed("public"));
    let cases = [
        ("vanity account".into(), "say what to search for"),
        ("vanity account --prefix deag".into(), "'g' is not a hex digit"),
        (format!("vanity account --prefix dead --pattern beef{}", "?".repeat(36)), "conflict"),
        ("vanity account --prefix aB --suffix 1 --hook-flags 0".into(), "conflict"),
        ("vanity account --pattern dead".into(), "40 places"),
        ("vanity account --bits 0xf0=0x01".into(), "outside the mask"),
        ("vanity account --bits 1=0,1=1 --suffix 10,11,20,21,30,31,40,41,50,51,60,61,70,71,80,81,90".into(), "more than 16"),
        ("vanity account --contains 0123456789abcdef0".into(), "1 in 2^64"),
        ("vanity account --contains be?f".into(), "'?' is not a hex digit"),
        ("vanity account --below 0x42".into(), "give 40 hex digits"),
        (format!("vanity account --above {factory} --below {factory}"), "conflict"),
        (format!("vanity account --above 0x{:040x} --below 0x{:040x}", 7, 9), "1 in 2^64"),
        ("vanity account --words missing".into(), "no such file"),
        ("vanity account --prefix 1 --score leading-zeros".into(), "meet the rest of the goal"),
        ("vanity account --score mirror --stop-score 21".into(), "no address can score 21"),
        ("vanity account --score prettiest".into(), "leading-zeros"),
        ("vanity account --prefix a --min-score 3".into(), "need --score"),
        ("vanity account --prefix a --all".into(), "need --public-key"),
        ("vanity account --prefix a --start 1".into(), "need --public-key"),
        ("vanity contract --prefix a --span 1".into(), "need --public-key"),
        ("vanity account --prefix a --nonce 1".into(), "vanity contract"),
        ("vanity account --prefix a --password-file missing".into(), "no such file"),
        (format!("{given} --shard 0/2"), "--shard needs --start"),
        (format!("{given} --print-key"), "makes no key"),
        (format!("{given} --span 0"), "--span must be from 1"),
        (format!("{given} --start 0x{}", "f".repeat(64)), "order of the curve"),
        (format!("{salts} --score zeros --all"), "needs --min-score"),
        (format!("{salts} --prefix a --start 0x{} --span 2", "f".repeat(64)), "from 1 to 1"),
        (
            format!("{salts} --prefix a --caller {factory} --start 0x1{}", "0".repeat(40)),
            "must begin with",
        ),
        (format!("{salts} --prefix a --createx"), "leave out --deployer"),
        (format!("{salts} --prefix a --chain-id 1"), "add --createx"),
        (format!("vanity create2 --prefix a --deployer {factory}"), "needs --init-code"),
        ("vanity create2 --prefix a --createx --init-code 0x6080".into(), "name of a file"),
        ("vanity create3 --prefix a --createx --chain-id 1".into(), "--unguarded"),
        (
            format!(
                "vanity create3 --prefix a --unguarded --deployer {}",
                factory.replace('C', "c")
            ),
            "EIP-55",
        ),
    ];
    let off_curve = rows(&VECTORS["invalid_public"]).iter();
    let off_curve = off_curve.map(|row| {
        (format!("vanity account --prefix a --public-key {}", text(&row["public"])), "not a point")
    });
    let folder = Folder::new();
    for (arguments, cause) in cases.into_iter().chain(off_curve) {
        folder.run(&arguments).exits(2).says(cause);
        assert_eq!(folder.files_ending("").len(), 0, "{arguments} wrote a file");
    }
}

#[test]
fn a_private_key_given_by_mistake_is_not_repeated() {
    let (folder, secret) = (Folder::new(), seed("private"));
    folder.write("seed", secret);
    folder.write("broken", format!("{{\"version\": \"{secret}\"}}"));
    for arguments in [
        format!("vanity account --prefix a --public-key {secret}"),
        format!("key address 0x{secret}"),
        "key address broken".into(),
        format!("key combine --seed seed --result {secret}"),
    ] {
        assert!(!folder.run(&arguments).exits(2).stderr.contains(&secret[..16]), "{arguments}");
    }
}
