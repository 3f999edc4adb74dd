//! The lattice layout skips no factor: what it lists, what the kernels find there, and whole ranges.

use std::collections::BTreeSet;
use std::sync::Arc;

use num_modular::{ModularCoreOps, ModularPow};
use num_prime::nt_funcs::is_prime;
use quern::config::Shard;
use quern::internals::factor::{FactorJob, KnownFactor, LayoutChoice, Number, Sieve};
use quern::scheduler::{Job, Span};
use quern::store::Candidate;
use serde_json::json;

use crate::common::has_opencl;
use crate::search::{executor, factors, mersenne, session, ways};

fn lattice(number: Number, from: u32, to: u32) -> FactorJob {
    let job = FactorJob::new(number, from, to).unwrap().with_layout(LayoutChoice::Lattice);
    assert!(job.layout().is_lattice(), "{}", job.title());
    job
}

fn number_from(least: u64, wagstaff: bool) -> Number {
    (least..).find_map(|p| Number::new(p, wagstaff).ok()).unwrap()
}

/// The first level that is listed on lattices starts here.
fn first_ring_level(number: Number) -> u32 {
    u128::from(number.exponent()).pow(2).ilog2() + 10
}

fn whole_unit(job: &dyn Job, unit: u64) -> Span {
    Span { unit, first: 0, count: job.unit_size(unit) }
}

fn units(job: &dyn Job) -> impl Iterator<Item = Span> {
    (0..job.units()).map(|unit| whole_unit(job, unit)).filter(|span| span.count > 0)
}

/// Whether 2, or −2 for a Wagstaff number, is a high enough power modulo a prime. A factor needs
/// this, by the order of 2 alone: it uses no quadratic form.
fn can_divide(number: Number, q: u128) -> bool {
    let power = match (q % 8, q % 3) {
        (1, _) => 8,
        (_, 1) => 6,
        _ => 2,
    };
    let base = if number.is_wagstaff() { q - 2 } else { 2 };
    base.powm((q - 1) / power, &q) == 1
}

#[test]
fn the_primes_listed_are_just_those_that_can_divide() {
    let mut random = fastrand::Rng::with_seed(14);
    // −3 and −1 are squares modulo 157, one of them modulo 137 and 139, and neither modulo 131.
    let exponents = [131, 137, 139, 157].into_iter().chain((0..4).map(|_| random.u64(160..700)));
    let numbers: Vec<_> =
        exponents.flat_map(|p| [false, true].map(|it| number_from(p, it))).collect();
    let mut on_special_points = 0;
    for (turn, number) in (0..).zip(numbers) {
        let least = first_ring_level(number);
        let (from, to) = [(least, least + 1), (least + 2, least + 3), (1, least + 3)][turn % 3];
        let job = lattice(number, from, to);
        let is_wanted = |&q: &u128| q >> from != 0 && q >> to == 0 && primal::is_prime(q as u64);
        let mut listed: Vec<_> =
            units(&job).flat_map(Span::candidates).map(|it| (job.q(it), it)).collect();
        listed.retain(|(q, _)| is_wanted(q));
        listed.sort_unstable();
        for &(q, candidate) in &listed {
            assert_eq!(job.candidate(q), Some(candidate), "{q} of {}", job.title());
            let span = Span { unit: candidate.unit, first: candidate.index, count: 1 };
            let in_ring = job.layout().in_ring(&span);
            on_special_points +=
                u32::from(in_ring.is_some_and(|(ring, at)| at.start < ring.region_size()));
        }

        let all = (1..).map(|k| number.candidate(k)).take_while(|q| q >> to == 0).filter(is_wanted);
        let other = if number.is_wagstaff() { 3 } else { 7 };
        let is_due =
            |&q: &u128| [1, other].contains(&(q % 8)) && (q >> least == 0 || can_divide(number, q));
        let (listed, due): (Vec<_>, Vec<_>) =
            (listed.iter().map(|it| it.0).collect(), all.filter(is_due).collect());
        assert_eq!(listed, due, "{}", job.title());

        let expected: f64 =
            units(&job).map(|span| span.count as f64 * job.audited_share(&span)).sum();
        assert!(
            (expected - due.len() as f64).abs() < 3.0 * expected.sqrt(),
            "{expected} for {}",
            due.len()
        );
    }
    assert!(on_special_points > 100, "only {on_special_points} primes had t = 0 or infinity");
}

#[test]
fn rings_of_every_size_list_the_primes_at_their_edges() {
    let mut random = fastrand::Rng::with_seed(15);
    let mut found = 0;
    for size in 0..=45 {
        let exponent_bits = random.u32(8..=(53 - size).min((85 - size) / 2).clamp(8, 40));
        let number = number_from(
            random.u64(1 << (exponent_bits - 1)..1 << exponent_bits).max(131),
            random.bool(),
        );
        let from = first_ring_level(number) + size;
        let (job, step) = (lattice(number, from, from + 1), 2 * u128::from(number.exponent()));
        let (first, last) = (((1 << from) / step + 1) as u64, (((2 << from) - 2) / step) as u64);
        let ks = (0..1500).flat_map(|n| [first + n, last - n, random.u64(first..last)]);
        let other = if number.is_wagstaff() { 3 } else { 7 };
        for q in ks.map(|k| number.candidate(k)).filter(|q| [1, other].contains(&(q % 8))) {
            if 2u128.powm(q - 1, &q) == 1 && is_prime(&q, None).probably() {
                let listed = job.candidate(q).map(|candidate| job.q(candidate));
                assert_eq!(listed, can_divide(number, q).then_some(q), "{}", job.title());
                found += usize::from(listed.is_some());
            }
        }
    }
    assert!(found > 1000, "only {found} primes");
}

#[test]
fn the_audit_expects_as_many_primes_as_any_stretch_of_a_ring_has() {
    let mut random = fastrand::Rng::with_seed(16);
    let (mut seen, mut expected) = (0.0, 0.0);
    for (from, to) in [(44, 45), (30, 47), (51, 52), (56, 57), (62, 63)] {
        let job = lattice(number_from(3000, from % 2 == 1), from, to);
        for ring in job.layout().rings() {
            for index in [0, random.u64(..ring.size()), ring.size() - 1] {
                let middle = job.layout().candidate_in_ring(ring, index).unwrap();
                let span = Span::around(&job, middle, 50_000, 100_000);
                let is_counted =
                    |q: u128| q >> from != 0 && q >> to == 0 && primal::is_prime(q as u64);
                let count = span.candidates().filter(|&it| is_counted(job.q(it))).count() as f64;
                let wanted = span.count as f64 * job.audited_share(&span);
                assert!(
                    (count - wanted).abs() <= 4.5 * wanted.sqrt(),
                    "{count} for {wanted} in {span:?} of {}",
                    job.title()
                );
                (seen, expected) = (seen + count, expected + wanted);
            }
        }
    }
    assert!(expected > 50_000.0 && (seen / expected - 1.0).abs() < 0.01, "{seen} for {expected}");
}

#[test]
fn every_known_factor_maps_to_its_unit_and_is_found_there_by_each_kernel() {
    let case = |known: KnownFactor| {
        let case = known.lattice_case((known.factor % 509) as u64, 512, Sieve::Device);
        let is_high_enough = known.bits() > first_ring_level(known.number);
        let has_level = FactorJob::new(known.number, known.bits() - 1, known.bits()).is_ok();
        assert_eq!(case.is_some(), is_high_enough && has_level, "{known:?}");
        case.inspect(|case| {
            assert_eq!(case.job.expect::<FactorJob>().q(case.hits[0]), known.factor)
        })
    };
    let cases: Vec<_> = KnownFactor::built_in().filter_map(case).collect();
    assert!(cases.len() > 1000, "only {}", cases.len());
    for way in
        ways().iter().filter(|way| way.sieve == Sieve::Device || way.flags.contains("device cpu"))
    {
        let fitting = || cases.iter().filter(|case| case.job.level() <= way.top_level);
        let mut executor = executor(&way.flags, &fitting().next().unwrap().job);
        fitting().for_each(|case| executor.check_case(case).expect(&way.flags));
    }
}

/// A quarter of all primes are near misses, which a sieve must not strike or leave out.
#[test]
fn every_sieve_keeps_the_primes_of_whole_regions_and_of_their_parts() {
    let mut ways = vec![("--device cpu".to_string(), Sieve::Cpu)];
    if has_opencl() {
        let sizes = [(4, Sieve::Device), (41, Sieve::Device), (17, Sieve::Cpu)];
        ways.extend(sizes.map(|(kib, sieve)| {
            (format!("--device opencl --kernel limbs87 --set ring-kib={kib}"), sieve)
        }));
    }
    let mut random = fastrand::Rng::with_seed(17);
    for (flags, sieve) in ways {
        let mut opened = None;
        // Regions of 200 cells to 10^10, under exponents below and above 32 bits.
        for (exponent, size) in
            [(70_000, 2), (1 << 33, 7), (9_000, 11), (1 << 21, 14), (3_000, 18), (300, 28)]
        {
            let number = number_from(exponent, random.bool());
            let to = first_ring_level(number) + size + 1;
            let job = Arc::new(lattice(number, to - 1 - random.u32(0..3), to).with_sieve(sieve));
            let any: Arc<dyn Job> = job.clone();
            let executor = opened.get_or_insert_with(|| executor(&flags, &any));
            for ring in job.layout().rings() {
                let index = if random.bool() { random.u64(..ring.size()) } else { 0 };
                let middle = job.layout().candidate_in_ring(ring, index).unwrap();
                for length in [1, 3000, 150_000] {
                    let span = Span::around(&*job, middle, length / 2, length);
                    executor.check_exactly(&any, span).expect(&flags);
                }
            }
        }
    }
}

#[test]
fn whole_ranges_give_the_same_factors_under_both_layouts() {
    let (ways, linear) = (ways(), session("--device cpu"));
    let sessions: Vec<_> = ways.iter().map(|way| session(&way.flags)).collect();
    let rows = include_str!("../../selftest/factor/small-ranges.csv").lines().skip(1);
    let mut on_lattices = BTreeSet::new();
    for (turn, row) in rows.enumerate() {
        let fields: Vec<_> = row.split(',').collect();
        let number = Number::new(fields[0][1..].parse().unwrap(), row.starts_with('W')).unwrap();
        let (to, way) = (fields[1].parse::<u32>().unwrap() + 2, turn % ways.len());
        let expected = factors(&linear, FactorJob::new(number, 1, to).unwrap());
        let job = lattice(number, 1, to).with_sieve(ways[way].sieve);
        assert_eq!(factors(&sessions[way], job), expected, "{number}, {}", ways[way].flags);
        assert!(fields[2].split(' ').all(|factor| expected.contains(&factor.parse().unwrap())));
        let high = expected.into_iter().filter(|q| q >> first_ring_level(number) != 0);
        on_lattices
            .extend(high.map(|q| (number.is_wagstaff(), q % 8 == 1, q % 8 != 1 && q % 3 == 1)));
    }
    assert_eq!(on_lattices.len(), 6, "a part had no factor: {on_lattices:?}");
}

#[test]
fn shards_take_equal_shares_of_every_part() {
    for (exponent, from, to) in [(140_000_041, 71, 72), (1009, 1, 44)] {
        let job = lattice(number_from(exponent, false), from, to);
        let sizes = |units: std::ops::Range<u64>| {
            let mut sizes = [0.0; 3];
            for span in units.map(|unit| whole_unit(&job, unit)) {
                let form = job.layout().in_ring(&span).map(|(ring, _)| ring.form.name);
                sizes[form.map_or(0, |name| 1 + usize::from(name == "cubic"))] += span.count as f64;
            }
            sizes
        };
        let whole = sizes(0..job.units());
        for count in [2, 3, 7] {
            for shard in (0..count).map(|index| sizes(Shard { index, count }.units(job.units()))) {
                let is_fair =
                    |part: usize| (shard[part] * count as f64 / whole[part] - 1.0).abs() < 0.03;
                assert!((0..3).all(is_fair), "{shard:?} of {whole:?}");
            }
        }
        let a_day = whole.iter().sum::<f64>() / 86_400.0;
        assert!((job.speed(a_day).0 / job.credit() - 1.0).abs() < 1e-3);
    }
}

#[test]
fn a_job_names_its_layout_and_auto_goes_by_the_job() {
    let linear = mersenne(140_000_041, 76, 77);
    let released =
        json!({ "exponent": 140_000_041, "wagstaff": false, "from": 76, "to": 77, "k": null });
    assert_eq!(linear.inputs(), released);
    let auto = linear.with_layout(LayoutChoice::Auto);
    assert_eq!(auto.inputs()["layout"], "lattice");
    assert_eq!(FactorJob::from_inputs(&auto.inputs()).unwrap().units(), auto.units());
    assert!(!FactorJob::from_inputs(&released).unwrap().layout().is_lattice());
    assert_eq!(auto.clone().with_layout(LayoutChoice::Linear).inputs(), released);
    assert!(auto.layout().units_of_classes(|_| true).is_empty());

    for (key, value) in
        [("layout", json!("spiral")), ("k", json!([1, 9])), ("exponent", json!(17_179_869_209u64))]
    {
        let mut inputs = auto.inputs();
        inputs[key] = value;
        assert!(FactorJob::from_inputs(&inputs).is_err(), "{inputs}");
    }
    let is_lattice =
        |p, from, to, choice| mersenne(p, from, to).with_layout(choice).layout().is_lattice();
    for (p, from, to, by_auto, if_asked) in [
        (3_321_928_013, 73, 74, false, true),
        (3_321_928_013, 68, 69, false, false),
        (66_362_159, 50, 58, false, false),
        (2_000_003, 1, 69, true, true),
        (100_003, 59, 60, false, true),
        (100_003, 61, 62, true, true),
        (4_068_479, 61, 62, false, true),
        (4_068_479, 62, 63, true, true),
        (509, 1, 60, false, true),
        (1009, 1, 44, false, true),
        (127, 1, 60, false, false),
    ] {
        let chosen =
            [LayoutChoice::Auto, LayoutChoice::Lattice].map(|it| is_lattice(p, from, to, it));
        assert_eq!(chosen, [by_auto, if_asked], "M{p} to {to}");
    }
}

/// Checkpoints, shards and clusters store these numbers.
#[test]
fn units_are_numbered_as_they_always_were() {
    let numbering = |exponent, wagstaff, from, to| {
        let job = lattice(Number::new(exponent, wagstaff).unwrap(), from, to);
        let sampled =
            (0..64).map(|n| n * (job.units() / 64 - 1)).filter(|&unit| job.unit_size(unit) > 0);
        let qs = sampled.map(|unit| job.q(Candidate { unit, index: job.unit_size(unit) / 3 }));
        (job.units(), qs.fold(0, |hash: u128, q| (31 * hash).addm(q, &1_000_000_007)))
    };
    let all = [
        numbering(140_000_041, false, 76, 77),
        numbering(1009, true, 1, 44),
        numbering(100_003, false, 70, 71),
    ];
    assert_eq!(all, [(754_560, 432_145_913), (1680, 303_854_342), (16_493_760, 102_348_608)]);
}
