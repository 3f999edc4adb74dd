//! What bare bytecode tells of itself, by the opening instructions and the metadata that solc gives it.
//! Code from other compilers shows none of these signs, and is taken as it is.

const SUB: u8 = 0x03;
const CALLDATALOAD: u8 = 0x35;
const CODESIZE: u8 = 0x38;
const CODECOPY: u8 = 0x39;
const MSTORE: u8 = 0x52;
const PUSH0: u8 = 0x5f;
const PUSH32: u8 = 0x7f;
const RETURN: u8 = 0xf3;

/// solc deals with the arguments, or with the function's selector, within so many instructions.
const OPENING: usize = 48;

struct Instruction<'a> {
    opcode: u8,
    /// The bytes of a PUSH.
    operand: &'a [u8],
}

fn instructions(mut code: &[u8]) -> impl Iterator<Item = Instruction<'_>> {
    std::iter::from_fn(move || {
        let (&opcode, rest) = code.split_first()?;
        let length = if (PUSH0..=PUSH32).contains(&opcode) { opcode - PUSH0 } else { 0 };
        let operand;
        (operand, code) = rest.split_at_checked(length.into())?;
        Some(Instruction { opcode, operand })
    })
}

/// The first instructions, up to any that copies or returns code. It is `None` unless they set
/// the free memory pointer at 0x40, which marks them as solc's.
fn opening(code: &[u8]) -> Option<Vec<Instruction<'_>>> {
    let first = instructions(code).take(OPENING);
    let first = Vec::from_iter(first.take_while(|it| ![CODECOPY, RETURN].contains(&it.opcode)));
    let is_solc = first.array_windows().any(|[a, b]| a.operand == [0x40] && b.opcode == MSTORE);
    is_solc.then_some(first)
}

/// Whether this is the code of a deployed contract. Init code has no calldata to read, and must
/// copy the contract out of itself.
pub fn is_runtime_code(code: &[u8]) -> bool {
    let reads_calldata =
        |opening: Vec<Instruction>| opening.iter().any(|it| it.opcode == CALLDATALOAD);
    opening(code).is_some_and(reads_calldata)
        || has_metadata(code) && instructions(code).all(|it| it.opcode != CODECOPY)
}

/// solc ends code with metadata whose last entry is its own version, in three bytes, and then with
/// two bytes of length.
fn has_metadata(code: &[u8]) -> bool {
    code.split_last_chunk::<5>().is_some_and(|(before, _)| before.ends_with(b"\x64solc\x43"))
}

/// Where the constructor's arguments begin, if it takes any. It finds their size by subtracting
/// that offset from CODESIZE.
pub fn arguments_offset(code: &[u8]) -> Option<usize> {
    let opening = opening(code)?;
    let (before, after) = opening.split_at(opening.iter().position(|it| it.opcode == CODESIZE)?);
    after.iter().take(4).find(|it| it.opcode == SUB)?;
    let push = before.iter().rev().take(2).find(|it| (1..=3).contains(&it.operand.len()))?;
    Some(push.operand.iter().fold(0, |offset, &byte| offset << 8 | usize::from(byte)))
}
