//! `quern factor`.

use std::ops::RangeInclusive;

use clap::Parser;
use serde_json::{Value, json};

use super::gimps::{self, Assignment, GimpsFlags};
use super::job::{FactorJob, NAME};
use super::layout::LayoutChoice;
use super::number::Number;
use crate::Result;
use crate::config::Settings;
use crate::registry::Registry;
use crate::scheduler::Job;
use crate::session::Task;

/// Find the prime factors of a Mersenne number between 2^FROM and 2^TO
#[derive(Debug, Parser)]
#[command(name = NAME, after_help = "Example:\n  quern factor 66362159 50 58")]
pub struct FactorFlags {
    /// The prime exponent P of 2^P - 1, from 3 to 2^40
    #[arg(value_name = "P", required_unless_present = "worktodo", value_parser = parse_exponent)]
    #[arg(conflicts_with = "worktodo")]
    exponent: Option<u64>,

    /// The range starts at 2^FROM
    #[arg(required_unless_present = "worktodo")]
    from: Option<u32>,

    /// The range ends at 2^TO, at most 2^96
    #[arg(required_unless_present = "worktodo")]
    to: Option<u32>,

    /// Try only the candidates 2kP + 1 with these k, and record nothing
    #[arg(long, value_name = "FIRST..LAST", value_parser = parse_k_range)]
    #[arg(conflicts_with = "worktodo")]
    k: Option<RangeInclusive<u64>>,

    #[command(flatten)]
    flags: GimpsFlags,
}

/// An `M` may stand before it, as in a work file and in quern's own output.
fn parse_exponent(text: &str) -> Result<u64, &'static str> {
    let digits = text.strip_prefix(['M', 'm']).unwrap_or(text);
    digits.parse().or(Err("give a prime from 3 to 2^40 in plain digits, such as 66362159"))
}

fn parse_k_range(text: &str) -> Result<RangeInclusive<u64>, String> {
    let ends = text
        .split_once("..")
        .and_then(|(first, last)| Some(first.trim().parse().ok()?..=last.trim().parse().ok()?));
    let range = ends.ok_or("give two numbers below 2^64, such as 1000..2000")?;
    if range.is_empty() { Err("FIRST is above LAST".into()) } else { Ok(range) }
}

impl FactorFlags {
    /// The exponent and levels, or `None` for a work file.
    fn range(&self) -> Option<(u64, u32, u32)> {
        Some((self.exponent?, self.from?, self.to?))
    }

    /// What makes a batch's job with these `keys` the same as a finished one. A work file has none.
    pub fn batch_inputs(&self, keys: &Value) -> Option<Value> {
        let fixing = ["wagstaff", "k", "stages", "stop-after-factor", "ini", "like"];
        let mut fixing = Vec::from(fixing.map(|key| keys[key].clone()));
        // Another layout makes a job a double check. Without the key, stored ids stay as they are.
        let layout = self.flags.layout.filter(|&layout| layout != LayoutChoice::Auto);
        fixing.extend(layout.map(|layout| json!(layout == LayoutChoice::Lattice)));
        self.range().map(|range| json!([range, fixing]))
    }

    /// Checks the range or the work file, and returns the work on it.
    pub fn plan(self, settings: &Settings) -> Result<Task> {
        if self.k.is_some() && self.flags.layout == Some(LayoutChoice::Lattice) {
            log::warn!("--k lists its candidates by k, so the layout is linear");
        }
        let range = self.range().map(|(exponent, from, to)| Assignment::new(exponent, from, to));
        let mut config = self.flags.checked_config(range, settings)?;
        config.k_range = self.k;
        if let Some(Assignment { exponent, from, to, .. }) = config.range {
            let number = Number::new(exponent, config.wagstaff);
            let number = number.map_err(|refusal| refusal.about("exponent"))?;
            let job = FactorJob::within(number, from, to, config.k_range.clone())?;
            if job.units() > 0 {
                Registry { variants: job.variants(), settings }.check_settings(job.level())?;
            }
        }
        Ok(gimps::plan(config))
    }
}
