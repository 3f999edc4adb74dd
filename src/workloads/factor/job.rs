//! A search for the prime factors of one number in one range.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::check::check_word;
use super::classes::{CLASSES, Classes, LIVE_CLASSES};
use super::number::{is_probable_prime, passes_fermat};
use super::{Number, answers, check, device, host, variants};
use crate::registry::Variant;
use crate::scheduler::{Case, Engine, Job, Setup, Span, Verdict, Watch};
use crate::store::{Candidate, Progress};
use crate::{Context, Error, Result};

/// The greatest bit level.
pub const GREATEST_LEVEL: u32 = 96;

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
}

/// The candidates q with 2^from < q < 2^to, perhaps within a window of k.
#[derive(Clone, Debug)]
pub struct FactorJob {
    inputs: Inputs,
    number: Number,
    ks: RangeInclusive<u64>,
    classes: Classes,
    pub(super) sieve: Sieve,
}

impl FactorJob {
    /// The whole range. It is refused if empty or past the limits.
    pub fn new(number: Number, from: u32, to: u32) -> Result<Self> {
        Self::within(number, from, to, None)
    }

    /// The part of the range whose k lies in a window, if one is given.
    pub fn within(
        number: Number,
        from: u32,
        to: u32,
        window: Option<RangeInclusive<u64>>,
    ) -> Result<Self> {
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
        let k = window.map(RangeInclusive::into_inner);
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
        let searched =
            if number.value().is_some() { RangeInclusive::new(1, 0) } else { ks.clone() };
        let inputs =
            Inputs { exponent: number.exponent(), wagstaff: number.is_wagstaff(), from, to, k };
        Ok(Self {
            inputs,
            number,
            ks,
            classes: Classes::new(number, searched),
            sieve: Sieve::default(),
        })
    }

    /// The job that gave these [`Job::inputs`].
    pub fn from_inputs(inputs: &Value) -> Result<Self> {
        let Inputs { exponent, wagstaff, from, to, k } =
            Inputs::deserialize(inputs).refuse("a factoring job")?;
        Self::within(
            Number::new(exponent, wagstaff)?,
            from,
            to,
            k.map(|(first, last)| first..=last),
        )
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

    /// The window of k that was asked for, if any.
    pub fn window(&self) -> Option<(u64, u64)> {
        self.inputs.k
    }

    /// Its classes and units. With an exponent below 128 there are no units.
    pub fn classes(&self) -> &Classes {
        &self.classes
    }

    /// The number q that a candidate stands for.
    pub fn q(&self, candidate: Candidate) -> u128 {
        self.number.candidate(self.classes.k(candidate))
    }

    /// The candidate that stands for q, if the job has one.
    pub fn candidate(&self, q: u128) -> Option<Candidate> {
        self.classes.candidate(self.number.k_of(q)?).filter(|_| self.units() > 0)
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
        let level = |bits: u32| credit_rate(bits) * 2f64.powi(bits as i32 - 48);
        let levels: f64 = (self.inputs.from + 1..=self.inputs.to).map(level).sum();
        1680.0 / self.number.exponent() as f64 * levels
    }
}

fn credit_rate(bits: u32) -> f64 {
    match bits {
        ..=62 => 0.011_160,
        63 | 64 => 0.017_832,
        _ => 0.016_968,
    }
}

impl Job for FactorJob {
    fn workload(&self) -> &'static str {
        super::NAME
    }

    fn inputs(&self) -> Value {
        json!(self.inputs)
    }

    fn title(&self) -> String {
        let Inputs { from, to, k, .. } = self.inputs;
        let window = k.map(|(first, last)| format!(" with k from {first} to {last}"));
        format!("{} from 2^{from} to 2^{to}{}", self.number, window.unwrap_or_default())
    }

    fn units(&self) -> u64 {
        self.classes.units()
    }

    fn unit_size(&self, unit: u64) -> u64 {
        self.classes.unit_size(unit)
    }

    fn variants(&self) -> &'static [Variant] {
        variants::VARIANTS
    }

    /// The bit length of the greatest candidate.
    fn level(&self) -> u32 {
        self.number.candidate(*self.ks.end()).ilog2() + 1
    }

    fn build_key(&self) -> String {
        format!("{:?}", self.sieve)
    }

    fn open(&self, setup: &Setup) -> Result<Box<dyn Engine>> {
        match setup.variant.is_host() {
            true => Ok(Box::new(host::engine())),
            false => Ok(Box::new(device::DeviceEngine::open(setup, self)?)),
        }
    }

    /// Only primes count in the audit. No sieve may strike one, so their number does not depend
    /// on its depth, and a sieve that strikes too much shows as a loss.
    fn examine(&self, candidate: Candidate, watch: &Watch) -> Verdict {
        let k = self.classes.k(candidate);
        let q = self.number.candidate(k);
        let residue = self.number.residue(q, variants::arithmetic(watch.variant).is_inverted());
        let (word, width) = (check_word(self.number, q, residue), check::width(watch.rarity));
        let is_prime = || match watch.rarity > Watch::EXACT {
            true => passes_fermat(q, k, residue),
            false => is_probable_prime(q),
        };
        Verdict {
            hit: self.number.shows_divisor(residue, q) && self.number.has_prime_factor(q),
            near_miss: word < width && is_prime(),
            tolerated: check::is_near(word, width, 2 * check::SLACK),
        }
    }

    /// The density of primes among the span's candidates, by the prime number theorem.
    fn audited_share(&self, span: &Span) -> f64 {
        let (p, live) = (self.number.exponent() as f64, LIVE_CLASSES as f64);
        let boost = CLASSES as f64 / live * p / (p - 1.0);
        let q_at =
            |index: u64| self.q(Candidate { unit: span.unit, index: span.first + index }) as f64;
        // 1 / ln q is smooth only over a doubling of q, so Simpson's rule takes one at a time.
        let (mut first, mut primes) = (0, 0.0);
        while first < span.count {
            let count =
                ((q_at(first) / (2.0 * p * CLASSES as f64)) as u64).clamp(1, span.count - first);
            let (low, high) = (q_at(first), q_at(first + count - 1));
            primes += count as f64
                * (1.0 / low.ln() + 4.0 / low.midpoint(high).ln() + 1.0 / high.ln())
                / 6.0;
            first += count;
        }
        boost * primes / span.count as f64
    }

    fn known_answers(&self) -> Vec<Case> {
        answers::near_level(self.level(), self.number.is_wagstaff(), self.sieve)
    }

    fn speed(&self, candidates_per_second: f64) -> (f64, &'static str) {
        // The top level holds 2^(to − 1) / 2p values of k, and its credit has the same factor.
        let per_k = credit_rate(self.inputs.to) * 1680.0 / 2f64.powi(46);
        let ks_per_day = candidates_per_second * 86_400.0 * CLASSES as f64 / LIVE_CLASSES as f64;
        (per_k * ks_per_day, "GHz-d/day")
    }
}
