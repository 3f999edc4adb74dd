//! Programs that write a work or add file slowly and without its lock, as a shell does.

use std::fs::{self, File};
use std::io::Write;
use std::time::{Duration, SystemTime};

use crate::common::wait_until;
use crate::folder::{Folder, RESULTS, WORK};

const WAITING: &str = "waiting for another program to finish writing";

/// Opens a file as `>>` does.
fn append_to(folder: &Folder, name: &str) -> File {
    File::options().append(true).create(true).open(folder.join(name)).unwrap()
}

#[test]
fn an_add_file_is_merged_when_its_writer_has_closed_it() {
    let folder = Folder::with(&[(WORK, "Factor=11,1,8\n")]);
    let mut writer = append_to(&folder, "worktodo.add");
    let run = folder.start("run");
    run.wait_for(WAITING);
    assert_eq!(folder.read(WORK), "");
    writer.write_all(b"Factor=66362159,30,35\n").unwrap();
    drop(writer);
    run.end().exits(0);
    assert_eq!(folder.summary(), ["11 1-8 23,89", "66362159 30-35 6901664537,9157977943"]);
    assert_eq!(folder.listing(), [RESULTS, WORK]);
}

#[test]
fn a_slow_writers_lines_are_each_worked_once_and_whole() {
    let folder = Folder::with(&[]);
    let mut writer = append_to(&folder, WORK);
    writer.write_all(b"Factor=11,1,8\nFactor=29,1,1").unwrap();
    let run = folder.start("run");
    run.wait_for(WAITING);
    writer.write_all(b"0\n").unwrap();
    wait_until("the line is worked", || folder.read(RESULTS).lines().count() == 2);
    // The finished lines are still in the file, and a new run must know them.
    drop(run);
    let run = folder.start("run");
    run.wait_for(WAITING);
    writer.write_all(b"Factor=23,1,8\n").unwrap();
    drop(writer);
    run.end().exits(0);
    assert_eq!(folder.summary(), ["11 1-8 23,89", "29 1-10 233", "23 1-8 47"]);
    assert_eq!(folder.read(WORK), "");
}

#[test]
fn a_fresh_last_line_without_its_ending_may_still_grow() {
    let folder = Folder::with(&[]);
    fs::write(folder.join(WORK), "Factor=11,1,8\nFactor=29,1,2").unwrap();
    // A time ahead of the clock keeps the file fresh for as long as a slow machine needs.
    let ahead = SystemTime::now() + Duration::from_secs(50);
    File::options().write(true).open(folder.join(WORK)).unwrap().set_modified(ahead).unwrap();
    let run = folder.start("run");
    run.wait_for(WAITING);
    append_to(&folder, WORK).write_all(b"0\n").unwrap();
    run.end().exits(0);
    assert_eq!(folder.summary(), ["11 1-8 23,89", "29 1-20 233,1103,2089"]);
}
