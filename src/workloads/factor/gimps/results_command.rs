//! `quern results`: totals, and the lines that are still to be sent.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Parser, ValueEnum};
use serde_json::json;

use super::ckp::letter;
use super::config::GimpsConfig;
use super::flags::GimpsFlags;
use super::history::{self, SENT_FILE};
use super::result::{counted, ghz_days};
use crate::config::Settings;
use crate::session::{Session, Task, dir_of_run};
use crate::store::files::{self, LockFile};
use crate::workloads::factor::job::{GREATEST_LEVEL, credit};
use crate::{Context, Result};

/// The lines that `--unsent` printed last, until they are marked. A run may add results while the
/// user uploads, and those must not be marked with them.
const PRINTED_FILE: &str = ".results-printed";

/// PrimeNet takes the exponents below this, and mersenne.ca the others.
const PRIMENET_LIMIT: u64 = 1_000_000_000;

/// Show a GIMPS folder's totals and factors, or the results that are still to be sent
#[derive(Debug, Parser)]
#[command(name = "results", group = ArgGroup::new("sending").multiple(true))]
#[command(
    after_help = "Examples:\n  quern results\n  quern results --unsent > upload.txt\n  quern results --mark-sent"
)]
pub struct ResultsFlags {
    /// Print only the lines that are not yet sent, to this server or to either
    #[arg(long, value_name = "SERVER", group = "sending")]
    unsent: Option<Option<Server>>,

    /// Record as sent the lines that --unsent printed last, or else all
    #[arg(long, group = "sending")]
    mark_sent: bool,

    /// Show the results for Wagstaff numbers, which no server takes
    #[arg(long, conflicts_with = "sending")]
    wagstaff: bool,

    /// The INI file that names the results file [default: mfaktc.ini or mfakto.ini in --dir]
    #[arg(long, value_name = "FILE")]
    ini: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Server {
    /// mersenne.org, for exponents below 10^9
    #[value(alias = "mersenne.org")]
    Primenet,
    /// For exponents from 10^9
    #[value(name = "mersenne.ca", alias = "mersenne-ca")]
    MersenneCa,
}

impl Server {
    fn of(exponent: u64) -> Self {
        if exponent < PRIMENET_LIMIT { Self::Primenet } else { Self::MersenneCa }
    }
}

impl ResultsFlags {
    /// Reads the folder's settings, and returns the command's work.
    pub fn plan(self, settings: &Settings) -> Result<Task> {
        let (dir, mut flags) = (dir_of_run(settings)?, GimpsFlags::default());
        (flags.ini, flags.wagstaff) = (self.ini.clone(), self.wagstaff);
        dir.read_dir().refuse(format_args!("cannot read {}", dir.display()))?;
        let config = flags.config(None, &dir)?;
        Ok(Box::new(move |session| match self.unsent.is_some() || self.mark_sent {
            true => self.send(&dir, &GimpsConfig { wagstaff: false, ..config }, session),
            false => show_totals(&dir, &config, session),
        }))
    }

    fn send(&self, dir: &Path, config: &GimpsConfig, session: &Session) -> Result<()> {
        let (results_file, printed_file) = (dir.join(&config.results_file), dir.join(PRINTED_FILE));
        // Two commands at once must not both mark a line.
        let lock = || LockFile::acquire(&results_file, &|| session.stop.is_requested());
        let _lock = self.mark_sent.then(lock).transpose()?;
        let mut printed = None;
        if printed_file.exists() {
            let lines = printed.insert(HashSet::new());
            files::for_each_line(&printed_file, |line| lines.extend([line.to_owned()]))?;
        }
        let (mut chosen, mut left) = (Vec::new(), 0);
        history::for_each_result(dir, config, |result, line, is_sent| {
            let is_chosen = match self.unsent {
                Some(server) => server.is_none_or(|it| it == Server::of(result.exponent)),
                None => printed.as_ref().is_none_or(|printed| printed.contains(line)),
            };
            chosen.extend((!is_sent && is_chosen).then(|| line.to_owned()));
            left += usize::from(!is_sent && !is_chosen);
        })?;
        if self.unsent.is_some() {
            let text: String = chosen.iter().flat_map(|line| [line, "\n"]).collect();
            session.console.raw_output(&text)?;
            if !self.mark_sent {
                return files::replace(&printed_file, text.as_bytes());
            }
        }
        if !chosen.is_empty() {
            files::append_lines(&dir.join(SENT_FILE), &chosen)?;
        }
        log::info!("marked {} as sent; {left} unsent", counted(chosen.len(), "result"));
        files::remove(&printed_file)
    }
}

fn show_totals(dir: &Path, config: &GimpsConfig, session: &Session) -> Result<()> {
    // For each day in UTC: its results, their factors, and their credit.
    let mut days = BTreeMap::<String, (usize, usize, f64)>::new();
    let (mut factors, mut seen, mut unsent) = (Vec::new(), HashSet::new(), [0, 0]);
    history::for_each_result(dir, config, |result, _, is_sent| {
        let date: String = result.timestamp.chars().take("2027-01-02".len()).collect();
        let day = days.entry(date.clone()).or_default();
        day.0 += 1;
        // What a server gives for a partial range is not known.
        if result.rangecomplete && result.bitlo < result.bithi && result.bithi <= GREATEST_LEVEL {
            day.2 += credit(result.exponent, result.bitlo.max(1), result.bithi);
        }
        for factor in result.factors.into_iter().filter(|factor| seen.insert(factor.clone())) {
            day.1 += 1;
            factors.push((date.clone(), result.exponent, factor));
        }
        unsent[Server::of(result.exponent) as usize] += usize::from(!is_sent && !config.wagstaff);
    })?;
    factors.sort();
    let results: usize = days.values().map(|day| day.0).sum();
    let total = days.values().fold(0.0, |total, day| total + day.2);
    let summary = |results, factors, credit| {
        let (results, factors) = (counted(results, "result"), counted(factors, "factor"));
        format!("{results}, {factors}, {}", ghz_days(credit))
    };
    let file = dir.join(config.results_file(config.wagstaff));
    let mut lines = vec![format!("{}: {}", file.display(), summary(results, factors.len(), total))];
    if let [primenet, mersenne_ca] = unsent
        && !config.wagstaff
    {
        lines.push(format!("unsent: {primenet} for PrimeNet, {mersenne_ca} for mersenne.ca"));
    }
    lines.extend(days.iter().map(|(date, it)| format!("{date}  {}", summary(it.0, it.1, it.2))));
    let letter = letter(config.wagstaff);
    lines.extend(
        factors.iter().map(|(date, p, q)| format!("{date}  {letter}{p} has a factor: {q}")),
    );
    let day = |(date, (results, factors, credit)): (&String, &(_, _, _))| json!({ "date": date, "results": results, "factors": factors, "ghz_days": credit });
    let factor = |(date, p, q): &(_, _, _)| json!({ "date": date, "exponent": p, "factor": q });
    let object = json!({
        "results": results,
        "ghz_days": total,
        "unsent": { "primenet": unsent[0], "mersenne.ca": unsent[1] },
        "days": Vec::from_iter(days.iter().map(day)),
        "factors": Vec::from_iter(factors.iter().map(factor)),
    });
    session.console.result(&lines.join("\n"), &object)
}
