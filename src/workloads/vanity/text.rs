//! Numbers and bytes as users type them.

use ruint::aliases::U256;

/// The text without blanks around it and without `0x`.
pub fn bare(text: &str) -> &str {
    let text = text.trim();
    text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text)
}

/// The value of a hex digit.
pub fn digit(character: char) -> Result<u8, String> {
    let value = character.to_digit(16).map(|value| value as u8);
    value.ok_or_else(|| format!("{character:?} is not a hex digit (0-9, a-f)"))
}

/// Exactly `N` bytes in hex.
pub fn bytes<const N: usize>(text: &str) -> Result<[u8; N], String> {
    let (digits, mut bytes) = (bare(text), [0; N]);
    digits.chars().try_for_each(|it| digit(it).map(drop))?;
    hex::decode_to_slice(digits, &mut bytes)
        .map_err(|_| format!("give {} hex digits, not {}", 2 * N, digits.len()))?;
    Ok(bytes)
}

/// A number of up to 256 bits in hex, with or without `0x`.
pub fn hex_number(text: &str) -> Result<U256, String> {
    in_radix(bare(text), 16).ok_or("give a hex number of up to 256 bits".into())
}

/// A number of up to 256 bits: decimal, or hex after `0x`.
pub fn number(text: &str) -> Result<U256, String> {
    if bare(text) != text.trim() {
        return hex_number(text);
    }
    in_radix(text.trim(), 10).ok_or("give a decimal number below 2^256, or hex after 0x".into())
}

/// The same, below 2^64.
pub fn short_number(text: &str) -> Result<u64, String> {
    let number = number(text).ok().and_then(|number| number.try_into().ok());
    number.ok_or("give a whole number below 2^64, in decimal or after 0x".into())
}

/// Whether a number that is meant as hex has another value if it is read as decimal or as binary.
pub fn is_ambiguous(text: &str) -> bool {
    let text = text.trim();
    in_radix(text, 10).is_some_and(|number| number >= U256::from(10))
        || text.strip_prefix("0b").is_some_and(|digits| in_radix(digits, 2).is_some())
}

fn in_radix(digits: &str, radix: u32) -> Option<U256> {
    let is_plain = !digits.is_empty() && digits.chars().all(|it| it.is_digit(radix));
    U256::from_str_radix(digits, radix.into()).ok().filter(|_| is_plain)
}

/// Stores a type as the text of its `Display` and `FromStr`.
macro_rules! stored_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(super) use stored_as_text;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_decimal_unless_marked() {
        assert_eq!(number(" 10 "), Ok(U256::from(10)));
        assert_eq!(number("0X1f"), Ok(U256::from(31)));
        let too_large = format!("0x1{}", "0".repeat(64));
        for bad in ["", "0x", "1f", "-1", "1e9", "1_0", "١", &too_large] {
            assert!(number(bad).is_err(), "{bad}");
        }
    }
}
