//! `quern factor`.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Parser;
use serde_json::json;

use super::gimps::{RuleFlags, Runner, Source, StageResult};
use super::job::{FactorJob, NAME, Sieve};
use super::number::Number;
use crate::Result;
use crate::config::Settings;
use crate::registry::Registry;
use crate::scheduler::Job;
use crate::session::{Flow, Outcome, SearchOptions, Session, Shown, Update};
use crate::store::{Append, Commit};
use crate::workloads::Task;

/// Find the prime factors of a Mersenne number between 2^FROM and 2^TO
#[derive(Debug, Parser)]
#[command(name = NAME, after_help = "Example:\n  quern factor 66362159 50 58")]
pub struct Arguments {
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
    #[arg(long, value_name = "FIRST..LAST", value_parser = parse_window)]
    #[arg(conflicts_with = "worktodo")]
    k: Option<RangeInclusive<u64>>,

    #[command(flatten)]
    work: WorkFlags,
}

/// The flags that a work file takes, here and under `quern run`.
#[derive(Debug, Parser)]
#[command(name = NAME, about = None, long_about = None)]
pub struct WorkFlags {
    /// Work through this GIMPS work file in --dir [default: worktodo.txt]
    #[arg(long, value_name = "FILE")]
    worktodo: Option<Option<PathBuf>>,

    /// Factor the Wagstaff number (2^P + 1)/3
    #[arg(long)]
    wagstaff: bool,

    /// Where an OpenCL device's candidates are sieved
    #[arg(long, value_name = "WHERE", default_value = "device")]
    sieve: Sieve,

    #[command(flatten)]
    rules: RuleFlags,
}

impl WorkFlags {
    /// Checks `file`, or else the work file that the flags name, and returns the work on it.
    pub fn plan(self, file: Option<&Path>, settings: &Settings) -> Result<Task> {
        let file = file.map(Into::into).or(self.worktodo.clone().flatten());
        self.plan_source(Source::WorkFile(file), settings)
    }

    fn plan_source(self, source: Source, settings: &Settings) -> Result<Task> {
        let runner = Runner::new(source, &self.rules, self.wagstaff, self.sieve, settings)?;
        Ok(Box::new(move |session| runner.run(session)))
    }
}

/// An `M` may stand before it, as in a work file and in quern's own output.
fn parse_exponent(text: &str) -> Result<u64, &'static str> {
    let digits = text.strip_prefix(['M', 'm']).unwrap_or(text);
    digits.parse().or(Err("give a prime from 3 to 2^40 in plain digits, such as 66362159"))
}

fn parse_window(text: &str) -> Result<RangeInclusive<u64>, String> {
    let ends = text
        .split_once("..")
        .and_then(|(first, last)| Some(first.trim().parse().ok()?..=last.trim().parse().ok()?));
    let window = ends.ok_or("give two numbers below 2^64, such as 1000..2000")?;
    if window.is_empty() { Err("FIRST is above LAST".into()) } else { Ok(window) }
}

impl Arguments {
    /// The exponent and levels, or `None` for a work file.
    pub fn range(&self) -> Option<(u64, u32, u32)> {
        Some((self.exponent?, self.from?, self.to?))
    }

    /// The search of the whole range, if `--kernel` can do it; `None` for a work file.
    fn job(&self, settings: &Settings) -> Result<Option<Arc<FactorJob>>> {
        let Some((exponent, from, to)) = self.range() else {
            return Ok(None);
        };
        let job = FactorJob::within(
            Number::new(exponent, self.work.wagstaff)
                .map_err(|refusal| refusal.about("exponent"))?,
            from,
            to,
            self.k.clone(),
        )?;
        if job.units() > 0 {
            Registry { variants: job.variants(), settings }.check_settings(job.level())?;
        }
        Ok(Some(Arc::new(job.with_sieve(self.work.sieve))))
    }

    /// Checks the range or the work file, and returns the search of it.
    pub fn plan(self, settings: &Settings) -> Result<Task> {
        let Some(job) = self.job(settings)? else {
            return self.work.plan(None, settings);
        };
        if self.k.is_none() && self.work.rules.are_given() {
            let (from, to) = job.bits();
            let source = Source::Range(job.number().exponent(), from, to);
            return self.work.plan_source(source, settings);
        }
        Ok(Box::new(move |session| {
            let is_whole = job.k_range().is_none();
            let key = (&*job as &dyn Job).key(session.settings.shard);
            if is_whole && session.replay(&key.file_stem())? {
                return Ok(());
            }
            let options = SearchOptions { checkpoint: is_whole, ..SearchOptions::default() };
            let outcome = session.start(job.clone(), options)?.finish(|update| {
                if let Update::Hits(hits) = update {
                    hits.iter().for_each(|&hit| announce(job.number(), job.q(hit)));
                }
                Ok(Flow::Continue)
            })?;
            outcome.map_or(Ok(()), |outcome| conclude(&outcome, session))
        }))
    }
}

/// Tells of a factor at once, as its result may be hours away.
pub fn announce(number: Number, factor: u128) {
    log::info!("found the factor {factor} of {number}");
}

/// Prints a finished search. A whole range is also recorded as a GIMPS result.
pub fn conclude(outcome: &Outcome, session: &Session) -> Result<()> {
    let job: &FactorJob = outcome.job.expect();
    let (number, factors) = (job.number(), job.factors(&outcome.progress));
    let decimals: Vec<_> = factors.iter().map(u128::to_string).collect();
    let text = match decimals.as_slice() {
        [] => format!("{}: no factor", outcome.title()),
        [factor] => format!("{}: factor {factor}", outcome.title()),
        many => format!("{}: factors {}", outcome.title(), many.join(" ")),
    };
    if outcome.shard.is_some() || job.k_range().is_some() {
        let mut object = json!({ "exponent": number.exponent(), "factors": decimals });
        outcome.shard.into_iter().for_each(|shard| object["shard"] = json!(shard.to_string()));
        return session.console.result(&text, &object);
    }
    let (from, to) = job.bits();
    let result = StageResult {
        factors,
        kernel: job.kernel_names(&outcome.progress),
        ..StageResult::new(number.is_wagstaff(), number.exponent(), from, to)
    };
    let append = Append {
        file: StageResult::file_name(result.wagstaff).into(),
        lines: vec![result.json_line()],
        is_shared: true,
        identity: &["/exponent", "/bitlo", "/bithi", "/rangecomplete", "/factors", "/program/name"],
    };
    let commit = Commit {
        appends: vec![append],
        removals: Vec::from_iter(outcome.checkpoint.clone()),
        ends_job: true,
        ..Commit::new(Shown { text, json: result.json() })
    };
    session.record(&outcome.job.key(None).file_stem(), commit)
}
