//! Factoring on a cluster equals a local run, whatever dies.

use serde_json::{Value, json};

use crate::common::until;
use crate::site::{NOTHING, Site, interrupt};
use crate::{BATCH, FACTORS, WORK_FILE, results};

/// A range that takes a core a few seconds.
const LONG_JOB: &str = "[[job]]\nworkload = 'factor'\nexponent = 380578927\nfrom = 40\nto = 59\n";

fn units_done(site: &Site) -> u64 {
    site.status("job")[0]["units_done"].as_u64().unwrap()
}

#[test]
fn two_of_four_workers_are_killed_and_the_server_restarts() {
    let Some(mut site) = Site::new() else { return };
    site.folder.write(
        "jobs.toml",
        format!("{LONG_JOB}{BATCH}[[job]]\nworkload = 'factor'\nworktodo = 'worktodo.txt'\n"),
    );
    site.folder.write("local/worktodo.txt", WORK_FILE);
    site.folder.write("worktodo.txt", WORK_FILE);
    site.folder.run("run jobs.toml --dir local --device cpu").exits(0);
    site.run("submit jobs.toml --lease 3s").exits(0);
    let collector = site.spawn("collector", "collect jobs.toml --json");
    let mut workers = Vec::from(["a", "b", "c", "d"].map(|name| site.worker(name, "--duty 30")));
    until("all four work", || {
        (site.status("worker").len() == 4 && units_done(&site) > 0).then_some(())
    });
    workers.truncate(2);
    let at_the_kill = units_done(&site);
    until("the others go on", || (units_done(&site) > at_the_kill).then_some(()));
    assert_eq!(site.status("job")[0]["state"], "running");
    // A quick restart can pass unnoticed, so the server stays down until it is missed.
    site.server.kill();
    until("it is missed", || {
        site.folder.read("collector.log").contains("trying again").then_some(())
    });
    site.server.restart();
    let collected = site.end(collector, "collector").exits(0).says("the server answers again");

    let local = results(&site.folder.read("local/results.json.txt"));
    assert_eq!(local[0]["factors"], json!(["4107968938039", "2853251974453073"]));
    assert_eq!(results(&site.folder.read("results.json.txt")), local);
    assert_eq!(results(&collected.stdout), local);
    assert_eq!(site.folder.read("worktodo.txt"), site.folder.read("local/worktodo.txt"));
    assert_eq!(site.status("job"), NOTHING);
    site.run("collect jobs.toml").exits(0);
    assert_eq!(results(&site.folder.read("results.json.txt")), local);
}

#[test]
fn a_work_file_is_done_with_no_collector_there() {
    let Some(site) = Site::new() else { return };
    site.folder.write("local/worktodo.txt", WORK_FILE);
    site.folder.write("worktodo.txt", WORK_FILE);
    site.folder.run("run --dir local --device cpu --user ada").exits(0);
    site.run("submit worktodo.txt").exits(0);
    let jobs = site.status("job");
    site.run("submit worktodo.txt").exits(0);
    assert_eq!(site.status("job"), jobs);
    site.run("collect --no-wait").exits(0).says("not finished");
    assert_eq!(
        (site.folder.read("worktodo.txt"), site.folder.read("results.json.txt")),
        (WORK_FILE.into(), "".into())
    );
    site.work_it_off();
    site.run("collect --no-wait --user ada").exits(0);
    assert_eq!(
        results(&site.folder.read("results.json.txt")),
        results(&site.folder.read("local/results.json.txt"))
    );
    assert_eq!(site.folder.read("worktodo.txt"), site.folder.read("local/worktodo.txt"));
    for stream in ["jobs", "work", "results"] {
        assert_eq!(site.messages(stream), NOTHING);
    }
}

#[test]
fn a_job_on_lattices_travels_with_its_layout() {
    let Some(site) = Site::new() else { return };
    let job =
        "[[job]]\nworkload = 'factor'\nexponent = 431\nfrom = 20\nto = 31\nlayout = 'lattice'";
    site.folder.write("jobs.toml", job);
    site.run("submit jobs.toml").exits(0);
    site.work_it_off();
    site.run("collect jobs.toml --no-wait").exits(0);
    let [result] = &results(&site.folder.read("results.json.txt"))[..] else { panic!("not one") };
    assert_eq!(result["factors"], json!(["36238481", "76859369", "558062249"]));
    assert!(result["program"]["kernel"].as_str().unwrap().ends_with("_lattice"), "{result}");
}

#[test]
fn a_factor_ends_its_line_on_the_cluster() {
    let Some(site) = Site::new() else { return };
    // The first stage ends at 2^63, and has a factor in its first class. The others would take days.
    for dir in [".", "local"] {
        site.folder.write(&format!("{dir}/worktodo.txt"), "Factor=60184427,39,72\n");
        site.folder.write(&format!("{dir}/mfakto.ini"), "MoreClasses=0\nStopAfterFactor=2\n");
    }
    site.folder.run("run --dir local --device cpu").exits(0);
    site.run("submit").exits(0);
    let worker = site.worker("a", "--idle-limit 1ms");
    let is_needless = |job: &&Value| job["state"] == "satisfied";
    until("the worker drops the later stages", || {
        (site.status("job").iter().filter(is_needless).count() == 9).then_some(())
    });
    site.run("collect").exits(0);
    site.end(worker, "a").exits(0);
    let local = results(&site.folder.read("local/results.json.txt"));
    assert_eq!(local[0]["factors"], json!(["556104105481"]));
    assert_eq!(results(&site.folder.read("results.json.txt")), local);
    assert_eq!(site.folder.read("worktodo.txt"), "");
    assert_eq!(site.status("job"), NOTHING);
}

#[test]
fn a_worker_that_is_stopped_hands_its_work_back_and_a_collector_resumes() {
    let Some(site) = Site::new() else { return };
    site.folder.write("jobs.toml", LONG_JOB);
    let collector = site.spawn("collector", "collect jobs.toml --lease 1h");
    let worker = site.worker("first", "--duty 50");
    until("work is under way", || {
        site.status("job").first().filter(|job| job["units_done"] != 0).map(drop)
    });
    for (process, name) in [(collector, "collector"), (worker, "first")] {
        interrupt(&process);
        site.end(process, name).exits(130);
    }
    assert_eq!(site.status("pieces_in_hand")[0]["pieces_in_hand"], 0);
    site.work_it_off();
    assert_eq!(site.status("job")[0]["state"], "finished");
    let collected = site.run("collect jobs.toml --json").exits(0);
    assert_eq!(collected.objects()[0]["factors"], json!(["4107968938039", "2853251974453073"]));
}

#[test]
fn a_worker_with_no_working_device_hands_its_work_back() {
    let Some(site) = Site::new().filter(|_| crate::common::has_opencl()) else {
        return;
    };
    site.folder.write("jobs.toml", BATCH);
    site.folder.write("kernels/factor/sweep.cl", "no kernel");
    site.run("submit jobs.toml --lease 1h").exits(0);
    site.run("work --device opencl --kernel-dir kernels").exits(3);
    assert_eq!(site.messages("results"), NOTHING);
    site.work_it_off();
    let collected = site.run("collect jobs.toml --no-wait --json").exits(0);
    assert_eq!(collected.objects()[0]["factors"], json!(FACTORS));
}

#[test]
fn a_server_that_has_lost_everything_gets_the_work_again() {
    let Some(mut site) = Site::new() else { return };
    site.folder.write("jobs.toml", BATCH);
    let collector = site.spawn("collector", "collect jobs.toml --json");
    until("the job is there", || site.status("job").pop());
    std::fs::remove_dir_all(site.server.dir.path().join("store")).unwrap();
    site.server.restart();
    let _worker = site.worker("a", "");
    assert_eq!(site.end(collector, "collector").exits(0).objects()[0]["factors"], json!(FACTORS));
}

#[test]
fn a_cancelled_job_is_dropped_by_its_workers() {
    let Some(site) = Site::new() else { return };
    site.folder.write("jobs.toml", LONG_JOB.replace("59", "76"));
    site.run("submit jobs.toml").exits(0);
    let worker = site.spawn("a", "work --device cpu --duty 10 --take 1h --idle-limit 1ms");
    let job = until("it runs", || site.status("job").pop().filter(|job| job["state"] == "running"));
    site.run("cancel 0123").exits(2).says("no job 0123");
    site.run(&format!("cancel {}", job["job"].as_str().unwrap())).exits(0);
    site.end(worker, "a").exits(0);
    assert_eq!(site.status("job"), NOTHING);
}

#[test]
fn a_bad_batch_queues_nothing() {
    let Some(site) = Site::new() else { return };
    site.folder.write("jobs.toml", format!("{BATCH}{}", BATCH.replace("exponent", "exponant")));
    site.run("submit jobs.toml").exits(2).says("exponant");
    site.folder.write("jobs.toml", BATCH);
    site.run("submit jobs.toml --shard 0/2").exits(2).says("--shard");
    assert_eq!(site.status("job"), NOTHING);
}
