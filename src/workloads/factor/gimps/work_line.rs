//! One line of a work file: `Factor=[ID,]EXPONENT,FROM,TO[,"KNOWN,FACTORS"]`.
//!
//! A finished line is deleted, so a line is taken only if it has one possible meaning. Within
//! that, every spelling of mfaktc, mfakto and AutoPrimeNet is taken, in any combination.

use std::ops::Range;

use super::assignment::Assignment;

const COMMENT_MARKS: [&str; 4] = ["//", "\\\\", "#", ";"];
/// Word processors and chat programs turn the first into the others.
pub const QUOTES: [char; 7] = ['"', '\'', '“', '”', '„', '‘', '’'];

const MALFORMED: &str = "expected Factor=[ID,]EXPONENT,FROM,TO[,\"KNOWN,FACTORS\"]";
const UTF16: &str = "it is in UTF-16, as PowerShell's >> writes; add it with Add-Content instead";

/// Reads one line, with or without its ending, and returns its assignment and the bytes that spell
/// its FROM. Blanks, a comment or a section heading give `None`. Another program's work or a
/// mistake gives the reason to pass over it.
pub fn parse_line(bytes: &[u8]) -> Result<Option<(Assignment, Range<usize>)>, &'static str> {
    // Bytes that are no UTF-8 are taken only after FROM, so its place is the same in `bytes`.
    let line = String::from_utf8_lossy(bytes);
    let text = trim(&line);
    if text.contains('\0') {
        return Err(UTF16);
    }
    let is_heading = text.starts_with('[') && !text.contains('=');
    if is_heading || split_comment(text).0.is_empty() {
        return Ok(None);
    }
    let (assignment, from) = match text.split_once('=') {
        Some((key, fields)) if trim(key).eq_ignore_ascii_case("factor") => read_fields(fields),
        _ if text.starts_with(char::REPLACEMENT_CHARACTER) => {
            Err("it starts with a byte that is not UTF-8, such as a pasted no-break space")
        }
        _ => Err("it is not a Factor= line"),
    }?;
    let start = from.as_ptr().addr() - line.as_ptr().addr();
    Ok(Some((assignment, start..start + from.len())))
}

/// Cuts off blanks and what cannot be seen: zero-width spaces from web pages, a byte order mark
/// or DOS end mark from joining files, and the NUL that ends a UTF-16 line before this one.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| {
        c.is_whitespace() || matches!(c, '\0' | '\x1a' | '\u{200b}'..='\u{200f}' | '\u{feff}')
    })
}

fn split_comment(text: &str) -> (&str, &str) {
    let starts = COMMENT_MARKS.iter().filter_map(|mark| text.find(mark));
    text.split_at(starts.min().unwrap_or(text.len()))
}

/// Reads what follows `Factor=`. Also returns the digits of FROM.
fn read_fields(text: &str) -> Result<(Assignment, &str), &'static str> {
    let (first, rest) = text.split_once(',').ok_or(MALFORMED)?;
    // AutoPrimeNet appends without a newline, also to a comment. That line must not go with this.
    if rest.split_once('=').is_some_and(|(_, glued)| glued.matches(',').count() >= 2) {
        return Err("a second assignment follows on the same line");
    }
    let (numbers, known_factors) = split_known_factors(split_comment(rest).0)?;
    let mut fields: Vec<_> = [first].into_iter().chain(numbers.split(',')).map(trim).collect();
    while fields.pop_if(|field| field.is_empty()).is_some() {}
    let (id, exponent, from, to) = match fields[..] {
        [exponent, from, to] => ("", exponent, from, to),
        [id, exponent, from, to] => (id, exponent, from, to),
        _ => return Err(MALFORMED),
    };
    let aid = read_id(id, exponent);
    let letter = exponent.chars().next().map(|it| it.to_ascii_uppercase());
    let letter = letter.filter(|it| ['M', 'W'].contains(it));
    let exponent = digits(&exponent[letter.map_or(0, char::len_utf8)..], str::is_empty);
    let exponent = exponent.and_then(|it| it.parse().ok());
    let exponent = exponent.ok_or("EXPONENT must be a prime up to 2^40 in plain digits")?;
    const BAD_LEVEL: &str =
        "FROM and TO must be plain bit levels, as 74 for 2^74, with any known factors in quotes";
    let from_digits = digits(from, is_unit).ok_or(BAD_LEVEL)?;
    let to = digits(to, |rest| is_unit(rest) || is_note(rest)).ok_or(BAD_LEVEL)?;
    let level = |digits: &str| digits.parse().or(Err(BAD_LEVEL));
    let (from, to) = (level(from_digits)?, level(to)?);
    Ok((Assignment { aid: aid?, letter, exponent, from, to, known_factors }, from_digits))
}

/// The server's id, if the field is one. Any other word is passed over, unless it may be part of
/// the number to factor.
fn read_id(id: &str, exponent: &str) -> Result<Option<String>, &'static str> {
    let id = id.trim_matches(QUOTES);
    if id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(Some(id.into()));
    }
    let has_comment = !split_comment(id.trim_start_matches('#')).1.is_empty();
    if has_comment || id.contains(['=', '^', '*', char::REPLACEMENT_CHARACTER]) {
        return Err("the first field is no id, and quern factors only numbers of base 2");
    }
    let ends_in_digit = id != "0" && id.ends_with(|c: char| c.is_ascii_digit());
    let is_number =
        ends_in_digit && !id.contains(|c: char| c.is_alphabetic() && !"MmWw".contains(c));
    // Three digits may be a group of thousands, or a bit level.
    if is_number && exponent.len() <= 3 {
        return Err("it has four numbers; write EXPONENT without commas, then FROM and TO");
    }
    Ok(None)
}

/// The digits of a whole number, such as `+64.0`, if the text after it `may_follow`.
fn digits(field: &str, may_follow: fn(&str) -> bool) -> Option<&str> {
    let field = trim(field.strip_prefix('+').unwrap_or(field));
    let rest = field.trim_start_matches(|c: char| c.is_ascii_digit());
    let after = rest.strip_prefix(".00").or(rest.strip_prefix(".0")).unwrap_or(rest);
    may_follow(after).then(|| &field[..field.len() - rest.len()])
}

fn is_unit(text: &str) -> bool {
    ["", "bit", "bits"].iter().any(|unit| trim(text).eq_ignore_ascii_case(unit))
}

/// Whether text without a comment mark is a remark, rather than more of a level, as in `74 to 75`.
fn is_note(text: &str) -> bool {
    let is_level = |word: &str| word.len() <= 2 && word.parse::<u8>().is_ok();
    text.starts_with(char::is_whitespace)
        && trim(text).starts_with(|c: char| c.is_alphabetic() || "([".contains(c))
        && !text.contains('=')
        && !text.split_whitespace().any(is_level)
}

/// Splits off the list in quotes that may follow the numbers.
fn split_known_factors(text: &str) -> Result<(&str, Vec<String>), &'static str> {
    const BAD_LIST: &str = "known factors must be plain digits, in one pair of quotes after TO";
    let list_at =
        |(comma, _)| Some((&text[..comma], trim(&text[comma + 1..]).strip_prefix(QUOTES)?));
    let Some((numbers, list)) = text.match_indices(',').find_map(list_at) else {
        return Ok((text, Vec::new()));
    };
    let (list, rest) = list.split_once(QUOTES).ok_or(BAD_LIST)?;
    if !trim(rest.trim_matches(',')).is_empty() && !is_note(rest) {
        return Err(BAD_LIST);
    }
    let read = |factor: &str| {
        let factor = factor.trim_start_matches('0');
        let is_number = !factor.is_empty() && factor.bytes().all(|byte| byte.is_ascii_digit());
        is_number.then(|| factor.to_owned()).ok_or(BAD_LIST)
    };
    let factors = list.split(',').map(trim).filter(|it| !it.is_empty());
    Ok((numbers, factors.map(read).collect::<Result<_, _>>()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const AID: &str = "0123456789abcdef0123456789ABCDEF";

    fn work(line: &[u8]) -> Option<Assignment> {
        let (assignment, _) = parse_line(line).ok()??;
        Some(Assignment { letter: None, ..assignment })
    }

    #[test]
    fn the_peers_spellings_are_all_one_assignment() {
        let lines: [&[u8]; _] = [
            b"Factor=66362159,64,65",
            b"Factor=N/A,66362159,64,65\r\n",
            b"Factor=0,66362159,64,65",
            b"Factor=,66362159,64,65",
            b"Factor=#7,66362159,64,65",
            b"Factor=12345,66362159,64,65",
            b"\xEF\xBB\xBF \tFACTOR = n/a , M66362159 , 64.0 , +65.0 ",
            "\u{a0}\u{200b}Factor=66362159,\u{a0}64,65\u{200b}".as_bytes(),
            b"Factor=66362159,64,65 // 1,2,3",
            b"Factor=66362159,64,65\\\\ a, b",
            b"Factor=66362159,64,65 # due 1, 2027",
            b"Factor=66362159,64,65 (ann's since 2027-01-02)",
            b"Factor=66362159,64,65 caf\xE9",
            b"Factor=66362159,64 bits,65 bits",
            b"Factor=66362159,64,65,,",
            b"Factor=66362159,64,65,\"\"",
        ];
        for line in lines {
            let expected = Some(Assignment::new(66362159, 64, 65));
            assert_eq!(work(line), expected, "{}", line.escape_ascii());
        }
    }

    #[test]
    fn doubtful_lines_are_left_alone() {
        for line in [
            "Factor=66362159,64",
            "Factor=66362159,64 // 65,66",
            "Factor=66362159,64,65Factor=66362201,64,65",
            "Factor=66362159,64,65,\"7\"Factor=66362201,64,65",
            "Factor=66362159,64,65 // minePRP=1,2,86243,-1",
            "[Worker #1]Factor=66362159,64,65",
            "Factor=66 362 159,64,65",
            "Factor=66.362,64,65",
            "Factor=3.000,1,2",
            "Factor=66,362,159,64,65",
            "Factor=M1,277,20,30",
            "Factor=66362159,31,35,40",
            "Factor=66362159,-64,65",
            "Factor=66362159,1,6O",
            "Factor=66362159,1,6 5",
            "Factor=66362159,1,7e1",
            "Factor=66362159,64,65.5",
            "Factor=66362159,64,65-66",
            "Factor=66362159,64,65 to 66",
            "Factor=66362159,64,65,\"0\"",
            "Factor=66362159,64,65,\"7",
            "Factor=66362159,64,65,\"7\",\"23\"",
            "Factor=99999999999999999999999,64,65",
            "PFactor=1,2,66362159,-1,74,2",
        ] {
            let parsed = parse_line(line.as_bytes());
            assert!(parsed.is_err(), "{line}: {parsed:?}");
        }
    }

    #[test]
    fn the_id_and_known_factors_of_any_size_are_kept() {
        let huge = format!("23{}", "0".repeat(60));
        let line = format!("Factor={AID},11,1,8, \"89, {huge}\" // note");
        let assignment = work(line.as_bytes()).unwrap();
        assert_eq!(assignment.aid.as_deref(), Some(AID));
        assert_eq!(assignment.known_factors, ["89", &huge]);
        assert!(assignment.knows(89) && assignment.knows(23) && !assignment.knows(67));
    }
}
