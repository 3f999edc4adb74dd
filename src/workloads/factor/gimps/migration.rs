//! Takes over the unfinished records of version 0.1.0.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::config::GimpsConfig;
use super::recording::{self, Note};
use super::result::StageResult;
use super::work_line::parse_line;
use super::work_text::{Advance, WorkText};
use crate::session::Shown;
use crate::store::{Commit, Journal, files};
use crate::{Context, Error, Result};

/// Opens the journal beside a work file, in this version's format or the first.
pub fn open_journal(work_file: &Path, dir: &Path, config: &GimpsConfig) -> Result<Journal<Note>> {
    let path = files::sibling(work_file, ".", ".journal");
    Journal::open(dir, &path, |bytes| first_format(bytes, config))?
        .ok_or_else(|| Error::other(format_args!("another quern holds {}", path.display())))
}

fn first_format(bytes: &[u8], config: &GimpsConfig) -> Option<Vec<Commit<Note>>> {
    #[derive(Deserialize)]
    struct FirstJournal {
        entries: Vec<FirstCommit>,
    }
    #[derive(Deserialize)]
    struct FirstCommit {
        result: StageResult,
        json_line: String,
        legacy_lines: Vec<String>,
        checkpoints: Vec<PathBuf>,
        advance: Option<Advance>,
    }
    let commit = |FirstCommit { result, json_line, legacy_lines, checkpoints, advance }| {
        let json = serde_json::from_str(&json_line).ok()?;
        let shown = Some(Shown { text: result.screen_lines().join("\n"), json });
        let appends = recording::appends(result.wagstaff, json_line, legacy_lines, config);
        Some(Commit { appends, removals: checkpoints, ..Commit::new(Note { shown, advance }) })
    };
    serde_json::from_slice::<FirstJournal>(bytes).ok()?.entries.into_iter().map(commit).collect()
}

/// A range used to have a folder of its own, with a work file of one line. This completes that
/// folder's journal, writes the level that the range has reached to `level_file`, and removes it.
pub fn take_over_range(
    level_file: &Path,
    to: u32,
    dir: &Path,
    config: &GimpsConfig,
    stop: &dyn Fn() -> bool,
) -> Result<()> {
    let folder = level_file.with_extension("");
    if !folder.is_dir() {
        return Ok(());
    }
    let work_file = folder.join("worktodo.txt");
    let mut journal = open_journal(&work_file, dir, config)?;
    journal.apply(stop)?;
    if let Some((mut text, _)) = WorkText::read(&work_file)?.filter(|_| !level_file.exists()) {
        let changes = journal.commits().iter().filter_map(|it| it.note.advance.as_ref());
        text.advance(&Vec::from_iter(changes), Advance::fits, &|_| true);
        let line = text.lines(0).find_map(|line| parse_line(line).ok()?);
        let level = line.map_or(to, |(line, _)| line.from);
        files::replace(level_file, level.to_string().as_bytes())?;
    }
    drop(journal);
    fs::remove_dir_all(&folder).context(folder.display())
}
