//! One variant on one device, with its streams, and the checks that it must pass.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::judge::{Findings, judge};
use super::{Answer, Batch, Case, Engine, Job, Setup, Shape, Span, Stream, Watch, audit};
use crate::config::Settings;
use crate::device::Device;
use crate::registry::{Choice, REPORT_ROOM, STREAMS};
use crate::store::Candidate;
use crate::{Error, Result};

/// Candidates compared exactly at each end of a job before it starts: as many as the host does in
/// this time, within these bounds. The upper one reaches 512 lanes that take 32 candidates each.
const END_TILE_TIME: Duration = Duration::from_millis(100);
const END_TILE: (u64, u64) = (4096, 16_384);

/// An engine with its streams, which take batches in turn and answer in the same order.
pub struct Rig {
    /// The variant and the sizes that the device took.
    pub choice: Choice,
    streams: Vec<Box<dyn Stream>>,
    engine: Box<dyn Engine>,
    in_flight: VecDeque<(usize, Batch)>,
    next_stream: usize,
    report_room: usize,
    examine_time: Duration,
    /// How long a check waits. A self-test has no board to notice a hung device.
    hang_deadline: Duration,
}

impl Rig {
    /// Builds a variant for a job and puts it through the start-up check, with smaller sizes for
    /// as long as the device refuses them.
    pub fn open(
        device: &Device,
        settings: &Settings,
        mut choice: Choice,
        job: &Arc<dyn Job>,
    ) -> Result<Self> {
        loop {
            let attempt = Self::build(device, settings, choice.clone(), &**job);
            match attempt.and_then(|mut rig| rig.check_start(job).map(|()| rig)) {
                Err(error) if error.is_too_large() && choice.tuning.step_down(choice.variant) => {
                    log::debug!("{device}: {error}; trying {}", choice.tuning);
                }
                outcome => return outcome,
            }
        }
    }

    fn build(device: &Device, settings: &Settings, choice: Choice, job: &dyn Job) -> Result<Self> {
        let Choice { variant, tuning } = &choice;
        let engine = job.open(&Setup { device, variant, tuning, settings })?;
        Ok(Self {
            streams: (0..tuning.get(&STREAMS)).map(|_| engine.stream()).collect::<Result<_>>()?,
            engine,
            in_flight: VecDeque::new(),
            next_stream: 0,
            report_room: tuning.get(&REPORT_ROOM) as usize,
            examine_time: Duration::from_micros(1),
            hang_deadline: settings.hang_deadline,
            choice,
        })
    }

    /// The job's known answers, then an exact comparison at both its ends.
    pub(super) fn check_start(&mut self, job: &Arc<dyn Job>) -> Result<()> {
        job.known_answers().iter().try_for_each(|case| self.check_case(case))?;
        let size = (END_TILE_TIME.div_duration_f64(self.examine_time) as u64)
            .clamp(END_TILE.0, END_TILE.1);
        let has_candidates = |&unit: &u64| job.unit_size(unit) > 0;
        let first = (0..job.units()).find(has_candidates).map(|unit| (unit, 0));
        let last =
            (0..job.units()).rfind(has_candidates).map(|unit| (unit, job.unit_size(unit) - 1));
        for (unit, index) in first.into_iter().chain(last) {
            let tile = Span::around(&**job, Candidate { unit, index }, size - 1, size);
            self.check_exactly(job, tile)?;
        }
        Ok(())
    }

    /// Fails unless the case's hits are found, every report is right and their count is plausible.
    /// The job must have the build key that the rig was opened with.
    pub fn check_case(&mut self, case: &Case) -> Result<()> {
        /// Near misses come at most this many to a case, as they only add to its known hits.
        const NEAR_MISSES: u64 = 256;
        let check = |rig: &mut Self| {
            let size: u64 = case.spans.iter().map(|span| span.count).sum();
            let rarity = (size / NEAR_MISSES).max(1).ilog2() + 1;
            let rarity = rarity.min(Watch::RAREST);
            let (mut hits, mut tally) = (Vec::new(), audit::Tally::default());
            let most = rig.shape(&*case.job).most;
            for spans in in_batches(&case.spans, most) {
                let findings = rig.solve(&case.job, &spans, rarity, false)?;
                hits.extend(findings.hits);
                let expected = audit::expected(&*case.job, &spans, rarity);
                tally.add(audit::Tally { seen: findings.near_misses as f64, expected });
            }
            if case.hits.iter().any(|known| hits.binary_search(known).is_err()) {
                return Err(Error::wrong_answer("it misses the known answer"));
            }
            audit::Auditor::default().close(tally)
        };
        check(self).map_err(|error| error.within(format_args!("case {}", case.name)))
    }

    /// Fails unless the device and the host agree on every candidate of a span.
    /// The job must have the build key that the rig was opened with.
    pub fn check_exactly(&mut self, job: &Arc<dyn Job>, span: Span) -> Result<()> {
        let mut pieces = span.pieces(self.shape(&**job).most);
        pieces.try_for_each(|piece| self.solve(job, &[piece], Watch::EXACT, true).map(drop))
    }

    /// Runs one batch by itself. Nothing may be in flight.
    fn solve(
        &mut self,
        job: &Arc<dyn Job>,
        spans: &[Span],
        rarity: u32,
        exact: bool,
    ) -> Result<Findings> {
        let watch = Watch { variant: self.choice.variant, rarity, bar: job.bar() };
        let size: u64 = spans.iter().map(|span| span.count).sum();
        let mut capacity = 2 * (size >> rarity) as usize + 1024;
        loop {
            self.submit(Batch { job: job.clone(), spans: spans.to_vec(), watch, capacity })?;
            match self.collect(self.hang_deadline)? {
                Some((_, Answer::Overflow(count))) => capacity = count,
                Some((batch, Answer::Reports(reports))) => {
                    self.time_examination(&batch, &reports);
                    return judge(&batch, reports, exact);
                }
                None => {
                    let deadline = humantime::format_duration(self.hang_deadline);
                    return Err(Error::no_device(format_args!("no answer for {deadline}")));
                }
            }
        }
    }

    /// Takes the median of a few, which an interrupted thread does not spoil.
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
        self.examine_time = times.get(4).copied().unwrap_or(self.examine_time);
    }

    /// What the host's verdict on one report costs.
    pub(super) fn examine_time(&self) -> Duration {
        self.examine_time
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
