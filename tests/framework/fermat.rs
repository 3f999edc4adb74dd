//! The example workload finds known Fermat divisors, and gets the framework's commands.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::json;

use crate::common::{Folder, Ran, device_kinds, json_lines};

/// `cargo test` builds the examples beside the program.
fn command(folder: &Folder, arguments: &str) -> Command {
    let example = format!("examples/fermat{}", std::env::consts::EXE_SUFFIX);
    let path = Path::new(env!("CARGO_BIN_EXE_quern")).with_file_name(example);
    assert!(path.exists(), "run `cargo build --examples` first");
    let mut command = folder.program(path);
    command.args(arguments.split_whitespace());
    command
}

fn run(folder: &Folder, arguments: &str) -> Ran {
    Ran::of(&mut command(folder, arguments))
}

#[test]
fn it_finds_exactly_the_known_divisors() {
    for device in device_kinds() {
        let folder = Folder::new();
        for (range, hits) in [
            ("7 1 9000", json!(["5*2^7 + 1 divides F5"])),
            (
                "16 1 400000",
                json!([
                    "1*2^16 + 1 divides F4",
                    "37*2^16 + 1 divides F9",
                    "397*2^16 + 1 divides F12",
                    "973*2^16 + 1 divides F12"
                ]),
            ),
            ("41 1 300000", json!(["3*2^41 + 1 divides F38", "21*2^41 + 1 divides F39"])),
            ("64 2 696", json!([])),
        ] {
            let ran = run(&folder, &format!("fermat {range} --device {device} --json")).exits(0);
            assert_eq!(ran.objects()[0]["hits"], hits, "{range} on {device}");
        }
        assert_eq!(json_lines(&folder.read("fermat-results.jsonl")).len(), 4);
    }
    run(&Folder::new(), "fermat 65 1 9").exits(2).says("N from 2 to 64");
}

#[test]
fn it_gets_selftest_bench_and_batch_files() {
    let (folder, device) = (Folder::new(), device_kinds().pop().unwrap());
    assert!(run(&folder, "selftest fermat --device all").exits(0).stdout.contains("reference"));
    assert!(
        run(&folder, &format!("bench fermat --device {device} --time 300ms"))
            .exits(0)
            .stdout
            .contains("M/s")
    );
    folder.write("batch.toml", "[[job]]\nworkload = 'fermat'\nn = 25\nfirst = 1\nlast = 99\n");
    assert!(
        run(&folder, "run batch.toml --device cpu")
            .exits(0)
            .stdout
            .contains("5*2^25 + 1 divides F23")
    );
    assert_eq!(run(&folder, "run batch.toml --device cpu").exits(0).stdout, "");

    // As version 0.1.0 leaves it, if killed between the result and the note that the job is done.
    folder.write("batch.done", folder.read("batch.done").replace("finished", "started"));
    run(&folder, "run batch.toml --device cpu").exits(0);
    assert_eq!(json_lines(&folder.read("fermat-results.jsonl")).len(), 1);
}

#[test]
fn it_gets_shards_and_the_audit() {
    let folder = Folder::new();
    for index in 0..2 {
        run(
            &folder,
            &format!("fermat 14 11000001 20000000 --device cpu --dir s{index} --shard {index}/2"),
        )
        .exits(0);
    }
    for _ in 0..2 {
        let merged = run(&folder, "merge s1 s0").exits(0);
        assert!(merged.stdout.contains("11613415*2^14 + 1 divides F12"));
        assert_eq!(json_lines(&folder.read("fermat-results.jsonl")).len(), 1);
    }

    if device_kinds().contains(&"opencl") {
        let source = include_str!("../../examples/fermat/fermat.cl");
        folder.write(
            "kernels/fermat/fermat.cl",
            source.replace("i >= count", "i >= count || (i > 20000 && i % 8 == 0)"),
        );
        run(&folder, "fermat 14 1 9000000 --device opencl --kernel-dir kernels --set batch-ms=80")
            .exits(4)
            .says("the audit saw");
    }
}

#[test]
fn it_gets_checkpoints() {
    let folder = Folder::new();
    let arguments = "fermat 2 1 100000000000 --device cpu --checkpoint-interval 100ms";
    let mut child = command(&folder, arguments).stderr(Stdio::null()).spawn().unwrap();
    while folder.files_ending(".checkpoint").is_empty() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    let saved = quern::internals::Checkpoint::load(&folder.files_ending(".checkpoint")[0])
        .unwrap()
        .unwrap();
    assert_eq!(saved.job.workload, "fermat");
    assert!(!saved.progress.hits.is_empty() || !saved.progress.done.is_empty());
}
