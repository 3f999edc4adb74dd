//! What `quern selftest` asks of a factoring variant.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::answers::KnownFactor;
use super::job::{FactorJob, Sieve};
use super::layout::{CLASSES, LayoutChoice};
use super::number::{GREATEST_EXPONENT, LEAST_SIEVED_EXPONENT, Number};
use super::ring_checks;
use super::variants::VARIANTS;
use crate::device::{DeviceInfo, DeviceKind, SUBGROUP_SIZE};
use crate::scheduler::{Case, Job, Span};
use crate::workloads::{Probe, WholeSearch};

/// A lane takes one word of the sieve's bitmap at a time, and a group has at most this many lanes.
const WORD_BITS: u64 = 32;
const LANES: u64 = 1024;

/// Candidates that give every lane a word.
const ROUND: u64 = WORD_BITS * LANES;

/// A lattice job's outlines take up to 200 KB, so a longer table has only some factors tried in
/// that layout too.
const MOST_LATTICE_FACTORS: usize = 4096;

/// Each factor's cases in both layouts, at a place that differs from one factor to the next. On
/// lattices the CPU sieve, which is the same for all variants, takes every eighth.
pub fn cases_of(factors: &[KnownFactor]) -> Vec<Case> {
    const LENGTH: u64 = 4096;
    let lead = |known: &KnownFactor| (known.factor / 2 % u128::from(LENGTH)) as u64;
    let step = factors.len().div_ceil(MOST_LATTICE_FACTORS).max(1);
    let mut cases = Vec::new();
    for (sieve, step) in [(Sieve::Device, step), (Sieve::Cpu, 8 * step)] {
        cases.extend(factors.iter().filter_map(|it| it.case(lead(it), LENGTH, sieve).ok()));
        let some = factors.iter().step_by(step);
        cases.extend(some.filter_map(|it| it.lattice_case(lead(it), LENGTH, sieve)));
    }
    cases
}

/// Every known prime factor; or of each kind of number the least and the greatest of each bit
/// length, which takes in both ends of every variant's range.
pub fn known_factors(full: bool) -> Vec<Case> {
    let mut all: Vec<_> = KnownFactor::built_in().collect();
    let group = |known: &KnownFactor| (known.number.is_wagstaff(), known.bits());
    all.sort_by_key(|known| (group(known), known.factor));
    let tops: BTreeSet<_> = VARIANTS.iter().map(|variant| *variant.levels.end()).collect();
    let chosen = all.chunk_by(|a, b| group(a) == group(b)).flat_map(|level| match level {
        [least, .., greatest] if !full && !tops.contains(&least.bits()) => {
            vec![*least, *greatest]
        }
        _ => level.to_vec(),
    });
    cases_of(&chosen.collect::<Vec<_>>())
}

/// One great factor, moved to every lane and bit, to both sides of each tile's and segment's edge,
/// and to both ends of a batch.
pub fn edges(probe: &Probe) -> Vec<Case> {
    let job: &FactorJob = probe.job.expect();
    let (sieve, segment) = (job.sieve(), probe.shape.granule);
    if job.layout().is_lattice() {
        return ring_checks::edges(probe, sieve);
    }
    // A processor runs its lanes one after another, with the same code.
    let lanes =
        if probe.full || probe.device.kind == DeviceKind::Gpu { LANES } else { SUBGROUP_SIZE };
    let in_lanes = (0..lanes)
        .map(|lane| (WORD_BITS * lane + (lane + lane / WORD_BITS) % WORD_BITS, WORD_BITS * lanes));
    // Tiles are powers of two, and two segments' worth of candidates are cut in the middle.
    let edges = (12..=18).map(|bits| 1 << bits).chain([segment]);
    let at_edges =
        edges.flat_map(|edge| [(edge - 1, 2 * edge), (edge, 2 * edge), (edge, edge + 1)]);
    let at_ends =
        [(0, 1), (0, 2 * segment), (2 * segment - 1, 2 * segment), (WORD_BITS, WORD_BITS + 1)];
    let has_room = |known: &KnownFactor| {
        let reach = known.number.candidate(2 * segment * CLASSES);
        let is_inside = |q: u128| q.ilog2() + 1 == known.bits();
        known.factor > reach && is_inside(known.factor - reach) && is_inside(known.factor + reach)
    };
    let fitting =
        KnownFactor::built_in().filter(|known| probe.variant.levels.contains(&known.bits()));
    let Some(known) = fitting.filter(has_room).max_by_key(|known| known.factor) else {
        return Vec::new();
    };
    let case = |(lead, length)| {
        let case = known.case(lead, length, sieve).ok()?;
        Some(Case { name: format!("{}, as candidate {lead} of {length}", case.name), ..case })
    };
    in_lanes.chain(at_edges).chain(at_ends).filter_map(case).collect()
}

/// The very least and greatest candidates that the variant takes, for both kinds of number, and
/// random ones between.
pub fn comparisons(probe: &Probe, random: &mut fastrand::Rng) -> Vec<(Arc<dyn Job>, Span)> {
    let job: &FactorJob = probe.job.expect();
    let (sieve, top) = (job.sieve(), *probe.variant.levels.end());
    if job.layout().is_lattice() {
        return ring_checks::comparisons(probe, sieve, random);
    }
    let bottom = *probe.variant.levels.start();
    let mut places = vec![
        (LEAST_SIEVED_EXPONENT, false, 1 << (bottom - 1)),
        (LEAST_SIEVED_EXPONENT, true, 1 << (bottom - 1)),
        (GREATEST_EXPONENT, false, 1 << top),
        // The least exponent whose k stays below 2^64 has the shortest ladder.
        ((1 << top.saturating_sub(65).max(10)) + 1000, true, 1 << top),
    ];
    for _ in 0..if probe.full { 32 } else { 2 } {
        let bits = random.u32(bottom.max(48)..=top);
        let exponent_bits = random.u32(bits.saturating_sub(63).max(10)..=(bits - 30).min(40));
        let exponent = random.u64(1 << (exponent_bits - 1)..1 << exponent_bits);
        places.push((exponent, random.bool(), random.u128(1 << (bits - 1)..1 << bits)));
    }
    let compare = |(near, wagstaff, q): (u64, bool, u128)| {
        let number = (LEAST_SIEVED_EXPONENT..=near)
            .rev()
            .find_map(|exponent| Number::new(exponent, wagstaff).ok())?;
        let last = u64::try_from(q / u128::from(2 * number.exponent())).ok()?.max(ROUND * CLASSES);
        let job = FactorJob::within(
            number,
            (bottom - 1).max(1),
            top,
            Some(last - ROUND * CLASSES..=last),
        )
        .ok()?;
        let unit = random.u64(..job.units().max(1));
        let count = (unit < job.units()).then(|| job.unit_size(unit))?;
        Some((Arc::new(job.with_sieve(sieve)) as _, Span { unit, first: 0, count }))
    };
    places.into_iter().filter_map(compare).collect()
}

/// The ranges whose every factor is known. A row is cut at the level where k passes a bound that
/// suits the device, and the CPU sieve takes some rows at a processor's bound.
pub fn complete_ranges(device: &DeviceInfo, full: bool) -> Vec<WholeSearch> {
    let on_processor = if full { 26 } else { 23 };
    let k_bits = match (device.kind, device.unified_memory) {
        (DeviceKind::Gpu, true) => on_processor + 4,
        (DeviceKind::Gpu, _) if full => 64,
        (DeviceKind::Gpu, _) => 32,
        _ => on_processor,
    };
    if full && k_bits < 64 {
        log::info!("on this device the complete ranges are searched only up to k = 2^{k_bits}");
    }
    let rows: Vec<_> =
        include_str!("../../../selftest/factor/complete-ranges.csv").lines().skip(1).collect();
    let small: Vec<_> =
        include_str!("../../../selftest/factor/small-ranges.csv").lines().skip(1).collect();
    let search = |row: &&str, k_bits, sieve| {
        cut_range(row, k_bits, sieve).expect("the table is well formed")
    };
    let sieved_there = rows.iter().skip(usize::from(!full) * 7).step_by(if full { 1 } else { 25 });
    let sieved_here = rows.iter().skip(7).step_by(if full { 10 } else { 100 });
    let on_lattices = small.iter().step_by(if full { 1 } else { 6 });
    (sieved_there.map(|row| search(row, k_bits, Sieve::Device)))
        .chain(sieved_here.map(|row| search(row, on_processor, Sieve::Cpu)))
        .chain(on_lattices.map(|row| search(row, k_bits, Sieve::Device)))
        .chain(small.first().map(|row| search(row, k_bits, Sieve::Cpu)))
        .collect()
}

/// A row that names its number in full is searched in the lattice layout.
fn cut_range(row: &str, k_bits: u32, sieve: Sieve) -> Option<WholeSearch> {
    let mut fields = row.split(',');
    let (name, layout) = match fields.next()? {
        name if name.starts_with(['M', 'W']) => (&name[1..], LayoutChoice::Lattice),
        name => (name, LayoutChoice::Linear),
    };
    let number = Number::new(name.parse().ok()?, row.starts_with('W')).ok()?;
    let bits = fields.next()?.parse::<u32>().ok()?.min((2 * number.exponent()).ilog2() + k_bits);
    let job = FactorJob::new(number, 1, bits).ok()?.with_layout(layout).with_sieve(sieve);
    let factors: Vec<u128> = fields
        .next()?
        .split_whitespace()
        .map(|factor| factor.parse().ok())
        .collect::<Option<_>>()?;
    let hits = factors
        .into_iter()
        .filter(|factor| factor >> bits == 0)
        .map(|factor| job.candidate(factor));
    Some(WholeSearch { hits: hits.collect::<Option<_>>()?, job: Arc::new(job) })
}
