//! Searches that are killed, resumed or cut into shards.

use std::fs;

use crate::common::{Folder, json_lines};
use crate::{RESULTS, Running, addresses, create2, scores, text};

#[test]
fn a_killed_search_resumes_from_its_random_start_and_records_each_match_once() {
    let (folder, search) =
        (Folder::new(), format!("{} --device cpu --prefix abc --all --span 3000000", create2()));
    let saving = format!("{search} --checkpoint-interval 10ms");
    drop(Running::until(folder.command(&saving), 20));
    drop(Running::until(folder.command(&saving), 20));
    let last = folder.run(&saving).exits(0).says("resuming");
    let start = last.stderr.split("--start ").nth(1).and_then(|rest| rest.lines().next()).unwrap();
    let whole = Folder::new().run(&format!("{search} --start {start}")).exits(0).objects();
    assert_eq!(addresses(&json_lines(&folder.read(RESULTS))), addresses(&whole));
    assert!(
        folder.files_ending(".search").is_empty() && folder.files_ending(".checkpoint").is_empty()
    );
}

#[test]
fn a_killed_scored_search_keeps_its_best_and_goes_on_above_it() {
    for target in [create2(), "vanity account --json".into()] {
        let (folder, search) = (Folder::new(), format!("{target} --device cpu --score numbers"));
        drop(Running::until(folder.command(&search), 1));
        let before = json_lines(&folder.read(RESULTS));
        let shown = folder.run(&format!("{search} --time 500ms")).exits(0).objects();
        let after = json_lines(&folder.read(RESULTS));
        assert!(scores(&after).is_sorted_by(|a, b| a < b), "{after:?}");
        assert_eq!(after, [&before[..before.len() - 1], &shown].concat());
    }
}

#[test]
fn a_killed_count_of_keys_is_made_up_with_fresh_seeds() {
    let (folder, search) =
        (Folder::new(), "vanity account --json --device cpu --prefix abcd --count 8");
    drop(Running::until(folder.command(search), 1));
    folder.run(search).exits(0).says("resuming");
    let results = json_lines(&folder.read(RESULTS));
    assert_eq!(results.len(), 8);
    assert!(results.iter().all(|result| folder.join(text(&result["key_file"])).exists()));
}

#[test]
fn shards_share_a_search_and_merge_into_the_whole() {
    let search = format!("{} --device cpu --prefix ab --all --start 5 --span 300001", create2());
    let (folder, whole) = (Folder::new(), Folder::new().run(&search).exits(0).objects());
    let shard =
        |index| folder.run(&format!("{search} --shard {index}/3 --dir {index}")).exits(0).objects();
    assert_eq!(addresses(&Vec::from_iter((0..3).flat_map(shard))), addresses(&whole));
    for _ in 0..2 {
        assert_eq!(
            addresses(&folder.run("merge --json 0 1 2").exits(0).objects()),
            addresses(&whole)
        );
        assert_eq!(addresses(&json_lines(&folder.read(RESULTS))), addresses(&whole));
    }
}

#[test]
fn a_shard_that_runs_again_shows_its_results_and_records_none_twice() {
    let folder = Folder::new();
    let shard =
        format!("{} --device cpu --prefix ab --all --start 5 --span 9000 --shard 0/2", create2());
    let first = folder.run(&shard).exits(0).objects();
    assert_eq!(addresses(&folder.run(&shard).exits(0).objects()), addresses(&first));
    assert_eq!(addresses(&json_lines(&folder.read(RESULTS))), addresses(&first));
}

#[test]
fn a_search_never_shows_the_key_of_one_that_is_still_running() {
    let (folder, search) = (Folder::new(), "vanity account --json --device cpu --score numbers");
    let _first = Running::until(folder.command(&format!("{search} --duty 10")), 1);
    let second = folder.run(&format!("{search} --time 1ms"));
    let search = &json_lines(&folder.read(RESULTS))[0]["search"];
    assert!(matches!(second.status, Some(0 | 5)), "{second:?}");
    assert!(second.objects().iter().all(|result| result["search"] != *search), "{second:?}");
}

#[cfg(unix)]
#[test]
fn a_batch_that_dies_between_a_search_and_its_ledger_line_finds_no_more() {
    let (folder, run) = (Folder::new(), "run jobs.toml --device cpu");
    let job = "[[job]]\nworkload = 'vanity'\ntarget = 'account'\nprefix = 'abc'\ncount = 2\n";
    folder.write("jobs.toml", job);
    // A ledger that reads as empty and cannot be written ends the batch just where a kill would do harm.
    std::os::unix::fs::symlink("missing/ledger", folder.join("jobs.done")).unwrap();
    assert_eq!(folder.run(run).exits(1).stdout.lines().count(), 2);
    fs::remove_file(folder.join("jobs.done")).unwrap();
    folder.run(run).exits(0).says("had ended");
    folder.run(run).exits(0).says("finished already");
    assert_eq!(json_lines(&folder.read(RESULTS)).len(), 2);
    assert!(
        folder.files_ending(".journal").is_empty() && folder.files_ending(".search").is_empty()
    );
}

#[test]
fn a_resumed_search_never_shows_an_address_whose_key_is_gone() {
    let (folder, search) = (Folder::new(), "vanity account --json --device cpu --score numbers");
    drop(Running::until(folder.command(search), 1));
    fs::remove_dir_all(folder.join("keys")).unwrap();
    let shown = folder.run(&format!("{search} --time 1ms")).exits(0).says("no longer").objects();
    assert!(shown.iter().all(|result| folder.join(text(&result["key_file"])).exists()));
}
