//! profanity2's flags, result lines and exit statuses, over a vanity search with plain offsets.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use clap::{CommandFactory, Parser};
use serde_json::Value;

use crate::cli::redact::hide_keys;
use crate::cli::{signals, terminal};
use crate::config::{DeviceChoice, Settings};
use crate::session::{Console, Session, Status};
use crate::sync::IgnorePoison;
use crate::workloads::vanity::{
    Bits, Derivation, Goal, KeyTarget, Match, OutputPolicy, Pattern, Score, Scoring, SearchRequest,
    StopRule, Target,
};
use crate::{Context, Error, ErrorKind, Result};

/// Wipes the speed line. profanity2 sends it before every result, even into a pipe.
const CLEAR_LINE: &str = "\x1b[2K\r";
const SPEED_INTERVAL: Duration = Duration::from_secs(1);

/// The benchmark's goal: decades of work, yet short of the centuries that draw a warning.
const BENCHMARK_ZEROS: usize = 16;

/// profanity2's command line. Of several modes the first listed wins. "Private:" is an offset:
/// `quern key combine --seed FILE --offset HEX --address ADDR` makes the key.
#[derive(Parser)]
#[command(name = "profanity2", args_override_self = true)]
struct Profanity2Flags {
    /// The seed's public key: 128 hex digits
    #[arg(short = 'z', long = "publicKey", value_name = "HEX")]
    public_key: Option<String>,
    /// Score the account's contract at nonce 0
    #[arg(short, long)]
    contract: bool,

    /// Only measure the speed
    #[arg(short = '0', long)]
    benchmark: bool,
    /// Score 0 digits anywhere
    #[arg(short = '1', long)]
    zeros: bool,
    /// Score digits a-f anywhere
    #[arg(short = '2', long)]
    letters: bool,
    /// Score digits 0-9 anywhere
    #[arg(short = '3', long)]
    numbers: bool,
    /// Score leading digits equal to this one
    #[arg(short = '4', long, value_name = "DIGIT")]
    leading: Option<String>,
    /// Score bytes that agree with the mask; all but a hex digit is a wildcard
    #[arg(short = '5', long, value_name = "MASK", value_parser = Pattern::loose, allow_hyphen_values = true)]
    matching: Option<Pattern>,
    /// Print every address that agrees with the whole mask
    #[arg(short, long, value_name = "MASK", value_parser = Pattern::loose, allow_hyphen_values = true)]
    exact: Option<Pattern>,
    /// Score leading digits from --min to --max
    #[arg(short = '6', long)]
    leading_range: bool,
    /// Score digits from --min to --max anywhere
    #[arg(short = '7', long)]
    range: bool,
    /// Score equal pairs outwards from the centre
    #[arg(short = '8', long)]
    mirror: bool,
    /// Score leading bytes whose two digits are equal
    #[arg(short = '9', long)]
    leading_doubles: bool,
    /// Score zero bytes anywhere
    #[arg(short = 'b', long)]
    zero_bytes: bool,

    /// The range's least digit, in decimal
    #[arg(short, long, default_value_t = 0, value_parser = clap::value_parser!(u8).range(0..=15))]
    min: u8,
    /// The range's greatest digit, in decimal
    #[arg(short = 'M', long, default_value_t = 0, value_parser = clap::value_parser!(u8).range(0..=15))]
    max: u8,

    /// Leave out this device, counting from 0; repeatable
    #[arg(short, long, value_name = "INDEX")]
    skip: Vec<usize>,
    /// quern's own: gpu, cpu, opencl, all, or numbers from `quern devices`
    #[arg(long, value_name = "WHICH")]
    device: Option<DeviceChoice>,

    /// Accepted; quern's cache notices every change by itself
    #[arg(short, long)]
    no_cache: bool,
    /// Accepted, like the next three; quern chooses its own sizes
    #[arg(short, long, value_name = "N")]
    work: Option<u64>,
    #[arg(short = 'W', long, value_name = "N")]
    work_max: Option<u64>,
    #[arg(short, long, value_name = "N")]
    inverse_size: Option<u64>,
    #[arg(short = 'I', long, value_name = "N")]
    inverse_multiple: Option<u64>,
}

impl Profanity2Flags {
    fn goal(&self) -> Result<Option<Goal>> {
        let scored = |is_asked: bool, mode| {
            is_asked.then(|| (Match::default(), Some(Scoring { mode, least: 1 })))
        };
        let exactly = |pattern: Pattern| (Match::from(pattern), None);
        let first_digit = |text: &String| {
            text.chars().next().and_then(|digit| digit.to_digit(16)).ok_or("give a hex digit")
        };
        let leading = self.leading.as_ref().map(first_digit).transpose().refuse("--leading")?;
        let modes = [
            self.benchmark.then(|| exactly(Bits::leading(BENCHMARK_ZEROS, 0).into())),
            scored(self.zeros, Score::Digits(0, 0)),
            scored(self.letters, Score::Digits(10, 15)),
            scored(self.numbers, Score::Digits(0, 9)),
            leading.and_then(|digit| scored(true, Score::LeadingDigits(digit as u8, digit as u8))),
            self.matching.and_then(|mask| scored(true, Score::Matching(mask.bits))),
            self.exact.map(exactly),
            scored(self.leading_range, Score::LeadingDigits(self.min, self.max)),
            scored(self.range, Score::Digits(self.min, self.max)),
            scored(self.mirror, Score::Mirror),
            scored(self.leading_doubles, Score::LeadingDoubles),
            scored(self.zero_bytes, Score::ZeroBytes),
        ];
        let first = modes.into_iter().flatten().next();
        first.map(|(conditions, scoring)| Goal::new(conditions, scoring)).transpose()
    }

    /// The settings, with the devices that are not skipped.
    fn settings(&self) -> Result<Settings> {
        let mut settings =
            Settings { device: self.device.clone(), quiet: self.benchmark, ..Settings::default() };
        if !self.skip.is_empty() {
            let devices = crate::device::select(&settings)?.into_iter().enumerate();
            let kept: Vec<_> = devices
                .filter(|(index, _)| !self.skip.contains(index))
                .map(|(_, device)| device.number)
                .collect();
            if kept.is_empty() {
                return Err(Error::no_device("--skip leaves no device"));
            }
            let numbers = kept.into_iter().collect::<Option<_>>();
            settings.device = numbers.map(DeviceChoice::Numbers).or(settings.device);
        }
        Ok(settings)
    }
}

/// Returns the exit status. Like profanity2 it prints errors on standard output.
pub(super) fn run(arguments: &[OsString]) -> i32 {
    let (text, status) = match Profanity2Flags::try_parse_from(
        [&"profanity2".into()].into_iter().chain(arguments),
    ) {
        Err(refusal) => (refusal.to_string(), i32::from(refusal.use_stderr())),
        Ok(flags) => match search(&flags) {
            Ok(()) => return 0,
            Err(error) if error.kind == ErrorKind::Stopped => return error.kind as i32,
            Err(error) => (format!("error: {error}\n"), 1),
        },
    };
    let _ = terminal::print(&hide_keys(&text));
    status
}

fn search(flags: &Profanity2Flags) -> Result<()> {
    let Some(goal) = flags.goal()? else {
        return Profanity2Flags::command().print_help().context("cannot print the help");
    };
    let public_key = flags
        .public_key
        .as_deref()
        .ok_or(Error::bad_input("give the seed's public key with -z; `quern key new` makes one"))?;
    let keys = KeyTarget {
        public_key: public_key.parse().refuse("-z")?,
        derivation: if flags.contract { Derivation::Contract(0) } else { Derivation::Account },
        plain_offsets: true,
    };
    let (count, only_better) = (flags.benchmark.then_some(1), goal.scoring().is_some());
    let stop_rule = StopRule { count, only_better, stop_score: None };
    let request = SearchRequest {
        target: Target::Keys(keys),
        goal,
        stop_rule,
        start: None,
        span: None,
        time: None,
        output: OutputPolicy::ShowOnly,
    };
    // Before any driver loads, which choosing the devices may bring about.
    let stop = signals::catch()?;
    let settings = flags.settings()?;
    let began = Instant::now();
    let terminal = terminal::install(&settings);
    let mut session = Session::new(settings, terminal.clone(), stop);
    let has_one_device = session.devices()?.len() == 1;
    session.console =
        Arc::new(Lines { terminal, began, speed_shown: Mutex::new(began), has_one_device });
    request.run(&session)
}

/// Prints results and speed as profanity2 does.
struct Lines {
    terminal: Arc<dyn Console>,
    began: Instant,
    speed_shown: Mutex<Instant>,
    has_one_device: bool,
}

impl Console for Lines {
    fn result(&self, _: &str, result: &Value) -> Result<()> {
        let text = |name| result[name].as_str().unwrap_or_default().to_lowercase();
        let score =
            result["score"].as_u64().map(|score| format!(" Score: {score:2}")).unwrap_or_default();
        let kind = if result["nonce"].is_null() { "Address" } else { "Contract" };
        let (seconds, offset, address) =
            (self.began.elapsed().as_secs(), text("offset"), text("address"));
        self.terminal.raw_output(&format!(
            "{CLEAR_LINE}  Time: {seconds:5}s{score} Private: {offset} {kind}: {address}\n"
        ))
    }

    fn status(&self, status: Option<&Status>) {
        let mut shown = self.speed_shown.lock().ignore_poison();
        if let Some(status) =
            status.filter(|status| status.rate > 0.0 && shown.elapsed() >= SPEED_INTERVAL)
        {
            *shown = Instant::now();
            let thousands = (status.rate.log10() as usize / 3).min(4);
            let speed = format!(
                "{:.3} {}H/s",
                status.rate / 1e3f64.powi(thousands as i32),
                ["", "K", "M", "G", "T"][thousands]
            );
            let clear = if std::io::stderr().is_terminal() { CLEAR_LINE } else { "" };
            let device =
                if self.has_one_device { format!(" - GPU0: {speed}") } else { String::new() };
            self.terminal.raw_status(&format!("{clear}Total: {speed}{device}\r"));
        }
    }
}
