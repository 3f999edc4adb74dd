//! A stage's checkpoints in the peers' format: quern resumes from theirs, and writes one for them.

use std::path::{Path, PathBuf};

use super::ckp::{PROGRESS_VERSION, PeerCheckpoint};
use super::stage::Stage;
use crate::store::{Progress, files};
use crate::workloads::factor::layout::{CLASSES, SECTIONS};
use crate::{Error, Result};

/// The largest checkpoint of a peer's; they have about 100 bytes.
const LARGEST_CHECKPOINT: u64 = 1 << 16;

/// Reads a checkpoint. It is `None` if the file is missing, or is only a progress report.
pub fn read(path: &Path) -> Option<Result<PeerCheckpoint>> {
    let text = path.exists().then(|| files::read_text(path, LARGEST_CHECKPOINT))?;
    if text.as_ref().is_ok_and(|text| text.contains(PROGRESS_VERSION)) {
        return None;
    }
    Some(text.and_then(|text| PeerCheckpoint::parse(&text).map_err(Error::bad_input)))
}

/// mfaktc's name for a stage's checkpoint.
fn own_name(stage: &Stage, classes: u64) -> PathBuf {
    format!("{}_{}-{}_{classes}.ckp", stage.job.number(), stage.line.from, stage.to()).into()
}

/// The peers' checkpoints in `dir` that are this stage's or damaged, by their names.
fn find(stage: &Stage, dir: &Path) -> Vec<(PathBuf, Result<PeerCheckpoint>)> {
    let number = stage.job.number();
    // In mfakto and older mfaktc, every stage of an exponent has the same name.
    let shared = ["ckp", "ckp.bu"].map(|extension| format!("{number}.{extension}").into());
    let names = [own_name(stage, CLASSES), own_name(stage, 420)].into_iter().chain(shared);
    let wanted = (number.is_wagstaff(), number.exponent(), stage.line.from, stage.to());
    let read = |name: PathBuf| match read(&dir.join(&name))? {
        Ok(it) if (it.wagstaff, it.exponent, it.from, it.to) != wanted => None,
        read => Some((name, read)),
    };
    names.filter_map(read).collect()
}

/// Whether a peer has finished some classes of the stage.
pub fn has_begun(stage: &Stage, dir: &Path) -> bool {
    let mut found = find(stage, dir).into_iter();
    found.any(|(_, read)| read.and_then(|it| progress_of(stage, &it)).is_ok())
}

/// The names of the stage's checkpoints, which are of no use once it has its result.
pub fn names(stage: &Stage, dir: &Path) -> Vec<PathBuf> {
    let is_ours = |name: &PathBuf| [CLASSES, 420].iter().any(|&it| *name == own_name(stage, it));
    let found = find(stage, dir).into_iter();
    found.filter_map(|(name, read)| (read.is_ok() || is_ours(&name)).then_some(name)).collect()
}

/// All that the peers' checkpoints in `dir` know of the stage.
pub fn import(stage: &Stage, dir: &Path) -> Progress {
    let mut known = Progress::default();
    for (name, read) in find(stage, dir) {
        match read.and_then(|checkpoint| progress_of(stage, &checkpoint)) {
            Err(fault) => log::warn!("not resuming from {}: {fault}", dir.join(name).display()),
            Ok(progress) => known.merge_copy(progress),
        }
    }
    known
}

fn progress_of(Stage { job, .. }: &Stage, checkpoint: &PeerCheckpoint) -> Result<Progress> {
    let number = job.number();
    let mut progress = Progress { milliseconds: checkpoint.milliseconds, ..Progress::default() };
    for &q in &checkpoint.factors {
        if !number.has_divisor(q) {
            return Err(Error::bad_input(format_args!("{q} is no factor of {number}")));
        }
        // The peers also list products of factors, and factors just outside the stage. Those are
        // recorded as stray factors.
        progress.hits.extend(number.has_prime_factor(q).then(|| job.candidate(q)).flatten());
    }
    let is_finished = |class| u32::from(class) % checkpoint.classes <= checkpoint.last_class;
    progress.done = job.layout().units_of_classes(is_finished);
    Ok(progress)
}

/// Writes the classes that are finished without a gap as mfaktc's checkpoint. A lattice has none.
///
/// AutoPrimeNet divides the file's time by its classes. So if the whole stage's time is known, in
/// milliseconds, the file gets those classes' share of it.
pub fn export(
    stage: &Stage,
    progress: &Progress,
    whole_time: Option<f64>,
    dir: &Path,
) -> Result<()> {
    let (layout, count) = (stage.job.layout(), stage.finished_sections(progress));
    let path = dir.join(own_name(stage, CLASSES));
    if layout.is_lattice() {
        return Ok(());
    }
    let Some(&last_class) = layout.live_classes()[..count as usize].last() else {
        // An earlier file would still claim the classes of a kernel that has since been barred.
        return read(&path).map_or(Ok(()), |_| files::remove(&path));
    };
    let hits = progress.hits.iter().filter(|hit| layout.section_of(hit.unit) < count);
    let share = |time: f64| (time * count as f64 / SECTIONS as f64).ceil() as u64;
    let checkpoint = PeerCheckpoint {
        wagstaff: stage.job.number().is_wagstaff(),
        exponent: stage.line.exponent,
        from: stage.line.from,
        to: stage.to(),
        classes: CLASSES as u32,
        last_class: last_class.into(),
        factors: hits.map(|&hit| stage.job.q(hit)).collect(),
        milliseconds: whole_time.map_or(progress.milliseconds, share),
    };
    files::replace(&path, checkpoint.to_string().as_bytes())
}
