//! A batch that is killed over and over while another process feeds its work file.

use std::sync::mpsc;
use std::time::Instant;

use crate::common::system::{KILLED, Signal};
use crate::folder::{Folder, WORK};
use crate::oracle::{self, LEVEL};

/// Under wine a start takes ten times as long.
const KILLS: usize = if cfg!(windows) { 50 } else { 200 };
const SEED: u64 = 4620;
/// Assignments added before each start: more than an average run gets through.
const LINES_PER_KILL: usize = 6;

#[test]
fn repeated_kills_lose_nothing_and_double_nothing() {
    let exponents: Vec<_> = oracle::exponents().take(40 + KILLS * LINES_PER_KILL).collect();
    let (own_jobs, added) = exponents.split_at(40);
    let job = |p| format!("[[job]]\nexponent = {p}\nfrom = 1\nto = {LEVEL}\n");
    let jobs: String = own_jobs.iter().map(job).collect();
    let batch =
        format!("workload = 'factor'\n{jobs}[[job]]\nworktodo = '{WORK}'\nlegacy-results = true\n");
    let folder = &Folder::with(&[("batch.toml", &batch), (WORK, "")]);

    // Kills must fall all through a run, however fast this machine is.
    let trial = Folder::with(&[(
        WORK,
        &added[..LINES_PER_KILL].iter().map(|&p| oracle::line(p)).collect::<String>(),
    )]);
    let start = Instant::now();
    trial.run("run");
    let mut span = start.elapsed();

    let foreign = |round: usize| format!("PRP=1,2,{round},-1\n");
    let mut random = fastrand::Rng::with_seed(SEED);
    let (mut kills, mut kills_with_work_done) = (0, 0);
    let (ask, asked) = mpsc::channel();
    std::thread::scope(|scope| {
        let feeder = scope.spawn(move || {
            for (lines, round) in added.chunks(LINES_PER_KILL).zip(asked) {
                let text: String = lines.iter().map(|&p| oracle::line(p)).collect();
                folder.append_locked([WORK, "worktodo.add"][round % 2], &(text + &foreign(round)));
            }
        });
        while kills < KILLS || !feeder.is_finished() {
            let before = folder.read(crate::folder::RESULTS).len();
            let run = folder.start("run batch.toml --wait-for-work");
            let _ = ask.send(kills);
            std::thread::sleep(span.mul_f64(random.f64()));
            let ended = run.stop(Signal::Kill);
            assert_eq!(ended.status, KILLED, "seed {SEED}, kill {kills}: {}", ended.stderr);
            // About half the runs should get as far as a result.
            let got_further = folder.read(crate::folder::RESULTS).len() > before;
            let change = if got_further { -10.0 } else { 10.0 } / KILLS as f64;
            span = span.mul_f64(1.0 + change).min(start.elapsed() / 4);
            kills += 1;
            kills_with_work_done += usize::from(got_further);
        }
    });
    folder.run("run batch.toml");

    assert!(kills_with_work_done > KILLS / 5, "only {kills_with_work_done} runs did any work");
    let mut findings = folder.findings();
    for (exponent, expected) in oracle::findings(&exponents) {
        assert_eq!(findings.remove(&exponent), Some(expected), "seed {SEED}, M{exponent}");
    }
    assert!(findings.is_empty(), "{findings:?}");
    let closing_lines = folder.read("results.txt").matches(" from 2^").count();
    assert_eq!(closing_lines, added.len());
    let mut left: Vec<_> = folder.read(WORK).split_inclusive('\n').map(String::from).collect();
    let mut expected: Vec<_> = (0..KILLS).map(foreign).collect();
    left.sort();
    expected.sort();
    assert_eq!(left, expected);
    assert_eq!(
        folder.listing(),
        ["batch.done", "batch.toml", "results.json.txt", "results.txt", WORK]
    );
}
