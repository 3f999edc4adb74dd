//! A work file as bytes. Edits touch quern's own lines and leave every other byte as it is.

use std::collections::HashMap;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use super::assignment::Assignment;
use super::work_line::parse_line;
use crate::store::files;
use crate::{Error, Result};

/// The largest work file: about a million lines with ids.
const LARGEST_FILE: u64 = 64 << 20;
/// The longest line; one with many known factors has a few hundred bytes.
const LONGEST_LINE: usize = 64 << 10;
const BOM: &[u8] = "\u{feff}".as_bytes();

/// The contents of a work file or an add file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WorkText(Vec<u8>);

/// The change to a work line that a finished stage calls for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Advance {
    /// The line's exponent.
    pub exponent: u64,
    /// The line's first level, where the stage began.
    pub from: u32,
    /// The line's last level.
    pub to: u32,
    /// The line's assignment id.
    pub aid: Option<String>,
    /// The level that the line starts from now, or `None` if a factor has ended its work.
    pub reached: Option<u32>,
}

impl Advance {
    /// The change to `line` after a stage that `reached` a level.
    pub fn new(line: &Assignment, reached: Option<u32>) -> Self {
        Self {
            exponent: line.exponent,
            from: line.from,
            to: line.to,
            aid: line.aid.clone(),
            reached,
        }
    }

    /// Whether `line` has this exponent, both levels and this id.
    pub fn fits(&self, line: &Assignment) -> bool {
        self.fits_amended(line) && self.to == line.to && self.aid == line.aid
    }

    /// Whether it may be that line after AutoPrimeNet has given it an id or moved its last level.
    pub fn fits_amended(&self, line: &Assignment) -> bool {
        (self.exponent, self.from) == (line.exponent, line.from)
            && (self.aid.is_none() || self.aid == line.aid)
    }
}

impl WorkText {
    /// Reads a file, or returns `None` if there is none. Also returns its bytes as they were.
    pub fn read(path: &Path) -> Result<Option<(Self, Vec<u8>)>> {
        let Some(bytes) = files::read_bytes(path, LARGEST_FILE)? else {
            return Ok(None);
        };
        let text = Self::new(&bytes).map_err(|refusal| refusal.within(path.display()))?;
        Ok(Some((text, bytes)))
    }

    /// Takes any bytes but overlong lines. UTF-16 with a byte order mark becomes UTF-8, the only
    /// encoding that the other GIMPS programs read.
    pub fn new(bytes: &[u8]) -> Result<Self> {
        let text = Self(match Encoding::for_bom(bytes) {
            Some((encoding, _)) if encoding != UTF_8 => {
                // What another program has appended as ASCII has no NUL, and stays as it is.
                let wide = bytes.iter().rposition(|&byte| byte == 0).map_or(2, |at| (at | 1) + 1);
                let split = bytes.split_at_checked(wide).filter(|(_, rest)| rest.is_ascii());
                let (wide, rest) = split.unwrap_or((bytes, &[]));
                [encoding.decode(wide).0.as_bytes(), rest].concat()
            }
            _ => bytes.into(),
        });
        let overlong = text.lines(0).position(|line| line.len() > LONGEST_LINE);
        match overlong {
            None => Ok(text),
            Some(index) => Err(Error::bad_input(format!(
                "line {} is longer than the limit of {LONGEST_LINE} bytes",
                index + 1
            ))),
        }
    }

    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The file without its byte order mark.
    fn body(&self) -> &[u8] {
        self.0.strip_prefix(BOM).unwrap_or(&self.0)
    }

    /// The lines after the first `skip` bytes of lines, each with its LF, CRLF or CR.
    pub fn lines(&self, skip: usize) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.body()[skip..];
        std::iter::from_fn(move || {
            let length = match rest.iter().position(|byte| b"\r\n".contains(byte)) {
                Some(at) if rest[at..].starts_with(b"\r\n") => at + 2,
                Some(at) => at + 1,
                None => rest.len(),
            };
            rest.split_off(..length).filter(|line| !line.is_empty())
        })
    }

    /// Whether the last line lacks its ending.
    pub fn ends_in_line(&self) -> bool {
        self.body().last().is_some_and(|it| !b"\r\n".contains(it))
    }

    /// Drops a last line that lacks its ending.
    pub fn keep_whole_lines(&mut self) {
        let last_ending = self.0.iter().rposition(|byte| b"\r\n".contains(byte));
        self.0.truncate(last_ending.map_or(0, |at| at + 1));
    }

    /// Ends the last line as the first is ended, so that nothing appended is glued to it.
    pub fn end_last_line(&mut self) {
        if self.ends_in_line() {
            let crlf = self.lines(0).next().is_some_and(|it| it.ends_with(b"\r\n"));
            self.0.extend(if crlf { &b"\r\n"[..] } else { b"\n" });
        }
    }

    /// Adds another file's lines at the end, unless the whole would be past the size limit.
    pub fn append(&mut self, other: &Self) -> Result<()> {
        if (self.0.len() + other.0.len() + 2 * b"\r\n".len()) as u64 > LARGEST_FILE {
            let limit = LARGEST_FILE >> 20;
            let message = format!("it would take the work file past the limit of {limit} MiB");
            return Err(Error::bad_input(message));
        }
        self.end_last_line();
        self.0.extend(other.body());
        self.end_last_line();
        Ok(())
    }

    /// Whether the other file's lines are the last ones here.
    pub fn ends_with(&self, other: &Self) -> bool {
        let ours = self.body().trim_ascii_end();
        let before = ours.strip_suffix(other.body().trim_ascii_end());
        before.is_some_and(|it| it.last().is_none_or(|byte| b"\r\n".contains(byte)))
    }

    /// Applies each change to the first line that it `fits` and that `can_run`, in one pass, and
    /// returns those that fit none. Changes to one line may follow each other.
    pub fn advance<'a>(
        &mut self,
        changes: &[&'a Advance],
        fits: fn(&Advance, &Assignment) -> bool,
        can_run: &dyn Fn(&Assignment) -> bool,
    ) -> Vec<&'a Advance> {
        if changes.is_empty() {
            return Vec::new();
        }
        let mut waiting: HashMap<_, Vec<&Advance>> = HashMap::new();
        for &change in changes {
            let key = (change.exponent, change.from);
            waiting.entry(key).or_default().push(change);
        }
        let mut edited = Vec::with_capacity(self.0.len());
        edited.extend(&self.0[..self.0.len() - self.body().len()]);
        let (mut left, mut seen) = (changes.len(), 0);
        for bytes in self.lines(0) {
            if left == 0 {
                break;
            }
            seen += bytes.len();
            let Ok(Some((mut line, place))) = parse_line(bytes) else {
                edited.extend(bytes);
                continue;
            };
            let before = left;
            while line.from < line.to
                && let Some(alike) = waiting.get_mut(&(line.exponent, line.from))
                && let Some(index) = alike.iter().position(|it| fits(it, &line))
                && can_run(&line)
            {
                line.from = alike.swap_remove(index).reached.unwrap_or(line.to);
                left -= 1;
            }
            if left == before {
                edited.extend(bytes);
            } else if line.from < line.to {
                edited.extend(&bytes[..place.start]);
                edited.extend(line.from.to_string().bytes());
                edited.extend(&bytes[place.end..]);
            }
        }
        edited.extend(&self.body()[seen..]);
        self.0 = edited;
        waiting.into_values().flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(bytes: &str) -> WorkText {
        WorkText::new(bytes.as_bytes()).unwrap()
    }

    fn change(from: u32, to: u32, reached: Option<u32>) -> Advance {
        Advance::new(&Assignment::new(11, from, to), reached)
    }

    #[test]
    fn stages_move_only_the_first_level_of_only_the_first_twin() {
        let mut file = text("\u{feff}factor = M11, 9 ,12 // 9\r\nPRP=x\rFactor=11,9,12");
        let (first, second) = (change(9, 12, Some(10)), change(10, 12, Some(11)));
        assert!(file.advance(&[&first, &second], Advance::fits, &|_| true).is_empty());
        let expected = "\u{feff}factor = M11, 11 ,12 // 9\r\nPRP=x\rFactor=11,9,12";
        assert_eq!(file, text(expected));
        file.advance(&[&change(11, 12, Some(12))], Advance::fits, &|_| true);
        assert_eq!(file, text("\u{feff}PRP=x\rFactor=11,9,12"));
    }

    #[test]
    fn a_line_is_found_again_after_it_was_registered_and_extended() {
        let aid = "A".repeat(32);
        let mut file = text(&format!("Factor={aid},11,9,14\n"));
        let done = change(9, 12, Some(12));
        assert_eq!(file.advance(&[&done], Advance::fits, &|_| true), [&done]);
        assert!(file.advance(&[&done], Advance::fits_amended, &|_| true).is_empty());
        assert_eq!(file, text(&format!("Factor={aid},11,12,14\n")));
    }

    #[test]
    fn added_lines_are_never_glued_on() {
        let (mut file, added) = (text("a\r\nb"), text("\u{feff}c"));
        assert!(!file.ends_with(&added));
        file.append(&added).unwrap();
        assert_eq!(file, text("a\r\nb\r\nc\r\n"));
        assert!(file.ends_with(&added));
    }

    #[test]
    fn utf16_becomes_utf8_also_with_ascii_appended() {
        for bytes in
            [&b"\xFF\xFE\xE9\0\n\0b\0"[..], b"\xFE\xFF\0\xE9\0\n\0b", b"\xFF\xFE\xE9\0\n\0b"]
        {
            assert_eq!(WorkText::new(bytes).unwrap(), text("é\nb"));
        }
    }

    #[test]
    fn overlong_lines_are_refused() {
        let long = format!("a\n{}\n", "x".repeat(LONGEST_LINE));
        let refusal = WorkText::new(long.as_bytes()).unwrap_err().to_string();
        assert!(refusal.starts_with("line 2 is longer"), "{refusal}");
    }
}
