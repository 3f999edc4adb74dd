//! `quern tune`, and what the registry makes of its files.

use std::sync::Arc;
use std::time::Duration;

use quern::ErrorKind;
use quern::device::{Device, DeviceInfo};
use quern::internals::{Measured, Registry, Tuner, TuningFile};
use quern::registry::Tuning;
use quern::session::Stop;
use quern::workloads::Workload;

use crate::common::{Folder, has_opencl};
use crate::toy::{GEAR, Toy, VARIANTS, rate};
use crate::{drop_reports, settings};

/// The toy's variants in the order of choice, each with its gear.
fn choices(folder: &Folder, flags: &str, device: &DeviceInfo) -> Vec<(&'static str, u64)> {
    let registry = Registry { variants: VARIANTS, settings: &settings(folder, flags) };
    registry
        .choices(device, 0)
        .iter()
        .map(|choice| (choice.variant.name, choice.tuning.get(&GEAR)))
        .collect()
}

/// Trials give the toy's nominal speed, and the time never runs out.
fn tune_toy(folder: &Folder, flags: &str, names: &[&str]) -> Vec<quern::Result<(f64, f64)>> {
    let (toy, device) = (Toy::new(), Arc::new(Device::host()));
    let settings = settings(folder, &format!("--set batch-ms=20 {flags}"));
    let tuner = Tuner {
        jobs: &toy.bench_jobs(),
        measure: &|kernel, _| Ok(rate(kernel.choice.variant, &kernel.choice.tuning)),
        stop: &Stop::default(),
    };
    let tuned = tuner.tune(&toy.kernels(&device, &settings, names), Duration::from_secs(1 << 20));
    tuned.unwrap().into_iter().map(|tuned| tuned.rates).collect()
}

/// Saves a speed for a variant in second gear, and returns the file.
fn save(folder: &Folder, variant: usize, rate: f64) -> std::path::PathBuf {
    let (device, settings) = (DeviceInfo::host(), settings(folder, ""));
    let mut tuning = Tuning::defaults(&VARIANTS[variant], &device);
    tuning.set(GEAR.name, 2);
    let file = TuningFile::of(&VARIANTS[variant], &device, &settings).unwrap();
    file.save(&Measured { tuning, rate }).unwrap();
    file.path
}

const UNTUNED: [(&str, u64); 2] = [("steady", 1), ("swift", 1)];

#[test]
fn it_finds_the_fastest_variant_and_size_and_flags_still_win() {
    let (folder, host) = (Folder::new(), DeviceInfo::host());
    assert_eq!(choices(&folder, "", &host), UNTUNED);
    assert_eq!(tune_toy(&folder, "", &["steady", "swift", "hasty"]).len(), 2);
    assert_eq!(choices(&folder, "", &host), [("swift", 3), ("steady", 1)]);
    assert_eq!(choices(&folder, "--set gear=4", &host)[0], ("swift", 4));
    assert_eq!(choices(&folder, "--kernel steady", &host), [("steady", 1)]);
}

#[test]
fn sizes_that_are_fast_but_wrong_are_not_saved() {
    let folder = Folder::new();
    let earlier = save(&folder, 2, 1.0);
    let error = tune_toy(&folder, "--kernel hasty", &["hasty"]).remove(0).unwrap_err();
    assert_eq!(error.kind, ErrorKind::WrongAnswer);
    assert!(error.to_string().contains("the one hit"), "{error}");
    assert!(!earlier.exists());
}

#[test]
fn a_variant_moves_ahead_only_of_those_measured_slower() {
    let (folder, host) = (Folder::new(), DeviceInfo::host());
    save(&folder, 1, 9.0);
    assert_eq!(choices(&folder, "", &host), [("steady", 1), ("swift", 2)]);
    save(&folder, 0, 8.0);
    assert_eq!(choices(&folder, "", &host), [("swift", 2), ("steady", 2)]);
}

#[test]
fn a_stale_or_damaged_file_is_ignored() {
    let (folder, host) = (Folder::new(), DeviceInfo::host());
    let path = save(&folder, 0, 8.0);
    let whole = std::fs::read_to_string(&path).unwrap();
    assert_eq!(choices(&folder, "", &host)[0], ("steady", 2));
    assert_eq!(
        choices(&folder, "", &DeviceInfo { driver: "newer".into(), ..host.clone() }),
        UNTUNED
    );
    assert_eq!(
        choices(&folder, "", &DeviceInfo { name: "another".into(), ..host.clone() }),
        UNTUNED
    );
    assert_eq!(choices(&folder, "--build-options -w", &host), UNTUNED);
    drop_reports(&folder, "false");
    assert_eq!(
        choices(&folder, &format!("--kernel-dir {}", folder.join("kernels").display()), &host),
        UNTUNED
    );
    let edits = [
        ("\"version\": 1", "\"version\": 2"),
        ("\"gear\": 2", "\"gear\": 0"),
        ("gear", "year"),
        ("8.0", "-8.0"),
        ("}", ""),
        (&whole, ""),
    ];
    for (right, wrong) in edits {
        std::fs::write(&path, whole.replace(right, wrong)).unwrap();
        assert_eq!(choices(&folder, "", &host), UNTUNED, "{wrong}");
    }
}

#[test]
fn the_command_saves_what_later_runs_use_until_it_is_forgotten() {
    let folder = Folder::new();
    let sizes =
        || folder.run("factor 1776953 1 36 --k 1..99999 --device cpu --verbose").exits(0).stderr;
    let reason = || folder.run("kernels --kernel cpu87 --device cpu").exits(0).stdout;
    let rows = folder
        .run("tune --kernel cpu87 --device cpu --set batch-ms=5 --time 1s --json")
        .exits(0)
        .objects();
    assert!(sizes().contains("batch-ms=5 "));
    // A file from before a tunable existed still counts.
    let file = rows[0]["file"].as_str().unwrap();
    let mut saved: serde_json::Value =
        serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    saved["sizes"].as_object_mut().unwrap().remove("streams").unwrap();
    std::fs::write(file, saved.to_string()).unwrap();
    assert!(sizes().contains("batch-ms=5 "));
    std::fs::write(file, "{").unwrap();
    assert!(sizes().contains("batch-ms=20 "));
    assert!(reason().contains("damaged"));
    folder.run("tune --forget --device cpu").exits(0);
    assert!(!reason().contains("damaged"));
}

#[test]
fn the_command_refuses_a_wrong_kernel_and_a_folder_it_cannot_write() {
    let folder = Folder::new();
    folder.write("file", "");
    folder.run("tune --device cpu --cache-dir file").exits(2).says("cannot keep tunings");
    if has_opencl() {
        drop_reports(&folder, "reported == 131072");
        let flags = "--kernel limbs87 --device opencl --kernel-dir kernels --cache-dir .";
        folder.run(&format!("tune --time 100ms {flags}")).exits(4).says("kernel limbs87");
        assert_eq!(folder.join("tunings").read_dir().unwrap().count(), 0);
    }
}
