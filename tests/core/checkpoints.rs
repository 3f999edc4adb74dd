//! quern's own checkpoint: resuming from it, and refusing one that cannot be believed.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use quern::ErrorKind;
use quern::internals::Checkpoint;
use quern::scheduler::Job;
use quern::session::{Flow, Outcome, SearchOptions, Update};
use quern::store::{Candidate, JobKey, Progress, UnitSet};
use serde_json::json;

use crate::common::Folder;
use crate::toy::{Conduct, Toy, UNIT, session};

fn finish(toy: &Toy, folder: &Folder) -> quern::Result<Outcome> {
    session(folder, "")
        .start(Arc::new(toy.clone()), SearchOptions::default())?
        .finish(|_| Ok(Flow::Continue))
        .map(Option::unwrap)
}

fn key(toy: &Toy) -> JobKey {
    (toy as &dyn Job).key(None)
}

#[test]
fn a_stop_saves_the_audited_units_and_the_next_run_does_only_the_rest() {
    let (folder, units) = (Folder::new(), 2000);
    // Slow batches make the audit's windows short, so that one closes early in the job.
    let slow = Toy::new(units, |moment| {
        std::thread::sleep(std::time::Duration::from_millis(if moment.first_unit < 1000 {
            30
        } else {
            0
        }));
        Conduct::Right
    });
    let first = session(&folder, "");
    let stopped = first.start(Arc::new(slow), SearchOptions::default()).unwrap().finish(|update| {
        if let Update::Audited(_) = update {
            first.stop.request();
        }
        Ok(Flow::Continue)
    });
    assert_eq!(stopped.err().unwrap().kind, ErrorKind::Stopped);
    drop(first);

    let toy = Toy::new(units, |_| Conduct::Right);
    let saved =
        Checkpoint::load(&key(&toy).path(folder.path())).unwrap().unwrap().progress.done.len();
    assert!((1..units).contains(&saved));
    let outcome = finish(&toy, &folder).unwrap();
    assert_eq!(outcome.progress.hits, toy.hits());
    assert!(toy.answered.load(Ordering::Relaxed) <= (units - saved) * UNIT);
    std::fs::remove_file(folder.path().join(outcome.checkpoint.unwrap())).unwrap();
    assert!(folder.files_ending("").is_empty());
}

#[test]
fn a_periodic_save_that_fails_is_tried_again() {
    let (folder, toy) = (Folder::new(), Toy::new(300, |_| Conduct::Right));
    let (session, path) = (session(&folder, ""), key(&toy).path(folder.path()));
    let search = session.start(Arc::new(toy.clone()), SearchOptions::default()).unwrap();
    std::fs::create_dir_all(path.join("in the way")).unwrap();
    let (mut asked, mut saved) = (0, 0);
    let outcome = search.finish(|update| {
        if let Update::Saved(_) = update {
            saved += 1;
            return Ok(Flow::Continue);
        }
        asked += 1;
        if asked == 2 {
            std::fs::remove_dir_all(&path).unwrap();
        }
        Ok(Flow::Save)
    });
    assert_eq!(outcome.unwrap().unwrap().progress.hits, toy.hits());
    assert!(saved > 0 && saved == asked - 1, "{saved} of {asked}");
}

#[test]
fn a_damaged_checkpoint_or_one_with_a_false_hit_means_a_fresh_start() {
    let toy = Toy::new(40, |_| Conduct::Right);
    let claim = |hits: &[Candidate]| {
        let progress = Progress {
            done: (0..40).into(),
            hits: hits.iter().copied().collect(),
            ..Progress::default()
        };
        Checkpoint { job: key(&toy), progress, is_assigned: false }.to_text()
    };
    let false_hit = claim(&[Candidate { unit: 3, index: 12 }]);
    for (text, is_believed) in
        [(claim(&[]), true), (claim(&[]).replace("40]", "39]"), false), (false_hit, false)]
    {
        let folder = Folder::new();
        std::fs::write(key(&toy).path(folder.path()), text).unwrap();
        let hits = finish(&toy, &folder).unwrap().progress.hits;
        assert_eq!(hits, if is_believed { [].into() } else { toy.hits() });
    }
}

#[test]
fn a_checkpoint_from_a_later_quern_is_refused_and_kept() {
    let (folder, toy) = (Folder::new(), Toy::new(40, |_| Conduct::Right));
    let (path, line) = (key(&toy).path(folder.path()), r#"{"format":2,"anything":[]}"#);
    let text = format!("{line}\n{:08x}\n", crc32fast::hash(line.as_bytes()));
    std::fs::write(&path, &text).unwrap();
    assert!(finish(&toy, &folder).err().unwrap().to_string().contains("a later quern"));
    assert_eq!(std::fs::read_to_string(path).unwrap(), text);
}

#[test]
fn one_job_runs_once_in_a_folder() {
    let (folder, toy) = (Folder::new(), Toy::new(40, |_| Conduct::Right));
    let first = session(&folder, "");
    let _running = first.start(Arc::new(toy.clone()), SearchOptions::default()).unwrap();
    assert!(finish(&toy, &folder).err().unwrap().to_string().contains("already working"));
}

/// Users' files have this form and name, so every later release must read them.
#[test]
fn format_1_stays_readable() {
    let line = r#"{"format":1,"job":{"workload":"factor","inputs":{"exponent":66362159,"wagstaff":false,"from":30,"to":58,"k":null},"shard":null},"progress":{"done":[[0,959]],"hits":[[11,0]],"kernels":["hybrid79"],"milliseconds":1234}}"#;
    let folder = Folder::new();
    folder.write(
        "factor-5ea69da2df637612.checkpoint",
        format!("{line}\n{:08x}\n", crc32fast::hash(line.as_bytes())),
    );
    let result = &folder
        .run("factor 66362159 30 58 --device cpu --json")
        .exits(0)
        .says("resuming")
        .objects()[0];
    assert_eq!(
        (&result["factors"], &result["program"]["kernel"]),
        (&json!(["6901664537"]), &json!("cpu87+hybrid79"))
    );
}

fn checkpoint() -> impl Strategy<Value = Checkpoint> {
    let runs = prop::collection::vec(any::<[u64; 2]>(), 0..5);
    (runs.clone(), runs, ".*", any::<u64>()).prop_map(|(done, hits, text, milliseconds)| {
        Checkpoint {
            is_assigned: milliseconds % 2 == 0,
            job: JobKey { workload: "toy".into(), inputs: json!({ "text": text }), shard: None },
            progress: Progress {
                done: UnitSet::from(done),
                hits: hits.into_iter().map(Candidate::from).collect(),
                kernels: [text].into(),
                milliseconds,
                ..Progress::default()
            },
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_checkpoint_reads_back_whole_or_not_at_all(checkpoint in checkpoint(), at: prop::sample::Index, flip in 1..=255u8) {
        let text = checkpoint.to_text();
        for saved in [text.clone(), text.replace('\n', "\r\n")] {
            prop_assert_eq!(Checkpoint::parse(&saved).unwrap(), Some(checkpoint.clone()));
        }
        let (mut flipped, at) = (text.clone().into_bytes(), at.index(text.len() - 1));
        flipped[at] ^= flip;
        for damaged in [&flipped, &text.as_bytes()[..at]] {
            prop_assert_eq!(Checkpoint::parse(&String::from_utf8_lossy(damaged)).unwrap(), None);
        }
    }
}
