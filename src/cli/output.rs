//! The thread that writes to stdout and stderr. A write blocks for as long as nobody reads, as
//! under `| less` or while text is selected in a Windows console, and the run must still save and
//! stop then.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Condvar, Mutex, MutexGuard, Once};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use zeroize::Zeroizing;

use super::signals;
use crate::sync::IgnorePoison;
use crate::{Error, Result};

/// With this many items waiting, results hold up the run and all else is dropped.
const MOST_WAITING: usize = 4096;
/// How long a caller waits for its item to be written, and how often a wait looks at the stop flag.
const WRITE_TIME: Duration = Duration::from_millis(100);
/// A caller that comes this soon after the last does not wait, so a flood runs at full speed.
const FLOOD_GAP: Duration = Duration::from_millis(1);
/// How long a run that is stopping waits for its reader.
const STOP_TIME: Duration = Duration::from_secs(1);
const BAR_STEPS: u64 = 1000;

pub enum Item {
    /// It may hold a key that the user asked to see.
    Stdout(Zeroizing<String>),
    Stderr(String),
    /// Draws the progress bar on stderr, or with `None` removes it.
    Bar(Option<BarState>),
}

pub struct BarState {
    pub title: String,
    pub fraction: Option<f64>,
    pub figures: String,
}

struct OutputQueue {
    waiting: VecDeque<Item>,
    is_writing: bool,
    last_call: Option<Instant>,
    /// Why stdout could not be written.
    failure: Option<Error>,
}

static QUEUE: Mutex<OutputQueue> = Mutex::new(OutputQueue {
    waiting: VecDeque::new(),
    is_writing: false,
    last_call: None,
    failure: None,
});
static ITEM_ADDED: Condvar = Condvar::new();
static ITEMS_WRITTEN: Condvar = Condvar::new();

type LockedOutput = MutexGuard<'static, OutputQueue>;

impl OutputQueue {
    fn is_busy(&mut self) -> bool {
        self.is_writing || !self.waiting.is_empty()
    }

    fn is_full(&mut self) -> bool {
        self.waiting.len() >= MOST_WAITING
    }
}

/// The end of a command whose reader, such as `head`, has seen enough.
pub fn closed_pipe() -> Error {
    Error::other("standard output is closed")
}

/// Queues an item. It fails only for stdout, if this or an earlier write to it has failed.
pub fn send(item: Item) -> Result<()> {
    static WRITER: Once = Once::new();
    WRITER.call_once(|| drop(std::thread::spawn(write_for_ever)));
    let (mut queue, is_stdout) = (QUEUE.lock().ignore_poison(), matches!(item, Item::Stdout(_)));
    if is_stdout {
        queue = wait_while(queue, OutputQueue::is_full)?;
    } else if queue.is_full() {
        return Ok(());
    }
    let waits = !queue.is_busy() && queue.last_call.is_none_or(|it| it.elapsed() > FLOOD_GAP);
    // Only the latest state of the bar is worth drawing.
    queue.waiting.pop_back_if(|last| matches!((&*last, &item), (Item::Bar(_), Item::Bar(_))));
    queue.waiting.push_back(item);
    ITEM_ADDED.notify_one();
    if waits {
        queue = ITEMS_WRITTEN
            .wait_timeout_while(queue, WRITE_TIME, OutputQueue::is_busy)
            .ignore_poison()
            .0;
    }
    queue.last_call = Some(Instant::now());
    queue.failure.clone().filter(|_| is_stdout).map_or(Ok(()), Err)
}

/// Waits until all is written. It fails if stdout could not be, or if a stop cuts the wait short.
pub fn flush() -> Result<()> {
    wait_while(QUEUE.lock().ignore_poison(), OutputQueue::is_busy)?
        .failure
        .clone()
        .map_or(Ok(()), Err)
}

/// After a stop, all such waits together take at most [`STOP_TIME`].
fn wait_while(
    mut queue: LockedOutput,
    condition: fn(&mut OutputQueue) -> bool,
) -> Result<LockedOutput> {
    static STOP_SEEN: std::sync::OnceLock<Instant> = std::sync::OnceLock::new();
    while condition(&mut queue) {
        if signals::stop().is_requested()
            && STOP_SEEN.get_or_init(Instant::now).elapsed() > STOP_TIME
        {
            return Err(Error::stopped());
        }
        queue = ITEMS_WRITTEN.wait_timeout(queue, WRITE_TIME).ignore_poison().0;
    }
    Ok(queue)
}

fn write_for_ever() {
    let (mut bar, mut queue) = (None, QUEUE.lock().ignore_poison());
    loop {
        queue = ITEM_ADDED.wait_while(queue, |queue| queue.waiting.is_empty()).ignore_poison();
        let items = std::mem::take(&mut queue.waiting);
        queue.is_writing = true;
        drop(queue);
        let failure = items.into_iter().filter_map(|item| write(item, &mut bar).err()).last();
        queue = QUEUE.lock().ignore_poison();
        queue.is_writing = false;
        queue.failure = queue.failure.take().or(failure);
        ITEMS_WRITTEN.notify_all();
    }
}

fn write(item: Item, bar: &mut Option<ProgressBar>) -> Result<()> {
    let beside_bar = |stream: &mut dyn Write, text: &str| {
        let mut write = || stream.write_all(text.as_bytes()).and_then(|()| stream.flush());
        match &bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    };
    match item {
        Item::Stdout(text) => {
            return beside_bar(&mut io::stdout(), &text).map_err(|cause| match cause.kind() {
                io::ErrorKind::BrokenPipe => closed_pipe(),
                _ => Error::other(cause).within("cannot write to standard output"),
            });
        }
        // A closed terminal must not end the work.
        Item::Stderr(text) => drop(beside_bar(&mut io::stderr(), &text)),
        Item::Bar(None) => bar.take().iter().for_each(ProgressBar::finish_and_clear),
        Item::Bar(Some(state)) => draw(bar, state),
    }
    Ok(())
}

fn draw(bar: &mut Option<ProgressBar>, BarState { title, fraction, figures }: BarState) {
    bar.take_if(|bar| bar.prefix() != title).iter().for_each(ProgressBar::finish_and_clear);
    let bar = bar.get_or_insert_with(|| {
        let template = match fraction {
            Some(_) => "{prefix}\n{wide_bar} {msg}",
            None => "{prefix}\n{spinner} {wide_msg}",
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        ProgressBar::new(BAR_STEPS).with_style(style).with_prefix(title)
    });
    bar.set_position((fraction.unwrap_or(0.0) * BAR_STEPS as f64) as u64);
    bar.set_message(figures);
}
