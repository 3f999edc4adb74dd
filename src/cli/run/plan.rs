//! Checks a whole batch file, and turns each job into its workload's task.
//!
//! A key's value comes from the command line, else the job, else the top of the file.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use clap::{Command, CommandFactory, FromArgMatches};
use serde_json::json;

use crate::config::Settings;
use crate::config::batch::{BatchFile, Entry, Table, keys_of, parse_as_flags};
use crate::registry::Registry;
use crate::session::{CheckedBatchFile, CheckedJob};
use crate::store::JobKey;
use crate::workloads::Workload;
use crate::{Context, Error, Result};

const WORKLOAD_KEY: &str = "workload";

/// Checks every key and job of `file`. If it has no job, or a `work_file` is named, the batch is
/// one work file. Nothing is written, and no device is opened.
pub fn batch(
    file: &Path,
    BatchFile { shared, jobs }: &BatchFile,
    work_file: Option<&Path>,
    flags: &Table,
    workloads: &[Box<dyn Workload>],
) -> Result<CheckedBatchFile> {
    let commands = workloads.iter().map(|it| (&**it, it.commands().swap_remove(0))).collect();
    let settings_keys = keys_of(&Settings::command(), &Table::default())?;
    let mut planner = Planner { commands, settings_keys, shared, flags, seen: HashMap::new() };
    planner.check_keys(shared, &planner.every_key()?)?;
    let settings = planner.settings(&Table::default())?;
    let jobs = match jobs.is_empty() || work_file.is_some() {
        true => vec![planner.work_file(work_file, jobs.is_empty())?],
        false => jobs.iter().map(|job| planner.job(job)).collect::<Result<_>>()?,
    };
    Ok(CheckedBatchFile { file: file.into(), settings, jobs })
}

struct Planner<'a> {
    /// Each workload, with the command whose arguments are its jobs' keys.
    commands: Vec<(&'a dyn Workload, Command)>,
    settings_keys: Vec<String>,
    shared: &'a Table,
    flags: &'a Table,
    /// How many jobs have had each hash, so that a job given twice runs twice.
    seen: HashMap<String, usize>,
}

impl Planner<'_> {
    /// The keys of all workloads.
    fn every_key(&self) -> Result<Vec<String>> {
        let keys = self.commands.iter().map(|(_, command)| keys_of(command, &Table::default()));
        Ok(keys.collect::<Result<Vec<_>>>()?.concat())
    }

    fn check_keys(&self, table: &Table, own_keys: &[String]) -> Result<()> {
        let known = own_keys.iter().chain(&self.settings_keys);
        let known = known.map(String::as_str).chain([WORKLOAD_KEY]);
        let is_unknown = |entry: &&Entry| !known.clone().any(|key| key == entry.key);
        let unknown = table.entries.iter().find(is_unknown);
        unknown.map_or(Ok(()), |entry| Err(entry.unknown(known)))
    }

    /// The job's value for each of `keys`, wherever it comes from.
    fn layered(&self, job: &Table, keys: &[String]) -> Table {
        Table::layered(&[self.flags, job, self.shared], keys, job.place.clone())
    }

    fn settings(&self, job: &Table) -> Result<Settings> {
        let matches = parse_as_flags(Settings::command(), &self.layered(job, &self.settings_keys))?;
        Settings::from_arg_matches(&matches).refuse(&job.place)
    }

    /// The job's settings, whose kernel and tunables must be the workload's.
    fn settings_for(&self, workload: &dyn Workload, job: &Table) -> Result<Settings> {
        let settings = self.settings(job)?;
        let checked = Registry { variants: workload.variants(), settings: &settings }.check_names();
        checked.map_err(|refusal| place(refusal, &self.layered(job, &self.settings_keys)))?;
        Ok(settings)
    }

    fn work_file(&self, file: Option<&Path>, has_no_job: bool) -> Result<CheckedJob> {
        let mut workloads = self.commands.iter().map(|&(workload, _)| workload);
        let found = workloads.find_map(|workload| Some((workload, workload.work_file_flags()?)));
        let (workload, command) = found.ok_or_else(|| Error::bad_input("name a batch file"))?;
        if has_no_job {
            self.refuse_headless_job(workload)?;
        }
        let settings = self.settings_for(workload, self.shared)?;
        let table = self.layered(self.shared, &keys_of(&command, &Table::default())?);
        let task = workload.plan_work_file(file, &parse_as_flags(command, &table)?, &settings);
        let task = task.map_err(|refusal| place(refusal, &table))?;
        Ok(CheckedJob { place: self.shared.place.clone(), settings, id: None, task })
    }

    /// A job that lacks its heading must not start the work file instead. It shows by another
    /// workload's name, or by the key of a workload's first argument without a flag.
    fn refuse_headless_job(&self, workload: &dyn Workload) -> Result<()> {
        let other =
            self.shared.get(WORKLOAD_KEY).filter(|it| it.choose(&[workload.name()]).is_err());
        let mut firsts = self.commands.iter().filter_map(|(_, it)| it.get_positionals().next());
        let stray = other.or_else(|| firsts.find_map(|arg| self.shared.get(arg.get_id().as_str())));
        stray.map_or(Ok(()), |entry| Err(entry.fault("there is no job; start each with [[job]]")))
    }

    fn job(&mut self, job: &Table) -> Result<CheckedJob> {
        let names: Vec<_> = self.commands.iter().map(|(workload, _)| workload.name()).collect();
        let Some(named) = job.get(WORKLOAD_KEY).or(self.shared.get(WORKLOAD_KEY)) else {
            self.check_keys(job, &self.every_key()?)?;
            let message = format!("the job needs `{WORKLOAD_KEY}`: one of {}", names.join(", "));
            return Err(Error::bad_input(message).within(&job.place));
        };
        let &(workload, ref command) = &self.commands[named.choose(&names)?];
        let any_key = keys_of(command, &Table::default())?;
        let own_keys = keys_of(command, &self.layered(job, &any_key))?;
        self.check_keys(job, &own_keys)?;
        let settings = self.settings_for(workload, job)?;
        let mut table = self.layered(job, &own_keys);
        let (arguments, task) = loop {
            let arguments = parse_as_flags(command.clone(), &table)?;
            let refusal = match workload.plan(command.get_name(), &arguments, &settings) {
                Ok(task) => break (arguments, task),
                Err(refusal) => refusal,
            };
            // A key at the top of the file is only for the jobs that take it.
            let is_surplus = |entry: &Entry| {
                refusal.is_not_applicable()
                    && refusal.keys().contains(&entry.key)
                    && self.shared.entries.contains(entry)
                    && job.get(&entry.key).is_none()
            };
            if !table.entries.iter().any(is_surplus) {
                return Err(place(refusal, &table));
            }
            table.entries.retain(|entry| !is_surplus(entry));
        };
        let keys = BTreeMap::from_iter(table.entries.iter().map(|it| (&it.key, it.texts())));
        let id = workload.batch_inputs(&arguments, json!(keys))?.map(|inputs| {
            let (own_dir, shard) = (job.get("dir").map(Entry::texts), settings.shard);
            let inputs = json!([inputs, own_dir, shard]);
            let hash = JobKey { workload: workload.name().into(), inputs, shard }.hash();
            let repeats = self.seen.entry(hash.clone()).or_default();
            *repeats += 1;
            format!("{hash}-{repeats}")
        });
        Ok(CheckedJob { place: job.place.clone(), settings, id, task })
    }
}

/// Puts a workload's refusal at the key that caused it, or else at the job, if that is in a file.
fn place(refusal: Error, table: &Table) -> Error {
    match table.cause_of(&refusal) {
        Some(entry) => refusal.within(format_args!("{}: `{}`", entry.place, entry.key)),
        None if table.place.is_empty() => refusal,
        None => refusal.within(&table.place),
    }
}
