//! Nothing that a barred kernel did on its device stands, though it had passed the audit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use quern::internals::Checkpoint;
use quern::scheduler::Job;
use quern::session::{Flow, Outcome, SearchOptions, Session, Update};
use quern::store::Progress;
use quern::{ErrorKind, Result};

use crate::common::Folder;
use crate::toy::{Conduct, Toy, session};

/// A job on which the first kernel misses every hit, which passes the audit.
fn quietly_wrong(units: u64) -> Toy {
    Toy::new(units, |moment| match moment.variant {
        "host" => Conduct::MissHits,
        _ => Conduct::Right,
    })
}

/// A job on which the first kernel is caught at once.
fn plainly_wrong(units: u64) -> Toy {
    Toy::new(units, |moment| match moment.variant {
        "host" => Conduct::Skip(2),
        _ => Conduct::Right,
    })
}

fn search(session: &Session, toy: &Toy, options: SearchOptions) -> Result<Outcome> {
    session
        .start(Arc::new(toy.clone()), options)?
        .finish(|_| Ok(Flow::Continue))
        .map(Option::unwrap)
}

fn finish(session: &Session, toy: &Toy) -> Result<Progress> {
    search(session, toy, SearchOptions::default()).map(|outcome| outcome.progress)
}

/// Leaves the checkpoint of a job that the first kernel has done half of, and missed the hits in.
fn leave_half_done(folder: &Folder, units: u64) -> Progress {
    let toy = quietly_wrong(units);
    let mut progress = finish(&session(&Folder::new(), ""), &toy).unwrap();
    progress.done.subtract(&(units / 2..units).into());
    let job = (&toy as &dyn Job).key(None);
    let path = job.path(folder.path());
    Checkpoint { job, progress: progress.clone(), is_assigned: false }.save(&path).unwrap();
    progress
}

/// Returns the jobs that the session has found new hits in, by their number of units.
fn recheck(session: &Session) -> Result<Vec<u64>> {
    let mut recorded = Vec::new();
    let remake = |units: &serde_json::Value| {
        Ok(Arc::new(quietly_wrong(units.as_u64().unwrap())) as Arc<dyn Job>)
    };
    session.recheck("toy", remake, |outcome| {
        assert_eq!(outcome.progress.hits, outcome.job.expect::<Toy>().hits());
        recorded.push(outcome.job.units());
        Ok(())
    })?;
    Ok(recorded)
}

#[test]
fn its_earlier_windows_of_the_job_are_done_again() {
    static HAS_PASSED: AtomicBool = AtomicBool::new(false);
    let toy = Toy::new(600, |moment| match moment.variant {
        "host" if HAS_PASSED.load(Ordering::Relaxed) => Conduct::Skip(2),
        "host" => {
            // Slow batches make the windows short, so that one closes early in the job.
            std::thread::sleep(std::time::Duration::from_millis(30));
            Conduct::MissHits
        }
        _ => Conduct::Right,
    });
    let folder = Folder::new();
    let session = session(&folder, "");
    let search = session.start(Arc::new(toy.clone()), SearchOptions::default()).unwrap();
    let outcome = search.finish(|update| {
        HAS_PASSED.fetch_or(matches!(update, Update::Audited(_)), Ordering::Relaxed);
        Ok(Flow::Continue)
    });
    let progress = outcome.unwrap().unwrap().progress;
    assert_eq!((progress.hits, progress.kernels), (toy.hits(), ["spare".into()].into()));
    assert_eq!(progress.barred.len(), 1);
}

#[test]
fn its_work_in_an_earlier_run_of_the_job_is_done_again() {
    let (folder, toy) = (Folder::new(), plainly_wrong(100));
    leave_half_done(&folder, 100);
    assert_eq!(finish(&session(&folder, ""), &toy).unwrap().hits, toy.hits());
}

#[test]
fn a_job_that_is_not_running_loses_its_work_even_where_a_copy_vouches_for_it() {
    let (folder, toy) = (Folder::new(), quietly_wrong(100));
    let known = Progress { done: leave_half_done(&folder, 100).done, ..Progress::default() };
    let failed = finish(&session(&folder, "--kernel host"), &plainly_wrong(50));
    assert_eq!(failed.unwrap_err().kind, ErrorKind::WrongAnswer);
    let refusal = finish(&session(&folder, "--kernel host"), &toy).unwrap_err();
    assert!(refusal.to_string().contains("barred from this job"), "{refusal}");
    let options = SearchOptions { known, ..SearchOptions::default() };
    assert_eq!(search(&session(&folder, ""), &toy, options).unwrap().progress.hits, toy.hits());
}

#[test]
fn finished_jobs_that_share_the_failed_count_are_done_again_in_this_run_or_the_next() {
    for flags in ["", "--kernel host"] {
        let folder = Folder::new();
        let first = session(&folder, flags);
        assert!(finish(&first, &quietly_wrong(100)).unwrap().hits.is_empty());
        finish(&first, &Toy::new(60, |_| Conduct::Right)).unwrap();
        assert_eq!(recheck(&first), Ok(vec![]));
        let is_stuck = finish(&first, &plainly_wrong(50)).is_err();
        assert_eq!(is_stuck, !flags.is_empty());
        assert_eq!(folder.files_ending(".recheck").len(), 2);
        let next = if is_stuck { session(&folder, "") } else { first };
        assert_eq!(recheck(&next), Ok(vec![100]));
        assert!(folder.files_ending(".recheck").is_empty());
    }
}

#[test]
fn a_finished_shard_in_the_same_folder_is_done_again() {
    let (folder, toy) = (Folder::new(), quietly_wrong(100));
    let mut hits = finish(&session(&folder, "--shard 0/2"), &toy).unwrap().hits;
    hits.extend(finish(&session(&folder, "--shard 1/2"), &plainly_wrong(100)).unwrap().hits);
    assert_ne!(hits, toy.hits());
    hits.extend(finish(&session(&folder, "--shard 0/2"), &toy).unwrap().hits);
    assert_eq!(hits, toy.hits());
}
