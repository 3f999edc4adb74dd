//! The parts of Solidity's ABI that quern needs: the encoding of a Safe's calls, and the size of a
//! constructor's arguments.

use ruint::aliases::U256;
use serde::Deserialize;

use super::ethereum::{Address, Bytes, Word, keccak};

/// The bytes in a word of the encoding.
pub const WORD: usize = 32;

/// An argument of a call.
pub enum AbiValue<'a> {
    Word(Word),
    Bytes(&'a [u8]),
    Addresses(&'a [Address]),
}

impl From<Address> for AbiValue<'_> {
    fn from(address: Address) -> Self {
        Self::Word(address.padded())
    }
}

/// The calldata for a function with this signature.
pub fn call(signature: &str, arguments: &[AbiValue]) -> Bytes {
    let word = |number: usize| U256::from(number).to_be_bytes::<WORD>();
    // An argument of variable length stands in the tail, and the head has its offset.
    let (mut head, mut tail) = (Vec::new(), Vec::new());
    for argument in arguments {
        let offset = word(WORD * arguments.len() + tail.len());
        match argument {
            AbiValue::Word(value) => head.extend(value.0),
            AbiValue::Bytes(bytes) => {
                head.extend(offset);
                tail.extend(word(bytes.len()).iter().chain(*bytes));
                tail.resize(tail.len().next_multiple_of(WORD), 0);
            }
            AbiValue::Addresses(addresses) => {
                head.extend(offset);
                tail.extend(word(addresses.len()));
                tail.extend(addresses.iter().flat_map(|address| address.padded().0));
            }
        }
    }
    Bytes([&keccak(&[signature.as_bytes()]).0[..4], &head, &tail].concat())
}

/// A parameter, as an ABI's JSON describes it.
#[derive(Deserialize)]
pub struct Parameter {
    #[serde(rename = "type")]
    type_name: String,
    #[serde(default)]
    components: Vec<Parameter>,
}

impl Parameter {
    /// Its type, as a signature spells it.
    fn spelling(&self) -> String {
        match self.type_name.strip_prefix("tuple") {
            Some(dimensions) => signature(&self.components) + dimensions,
            None => self.type_name.clone(),
        }
    }

    /// The bytes that its encoding takes, or `None` if that depends on its value.
    fn size(&self) -> Option<usize> {
        let mut parts = self.type_name.split('[');
        let element = match parts.next()? {
            "bytes" | "string" => return None,
            "tuple" => fixed_size(&self.components)?,
            _ => WORD,
        };
        parts.try_fold(element, |size, length| {
            Some(size.saturating_mul(length.trim_end_matches(']').parse().ok()?))
        })
    }
}

/// The parameters' types, in brackets.
pub fn signature(parameters: &[Parameter]) -> String {
    format!("({})", Vec::from_iter(parameters.iter().map(Parameter::spelling)).join(","))
}

/// The bytes that arguments for these parameters take, or `None` if that depends on their values.
pub fn fixed_size(parameters: &[Parameter]) -> Option<usize> {
    parameters.iter().try_fold(0usize, |sum, it| Some(sum.saturating_add(it.size()?)))
}

/// A lower bound on those bytes: an argument of variable size takes an offset and a word more.
pub fn least_size(parameters: &[Parameter]) -> usize {
    parameters.iter().fold(0, |sum, it| sum.saturating_add(it.size().unwrap_or(2 * WORD)))
}
