//! A search for the prime factors of one number in one range.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::arithmetic::ladder::Arithmetic;
use super::layout::{Layout, LayoutChoice};
use super::number::Number;
use crate::store::{Candidate, Progress};
use crate::{Context, Error, Result};

/// The workload's name.
pub const NAME: &str = "factor";

/// The greatest bit level.
pub const GREATEST_LEVEL: u32 = 96;

/// `auto` takes the lattice layout if the range holds this many times p² numbers, and this many
/// values of k. Smaller rings sieve too poorly, and a shorter job does not repay their tables.
const AUTO_RING_SIZE: u128 = 1 << 15;
const AUTO_LENGTH: u64 = 1 << 39;

/// A smaller exponent's test has so few steps that a ring's sieve costs more than it saves.
const AUTO_EXPONENT: u64 = 1 << 9;

/// From this many times p² numbers on, the rings' tables can take a second, so `auto` asks for 16
/// times as many values of k.
const LARGE_RING_SIZE: u128 = 1 << 23;

/// Where an OpenCL device's candidates are sieved. It changes no result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Sieve {
    /// On the device itself, which is far faster.
    #[default]
    Device,
    /// On the host's cores.
    Cpu,
}

/// What fixes a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Inputs {
    exponent: u64,
    wagstaff: bool,
    from: u32,
    to: u32,
    k: Option<(u64, u64)>,
    /// A linear job leaves it out, as the first release did, which refuses any job that has it.
    #[serde(default, skip_serializing_if = "LayoutName::is_linear")]
    layout: LayoutName,
}

/// A layout as saved state names it. One that numbers its units otherwise needs a new name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum LayoutName {
    #[default]
    Linear,
    Lattice,
}

impl LayoutName {
    fn is_linear(&self) -> bool {
        *self == Self::Linear
    }
}

/// The candidates q with 2^from < q < 2^to, perhaps within a range of k.
#[derive(Clone, Debug)]
pub struct FactorJob {
    inputs: Inputs,
    number: Number,
    ks: RangeInclusive<u64>,
    layout: Layout,
    sieve: Sieve,
}

impl FactorJob {
    /// The whole range, in the linear layout. It is refused if empty or past the limits.
    pub fn new(number: Number, from: u32, to: u32) -> Result<Self> {
        Self::within(number, from, to, None)
    }

    /// The part of the range whose k lies in `k_range`, if that is given.
    pub fn within(
        number: Number,
        from: u32,
        to: u32,
        k_range: Option<RangeInclusive<u64>>,
    ) -> Result<Self> {
        let k = k_range.map(RangeInclusive::into_inner);
        let ks = Self::checked_ks(number, from, to, k)?;
        let (exponent, wagstaff) = (number.exponent(), number.is_wagstaff());
        let inputs = Inputs { exponent, wagstaff, from, to, k, layout: LayoutName::Linear };
        Ok(Self { inputs, number, layout: linear_layout(number, &ks), ks, sieve: Sieve::default() })
    }

    /// The values of k in a range, within any first and last `k`. This checks the limits at a small
    /// part of the cost of a job.
    pub(super) fn checked_ks(
        number: Number,
        from: u32,
        to: u32,
        k: Option<(u64, u64)>,
    ) -> Result<RangeInclusive<u64>> {
        if from < 1 || to > GREATEST_LEVEL {
            return Err(Error::bad_input(format_args!(
                "bit levels run from 1 to {GREATEST_LEVEL}, and {from} to {to} is outside that"
            )));
        }
        if from >= to {
            return Err(Error::bad_input(format_args!(
                "FROM must be below TO, and {from} is not below {to}"
            )));
        }
        let step = 2 * u128::from(number.exponent());
        let end = number.value().map_or(1 << to, |value| value.min(1 << to));
        let (least, greatest) =
            k.map_or((1, u128::MAX), |(first, last)| (first.into(), last.into()));
        let (first, last) =
            ((1u128 << from).div_ceil(step).max(least), ((end - 2) / step).min(greatest));
        let ks = match (u64::try_from(first), u64::try_from(last)) {
            _ if first > last => RangeInclusive::new(1, 0),
            (Ok(first), Ok(last)) => first..=last,
            _ => {
                let limit = (step << 64).ilog2();
                return Err(Error::bad_input(format_args!(
                    "k must stay below 2^64, so the range of {number} can reach 2^{limit} and not 2^{to}"
                )));
            }
        };
        Ok(ks)
    }

    /// The job that gave these inputs.
    pub fn from_inputs(inputs: &Value) -> Result<Self> {
        let Inputs { exponent, wagstaff, from, to, k, layout } =
            Inputs::deserialize(inputs).refuse("a factoring job")?;
        let ks = k.map(|(first, last)| first..=last);
        let job = Self::within(Number::new(exponent, wagstaff)?, from, to, ks)?;
        let job = if layout.is_linear() { job } else { job.with_layout(LayoutChoice::Lattice) };
        match job.inputs.layout == layout {
            true => Ok(job),
            false => Err(Error::bad_input("a factoring job: its range has no lattice layout")),
        }
    }

    /// What fixes the job, for checkpoints and other machines.
    pub(super) fn to_inputs(&self) -> Value {
        json!(self.inputs)
    }

    /// The same range in the layout that a choice gives it. A range of k stays linear.
    pub fn with_layout(self, choice: LayoutChoice) -> Self {
        let (number, (from, to)) = (self.number, self.bits());
        let is_wanted = match choice {
            LayoutChoice::Auto => {
                let size = ((1u128 << to) - (1 << from)) / u128::from(number.exponent()).pow(2);
                let length = if size < LARGE_RING_SIZE { AUTO_LENGTH } else { 16 * AUTO_LENGTH };
                number.exponent() >= AUTO_EXPONENT
                    && size >= AUTO_RING_SIZE
                    && self.ks.end().saturating_sub(*self.ks.start()) >= length
            }
            LayoutChoice::Linear => false,
            LayoutChoice::Lattice => true,
        };
        let is_wanted = is_wanted && self.inputs.k.is_none() && number.value().is_none();
        let lattice = is_wanted.then(|| Layout::lattice(number, (from, to), self.ks.clone()));
        let (name, layout) = match lattice.flatten() {
            Some(lattice) => (LayoutName::Lattice, lattice),
            None if self.inputs.layout.is_linear() => return self,
            None => (LayoutName::Linear, linear_layout(number, &self.ks)),
        };
        Self { inputs: Inputs { layout: name, ..self.inputs }, layout, ..self }
    }

    /// The same job with the other sieve.
    pub fn with_sieve(self, sieve: Sieve) -> Self {
        Self { sieve, ..self }
    }

    /// The number to factor.
    pub fn number(&self) -> Number {
        self.number
    }

    /// The range's ends, in bits.
    pub fn bits(&self) -> (u32, u32) {
        (self.inputs.from, self.inputs.to)
    }

    /// The first and last k, if the job is limited to some.
    pub fn k_range(&self) -> Option<(u64, u64)> {
        self.inputs.k
    }

    /// Where an OpenCL device's candidates are sieved.
    pub fn sieve(&self) -> Sieve {
        self.sieve
    }

    /// Its units. With an exponent below 128 there are none.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The bit length of the greatest candidate.
    pub(super) fn greatest_bit_length(&self) -> u32 {
        self.number.candidate(*self.ks.end()).ilog2() + 1
    }

    /// The time of one test, where 20 steps of the hybrid take 1. It weighs a test against sieving.
    pub(super) fn test_cost(&self, arithmetic: Arithmetic) -> f64 {
        let least_q = 1 << (self.greatest_bit_length() - 1);
        let steps = arithmetic.ladder(self.number.exponent(), least_q).steps;
        f64::from(steps) * arithmetic.step_cost() / 20.0
    }

    /// The number q that a hit stands for. Another candidate may give 0: see [`Layout::q`].
    pub fn q(&self, hit: Candidate) -> u128 {
        self.layout.q(hit).unwrap_or(0)
    }

    /// The candidate that stands for a prime q, if the job has one.
    pub fn candidate(&self, q: u128) -> Option<Candidate> {
        self.layout.candidate(q)
    }

    /// The variants that did the job, as a GIMPS result names them. The host does the smallest
    /// numbers by itself.
    pub fn kernel_names(&self, progress: &Progress) -> String {
        let suffix = if self.layout.is_lattice() { "_lattice" } else { "" };
        let names: Vec<_> = progress.kernels.iter().map(|name| format!("{name}{suffix}")).collect();
        if names.is_empty() { "host".into() } else { names.join("+") }
    }

    /// The prime factors known so far, in rising order.
    pub fn factors(&self, progress: &Progress) -> Vec<u128> {
        let mut factors = self.number.small_factors().unwrap_or_default();
        factors.retain(|&q| self.number.k_of(q).is_some_and(|k| self.ks.contains(&k)));
        factors.extend(progress.hits.iter().map(|&hit| self.q(hit)));
        factors.sort_unstable();
        factors
    }

    /// GIMPS's credit for the whole range, in GHz-days.
    pub fn credit(&self) -> f64 {
        credit(self.number.exponent(), self.inputs.from, self.inputs.to)
    }

    /// The credit for one candidate of the top level, which holds 2^(to − 1) / 2p values of k.
    pub(super) fn credit_per_candidate(&self) -> f64 {
        credit_rate(self.inputs.to) * 1680.0 / 2f64.powi(46) * self.layout.ks_per_candidate()
    }
}

/// GIMPS's credit for searching an exponent between two levels, in GHz-days.
pub fn credit(exponent: u64, from: u32, to: u32) -> f64 {
    let level = |bits: u32| credit_rate(bits) * 2f64.powi(bits as i32 - 48);
    1680.0 / exponent as f64 * (from + 1..=to).map(level).sum::<f64>()
}

/// A number below 2^128 is factored whole, and has no units.
fn linear_layout(number: Number, ks: &RangeInclusive<u64>) -> Layout {
    Layout::linear(
        number,
        if number.value().is_some() { RangeInclusive::new(1, 0) } else { ks.clone() },
    )
}

fn credit_rate(bits: u32) -> f64 {
    match bits {
        ..=62 => 0.011_160,
        63 | 64 => 0.017_832,
        _ => 0.016_968,
    }
}
