//! A thread that keeps a run's status file up to date and looks for requests. It goes on while the
//! task waits for work, for a lock or for a reader of its output.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::console::Status;
use super::devices::LocalDevices;
use super::run_status::{DeviceStatus, RunStatus, StatusFile, StopRequest};
use super::stop::Stop;
use crate::Result;
use crate::meter::Meter;
use crate::scheduler::Job;
use crate::sync::IgnorePoison;

/// A run that is shorter than the first interval writes no file.
const FIRST_INTERVAL: Duration = Duration::from_millis(200);
const INTERVAL: Duration = Duration::from_millis(500);
/// A device's speed is the mean over about this many intervals.
const READINGS: u32 = 10;

/// What the task has last said of its work.
#[derive(Clone, Default)]
pub struct Activity {
    /// The job, which stays until the next one begins or work runs out.
    pub job: Option<(Arc<dyn Job>, Status)>,
    pub note: Option<Value>,
}

/// The thread ends, and the file goes, when this is dropped.
#[derive(Default)]
pub struct Monitor {
    activity: Arc<Mutex<Activity>>,
    thread: Mutex<Option<(Sender<()>, JoinHandle<()>)>>,
}

impl Monitor {
    pub fn activity(&self) -> MutexGuard<'_, Activity> {
        self.activity.lock().ignore_poison()
    }

    /// Starts the thread, unless it runs already.
    pub fn start(&self, dir: &Path, devices: &Arc<LocalDevices>, stop: &Stop) {
        let start = || {
            let mut writer = StatusWriter {
                dir: dir.into(),
                started: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
                activity: self.activity.clone(),
                devices: devices.clone(),
                stop: stop.clone(),
                file: None,
                written: None,
                speeds: Vec::new(),
            };
            let (sender, receiver) = mpsc::channel();
            let thread = std::thread::spawn(move || {
                StatusFile::remove_stale(&writer.dir);
                let mut wait = FIRST_INTERVAL;
                while receiver.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                    // The work does not depend on it, and reports a full disk itself.
                    if let Err(error) = writer.update() {
                        log::debug!("`quern status` is out of date: {error}");
                    }
                    wait = INTERVAL;
                }
            });
            (sender, thread)
        };
        self.thread.lock().ignore_poison().get_or_insert_with(start);
    }

    /// Ends the thread and removes the file, until the next start.
    pub fn stop(&self) {
        if let Some((sender, thread)) = self.thread.lock().ignore_poison().take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.stop();
    }
}

struct StatusWriter {
    dir: PathBuf,
    started: String,
    activity: Arc<Mutex<Activity>>,
    devices: Arc<LocalDevices>,
    stop: Stop,
    file: Option<StatusFile>,
    written: Option<RunStatus>,
    /// One for each device.
    speeds: Vec<DeviceSpeed>,
}

impl StatusWriter {
    fn update(&mut self) -> Result<()> {
        // The folder may have been removed and made again.
        if !self.file.as_ref().is_some_and(StatusFile::exists) {
            (self.file, self.written) = (StatusFile::create(&self.dir)?, None);
        }
        self.take_requests();
        let status = self.status();
        if let Some(file) = self.file.as_mut().filter(|_| self.written.as_ref() != Some(&status)) {
            file.write(&status)?;
            self.written = Some(status);
        }
        Ok(())
    }

    fn take_requests(&self) {
        let has = |request| self.file.as_ref().is_some_and(|file| file.has(request));
        if has(StopRequest::Stop) && !self.stop.is_requested() {
            log::info!("`quern stop` asks this run to save and stop");
            self.stop.request();
        }
        if has(StopRequest::Finish) && !self.stop.is_finishing() {
            log::info!("`quern stop` asks this run to finish its current job and then stop");
            self.stop.request_finish();
        }
    }

    fn status(&mut self) -> RunStatus {
        let Activity { job, note } = self.activity.lock().ignore_poison().clone();
        let (job, status) = job.unzip();
        let tried = self.devices.started().map(|it| it.tried_by_device()).unwrap_or_default();
        self.speeds.resize_with(tried.len(), DeviceSpeed::new);
        let devices = tried.iter().zip(&mut self.speeds).map(|((device, tried), speed)| {
            DeviceStatus { name: device.to_string(), speed: speed.measure(job.as_deref(), *tried) }
        });
        let devices = Vec::from_iter(devices);
        let Status { fraction, time_left, rate, speed, remark, .. } = status.unwrap_or_default();
        // A short job has no speed of its own, and a cluster's has no devices here.
        let of_devices = devices.iter().filter_map(|device| device.speed).reduce(|a, b| a + b);
        RunStatus {
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").into(),
            started: self.started.clone(),
            finishing: self.stop.is_finishing(),
            job: job.as_ref().map(|job| job.title()),
            fraction,
            job_seconds_left: time_left.map(|left| left.as_secs()),
            speed: of_devices.or((rate > 0.0).then_some(speed.0)),
            speed_unit: job.map(|job| job.speed(0.0).1.into()),
            remark,
            devices,
            note,
        }
    }
}

/// One device's speed in the users' terms, over any number of jobs with the same unit.
struct DeviceSpeed {
    meter: Meter,
    unit: &'static str,
    /// The candidates that the device has tried, and their worth in that unit times a second.
    tried: f64,
    worth: f64,
}

impl DeviceSpeed {
    fn new() -> Self {
        Self { meter: Meter::over(READINGS), unit: "", tried: 0.0, worth: 0.0 }
    }

    fn measure(&mut self, job: Option<&dyn Job>, tried: f64) -> Option<f64> {
        let more = tried - std::mem::replace(&mut self.tried, tried);
        let Some((worth, unit)) = job.map(|job| job.speed(more)) else {
            self.meter.pause();
            return None;
        };
        if unit != self.unit {
            *self = Self { unit, tried, ..Self::new() };
        }
        self.worth += worth;
        self.meter.observe(self.worth);
        (self.meter.seconds() > 0.0).then(|| self.meter.rate())
    }
}
