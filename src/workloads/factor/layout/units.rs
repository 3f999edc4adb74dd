//! A job's units, in either layout.
//!
//! The linear layout has one part: the live classes of k. The lattice layout has the classes that
//! no form holds, an octic and a cubic ring, and all classes of any range too low for rings. Its
//! units go round the parts in cycles, so that any long run of units takes its share of the time.

use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, OnceLock};

use super::super::number::Number;
use super::classes::{CLASSES, Classes, LIVE_CLASSES, UNIT_LIMIT};
use super::forms::Form;
use super::ring::Ring;
use crate::scheduler::Span;
use crate::store::{Candidate, UnitSet};

/// Every layout is cut into this many sections of equal work. In the linear one they are the
/// live classes.
pub const SECTIONS: u64 = LIVE_CLASSES;

/// The least count of cycles. It divides the count of classes in either part.
const LEAST_CYCLES: u64 = 240;

/// A cycle holds at most this many values of k, which gives each part about one unit. A batch on a
/// GPU takes many cycles, and joins each part's units again.
const CYCLE_LIMIT: u64 = 1 << 30;

/// With this many regions, whole ones can be shared evenly among the cycles.
const MANY_REGIONS: u64 = 1 << 14;

/// How a job lists its candidates. It changes no factor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum LayoutChoice {
    /// On lattices where that is faster, and otherwise linear.
    #[default]
    Auto,
    /// Every 2kP + 1 by k, as other programs do.
    Linear,
    /// Only the 11 in 24 that can divide the number, wherever the range is high enough.
    Lattice,
}

#[derive(Clone, Debug)]
enum Part {
    Classes(Classes),
    /// A ring, whose candidates are shared among the units in lots of `lot`.
    Ring {
        ring: Arc<Ring>,
        units: u64,
        lot: u64,
    },
}

impl Part {
    fn of_ring(ring: Ring, cycles: u64) -> Self {
        let is_by_regions =
            ring.region_size() <= UNIT_LIMIT / 2 && ring.conic.regions() >= MANY_REGIONS;
        let lot = if is_by_regions { ring.region_size() } else { 1 };
        let units = ring.size().div_ceil(UNIT_LIMIT).next_multiple_of(cycles);
        Self::Ring { ring: Arc::new(ring), units, lot }
    }

    fn units(&self) -> u64 {
        match self {
            Self::Classes(classes) => classes.units(),
            Self::Ring { units, .. } => *units,
        }
    }

    /// For a ring, the ring and the index in it of a unit's first candidate.
    fn start(&self, unit: u64) -> Option<(&Arc<Ring>, u64)> {
        let Self::Ring { ring, units, lot } = self else { return None };
        let lots = u128::from(ring.size() / lot) * u128::from(unit) / u128::from(*units);
        Some((ring, lots as u64 * lot))
    }

    fn candidate_in_ring(&self, index: u64) -> Option<Candidate> {
        let Self::Ring { ring, units, lot } = self else { return None };
        let unit =
            (u128::from(index / lot + 1) * u128::from(*units) - 1) / u128::from(ring.size() / lot);
        let unit = unit as u64;
        Some(Candidate { unit, index: index - self.start(unit)?.1 })
    }
}

/// A batch's candidates, sorted by their parts.
#[derive(Default)]
pub struct PartSpans<'a> {
    /// Those that are listed by k. Each part's are together, in rising order.
    pub by_k: Vec<Span>,
    /// The runs of indices in each ring that has some.
    pub rings: Vec<(&'a Arc<Ring>, Vec<Range<u64>>)>,
}

/// The units of a job.
#[derive(Clone, Debug)]
pub struct Layout {
    number: Number,
    parts: Vec<Part>,
    live_classes: OnceLock<Vec<u16>>,
    cycles: u64,
    /// Where each part's units start within a cycle, and then the cycle's length.
    starts: Vec<u64>,
}

impl Layout {
    /// Every live class in turn, and within a class by rising k.
    pub fn linear(number: Number, ks: RangeInclusive<u64>) -> Self {
        Self::new(number, vec![Part::Classes(Classes::all(number, ks, 1))], 1)
    }

    /// The lattice layout of 2^from < q < 2^to, whose k are `ks`; if the range is high enough.
    pub(in super::super) fn lattice(
        number: Number,
        (from, to): (u32, u32),
        ks: RangeInclusive<u64>,
    ) -> Option<Self> {
        let from = from.max(Self::least_ring_level(number));
        if from >= to || ks.is_empty() {
            return None;
        }
        let first_high = (1u128 << from).div_ceil(2 * u128::from(number.exponent())) as u64;
        let cycles = (ks.end() - ks.start() + 1).div_ceil(CYCLE_LIMIT);
        // With a multiple of its 960 classes, the low range needs only one unit in a cycle.
        let cycles = cycles.next_multiple_of(if cycles > LIVE_CLASSES * 16 {
            LIVE_CLASSES
        } else {
            LEAST_CYCLES
        });
        let low = Classes::all(number, *ks.start()..=first_high - 1, cycles);
        let high = Classes::without_forms(number, first_high..=*ks.end(), cycles);
        let rings = Form::pair_of(number).iter().map(|form| Ring::new(number, form, from, to));
        let parts = [low, high].map(Part::Classes).into_iter().filter(|part| part.units() > 0);
        let parts = parts.chain(rings.map(|ring| Part::of_ring(ring, cycles)));
        Some(Self::new(number, parts.collect(), cycles))
    }

    /// Rings start at the last power of two below 2^10 p², where a region has some dozen cells.
    pub(in super::super) fn least_ring_level(number: Number) -> u32 {
        u128::from(number.exponent()).pow(2).ilog2() + 10
    }

    fn new(number: Number, parts: Vec<Part>, cycles: u64) -> Self {
        let mut starts = vec![0];
        for part in &parts {
            starts.push(starts[starts.len() - 1] + part.units() / cycles);
        }
        Self { number, parts, live_classes: OnceLock::new(), cycles, starts }
    }

    /// A unit's part, and its number in that part.
    fn locate(&self, unit: u64) -> (&Part, u64) {
        let (starts, length) = (&self.starts, self.starts[self.parts.len()]);
        let (cycle, place) = (unit / length, unit % length);
        let part = starts.partition_point(|&start| start <= place) - 1;
        (&self.parts[part], cycle * (starts[part + 1] - starts[part]) + place - starts[part])
    }

    /// The first candidate that one of the parts gives, with the job's number for its unit.
    fn find(&self, in_part: impl Fn(&Part) -> Option<Candidate>) -> Option<Candidate> {
        let (part, own) = (0..).zip(&self.parts).find_map(|(n, part)| Some((n, in_part(part)?)))?;
        let (starts, length) = (&self.starts, self.starts[self.parts.len()]);
        let each = starts[part + 1] - starts[part];
        Some(Candidate { unit: own.unit / each * length + starts[part] + own.unit % each, ..own })
    }

    /// The parts that are listed by k.
    pub(in super::super) fn classes(&self) -> impl Iterator<Item = &Classes> {
        self.parts.iter().filter_map(|part| match part {
            Part::Classes(classes) => Some(classes),
            Part::Ring { .. } => None,
        })
    }

    /// The parts that are listed on lattices.
    pub fn rings(&self) -> impl Iterator<Item = &Arc<Ring>> {
        self.parts.iter().filter_map(|part| Some(part.start(0)?.0))
    }

    /// Whether it lists candidates on lattices. No class is then finished before the job is.
    pub fn is_lattice(&self) -> bool {
        self.parts.len() > 1
    }

    /// `linear` or `lattice`.
    pub fn name(&self) -> &'static str {
        if self.is_lattice() { "lattice" } else { "linear" }
    }

    /// About how long it takes, where the linear layout takes 1. Small rings sieve less well.
    /// Fitted on an H100.
    pub fn relative_cost(&self) -> f64 {
        self.rings().next().map_or(1.0, |ring| 0.585 + 12.0 / (ring.region_size() as f64).sqrt())
    }

    /// Units in all.
    pub fn units(&self) -> u64 {
        self.cycles * self.starts[self.parts.len()]
    }

    /// About how many candidates there are.
    pub fn size(&self) -> f64 {
        let by_k = self.classes().map(Classes::size);
        by_k.chain(self.rings().map(|ring| ring.size())).map(|size| size as f64).sum()
    }

    /// How many values of k the job's range has for each candidate.
    pub fn ks_per_candidate(&self) -> f64 {
        match self.is_lattice() {
            true => self.classes().map(Classes::range_length).sum::<u64>() as f64 / self.size(),
            false => CLASSES as f64 / LIVE_CLASSES as f64,
        }
    }

    /// Candidates in a unit.
    pub fn unit_size(&self, unit: u64) -> u64 {
        match self.locate(unit) {
            (Part::Classes(classes), unit) => classes.unit_size(unit),
            (ring, unit) => {
                ring.start(unit + 1).zip(ring.start(unit)).map_or(0, |(end, start)| end.1 - start.1)
            }
        }
    }

    /// The number that a candidate stands for; `None` for a cell just outside its ring.
    pub fn q(&self, Candidate { unit, index }: Candidate) -> Option<u128> {
        match self.locate(unit) {
            (Part::Classes(classes), unit) => {
                Some(self.number.candidate(classes.k(Candidate { unit, index })))
            }
            (part, unit) => part.start(unit).and_then(|(ring, start)| ring.q(start + index)),
        }
    }

    /// The candidate that stands for q, if the layout lists it. A ring finds only primes.
    pub fn candidate(&self, q: u128) -> Option<Candidate> {
        let k = self.number.k_of(q)?;
        self.find(|part| match part {
            Part::Classes(classes) => classes.candidate(k),
            Part::Ring { ring, .. } => part.candidate_in_ring(ring.index_of(q)?),
        })
    }

    /// The ring that a span lies in, with its indices there; `None` if it is listed by k.
    pub fn in_ring(&self, span: &Span) -> Option<(&Arc<Ring>, Range<u64>)> {
        let (part, unit) = self.locate(span.unit);
        let (ring, start) = part.start(unit)?;
        Some((ring, start + span.first..start + span.end()))
    }

    /// Sorts spans by their parts, which joins the units that follow each other in a ring.
    pub(in super::super) fn by_parts(&self, spans: &[Span]) -> PartSpans<'_> {
        let mut sorted = PartSpans::default();
        for part in &self.parts {
            let own = spans.iter().filter(|span| std::ptr::eq(self.locate(span.unit).0, part));
            let Part::Ring { ring, .. } = part else {
                sorted.by_k.extend(own);
                continue;
            };
            let mut runs: Vec<Range<u64>> = Vec::new();
            for (_, indices) in own.filter_map(|span| self.in_ring(span)) {
                match runs.last_mut() {
                    Some(run) if run.end == indices.start => run.end = indices.end,
                    _ => runs.push(indices),
                }
            }
            sorted.rings.extend((!runs.is_empty()).then_some((ring, runs)));
        }
        sorted
    }

    /// A whole unit of each part, from the middle of the job or soon after, if it has one there.
    pub(in super::super) fn unit_of_each_part(&self) -> impl Iterator<Item = Span> {
        let length = self.starts[self.parts.len()];
        self.starts[..self.parts.len()].iter().filter_map(move |start| {
            let units = (self.cycles / 2..self.cycles).map(|cycle| cycle * length + start);
            let mut spans = units.map(|unit| Span { unit, first: 0, count: self.unit_size(unit) });
            spans.find(|span| span.count > 0)
        })
    }

    /// The candidate with this index in one of the layout's rings.
    pub fn candidate_in_ring(&self, ring: &Ring, index: u64) -> Option<Candidate> {
        self.find(|part| {
            part.start(0).filter(|(own, _)| own.is(ring)).and(part.candidate_in_ring(index))
        })
    }

    /// How many primes the prime number theorem expects among a span's candidates.
    pub fn expected_primes(&self, span: &Span) -> f64 {
        match self.locate(span.unit) {
            (Part::Classes(classes), unit) => classes.expected_primes(&Span { unit, ..*span }),
            _ => self.in_ring(span).map_or(0.0, |(ring, indices)| ring.expected_primes(indices)),
        }
    }

    /// The share of all candidates that are prime, roughly.
    pub(in super::super) fn share_of_primes(&self) -> f64 {
        let by_k = self.classes().filter(|classes| classes.units() > 0).map(|classes| {
            let span = Span { unit: 0, first: 0, count: classes.class_length() };
            classes.expected_primes(&span) * classes.live().len() as f64
        });
        let in_rings = self.rings().map(|ring| ring.expected_primes(0..ring.size()));
        by_k.chain(in_rings).sum::<f64>() / self.size()
    }

    /// About how many candidates the longest class holds.
    pub fn class_length(&self) -> u64 {
        self.classes().map(Classes::class_length).max().unwrap_or(0)
    }

    /// The classes that can hold a factor, in rising order.
    pub fn live_classes(&self) -> &[u16] {
        self.live_classes.get_or_init(|| Classes::all(self.number, 1..=1, 1).live().into())
    }

    /// The section that has a unit.
    pub fn section_of(&self, unit: u64) -> u64 {
        (u128::from(unit) * u128::from(SECTIONS) / u128::from(self.units().max(1))) as u64
    }

    /// How many sections are finished without a gap.
    pub fn finished_sections(&self, done: &UnitSet) -> u64 {
        self.section_of(done.first_missing())
    }

    /// The units that are finished once these classes are. A lattice has none.
    pub fn units_of_classes(&self, is_finished: impl Fn(u16) -> bool) -> UnitSet {
        let each = self.units() / SECTIONS;
        let classes = (0..).zip(self.live_classes());
        let finished = classes.filter(|&(_, &class)| !self.is_lattice() && is_finished(class));
        finished.map(|(section, _)| section * each..(section + 1) * each).collect()
    }
}
