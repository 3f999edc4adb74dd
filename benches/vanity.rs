//! The CPU device on one core, against the bare rate of the SIMD Keccak that it uses, and the
//! host's reference, which bounds how many reports it can check.

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use keccak::{Backend, BackendClosure, Keccak, ParState1600};
use quern::config::Settings;
use quern::device::Device;
use quern::internals::vanity::Vanity;
use quern::registry::Tuning;
use quern::scheduler::{Batch, Setup, Span, Watch};
use quern::store::Candidate;
use quern::workloads::Workload;

/// Addresses or permutations in one turn: whole chunks of the CPU device.
const COUNT: u64 = 73_728;

struct Permutations;

impl BackendClosure for Permutations {
    fn call_once<B: Backend>(self) {
        let (permute, mut states) = (B::get_par_f1600(), ParState1600::<B>::default());
        for _ in 0..COUNT / states.len() as u64 {
            permute(black_box(&mut states));
        }
    }
}

fn vanity(criterion: &mut Criterion) {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    let (device, settings) = (&Device::host(), &Settings::default());

    let mut group = criterion.benchmark_group("vanity");
    group.throughput(Throughput::Elements(COUNT));
    group.bench_function("bare Keccak", |bencher| {
        bencher.iter(|| Keccak::new().with_backend(Permutations))
    });
    for job in Vanity.bench_jobs() {
        let variant = job.variants().iter().find(|it| it.is_host()).unwrap();
        let tuning = &Tuning::defaults(variant, &device.info);
        let watch = Watch { variant, rarity: Watch::RAREST, bar: 0 };
        let engine = job.open(&Setup { device, variant, tuning, settings }).unwrap();
        let mut stream = engine.stream().unwrap();
        let spans = vec![Span { unit: 0, first: 0, count: COUNT }];
        let batch = Batch { job: job.clone(), spans, watch, capacity: 64 };
        group.throughput(Throughput::Elements(COUNT));
        group.bench_function(job.title(), |bencher| {
            bencher.iter(|| {
                stream.submit(&batch).and_then(|()| stream.collect(Duration::MAX)).unwrap()
            })
        });
        group.throughput(Throughput::Elements(1));
        group.bench_function(format!("reference of {}", job.title()), |bencher| {
            bencher.iter(|| job.examine(black_box(Candidate { unit: 1, index: 5 }), &watch))
        });
    }
}

criterion_group!(benches, vanity);
criterion_main!(benches);
