//! The values that settings take, and how each is spelled.

use std::fmt::{self, Display};
use std::ops::Range;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// Which devices work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeviceChoice {
    /// Every GPU.
    Gpu,
    /// The built-in device, which needs no driver.
    Cpu,
    /// Every OpenCL device.
    OpenCl,
    /// Every OpenCL device and the built-in one.
    All,
    /// Numbers from `quern devices`.
    Numbers(Vec<usize>),
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text.trim().to_ascii_lowercase().as_str() {
            "gpu" => Self::Gpu,
            "cpu" => Self::Cpu,
            "opencl" => Self::OpenCl,
            "all" => Self::All,
            list => Self::Numbers(
                list.split(',')
                    .map(|number| number.trim().parse())
                    .collect::<Result<_, _>>()
                    .map_err(|_| "give gpu, cpu, opencl, all, or numbers from `quern devices`")?,
            ),
        })
    }
}

/// A design of GPU, from which a device's capabilities follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Family {
    /// NVIDIA cards with fast fp64.
    NvidiaDatacentre,
    /// All other NVIDIA cards.
    NvidiaGaming,
    /// AMD's gaming cards before RDNA.
    AmdGcn,
    /// AMD's Instinct cards, with fast fp64.
    AmdCdna,
    /// AMD's gaming cards since 2019.
    AmdRdna,
    /// Intel's separate cards.
    Intel,
    /// Any other GPU, and a processor.
    #[value(aliases = ["amd-vliw", "integrated", "apple", "cpu", "unknown"])]
    Generic,
}

impl Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.to_possible_value().ok_or(fmt::Error)?;
        f.pad(value.get_name())
    }
}

/// How the host waits for a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum WaitMode {
    /// Sleep between looks, which leaves the core free.
    Sleep,
    /// Look without pause, which takes a core.
    Spin,
    /// Let the driver wait; NVIDIA's takes a core.
    Driver,
}

/// One of several equal shares of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// Which share, from 0.
    pub index: u64,
    /// How many shares there are.
    pub count: u64,
}

impl Shard {
    /// This share of a job's units.
    pub fn units(self, total: u64) -> Range<u64> {
        let edge = |index: u64| u128::from(total) * u128::from(index) / u128::from(self.count);
        edge(self.index) as u64..edge(self.index + 1) as u64
    }

    /// What sets the names of its files apart, such as `-0of4`.
    pub fn file_suffix(self) -> String {
        format!("-{}of{}", self.index, self.count)
    }

    /// The one of `count` shares that has a unit, which is below `total`.
    pub fn holding(unit: u64, total: u64, count: u64) -> Self {
        let index = ((u128::from(unit) + 1) * u128::from(count) - 1) / u128::from(total);
        Self { index: index as u64, count }
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/');
        let (index, count) = numbers
            .and_then(|(i, n)| Some((i.trim().parse().ok()?, n.trim().parse().ok()?)))
            .ok_or("give I/N, such as 0/4")?;
        if index >= count {
            return Err(format!("I counts from 0, so it must be below N = {count}"));
        }
        Ok(Self { index, count })
    }
}

impl Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// A tunable that the user fixes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TunableValue {
    /// The name that `quern kernels` shows.
    pub name: String,
    /// One of the values that it lists.
    pub value: u64,
}

impl FromStr for TunableValue {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.split_once('=').and_then(|(name, value)| {
            let (name, value) = (name.trim().to_owned(), value.trim().parse().ok()?);
            Some(Self { name, value })
        });
        parsed.ok_or("give NAME=NUMBER, such as streams=2")
    }
}

/// The path with a leading `~` as the user's home folder. Only some shells do that, and no file does.
pub fn expand_home(path: PathBuf) -> Result<PathBuf, String> {
    let Ok(rest) = path.strip_prefix("~") else {
        return Ok(path);
    };
    if path.exists() {
        let path = path.display();
        return Err(format!(
            "~ may mean your home folder or the folder ~ here; move what is here, or write ./{path}"
        ));
    }
    Ok(dirs::home_dir().ok_or("this user has no home folder for ~")?.join(rest))
}

/// Reads a time such as `15s`, `10m` or `2h`: more than zero, and at most a century.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    const CENTURY: Duration = Duration::from_secs(100 * 366 * 86_400);
    // A capital M alone is a month to the parser, and a minute to most who type it.
    if text.split(|it: char| !it.is_alphabetic()).any(|unit| unit == "M") {
        return Err("M may mean minutes or months; write m or months".into());
    }
    match humantime::parse_duration(&text.trim().to_lowercase()) {
        Ok(time) if time.is_zero() || time > CENTURY => {
            Err("give a time above zero and within a century".into())
        }
        Ok(time) => Ok(time),
        Err(cause) => Err(format!("{cause}; give a time such as 15s, 10m or 2h")),
    }
}
