//! Work files that are not plain files of the user who runs quern.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown, symlink};

use crate::common::system::Signal;
use crate::common::wait_until;
use crate::folder::{Folder, LONG, RESULTS, WORK};

const WORK_TEXT: &str = "Factor=11,1,8\nPRP=1\n";

#[test]
fn a_link_stays_one_and_its_targets_lock_counts() {
    let folder = Folder::with(&[("pool/lines.txt", WORK_TEXT), ("pool/lines.txt.lck", "")]);
    symlink("pool/lines.txt", folder.join(WORK)).unwrap();
    let run = folder.start("run");
    run.wait_for("lines.txt.lck");
    assert!(!folder.has(RESULTS));
    fs::remove_file(folder.join("pool/lines.txt.lck")).unwrap();
    run.end().exits(0);
    assert!(folder.join(WORK).is_symlink());
    assert_eq!(folder.read("pool/lines.txt"), "PRP=1\n");
}

#[test]
#[cfg(target_os = "linux")]
fn a_work_file_may_be_a_bind_mount() {
    let folder = Folder::with(&[
        ("outside.txt", WORK_TEXT),
        (WORK, ""),
        ("worktodo.add", "Factor=23,1,8\n"),
    ]);
    let in_namespace = |script: &str| {
        let mut unshare = folder.program("unshare");
        let script = format!("mount --bind outside.txt {WORK} && {script}");
        unshare.args(["-rm", "sh", "-c", &script, env!("CARGO_BIN_EXE_quern")]);
        unshare
    };
    if !in_namespace("true").output().is_ok_and(|it| it.status.success()) {
        return eprintln!("skipped: this user cannot make a mount");
    }
    crate::common::Ran::of(&mut in_namespace("\"$0\" run --device cpu")).exits(0);
    assert_eq!(folder.summary(), ["11 1-8 23,89", "23 1-8 47"]);
    assert_eq!(folder.read("outside.txt"), "PRP=1\n");
}

#[test]
fn a_run_as_root_leaves_every_file_to_the_folders_owner() {
    const OWNER: u32 = 12345;
    let folder = Folder::with(&[(WORK, &format!("{WORK_TEXT}{LONG}"))]);
    if [folder.path(), &folder.join(WORK)].iter().any(|it| chown(it, Some(OWNER), None).is_err()) {
        return eprintln!("skipped: this user is not root");
    }
    let run = folder.start("run");
    wait_until("the first line has gone", || folder.read(WORK).starts_with("PRP"));
    run.stop(Signal::Terminate).exits(130);
    assert!(folder.has(RESULTS));
    for file in folder.files_ending("") {
        assert_eq!(file.metadata().unwrap().uid(), OWNER, "{}", file.display());
    }
}
