//! How assignments are worked, and which files hold them and their results.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;

use super::assignment::Assignment;
use crate::workloads::factor::job::Sieve;
use crate::workloads::factor::layout::LayoutChoice;

/// The usual name of the file of results in words.
pub const LEGACY_FILE: &str = "results.txt";
/// Wagstaff results have their own file, because the servers would take them for Mersenne results.
const WAGSTAFF_FILE: &str = "wagstaff-results.json.txt";

/// Checks the name of a user, a computer or a file.
pub fn parse_name(text: &str) -> Result<String, &'static str> {
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err("it is not in UTF-8; save the file so");
    }
    if text.contains(|c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}')) {
        return Err("it holds a line break or another control character");
    }
    // Text from a web page may have no-break spaces.
    Ok(text.trim().replace(char::is_whitespace, " "))
}

/// What a new factor does to the rest of its assignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum StopAfterFactor {
    /// Work the whole range.
    #[value(name = "0", alias = "never")]
    Never,
    /// Finish the stage.
    #[value(name = "1", alias = "stage")]
    Stage,
    /// Finish the class.
    #[value(name = "2", alias = "class")]
    Class,
}

/// Where the legacy results file says when a result was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timestamps {
    /// Nowhere.
    Off,
    /// On a line of its own, if more than this time has passed since the last result.
    Line(Duration),
    /// At the start of the result's line.
    Prefix,
}

/// All that the flags, `quern.toml` and a peer's INI file say. Paths are relative to the folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GimpsConfig {
    /// The one assignment, if it does not come from the work file.
    pub range: Option<Assignment>,
    /// Only these k are tried, and nothing is recorded.
    pub k_range: Option<RangeInclusive<u64>>,
    /// How candidates are listed.
    pub layout: LayoutChoice,
    /// Where they are sieved.
    pub sieve: Sieve,
    /// The numbers are (2^p + 1)/3 rather than 2^p − 1.
    pub wagstaff: bool,
    /// The assignments.
    pub work_file: PathBuf,
    /// The JSON results for Mersenne numbers.
    pub results_file: PathBuf,
    /// The results in plain words, if wanted.
    pub legacy_file: Option<PathBuf>,
    /// The times in that file.
    pub timestamps: Timestamps,
    /// A copy of the screen's output, if wanted.
    pub log_file: Option<PathBuf>,
    /// The PrimeNet user name.
    pub user: Option<String>,
    /// The PrimeNet computer name.
    pub computer: Option<String>,
    /// Each bit level is a stage with its own result.
    pub stages: bool,
    /// The peer's count of classes, which sets how many low levels make one stage.
    pub peer_classes: u32,
    /// What a new factor does.
    pub stop_after_factor: StopAfterFactor,
    /// Whether checkpoints are read and written.
    pub checkpoints: bool,
    /// How often they are written, unless `--checkpoint-interval` says.
    pub checkpoint_interval: Option<Duration>,
    /// They are also written each time that this many more classes are finished.
    pub checkpoint_classes: Option<u64>,
    /// How long an add file may wait during a stage; `None` leaves add files alone.
    pub add_delay: Option<Duration>,
    /// An empty work file means waiting rather than ending.
    pub wait_for_work: bool,
    /// quern stands in for mfaktc or mfakto: it words its results as they do, and tells of each stage.
    pub acts_as_peer: bool,
    /// The folder was set up for a GPU, so the CPU takes over only when asked to.
    pub needs_gpu: bool,
    /// A result depends on more than its job's inputs, such as a line's id or the user's name.
    pub is_assigned: bool,
}

/// What the peers do when their INI file says nothing.
impl Default for GimpsConfig {
    fn default() -> Self {
        Self {
            range: None,
            k_range: None,
            layout: LayoutChoice::default(),
            sieve: Sieve::default(),
            wagstaff: false,
            work_file: "worktodo.txt".into(),
            results_file: "results.json.txt".into(),
            legacy_file: None,
            timestamps: Timestamps::Off,
            log_file: None,
            user: None,
            computer: None,
            stages: true,
            peer_classes: 4620,
            stop_after_factor: StopAfterFactor::Stage,
            checkpoints: true,
            checkpoint_interval: None,
            checkpoint_classes: None,
            add_delay: Some(Duration::from_secs(600)),
            wait_for_work: false,
            acts_as_peer: false,
            needs_gpu: false,
            is_assigned: false,
        }
    }
}

impl GimpsConfig {
    /// One range of one number, searched whole as a single stage.
    pub fn whole_range() -> Self {
        Self { stages: false, stop_after_factor: StopAfterFactor::Never, ..Self::default() }
    }

    /// The JSON results file for one kind of number.
    pub fn results_file(&self, wagstaff: bool) -> &Path {
        if wagstaff { Path::new(WAGSTAFF_FILE) } else { &self.results_file }
    }

    /// The files whose lines join the work file: the peers' name, and mfakto's second one.
    pub fn add_files(&self) -> Vec<PathBuf> {
        let names = ["add", "add.txt"].map(|it| self.work_file.with_extension(it));
        let wanted = |name: &PathBuf| self.add_delay.is_some() && *name != self.work_file;
        names.into_iter().filter(wanted).collect()
    }
}
