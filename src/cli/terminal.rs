//! Results on stdout; notes and progress on stderr, as a bar or, in a log, an occasional line.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use indicatif::HumanDuration;
use log::{Level, LevelFilter};
use serde_json::Value;
use zeroize::Zeroizing;

use super::hooks;
use super::output::{self, BarState, Item};
use super::redact::hide_keys;
use crate::config::Settings;
use crate::scheduler::FAILURE_LOG;
use crate::session::{Console, Notice, Status};
use crate::sync::IgnorePoison;
use crate::{Context, Error, ErrorKind, Result};

/// Plain progress lines begin after the first interval, which then doubles up to the second.
const FIRST_LINE: Duration = Duration::from_secs(5);
const RAREST_LINE: Duration = Duration::from_secs(300);

/// Whether stderr goes to a file or a pipe.
static IS_LOG: LazyLock<bool> = LazyLock::new(|| !io::stderr().is_terminal());

/// The process has one stderr, and so one of these.
struct Screen {
    next_line: Option<(Instant, Duration)>,
    /// Gets a copy of every line.
    log: Option<File>,
}

fn screen() -> MutexGuard<'static, Screen> {
    static SCREEN: Mutex<Screen> = Mutex::new(Screen { next_line: None, log: None });
    SCREEN.lock().ignore_poison()
}

/// The text with the time before each line.
fn with_time(text: &str) -> String {
    let time = humantime::format_rfc3339_seconds(SystemTime::now());
    text.split_inclusive('\n').map(|line| format!("{time} {line}")).collect()
}

fn copy_to_log(text: &str) {
    if let Some(log) = &mut screen().log {
        // Results have files of their own, so a log that cannot be written ends nothing.
        let _ = log.write_all(with_time(text).as_bytes());
    }
}

fn to_stderr(text: &str, has_time: bool) {
    copy_to_log(text);
    // Only stdout can fail.
    let _ = output::send(Item::Stderr(if has_time { with_time(text) } else { text.into() }));
}

/// Exactly this text on stdout.
pub fn print(text: &str) -> Result<()> {
    copy_to_log(text);
    output::send(Item::Stdout(Zeroizing::new(text.into())))
}

fn line(level: Level, message: &str) -> String {
    match level {
        Level::Error => format!("error: {}\n", hide_keys(message)),
        Level::Warn => format!("warning: {}\n", hide_keys(message)),
        _ => format!("{message}\n"),
    }
}

/// One line on stderr.
pub fn say(level: Level, message: &str) {
    to_stderr(&line(level, message), *IS_LOG);
}

/// Tells the user why a command ended early, unless the user's own pipe ended it.
pub fn report(error: &Error) {
    let message = error.to_string();
    if error.is_stop() {
        say(Level::Info, &message);
    } else if *error != output::closed_pipe() {
        // A refusal is the answer to a command, and no line of a run's log.
        to_stderr(&line(Level::Error, &message), *IS_LOG && error.kind != ErrorKind::BadInput);
        hooks::on_failure(&message, Some(error.kind as i32));
    }
}

/// Sends `log` to stderr, and returns the console for these settings.
pub fn install(settings: &Settings) -> Arc<dyn Console> {
    // It fails only if a logger is already there, which then serves.
    let _ = log::set_logger(&Logger);
    log::set_max_level(match (settings.verbose, settings.quiet) {
        (true, _) => LevelFilter::Debug,
        (false, true) => LevelFilter::Warn,
        (false, false) => LevelFilter::Info,
    });
    hooks::install(settings);
    Arc::new(Terminal { json: settings.json, quiet: settings.quiet })
}

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &log::Record) {
        let message = record.args().to_string();
        say(record.level(), &message);
        if record.target() == FAILURE_LOG {
            hooks::on_failure(&message, None);
        }
    }

    fn flush(&self) {}
}

struct Terminal {
    json: bool,
    quiet: bool,
}

impl Console for Terminal {
    fn result(&self, text: &str, json: &Value) -> Result<()> {
        // The line may hold a key that the user asked to see.
        self.raw_output(&Zeroizing::new(if self.json {
            format!("{json}\n")
        } else {
            format!("{text}\n")
        }))
    }

    fn raw_output(&self, text: &str) -> Result<()> {
        print(text)
    }

    fn raw_status(&self, text: &str) {
        to_stderr(text, false);
    }

    fn status(&self, status: Option<&Status>) {
        if status.is_some() {
            hooks::note_work();
        }
        let figures =
            |status: &Status| figures(status, (status.rate > 0.0).then_some(status.speed));
        match status {
            _ if self.quiet => {}
            _ if !*IS_LOG => {
                let state = |status: &Status| {
                    let Status { title, fraction, .. } = status.clone();
                    BarState { title, fraction, figures: figures(status) }
                };
                let _ = output::send(Item::Bar(status.map(state)));
            }
            Some(status) if is_line_due() => {
                say(Level::Info, &format!("{}: {}", status.title, figures(status)));
            }
            _ => {}
        }
    }

    fn notify(&self, notice: Notice) {
        match notice {
            Notice::Result(result) => hooks::on_result(result),
            Notice::Idle => hooks::on_idle(),
        }
    }

    fn copy_to(&self, log: Option<&Path>) -> Result<()> {
        let open = |path: &Path| {
            let file = File::options().append(true).create(true).open(path);
            file.context(format_args!("cannot write {}", path.display()))
        };
        screen().log = log.map(open).transpose()?;
        Ok(())
    }

    fn ask_secret(&self, prompt: &str) -> Result<Zeroizing<String>> {
        output::flush()?;
        rpassword::prompt_password(prompt).map(Zeroizing::new).map_err(|cause| match cause.kind() {
            io::ErrorKind::Interrupted => Error::stopped(),
            io::ErrorKind::UnexpectedEof => Error::bad_input("no password was typed"),
            _ => Error::bad_input(
                "there is no terminal to ask for a password on; use --password-file",
            ),
        })
    }
}

fn is_line_due() -> bool {
    let mut screen = screen();
    let (last, interval) = screen.next_line.get_or_insert((Instant::now(), FIRST_LINE));
    let is_due = last.elapsed() >= *interval;
    if is_due {
        (*last, *interval) = (Instant::now(), RAREST_LINE.min(*interval * 2));
    }
    is_due
}

/// A job's progress in a few words. `speed` is `None` until it is measured.
pub fn figures(status: &Status, speed: Option<(f64, &str)>) -> String {
    let parts = [
        status.fraction.map(|fraction| format!("{:.1}%", 100.0 * fraction)),
        Some(speed.map_or("starting".into(), |(it, unit)| format!("{} {unit}", three_digits(it)))),
        status.time_left.map(|left| format!("{} left", HumanDuration(left))),
        Some(status.remark.clone()).filter(|remark| !remark.is_empty()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// A figure with at least three significant digits, unless it is 0.
pub fn three_digits(figure: f64) -> String {
    if figure == 0.0 {
        return "0".into();
    }
    let decimals = (2.0 - figure.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{figure:.decimals$}")
}
