//! The command line and output that profanity2's users rely on.

use crate::common::Folder;
use crate::{Running, VECTORS, seed, text};

/// The score, if any, and the address of a result line, which its offset must give.
fn check_line(line: &str, kind: &str, combine_flags: &str) -> (Option<usize>, String) {
    let words: Vec<_> = line.split_whitespace().collect();
    let [_, "Time:", seconds, score @ .., "Private:", offset, _, address] = &words[..] else {
        panic!("{line:?}");
    };
    let score = score.last().map(|score| score.parse().unwrap());
    let shown = score.map(|score| format!(" Score: {score:2}")).unwrap_or_default();
    let lower_case = address.to_lowercase();
    assert_eq!(
        line,
        format!("\x1b[2K\r  Time: {seconds:>6}{shown} Private: {offset:0>66} {kind}: {lower_case}")
    );
    let folder = Folder::new();
    folder.write("seed", seed("private"));
    folder
        .run(&format!(
            "key combine --seed seed --foreign-seed --offset {offset} --address {address} {combine_flags}"
        ))
        .exits(0);
    (score, lower_case)
}

#[test]
fn scores_rise_and_each_offset_is_plain() {
    let folder = Folder::new();
    let arguments = format!(
        "profanity2 --zero-bytes --numbers -c -w 64 -I 16384 -n -z {} --device cpu",
        seed("public")
    );
    let mut best = 0;
    for line in &Running::until(folder.command(&arguments), 2).lines {
        let (score, address) = check_line(line, "Contract", "--nonce 0");
        assert_eq!(score, Some(address[2..].chars().filter(char::is_ascii_digit).count()));
        assert!(score > Some(std::mem::replace(&mut best, score.unwrap())));
    }
    assert!(folder.files_ending("").is_empty());
}

#[cfg(unix)]
#[test]
fn a_link_of_that_name_prints_every_exact_match() {
    let folder = Folder::new();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_quern"), folder.join("profanity2.x64")).unwrap();
    let mut command = folder.program(folder.join("profanity2.x64"));
    command.args(["-e", "0xDe", "--publicKey", seed("public"), "--device", "cpu"]);
    for line in &Running::until(command, 3).lines {
        let (score, address) = check_line(line, "Address", "");
        assert_eq!((score, &address[2..3], &address[4..6]), (None, "0", "de"));
    }
}

#[test]
fn errors_go_to_standard_output_with_status_1() {
    let (folder, key) = (Folder::new(), seed("public"));
    assert!(folder.run("profanity2").exits(0).stdout.contains("--leading-range"));
    let refused = [
        ("--zeros".into(), "-z"),
        (format!("--zeros -z {}", text(&VECTORS["invalid_public"][0]["public"])), "not a point"),
        (format!("--leading g -z {key}"), "hex digit"),
        (format!("--range -m 5 -M 3 -z {key}"), "no address can score"),
        (format!("--zeros --device cpu -s 0 -z {key}"), "no device"),
        ("--unheard-of".into(), "--unheard-of"),
    ];
    for (arguments, cause) in refused {
        let ran = folder.run(&format!("profanity2 {arguments}")).exits(1);
        assert!(ran.stdout.contains(cause), "{ran:?}");
    }
}
