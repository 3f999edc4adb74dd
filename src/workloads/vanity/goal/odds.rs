//! The exact chance that a random address meets a goal, for any combination of its parts.
//!
//! The parts overlap, so their chances cannot be multiplied. Instead an address is drawn one digit
//! at a time. A [`PrefixState`] holds all that the rest of the goal needs to know of the digits so far,
//! and each step carries the chance of every state over to the states that follow it.

use std::collections::BTreeMap;

use rayon::prelude::*;
use ruint::Uint;

use super::conditions::Match;
use super::pattern::{Bits, Pattern};
use super::ranges::{self, HashRange};
use super::score::{Score, ScoreState};
use crate::workloads::vanity::ethereum::Address;
use crate::{Error, Result};

/// A bit for each of 16 patterns, of 16 infixes at 40 places, and for the leading zero bytes.
type PatternSet = Uint<704, 11>;

/// For each state, its chance with each number of points so far.
type Layer = BTreeMap<PrefixState, Vec<f64>>;

/// It bounds time and memory. Only many alternatives that overlap in every way come near it.
const MOST_STATES: usize = 100_000;

/// The ends of a range are followed through so many digits. What is left then is 2^-80 of all
/// addresses, and is taken to be independent of the other conditions.
const RANGE_DIGITS: usize = 20;

/// The conditions that one of several patterns can meet.
const GROUPS: usize = 3;
const ZERO_BYTES_GROUP: usize = 2;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct PrefixState {
    /// The patterns that no digit has contradicted, in the groups that are not met yet.
    alive: PatternSet,
    is_met: [bool; GROUPS],
    /// Until there are enough: the zero bytes, and a bit for each half-drawn byte that is not zero.
    zero_bytes: u32,
    nonzero_halves: u32,
    score: ScoreState,
    /// Whether the digits so far are those of the range's first address, and of its last.
    is_at_end: [bool; 2],
}

/// A range of addresses with the case that it needs, digit by digit.
struct CasedRange {
    ends: [[u8; 40]; 2],
    /// After so many digits an end excludes nothing: the rest are zeros, or for the last all `f`.
    lengths: [usize; 2],
    case: Pattern,
}

/// A digit's value, and whether it is an upper-case letter.
#[derive(Clone, Copy)]
struct Symbol {
    digit: u8,
    is_upper: bool,
}

/// A goal, prepared for drawing its digits in a certain order.
struct Drawing {
    /// The place that each step draws.
    order: Vec<usize>,
    /// The symbols, each with its chance. Letters have two only if their case matters.
    symbols: Vec<(Symbol, f64)>,
    groups: [PatternSet; GROUPS],
    /// For each step and symbol, the patterns that allow it.
    allowing: Vec<Vec<PatternSet>>,
    /// For each step, the patterns that fix no later digit.
    complete: Vec<PatternSet>,
    zero_bytes: u32,
    score: Option<Score>,
    /// How many pairs around the centre must be equal, for [`Score::Mirror`].
    mirrored: usize,
}

/// For each score from 0, the chance of a match with that score or more, as long as there is any.
pub(super) fn by_score(conditions: &Match, score: Option<Score>) -> Result<Vec<f64>> {
    let parts = conditions.disjoint_parts();
    let draw = |score, mirrored| Drawing::new(conditions, &parts, score, mirrored).run(&parts);
    let is_only_ranges = conditions.patterns == [Pattern::default()]
        && conditions.zero_bytes == 0
        && conditions.infixes.is_empty();
    let mut chances = vec![match is_only_ranges {
        true => parts.iter().map(|(range, case)| ranges::share(range) * case.chance()).sum(),
        false => draw(None, 0)?.iter().sum(),
    }];
    match score {
        None => {}
        // A state cannot hold the left half, so each score draws its own pairs one after another.
        Some(Score::Mirror) => {
            let with_pairs = |pairs| Ok(draw(score, pairs)?.iter().sum());
            chances.extend((1..=20).into_par_iter().map(with_pairs).collect::<Result<Vec<f64>>>()?);
        }
        Some(_) => {
            let exactly = draw(score, 0)?;
            chances.extend((1..exactly.len()).map(|least| exactly[least..].iter().sum::<f64>()));
        }
    }
    Ok(chances.into_iter().take_while(|&chance| chance > 0.0).collect())
}

impl Drawing {
    fn new(
        conditions: &Match,
        parts: &[(HashRange, Bits)],
        score: Option<Score>,
        mirrored: usize,
    ) -> Self {
        let infixes = conditions.infixes.iter();
        let leading = conditions.or_leading.map(|count| Score::LeadingZeroBytes.required(count));
        let members: [Vec<Pattern>; GROUPS] = [
            conditions.patterns.clone(),
            match conditions.infixes.is_empty() {
                true => vec![Pattern::default()],
                false => infixes.flat_map(|it| it.placements(conditions.cased_infixes)).collect(),
            },
            leading.map(Pattern::from).into_iter().collect(),
        ];
        let patterns = members.concat();
        let set = |is_member: &dyn Fn(usize) -> bool| {
            let members = (0..patterns.len()).filter(|&number| is_member(number));
            members.fold(PatternSet::ZERO, |set, number| set | PatternSet::ONE << number)
        };
        let groups = std::array::from_fn(|group| {
            let first: usize = members[..group].iter().map(Vec::len).sum();
            set(&|number| (first..first + members[group].len()).contains(&number))
        });

        let mut cases = patterns.iter().map(|it| it.case).chain(parts.iter().map(|it| it.1));
        let symbols = Symbol::all(cases.any(|case| case.count() > 0));
        let pairs = (20 - mirrored..20).flat_map(|place| [place, 39 - place]);
        let (left, right) = (0..20 - mirrored, 20 + mirrored..40);
        // Drawing inwards from both ends keeps an infix's states fewest, but would put those of the
        // right end into the walk through every word.
        let order = match mirrored > 0 && parts.len() == 1 {
            true => Vec::from_iter(left.chain(right.rev()).chain(pairs)),
            false => Vec::from_iter(left.chain(pairs).chain(right)),
        };
        let allowing_at = |&place: &usize| {
            let allowing =
                |&(symbol, _): &(Symbol, f64)| set(&|n| symbol.fits(&patterns[n], place));
            symbols.iter().map(allowing).collect()
        };
        let last_step = |pattern: &Pattern| {
            order.iter().rposition(|&place| pattern.bits.digit(place).0 != 0).unwrap_or(0)
        };
        let last_steps = Vec::from_iter(patterns.iter().map(last_step));
        Self {
            allowing: order.iter().map(allowing_at).collect(),
            complete: (0..40).map(|step| set(&|number| last_steps[number] <= step)).collect(),
            zero_bytes: conditions.zero_bytes,
            order,
            symbols,
            groups,
            score,
            mirrored,
        }
    }

    /// The chance of a match with each number of points. Each range is followed by itself until its
    /// ends exclude nothing more; from there on the states of all ranges are carried together.
    fn run(&self, parts: &[(HashRange, Bits)]) -> Result<Vec<f64>> {
        let alive = self.groups.into_iter().fold(PatternSet::ZERO, |all, group| all | group);
        let start = PrefixState { alive, is_at_end: [true; 2], ..PrefixState::default() };
        let mut free = vec![Layer::new(); 41];
        for (range, case) in parts {
            let (part, mut bound) =
                (CasedRange::new(range, *case), Layer::from([(start, vec![1.0])]));
            for step in 0..40 {
                let mut next = Layer::new();
                self.advance(&bound, step, Some(&part), &mut free[step + 1], &mut next)?;
                bound = next;
                if bound.is_empty() {
                    break;
                }
            }
        }
        for step in 0..40 {
            let layer = std::mem::take(&mut free[step]);
            self.advance(&layer, step, None, &mut free[step + 1], &mut Layer::new())?;
        }
        let mut total = Vec::new();
        for (_, chances) in free[40].iter().filter(|(state, _)| state.is_met == [true; GROUPS]) {
            add(&mut total, chances, 0, 1.0);
        }
        Ok(total)
    }

    /// Draws one digit. States go to `bound` while they are at an end of the part, else to `free`.
    fn advance(
        &self,
        layer: &Layer,
        step: usize,
        part: Option<&CasedRange>,
        free: &mut Layer,
        bound: &mut Layer,
    ) -> Result<()> {
        let place = self.order[step];
        let mut symbols = Vec::from_iter(self.symbols.iter().copied().enumerate());
        if part.is_none() && self.score.is_none() && self.zero_bytes == 0 {
            // Only the patterns tell symbols apart, so those that they treat alike go as one.
            let allowing = &self.allowing[step];
            symbols.sort_by_key(|&(number, _)| allowing[number]);
            symbols.dedup_by(|(next, (_, more)), (kept, (_, chance))| {
                let is_alike = allowing[*next] == allowing[*kept];
                *chance += if is_alike { *more } else { 0.0 };
                is_alike
            });
        }
        for (state, chances) in layer {
            for &(number, (symbol, chance)) in &symbols {
                let within = part.map_or(Some(([false; 2], 1.0)), |part| {
                    part.step(state.is_at_end, place, symbol)
                });
                let Some((is_at_end, share)) = within else { continue };
                let Some((next, points)) = self.step(*state, step, number) else { continue };
                let to = if is_at_end == [false; 2] { &mut *free } else { &mut *bound };
                let sum = to.entry(PrefixState { is_at_end, ..next }).or_default();
                add(sum, chances, points, chance * share);
            }
            if free.len() + bound.len() > MOST_STATES {
                return Err(Error::bad_input(
                    "the goal's alternatives overlap in too many ways; split it into several searches",
                ));
            }
        }
        Ok(())
    }

    /// The state after the symbol with this number and the points that it adds, unless the goal can
    /// no longer be met.
    fn step(
        &self,
        mut state: PrefixState,
        step: usize,
        number: usize,
    ) -> Option<(PrefixState, usize)> {
        let (place, digit) = (self.order[step], self.symbols[number].0.digit);
        state.alive &= self.allowing[step][number];
        if !state.is_met[ZERO_BYTES_GROUP] {
            let byte = 1 << (place / 2);
            if self.order[..step].contains(&(place ^ 1)) {
                state.zero_bytes += u32::from(digit == 0 && state.nonzero_halves & byte == 0);
                state.nonzero_halves &= !byte;
            } else if digit != 0 {
                state.nonzero_halves |= byte;
            }
            state.is_met[ZERO_BYTES_GROUP] = state.zero_bytes >= self.zero_bytes;
        }
        for (group, &members) in self.groups.iter().enumerate() {
            state.is_met[group] |= !(state.alive & members & self.complete[step]).is_zero();
            if state.is_met[group] {
                state.alive &= !members;
            } else if group != ZERO_BYTES_GROUP && (state.alive & members).is_zero() {
                return None;
            }
        }
        if state.is_met[ZERO_BYTES_GROUP] {
            (state.zero_bytes, state.nonzero_halves) = (0, 0);
        }
        let Some(score) = self.score else { return Some((state, 0)) };
        let (score, points) = score.step(state.score, place, digit, self.mirrored)?;
        Some((PrefixState { score, ..state }, points))
    }
}

impl CasedRange {
    fn new(range: &HashRange, case: Bits) -> Self {
        let (first, last) = (*range.start(), *range.end());
        Self {
            ends: [first, last].map(|end| Address::from_number(end).digits()),
            lengths: [first.trailing_zeros(), last.trailing_ones()].map(|bits| 40 - bits / 4),
            case: Pattern { bits: Bits::default(), case },
        }
    }

    /// The ends that the digits are still at after a symbol, and the share of such addresses that
    /// lies in the range; `None` if none does.
    fn step(
        &self,
        was_at_end: [bool; 2],
        place: usize,
        symbol: Symbol,
    ) -> Option<([bool; 2], f64)> {
        if place >= RANGE_DIGITS {
            return Some((was_at_end, 1.0));
        }
        let [first, last] = [self.ends[0][place], self.ends[1][place]];
        let is_outside =
            was_at_end[0] && symbol.digit < first || was_at_end[1] && symbol.digit > last;
        if is_outside || !symbol.fits(&self.case, place) {
            return None;
        }
        let is_at_end = [0, 1].map(|end| {
            was_at_end[end]
                && symbol.digit == self.ends[end][place]
                && place + 1 < self.lengths[end]
        });
        if place + 1 < RANGE_DIGITS {
            return Some((is_at_end, 1.0));
        }
        let rest = |end: usize, unbounded| {
            let digits = self.ends[end][RANGE_DIGITS..].iter();
            let digits = digits.map(|&digit| if is_at_end[end] { digit } else { unbounded });
            digits.fold(0, |rest, digit| rest << 4 | u128::from(digit))
        };
        let count = (rest(1, 15) - rest(0, 0) + 1) as f64;
        Some(([false; 2], count / 16f64.powi(40 - RANGE_DIGITS as i32)))
    }
}

impl Symbol {
    fn all(is_cased: bool) -> Vec<(Self, f64)> {
        let symbols = |digit| {
            let cases: &[_] = if is_cased && digit > 9 { &[false, true] } else { &[false] };
            let chance = 1.0 / (16 * cases.len()) as f64;
            cases.iter().map(move |&is_upper| (Self { digit, is_upper }, chance))
        };
        (0..16).flat_map(symbols).collect()
    }

    fn fits(self, pattern: &Pattern, place: usize) -> bool {
        let ((mask, value), (is_fixed, case)) =
            (pattern.bits.digit(place), pattern.case.digit(place));
        self.digit & mask == value && (is_fixed == 0 || self.is_upper == (case != 0))
    }
}

/// Adds `chances` times `factor` to `sum`, each at `points` more.
fn add(sum: &mut Vec<f64>, chances: &[f64], points: usize, factor: f64) {
    sum.resize(sum.len().max(points + chances.len()), 0.0);
    sum[points..].iter_mut().zip(chances).for_each(|(sum, chance)| *sum += chance * factor);
}
