//! The table that `selftest`, `bench` and `tune` print, with a row for each kernel on each device.

use serde_json::{Value, json};

use super::selection::KernelOnDevice;
use super::table::ResultTable;
use crate::device::Device;
use crate::registry::Tuning;
use crate::{Error, ErrorKind, Result};

/// The rows, and the failures that decide the exit status.
pub struct KernelTable {
    pub rows: ResultTable,
    /// How many kernels have run, well or not.
    ran: usize,
    failures: Vec<Error>,
}

impl KernelTable {
    /// A table with these columns after the device, the workload and the kernel.
    pub fn new(columns: &[&str]) -> Self {
        let rows = ResultTable::new(&[&["device", "workload", "kernel"], columns].concat());
        Self { rows, ran: 0, failures: Vec::new() }
    }

    /// Adds a row of `cells`, which `--json` prints as an object with these `fields`.
    pub fn add(&mut self, kernel: &KernelOnDevice, cells: Vec<String>, fields: Value) {
        let (device, workload) = (label(kernel.device), kernel.workload.name());
        let mut object = json!({
            "device": device,
            "device_name": kernel.device.info.name,
            "workload": workload,
            "kernel": kernel.name(),
        });
        for (key, value) in fields.as_object().into_iter().flatten() {
            object[key] = value.clone();
        }
        self.rows
            .add([vec![device, workload.into(), kernel.name().into()], cells].concat(), object);
    }

    /// Counts a kernel that has run, and keeps its failure if it has one.
    pub fn count(&mut self, kernel: &KernelOnDevice, failure: Option<&Error>) {
        let place = format!("kernel {} on {}", kernel.name(), kernel.device);
        self.ran += 1;
        self.failures.extend(failure.map(|error| error.clone().within(place)));
    }

    /// Logs each failure, and fails with the gravest one's status. To have run nothing fails too.
    pub fn conclude(&self) -> Result<()> {
        self.failures.iter().for_each(|failure| log::error!("{failure}"));
        let gravity =
            |kind: &ErrorKind| (*kind == ErrorKind::BadInput, *kind == ErrorKind::WrongAnswer);
        let (failed, ran) = (self.failures.len(), self.ran);
        match self.failures.iter().map(|failure| failure.kind).max_by_key(gravity) {
            Some(kind) => Err(Error::new(kind, format_args!("{failed} of {ran} rows failed"))),
            None if ran == 0 => Err(Error::no_device(
                "no kernel can run on these devices; `quern kernels` says why",
            )),
            None => Ok(()),
        }
    }
}

/// What `--device` takes for this device.
pub fn label(device: &Device) -> String {
    device.number.map_or("cpu".into(), |number| number.to_string())
}

/// Sizes as a JSON object.
pub fn sizes(tuning: &Tuning) -> Value {
    tuning.values().collect()
}

/// A change such as `+2.5%`.
pub fn percent(change: f64) -> String {
    format!("{:+.1}%", 100.0 * change)
}
