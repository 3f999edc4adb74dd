//! A machine that works for the cluster.
//!
//! The devices run on the scheduler's threads, and the next chunk is queued there long before the
//! current one ends, so they never wait for the network.

mod active_job;
mod chunk_source;
mod leased_chunk;
mod speed;

use std::time::{Duration, Instant};

use clap::Parser;

use self::chunk_source::{ChunkSource, NextChunk};
use self::leased_chunk::LeasedChunk;
use self::speed::Speeds;
use super::Client;
use super::access::parse_name;
use super::messages::{Presence, StreamKind, Topic};
use crate::config::parse_duration;
use crate::scheduler::Scheduler;
use crate::session::{Session, Status};
use crate::workloads::Workload;
use crate::{ErrorKind, Result};

/// How long the worker waits for its devices before it looks at the rest again.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How often leases are renewed and jobs read again, which is how soon a search stops.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
const PRESENCE_INTERVAL: Duration = Duration::from_secs(5);
/// How long a worker leaves an empty queue, or a server that is away, before it asks again.
const RETRY_DELAY: Duration = Duration::from_millis(250);
/// Bounds the chunks held when jobs are tiny.
const MOST_CHUNKS: usize = 64;

/// How a worker behaves.
#[derive(Clone, Debug, Parser)]
#[command(about = None, long_about = None)]
pub struct WorkOptions {
    /// Take about this much work at a time
    #[arg(long, value_name = "TIME", default_value = "15s", value_parser = parse_duration)]
    pub take: Duration,

    /// End when there has been no work for this long [default: never]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub idle_limit: Option<Duration>,

    /// This worker's name in `quern cluster status` [default: a random one]
    #[arg(long, value_parser = parse_name)]
    pub name: Option<String>,
}

/// Works on the queue's jobs with all the session's devices, until a signal comes, the idle limit
/// is reached or no device is left. Unfinished work goes back to the others.
pub fn work(
    client: &Client,
    session: &Session,
    workloads: &[Box<dyn Workload>],
    options: &WorkOptions,
) -> Result<()> {
    let name = options.name.clone().unwrap_or_else(|| format!("{:08x}", fastrand::u32(..)));
    let devices = session.devices()?;
    let mut worker = ClusterWorker {
        client,
        session,
        options,
        scheduler: session.scheduler()?,
        source: ChunkSource::new(client, workloads),
        speeds: Speeds::new(devices, options.take),
        chunks: Vec::new(),
        presence: Presence {
            worker: name.clone(),
            devices: devices.iter().map(|device| device.info.name.clone()).collect(),
            working_on: None,
            speed: None,
        },
        faults_sent: 0,
        next_renewal: Instant::now(),
        next_presence: Instant::now(),
        next_request: Instant::now(),
        is_queue_empty: false,
        last_busy: Instant::now(),
    };
    log::info!("working as {name}");
    let worked = worker.run();
    session.console.status(None);
    if let Err(error) = worker.leave()
        && !worker.chunks.is_empty()
    {
        log::warn!(
            "cannot hand back the unfinished work, which goes to others when its lease ends: {error}"
        );
    }
    worked
}

struct ClusterWorker<'a> {
    client: &'a Client,
    session: &'a Session,
    options: &'a WorkOptions,
    scheduler: &'a Scheduler,
    source: ChunkSource<'a>,
    speeds: Speeds,
    /// The chunks held, in the order in which the devices take them.
    chunks: Vec<LeasedChunk>,
    presence: Presence,
    /// How many of the scheduler's faults the server has.
    faults_sent: usize,
    next_renewal: Instant,
    next_presence: Instant,
    next_request: Instant,
    /// Whether the last request found the queue empty.
    is_queue_empty: bool,
    last_busy: Instant,
}

impl ClusterWorker<'_> {
    fn run(&mut self) -> Result<()> {
        loop {
            self.session.stop.check()?;
            self.read_events()?;
            if self.client.tolerate_outage(self.sync_with_server()).is_none() {
                self.next_request = Instant::now() + RETRY_DELAY;
            }
            if !self.chunks.is_empty() {
                self.last_busy = Instant::now();
            } else if self.is_queue_empty {
                self.session.notify_idle();
                if self.options.idle_limit.is_some_and(|limit| self.last_busy.elapsed() >= limit) {
                    log::info!("no work is left");
                    return Ok(());
                }
            }
        }
    }

    /// Reads what the devices have done. It fails if none can go on.
    fn read_events(&mut self) -> Result<()> {
        let first = self.chunks.iter().position(LeasedChunk::is_running);
        if first.is_none() && Instant::now() < self.next_request {
            std::thread::sleep(POLL_INTERVAL);
        }
        let mut tried = 0.0;
        for (place, leased) in self.chunks.iter_mut().enumerate() {
            let timeout = if Some(place) == first { POLL_INTERVAL } else { Duration::ZERO };
            match leased.read_events(timeout) {
                Ok(more) => tried += more,
                // The settings do not suit this job, as with a --kernel of another workload.
                Err(error) if error.kind == ErrorKind::BadInput => leased.refuse(&error),
                Err(error) => return Err(error),
            }
        }
        self.speeds.note(first.map(|place| self.chunks[place].job().workload()), tried);
        Ok(())
    }

    fn sync_with_server(&mut self) -> Result<()> {
        let now = Instant::now();
        let is_renewal_due = now >= self.next_renewal;
        if is_renewal_due {
            self.next_renewal = now + RENEWAL_INTERVAL;
            self.show();
            self.source.refresh()?;
        }
        self.report_faults()?;
        for leased in &mut self.chunks {
            let size = self.speeds.chunk_size(leased.job());
            leased.withdraw_if_unsuitable(self.client, size, self.options.take);
            leased.report(self.client, is_renewal_due)?;
        }
        self.chunks.retain(|leased| !leased.is_settled());
        self.source.cancel_dependents()?;
        if now >= self.next_request && self.needs_work() {
            self.take_more()?;
        }
        if now >= self.next_presence {
            self.client
                .publish(&StreamKind::Workers.topic(&self.presence.worker), &self.presence)?;
            self.next_presence = now + PRESENCE_INTERVAL;
        }
        // Even with nothing to say, an outage must not pass for its end.
        self.client.check_connection()
    }

    /// Tells the collectors of each barred kernel, which voids the results that it has sent.
    fn report_faults(&mut self) -> Result<()> {
        for (number, fault) in self.scheduler.faults().iter().enumerate() {
            self.chunks.iter_mut().for_each(|leased| leased.drop_units_of(fault));
            if number == self.faults_sent {
                self.client.publish(&Topic::faults(), fault)?;
                self.faults_sent += 1;
            }
        }
        Ok(())
    }

    /// Whether less than half of the usual chunk is left.
    fn needs_work(&self) -> bool {
        let shares = self
            .chunks
            .iter()
            .map(|leased| leased.untried() / self.speeds.chunk_size(leased.job()));
        self.chunks.len() < MOST_CHUNKS && shares.sum::<f64>() < 0.5
    }

    fn take_more(&mut self) -> Result<()> {
        match self.source.take(&self.speeds)? {
            NextChunk::Leased(lease, chunk, active) => {
                self.is_queue_empty = false;
                self.chunks.push(LeasedChunk::start(*lease, chunk, active, self.scheduler));
            }
            NextChunk::NotYet => self.is_queue_empty = false,
            NextChunk::NoWork => {
                (self.is_queue_empty, self.next_request) = (true, Instant::now() + RETRY_DELAY)
            }
        }
        Ok(())
    }

    fn show(&mut self) {
        let status = self.chunks.iter().find(|leased| leased.is_running()).map(|leased| {
            let rate = self.speeds.measured(leased.job()).unwrap_or(0.0);
            Status {
                title: leased.job().title(),
                rate,
                speed: leased.job().speed(rate),
                ..Status::default()
            }
        });
        let title = status.as_ref().map(|status| status.title.clone());
        if title != self.presence.working_on {
            self.session.console.status(None);
            self.next_presence = Instant::now();
        }
        self.session.console.status(status.as_ref());
        self.presence.working_on = title;
        self.presence.speed =
            status.map(|Status { speed: (figure, unit), .. }| (figure, unit.into()));
    }

    fn leave(&mut self) -> Result<()> {
        self.chunks.iter_mut().for_each(LeasedChunk::withdraw);
        self.report_faults()?;
        self.chunks.iter_mut().try_for_each(|leased| leased.report(self.client, false))?;
        self.chunks.clear();
        self.source.cancel_dependents()?;
        self.client.purge(&StreamKind::Workers.topic(&self.presence.worker))
    }
}
