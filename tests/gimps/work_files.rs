//! What goes in and what comes out of one undisturbed run.

use crate::folder::{Folder, RESULTS, WORK};
use crate::oracle;

const AID: &str = "0123456789ABCDEF0123456789ABCDEF";

#[test]
fn the_factors_that_peers_have_lost_are_found() {
    let work = "Factor=60003037,31,32\nFactor=1776953,1,36\nFactor=101399,1,38\n\
        Factor=6599953,1,30\nFactor=4294967357,1,44\nFactor=66362159,0,40\nFactor=11,1,60";
    let folder = Folder::with(&[(WORK, work)]);
    let ended = folder.run("run --json");
    let expected = [
        "60003037 31-32 2880145777,3240163999",
        "1776953 1-36 42646873,65718829753",
        "101399 1-38 202799,811193",
        "6599953 1-30 39599719",
        "4294967357 1-44 34359738857",
        "66362159 0-40 6901664537,9157977943",
        "11 1-60 23,89",
    ];
    assert_eq!(folder.summary(), expected);
    assert_eq!(ended.stdout, folder.read(RESULTS));
    assert_eq!(folder.read(WORK), "");
    assert_eq!(folder.listing(), [RESULTS, WORK]);
}

#[test]
fn the_checksum_follows_from_the_line_alone() {
    let folder = Folder::with(&[(WORK, "Factor=6599953,1,30")]);
    folder.run("run");
    let result = &folder.results()[0];
    let text = |pointer| result.pointer(pointer).and_then(|it| it.as_str()).unwrap_or("");
    let rest = [
        "/program/version",
        "/program/kernel",
        "/program/details",
        "/os/os",
        "/os/architecture",
        "/timestamp",
    ];
    let covered = format!("6599953;TF;39599719;;1;30;1;;;quern;{}", rest.map(text).join(";"));
    assert_eq!(text("/checksum/checksum"), format!("{:08X}", crc32fast::hash(covered.as_bytes())));
}

#[test]
fn each_line_keeps_its_own_id() {
    let folder =
        Folder::with(&[(WORK, &format!("Factor={AID},6599953,1,30\nFactor=N/A,6599953,1,30\n"))]);
    folder.run("run");
    let results = folder.results();
    assert_eq!(results.iter().map(|it| it["aid"].as_str()).collect::<Vec<_>>(), [Some(AID), None]);
}

#[test]
fn other_lines_survive_byte_for_byte() {
    let comment = format!("// {}\r\n", "x".repeat(120));
    let others: [&[u8]; _] = [
        b"\xEF\xBB\xBF",
        b"PRP=1,2,86243,-1\r\n\r\n# caf\xE9\r\n",
        comment.as_bytes(),
        b"Factor=15,1,30\r\nFactor=11,9,3\r\nFactor=11,1\r\n",
    ];
    let folder = Folder::with(&[]);
    folder.write(WORK, others.join(&b"factor = M6599953, 1, 30 // mine\r\n"[..]));
    let ended = folder.run("run");
    assert_eq!(std::fs::read(folder.join(WORK)).unwrap(), others.concat());
    assert_eq!(folder.results().len(), 3);
    assert_eq!(ended.stderr.matches("left as it is").count(), 4, "{}", ended.stderr);
}

#[test]
fn an_add_file_is_not_glued_to_an_open_last_line() {
    let folder = Folder::with(&[
        (WORK, "Factor=6599953,1,30"),
        ("worktodo.add", "\u{feff}Factor=101399,1,38"),
    ]);
    folder.run("run");
    assert_eq!(folder.summary(), ["6599953 1-30 39599719", "101399 1-38 202799,811193"]);
    assert_eq!(folder.listing(), [RESULTS, WORK]);
}

#[test]
fn a_known_factor_is_neither_new_nor_a_reason_to_stop() {
    let work = "Factor=1776953,1,36,\"42646873\"\nFactor=6599953,1,30,\"39599719\"";
    let folder = Folder::with(&[(WORK, work), ("mfaktc.ini", "Stages=1\nStopAfterFactor=2")]);
    folder.run("run");
    assert_eq!(folder.summary(), ["1776953 1-36 65718829753 partial", "6599953 1-30"]);
    let results = folder.results();
    assert_eq!(results[0]["known-factors"], serde_json::json!(["42646873"]));
    assert_eq!(results[1]["status"], "NF");
}

#[test]
fn stopping_after_a_class_is_complete_only_in_the_last_one() {
    let folder = Folder::with(&[(WORK, "Factor=2020261,34,35\nFactor=1776953,1,36")]);
    folder.run("run --stop-after-factor 2");
    let expected = ["2020261 34-35 18663171119", "1776953 1-36 42646873,65718829753 partial"];
    assert_eq!(folder.summary(), expected);
}

#[test]
fn wagstaff_results_stay_out_of_the_mersenne_file() {
    let folder = Folder::with(&[(WORK, "Factor=29,1,20")]);
    assert!(folder.run("factor --worktodo --wagstaff").stdout.contains("W29 has a factor: 59\n"));
    assert_eq!(folder.listing(), ["wagstaff-results.json.txt", WORK]);
}

#[test]
fn unusable_work_files_are_refused_untouched() {
    let folder = Folder::with(&[]);
    folder.try_run("run").exits(2).says("worktodo.txt");
    assert!(std::fs::read_dir(folder.path()).unwrap().next().is_none());
    for name in ["worktodo.add", WORK] {
        folder.write(name, [b'x'; 70_000]);
        folder.try_run("run").exits(2).says(&format!("{name}: line 1 is longer"));
        assert_eq!(folder.listing(), [name]);
        std::fs::remove_file(folder.join(name)).unwrap();
    }
    std::fs::File::create(folder.join(WORK)).unwrap().set_len(1 << 32).unwrap();
    folder.try_run("run").exits(2).says("limit of 64");
}

#[test]
fn a_run_tells_where_its_results_go_and_what_each_stage_took() {
    let folder = Folder::with(&[(WORK, "Factor=6599953,1,30\nFactor=6599953,30,31\n")]);
    let ran = folder.run("run").says("results go to .").says("results.json.txt");
    assert!(ran.stderr.lines().next().unwrap().contains(concat!(
        "quern ",
        env!("CARGO_PKG_VERSION"),
        " on "
    )));
    let ran = ran.says("finished M6599953 from 2^1 to 2^30 in ").says(" s (2.17e-11 GHz-days)");
    ran.says("in all: 2 results, 1 factor and 4.33e-11 GHz-days in ");
}

#[test]
fn two_opencl_devices_give_the_results_of_one() {
    if !crate::common::has_opencl() {
        return;
    }
    let exponents: Vec<_> = oracle::exponents().take(20).collect();
    let small: String = exponents.iter().map(|&p| oracle::line(p)).collect();
    let work = format!("Factor=66362159,40,52\n{small}Factor=1776953,1,46\n");
    let [one, two] = ["pthread", "pthread pthread"].map(|devices| {
        let folder = Folder::with(&[(WORK, &work)]);
        let mut command = folder.command("run --device opencl --verbose");
        let ended = crate::common::Ran::of(command.env("POCL_DEVICES", devices));
        let last = devices.split(' ').count() - 1;
        ended.exits(0).says(&format!("device {last} (pthread"));
        folder
    });
    assert_eq!(one.summary(), two.summary());
    let mut findings = two.findings();
    assert_eq!(findings.len(), exponents.len() + 2);
    findings.retain(|exponent, _| exponents.contains(exponent));
    assert_eq!(findings, oracle::findings(&exponents));
}
