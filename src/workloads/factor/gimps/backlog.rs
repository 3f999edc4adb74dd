//! How much work the work file still holds, for `quern status`.
//!
//! The asking process totals the file, so a long one costs the run nothing.

use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::HumanDuration;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::config::GimpsConfig;
use super::flags::GimpsFlags;
use super::result::{counted, ghz_days};
use super::stage::Stage;
use super::work_line::parse_line;
use super::work_text::WorkText;
use crate::Result;
use crate::config::Settings;
use crate::scheduler::{Job, size_of_units};
use crate::session::Shown;
use crate::store::Checkpoint;
use crate::workloads::factor::job::credit;

/// What a run tells `quern status` beyond what the folder's files do.
#[derive(Serialize, Deserialize)]
pub struct StatusNote {
    /// Its work file, relative to the folder.
    pub work_file: PathBuf,
    /// Whether the lines are for Wagstaff numbers.
    pub wagstaff: bool,
    /// The running stage's exponent and first level.
    pub stage: Option<(u64, u32)>,
    /// How many GHz-days of that stage are done.
    pub credit_done: f64,
    /// The seconds that one GHz-day takes, once that is measured.
    pub seconds_per_credit: Option<f64>,
}

/// The lines, GHz-days and time left, by a live run's `note` or else by the folder's settings.
pub fn backlog(settings: &Settings, note: Option<&Value>) -> Result<Shown> {
    let dir = &settings.dir;
    let note = note.and_then(|note| StatusNote::deserialize(note).ok());
    let config = match &note {
        Some(StatusNote { work_file, wagstaff, .. }) => {
            GimpsConfig { work_file: work_file.clone(), wagstaff: *wagstaff, ..Default::default() }
        }
        None => GimpsFlags::default().config(None, dir)?,
    };
    let text = WorkText::read(&dir.join(&config.work_file))?.map(|(text, _)| text);
    let lines = text.iter().flat_map(|text| text.lines(0)).filter_map(|it| parse_line(it).ok()?);
    let (mut count, mut total) = (0, 0.0);
    for (line, _) in lines.filter(|(line, _)| line.check(config.wagstaff).is_ok()) {
        let whole = credit(line.exponent, line.from.max(1), line.to);
        let done = match &note {
            _ if count > 0 => 0.0,
            Some(note) if note.stage == Some((line.exponent, line.from)) => note.credit_done,
            _ => saved_credit(Stage::new(line, &config)?, dir),
        };
        (count, total) = (count + 1, total + (whole - done).max(0.0));
    }
    let seconds = note.and_then(|note| note.seconds_per_credit).map(|each| (each * total).round());
    let json = json!({
        "lines_left": count,
        "ghz_days_left": total,
        "seconds_left": seconds.map(|seconds| seconds as u64),
    });
    let time = seconds.and_then(|it| Duration::try_from_secs_f64(it).ok()).filter(|_| count > 0);
    let time = time.map(|time| format!(", about {}", HumanDuration(time))).unwrap_or_default();
    let (file, lines) = (config.work_file.display(), counted(count, "line"));
    let text = text.map(|_| format!("{file}: {lines} and {} left{time}", ghz_days(total)));
    Ok(Shown { text: text.unwrap_or_default(), json })
}

/// The GHz-days that a stage's checkpoint holds, in either layout.
fn saved_credit(stage: Stage, dir: &Path) -> f64 {
    let saved = |Stage { job, .. }: Stage| {
        let path = (&*job as &dyn Job).key(None).path(dir);
        let progress = Checkpoint::load(&path).ok()??.progress;
        let size = size_of_units(&*job, &(0..job.units()).into()).max(1.0);
        let is_sound = (&*job as &dyn Job).agrees_with(&progress);
        is_sound.then(|| job.credit() * size_of_units(&*job, &progress.done) / size)
    };
    stage.in_other_layout().into_iter().chain([stage]).filter_map(saved).fold(0.0, f64::max)
}
