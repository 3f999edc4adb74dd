//! Stages, signals, and checkpoints to and from the peers.

use crate::common::system::Signal;
use crate::common::wait_until;
use crate::folder::{Folder, LONG, RESULTS, WORK, sealed, with_ever_longer_stages};

pub const FACTOR: &str = "280164061095680036711";

/// A line of three stages, each of which a peer has left with its last class finished. The
/// second holds a factor.
pub fn three_stages(ini: &str) -> Folder {
    let folder = Folder::with(&[(WORK, "Factor=49635893,66,69 // mine\r\n"), ("mfaktc.ini", ini)]);
    for (from, to, factors) in
        [(66, 67, "0 0".into()), (67, 68, format!("1 {FACTOR}")), (68, 69, "0 0".into())]
    {
        let line = sealed(&format!("M49635893 {from} {to} 4620 0.24: 4612 {factors} 5"));
        folder.write(&format!("M49635893_{from}-{to}_4620.ckp"), line);
    }
    folder
}

#[test]
fn a_factor_ends_its_line_as_the_ini_file_says() {
    for (stop, rest) in [(0, vec!["", "49635893 68-69"]), (1, vec![""]), (2, vec![" partial"])] {
        let folder = three_stages(&format!("StopAfterFactor={stop}"));
        folder.run("run");
        let second = format!("49635893 67-68 {FACTOR}{}", rest[0]);
        assert_eq!(folder.summary(), [&["49635893 66-67", &second], &rest[1..]].concat());
        assert_eq!(folder.read(WORK), "");
        assert!(!folder.has("M49635893_67-68_4620.ckp"));
    }
}

#[test]
fn a_finished_stage_moves_its_line_on() {
    let folder = three_stages("StopAfterFactor=0");
    std::fs::remove_file(folder.join("M49635893_68-69_4620.ckp")).unwrap();
    let run = folder.start("run");
    wait_until("the line moves on", || folder.read(WORK) == "Factor=49635893,68,69 // mine\r\n");
    run.stop(Signal::Interrupt).exits(130);
    assert_eq!(folder.results().len(), 2);
}

#[test]
fn one_range_in_stages_resumes_at_its_unfinished_stage() {
    let folder = three_stages("");
    let last = "M49635893_68-69_4620.ckp";
    std::fs::rename(folder.join(last), folder.join("later")).unwrap();
    let run = folder.start("factor 49635893 66 69 --stages");
    wait_until("two stages end", || folder.read(RESULTS).lines().count() == 2);
    run.stop(Signal::Terminate).exits(130);
    std::fs::rename(folder.join("later"), folder.join(last)).unwrap();
    folder.run("factor 49635893 66 69 --stages");
    assert_eq!(
        folder.summary(),
        ["49635893 66-67", &format!("49635893 67-68 {FACTOR}"), "49635893 68-69"]
    );
    assert_eq!(folder.listing(), ["mfaktc.ini", RESULTS, WORK]);
}

/// M60003037 has 2880145777 in class 24 and 3240163999 in class 27. A checkpoint that is
/// followed hides the first, if it claims that class without its factor.
fn after_checkpoint(name: &str, line: &str, ini: &str) -> (String, String) {
    let folder =
        Folder::with(&[(WORK, "Factor=60003037,31,32"), (name, line), ("mfakto.ini", ini)]);
    let ended = folder.run("run");
    (folder.summary().concat().replace("60003037 31-32 ", ""), ended.stderr)
}

#[test]
fn the_peers_checkpoints_are_resumed_from_the_next_class() {
    for (name, line) in [
        ("M60003037_31-32_4620.ckp", "M60003037 31 32 4620 0.24: 24 0 0 10"),
        ("M60003037_31-32_420.ckp", "M60003037 31 32 420 0.24: 26 0 0 10"),
        ("M60003037.ckp", "60003037 31 32 4620 mfakto 0.16.0: 24 0 0 10"),
        ("M60003037.ckp.bu", "60003037 31 32 4620 mfakto 0.16.0: 24 0 0 10"),
    ] {
        assert_eq!(after_checkpoint(name, &sealed(line), "").0, "3240163999", "{name}");
    }
    let with_factor = sealed("M60003037 31 32 4620 0.24: 24 1 2880145777 10");
    assert_eq!(after_checkpoint("M60003037.ckp", &with_factor, "").0, "2880145777,3240163999");
}

#[test]
fn a_doubtful_checkpoint_is_not_believed() {
    let name = "M60003037_31-32_4620.ckp";
    for (line, ini, warning) in [
        ("M60003037 31 32 4620 0.24: 4000 1 12345 10 00000000".into(), "", "checksum is wrong"),
        (sealed("M60003037 31 32 4620 0.24: 4000 1 12345 10"), "", "12345 is no factor"),
        (sealed("M60003037 31 32 4620 0.24: 4000 2 2880145777 10"), "", "not a checkpoint"),
        (sealed("M60003037 30 32 4620 0.24: 4000 0 0 10"), "", ""),
        (sealed("W60003037 31 32 4620 0.24: 4000 0 0 10"), "", ""),
        (sealed("M60003037 31 32 4620 0.24: 4000 0 0 10"), "Checkpoints=0", ""),
    ] {
        let (factors, stderr) = after_checkpoint(name, &line, ini);
        assert_eq!(factors, "2880145777,3240163999", "{line}");
        assert!(stderr.contains(warning), "{stderr}");
    }
}

#[test]
fn a_stopped_stage_resumes_from_either_checkpoint() {
    with_ever_longer_stages(57, |to| {
        let (ckp, work) =
            (format!("M66362159_56-{to}_4620.ckp"), format!("Factor=66362159,56,{to}"));
        let folder = Folder::with(&[(WORK, &work), ("mfakto.ini", "Checkpoints=2")]);
        let run = folder.start("run --duty 10");
        wait_until("classes are saved", || {
            folder.read(&ckp).contains("0.24") || folder.has(RESULTS)
        });
        let stopped = run.stop(Signal::Hangup);
        (!folder.has(RESULTS)).then(|| stopped.exits(130))?;
        let line = folder.read(&ckp);
        assert!(line.starts_with(&format!("M66362159 56 {to} 4620 0.24: ")), "{line}");
        assert_eq!(line, sealed(line.rsplit_once(' ').unwrap().0));

        let with_export = Folder::with(&[(WORK, &folder.read(WORK)), (&ckp, &line)]);
        with_export.start("run").wait_for("resuming");
        std::fs::remove_file(folder.join(&ckp)).unwrap();
        folder.run("run").says("resuming");
        assert_eq!(folder.summary(), [format!("66362159 56-{to} 124246422648815633")]);
        assert_eq!(folder.listing(), ["mfakto.ini", RESULTS, WORK]);
        Some(())
    });
}

#[test]
fn every_signal_stops_within_a_long_class() {
    let devices = crate::common::device_kinds().into_iter();
    for (device, signal) in devices.flat_map(|it| {
        [Signal::Interrupt, Signal::Terminate, Signal::Hangup].map(|signal| (it, signal))
    }) {
        let folder = Folder::with(&[(WORK, LONG)]);
        let run = folder.start(&format!("run --device {device}"));
        run.wait_for("M140000041");
        run.stop(signal).exits(130);
        assert_eq!(folder.read(WORK), LONG);
        assert!(!folder.has("worktodo.txt.lck") && !folder.has(RESULTS));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_interrupt_that_arrives_twice_is_still_an_orderly_stop() {
    let folder = Folder::with(&[]);
    let run = folder.start("run --wait-for-work");
    run.wait_for("waiting for work");
    // One for the process and one for its first thread do not merge, and both wait for SIGCONT.
    // SAFETY: the calls take no pointer, and the child is not reaped, so the id is still its.
    unsafe {
        libc::kill(run.id(), libc::SIGSTOP);
        let state = || std::fs::read_to_string(format!("/proc/{}/stat", run.id())).unwrap();
        wait_until("it is suspended", || state().contains(") T "));
        libc::kill(run.id(), libc::SIGINT);
        libc::syscall(libc::SYS_tgkill, run.id(), run.id(), libc::SIGINT);
        libc::kill(run.id(), libc::SIGCONT);
    }
    run.end().exits(130).says("stopped by a signal");
}

#[test]
#[cfg(unix)]
fn under_nohup_a_hangup_is_ignored() {
    let folder = Folder::with(&[]);
    let mut command = folder.program("nohup");
    command.arg(env!("CARGO_BIN_EXE_quern")).args(["run", "--wait-for-work", "--device=cpu"]);
    let run = crate::folder::Running::start(command);
    run.wait_for("waiting for work");
    run.signal(Signal::Hangup);
    folder.append_locked(WORK, "Factor=11,1,8\n");
    wait_until("the new line is worked", || folder.has(RESULTS));
    run.stop(Signal::Terminate).exits(130);
}
