//! The hashes whose addresses begin with a prefix.
//!
//! A bech32 character is five bits of the hash, so a prefix is one range. A base58 address is the
//! number N = version ‖ hash ‖ checksum in base 58, after a `1` for each zero byte in front of N.
//! A prefix fixes how many such bytes there are, and is one range of N for each count of digits.

use std::iter::successors;
use std::ops::{Range, RangeInclusive};

use bech32::Fe32;
use ruint::aliases::{U160, U256};

use super::address::AddressType;
use crate::workloads::vanity::ethereum::Address;

/// The characters after an address's fixed start that count here. Each leaves about one address
/// in 23 or fewer, so the caller refuses a longer prefix as too rare on these alone. The limit
/// bounds the spellings that are listed for it.
const MOST_CHARACTERS: usize = 16;

/// The bytes of N, and the bits of its checksum.
const PAYLOAD_BYTES: usize = 25;
const CHECKSUM_BITS: usize = 32;

/// The type of the addresses that may begin with a prefix.
pub fn type_of_prefix(prefix: &str) -> Result<AddressType, String> {
    let lower = prefix.trim().to_ascii_lowercase();
    let found = AddressType::ALL.into_iter().find(|it| lower.starts_with(it.start()));
    found.ok_or_else(|| match lower.starts_with("bc1p") {
        true => "quern makes no Taproot addresses (bc1p); begin with 1, 3 or bc1q".into(),
        false => "a prefix includes the address's start: 1, 3 or bc1q, as in 1Love".into(),
    })
}

/// Ranges that hold every hash whose address begins with the prefix, or why there is none. They
/// hold no others, except that the checksum decides at the two ends of a base58 range.
pub fn hash_ranges(
    kind: AddressType,
    prefix: &str,
    is_cased: bool,
) -> Result<Vec<RangeInclusive<U160>>, String> {
    let own = type_of_prefix(prefix)?;
    if own != kind {
        return Err(format!(
            "one search makes one type of address, so {}... and {}... each need their own",
            kind.start(),
            own.start()
        ));
    }
    let rest = prefix[kind.start().len()..].chars();
    let Some(version) = kind.version() else {
        return Ok(vec![bech32_range(rest.map(bech32_digit).collect::<Result<_, _>>()?)]);
    };
    let choices = kind.start().chars().chain(rest).map(|it| base58_digits(it, is_cased));
    let choices: Vec<_> = choices.collect::<Result<_, _>>()?;
    let mut spellings = vec![Spelling::default()];
    for digits in choices.iter().take(1 + MOST_CHARACTERS) {
        let longer = |so_far: &Spelling| Vec::from_iter(digits.iter().map(|&it| so_far.then(it)));
        spellings = spellings.iter().flat_map(longer).collect();
    }
    let ranges: Vec<_> = spellings.iter().flat_map(|it| it.hash_ranges(version)).collect();
    if ranges.is_empty() {
        let [first, last] = [0, 0xff].map(|byte| kind.spell(Address([byte; 20])));
        return Err(format!(
            "no address begins with {prefix}: those with a {} run from {}... to {}..., in the order \
             of digits, capitals and small letters",
            kind.start(),
            &first[..6],
            &last[..6]
        ));
    }
    Ok(ranges)
}

fn bech32_digit(character: char) -> Result<u8, String> {
    Fe32::from_char(character).map(Fe32::to_u8).map_err(|_| {
        format!(
            "{character:?} cannot follow bc1q: bech32 has digits and letters, but no 1, b, i or o"
        )
    })
}

fn bech32_range(digits: Vec<u8>) -> RangeInclusive<U160> {
    let digits = &digits[..digits.len().min(MOST_CHARACTERS)];
    let number = digits.iter().fold(U160::ZERO, |number, &digit| number << 5 | U160::from(digit));
    let first = number << (160 - 5 * digits.len());
    first..=first | U160::MAX >> (5 * digits.len())
}

/// The values that a character may stand for: one, or without `is_cased` up to two.
fn base58_digits(character: char, is_cased: bool) -> Result<Vec<u8>, String> {
    let value = |it: char| bs58::decode(it.to_string()).into_vec().ok().map(|bytes| bytes[0]);
    let mut any_case =
        Vec::from_iter([character.to_ascii_uppercase(), character.to_ascii_lowercase()]);
    any_case.dedup();
    let any_case = Vec::from_iter(any_case.into_iter().filter_map(value));
    let digits = if is_cased { Vec::from_iter(value(character)) } else { any_case.clone() };
    if digits.is_empty() {
        let advice =
            if any_case.is_empty() { "" } else { "; change its case, or add --ignore-case" };
        return Err(format!(
            "no address has {character:?}: base58 has digits and letters, but no 0, O, I or l{advice}"
        ));
    }
    Ok(digits)
}

/// A base58 prefix with the case of each letter fixed.
#[derive(Clone, Copy, Default)]
struct Spelling {
    /// How many `1`s it begins with.
    zero_bytes: usize,
    /// The number that its other characters spell; zero if there are none.
    number: U256,
}

impl Spelling {
    fn then(self, digit: u8) -> Self {
        match digit == 0 && self.number.is_zero() {
            true => Self { zero_bytes: self.zero_bytes + 1, ..self },
            false => Self { number: self.number * U256::from(58) + U256::from(digit), ..self },
        }
    }

    fn hash_ranges(self, version: u8) -> impl Iterator<Item = RangeInclusive<U160>> {
        let with_version = |version: u8| U256::from(version) << (160 + CHECKSUM_BITS);
        let (least, end) = (with_version(version), with_version(version + 1));
        let hash = move |payload: U256| ((payload - least) >> CHECKSUM_BITS).to::<U160>();
        (self.payload_ranges().into_iter())
            .map(move |range| range.start.max(least)..range.end.min(end))
            .filter(|range| !range.is_empty())
            .map(move |range| hash(range.start)..=hash(range.end - U256::ONE))
    }

    /// The ranges of N, whatever its version byte. Some may be empty.
    fn payload_ranges(self) -> Vec<Range<U256>> {
        let end = U256::ONE << (8 * (PAYLOAD_BYTES - self.zero_bytes));
        if self.number.is_zero() {
            // More zero bytes may follow.
            return Vec::from([U256::ZERO..end]);
        }
        let (least, base) = (end >> 8, U256::from(58));
        let with_a_digit_more = |range: &Range<U256>| Some(range.start * base..range.end * base);
        successors(Some(self.number..self.number + U256::ONE), with_a_digit_more)
            .skip_while(|range| range.end <= least)
            .take_while(|range| range.start < end)
            .map(|range| range.start.max(least)..range.end.min(end))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranges(prefix: &str, is_cased: bool) -> Vec<RangeInclusive<U160>> {
        hash_ranges(type_of_prefix(prefix).unwrap(), prefix, is_cased).unwrap()
    }

    #[test]
    fn a_base58_prefix_has_a_range_for_each_length_of_address() {
        let expected = [
            [
                "03bf12f95fee4aa058bb9afe0e2fabb76b2a3396",
                "03bf1309a31aa14186bacb8f946ba9a09c1b0d21",
            ],
            [
                "d94a4c7fbbfce8541a811d8f36cce78e478fb015",
                "d94a502ef40888d886521e87a0646e635e20f996",
            ],
        ];
        let expected = expected.map(|ends| ends.map(|it| U160::from_str_radix(it, 16).unwrap()));
        assert_eq!(ranges("1Love", true), expected.map(|[first, last]| first..=last));
    }

    /// Hashes with up to six zero bytes in front give the prefixes, and the encoders check them.
    #[test]
    fn ranges_hold_the_hashes_of_a_prefix_and_end_where_it_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for turn in 0..600 {
            let (kind, is_cased) = (AddressType::ALL[turn % 3], turn % 2 == 0);
            let hash = Address(std::array::from_fn(|_| random.u8(..))).number();
            let hash = hash >> (turn % 5 * random.usize(..13));
            let spell = |hash| kind.spell(Address::from_number(hash));
            let prefix = spell(hash)[..kind.start().len() + random.usize(..9)].to_owned();
            let has_prefix = |hash| {
                let start = spell(hash)[..prefix.len()].to_owned();
                start == prefix || !is_cased && start.eq_ignore_ascii_case(&prefix)
            };
            let ranges = ranges(&prefix, is_cased);
            let is_held = |hash| ranges.iter().any(|range| range.contains(&hash));
            assert!(is_held(hash), "{prefix}");
            for (&first, &last) in ranges.iter().map(|range| (range.start(), range.end())) {
                let inside =
                    [first + U160::ONE, first + (last - first) / U160::from(2), last - U160::ONE];
                assert!(inside.into_iter().all(has_prefix), "{prefix}");
                let outside = [first.checked_sub(U160::ONE), last.checked_add(U160::ONE)];
                assert!(
                    outside.into_iter().flatten().all(|it| is_held(it) || !has_prefix(it)),
                    "{prefix}"
                );
            }
        }
    }

    #[test]
    fn any_case_reaches_the_letters_that_base58_has_in_one_case_only() {
        assert_eq!(ranges("1lOI", false), ranges("1Loi", true));
        assert_eq!(ranges("BC1QACE", true), ranges("bc1qace", true));
    }
}
