//! Journals that version 0.1.0 left halfway.

use serde_json::{Value, json};

use crate::checkpoints::{FACTOR, three_stages};
use crate::folder::{Folder, RESULTS, WORK};

/// The journal of the stage from 2^66 to 2^67 of `Factor=49635893,66,69`, and its result's line.
fn journal() -> (String, String) {
    let line = r#"{"exponent":49635893,"bitlo":66,"bithi":67,"rangecomplete":true,"old":1}"#;
    let result = json!({
        "wagstaff": false, "exponent": 49635893, "from": 66, "to": 67, "complete": true,
        "factors": [], "known_factors": [], "kernel": "cpu87", "details": null, "user": null,
        "computer": null, "aid": null,
        "timestamp": { "secs_since_epoch": 1798891239, "nanos_since_epoch": 0 },
    });
    let entry = json!({
        "result": result,
        "json_line": line,
        "legacy_lines": ["the old line in words"],
        "checkpoints": ["M49635893_66-67_4620.ckp"],
        "advance": { "exponent": 49635893, "from": 66, "to": 69, "aid": null, "reached": 67 },
    });
    (json!({ "version": 1, "entries": [entry] }).to_string(), format!("{line}\n"))
}

#[track_caller]
fn assert_each_stage_once(folder: &Folder) {
    let expected = ["49635893 66-67", &format!("49635893 67-68 {FACTOR}"), "49635893 68-69"];
    assert_eq!(folder.summary(), expected);
    assert_eq!(folder.results()[0]["old"], Value::from(1));
    assert!(folder.files_ending(".ckp").is_empty() && folder.files_ending(".journal").is_empty());
}

#[test]
fn a_work_files_journal_is_completed_from_any_step() {
    let (journal, line) = journal();
    for (results, from) in [("", 66), (&line[..20], 66), (&line, 66), (&line, 67)] {
        let folder = three_stages("StopAfterFactor=0\nLegacyResultsTxt=1");
        folder.write(WORK, format!("Factor=49635893,{from},69\n"));
        folder.write(".worktodo.txt.journal", &journal);
        folder.write(RESULTS, results);
        assert!(folder.run("run").stdout.starts_with("no factor for M49635893 from 2^66 to 2^67"));
        assert_each_stage_once(&folder);
        assert!(folder.read("results.txt").starts_with("the old line in words\nM49635893 has"));
        assert_eq!(folder.read(WORK), "");
    }
}

#[test]
fn a_ranges_own_folder_is_taken_over() {
    let (journal, line) = journal();
    for (has_journal, from) in [(true, 66), (true, 67), (false, 67)] {
        let folder = three_stages("");
        folder.write(".M49635893_66-69/worktodo.txt", format!("Factor=49635893,{from},69\n"));
        if has_journal {
            folder.write(".M49635893_66-69/.worktodo.txt.journal", &journal);
        } else {
            folder.write(RESULTS, &line);
            std::fs::remove_file(folder.join("M49635893_66-67_4620.ckp")).unwrap();
        }
        folder.run("factor 49635893 66 69 --stages");
        assert_each_stage_once(&folder);
        assert!(!folder.has(".M49635893_66-69") && folder.files_ending(".level").is_empty());
    }
}
