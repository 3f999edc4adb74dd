//! The INI file, and the flags that override it.

use crate::common::Ran;
use crate::folder::{Folder, RESULTS, WORK};

const LINE: &str = "Factor=11,1,8\n";

#[test]
fn an_ini_file_names_the_files_and_the_user() {
    let ini = "\u{feff}WorkFile=todo.txt\r\nJSONResultsFile=out.json\r\nResultsFile=out.txt\r\n\
        LegacyResultsTxt=1\r\nTimeStampInResults=1\r\nLogging=1\r\nV5UserID=a\"nn\r\nComputerID=box\r\n\
        GPUSieveSize=96\r\nStagse=0\r\n";
    let folder =
        Folder::with(&[("todo.add", "Factor=6599953,1,30"), ("quern.toml", "computer = 'attic'")]);
    folder.write("mfakto.ini", ini.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    folder.run("run").says("mfakto.ini:10: unknown key `Stagse`; did you mean `Stages`?");
    assert!(folder.read("out.json").contains(r#""user":"a\"nn","computer":"attic""#));
    let legacy = folder.read("out.txt");
    let starts = [
        "[",
        "UID: a\"nn/attic, M6599953 has a factor: 39599719 [TF:1:30:quern ",
        "UID: a\"nn/attic, found 1 factor",
    ];
    assert_eq!(legacy.lines().count(), 3);
    assert!(legacy.lines().zip(starts).all(|(line, start)| line.starts_with(start)), "{legacy}");
    assert!(folder.read("mfakto.log").contains("M6599953 has a factor: 39599719\n"));
}

#[test]
fn an_add_delay_of_zero_leaves_the_add_file() {
    let folder = Folder::with(&[
        (WORK, ""),
        ("worktodo.add", "Factor=11,1,8"),
        ("mfaktc.ini", "WorkFileAddDelay=0"),
    ]);
    folder.run("run");
    assert_eq!(folder.listing(), ["mfaktc.ini", "worktodo.add", WORK]);
}

#[test]
fn an_old_ini_file_gets_the_results_file_that_it_names() {
    for (rest, is_written) in [("", true), ("LegacyResultsTxt=0", false)] {
        let folder =
            Folder::with(&[(WORK, LINE), ("mfakto.ini", &format!("ResultsFile=old.txt\n{rest}"))]);
        folder.run("run");
        assert_eq!(folder.read("old.txt").contains("M11 has a factor: 23"), is_written);
    }
}

#[test]
fn a_damaged_name_never_reaches_a_result() {
    let folder = Folder::with(&[(WORK, LINE)]);
    for name in ["ann\nbob", "\x1b[2J"] {
        Ran::of(folder.command("run").args(["--user", name])).exits(2).says("control character");
    }
    folder.write("mfaktc.ini", b"WorkFile=auftr\xE4ge.txt");
    folder.try_run("run").exits(2).says("line 1: WorkFile: it is not in UTF-8");
    assert!(!folder.has(RESULTS));

    folder.write("mfaktc.ini", b"V5UserID=J\xFCrgen\nComputerID=box ;my desk");
    folder.run("run").says("mfaktc.ini:1: V5UserID is left out: it is not in UTF-8");
    let result = &folder.results()[0];
    assert_eq!((result.get("user"), &result["computer"]), (None, &"box".into()));
}

#[test]
fn quern_toml_counts_for_every_way_to_work_the_folder() {
    let toml = "user = 'toml'\ncomputer = 'toml'\nworktodo = 'lines.txt'\nlegacy-results = true";
    for (arguments, computer) in [
        ("run", "toml"),
        ("factor --worktodo --computer flag", "flag"),
        ("mfakto -d c", "toml"),
        ("mfaktc -d c -tf 11 1 8", "toml"),
    ] {
        let ini = ("mfakto.ini", "V5UserID=ini");
        let folder = Folder::with(&[("lines.txt", LINE), ("quern.toml", toml), ini]);
        folder.run(arguments);
        let names = format!("UID: toml/{computer}, M11 has a factor");
        assert!(folder.read("results.txt").starts_with(&names), "{arguments}");
    }
}

#[test]
fn a_peers_folder_moves_to_the_cpu_only_when_asked() {
    let work = "Factor=6599953,1,30\n";
    let batch = "workload = 'factor'\n[[job]]\nexponent = 6599953\nfrom = 30\nto = 31\n\
        [[job]]\nworktodo = true";
    let folder = Folder::with(&[(WORK, work), ("batch.toml", batch)]);
    let without_gpu = |arguments| {
        let mut command = crate::common::Folder::command(&folder, arguments);
        Ran::of(command.env("OCL_ICD_VENDORS", folder.path()).env_remove("OCL_ICD_FILENAMES"))
    };
    for (arguments, status) in [("mfaktc", 1), ("mfakto", 2), ("mfaktc -tf 6599953 1 30", 1)] {
        without_gpu(arguments).exits(status).says("set up for a GPU");
    }
    folder.write("mfaktc.ini", "");
    for arguments in ["run", "factor --worktodo", "run batch.toml"] {
        without_gpu(arguments).exits(3).says("set up for a GPU").says("--device cpu");
    }
    assert_eq!(
        (folder.read(WORK).as_str(), folder.summary()),
        (work, vec!["6599953 30-31".into()])
    );
    without_gpu("run --device cpu").exits(0);
    without_gpu("run --wait-for-work").exits(3);
}
