//! Mines salts and deploys with them on anvil, through the factories' own bytecode.
//!
//! `.ci/evm` installs what this needs. Without that the tests pass, unless `QUERN_REQUIRE_EVM` is
//! set, as it is in CI.

use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use sha3::{Digest, Keccak256};

use crate::common::{Folder, Owned};
use crate::text;

/// Two of anvil's unlocked accounts, and its chain's id.
const ALICE: &str = "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266";
const BOB: &str = "0x70997970C51812dc3A010C7d01b50e0d17dc79C8";
const CHAIN_ID: u64 = 31_337;

fn installed(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("target/evm").join(path)
}

fn read_json(path: &str) -> Value {
    serde_json::from_slice(&std::fs::read(installed(path)).expect(path)).unwrap()
}

fn selector(signature: &str) -> String {
    format!("0x{}", hex::encode(&Keccak256::digest(signature)[..4]))
}

/// An address, or other hex digits, as a word of the ABI.
fn word(digits: &str) -> String {
    format!("{:0>64}", digits.trim_start_matches("0x").to_lowercase())
}

/// A chain of its own, and a folder to run quern in.
struct Chain {
    socket: UnixStream,
    _anvil: Owned,
    folder: Folder,
}

impl Chain {
    fn start() -> Option<Self> {
        if !installed("stamp").exists() {
            assert!(std::env::var_os("QUERN_REQUIRE_EVM").is_none(), "run .ci/evm first");
            return None;
        }
        let folder = Folder::new();
        let mut command = folder.program(installed("anvil/bin/anvil"));
        command.args(["--port", "0", "--ipc", "anvil.ipc"]).env("HOME", folder.path());
        let mut anvil = Owned(command.stdout(Stdio::null()).spawn().unwrap());
        loop {
            if let Ok(socket) = UnixStream::connect(folder.join("anvil.ipc")) {
                return Some(Self { socket, _anvil: anvil, folder });
            }
            assert_eq!(anvil.0.try_wait().unwrap(), None, "anvil ended");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn call(&self, method: &str, parameters: Value) -> Value {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": parameters });
        std::io::Write::write_all(&mut &self.socket, request.to_string().as_bytes()).unwrap();
        let mut reader = serde_json::Deserializer::from_reader(&self.socket);
        let mut answer = Value::deserialize(&mut reader).unwrap();
        assert!(answer["error"].is_null(), "{method}: {answer}");
        answer["result"].take()
    }

    /// Sends a transaction from Alice, which must succeed.
    fn send(&self, to: &str, data: &str) {
        let transaction = json!({ "from": ALICE, "to": to, "data": data, "gas": "0xf00000" });
        let receipt = self.call("eth_sendTransactionSync", json!([transaction]));
        assert_eq!(receipt["status"], "0x1", "the call to {to} reverted");
    }

    /// Funds the signer of a transaction that deploys a factory, and sends that.
    fn send_presigned(&self, signer: &str, transaction: &str) {
        self.call("anvil_setBalance", json!([signer, "0xde0b6b3a7640000"]));
        assert_eq!(self.call("eth_sendRawTransactionSync", json!([transaction]))["status"], "0x1");
    }

    fn deploy_singleton_factory(&self) -> String {
        let deployment = read_json("singleton-factory/artifacts/31337/deployment.json");
        self.send_presigned(text(&deployment["signerAddress"]), text(&deployment["transaction"]));
        text(&deployment["address"]).into()
    }

    /// The digits that a function without arguments returns; none if the address has no code.
    fn view(&self, address: &Value, function: &str) -> String {
        let call = json!({ "to": address, "data": selector(function) });
        text(&self.call("eth_call", json!([call, "latest"])))[2..].into()
    }

    /// Mines an address that begins with 0x123, and has no code yet.
    fn mine(&self, flags: &str) -> Value {
        let search = format!("vanity {flags} --json --device cpu --prefix 123");
        let result = self.folder.run(&search).exits(0).objects().remove(0);
        assert!(text(&result["address"]).starts_with("0x123"));
        assert_eq!(self.call("eth_getCode", json!([result["address"], "latest"])), "0x");
        result
    }
}

#[test]
fn an_artifact_with_arguments_lands_at_the_printed_address_through_every_factory() {
    let Some(chain) = Chain::start() else { return };
    chain.deploy_singleton_factory();
    let script = installed("ignition/dist/src/internal/execution/strategy/createx-artifact.js");
    let script = std::fs::read_to_string(script).unwrap();
    let createx = script.split('"').nth(1).unwrap();
    chain.send_presigned("0xeD456e05CaAb11d66C4c797dD6c1D6f9A7F352b5", createx);
    let padded = "0x1111111111111111111111111111111111111111";
    for (address, artifact, pointer) in [
        (
            "0x0000000000FFe8B47B3e2130213B802212439497",
            "zetachain/abi/evm/tools/ImmutableCreate2Factory.sol/ImmutableCreate2Factory.json",
            "/deployedBytecode",
        ),
        (
            "0x9fBB3DF7C40Da2e5A0dE984fFE2CCB7C47cd0ABf",
            "PackedCreate3Factory.json",
            "/evm/deployedBytecode/object",
        ),
        (padded, "PaddedCreate2Factory.json", "/evm/deployedBytecode/object"),
    ] {
        chain.call("anvil_setCode", json!([address, read_json(artifact).pointer(pointer)]));
    }

    // The arguments (Bob, "Q").
    let arguments = format!("{}{}{}{:0<64}", word(BOB), word("40"), word("1"), "51");
    let token = read_json("Token.json");
    chain.folder.write("Token.json", token.to_string());
    let init_code = format!("{}{arguments}", text(&token["evm"]["bytecode"]["object"]));
    let create2 = format!("create2 --init-code Token.json --constructor-args {arguments}");
    let (caller, tied) = (format!("--caller {ALICE}"), format!("--chain-id {CHAIN_ID}"));
    let cases = [
        (format!("{create2} --deployer deployment-proxy"), None),
        (format!("{create2} --deployer singleton-factory"), None),
        (format!("{create2} --deployer immutable-create2 {caller}"), Some("safeCreate2")),
        (format!("{create2} --deployer immutable-create2 --unguarded"), Some("safeCreate2")),
        (
            format!("{create2} --deployer {padded} {caller} --salt-rule padded-caller"),
            Some("deploy"),
        ),
        (format!("create3 --deployer create3-factory {caller}"), Some("deploy")),
        (format!("{create2} --createx {caller}"), Some("deployCreate2")),
        (format!("{create2} --createx --unguarded {tied}"), Some("deployCreate2")),
        (format!("create3 --createx {caller} {tied}"), Some("deployCreate3")),
        ("create3 --createx --unguarded".into(), Some("deployCreate3")),
    ];
    for (flags, function) in cases {
        let result = chain.mine(&flags);
        let salt = word(text(&result["salt"]));
        let data = match function {
            None => format!("0x{salt}{init_code}"),
            Some(name) => {
                let (selector, length) =
                    (selector(&format!("{name}(bytes32,bytes)")), init_code.len() / 2);
                format!("{selector}{salt}{}{length:064x}{init_code}", word("40"))
            }
        };
        chain.send(text(&result["deployer"]), &data);
        assert_eq!(chain.view(&result["address"], "owner()"), word(BOB), "{flags}");
    }
}

#[test]
fn a_safe_lands_at_the_printed_address_with_its_owners() {
    let Some(chain) = Chain::start() else { return };
    // Safe deploys its contracts so, which puts them at the addresses that quern has.
    let factory = chain.deploy_singleton_factory();
    let artifact = |path: &str| {
        let name = path.rsplit('/').next().unwrap();
        read_json(&format!("safe/build/artifacts/contracts/{path}.sol/{name}.json"))
    };
    for path in [
        "Safe",
        "SafeL2",
        "proxies/SafeProxyFactory",
        "libraries/SafeToL2Setup",
        "handler/CompatibilityFallbackHandler",
    ] {
        chain
            .send(&factory, &format!("0x{}{}", word("0"), &text(&artifact(path)["bytecode"])[2..]));
    }
    chain.folder.write("proxy.json", artifact("proxies/SafeProxy").to_string());
    let (safe, safe_l2, other) = (
        "0x41675C099F32341bf84BFc5382aF534df5C7461a",
        "0x29fcB43b46531BcA003ddC8FCB67FFE91900C762",
        "0x2222222222222222222222222222222222222222",
    );
    chain.call("anvil_setCode", json!([other, artifact("Safe")["deployedBytecode"]]));

    for (flags, singleton) in [
        (String::new(), safe_l2),
        (format!("--chain-id {CHAIN_ID}"), safe_l2),
        ("--singleton safe".into(), safe),
        ("--singleton safe-l2".into(), safe_l2),
        (format!("--singleton {other} --init-code proxy.json"), other),
    ] {
        let result = chain.mine(&format!("safe --owners {ALICE},{BOB} --threshold 2 {flags}"));
        chain.send(text(&result["factory"]), text(&result["calldata"]));
        let address = &result["address"];
        assert_eq!(chain.view(address, "getOwners()"), ["20", "2", ALICE, BOB].map(word).concat());
        assert_eq!(chain.view(address, "getThreshold()"), word("2"));
        assert_eq!(chain.view(address, "masterCopy()"), word(singleton), "{flags}");
        // Only the fallback handler has this function.
        assert_ne!(chain.view(address, "getModules()"), "");
    }
}
