//! No key is lost, left readable or related to another, whatever happens around its search.

use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::path::{Path, PathBuf};
use std::process::{ChildStderr, Stdio};

use serde_json::Value;

use crate::common::system::{Signal, send};
use crate::common::{Folder, Owned, Ran, json_lines};
use crate::keys::{describe, stored_key};
use crate::{RESULTS, Running, VECTORS, seed, text};

const SEARCH: &str = "vanity account --json --device cpu";

/// A user, whose data folder is the same in every folder that they work in.
struct User(Folder);

impl User {
    fn new() -> Self {
        Self(Folder::new())
    }

    fn run(&self, folder: &Folder, arguments: &str) -> Ran {
        Ran::of(folder.command(arguments).env("XDG_DATA_HOME", self.0.path()))
    }

    fn result(&self, folder: &Folder, arguments: &str) -> Value {
        self.run(folder, arguments).exits(0).objects().pop().unwrap()
    }

    /// Makes a seed, and two results from it. Returns its file, and the flags that combine each.
    fn seed_with_results(&self, folder: &Folder) -> (PathBuf, [String; 2]) {
        let seed = self.result(folder, "key new --json");
        let key = text(&seed["public_key"]);
        let found = self.run(folder, &format!("{SEARCH} --prefix c --count 2 --public-key {key}"));
        let found: [Value; 2] = found.exits(0).objects().try_into().unwrap();
        let results = folder.join(RESULTS).display().to_string();
        let flags =
            found.map(|it| format!("--result {results} --address {}", text(&it["address"])));
        (folder.join(text(&seed["key_file"])), flags)
    }
}

/// The key files in a folder that can be read without a password.
fn readable_keys(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| fs::read_to_string(path).unwrap().contains("private_key")).collect()
}

#[test]
fn inside_a_git_work_tree_keys_and_seeds_go_to_the_data_folder() {
    for git in [".git/HEAD", ".git"] {
        let (user, folder) = (User::new(), Folder::new());
        folder.write(git, "");
        for command in [format!("{SEARCH} --prefix c --dir a/b"), "key new --json".into()] {
            let result = user.result(&folder, &command);
            let path = Path::new(text(&result["key_file"]));
            assert_eq!(path.parent().unwrap(), user.0.join("quern/keys"));
            assert_eq!(describe(&stored_key(&folder, &result), "")["address"], result["address"]);
            assert_eq!(result["encrypted"], false);
        }
        assert!(!folder.join("keys").exists() && !folder.join("a/b/keys").exists());
        assert!(user.run(&folder, "key new").exits(0).stdout.contains("not encrypted"));
    }
}

#[test]
fn an_older_gitignore_is_made_to_cover_the_keys() {
    let folder = Folder::new();
    folder.write("keys/.gitignore", "*.pem");
    folder.run("key new").exits(0);
    folder.run("key new").exits(0);
    assert_eq!(folder.read("keys/.gitignore"), "*.pem\n*\n");
}

/// A search for ever more keys, whose output goes to the file `out`.
struct KeySearch {
    process: Owned,
    notes: Lines<BufReader<ChildStderr>>,
}

impl KeySearch {
    /// Returns once the search has tried its folder and stored a key there.
    fn start(user: &User, folder: &Folder) -> Self {
        let mut command =
            folder.command(&format!("{SEARCH} --prefix abcd --count 9999 --print-key"));
        command.env("XDG_DATA_HOME", user.0.path()).stderr(Stdio::piped());
        let mut child =
            command.stdout(fs::File::create(folder.join("out")).unwrap()).spawn().unwrap();
        let notes = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut search = Self { process: Owned(child), notes };
        search.until_result(folder, |_| true);
        search
    }

    fn until_note(&mut self, words: &str) {
        assert!(self.notes.any(|line| line.unwrap().contains(words)), "no note of {words:?}");
    }

    fn until_result(&mut self, folder: &Folder, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let has_ended = self.process.0.try_wait().unwrap().is_some();
            let out = folder.read("out");
            let mut results = out.lines().filter_map(|line| serde_json::from_str(line).ok());
            match results.find(&is_wanted) {
                Some(result) => return result,
                None => assert!(!has_ended, "the search ended: {out}"),
            }
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }
}

/// Puts a file in the place of `keys/`, which the search makes again whenever it is missing.
fn block_keys(folder: &Folder) {
    for turn in 0.. {
        let _ = fs::rename(folder.join("keys"), folder.join(&format!("old-{turn}")));
        if fs::File::create_new(folder.join("keys")).is_ok() {
            break;
        }
    }
}

#[test]
fn a_found_key_goes_elsewhere_if_its_folder_fails() {
    let (user, folder) = (User::new(), Folder::new());
    let mut search = KeySearch::start(&user, &folder);
    block_keys(&folder);
    let is_elsewhere = |it: &Value| Path::new(text(&it["key_file"])).starts_with(user.0.path());
    let result = search.until_result(&folder, is_elsewhere);
    assert_eq!(stored_key(&folder, &result), result["private_key"]);
}

#[test]
fn a_found_key_is_held_until_some_folder_takes_it() {
    let (user, folder) = (User::new(), Folder::new());
    user.0.write("quern", "a file");
    let mut search = KeySearch::start(&user, &folder);
    block_keys(&folder);
    search.until_note("held in memory");
    let held = search.until_result(&folder, |result| result["key_file"].is_null());
    fs::remove_file(folder.join("keys")).unwrap();
    let is_stored = |it: &Value| it["address"] == held["address"] && it["key_file"].is_string();
    assert_eq!(stored_key(&folder, &search.until_result(&folder, is_stored)), held["private_key"]);
}

#[test]
fn a_signal_sends_a_held_key_to_the_temporary_folder() {
    let (user, folder) = (User::new(), Folder::new());
    user.0.write("quern", "a file");
    let mut search = KeySearch::start(&user, &folder);
    block_keys(&folder);
    search.until_note("held in memory");
    send(&search.process.0, Signal::Terminate);
    let is_there = |it: &Value| it["key_file"].as_str().is_some_and(|it| it.contains("quern-key-"));
    let result = search.until_result(&folder, is_there);
    assert_eq!(stored_key(&folder, &result), result["private_key"]);
}

#[cfg(target_os = "linux")]
#[test]
fn too_little_memory_for_a_keystore_is_found_before_the_search() {
    let folder = Folder::new();
    folder.write("password", "secret");
    let script = "ulimit -d 200000; exec \"$0\" vanity account --device cpu \
        --prefix 0123456789abcde --time 1s --password-file password";
    let ran = Ran::of(folder.program("sh").args(["-c", script, env!("CARGO_BIN_EXE_quern")]));
    ran.exits(1).says("256 MiB of free memory");
}

#[test]
fn a_seed_gives_one_address_wherever_it_or_its_copy_goes() {
    let (user, folder) = (User::new(), Folder::new());
    let (seed, [first, second]) = user.seed_with_results(&folder);
    let (early_copy, late_copy) = (Folder::new(), Folder::new());
    fs::copy(&seed, early_copy.join("copy")).unwrap();
    let combine = format!("key combine --seed {}", seed.display());
    user.run(&folder, &format!("{combine} {first}")).exits(0);
    fs::copy(&seed, late_copy.join("copy")).unwrap();

    user.run(&folder, &format!("{combine} {second}")).exits(2).says("already given");
    for (user, folder) in [(&user, &early_copy), (&User::new(), &late_copy)] {
        let combine = |result| user.run(folder, &format!("key combine --seed copy {result}"));
        combine(&second).exits(2).says("already given");
        assert_eq!(readable_keys(&folder.join("keys")), [] as [PathBuf; 0]);
        combine(&first).exits(0);
    }
}

#[test]
fn only_a_seed_serves_as_one_unless_the_user_says_so() {
    let (user, folder) = (User::new(), Folder::new());
    let hits = &VECTORS["sweeps"]["account"]["hits"];
    let combine = |file: &str, hit: &Value, more: &str| {
        let (offset, address) = (hit["offset"].as_u64().unwrap(), text(&hit["address"]));
        let image = format!("--lambda-power {}", hit["lambda_power"]);
        let flags = format!("--offset {offset:x} --address {address} {image} {more}");
        user.run(&folder, &format!("key combine --seed {file} {flags}"))
    };
    // As version 0.1 wrote both its keys and its seeds.
    let address = describe(seed("private"), "")["address"].clone();
    let file =
        serde_json::json!({ "version": 1, "address": address, "private_key": seed("private") });
    let (wallet, released) =
        (format!("{}.json", text(&address)), format!("seed-{}.json", text(&address)));
    folder.write(&wallet, file.to_string());
    folder.write(&released, file.to_string());

    combine(&wallet, &hits[0], "").exits(2).says("--foreign-seed");
    combine(&released, &hits[0], "").exits(0);
    combine(&wallet, &hits[0], "--foreign-seed").exits(0);
    combine(&wallet, &hits[1], "--foreign-seed").exits(2).says("already given");
    assert_eq!(folder.read(&wallet), file.to_string());
}

#[test]
fn an_encrypted_key_leaves_no_readable_seed_or_copy() {
    let (user, folder) = (User::new(), Folder::new());
    let (seed, [result, _]) = user.seed_with_results(&folder);
    folder.write("password", "secret");
    let combine = format!("key combine --json --seed {} {result}", seed.display());
    let plain = user.result(&folder, &combine);
    let key = stored_key(&folder, &plain);
    assert_eq!(
        user.result(&folder, &format!("{combine} --password-file password"))["encrypted"],
        true
    );
    assert_eq!(readable_keys(&folder.join("keys")), [] as [PathBuf; 0]);
    let opened = eth_keystore::decrypt_key(folder.join(text(&plain["key_file"])), "secret");
    assert_eq!(hex::encode(opened.unwrap()), key[2..]);
}

#[test]
fn a_resumed_search_encrypts_its_earlier_keys_and_never_the_reverse() {
    let (folder, search) = (Folder::new(), format!("{SEARCH} --score leading-zeros --min-score 5"));
    drop(Running::until(folder.command(&search), 1));
    // A kill may come between a key's file and its result; such a key was never shown.
    let recorded = json_lines(&folder.read(RESULTS));
    folder.write("password", "secret");
    let shown = folder.run(&format!("{search} --password-file password --time 1ms")).exits(0);
    assert_eq!(shown.objects()[0]["encrypted"], true);
    for result in recorded {
        assert!(folder.read(text(&result["key_file"])).contains("ciphertext"));
    }
    folder.run(&format!("{search} --time 1ms")).exits(2).says("password as before");
}
