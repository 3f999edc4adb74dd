//! Supplies a run's assignments, and gives every finished stage exactly one result.
//!
//! The assignments come from one range or from a work file. A stage's result, the removal of its
//! checkpoints and the change to its assignment are one commit of the journal, so the next run
//! completes whatever a crash has left undone. The devices never wait for another program's lock.
//!
//! Replacing the work file takes time in proportion to its size. Stages that end in quick
//! succession are therefore written together, which keeps the whole cost linear.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use serde_json::json;

use super::assignment::Assignment;
use super::autoprimenet::ProgressReports;
use super::config::GimpsConfig;
use super::history::{self, FinishedLevels};
use super::recording::{self, Note};
use super::result::StageResult;
use super::stage::Stage;
use super::work_file::WorkFile;
use super::work_text::Advance;
use super::writers::LONGEST_WAIT;
use super::{ckp_files, migration, stray_factors};
use crate::scheduler::Job;
use crate::session::{Session, Shown};
use crate::store::files::{self, LockFile};
use crate::store::{Commit, Journal, Progress};
use crate::{Error, ErrorKind, Result};

/// After writing, rest this many times as long, so that files take under a twentieth of the run.
const REST_RATIO: u32 = 20;
/// The longest rest, and so the most finished work that a crash can cost.
const LONGEST_REST: Duration = Duration::from_secs(2);
/// How long another program may hold a lock during a stage before the user is told.
const QUIET_WAIT: Duration = Duration::from_secs(5);

/// A run's assignments and results, held against other quern processes.
pub struct Folder<'a> {
    config: &'a GimpsConfig,
    session: &'a Session,
    /// The first assignments, less the stages that are finished.
    assignments: VecDeque<Assignment>,
    /// Where more come from, unless the run is of one range.
    work_file: Option<WorkFile>,
    /// Where a range of several stages keeps the level that it has reached.
    level_file: PathBuf,
    /// A shard and a run with `--k` have none: they change no assignment and record nothing.
    journal: Option<Journal<Note>>,
    /// How many of its commits may be in the work file already, as after a crash.
    replayed: usize,
    /// How many of its commits have been shown.
    shown: usize,
    /// A failure to show a range's result, which ends the run once that is recorded.
    output: Result<()>,
    /// Read when the first line with an id comes up.
    finished_levels: Option<FinishedLevels>,
    /// The factors in this run's results, which may not have reached their file yet.
    factors: HashSet<u128>,
    /// The speed, and AutoPrimeNet's view of the first assignment.
    pub reports: ProgressReports<'a>,
    last_result: Option<SystemTime>,
    last_write: Instant,
    rest: Duration,
    /// Since when a lock has been in the way, and whether the user knows.
    blocked: Option<(Instant, bool)>,
}

impl<'a> Folder<'a> {
    /// Claims the range or the work file, completes what an earlier run left, and reads it.
    pub fn open(config: &'a GimpsConfig, session: &'a Session) -> Result<Self> {
        let dir = &session.settings.dir;
        let records = session.settings.shard.is_none() && config.k_range.is_none();
        let mut folder = Self {
            config,
            session,
            assignments: VecDeque::new(),
            work_file: None,
            level_file: PathBuf::new(),
            journal: None,
            replayed: 0,
            shown: 0,
            output: Ok(()),
            finished_levels: None,
            factors: HashSet::new(),
            reports: ProgressReports::new(dir, config, records && config.range.is_none()),
            last_result: None,
            last_write: Instant::now(),
            rest: Duration::ZERO,
            blocked: None,
        };
        match (&config.range, records) {
            (Some(range), true) => folder.open_range(range.clone())?,
            (Some(range), false) => folder.assignments.push_back(range.clone()),
            (None, true) => folder.open_work_file()?,
            (None, false) => folder.work_file.insert(WorkFile::new(dir, config)).read()?,
        }
        if records {
            let results_file = config.results_file(config.wagstaff);
            let mut shared = [results_file].into_iter().chain(config.legacy_file.as_deref());
            shared.try_for_each(|file| LockFile::recover(&dir.join(file)))?;
        }
        folder.refresh()?;
        Ok(folder)
    }

    fn open_range(&mut self, mut range: Assignment) -> Result<()> {
        let (Self { config, session, .. }, to) = (&*self, range.to);
        let (dir, job) = (&session.settings.dir, range.job(to, config.wagstaff, None)?);
        let journal = session.journal(&(&job as &dyn Job).key(None).file_stem())?;
        let journal = journal.ok_or_else(|| {
            let (title, dir) = (job.title(), dir.display());
            Error::other(format_args!("another quern is already working on {title} in {dir}"))
        })?;
        let level_file = format!(".{}_{}-{to}.level", job.number(), range.from);
        let path = dir.join(&level_file);
        migration::take_over_range(&path, to, dir, config, &|| session.stop.is_requested())?;
        let reached = files::read_text(&path, 100).ok().and_then(|text| text.parse().ok());
        let reached = reached.filter(|&level| level == to || (config.stages && level < to));
        let has_ended = journal.has_ended();
        (self.journal, self.level_file) = (Some(journal), level_file.into());
        range.from = reached.unwrap_or(0).max(range.from);
        match has_ended {
            true => {}
            false if range.from < to => self.assignments.push_back(range),
            false => self.push(self.with_level(Commit::default(), None))?,
        }
        Ok(())
    }

    fn open_work_file(&mut self) -> Result<()> {
        let dir = &self.session.settings.dir;
        self.session.make_dir()?;
        self.work_file.insert(WorkFile::new(dir, self.config)).claim()?;
        let journal = migration::open_journal(&dir.join(&self.config.work_file), dir, self.config)?;
        self.replayed = journal.commits().len();
        self.journal = Some(journal);
        Ok(())
    }

    /// Whether results go into files.
    pub fn records(&self) -> bool {
        self.journal.is_some()
    }

    /// The assignment that has `index` others before it.
    pub fn assignment(&mut self, index: usize) -> Option<&Assignment> {
        while self.assignments.len() <= index {
            self.assignments.push_back(self.work_file.as_mut()?.next_assignment()?);
        }
        self.assignments.get(index)
    }

    /// Every assignment in turn. It reads the work file only as far as it is taken.
    pub fn assignments(&mut self) -> impl Iterator<Item = Assignment> {
        (0..).map_while(|index| self.assignment(index).cloned())
    }

    /// The change to a line whose id and first level have a result already, if they have.
    pub fn earlier_result(&mut self, line: &Assignment) -> Result<Option<Advance>> {
        if line.aid.is_some() && self.finished_levels.is_none() {
            let dir = &self.session.settings.dir;
            self.finished_levels = Some(FinishedLevels::read(dir, self.config)?);
        }
        Ok(self.finished_levels.as_ref().and_then(|levels| levels.advance_of(line)))
    }

    /// Moves a line on without a result.
    pub fn skip(&mut self, change: &Advance) -> Result<()> {
        let advance = self.advance(change);
        self.push(Commit::new(Note { shown: None, advance }))
    }

    /// Takes a finished stage, and returns its result. The next [`Folder::write_if_due`] or
    /// [`Folder::flush`] writes it.
    pub fn finish(&mut self, stage: &Stage, progress: &Progress) -> Result<StageResult> {
        let Self { config, session, .. } = *self;
        let (mut result, change) = stage.conclude(progress, config);
        let advance = self.advance(&change);
        if !self.records() {
            let factors = Vec::from_iter(result.factors.iter().map(u128::to_string));
            let mut object = json!({ "exponent": result.exponent, "factors": factors });
            let mut title = stage.job.title();
            if let Some(shard) = session.settings.shard {
                object["shard"] = json!(shard.to_string());
                title += &format!(", shard {shard}");
            }
            return session.console.result(&result.summary(&title), &object).map(|()| result);
        }
        match &advance {
            Some(advance) => result.aid = advance.aid.clone(),
            None => {
                let (file, exponent) = (config.work_file.display(), result.exponent);
                log::warn!("the line for {exponent} has gone from {file}; its result is kept");
            }
        }
        if let (Some(levels), Some(aid)) = (&mut self.finished_levels, &result.aid) {
            levels.insert(aid, result.exponent, result.from..result.to, change.reached.is_none());
        }
        let mut commit = self.commit(&mut result, &stage.job.title());
        commit.removals.push((&*stage.job as &dyn Job).key(None).path(Path::new("")));
        if config.checkpoints {
            commit.removals.extend(ckp_files::names(stage, &session.settings.dir));
        }
        match &config.range {
            Some(_) => commit = self.with_level(commit, self.assignments.front().map(|it| it.from)),
            None => commit.note.advance = advance,
        }
        self.push(commit).map(|()| result)
    }

    /// Applies a change to the assignments in memory, and returns it for its line as that stands
    /// now: AutoPrimeNet may have given it an id meanwhile. `None` if the line has gone.
    fn advance(&mut self, change: &Advance) -> Option<Advance> {
        let mut find = |fits: fn(&_, &_) -> _| self.assignments().position(|it| fits(change, &it));
        let index = find(Advance::fits).or_else(|| find(Advance::fits_amended))?;
        let advance = Advance::new(&self.assignments[index], change.reached);
        match change.reached.filter(|&level| level < advance.to) {
            Some(level) => self.assignments[index].from = level,
            None => drop(self.assignments.remove(index)),
        }
        Some(advance)
    }

    /// Makes a commit also note the level that the range has reached, or else end it.
    fn with_level(&self, mut commit: Commit<Note>, level: Option<u32>) -> Commit<Note> {
        match level {
            Some(level) => commit.writes.push((self.level_file.clone(), level.to_string())),
            None => commit.removals.push(self.level_file.clone()),
        }
        Commit { ends_job: level.is_none(), ..commit }
    }

    /// Puts the user's names on a result, and makes the commit that records and shows it.
    fn commit(&mut self, result: &mut StageResult, title: &str) -> Commit<Note> {
        (result.user, result.computer) = (self.config.user.clone(), self.config.computer.clone());
        self.factors.extend(&result.factors);
        let text = match self.config.acts_as_peer {
            true => result.screen_lines().join("\n"),
            false => result.summary(title),
        };
        recording::commit(result, text, self.last_result.replace(result.timestamp), self.config)
    }

    fn push(&mut self, commit: Commit<Note>) -> Result<()> {
        self.journal.as_mut().map_or(Ok(()), |journal| journal.push(commit))
    }

    /// Records a result outside any assignment, for those of its factors that no result has yet.
    pub fn record_new_factors(&mut self, mut result: StageResult) -> Result<()> {
        let (dir, file) = (&self.session.settings.dir, self.config.results_file(result.wagstaff));
        for factor in std::mem::take(&mut result.factors) {
            if !self.factors.contains(&factor) && !history::lists_factor(dir, file, factor)? {
                result.factors.push(factor);
            }
        }
        if result.factors.is_empty() {
            return Ok(());
        }
        let title = result.title();
        log::info!("recording a factor of {title} that no assignment's result has");
        let commit = self.commit(&mut result, &title);
        self.push(commit).and_then(|()| self.flush())
    }

    /// Records the checkpoints' factors that no stage will report: those outside their stage, and
    /// those whose line has gone from the work file. Each is a partial result for its own level.
    pub fn record_stray_factors(&mut self) -> Result<()> {
        let Self { config, session, .. } = *self;
        if !self.records() {
            return Ok(());
        }
        for (number, q, is_within) in stray_factors::in_checkpoints(&session.settings.dir) {
            let (exponent, level) = (number.exponent(), q.ilog2());
            let is_accounted_for = |line: Assignment| {
                line.exponent == exponent
                    && (line.knows(q) || (is_within && (line.from..line.to).contains(&level)))
            };
            let is_stray = number.is_wagstaff() == config.wagstaff
                && match &config.range {
                    Some(range) => range.exponent == exponent && !is_within,
                    None => !self.assignments().any(is_accounted_for),
                };
            if is_stray {
                self.record_new_factors(StageResult {
                    complete: false,
                    factors: vec![q],
                    kernel: "host".into(),
                    ..StageResult::new(config.wagstaff, exponent, level, level + 1)
                })?;
            }
        }
        Ok(())
    }

    fn has_commits(&self) -> bool {
        self.journal.as_ref().is_some_and(|journal| !journal.commits().is_empty())
    }

    /// Catches up with finished stages and other programs' changes, if that is due and no lock is
    /// in the way. Call it often.
    pub fn write_if_due(&mut self) -> Result<()> {
        let since = self.last_write.elapsed();
        let overdue = self.config.add_delay.is_some_and(|delay| since >= delay);
        let has_news = |file: &WorkFile| file.has_changed() || (overdue && file.has_additions());
        if since < self.rest || !(self.has_commits() || self.work_file.iter().any(has_news)) {
            return Ok(());
        }
        let Some(file) = self.write(false)? else {
            self.blocked = None;
            return Ok(());
        };
        let (since, told) = self.blocked.get_or_insert((Instant::now(), false));
        if since.elapsed() > QUIET_WAIT && !std::mem::replace(told, true) {
            LockFile::warn_of_wait(&file);
        }
        Ok(())
    }

    /// Whether [`Folder::refresh`] could find more work.
    pub fn has_news(&self) -> bool {
        self.work_file.iter().any(|file| file.has_changed() || file.has_additions())
    }

    /// Brings every file up to date. With no assignment left, it waits for a file that is still
    /// being written.
    pub fn refresh(&mut self) -> Result<()> {
        self.write_all()?;
        let (start, mut told) = (Instant::now(), false);
        while self.assignment(0).is_none()
            && start.elapsed() < LONGEST_WAIT
            && !self.session.stop.is_requested()
            && let Some(file) = self.work_file.as_ref().and_then(WorkFile::unfinished)
        {
            if !std::mem::replace(&mut told, true) {
                log::info!("waiting for another program to finish writing {}", file.display());
            }
            std::thread::sleep(Duration::from_millis(100));
            self.write_all()?;
        }
        Ok(())
    }

    /// Writes the finished stages, if any are not written yet.
    pub fn flush(&mut self) -> Result<()> {
        if self.has_commits() { self.write_all() } else { Ok(()) }
    }

    /// Flushes, as the last step of a run that has not failed.
    pub fn close(mut self) -> Result<()> {
        self.flush()?;
        let ended = self.journal.filter(Journal::has_ended);
        ended.map_or(Ok(()), |journal| self.session.close_journal(journal)).and(self.output)
    }

    /// Removes the progress reports that AutoPrimeNet will not read again.
    pub fn tidy_reports(&mut self, is_end: bool) {
        let first = self.assignment(0).cloned();
        self.reports.tidy(first.as_ref(), is_end);
    }

    /// Waits for locks until the run is stopped.
    fn write_all(&mut self) -> Result<()> {
        while let Some(file) = self.write(!self.config.wait_for_work)? {
            // No other lock is held during this wait, so it cannot deadlock.
            drop(LockFile::acquire(&file, &|| self.session.stop.is_requested())?);
        }
        Ok(())
    }

    /// Goes as far as the locks allow, and returns the file whose lock is in the way, if any.
    /// If `strict`, an add file that cannot be read is an error.
    fn write(&mut self, strict: bool) -> Result<Option<PathBuf>> {
        let start = Instant::now();
        // The report must be there by the time that the work file has this line first.
        self.report_first_line();
        let busy = self.write_files(strict);
        self.report_first_line();
        if busy == Ok(None) {
            self.tidy_reports(false);
        }
        self.rest = (start.elapsed() * REST_RATIO).min(LONGEST_REST);
        self.last_write = Instant::now();
        busy
    }

    fn report_first_line(&mut self) {
        if let Some(line) = self.assignment(0).cloned() {
            self.reports.report_if_new(&line);
        }
    }

    fn write_files(&mut self, strict: bool) -> Result<Option<PathBuf>> {
        let Some(journal) = &mut self.journal else {
            return Ok(None);
        };
        if let busy @ Some(_) = journal.try_apply()? {
            return Ok(busy);
        }
        let commits = journal.commits();
        for Shown { text, json } in commits[self.shown..].iter().flat_map(|it| &it.note.shown) {
            self.session.notify_result(json);
            // A closed terminal must not end a work file's run, and the result is on the disk.
            let shown = self.session.console.result(text, json);
            if shown.is_err() && !self.config.acts_as_peer {
                self.output = shown;
            }
        }
        self.shown = commits.len();
        let mut adding = Ok(None);
        if let Some(file) = &mut self.work_file {
            // Merging comes first, as it must see a half-merged work file as the crash left it.
            adding = match file.merge_additions(strict) {
                Err(error) if error.kind != ErrorKind::BadInput => return Err(error),
                // An add file that is refused does not keep finished lines in the work file.
                adding => adding,
            };
            let [replayed, fresh] = <[_; 2]>::from(commits.split_at(self.replayed))
                .map(|commits| Vec::from_iter(commits.iter().flat_map(|it| &it.note.advance)));
            // An update that fails may have been done all the same.
            let updated = file.update(&fresh, &replayed);
            if let busy @ Some(_) = updated.inspect_err(|_| self.replayed = commits.len())? {
                return Ok(busy);
            }
            self.assignments.clear();
        }
        // The commit that ends a range stays until the run is sure to end well.
        if !journal.has_ended() && !self.work_file.iter().any(WorkFile::is_behind) {
            self.replayed = commits.len();
            journal.clear()?;
            (self.replayed, self.shown) = (0, 0);
        }
        adding
    }
}
