//! `--init-code` and `--constructor-args`.

use std::fs::File;

use serde_json::{Value, json};
use sha3::{Digest, Keccak256};

use crate::common::{Folder, Ran};

const SEARCH: &str = "vanity create2 --json --device cpu --deployer deployment-proxy --bits 0=0";

/// `contract A { uint public n; constructor(uint m) { n = m; } }` by solc 0.8.30: its constructor
/// and its runtime code, without --via-ir and with it.
const BUILDS: [[&str; 2]; 2] = [
    [
        "6080604052348015600e575f5ffd5b5060405160933803806093833981016040819052602991602f565b5f55\
         6045565b5f60208284031215603e575f5ffd5b5051919050565b60438060505f395ff3fe",
        "6080604052348015600e575f5ffd5b50600436106026575f3560e01c80632e52d60614602a575b5f5ffd5b60\
         315f5481565b60405190815260200160405180910390f3",
    ],
    [
        "608034604a57601f60a138819003918201601f19168301916001600160401b03831184841017604e57808492\
         602094604052833981010312604a57515f55604051603e908160638239f35b5f80fd5b634e487b7160e01b5f\
         52604160045260245ffdfe",
        "60808060405260043610156011575f80fd5b5f3560e01c632e52d606146023575f80fd5b34603a575f366003\
         190112603a576020905f548152f35b5f80fd",
    ],
];

fn run(saved: impl AsRef<[u8]>, arguments: &str) -> Ran {
    let folder = Folder::new();
    folder.write("code", saved);
    let flag = if arguments.is_empty() { "" } else { "--constructor-args" };
    folder.run(&format!("{SEARCH} --init-code code {flag} {arguments}"))
}

#[track_caller]
fn assert_hashes(ran: Ran, digits: &str) {
    let hash = hex::encode(Keccak256::digest(hex::decode(digits).unwrap()));
    assert_eq!(ran.exits(0).objects()[0]["init_code_hash"], format!("0x{hash}"));
}

fn abi(inputs: Value) -> Value {
    json!([{ "type": "function", "inputs": [] }, { "type": "constructor", "inputs": inputs }])
}

#[test]
fn hex_is_read_as_people_save_it() {
    for saved in
        [&b"00"[..], b"0x00\r\n", b"\xEF\xBB\xBF \"0x00\"\n\n", b"\xFF\xFE0\x000\x00\r\0\n\0"]
    {
        assert_hashes(run(saved, ""), "00");
    }
    assert_hashes(run("00\n".repeat(49_152), ""), &"00".repeat(49_152));
}

#[test]
fn artifacts_and_standard_input_get_their_arguments() {
    let (code, argument) = (BUILDS[0].concat(), format!("{:064x}", 7));
    let (abi, marked) = (abi(json!([{ "type": "uint256" }])), format!("0x{code}"));
    for saved in [
        json!({ "abi": abi, "deployedBytecode": { "object": "0x00" }, "bytecode": { "object": marked } }),
        json!({ "abi": abi, "deployedBytecode": "0x00", "bytecode": marked }),
        json!({ "abi": abi, "evm": { "bytecode": { "object": code } } }),
        json!(marked),
    ] {
        assert_hashes(
            run(saved.to_string(), &format!("0x{argument}")),
            &(code.clone() + &argument),
        );
        run(saved.to_string(), "").exits(2).says("--constructor-args");
    }
    let folder = Folder::new();
    folder.write("code", code.clone() + &argument);
    let mut command = folder.command(&format!("{SEARCH} --init-code -"));
    assert_hashes(
        Ran::of(command.stdin(File::open(folder.join("code")).unwrap())),
        &(code + &argument),
    );
}

#[test]
fn arguments_must_have_the_size_that_the_abi_gives() {
    let pair =
        json!({ "type": "tuple[2]", "components": [{ "type": "address" }, { "type": "bool[3]" }] });
    let artifact = |inputs| json!({ "abi": abi(inputs), "bytecode": "0x00" }).to_string();
    let words = |count: usize| "00".repeat(32 * count);
    run(artifact(json!([pair])), &words(8)).exits(0);
    run(artifact(json!([pair])), &words(9)).exits(2).says("constructor((address,bool[3])[2])");
    run(artifact(json!([])), &words(1)).exits(2).says("takes no arguments");
    let dynamic = artifact(json!([{ "type": "string" }, { "type": "uint8[]" }]));
    run(&dynamic, &words(5)).exits(0);
    run(&dynamic, &words(3)).exits(2).says("128 bytes or more");
    run(&dynamic, &format!("12345678{}", words(5))).exits(2).says("words of 32");
}

#[test]
fn code_that_could_not_deploy_is_refused_with_the_cause() {
    let word = "ab".repeat(32);
    for (saved, cause) in [
        ("\n", "empty"),
        ("0x", "empty"),
        (r#"{"abi": [], "bytecode": {"object": "0x"}}"#, "abstract"),
        (&word, "--init-code-hash"),
        (&word[..40], "an address"),
        (&"00".repeat(49_153), "at most 49152"),
        // An empty contract's runtime code, built with no hash in its metadata.
        ("5f80fdfea164736f6c634300081a000a", "runtime code"),
        ("0x0", "odd"),
        ("0g", "hex digit"),
        ("60__$ab$__", "library"),
        (r#"{"abi": [], "bytecode": "0x60__$ab$__"}"#, "library"),
        (r#"{"abi": []}"#, "no `bytecode`"),
        (r#"{"abi": ["#, "damaged"),
    ] {
        run(saved, "").exits(2).says(cause);
    }
    run("00".repeat(49_150), &word).exits(2).says("at most 49152");
    for [constructor, runtime] in BUILDS {
        let code = [constructor, runtime].concat();
        run(runtime, "").exits(2).says("runtime code");
        run(&code, "").exits(2).says("reads arguments");
        run(constructor, &word).exits(2).says("cut short");
        run(&code, &word[..40]).exits(2).says("words of 32");
        run(code + &word, &word).exits(2).says("already");
    }
}
