//! What AutoPrimeNet needs to know, and what the user needs to know of it.
//!
//! It learns the progress and the speed from a `.ckp` file of the work file's first line, and
//! fetches work by that speed. It takes the file's levels for the whole line's, and the time
//! divided by the share of classes for the whole line's time. A true checkpoint can seldom say
//! that: it covers one stage, a lattice finishes no class, and a short stage leaves none. So quern
//! writes progress reports in that format. Their version and a wrong checksum keep the peers from
//! resuming from them; AutoPrimeNet checks neither.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::assignment::Assignment;
use super::ckp::PROGRESS_VERSION;
use super::ckp_files;
use super::config::GimpsConfig;
use super::history::{self, SENT_FILE};
use super::result::{PROGRAM, TIME_PATTERN, counted, utc};
use super::stage::{Stage, stages};
use crate::Result;
use crate::meter::Meter;
use crate::store::files;
use crate::workloads::factor::job::credit;
use crate::workloads::factor::layout::{CLASSES, SECTIONS};

const SETTINGS_FILE: &str = "prime.ini";
/// It sends results within five minutes, or hourly if it does not watch the folder.
const SENDING_TIME: Duration = Duration::from_secs(3 * 3600);

/// A line is reported on this many times, within the bounds below.
const REPORTS_PER_LINE: f64 = 500.0;
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(300);
/// A report's time is in whole milliseconds, so it claims enough classes to reach this many.
const LEAST_MILLISECONDS: f64 = 30.0;
/// It may send results between reading the work file and a report. So a finished line's report
/// stays for this long, unless there are more files than this.
const LINGER: Duration = Duration::from_secs(20);
const MOST_FILES: usize = 100;

fn works_in(dir: &Path) -> bool {
    [SETTINGS_FILE, SENT_FILE].iter().any(|name| dir.join(name).exists())
}

/// Measures the speed, and keeps the progress reports of a work file's first line.
pub struct ProgressReports<'a> {
    dir: &'a Path,
    config: &'a GimpsConfig,
    is_wanted: bool,
    /// Measures [`Stage::cost`] per second.
    meter: Meter,
    finished_cost: f64,
    began: Instant,
    next_report: Instant,
    /// The line of the last report.
    line: Option<Assignment>,
    /// The reports on disk, oldest first, with the time of their last writing.
    files: VecDeque<(PathBuf, Instant)>,
}

impl<'a> ProgressReports<'a> {
    /// Adopts the reports that an earlier run left. If not `is_wanted`, it only measures.
    pub fn new(dir: &'a Path, config: &'a GimpsConfig, is_wanted: bool) -> Self {
        let is_wanted = is_wanted && !config.wagstaff && (config.checkpoints || works_in(dir));
        let (now, entries) = (Instant::now(), is_wanted.then(|| dir.read_dir().ok()).flatten());
        let paths = entries.into_iter().flatten().flatten().map(|entry| entry.path());
        let left = paths.filter(|it| it.extension() == Some("ckp".as_ref()) && is_report(it));
        Self {
            dir,
            config,
            is_wanted,
            // A running stage is observed five times a second, so this is about a minute.
            meter: Meter::over(300),
            finished_cost: 0.0,
            began: now,
            next_report: now,
            line: None,
            files: left.map(|path| (path, now)).collect(),
        }
    }

    /// Notes how many candidates of a stage this run has tried, and whether that is all.
    pub fn measure(&mut self, stage: &Stage, tried: f64, is_finished: bool) {
        let layout = stage.job.layout();
        let total = self.finished_cost + tried * layout.ks_per_candidate() * layout.relative_cost();
        // Until a stage's first answer, the device may be building a kernel.
        if tried > 0.0 {
            self.meter.observe(total)
        } else {
            self.pause()
        }
        if is_finished {
            self.finished_cost = total;
        }
    }

    /// Leaves the time until the next measurement out of the speed.
    pub fn pause(&mut self) {
        self.meter.pause();
    }

    /// How many milliseconds a [`Stage::cost`] takes, once the speed is known.
    pub fn milliseconds(&self, cost: f64) -> Option<f64> {
        Some(1000.0 * cost / self.meter.rate()).filter(|time| time.is_finite())
    }

    /// Whether the running line should be reported on again.
    pub fn is_due(&self) -> bool {
        self.is_wanted && self.meter.rate() > 0.0 && Instant::now() >= self.next_report
    }

    /// Reports on a line that has become the first, so that a speed is there however short it is.
    pub fn report_if_new(&mut self, line: &Assignment) {
        if self.is_wanted && self.line.as_ref() != Some(line) {
            self.report(line, None);
            // The line may have progress from an earlier run.
            self.next_report = Instant::now() + SHORTEST_INTERVAL;
        }
    }

    /// Reports on a line. If it is running, its stage comes with the fraction that is done.
    pub fn report(&mut self, line: &Assignment, running: Option<(&Stage, f64)>) {
        // The work loses nothing by a missing report, and a failing disk shows elsewhere.
        if self.is_wanted
            && let Err(error) = self.write(line, running)
        {
            log::debug!("no progress report for AutoPrimeNet: {error}");
        }
    }

    fn write(&mut self, line: &Assignment, running: Option<(&Stage, f64)>) -> Result<()> {
        let stages = stages(line.clone(), self.config).map(|it| Stage::new(it, self.config));
        let stages = stages.collect::<Result<Vec<_>>>()?;
        let Assignment { exponent, from, to, .. } = *line;
        let (first, fraction) = running.unwrap_or((&stages[0], 0.0));
        let fraction = fraction.min(0.999);
        let share = fraction * first.job.credit() / credit(exponent, from.max(1), to);
        let cost_left =
            stages[1..].iter().map(Stage::cost).sum::<f64>() + (1.0 - fraction) * first.cost();
        let Some(whole_time) = self.milliseconds(cost_left / (1.0 - share)) else {
            return Ok(());
        };
        let interval = Duration::try_from_secs_f64(whole_time / 1000.0 / REPORTS_PER_LINE);
        // The first speeds are rough, so the first reports come sooner.
        let interval = interval.unwrap_or(LONGEST_INTERVAL).min(self.began.elapsed() / 2);
        self.next_report = Instant::now() + interval.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
        self.line = Some(line.clone());

        let sections = SECTIONS as f64;
        let count = (share.max(LEAST_MILLISECONDS / whole_time) * sections).round();
        let count = count.clamp(1.0, sections);
        let class = first.job.layout().live_classes()[count as usize - 1];
        let time = (whole_time * count / sections).round().max(1.0);
        let figures = format!("{PROGRESS_VERSION}: {class} 0 0 {time}");
        let levels = format!("{exponent} {from} {to} {CLASSES}");
        // With --mfaktc it reads the first file, and with --mfakto the second.
        let own = self.dir.join(format!("M{exponent}_{from}-{to}_{CLASSES}.ckp"));
        let shared = self.dir.join(format!("M{exponent}.ckp"));
        if ckp_files::read(&shared).is_some_and(|read| read.is_ok()) {
            // Both mfakto and quern resume from the backup.
            files::rename(&shared, &files::sibling(&shared, "", ".bu"))?;
        }
        if ckp_files::read(&own).is_none_or(|read| read.is_err()) {
            self.store(own, &format!("M{levels} {figures}"))?;
        }
        self.store(shared, &format!("{levels} mfakto {figures}"))
    }

    fn store(&mut self, path: PathBuf, text: &str) -> Result<()> {
        self.files.retain(|(known, _)| *known != path);
        self.files.push_back((path.clone(), Instant::now()));
        let wrong_checksum = !crc32fast::hash(text.as_bytes());
        files::replace(&path, format!("{text} {wrong_checksum:08X}").as_bytes())
    }

    /// Removes the reports on other lines than `first`; at the run's end, also the lingering ones.
    pub fn tidy(&mut self, first: Option<&Assignment>, is_end: bool) {
        let names = first.map(|Assignment { exponent, from, to, .. }| {
            [format!("M{exponent}.ckp"), format!("M{exponent}_{from}-{to}_{CLASSES}.ckp")]
        });
        let may_linger = !is_end && !self.files.is_empty() && works_in(self.dir);
        let mut count = self.files.len();
        self.files.retain(|(path, written)| {
            let stays = names.iter().flatten().any(|name| path.ends_with(name))
                || (may_linger && written.elapsed() < LINGER && count <= MOST_FILES);
            count -= 1;
            // A true checkpoint may have taken the name. A report that stays does no harm.
            if !stays && is_report(path) {
                let _ = fs::remove_file(path);
            }
            stays
        });
    }
}

fn is_report(path: &Path) -> bool {
    path.exists() && ckp_files::read(path).is_none()
}

/// If AutoPrimeNet works in `dir` and is not sending quern's results, says how many wait.
pub fn remind_of_unsent(dir: &Path, config: &GimpsConfig) -> Result<()> {
    if config.wagstaff || !works_in(dir) {
        return Ok(());
    }
    let mut knows_quern = false;
    files::for_each_line(&dir.join(SETTINGS_FILE), |line| {
        let is_name = line.starts_with("sw_version") || line.starts_with("program");
        knows_quern |= is_name && line.contains(PROGRAM);
    })?;
    let overdue = utc(SystemTime::now() - SENDING_TIME, TIME_PATTERN);
    let (mut unsent, mut is_overdue) = (0, false);
    history::for_each_result(dir, config, |result, _, is_sent| {
        knows_quern |= is_sent;
        unsent += usize::from(!is_sent);
        is_overdue |= !is_sent && result.timestamp < overdue;
    })?;
    let cause = match knows_quern {
        _ if unsent == 0 => return Ok(()),
        true if !is_overdue => return Ok(()),
        true => "AutoPrimeNet has not sent them for hours",
        false => "AutoPrimeNet skips them until quern's name is added to it",
    };
    log::warn!(
        "{} still unsent: {cause}. See \"Sending results\" in docs/gimps.md; \
         `quern results --unsent` prints them for uploading by hand",
        counted(unsent, "result")
    );
    Ok(())
}
