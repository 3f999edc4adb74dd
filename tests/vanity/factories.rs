//! Each factory's salt rule, and the salts that would be useless or open to theft.

use quern::internals::vanity::Bytes;
use sha3::{Digest, Keccak256};

use crate::common::Folder;
use crate::{VECTORS, rows, text};

const CALLER: &str = "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266";
const UNKNOWN: &str = "0x1111111111111111111111111111111111111111";
const IMMUTABLE: &str = "0x0000000000FFe8B47B3e2130213B802212439497";
const CODE: &str =
    "--init-code-hash 0xbc36789e7a1e281436464229828f817d6612f7b477d66591ff96a9e064bcc98a";

#[test]
fn every_factory_gives_its_vector() {
    for row in rows(&VECTORS["factories"]) {
        let (flags, salt) = (text(&row["flags"]), text(&row["salt"]));
        let search = format!("vanity {flags} --json --device cpu --bits 0=0 --start 0x{salt}");
        let result = Folder::new().run(&format!("{search} --span 1")).exits(0).objects().remove(0);
        assert_eq!(result["address"], row["address"], "{flags}");
        assert_eq!(result["init_code_hash"], row["target"]["init_code_hash"], "{flags}");
        if let Some(hash) = row["calldata_hash"].as_str() {
            let calldata: Bytes = text(&result["calldata"]).parse().unwrap();
            assert_eq!(hex::encode(Keccak256::digest(calldata.0)), hash[2..], "{flags}");
        }
    }
}

#[test]
fn a_safe_is_printed_with_all_that_creates_it() {
    let flags = format!("--owners {CALLER} --setup-to none --fallback-handler none --prefix 5af");
    let search = format!("vanity safe --device cpu {flags} --start 0 --span 3431");
    let printed = Folder::new().run(&search).exits(0).stdout;
    for part in [
        "0x5af9de3039D947b74b453e37BCD46591717C6BC9  salt_nonce 3430 ",
        " factory 0x4e1DCf7AD4e460CfD30791CCC4F9c8a4f820ec67 ",
        " singleton 0x41675C099F32341bf84BFc5382aF534df5C7461a ",
        " init_code_hash 0x76733d705f71b798",
        " initializer 0xb63e800d",
        " calldata 0x1688f0b9",
    ] {
        assert!(printed.contains(part), "no {part:?} in {printed}");
    }
}

#[test]
fn an_unguarded_salt_begins_with_zeros_where_the_factory_needs_that() {
    for factory in [IMMUTABLE, "createx"] {
        let search = format!("vanity create2 --json --device cpu --prefix a --deployer {factory}");
        let ran = Folder::new().run(&format!("{search} {CODE} --unguarded")).exits(0);
        let result = ran.says("anyone who sees the salt").objects().remove(0);
        assert_eq!(text(&result["salt"])[2..42], "0".repeat(40));
    }
}

#[test]
fn a_salt_that_would_be_useless_or_stealable_is_refused() {
    let proxy = "0x4e59b44847b379578588920cA78FbF26c0B4956C";
    let zeframlou = "0x9fBB3DF7C40Da2e5A0dE984fFE2CCB7C47cd0ABf";
    let (zero, one) = (format!("0x{:040}", 0), format!("0x{:040}", 1));
    let create2 = |factory| format!("create2 {CODE} --deployer {factory}");
    let safe = format!("safe --owners {CALLER}");
    let no_code = hex::encode(Keccak256::digest([]));
    let cases = [
        (format!("create2 {CODE} --createx"), "give your --caller"),
        (format!("create2 {CODE} --createx --chain-id 1"), "--unguarded"),
        (format!("create3 --createx --caller {CALLER} --chain-id 0"), "no chain"),
        (create2(IMMUTABLE), "give your --caller"),
        (format!("{} --caller {CALLER} --hash-caller", create2(IMMUTABLE)), "is caller-first"),
        (format!("{} --unguarded --start 0x1{:060}", create2(IMMUTABLE), 0), "must begin with"),
        (format!("{} --caller {CALLER} --hash-caller", create2(proxy)), "is plain"),
        (create2("0x4e1DCf7AD4e460CfD30791CCC4F9c8a4f820ec67"), "quern vanity safe"),
        (create2("0xa6B71E26C5e0845f74c812102Ca7114b6a896AB2"), "Safe 1.3.0"),
        (create2(zeframlou), "quern vanity create3"),
        (create2("nick"), "deployment-proxy"),
        (format!("{} --salt-rule padded-caller", create2(UNKNOWN)), "needs --caller"),
        (format!("{} --salt-rule caller-first", create2(UNKNOWN)), "give your --caller"),
        (format!("create2 --deployer {proxy} --init-code-hash {no_code}"), "no code"),
        (format!("create3 --deployer {proxy} --caller {CALLER}"), "quern vanity create2"),
        (format!("create3 --deployer {zeframlou} --unguarded"), "needs --caller"),
        (
            format!("create3 --deployer {UNKNOWN} --caller {CALLER} --salt-rule plain"),
            "--unguarded",
        ),
        (format!("{} --hook-flags 2752", create2(proxy)), "ambiguous"),
        (format!("{} --bits 16383=2", create2(proxy)), "decimal or hex"),
        (format!("{} --owners {CALLER}", create2(proxy)), "quern vanity safe"),
        ("safe".into(), "needs --owners"),
        (format!("{safe},{UNKNOWN}"), "--threshold"),
        (format!("{safe},{UNKNOWN} --threshold 3"), "from 1 to 2"),
        (format!("{safe} --threshold 0"), "from 1 to 1"),
        (format!("{safe},{CALLER} --threshold 1"), "twice"),
        (format!("{safe},{zero} --threshold 1"), "cannot own"),
        (format!("{safe},{one} --threshold 1"), "cannot own"),
        (format!("{safe} --setup-to none --setup-data 0x12"), "needs the contract"),
        (format!("{safe} --singleton {UNKNOWN}"), "proxyCreationCode"),
        (format!("{safe} --deployer {UNKNOWN}"), "proxyCreationCode"),
        (format!("{safe} --deployer createx"), "cannot deploy"),
        (format!("{safe} --caller {CALLER}"), "a Safe takes only"),
    ];
    let folder = Folder::new();
    for (flags, cause) in cases {
        folder.run(&format!("vanity {flags} --device cpu --prefix a")).exits(2).says(cause);
    }
    let ran = folder.run(&format!("vanity create3 --prefix a --deployer {UNKNOWN}")).exits(2);
    let rules = ["plain", "caller-first", "packed-caller", "--hash-caller", "padded-caller"];
    rules.into_iter().fold(ran, |ran, rule| ran.says(rule));
    assert_eq!(folder.files_ending("").len(), 0);
}

#[test]
fn keys_at_the_top_of_a_batch_reach_only_the_jobs_that_take_them() {
    let folder = Folder::new();
    folder.write("password", "correct horse\n");
    folder.write("code", "6000");
    let shared = format!(
        "workload = 'vanity'\ndevice = 'cpu'\nprefix = 'a'\npassword-file = 'password'\nnonce = 1\n\
         caller = '{CALLER}'\ninit-code = 'code'\nowners = '{CALLER}'\nmin-score = 3\n"
    );
    let jobs = "[[job]]\ntarget = 'create3'\ndeployer = 'create3-factory'\n\
                [[job]]\ntarget = 'create2'\ncreatex = true\n";
    folder.write("batch.toml", format!("{shared}{jobs}"));
    let results = folder.run("run batch.toml --json").exits(0).objects();
    let targets = Vec::from_iter(results.iter().map(|result| text(&result["target"])));
    assert_eq!(targets, ["create3", "create2"]);
    assert!(results.iter().all(|result| result["caller"] == CALLER));

    // A job's own key is refused, at its line.
    for (key, cause) in [
        ("password-file = 'password'", "batch.toml:16: `password-file`: this search makes no key"),
        ("span = 0", "batch.toml:16: `span`: "),
        ("stop-score = 1", "batch.toml:16: `stop-score`: "),
        ("words = 'password'", "batch.toml:16: `words`: "),
    ] {
        folder.write("batch.toml", format!("{shared}{jobs}{key}\n"));
        folder.run("run batch.toml").exits(2).says(cause);
    }
}
