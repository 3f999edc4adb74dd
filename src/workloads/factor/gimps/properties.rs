//! Seeded property tests of the work-file and checkpoint formats.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::assignment::Assignment;
use super::ckp::PeerCheckpoint;
use super::work_line::parse_line;
use super::work_text::{Advance, WorkText};

/// The same cases on every run.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(4620), failure_persistence: None, ..Config::default() }
}

/// An assignment, and one of its spellings with `{}` in the place of its first level.
fn spelled_assignment() -> impl Strategy<Value = (Assignment, String)> {
    let numbers = (3..1u64 << 40, 0..90u32, 2..7u32);
    let id = prop_oneof!["[0-9a-fA-F]{32}", "[nN]/[aA]|0|[a-z]{0,5}"];
    let start = "[ \t]{0,2}[fF]actor[ \t]?=[ \t]?";
    let blanks = vec("[ \t]{0,2}", 6);
    let note = "( ?(//|\\\\\\\\|#)[ -<>-z]{0,20}| [a-z ]{0,9})?(\n|\r\n|\r)";
    let parts = (proptest::option::of(id), vec("[1-9][0-9]{0,50}", 0..3), select(&["", "M"][..]));
    (numbers, parts, start, blanks, note).prop_map(|(numbers, (id, known, m), start, b, note)| {
        let (exponent, from, levels) = numbers;
        let to = from + levels;
        let list = match known.join(",") {
            list if list.is_empty() => list,
            list => format!(",{}\"{list}\"", b[5]),
        };
        let id_field = id.as_ref().map_or(String::new(), |id| format!("{id},{}", b[0]));
        let numbers = format!("{m}{exponent}{},{}{{}}{},{}{to}", b[1], b[2], b[3], b[4]);
        let aid = id.filter(|id| id.len() == 32);
        let assignment =
            Assignment { aid, letter: m.chars().next(), exponent, from, to, known_factors: known };
        (assignment, format!("{start}{id_field}{numbers}{list}{note}"))
    })
}

fn at_level(spelling: &str, level: u32) -> Vec<u8> {
    spelling.replace("{}", &level.to_string()).into_bytes()
}

fn foreign_line() -> impl Strategy<Value = Vec<u8>> {
    let byte = any::<u8>().prop_filter("within a line", |byte| !b"\r\n".contains(byte));
    vec(byte, 0..40).prop_map(|bytes| [b"PRP=", &bytes[..], b"\n"].concat())
}

fn checkpoint() -> impl Strategy<Value = PeerCheckpoint> {
    let stage = (any::<bool>(), 3..1u64 << 40, 0..95u32, select(&[420, 4620][..]));
    let factors = proptest::collection::btree_set(1..1u128 << 96, 0..4);
    (stage, any::<u32>(), factors, any::<u64>()).prop_map(
        |(stage, class, factors, milliseconds)| {
            let (wagstaff, exponent, from, classes) = stage;
            let (to, last_class, factors) = (from + 1, class % classes, Vec::from_iter(factors));
            PeerCheckpoint {
                wagstaff,
                exponent,
                from,
                to,
                classes,
                last_class,
                factors,
                milliseconds,
            }
        },
    )
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_spelling_gives_its_assignment((assignment, spelling) in spelled_assignment()) {
        let bytes = at_level(&spelling, assignment.from);
        let start = spelling.find("{}").unwrap();
        let place = start..start + assignment.from.to_string().len();
        prop_assert_eq!(parse_line(&bytes), Ok(Some((assignment, place))));
    }

    #[test]
    fn a_damaged_line_never_panics_and_any_level_read_is_in_its_place(
        (assignment, spelling) in spelled_assignment(),
        damage in vec((any::<Index>(), any::<u8>()), 1..4),
    ) {
        let mut bytes = at_level(&spelling, assignment.from);
        for (at, byte) in damage {
            *at.get_mut(&mut bytes) = byte;
        }
        if let Ok(Some((read, place))) = parse_line(&bytes) {
            prop_assert_eq!(str::from_utf8(&bytes[place]).unwrap().parse(), Ok(read.from));
            prop_assert!(read.stage_end(4620) <= read.to);
        }
    }

    /// Reads the line a second way: as the runs of digits in it.
    #[test]
    fn a_line_is_worked_with_all_its_numbers_or_not_at_all(
        fields in vec("[0-9]{1,4}( [0-9]{1,2}|[-+^*e.:x][1-9]|[Ol])?|[1-9][0-9]{0,2}|base=[3-9]", 3..6),
    ) {
        let line = format!("Factor={}", fields.join(","));
        if let Ok(Some((read, _))) = parse_line(line.as_bytes()) {
            let numbers: Vec<_> = fields.iter().rev().map(|it| it.parse::<u64>().ok()).collect();
            prop_assert_eq!(&numbers[..3], [read.to.into(), read.from.into(), read.exponent].map(Some));
            let may_be_id = fields[0] == "0" || fields[1].len() > 3 || numbers.last() == Some(&None);
            prop_assert!(fields.len() == 3 || (fields.len() == 4 && may_be_id), "{}", line);
            prop_assert!(!line.contains("base"));
        }
    }

    #[test]
    fn edits_change_their_own_lines_and_no_other_byte(
        bom in select(&["", "\u{feff}"][..]),
        lines in vec((foreign_line(), spelled_assignment(), 0..3), 0..8),
    ) {
        let (mut before, mut after, mut changes) = (Vec::from(bom), Vec::from(bom), Vec::new());
        for (foreign, (line, spelling), fate) in &lines {
            before.extend(foreign.iter().chain(&at_level(spelling, line.from)));
            after.extend(foreign);
            match fate {
                0 => after.extend(at_level(spelling, line.from)),
                1 => changes.push(Advance::new(line, None)),
                _ => {
                    changes.push(Advance::new(line, Some(line.from + 1)));
                    after.extend(at_level(spelling, line.from + 1));
                }
            }
        }
        let changes: Vec<_> = changes.iter().collect();
        let mut text = WorkText::new(&before).unwrap();
        prop_assert!(text.advance(&changes, Advance::fits, &|_| true).is_empty());
        prop_assert_eq!(text.bytes(), &after);
        // Replaying them after a crash changes nothing more.
        prop_assert_eq!(text.advance(&changes, Advance::fits, &|_| true).len(), changes.len());
        prop_assert_eq!(text.bytes(), &after);
    }

    #[test]
    fn a_checkpoint_reads_back(checkpoint in checkpoint()) {
        prop_assert_eq!(PeerCheckpoint::parse(&checkpoint.to_string()), Ok(checkpoint));
    }

    #[test]
    fn a_damaged_checkpoint_never_says_anything_else(checkpoint in checkpoint(), at: Index, byte: u8, cut: bool) {
        let mut bytes = checkpoint.to_string().into_bytes();
        match cut {
            true => bytes.truncate(at.index(bytes.len())),
            false => *at.get_mut(&mut bytes) = byte,
        }
        let read = PeerCheckpoint::parse(&String::from_utf8_lossy(&bytes));
        prop_assert!(read.ok().is_none_or(|read| read == checkpoint));
    }
}
