//! `quern mfaktc` and `quern mfakto`.

use crate::common::Ran;
use crate::common::system::Signal;
use crate::folder::{Folder, LONG, RESULTS, WORK};

#[test]
fn a_link_works_the_folder_in_the_peers_words() {
    for (peer, name) in [
        ("mfaktc", "mfaktc-win-64.exe"),
        ("mfakto", &format!("mfakto{}", std::env::consts::EXE_SUFFIX)),
        ("mfakto", "MFAKTO.EXE"),
    ] {
        let inis = [("mfaktc.ini", "V5UserID=mfaktc-fan"), ("mfakto.ini", "V5UserID=mfakto-fan")];
        let folder = Folder::with(&inis);
        folder.write(WORK, "Factor=6599953,1,30\nFactor=6599953,30,31");
        #[cfg(unix)]
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_quern"), folder.join(name)).unwrap();
        #[cfg(windows)]
        std::fs::copy(env!("CARGO_BIN_EXE_quern"), folder.join(name)).unwrap();
        let mut link = folder.program(folder.join(name));
        let ended = Ran::of(link.args(["-v", "0", "-d", "c"]));
        let expected = "M6599953 has a factor: 39599719\nfound 1 factor for M6599953 from 2^ 1 to 2^30\n\
            no factor for M6599953 from 2^30 to 2^31\n";
        assert_eq!(ended.exits(0).stdout, expected);
        let result = &folder.results()[0];
        assert_eq!(
            (&result["program"]["name"], &result["user"]),
            (&"quern".into(), &format!("{peer}-fan").into())
        );
    }
}

#[test]
fn one_range_follows_the_ini_file_and_leaves_the_work_file() {
    let folder = Folder::with(&[
        (WORK, LONG),
        ("worktodo.add", LONG),
        ("my.ini", "StopAfterFactor=2\nWorkFile=x"),
    ]);
    folder.run("mfakto -d c -i my.ini -tf 1776953 1 36");
    assert_eq!(folder.summary(), ["1776953 1-36 42646873,65718829753 partial"]);
    assert_eq!(folder.listing(), ["my.ini", RESULTS, "worktodo.add", WORK]);
    assert_eq!(folder.read(WORK), LONG);
}

#[test]
fn exit_statuses_are_the_peers() {
    let folder = Folder::with(&[]);
    for (arguments, mfaktc, mfakto) in [
        ("", 0, 0),
        ("-h", 0, 0),
        ("--no-such-flag", 0, 1),
        ("-tf 11 1", 1, 1),
        ("-tf 15 1 8", 1, 1),
        ("-tf 11 -1 8", 1, 1),
        ("-d x", 1, 1),
        ("-d 99", 1, 2),
    ] {
        folder.try_run(&format!("mfaktc {arguments}")).exits(mfaktc);
        folder.try_run(&format!("mfakto {arguments}")).exits(mfakto);
    }
    folder.write(WORK, "Factor=11,1,8");
    std::fs::create_dir(folder.join(RESULTS)).unwrap();
    folder.try_run("mfakto -d c").exits(5);
}

#[test]
fn a_signal_is_a_normal_end() {
    let folder = Folder::with(&[(WORK, LONG)]);
    let run = folder.start("mfaktc -d c");
    run.wait_for("M140000041");
    run.stop(Signal::Interrupt).exits(0);
    assert_eq!(folder.read(WORK), LONG);
}
