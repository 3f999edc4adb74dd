//! A workload on a simulated device, whose speed is known and takes no processor time.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use clap::{ArgMatches, Command};
use quern::Result;
use quern::config::Settings;
use quern::device::Device;
use quern::internals::{KernelOnDevice, Registry};
use quern::registry::{Tunable, Tuning, Variant};
use quern::scheduler::{
    Answer, Batch, Case, Engine, Job, Setup, Shape, Span, Stream, Verdict, Watch,
};
use quern::session::{Outcome, Session};
use quern::store::Candidate;
use quern::workloads::{Task, Workload};
use serde_json::Value;

/// Candidates a second for `steady` with its default gear.
pub const RATE: f64 = 1e7;

const HIT: Candidate = Candidate { unit: 7, index: 77 };

/// Each gear is twice as fast as the one before, but the last is the slowest.
pub const GEAR: Tunable =
    Tunable { name: "gear", summary: "", values: &[1, 2, 3, 4], default: |_| 1, steps_down: false };

/// `swift` is thrice as fast as `steady`, against its rank. `hasty` misses the hit above first gear.
pub const VARIANTS: &[Variant] = &[
    Variant { name: "steady", tunables: &[GEAR], rank: |_| Some(0), ..Variant::BASIC },
    Variant { name: "swift", tunables: &[GEAR], rank: |_| Some(1), ..Variant::BASIC },
    Variant { name: "hasty", tunables: &[GEAR], rank: |_| None, ..Variant::BASIC },
];

/// Candidates a second on the simulated device.
pub fn rate(variant: &Variant, tuning: &Tuning) -> f64 {
    let gear = [1.0, 2.0, 4.0, 0.5][tuning.get(&GEAR) as usize - 1];
    RATE * gear * if variant.name == "swift" { 3.0 } else { 1.0 }
}

/// A batch that the simulated device has answered.
#[derive(Clone, Copy)]
pub struct Launch {
    pub submitted: Instant,
    pub answered: Instant,
    /// The device's time for it, which follows from its size alone.
    pub work: Duration,
}

/// Both the workload and its one job.
#[derive(Clone)]
pub struct Toy {
    pub units: u64,
    pub launches: Arc<Mutex<Vec<Launch>>>,
}

impl Toy {
    pub fn new() -> Self {
        Self { units: 1 << 20, launches: Arc::default() }
    }

    /// Its variants of these names on the built-in device.
    pub fn kernels<'a>(
        &'a self,
        device: &'a Arc<Device>,
        settings: &'a Settings,
        names: &[&str],
    ) -> Vec<KernelOnDevice<'a>> {
        let registry = Registry { variants: VARIANTS, settings };
        let on_device = |variant| KernelOnDevice {
            device,
            workload: self,
            choice: registry.tuned(variant, &device.info),
            settings,
        };
        VARIANTS.iter().filter(|variant| names.contains(&variant.name)).map(on_device).collect()
    }
}

impl Workload for Toy {
    fn name(&self) -> &'static str {
        "toy"
    }

    fn commands(&self) -> Vec<Command> {
        Vec::new()
    }

    fn plan(&self, _: &str, _: &ArgMatches, _: &Settings) -> Result<Task> {
        unreachable!("it has no commands")
    }

    fn variants(&self) -> &'static [Variant] {
        VARIANTS
    }

    fn job(&self, _: &Value) -> Result<Arc<dyn Job>> {
        Ok(Arc::new(self.clone()))
    }

    fn conclude(&self, _: &Outcome, _: &Session) -> Result<()> {
        Ok(())
    }

    fn selftest_cases(&self, _: bool) -> Vec<Case> {
        let spans = vec![Span { unit: HIT.unit, first: 0, count: 100 }];
        vec![Case {
            name: "the one hit".into(),
            job: Arc::new(self.clone()),
            spans,
            hits: vec![HIT],
        }]
    }

    fn bench_jobs(&self) -> Vec<Arc<dyn Job>> {
        vec![Arc::new(self.clone())]
    }
}

impl Job for Toy {
    fn workload(&self) -> &'static str {
        "toy"
    }

    fn inputs(&self) -> Value {
        Value::Null
    }

    fn title(&self) -> String {
        "toy".into()
    }

    fn units(&self) -> u64 {
        self.units
    }

    fn unit_size(&self, _: u64) -> u64 {
        1 << 20
    }

    fn variants(&self) -> &'static [Variant] {
        VARIANTS
    }

    fn open(&self, setup: &Setup) -> Result<Box<dyn Engine>> {
        Ok(Box::new(Simulator {
            rate: rate(setup.variant, setup.tuning),
            is_wrong: setup.variant.name == "hasty" && setup.tuning.get(&GEAR) > 1,
            launches: self.launches.clone(),
            queue: VecDeque::new(),
        }))
    }

    fn examine(&self, candidate: Candidate, watch: &Watch) -> Verdict {
        Verdict {
            hit: candidate == HIT,
            near_miss: candidate.index.trailing_zeros() >= watch.rarity,
            tolerated: false,
        }
    }

    fn known_answers(&self) -> Vec<Case> {
        Vec::new()
    }
}

/// It works only while it is waited for, so a busy machine makes it seem slower, and never faster.
#[derive(Clone)]
struct Simulator {
    rate: f64,
    is_wrong: bool,
    launches: Arc<Mutex<Vec<Launch>>>,
    queue: VecDeque<(Instant, Batch)>,
}

impl Engine for Simulator {
    fn shape(&self, _: &dyn Job) -> Shape {
        Shape { granule: (self.rate / 100.0) as u64, most: 1 << 30 }
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(self.clone()))
    }
}

impl Stream for Simulator {
    fn submit(&mut self, batch: &Batch) -> Result<()> {
        self.queue.push_back((Instant::now(), batch.clone()));
        Ok(())
    }

    fn collect(&mut self, _: Duration) -> Result<Option<Answer>> {
        let (submitted, batch) = self.queue.pop_front().unwrap();
        let work = Duration::from_secs_f64(batch.size() as f64 / self.rate);
        std::thread::sleep(work);
        self.launches.lock().unwrap().push(Launch { submitted, answered: Instant::now(), work });
        let (step, mut reports) = (1 << batch.watch.rarity, Vec::new());
        for span in &batch.spans {
            let indices = (span.first.next_multiple_of(step)..span.end()).step_by(step as usize);
            reports.extend(indices.map(|index| Candidate { unit: span.unit, index }));
            let holds_hit = span.unit == HIT.unit && (span.first..span.end()).contains(&HIT.index);
            reports.extend((holds_hit && !self.is_wrong).then_some(HIT));
        }
        Ok(Some(Answer::Reports(reports)))
    }
}
