//! The shared flags. A batch file's shared keys have the same names.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{OsStringValueParser, PathBufValueParser, TypedValueParser};
use clap::{Parser, value_parser};

use super::values::{
    DeviceChoice, Family, Shard, TunableValue, WaitMode, expand_home, parse_duration,
};

const GENERAL: &str = "General";
const EVENTS: &str = "Your own commands (each gets the event as JSON on its input)";
const DEVICES: &str = "Devices";
const KERNELS: &str = "Kernels";

/// How and where quern works. No setting changes a result, apart from `shard`.
#[derive(Clone, Debug, PartialEq, Parser)]
#[command(about = None, long_about = None)]
pub struct Settings {
    /// Where work files, checkpoints, results and keys go
    #[arg(long, global = true, default_value = ".", help_heading = GENERAL)]
    #[arg(value_parser = PathBufValueParser::new().try_map(expand_home))]
    pub dir: PathBuf,

    /// Do only share I of N equal shares of the work, counting from 0
    #[arg(long, global = true, value_name = "I/N", help_heading = GENERAL)]
    pub shard: Option<Shard>,

    /// Print each result as one JSON object a line
    #[arg(long, global = true, help_heading = GENERAL)]
    pub json: bool,

    /// Print only results, warnings and errors
    #[arg(long, global = true, help_heading = GENERAL)]
    pub quiet: bool,

    /// Also print what quern chooses, and how long each step takes
    #[arg(long, global = true, help_heading = GENERAL)]
    pub verbose: bool,

    /// How often progress is saved [default: 30s]
    #[arg(long, global = true, value_name = "TIME")]
    #[arg(value_parser = parse_duration, help_heading = GENERAL)]
    pub checkpoint_interval: Option<Duration>,

    /// Run this for each result that is recorded
    #[arg(long, global = true, value_name = "COMMAND", help_heading = EVENTS)]
    #[arg(env = "QUERN_ON_RESULT", hide_env_values = true)]
    pub on_result: Option<String>,

    /// Run this when the run fails, a device is lost or a kernel is barred
    #[arg(long, global = true, value_name = "COMMAND", help_heading = EVENTS)]
    #[arg(env = "QUERN_ON_FAILURE", hide_env_values = true)]
    pub on_failure: Option<String>,

    /// Run this when work runs out
    #[arg(long, global = true, value_name = "COMMAND", help_heading = EVENTS)]
    #[arg(env = "QUERN_ON_IDLE", hide_env_values = true)]
    pub on_idle: Option<String>,

    /// gpu, cpu (built in), opencl, all, or numbers from `quern devices` [default: every GPU, else cpu]
    #[arg(long, global = true, value_name = "WHICH", help_heading = DEVICES)]
    pub device: Option<DeviceChoice>,

    /// Treat every OpenCL device as one of this family
    #[arg(long, global = true, hide_possible_values = true, help_heading = DEVICES)]
    pub family: Option<Family>,

    /// Hold the devices against other quern processes
    #[arg(long, global = true, help_heading = DEVICES)]
    pub exclusive: bool,

    /// How the host waits for a device
    #[arg(long, global = true, value_name = "MODE", default_value = "sleep", help_heading = DEVICES)]
    pub wait: WaitMode,

    /// Keep each launch shorter than this, for a card that also drives a display
    #[arg(long, global = true, value_name = "TIME")]
    #[arg(value_parser = parse_duration, help_heading = DEVICES)]
    pub launch_limit: Option<Duration>,

    /// Work only this percentage of the time
    #[arg(long, global = true, value_name = "PERCENT", default_value_t = 100)]
    #[arg(value_parser = value_parser!(u32).range(1..=100), help_heading = DEVICES)]
    pub duty: u32,

    /// Take a device's work back when it has not answered for this long
    #[arg(long, global = true, value_name = "TIME", default_value = "2m")]
    #[arg(value_parser = parse_duration, help_heading = DEVICES)]
    pub hang_deadline: Duration,

    /// Use this variant from `quern kernels` and no other
    #[arg(long, global = true, value_name = "NAME", help_heading = KERNELS)]
    pub kernel: Option<String>,

    /// Choose kernels as for a card without fast fp64
    #[arg(long, global = true, help_heading = KERNELS)]
    pub no_fp64: bool,

    /// Build the kernels as for an unknown vendor, without any card's own instructions
    #[arg(long, global = true, help_heading = KERNELS)]
    pub portable: bool,

    /// Fix a tunable from `quern kernels`; repeatable
    #[arg(long, global = true, value_name = "NAME=VALUE", help_heading = KERNELS)]
    pub set: Vec<TunableValue>,

    /// Take kernel sources from a folder laid out like kernels/, where it has them
    #[arg(long, global = true, value_name = "DIR", help_heading = KERNELS)]
    #[arg(value_parser = PathBufValueParser::new().try_map(existing_folder))]
    pub kernel_dir: Option<PathBuf>,

    /// Extra options for the OpenCL compiler
    #[arg(long, global = true, value_name = "OPTIONS")]
    #[arg(allow_hyphen_values = true, help_heading = KERNELS)]
    pub build_options: Option<String>,

    /// Show what the OpenCL compiler says
    #[arg(long, global = true, help_heading = KERNELS)]
    pub show_build_log: bool,

    /// Save each program's generated source in this folder
    #[arg(long, global = true, value_name = "DIR", help_heading = KERNELS)]
    #[arg(value_parser = PathBufValueParser::new().try_map(expand_home))]
    pub save_source: Option<PathBuf>,

    /// Where compiled kernels and tunings are kept [default: quern in the user's cache folder]
    #[arg(long, global = true, value_name = "DIR", env = "QUERN_CACHE_DIR", help_heading = KERNELS)]
    #[arg(value_parser = OsStringValueParser::new().try_map(|it| expand_home(it.into())))]
    pub cache_dir: Option<PathBuf>,
}

fn existing_folder(path: PathBuf) -> Result<PathBuf, &'static str> {
    if path.is_dir() { Ok(path) } else { Err("it is not a folder") }
}

impl Settings {
    /// The folder for compiled kernels and tunings, if the system has one.
    pub fn cache_folder(&self) -> Option<PathBuf> {
        let usual = || Some(dirs::cache_dir()?.join("quern"));
        // An empty variable is the usual way to unset one.
        self.cache_dir.clone().filter(|dir| !dir.as_os_str().is_empty()).or_else(usual)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::parse_from(["quern"])
    }
}
