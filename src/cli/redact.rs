//! Keeps a private key that was typed in the wrong place out of error messages, and so out of
//! logs and bug reports.

use std::io::Write;

/// A key has 64 hex digits or, as WIF, 51 letters and digits or more. Addresses have at most 42.
const SHORTEST_KEY: usize = 50;

/// The message with every word that could be a key left out.
pub fn hide_keys(message: &str) -> String {
    let is_in_word = |character: char| character.is_ascii_alphanumeric();
    let hide = |piece: &str| {
        let word = piece.trim_end_matches(|it| !is_in_word(it));
        match word.len() >= SHORTEST_KEY {
            true => format!("(hidden, as it may be a key){}", &piece[word.len()..]),
            false => piece.into(),
        }
    };
    message.split_inclusive(|it| !is_in_word(it)).map(hide).collect()
}

/// Prints what clap has to say, and exits as clap would.
pub fn exit_with(refusal: &clap::Error) -> ! {
    let (text, hidden) = (refusal.to_string(), hide_keys(&refusal.to_string()));
    if hidden == text {
        refusal.exit();
    }
    let _ = std::io::stderr().write_all(hidden.as_bytes());
    std::process::exit(refusal.exit_code())
}
