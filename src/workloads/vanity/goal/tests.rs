use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::workloads::vanity::vectors::{VECTORS, read, rows};

fn address(seed: u32) -> Address {
    Address::of(&[&seed.to_le_bytes()])
}

fn look(patterns: &[Pattern], zero_bytes: u32, or_leading: Option<u32>) -> Goal {
    Goal::Look(Look { patterns: patterns.to_vec(), zero_bytes, or_leading })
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
        "Hooks.Permissions({beforeSwap: true, afterSwap: true, afterDonate: false, beforeSwapReturnDelta: true});",
    ] {
        assert_eq!(Pattern::hook_flags(spelling), Pattern::masked("3fff=c8"), "{spelling}");
    }
    for refused in ["0x8", "0x4000", "before-lunch", "", "2752", "0080", "0b10", "beforeSwap: yes"]
    {
        assert!(Pattern::hook_flags(refused).is_err(), "{refused}");
    }
}

#[test]
fn the_odds_agree_with_a_count() {
    const TRIES: u32 = 100_000;
    let prefix = |text| Pattern::prefix(text).unwrap();
    let scored = [
        ("zeros", 6),
        ("letters", 20),
        ("zero-bytes", 2),
        ("leading-range:2-9", 5),
        ("matching:a?bc?d", 2),
        ("mirror", 2),
    ];
    let scored = scored.into_iter().chain([
        ("leading-doubles", 2),
        ("leading-zero-bytes", 1),
        ("uniswap-v4", 5),
        ("uniswap-v4", 14),
    ]);
    let mut goals: Vec<_> =
        scored.map(|(mode, least)| Goal::Score { mode: mode.parse().unwrap(), least }).collect();
    goals.extend([
        look(&[prefix("a"), prefix("A1"), prefix("a2"), Pattern::suffix("7").unwrap()], 0, None),
        look(&[prefix("0")], 1, None),
        look(&[Pattern::masked("1=0").unwrap()], 2, Some(1)),
    ]);
    let addresses: Vec<_> = (0..TRIES).map(address).collect();
    for goal in goals {
        let seen = addresses.iter().filter(|&&address| goal.accepts(address, 0)).count() as f64;
        let expected = goal.chance(0) * f64::from(TRIES);
        assert!(
            expected > 100.0 && (seen - expected).abs() < 4.0 * expected.sqrt(),
            "{goal:?}: {seen} for {expected}"
        );
    }
}

#[test]
fn goals_that_cannot_match_are_refused() {
    let scored = |mode: &str, least| Goal::Score { mode: mode.parse().unwrap(), least };
    let impossible = [
        look(&[], 0, None),
        look(&[Pattern::prefix("1").unwrap()], 20, Some(1)),
        scored("range:5-3", 0),
    ];
    for goal in impossible.into_iter().chain([
        scored("matching:dead", 3),
        scored("mirror", 21),
        scored("zeros", u32::MAX),
    ]) {
        assert!(goal.check().is_err(), "{goal:?}");
    }
    assert_eq!(scored("uniswap-v4", 1).greatest_score(), Some(444));
    assert_eq!(scored("zeros", 40).check(), Ok(()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(55), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_text_upsets_a_parser(text in "(0[xX])?[0-9a-gA-FxX?=,: é-]{0,44}|(range|leading|matching):.{0,44}|.*") {
        for parser in [Pattern::prefix, Pattern::suffix, Pattern::whole, Pattern::loose, Pattern::masked, Pattern::hook_flags] {
            if let Ok(pattern) = parser(&text) {
                prop_assert!(pattern.in_any_case().matches(pattern.bits.value()));
                prop_assert_eq!(Goal::from(pattern).check(), Ok(()));
            }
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

    #[test]
    fn two_patterns_join_unless_they_conflict(short in "[01]{1,3}", long in "[01]{3,5}") {
        let (first, second) = (Pattern::prefix(&short).unwrap(), Pattern::prefix(&long).unwrap());
        prop_assert_eq!(first.and(second), long.starts_with(&short).then_some(second));
    }
}
