//! `quern run` with a TOML batch.

#[path = "../common/mod.rs"]
mod common;
mod examples;
mod settings;

use common::{Folder, Ran, json_lines};

fn job(exponent: u64, to: u32) -> String {
    format!("[[job]]\nworkload = 'factor'\nexponent = {exponent}\nfrom = 1\nto = {to}\n")
}

fn run(folder: &Folder, batch: &str, flags: &str) -> Ran {
    folder.write("b.toml", batch);
    folder.run(&format!("run b.toml --device cpu {flags}"))
}

fn exponents(folder: &Folder, file: &str) -> Vec<u64> {
    let results = json_lines(&folder.read(file));
    results.iter().map(|it| it["exponent"].as_u64().unwrap()).collect()
}

#[test]
fn finished_jobs_are_skipped_however_the_file_is_rearranged() {
    let folder = Folder::new();
    let (a, b) = (job(6599953, 30), job(101399, 38));
    let first = run(&folder, &format!("json = true\n{a}{b}"), "").exits(0);
    assert_eq!(first.objects()[1]["factors"], serde_json::json!(["202799", "811193"]));
    let again = run(&folder, &format!("duty = 99\n{b}{a}"), "").exits(0);
    assert_eq!(again.says("finished already").stdout, "");
    run(&folder, &[&*job(6599953, 31), &a, &b, &b].concat(), "").exits(0);
    assert_eq!(exponents(&folder, "results.json.txt"), [6599953, 101399, 6599953, 101399]);
}

#[test]
fn a_failed_job_ends_the_batch_and_is_the_first_to_run_again() {
    let folder = Folder::new();
    let batch = format!("{}{}dir = 'other'\n{}", job(11, 8), job(23, 8), job(29, 8));
    folder.write("other/results.json.txt/in-the-way", "");
    run(&folder, &batch, "").exits(1).says("results.json.txt");
    assert_eq!(exponents(&folder, "results.json.txt"), [11]);
    std::fs::remove_dir_all(folder.join("other/results.json.txt")).unwrap();
    run(&folder, &batch, "").exits(0);
    assert_eq!(exponents(&folder, "results.json.txt"), [11, 29]);
    assert_eq!(exponents(&folder, "other/results.json.txt"), [23]);
}

#[test]
fn another_jobs_result_does_not_finish_one_that_was_cut_short() {
    let whole = job(60003037, 32);
    let partial = format!("{whole}stop-after-factor = 2\n");
    for earlier in [whole.replace("from = 1", "from = 31"), partial] {
        let folder = Folder::new();
        run(&folder, &earlier, "").exits(0);
        folder.write("b.toml", &whole);
        folder.run("run b.toml --device 99").exits(3);
        let again = run(&folder, &whole, "--json").exits(0).objects();
        assert_eq!(again.len(), 1, "{earlier}");
        assert_eq!((&again[0]["bitlo"], &again[0]["rangecomplete"]), (&1.into(), &true.into()));
    }
}

#[test]
fn an_older_result_of_the_same_range_does_not_finish_a_job_that_was_cut_short() {
    let folder = Folder::new();
    folder.run("factor 6599953 1 30 --device cpu").exits(0);
    folder.write("b.toml", job(6599953, 30));
    folder.run("run b.toml --device 99").exits(3);
    assert_eq!(folder.run("run b.toml --device cpu --json").exits(0).objects().len(), 1);
    assert_eq!(exponents(&folder, "results.json.txt"), [6599953, 6599953]);
}

#[test]
fn a_shard_whose_file_is_damaged_or_gone_is_done_again() {
    let folder = Folder::new();
    let shard = |index| run(&folder, &job(60003037, 32), &format!("--shard {index}/2")).exits(0);
    shard(0);
    shard(1);
    assert_eq!(shard(0).says("finished already").stdout, "");
    std::fs::write(&folder.files_ending("0of2.shard")[0], "{").unwrap();
    std::fs::remove_file(&folder.files_ending("1of2.shard")[0]).unwrap();
    assert!([0, 1].map(shard).iter().all(|ran| ran.stdout.contains("factor")));
    let merged = folder.run("merge . --json").exits(0).objects();
    assert_eq!(merged[0]["factors"].as_array().unwrap().len(), 2);
}

#[test]
fn a_flag_overrides_the_job_which_overrides_the_top() {
    let folder = Folder::new();
    let top = "dir = 'top'\ndevice = 99\nuser = 'top'\ncomputer = 'top'";
    let batch = format!("{top}\n{}{}user = 'job'\ncomputer = 'job'", job(11, 8), job(23, 8));
    run(&folder, &batch, "--dir flag --computer flag").exits(0);
    let results = json_lines(&folder.read("flag/results.json.txt"));
    let names = results.iter().map(|it| ["user", "computer"].map(|key| it[key].as_str().unwrap()));
    assert_eq!(names.collect::<Vec<_>>(), [["top", "flag"], ["job", "flag"]]);
}

#[test]
fn a_mistake_anywhere_is_placed_and_stops_all_work() {
    let start = format!("{}[[job]]\nworkload = 'factor'\n", job(11, 8));
    for (rest, expected) in [
        ("exponnet = 11", "b.toml:8: unknown key `exponnet`; did you mean `exponent`?"),
        ("exponent = 15\nfrom = 1\nto = 8", "b.toml:8: `exponent`: the exponent must be prime"),
        ("exponent = 11\nfrom = 1\nto = 'x'", "b.toml:10: invalid value 'x' for `to`"),
        (
            "exponent = 11\nfrom = 1",
            "b.toml:6: the following required keys were not provided: `to`",
        ),
        ("from = 1\nto = 8", "b.toml:8: `from`: it needs `exponent` too"),
        ("worktodo = 'w'\nexponent = 11", "b.toml:8: `worktodo` cannot be used with `exponent`"),
        ("worktodo = 'none.txt'", "there is no ./none.txt"),
        ("worktodo = true\nduty = 0", "b.toml:9: invalid value '0' for `duty`"),
        ("exponent = 11\nfrom = 1\nto = 8\nkernel = 'x'", "b.toml:11: `kernel`: this work has no"),
        ("exponent = 11\nfrom = 1\nto = 8\nset = 'streams=9'", "b.toml:11: `set`: "),
        ("exponent = 11\nfrom = 1\nto = 8\nkernel-dir = 'x'", "b.toml:11: invalid value 'x'"),
        ("exponent = 3321928013\nfrom = 89\nto = 90\nkernel = 'cpu87'", "cpu87 does not fit"),
        ("exponent = ", "b.toml:8: `exponent`: "),
        (
            "worktodo = true\nwait-for-work = true\n[[job]]\nworkload = 'factr'",
            "b.toml:11: `workload`: `factr` is none of",
        ),
        (
            "worktodo = true\nwait-for-work = true\n[[job]]\nto = 8",
            "b.toml:10: the job needs `workload`",
        ),
    ] {
        let folder = Folder::new();
        run(&folder, &format!("{start}{rest}"), "").exits(2).says(expected);
        assert_eq!(folder.files_ending("").len(), 1, "{rest}");
    }
    run(&Folder::new(), "\ndevise = 'cpu'", "")
        .exits(2)
        .says("b.toml:2: unknown key `devise`; did you mean `device`?");
    for headless in ["workload = 'vanity'\nprefix = 'a'", "exponent = 11"] {
        run(&Folder::new(), headless, "").exits(2).says("b.toml:1: ").says("[[job]]");
    }
    Folder::new().run("run none.toml").exits(2).says("none.toml");
}

#[test]
fn a_file_as_windows_saves_it_gives_the_same_result() {
    let text = "\u{feff}# mine\r\n\r\n[[Job]]\r\n  Workload = \"Factor\"\r\nExponent = 6_599_953 # p\r\n\
        from = \"1\"\r\nTO = 30\r\nstop_after_factor = 0";
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        let folder = Folder::new();
        folder.write("quern.toml", bytes);
        assert_eq!(
            folder.run("run --device cpu --json").exits(0).objects()[0]["factors"][0],
            "39599719"
        );
    }
}

#[test]
fn shards_of_a_batch_share_a_folder() {
    let folder = Folder::new();
    let factors = |shard| {
        let ran = run(&folder, &job(60003037, 32), &format!("--json --shard {shard}/2")).exits(0);
        ran.objects()[0]["factors"].as_array().unwrap().len()
    };
    assert_eq!([0, 1].map(factors), [2, 0]);
}

#[test]
fn a_job_in_other_stages_is_another_job() {
    let folder = Folder::new();
    for stages in [true, false] {
        run(&folder, &format!("{}stages = {stages}", job(6599953, 30)), "").exits(0);
    }
    assert_eq!(exponents(&folder, "results.json.txt").len(), 2);
}

#[test]
fn a_shard_that_would_do_nothing_is_refused() {
    let folder = Folder::new();
    folder.write("worktodo.add", "Factor=11,1,8\n");
    folder.run("run --shard 0/2").exits(2).says("there is no ./worktodo.txt");
    folder.run("run --shard 0/2 --wait-for-work").exits(2).says("cannot be used with --shard");
}

#[test]
fn a_work_file_may_be_named_instead() {
    let folder = Folder::new();
    folder.write("lines.txt", "Factor=11,1,8\n");
    folder.run("run lines.txt --device cpu --dir out").exits(0);
    assert_eq!(exponents(&folder, "out/results.json.txt"), [11]);
    assert_eq!(folder.read("lines.txt"), "");
    folder.run("run none.txt").exits(2).says("error: there is no ");
    folder.write("lines", "Factor=11,1,8\n");
    folder.run("run lines").exits(2).says("a work file's name ends in .txt");
}

#[test]
fn a_search_without_its_match_does_not_hold_up_the_rest() {
    let folder = Folder::new();
    let hopeless = "[[job]]\nworkload = 'vanity'\ntarget = 'account'\nprefix = 0x00c0ffee00c0ffee\ntime = '50ms'\n";
    run(&folder, &format!("{hopeless}{}", job(11, 8)), "").exits(5).says("b.toml:1: ");
    assert_eq!(exponents(&folder, "results.json.txt"), [11]);
    run(&folder, &hopeless.replace("account", "acount"), "")
        .exits(2)
        .says("b.toml:3: ")
        .says("`target`");
}
