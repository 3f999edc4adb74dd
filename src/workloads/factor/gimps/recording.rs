//! What a result does to the folder's files, as a commit for the journal.

use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::config::GimpsConfig;
use super::result::StageResult;
use super::work_text::Advance;
use crate::session::Shown;
use crate::store::{Append, Commit};

/// The members that make two lines the same result, as when shards are merged twice.
const IDENTITY: &[&str] =
    &["/exponent", "/bitlo", "/bithi", "/rangecomplete", "/factors", "/aid", "/program/name"];

/// What is left to do once a commit's files are written.
#[derive(Default, Serialize, Deserialize)]
pub struct Note {
    /// The result to show, if the commit has one.
    pub shown: Option<Shown>,
    /// The change to the work file, if there is one.
    pub advance: Option<Advance>,
}

/// The commit that appends a result to its files, and shows it as `text`. `previous` is the time
/// of the result before it.
pub fn commit(
    result: &StageResult,
    text: String,
    previous: Option<SystemTime>,
    config: &GimpsConfig,
) -> Commit<Note> {
    let json = result.json();
    let legacy_lines = result.legacy_lines(config.timestamps, previous);
    let appends = appends(result.wagstaff, json.to_string(), legacy_lines, config);
    Commit { appends, ..Commit::new(Note { shown: Some(Shown { text, json }), advance: None }) }
}

/// A result's lines, each with its file.
pub fn appends(
    wagstaff: bool,
    json_line: String,
    legacy_lines: Vec<String>,
    config: &GimpsConfig,
) -> Vec<Append> {
    let append = |file: &Path, lines, identity| Append {
        file: file.into(),
        lines,
        is_shared: true,
        identity,
    };
    let legacy_file = config.legacy_file.as_ref().filter(|_| wagstaff == config.wagstaff);
    let json = append(config.results_file(wagstaff), vec![json_line], IDENTITY);
    [json].into_iter().chain(legacy_file.map(|file| append(file, legacy_lines, &[]))).collect()
}
