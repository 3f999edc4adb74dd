//! Vanity searches on a cluster: they stop by themselves, lose no hit, and send no secret.

use serde_json::{Value, json};

use crate::site::Site;
use crate::{SALTS, sorted};

fn write_job(site: &Site, keys: &str) {
    site.folder.write("jobs.toml", format!("[[job]]\nworkload = 'vanity'\n{keys}\n"));
}

fn key_files(site: &Site) -> Vec<Value> {
    let paths =
        std::fs::read_dir(site.folder.join("keys")).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.filter(|path| path.extension().is_some());
    files.map(|path| serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()).collect()
}

/// Collects the one key of a search, and checks that its file gives its address.
fn collect_key(site: &Site) -> Value {
    let [result] = site.run("collect jobs.toml --json").exits(0).objects().try_into().unwrap();
    assert_eq!(crate::common::json_lines(&site.folder.read("vanity-results.jsonl")).len(), 1);
    let shown =
        site.folder.run(&format!("key address {}", result["key_file"].as_str().unwrap())).exits(0);
    assert!(shown.stdout.contains(result["address"].as_str().unwrap()), "{shown:?}");
    assert_eq!(key_files(site).len(), 2);
    result
}

#[test]
fn an_account_search_saves_its_seed_first_sends_no_secret_and_stops_by_itself() {
    let Some(site) = Site::new() else { return };
    write_job(&site, "target = 'account'\nprefix = 'c0ffe'");
    // The seed is saved whatever the log level.
    site.run("submit jobs.toml --quiet").exits(0);
    site.run("submit jobs.toml").exits(0);
    let [seed] = key_files(&site).try_into().unwrap();
    assert_eq!(site.status("job").len(), 1);
    // The search has no end, so both workers end only if they learn that it is satisfied.
    for (worker, name) in ["a", "b"].map(|name| (site.worker(name, "--idle-limit 1ms"), name)) {
        site.end(worker, name).exits(0);
    }
    assert_eq!(site.status("job")[0]["state"], "satisfied");
    let travelled =
        json!(["jobs", "work", "results"].map(|stream| site.messages(stream))).to_string();
    let digits = |name: &str| seed[name].as_str().unwrap().trim_start_matches("0x").to_owned();
    assert!(
        travelled.contains(&digits("public_key")) && !travelled.contains(&digits("private_key"))
    );
    let result = collect_key(&site);
    assert!(result["address"].as_str().unwrap().to_lowercase().starts_with("0xc0ffe"));
}

#[test]
fn a_bitcoin_search_yields_its_key() {
    let Some(site) = Site::new() else { return };
    write_job(&site, "target = 'bitcoin'\nprefix = '1Abc'");
    site.run("submit jobs.toml").exits(0);
    site.end(site.worker("a", "--idle-limit 1ms"), "a").exits(0);
    assert!(collect_key(&site)["address"].as_str().unwrap().starts_with("1Abc"));
}

#[test]
fn a_timed_search_ends_by_itself_and_yields_only_its_best_key() {
    let Some(site) = Site::new() else { return };
    write_job(&site, "target = 'account'\nscore = 'zero-bytes'\nmin-score = 1\ntime = '10s'");
    site.run("submit jobs.toml").exits(0);
    site.end(site.worker("a", "--duty 10 --idle-limit 1ms"), "a").exits(0);
    let job = site.status("job").remove(0);
    assert!(job["state"] == "timed-out" && job["hits"].as_u64() < Some(40), "{job}");
    assert!(collect_key(&site)["score"].as_u64() >= Some(2));
}

#[test]
#[cfg(target_os = "linux")]
fn a_collector_whose_clock_is_ahead_does_not_end_a_timed_search() {
    let Some(site) = Site::new() else { return };
    let library = site.folder.join("fast_clock.so");
    let mut compiler = std::process::Command::new("cc");
    compiler.args(["-shared", "-fPIC", "tests/cluster/fast_clock.c", "-o"]).arg(&library);
    assert!(compiler.status().unwrap().success());
    site.folder.write("jobs.toml", format!("{SALTS}prefix = 'ffffffffffff'\ntime = '30m'\n"));
    site.run("submit jobs.toml").exits(0);
    let _worker = site.worker("a", "--duty 10");
    crate::common::until("it runs", || {
        site.status("job").pop().filter(|it| it["state"] == "running")
    });
    let mut collect = site.command("collect jobs.toml --no-wait");
    crate::common::Ran::of(collect.env("LD_PRELOAD", library)).exits(0).says("not finished");
    assert_eq!(site.status("job")[0]["state"], "running");
}

#[test]
fn a_search_for_several_keys_or_without_an_end_is_refused() {
    let Some(site) = Site::new() else { return };
    for keys in ["prefix = 'ab'\ncount = 2", "score = 'zero-bytes'"] {
        write_job(&site, &format!("target = 'account'\n{keys}"));
        site.run("submit jobs.toml").exits(2).says("one key");
    }
    assert!(site.status("job").is_empty() && !site.folder.join("keys").exists());
}

#[test]
fn a_word_list_past_the_servers_limit_is_refused_and_runs_once_that_is_raised() {
    let words = (1..100_000u64).map(|n| format!("{:010x}\n", n * 10_000_019));
    let words = String::from_iter(words) + "abc\n";
    let site_with = |configuration| {
        let site = Site::with(configuration)?;
        site.folder.write("words.txt", &words);
        site.folder.write("jobs.toml", format!("{SALTS}words = 'words.txt'\n"));
        Some(site)
    };
    let Some(site) = site_with("") else { return };
    for command in ["submit jobs.toml", "collect jobs.toml"] {
        site.run(command).exits(2).says("raise its max_payload");
    }
    let Some(site) = site_with("max_payload: 2MB") else { return };
    site.run("submit jobs.toml").exits(0);
    site.work_it_off();
    let [result] = site.run("collect jobs.toml --json").exits(0).objects().try_into().unwrap();
    assert!(result["address"].as_str().unwrap().to_lowercase().starts_with("0xabc"), "{result}");
}

#[test]
fn a_flood_of_hits_equals_a_local_run() {
    let Some(site) = Site::new() else { return };
    site.folder.write("jobs.toml", format!("{SALTS}prefix = 'a'\nall = true\nspan = 200000\n"));
    site.folder.run("run jobs.toml --dir local --device cpu").exits(0);
    site.run("submit jobs.toml").exits(0);
    site.work_it_off();
    site.run("collect jobs.toml").exits(0);
    let local = sorted(&site.folder.read("local/vanity-results.jsonl"));
    assert!(local.len() > 12_000);
    assert!(sorted(&site.folder.read("vanity-results.jsonl")) == local);
}

#[test]
fn a_count_is_met_exactly_and_a_span_without_a_match_says_so() {
    let Some(site) = Site::new() else { return };
    site.folder.write(
        "jobs.toml",
        format!("{SALTS}prefix = 'ffffffffff'\nspan = 1000\n{SALTS}prefix = 'abcd'\ncount = 5\n"),
    );
    site.run("submit jobs.toml").exits(0);
    site.work_it_off();
    let mut found = sorted(&site.run("collect jobs.toml --json").exits(5).stdout);
    found.dedup();
    assert_eq!(found.len(), 5);
}

#[test]
fn a_printed_key_stays_out_of_the_log_of_an_unfinished_work_file() {
    let Some(site) = Site::new() else { return };
    write_job(&site, "target = 'account'\nprefix = 'abcd'\nprint-key = true");
    site.run("submit jobs.toml").exits(0);
    site.work_it_off();
    site.folder.write("mfaktc.ini", "Logging=1\n");
    site.folder.write("worktodo.txt", "Factor=262738951,50,54\n");
    let work = "[[job]]\nworkload = 'factor'\nworktodo = 'worktodo.txt'\n";
    site.folder.write("jobs.toml", work.to_owned() + &site.folder.read("jobs.toml"));
    assert!(site.run("collect jobs.toml --no-wait").exits(0).stdout.contains("private_key"));
    let log = site.folder.read("mfaktc.log");
    assert!(log.contains("submitted") && !log.contains("private_key"), "{log}");
}
