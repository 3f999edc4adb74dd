//! A search for numbers whose hash is tiny, on make-believe devices.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use clap::Parser;
use quern::config::Settings;
use quern::device::{Device, DeviceKind, KernelFile};
use quern::internals::{Event, Scheduler};
use quern::registry::Variant;
use quern::scheduler::{
    Answer, Batch, Case, Engine, Job, Setup, Shape, Span, Stream, Verdict, Watch,
};
use quern::session::{Session, Silent, Stop};
use quern::store::{Candidate, Progress};
use quern::{Error, Result};
use serde_json::{Value, json};

use crate::common::Folder;

pub const UNIT: u64 = 10_000;
const HIT_RARITY: u32 = 16;

const ON_A_GPU: Variant =
    Variant { sources: &[KernelFile { path: "", text: "" }], ..Variant::BASIC };
const VARIANTS: &[Variant] = &[
    Variant { name: "first", ..ON_A_GPU },
    Variant { name: "second", rank: |_| Some(1), ..ON_A_GPU },
    Variant { name: "host", ..Variant::BASIC },
    Variant { name: "spare", rank: |_| Some(1), ..Variant::BASIC },
];

/// Where and when a batch of real work runs.
pub struct Moment<'a> {
    pub device: &'a str,
    pub variant: &'a str,
    pub first_unit: u64,
    toy: &'a Toy,
}

impl Moment<'_> {
    /// Does the batch rightly, but only once these devices have had work, so that they get some.
    pub fn right_after(&self, devices: &[&str]) -> Conduct {
        while !devices.iter().all(|device| self.toy.has_had_work(device)) {
            std::thread::sleep(Duration::from_millis(1));
        }
        Conduct::Right
    }
}

/// What a device does with a batch of real work.
pub enum Conduct {
    Right,
    Fail,
    Hang,
    /// Passes over one candidate in this many.
    Skip(u64),
    /// Passes over the hits alone, which no count shows.
    MissHits,
}

type Script = Arc<dyn Fn(&Moment) -> Conduct + Send + Sync>;

#[derive(Clone)]
pub struct Toy {
    pub units: u64,
    script: Script,
    /// Candidates in the real work that devices have answered for.
    pub answered: Arc<AtomicU64>,
    /// How long an engine's first launch takes, as where a driver compiles only then.
    pub first_launch: Duration,
    devices_with_work: Arc<Mutex<BTreeSet<String>>>,
}

fn zeros(Candidate { unit, index }: Candidate) -> u32 {
    fastrand::Rng::with_seed(unit * UNIT + index).u64(..).leading_zeros()
}

impl Toy {
    pub fn new(units: u64, script: impl Fn(&Moment) -> Conduct + Send + Sync + 'static) -> Self {
        Self {
            units,
            script: Arc::new(script),
            answered: Arc::default(),
            first_launch: Duration::ZERO,
            devices_with_work: Arc::default(),
        }
    }

    /// Whether a device has been given a batch of real work.
    pub fn has_had_work(&self, device: &str) -> bool {
        self.devices_with_work.lock().unwrap().contains(device)
    }

    pub fn hits(&self) -> BTreeSet<Candidate> {
        let all =
            (0..self.units).flat_map(|unit| Span { unit, first: 0, count: UNIT }.candidates());
        all.filter(|&candidate| zeros(candidate) >= HIT_RARITY).collect()
    }
}

impl Job for Toy {
    fn workload(&self) -> &'static str {
        "toy"
    }

    fn inputs(&self) -> Value {
        json!(self.units)
    }

    fn title(&self) -> String {
        "the toy".into()
    }

    fn units(&self) -> u64 {
        self.units
    }

    fn unit_size(&self, _: u64) -> u64 {
        UNIT
    }

    fn variants(&self) -> &'static [Variant] {
        VARIANTS
    }

    fn open(&self, setup: &Setup) -> Result<Box<dyn Engine>> {
        let device = setup.device.info.name.clone();
        Ok(Box::new(ToyDevice { device, waiting: Vec::new(), compiled: Arc::default() }))
    }

    fn examine(&self, candidate: Candidate, watch: &Watch) -> Verdict {
        let zeros = zeros(candidate);
        Verdict { hit: zeros >= HIT_RARITY, near_miss: zeros >= watch.rarity, tolerated: false }
    }

    fn known_answers(&self) -> Vec<Case> {
        Vec::new()
    }
}

#[derive(Clone)]
struct ToyDevice {
    device: String,
    waiting: Vec<Batch>,
    compiled: Arc<OnceLock<()>>,
}

impl Engine for ToyDevice {
    fn shape(&self, _: &dyn Job) -> Shape {
        Shape { granule: 5 * UNIT / 2, most: 5 * UNIT / 2 }
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(self.clone()))
    }
}

impl Stream for ToyDevice {
    fn submit(&mut self, batch: &Batch) -> Result<()> {
        self.waiting.push(batch.clone());
        Ok(())
    }

    fn collect(&mut self, _: Duration) -> Result<Option<Answer>> {
        let Batch { job, spans, watch, .. } = self.waiting.remove(0);
        let toy: &Toy = job.expect();
        self.compiled.get_or_init(|| std::thread::sleep(toy.first_launch));
        // The start-up check and the samples have one span, and always go right.
        let (is_work, first_unit) = (spans.len() > 1, spans[0].unit);
        let moment = Moment { device: &self.device, variant: watch.variant.name, first_unit, toy };
        toy.devices_with_work.lock().unwrap().extend(is_work.then(|| self.device.clone()));
        let conduct = if is_work { (toy.script)(&moment) } else { Conduct::Right };
        let (skipped, most_zeros) = match conduct {
            Conduct::Right => (u64::MAX, u32::MAX),
            Conduct::Skip(one_in) => (one_in, u32::MAX),
            Conduct::MissHits => (u64::MAX, HIT_RARITY - 1),
            Conduct::Fail => return Err(Error::no_device("it fell off the bus")),
            Conduct::Hang => loop {
                std::thread::park();
            },
        };
        toy.answered.fetch_add(
            spans.iter().map(|span| span.count * u64::from(is_work)).sum(),
            Ordering::Relaxed,
        );
        let tried =
            spans.into_iter().flat_map(Span::candidates).filter(|c| (c.index + 1) % skipped != 0);
        let reported = watch.rarity.min(HIT_RARITY)..=most_zeros;
        Ok(Some(Answer::Reports(tried.filter(|&c| reported.contains(&zeros(c))).collect())))
    }
}

pub fn settings(flags: &str) -> Settings {
    Settings::parse_from(["quern"].into_iter().chain(flags.split_whitespace()))
}

/// A session on the CPU device, where the toy's variants are `host` and then `spare`.
pub fn session(folder: &Folder, flags: &str) -> Session {
    let mut settings = settings(&format!("--device cpu {flags}"));
    settings.dir = folder.path().into();
    Session::new(settings, Arc::new(Silent), Stop::default())
}

/// Make-believe GPUs with these names.
pub fn gpus(names: &[&str]) -> Vec<Arc<Device>> {
    let gpu = |&name: &&str| {
        let mut device = Device::host();
        (device.info.kind, device.info.name, device.info.identity) =
            (DeviceKind::Gpu, name.into(), format!("toy {name}"));
        Arc::new(device)
    };
    names.iter().map(gpu).collect()
}

/// Runs the whole job. Returns how it ended, and what the events told; none may repeat itself.
pub fn run(toy: &Toy, devices: &[&str], flags: &str) -> (Result<()>, Progress) {
    let scheduler = Scheduler::start(&gpus(devices), &settings(flags)).unwrap();
    let run = scheduler.submit(Arc::new(toy.clone()), (0..toy.units).into()).unwrap();
    let (mut progress, began) = (Progress::default(), Instant::now());
    loop {
        assert!(began.elapsed() < Duration::from_secs(300), "the run does not end");
        match run.next(Duration::from_millis(20)) {
            Ok(None) => {}
            Ok(Some(Event::Hits(hits))) => {
                assert!(hits.into_iter().all(|hit| progress.hits.insert(hit)))
            }
            Ok(Some(Event::Audited { units, origin })) => {
                assert_eq!(units.without(&progress.done), units);
                progress.add(&units, &origin);
            }
            Ok(Some(Event::Barred(origin))) => {
                let units = progress.retract(&origin);
                progress.hits.retain(|hit| !units.contains(hit.unit));
            }
            Ok(Some(Event::Finished)) => return (Ok(()), progress),
            Err(error) => return (Err(error), progress),
        }
    }
}

#[track_caller]
pub fn assert_complete(toy: &Toy, (ending, progress): &(Result<()>, Progress)) {
    assert_eq!(*ending, Ok(()));
    assert_eq!(progress.done, (0..toy.units).into());
    assert_eq!(progress.hits, toy.hits());
    assert!(!progress.hits.is_empty());
}
