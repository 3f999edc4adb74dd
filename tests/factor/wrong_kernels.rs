//! Kernels made wrong on purpose never lead to a false result.

use crate::common::{Folder, has_opencl};

const CHECK: &str = "check_word(candidate_at(first, index, launch.step), ladder)";
pub const REPORT: &str = "check + SLACK < launch.width + 2 * SLACK";

/// True only in the job's own batches: the start-up check and the samples have a single progression.
pub const PAST_THE_START: &str = "launch.test.end_progression > 1";

/// Some 10^7 candidates, and no factor.
const JOB: &str = "factor 78026449 52 54 --device opencl --kernel-dir kernels --kernel limbs87";

#[track_caller]
fn assert_caught(file: &str, right: &str, wrong: &str, reason: &str) {
    if has_opencl() {
        let folder = Folder::new();
        folder.spoil_kernel(file, right, wrong);
        assert_eq!(folder.run(JOB).exits(4).says("limbs87").says(reason).stdout, "");
        assert_eq!(folder.read("results.json.txt"), "");
    }
}

#[test]
fn one_wrong_lane_fails_the_start_up_check() {
    assert_caught(
        "factor/sweep.cl",
        CHECK,
        &format!("{CHECK} ^ (thread == 7) << 31"),
        "start-up check",
    );
}

#[test]
fn one_spoilt_result_in_a_hundred_is_caught_in_the_run() {
    let wrong = format!("{CHECK} + ({PAST_THE_START} && index % 100 == 0) * 0x9e3779b9");
    assert_caught("factor/sweep.cl", CHECK, &wrong, "gave a wrong answer: it falsely reports");
}

#[test]
fn a_skipped_tenth_fails_the_audit() {
    let wrong = format!("{REPORT} && !({PAST_THE_START} && index % 10 == 3)");
    assert_caught("factor/sweep.cl", REPORT, &wrong, "the audit saw");
}

#[test]
fn false_hits_are_refuted() {
    let wrong = format!("({REPORT} || ({PAST_THE_START} && index % 12345 == 0))");
    assert_caught("factor/sweep.cl", REPORT, &wrong, "gave a wrong answer: it falsely reports");
}

#[test]
fn a_sieve_that_strikes_the_wrong_candidates_is_caught() {
    assert_caught("factor/sweep.cl", "start + first,", "start + first + 1,", "limbs87");
}

#[test]
fn a_variant_wrong_only_at_the_top_level_gives_way_to_a_sound_one() {
    if !has_opencl() {
        return;
    }
    let folder = Folder::new();
    let right = "q.high >> (LIMB_BITS * i - 32)";
    folder.spoil_kernel("factor/limbs.cl", right, "q.high >> 19");
    let flags = "--device opencl --kernel-dir kernels --json";
    let below = folder.run(&format!("factor 78026449 30 40 {flags}")).exits(0).objects();
    assert_eq!(below[0]["program"]["kernel"], "limbs87");
    let ran = folder
        .run(&format!("factor 383972819 40 52 {flags}"))
        .exits(0)
        .says("limbs87 fails its start-up check");
    let result = &ran.objects()[0];
    assert_eq!(result["factors"], serde_json::json!(["64987399615751", "3253066871088833"]));
    assert_eq!(result["program"]["kernel"], "words88");
}
