//! `--layout` in work files and batches, and work that began in the other layout.

use crate::autoprimenet::seen_after;
use crate::common::system::Signal;
use crate::common::wait_until;
use crate::folder::{Folder, LONG, RESULTS, WORK, sealed, with_ever_longer_stages};

/// A lattice can run from about 2^44 here.
const SMALL: &str = "Factor=101399,1,46\n";

fn used_lattice(folder: &Folder) -> Vec<bool> {
    let kernel =
        |it: &serde_json::Value| it["program"]["kernel"].as_str().unwrap().contains("lattice");
    folder.results().iter().map(kernel).collect()
}

#[test]
fn the_flag_and_the_key_choose_the_layout_and_the_result_names_it() {
    let folder = Folder::with(&[]);
    for arguments in ["run --layout lattice", "factor --worktodo --layout linear"] {
        folder.write(WORK, SMALL);
        folder.run(arguments);
    }
    // A job in another layout is a double check, and not one that is finished already.
    for layout in ["auto", "lattice", "auto"] {
        let job = "[[job]]\nworkload = 'factor'\nexponent = 101399\nfrom = 1\nto = 46";
        folder.write("batch.toml", format!("{job}\nlayout = '{layout}'"));
        folder.run("run batch.toml");
    }
    assert_eq!(used_lattice(&folder), [true, false, false, true]);
    let summary = folder.summary();
    assert!(summary[0].starts_with("101399 1-46 202799,811193"), "{summary:?}");
    assert!(summary.iter().all(|it| *it == summary[0]), "{summary:?}");
    folder.run("factor 101399 1 46 --k 1..9 --layout lattice").says("the layout is linear");
}

#[test]
fn auto_goes_on_in_the_layout_that_a_stage_began_in() {
    let half = sealed("M140000041 76 77 4620 0.24: 2310 0 0 10");
    let folder = Folder::with(&[(WORK, LONG), ("M140000041_76-77_4620.ckp", &half)]);
    // First from the peer's checkpoint, and then from the one of quern's that this leaves.
    for _ in 0..2 {
        let run = folder.start("run");
        run.wait_for("starting M140000041");
        run.stop(Signal::Terminate).says("with 49.8% done");
        folder.files_ending(".ckp").iter().for_each(|it| std::fs::remove_file(it).unwrap());
    }
    let run = folder.start("run --layout lattice");
    run.wait_for("starting M140000041");
    assert!(!run.stderr().contains("resuming"));
}

#[test]
fn a_merge_takes_the_layout_of_its_shards() {
    let folder = Folder::with(&[(WORK, "Factor=431,26,31\n")]);
    folder.run("run --shard 0/2 --layout lattice");
    folder.run("run --shard 1/2");
    folder.run("merge .");
    assert_eq!(folder.summary(), ["431 26-31 76859369,558062249"]);
    assert_eq!((used_lattice(&folder), folder.read(WORK)), (vec![true], String::new()));
}

#[test]
fn a_lattice_reports_its_progress() {
    let folder = Folder::with(&[(WORK, LONG)]);
    for seen in seen_after(&folder, "run --layout lattice") {
        assert_eq!((seen.levels, seen.is_checkpoint), ((76, 77), false));
    }
}

#[test]
fn a_stopped_lattice_leaves_the_peers_no_checkpoint_and_resumes_from_its_own() {
    with_ever_longer_stages(45, |to| {
        let folder = Folder::with(&[(WORK, &format!("Factor=101399,1,{to}\n"))]);
        let run = folder.start("run --layout lattice --checkpoint-interval 10ms --duty 20");
        let has_units =
            |path| std::fs::read_to_string(path).is_ok_and(|it| it.contains("\"done\":[["));
        let is_saved = || folder.files_ending(".checkpoint").into_iter().any(has_units);
        wait_until("units are saved", || is_saved() || folder.has(RESULTS));
        run.stop(Signal::Terminate);
        (!folder.has(RESULTS)).then_some(())?;
        for file in folder.files_ending(".ckp") {
            assert!(std::fs::read_to_string(file).unwrap().contains("quern-progress"));
        }
        folder.run("run").says("resuming M101399");
        assert!(folder.summary()[0].starts_with(&format!("101399 1-{to} 202799,811193")));
        assert_eq!(
            (used_lattice(&folder), folder.listing()),
            (vec![true], vec![RESULTS.into(), WORK.into()])
        );
        Some(())
    });
}
