//! The check word, by which a device tells factors and near misses with one comparison.
//!
//! It is (x − target) / q modulo 2^32, where x is 2^p or 2^−p modulo q. A device's x may be off by
//! t times q, which only adds t to the word. A factor's word is 0 or 1, and any other is as good
//! as random.

use super::super::number::Number;

/// The bound on |t| that every variant keeps.
pub const SLACK: u32 = 8;

/// The word for the exact residue.
pub fn check_word(number: Number, q: u128, residue: u128) -> u32 {
    (number.target() as u32).wrapping_sub(residue as u32).wrapping_mul(negated_inverse(q as u32))
}

/// −1/n modulo 2^32 for an odd n, by Newton's steps from five good bits.
#[inline(always)]
pub fn negated_inverse(n: u32) -> u32 {
    let improve = |inverse: u32| inverse.wrapping_mul(2u32.wrapping_sub(n.wrapping_mul(inverse)));
    improve(improve(improve(n.wrapping_mul(3) ^ 2))).wrapping_neg()
}

/// Words below this are near misses.
pub fn width(rarity: u32) -> u32 {
    1 << (32 - rarity)
}

/// Whether a word is within `slack` of a near miss.
#[inline(always)]
pub fn is_near(word: u32, width: u32, slack: u32) -> bool {
    word.wrapping_add(slack) < width + 2 * slack
}
