//! Joins the `.shard` files that runs with `--shard` leave.
//!
//! Only the set of finished units counts, so order and repeats do not matter, and shards of
//! different counts may fill each other's gaps.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::config::Shard;
use crate::scheduler::{Event, Job, Wanted, size_of_units};
use crate::session::{Backend, Outcome, SearchOptions, Session, Submission};
use crate::store::{Checkpoint, Origin, Progress, UnitSet, files};
use crate::workloads::Workload;
use crate::{Context, Error, ErrorKind, Result};

/// A refusal names at most this many runs of missing shards.
const MOST_NAMED: usize = 50;

/// The shards in some folders, by the hash of their job.
pub struct Shards(BTreeMap<String, Joined>);

/// All that the shards of one job know.
struct Joined {
    job: Arc<dyn Job>,
    progress: Progress,
    /// For each count of shards, the indices seen.
    seen: BTreeMap<u64, BTreeSet<u64>>,
    is_assigned: bool,
}

impl Shards {
    /// Reads the shards in these folders, or these files themselves, and verifies every hit again.
    /// A shard that is damaged, or that the host refutes, counts as missing.
    pub fn read(places: &[PathBuf], workloads: &[Box<dyn Workload>]) -> Result<Self> {
        let mut shards = Vec::new();
        for place in places {
            let paths = match place.is_file() {
                true => vec![place.clone()],
                false => files::list(place, &["shard"])?,
            };
            for path in paths {
                shards.extend(ShardFile::read(path, workloads)?);
            }
        }
        let mut barred = BTreeMap::<_, BTreeSet<_>>::new();
        for ShardFile { checkpoint: Checkpoint { job, progress, .. }, .. } in &shards {
            barred.entry(job.hash()).or_default().extend(progress.barred.iter().cloned());
        }
        let mut jobs = BTreeMap::new();
        for mut file in shards {
            let hash = file.checkpoint.job.hash();
            file.retract(&barred[&hash]);
            let ShardFile { job, shard, checkpoint, .. } = file;
            let joined = jobs.entry(hash).or_insert_with(|| Joined {
                job,
                progress: Progress::default(),
                seen: BTreeMap::new(),
                is_assigned: false,
            });
            joined.progress.merge(checkpoint.progress);
            joined.seen.entry(shard.count).or_default().insert(shard.index);
            joined.is_assigned |= checkpoint.is_assigned;
        }
        if jobs.is_empty() {
            return Err(Error::bad_input(
                "found no .shard file to merge; name the folders that the runs with --shard had as --dir",
            ));
        }
        Ok(Self(jobs))
    }

    /// Whether some are stages of a work file. They are joined by running that file's task with
    /// these shards as its [`Backend`].
    pub fn has_assigned_jobs(&self) -> bool {
        self.0.values().any(|joined| joined.is_assigned)
    }

    /// Prints and records every other job that is whole, then refuses those that are not. With
    /// `partial`, a search for a few hits or the best gives what it has.
    pub fn conclude(
        &self,
        partial: bool,
        session: &Session,
        workloads: &[Box<dyn Workload>],
    ) -> Result<()> {
        let mut jobs: Vec<_> = self.0.values().filter(|joined| !joined.is_assigned).collect();
        jobs.sort_by_cached_key(|joined| joined.job.title());
        let (mut refusals, mut verdict) = (Vec::new(), Ok(()));
        for joined @ Joined { job, progress, .. } in jobs {
            session.stop.check()?;
            // Selecting raises a job's bar, so it is done on a copy.
            let (workload, copy) = super::remake(&job.key(None), workloads)?;
            let mut results = Vec::from_iter(progress.hits.iter().copied());
            let wanted = copy.select_results(&mut results);
            let has_some = wanted == Wanted::More && !results.is_empty();
            match joined.lack(&UnitSet::from(0..job.units())) {
                Some(lack) if has_some && !partial => {
                    refusals.push(format!("{lack}; --partial takes the results so far"));
                }
                Some(lack) if !has_some && wanted != Wanted::Nothing => refusals.push(lack),
                _ => match workload
                    .conclude(&Outcome::assembled(job.clone(), progress.clone()), session)
                {
                    Err(error) if error.kind == ErrorKind::NoMatch => {
                        verdict = Err(error.within(job.title()))
                    }
                    concluded => concluded?,
                },
            }
        }
        match refusals.is_empty() {
            true => verdict,
            false => Err(Error::bad_input(refusals.join("\n"))),
        }
    }
}

/// One shard, whose hits the host has verified.
struct ShardFile {
    path: PathBuf,
    job: Arc<dyn Job>,
    shard: Shard,
    checkpoint: Checkpoint,
}

impl ShardFile {
    fn read(path: PathBuf, workloads: &[Box<dyn Workload>]) -> Result<Option<Self>> {
        let Some(checkpoint) = Checkpoint::load(&path)? else {
            return Ok(None);
        };
        let Checkpoint { job: key, progress, .. } = &checkpoint;
        let (_, job) = super::remake(key, workloads).refuse(path.display())?;
        let is_sound =
            job.agrees_with(progress) && progress.kernels.iter().all(|name| job.has_kernel(name));
        let shard = key.shard.filter(|shard| is_sound && shard.index < shard.count);
        if shard.is_none() {
            let (path, title) = (path.display(), job.title());
            log::warn!("{path} is no sound shard of {title}, so it counts as missing");
        }
        Ok(shard.map(|shard| Self { path, job, shard, checkpoint }))
    }

    /// Takes out the work of kernels that other shards of the job have barred. The file is written
    /// again, so that its next run does that work, and with another kernel.
    fn retract(&mut self, barred: &BTreeSet<Origin>) {
        for origin in &(barred - &self.checkpoint.progress.barred) {
            if self.checkpoint.progress.retract(origin).is_empty() {
                continue;
            }
            log::warn!(
                "{} rests on kernel {}, which gave a wrong answer on that device in another shard; \
                 run the shard again from this file",
                self.path.display(),
                origin.kernel
            );
            if let Err(error) = self.checkpoint.save(&self.path) {
                log::warn!("{error}; delete it, and run the shard with another --kernel");
            }
        }
    }
}

impl Joined {
    /// Names the shards that must still run before all of `wanted` is done, if any must.
    fn lack(&self, wanted: &UnitSet) -> Option<String> {
        let (job, missing) = (&*self.job, wanted.without(&self.progress.done));
        if missing.is_empty() {
            return None;
        }
        let share =
            size_of_units(job, &missing) / size_of_units(job, &(0..job.units()).into()).max(1.0);
        // Of several ways to cut the job, the one that is nearest to whole.
        let choices = self.seen.iter().map(|(&count, seen)| {
            let holder = |unit| Shard::holding(unit, job.units(), count).index;
            let lacking: UnitSet =
                missing.ranges().map(|run| holder(run.start)..holder(run.end - 1) + 1).collect();
            (count, seen, lacking)
        });
        let (count, seen, lacking) = choices.min_by_key(|(_, _, lacking)| lacking.len())?;
        let absent = lacking.without(&seen.iter().map(|&index| index..index + 1).collect());
        let kinds = [("missing", &absent), ("unfinished", &lacking.without(&absent))];
        let kinds = kinds.iter().filter(|(_, indices)| !indices.is_empty());
        let named: Vec<_> =
            kinds.map(|(kind, indices)| format!("{kind}: {}", list(indices))).collect();
        let (title, percent, named) = (job.title(), 100.0 * share, named.join("; "));
        Some(format!("{title} lacks {percent:.1}% of its work. Of its {count} shards, {named}"))
    }
}

/// Indices as `sbatch --array` takes them, such as `2,5-7`.
fn list(indices: &UnitSet) -> String {
    let runs = indices.ranges().enumerate().take(MOST_NAMED + 1);
    let runs = runs.map(|(place, run)| match run.end - 1 {
        _ if place == MOST_NAMED => "...".into(),
        last if last == run.start => last.to_string(),
        last => format!("{}-{last}", run.start),
    });
    runs.collect::<Vec<_>>().join(",")
}

impl Backend for Shards {
    fn has_job(&self, job: &dyn Job) -> bool {
        self.0.contains_key(&job.key(None).hash())
    }

    fn submit(
        &self,
        job: Arc<dyn Job>,
        units: UnitSet,
        _: &Progress,
        options: &SearchOptions,
    ) -> Result<Box<dyn Submission>> {
        let mut events = VecDeque::new();
        let end = match self.0.get(&job.key(None).hash()) {
            // It is merged by itself.
            _ if !options.is_assigned => Ok(None),
            None => Err(Error::bad_input(format_args!("found no shard of {}", job.title()))),
            Some(joined @ Joined { progress, .. }) => match joined.lack(&units) {
                Some(lack) => Err(Error::bad_input(lack)),
                None => {
                    events.push_back(Event::Hits(progress.hits.iter().copied().collect()));
                    events.extend(progress.origins.iter().map(|(origin, _)| Event::Audited {
                        units: units.clone(),
                        origin: origin.clone(),
                    }));
                    Ok(Some(Event::Finished))
                }
            },
        };
        Ok(Box::new(Replay { events, end }))
    }
}

/// A search that is over already. A refusal waits for its turn, as the search may prove needless.
struct Replay {
    events: VecDeque<Event>,
    end: Result<Option<Event>>,
}

impl Submission for Replay {
    fn next(&mut self, _: Duration) -> Result<Option<Event>> {
        self.events.pop_front().map_or_else(|| self.end.clone(), |event| Ok(Some(event)))
    }

    fn is_postponed(&self) -> bool {
        true
    }

    fn tried(&self) -> f64 {
        0.0
    }
}
