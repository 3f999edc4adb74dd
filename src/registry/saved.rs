//! What `quern tune` has measured: one small file for each variant on each model of device.
//!
//! It counts only while the driver and the kernel's hash are those that it was measured with.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::tuning::Tuning;
use super::variant::Variant;
use crate::config::Settings;
use crate::device::DeviceInfo;
use crate::store::{Versioned, files};
use crate::{Context, Error, Result};

const FORMAT: Versioned = Versioned::Version(1);
const LARGEST_FILE: u64 = 1 << 16;

/// A variant's best sizes on a device, and its speed with them.
#[derive(Clone, Debug, PartialEq)]
pub struct Measured {
    /// The sizes.
    pub tuning: Tuning,
    /// Candidates a second on its workload's most typical job.
    pub rate: f64,
}

#[derive(Serialize, Deserialize)]
struct StoredTuning {
    device: String,
    driver: String,
    kernel_hash: String,
    candidates_per_second: f64,
    sizes: BTreeMap<String, u64>,
}

/// Where one variant's measurement on one device is kept.
pub struct TuningFile<'a> {
    /// The file.
    pub path: PathBuf,
    variant: &'a Variant,
    device: &'a DeviceInfo,
    settings: &'a Settings,
}

impl<'a> TuningFile<'a> {
    /// Fails only if the system has no cache folder. Cards of one model share a file.
    pub fn of(
        variant: &'a Variant,
        device: &'a DeviceInfo,
        settings: &'a Settings,
    ) -> Result<Self> {
        let folder = settings
            .cache_folder()
            .ok_or(Error::bad_input("there is no folder to keep tunings in; give --cache-dir"))?;
        let DeviceInfo { platform, name, family, compute_units, .. } = device;
        let model =
            crc32fast::hash(format!("{platform}\0{name}\0{family}\0{compute_units}").as_bytes());
        let path = folder.join("tunings").join(format!("{}-{model:08x}.json", variant.name));
        Ok(Self { path, variant, device, settings })
    }

    /// The measurement, if there is a file. The error says why the file does not count.
    pub fn load(&self) -> Result<Option<Measured>> {
        let Some(bytes) = files::read_bytes(&self.path, LARGEST_FILE)? else {
            return Ok(None);
        };
        let damaged = || Error::other("its tuning is damaged, or from another version of quern");
        let record: Option<StoredTuning> = FORMAT.decode(&bytes).ok();
        let record =
            record.filter(|record| record.candidates_per_second > 0.0).ok_or_else(damaged)?;
        if record.device != self.device.name || record.driver != self.device.driver {
            return Err(Error::other("it was tuned under another driver"));
        }
        if record.kernel_hash != self.variant.source_hash(self.device, self.settings)? {
            return Err(Error::other("it has changed since it was tuned"));
        }
        let mut tuning = Tuning::defaults(self.variant, self.device);
        // A tunable that is newer than the file keeps its default.
        for tunable in self.variant.all_tunables() {
            match record.sizes.get(tunable.name) {
                Some(value) if tunable.values.contains(value) => tuning.set(tunable.name, *value),
                Some(_) => return Err(damaged()),
                None => {}
            }
        }
        Ok(Some(Measured { tuning, rate: record.candidates_per_second }))
    }

    /// Makes the file's folder.
    pub fn prepare(&self) -> Result<()> {
        let folder = self.path.parent().expect("the path has a folder");
        files::create_folder(folder)
            .refuse(format_args!("cannot keep tunings in {}", folder.display()))
            .map_err(|refusal| refusal.advise("give another --cache-dir"))
    }

    /// Writes the file, in place of any other.
    pub fn save(&self, measured: &Measured) -> Result<()> {
        let record = StoredTuning {
            device: self.device.name.clone(),
            driver: self.device.driver.clone(),
            kernel_hash: self.variant.source_hash(self.device, self.settings)?,
            candidates_per_second: measured.rate,
            sizes: measured.tuning.values().map(|(name, value)| (name.into(), value)).collect(),
        };
        self.prepare()?;
        let text = serde_json::to_vec_pretty(&FORMAT.wrap(record)).context("writing a tuning")?;
        files::replace(&self.path, &text)
    }
}
