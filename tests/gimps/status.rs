//! Seeing and steering the run of a work file from another process.

use serde_json::Value;

use crate::common::system::Signal;
use crate::common::wait_until;
use crate::folder::{Folder, LONG, WORK, sealed};

fn status(folder: &Folder) -> Value {
    folder.run("status --json").objects().remove(0)
}

fn ask_to_finish(folder: &Folder) {
    wait_until("the run can be reached", || status(folder)["running"] == true);
    folder.run("stop --finish");
}

#[test]
fn the_lines_and_credit_left_are_told_with_or_without_a_run() {
    // The first line is worth 109.3 GHz-days, of which a peer has done half, and the last 2.4.
    let work = format!("{LONG}PRP=1\nFactor=15,1,30\nFactor=50000017,69,70\n");
    let half = sealed("M140000041 76 77 4620 0.24: 2310 0 0 10");
    let folder = Folder::with(&[("lines.txt", &work), ("M140000041.ckp", &half)]);
    let figures = |it: Value| {
        (
            it["running"] == true,
            it["lines_left"].as_u64().unwrap(),
            it["ghz_days_left"].as_f64().unwrap().round(),
        )
    };
    assert_eq!(figures(status(&folder)), (false, 0, 0.0));

    let run = folder.start("run lines.txt");
    wait_until("the time left is known", || status(&folder)["seconds_left"].as_u64() > Some(0));
    assert_eq!(figures(status(&folder)), (true, 2, 57.0));
    run.stop(Signal::Terminate).exits(130);

    folder.write("quern.toml", "worktodo = 'lines.txt'");
    assert_eq!(figures(status(&folder)), (false, 2, 57.0));
    assert!(folder.run("status").stdout.contains("lines.txt: 2 lines and 57."));
}

#[test]
fn a_run_that_is_to_finish_does_every_stage_of_its_line_and_no_other() {
    // A peer has left some classes of the first stage, and none of the second.
    let stopped_in_time = [4610, 4560, 4300].into_iter().any(|last_class| {
        let next = "Factor=11,1,8\n";
        let ckp = |from: u32, class| {
            sealed(&format!("M66362161 {from} {} 4620 0.24: {class} 0 0 5", from + 1))
        };
        let folder = Folder::with(&[
            (WORK, &format!("Factor=66362161,63,65\n{next}")),
            ("mfaktc.ini", "MoreClasses=0"),
            ("M66362161_63-64_4620.ckp", &ckp(63, last_class)),
            ("M66362161_64-65_4620.ckp", &ckp(64, 4619)),
        ]);
        let run = folder.start("run --wait-for-work");
        run.wait_for("starting M66362161");
        ask_to_finish(&folder);
        run.end().exits(0).says("starting no other assignment");
        assert_eq!(folder.summary()[..2], ["66362161 63-64", "66362161 64-65"]);
        folder.read(WORK) == next
    });
    assert!(stopped_in_time);
}

#[test]
fn a_waiting_run_finishes_at_once_in_the_folder_that_quern_toml_names() {
    let folder = Folder::with(&[("quern.toml", "dir = 'run'")]);
    let run = folder.start("run --wait-for-work");
    run.wait_for("waiting for work");
    ask_to_finish(&folder);
    run.end().exits(0).says("in all: 0 results");
}

#[test]
#[cfg(unix)]
fn the_users_command_hears_of_each_result_and_of_each_end_of_work() {
    let hook = "'cat >> events'";
    let toml = format!("wait-for-work = true\non-result = {hook}\non-idle = {hook}");
    let folder = Folder::with(&[("quern.toml", &toml), (WORK, "Factor=6599953,1,30\n")]);
    let (run, count) = (folder.start("run"), || folder.read("events").matches('\n').count());
    wait_until("work runs out", || count() == 2);
    folder.append_locked(WORK, "Factor=11,1,8\n");
    wait_until("it runs out again", || count() == 4);
    run.stop(Signal::Terminate).exits(130);
    let events = crate::common::json_lines(&folder.read("events"));
    let kinds = Value::from_iter(events.iter().map(|it| it["event"].clone()));
    assert_eq!(kinds, serde_json::json!(["result", "idle", "result", "idle"]));
    assert_eq!(
        [&events[0]["result"], &events[2]["result"]],
        [0, 1].map(|at| folder.results()[at].clone()).each_ref()
    );
}
