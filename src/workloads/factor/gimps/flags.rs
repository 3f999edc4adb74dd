//! The flags of a factoring run. They override the folder's `quern.toml`, which overrides its INI file.

use std::path::{Path, PathBuf};

use clap::Parser;
use clap::builder::BoolishValueParser;

use super::assignment::Assignment;
use super::config::{GimpsConfig, LEGACY_FILE, StopAfterFactor, parse_name};
use super::ini::{self, Peer};
use super::work_file::WorkFile;
use crate::config::Settings;
use crate::session::folder_flags;
use crate::store::files;
use crate::workloads::factor::job::{NAME, Sieve};
use crate::workloads::factor::layout::LayoutChoice;
use crate::{Error, Result};

const HEADING: &str = "Assignments";

/// How assignments are worked. `quern factor` and `quern run` both take these.
#[derive(Clone, Debug, Default, Parser)]
#[command(name = NAME, about = None, long_about = None)]
pub struct GimpsFlags {
    /// Work through this GIMPS work file in --dir [default: worktodo.txt]
    #[arg(long, value_name = "FILE")]
    pub worktodo: Option<Option<PathBuf>>,

    /// Factor the Wagstaff number (2^P + 1)/3
    #[arg(long)]
    pub(super) wagstaff: bool,

    /// How candidates are listed [default: auto]
    #[arg(long)]
    pub layout: Option<LayoutChoice>,

    /// Where an OpenCL device's candidates are sieved [default: device]
    #[arg(long, value_name = "WHERE")]
    sieve: Option<Sieve>,

    /// Make each bit level a stage with its own result [default: yes for a work file]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = BoolishValueParser::new())]
    #[arg(hide_possible_values = true, help_heading = HEADING)]
    stages: Option<bool>,

    /// After a new factor: 0 go on, 1 finish the stage, 2 finish the class [default: 1 for a work file]
    #[arg(long, value_name = "0|1|2", hide_possible_values = true, help_heading = HEADING)]
    stop_after_factor: Option<StopAfterFactor>,

    /// The PrimeNet user name in results
    #[arg(long, value_name = "NAME", value_parser = parse_name, help_heading = HEADING)]
    user: Option<String>,

    /// The PrimeNet computer name in results
    #[arg(long, value_name = "NAME", value_parser = parse_name, help_heading = HEADING)]
    computer: Option<String>,

    /// Also write results in words to this file in --dir
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = LEGACY_FILE, help_heading = HEADING)]
    legacy_results: Option<PathBuf>,

    /// When the work file runs dry, wait for more lines instead of ending
    #[arg(long, help_heading = HEADING)]
    wait_for_work: bool,

    /// Follow this INI file [default for a work file: mfaktc.ini or mfakto.ini in --dir]
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    pub(super) ini: Option<PathBuf>,

    /// Stand in for this program: follow its INI file, and take a missing work file for an empty one
    #[arg(long, value_name = "PROGRAM", help_heading = HEADING)]
    like: Option<Peer>,
}

impl GimpsFlags {
    /// The settings for one `range`, or else for the work file, which must be there if it is needed.
    pub fn checked_config(
        self,
        range: Option<Assignment>,
        settings: &Settings,
    ) -> Result<GimpsConfig> {
        let (may_be_missing, is_waiting_asked) = (self.like.is_some(), self.wait_for_work);
        let mut config = self.config(range, &settings.dir)?;
        if settings.shard.is_some() {
            if is_waiting_asked && config.wait_for_work {
                return Err(Error::bad_input(
                    "--wait-for-work cannot be used with --shard, which reads the work file once",
                ));
            }
            (config.add_delay, config.wait_for_work) = (None, false);
        }
        if config.range.is_none() && !config.wait_for_work && !may_be_missing {
            WorkFile::new(&settings.dir, &config).check()?;
        }
        Ok(config)
    }

    /// The settings for one `range`, or else for the work file. A range follows the folder's files
    /// only when asked to.
    pub(super) fn config(mut self, range: Option<Assignment>, dir: &Path) -> Result<GimpsConfig> {
        let acts_as_peer = range.is_none() || self.like.is_some();
        let mut checkpoint_interval = None;
        if acts_as_peer {
            self = self.or(folder_flags(dir)?);
            checkpoint_interval = folder_flags::<Settings>(dir)?.checkpoint_interval;
        }
        let peers = self.like.map_or(vec![Peer::Mfaktc, Peer::Mfakto], |peer| vec![peer]);
        let present =
            |peer: &Peer| Some((dir.join(peer.ini_name()), *peer)).filter(|it| it.0.exists());
        let named = |file: &PathBuf| (file.clone(), self.like.unwrap_or(Peer::of_file(file)));
        let found = || peers.iter().find_map(present).filter(|_| acts_as_peer);
        let ini_file = self.ini.as_ref().map(named).or_else(found);
        let base = match &ini_file {
            Some((file, peer)) => ini::read(file, *peer)?,
            None if acts_as_peer => GimpsConfig::default(),
            None => GimpsConfig::whole_range(),
        };
        let shapes_results = self.stages.is_some()
            || self.stop_after_factor.is_some()
            || self.user.is_some()
            || self.computer.is_some()
            || self.legacy_results.is_some();
        let is_named = |name: &String| !name.trim().is_empty();
        // The folder's usual file is uploaded as Mersenne results.
        let prefix = if self.wagstaff { "wagstaff-" } else { "" };
        let legacy_file = match self.legacy_results {
            Some(named) if named != Path::new(LEGACY_FILE) => Some(named),
            usual => usual.or(base.legacy_file).map(|file| files::sibling(&file, prefix, "")),
        };
        Ok(GimpsConfig {
            layout: self.layout.unwrap_or_default(),
            sieve: self.sieve.unwrap_or_default(),
            wagstaff: self.wagstaff,
            work_file: self.worktodo.flatten().unwrap_or(base.work_file),
            legacy_file,
            user: self.user.or(base.user).filter(is_named),
            computer: self.computer.or(base.computer).filter(is_named),
            stages: self.stages.unwrap_or(base.stages),
            stop_after_factor: self.stop_after_factor.unwrap_or(base.stop_after_factor),
            checkpoint_interval: checkpoint_interval.or(base.checkpoint_interval),
            wait_for_work: self.wait_for_work && range.is_none(),
            needs_gpu: self.like.is_some() || (acts_as_peer && ini_file.is_some()),
            is_assigned: acts_as_peer || ini_file.is_some() || shapes_results,
            acts_as_peer,
            range,
            ..base
        })
    }

    /// These flags, with those of `quern.toml` where they say nothing. What that file says of its
    /// own work file does not hold for another.
    fn or(self, file: Self) -> Self {
        let is_same_file = matches!(self.worktodo, None | Some(None));
        Self {
            worktodo: if is_same_file { file.worktodo } else { self.worktodo },
            wagstaff: self.wagstaff || (is_same_file && file.wagstaff),
            wait_for_work: self.wait_for_work || (is_same_file && file.wait_for_work),
            layout: self.layout.or(file.layout),
            sieve: self.sieve.or(file.sieve),
            stages: self.stages.or(file.stages),
            stop_after_factor: self.stop_after_factor.or(file.stop_after_factor),
            user: self.user.or(file.user),
            computer: self.computer.or(file.computer),
            legacy_results: self.legacy_results.or(file.legacy_results),
            ini: self.ini.or(file.ini),
            like: self.like.or(file.like),
        }
    }
}
