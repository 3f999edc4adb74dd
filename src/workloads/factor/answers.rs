//! Known factors as test cases: the built-in tables, and any other in the same columns.

use std::sync::{Arc, LazyLock};

use super::job::{FactorJob, Sieve};
use super::layout::{CLASSES, SECTIONS};
use super::number::Number;
use crate::scheduler::{Case, Job, Span};
use crate::{Error, Result};

/// A prime factor of a number.
#[derive(Clone, Copy, Debug)]
pub struct KnownFactor {
    /// The number.
    pub number: Number,
    /// Its factor.
    pub factor: u128,
}

static MERSENNE: LazyLock<Vec<Row>> =
    LazyLock::new(|| rows(include_str!("../../../selftest/factor/mersenne-factors.csv")));
static WAGSTAFF: LazyLock<Vec<Row>> =
    LazyLock::new(|| rows(include_str!("../../../selftest/factor/wagstaff-factors.csv")));

/// An exponent and a prime factor. Making numbers of them all would slow every start.
type Row = (u64, u128);

fn rows(table: &str) -> Vec<Row> {
    let row = |line: &str| {
        let mut fields = line.strip_suffix(",1")?.split(',');
        Some((fields.next()?.parse().ok()?, fields.next()?.parse().ok()?))
    };
    table.lines().filter_map(row).collect()
}

fn known((exponent, factor): Row, wagstaff: bool) -> KnownFactor {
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
}

/// The start-up check's cases: the greatest known factors within a job's level, and a small one.
pub fn for_start_up(job: &FactorJob) -> Vec<Case> {
    let (level, wagstaff, sieve) = (job.level(), job.number().is_wagstaff(), job.sieve());
    let table = if wagstaff { &WAGSTAFF } else { &MERSENNE };
    let mut fitting: Vec<_> =
        table.iter().copied().filter(|(_, factor)| factor >> level == 0).collect();
    fitting.sort_unstable_by_key(|&(_, factor)| factor);
    let chosen = fitting.iter().rev().take(2).chain(fitting.first());
    let case = |(&row, lead)| known(row, wagstaff).case(lead, 1 << 16, sieve).ok();
    chosen.zip([12_345, (1 << 16) - 1, 0]).filter_map(case).collect()
}
