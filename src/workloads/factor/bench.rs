//! The jobs that `quern bench` and `quern tune` time.

use std::sync::Arc;

use super::job::FactorJob;
use super::number::Number;
use crate::scheduler::Job;
use crate::{Error, Result};

/// Exponent and level: GIMPS's wavefront, a number of 100 million digits, and short classes.
const TYPICAL: [(u64, u32); 3] = [(140_000_041, 77), (332_200_007, 81), (3_321_928_013, 74)];

fn job(exponent: u64, wagstaff: bool, from: u32, to: u32) -> Result<Arc<dyn Job>> {
    Ok(Arc::new(FactorJob::new(Number::new(exponent, wagstaff)?, from, to)?))
}

pub fn typical_jobs() -> Vec<Arc<dyn Job>> {
    TYPICAL
        .map(|(exponent, to)| job(exponent, false, to - 1, to).expect("the typical jobs are sound"))
        .into()
}

/// `P LEVEL` or `P FROM TO`, where a W before P asks for the Wagstaff number.
pub fn named_job(words: &[String]) -> Result<Arc<dyn Job>> {
    let usage =
        || Error::bad_input("give an exponent and a bit level, such as 138993419 75, or P FROM TO");
    let (number, levels) = words.split_first().ok_or_else(usage)?;
    let exponent = number.trim_start_matches(['M', 'W']).parse().map_err(|_| usage())?;
    let levels: Vec<u32> =
        levels.iter().map(|level| level.parse().map_err(|_| usage())).collect::<Result<_>>()?;
    match levels[..] {
        [to] => job(exponent, number.starts_with('W'), to.saturating_sub(1), to),
        [from, to] => job(exponent, number.starts_with('W'), from, to),
        _ => Err(usage()),
    }
}
