//! Wait modes, the launch limit and the duty cycle.

use std::sync::Arc;
use std::time::Duration;

use quern::device::Device;
use quern::internals::measure;
use quern::session::Stop;
use quern::workloads::Workload;

use crate::common::{Folder, has_opencl};
use crate::settings;
use crate::toy::{Launch, Toy};

/// The start-up check's two batches come before any pacing.
fn launches(flags: &str) -> Vec<Launch> {
    let (toy, device, folder) = (Toy::new(), Arc::new(Device::host()), Folder::new());
    let settings = settings(&folder, flags);
    let kernel = &toy.kernels(&device, &settings, &["steady"])[0];
    measure(kernel, &toy.bench_jobs()[0], 1, Duration::from_millis(100), &Stop::default()).unwrap();
    toy.launches.lock().unwrap()[2..].to_vec()
}

#[test]
fn no_launch_passes_the_limit() {
    let longest = |flags| launches(flags).iter().map(|launch| launch.work).max().unwrap();
    assert!(longest("--launch-limit 4ms") < Duration::from_millis(4));
    assert!(longest("") > Duration::from_millis(4));
}

#[test]
fn a_duty_cycle_rests_the_device_after_each_launch() {
    let rests = |pair: &[Launch]| pair[1].submitted >= pair[0].answered + 3 * pair[0].work;
    assert!(launches("--duty 25").windows(2).all(rests));
    let overlaps = |pair: &[Launch]| pair[1].submitted <= pair[0].answered;
    assert!(launches("").windows(2).any(overlaps));
}

#[test]
fn every_wait_mode_gives_the_same_factors() {
    for flags in ["--wait sleep", "--wait spin", "--wait driver", "--launch-limit 2ms --duty 80"] {
        if has_opencl() {
            let ran =
                Folder::new().run(&format!("factor 1776953 1 36 --device opencl {flags}")).exits(0);
            assert!(ran.stdout.ends_with("factors 42646873 65718829753\n"), "{ran:?}");
        }
    }
}
