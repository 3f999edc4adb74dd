//! `quern bench`.

use std::sync::Arc;
use std::time::Duration;

use quern::device::Device;
use quern::internals::measure;
use quern::session::Stop;
use quern::workloads::{Workload, built_in};

use crate::common::{Folder, has_opencl, json_lines};
use crate::toy::{RATE, Toy};
use crate::{drop_reports, settings};

#[test]
fn a_job_that_ends_too_soon_is_run_again() {
    let (device, folder) = (Arc::new(Device::host()), Folder::new());
    let (toy, settings) = (Toy { units: 1, ..Toy::new() }, settings(&folder, "--set batch-ms=80"));
    let (kernel, job) = (&toy.kernels(&device, &settings, &["steady"])[0], &toy.bench_jobs()[0]);
    // Even the shortest sample takes several answers, each of at least 10 ms of work.
    let speed = measure(kernel, job, 4, Duration::ZERO, &Stop::default()).unwrap();
    let work: Duration = toy.launches.lock().unwrap().iter().map(|launch| launch.work).sum();
    assert!(speed.rate > 0.0 && work.as_secs_f64() * RATE > 1.2 * job.unit_size(0) as f64);
}

#[test]
fn every_variant_is_timed() {
    let rows = Folder::new()
        .run("bench --device cpu --time 1ms --set batch-ms=5 --json")
        .exits(0)
        .objects();
    for variant in built_in()
        .iter()
        .flat_map(|workload| workload.variants())
        .filter(|variant| variant.is_host())
    {
        let row = rows.iter().find(|row| row["kernel"] == variant.name).expect(variant.name);
        assert!(row["speed"].as_f64() > Some(0.0) && row["spread"].as_f64() >= Some(0.0), "{row}");
    }
}

#[test]
fn a_named_job_is_saved_and_compared() {
    let folder = Folder::new();
    let bench = |flags| {
        folder.run(&format!("bench factor 4294967291 90 --device cpu --time 1ms {flags}")).exits(0)
    };
    let table = bench("--save run.json").stdout;
    assert!(
        table.contains("GHz-d/day")
            && table.contains("M4294967291 from 2^89 to 2^90")
            && !table.contains("cpu87"),
        "{table}"
    );
    let mut saved = json_lines(&folder.read("run.json")).remove(0);
    saved["candidates_per_second"] = 1000.into();
    folder.write("run.json", saved.to_string());
    let row = bench("--compare run.json --json").objects().remove(0);
    let ratio = (1.0 + row["change"].as_f64().unwrap()) * 1000.0
        / row["candidates_per_second"].as_f64().unwrap();
    assert!((ratio - 1.0).abs() < 1e-9, "{row}");
}

#[test]
fn bad_input_is_refused() {
    let folder = Folder::new();
    folder.write("notes.txt", "fast");
    for (arguments, words) in [
        ("factor 138993419", "an exponent and a bit level"),
        ("factor 15 70", "must be prime"),
        ("factor 138993419 97", "bit levels"),
        ("factor 11 20", "no work"),
        ("factor 138993419 90 --kernel cpu87", "does not fit"),
        ("--compare notes.txt", "not a run"),
        ("--save missing/run.json", "folder that exists"),
        ("--kernel none", "no kernel none"),
        ("--set streams=9", "one of"),
    ] {
        folder.run(&format!("bench {arguments} --device cpu")).exits(2).says(words);
    }
}

#[test]
fn a_kernel_that_skips_work_gets_no_figure() {
    if has_opencl() {
        let folder = Folder::new();
        drop_reports(&folder, "reported % 2 == 0");
        let ran = folder.run("bench factor --kernel limbs87 --kernel-dir kernels --device opencl");
        assert_eq!(ran.exits(4).says("kernel limbs87").stdout, "");
    }
}
