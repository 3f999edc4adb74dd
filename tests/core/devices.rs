//! Devices that share a job, fail, hang or are held.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use quern::ErrorKind;
use quern::internals::Scheduler;

use crate::toy::{Conduct, Toy, UNIT, assert_complete, gpus, run, settings};

#[test]
fn devices_share_a_job_without_overlap() {
    let toy = Toy::new(300, |moment| moment.right_after(&["a", "b", "c"]));
    assert_complete(&toy, &run(&toy, &["a", "b", "c"], ""));
    assert!(toy.answered.load(Ordering::Relaxed) <= 300 * UNIT);
}

#[test]
fn a_device_that_fails_or_hangs_gives_its_units_back() {
    for hangs in [false, true] {
        let toy = Toy::new(200, move |moment| match (moment.device, hangs) {
            ("bad", false) => Conduct::Fail,
            ("bad", true) => Conduct::Hang,
            _ => moment.right_after(&["bad"]),
        });
        assert_complete(&toy, &run(&toy, &["bad", "good"], "--hang-deadline 3s"));
        assert!(toy.has_had_work("bad"));
    }
}

/// A batch that a Ctrl-Z interrupts seems to take long, and so earns a long pause.
#[test]
fn a_pause_of_the_duty_cycle_is_no_hang() {
    let toy = Toy::new(20, |moment| {
        std::thread::sleep(Duration::from_millis(if moment.first_unit == 0 { 600 } else { 0 }));
        Conduct::Right
    });
    assert_complete(&toy, &run(&toy, &["a"], "--duty 10 --hang-deadline 4s"));
}

#[test]
fn compiling_at_the_first_launch_is_no_hang() {
    let mut toy = Toy::new(20, |_| Conduct::Right);
    toy.first_launch = Duration::from_secs(4);
    assert_complete(&toy, &run(&toy, &["a"], "--hang-deadline 3s"));
}

#[test]
fn a_failed_device_is_tried_again_later() {
    static HAS_FAILED: AtomicBool = AtomicBool::new(false);
    static IS_BACK: AtomicBool = AtomicBool::new(false);
    let toy = Toy::new(200, |moment| {
        if moment.device == "shaky" && !HAS_FAILED.swap(true, Ordering::Relaxed) {
            return Conduct::Fail;
        }
        IS_BACK.fetch_or(moment.device == "shaky", Ordering::Relaxed);
        // The steady device does nothing until then, so the job ends only if the other is retried.
        while !IS_BACK.load(Ordering::Relaxed) {
            std::thread::sleep(Duration::from_millis(20));
        }
        Conduct::Right
    });
    assert_complete(&toy, &run(&toy, &["shaky", "steady"], ""));
}

#[test]
fn with_no_device_left_the_run_ends_without_waiting_for_the_driver() {
    let toy =
        Toy::new(200, |moment| if moment.device == "a" { Conduct::Fail } else { Conduct::Hang });
    let (ending, progress) = run(&toy, &["a", "b"], "--hang-deadline 1s");
    assert_eq!(ending.unwrap_err().kind, ErrorKind::NoDevice);
    assert!(progress.done.is_empty());
}

#[test]
fn an_exclusive_device_is_held_against_others_until_it_is_freed() {
    let name = format!("held by {}", std::process::id());
    let start = |flags| Scheduler::start(&gpus(&[&name]), &settings(flags));
    let refusal = |flags| {
        start(flags).err().filter(|error| error.kind == ErrorKind::NoDevice).unwrap().to_string()
    };
    let holder = start("--exclusive").unwrap();
    assert!(refusal("").contains("held by another quern"));
    assert!(Scheduler::start(&gpus(&[&name, "free"]), &settings("")).is_ok());
    drop(holder);
    let _sharers = (start("").unwrap(), start("").unwrap());
    assert!(refusal("--exclusive").contains("in use by another quern"));
}
