//! Init code from a build artifact or from hex, with its constructor's arguments. Code that could
//! not deploy is refused, as a salt for it would be useless.

mod solc;

use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::abi::{self, Parameter};
use super::ethereum::Bytes;
use crate::store::files;
use crate::{Context, Error, Result};

/// An artifact may hold the syntax tree of its whole source.
const FILE_LIMIT: u64 = 64 << 20;

/// EIP-3860's limit, arguments included.
const LONGEST_INIT_CODE: usize = 49_152;

/// Where the code lies in the artifacts of Foundry, Hardhat and solc, and in Foundry's `bytecode`.
const BYTECODE_POINTERS: [&str; 4] =
    ["/bytecode/object", "/bytecode", "/evm/bytecode/object", "/object"];

/// Kept, because a batch resolves each job's flags twice.
static STANDARD_INPUT: LazyLock<Result<String>> = LazyLock::new(|| {
    let mut bytes = Vec::new();
    let input = std::io::stdin().take(FILE_LIMIT + 1).read_to_end(&mut bytes);
    if input.refuse("cannot read standard input")? as u64 > FILE_LIMIT {
        let limit = indicatif::BinaryBytes(FILE_LIMIT);
        return Err(Error::bad_input(format_args!("--init-code - takes at most {limit}")));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
});

/// A contract's creation code, before any arguments are added.
pub struct CreationCode {
    code: Vec<u8>,
    /// The constructor's parameters, if the file has an ABI.
    parameters: Option<Vec<Parameter>>,
}

impl CreationCode {
    /// Reads a file, or for `-` standard input.
    pub fn read(path: &Path) -> Result<Self> {
        if path.to_string_lossy().starts_with("0x") && !path.exists() {
            let refusal = "--init-code takes the name of a file; save the hex in one, or give --init-code-hash";
            return Err(Error::bad_input(refusal).about("init-code"));
        }
        let text = match path.as_os_str() == "-" {
            true => STANDARD_INPUT.clone(),
            false => files::read_text(path, FILE_LIMIT),
        };
        let text = text.map_err(|error| error.about("init-code"))?;
        let code = match text.trim_start().starts_with(['{', '[']) {
            true => Self::from_artifact(&text),
            false => parse_code(&text).map(|code| Self { code, parameters: None }),
        };
        code.refuse(format_args!("--init-code {}", path.display()))
    }

    fn from_artifact(text: &str) -> Result<Self, String> {
        let artifact: Value =
            serde_json::from_str(text).map_err(|cause| format!("its JSON is damaged: {cause}"))?;
        let digits = BYTECODE_POINTERS.iter().find_map(|at| artifact.pointer(at)?.as_str()).ok_or(
            "it is JSON with no `bytecode`; give one contract's artifact, such as out/A.sol/A.json",
        )?;
        let parameters = |abi: &Vec<Value>| match abi.iter().find(|it| it["type"] == "constructor")
        {
            Some(constructor) => Vec::deserialize(&constructor["inputs"]),
            None => Ok(Vec::new()),
        };
        let parameters = artifact["abi"].as_array().map(parameters).transpose();
        let parameters = parameters.map_err(|cause| format!("its ABI is damaged: {cause}"))?;
        Ok(Self { code: parse_code(digits)?, parameters })
    }

    /// The whole init code, if the encoded arguments suit the constructor.
    pub fn with_arguments(&self, arguments: &[u8]) -> Result<Vec<u8>> {
        match &self.parameters {
            Some(parameters) => check_against_abi(parameters, arguments.len()),
            None => check_against_code(&self.code, arguments.len()),
        }
        .map_err(Error::bad_input)?;
        let init_code = [&self.code, arguments].concat();
        if init_code.len() > LONGEST_INIT_CODE {
            return Err(Error::bad_input(format_args!(
                "the init code has {} bytes, and Ethereum deploys at most {LONGEST_INIT_CODE}; \
                 for a chain that takes more, give --init-code-hash",
                init_code.len()
            )));
        }
        Ok(init_code)
    }
}

/// Blanks and line breaks may stand anywhere, and quotes around the whole, as `jq` leaves them.
fn parse_code(text: &str) -> Result<Vec<u8>, String> {
    if text.contains("__") {
        return Err("it has a placeholder for a library; link it first".into());
    }
    let Bytes(code) = text.trim().trim_matches('"').parse()?;
    let refusal = match code.len() {
        0 => "it is empty, as the code of an interface or an abstract contract is",
        20 => "its 20 bytes look like an address; if they are code, give --init-code-hash",
        32 => "its 32 bytes look like a hash; give a hash as --init-code-hash",
        _ if solc::is_runtime_code(&code) => {
            "it is the runtime code of a deployed contract; give the creation code, which is \
             `bytecode` and not `deployedBytecode`"
        }
        _ => return Ok(code),
    };
    Err(refusal.into())
}

fn check_against_abi(parameters: &[Parameter], given: usize) -> Result<(), String> {
    let (signature, least) = (abi::signature(parameters), abi::least_size(parameters));
    let needed = match abi::fixed_size(parameters) {
        Some(size) if given == size => return Ok(()),
        None if given >= least && given.is_multiple_of(abi::WORD) => return Ok(()),
        Some(0) => {
            return Err("the constructor takes no arguments; leave out --constructor-args".into());
        }
        Some(size) => format!("{size} bytes"),
        None => format!("{least} bytes or more, in words of 32"),
    };
    Err(format!(
        "the constructor's arguments take {needed}, and --constructor-args has {given}; \
         `cast abi-encode 'constructor{signature}' VALUES` prints them"
    ))
}

fn check_against_code(code: &[u8], given: usize) -> Result<(), String> {
    let Some(offset) = solc::arguments_offset(code) else { return Ok(()) };
    let refusal = match (code.len().checked_sub(offset), given) {
        (None, _) => "the init code is cut short: it is smaller than its constructor expects",
        (Some(0), 0) => {
            "the constructor reads arguments, and the init code has none; give --constructor-args"
        }
        (Some(1..), 1..) => {
            "the init code ends in its arguments already; leave out --constructor-args"
        }
        (Some(appended), _) if !(appended + given).is_multiple_of(abi::WORD) => {
            "the constructor's arguments are not in words of 32 bytes; use `cast abi-encode`"
        }
        _ => return Ok(()),
    };
    Err(refusal.into())
}
