//! What differs between cards: the forms of `vendor.h`, and the measured speed of fp64.

use std::fs;

use quern::device::{DeviceInfo, DeviceKind, Source};
use quern::internals::{Family, measure_fp64};

use crate::common::{Folder, has_opencl};
use crate::{opencl_device, run_kernel_after, settings};

#[test]
fn portable_leaves_out_nvidias_forms_and_what_rests_on_them() {
    for portable in [false, true] {
        let mut info = DeviceInfo { compute_capability: Some(89), ..DeviceInfo::host() };
        info.set_family(Family::NvidiaGaming, portable);
        let text = Source::assemble(&info, &[], &[], None).unwrap().text;
        assert_eq!(text.contains("#define PORTABLE"), portable);
        assert_eq!(text.contains("#define NVIDIA 89"), !portable);
        assert_eq!(info.capabilities.carry_flag, !portable);
    }
}

#[test]
fn the_portable_flag_reaches_the_kernels() {
    if has_opencl() {
        let folder = Folder::new();
        let reports = include_str!("../../kernels/common/reports.h");
        let fault = "#ifndef PORTABLE\n#error a fault of the driver\n#endif";
        folder.write("kernels/common/reports.h", format!("{reports}\n{fault}\n"));
        let factor = |flags| {
            folder.run(&format!("factor 101399 1 20 --device opencl --kernel-dir kernels {flags}"))
        };
        assert_ne!(factor("").says("a fault of the driver").status, Some(0));
        assert!(factor("--portable").exits(0).stdout.contains("202799"));
    }
}

/// Arc's forms are plain OpenCL C, so any device can run them. AMD's are only ever compiled here.
#[test]
fn arcs_funnel_shift_and_the_portable_one_equal_a_long_shift() {
    if has_opencl() {
        let (device, settings) = (opencl_device(|_| ()), settings(&Folder::new(), ""));
        let count_right = "uint right = 0;
            for (uint by = 0; by < 32; by++)
              right += funnel_left(0x9e3779b9, 0xff4a7c15, by) == 0x9e3779b9ff4a7c15UL << by >> 32;
            *out = right;";
        for form in ["ARC", "PORTABLE"] {
            let header = Source::assemble(&device.info, &[], &[(form, 1)], None).unwrap().text;
            assert_eq!(run_kernel_after(&header, &device, &settings, count_right), 32, "{form}");
        }
    }
}

#[test]
fn fp64_is_measured_once_and_the_figure_overrules_the_family() {
    if !has_opencl() || !opencl_device(|_| ()).info.has_fp64() {
        return;
    }
    let folder = Folder::new();
    let is_fast = |family, flags| {
        let mut devices = [opencl_device(|info| {
            info.kind = DeviceKind::Gpu;
            info.set_family(family, false);
        })];
        measure_fp64(&mut devices, &settings(&folder, flags));
        devices[0].info.has_fast_fp64()
    };
    assert!(!is_fast(Family::AmdRdna, "") && !folder.join("fp64").exists());
    is_fast(Family::AmdCdna, "");
    let path = folder.join("fp64").read_dir().unwrap().next().unwrap().unwrap().path();
    let saved: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    assert!(saved["fp64_to_integer"].as_f64() > Some(0.0), "{saved}");

    fs::write(&path, r#"{"version":1,"fp64_to_integer":0.03}"#).unwrap();
    assert!(!is_fast(Family::AmdCdna, "") && is_fast(Family::AmdCdna, "--family amd-cdna"));
    fs::write(&path, r#"{"version":1,"fp64_to_integer":0.3}"#).unwrap();
    assert!(is_fast(Family::AmdCdna, "") && !is_fast(Family::AmdGcn, ""));
    fs::write(&path, r#"{"version":1,"fp64_to_integer":0.9}"#).unwrap();
    assert!(is_fast(Family::AmdGcn, ""));
}
