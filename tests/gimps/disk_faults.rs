//! Runs whose disk fails at each call in turn, by way of `faults.c`, and which are then run again.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::checkpoints::{FACTOR, three_stages};
use crate::common::Ran;
use crate::folder::{Folder, RESULTS, WORK, sealed};

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("faults.so");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-o"]).arg(&library).args(["tests/gimps/faults.c", "-ldl"]);
    assert!(compiler.status().unwrap().success());
    library
});

/// A job of its own, a work file, an add file, a peer's checkpoint and both results files.
fn scene() -> Folder {
    Folder::with(&[
        ("b.toml", "workload='factor'\n[[job]]\nexponent=11\nfrom=1\nto=8\n[[job]]\nworktodo=true"),
        ("mfaktc.ini", "LegacyResultsTxt=1"),
        (WORK, "PRP=1\nFactor=60003037,31,32"),
        ("worktodo.add", "Factor=6599953,1,30\nPRP=2"),
        ("M60003037.ckp", &sealed("M60003037 31 32 4620 0.24: 24 1 2880145777 10")),
    ])
}

/// Runs quern with a fault at one call, or returns `None` if it makes fewer calls.
fn run_with_fault(
    (folder, arguments): (&Folder, &str),
    fault: &str,
    call: usize,
    disk: Option<&Folder>,
) -> Option<Ran> {
    let mut command = folder.command(arguments);
    let dir = folder.path().canonicalize().unwrap();
    command.arg("--dir").arg(&dir).env("LD_PRELOAD", &*LIBRARY).env("FAULT_DIR", dir);
    command.env("FAULT", fault).env("FAULT_AT", call.to_string());
    command.envs(disk.map(|disk| ("FAULT_DISK", disk.path())));
    let ended = Ran::of(&mut command);
    ended.stderr.contains("fault!").then_some(ended)
}

fn assert_recovers(folder: &Folder, context: &str) {
    let again = folder.try_run("run b.toml");
    let context = format!("{context}; then: {}", again.stderr);
    assert_eq!(again.status, Some(0), "{context}");
    let expected =
        ["11 1-8 23,89", "60003037 31-32 2880145777,3240163999", "6599953 1-30 39599719"];
    assert_eq!(folder.summary(), expected, "{context}");
    assert_eq!(folder.read("results.txt").matches("found ").count(), 2, "{context}");
    assert_eq!(folder.read(WORK), "PRP=1\nPRP=2\n", "{context}");
    let names = ["b.done", "b.toml", "mfaktc.ini", RESULTS, "results.txt", WORK];
    assert_eq!(folder.listing(), names, "{context}");
}

/// Tries a fault at every call, until a run ends before its turn comes.
fn sweep(least_calls: usize, mut try_call: impl FnMut(usize) -> Option<()>) {
    let calls = (1..).map_while(&mut try_call).count();
    assert!(calls > least_calls, "the library saw only {calls} calls");
}

fn sweep_errors(fault: &str) {
    sweep(40, |call| {
        let folder = scene();
        let ended = run_with_fault((&folder, "run b.toml"), fault, call, None)?;
        let context = format!("{fault} at call {call}: {}", ended.stderr);
        assert!(matches!(ended.status, Some(0 | 1)), "{context}");
        assert_recovers(&folder, &context);
        Some(())
    });
}

#[test]
fn any_one_call_may_fail() {
    sweep_errors("fail");
}

#[test]
fn the_disk_may_fill_at_any_call() {
    sweep_errors("full");
}

/// Each file's inode number and name, a line each.
fn names(folder: &Folder) -> String {
    let entries = fs::read_dir(folder.path()).unwrap().map(Result::unwrap);
    let line = |it: fs::DirEntry| {
        format!("{} {}\n", it.metadata().unwrap().ino(), it.file_name().display())
    };
    entries.map(line).collect()
}

/// The folder that has these names, and in each file only what was synced.
fn after_power_cut(disk: &Folder, names: &str) -> Folder {
    let (folder, mut first_names) = (Folder::with(&[]), HashMap::new());
    for (inode, name) in names.lines().filter_map(|line| line.split_once(' ')) {
        match *first_names.entry(inode).or_insert(name) {
            first if first == name => folder.write(name, disk.read(inode)),
            first => fs::hard_link(folder.join(first), folder.join(name)).unwrap(),
        }
    }
    folder
}

#[test]
fn a_kill_or_a_power_cut_may_come_at_any_call() {
    sweep(40, |call| {
        let folder = scene();
        let disk = Folder::with(&[("names", &names(&folder))]);
        // Open files keep their inode numbers from going to new ones.
        let mut held = Vec::new();
        for (inode, name) in names(&folder).lines().filter_map(|line| line.split_once(' ')) {
            disk.write(inode, folder.read(name));
            held.push(fs::File::open(folder.join(name)));
        }
        run_with_fault((&folder, "run b.toml"), "kill", call, Some(&disk))?;
        for (kept, names) in [("synced", disk.read("names")), ("all", names(&folder))] {
            assert_recovers(
                &after_power_cut(&disk, &names),
                &format!("cut at call {call}, {kept} names kept"),
            );
        }
        assert_recovers(&folder, &format!("killed at call {call}"));
        Some(())
    });
}

#[test]
fn one_range_has_each_result_once_wherever_it_is_killed() {
    let staged = ["49635893 66-67", &format!("49635893 67-68 {FACTOR}"), "49635893 68-69"];
    for (arguments, expected) in [
        ("factor 11 1 8", &["11 1-8 23,89"][..]),
        ("factor 49635893 66 69 --stages --user ann", &staged),
    ] {
        sweep(10, |call| {
            let folder = three_stages("");
            run_with_fault((&folder, arguments), "kill", call, None)?;
            folder.run(arguments);
            assert_eq!(folder.summary(), expected, "killed at call {call}");
            assert!(folder.files_ending(".level").is_empty());
            Some(())
        });
    }
}
