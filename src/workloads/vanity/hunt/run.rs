//! Runs a hunt on a session.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use ruint::aliases::U256;
use serde_json::json;

use super::bookmark::Bookmark;
use super::keyed::{keep_key, show_again};
use super::{Custody, Harvest, Hunt, best, no_match, outlook};
use crate::scheduler::size_of_units;
use crate::session::{Ending, Flow, Outcome, SearchOptions, Session, Status, Update};
use crate::store::files::{self, FileLock};
use crate::store::{Candidate, JobKey};
use crate::workloads::vanity::job::VanityJob;
use crate::workloads::vanity::keys::{KeyFlags, PrivateKey, Vault};
use crate::workloads::vanity::target::Target;
use crate::workloads::vanity::{NAME, results};
use crate::{Context, ErrorKind, Result};

/// One run of a hunt.
struct Run<'a> {
    hunt: Hunt,
    session: &'a Session,
    bookmark: Bookmark,
    harvest: Harvest,
    began: Instant,
    /// Addresses tried in this run, by its finished jobs.
    tried: f64,
    /// Addresses a second, over the last few seconds.
    rate: f64,
}

/// Deals with a job's verified hits.
type Taker<'t, 'a> = &'t mut dyn FnMut(&mut Run<'a>, &VanityJob, &[Candidate]) -> Result<Flow>;

impl Hunt {
    /// Searches until there are enough results, the span or the time ends, or a signal comes.
    /// It takes up an unfinished search of the same request in the session's folder.
    pub fn run(self, session: &Session) -> Result<()> {
        if let (Custody::Keys(flags), true) = (self.custody.clone(), session.is_remote()) {
            return self.run_seeded(&flags, session);
        }
        let fresh = Bookmark::new(self.fresh_start()?)?;
        let size = self.job(fresh.start.number())?.size();
        outlook::announce(&self.goal, self.keep, size as f64);
        let harvest = Harvest::new(self.keep, &self.goal);
        let mut run = Run {
            hunt: self,
            session,
            bookmark: fresh,
            harvest,
            began: Instant::now(),
            tried: 0.0,
            rate: 0.0,
        };
        let ending = match run.hunt.custody {
            Custody::Nothing => run.search_given()?.ending,
            _ => run.with_files()?,
        };
        run.sum_up(ending)
    }

    pub(super) fn request(&self, session: &Session) -> JobKey {
        let Self { target, goal, keep, span, .. } = self;
        let (start, own_keys) =
            (self.start.map(|it| it.to_string()), matches!(self.custody, Custody::Keys(_)));
        let inputs = json!([target, goal, keep, start, span, own_keys]);
        JobKey { workload: NAME.into(), inputs, shard: session.settings.shard }
    }
}

impl<'a> Run<'a> {
    /// Tries the folder and the devices first, so that no search ends with a result it cannot keep.
    fn with_files(&mut self) -> Result<Ending> {
        let session = self.session;
        let keys = match &self.hunt.custody {
            Custody::Keys(flags) => Some((flags.clone(), flags.open_vault(session)?)),
            _ => None,
        };
        session.make_dir()?;
        let results = results::path(session);
        if results.exists() {
            let opened = std::fs::File::options().append(true).open(&results);
            opened.context(format_args!("cannot write {}", results.display()))?;
        }
        if !session.is_remote() {
            session.devices()?;
        }
        self.began = Instant::now();
        let path = Bookmark::path(&self.hunt.request(session), &session.settings.dir);
        let Some((flags, vault)) = keys else {
            return self.with_bookmark(&path, |run| {
                let outcome = run.search_given()?;
                if outcome.ending != Ending::TimeUp {
                    outcome.discard_checkpoint()?;
                }
                Ok(outcome.ending)
            });
        };
        // A search that is still running is not resumed, or two would show the same key as theirs.
        let lock = files::sibling(&path, ".", ".lock");
        let Some(_lock) = FileLock::try_take(&lock)?.map(FileLock::removing_file) else {
            return self.search_own(&flags, &vault);
        };
        self.with_bookmark(&path, |run| run.search_own(&flags, &vault))
    }

    /// Takes up the bookmark at `path` or leaves one there, until there is nothing to resume.
    fn with_bookmark(
        &mut self,
        path: &Path,
        search: impl FnOnce(&mut Self) -> Result<Ending>,
    ) -> Result<Ending> {
        let saved =
            Bookmark::load(path)?.filter(|saved| self.hunt.job(saved.start.number()).is_ok());
        let is_new = saved.is_none();
        match saved {
            Some(saved) => self.resume(saved)?,
            None => self.bookmark.save(path)?,
        }
        let ending = search(self);
        let is_spent = match &ending {
            Ok(Ending::Complete | Ending::Satisfied) if self.harvest.found > 0 => {
                return self.session.retire(path).and(ending);
            }
            Ok(Ending::Complete | Ending::Satisfied) => true,
            Err(error) if error.kind == ErrorKind::BadInput => is_new && self.harvest.found == 0,
            // Seeds are never saved, so only results are left to resume from.
            _ => matches!(self.hunt.custody, Custody::Keys(_)) && self.harvest.found == 0,
        };
        let removed = if is_spent { files::remove(path) } else { Ok(()) };
        ending.and_then(|ending| removed.map(|()| ending))
    }

    fn resume(&mut self, saved: Bookmark) -> Result<()> {
        self.bookmark = saved;
        let mut last = None;
        results::for_each(self.session, &self.bookmark.search, |address, result| {
            self.harvest.recall(address, self.hunt.goal.score(address));
            last = Some(result);
        })?;
        let Some(last) = last else { return Ok(()) };
        log::info!(
            "resuming a search that has {} of its results in {}",
            self.harvest.found,
            results::path(self.session).display()
        );
        if self.hunt.keep.only_better || self.harvest.is_complete() {
            show_again(self.session, &last)?;
        }
        Ok(())
    }

    /// Searches salts, or offsets from the user's public key, as one job.
    fn search_given(&mut self) -> Result<Outcome> {
        let (start, keep) = (self.bookmark.start, self.hunt.keep);
        let is_recording = self.hunt.custody != Custody::Nothing;
        if is_recording {
            log::info!("searching from --start {start}");
        }
        let caution = match &self.hunt.target {
            Target::Keys(_) => (keep.count != Some(1))
                .then_some("results from one public key are related: keep only one"),
            Target::Salts(salts) => salts.caution(start.number()),
        };
        caution.iter().for_each(|caution| log::warn!("{caution}"));
        // A shard's file outlives its search, and brings the same hits each time that it is run.
        let recorded = match self.session.settings.shard {
            Some(_) => results::addresses(self.session)?,
            None => HashSet::new(),
        };
        self.search(start.number(), &mut |run, job, hits| {
            let findings = run.harvest.gather(job, hits, &run.session.stop)?;
            job.raise_bar(run.harvest.bar());
            results::deliver(run.session, job, &run.bookmark.search, &findings, |address| {
                is_recording && !recorded.contains(address)
            })?;
            Ok(if run.harvest.is_complete() { Flow::Satisfied } else { Flow::Continue })
        })
    }

    /// Searches from a fresh seed for each key that is kept, so that no two keys are related.
    fn search_own(&mut self, flags: &KeyFlags, vault: &Vault) -> Result<Ending> {
        while !self.harvest.is_complete() {
            self.session.stop.check()?;
            if self.hunt.time.is_some_and(|time| self.began.elapsed() >= time) {
                return Ok(Ending::TimeUp);
            }
            let seed = PrivateKey::draw()?;
            if let Target::Keys(keys) = &mut self.hunt.target {
                keys.public_key = seed.public_key();
            }
            self.search(self.hunt.target.random_start()?, &mut |run, job, hits| {
                let Some(finding) = best(job, hits).filter(|finding| run.harvest.take(finding))
                else {
                    return Ok(Flow::Continue);
                };
                let (key, line) = keep_key(run.session, vault, &seed, job, &run.bookmark, finding)?;
                flags.show(run.session, line, &key).map(|()| Flow::Satisfied)
            })?;
        }
        Ok(Ending::Satisfied)
    }

    fn search(&mut self, start: U256, take: Taker<'_, 'a>) -> Result<Outcome> {
        let job = Arc::new(self.hunt.job(start)?);
        let shards = self.session.settings.shard.map_or(1, |shard| shard.count);
        let share = job.size() / u128::from(shards);
        job.raise_bar(self.harvest.opening_bar(&self.hunt.goal, share));
        let search = self.session.start(
            job.clone(),
            SearchOptions {
                checkpoint: self.hunt.custody == Custody::Results,
                keep_hits: false,
                time_limit: self.hunt.time.map(|time| time.saturating_sub(self.began.elapsed())),
                ..SearchOptions::default()
            },
        )?;
        // A finished shard's hits are shown again, and others that an earlier run did not get to.
        take(self, &job, &Vec::from_iter(search.progress().hits.iter().copied()))?;
        let mut odds = Odds::new(self, &job);
        if self.harvest.found == 0 {
            odds.since = -size_of_units(&*job, &search.progress().done);
        }
        let outcome = search.finish(|update| match update {
            Update::Hits(hits) => take(self, &job, hits),
            Update::Status(status) => {
                self.rate = status.rate;
                odds.describe(self, &job, status);
                Ok(if self.harvest.is_complete() { Flow::Satisfied } else { Flow::Continue })
            }
            _ => Ok(Flow::Continue),
        })?;
        self.tried += outcome.tried;
        Ok(outcome)
    }

    fn sum_up(&self, ending: Ending) -> Result<()> {
        let (found, seconds) = (self.harvest.found, self.began.elapsed().as_secs_f64());
        let (tried, speed) = (outlook::amount(self.tried), self.tried / seconds / 1e6);
        let lately = if self.rate > 0.0 {
            format!(", lately {:.1} M/s", self.rate / 1e6)
        } else {
            String::new()
        };
        match self.session.is_remote() {
            // The work may have been done long before this run.
            true => log::info!("{found} found"),
            false => log::info!(
                "{found} found in {tried} addresses and {seconds:.2} s: {speed:.1} M/s with set-up{lately}"
            ),
        }
        match ending {
            _ if found > 0 => Ok(()),
            Ending::TimeUp => Err(no_match("no match within the time limit")),
            _ if self.session.settings.shard.is_some() => Err(no_match("no match in this shard")),
            _ => Err(no_match("no match in this span")),
        }
    }
}

/// The odds of the next result.
struct Odds {
    chance: f64,
    /// The results so far, and the job's count of addresses when the last came.
    found: u64,
    since: f64,
}

impl Odds {
    fn new(run: &Run, job: &VanityJob) -> Self {
        Self {
            chance: job.inputs.goal.chance(run.harvest.bar()),
            found: run.harvest.found,
            since: 0.0,
        }
    }

    fn describe(&mut self, run: &Run, job: &VanityJob, status: &mut Status) {
        let Harvest { found, best, .. } = run.harvest;
        if found != self.found {
            // Only a bar changes the chance, which is slow to find for many alternatives.
            self.chance = best.map_or(self.chance, |_| job.inputs.goal.chance(run.harvest.bar()));
            (self.found, self.since) = (found, status.tried);
        }
        if run.hunt.span.is_none() {
            status.fraction = None;
            status.time_left = run.hunt.time.and(status.time_left);
        }
        let outlook = outlook::remark(self.chance, status.tried - self.since, status);
        status.remark = match best {
            Some(best) if run.hunt.keep.only_better => {
                format!("best score {best}; for a better one: {outlook}")
            }
            _ if found > 0 => format!("{found} found; for the next: {outlook}"),
            _ => outlook,
        };
    }
}
