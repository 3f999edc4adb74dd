use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ruint::aliases::U160;

use super::*;
use crate::workloads::vanity::vectors::{VECTORS, read, rows};

fn address(seed: u32) -> Address {
    Address::of(&[&seed.to_le_bytes()])
}

fn patterns(patterns: &[Pattern], zero_bytes: u32, or_leading: Option<u32>) -> Match {
    Match { patterns: patterns.to_vec(), zero_bytes, or_leading, ..Match::default() }
}

fn prefix(text: &str) -> Pattern {
    Pattern::prefix(text).unwrap()
}

fn suffix(text: &str) -> Pattern {
    Pattern::suffix(text).unwrap()
}

fn words(list: &str, is_cased: bool) -> Option<Words> {
    Some(Words::new(Notation::Hex, is_cased, list.split(' ').map(Into::into)).unwrap())
}

fn containing(list: &str) -> Match {
    Match { infixes: list.split(' ').map(|it| it.parse().unwrap()).collect(), ..Match::default() }
}

/// An address that begins with these digits, and goes on with zeros.
fn bound(digits: &str) -> Option<Address> {
    Some(format!("{digits:0<40}").parse().unwrap())
}

fn goal(conditions: Match) -> Goal {
    Goal::new(conditions, None).unwrap()
}

fn scored(conditions: Match, mode: &str, least: u32) -> Result<Goal> {
    Goal::new(conditions, Some(Scoring { mode: mode.parse().unwrap(), least }))
}

/// A mode of the vectors, which are in profanity2's spelling.
pub fn profanity2_mode(flags: &str) -> Score {
    match flags.trim_start_matches('-').split(' ').collect::<Vec<_>>()[..] {
        ["matching", mask] => return Score::Matching(Pattern::loose(mask).unwrap().bits),
        [name, "-m", least, "-M", greatest] => format!("{name}:{least}-{greatest}"),
        ref words => words.join(":"),
    }
    .parse()
    .unwrap()
}

#[test]
fn scores_and_masks_are_those_of_profanity2() {
    let table = &VECTORS["profanity2_scores"];
    let modes: Vec<_> =
        read::<Vec<String>>(&table["modes"]).iter().map(|it| profanity2_mode(it)).collect();
    let masks: Vec<_> = read::<Vec<String>>(&table["exact_masks"])
        .iter()
        .map(|it| Pattern::loose(it).unwrap())
        .collect();
    for (name, row) in rows("row", &table["rows"]) {
        let address = read(&row["address"]);
        assert_eq!(
            Vec::from_iter(modes.iter().map(|it| it.of(address))),
            read::<Vec<u32>>(&row["scores"]),
            "{name}"
        );
        assert_eq!(
            Vec::from_iter(masks.iter().map(|it| u8::from(it.matches(address)))),
            read::<Vec<u8>>(&row["exact"]),
            "{name}"
        );
        assert_eq!(Score::LeadingZeroBytes.of(address), row["leading_zero_bytes"], "{name}");
    }
    for mode in modes {
        assert_eq!(mode.to_string().parse(), Ok(mode));
    }
}

#[test]
fn scores_and_flags_are_those_of_uniswap() {
    for (name, row) in rows("row", &VECTORS["uniswap_v4"]) {
        let address = read(&row["address"]);
        assert_eq!(Score::UniswapV4.of(address), row["score"], "{name}");
        let digits = row["hook_flags"].as_str().unwrap();
        let flags = Pattern::masked(&format!("3fff={digits}")).unwrap();
        assert!(flags.matches(address), "{name}");
        // That one returns a delta from a hook that it lacks.
        assert_eq!(
            Pattern::hook_flags(&format!("0x{digits}")).ok(),
            (digits != "1138").then_some(flags),
            "{name}"
        );
    }
    for spelling in [
        "c8",
        "beforeSwap, AFTER_SWAP,before-swap-returns-delta",
        "uint160(Hooks.BEFORE_SWAP_FLAG | Hooks.AFTER_SWAP_FLAG\n| Hooks.BEFORE_SWAP_RETURNS_DELTA_FLAG)",
        "return Hooks.Permissions({beforeSwap: true, // a fee, or none\n afterSwap: true, afterDonate: false, beforeSwapReturnDelta: true});",
    ] {
        assert_eq!(Pattern::hook_flags(spelling), Pattern::masked("3fff=c8"), "{spelling}");
    }
    for refused in ["0x8", "0x4000", "before-lunch", "", "2752", "0080", "0b10", "beforeSwap: yes"]
    {
        assert!(Pattern::hook_flags(refused).is_err(), "{refused}");
    }
}

/// Conditions whose parts overlap, so that the product of their chances would be far off.
fn overlapping_conditions() -> Vec<Match> {
    let any = Match::default;
    let centre = Pattern::whole(&format!("{0}?7??{0}", "?".repeat(18))).unwrap();
    vec![
        any(),
        patterns(&[prefix("a"), prefix("A1"), prefix("a2"), suffix("7")], 0, None),
        patterns(&[prefix("0")], 1, None),
        patterns(&[Pattern::masked("1=0").unwrap()], 2, Some(1)),
        patterns(&[centre], 0, None),
        Match { below: bound("42000000000000000000000006"), above: bound("003"), ..any() },
        Match { below: bound("0a8"), ..patterns(&[prefix("0A"), prefix("00")], 0, None) },
        Match { words: words("0 00 04 44 ab abc 5f 60", false), above: bound("008"), ..any() },
        Match {
            words: words("A Ab a0 aB 0 4", true),
            ..patterns(&[prefix("a"), prefix("0")], 0, None)
        },
        Match { zero_bytes: 1, ..containing("00 44") },
        Match { cased_infixes: true, words: words("a 0 4", true), ..containing("aA 0B 44") },
        containing("000 444 77"),
    ]
}

#[test]
fn the_odds_of_every_combination_agree_with_a_count() {
    const TRIES: u32 = 200_000;
    let modes = "zeros letters zero-bytes leading-range:0-4 matching:a?00?4 mirror leading-doubles \
                 leading-zero-bytes uniswap-v4";
    let addresses: Vec<_> = (0..TRIES).map(address).collect();
    let mut compared = 0;
    for conditions in overlapping_conditions() {
        let unscored = goal(conditions.clone());
        let matches = Vec::from_iter(addresses.iter().filter(|&&it| unscored.accepts(it, 0)));
        assert!(matches.len() > 500, "{conditions:?}");
        assert!(
            matches.iter().all(|&&it| unscored.admits(it, 0) && unscored.required(0).holds(it))
        );
        for mode in modes.split(' ') {
            let score: Score = mode.parse().unwrap();
            let scores = Vec::from_iter(matches.iter().map(|&&it| score.of(it)));
            let Ok(goal) = scored(conditions.clone(), mode, 0) else {
                assert_eq!(scores.iter().max(), Some(&0), "{mode} {conditions:?}");
                continue;
            };
            for bar in 0..40 {
                let seen = scores.iter().filter(|&&score| score >= bar).count() as f64;
                let expected = goal.chance(bar) * f64::from(TRIES);
                let is_near = (seen - expected).abs() < 4.0 * expected.sqrt() + 3.0;
                assert!(is_near, "{mode} {bar} {conditions:?}: {seen} for {expected}");
                compared += usize::from(expected > 100.0);
            }
        }
    }
    assert!(compared > 500, "{compared}");
}

#[test]
fn the_odds_of_rare_goals_are_exact() {
    let (any, digits) = (Match::default, |count: i32| 16f64.powi(-count));
    let of_score = |conditions, mode, least| scored(conditions, mode, least).unwrap().chance(0);
    let hook = Match::from(Pattern::hook_flags("0xc0").unwrap());
    let zero_bytes_19 = 20.0 * 255.0 * digits(40) + digits(40);
    let narrow = Match { above: bound("dead"), below: bound("dead00000001"), ..any() };
    for (number, (chance, expected)) in [
        (of_score(any(), "zero-bytes", 19), zero_bytes_19),
        (goal(patterns(&[Pattern::default()], 19, None)).chance(0), zero_bytes_19),
        (of_score(any(), "mirror", 20), digits(20)),
        (of_score(any(), "uniswap-v4", 444), digits(40)),
        (of_score(hook.clone(), "leading-zero-bytes", 4), digits(8) / 16_384.0),
        (of_score(Match { below: bound("01"), ..any() }, "leading-zeros", 9), digits(9)),
        // The mirror of one zero byte is another.
        (of_score(patterns(&[prefix("00")], 2, None), "mirror", 20), digits(22)),
        (goal(containing("0123456789abcdef")).chance(0), 25.0 * digits(16)),
        // A longer run holds the shorter one more than once.
        (goal(containing("000000000000")).chance(0), digits(12) * (1.0 + 28.0 * 15.0 / 16.0)),
        (
            goal(Match { words: words("dead deadbeef DEAD beef", false), ..any() }).chance(0),
            2.0 * digits(4),
        ),
        (
            goal(Match { words: words("dead deadbeef DEAD", true), ..any() }).chance(0),
            digits(4) / 8.0,
        ),
        (goal(narrow.clone()).chance(0), digits(12)),
        (goal(Match { patterns: vec![suffix("7")], ..narrow }).chance(0), digits(13)),
    ]
    .into_iter()
    .enumerate()
    {
        assert!((chance / expected - 1.0).abs() < 1e-9, "{number}: {chance} for {expected}");
    }
    assert_eq!(scored(any(), "uniswap-v4", 1).unwrap().greatest_score(), Some(444));
    assert_eq!(scored(hook, "leading-zero-bytes", 1).unwrap().greatest_score(), Some(19));
}

#[test]
fn goals_that_cannot_match_or_are_too_rare_are_refused() {
    let any = Match::default;
    let between = |above, below| Match { above: bound(above), below: bound(below), ..any() };
    let sixteen = Match { words: words("0123456789abcdef", false), ..any() };
    for (conditions, cause) in [
        (patterns(&[], 0, None), "conflict"),
        (patterns(&[prefix("1")], 20, Some(1)), "conflict"),
        (between("5", "4"), "conflict"),
        (Match { below: bound("0"), ..any() }, "conflict"),
        (Match { above: Some(Address([0xff; 20])), ..any() }, "conflict"),
        (Match { words: words("a b", false), below: bound("a"), ..any() }, "conflict"),
        (between("5", "50000000000000008"), "2^64"),
        (Match { patterns: vec![suffix("1")], ..sixteen.clone() }, "2^64"),
        (Match { patterns: vec![suffix("12")], ..containing("0123456789abcdef") }, "2^64"),
        (containing(&["a"; 17].join(" ")), "more than 16"),
    ] {
        let refusal = Goal::new(conditions.clone(), None).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{conditions:?}: {refusal}");
    }
    assert_eq!(goal(sixteen).chance(0), words::LEAST_CHANCE);
    for (word, is_cased) in [("0123456789abcdef0", false), ("0123456789abcdef", true)] {
        assert!(Words::new(Notation::Hex, is_cased, ["a".into(), word.into()]).is_err());
    }
    for (mode, least) in [("range:5-3", 0), ("matching:dead", 3), ("mirror", 21), ("zeros", !0)] {
        assert!(scored(any(), mode, least).is_err(), "{mode}");
    }
    assert!(scored(prefix("1").into(), "leading-zeros", 1).is_err());
    assert!(scored(any(), "zeros", 40).is_ok());
}

/// Saved searches are named by a hash of this text.
#[test]
fn goals_are_stored_as_version_0_1_stored_them() {
    let (zero, first) = (format!("0x{:040}", 0), |digit| format!("0x{digit:0<40}"));
    let bits = [first("F"), first("7")].map(|it| it.to_lowercase().parse::<Address>().unwrap());
    let pattern = json!({ "bits": bits, "case": [&zero, &zero] });
    let stored = json!({ "look": { "patterns": [pattern], "zero_bytes": 0, "or_leading": null } });
    assert_eq!(json!(Goal::from(prefix("7"))).to_string(), stored.to_string());
    let stored = r#"{"score":{"mode":"mirror","least":3}}"#;
    assert_eq!(json!(scored(Match::default(), "mirror", 3).unwrap()).to_string(), stored);
    for conditions in overlapping_conditions() {
        for goal in [goal(conditions.clone()), scored(conditions, "zeros", 2).unwrap()] {
            assert_eq!(Goal::deserialize(json!(goal)).unwrap(), goal);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(55), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_text_upsets_a_parser(text in "(0[xX])?[0-9a-gA-FxX?=,: é-]{0,44}|(range|leading|matching):.{0,44}|.*") {
        for parser in [Pattern::prefix, Pattern::suffix, Pattern::whole, Pattern::loose, Pattern::masked, Pattern::hook_flags] {
            if let Ok(pattern) = parser(&text) {
                prop_assert!(pattern.in_any_case().matches(pattern.bits.value()));
                prop_assert_eq!(Goal::from(pattern).chance(0), pattern.bits.chance() * pattern.case.chance());
            }
        }
        if let Ok(infix) = text.parse::<Infix>() {
            prop_assert_eq!(infix.to_string().parse(), Ok(infix));
        }
        if let Ok(words) = Words::new(Notation::Hex, false, [text.clone()]) {
            prop_assert!(words.find(prefix(&text).bits.value()).is_some());
        }
        if let Ok(score) = text.parse::<Score>() {
            prop_assert_eq!(score.to_string().parse(), Ok(score));
        }
    }

    #[test]
    fn affixes_match_as_text_does(digits in "[0-9a-fA-F]{1,2}", mark in "(0x)?", first: u16) {
        let (prefix, suffix) = (Pattern::prefix(&format!("{mark}{digits}")).unwrap(), Pattern::suffix(&digits).unwrap());
        for address in (0..64).map(|n| address(u32::from(first) << 8 | n)) {
            let text = &address.to_string()[2..];
            prop_assert_eq!(prefix.matches(address), text.starts_with(&digits));
            prop_assert_eq!(suffix.matches(address), text.ends_with(&digits));
            prop_assert_eq!(prefix.in_any_case().matches(address), text.to_lowercase().starts_with(&digits.to_lowercase()));
        }
    }

    #[test]
    fn a_pattern_fixes_exactly_its_places(seed: u32, wild: [bool; 32], wildcard in "[?X]", changed in 0..40usize) {
        let (mut address, is_wild) = (address(seed), |place: usize| wild[place % 32]);
        let places = address.to_string()[2..].char_indices().map(|(place, digit)| if is_wild(place) { wildcard.clone() } else { digit.into() }).collect::<String>();
        let pattern = Pattern::whole(&places).unwrap();
        prop_assert!(pattern.matches(address));
        prop_assert_eq!(Pattern::whole(&format!(" 0x{places}\r\n")), Ok(pattern));
        prop_assert!(Pattern::whole(&places[1..]).is_err());
        address.0[changed / 2] ^= 0x10 >> (changed % 2 * 4);
        prop_assert_eq!(pattern.in_any_case().matches(address), is_wild(changed));
    }

    /// The ends lie close to each other and to the ends of buckets, so ranges overlap and touch.
    #[test]
    fn the_table_holds_exactly_its_ranges(ends in prop::collection::vec(prop::array::uniform2((0..8u8, -2..3i8)), 0..12)) {
        let number = |(high, low): (u8, i8)| (U160::from(high) << 157usize).wrapping_add(U160::from(low + 2)).wrapping_sub(U160::from(2));
        let list = Vec::from_iter(ends.iter().map(|&[first, last]| number(first)..=number(last)));
        let table = Ranges::new(ranges::merged(list.clone()));
        for hash in (0..8).flat_map(|high| (-2..4).map(move |low| number((high, low)))) {
            let (address, is_inside) = (Address::from_number(hash), list.iter().any(|range| range.contains(&hash)));
            prop_assert_eq!(table.contains(address), is_inside);
            prop_assert!(!is_inside || table.common_bits().holds(address));
        }
    }

    #[test]
    fn infixes_and_words_match_as_text_does(text in "[01]{40}", list in prop::collection::vec("[01]{1,9}", 1..5)) {
        let address: Address = text.parse().unwrap();
        let infixes = goal(containing(&list.join(" ")));
        let first = list.iter().find(|word| text.contains(*word));
        prop_assert_eq!((infixes.admits(address, 0), infixes.accepts(address, 0)), (first.is_some(), first.is_some()));
        prop_assert_eq!(&infixes.describe(address)["word"], &json!(first));
        let prefixes = goal(Match { words: words(&list.join(" "), false), ..Match::default() });
        let longest = list.iter().filter(|word| text.starts_with(*word)).max();
        prop_assert_eq!((prefixes.admits(address, 0), prefixes.accepts(address, 0)), (longest.is_some(), longest.is_some()));
        prop_assert_eq!(&prefixes.describe(address)["word"], &json!(longest));
    }

    #[test]
    fn two_patterns_join_unless_they_conflict(short in "[01]{1,3}", long in "[01]{3,5}") {
        let (first, second) = (Pattern::prefix(&short).unwrap(), Pattern::prefix(&long).unwrap());
        prop_assert_eq!(first.and(second), long.starts_with(&short).then_some(second));
    }
}
