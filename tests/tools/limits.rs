//! Small devices, and sizes that a device refuses.

use std::sync::Arc;
use std::time::Duration;

use quern::device::{DeviceInfo, DeviceKind};
use quern::internals::factor::{FactorJob, Number};
use quern::internals::{Event, Executor, Family, Registry, Scheduler};
use quern::registry::GROUP;
use quern::scheduler::Job;
use quern::workloads::built_in;

use crate::common::{Folder, Ran, has_opencl};
use crate::{is_pocl, opencl_device, settings};

/// 32 KiB of local memory, groups of 256, 1 GiB and no fp64.
pub fn small_card(info: &mut DeviceInfo) {
    info.kind = DeviceKind::Gpu;
    info.set_family(Family::Generic, false);
    (info.local_memory, info.largest_group) = (32 << 10, 256);
    (info.memory, info.largest_buffer) = (1 << 30, 256 << 20);
    info.extensions.retain(|extension| extension != "cl_khr_fp64");
}

#[test]
fn a_small_card_runs_every_workload_with_its_default_sizes() {
    if !has_opencl() {
        return;
    }
    let (device, folder) = (opencl_device(small_card), Folder::new());
    // PoCL is slow to export a binary, and showing the log keeps the cache out of it.
    let scheduler = Scheduler::start(&[device], &settings(&folder, "--show-build-log")).unwrap();
    for workload in built_in() {
        let case = workload.selftest_cases(false).remove(0);
        let run = scheduler
            .submit(case.job, case.spans.iter().map(|span| span.unit..span.unit + 1).collect())
            .unwrap();
        let mut hits = Vec::new();
        loop {
            match run.next(Duration::from_secs(1)).unwrap() {
                Some(Event::Hits(more)) => hits.extend(more),
                Some(Event::Finished) => break,
                _ => {}
            }
        }
        assert!(
            !case.hits.is_empty() && case.hits.iter().all(|hit| hits.contains(hit)),
            "{}",
            case.name
        );
    }
}

#[test]
fn a_refused_allocation_steps_down_until_nothing_is_left() {
    if !has_opencl() {
        return;
    }
    let folder = Folder::new();
    let settings = settings(&folder, "--set tiles=8 --set tile-bits=18 --set group=256");
    let job: Arc<dyn Job> =
        Arc::new(FactorJob::new(Number::new(66_362_159, false).unwrap(), 50, 58).unwrap());
    let open = |largest_buffer| {
        // With so many units a window's bitmap takes 32 MiB.
        let device =
            opencl_device(|info| (info.compute_units, info.largest_buffer) = (128, largest_buffer));
        let choice = Registry { variants: job.variants(), settings: &settings }
            .choices(&device.info, job.level())
            .remove(0);
        Executor::open(&device, &settings, choice, &job)
            .map(|executor| executor.choice.tuning.get(&GROUP))
    };
    assert_eq!(open(1 << 30), Ok(256));
    assert_eq!(open(24 << 20), Ok(128));
    assert!(open(1 << 10).unwrap_err().to_string().contains("more than the device allows"));
}

#[test]
fn a_group_size_that_the_driver_refuses_steps_down() {
    let folder = Folder::new();
    if is_pocl(&folder) {
        let mut command = folder.command("factor 101399 1 38 --device 0 --set group=128 --verbose");
        let ran = Ran::of(command.env("POCL_MAX_WORK_GROUP_SIZE", "64"))
            .exits(0)
            .says("CL_INVALID_WORK_")
            .says("group=64");
        assert!(ran.stdout.ends_with("factors 202799 811193\n"), "{ran:?}");
    }
}
