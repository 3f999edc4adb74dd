//! Known factors as test cases: the built-in tables, and any other in the same columns.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use super::job::{FactorJob, Sieve};
use super::layout::{CLASSES, LayoutChoice, SECTIONS};
use super::number::Number;
use crate::scheduler::{Case, Job, Span};
use crate::{Error, Result};

/// Every variant is right up to this level, and every part has known factors below it.
const LEAST_TOP_LEVEL: u32 = 72;

/// A prime factor of a number.
#[derive(Clone, Copy, Debug)]
pub struct KnownFactor {
    /// The number.
    pub number: Number,
    /// Its factor.
    pub factor: u128,
}

static MERSENNE: LazyLock<Vec<ExponentAndFactor>> =
    LazyLock::new(|| rows(include_str!("../../../selftest/factor/mersenne-factors.csv")));
static WAGSTAFF: LazyLock<Vec<ExponentAndFactor>> =
    LazyLock::new(|| rows(include_str!("../../../selftest/factor/wagstaff-factors.csv")));

/// An exponent and a prime factor. Making numbers of them all would slow every start.
type ExponentAndFactor = (u64, u128);

fn rows(table: &str) -> Vec<ExponentAndFactor> {
    let row = |line: &str| {
        let mut fields = line.strip_suffix(",1")?.split(',');
        Some((fields.next()?.parse().ok()?, fields.next()?.parse().ok()?))
    };
    table.lines().filter_map(row).collect()
}

fn known((exponent, factor): ExponentAndFactor, wagstaff: bool) -> KnownFactor {
    KnownFactor {
        number: Number::new(exponent, wagstaff).expect("the table's exponents are prime"),
        factor,
    }
}

impl KnownFactor {
    /// Every prime factor in the built-in tables.
    pub fn built_in() -> impl Iterator<Item = Self> {
        let mersenne = MERSENNE.iter().map(|&row| known(row, false));
        mersenne.chain(WAGSTAFF.iter().map(|&row| known(row, true)))
    }

    /// Its bit length.
    pub fn bits(self) -> u32 {
        self.factor.ilog2() + 1
    }

    /// A case of `length` candidates of the factor's class, with the factor after `lead` of them,
    /// as far as its bit level allows.
    pub fn case(self, lead: u64, length: u64, sieve: Sieve) -> Result<Case> {
        let Self { number, factor } = self;
        let missing = || {
            Error::bad_input(format_args!(
                "{factor} is no candidate of {number} that a device tests"
            ))
        };
        let k = number.k_of(factor).ok_or_else(missing)?;
        let ks = k.saturating_sub(lead * CLASSES)..=k.saturating_add((length - 1 - lead) * CLASSES);
        let job =
            FactorJob::within(number, self.bits() - 1, self.bits(), Some(ks))?.with_sieve(sieve);
        let hit = job.candidate(factor).ok_or_else(missing)?;
        let per_class = job.units() / SECTIONS;
        let first_unit = hit.unit - hit.unit % per_class;
        let span = |unit| Span { unit, first: 0, count: job.unit_size(unit) };
        let spans =
            (first_unit..first_unit + per_class).map(span).filter(|span| span.count > 0).collect();
        Ok(Case {
            name: format!("{number} has the factor {factor}"),
            job: Arc::new(job),
            spans,
            hits: vec![hit],
        })
    }

    /// A case of up to `length` candidates in the lattice layout of the factor's bit level, with
    /// the factor after `lead` of them as far as its unit allows; if the level has that layout.
    pub fn lattice_case(self, lead: u64, length: u64, sieve: Sieve) -> Option<Case> {
        let Self { number, factor } = self;
        let level = FactorJob::new(number, self.bits() - 1, self.bits()).ok()?;
        let job = level.with_layout(LayoutChoice::Lattice).with_sieve(sieve);
        let hit = job.layout().is_lattice().then(|| job.candidate(factor))?;
        let hit = hit.expect("the lattice layout lists every prime factor");
        Some(Case {
            name: format!("{number} has the factor {factor}"),
            spans: vec![Span::around(&job, hit, lead, length)],
            job: Arc::new(job),
            hits: vec![hit],
        })
    }
}

/// The start-up check's cases. For the linear layout they are the greatest known factors within
/// a job's level and a small one; for the lattice layout, some in each kind of part.
pub fn for_start_up(job: &FactorJob) -> Vec<Case> {
    let (wagstaff, sieve) = (job.number().is_wagstaff(), job.sieve());
    let level =
        if job.layout().is_lattice() { job.level().max(LEAST_TOP_LEVEL) } else { job.level() };
    let table = if wagstaff { &WAGSTAFF } else { &MERSENNE };
    let mut fitting: Vec<_> =
        table.iter().copied().filter(|(_, factor)| factor >> level == 0).collect();
    fitting.sort_unstable_by_key(|&(_, factor)| factor);
    if job.layout().is_lattice() {
        return for_each_part(&fitting, wagstaff, sieve);
    }
    let chosen = fitting.iter().rev().take(2).chain(fitting.first());
    let case = |(&row, lead)| known(row, wagstaff).case(lead, 1 << 16, sieve).ok();
    chosen.zip([12_345, (1 << 16) - 1, 0]).filter_map(case).collect()
}

/// The greatest factor of the octic, the cubic and the linear part; and one in a small ring of
/// each form, among so many candidates that the sieve fits its tables to the ring.
fn for_each_part(rising: &[ExponentAndFactor], wagstaff: bool, sieve: Sieve) -> Vec<Case> {
    let parts: [fn(u128) -> bool; 3] =
        [|q| q % 8 == 1, |q| q % 8 != 1 && q % 3 == 1, |q| q % 8 != 1 && q % 3 == 2];
    let case = |part: usize, ring_bits: Range<u32>, length: u64| {
        let is_wanted = |&&(p, q): &&ExponentAndFactor| {
            parts[part](q) && ring_bits.contains(&(q / u128::from(p).pow(2)).max(1).ilog2())
        };
        let mut rows = rising.iter().rev().filter(is_wanted);
        rows.find_map(|&row| known(row, wagstaff).lattice_case(length / 3, length, sieve))
    };
    let greatest = (0..3).map(|part| case(part, 10..u32::MAX, 1 << 14));
    greatest.chain((0..2).map(|part| case(part, 12..19, 1 << 18))).flatten().collect()
}
