//! Turns the system's requests to end into a request to save and stop: SIGINT, SIGTERM and SIGHUP,
//! or on Windows Ctrl-C, Ctrl-Break and the closing of the console.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use crate::session::Stop;
use crate::{Context, ErrorKind, Result};

/// A Ctrl-C this soon after the first is the same request: `timeout`, for one, signals both the
/// process and its group.
const ECHO_MILLISECONDS: u64 = 500;

static HANDLER: OnceLock<Handler> = OnceLock::new();

/// The process's stop flag.
pub fn stop() -> &'static Stop {
    &Handler::get().stop
}

/// Makes signals raise that flag, and returns it. A second Ctrl-C exits at once.
pub fn catch() -> Result<Stop> {
    static REGISTERED: OnceLock<Result<()>> = OnceLock::new();
    REGISTERED
        .get_or_init(|| register().context("cannot catch signals"))
        .clone()
        .map(|()| stop().clone())
}

/// Its methods only read the clock, change atomics and exit, as a signal handler may.
struct Handler {
    stop: Stop,
    began: Instant,
    /// In milliseconds since `began`.
    echo_ends: AtomicU64,
}

impl Handler {
    fn get() -> &'static Self {
        HANDLER.get_or_init(|| Self {
            stop: Stop::default(),
            began: Instant::now(),
            echo_ends: AtomicU64::new(u64::MAX),
        })
    }

    fn interrupt(&self) {
        let now = self.began.elapsed().as_millis() as u64;
        if now >= self.echo_ends.fetch_min(now + ECHO_MILLISECONDS, Ordering::Relaxed) {
            signal_hook::low_level::exit(ErrorKind::Stopped as i32);
        }
        self.stop.request();
    }
}

#[cfg(unix)]
fn register() -> io::Result<()> {
    use signal_hook::low_level::register;

    let handler = Handler::get();
    // SAFETY: see `Handler`.
    unsafe {
        register(libc::SIGINT, || handler.interrupt())?;
        register(libc::SIGTERM, || handler.stop.request())?;
        if !is_ignored(libc::SIGHUP) {
            register(libc::SIGHUP, || handler.stop.request())?;
        }
    }
    Ok(())
}

/// `nohup` leaves SIGHUP ignored, and it stays so.
#[cfg(unix)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(windows)]
fn register() -> io::Result<()> {
    use windows_sys::Win32::System::Console::{
        CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler,
    };

    /// Runs on a thread of its own.
    extern "system" fn handle(event: u32) -> i32 {
        match event {
            CTRL_C_EVENT => Handler::get().interrupt(),
            CTRL_BREAK_EVENT => Handler::get().stop.request(),
            // After a closing, a log-off or a shutdown, Windows ends the process as soon as this
            // returns, or else in five seconds. So it waits for the main thread to save and exit.
            _ => {
                Handler::get().stop.request();
                loop {
                    std::thread::park();
                }
            }
        }
        1
    }

    // SAFETY: the handler is a function, which lives as long as the process.
    match unsafe { SetConsoleCtrlHandler(Some(handle), 1) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
