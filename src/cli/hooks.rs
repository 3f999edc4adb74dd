//! Runs the user's commands for results, failures and the end of work. They run one at a time, on a
//! thread of their own, so a slow one holds up only the others.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::{Child, Command};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use super::redact::hide_keys;
use super::signals;
use crate::config::Settings;
use crate::device::added_driver_variables;
use crate::sync::IgnorePoison;

/// A command is killed after this long.
const TIME_LIMIT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// Further results are dropped while this many events wait.
const MOST_WAITING: usize = 1000;
/// How long the process waits for the commands at its end, and after a stop.
const EXIT_TIME: Duration = Duration::from_secs(5);
const STOP_TIME: Duration = Duration::from_millis(500);
/// Of the events that still wait then, this many of the latest get their commands started at once.
const MOST_AT_EXIT: usize = 32;
/// How much of a command's output is shown.
const OUTPUT_LIMIT: u64 = 2000;
/// quern's variables that may hold a secret.
const SECRET_VARIABLES: [&str; 2] = ["QUERN_TOKEN", "QUERN_SERVER"];

struct Hooks {
    settings: Option<Settings>,
    waiting: VecDeque<Call>,
    /// Whether the thread runs. It ends when nothing waits.
    has_thread: bool,
    /// Whether no work has been done since the last `idle` event.
    is_idle: bool,
    dropped: usize,
}

/// One event, and the command that gets it.
struct Call {
    event: &'static str,
    command: String,
    input: Value,
}

static THREAD_ENDED: Condvar = Condvar::new();

fn hooks() -> MutexGuard<'static, Hooks> {
    static HOOKS: Mutex<Hooks> = Mutex::new(Hooks {
        settings: None,
        waiting: VecDeque::new(),
        has_thread: false,
        is_idle: false,
        dropped: 0,
    });
    HOOKS.lock().ignore_poison()
}

/// Later events go to the commands of these settings.
pub fn install(settings: &Settings) {
    hooks().settings = Some(settings.clone());
}

/// A result, as its results file has it.
pub fn on_result(result: &Value) {
    note_work();
    send("result", |settings| &settings.on_result, || json!({ "result": result }));
}

/// A failure. `status` is the exit status if it ends the run.
pub fn on_failure(message: &str, status: Option<i32>) {
    let members = || json!({ "message": hide_keys(message), "status": status });
    send("failure", |settings| &settings.on_failure, members);
}

/// Work has run out. Repeats count only after [`note_work`].
pub fn on_idle() {
    if !std::mem::replace(&mut hooks().is_idle, true) {
        send("idle", |settings| &settings.on_idle, || json!({}));
    }
}

pub fn note_work() {
    hooks().is_idle = false;
}

fn send(
    event: &'static str,
    command: fn(&Settings) -> &Option<String>,
    members: impl FnOnce() -> Value,
) {
    let mut hooks = hooks();
    let Some(settings) = &hooks.settings else { return };
    let Some(command) = command(settings).clone().filter(|it| !it.trim().is_empty()) else {
        return;
    };
    if event == "result" && hooks.waiting.len() >= MOST_WAITING {
        hooks.dropped += 1;
        return;
    }
    let mut input = members();
    let dir = std::path::absolute(&settings.dir).unwrap_or(settings.dir.clone());
    input["event"] = json!(event);
    input["time"] = json!(humantime::format_rfc3339_seconds(SystemTime::now()).to_string());
    input["dir"] = json!(dir.to_string_lossy());
    hooks.waiting.push_back(Call { event, command, input });
    if !std::mem::replace(&mut hooks.has_thread, true) {
        std::thread::spawn(run_all);
    }
}

fn run_all() {
    let next = || {
        let mut hooks = hooks();
        hooks.has_thread = !hooks.waiting.is_empty();
        hooks.waiting.pop_front()
    };
    while let Some(call) = next() {
        if let Err(cause) = call.run() {
            log::warn!("--on-{}: {cause}", call.event);
        }
    }
    warn_of_dropped();
    THREAD_ENDED.notify_all();
}

fn warn_of_dropped() {
    let dropped = std::mem::take(&mut hooks().dropped);
    if dropped > 0 {
        log::warn!("{dropped} events came too fast for their command, which did not get them");
    }
}

/// Gives the commands a little time before the process exits. Those that need more outlive it.
pub fn finish() {
    let (began, mut hooks) = (Instant::now(), hooks());
    let limit = || if signals::stop().is_requested() { STOP_TIME } else { EXIT_TIME };
    while hooks.has_thread && began.elapsed() < limit() {
        hooks = THREAD_ENDED.wait_timeout(hooks, STOP_TIME).ignore_poison().0;
    }
    let mut waiting = std::mem::take(&mut hooks.waiting);
    hooks.dropped += waiting.drain(..waiting.len().saturating_sub(MOST_AT_EXIT)).count();
    drop(hooks);
    for call in waiting {
        if let Err(cause) = call.start() {
            log::warn!("--on-{}: {cause}", call.event);
        }
    }
    warn_of_dropped();
}

impl Call {
    /// Returns the process and its output. Both input and output are files, so neither side can
    /// block the other, and a process that outlives quern holds none of quern's pipes.
    fn start(&self) -> io::Result<(Child, File)> {
        let (mut input, output) = (tempfile::tempfile()?, tempfile::tempfile()?);
        input.write_all(format!("{}\n", self.input).as_bytes())?;
        input.rewind()?;
        let mut command = shell(&self.command);
        command.stdin(input).stdout(output.try_clone()?).stderr(output.try_clone()?);
        let withheld = SECRET_VARIABLES.iter().chain(added_driver_variables());
        withheld.for_each(|name| _ = command.env_remove(name));
        Ok((command.spawn()?, output))
    }

    /// Runs the command to its end, and passes on what it has printed.
    fn run(&self) -> io::Result<()> {
        let (began, (mut child, mut output)) = (Instant::now(), self.start()?);
        while child.try_wait()?.is_none() {
            if began.elapsed() > TIME_LIMIT {
                kill(&mut child)?;
                return Err(io::Error::other(format!(
                    "the command was killed after {TIME_LIMIT:?}"
                )));
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        let (status, mut bytes) = (child.wait()?, Vec::new());
        output.rewind()?;
        output.take(OUTPUT_LIMIT).read_to_end(&mut bytes)?;
        let printed = String::from_utf8_lossy(&bytes).trim().replace(char::is_control, " ");
        if !status.success() {
            let reason = format!("the command failed ({status}) {printed}");
            return Err(io::Error::other(reason.trim_end()));
        }
        if !printed.is_empty() {
            log::info!("--on-{}: {printed}", self.event);
        }
        Ok(())
    }
}

/// A process group of its own keeps Ctrl-C from it, and lets its children be killed with it.
#[cfg(unix)]
fn shell(line: &str) -> Command {
    use std::os::unix::process::CommandExt;

    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]).process_group(0);
    command
}

#[cfg(windows)]
fn shell(line: &str) -> Command {
    use std::os::windows::process::CommandExt;

    use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

    let mut command = Command::new(std::env::var_os("ComSpec").unwrap_or("cmd".into()));
    // With /S, cmd takes off the outer quotes and leaves the line as the user typed it.
    command.raw_arg(format!("/D /S /C \"{line}\"")).creation_flags(CREATE_NEW_PROCESS_GROUP);
    command
}

fn kill(child: &mut Child) -> io::Result<()> {
    #[cfg(unix)]
    // SAFETY: the call takes no pointer, and the child is not reaped, so the group is still its.
    unsafe {
        libc::killpg(child.id() as i32, libc::SIGKILL)
    };
    child.kill().and_then(|()| child.wait()).map(drop)
}
