//! One stage of an assignment: the levels that get one result, and the job that searches them.

use std::iter::successors;
use std::sync::Arc;

use super::assignment::Assignment;
use super::config::{GimpsConfig, StopAfterFactor};
use super::result::StageResult;
use super::work_text::Advance;
use crate::Result;
use crate::store::Progress;
use crate::workloads::factor::job::FactorJob;
use crate::workloads::factor::layout::{LayoutChoice, SECTIONS};

/// A line's next stage.
pub struct Stage {
    /// The line, whose first level is the stage's.
    pub line: Assignment,
    /// The search.
    pub job: Arc<FactorJob>,
}

/// Where a line's next stage ends. Numbers below 2^128 are factored whole, so need no stages.
fn end(line: &Assignment, config: &GimpsConfig) -> u32 {
    match config.stages && line.exponent >= u128::BITS.into() {
        true => line.stage_end(config.peer_classes),
        false => line.to,
    }
}

/// The line as it stands before each of its stages.
pub fn stages(line: Assignment, config: &GimpsConfig) -> impl Iterator<Item = Assignment> {
    successors(Some(line), |line| {
        let from = end(line, config);
        (from < line.to).then(|| Assignment { from, ..line.clone() })
    })
}

impl Stage {
    /// The next stage of a line, in the configured layout.
    pub fn new(line: Assignment, config: &GimpsConfig) -> Result<Self> {
        let job = line.job(end(&line, config), config.wagstaff, config.k_range.clone())?;
        Ok(Self { line, job: Arc::new(job.with_sieve(config.sieve).with_layout(config.layout)) })
    }

    /// The same stage in the other layout, if it can have both.
    pub fn in_other_layout(&self) -> Option<Self> {
        let is_lattice = self.job.layout().is_lattice();
        let choice = if is_lattice { LayoutChoice::Linear } else { LayoutChoice::Lattice };
        let job = FactorJob::clone(&self.job).with_layout(choice);
        let differs = job.layout().is_lattice() != is_lattice;
        differs.then(|| Self { line: self.line.clone(), job: Arc::new(job) })
    }

    /// The stage's last level.
    pub fn to(&self) -> u32 {
        self.job.bits().1
    }

    /// A measure of its time that holds across levels and layouts: its count of k, less what the
    /// layout saves.
    pub fn cost(&self) -> f64 {
        let (from, to) = self.job.bits();
        let ks = ((1u128 << to) - (1 << from)) as f64 / (2 * self.line.exponent) as f64;
        ks * self.job.layout().relative_cost()
    }

    /// How many sections are finished without a gap. In the linear layout they are live classes.
    pub fn finished_sections(&self, progress: &Progress) -> u64 {
        self.job.layout().finished_sections(&progress.done)
    }

    /// How many sections must be finished, if a new factor ends the stage early.
    pub fn sections_needed(&self, progress: &Progress, config: &GimpsConfig) -> Option<u64> {
        let first = progress.hits.iter().find(|&&hit| !self.line.knows(self.job.q(hit)))?;
        let count = self.job.layout().section_of(first.unit) + 1;
        (config.stop_after_factor == StopAfterFactor::Class && count < SECTIONS).then_some(count)
    }

    /// The stage's result, and what becomes of its line.
    pub fn conclude(&self, progress: &Progress, config: &GimpsConfig) -> (StageResult, Advance) {
        let mut factors = self.job.factors(progress);
        factors.retain(|&factor| !self.line.knows(factor));
        let goes_on = factors.is_empty() || config.stop_after_factor == StopAfterFactor::Never;
        let result = StageResult {
            // How far the devices ran past the factor's section is chance, so it is not claimed.
            complete: self.sections_needed(progress, config).is_none(),
            factors,
            known_factors: self.line.known_factors.clone(),
            kernel: self.job.kernel_names(progress),
            aid: self.line.aid.clone(),
            ..StageResult::new(config.wagstaff, self.line.exponent, self.line.from, self.to())
        };
        (result, Advance::new(&self.line, goes_on.then_some(self.to())))
    }
}
