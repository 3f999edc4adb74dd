//! One kernel built for one device, with its streams and the start-up check that it must pass.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::audit::{self, NearMisses};
use super::batch_sizer::BatchSizer;
use super::job::{Answer, Batch, Case, Engine, Job, Shape, Span, Stream, Verdict, Watch};
use super::origin::origin_of;
use super::queue::KernelName;
use super::setup::Setup;
use super::verification::{Verified, verify};
use crate::config::Settings;
use crate::device::Device;
use crate::registry::{Choice, REPORT_ROOM, STREAMS, Variant};
use crate::store::{Candidate, Origin};
use crate::{Error, Result};

/// The longest single wait for an answer.
pub const PATIENCE: Duration = Duration::from_millis(100);

/// What a driver gets for compiling, on top of the hang deadline. Some put that off until the
/// first launch, and a software driver may need minutes.
const COMPILE_TIME: Duration = Duration::from_secs(300);

/// Candidates compared exactly at each end of a job before it starts: as many as the host does in
/// this time, within these bounds. The upper one reaches 512 lanes that take 32 candidates each.
const END_SAMPLE_SECONDS: f64 = 0.1;
const END_SAMPLE: (u64, u64) = (4096, 16_384);

/// All that an engine is compiled from. Jobs that agree in it share an executor.
#[derive(PartialEq)]
pub struct EngineKey {
    pub kernel: KernelName,
    build_key: String,
}

impl EngineKey {
    pub fn of(job: &dyn Job, variant: &Variant) -> Self {
        Self { kernel: (job.workload(), variant.name), build_key: job.build_key() }
    }
}

/// An engine with its streams, which take batches in turn and answer in the same order.
pub struct Executor {
    /// The variant and the sizes that the device took.
    pub choice: Choice,
    pub(super) key: EngineKey,
    pub(super) origin: Origin,
    pub(super) sizer: BatchSizer,
    streams: Vec<Box<dyn Stream>>,
    engine: Box<dyn Engine>,
    /// Each batch with the index of its stream, the oldest first.
    in_flight: VecDeque<(usize, Batch)>,
    next_stream: usize,
    /// The most reports that a batch gets room for. An overflow raises it.
    report_room: usize,
    /// The job levels at which it has passed the start-up check.
    checked_levels: BTreeSet<u32>,
    /// How long a check waits for an answer. A self-test has no supervisor to notice a hang.
    hang_deadline: Duration,
}

impl Executor {
    /// Builds a variant for a job and puts it through the start-up check, with smaller sizes for
    /// as long as the device refuses them.
    pub fn open(
        device: &Device,
        settings: &Settings,
        choice: Choice,
        job: &Arc<dyn Job>,
    ) -> Result<Self> {
        Self::open_supervised(device, settings, choice, job, &|_| {})
    }

    /// The same. Before each step, `heartbeat` is told how much longer than usual it may take.
    pub(super) fn open_supervised(
        device: &Device,
        settings: &Settings,
        mut choice: Choice,
        job: &Arc<dyn Job>,
        heartbeat: &dyn Fn(Duration),
    ) -> Result<Self> {
        loop {
            heartbeat(COMPILE_TIME);
            let built = Self::build(device, settings, choice.clone(), job);
            heartbeat(Duration::ZERO);
            match built.and_then(|mut executor| executor.check_start(job).map(|()| executor)) {
                Err(error) if error.is_too_large() && choice.tuning.step_down(choice.variant) => {
                    log::debug!("{device}: {error}; trying {}", choice.tuning);
                }
                outcome => return outcome,
            }
        }
    }

    /// Builds the engine, and gives the driver time for all its compiling.
    fn build(
        device: &Device,
        settings: &Settings,
        choice: Choice,
        job: &Arc<dyn Job>,
    ) -> Result<Self> {
        let Choice { variant, tuning } = &choice;
        let engine = job.open(&Setup { device, variant, tuning, settings })?;
        let mut executor = Self {
            key: EngineKey::of(&**job, variant),
            origin: origin_of(variant, device, settings),
            sizer: BatchSizer::new(tuning, settings),
            streams: (0..tuning.get(&STREAMS)).map(|_| engine.stream()).collect::<Result<_>>()?,
            engine,
            in_flight: VecDeque::new(),
            next_stream: 0,
            report_room: tuning.get(&REPORT_ROOM) as usize,
            checked_levels: BTreeSet::new(),
            hang_deadline: settings.hang_deadline.saturating_add(COMPILE_TIME),
            choice,
        };
        if !executor.choice.variant.is_host() {
            executor.warm_up(job)?;
        }
        executor.hang_deadline = settings.hang_deadline;
        Ok(executor)
    }

    /// Launches the least work that there is: one candidate with nothing to report. It comes from
    /// the job or, if that is tiny, from its known answers.
    fn warm_up(&mut self, job: &Arc<dyn Job>) -> Result<()> {
        let watch = Watch { variant: self.choice.variant, rarity: Watch::RAREST, bar: job.bar() };
        let quiet_span = |job: Arc<dyn Job>| {
            let is_quiet = |&end: &Candidate| job.examine(end, &watch) == Verdict::default();
            let quiet = end_candidates(&*job).find(is_quiet)?;
            Some((Span::around(&*job, quiet, 0, 1), job))
        };
        let from_cases = || job.known_answers().into_iter().find_map(|case| quiet_span(case.job));
        match quiet_span(job.clone()).or_else(from_cases) {
            Some((span, job)) => self.run_alone(&job, &[span], watch.rarity, false).map(drop),
            None => Ok(()),
        }
    }

    /// Whether it has passed the start-up check for jobs of this level.
    pub(super) fn has_checked(&self, level: u32) -> bool {
        self.checked_levels.contains(&level)
    }

    /// Once for each level: the job's known answers, then exact comparisons, as at its two ends.
    pub(super) fn check_start(&mut self, job: &Arc<dyn Job>) -> Result<()> {
        if self.has_checked(job.level()) {
            return Ok(());
        }
        job.known_answers().iter().try_for_each(|case| self.check_case(case))?;
        let size = (END_SAMPLE_SECONDS / self.sizer.examine_seconds) as u64;
        let size = size.clamp(END_SAMPLE.0, END_SAMPLE.1);
        for end in end_candidates(&**job) {
            self.check_exactly(job, Span::around(&**job, end, size - 1, size))?;
        }
        job.exact_spans().into_iter().try_for_each(|span| self.check_exactly(job, span))?;
        self.checked_levels.insert(job.level());
        Ok(())
    }

    /// Fails unless the case's hits are found, every report is right and their count is plausible.
    /// The job must have the build key that the executor was opened with.
    pub fn check_case(&mut self, case: &Case) -> Result<()> {
        /// The rarity is set for at most this many near misses, as the known hits are the real test.
        const NEAR_MISSES: u64 = 256;
        let check = |executor: &mut Self| {
            let size: u64 = case.spans.iter().map(|span| span.count).sum();
            let rarity = (size / NEAR_MISSES).max(1).ilog2() + 1;
            let rarity = rarity.min(Watch::RAREST);
            let (mut hits, mut count) = (Vec::new(), NearMisses::default());
            let most = executor.shape(&*case.job).most;
            for spans in in_batches(&case.spans, most) {
                let verified = executor.run_alone(&case.job, &spans, rarity, false)?;
                hits.extend(verified.hits);
                let expected = audit::expected(&*case.job, &spans, rarity);
                count.add(NearMisses { seen: verified.near_misses as f64, expected });
            }
            if case.hits.iter().any(|known| hits.binary_search(known).is_err()) {
                return Err(Error::wrong_answer("it misses the known answer"));
            }
            count.check()
        };
        check(self).map_err(|error| error.within(format_args!("case {}", case.name)))
    }

    /// Fails unless the device and the host agree on every candidate of a span.
    /// The job must have the build key that the executor was opened with.
    pub fn check_exactly(&mut self, job: &Arc<dyn Job>, span: Span) -> Result<()> {
        let mut parts = span.split(self.shape(&**job).most);
        parts.try_for_each(|part| self.run_alone(job, &[part], Watch::EXACT, true).map(drop))
    }

    /// Runs and verifies one batch. No other may be in flight.
    fn run_alone(
        &mut self,
        job: &Arc<dyn Job>,
        spans: &[Span],
        rarity: u32,
        exact: bool,
    ) -> Result<Verified> {
        let watch = Watch { variant: self.choice.variant, rarity, bar: job.bar() };
        let size: u64 = spans.iter().map(|span| span.count).sum();
        let mut capacity = 2 * (size >> rarity) as usize + 1024;
        loop {
            self.submit(Batch { job: job.clone(), spans: spans.to_vec(), watch, capacity })?;
            match self.await_answer()? {
                (_, Answer::Overflow(count)) => capacity = count,
                (batch, Answer::Reports(reports)) => {
                    self.time_examination(&batch, &reports);
                    return verify(&batch, reports, exact);
                }
            }
        }
    }

    /// Counts short waits and not the clock, which runs on while the process is suspended.
    fn await_answer(&mut self) -> Result<(Batch, Answer)> {
        let mut waited = Duration::ZERO;
        while waited < self.hang_deadline {
            if let Some(answered) = self.collect(PATIENCE)? {
                return Ok(answered);
            }
            waited += PATIENCE;
        }
        Err(no_answer(self.hang_deadline))
    }

    /// Times the host's verdict on a few reports. Their median ignores an interrupted thread.
    fn time_examination(&mut self, batch: &Batch, reports: &[Candidate]) {
        let span = batch.spans[0];
        let inside = reports
            .iter()
            .filter(|r| r.unit == span.unit && (span.first..span.end()).contains(&r.index));
        let time = |&report| {
            let began = Instant::now();
            std::hint::black_box(batch.job.examine(report, &batch.watch));
            began.elapsed()
        };
        let mut times: Vec<_> = inside.take(9).map(time).collect();
        times.sort();
        if let Some(median) = times.get(4) {
            self.sizer.examine_seconds = median.as_secs_f64().max(1e-7);
        }
    }

    /// The batch sizes that suit the engine for a job.
    pub fn shape(&self, job: &dyn Job) -> Shape {
        self.engine.shape(job)
    }

    /// Two batches to a stream: one runs while the host reads the last and prepares the next.
    pub(super) fn is_full(&self) -> bool {
        self.in_flight.len() >= 2 * self.streams.len()
    }

    pub(super) fn submit(&mut self, mut batch: Batch) -> Result<()> {
        batch.capacity = batch.capacity.min(self.report_room);
        self.streams[self.next_stream].submit(&batch)?;
        self.in_flight.push_back((self.next_stream, batch));
        self.next_stream = (self.next_stream + 1) % self.streams.len();
        Ok(())
    }

    /// The oldest batch and its answer, or `None` if `patience` ran out first.
    pub(super) fn collect(&mut self, patience: Duration) -> Result<Option<(Batch, Answer)>> {
        let Some((stream, batch)) = self.in_flight.front() else {
            return Ok(None);
        };
        let Some(answer) = self.streams[*stream].collect(patience)? else {
            return Ok(None);
        };
        if let Answer::Overflow(count) = answer {
            if count as u64 > batch.size() {
                return Err(Error::wrong_answer("it makes more reports than it has candidates"));
            }
            self.report_room = self.report_room.max(count);
        }
        Ok(self.in_flight.pop_front().map(|(_, batch)| (batch, answer)))
    }
}

/// The error of a hung device.
pub fn no_answer(deadline: Duration) -> Error {
    Error::no_device(format_args!("no answer for {}", humantime::format_duration(deadline)))
}

/// A job's first and last candidate, if it has any.
fn end_candidates(job: &dyn Job) -> impl Iterator<Item = Candidate> {
    let has_candidates = |&unit: &u64| job.unit_size(unit) > 0;
    let first = (0..job.units()).find(has_candidates).map(|unit| Candidate { unit, index: 0 });
    let last = (0..job.units()).rfind(has_candidates);
    first.into_iter().chain(last.map(|unit| Candidate { unit, index: job.unit_size(unit) - 1 }))
}

/// Cuts spans into batches of `most` candidates, as far as [`Batch::MOST_SPANS`] allows.
fn in_batches(spans: &[Span], most: u64) -> Vec<Vec<Span>> {
    let (mut batches, mut room) = (Vec::<Vec<Span>>::new(), 0);
    for mut span in spans.iter().copied() {
        while span.count > 0 {
            match batches.last_mut() {
                Some(batch) if room > 0 && batch.len() < Batch::MOST_SPANS => {
                    let count = span.count.min(room);
                    batch.push(Span { count, ..span });
                    (span.first, span.count, room) =
                        (span.first + count, span.count - count, room - count);
                }
                _ => {
                    batches.push(Vec::new());
                    room = most;
                }
            }
        }
    }
    batches
}
