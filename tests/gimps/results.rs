//! `quern results`, the reminder of unsent ones, and lines that have a result already.

use serde_json::json;

use crate::checkpoints::{FACTOR, three_stages};
use crate::common::json_lines;
use crate::folder::{Folder, RESULTS, WORK};

const SENT: &str = "results_sent.txt";
const AID: &str = "0123456789ABCDEF0123456789ABCDEF";

/// Results for PrimeNet, mersenne.ca and PrimeNet.
fn worked_folder() -> Folder {
    let folder = Folder::with(&[(WORK, "Factor=11,1,8\nFactor=4294967357,1,44\nFactor=23,1,8\n")]);
    folder.run("run");
    folder
}

fn exponents(lines: &str) -> Vec<u64> {
    json_lines(lines).iter().map(|it| it["exponent"].as_u64().unwrap()).collect()
}

#[test]
fn the_totals_count_querns_results_by_the_day_also_after_they_are_sent() {
    let line = |program, day, exponent, from: u32, factors: &[&str]| {
        let result = json!({
            "exponent": exponent, "bitlo": from, "bithi": from + 1, "factors": factors,
            "rangecomplete": factors.is_empty(), "program": { "name": program },
            "timestamp": format!("2027-01-0{day} 12:00:00"),
        });
        format!("{result}\r\n")
    };
    let (old, sent) = (line("quern", 1, 50000000, 69, &[]), line("quern", 2, 140000041, 76, &[]));
    let unsent = line("quern", 2, 2000000011, 70, &[]) + &line("quern", 2, 49635893, 67, &[FACTOR]);
    let others = line("mfaktc", 2, 332192831, 80, &[]) + "{\"name\":\"quern\", damaged\n";
    let folder = Folder::with(&[
        ("run/out.json", &[&*sent, &unsent, &others].concat()),
        ("run/results_sent.txt", &(old + &sent)),
        ("run/mfakto.ini", "JSONResultsFile=out.json"),
        ("quern.toml", "dir = 'run'"),
    ]);
    let text = folder.run("results").stdout;
    let expected = format!(
        "out.json: 4 results, 1 factor, 111.83 GHz-days\n\
         unsent: 1 for PrimeNet, 1 for mersenne.ca\n\
         2027-01-01  1 result, 0 factors, 2.39 GHz-days\n\
         2027-01-02  3 results, 1 factor, 109.44 GHz-days\n\
         2027-01-02  M49635893 has a factor: {FACTOR}\n"
    );
    assert!(text.ends_with(&expected), "{text}");
    let totals = &folder.run("results --json").objects()[0];
    assert_eq!((&totals["results"], &totals["factors"][0]["factor"]), (&json!(4), &json!(FACTOR)));
    assert!((totals["days"][1]["ghz_days"].as_f64().unwrap() - 109.435_040).abs() < 1e-5);
}

#[test]
fn unsent_lines_are_printed_whole_for_either_server_or_both() {
    let folder = worked_folder();
    assert_eq!(folder.run("results --unsent").stdout, folder.read(RESULTS));
    assert_eq!(exponents(&folder.run("results --unsent primenet").stdout), [11, 23]);
    let printed = folder.run("results --unsent mersenne.ca --mark-sent").stdout;
    assert_eq!((exponents(&printed), folder.read(SENT)), (vec![4294967357], printed));
    assert_eq!(exponents(&folder.run("results --unsent").stdout), [11, 23]);
}

#[test]
fn a_result_that_came_after_the_printing_is_not_marked_as_sent() {
    let folder = worked_folder();
    folder.run("results --unsent");
    let uploaded = folder.run("results --unsent primenet").stdout;
    folder.run("factor 29 1 8");
    folder.run("results --mark-sent").says("marked 2 results as sent; 2 unsent");
    assert_eq!(folder.read(SENT), uploaded);
    for _ in 0..2 {
        folder.run("results --mark-sent");
        assert_eq!(exponents(&folder.read(SENT)), [11, 23, 4294967357, 29]);
    }
    assert_eq!(folder.run("results --unsent").stdout, "");
    folder.try_run("results --dir absent").exits(2).says("cannot read absent");
}

#[test]
fn the_reminder_is_silent_while_autoprimenet_sends_querns_results() {
    let folder = worked_folder();
    let is_silent = || !folder.run("run").stderr.contains("unsent");
    assert!(is_silent());
    folder.write("prime.ini", "[PrimeNet]\nusername = quern-fan\n");
    folder.run("run").says("3 results still unsent").says("name").says("by hand");
    folder.write("prime.ini", "[PrimeNet]\nsw_version = Linux64,quern,v0.1.0\n");
    assert!(is_silent());
    folder.write("prime.ini", "");
    folder.write(SENT, folder.read(RESULTS).lines().next().unwrap());
    assert!(is_silent());

    let mut old = folder.results()[1].clone();
    old["timestamp"] = "2020-01-01 00:00:00".into();
    folder.append_locked(RESULTS, &format!("{old}\n"));
    folder.run("run").says("3 results still unsent").says("for hours");
}

#[test]
fn a_line_whose_id_has_its_result_is_not_worked_again_and_one_without_an_id_is() {
    let (with_id, without) =
        (format!("Factor={AID},6599953,30,31\n"), "Factor=N/A,6599953,30,31\n");
    let folder = Folder::with(&[(WORK, &[&with_id, without, &with_id].concat())]);
    folder.run("run").says("not working M6599953 from 2^30 again");
    assert_eq!(folder.results().len(), 2);

    // The result still counts once it is only among the sent ones. A higher level is new work.
    std::fs::rename(folder.join(RESULTS), folder.join(SENT)).unwrap();
    let (raised, other_id) = (with_id.replace(",31", ",32"), with_id.replace("F,", "0,"));
    folder.write(WORK, [&with_id.to_lowercase(), &raised, without, &other_id].concat());
    folder.run("run").says(AID);
    assert_eq!(folder.summary(), ["6599953 31-32", "6599953 30-31", "6599953 30-31"]);
    assert_eq!(folder.read(WORK), "");
}

#[test]
fn a_recovered_line_that_a_factor_had_ended_stays_ended() {
    let folder = three_stages("StopAfterFactor=2");
    for _ in 0..2 {
        folder.write(WORK, format!("Factor={AID},49635893,66,69\n"));
        folder.run("run");
        assert_eq!(
            folder.summary(),
            ["49635893 66-67", &format!("49635893 67-68 {FACTOR} partial")]
        );
        assert_eq!(folder.read(WORK), "");
    }
}
