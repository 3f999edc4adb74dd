//! What the scheduler asks of a factoring job: its engines, its verdicts and its known answers.

use serde_json::Value;

use super::arithmetic::check::{self, check_word};
use super::job::{FactorJob, NAME};
use super::number::{is_probable_prime, passes_fermat};
use super::{answers, cpu, opencl, variants};
use crate::Result;
use crate::registry::Variant;
use crate::scheduler::{Case, Engine, Job, Setup, Span, Verdict, Watch};
use crate::store::Candidate;

impl Job for FactorJob {
    fn workload(&self) -> &'static str {
        NAME
    }

    fn inputs(&self) -> Value {
        self.to_inputs()
    }

    fn title(&self) -> String {
        let (from, to) = self.bits();
        let ks = self.k_range().map(|(first, last)| format!(" with k from {first} to {last}"));
        format!("{} from 2^{from} to 2^{to}{}", self.number(), ks.unwrap_or_default())
    }

    fn units(&self) -> u64 {
        self.layout().units()
    }

    fn unit_size(&self, unit: u64) -> u64 {
        self.layout().unit_size(unit)
    }

    fn variants(&self) -> &'static [Variant] {
        variants::VARIANTS
    }

    fn level(&self) -> u32 {
        self.greatest_bit_length()
    }

    fn build_key(&self) -> String {
        format!("{:?} {}", self.sieve(), self.layout().name())
    }

    fn open(&self, setup: &Setup) -> Result<Box<dyn Engine>> {
        match setup.variant.is_host() {
            true => Ok(Box::new(cpu::engine())),
            false => Ok(Box::new(opencl::SweepEngine::open(setup, self)?)),
        }
    }

    /// Only primes count in the audit. No sieve may strike one, so their number does not depend
    /// on its depth, and a sieve that strikes too much shows as a loss.
    fn examine(&self, candidate: Candidate, watch: &Watch) -> Verdict {
        let (number, q) = (self.number(), self.layout().q(candidate));
        // A device may test a cell just outside its ring. Its arithmetic need not be right there.
        let Some(q) = q else {
            return Verdict { tolerated: true, ..Verdict::default() };
        };
        let residue = number.residue(q, variants::arithmetic(watch.variant).is_inverted());
        let (word, width) = (check_word(number, q, residue), check::width(watch.rarity));
        let is_prime = || match watch.rarity > Watch::EXACT {
            true => number.k_of(q).is_some_and(|k| passes_fermat(q, k, residue)),
            false => is_probable_prime(q),
        };
        Verdict {
            hit: number.shows_divisor(residue, q) && number.has_prime_factor(q),
            near_miss: word < width && is_prime(),
            tolerated: check::is_near(word, width, 2 * check::SLACK),
        }
    }

    fn audited_share(&self, span: &Span) -> f64 {
        self.layout().expected_primes(span) / span.count as f64
    }

    fn typical_audited_share(&self, unit: u64) -> f64 {
        match self.layout().is_lattice() {
            true => self.layout().share_of_primes(),
            false => self.audited_share(&Span { unit, first: 0, count: self.unit_size(unit) }),
        }
    }

    fn exact_spans(&self) -> Vec<Span> {
        const LENGTH: u64 = 16_384;
        let units = self.layout().unit_of_each_part().filter(|_| self.layout().is_lattice());
        let middle = |unit: Span| Candidate { index: unit.count / 2, ..unit.start() };
        units.map(|unit| Span::around(self, middle(unit), LENGTH / 2, LENGTH)).collect()
    }

    fn known_answers(&self) -> Vec<Case> {
        answers::for_start_up(self)
    }

    fn speed(&self, candidates_per_second: f64) -> (f64, &'static str) {
        (self.credit_per_candidate() * candidates_per_second * 86_400.0, "GHz-d/day")
    }
}
