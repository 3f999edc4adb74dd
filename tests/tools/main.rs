//! Devices, the registry, and the commands that prove, measure and tune kernels.

#[path = "../common/mod.rs"]
mod common;

mod bench;
mod cache;
mod kernels;
mod limits;
mod oclgrind;
mod offline;
mod pacing;
mod portability;
mod selftest;
mod toy;
mod tune;

use std::sync::Arc;

use common::Folder;
use quern::config::Settings;
use quern::device::opencl::{Buffer, Program};
use quern::device::{Device, DeviceInfo, DeviceKind, Source};
use quern::internals::Inventory;

/// Settings from blank-separated flags, with the folder as the cache.
fn settings(folder: &Folder, flags: &str) -> Settings {
    let parsed: Settings =
        clap::Parser::parse_from(["quern"].into_iter().chain(flags.split_whitespace()));
    Settings { cache_dir: Some(folder.path().into()), ..parsed }
}

/// The first OpenCL device, newly found, with its description altered.
fn opencl_device(alter: impl FnOnce(&mut DeviceInfo)) -> Arc<Device> {
    let mut device = Inventory::take(&Settings::default()).devices.remove(0);
    assert_ne!(device.info.kind, DeviceKind::Host);
    alter(&mut Arc::get_mut(&mut device).unwrap().info);
    device
}

/// Whether device 0 is PoCL's, which takes limits from the environment and can be hung harmlessly.
fn is_pocl(folder: &Folder) -> bool {
    common::has_opencl()
        && folder.run("devices --json").objects()[0]["platform"] == "Portable Computing Language"
}

/// Runs a kernel's body in two work items, and returns what it leaves in `*out`.
fn run_kernel(device: &Device, settings: &Settings, body: &str) -> u32 {
    run_kernel_after("", device, settings, body)
}

/// The same, with some source before the kernel.
fn run_kernel_after(header: &str, device: &Device, settings: &Settings, body: &str) -> u32 {
    let context = device.context().unwrap();
    let source =
        Source { text: format!("{header}\n__kernel void probe(__global uint *out) {{ {body} }}") };
    let program = Program::build(&context, &source, settings).unwrap();
    let mut kernel = program.kernel("probe").unwrap();
    let (queue, out) = (program.queue().unwrap(), Buffer::<u32>::new(&context, 1).unwrap());
    queue.launch(&mut kernel, 1, 2, &[&out]).unwrap();
    queue.read(&out, 1).unwrap().wait(std::time::Duration::MAX).unwrap().unwrap()[0]
}

/// Makes every kernel under `--kernel-dir kernels` drop the reports whose second word, `reported`, meets a condition.
fn drop_reports(folder: &Folder, condition: &str) {
    let right = include_str!("../../kernels/common/reports.h");
    let wrong = format!(
        "#define report(to, row, n) do {{ uint reported = n; if (!({condition})) report(to, row, reported); }} while (0)"
    );
    folder.write("kernels/common/reports.h", format!("{right}\n{wrong}\n"));
}
