//! The jobs that `quern bench` and `quern tune` time.

use std::sync::Arc;

use clap::ValueEnum;

use super::job::FactorJob;
use super::layout::LayoutChoice;
use super::number::Number;
use crate::scheduler::Job;
use crate::{Error, Result};

/// Exponent and level: GIMPS's wavefront and a number of 100 million digits, both on lattices, and
/// short classes in the linear layout.
const TYPICAL: [(u64, u32); 3] = [(140_000_041, 77), (332_200_007, 81), (3_321_928_013, 74)];

fn job(
    exponent: u64,
    wagstaff: bool,
    (from, to): (u32, u32),
    layout: LayoutChoice,
) -> Result<Arc<dyn Job>> {
    Ok(Arc::new(FactorJob::new(Number::new(exponent, wagstaff)?, from, to)?.with_layout(layout)))
}

pub fn typical_jobs() -> Vec<Arc<dyn Job>> {
    let job = |(exponent, to)| job(exponent, false, (to - 1, to), LayoutChoice::Auto);
    TYPICAL.map(|it| job(it).expect("the typical jobs are sound")).into()
}

/// `P LEVEL` or `P FROM TO`, and then perhaps a layout. A W before P asks for the Wagstaff number.
pub fn named_job(words: &[String]) -> Result<Arc<dyn Job>> {
    let usage = || {
        Error::bad_input(
            "give an exponent and a bit level, such as 138993419 75, or P FROM TO; \
             linear or lattice may follow",
        )
    };
    let layout = words.last().and_then(|word| LayoutChoice::from_str(word, true).ok());
    let words = &words[..words.len() - usize::from(layout.is_some())];
    let (number, levels) = words.split_first().ok_or_else(usage)?;
    let exponent = number.trim_start_matches(['M', 'W']).parse().map_err(|_| usage())?;
    let levels: Vec<u32> =
        levels.iter().map(|level| level.parse().map_err(|_| usage())).collect::<Result<_>>()?;
    let bits = match levels[..] {
        [to] => (to.saturating_sub(1), to),
        [from, to] => (from, to),
        _ => return Err(usage()),
    };
    job(exponent, number.starts_with('W'), bits, layout.unwrap_or_default())
}
