//! Hex digits that an address must have somewhere. kernels/vanity/goal.h has the devices' test.

use std::fmt::{self, Display};
use std::str::FromStr;

use ruint::aliases::U160;

use super::pattern::Pattern;
use super::words::TOO_RARE;
use crate::workloads::vanity::ethereum::Address;
use crate::workloads::vanity::text::{self, stored_as_text};

/// The most digits in an infix, which is then as rare as a word may be.
pub const LONGEST_INFIX: usize = 16;

/// The number 1 in each of the 40 digits.
const ONES: U160 = U160::from_be_bytes([0x11; 20]);

/// From 1 to 16 hex digits, with their letters as they were typed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Infix(String);

impl Infix {
    /// The same digits in lower case.
    pub fn in_lower_case(&self) -> Self {
        Self(self.0.to_ascii_lowercase())
    }

    /// The digits' values.
    pub fn digits(&self) -> impl ExactSizeIterator<Item = u8> {
        self.0.bytes().map(|digit| text::digit(digit.into()).expect("it was checked"))
    }

    /// Ones in the last places of an address, where the infix is too long to begin.
    pub fn no_room(&self) -> Address {
        Address::from_number(!(U160::MAX << (4 * (self.0.len() - 1))))
    }

    /// Whether an address has the digits, in any case. All places are compared at once: `wrong`
    /// keeps a zero digit at each place where the infix may still begin.
    pub(super) fn has_digits_in(&self, address: Address) -> bool {
        let (mut wrong, mut rest) = (self.no_room().number(), address.number());
        for digit in self.digits() {
            wrong |= rest ^ U160::from_be_bytes([0x11 * digit; 20]);
            rest <<= 4;
        }
        !(wrong.wrapping_sub(ONES) & !wrong & ONES << 3usize).is_zero()
    }

    /// Whether an address's text has it.
    pub(super) fn is_in(&self, address: Address, is_cased: bool) -> bool {
        match is_cased {
            true => address.to_string()[2..].contains(&self.0),
            false => hex::encode(address.0).contains(&self.0.to_ascii_lowercase()),
        }
    }

    /// One pattern for each place at which it can begin.
    pub(super) fn placements(&self, is_cased: bool) -> impl Iterator<Item = Pattern> {
        (0..=40 - self.0.len()).map(move |place| {
            let pattern = Pattern::at(place, &self.0).expect("it was checked");
            if is_cased { pattern } else { pattern.in_any_case() }
        })
    }
}

impl FromStr for Infix {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text::bare(text);
        digits.chars().try_for_each(|it| text::digit(it).map(drop))?;
        match digits.len() {
            0 => Err(format!("give 1 to {LONGEST_INFIX} hex digits")),
            1..=LONGEST_INFIX => Ok(Self(digits.into())),
            count => Err(format!(
                "give 1 to {LONGEST_INFIX} hex digits: at any one place, a run of {count} {TOO_RARE}"
            )),
        }
    }
}

impl Display for Infix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

stored_as_text!(Infix);
