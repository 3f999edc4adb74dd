//! Lines as people type them: each is worked exactly as written, or stays with a warning.

use std::fs;

use crate::folder::{Folder, RESULTS, WORK};

const AID: &str = "0123456789ABCDEF0123456789ABCDEF";
const GOOD: &[u8] = b"Factor=11,1,8\n";

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_line_in_doubt_stays_and_its_cause_is_named() {
    let appended_by_powershell = utf16("Factor=23,1,8\r\n");
    let lines: [(&[u8], _); _] = [
        (b"Factor=1,277,20,30\n", "four numbers"),
        (b"Factor=66362159,1,2^34\n", "plain bit levels"),
        (b"Factor=base=17,1055167,1,40\n", "base 2"),
        (b"Factor=W29,1,20\n", "needs --wagstaff"),
        (b"Factor=11,1,8,\"29\"\n", "29 is no factor of M11"),
        (b"Factor=11,1,8,\"1\"\n", "1 is no factor of M11"),
        (b"Factor=11,1,8,\x9323\x94\n", "plain bit levels"),
        (b"\xA0Factor=23,1,8\n", "not UTF-8"),
        (b"Factor=23,1,8 // mineFactor=29,1,8\n", "second assignment"),
        (&appended_by_powershell, "UTF-16"),
    ];
    for (line, cause) in lines {
        let folder = Folder::with(&[]);
        folder.write(WORK, [line, b"\n", GOOD].concat());
        folder.run("run").says("worktodo.txt:1: line left as it is").says(cause);
        assert_eq!(folder.summary(), ["11 1-8 23,89"], "{cause}");
        assert_eq!(fs::read(folder.join(WORK)).unwrap(), [line, b"\n"].concat(), "{cause}");
    }
}

#[test]
fn text_pasted_from_a_web_page_is_read_rightly() {
    let folder = Folder::with(&[(WORK, "\u{a0}\u{200b}Factor=11,1,8,“23”\n")]);
    folder.run("run");
    assert_eq!(folder.summary(), ["11 1-8 89"]);
    assert_eq!(folder.results()[0]["known-factors"], serde_json::json!(["23"]));
}

#[test]
fn files_that_powershell_wrote_are_worked() {
    let folder = Folder::with(&[]);
    folder.write(WORK, utf16("\u{feff}Factor=11,1,8\r\n# café\r\n"));
    folder.write("worktodo.add", utf16("\u{feff}Factor=23,1,8\r\n"));
    folder.run("run");
    assert_eq!(folder.summary(), ["11 1-8 23,89", "23 1-8 47"]);
    assert_eq!(folder.read(WORK), "# café\r\n");
}

#[test]
fn a_wagstaff_run_leaves_mersenne_lines_and_results_alone() {
    let mersenne = format!("Factor={AID},29,1,20\nFactor=M29,1,20\n");
    let work = format!("{mersenne}Factor=29,1,20\nFactor=W29,1,30,\"59\"\n");
    let folder = Folder::with(&[(WORK, &work), ("mfaktc.ini", "LegacyResultsTxt=1")]);
    folder.run("factor --worktodo --wagstaff").says("Mersenne assignment");
    assert_eq!(folder.read(WORK), mersenne);
    assert!(!folder.has(RESULTS) && !folder.has("results.txt"));
    assert_eq!(folder.read("wagstaff-results.txt").matches("W29 has a factor").count(), 2);
}
