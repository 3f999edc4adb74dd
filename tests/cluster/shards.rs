//! `--shard` and `quern merge`.

use std::fs;

use quern::internals::Checkpoint;
use quern::store::Candidate;

use crate::common::{Folder, has_opencl};
use crate::{BATCH, FACTORS, RANGE, SALTS, WORK_FILE, results, sorted};

/// Runs these shards of a command, each in a folder `sI`.
fn run_shards(folder: &Folder, command: &str, indices: &[u64], count: u64) {
    for index in indices {
        let ran =
            folder.run(&format!("{command} --device cpu --shard {index}/{count} --dir s{index}"));
        assert!(matches!(ran.status, Some(0 | 5)), "{ran:#?}");
    }
}

fn shard_file(folder: &Folder, dir: &str) -> std::path::PathBuf {
    let paths = fs::read_dir(folder.join(dir)).unwrap().map(|entry| entry.unwrap().path());
    paths.into_iter().find(|path| path.extension().is_some_and(|it| it == "shard")).unwrap()
}

#[test]
fn all_shards_in_any_order_equal_the_whole_and_are_recorded_once() {
    let folder = Folder::new();
    folder.run(&format!("{RANGE} --device cpu --dir whole")).exits(0);
    let whole = results(&folder.read("whole/results.json.txt"));
    assert_eq!(whole[0]["factors"], serde_json::json!(FACTORS));
    run_shards(&folder, RANGE, &[0, 1, 2], 3);
    assert_eq!(folder.read("s0/results.json.txt"), "");
    for order in ["s2 s0 s1 s0", "s0 s1 s2"] {
        let merged = folder.run(&format!("merge {order} --json")).exits(0);
        assert_eq!(results(&merged.stdout), whole);
        assert_eq!(results(&folder.read("results.json.txt")), whole);
    }
}

#[test]
fn missing_shards_are_named_and_other_cuts_may_fill_in() {
    let folder = Folder::new();
    run_shards(&folder, RANGE, &[0, 2, 3, 7], 8);
    let refused = folder.run("merge s0 s2 s3 s7").exits(2).says("Of its 8 shards, missing: 1,4-6");
    assert_eq!((refused.stdout, folder.read("results.json.txt")), Default::default());
    run_shards(&folder, RANGE, &[1], 2);
    folder.run("merge s0 s1 s2 s3 s7").exits(2).says("12.5%").says("missing: 0");
    run_shards(&folder, RANGE, &[1], 8);
    folder.run("merge s0 s1 s2 s3").exits(0);
    assert_eq!(results(&folder.read("results.json.txt"))[0]["factors"], serde_json::json!(FACTORS));
}

#[test]
fn a_shard_that_is_unfinished_damaged_or_false_does_not_count() {
    let folder = Folder::new();
    run_shards(&folder, RANGE, &[0, 1], 2);
    let path = shard_file(&folder, "s1");
    let sound = Checkpoint::load(&path).unwrap().unwrap();
    let spoilt = |spoil: fn(&mut Checkpoint)| {
        let mut checkpoint = sound.clone();
        spoil(&mut checkpoint);
        checkpoint.to_text()
    };
    for (text, complaint) in [
        (spoilt(|it| it.progress.done.subtract(&(900..901).into())), "unfinished: 1"),
        (
            spoilt(|it| it.progress.hits.extend([Candidate { unit: 900, index: 1 }])),
            "no sound shard",
        ),
        (spoilt(|it| it.progress.done.insert(5000..5001)), "no sound shard"),
        (spoilt(|it| it.job.workload = "other".into()), "no workload"),
        (sound.to_text().replace("480", "481"), "damaged"),
    ] {
        fs::write(&path, text).unwrap();
        folder.run("merge s0 s1").exits(2).says(complaint);
        assert_eq!(folder.read("results.json.txt"), "");
    }
}

#[test]
fn a_shard_does_not_count_if_another_has_barred_its_kernel() {
    if !has_opencl() {
        return;
    }
    let folder = Folder::new();
    let shard = |index| {
        let flags = format!("--shard {index}/2 --dir s{index}");
        folder.run(&format!("{RANGE} --device opencl {flags}")).exits(0)
    };
    shard(0);
    let sound = Checkpoint::load(&shard_file(&folder, "s0")).unwrap().unwrap();
    shard(1);
    let path = shard_file(&folder, "s1");
    let mut barring = Checkpoint::load(&path).unwrap().unwrap();
    barring.progress.barred.insert(sound.progress.origins[0].0.clone());
    barring.save(&path).unwrap();
    folder.run("merge s0 s1").exits(2).says("in another shard").says("unfinished: 0");
    shard(0);
    let again = Checkpoint::load(&shard_file(&folder, "s0")).unwrap().unwrap();
    assert!(again.progress.kernels.is_disjoint(&sound.progress.kernels));
    let merged = folder.run("merge s0 s1 --json").exits(0).objects();
    assert_eq!(merged[0]["factors"], serde_json::json!(FACTORS));
}

#[test]
fn folders_without_shards_are_refused() {
    let folder = Folder::new();
    folder.run("merge .").exits(2).says("no .shard file");
    folder.run("merge absent").exits(2).says("cannot read absent");
}

#[test]
fn a_sharded_batch_with_a_work_file_leaves_what_a_whole_run_does() {
    let folder = Folder::new();
    let work = "[[job]]\nworkload = 'factor'\nworktodo = 'worktodo.txt'\nuser = 'ada'\n";
    folder.write(
        "jobs.toml",
        format!("{BATCH}{work}{SALTS}prefix = 'ab'\nall = true\nspan = 50000\n"),
    );
    folder.write("whole/worktodo.txt", WORK_FILE);
    folder.write("worktodo.txt", WORK_FILE);
    folder.run("run jobs.toml --device cpu --dir whole").exits(0);
    // The shards share one folder, as they do under a batch system.
    let shard =
        |index| folder.run(&format!("run jobs.toml --device cpu --shard {index}/3")).exits(0);
    shard(2);
    shard(0);
    folder.run("merge . --run jobs.toml").exits(2).says("missing: 1");
    assert_eq!(
        (folder.read("worktodo.txt").as_str(), folder.read("results.json.txt").as_str()),
        (WORK_FILE, "")
    );
    shard(1);
    for _ in 0..2 {
        folder.run("merge . --run jobs.toml").exits(0);
        for file in ["results.json.txt", "vanity-results.jsonl"] {
            assert_eq!(sorted(&folder.read(file)), sorted(&folder.read(&format!("whole/{file}"))));
        }
        assert_eq!(folder.read("worktodo.txt"), folder.read("whole/worktodo.txt"));
    }
}

#[test]
fn wagstaff_shards_of_a_work_file_merge() {
    let folder = Folder::new();
    for dir in [".", "whole"] {
        folder.write(&format!("{dir}/worktodo.txt"), "Factor=6599953,1,40\n");
    }
    let work = "factor --worktodo --wagstaff --device cpu";
    for flags in ["--dir whole", "--shard 0/2", "--shard 1/2"] {
        folder.run(&format!("{work} {flags}")).exits(0);
    }
    folder.run("merge . --wagstaff").exits(0);
    let merged = results(&folder.read("wagstaff-results.json.txt"));
    assert_eq!(merged.len(), 1);
    assert_eq!(merged, results(&folder.read("whole/wagstaff-results.json.txt")));
    assert_eq!(folder.read("worktodo.txt") + &folder.read("results.json.txt"), "");
}

#[test]
fn a_search_that_one_shard_satisfies_needs_no_other() {
    let folder = Folder::new();
    folder.write("one.toml", format!("{SALTS}prefix = 'abc'\n"));
    run_shards(&folder, "run one.toml", &[3], 4);
    assert_eq!(folder.run("merge s3 --json").exits(0).objects().len(), 1);
    folder
        .write("best.toml", format!("{SALTS}score = 'zero-bytes'\nmin-score = 1\nspan = 20000\n"));
    run_shards(&folder, "run best.toml", &[0], 2);
    folder.run("merge s0").exits(2).says("--partial");
    assert!(!folder.run("merge s0 --partial --json").exits(0).objects().is_empty());
}

#[test]
#[cfg(unix)]
fn the_slurm_script_runs_the_shard_of_its_task() {
    let folder = Folder::new();
    for task in ["1", "0"] {
        let mut script =
            folder.program(concat!(env!("CARGO_MANIFEST_DIR"), "/configs/slurm-array.sh"));
        script.envs([
            ("QUERN", env!("CARGO_BIN_EXE_quern")),
            ("SHARDS", "2"),
            ("SLURM_ARRAY_TASK_ID", task),
        ]);
        crate::common::Ran::of(script.args(RANGE.split(' ')).args(["--device", "cpu"])).exits(0);
    }
    assert_eq!(
        folder.run("merge . --json").exits(0).objects()[0]["factors"],
        serde_json::json!(FACTORS)
    );
}
