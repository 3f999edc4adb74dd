//! The submitting side: a session's searches become orders, and their results become its events.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::Link;
use super::link::Backlog;
use super::messages::{Edition, JobId, Moment, Order, Shelf, State, Unreadable};
use super::orders::{self, Filed, Front};
use super::reader::Reader;
use super::tally::Tally;
use crate::scheduler::{Event, Job, size_of_units};
use crate::session::{Backend, Run, SearchOptions};
use crate::store::UnitSet;
use crate::sync::IgnorePoison;
use crate::{Error, Result};

/// How often a collector looks for lost work.
const SURVEY_INTERVAL: Duration = Duration::from_secs(1);
/// Results may still come this long after a time limit.
const LAST_CALL: Duration = Duration::from_secs(2);
/// A sound worker reports within a lease's time and an audit window, which is at most 20 s.
const LONGEST_WINDOW: Duration = Duration::from_secs(25);
/// An order that was collected this long ago has been recorded, whoever collected it.
const KEEPING_TIME: Duration = Duration::from_secs(24 * 3600);

/// How long a search stays for its results before it is postponed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stay {
    /// It only posts its order.
    Never,
    /// It takes the results that are there.
    ForWhatIsThere,
    /// It waits for them all, through any outage.
    ToTheEnd,
}

/// Runs a session's searches on the cluster. Clones share their connection.
#[derive(Clone)]
pub struct Collector {
    link: Arc<Link>,
    stay: Stay,
    closed: Arc<Mutex<Closed>>,
}

/// The jobs that this collector has ended and not yet deleted.
struct Closed {
    ids: HashSet<JobId>,
    tidied: Instant,
}

impl Collector {
    /// One that has posted nothing yet.
    pub fn new(link: Link, stay: Stay) -> Self {
        let closed = Closed { ids: HashSet::new(), tidied: Instant::now() };
        Self { link: Arc::new(link), stay, closed: Arc::new(Mutex::new(closed)) }
    }

    fn closed(&self) -> MutexGuard<'_, Closed> {
        self.closed.lock().ignore_poison()
    }

    /// Deletes the ended jobs from the server. Call it only once their results are recorded: until
    /// then the server's copy is what survives a crash.
    pub fn tidy(&self) -> Result<()> {
        let recorded = std::mem::take(&mut self.closed().ids);
        if recorded.is_empty() { Ok(()) } else { self.delete(&recorded) }
    }

    fn delete(&self, recorded: &HashSet<JobId>) -> Result<()> {
        self.closed().tidied = Instant::now();
        let is_spent = |order: &&Order| {
            let is_old = matches!(order.state, State::Collected(then) if then.plus(KEEPING_TIME).has_passed());
            is_old || recorded.contains(&order.id())
        };
        let all = orders::all(&self.link)?;
        all.iter().filter(is_spent).try_for_each(|order| orders::delete(&self.link, order))
    }

    /// The server's order for the job, which is `wanted` unless there was one already.
    fn place(&self, wanted: &Order, title: &str) -> Result<Result<Order, Unreadable>> {
        loop {
            let Filed { sequence, order } = Filed::find(&self.link, &wanted.id())?;
            match order {
                Some(Ok(order)) if order.total == wanted.total => return Ok(Ok(order)),
                Some(Err(Unreadable::Later)) => return Ok(Err(Unreadable::Later)),
                Some(_) => {
                    log::warn!("the server's order for {title} is malformed, so it is replaced")
                }
                None => {}
            }
            if self.link.publish_after(&wanted.id().topic(), sequence, wanted)? {
                log::info!("submitted {title} as job {}", wanted.id().as_str());
                return Ok(Ok(wanted.clone()));
            }
        }
    }

    /// An outage fails only those who would not wait anyway.
    fn endure<T>(&self, result: Result<T>) -> Result<Option<T>> {
        match self.stay {
            Stay::ToTheEnd => Ok(self.link.endure(result)),
            _ => result.map(Some),
        }
    }
}

impl Collector {
    /// Places a job's order, and returns it as this side would post it again. Its edition and
    /// sequels are those that the server has.
    fn order(
        &self,
        job: &dyn Job,
        units: UnitSet,
        time_limit: Option<Duration>,
        sequels: Vec<JobId>,
    ) -> Result<Order> {
        let (edition, total, state) = (Edition::fresh(), job.units(), State::Open);
        let wanted =
            Order { job: job.key(None), edition, total, units, time_limit, sequels, state };
        // If the server is away, the first survey places the order.
        let placed = self.endure(self.place(&wanted, &job.title()))?.transpose();
        Ok(match placed.map_err(|why| unusable(job, why))? {
            Some(Order { edition, sequels, .. }) => Order { edition, sequels, ..wanted },
            None => wanted,
        })
    }
}

impl Backend for Collector {
    fn keeps_jobs(&self) -> bool {
        true
    }

    fn queue_chain(&self, chain: Vec<(Arc<dyn Job>, UnitSet)>) -> Result<()> {
        let ids = Vec::from_iter(chain.iter().map(|(job, _)| JobId::of(&job.key(None))));
        for (place, (job, units)) in chain.into_iter().enumerate() {
            if !units.is_empty() {
                self.order(&*job, units, None, ids[place + 1..].to_vec())?;
            }
        }
        Ok(())
    }

    fn submit(
        &self,
        job: Arc<dyn Job>,
        units: UnitSet,
        options: &SearchOptions,
    ) -> Result<Box<dyn Run>> {
        let order = self.order(&*job, units.clone(), options.time_limit, Vec::new())?;
        Ok(Box::new(Collection {
            collector: self.clone(),
            reader: Reader::new(order.edition.all(Shelf::Results)),
            order,
            tally: Tally::new(job.clone(), units),
            job,
            events: VecDeque::new(),
            surveyed: None,
            last_news: Instant::now(),
            tried: 0.0,
            is_time_up: false,
            is_postponed: self.stay == Stay::Never,
        }))
    }
}

fn unusable(job: &dyn Job, why: Unreadable) -> Error {
    Error::bad_input(format_args!("cannot use the server's order for {}: {why}", job.title()))
}

/// One search on the cluster.
struct Collection {
    collector: Collector,
    job: Arc<dyn Job>,
    /// The order as this side would post it, with the edition that the server has.
    order: Order,
    reader: Reader,
    tally: Tally,
    events: VecDeque<Event>,
    surveyed: Option<Instant>,
    last_news: Instant,
    tried: f64,
    is_time_up: bool,
    is_postponed: bool,
}

/// How an order stood before its results were read.
struct Survey {
    order: Order,
    backlog: Backlog,
    front: Front,
    last_piece: u64,
}

impl Collection {
    fn survey(&mut self) -> Result<Survey> {
        let link = &self.collector.link;
        self.order.units = self.tally.left.clone();
        let order = self.collector.place(&self.order, &self.job.title())?;
        let order = order.map_err(|why| unusable(&*self.job, why))?;
        if order.edition != self.order.edition {
            self.order.edition = order.edition;
            self.reader = Reader::new(order.edition.all(Shelf::Results));
        }
        // In this order, a piece that comes meanwhile counts as not dealt with.
        let (backlog, front) = (link.backlog()?, Front::find(link, order.edition)?);
        let last_piece = link.last(&order.edition.all(Shelf::Work))?.map_or(0, |it| it.sequence);
        self.surveyed = Some(Instant::now());
        Ok(Survey { order, backlog, front, last_piece })
    }

    /// Reads some results. Returns whether there were none left to read.
    fn advance(&mut self) -> Result<bool> {
        let is_due = self.surveyed.is_none_or(|then| then.elapsed() >= SURVEY_INTERVAL);
        let survey =
            (is_due || self.collector.stay != Stay::ToTheEnd).then(|| self.survey()).transpose()?;
        let messages = self.reader.read(&self.collector.link)?;
        for message in messages.iter().flatten() {
            let news = self.tally.take_in(&message.subject, &message.payload);
            if let Some(Event::Audited { units, .. }) = news.first() {
                self.tried += size_of_units(&*self.job, units);
                self.last_news = Instant::now();
            }
            self.events.extend(news);
        }
        if let Some(survey) = survey.filter(|_| messages.is_none()) {
            self.mend(survey)?;
        }
        Ok(messages.is_none())
    }

    /// With all results read and the search still going, queues whatever nobody is going to do.
    fn mend(&mut self, Survey { order, backlog, front, last_piece }: Survey) -> Result<()> {
        let link = &self.collector.link;
        if let Some(deadline) = front.deadline.filter(|deadline| deadline.has_passed()) {
            self.is_time_up = deadline.plus(LAST_CALL).has_passed();
            return Ok(());
        }
        if order.state != State::Open {
            return orders::restate(link, &order.id(), |_| Some(State::Open));
        }
        // A restarted server may keep a lease that nobody holds, so silence counts too.
        let is_silent = self.last_news.elapsed() > 2 * link.lease_time()? + LONGEST_WINDOW;
        let lost = self.tally.left.without(&front.uncut(&order));
        if !lost.is_empty() && (backlog.settled >= last_piece || is_silent && backlog.waiting == 0)
        {
            log::info!(
                "{} units of {} have no result, and are queued again",
                lost.len(),
                self.job.title()
            );
            link.publish(&order.edition.returns(), &order.piece(lost, front.deadline))?;
            self.last_news = Instant::now();
        }
        Ok(())
    }

    fn mark_collected(&mut self) -> Result<()> {
        let Collector { link, .. } = &self.collector;
        let needless = self.order.sequels.iter().filter(|_| self.tally.has_hit).cloned();
        let ids: Vec<_> = [self.order.id()].into_iter().chain(needless).collect();
        self.collector.closed().ids.extend(ids.iter().cloned());
        for id in &ids {
            orders::restate(link, id, |_| Some(State::Collected(Moment::now())))?;
        }
        self.reader.close(link)?;
        // A collector that waits for more work never comes to `tidy`.
        let is_due = self.collector.closed().tidied.elapsed() > KEEPING_TIME;
        if is_due { self.collector.delete(&HashSet::new()) } else { Ok(()) }
    }
}

impl Run for Collection {
    fn next(&mut self, patience: Duration) -> Result<Option<Event>> {
        if self.is_postponed {
            return Ok(None);
        }
        if self.events.is_empty() && !self.tally.left.is_empty() {
            let advanced = self.advance();
            let is_drained = self.collector.endure(advanced)?.unwrap_or(true);
            if is_drained && !self.is_time_up {
                if self.collector.stay == Stay::ForWhatIsThere {
                    log::info!("{} is not finished yet", self.job.title());
                    self.is_postponed = true;
                    return Ok(None);
                }
                std::thread::sleep(patience);
            }
        }
        Ok(self.events.pop_front().or(self.tally.left.is_empty().then_some(Event::Finished)))
    }

    fn tried(&self) -> f64 {
        self.tried
    }

    fn is_time_up(&self, _: Duration, _: Duration) -> bool {
        self.is_time_up
    }

    fn is_postponed(&self) -> bool {
        self.is_postponed
    }

    fn close(&mut self) {
        if let Err(error) = self.mark_collected() {
            log::warn!("cannot tell the server that {} has ended: {error}", self.job.title());
        }
    }
}
