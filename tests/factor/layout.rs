//! Classes, units, shards, credit and the CPU sieve, against their definitions.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use quern::config::Shard;
use quern::internals::factor::{CLASSES, Layout, LayoutChoice, Number, ProgressionSieve, SECTIONS};
use quern::internals::size_of_units;
use quern::scheduler::Job;
use quern::store::Candidate;

use crate::search::mersenne;

#[test]
fn classes_are_those_of_gimps() {
    let job = mersenne(49_635_893, 67, 68);
    let live = job.layout().live_classes();
    assert_eq!(
        (live.len(), &live[..8], live[959]),
        (960, &[0, 3, 7, 12, 15, 16, 27, 31][..], 4612)
    );
    let factor = job.candidate(280_164_061_095_680_036_711).unwrap();
    assert_eq!((job.layout().section_of(factor.unit), live[637]), (637, 3055));
}

#[test]
fn credit_is_that_of_gimps() {
    for (exponent, from, to, credit) in
        [(66_362_159, 61, 65, 0.105_308_78), (140_000_041, 76, 77, 109.315_476)]
    {
        assert!((mersenne(exponent, from, to).credit() / credit - 1.0).abs() < 1e-7);
    }
    let job = mersenne(140_000_041, 76, 77);
    let whole_job_a_day = size_of_units(&job, &(0..job.units()).into()) / 86_400.0;
    assert!((job.speed(whole_job_a_day).0 / job.credit() - 1.0).abs() < 1e-5);
}

#[test]
fn shards_tile_a_job_in_equal_shares() {
    let job = mersenne(140_000_041, 70, 71);
    for count in [2, 3, 64, 960] {
        let shares: Vec<_> =
            (0..count).map(|index| Shard { index, count }.units(job.units())).collect();
        assert!(shares.windows(2).all(|pair| pair[0].end == pair[1].start));
        assert_eq!((shares[0].start, shares.last().unwrap().end), (0, job.units()));
        let size = |units: &std::ops::Range<u64>| size_of_units(&job, &units.clone().into());
        assert!(shares.iter().all(|share| (size(share) / size(&shares[0]) - 1.0).abs() < 0.01));
    }
}

/// The share done and the time left rest on this.
#[test]
fn a_lattice_jobs_size_is_sampled_from_all_its_parts() {
    for to in 71..80 {
        let job = mersenne(140_000_041, to - 1, to).with_layout(LayoutChoice::Lattice);
        let ratio = size_of_units(&job, &(0..job.units()).into()) / job.layout().size();
        assert!((ratio - 1.0).abs() < 0.01, "{ratio} at 2^{to}");
    }
}

fn number() -> impl Strategy<Value = Number> {
    let exponent = prop_oneof![128..3000u64, 128..(1u64 << 40) - 1000];
    (exponent, any::<bool>()).prop_map(|(least, wagstaff)| {
        (least..).find_map(|p| Number::new(p, wagstaff).ok()).unwrap()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn units_hold_each_live_k_once(number in number(), first in prop_oneof![1..9999u64, u64::MAX - 20_000..], length in 0..12_000u64) {
        let ks = first..=first.saturating_add(length);
        let layout = Layout::linear(number, ks.clone());
        let all = (0..layout.units()).flat_map(|unit| (0..layout.unit_size(unit)).map(move |index| Candidate { unit, index }));
        let mut held: Vec<_> = all.map(|candidate| number.k_of(layout.q(candidate).unwrap()).unwrap()).collect();
        held.sort_unstable();
        let other = if number.is_wagstaff() { 3 } else { 7 };
        let is_live = |q: u128| [1, other].contains(&(q % 8)) && [3, 5, 7, 11].iter().all(|&prime| !q.is_multiple_of(prime));
        prop_assert_eq!(held, ks.filter(|&k| is_live(number.candidate(k))).collect::<Vec<_>>());
    }

    #[test]
    fn the_units_of_a_long_class_join_up(number in number(), first in 1..1u64 << 62, length in 1u64 << 40..1 << 63, unit: u64) {
        let layout = Layout::linear(number, first..=first + length);
        let unit = unit % layout.units();
        let last = Candidate { unit, index: layout.unit_size(unit) - 1 };
        prop_assert_eq!(layout.candidate(layout.q(last).unwrap()), Some(last));
        let next = (!(unit + 1).is_multiple_of(layout.units() / SECTIONS)).then_some(Candidate { unit: unit + 1, index: 0 });
        prop_assert_eq!(layout.candidate(layout.q(last).unwrap() + u128::from(2 * number.exponent() * CLASSES)), next);
    }

    #[test]
    fn the_cpu_sieve_strikes_just_the_multiples(number in number(), k in prop_oneof![1..99u64, 1..1u64 << 54], length in 1..300_000u64) {
        let (first, step, depth) = (number.candidate(k), u128::from(2 * number.exponent() * CLASSES), 20_000);
        let mut bitmap = vec![0x5555_5555; length.div_ceil(32) as usize];
        ProgressionSieve::new(number, depth).strike(first, length, depth, &mut bitmap);
        let primes: Vec<_> = primal::Primes::all().skip(5).map(|prime| prime as u128).take_while(|&prime| prime < first.min(depth.into())).collect();
        for index in (0..100).chain(length.saturating_sub(100)..length + 32).filter(|&index| index < 32 * bitmap.len() as u64) {
            let q = first + u128::from(index) * step;
            let is_struck = index >= length || primes.iter().any(|&prime| q.is_multiple_of(prime));
            prop_assert_eq!(bitmap[index as usize / 32] >> (index % 32) & 1 == 1, is_struck, "index {}", index);
        }
    }
}
