//! Values that mean what their user meant, or else get a message.

use crate::common::{Folder, Ran};
use crate::{job, run};

#[test]
fn a_capital_m_is_neither_a_minute_nor_a_month() {
    let folder = Folder::new();
    for flags in ["--time 1M", "--checkpoint-interval 1h5M", "--hang-deadline 2M"] {
        folder.run(&format!("vanity account --prefix a {flags}")).exits(2).says("m or months");
    }
    run(&folder, "launch-limit = '1M'", "").exits(2).says("b.toml:1: ").says("m or months");
    folder.run("factor 11 1 8 --checkpoint-interval 1H").exits(0);
}

#[test]
#[cfg(unix)]
fn a_tilde_is_the_home_folder() {
    let folder = Folder::new();
    folder.write("b.toml", format!("dir = '~/run'\n{}", job(11, 8)));
    let run = |words| Ran::of(folder.command(words).env("HOME", folder.join("home")));
    run("run b.toml --device cpu").exits(0);
    run("factor 23 1 8 --dir=~/run").exits(0);
    assert_eq!(crate::exponents(&folder, "home/run/results.json.txt"), [11, 23]);
    assert!(!folder.join("~").exists());

    folder.write("~/run/results.json.txt", "");
    run("run b.toml --device cpu").exits(2).says("b.toml:1: `dir`: ").says("./~/run");
}

#[test]
#[cfg(target_os = "linux")]
fn a_folder_keeps_a_name_that_is_no_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let (folder, name) = (Folder::new(), std::ffi::OsStr::from_bytes(b"J\xFCrgen"));
    folder.write("b.toml", job(11, 8));
    Ran::of(folder.command("run b.toml --device cpu --dir").arg(name)).exits(0);
    assert!(folder.path().join(name).join("results.json.txt").exists());
    assert_eq!(folder.files_ending("").len(), 2);
}

#[test]
fn an_empty_cache_variable_counts_as_unset() {
    let folder = Folder::new();
    folder.write("b.toml", job(11, 8));
    for words in ["factor 11 1 8", "run b.toml", "mfaktc -h"] {
        Ran::of(folder.command(words).env("QUERN_CACHE_DIR", "")).exits(0);
    }
}
