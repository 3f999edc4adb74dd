//! Scores for open-ended searches. kernels/vanity/goal.h has the devices' forms.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::pattern::{Bits, Pattern};
use crate::workloads::vanity::ethereum::Address;
use crate::workloads::vanity::text::{self, stored_as_text};

/// How good an address is; more is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Score {
    /// Digits from the first value to the second, anywhere.
    Digits(u8, u8),
    /// Such digits in front.
    LeadingDigits(u8, u8),
    /// Bytes that have a fixed digit, and whose fixed digits all agree.
    Matching(Bits),
    /// Zero bytes anywhere.
    ZeroBytes,
    /// Zero bytes in front.
    LeadingZeroBytes,
    /// Unbroken pairs of equal digits, outwards from the centre.
    Mirror,
    /// Bytes in front whose two digits are equal.
    LeadingDoubles,
    /// The score of Uniswap's v4 address challenge.
    UniswapV4,
}

/// What a score needs to know of the digits before the next one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ScoreState {
    /// Whether the run in front has ended.
    is_past_run: bool,
    /// The first digit of a pair. For Uniswap's score, how many fours its run has so far.
    first: u8,
    /// Whether a digit so far rules out the points for this byte, or for Uniswap's last four digits.
    is_spoiled: bool,
}

const NAMED: [(&str, Score); 9] = [
    ("zeros", Score::Digits(0, 0)),
    ("letters", Score::Digits(10, 15)),
    ("numbers", Score::Digits(0, 9)),
    ("leading-zeros", Score::LeadingDigits(0, 0)),
    ("zero-bytes", Score::ZeroBytes),
    ("leading-zero-bytes", Score::LeadingZeroBytes),
    ("mirror", Score::Mirror),
    ("leading-doubles", Score::LeadingDoubles),
    ("uniswap-v4", Score::UniswapV4),
];

impl Score {
    /// Every mode, as `--score` takes it.
    pub fn modes() -> String {
        let names = NAMED.map(|(name, _)| name).join(", ");
        format!("{names}, leading:DIGIT, range:A-B, leading-range:A-B, matching:MASK")
    }

    /// An address's score.
    pub fn of(self, address: Address) -> u32 {
        let (bytes, digits) = (address.0, address.digits());
        let count = match self {
            Self::Digits(least, greatest) => {
                digits.iter().filter(|it| (least..=greatest).contains(it)).count()
            }
            Self::LeadingDigits(least, greatest) => {
                run(&digits, |it| (least..=greatest).contains(&it))
            }
            Self::Matching(bits) => {
                let (mask, value) = (bits.mask().0, bits.value().0);
                (0..20).filter(|&i| mask[i] != 0 && bytes[i] & mask[i] == value[i]).count()
            }
            Self::ZeroBytes => bytes.iter().filter(|&&byte| byte == 0).count(),
            Self::LeadingZeroBytes => run(&bytes, |byte| byte == 0),
            Self::Mirror => (0..20).take_while(|i| digits[19 - i] == digits[20 + i]).count(),
            Self::LeadingDoubles => run(&bytes, |byte| byte >> 4 == byte & 15),
            Self::UniswapV4 => {
                let zeros = run(&digits, |digit| digit == 0);
                let fours = digits.iter().filter(|&&digit| digit == 4).count();
                match run(&digits[zeros..], |digit| digit == 4) {
                    0 => 0,
                    run => {
                        let for_run = 40 * usize::from(run >= 4) + 20 * usize::from(run == 4);
                        10 * zeros + for_run + fours + 20 * usize::from(digits[36..] == [4; 4])
                    }
                }
            }
        };
        count as u32
    }

    /// Bits that every address with this score or more has.
    pub fn required(self, score: u32) -> Bits {
        let score = score.min(40) as usize;
        match self {
            Self::LeadingDigits(least, greatest) if least == greatest => {
                Bits::leading(score, least)
            }
            Self::LeadingZeroBytes => Bits::leading(2 * score, 0),
            _ => Bits::default(),
        }
    }

    /// The score one digit at a time, for the odds: the state after the digit at `place`, and the
    /// points that it adds. `None` drops the address, which then has no points at all.
    ///
    /// For a mirror it only drops addresses with fewer than `pairs`, whose digits come pair by pair.
    pub(super) fn step(
        self,
        state: ScoreState,
        place: usize,
        digit: u8,
        pairs: usize,
    ) -> Option<(ScoreState, usize)> {
        let (fresh, is_second) = (ScoreState::default(), place % 2 == 1);
        let in_run = |goes_on: bool, points| match goes_on && !state.is_past_run {
            true => (fresh, points),
            false => (ScoreState { is_past_run: true, ..fresh }, 0),
        };
        Some(match self {
            Self::Digits(least, greatest) => (fresh, (least..=greatest).contains(&digit).into()),
            Self::LeadingDigits(least, greatest) => in_run((least..=greatest).contains(&digit), 1),
            Self::LeadingZeroBytes => in_run(digit == 0, is_second.into()),
            Self::LeadingDoubles if is_second || state.is_past_run => {
                in_run(digit == state.first, 1)
            }
            Self::LeadingDoubles => (ScoreState { first: digit, ..fresh }, 0),
            Self::ZeroBytes => {
                return Self::Matching(Bits::leading(40, 0)).step(state, place, digit, pairs);
            }
            Self::Matching(bits) => {
                let (mask, value) = bits.digit(place);
                let is_spoiled = state.is_spoiled || digit & mask != value;
                let is_fixed = mask | bits.digit(place ^ 1).0 != 0;
                match is_second {
                    true => (fresh, (is_fixed && !is_spoiled).into()),
                    false => (ScoreState { is_spoiled, ..fresh }, 0),
                }
            }
            Self::Mirror if !(20 - pairs..20 + pairs).contains(&place) => (fresh, 0),
            Self::Mirror if place < 20 => (ScoreState { first: digit, ..fresh }, 0),
            Self::Mirror => (digit == state.first).then_some((fresh, 0))?,
            Self::UniswapV4 => uniswap_step(state, place, digit)?,
        })
    }
}

/// Each leading zero has 10 points and each four has 1. A run of four fours after the zeros has 40,
/// and 20 more if it ends there. An address that ends in 4444 has another 20.
fn uniswap_step(mut state: ScoreState, place: usize, digit: u8) -> Option<(ScoreState, usize)> {
    let (mut points, is_last) = (usize::from(digit == 4), place == 39);
    match (state.is_past_run, state.first, digit) {
        (true, ..) => {}
        (_, 0, 0) if !is_last => points += 10,
        (_, fours, 4) => {
            points += 40 * usize::from(fours == 3) + 20 * usize::from(fours == 3 && is_last);
            (state.first, state.is_past_run) =
                if fours < 4 { (fours + 1, false) } else { (0, true) };
        }
        (_, 0, _) => return None,
        (_, fours, _) => {
            points += 20 * usize::from(fours == 4);
            (state.first, state.is_past_run) = (0, true);
        }
    }
    state.is_spoiled |= place >= 36 && digit != 4;
    Some((state, points + 20 * usize::from(is_last && !state.is_spoiled)))
}

fn run(values: &[u8], holds: impl Fn(u8) -> bool) -> usize {
    values.iter().take_while(|&&value| holds(value)).count()
}

/// One hex digit, or its value in decimal.
fn digit_value(text: &str) -> Result<u8, String> {
    let radix = if text.trim().len() == 1 { 16 } else { 10 };
    let value = u8::from_str_radix(text.trim(), radix).ok().filter(|&value| value < 16);
    value.ok_or_else(|| format!("{text:?} is not a hex digit"))
}

impl FromStr for Score {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = |text: &str| {
            let (least, greatest) =
                text.split_once('-').ok_or("give a range of digits, such as 0-4 or a-f")?;
            Ok::<_, String>((digit_value(least)?, digit_value(greatest)?))
        };
        let text = text.trim().to_ascii_lowercase();
        match text.split_once([':', '=']) {
            Some(("leading", digit)) => {
                digit_value(digit).map(|digit| Self::LeadingDigits(digit, digit))
            }
            Some(("range", digits)) => range(digits).map(|(a, b)| Self::Digits(a, b)),
            Some(("leading-range", digits)) => {
                range(digits).map(|(a, b)| Self::LeadingDigits(a, b))
            }
            Some(("matching", mask)) => {
                let places = format!("{:?<40}", text::bare(mask));
                Ok(Self::Matching(Pattern::whole(&places)?.bits))
            }
            _ => match NAMED.iter().find(|(name, _)| *name == text) {
                Some(&(_, score)) => Ok(score),
                None => Err(format!("give one of {}", Self::modes())),
            },
        }
    }
}

impl Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (NAMED.iter().find(|(_, score)| score == self), *self) {
            (Some((name, _)), _) => f.write_str(name),
            (_, Self::Digits(least, greatest)) => write!(f, "range:{least:x}-{greatest:x}"),
            (_, Self::LeadingDigits(least, greatest)) if least == greatest => {
                write!(f, "leading:{least:x}")
            }
            (_, Self::LeadingDigits(least, greatest)) => {
                write!(f, "leading-range:{least:x}-{greatest:x}")
            }
            (_, Self::Matching(bits)) => {
                f.write_str("matching:")?;
                let mut places = bits.mask().digits().into_iter().zip(bits.value().digits());
                places.try_for_each(|(mask, value)| {
                    if mask == 0 { f.write_str("?") } else { write!(f, "{value:x}") }
                })
            }
            _ => unreachable!("the others have names"),
        }
    }
}

stored_as_text!(Score);
