//! A scratch GIMPS folder, and quern running in it.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::common::system::{self, Signal};
use crate::common::{self, Owned, Ran, wait_until};

pub const WORK: &str = "worktodo.txt";
pub const RESULTS: &str = "results.json.txt";

/// An assignment that takes the CPU days.
pub const LONG: &str = "Factor=140000041,76,77\n";

pub struct Folder(common::Folder);

impl std::ops::Deref for Folder {
    type Target = common::Folder;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A run in the background, which ends with the test.
pub struct Running {
    child: Owned,
    stderr: tempfile::NamedTempFile,
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(common::Folder::new());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    /// Writes a file as if a while ago, so that quern does not wait for the rest of a last line.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        self.0.write(name, content);
        let file = fs::File::options().write(true).open(self.join(name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    }

    pub fn has(&self, name: &str) -> bool {
        self.join(name).exists()
    }

    /// The names that a user sees, in order.
    pub fn listing(&self) -> Vec<String> {
        let names = fs::read_dir(self.path()).unwrap().map(|it| it.unwrap().file_name());
        let mut names: Vec<_> = names.map(|it| it.into_string().unwrap()).collect();
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        names
    }

    /// Does something to a file under its lock, as AutoPrimeNet does.
    pub fn locked(&self, name: &str, action: impl FnOnce()) {
        let lock = self.join(&format!("{name}.lck"));
        wait_until("the lock is free", || fs::File::create_new(&lock).is_ok());
        action();
        fs::remove_file(lock).unwrap();
    }

    pub fn append_locked(&self, name: &str, text: &str) {
        self.locked(name, || {
            let file = fs::File::options().append(true).create(true).open(self.join(name));
            file.unwrap().write_all(text.as_bytes()).unwrap();
        });
    }

    /// quern in this folder. Its own commands get the built-in device unless they name another.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.0.command(arguments);
        if !arguments.starts_with("mfakt") && !arguments.contains("--device") {
            command.arg("--device=cpu");
        }
        command
    }

    pub fn try_run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// Runs quern, which must succeed.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> Ran {
        self.try_run(arguments).exits(0)
    }

    pub fn start(&self, arguments: &str) -> Running {
        Running::start(self.command(arguments))
    }

    pub fn results(&self) -> Vec<Value> {
        common::json_lines(&self.read(RESULTS))
    }

    /// Each result in short, such as `11 1-8 23,89`, with `partial` after one that is.
    pub fn summary(&self) -> Vec<String> {
        let short = |result: &Value| {
            let (p, from, to) = (&result["exponent"], &result["bitlo"], &result["bithi"]);
            let partial = if result["rangecomplete"] == true { "" } else { " partial" };
            format!("{p} {from}-{to} {}{partial}", factors(result).join(",")).trim().to_owned()
        };
        self.results().iter().map(short).collect()
    }

    /// The factors in each result of each exponent.
    pub fn findings(&self) -> BTreeMap<u64, Vec<Vec<String>>> {
        let mut findings = BTreeMap::<_, Vec<_>>::new();
        for result in self.results() {
            findings
                .entry(result["exponent"].as_u64().unwrap())
                .or_default()
                .push(factors(&result));
        }
        findings
    }
}

fn factors(result: &Value) -> Vec<String> {
    serde_json::from_value(result["factors"].clone()).unwrap_or_default()
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let stderr = tempfile::NamedTempFile::new().unwrap();
        command.stdout(Stdio::null()).stderr(stderr.reopen().unwrap());
        Self { child: Owned(command.spawn().unwrap()), stderr }
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    #[track_caller]
    pub fn wait_for(&self, words: &str) {
        wait_until(words, || self.stderr().contains(words));
    }

    pub fn signal(&self, signal: Signal) {
        system::send(&self.child.0, signal);
    }

    #[cfg(target_os = "linux")]
    pub fn id(&self) -> i32 {
        self.child.0.id() as i32
    }

    #[track_caller]
    pub fn end(mut self) -> Ran {
        wait_until("quern ends", || self.child.0.try_wait().unwrap().is_some());
        let status = self.child.0.wait().unwrap().code();
        Ran { status, stdout: String::new(), stderr: self.stderr() }
    }

    #[track_caller]
    pub fn stop(self, signal: Signal) -> Ran {
        self.signal(signal);
        self.end()
    }
}

/// Runs a test that must act while a stage is running. The test returns `None` if the stage was
/// over too soon, and is then given a stage that ends at a higher level.
pub fn with_ever_longer_stages(first_level: u32, test: impl FnMut(u32) -> Option<()>) {
    (first_level..64).find_map(test).expect("every stage was over too soon");
}

/// A checkpoint line with its checksum.
pub fn sealed(line: &str) -> String {
    format!("{line} {:08X}", crc32fast::hash(line.as_bytes()))
}
