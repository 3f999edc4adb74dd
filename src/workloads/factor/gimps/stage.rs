//! One stage of an assignment: its job, the peers' checkpoints of it, and its result.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::assignment::Assignment;
use super::ckp::PeerCheckpoint;
use super::result::StageResult;
use super::rules::{Rules, StopAfterFactor};
use super::work_text::Advance;
use crate::store::{Progress, files};
use crate::workloads::factor::{CLASSES, FactorJob, Number, SECTIONS, Sieve};
use crate::{Error, Result};

/// The largest checkpoint of a peer's; they have about 100 bytes.
const LARGEST_CHECKPOINT: u64 = 1 << 16;

/// A line's next stage.
pub struct Stage {
    /// The line, whose first level is the stage's.
    pub line: Assignment,
    /// The stage's last level.
    pub to: u32,
    /// The search.
    pub job: Arc<FactorJob>,
}

/// The search of a line up to a level. A line may start at 0, and no factor lies below 2^1.
pub fn job(line: &Assignment, to: u32, wagstaff: bool) -> Result<FactorJob> {
    FactorJob::new(Number::new(line.exponent, wagstaff)?, line.from.max(1), to)
}

/// Where a line's next stage ends. Numbers below 2^128 are factored whole, so need no stages.
pub fn end(line: &Assignment, rules: &Rules) -> u32 {
    match rules.stages && line.exponent >= u128::BITS.into() {
        true => line.stage_end(rules.peer_classes),
        false => line.to,
    }
}

impl Stage {
    /// The next stage of a line.
    pub fn new(line: Assignment, rules: &Rules, sieve: Sieve) -> Result<Self> {
        let to = end(&line, rules);
        let job = Arc::new(job(&line, to, rules.wagstaff)?.with_sieve(sieve));
        Ok(Self { line, to, job })
    }

    /// How many live classes are finished without a gap.
    pub fn finished_classes(&self, progress: &Progress) -> u64 {
        self.job.layout().finished_sections(&progress.done)
    }

    /// How many live classes there are up to the first with a new factor, if one is known.
    pub fn classes_to_factor(&self, progress: &Progress) -> Option<u64> {
        let first = progress.hits.iter().find(|&&hit| !self.line.knows(self.job.q(hit)))?;
        Some(self.job.layout().section_of(first.unit) + 1)
    }

    /// The stage's result, and what becomes of its line.
    pub fn conclude(&self, progress: &Progress, rules: &Rules) -> (StageResult, Advance) {
        let mut factors = self.job.factors(progress);
        factors.retain(|&factor| !self.line.knows(factor));
        let goes_on = factors.is_empty() || rules.stop_after_factor == StopAfterFactor::Never;
        // How far the devices ran past the factor's class is chance, so it is not claimed.
        let is_cut_short = rules.stop_after_factor == StopAfterFactor::Class
            && self.classes_to_factor(progress).is_some_and(|count| count < SECTIONS);
        let result = StageResult {
            complete: !is_cut_short,
            factors,
            known_factors: self.line.known_factors.clone(),
            kernel: self.job.kernel_names(progress),
            ..StageResult::new(rules.wagstaff, self.line.exponent, self.line.from, self.to)
        };
        (result, Advance::new(&self.line, goes_on.then_some(self.to)))
    }

    /// mfaktc's name for this stage's checkpoint.
    fn own_name(&self, classes: u64) -> PathBuf {
        format!("{}_{}-{}_{classes}.ckp", self.job.number(), self.line.from, self.to).into()
    }

    /// The name in mfakto and older mfaktc, which any stage of the exponent may have.
    fn shared_name(&self) -> PathBuf {
        format!("{}.ckp", self.job.number()).into()
    }

    /// The peers' checkpoints in `dir` that are this stage's or damaged, by their names.
    fn peer_checkpoints(&self, dir: &Path) -> Vec<(PathBuf, Result<PeerCheckpoint>)> {
        let backup = files::sibling(&self.shared_name(), "", ".bu");
        let names = [self.own_name(CLASSES), self.own_name(420), self.shared_name(), backup];
        let stage = (self.job.number().is_wagstaff(), self.line.exponent, self.line.from, self.to);
        let read = |name: PathBuf| {
            let path = Some(dir.join(&name)).filter(|path| path.exists())?;
            let text = files::read_text(&path, LARGEST_CHECKPOINT);
            match text.and_then(|text| PeerCheckpoint::parse(&text).map_err(Error::bad_input)) {
                Ok(it) if (it.wagstaff, it.exponent, it.from, it.to) != stage => None,
                read => Some((name, read)),
            }
        };
        names.into_iter().filter_map(read).collect()
    }

    /// The names of the peers' checkpoints that are of no use once the stage has its result.
    pub fn spent_checkpoints(&self, dir: &Path) -> Vec<PathBuf> {
        let is_ours = |name: &PathBuf| [CLASSES, 420].iter().any(|&it| *name == self.own_name(it));
        let found = self.peer_checkpoints(dir).into_iter();
        found.filter_map(|(name, read)| (read.is_ok() || is_ours(&name)).then_some(name)).collect()
    }

    /// All that the peers' checkpoints in `dir` know of this stage.
    pub fn import(&self, dir: &Path) -> Progress {
        let mut known = Progress::default();
        for (name, read) in self.peer_checkpoints(dir) {
            match read.and_then(|checkpoint| self.progress_of(&checkpoint)) {
                Err(fault) => log::warn!("not resuming from {}: {fault}", dir.join(name).display()),
                Ok(progress) => known.merge_copy(progress),
            }
        }
        known
    }

    fn progress_of(&self, checkpoint: &PeerCheckpoint) -> Result<Progress> {
        let number = self.job.number();
        let mut progress =
            Progress { milliseconds: checkpoint.milliseconds, ..Progress::default() };
        for &q in &checkpoint.factors {
            if !number.has_divisor(q) {
                return Err(Error::bad_input(format_args!("{q} is no factor of {number}")));
            }
            // The peers also list products of factors, and factors just outside the range.
            match self.job.candidate(q).filter(|_| number.has_prime_factor(q)) {
                Some(hit) => drop(progress.hits.insert(hit)),
                None => log::warn!("{q} divides {number}, but is no prime within this stage"),
            }
        }
        let is_finished = |class| u32::from(class) % checkpoint.classes <= checkpoint.last_class;
        progress.done = self.job.layout().units_of_classes(is_finished);
        Ok(progress)
    }

    /// Writes the classes finished without a gap as mfaktc's checkpoint, if there are any.
    pub fn export(&self, progress: &Progress, dir: &Path) -> Result<()> {
        let (count, layout) = (self.finished_classes(progress), self.job.layout());
        let Some(&last_class) = layout.live_classes()[..count as usize].last() else {
            return Ok(());
        };
        let hits = progress.hits.iter().filter(|hit| layout.section_of(hit.unit) < count);
        let line = PeerCheckpoint {
            wagstaff: self.job.number().is_wagstaff(),
            exponent: self.line.exponent,
            from: self.line.from,
            to: self.to,
            classes: CLASSES as u32,
            last_class: last_class.into(),
            factors: hits.map(|&hit| self.job.q(hit)).collect(),
            milliseconds: progress.milliseconds,
        }
        .to_string();
        files::replace(&dir.join(self.own_name(CLASSES)), line.as_bytes())?;
        // AutoPrimeNet looks under the levels of the whole line, and then under the shared name.
        let shared = self.shared_name();
        let is_free =
            || !dir.join(&shared).exists() || self.spent_checkpoints(dir).contains(&shared);
        if self.to < self.line.to && is_free() {
            files::replace(&dir.join(&shared), line.as_bytes())?;
        }
        Ok(())
    }
}
