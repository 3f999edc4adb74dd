//! The progress and speed that AutoPrimeNet reads from the folder.

use crate::common::system::Signal;
use crate::common::wait_until;
use crate::folder::{Folder, LONG, RESULTS, WORK, sealed};
use crate::oracle;

/// What AutoPrimeNet makes of a line's checkpoint.
#[derive(Debug, PartialEq)]
pub struct Seen {
    pub levels: (u32, u32),
    pub share: f64,
    /// The time of the whole line, from which it takes the speed.
    pub milliseconds: f64,
    /// Whether a peer would resume from the file.
    pub is_checkpoint: bool,
}

/// Reads the file of the work file's first line as AutoPrimeNet does with `--mfakto` or `--mfaktc`.
pub fn seen(folder: &Folder, is_mfakto: bool) -> Option<Seen> {
    let work = folder.read(WORK);
    let [to, from, p, ..] = Vec::from_iter(work.lines().next()?.rsplit([',', '=']))[..] else {
        return None;
    };
    let own = format!("M{p}_{from}-{to}_4620.ckp");
    let text = folder.read(&if is_mfakto || !folder.has(&own) { format!("M{p}.ckp") } else { own });
    let (stage, progress) = text.split_once(": ")?;
    let (from, to) = match Vec::from_iter(stage.split(' '))[..] {
        [number, from, to, "4620", "mfakto", _] if is_mfakto && number == p => (from, to),
        [number, from, to, "4620", _] if !is_mfakto && number == format!("M{p}") => (from, to),
        _ => return None,
    };
    let [class, _, _, time, checksum] = Vec::from_iter(progress.split(' '))[..] else {
        return None;
    };
    assert!(checksum.len() == 8 && checksum.bytes().all(|it| b"0123456789ABCDEF".contains(&it)));
    let p: u64 = p.parse().ok()?;
    let is_live = |class: &u64| {
        let q = 2 * class * p + 1;
        [1, 7].contains(&(q % 8)) && [3, 5, 7, 11].iter().all(|&prime| !q.is_multiple_of(prime))
    };
    let share = (0..=class.parse().ok()?).filter(is_live).count() as f64 / 960.0;
    Some(Seen {
        levels: (from.parse().ok()?, to.parse().ok()?),
        share,
        milliseconds: time.parse::<u64>().ok().filter(|&time| time > 0)? as f64 / share,
        is_checkpoint: text == sealed(text.rsplit_once(' ')?.0),
    })
}

/// Runs until both modes have a speed, and returns what they see after a stop.
pub fn seen_after(folder: &Folder, arguments: &str) -> [Seen; 2] {
    let run = folder.start(arguments);
    let is_report = |seen: Seen| !seen.is_checkpoint;
    wait_until("there is a speed", || seen(folder, true).is_some_and(is_report));
    run.stop(Signal::Terminate).exits(130);
    [false, true].map(|is_mfakto| seen(folder, is_mfakto).unwrap())
}

#[test]
fn a_line_of_several_stages_shows_its_whole_progress_in_either_mode() {
    // Half of the first of three levels is one part in 14.
    let half = sealed("140000041 74 75 4620 mfakto 0.16.0: 2310 0 0 10");
    let folder = Folder::with(&[(WORK, "Factor=140000041,74,77\n"), ("M140000041.ckp", &half)]);
    let [mfaktc, mfakto] = seen_after(&folder, "run --layout linear --checkpoint-interval 1h");
    assert_eq!(mfaktc, mfakto);
    assert_eq!((mfaktc.levels, mfaktc.is_checkpoint), ((74, 77), false));
    assert!((mfaktc.share * 14.0 - 1.0).abs() < 0.02, "{mfaktc:?}");
    // Both peers can still take the stage back.
    assert_eq!(folder.read("M140000041.ckp.bu"), half);
    assert!(folder.read("M140000041_74-75_4620.ckp").contains(" 0.24: "));
}

#[test]
fn there_is_a_speed_before_any_class_is_finished_even_without_checkpoints() {
    for ini in ["CheckpointDelay=3600", "Checkpoints=0"] {
        let folder = Folder::with(&[(WORK, LONG), ("mfaktc.ini", ini), ("prime.ini", "")]);
        for seen in seen_after(&folder, "run") {
            assert!(seen.share < 0.002 && !seen.is_checkpoint, "{seen:?}");
        }
        // Nor does quern resume from a report, or leave one behind when its line has gone.
        let run = folder.start("run");
        run.wait_for("starting M140000041");
        assert!(!run.stop(Signal::Terminate).stderr.contains(".ckp"));
        folder.write(WORK, "");
        folder.run("run");
        assert!(folder.files_ending(".ckp").is_empty());
    }
}

#[test]
fn the_first_line_has_a_speed_however_short_the_lines_are() {
    let mut lines = oracle::exponents().map(oracle::line);
    let folder = Folder::with(&[(WORK, &String::from_iter(lines.by_ref().take(3)))]);
    folder.write("prime.ini", "");
    let run = folder.start("run --wait-for-work");
    run.wait_for("waiting for work");
    // As in AutoPrimeNet's cycles: top the queue up, and later read its first line.
    let mut sightings = 0;
    wait_until("three lines are seen in their turn", || {
        let added = String::from_iter(lines.by_ref().take(100));
        folder.append_locked(WORK, &added);
        wait_until("some are worked", || folder.read(WORK) != added);
        folder.locked(WORK, || {
            if !folder.read(WORK).is_empty() {
                assert!(seen(&folder, false).is_some() && seen(&folder, true).is_some());
                sightings += 1;
            }
        });
        wait_until("all are worked", || folder.read(WORK).is_empty());
        sightings == 3
    });
    run.stop(Signal::Terminate).exits(130);
    assert_eq!(folder.listing(), ["prime.ini", RESULTS, WORK]);
}
