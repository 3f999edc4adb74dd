//! Known factors and complete ranges, on every variant and with both sieves.

use std::collections::BTreeMap;

use quern::device::DeviceInfo;
use quern::internals::factor::{CLASSES, Factor, FactorJob, KnownFactor, Number, Sieve};
use quern::registry::{Tuning, Variant};
use quern::workloads::Workload;

use crate::common::has_opencl;
use crate::search::{factors, mersenne, session, ways};

/// The factor's level, within `rows` of the factor in every class.
fn around(known: KnownFactor, rows: u64) -> FactorJob {
    let k = known.number.k_of(known.factor).unwrap();
    let ks = k.saturating_sub(rows * CLASSES)..=k.saturating_add(rows * CLASSES);
    FactorJob::within(known.number, known.bits() - 1, known.bits(), Some(ks)).unwrap()
}

#[test]
fn every_variant_finds_known_factors_up_to_its_top_level() {
    let by_level: BTreeMap<_, _> = KnownFactor::built_in()
        .map(|known| ((known.bits(), known.number.is_wagstaff()), known))
        .collect();
    for (turn, way) in ways().into_iter().enumerate() {
        let session = session(&way.flags);
        let is_chosen = |bits: u32| {
            bits <= way.top_level
                && (bits + 2 > way.top_level.min(95) || bits as usize % 12 == turn)
        };
        for known in by_level.values().filter(|known| is_chosen(known.bits())) {
            let found = factors(&session, around(*known, 1).with_sieve(way.sieve));
            assert!(
                found.contains(&known.factor),
                "{} {:?} misses {known:?}",
                way.flags,
                way.sieve
            );
        }
    }
}

#[test]
fn complete_ranges_give_exactly_their_factors() {
    let rows: Vec<_> =
        include_str!("../../selftest/factor/complete-ranges.csv").lines().skip(1).collect();
    let ways = ways();
    let mut found = 0;
    for (turn, way) in ways.iter().enumerate() {
        let session = session(&way.flags);
        for row in rows.iter().skip(turn).step_by(2 * ways.len()) {
            let fields: Vec<_> = row.split(',').collect();
            let exponent: u64 = fields[0].parse().unwrap();
            // Up to 2^24 values of k: enough for the audit's statistics, and quick on a processor.
            let level = exponent.ilog2() + 25;
            let listed = fields[2].split_whitespace().map(|factor| factor.parse().unwrap());
            let expected: Vec<u128> = listed.filter(|factor| factor >> level == 0).collect();
            let job = mersenne(exponent, 1, level).with_sieve(way.sieve);
            assert_eq!(
                factors(&session, job),
                expected,
                "M{exponent}, {} {:?}",
                way.flags,
                way.sieve
            );
            found += expected.len();
        }
    }
    assert!(found >= 20, "only {found} factors were in the sample");
}

#[test]
fn faults_that_other_programs_had_do_not_recur() {
    let cases: [(u64, u32, u32, &[u128]); 6] = [
        (60_003_037, 31, 32, &[2_880_145_777, 3_240_163_999]),
        (1_776_953, 1, 36, &[42_646_873, 65_718_829_753]), // both in one class
        (101_399, 1, 38, &[202_799, 811_193]),             // sieve primes, and not their product
        (6_599_953, 1, 30, &[39_599_719]),
        (4_294_967_357, 1, 44, &[34_359_738_857]), // an exponent past 32 bits
        (2_020_261, 34, 35, &[18_663_171_119]),    // in the last class
    ];
    for way in ways().iter().step_by(3) {
        for room in [1, 65_536] {
            let session = session(&format!("{} --set report-room={room}", way.flags));
            for (exponent, from, to, expected) in cases {
                let job = mersenne(exponent, from, to).with_sieve(way.sieve);
                assert_eq!(factors(&session, job), expected, "{} {:?}", way.flags, way.sieve);
            }
        }
    }
    let top_bit = KnownFactor {
        number: Number::new(51_916_901, false).unwrap(),
        factor: 14_887_484_297_004_863_186_953,
    };
    for way in ways() {
        assert_eq!(
            factors(&session(&way.flags), around(top_bit, 2).with_sieve(way.sieve)),
            [top_bit.factor]
        );
    }
}

/// Plain trial division, which shares nothing with quern.
fn brute_force(exponent: u64, wagstaff: bool, level: u32) -> Vec<u128> {
    let power =
        |q: u128| (0..41).rev().fold(1, |x: u128, bit| ((x * x) << (exponent >> bit & 1)) % q);
    let candidates =
        (1..).map(|k| 2 * k * u128::from(exponent) + 1).take_while(|q| q >> level == 0);
    let divisors: Vec<_> =
        candidates.filter(|&q| power(q) == if wagstaff { q - 1 } else { 1 }).collect();
    let number = Number::new(exponent, wagstaff).unwrap().value();
    // 3 divides 2^p + 1, but is not of the form; so these are the divisors of the Wagstaff number.
    let is_prime =
        |q: &u128| divisors.iter().all(|divisor| divisor == q || !q.is_multiple_of(*divisor));
    divisors.iter().copied().filter(is_prime).filter(|&q| Some(q) != number).collect()
}

#[test]
fn small_and_extreme_exponents_agree_with_brute_force() {
    let small = primal::Primes::all().skip(1).take(45).map(|prime| prime as u64);
    let extreme = (0..).map(|n| (1 << 40) - 1 - 2 * n).filter(|&p| primal::is_prime(p)).take(6);
    let exponents: Vec<_> = small.chain([1009, 8191, 65_537]).chain(extreme).collect();
    let (ways, mut found) = (ways(), 0);
    let sessions: Vec<_> = ways.iter().map(|way| session(&way.flags)).collect();
    for (turn, &exponent) in exponents.iter().enumerate() {
        for wagstaff in [false, true] {
            let (level, way) =
                (exponent.ilog2() + 17, (2 * turn + usize::from(wagstaff)) % ways.len());
            let job = FactorJob::new(Number::new(exponent, wagstaff).unwrap(), 1, level).unwrap();
            let expected = brute_force(exponent, wagstaff, level);
            let flags = &ways[way].flags;
            assert_eq!(
                factors(&sessions[way], job.with_sieve(ways[way].sieve)),
                expected,
                "p = {exponent}, {flags}"
            );
            found += expected.len();
        }
    }
    assert!(found > 60, "only {found} factors");
}

#[test]
fn no_value_of_a_tunable_changes_the_factors() {
    let check = |variant: &Variant, device: &str| {
        let defaults = Tuning::defaults(variant, &DeviceInfo::host());
        let most_values = variant.all_tunables().map(|tunable| tunable.values.len()).max().unwrap();
        // Each turn moves every tunable on, so that a few programs cover all the values.
        for turn in 0..most_values {
            let mut tuning = defaults.clone();
            variant
                .all_tunables()
                .for_each(|t| tuning.set(t.name, t.values[turn % t.values.len()]));
            let flags = format!(
                "--device {device} --kernel {} --set {}",
                variant.name,
                tuning.to_string().replace(' ', " --set ")
            );
            let job = mersenne(383_972_819, 1, 52).with_sieve(if turn == 1 {
                Sieve::Cpu
            } else {
                Sieve::Device
            });
            assert_eq!(
                factors(&session(&flags), job),
                [767_945_639, 64_987_399_615_751, 3_253_066_871_088_833],
                "{flags}"
            );
        }
    };
    check(Factor.variants().iter().find(|variant| variant.is_host()).unwrap(), "cpu");
    if has_opencl() {
        check(&Factor.variants()[0], "opencl");
    }
}
