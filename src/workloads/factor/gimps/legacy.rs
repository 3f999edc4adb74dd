//! Results in words, for the screen and for the legacy results file.

use std::time::{Duration, SystemTime};

use super::ckp::letter;
use super::config::Timestamps;
use super::result::{PROGRAM, StageResult, VERSION, counted, decimals, utc};

impl StageResult {
    /// The number and its levels.
    pub fn title(&self) -> String {
        format!("{}{} from 2^{} to 2^{}", letter(self.wagstaff), self.exponent, self.from, self.to)
    }

    /// The line that `quern factor` prints for a range with this title.
    pub fn summary(&self, title: &str) -> String {
        let partial = if self.complete { "" } else { " (partially tested)" };
        match decimals(&self.factors).as_slice() {
            [] => format!("{title}: no factor"),
            [factor] => format!("{title}: factor {factor}{partial}"),
            many => format!("{title}: factors {}{partial}", many.join(" ")),
        }
    }

    /// The lines that the peers print: one for each factor, and one that closes the stage.
    pub fn screen_lines(&self) -> Vec<String> {
        let number = format!("{}{}", letter(self.wagstaff), self.exponent);
        let (from, to) = (self.from, self.to);
        let factors = decimals(&self.factors);
        let closing = match factors.len() {
            0 => format!("no factor for {}", self.title()),
            count => format!(
                "found {} for {number} from 2^{from:2} to 2^{to:2}{}",
                counted(count, "factor"),
                if self.complete { "" } else { " (partially tested)" }
            ),
        };
        let found = |factor| format!("{number} has a factor: {factor}");
        factors.iter().map(found).chain([closing]).collect()
    }

    /// The lines for the legacy file. `previous` is the time of the result before this one.
    pub fn legacy_lines(
        &self,
        timestamps: Timestamps,
        previous: Option<SystemTime>,
    ) -> Vec<String> {
        let tag = format!("{PROGRAM} {VERSION} {}", self.kernel);
        let time = utc(self.timestamp, "[%a %b %e %H:%M:%S %Y]");
        let mut start = match timestamps {
            Timestamps::Prefix => format!("{time} "),
            _ => String::new(),
        };
        if let (Some(user), Some(computer)) = (&self.user, &self.computer) {
            start += &format!("UID: {user}/{computer}, ");
        }
        let cut = if self.complete { "" } else { "*" };
        let range = format!("TF:{}:{}{cut}:", self.from, self.to);
        let mut lines = self.screen_lines();
        let closing = lines.len() - 1;
        for (index, line) in lines.iter_mut().enumerate() {
            let range = if index == closing { "" } else { &range };
            *line = format!("{start}{line} [{range}{tag}]");
        }
        let since = previous.and_then(|it| self.timestamp.duration_since(it).ok());
        if matches!(timestamps, Timestamps::Line(gap) if since.unwrap_or(Duration::MAX) >= gap) {
            lines.insert(0, time);
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_worded_as_the_peers_word_them() {
        let mut result = StageResult::new(false, 11, 1, 5);
        result.timestamp = humantime::parse_rfc3339("2026-01-02T03:04:05Z").unwrap();
        result.kernel = "k".into();
        let tag = format!("quern {VERSION} k");
        let (time, none) =
            ("[Fri Jan  2 03:04:05 2026]", format!("no factor for M11 from 2^1 to 2^5 [{tag}]"));
        let timestamps = Timestamps::Line(Duration::from_secs(1));
        assert_eq!(result.legacy_lines(timestamps, None), [time, &none]);
        assert_eq!(result.legacy_lines(timestamps, Some(result.timestamp)), [none]);

        (result.factors, result.complete) = (vec![23], false);
        (result.user, result.computer) = (Some("ann".into()), Some("box".into()));
        let start = format!("{time} UID: ann/box,");
        let expected = [
            format!("{start} M11 has a factor: 23 [TF:1:5*:{tag}]"),
            format!("{start} found 1 factor for M11 from 2^ 1 to 2^ 5 (partially tested) [{tag}]"),
        ];
        assert_eq!(result.legacy_lines(Timestamps::Prefix, None), expected);
    }
}
