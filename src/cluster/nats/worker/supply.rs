//! Where a worker's pieces come from: the queue, and when that is empty the oldest open order.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use async_nats::jetstream::AckKind;

use super::errand::Errand;
use super::speed::Speeds;
use crate::Result;
use crate::cluster::nats::Link;
use crate::cluster::nats::link::Lease;
use crate::cluster::nats::messages::{Edition, Moment, Order, Piece, State, Unreadable, decode};
use crate::cluster::nats::orders::{Filed, Front};
use crate::workloads::Workload;

/// A piece that this worker cannot do waits this long, so that it does not come straight back.
const PASS_ON: AckKind = AckKind::Nak(Some(Duration::from_secs(2)));
/// The most takes in one cut, and the most parts that a piece is split into.
const MOST_PARTS: u64 = 16;
/// Requests for one piece, before the worker sees to its leases again.
const MOST_TRIES: usize = 4;

/// What a request for work brings.
pub enum Catch {
    Piece(Box<Lease>, Piece, Rc<Errand>),
    /// Others were quicker, or the pieces were of no use.
    NotYet,
    NoWork,
}

pub struct Supply<'a> {
    link: &'a Link,
    workloads: &'a [Box<dyn Workload>],
    errands: HashMap<Edition, Rc<Errand>>,
    /// Orders that this worker cannot do.
    foreign: HashSet<Edition>,
    /// The link's epoch, and the number up to which orders have nothing left to cut in it.
    /// An order that is opened again gets a new number.
    passed: (u64, u64),
    /// The order that was last cut. Holding it keeps its hits known between pieces.
    current: Option<Rc<Errand>>,
    /// Takes in one cut. Cuts happen one at a time, so workers that get in each other's way cut
    /// more at once, and whoever leases such a piece splits it.
    greed: u64,
}

impl<'a> Supply<'a> {
    pub fn new(link: &'a Link, workloads: &'a [Box<dyn Workload>]) -> Self {
        Self {
            link,
            workloads,
            errands: HashMap::new(),
            foreign: HashSet::new(),
            passed: (0, 0),
            current: None,
            greed: 1,
        }
    }

    /// Reads the orders in hand again.
    pub fn refresh(&self) -> Result<()> {
        self.errands.values().try_for_each(|errand| errand.refresh(self.link))
    }

    /// Ends the orders that this worker's hits have made needless, once those hits are on the
    /// server, and forgets the orders that are no longer in hand.
    pub fn spread_the_word(&mut self) -> Result<()> {
        self.errands.values().try_for_each(|errand| errand.spread_the_word(self.link))?;
        let refused = self.errands.iter().filter(|(_, errand)| errand.is_refused.get());
        self.foreign.extend(refused.map(|(&edition, _)| edition));
        self.errands.retain(|_, errand| Rc::strong_count(errand) > 1);
        Ok(())
    }

    /// The next piece, of a size that suits this machine, unless there is no work.
    pub fn take(&mut self, speeds: &Speeds) -> Result<Catch> {
        for _ in 0..MOST_TRIES {
            match self.link.lease()? {
                Some(lease) => match self.admit(&lease.payload)? {
                    Ok((piece, errand)) => {
                        let piece =
                            self.trim(piece, errand.units_for(speeds.appetite(&*errand.job)))?;
                        return Ok(Catch::Piece(Box::new(lease), piece, errand));
                    }
                    Err(answer) => self.link.answer(&lease, answer)?,
                },
                None if self.cut(speeds)? => {}
                None => return Ok(Catch::NoWork),
            }
        }
        Ok(Catch::NotYet)
    }

    /// The piece in a message and its order, or else the answer that its lease deserves.
    fn admit(&mut self, payload: &[u8]) -> Result<Result<(Piece, Rc<Errand>), AckKind>> {
        let refuse = |why: &dyn std::fmt::Display| {
            log::warn!("refused a piece of work: {why}");
            Ok(Err(AckKind::Term))
        };
        let piece: Piece = match decode(payload) {
            Ok(piece) => piece,
            Err(Unreadable::Later) => return Ok(Err(PASS_ON)),
            Err(why) => return refuse(&why),
        };
        // What is known may be a second old. That can waste a second, but must not drop a piece.
        let errand = match self.errands.get(&piece.edition).filter(|errand| errand.is_wanted()) {
            Some(errand) => Some(errand.clone()),
            None => match Filed::find(self.link, &piece.job)?.sound() {
                Some(order) if order.edition == piece.edition && order.state == State::Open => {
                    self.errand(order)?
                }
                _ => return Ok(Err(AckKind::Ack)),
            },
        };
        let Some(errand) = errand.filter(|errand| !errand.is_refused.get()) else {
            return Ok(Err(PASS_ON));
        };
        if piece.job != errand.order.id() || !piece.units.is_below(errand.order.total) {
            return refuse(&"it does not match its job");
        }
        let is_wanted = errand.is_wanted() && !piece.deadline.is_some_and(Moment::has_passed);
        Ok(if is_wanted { Ok((piece, errand)) } else { Err(AckKind::Ack) })
    }

    /// What this worker knows of an open order, unless it cannot do it.
    fn errand(&mut self, order: Order) -> Result<Option<Rc<Errand>>> {
        let edition = order.edition;
        if self.foreign.contains(&edition) {
            return Ok(None);
        }
        if let Some(errand) = self.errands.get(&edition) {
            if !errand.is_wanted() {
                errand.refresh(self.link)?;
            }
            return Ok(Some(errand.clone()).filter(|errand| !errand.is_refused.get()));
        }
        match order.job(self.workloads) {
            Ok(job) => {
                log::debug!("turning to {}", job.title());
                let errand = Rc::new(Errand::new(order, job));
                errand.catch_up(self.link)?;
                self.errands.insert(edition, errand.clone());
                Ok(Some(errand))
            }
            Err(error) => {
                log::warn!("leaving job {} to other workers: {error}", order.id().as_str());
                self.foreign.insert(edition);
                Ok(None)
            }
        }
    }

    /// Keeps `wanted` units of a piece that has over half as many again, and queues the rest in parts.
    fn trim(&self, mut piece: Piece, wanted: u64) -> Result<Piece> {
        if piece.units.len() > wanted.saturating_add(wanted / 2) {
            let mut rest = piece.units;
            piece.units = rest.take_first(wanted);
            let part = wanted.max(rest.len().div_ceil(MOST_PARTS));
            while !rest.is_empty() {
                let units = rest.take_first(part);
                self.link.publish(&piece.edition.returns(), &Piece { units, ..piece.clone() })?;
            }
        }
        Ok(piece)
    }

    /// Tries to queue a new piece. Returns false if no order has units left.
    fn cut(&mut self, speeds: &Speeds) -> Result<bool> {
        let epoch = self.link.epoch()?;
        if self.passed.0 != epoch {
            self.passed = (epoch, 0);
        }
        while let Some(Filed { sequence, order }) = Filed::after(self.link, self.passed.1)? {
            match order {
                Some(Ok(order))
                    if order.state == State::Open && self.cut_from(&order, speeds)? =>
                {
                    return Ok(true);
                }
                Some(Err(why)) => log::warn!("refused a job: {why}"),
                _ => self.current = None,
            }
            self.passed.1 = sequence;
        }
        Ok(false)
    }

    fn cut_from(&mut self, order: &Order, speeds: &Speeds) -> Result<bool> {
        let front = Front::find(self.link, order.edition)?;
        let mut uncut = front.uncut(order);
        if uncut.is_empty() || front.deadline.is_some_and(Moment::has_passed) {
            return Ok(false);
        }
        let Some(errand) = self.errand(order.clone())?.filter(|errand| errand.is_wanted()) else {
            return Ok(false);
        };
        let wanted = errand.units_for(speeds.appetite(&*errand.job));
        let units = uncut.take_first(wanted.saturating_mul(self.greed));
        let deadline = front.deadline.or(order.time_limit.map(|limit| Moment::now().plus(limit)));
        let is_first = self.link.publish_after(
            &order.edition.cuts(),
            front.sequence,
            &order.piece(units, deadline),
        )?;
        self.greed = if is_first { self.greed / 2 } else { self.greed * 4 }.clamp(1, MOST_PARTS);
        self.current = Some(errand);
        Ok(true)
    }
}
