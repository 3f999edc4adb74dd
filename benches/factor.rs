//! Trial factoring's hot paths on the host: the CPU sieve, and the arithmetic that checks reports.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use quern::internals::factor::{FactorJob, LayoutChoice, Number, ProgressionSieve};
use quern::scheduler::{Job, Watch};
use quern::store::Candidate;

fn wavefront() -> FactorJob {
    FactorJob::new(Number::new(140_000_041, false).unwrap(), 76, 77).unwrap()
}

fn sieve(criterion: &mut Criterion) {
    const LENGTH: u64 = 1 << 20;
    let (job, mut group) = (wavefront(), criterion.benchmark_group("sieve"));
    let (first, mut bitmap) =
        (job.q(Candidate { unit: 0, index: 0 }), vec![0; LENGTH as usize / 32]);
    group.bench_function("set up to 2^18", |bencher| {
        bencher.iter(|| ProgressionSieve::new(black_box(job.number()), 1 << 18))
    });
    group.throughput(Throughput::Elements(LENGTH));
    for bits in [10, 14, 18, 22] {
        let sieve = ProgressionSieve::new(job.number(), 1 << bits);
        group.bench_function(BenchmarkId::new("strike", format!("2^{bits}")), |bencher| {
            bencher
                .iter(|| sieve.strike(black_box(first), LENGTH, 1 << bits, black_box(&mut bitmap)));
        });
    }
}

fn reference(criterion: &mut Criterion) {
    let (job, mut group) = (wavefront(), criterion.benchmark_group("reference"));
    let mut candidates = (0..1 << 20).cycle().map(|index| Candidate { unit: 0, index });
    let mut next = || candidates.next().unwrap();
    group.bench_function("residue", |bencher| {
        bencher.iter(|| job.number().residue(job.q(next()), false))
    });
    let watch = Watch { variant: &job.variants()[0], rarity: 2, bar: 0 };
    group.bench_function("verdict", |bencher| bencher.iter(|| job.examine(next(), &watch)));
    let number = Number::new(51_916_901, false).unwrap();
    group.bench_function("proof of a factor", |bencher| {
        bencher
            .iter(|| assert!(number.has_prime_factor(black_box(14_887_484_297_004_863_186_953))));
    });
}

/// What a lattice job costs the host before a device starts, and for each report.
fn lattice(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("lattice");
    group.bench_function("layout", |bencher| {
        bencher.iter(|| black_box(wavefront()).with_layout(LayoutChoice::Lattice))
    });
    let job = wavefront().with_layout(LayoutChoice::Lattice);
    let ring = job.layout().rings().next().unwrap();
    let candidate = job.layout().candidate_in_ring(ring, ring.size() / 3).unwrap();
    group.bench_function("value of a cell", |bencher| bencher.iter(|| job.q(black_box(candidate))));
}

criterion_group!(benches, sieve, reference, lattice);
criterion_main!(benches);
