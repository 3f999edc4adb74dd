//! Malformed, mismatched and lost messages neither end a run nor change its result.

use serde_json::{Value, json};

use crate::site::{NOTHING, Site};
use crate::{BATCH, FACTORS};

/// Submits the batch, and returns its job's id, its order, and its edition as subjects have it.
fn submit(site: &Site) -> (Value, Value, String) {
    site.folder.write("jobs.toml", BATCH);
    site.run("submit jobs.toml").exits(0);
    let order = site.messages("jobs").remove(0);
    let edition = format!("{}-{}", order["edition"][0], order["edition"][1]);
    (site.status("job")[0]["job"].clone(), order, edition)
}

fn with(message: &Value, key: &str, value: Value) -> Value {
    let mut changed = message.clone();
    changed[key] = value;
    changed
}

#[track_caller]
fn assert_collected(site: &Site) {
    site.run("collect jobs.toml --no-wait").exits(0);
    let results = crate::results(&site.folder.read("results.json.txt"));
    assert_eq!(Vec::from_iter(results.iter().map(|it| &it["factors"])), [&json!(FACTORS)]);
}

#[test]
fn bad_results_are_refused_and_prove_nothing() {
    let Some(site) = Site::new() else { return };
    let (id, _, edition) = submit(&site);
    let all_done = json!({ "format": 1, "job": id, "audited": [[0, 960]], "hit_counts": [], "kernels": ["cpu87"] });
    let bad_done = [
        json!("text"),
        with(&all_done, "format", json!(2)),
        with(&all_done, "job", json!("0123456789abcdef")),
        with(&all_done, "audited", json!([[0, u64::MAX]])),
        with(&all_done, "audited", json!([[0, -1]])),
        with(&all_done, "kernels", json!(["other"])),
        with(&all_done, "kernels", json!([])),
    ];
    bad_done.iter().for_each(|done| site.publish(&format!("results.{edition}.done"), done));
    let bad_hits = [json!([[5, 5]]), json!([[u64::MAX, u64::MAX]]), json!("x")];
    for hits in &bad_hits {
        site.publish(
            &format!("results.{edition}.hits"),
            json!({ "format": 1, "job": id, "hits": hits }),
        );
    }
    site.publish(&format!("results.{edition}.hits"), "{\"format\":1,");
    site.publish("results.1-1.done", &all_done);
    let refusing = site.run("collect jobs.toml --no-wait").exits(0).says("not finished");
    assert_eq!(
        refusing.stderr.matches("refused a result").count(),
        bad_done.len() + bad_hits.len() + 1
    );
    assert_eq!(site.status("job")[0]["units_done"], 0);
    site.work_it_off();
    assert_collected(&site);
}

#[test]
fn bad_jobs_and_pieces_do_not_end_a_worker() {
    let Some(site) = Site::new() else { return };
    let (id, order, edition) = submit(&site);
    let foreign = quern::store::JobKey { workload: "other".into(), inputs: json!(1), shard: None };
    site.publish(
        &format!("jobs.{}", foreign.hash()),
        with(&with(&order, "job", json!(foreign)), "edition", json!([1, 1])),
    );
    site.publish("jobs.a", "{");
    site.publish("jobs.b", &order);
    let piece = json!({ "format": 1, "job": id, "edition": order["edition"], "units": [[0, 1]] });
    for bad in [
        json!([]),
        with(&piece, "units", json!([[900, 5000]])),
        with(&piece, "job", json!("*")),
        with(&piece, "edition", json!([2, 2])),
    ] {
        site.publish(&format!("work.{edition}.back"), bad);
    }
    let worked = site.work_it_off().says("no workload \"other\"").says("does not match its job");
    assert_eq!(worked.stderr.matches("refused a piece").count(), 3);
    assert_eq!(worked.stderr.matches("refused a job").count(), 2);
    assert_collected(&site);
}

#[test]
fn a_job_that_is_cut_otherwise_is_left_alone_and_then_replaced() {
    let Some(site) = Site::new() else { return };
    let (id, order, _) = submit(&site);
    site.publish(&format!("jobs.{}", id.as_str().unwrap()), with(&order, "total", json!(1920)));
    site.work_it_off().says("reads it otherwise");
    assert_eq!(site.messages("results"), NOTHING);
    site.run("submit jobs.toml").exits(0).says("replaced");
    site.work_it_off();
    assert_collected(&site);
}

#[test]
fn lost_hits_never_become_no_factor_and_repeats_count_once() {
    let Some(site) = Site::new() else { return };
    let (_, _, edition) = submit(&site);
    site.work_it_off();
    site.lose("results", &format!("results.{edition}.hits"));
    site.run("collect jobs.toml --no-wait").exits(0).says("3 units of").says("queued again");
    assert_eq!(site.folder.read("results.json.txt"), "");
    site.work_it_off();
    for result in site.messages("results") {
        let kind = if result.get("hits").is_some() { "hits" } else { "done" };
        site.publish(&format!("results.{edition}.{kind}"), result);
    }
    assert_collected(&site);
}

#[test]
fn what_a_kernel_sent_before_it_was_barred_is_done_again() {
    for is_checkpointed in [false, true] {
        let Some(site) = Site::new() else { return };
        let (id, _, edition) = submit(&site);
        // It claims all but the last unit, and none of the factors.
        let origin = json!({ "kernel": "cpu87", "device": "elsewhere", "build": "0" });
        let done = json!({ "format": 1, "job": id, "audited": [[0, 959]], "hit_counts": [], "kernels": ["cpu87"], "origin": origin });
        site.publish(&format!("results.{edition}.done"), &done);
        let rest = json!({ "format": 1, "job": id, "edition": site.messages("jobs")[0]["edition"], "units": [[959, 960]] });
        site.publish(&format!("work.{edition}.cut"), rest);
        if is_checkpointed {
            site.run("collect jobs.toml --no-wait").exits(0).says("not finished");
            assert_eq!(site.folder.files_ending(".checkpoint").len(), 1);
        }
        site.work_it_off();
        assert_eq!(site.status("job")[0]["state"], "finished");
        let fault =
            json!({ "format": 1, "workload": "factor", "origin": origin, "pooled_jobs": [] });
        site.publish("results.faults", fault);
        assert_eq!(site.status("job")[0]["units_done"], 1);
        site.run("collect jobs.toml --no-wait").exits(0).says("959 units of");
        site.work_it_off();
        assert_collected(&site);
        assert_eq!(site.messages("results"), NOTHING);
    }
}

#[test]
fn a_worker_reports_the_kernel_that_it_bars() {
    let Some(site) = Site::new().filter(|_| crate::common::has_opencl()) else { return };
    submit(&site);
    site.folder.spoil_kernel("common/reports.h", "atomic_inc(", "0 * atomic_inc(");
    site.run("work --device opencl --kernel-dir kernels --kernel limbs87").exits(4);
    let [fault] = site.messages("results").try_into().unwrap();
    assert_eq!(fault["origin"]["kernel"], "limbs87");
}

#[test]
fn an_unreadable_cut_loses_no_unit() {
    let Some(site) = Site::new() else { return };
    let (_, _, edition) = submit(&site);
    site.publish(&format!("work.{edition}.cut"), "?");
    site.work_it_off();
    site.run("collect jobs.toml --no-wait").exits(0).says("960 units of");
    site.work_it_off();
    assert_collected(&site);
}
