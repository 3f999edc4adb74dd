//! Works through assignments, with the next stages always queued behind the running one.

use std::collections::VecDeque;
use std::fs;
use std::iter::successors;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::assignment::Assignment;
use super::flags::RuleFlags;
use super::folder::Folder;
use super::result::StageResult;
use super::rules::{Checkpoints, Rules, StopAfterFactor};
use super::stage::{self, Stage};
use super::unsent::warn_of_unsent;
use super::work_file::Check;
use crate::config::Settings;
use crate::scheduler::Job;
use crate::session::{Flow, Search, SearchOptions, Session, Update};
use crate::store::{Progress, files};
use crate::workloads::factor::{Sieve, command};
use crate::{Context, Error, Result};

/// Short stages are queued until they hold this much credit, in GHz-days: a second or two on the
/// fastest cards, which outlasts any writing of files.
const CREDIT_AHEAD: f64 = 0.5;
/// Each queued stage holds a file open.
const MOST_AHEAD: usize = 32;
/// How often a run without work looks for more.
const IDLE_INTERVAL: Duration = Duration::from_millis(250);
/// How often a long run says that results are unsent.
const NOTICE_INTERVAL: Duration = Duration::from_secs(3600);

/// Where assignments come from.
#[derive(Clone, Debug)]
pub enum Source {
    /// A work file: this one, or else the INI file's.
    WorkFile(Option<PathBuf>),
    /// One exponent, with its first and last level.
    Range(u64, u32, u32),
}

/// Checked settings for working through assignments.
pub struct Runner {
    pub(super) rules: Rules,
    pub(super) sieve: Sieve,
    /// The line of a [`Source::Range`]. It gets a private work file, so that it too resumes at its
    /// unfinished stage.
    pub(super) own_line: Option<Assignment>,
}

type Queue<'a> = VecDeque<(Stage, Search<'a>)>;

impl Runner {
    /// Reads any INI file, and checks what can be checked before work starts.
    pub fn new(
        source: Source,
        flags: &RuleFlags,
        wagstaff: bool,
        sieve: Sieve,
        settings: &Settings,
    ) -> Result<Self> {
        let mut rules = flags.rules(&settings.dir, matches!(source, Source::WorkFile(_)))?;
        rules.wagstaff = wagstaff;
        let mut own_line = None;
        match source {
            Source::WorkFile(file) => rules.work_file = file.unwrap_or(rules.work_file),
            Source::Range(exponent, from, to) => {
                let line = own_line.insert(Assignment::new(exponent, from, to));
                let job = stage::job(line, to, wagstaff)?;
                rules.work_file = format!(".{}_{from}-{to}/worktodo.txt", job.number()).into();
                rules.add_delay = None;
            }
        }
        if settings.shard.is_some() {
            if rules.wait_for_work {
                return Err(Error::bad_input(
                    "--wait-for-work cannot be used with --shard, which reads the work file once",
                ));
            }
            rules.add_delay = None;
        }
        if rules.needs_work_file {
            Folder::check_work_file(&settings.dir, &rules)?;
        }
        Ok(Self { rules, sieve, own_line })
    }

    /// The line as it stands before each of its stages.
    pub(super) fn stages(&self, line: Assignment) -> impl Iterator<Item = Assignment> {
        successors(Some(line), |line| {
            let from = stage::end(line, &self.rules);
            (from < line.to).then(|| Assignment { from, ..line.clone() })
        })
    }

    /// Every stage of the work file in turn. It reads the file only as far as it is taken.
    pub(super) fn upcoming(&self, folder: &mut Folder) -> impl Iterator<Item = Assignment> {
        let lines = (0..).map_while(|index| folder.assignment(index).cloned());
        lines.flat_map(|line| self.stages(line))
    }

    /// Works until no assignment is left.
    pub fn run(&self, session: &Session) -> Result<()> {
        session.make_dir()?;
        if session.settings.shard.is_some() {
            return self.run_shard(session);
        }
        if let Some(file) = &self.rules.log_file {
            session.console.copy_to(Some(&session.settings.dir.join(file)))?;
        }
        let ended = self.run_folder(session);
        // What ends the process belongs in this log, and a batch's later jobs do not.
        if ended.is_ok() {
            session.console.copy_to(None)?;
        }
        ended
    }

    fn run_folder(&self, session: &Session) -> Result<()> {
        let (dir, rules) = (&session.settings.dir, &self.rules);
        let work_file = dir.join(&rules.work_file);
        let own_dir = self.own_line.as_ref().and(work_file.parent());
        own_dir.map_or(Ok(()), fs::create_dir_all).context(work_file.display())?;
        // A closed terminal must not end the work, and the result is on the disk already.
        let show = |result: &StageResult| {
            let _ = session.console.result(&result.screen_lines().join("\n"), &result.json());
        };
        let mut folder = Folder::open(dir, rules, self.check(), &show)?;
        if let Some(line) = self.own_line.as_ref().filter(|_| !work_file.exists()) {
            let text = format!("Factor={},{},{}\n", line.exponent, line.from, line.to);
            files::replace(&work_file, text.as_bytes())?;
        }
        let stop = || session.stop.is_requested();
        folder.settle(&stop)?;
        let worked = self.work(&mut folder, session);
        // However the work ended, the stages that it finished are written.
        let settled = if worked != Ok(true) { folder.flush(&stop) } else { Ok(()) };
        self.notice(dir);
        let has_ended = match worked {
            Err(error) if !error.is_stop() => Err(error),
            worked => settled.and(worked),
        }?;
        drop(folder);
        own_dir
            .filter(|_| has_ended)
            .map_or(Ok(()), fs::remove_dir_all)
            .context(work_file.display())
    }

    pub(super) fn check(&self) -> Check {
        let wagstaff = self.rules.wagstaff;
        Box::new(move |line| stage::job(line, line.to, wagstaff).map(drop))
    }

    fn notice(&self, dir: &Path) {
        if !self.rules.wagstaff
            && let Err(error) = warn_of_unsent(dir, &dir.join(&self.rules.results_file))
        {
            log::warn!("{error}");
        }
    }

    /// Returns whether the work has ended, rather than been postponed.
    fn work(&self, folder: &mut Folder, session: &Session) -> Result<bool> {
        let (mut queue, mut noticed) = (Queue::new(), None::<Instant>);
        self.post_all(folder, session)?;
        loop {
            session.stop.check()?;
            self.top_up(&mut queue, folder, session)?;
            let Some((stage, search)) = queue.pop_front() else {
                match self.find_more(folder, session)? {
                    true => continue,
                    false => return Ok(true),
                }
            };
            if noticed.is_none_or(|time| time.elapsed() > NOTICE_INTERVAL) {
                self.notice(&session.settings.dir);
                noticed = Some(Instant::now());
            }
            if !self.finish(&stage, search, folder, &session.settings.dir)? {
                return Ok(false);
            }
            folder.tend()?;
        }
    }

    /// Writes everything and reads the files again. Returns whether there is work.
    fn find_more(&self, folder: &mut Folder, session: &Session) -> Result<bool> {
        let (file, stop) = (self.rules.work_file.display(), || session.stop.is_requested());
        folder.settle(&stop)?;
        if folder.assignment(0).is_none() && self.own_line.is_none() {
            match self.rules.wait_for_work {
                true => {
                    self.notice(&session.settings.dir);
                    log::info!("waiting for work in {file}");
                }
                false => log::info!("no assignment is left in {file}"),
            }
        }
        while self.rules.wait_for_work && folder.assignment(0).is_none() {
            std::thread::sleep(IDLE_INTERVAL);
            session.stop.check()?;
            if folder.has_news() {
                folder.settle(&stop)?;
            }
        }
        self.post_all(folder, session)?;
        Ok(folder.assignment(0).is_some())
    }

    /// Makes the queue hold the next stages as the work file has them now. Those that a factor or
    /// an edit has made needless are withdrawn.
    fn top_up<'a>(
        &self,
        queue: &mut Queue<'a>,
        folder: &mut Folder,
        session: &'a Session,
    ) -> Result<()> {
        let (mut upcoming, mut credit) = (self.upcoming(folder), 0.0);
        for place in 0..MOST_AHEAD {
            let Some(line) = upcoming.next() else {
                queue.truncate(place);
                break;
            };
            if queue.get(place).is_none_or(|(stage, _)| stage.line != line) {
                queue.truncate(place);
                // Twins would share a checkpoint, so the second waits for the first to end.
                let is_twin = |(stage, _): &(Stage, _)| {
                    (stage.line.exponent, stage.line.from) == (line.exponent, line.from)
                };
                if queue.iter().any(is_twin)
                    || (credit > CREDIT_AHEAD && place > session.backend.local_devices()?)
                {
                    break;
                }
                match self.start(line, session) {
                    Ok(started) => queue.push_back(started),
                    // It is tried again, and fails the run, when its turn comes.
                    Err(_) if place > 0 => break,
                    Err(error) => return Err(error),
                }
            }
            if place > 0 {
                credit += queue[place].0.job.credit();
            }
        }
        Ok(())
    }

    pub(super) fn start<'a>(
        &self,
        line: Assignment,
        session: &'a Session,
    ) -> Result<(Stage, Search<'a>)> {
        let stage = Stage::new(line, &self.rules, self.sieve)?;
        let search = session.start(stage.job.clone(), self.options(&stage, session))?;
        Ok((stage, search))
    }

    pub(super) fn options(&self, stage: &Stage, session: &Session) -> SearchOptions {
        let mut options = SearchOptions { is_assigned: true, ..SearchOptions::default() };
        match self.rules.checkpoints {
            Checkpoints::Off => options.checkpoint = false,
            Checkpoints::Timed(delay) => options.checkpoint_interval = delay,
            Checkpoints::Classes(_) => {}
        }
        if options.checkpoint {
            options.known = stage.import(&session.settings.dir);
        }
        options
    }

    /// Sees a stage to its end, and hands its result to the folder, unless it is postponed.
    fn finish(
        &self,
        stage: &Stage,
        search: Search,
        folder: &mut Folder,
        dir: &Path,
    ) -> Result<bool> {
        let (job, rules) = (&stage.job, &self.rules);
        log::info!("starting {} ({:.2} GHz-days)", job.title(), job.credit());
        let has_enough = |progress: &Progress| {
            let needed = || stage.classes_to_factor(progress);
            rules.stop_after_factor == StopAfterFactor::Class
                && needed().is_some_and(|needed| stage.finished_classes(progress) >= needed)
        };
        let mut saved_classes = stage.finished_classes(search.progress());
        let progress = if has_enough(search.progress()) {
            search.progress().clone()
        } else {
            let outcome = search.finish(|update| {
                match update {
                    Update::Audited(progress) if has_enough(progress) => return Ok(Flow::Satisfied),
                    Update::Audited(progress) => {
                        let unsaved = stage.finished_classes(progress) - saved_classes;
                        if matches!(rules.checkpoints, Checkpoints::Classes(most) if unsaved >= most.into()) {
                            return Ok(Flow::Save);
                        }
                    }
                    Update::Saved(progress) => {
                        saved_classes = stage.finished_classes(progress);
                        stage.export(progress, dir)?;
                    }
                    Update::Hits(hits) => {
                        let factors = hits.iter().map(|&hit| job.q(hit)).filter(|&q| !stage.line.knows(q));
                        factors.for_each(|q| command::announce(job.number(), q));
                    }
                    Update::Status(_) => folder.tend()?,
                }
                Ok(Flow::Continue)
            });
            let Some(outcome) = outcome? else { return Ok(false) };
            outcome.progress
        };
        let mut checkpoints = Vec::new();
        if rules.checkpoints != Checkpoints::Off {
            let job: Arc<dyn Job> = job.clone();
            checkpoints = stage.spent_checkpoints(dir);
            checkpoints.push(job.key(None).path(Path::new("")));
        }
        let (result, change) = stage.conclude(&progress, rules);
        folder.finish(result, &change, checkpoints);
        Ok(true)
    }
}
