//! Fixed bits of an address, and fixed case of its letters.

use std::ops::RangeInclusive;

use ruint::aliases::U160;
use serde::{Deserialize, Serialize};

use crate::workloads::vanity::ethereum::Address;
use crate::workloads::vanity::text;

/// The bits of `mask` must be those of `value`, which has no others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "[Address; 2]", into = "[Address; 2]")]
pub struct Bits {
    mask: U160,
    value: U160,
}

impl Bits {
    /// The bits of `value` that `mask` picks.
    pub fn new(mask: U160, value: U160) -> Self {
        Self { mask, value: value & mask }
    }

    /// The first `count` digits, each equal to `digit`.
    pub fn leading(count: usize, digit: u8) -> Self {
        Self::new(!(U160::MAX >> (4 * count)), Address([0x11 * digit; 20]).number())
    }

    /// Which bits are fixed.
    pub fn mask(self) -> Address {
        Address(self.mask.to_be_bytes())
    }

    /// What they are fixed to.
    pub fn value(self) -> Address {
        Address(self.value.to_be_bytes())
    }

    /// How many are fixed.
    pub fn count(self) -> usize {
        self.mask.count_ones()
    }

    /// The chance that a random address has them.
    pub(super) fn chance(self) -> f64 {
        0.5f64.powi(self.count() as i32)
    }

    /// The mask and the value of the hex digit at a place, counted from 0 in front.
    pub(super) fn digit(self, place: usize) -> (u8, u8) {
        let of = |bits: &U160| bits.byte(19 - place / 2) >> (4 - place % 2 * 4) & 15;
        (of(&self.mask), of(&self.value))
    }

    /// From the least address that has them to the greatest. For a prefix, all between have them.
    pub(super) fn range(self) -> RangeInclusive<U160> {
        self.value..=self.value | !self.mask
    }

    /// Whether an address has them.
    pub fn holds(self, address: Address) -> bool {
        address.number() & self.mask == self.value
    }

    /// Both sets of bits at once, unless they conflict.
    pub fn and(self, other: Self) -> Option<Self> {
        let agree = ((self.value ^ other.value) & self.mask & other.mask).is_zero();
        agree.then(|| Self::new(self.mask | other.mask, self.value | other.value))
    }

    /// These bits, and those of `other` in the places that they leave free.
    pub(super) fn filled_from(self, other: Self) -> Self {
        Self::new(self.mask | other.mask, self.value | other.value & !self.mask)
    }

    /// The bits that both fix to the same value.
    pub fn common(self, other: Self) -> Self {
        Self::new(self.mask & other.mask & !(self.value ^ other.value), self.value)
    }

    /// Exactly `count` bits: the first of these, and if they are too few, zeros in the first others.
    pub fn resized(self, count: usize) -> Self {
        let places = |fixed| (0..160).rev().filter(move |&bit| self.mask.bit(bit) == fixed);
        let chosen = places(true).chain(places(false)).take(count);
        Self::new(chosen.fold(U160::ZERO, |mask, bit| mask | U160::ONE << bit), self.value)
    }

    fn push_digit(&mut self, mask: u8, value: u8) {
        *self = Self::new(self.mask << 4 | U160::from(mask), self.value << 4 | U160::from(value));
    }
}

impl TryFrom<[Address; 2]> for Bits {
    type Error = &'static str;

    fn try_from([mask, value]: [Address; 2]) -> Result<Self, Self::Error> {
        let bits = Self::new(mask.number(), value.number());
        (bits.value() == value)
            .then_some(bits)
            .ok_or("the value has bits outside the mask, so nothing can match")
    }
}

impl From<Bits> for [Address; 2] {
    fn from(bits: Bits) -> Self {
        [bits.mask(), bits.value()]
    }
}

/// Fixed bits of an address, and the fixed case of some of its letters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pattern {
    /// Of the address itself.
    pub bits: Bits,
    /// Of [`Address::case_bits`]: the top bit of each letter whose case is fixed.
    pub case: Bits,
}

impl From<Bits> for Pattern {
    fn from(bits: Bits) -> Self {
        Self { bits, case: Bits::default() }
    }
}

impl Pattern {
    /// The first digits. It fixes the case of every letter given, as `suffix` and `whole` do.
    pub fn prefix(text: &str) -> Result<Self, String> {
        Self::at(0, affix(text)?)
    }

    /// The last digits.
    pub fn suffix(text: &str) -> Result<Self, String> {
        let digits = affix(text)?;
        Self::at(40 - digits.chars().count(), digits)
    }

    /// Digits from a place on, counted from 0 in front.
    pub(super) fn at(place: usize, digits: &str) -> Result<Self, String> {
        let before = std::iter::repeat_n(None, place);
        Self::from_places(before.chain(digits.chars().map(Some)).chain(std::iter::repeat(None)))
    }

    /// All 40 places, with `?` or `X` for any digit.
    pub fn whole(text: &str) -> Result<Self, String> {
        let text = text.trim();
        // `0X` may be a zero and a wildcard.
        let places =
            if text.len() == 40 && text.starts_with("0X") { text } else { text::bare(text) };
        match places.chars().count() {
            40 => Self::from_places(
                places.chars().map(|place| (!"?Xx".contains(place)).then_some(place)),
            ),
            count @ ..40 => {
                Err(format!("a pattern has 40 places, not {count}; fill it up with ? or X"))
            }
            count => Err(format!("an address has only 40 places, not {count}")),
        }
    }

    /// profanity2's form: up to 40 places from the first, where all but a hex digit is a wildcard.
    pub fn loose(text: &str) -> Result<Self, String> {
        if text.len() > 40 {
            return Err(format!("a mask has at most 40 places, not {}", text.len()));
        }
        let places = text.bytes().map(|place| place.is_ascii_hexdigit().then_some(place.into()));
        Self::from_places(places.chain(std::iter::repeat(None))).map(Self::in_any_case)
    }

    fn from_places(places: impl Iterator<Item = Option<char>>) -> Result<Self, String> {
        let mut pattern = Self::default();
        for place in places.take(40) {
            let value = place.map(text::digit).transpose()?;
            pattern.bits.push_digit(if value.is_some() { 15 } else { 0 }, value.unwrap_or(0));
            let is_upper = place.is_some_and(char::is_uppercase);
            pattern.case.push_digit(8 * u8::from(value > Some(9)), 8 * u8::from(is_upper));
        }
        Ok(pattern)
    }

    /// `MASK=VALUE`, two hex numbers.
    pub fn masked(text: &str) -> Result<Self, String> {
        let (mask, value) =
            text.split_once('=').ok_or("give MASK=VALUE in hex, such as 0x3fff=0x2400")?;
        let is_marked_as_hex = text.contains(|it: char| it.is_alphabetic() && it != 'b');
        if !is_marked_as_hex && [mask, value].into_iter().any(text::is_ambiguous) {
            return Err("digits alone could be decimal or hex; give hex, after 0x".into());
        }
        let address = |text| match text::hex_number(text)? {
            number if number.bit_len() <= 160 => Ok(Address(number.to::<U160>().to_be_bytes())),
            _ => Err(String::from("an address has only 160 bits")),
        };
        Ok(Bits::try_from([address(mask)?, address(value)?])?.into())
    }

    /// The same digits, in either case.
    pub fn in_any_case(self) -> Self {
        self.bits.into()
    }

    /// Both patterns at once, unless they conflict.
    pub fn and(self, other: Self) -> Option<Self> {
        Some(Self { bits: self.bits.and(other.bits)?, case: self.case.and(other.case)? })
    }

    /// Whether an address fits the pattern.
    pub fn matches(self, address: Address) -> bool {
        self.bits.holds(address) && (self.case.count() == 0 || self.case.holds(address.case_bits()))
    }
}

fn affix(text: &str) -> Result<&str, String> {
    let digits = text::bare(text);
    match digits.chars().count() {
        1..=40 => Ok(digits),
        count => Err(format!("give 1 to 40 hex digits, not {count}")),
    }
}
