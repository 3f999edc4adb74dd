//! Reads a user's table of known factors.

use std::path::Path;

use csv::{Reader, ReaderBuilder, StringRecord, Trim};
use serde::Deserialize;

use super::answers::KnownFactor;
use super::job::GREATEST_LEVEL;
use super::number::Number;
use crate::store::files;
use crate::{Context, Error, Result};

/// Each row becomes up to four jobs of a few KiB.
const MOST_ROWS: usize = 50_000;
const LARGEST_FILE: u64 = 8 << 20;

#[derive(Default, Deserialize)]
#[serde(default)]
struct CsvRecord<'a> {
    exponent: &'a str,
    factor: &'a str,
}

/// The table's prime factors that a device can find. Any row that is no divisor is refused, since
/// it would look like the device's fault.
pub fn read(path: &Path) -> Result<Vec<KnownFactor>> {
    let text = files::read_text(path, LARGEST_FILE)?;
    // With every line ended by LF, the reader's count of lines is exact after each record.
    let text: String = text.to_lowercase().lines().flat_map(|line| [line, "\n"]).collect();
    let mut rows = parse(&text).map_err(|error| error.within(path.display()))?;
    let count = rows.len();
    rows.retain(|it| it.number.value().is_none() && it.number.has_prime_factor(it.factor));
    if rows.len() < count {
        log::info!(
            "passing over {} rows with a composite factor or an exponent below 128, which no device has to find",
            count - rows.len()
        );
    }
    if rows.is_empty() {
        return Err(Error::bad_input("it holds no prime factor to look for").within(path.display()));
    }
    log::info!("prime factors read from the file: {}", rows.len());
    Ok(rows)
}

fn parse(text: &str) -> Result<Vec<KnownFactor>> {
    let found = b",;\t".iter().find_map(|&delimiter| after_header(text, delimiter));
    let (mut reader, header) = found.ok_or(Error::bad_input(
        "no line names the columns; begin the file with the line exponent,factor",
    ))?;
    let (mut rows, mut record) = (Vec::new(), StringRecord::new());
    while reader.read_record(&mut record).refuse("not CSV")? {
        let is_comment = record.len() == 1 && record[0].starts_with('#');
        if is_comment || record.iter().all(str::is_empty) || record == header {
            continue;
        }
        if rows.len() == MOST_ROWS {
            return Err(Error::bad_input(format_args!(
                "it has more than {MOST_ROWS} rows; split it"
            )));
        }
        // A short row is padded, so that its missing cell is named like any other bad one.
        (record.len()..header.len()).for_each(|_| record.push_field(""));
        let row =
            record.deserialize(Some(&header)).refuse("not a row").and_then(CsvRecord::divisor);
        let line = reader.position().line() - 1;
        rows.push(row.map_err(|error| error.within(format_args!("line {line}")))?);
    }
    Ok(rows)
}

/// The first record that names both columns under this delimiter, and a reader of the rest.
fn after_header(text: &str, delimiter: u8) -> Option<(Reader<&[u8]>, StringRecord)> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).trim(Trim::All).delimiter(delimiter);
    let mut reader = builder.from_reader(text.as_bytes());
    let is_header = |record: &StringRecord| {
        ["exponent", "factor"].iter().all(|&name| record.iter().any(|title| title == name))
    };
    let header = reader.records().flatten().find(is_header)?;
    Some((reader, header))
}

impl CsvRecord<'_> {
    /// Whether it divides the Mersenne or the Wagstaff number shows in the arithmetic.
    fn divisor(self) -> Result<KnownFactor> {
        let exponent = whole_number("exponent", self.exponent.trim_start_matches(['m', 'w']))?;
        let exponent = exponent.try_into().unwrap_or(u64::MAX);
        let factor = whole_number("factor", self.factor)?;
        let numbers = [Number::new(exponent, false)?, Number::new(exponent, true)?];
        if factor >> GREATEST_LEVEL != 0 || factor > numbers[0].candidate(u64::MAX) {
            return Err(Error::bad_input(format_args!(
                "{factor} is past the limits of 2^{GREATEST_LEVEL} for a factor and 2^64 for its k"
            )));
        }
        let number = numbers.into_iter().find(|number| number.has_divisor(factor));
        number.map(|number| KnownFactor { number, factor }).ok_or_else(|| {
            Error::bad_input(format_args!(
                "{factor} divides neither M{exponent} nor W{exponent}; {ROUNDING}"
            ))
        })
    }
}

const ROUNDING: &str = "a spreadsheet rounds numbers to 15 digits unless their column is text";

/// Marks between digits are dropped. A number that this misreads divides nothing, and is refused.
fn whole_number(column: &str, cell: &str) -> Result<u128> {
    let digits = cell.trim_end_matches(".0").replace(|it: char| !it.is_alphanumeric(), "");
    digits.parse().map_err(|_| {
        Error::bad_input(format_args!(
            "the {column} {:.50} is not a whole number below 2^{GREATEST_LEVEL}; {ROUNDING}",
            format!("{cell:?}")
        ))
    })
}
