//! quern's earlier results in a folder: in the results file, and in the list of sent ones.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::path::Path;

use serde::Deserialize;

use super::assignment::Assignment;
use super::config::{GimpsConfig, StopAfterFactor};
use super::result::PROGRAM;
use super::work_text::Advance;
use crate::Result;
use crate::store::files;

/// AutoPrimeNet's copy of each line that it has sent.
pub const SENT_FILE: &str = "results_sent.txt";

/// What is read back of a result's line.
#[derive(Deserialize)]
pub struct PastResult {
    pub exponent: u64,
    pub bitlo: u32,
    pub bithi: u32,
    pub rangecomplete: bool,
    #[serde(default)]
    pub factors: Vec<String>,
    pub timestamp: String,
    pub aid: Option<String>,
}

/// Visits each of quern's results with its line, and whether that has been sent. A sent result
/// counts even if the user has since emptied the results file.
pub fn for_each_result(
    dir: &Path,
    config: &GimpsConfig,
    mut visit: impl FnMut(PastResult, &str, bool),
) -> Result<()> {
    let name = format!("\"name\":\"{PROGRAM}\"");
    // Hashes stand for the lines, of which a year can leave millions.
    let (hasher, mut sent, mut visited) = (RandomState::new(), HashSet::new(), HashSet::new());
    let sent_file = Some(dir.join(SENT_FILE)).filter(|_| !config.wagstaff);
    let read = |file: &Path, visit: &mut dyn FnMut(&str, u64)| {
        files::for_each_line(file, |line| {
            let line = line.trim_start_matches('\u{feff}');
            if line.contains(&name) {
                visit(line, hasher.hash_one(line));
            }
        })
    };
    let mut parse = |line: &str, is_sent| {
        serde_json::from_str(line).into_iter().for_each(|result| visit(result, line, is_sent));
    };
    sent_file.iter().try_for_each(|file| read(file, &mut |_, hash| sent.extend([hash])))?;
    read(&dir.join(config.results_file(config.wagstaff)), &mut |line, hash| {
        visited.extend(sent.get(&hash).copied());
        parse(line, sent.contains(&hash));
    })?;
    sent_file.iter().try_for_each(|file| {
        read(file, &mut |line, hash| {
            if visited.insert(hash) {
                parse(line, true);
            }
        })
    })
}

/// Whether any program's result in `results_file`, or a sent one, lists a factor.
pub fn lists_factor(dir: &Path, results_file: &Path, factor: u128) -> Result<bool> {
    let (quoted, mut is_listed) = (format!("\"{factor}\""), false);
    for file in [results_file, Path::new(SENT_FILE)] {
        files::for_each_line(&dir.join(file), |line| is_listed |= line.contains(&quoted))?;
    }
    Ok(is_listed)
}

/// A result's levels, and whether a factor there has ended its assignment.
type Levels = (Range<u32>, bool);

/// The levels that have a result, for each assignment id and exponent.
#[derive(Default)]
pub struct FinishedLevels(HashMap<(String, u64), Vec<Levels>>);

impl FinishedLevels {
    /// Those of the folder's results.
    pub fn read(dir: &Path, config: &GimpsConfig) -> Result<Self> {
        let mut finished = Self::default();
        for_each_result(dir, config, |result, _, _| {
            let is_ended =
                !result.factors.is_empty() && config.stop_after_factor != StopAfterFactor::Never;
            if let Some(aid) = result.aid.filter(|_| result.rangecomplete || is_ended) {
                finished.insert(&aid, result.exponent, result.bitlo..result.bithi, is_ended);
            }
        })?;
        Ok(finished)
    }

    /// Adds a result.
    pub fn insert(&mut self, aid: &str, exponent: u64, levels: Range<u32>, is_ended: bool) {
        self.0.entry((aid.to_uppercase(), exponent)).or_default().push((levels, is_ended));
    }

    /// The change that a result calls for, if there is one for the line's id and first level.
    pub fn advance_of(&self, line: &Assignment) -> Option<Advance> {
        let results = self.0.get(&(line.aid.as_ref()?.to_uppercase(), line.exponent))?;
        let (levels, is_ended) = results.iter().find(|(levels, _)| levels.contains(&line.from))?;
        Some(Advance::new(line, (!is_ended).then_some(levels.end)))
    }
}
