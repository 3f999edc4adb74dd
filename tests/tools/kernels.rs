//! `quern kernels`, `quern devices` and the settings that bear on how a kernel is built.

use serde_json::{Value, json};

use crate::common::{Folder, has_opencl};

fn standing(flags: &str, kernel: &str) -> Value {
    let rows = Folder::new().run(&format!("kernels factor --json {flags}")).exits(0).objects();
    rows.iter().find(|row| row["kernel"] == kernel).unwrap()["devices"][0].clone()
}

#[test]
fn the_table_says_what_is_chosen_at_each_level() {
    assert_eq!(standing("--device cpu", "cpu87")["chosen_for"], json!([[1, 87]]));
    assert_eq!(standing("--device cpu", "cpu96")["chosen_for"], json!([[88, 96]]));
    assert_eq!(standing("--device cpu --kernel cpu96", "cpu96")["chosen_for"], json!([[1, 96]]));
    assert_eq!(standing("--device cpu --set streams=3", "cpu96")["sizes"]["streams"], 3);
    let text = Folder::new().run("kernels").exits(0).stdout;
    for variant in quern::workloads::built_in().iter().flat_map(|workload| workload.variants()) {
        assert!(
            text.contains(variant.summary)
                && variant.all_tunables().all(|it| text.contains(it.summary)),
            "{text}"
        );
    }
}

#[test]
fn the_family_can_be_overridden_and_decides_about_fp64() {
    if !has_opencl() {
        return;
    }
    let device = Folder::new().run("devices --json --family amd-cdna").exits(0).objects().remove(0);
    assert_eq!(device["family"], "amd-cdna");
    for released in ["amd-vliw", "integrated", "apple", "cpu", "unknown"] {
        let listed = Folder::new().run(&format!("devices --json --family {released}")).exits(0);
        assert_eq!(listed.objects()[0]["family"], "generic");
    }
    Folder::new().run("devices --family voodoo").exits(2).says("voodoo");
    if device["fp64"] == "none" {
        return;
    }
    assert_ne!(standing("--family nvidia-datacentre", "hybrid79")["chosen_for"], json!([]));
    for (flags, words) in [
        ("--family nvidia-gaming", "fp64 is slow"),
        ("--family amd-rdna", "fp64 is slow"),
        ("--family amd-cdna --no-fp64", "--no-fp64"),
    ] {
        let hybrid = standing(flags, "hybrid79");
        assert!(
            hybrid["chosen_for"] == json!([]) && hybrid["reason"].as_str().unwrap().contains(words),
            "{hybrid}"
        );
    }
}

#[test]
fn options_reach_the_compiler_and_its_log_and_the_source_can_be_seen() {
    if !has_opencl() {
        return;
    }
    let folder = Folder::new();
    let reports = include_str!("../../kernels/common/reports.h");
    folder.write(
        "kernels/common/reports.h",
        format!("{reports}\n#ifdef LOUD\n#warning \"heard\"\n#endif\n"),
    );
    let factor = |flags| {
        folder.run(&format!("factor 101399 1 20 --device opencl --kernel-dir kernels {flags}"))
    };
    factor("--build-options -DLOUD --show-build-log --save-source saved")
        .exits(0)
        .says("build log: ")
        .says("heard");
    let saved = folder.join("saved").read_dir().unwrap().next().unwrap().unwrap();
    let source = std::fs::read_to_string(saved.path()).unwrap();
    assert!(
        source.contains("#define GROUP")
            && source.contains("#ifdef LOUD")
            && source.contains("__kernel")
    );
    factor("--save-source kernels/common/reports.h --k 1..9").exits(2).says("--save-source");
}
