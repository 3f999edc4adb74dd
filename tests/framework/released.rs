//! Files as version 0.1.0 stored them, which every later release must open whole.

use std::path::Path;

use crate::common::{Folder, json_lines};

fn released_folder() -> Folder {
    let (folder, files) =
        (Folder::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/framework/released"));
    for entry in std::fs::read_dir(files).unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
    }
    folder
}

#[test]
fn a_finished_batch_stays_finished() {
    assert_eq!(released_folder().run("run batch.toml --device cpu").exits(0).stdout, "");
}

#[test]
fn a_batch_that_died_at_the_end_of_its_job_records_nothing_twice() {
    let started = released_folder().read("batch.done").lines().next().unwrap().to_owned();
    for (end_mark, earlier, results) in [(true, false, 0), (false, true, 1), (false, false, 1)] {
        let folder = released_folder();
        folder.write("batch.done", &started);
        if end_mark {
            folder.write(".a9508d2ee48cf8b1-1.ended", "");
        }
        if earlier {
            folder.run("factor 6599953 1 30 --device cpu").exits(0);
        }
        folder.run("run batch.toml --device cpu").exits(0);
        assert_eq!(json_lines(&folder.read("results.json.txt")).len(), results);
        folder.run("run batch.toml --device cpu").exits(0).says("finished already");
    }
}

#[test]
fn a_journal_gives_its_result_and_clears_its_line() {
    let folder = released_folder();
    folder.write(".worktodo.txt.journal", folder.read("journal"));
    folder.run("run --device cpu").exits(0);
    let results = json_lines(&folder.read("results.json.txt"));
    assert_eq!((results.len(), &results[0]["checksum"]["checksum"]), (1, &"FF1DCE27".into()));
    assert_eq!(folder.read("worktodo.txt"), "");
}

#[test]
fn a_scored_search_resumes_with_its_start_checkpoint_and_best() {
    let search = "vanity create2 --deployer 0x4e59b44847b379578588920cA78FbF26c0B4956C \
        --init-code-hash 8e6cd4ba6aab90d9966821e2d27286d614de58e9f897b7750314c1e1ac8dbbc0 \
        --score leading-zero-bytes --min-score 2 --time 100ms --device cpu";
    let ran = released_folder()
        .run(search)
        .exits(0)
        .says("--start 0x37b4e9034d")
        .says("resuming create2 search");
    assert!(ran.stdout.starts_with("0x000094B85Bc19Da481d976ae19d5E60C7857a76A"), "{ran:?}");
}

#[test]
fn a_key_file_gives_its_address() {
    let ran = released_folder().run("key address key.json").exits(0);
    assert!(ran.stdout.contains("0x7E5F4552091A69125d5DfCb7b8C2659029395Bdf"), "{ran:?}");
}
