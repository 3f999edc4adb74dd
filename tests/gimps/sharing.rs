//! Other programs at work in the same folder.

use std::fs;

use serde_json::Value;

use crate::common::system::Signal;
use crate::common::wait_until;
use crate::folder::{Folder, LONG, RESULTS, WORK, with_ever_longer_stages};

const SHORT: &str = "Factor=6599953,1,30\n";

#[test]
fn anothers_lock_is_named_waited_for_and_never_removed() {
    let folder = Folder::with(&[(WORK, SHORT), ("worktodo.txt.lck", "")]);
    let run = folder.start("run");
    run.wait_for("worktodo.txt.lck");
    run.stop(Signal::Interrupt).exits(130);
    assert_eq!(folder.listing(), [WORK, "worktodo.txt.lck"]);

    let run = folder.start("run");
    run.wait_for("worktodo.txt.lck");
    fs::remove_file(folder.join("worktodo.txt.lck")).unwrap();
    run.end().exits(0);
    assert_eq!(folder.results().len(), 1);
}

#[test]
fn a_line_stays_until_its_result_is_written() {
    let work = format!("{SHORT}Factor=11,1,8\n");
    let folder = Folder::with(&[(WORK, &work), ("results.json.txt.lck", "")]);
    let run = folder.start("run");
    run.wait_for("results.json.txt.lck");
    run.stop(Signal::Kill);
    assert_eq!(folder.read(WORK), work);

    fs::remove_file(folder.join("results.json.txt.lck")).unwrap();
    fs::create_dir(folder.join(RESULTS)).unwrap();
    folder.try_run("run").exits(1).says(RESULTS);
    assert_eq!(folder.read(WORK), work);

    fs::remove_dir(folder.join(RESULTS)).unwrap();
    folder.write(RESULTS, r#"{"exponent":6599953,"worktype":"T"#);
    folder.run("run");
    assert_eq!(folder.summary(), ["6599953 1-30 39599719", "11 1-8 23,89"]);
    assert_eq!(folder.read(WORK), "");
}

#[test]
fn a_second_quern_is_turned_away() {
    let folder = Folder::with(&[(WORK, LONG)]);
    let first = folder.start("run");
    first.wait_for("M140000041");
    folder.try_run("run").exits(1).says("another quern");
    folder.try_run("mfaktc").exits(1).says("another quern");
    assert_eq!(folder.read(WORK), LONG);
    first.stop(Signal::Terminate).exits(130);
}

#[test]
fn an_add_file_is_merged_within_a_stage() {
    let folder = Folder::with(&[(WORK, LONG.trim()), ("mfaktc.ini", "WorkFileAddDelay=1")]);
    let run = folder.start("run");
    run.wait_for("M140000041");
    assert_eq!(folder.read(WORK), LONG);
    folder.append_locked("worktodo.add", SHORT);
    wait_until("it is merged", || folder.read(WORK) == [LONG, SHORT].concat());
    run.stop(Signal::Terminate).exits(130);
    assert!(!folder.has("worktodo.add"));
}

#[test]
fn lines_changed_during_a_stage_are_followed() {
    with_ever_longer_stages(52, |to| {
        let (aid, raised) = ("A".repeat(32), to + 1);
        let folder = Folder::with(&[(WORK, &format!("Factor=66362159,40,{to}\n{SHORT}"))]);
        let run = folder.start("run --duty 10 --stop-after-factor 0");
        run.wait_for("M66362159");
        // The running line is registered and raised, the queued one is taken away, and one is put
        // first. The warning about the foreign line shows when quern has read this.
        let edited = format!("PRP=1\nFactor=11,1,8\nFactor={aid},66362159,40,{raised}\n");
        folder.locked(WORK, || folder.write(WORK, edited));
        let said = run.end().exits(0).stderr;
        (said.find("left as it is")? < said.find("finished M66362159")?).then_some(())?;
        let levels = |it: &Value| ["exponent", "bitlo", "bithi"].map(|key| it[key].to_string());
        let levels = Vec::from_iter(folder.results().iter().map(|it| levels(it).join(" ")));
        assert_eq!(
            levels,
            [&format!("66362159 40 {to}"), "11 1 8", &format!("66362159 {to} {raised}")]
        );
        assert_eq!(folder.results()[0]["aid"], aid);
        Some(())
    });
}

#[test]
fn a_dry_run_waits_for_work_if_asked() {
    let folder = Folder::with(&[]);
    let run = folder.start("run --wait-for-work");
    run.wait_for("waiting for work");
    for (count, file) in [(1, WORK), (2, "worktodo.add")] {
        folder.append_locked(file, SHORT);
        wait_until("it is worked", || folder.read(RESULTS).lines().count() == count);
    }
    run.stop(Signal::Interrupt).exits(130);
    assert_eq!(folder.listing(), [RESULTS, WORK]);
}
