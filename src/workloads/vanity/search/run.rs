//! The loop that runs a search, on this machine's devices or on a cluster.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::odds::{self, NextResult};
use super::own_keys::{KeyOutput, make_key};
use super::record::{Recorder, already_running};
use super::request::{OutputPolicy, SearchRequest};
use super::result_set::ResultSet;
use super::resume::{ResumeState, StateFile};
use crate::scheduler::size_of_units;
use crate::session::{Ending, Flow, Outcome, SearchOptions, Session, Update};
use crate::store::Candidate;
use crate::store::files::{self, FileLock};
use crate::workloads::vanity::job::VanityJob;
use crate::workloads::vanity::keys::{KeyDir, PrivateKey, Seed};
use crate::workloads::vanity::results::{self, Finding};
use crate::workloads::vanity::target::Target;
use crate::{Error, ErrorKind, Result};

/// Whose secret a search starts from. Keys from one seed are related, so a seed gives one key.
enum KeyPolicy<'a> {
    /// The user's public key, or none for salts. One job gives all the results.
    Given,
    /// A new seed, and so a new job, for each key. Seeds stay in memory.
    FreshSeed(KeyOutput<'a>),
    /// One seed for one key, saved first because a cluster's job outlives this process.
    SavedSeed(KeyOutput<'a>, Box<Seed>),
}

impl KeyPolicy<'_> {
    fn output(&self) -> Option<&KeyOutput<'_>> {
        match self {
            Self::Given => None,
            Self::FreshSeed(output) | Self::SavedSeed(output, _) => Some(output),
        }
    }
}

/// One run of a search.
struct SearchRun<'a> {
    request: &'a SearchRequest,
    session: &'a Session,
    keys: KeyPolicy<'a>,
    state: ResumeState,
    /// `None` for a search that cannot be resumed.
    state_file: Option<StateFile>,
    recorder: Recorder<'a>,
    results: ResultSet,
    /// The finding that gets a key when its job ends.
    chosen: Option<Finding>,
    began: Instant,
    /// Addresses tried in this run, by its finished jobs.
    tried: f64,
    /// Addresses a second, over the last few seconds.
    rate: f64,
}

impl SearchRequest {
    /// Searches until there are enough results, the span or the time ends, or a signal comes.
    /// It takes up an unfinished search of the same request in the session's folder.
    pub fn run(&self, session: &Session) -> Result<()> {
        let fresh = ResumeState::new(self.fresh_start()?)?;
        let job = self.job(fresh.start.number(), None)?;
        let saves_seed =
            matches!(self.output, OutputPolicy::Keys(_)) && session.backend.keeps_jobs();
        if saves_seed {
            self.check_one_key()?;
        }
        odds::announce(&self.goal, self.stop_rule, job.size() as f64);
        if self.output == OutputPolicy::ShowOnly {
            let recorder = Recorder::show_only(session);
            return SearchRun::new(self, session, KeyPolicy::Given, fresh, None, recorder).finish();
        }

        session.make_dir()?;
        let key = self.key(&job, session.settings.shard);
        // The names differ because a local search that stops with no result removes its file,
        // while a cluster's job still needs its own.
        let extension = if saves_seed { "seeded" } else { "search" };
        let path = key.path(&session.settings.dir).with_extension(extension);
        // A second process with the same key search must not resume this one, or both would show
        // the same keys. It gets no state file.
        let lock = FileLock::try_take(&files::sibling(&path, ".", ".lock"))?;
        let lock = lock.map(FileLock::removing_file);
        if lock.is_none() && (self.output == OutputPolicy::Results || saves_seed) {
            return Err(already_running(session));
        }
        let path = lock.is_some().then_some(path);
        let name = path.as_deref().and_then(Path::file_name).and_then(|name| name.to_str());
        let recorder = Recorder::open(session, name.unwrap_or(&fresh.search), path.as_deref())?;
        if recorder.has_ended() {
            log::info!("the search had ended; see {}", results::path(session).display());
            return recorder.close();
        }

        let load = |path: &Path| ResumeState::load(path, &results::path(session));
        let saved = path.as_deref().map(load).transpose()?.flatten().filter(|saved| {
            saved.seed.is_some() == saves_seed && self.job(saved.start.number(), None).is_ok()
        });
        let (is_new, mut state) = (saved.is_none(), saved.unwrap_or(fresh));
        let keys = self.key_policy(session, &mut state, path.as_deref())?;
        session.backend.local_devices()?;
        if let Some(path) = path.as_deref().filter(|_| is_new) {
            state.save(path)?;
        }
        let state_file = path.map(|path| StateFile { path, is_new });
        let mut run = SearchRun::new(self, session, keys, state, state_file, recorder);
        run.resume()?;
        run.finish()
    }

    /// Gets the password and tries the folder of keys. A saved seed is loaded, or made and noted
    /// in `state`.
    fn key_policy<'a>(
        &'a self,
        session: &'a Session,
        state: &mut ResumeState,
        path: Option<&Path>,
    ) -> Result<KeyPolicy<'a>> {
        let OutputPolicy::Keys(flags) = &self.output else { return Ok(KeyPolicy::Given) };
        let password = match state.seed {
            Some(_) => flags.password(session)?,
            None => flags.new_password(session)?,
        };
        let output = KeyOutput { session, flags, dir: KeyDir::open(session, password)? };
        let Some(path) = path.filter(|_| session.backend.keeps_jobs()) else {
            return Ok(KeyPolicy::FreshSeed(output));
        };
        let seed = match state.seed {
            None => Seed::create(&output.dir)?,
            Some(address) => Seed::load(&output.dir, address).map_err(|cause| {
                Error::bad_input(format_args!(
                    "{cause}. This search needs the seed and password that it was submitted with; \
                     if those are lost, delete {} to start afresh",
                    path.display()
                ))
            })?,
        };
        state.seed = Some(seed.key().address());
        log::info!("the search's seed is in {}", seed.path.display());
        Ok(KeyPolicy::SavedSeed(output, Box::new(seed)))
    }

    /// Refuses a request that needs more than one seed, or would never choose its key.
    fn check_one_key(&self) -> Result<()> {
        let has_end = self.time.is_some() || self.stop_rule.stop_score.is_some();
        let advice = match (self.stop_rule.only_better, self.stop_rule.count) {
            (_, Some(1)) => return Ok(()),
            (true, _) if has_end => return Ok(()),
            (true, _) => "the best at its end, so give it `time` or `stop-score`",
            (false, _) => "so give each key a job of its own",
        };
        Err(Error::bad_input(format_args!(
            "a cluster search without `public-key` yields one key, {advice}"
        )))
    }
}

impl<'a> SearchRun<'a> {
    fn new(
        request: &'a SearchRequest,
        session: &'a Session,
        keys: KeyPolicy<'a>,
        state: ResumeState,
        state_file: Option<StateFile>,
        recorder: Recorder<'a>,
    ) -> Self {
        Self {
            request,
            session,
            keys,
            state,
            state_file,
            recorder,
            results: ResultSet::new(request.stop_rule, &request.goal),
            chosen: None,
            began: Instant::now(),
            tried: 0.0,
            rate: 0.0,
        }
    }

    /// Counts the results of earlier runs. The last is shown again if it is the best score so far,
    /// or completes the search.
    fn resume(&mut self) -> Result<()> {
        let (mut last, mut adopted) = (None, Ok(()));
        let Some(StateFile { path, .. }) = &self.state_file else { return Ok(()) };
        results::for_each(path, "", |address, result| {
            self.results.add_earlier(address, self.request.goal.score(address));
            match self.keys.output() {
                None => last = Some(result),
                Some(output) if adopted.is_ok() => {
                    adopted = output.adopt(result).map(|result| last = result);
                }
                Some(_) => {}
            }
        })?;
        adopted?;
        let found = self.results.found;
        if found > 0 {
            log::info!("resuming a search that has {found} of its results");
        }
        match last {
            _ if found == 0 || !self.request.stop_rule.only_better && !self.has_enough() => {}
            Some(last) => results::show(self.session, &last)?,
            None => log::warn!("the last result is not shown again: its key is no longer there"),
        }
        Ok(())
    }

    fn has_enough(&self) -> bool {
        let is_seed_used = matches!(self.keys, KeyPolicy::SavedSeed(..)) && self.results.found > 0;
        is_seed_used || self.results.is_complete()
    }

    /// Runs the jobs, and removes the state's file once there is nothing to resume.
    fn finish(mut self) -> Result<()> {
        let ended = self.run_jobs();
        let has_results = self.results.found > 0;
        let is_new = self.state_file.as_ref().is_some_and(|file| file.is_new);
        let is_over = match &ended {
            Ok(Some((ending, _))) if self.is_final(*ending) => true,
            _ if has_results => false,
            Err(error) if error.kind == ErrorKind::BadInput && is_new => true,
            // Fresh seeds are never saved, so only results are left to resume from.
            _ => matches!(self.keys, KeyPolicy::FreshSeed(_)),
        };
        let ended = ended.map(|ended| ended.map(|(ending, file)| (self.sum_up(ending), file)));
        match ended {
            Ok(Some((summary, checkpoint))) if is_over => {
                self.recorder.end(checkpoint, has_results).and(summary)
            }
            Ok(Some((summary, _))) => self.recorder.close().and(summary),
            Ok(None) => self.recorder.close(),
            Err(error) if is_over => Err::<(), _>(error).and(self.recorder.end(None, false)),
            // The journal may hold a commit that failed, which the next run completes.
            Err(error) => Err(error),
        }
    }

    /// A search goes on in a later run after its time is up, unless that ends a saved seed's job.
    fn is_final(&self, ending: Ending) -> bool {
        ending != Ending::TimeUp || matches!(self.keys, KeyPolicy::SavedSeed(..))
    }

    /// How the last job ended, and its checkpoint; `None` if it is left to a cluster.
    fn run_jobs(&mut self) -> Result<Option<(Ending, Option<PathBuf>)>> {
        if self.keys.output().is_none() {
            self.announce_start();
        } else if self.has_enough() {
            return Ok(Some((Ending::Satisfied, None)));
        }
        loop {
            let Some(outcome) = self.run_job()? else { return Ok(None) };
            if !matches!(self.keys, KeyPolicy::FreshSeed(_)) || self.results.is_complete() {
                return Ok(Some((outcome.ending, outcome.checkpoint)));
            }
            self.session.stop.check()?;
            if self.request.time.is_some_and(|time| self.began.elapsed() >= time) {
                return Ok(Some((Ending::TimeUp, None)));
            }
            self.state.start = self.request.target.random_start()?.into();
        }
    }

    /// Logs the start, with which a search of a given key or of salts can be repeated, and any
    /// caution about its results.
    fn announce_start(&self) {
        if self.request.output != OutputPolicy::ShowOnly {
            log::info!("searching from --start {}", self.state.start);
        }
        let caution = match &self.request.target {
            Target::Keys(_) => (self.request.stop_rule.count != Some(1))
                .then_some("results from one public key are related: keep only one"),
            Target::Salts(salts) => salts.caution(self.state.start.number()),
        };
        if let Some(caution) = caution {
            log::warn!("{caution}");
        }
    }

    /// Runs one job to its end, and delivers the key that it yields, if any.
    fn run_job(&mut self) -> Result<Option<Outcome>> {
        let seed = match &self.keys {
            KeyPolicy::Given => None,
            KeyPolicy::FreshSeed(_) => Some(PrivateKey::draw()?),
            KeyPolicy::SavedSeed(_, seed) => Some(seed.key().clone()),
        };
        // Whatever can fail in encrypting a key fails now, before there is a key to lose.
        let encryptor = self.keys.output().map(|it| it.dir.encryptor()).transpose()?.flatten();
        let public_key = seed.as_ref().map(PrivateKey::public_key);
        let job = Arc::new(self.request.job(self.state.start.number(), public_key)?);
        let outcome = self.search(&job);
        // A fresh seed dies with this call, so its key is made even if the job then failed. A saved
        // seed gives only one key, which waits for the job's end.
        let is_due = matches!(self.keys, KeyPolicy::FreshSeed(_)) || matches!(outcome, Ok(Some(_)));
        if let (Some(seed), Some(finding)) = (seed, self.chosen.take().filter(|_| is_due)) {
            let file = make_key(&seed, &job, finding)?;
            if let KeyPolicy::SavedSeed(output, seed) = &mut self.keys {
                seed.use_for(file.address(), &output.dir, self.session)?;
                log::info!("the seed gives this key too: delete it, or guard it as well");
                // The lower scores before this one got no key, so they do not count.
                self.results.found = 1;
            }
            let result = |key| finding.to_json(&job, &self.state.search, Some(key));
            let output = self.keys.output().expect("a seed comes with a place for its key");
            output.deliver(&file, encryptor, result, &mut self.recorder)?;
        }
        outcome
    }

    fn search(&mut self, job: &Arc<VanityJob>) -> Result<Option<Outcome>> {
        let Self { request, session, .. } = *self;
        let shards = session.settings.shard.map_or(1, |shard| shard.count);
        job.raise_bar(self.results.opening_bar(&request.goal, job.size() / u128::from(shards)));
        let saves_seed = matches!(self.keys, KeyPolicy::SavedSeed(..));
        let options = SearchOptions {
            checkpoint: request.output == OutputPolicy::Results || saves_seed,
            // Other searches record their hits as they come.
            keep_hits: saves_seed,
            time_limit: match saves_seed {
                true => request.time,
                false => request.time.map(|time| time.saturating_sub(self.began.elapsed())),
            },
            ..SearchOptions::default()
        };
        let search = session.start(job.clone(), options)?;
        // The checkpoint may hold hits: a finished shard's, or some that were not yet recorded.
        let _ = self.take_hits(job, &Vec::from_iter(search.progress().hits.iter().copied()))?;
        let tried_before = size_of_units(&**job, &search.progress().done);
        let mut next = NextResult::new(&request.goal, &self.results, tried_before);
        let outcome = search.finish(|update| match update {
            Update::Hits(hits) => self.take_hits(job, hits),
            Update::Status(status) => {
                self.rate = status.rate;
                if request.span.is_none() {
                    status.fraction = None;
                    status.time_left = request.time.and(status.time_left);
                }
                status.remark = next.remark(&request.goal, &self.results, status);
                Ok(if self.results.is_complete() { Flow::Satisfied } else { Flow::Continue })
            }
            _ => Ok(Flow::Continue),
        })?;
        self.tried += outcome.as_ref().map_or(0.0, |it| it.tried);
        Ok(outcome)
    }

    /// Delivers the results among a job's verified hits, or chooses the one that gets a key.
    fn take_hits(&mut self, job: &VanityJob, hits: &[Candidate]) -> Result<Flow> {
        match self.keys {
            KeyPolicy::Given => {
                let findings = self.results.add_all(job, hits, &self.session.stop)?;
                self.recorder.deliver(job, &self.state.search, &findings)?;
            }
            KeyPolicy::FreshSeed(_) => {
                self.chosen = self.results.add_best(job, hits);
                if self.chosen.is_some() {
                    return Ok(Flow::Satisfied);
                }
            }
            KeyPolicy::SavedSeed(..) => {
                let mut findings = self.results.add_all(job, hits, &self.session.stop)?;
                self.chosen = findings.pop().or(self.chosen);
            }
        }
        job.raise_bar(self.results.bar());
        Ok(if self.results.is_complete() { Flow::Satisfied } else { Flow::Continue })
    }

    fn sum_up(&self, ending: Ending) -> Result<()> {
        let (found, seconds) = (self.results.found, self.began.elapsed().as_secs_f64());
        if self.session.backend.keeps_jobs() {
            // The work may have been done long before this run.
            log::info!("{found} found");
        } else {
            let (tried, speed) = (odds::amount(self.tried), self.tried / seconds / 1e6);
            let lately = match self.rate > 0.0 {
                true => format!(", lately {:.1} M/s", self.rate / 1e6),
                false => String::new(),
            };
            log::info!(
                "{found} found in {tried} addresses and {seconds:.2} s: {speed:.1} M/s with set-up{lately}"
            );
        }
        let no_match = match ending {
            _ if found > 0 => return Ok(()),
            Ending::TimeUp => "no match within the time limit",
            _ if self.session.settings.shard.is_some() => "no match in this shard",
            _ => "no match in this span",
        };
        Err(Error::new(ErrorKind::NoMatch, no_match))
    }
}
