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

/// Some 10^7 candidates in regions of some thousand cells, and no factor.
const LATTICE_JOB: &str =
    "factor 1061 36 37 --layout lattice --device opencl --kernel-dir kernels --kernel limbs87";

/// True only in the job's own ring, and not in the start-up check's short spans there.
const IN_THE_RUN: &str = "(ring.p == 1061 && ring.slots > 1)";

#[track_caller]
fn assert_caught_on_lattices(right: &str, wrong: &str, reasons: &[&str]) {
    if has_opencl() {
        let folder = Folder::new();
        folder.spoil_kernel("factor/lattice.cl", right, wrong);
        let ran = folder.run(LATTICE_JOB).exits(4).says("limbs87");
        assert!(reasons.iter().any(|reason| ran.stderr.contains(reason)), "{}", ran.stderr);
        assert_eq!((ran.stdout.as_str(), folder.read("results.json.txt").as_str()), ("", ""));
    }
}

/// A sample or the audit's count may be the first to show a loss.
const IN_A_RUN: &[&str] = &["the audit saw", "gave a wrong answer: it misses"];

#[test]
fn a_kernel_that_drops_a_row_of_each_tile_is_caught() {
    assert_caught_on_lattices("j < slot->low ||", "j <= slot->low ||", &["start-up check"]);
}

#[test]
fn a_kernel_that_drops_a_part_is_caught() {
    let right = "rest > ring.outer";
    assert_caught_on_lattices(right, &format!("{right} || ring.d == 27"), &["start-up check"]);
    assert_caught_on_lattices(right, &format!("{right} || ring.d == 27 && {IN_THE_RUN}"), IN_A_RUN);
}

#[test]
fn a_kernel_that_strikes_a_wrong_sublattice_is_caught() {
    let right = "slots[slot].x, slots[slot].y);";
    let wrong = "slots[slot].x, head.prime == 157 ? -slots[slot].x : slots[slot].y);";
    assert_caught_on_lattices(right, wrong, &["start-up check"]);
}
