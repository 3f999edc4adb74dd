//! mfaktc.ini and mfakto.ini.
//!
//! These are not INI files to a library: there are no sections, the first of two values wins, and
//! any other line is passed over. As in the peers, a bad value gives a warning and never ends a
//! run that nobody watches.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::config::{GimpsConfig, LEGACY_FILE, StopAfterFactor, Timestamps, parse_name};
use super::work_line::{QUOTES, trim};
use crate::config::batch::nearest;
use crate::store::files;
use crate::{Context, Result};

/// The largest INI file; the peers ship about 15 KiB.
const LARGEST_FILE: u64 = 1 << 20;

const BEHAVIOUR_KEYS: &str = "V5UserID ComputerID Stages StopAfterFactor Checkpoints \
    CheckpointDelay WorkFileAddDelay WorkFile ResultsFile JSONResultsFile LogFile \
    LegacyResultsTxt TimeStampInResults TimestampOnSameLine ResultsFileTimestampInterval Logging \
    MoreClasses";

/// Keys for the peers' own kernels and screens. quern tunes itself and draws its own progress.
const OTHER_KEYS: &str = "PrintMode Verbosity ProgressHeader ProgressFormat SieveOnGPU \
    GPUSievePrimes GPUSieveSize GPUSieveProcessSize SievePrimes SievePrimesAdjust SievePrimesMin \
    SievePrimesMax NumStreams GridSize CPUStreams AllowSleep GPUType VectorSize SieveSizeLimit \
    SieveCPUMask FlushInterval UseBinfile OCLCompileOptions TestSieveSizes TestSievePrimes \
    TestGPUSieveSizes TestExponents SmallExp";

/// The program whose INI file it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Peer {
    /// The CUDA program.
    Mfaktc,
    /// The OpenCL program.
    Mfakto,
}

impl Peer {
    /// The program's name, which its INI and log files share.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mfaktc => "mfaktc",
            Self::Mfakto => "mfakto",
        }
    }

    /// The program that a file's name suggests.
    pub fn of_file(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.to_lowercase().contains(Self::Mfakto.name()) { Self::Mfakto } else { Self::Mfaktc }
    }

    /// The name of its INI file.
    pub fn ini_name(self) -> String {
        format!("{}.ini", self.name())
    }
}

/// Reads the settings in an INI file, and warns of each line that it cannot follow.
pub fn read(path: &Path, peer: Peer) -> Result<GimpsConfig> {
    let text = files::read_text(path, LARGEST_FILE)?;
    let mut ini = Ini::new(&text);
    let config = ini.config(peer).map_err(|refusal| refusal.within(path.display()))?;
    ini.warnings.sort();
    for (line, warning) in ini.warnings.iter().take(20) {
        log::warn!("{}:{line}: {warning}", path.display());
    }
    Ok(config)
}

struct Ini<'a> {
    /// Each key's line number and value.
    values: HashMap<&'static str, (usize, &'a str)>,
    warnings: Vec<(usize, String)>,
}

impl<'a> Ini<'a> {
    fn new(text: &'a str) -> Self {
        let known = || BEHAVIOUR_KEYS.split(' ').chain(OTHER_KEYS.split(' '));
        let (mut values, mut warnings) = (HashMap::new(), Vec::new());
        let lines = text.lines().flat_map(|line| line.split('\r'));
        for (number, line) in (1..).zip(lines) {
            let line = trim(line);
            let (word, value) = line.split_once('=').unwrap_or((line, ""));
            let word = trim(word);
            let find = |word: &str| known().find(|it| it.eq_ignore_ascii_case(word));
            // The first word, also after a stray byte or before a colon.
            let mut words = word.split(|c: char| !c.is_alphanumeric() && !"#;/".contains(c));
            let first_word = words.find(|it| !it.is_empty()).unwrap_or_default();
            let warning = match (find(word).filter(|_| line.contains('=')), find(first_word)) {
                (Some(key), _) => match *values.entry(key).or_insert((number, bare(value))) {
                    (_, first) if first == bare(value) => continue,
                    (line, _) => format!("{key} is set on line {line} already, which counts"),
                },
                (None, Some(key)) => format!("line passed over; write it as {key}=VALUE"),
                _ if line.contains('=')
                    && word == first_word
                    && word.len() < 64
                    && word.starts_with(char::is_alphabetic)
                    && word.chars().all(char::is_alphanumeric) =>
                {
                    format!("unknown key `{word}`{}", nearest(word, known()))
                }
                _ => continue,
            };
            warnings.push((number, warning));
        }
        Self { values, warnings }
    }

    /// A name for results. A doubtful one is left out, as it would credit somebody else.
    fn name(&mut self, key: &str) -> Option<String> {
        let &(line, value) = self.values.get(key).filter(|(_, value)| !value.is_empty())?;
        let name = match value.contains(';') {
            true => Err("put a blank before a comment's `;`"),
            false => parse_name(value),
        };
        let warn = |fault: &_| self.warnings.push((line, format!("{key} is left out: {fault}")));
        name.inspect_err(warn).ok()
    }

    /// A file's name. A doubtful one is refused, as any other file would be the wrong one.
    fn file(&self, key: &str) -> Result<Option<PathBuf>> {
        let Some(&(line, value)) = self.values.get(key).filter(|it| !it.1.is_empty()) else {
            return Ok(None);
        };
        let name = parse_name(value).refuse(format_args!("line {line}: {key}"))?;
        Ok(Some(name.into()))
    }

    /// A whole number, brought within its bounds.
    fn number(&mut self, key: &str, bounds: RangeInclusive<i64>) -> Option<u64> {
        let &(line, value) = self.values.get(key)?;
        let word = trim(value.split(['#', ';']).next()?.split("//").next()?);
        let given = match word.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(1),
            "false" | "no" | "off" => Some(0),
            word => word.strip_suffix(".0").unwrap_or(word).parse::<i64>().ok(),
        };
        let used = given.map(|it| it.clamp(*bounds.start(), *bounds.end()));
        if used.is_none() || used != given {
            let (least, most) = bounds.into_inner();
            let used = used.map_or("the default".into(), |it| it.to_string());
            let fault = format!("{key} must be from {least} to {most}, not `{value}`");
            self.warnings.push((line, format!("{fault}; using {used}")));
        }
        used.map(i64::unsigned_abs)
    }

    fn flag(&mut self, key: &str) -> Option<bool> {
        self.number(key, 0..=1).map(|it| it == 1)
    }

    fn seconds(&mut self, key: &str, most: i64) -> Option<Duration> {
        self.number(key, 0..=most).map(Duration::from_secs)
    }

    fn config(&mut self, peer: Peer) -> Result<GimpsConfig> {
        let usual = GimpsConfig::default();
        let legacy_file = self.file("ResultsFile")?;
        // Releases from before LegacyResultsTxt always wrote that file.
        let is_old = legacy_file.is_some() && !self.values.contains_key("LegacyResultsTxt");
        let is_legacy = self.flag("LegacyResultsTxt").unwrap_or(is_old);
        let log_file = self.file("LogFile")?.unwrap_or(format!("{}.log", peer.name()).into());
        let checkpoints = self.number("Checkpoints", 0..=960);
        let classes = checkpoints.filter(|&count| count > 1 && peer == Peer::Mfakto);
        Ok(GimpsConfig {
            work_file: self.file("WorkFile")?.unwrap_or(usual.work_file),
            results_file: self.file("JSONResultsFile")?.unwrap_or(usual.results_file),
            legacy_file: is_legacy.then(|| legacy_file.unwrap_or(LEGACY_FILE.into())),
            log_file: (self.flag("Logging") == Some(true)).then_some(log_file),
            timestamps: self.timestamps(peer),
            user: self.name("V5UserID"),
            computer: self.name("ComputerID"),
            stages: self.flag("Stages").unwrap_or(usual.stages),
            peer_classes: match self.flag("MoreClasses") {
                Some(false) => 420,
                _ => usual.peer_classes,
            },
            stop_after_factor: match self.number("StopAfterFactor", 0..=2) {
                Some(0) => StopAfterFactor::Never,
                Some(2) => StopAfterFactor::Class,
                _ => StopAfterFactor::Stage,
            },
            checkpoints: checkpoints != Some(0),
            checkpoint_interval: self
                .seconds("CheckpointDelay", 3600)
                .filter(|_| classes.is_none()),
            checkpoint_classes: classes,
            add_delay: match self.seconds("WorkFileAddDelay", 3600) {
                Some(Duration::ZERO) => None,
                delay => delay.or(usual.add_delay),
            },
            ..GimpsConfig::default()
        })
    }

    fn timestamps(&mut self, peer: Peer) -> Timestamps {
        let usual_gap = Duration::from_secs((peer == Peer::Mfaktc).into());
        let gap = self.seconds("ResultsFileTimestampInterval", 86_400);
        let wanted = self.flag("TimeStampInResults");
        match (wanted, self.flag("TimestampOnSameLine")) {
            (Some(true), Some(true)) => Timestamps::Prefix,
            (Some(true), _) => Timestamps::Line(gap.unwrap_or(usual_gap)),
            _ => Timestamps::Off,
        }
    }
}

/// A value without blanks, quotes or a comment. A comment's mark follows a blank, and `#` before
/// a digit belongs to a name such as `box #2`.
fn bare(value: &str) -> &str {
    let is_comment = |text: &str| {
        let after_hash = text.strip_prefix('#');
        text.starts_with(';')
            || (text.starts_with("//") && text.len() < trim(value).len())
            || after_hash.is_some_and(|it| !it.starts_with(|c: char| c.is_ascii_digit()))
    };
    let quoted = trim(value).strip_prefix(QUOTES).and_then(|rest| {
        let ends = |&(at, quote): &(usize, &str)| {
            let after = trim(&rest[at + quote.len()..]);
            after.is_empty() || is_comment(after)
        };
        rest.match_indices(QUOTES).find(ends).map(|(at, _)| &rest[..at])
    });
    let mut words =
        value.split_whitespace().map(|word| word.as_ptr().addr() - value.as_ptr().addr());
    let end = words.find(|&at| is_comment(&value[at..])).unwrap_or(value.len());
    quoted.unwrap_or(trim(&value[..end]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::super::properties::seeded;
    use super::*;

    fn parse(text: &str, peer: Peer) -> (GimpsConfig, Vec<(usize, String)>) {
        let mut ini = Ini::new(text);
        (ini.config(peer).unwrap(), ini.warnings)
    }

    #[test]
    fn every_behaviour_key_is_followed() {
        let text = "# Stages=1\r\n stages = 0 # whole\r\nStages=0\nsome words\nV5UserID=\"ann\"\n\
            ComputerID=box #2 ; mine\nStopAfterFactor=2\nCheckpoints=5\nCheckpointDelay=7\n\
            WorkFileAddDelay=0\nWorkFile=C:\\new.txt\nResultsFile=r\nJSONResultsFile=j\n\
            LegacyResultsTxt=yes\nTimeStampInResults=1\nResultsFileTimestampInterval=9\n\
            Logging=1\nMoreClasses=0\nGPUSieveSize=2047\nProgressFormat=%d = %T";
        let expected = GimpsConfig {
            work_file: "C:\\new.txt".into(),
            results_file: "j".into(),
            legacy_file: Some("r".into()),
            timestamps: Timestamps::Line(Duration::from_secs(9)),
            log_file: Some("mfakto.log".into()),
            user: Some("ann".into()),
            computer: Some("box #2".into()),
            stages: false,
            peer_classes: 420,
            stop_after_factor: StopAfterFactor::Class,
            checkpoint_classes: Some(5),
            add_delay: None,
            ..GimpsConfig::default()
        };
        assert_eq!(parse(text, Peer::Mfakto), (expected, vec![]));
        let timed = parse(text, Peer::Mfaktc).0;
        assert_eq!(timed.checkpoint_interval, Some(Duration::from_secs(7)));
        assert_eq!(timed.checkpoint_classes, None);
    }

    #[test]
    fn mistakes_are_named_and_the_run_goes_on() {
        let (config, warnings) = parse("Stagse=0\nStopAfterFactor=9\nLogging=x", Peer::Mfaktc);
        assert!(config.stages && config.log_file.is_none());
        assert_eq!(config.stop_after_factor, StopAfterFactor::Class);
        let said = |line, words| warnings.iter().any(|w| w.0 == line && w.1.contains(words));
        assert!(said(1, "did you mean `Stages`") && said(2, "using 2") && said(3, "the default"));
    }

    #[test]
    fn a_line_with_two_meanings_is_named_and_not_followed() {
        for line in [
            "Stages: 0",
            "Stages 0",
            "Stages=0/1",
            "CheckpointDelay=5 min",
            "\u{fffd}Stages=0",
            "ComputerID=a;b",
        ] {
            let (config, warnings) = parse(line, Peer::Mfaktc);
            assert_eq!((config, warnings.len()), (parse("", Peer::Mfaktc).0, 1), "{line}");
        }
        let (config, warnings) = parse("Stages=0\nStages=1", Peer::Mfaktc);
        assert!(!config.stages && warnings[0].1.contains("line 1"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_spelling_gives_its_values(
            name in "[a-zé][a-z0-9é_'-]{0,8}( #[0-9]| [a-z]{1,3})?",
            delay in 0..3600u64,
            start in "[ \t\u{a0}\u{feff}]{0,2}",
            sign in "[ \t]?=[ \t]?",
            quotes in select(&[("", ""), ("\"", "\""), ("'", "'"), ("“", "”")][..]),
            end in "( (;|//|#)[a-z ]{0,9})?[ \t]?(\n|\r\n|\r)",
        ) {
            let line = |key: &str, value: &str| format!("{start}{key}{sign}{}{value}{}{end}", quotes.0, quotes.1);
            let text = line("computerID", &name) + &line("CheckpointDelay", &delay.to_string());
            let (config, warnings) = parse(&text, Peer::Mfaktc);
            let delay = Some(Duration::from_secs(delay));
            prop_assert_eq!((config.computer, config.checkpoint_interval, warnings), (Some(name), delay, vec![]));
        }

        #[test]
        fn any_text_gives_a_name_as_written_or_none(value in "[a-c0-2 \t#;/=\"'“\\x1b\\x00é\u{fffd}]{0,12}", other: String) {
            let text = format!("V5UserID={value}\n{other}\nStages={value}");
            if let Some(name) = Ini::new(&text).config(Peer::Mfakto).unwrap().user {
                prop_assert!(value.contains(&name));
                prop_assert!(!name.contains(char::is_control));
                prop_assert!(!name.contains([char::REPLACEMENT_CHARACTER, ';']));
            }
        }
    }
}
