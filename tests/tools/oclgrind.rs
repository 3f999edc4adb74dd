//! What `.ci/oclgrind` runs in the Oclgrind simulator. That is far too slow for a start-up check,
//! so these tests drive the engines themselves, with few candidates.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quern::config::Settings;
use quern::device::Device;
use quern::internals::{Choice, Registry};
use quern::registry::Tuning;
use quern::scheduler::{Answer, Batch, Job, Setup, Span, Watch};
use quern::workloads::built_in;

use crate::common::Folder;
use crate::limits::small_card;
use crate::{opencl_device, run_kernel, settings};

fn simulator(alter: fn(&mut quern::device::DeviceInfo)) -> Arc<Device> {
    let device = opencl_device(alter);
    assert!(device.info.name.contains("Oclgrind"), "this is {device}; run .ci/oclgrind");
    device
}

/// Settings for kernels whose rotations are spelled otherwise, as the compiler would turn them into
/// funnel shifts, which Oclgrind cannot run.
fn without_funnel_shifts(folder: &Folder, flags: &str) -> Settings {
    let shift = "high << by | low >> 1 >> (31 - by)";
    folder.spoil_kernel("common/vendor.h", shift, "upsample(high, low) << by >> 32");
    let rotation = "word >> by | word << (32 - by)";
    folder.spoil_kernel("vanity/hash160.h", rotation, "rotate(word, 32 - by)");
    Settings { kernel_dir: Some(folder.join("kernels")), ..settings(folder, flags) }
}

/// Sends batches down one stream before any answer, so that a pipeline's stages meet in a launch,
/// and holds each answer against the host.
fn exercise(
    device: &Device,
    settings: &Settings,
    choice: &Choice,
    job: &Arc<dyn Job>,
    sizes: impl Fn(u64) -> Vec<u64>,
) {
    let (Choice { variant, tuning }, began) = (choice, Instant::now());
    let engine = job.open(&Setup { device, variant, tuning, settings }).unwrap();
    let (mut stream, watch) =
        (engine.stream().unwrap(), Watch { variant, rarity: Watch::EXACT, bar: 0 });
    let unit = (0..job.units()).find(|&unit| job.unit_size(unit) > 0).unwrap();
    let span = |size: u64| Span { unit, first: 0, count: size.min(job.unit_size(unit)) };
    // The parts of a lattice job have kernels of their own. Its first and last parts take both.
    let spans: Vec<_> = match job.exact_spans()[..] {
        [first, .., last] => [first, last].map(|it| Span { count: it.count.min(600), ..it }).into(),
        _ => sizes(engine.shape(&**job).granule).into_iter().map(span).collect(),
    };
    for &span in &spans {
        stream
            .submit(&Batch {
                job: job.clone(),
                spans: vec![span],
                watch,
                capacity: span.count as usize,
            })
            .unwrap();
    }
    let mut checked = 0;
    for span in spans {
        let Some(Answer::Reports(mut reports)) = stream.collect(Duration::MAX).unwrap() else {
            panic!("{} gives no reports", variant.name);
        };
        reports.sort_unstable();
        for candidate in span.candidates() {
            let (verdict, is_reported) =
                (job.examine(candidate, &watch), reports.binary_search(&candidate).is_ok());
            let is_due = verdict.is_due();
            assert!(
                is_reported == is_due || is_reported && verdict.tolerated,
                "{}: {candidate:?} of {}",
                variant.name,
                job.title()
            );
        }
        checked += reports.len();
    }
    assert!(checked > 0, "{} reports nothing on {}", variant.name, job.title());
    println!(
        "ran {} on {}: {checked} reports in {:.1?}",
        variant.name,
        job.title(),
        began.elapsed()
    );
}

#[test]
#[ignore = "needs Oclgrind: run .ci/oclgrind"]
fn sound_kernels_of_every_variant() {
    let (device, folder) = (simulator(|_| ()), Folder::new());
    let settings = without_funnel_shifts(&folder, "");
    for workload in built_in() {
        for variant in workload.variants().iter().filter(|variant| !variant.is_host()) {
            let mut choice = Choice { variant, tuning: Tuning::defaults(variant, &device.info) };
            variant
                .tunables
                .iter()
                .for_each(|tunable| choice.offer(tunable.name, tunable.values[0]));
            // Either way the first batch spills into a second group. Factoring has two warps to a
            // group and three stages to fill; a hash costs the simulator too much for more.
            let (group, sizes): (_, fn(u64) -> Vec<u64>) = match workload.name() {
                "factor" => (64, |granule| vec![granule / 2 + 33, 500, 501]),
                _ => (32, |granule| vec![granule / 8 + 33]),
            };
            choice.offer("group", group);
            let cases = workload.selftest_cases(false).into_iter().map(|case| case.job);
            let fitting = cases
                .chain(workload.bench_jobs().into_iter().take(1))
                .filter(|job| variant.levels.contains(&job.level()));
            let programs: BTreeMap<_, _> = fitting.map(|job| (job.build_key(), job)).collect();
            assert!(!programs.is_empty(), "{} has no job", variant.name);
            for job in programs.values() {
                exercise(&device, &settings, &choice, job, sizes);
            }
        }
    }
}

/// Oclgrind, unlike PoCL, holds a kernel to the local memory that it has been given.
#[test]
#[ignore = "needs Oclgrind: run .ci/oclgrind"]
fn sound_kernels_with_a_small_cards_default_sizes() {
    let (device, folder) = (simulator(small_card), Folder::new());
    // Sieve primes take no local memory, and much of the simulator's time.
    let settings = without_funnel_shifts(&folder, "--set near-bits=13 --set depth-bits=16");
    for workload in built_in() {
        let job = workload.bench_jobs().remove(0);
        let choice = Registry { variants: workload.variants(), settings: &settings }
            .choices(&device.info, job.level())
            .remove(0);
        exercise(&device, &settings, &choice, &job, |_| vec![600]);
    }
}

/// The script requires this one's log to name the race, so that an empty log means something.
#[test]
#[ignore = "needs Oclgrind: run .ci/oclgrind"]
fn planted_race() {
    assert!(
        run_kernel(&simulator(|_| ()), &settings(&Folder::new(), ""), "*out = get_global_id(0);")
            < 2
    );
}
