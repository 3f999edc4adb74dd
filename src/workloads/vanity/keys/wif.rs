//! A key in the forms that Bitcoin's wallets import.

use zeroize::Zeroizing;

use super::secret::PrivateKey;
use crate::workloads::vanity::bitcoin::{AddressType, end_with_checksum};

/// Room for the longest text, so that growing leaves no copy of a key behind.
const CAPACITY: usize = 128;

/// The Wallet Import Format, marked for the main network and a compressed public key.
pub fn wif(key: &PrivateKey) -> Zeroizing<String> {
    let mut bytes = Zeroizing::new([0; 38]);
    (bytes[0], bytes[33]) = (0x80, 1);
    bytes[1..33].copy_from_slice(&key.bytes());
    end_with_checksum(&mut *bytes);
    let mut text = Zeroizing::new(String::with_capacity(CAPACITY));
    bs58::encode(&*bytes).onto(&mut *text).expect("a string grows as needed");
    text
}

/// The output descriptor of BIP 380, with the checksum that Bitcoin Core's import asks for.
pub fn descriptor(key: &PrivateKey, kind: AddressType) -> Zeroizing<String> {
    let (before, after) = match kind {
        AddressType::P2pkh => ("pkh(", ")"),
        AddressType::P2shP2wpkh => ("sh(wpkh(", "))"),
        AddressType::P2wpkh => ("wpkh(", ")"),
    };
    let mut text = Zeroizing::new(String::with_capacity(CAPACITY));
    text.extend([before, &wif(key), after]);
    let checksum = checksum(&text);
    text.push('#');
    text.extend((0..8).rev().map(|place| bech32_character(checksum >> (5 * place))));
    text
}

fn bech32_character(low_bits: u64) -> char {
    bech32::Fe32::try_from(low_bits as u8 & 31).expect("it has five bits").to_char()
}

/// BIP 380's 40 bits. A character's place in `CHARACTERS` gives one symbol with its low five bits,
/// and the high bits of every three characters give another.
fn checksum(descriptor: &str) -> u64 {
    const CHARACTERS: &str = "0123456789()[],'/*abcdefgh@:$%{}IJKLMNOPQRSTUVWXYZ&+-.;<=>?!^_|~\
        ijklmnopqrstuvwxyzABCDEFGH`#\"\\ ";
    const GENERATOR: [u64; 5] =
        [0xf5dee51989, 0xa9fdca3312, 0x1bab10e32d, 0x3706b1677a, 0x644d626ffd];
    let mut remainder = 1u64;
    let mut add = |symbol: u64| {
        let top = remainder >> 35;
        let reduction = (0..5).fold(0, |sum, bit| sum ^ ((top >> bit & 1) * GENERATOR[bit]));
        remainder = (remainder ^ top << 35) << 5 ^ symbol ^ reduction;
    };
    for three in descriptor.as_bytes().chunks(3) {
        let mut high_bits = 0;
        for &character in three {
            let place = CHARACTERS.find(char::from(character)).expect("it is printable") as u64;
            add(place & 31);
            high_bits = 3 * high_bits + (place >> 5);
        }
        add(high_bits);
    }
    (0..8).for_each(|_| add(0));
    remainder ^ 1
}
