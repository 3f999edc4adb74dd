//! What the integration tests share: a scratch folder to run quern in, and the devices to test on.

// Each test program uses its own part of this.
#![allow(dead_code)]

pub mod system;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use quern::config::Settings;
use quern::device::DeviceKind;
use quern::internals::Inventory;
use serde_json::Value;
use tempfile::TempDir;

/// Whether the machine has an OpenCL device. Tests that need one pass without it, unless
/// `QUERN_REQUIRE_OPENCL` is set, as it is in CI.
pub fn has_opencl() -> bool {
    static FOUND: LazyLock<bool> = LazyLock::new(|| {
        let devices = Inventory::take(&Settings::default()).devices;
        devices.iter().any(|device| device.info.kind != DeviceKind::Host)
    });
    let is_required = std::env::var_os("QUERN_REQUIRE_OPENCL").is_some();
    assert!(*FOUND || !is_required, "QUERN_REQUIRE_OPENCL is set, and there is no OpenCL device");
    *FOUND
}

/// The values of `--device` that this machine can test: `cpu`, and `opencl` if it has that.
pub fn device_kinds() -> Vec<&'static str> {
    ["cpu"].into_iter().chain(has_opencl().then_some("opencl")).collect()
}

/// Looks until it sees something. A cheap look is repeated soon, so that it catches a brief state.
#[track_caller]
pub fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        let asked = Instant::now();
        if let Some(seen) = look() {
            return seen;
        }
        assert!(began.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        let pause = (10 * asked.elapsed()).min(Duration::from_millis(100));
        std::thread::sleep(pause.max(Duration::from_millis(2)));
    }
}

/// Looks until something holds.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    until(what, || holds().then_some(()));
}

/// How a run of quern ended.
#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().expect("quern starts");
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self:#?}");
        self
    }

    /// Asserts that stderr holds a text, in which a slash also stands for Windows' backslash.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let plain = |text: &str| text.replace(std::path::MAIN_SEPARATOR, "/");
        assert!(plain(&self.stderr).contains(&plain(text)), "no {text:?} in {self:#?}");
        self
    }

    /// The objects that `--json` printed.
    #[track_caller]
    pub fn objects(&self) -> Vec<Value> {
        json_lines(&self.stdout)
    }
}

#[track_caller]
pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

/// An empty folder that is deleted afterwards.
pub struct Folder {
    work: TempDir,
    /// Device locks, caches and the data folder go here, so that tests do not meet through them.
    private: TempDir,
}

impl Folder {
    pub fn new() -> Self {
        Self { work: TempDir::new().unwrap(), private: TempDir::new().unwrap() }
    }

    pub fn path(&self) -> &Path {
        self.work.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.join(name).parent().unwrap()).unwrap();
        fs::write(self.join(name), content).unwrap();
    }

    /// A file's text; empty if it is missing.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.join(name)).unwrap_or_default()
    }

    /// The files whose names end so.
    pub fn files_ending(&self, suffix: &str) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.path()).unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.to_string_lossy().ends_with(suffix)).collect()
    }

    /// A program, ready to run here.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path());
        let folders = ["TMPDIR", "TMP", "QUERN_CACHE_DIR", "XDG_DATA_HOME"];
        command.envs(folders.map(|name| (name, self.private.path())));
        command
    }

    /// quern with these blank-separated arguments, ready to run here.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_quern"));
        command.args(arguments.split_whitespace());
        command
    }

    /// Runs quern here to its end.
    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// Puts a kernel file with one piece of text replaced into `kernels/`, for `--kernel-dir kernels`.
    #[track_caller]
    pub fn spoil_kernel(&self, file: &str, right: &str, wrong: &str) {
        let source =
            fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels").join(file))
                .unwrap();
        assert_eq!(source.matches(right).count(), 1, "{right:?} must occur once in {file}");
        self.write(&format!("kernels/{file}"), source.replace(right, wrong));
    }
}

/// A process that is killed when this is dropped.
pub struct Owned(pub Child);

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
