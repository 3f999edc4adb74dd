//! What `quern selftest` asks of a factoring variant in the lattice layout.

use std::sync::Arc;

use super::answers::KnownFactor;
use super::job::{FactorJob, Sieve};
use super::layout::{Layout, LayoutChoice};
use super::number::{GREATEST_EXPONENT, LEAST_SIEVED_EXPONENT, Number};
use crate::scheduler::{Case, Job, Span};
use crate::workloads::Probe;

/// With this many candidates, the sieve makes the tables that real work has.
const LONG: u64 = 1 << 18;

/// Factors in rings of several sizes and of both forms, each alone and at both ends of a long span.
pub fn edges(probe: &Probe, sieve: Sieve) -> Vec<Case> {
    let fitting = |known: &KnownFactor| probe.variant.levels.contains(&known.bits());
    let all: Vec<_> = KnownFactor::built_in().filter(fitting).collect();
    // Tiny regions share a tile, larger ones are cut in pieces, and the largest in plain ones.
    let sizes: &[u32] =
        if probe.full { &[10, 13, 16, 19, 22, 25, 28, 31, 40] } else { &[13, 22, 31] };
    let in_ring = |(size, is_octic): (u32, bool)| {
        let is_wanted = |&&KnownFactor { number, factor }: &&KnownFactor| {
            let above = (factor.ilog2() + 10).checked_sub(Layout::least_ring_level(number));
            above == Some(size)
                && if is_octic { factor % 8 == 1 } else { factor % 8 != 1 && factor % 3 == 1 }
        };
        all.iter().filter(is_wanted).max_by_key(|known| known.factor).copied()
    };
    let chosen = sizes.iter().flat_map(|&size| [(size, true), (size, false)]).filter_map(in_ring);
    let cases = |known: KnownFactor| {
        let places = [(0, 1), (0, LONG), (LONG - 1, LONG)].into_iter();
        places.filter_map(move |(lead, length)| {
            let case = known.lattice_case(lead, length, sieve)?;
            Some(Case { name: format!("{}, as candidate {lead} of {length}", case.name), ..case })
        })
    };
    chosen.flat_map(cases).collect()
}

/// Both ends and a random stretch of each ring: in the smallest and the largest rings, at the
/// variant's top level, and in random ones.
pub fn comparisons(
    probe: &Probe,
    sieve: Sieve,
    random: &mut fastrand::Rng,
) -> Vec<(Arc<dyn Job>, Span)> {
    const SHORT: u64 = 2048;
    let top = *probe.variant.levels.end();
    let mut levels = vec![
        (LEAST_SIEVED_EXPONENT, 25, SHORT),
        (LEAST_SIEVED_EXPONENT, 72, SHORT),
        (GREATEST_EXPONENT.min(1 << ((top - 12) / 2)), top, SHORT),
        ((1 << (top - 64)) - 1, top, SHORT),
    ];
    for turn in 0..if probe.full { 8 } else { 1 } {
        let size = random.u32(14..=24);
        let exponent_bits = random.u32(16..=(top - size) / 2);
        let exponent = random.u64(1 << (exponent_bits - 1)..1 << exponent_bits);
        levels.push((exponent, 2 * exponent_bits + size, if turn == 0 { LONG / 2 } else { SHORT }));
    }
    let mut comparisons = Vec::new();
    for (near, to, length) in levels {
        let wagstaff = random.bool();
        let number =
            (LEAST_SIEVED_EXPONENT..=near).rev().find_map(|p| Number::new(p, wagstaff).ok());
        let Some(job) = number.and_then(|number| FactorJob::new(number, to - 1, to).ok()) else {
            continue;
        };
        let job = Arc::new(job.with_layout(LayoutChoice::Lattice).with_sieve(sieve));
        for ring in job.layout().rings() {
            let places =
                [(0, SHORT), (ring.size() - 1, SHORT), (random.u64(..ring.size()), length)];
            let span = |(index, length): (u64, u64)| {
                let middle = job.layout().candidate_in_ring(ring, index)?;
                Some((job.clone() as _, Span::around(&*job, middle, length / 2, length)))
            };
            comparisons.extend(places.into_iter().filter_map(span));
        }
    }
    comparisons
}
