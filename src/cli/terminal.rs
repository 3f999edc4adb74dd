//! Results on stdout; notes and progress on stderr, as a bar or, in a log, an occasional line.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use log::{Level, LevelFilter};
use serde_json::Value;
use zeroize::Zeroizing;

use super::redact::hide_keys;
use crate::config::Settings;
use crate::session::{Console, Status};
use crate::sync::IgnorePoison;
use crate::{Context, Error, Result};

/// Plain progress lines begin after the first interval, which then doubles up to the second.
const FIRST_LINE: Duration = Duration::from_secs(5);
const RAREST_LINE: Duration = Duration::from_secs(300);
const BAR_STEPS: u64 = 1000;

/// What stderr shows of progress. The process has one stderr, and so one of these.
struct Screen {
    bar: Option<ProgressBar>,
    next_line: Option<(Instant, Duration)>,
    /// Gets a copy of every line.
    log: Option<File>,
}

fn screen() -> MutexGuard<'static, Screen> {
    static SCREEN: Mutex<Screen> = Mutex::new(Screen { bar: None, next_line: None, log: None });
    SCREEN.lock().ignore_poison()
}

/// Writes with the bar out of the way.
fn write_beside_bar(mut stream: impl Write, text: &str) -> io::Result<()> {
    let mut write = || stream.write_all(text.as_bytes()).and_then(|()| stream.flush());
    let mut screen = screen();
    if let Some(log) = &mut screen.log {
        // Results have files of their own, so a log that cannot be written ends nothing.
        let _ = log.write_all(text.as_bytes());
    }
    match &screen.bar {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// One line on stderr. A closed terminal must not end the work, so a failure is ignored.
pub fn say(level: Level, message: &str) {
    let prefix = match level {
        Level::Error => "error: ",
        Level::Warn => "warning: ",
        _ => "",
    };
    let message = if level <= Level::Warn { &hide_keys(message) } else { message };
    let _ = write_beside_bar(io::stderr(), &format!("{prefix}{message}\n"));
}

/// The end of a command whose reader, such as `head`, has seen enough.
pub fn closed_pipe() -> Error {
    Error::other("standard output is closed")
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
    Arc::new(Terminal { json: settings.json, quiet: settings.quiet })
}

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &log::Record) {
        say(record.level(), &record.args().to_string());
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
        match write_beside_bar(io::stdout(), text) {
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Err(closed_pipe()),
            written => written.context("cannot write to standard output"),
        }
    }

    fn raw_status(&self, text: &str) {
        let _ = write_beside_bar(io::stderr(), text);
    }

    fn status(&self, status: Option<&Status>) {
        match status.filter(|_| !self.quiet) {
            None => screen().bar.take().iter().for_each(ProgressBar::finish_and_clear),
            Some(status) if io::stderr().is_terminal() => draw_bar(status),
            Some(status) if is_line_due() => {
                say(Level::Info, &format!("{}: {}", status.title, figures(status)));
            }
            Some(_) => {}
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
        rpassword::prompt_password(prompt).map(Zeroizing::new).map_err(|cause| match cause.kind() {
            io::ErrorKind::Interrupted => Error::stopped(),
            io::ErrorKind::UnexpectedEof => Error::bad_input("no password was typed"),
            _ => Error::bad_input(
                "there is no terminal to ask for a password on; use --password-file",
            ),
        })
    }
}

fn draw_bar(status: &Status) {
    let mut screen = screen();
    let bar = screen.bar.get_or_insert_with(|| {
        let template = match status.fraction {
            Some(_) => "{prefix}\n{wide_bar} {msg}",
            None => "{prefix}\n{spinner} {wide_msg}",
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        ProgressBar::new(BAR_STEPS).with_style(style).with_prefix(status.title.clone())
    });
    bar.set_position((status.fraction.unwrap_or(0.0) * BAR_STEPS as f64) as u64);
    bar.set_message(figures(status));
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

fn figures(status: &Status) -> String {
    let (speed, unit) = status.speed;
    let parts = [
        status.fraction.map(|fraction| format!("{:.1}%", 100.0 * fraction)),
        Some(if status.rate > 0.0 {
            format!("{} {unit}", three_digits(speed))
        } else {
            "starting".into()
        }),
        status.time_left.map(|left| format!("{} left", HumanDuration(left))),
        Some(status.remark.clone()).filter(|remark| !remark.is_empty()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// A positive figure with at least three significant digits.
pub fn three_digits(figure: f64) -> String {
    let decimals = (2.0 - figure.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{figure:.decimals$}")
}
