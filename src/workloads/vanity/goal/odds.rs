//! The exact chance that a random address meets a goal.

use super::score::{UNISWAP_END, uniswap_start};
use super::{Bits, Look, Pattern, Score};

/// For independent trials with these chances, the chance of each number of successes.
fn successes(chances: impl IntoIterator<Item = f64>) -> Vec<f64> {
    chances.into_iter().fold(vec![1.0], |before, chance| {
        let at = |count: usize| before.get(count).copied().unwrap_or(0.0);
        (0..=before.len())
            .map(|n| at(n) * (1.0 - chance) + at(n.wrapping_sub(1)) * chance)
            .collect()
    })
}

fn alike(trials: usize, chance: f64) -> Vec<f64> {
    successes(std::iter::repeat_n(chance, trials))
}

fn at_least(chances: &[f64], count: u32) -> f64 {
    chances.iter().skip(count as usize).sum()
}

fn halved(times: usize) -> f64 {
    0.5f64.powi(times as i32)
}

impl Score {
    /// The chance of this score or more.
    pub fn chance(self, score: u32) -> f64 {
        let in_range = |least: u8, greatest: u8| (least..=greatest).len() as f64 / 16.0;
        let run = |most: u32, chance: f64| {
            if score <= most { chance.powi(score as i32) } else { 0.0 }
        };
        match self {
            Self::Digits(least, greatest) => at_least(&alike(40, in_range(least, greatest)), score),
            Self::LeadingDigits(least, greatest) => run(40, in_range(least, greatest)),
            Self::Matching(bits) => {
                let fixed = bits.mask().0.into_iter().filter(|&mask| mask != 0);
                at_least(&successes(fixed.map(|mask| halved(mask.count_ones() as usize))), score)
            }
            Self::ZeroBytes => at_least(&alike(20, halved(8)), score),
            Self::LeadingZeroBytes => run(20, halved(8)),
            Self::Mirror | Self::LeadingDoubles => run(20, halved(4)),
            Self::UniswapV4 if score == 0 => 1.0,
            Self::UniswapV4 => uniswap_chance(score as usize),
        }
    }
}

/// Sums over the leading zeros, the run of fours, and the fours in the last four places.
fn uniswap_chance(score: usize) -> f64 {
    let fours: Vec<_> = (0..40).map(|places| alike(places, halved(4))).collect();
    let mut chance = 0.0;
    for (zeros, run) in (0..40).flat_map(|zeros| (1..=40 - zeros).map(move |run| (zeros, run))) {
        let (start, points) = (halved(4 * (zeros + run)), uniswap_start(zeros, run) + run);
        // The digit that ends the run is no four; those after it are free.
        let Some(free) = 39usize.checked_sub(zeros + run) else {
            chance +=
                if points + UNISWAP_END * usize::from(run >= 4) >= score { start } else { 0.0 };
            continue;
        };
        let last = free.min(4);
        for (count, ending) in fours[last].iter().enumerate() {
            let missing =
                score.saturating_sub(points + count + UNISWAP_END * usize::from(count == 4));
            chance += start * 15.0 / 16.0 * ending * at_least(&fours[free - last], missing as u32);
        }
    }
    chance
}

impl Look {
    /// The chance of a match.
    pub fn chance(&self) -> f64 {
        self.chance_of_any(Pattern::default(), &self.patterns)
    }

    /// Whether any address has it. Unlike [`Look::chance`], this is quick for many patterns.
    pub fn is_possible(&self) -> bool {
        self.patterns.iter().any(|pattern| self.chance_of(pattern.bits) > 0.0)
    }

    /// The chance of `given` and at least one of `patterns`, by inclusion and exclusion.
    fn chance_of_any(&self, given: Pattern, patterns: &[Pattern]) -> f64 {
        let is_last_match = |(place, &pattern): (usize, &Pattern)| match given.and(pattern) {
            Some(both) => {
                self.chance_of(both.bits) * halved(both.case.count())
                    - self.chance_of_any(both, &patterns[place + 1..])
            }
            None => 0.0,
        };
        patterns.iter().enumerate().map(is_last_match).sum()
    }

    /// The chance of these bits together with enough zero bytes.
    fn chance_of(&self, bits: Bits) -> f64 {
        let with_total = |bits: Bits| {
            let bytes = bits.mask().0.into_iter().zip(bits.value().0);
            let zero =
                bytes.map(
                    |(mask, value)| {
                        if value == 0 { halved(mask.count_zeros() as usize) } else { 0.0 }
                    },
                );
            halved(bits.count())
                * if self.zero_bytes == 0 {
                    1.0
                } else {
                    at_least(&successes(zero), self.zero_bytes)
                }
        };
        let leading =
            self.or_leading.and_then(|count| bits.and(Score::LeadingZeroBytes.required(count)));
        with_total(bits) + leading.map_or(0.0, |both| halved(both.count()) - with_total(both))
    }
}
