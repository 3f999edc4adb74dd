//! The permissions of a Uniswap v4 hook, which are the low 14 bits of its address.

use ruint::aliases::U160;

use super::pattern::{Bits, Pattern};
use crate::workloads::vanity::text;

/// From bit 13 down to bit 0.
const NAMES: [&str; 14] = [
    "before-initialize",
    "after-initialize",
    "before-add-liquidity",
    "after-add-liquidity",
    "before-remove-liquidity",
    "after-remove-liquidity",
    "before-swap",
    "after-swap",
    "before-donate",
    "after-donate",
    "before-swap-returns-delta",
    "after-swap-returns-delta",
    "after-add-liquidity-returns-delta",
    "after-remove-liquidity-returns-delta",
];

/// Each bit that lets a hook return a delta, and the bit of that hook.
const DELTAS: [(usize, usize); 4] = [(3, 7), (2, 6), (1, 10), (0, 8)];

impl Pattern {
    /// A hook's permissions: a hex number, or their names.
    pub fn hook_flags(text: &str) -> Result<Self, String> {
        if text::is_ambiguous(text) {
            return Err(format!(
                "{} is ambiguous; give hex after 0x (in TOML, in quotes), or the permissions' names",
                text.trim()
            ));
        }
        let flags = match text::hex_number(text) {
            Ok(number) if number.bit_len() <= NAMES.len() => number.to(),
            _ => named_flags(text).ok_or_else(|| {
                format!("give a hex number up to 0x3fff, or some of {}", NAMES.join(", "))
            })?,
        };
        for (delta, hook) in DELTAS {
            if flags >> delta & 1 > flags >> hook & 1 {
                let (delta, hook) = (NAMES[13 - delta], NAMES[13 - hook]);
                return Err(format!(
                    "{flags:#x} has {delta} without {hook}, and Uniswap refuses such a hook"
                ));
            }
        }
        Ok(Bits::new(U160::from(0x3fff), U160::from(flags)).into())
    }
}

/// Reads names with commas, and both forms of Uniswap's source: `uint160(Hooks.A_FLAG | ...)` and
/// `Hooks.Permissions({a: true, b: false})`.
fn named_flags(text: &str) -> Option<u16> {
    // Names are compared without their case and separators.
    let simplified = |text: &str| {
        let text = text.to_ascii_lowercase().replace(|it: char| it.is_whitespace(), "");
        text.replace(['-', '_'], "").replace("returnsdelta", "returndelta")
    };
    let code = String::from_iter(text.lines().filter_map(|line| line.split("//").next()));
    let text = simplified(&code).replace("hooks.", "");
    let list =
        ["return", "uint160", "permissions"].into_iter().fold(&*text, str::trim_start_matches);
    let list = list.trim_matches(['(', '{', '}', ')', ';', ',']);
    list.split([',', '|']).try_fold(0, |flags, item| {
        let (name, is_set) = item.split_once(':').unwrap_or((item, "true"));
        let name = name.trim_end_matches("flag");
        let bit = NAMES.iter().rev().position(|known| simplified(known) == name)?;
        Some(flags | u16::from(is_set.parse::<bool>().ok()?) << bit)
    })
}
