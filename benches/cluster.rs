//! How much work one nats-server can hand out and take back.
//!
//! A hundred real workers and a collector run a workload that costs nothing, one unit to a chunk.
//! They share this machine with the server, so a server on its own carries more.

#[path = "../tests/common/mod.rs"]
mod common;
#[path = "../tests/cluster/server.rs"]
#[allow(dead_code)]
mod server;

use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::{ArgMatches, Command, Parser};
use quern::config::Settings;
use quern::internals::nats::{self, Access, Client, CollectMode, Collector, WorkOptions};
use quern::registry::Variant;
use quern::scheduler::{Case, Engine, HostEngine, Job, Setup, Verdict, Watch};
use quern::session::{Flow, Outcome, SearchOptions, Session, Silent, Stop};
use quern::store::Candidate;
use quern::workloads::{Task, Workload};
use quern::{Error, Result};
use serde_json::Value;

const WORKERS: usize = 100;
const UNITS: u64 = 20_000;
const VARIANTS: &[Variant] = &[Variant { name: "nothing", ..Variant::BASIC }];

/// The workload, and its only job: units of one candidate, which is never a hit.
struct Nothing;

impl Job for Nothing {
    fn workload(&self) -> &'static str {
        "nothing"
    }

    fn inputs(&self) -> Value {
        Value::Null
    }

    fn title(&self) -> String {
        "nothing".into()
    }

    fn units(&self) -> u64 {
        UNITS
    }

    fn unit_size(&self, _: u64) -> u64 {
        1
    }

    fn variants(&self) -> &'static [Variant] {
        VARIANTS
    }

    fn open(&self, _: &Setup) -> Result<Box<dyn Engine>> {
        Ok(Box::new(HostEngine::new(1, |_, _| Vec::new())))
    }

    fn examine(&self, _: Candidate, _: &Watch) -> Verdict {
        Verdict::default()
    }

    fn known_answers(&self) -> Vec<Case> {
        Vec::new()
    }
}

impl Workload for Nothing {
    fn name(&self) -> &'static str {
        "nothing"
    }

    fn commands(&self) -> Vec<Command> {
        Vec::new()
    }

    fn plan(&self, _: &str, _: &ArgMatches, _: &Settings) -> Result<Task> {
        Err(Error::bad_input("it has no command"))
    }

    fn variants(&self) -> &'static [Variant] {
        VARIANTS
    }

    fn job(&self, _: &Value) -> Result<Arc<dyn Job>> {
        Ok(Arc::new(Self))
    }

    fn conclude(&self, _: &Outcome, _: &Session) -> Result<()> {
        Ok(())
    }

    fn selftest_cases(&self, _: bool) -> Vec<Case> {
        Vec::new()
    }

    fn bench_jobs(&self) -> Vec<Arc<dyn Job>> {
        Vec::new()
    }
}

fn main() -> Result<()> {
    let server = server::Server::start("").ok_or(Error::other("nats-server is not installed"))?;
    let access = Access::parse_from(["", "--server", &server.address]);
    let stop = Stop::default();
    let session = || {
        Session::new(Settings::parse_from(["", "--device", "cpu"]), Arc::new(Silent), stop.clone())
    };
    let connect = || Client::open(&access, stop.clone());
    let clients: Vec<_> = (0..WORKERS).map(|_| connect()).collect::<Result<_>>()?;
    let options = WorkOptions { take: Duration::from_nanos(1), idle_limit: None, name: None };
    let collecting =
        session().with_backend(Arc::new(Collector::new(connect()?, CollectMode::Wait)));
    let search = collecting.start(
        Arc::new(Nothing),
        SearchOptions { checkpoint: false, ..SearchOptions::default() },
    )?;
    let began = Instant::now();
    let (outcome, seconds) = std::thread::scope(|scope| {
        for client in &clients {
            scope.spawn(|| {
                let ended = nats::work(client, &session(), &[Box::new(Nothing)], &options);
                assert_eq!(ended, Err(Error::stopped()));
            });
        }
        let finished = (search.finish(|_| Ok(Flow::Continue)), began.elapsed().as_secs_f64());
        stop.request();
        finished
    });
    assert_eq!(outcome?.map(|it| it.progress.done.len()), Some(UNITS));
    let rate = UNITS as f64 / seconds;
    println!("{WORKERS} workers did {UNITS} units in {seconds:.1} s: {rate:.0} units a second");
    Ok(())
}
