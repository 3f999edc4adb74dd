//! `quern factor`, as a user runs it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::common::{Folder, Ran, has_opencl, json_lines};
use crate::wrong_kernels::{PAST_THE_START, REPORT};

#[test]
fn without_a_driver_it_says_why_and_uses_the_cpu() {
    let folder = Folder::new();
    let run = |arguments| {
        let mut command = folder.command(arguments);
        Ran::of(command.env("OCL_ICD_VENDORS", folder.path()).env_remove("OCL_ICD_FILENAMES"))
    };
    let ran = run("factor 66362159 30 34").exits(0).says("using the CPU").says("install");
    assert_eq!(ran.stdout, "M66362159 from 2^30 to 2^34: factors 6901664537 9157977943\n");
    run("factor 66362159 30 34 --device gpu").exits(3).says("install");
    run("factor 66362159 30 34 --device 99").exits(3).says("no device 99").says("quern devices");

    folder.write(".quern-gpu", "");
    run("factor 66362159 30 34").exits(3).says("ran on a GPU").says("--device cpu");
    run("factor 66362159 30 34 --device cpu").exits(0);
}

#[test]
fn bad_input_is_refused_with_the_reason_and_leaves_nothing() {
    let folder = Folder::new();
    for (arguments, reason) in [
        ("66362163 50 58", "must be prime"),
        ("66,362,159 50 58", "in plain digits"),
        ("66362159 50 58 --kernel-dir none", "not a folder"),
        ("2 1 2", "from 3 to 2^40"),
        ("1099511627791 50 58", "from 3 to 2^40"),
        ("66362159 58 58", "FROM must be below TO"),
        ("66362159 0 58", "from 1 to 96"),
        ("66362159 90 97", "from 1 to 96"),
        ("66362159 90 91", "k must stay below 2^64, so the range of M66362159 can reach 2^90"),
        ("66362159 50 58 --k 9..1", "FIRST is above LAST"),
        ("66362159 50 58 --shard 4/4", "below N"),
        ("66362159 50 58 --device cpu --kernel hybrid", "its kernels are hybrid79"),
        ("66362159 79 80 --device cpu --kernel hybrid79", "right from level 1 to 79"),
        ("66362159 50 58 --device cpu --set streams=9", "takes one of"),
    ] {
        folder.run(&format!("factor {arguments}")).exits(2).says(reason);
    }
    assert_eq!(folder.files_ending(""), [] as [std::path::PathBuf; 0]);
}

#[test]
fn a_range_ends_at_the_number_itself() {
    let folder = Folder::new();
    for (arguments, factors) in [
        ("3 1 96", json!(null)),
        ("11 1 96", json!(["23", "89"])),
        ("M11 5 96", json!(["89"])),
        ("61 1 96", json!(null)),
        ("67 1 70", json!(["193707721", "761838257287"])),
        ("3 1 9 --wagstaff", json!(null)),
        ("29 1 96 --wagstaff", json!(["59", "3033169"])),
    ] {
        let ran = folder.run(&format!("factor {arguments} --json")).exits(0);
        assert_eq!(ran.objects()[0]["factors"], factors, "{arguments}");
    }
}

#[test]
fn the_result_is_recorded_with_a_checksum_that_the_line_alone_gives() {
    let folder = Folder::new();
    let printed = folder.run("factor 6599953 1 30 --device cpu --json").exits(0).objects();
    assert_eq!(printed, json_lines(&folder.read("results.json.txt")));
    let result = &printed[0];
    let text = |pointer| result.pointer(pointer).and_then(Value::as_str).unwrap();
    let covered = format!(
        "6599953;TF;39599719;;1;30;1;;;quern;{};{};;{};{};{}",
        text("/program/version"),
        text("/program/kernel"),
        text("/os/os"),
        text("/os/architecture"),
        text("/timestamp"),
    );
    assert_eq!(text("/checksum/checksum"), format!("{:08X}", crc32fast::hash(covered.as_bytes())));
    assert_eq!((text("/status"), &result["rangecomplete"]), ("F", &json!(true)));
    assert!(folder.files_ending(".checkpoint").is_empty());
}

#[test]
fn a_closed_pipe_ends_it_in_silence_with_the_result_recorded() {
    let (folder, (_, writer)) = (Folder::new(), std::io::pipe().unwrap());
    let ran = Ran::of(folder.command("factor 11 1 8 --device cpu").stdout(writer)).exits(1);
    assert_eq!(ran.stderr, "");
    assert_eq!(json_lines(&folder.read("results.json.txt"))[0]["factors"], json!(["23", "89"]));
}

#[test]
fn a_folder_that_cannot_be_written_is_named_with_the_cure() {
    let ran = Folder::new().run("factor 11 1 8 --device cpu --legacy-results=none/results.txt");
    ran.exits(1).says("cannot write ./none/").says("its folder must exist");
}

#[test]
fn wagstaff_results_stay_out_of_the_mersenne_file() {
    let folder = Folder::new();
    folder.run("factor 6050381 1 30 --wagstaff --device cpu").exits(0);
    assert_eq!(
        json_lines(&folder.read("wagstaff-results.json.txt"))[0]["factors"],
        json!(["12100763"])
    );
    assert!(!folder.join("results.json.txt").exists());
}

#[test]
fn a_range_of_k_is_inclusive_and_clipped_and_records_nothing() {
    let folder = Folder::new();
    for (arguments, factors) in [
        ("1 58 --k 52..69", json!(["6901664537", "9157977943"])),
        ("1 58 --k 53..68", json!([])),
        ("33 58 --k 0..100", json!(["9157977943"])),
        ("1 96 --k 936124024..936124024", json!(["124246422648815633"])),
        ("50 58 --k 1..100", json!([])),
        ("1 96 --k 18446744073709500000..18446744073709551615", json!([])),
    ] {
        let ran = folder.run(&format!("factor 66362159 {arguments} --device cpu --json")).exits(0);
        assert_eq!(
            ran.objects(),
            [json!({ "exponent": 66_362_159, "factors": factors })],
            "{arguments}"
        );
    }
    assert_eq!(folder.files_ending(""), [] as [std::path::PathBuf; 0]);
}

#[test]
fn a_range_is_shown_alike_whatever_its_flags() {
    let folder = Folder::new();
    let shown = folder.run("factor 11 1 8 --device cpu --user ann --stages").exits(0).stdout;
    assert_eq!(shown, "M11 from 2^1 to 2^8: factors 23 89\n");
    assert_eq!(json_lines(&folder.read("results.json.txt"))[0]["user"], "ann");
}

#[test]
fn a_range_of_k_follows_an_ini_file() {
    let (folder, arguments) =
        (Folder::new(), "factor 66362159 1 58 --k 52..69 --device cpu --ini my.ini");
    folder.run(arguments).exits(2).says("my.ini");
    folder.write("my.ini", "Logging=1");
    folder.run(arguments).exits(0);
    assert!(folder.read("mfaktc.log").contains("factors 6901664537 9157977943"));
    assert!(!folder.join("results.json.txt").exists());
}

#[test]
fn shards_find_each_factor_once_and_write_no_gimps_result() {
    let folder = Folder::new();
    let shard = |index| {
        let ran = folder
            .run(&format!("factor 383972819 1 52 --device cpu --json --shard {index}/7"))
            .exits(0);
        ran.objects()[0]["factors"].as_array().unwrap().clone()
    };
    let found: Vec<_> = (0..7).flat_map(shard).collect();
    let distinct: BTreeSet<_> = found.iter().filter_map(Value::as_str).collect();
    assert_eq!(
        (found.len(), distinct),
        (3, ["767945639", "64987399615751", "3253066871088833"].into())
    );
    assert!(!folder.join("results.json.txt").exists());
}

#[test]
fn of_two_devices_the_one_that_builds_carries_on() {
    if !has_opencl() {
        return;
    }
    let folder = Folder::new();
    folder.write("kernels/factor/sweep.cl", "this is not OpenCL C");
    let arguments = "factor 66362159 50 55 --kernel-dir kernels";
    folder
        .run(&format!("{arguments} --device opencl"))
        .exits(3)
        .says("failed to compile")
        .says("sweep.cl");
    let ran = folder.run(&format!("{arguments} --device all")).exits(0).says("failed to compile");
    assert!(ran.stdout.contains("no factor"), "{ran:?}");
}

#[test]
fn a_factor_that_a_barred_kernel_missed_in_a_recorded_stage_is_recorded() {
    const FACTOR: u64 = 3_253_066_871_088_833;
    if !has_opencl() {
        return;
    }
    // One variant skips a candidate in 41, the factor among them. No single line's count shows
    // that, but the pooled count does after a few.
    let is_skipped =
        format!("candidate_at(first, index, launch.step).low % 41 == {}", FACTOR as u32 % 41);
    let wrong =
        format!("{REPORT}\n#ifdef LIMB_BITS\n&& !({PAST_THE_START} && {is_skipped})\n#endif\n");
    let exponents = (383_972_819..).filter(|&p| primal::is_prime(p)).take(20);
    let work: String = exponents.map(|p| format!("Factor={p},51,52\n")).collect();
    let folder = Folder::new();
    folder.spoil_kernel("factor/sweep.cl", REPORT, &wrong);
    // Without another kernel the run ends there, and the next one does the stage again.
    for (flags, status) in [("", 0), ("--kernel limbs87", 4)] {
        folder.write("worktodo.txt", &work);
        folder.write("results.json.txt", "");
        let ran = folder.run(&format!("run --device opencl --kernel-dir kernels {flags}"));
        ran.exits(status).says("the audit saw");
        folder.run("run --device cpu").exits(0);
        let results = json_lines(&folder.read("results.json.txt"));
        let ours = Vec::from_iter(results.iter().filter(|it| it["exponent"] == 383_972_819));
        let factors = Vec::from_iter(ours.iter().map(|it| it["factors"].clone()));
        assert_eq!(factors, [json!(null), json!([FACTOR.to_string()])], "{flags}");
        assert_eq!((results.len(), &ours[1]["rangecomplete"]), (21, &json!(true)));
        assert!(folder.files_ending(".recheck").is_empty());
    }
}
