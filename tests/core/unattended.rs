//! `quern status`, `quern stop`, the user's own commands, and output that goes to a log or nowhere.

use std::fs::File;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::common::system::{Signal, send};
use crate::common::{Folder, Owned, Ran, json_lines, until};

const SALTS: &str = "vanity create3 --unguarded --start 0 --device cpu \
                     --deployer 0x0000000000000000000000000000000000000001";
const ENDLESS: &str = "--prefix ffffffffffffffff --duty 10";
const QUICK_JOB: &str = "[[job]]\nworkload = 'factor'\nexponent = 11\nfrom = 1\nto = 8\n";
const QUICK_SEARCH: &str = "[[job]]\nworkload = 'vanity'\ntarget = 'account'\nprefix = 'a'\n";

/// Starts a run whose stderr goes to the file `log`.
fn spawn(folder: &Folder, command: &mut Command) -> Owned {
    let log = File::create(folder.join("log")).unwrap();
    Owned(command.stdout(Stdio::null()).stderr(log).spawn().unwrap())
}

fn exit_status(run: &mut Owned) -> Option<i32> {
    until("the run ends", || run.0.try_wait().unwrap()).code()
}

fn status(folder: &Folder) -> Value {
    let [object] = folder.run("status --json").exits(0).objects().try_into().unwrap();
    object
}

fn has_status_file(folder: &Folder) -> bool {
    folder.files_ending("").iter().any(|path| path.to_string_lossy().contains(".quern-run-"))
}

#[test]
fn status_shows_a_live_run_and_stop_ends_it() {
    let folder = Folder::new();
    assert_eq!(status(&folder)["running"], false);
    folder.run("stop").exits(1).says("no run is alive");
    let mut run = spawn(&folder, &mut folder.command(&format!("{SALTS} {ENDLESS}")));
    let has_speed = |it: &Value| it["devices"][0]["speed"].as_f64() > Some(0.0);
    let seen = until("it has a speed", || Some(status(&folder)).filter(has_speed));
    assert_eq!((&seen["running"], &seen["pid"]), (&json!(true), &json!(run.0.id())));
    assert_eq!(
        (&seen["speed_unit"], &seen["speed"]),
        (&json!("M/s"), &seen["devices"][0]["speed"])
    );
    let text = folder.run("status").exits(0).stdout;
    assert!(
        text.contains(seen["job"].as_str().unwrap()) && text.contains("CPU device: "),
        "{text}"
    );

    folder.run("stop").exits(0);
    assert_eq!(status(&folder)["running"], false);
    assert_eq!(exit_status(&mut run), Some(130));
    assert!(!has_status_file(&folder));
    let log = folder.read("log");
    assert!(
        log.contains(concat!("quern ", env!("CARGO_PKG_VERSION"), " on the built-in")),
        "{log}"
    );
    for line in log.lines() {
        assert!(humantime::parse_rfc3339(line.split(' ').next().unwrap()).is_ok(), "{line}");
    }
}

#[test]
fn a_run_that_was_killed_is_not_alive_and_the_next_clears_its_file() {
    let folder = Folder::new();
    let run = spawn(&folder, &mut folder.command(&format!("{SALTS} {ENDLESS}")));
    until("it runs", || (status(&folder)["running"] == true).then_some(()));
    drop(run);
    assert!(status(&folder)["running"] == false && has_status_file(&folder));
    folder.run("factor 11 1 8").exits(0);
    assert!(!has_status_file(&folder));
}

#[test]
fn a_batch_that_is_asked_to_finish_does_its_current_job_and_no_other() {
    let folder = Folder::new();
    folder.write("quern.toml", format!("{QUICK_JOB}{}", QUICK_JOB.replace("11", "23")));
    // The first job cannot record its result until this lock goes.
    folder.write("results.json.txt.lck", "");
    let mut run = spawn(&folder, &mut folder.command("run --device cpu"));
    until("the first job starts", || folder.read("log").contains("job 1 of 2").then_some(()));
    until("it runs", || (status(&folder)["running"] == true).then_some(()));
    folder.run("stop --finish").exits(0);
    until("it has heard", || (status(&folder)["finishing"] == true).then_some(()));
    std::fs::remove_file(folder.join("results.json.txt.lck")).unwrap();
    assert_eq!(exit_status(&mut run), Some(0));
    assert_eq!(json_lines(&folder.read("results.json.txt")).len(), 1);
    folder.run("run --device cpu").exits(0);
    assert_eq!(json_lines(&folder.read("results.json.txt")).len(), 2);
}

#[test]
#[cfg(unix)]
fn time_spent_suspended_is_no_hang() {
    if !crate::common::has_opencl() {
        return;
    }
    let folder = Folder::new();
    let search = SALTS.replace("cpu", "opencl") + " --prefix ffffffffffffffff";
    // PoCL compiles again for larger launches. A first run leaves all that in its cache.
    let first = spawn(&folder, &mut folder.command(&search));
    until("it has a speed", || status(&folder)["speed"].as_f64());
    drop(first);
    let mut run = spawn(&folder, &mut folder.command(&(search + " --duty 50 --hang-deadline 6s")));
    let signal = |number| {
        // SAFETY: the call takes no pointer, and the child is not reaped, so the id is still its.
        assert_eq!(unsafe { libc::kill(run.0.id() as i32, number) }, 0);
    };
    until("it has a speed", || status(&folder)["speed"].as_f64());
    for _ in 0..2 {
        signal(libc::SIGSTOP);
        std::thread::sleep(std::time::Duration::from_secs(9));
        signal(libc::SIGCONT);
        std::thread::sleep(std::time::Duration::from_secs(7));
    }
    signal(libc::SIGTERM);
    assert_eq!(exit_status(&mut run), Some(130), "{}", folder.read("log"));
}

#[test]
fn a_stop_does_not_wait_for_a_reader() {
    let folder = Folder::new();
    let (_reader, writer) = std::io::pipe().unwrap();
    let mut command = folder.command(&format!("{SALTS} --prefix a --all --span 100000000"));
    let mut run =
        Owned(command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap());
    // These results are more than any pipe holds.
    let recorded = || folder.join("vanity-results.jsonl").metadata().map_or(0, |it| it.len());
    until("the pipe is full", || (recorded() > 1 << 20).then_some(()));
    send(&run.0, Signal::Terminate);
    assert_eq!(exit_status(&mut run), Some(130));
}

#[test]
fn each_kind_of_event_runs_its_own_command_in_order() {
    let folder = Folder::new();
    let keys = ["result", "failure", "idle"].map(|it| format!("on-{it} = 'echo {it}>> events'\n"));
    folder.write("quern.toml", keys.concat() + QUICK_SEARCH);
    folder.run("run --device cpu").exits(0);
    let events = || Vec::from_iter(folder.read("events").split_whitespace().map(str::to_owned));
    until("both have run", || (events().len() == 2).then_some(()));
    let mut refused = folder.command("factor 12 1 8");
    Ran::of(refused.env("QUERN_ON_FAILURE", "echo failure>> events")).exits(2);
    until("the third has run", || (events().len() == 3).then_some(()));
    assert_eq!(events(), ["result", "idle", "failure"]);
}

#[cfg(unix)]
fn events(folder: &Folder, count: usize) -> Vec<Value> {
    let read = || Some(folder.read("events")).filter(|it| it.matches('\n').count() >= count);
    json_lines(&until("the commands have run", read))
}

#[test]
#[cfg(unix)]
fn a_command_gets_the_recorded_result_and_no_secret() {
    let folder = Folder::new();
    let mut command = folder.command("vanity account --prefix a --device cpu --print-key --json");
    command.args(["--on-result", "env > environment; cat >> events; echo noise"]);
    let ran = Ran::of(command.env("QUERN_TOKEN", "a-secret-token")).exits(0);
    let [shown] = ran.objects().try_into().unwrap();
    let [event] = events(&folder, 1).try_into().unwrap();
    assert_eq!(event["event"], "result");
    assert_eq!(event["result"], json_lines(&folder.read("vanity-results.jsonl"))[0]);
    let seen = folder.read("events") + &folder.read("environment");
    let key = shown["private_key"].as_str().unwrap().trim_start_matches("0x");
    assert!(!seen.contains(key) && !seen.contains("a-secret-token"), "{seen}");
    let name = "CUDA_DEVICE_MAX_CONNECTIONS";
    assert_eq!(seen.contains(name), std::env::var_os(name).is_some(), "{seen}");
}

#[test]
#[cfg(unix)]
fn a_barred_kernel_and_the_end_of_the_run_are_both_failures() {
    if !crate::common::has_opencl() {
        return;
    }
    let folder = Folder::new();
    folder.spoil_kernel("common/reports.h", "atomic_inc(", "0 * atomic_inc(");
    let mut command = folder.command("factor 135473483 30 50 --device opencl --kernel-dir kernels");
    Ran::of(command.args(["--on-failure", "cat >> events"])).exits(4);
    let last = || events(&folder, 2).into_iter().find(|event| event["status"] == 4);
    assert!(until("it has run", last)["message"].as_str().unwrap().contains("no sound kernel"));
    assert!(events(&folder, 2).iter().any(|event| event["status"].is_null()));
}

#[test]
#[cfg(unix)]
fn a_command_that_does_not_end_holds_up_neither_the_work_nor_the_exit() {
    let folder = Folder::new();
    folder.write("quern.toml", format!("{QUICK_SEARCH}count = 2\n"));
    let mut command = folder.command("run --device cpu");
    command.args(["--on-result", "while [ -e quern.toml ]; do sleep 1; done; cat >> events"]);
    assert!(!Ran::of(&mut command).exits(0).stderr.contains("killed"));
    assert_eq!(json_lines(&folder.read("vanity-results.jsonl")).len(), 2);
    assert_eq!(folder.read("events"), "");
    std::fs::remove_file(folder.join("quern.toml")).unwrap();
    assert_eq!(events(&folder, 2).len(), 2);
}

#[test]
fn the_systemd_unit_takes_a_stop_for_a_success_and_its_command_waits_for_work() {
    let (folder, unit) = (Folder::new(), include_str!("../../configs/quern.service"));
    let value = |key| unit.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    let arguments = format!("{} --device cpu", value("ExecStart=/usr/bin/env quern "));
    let mut run = spawn(&folder, &mut folder.command(&arguments));
    until("it waits", || folder.read("log").contains("waiting for work").then_some(()));
    send(&run.0, Signal::Terminate);
    assert_eq!(exit_status(&mut run), value("SuccessExitStatus=").parse().ok());
}
