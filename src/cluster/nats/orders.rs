//! Reads and changes the orders on the server.

use std::sync::Arc;

use super::Link;
use super::messages::{Edition, JobId, Moment, Order, Piece, Shelf, State, Unreadable, decode};
use crate::scheduler::Job;
use crate::store::UnitSet;
use crate::workloads::Workload;
use crate::{Error, Result};

/// What lies under a job's subject.
pub struct Filed {
    /// The message's number, or 0 if there is none.
    pub sequence: u64,
    pub order: Option<Result<Order, Unreadable>>,
}

impl Filed {
    pub fn find(link: &Link, id: &JobId) -> Result<Self> {
        let found = link.last(&id.topic())?;
        let sequence = found.as_ref().map_or(0, |message| message.sequence);
        let order = found.map(|message| read(&message.subject, &message.payload));
        Ok(Self { sequence, order })
    }

    /// The first that was posted or changed after the one with this number.
    pub fn after(link: &Link, sequence: u64) -> Result<Option<Self>> {
        let found = link.next(&Shelf::Jobs.topic("*"), sequence)?;
        Ok(found
            .map(|it| Self { sequence: it.sequence, order: Some(read(&it.subject, &it.payload)) }))
    }

    /// The order, if there is a sound one.
    pub fn sound(self) -> Option<Order> {
        self.order?.ok()
    }
}

fn read(subject: &str, payload: &[u8]) -> Result<Order, Unreadable> {
    let order: Order = decode(payload)?;
    let is_sound = subject.ends_with(order.id().as_str()) && order.units.is_below(order.total);
    if is_sound { Ok(order) } else { Err(Unreadable::Malformed) }
}

/// Every sound order, in the order in which workers take them.
pub fn all(link: &Link) -> Result<Vec<Order>> {
    let (mut orders, mut sequence) = (Vec::new(), 0);
    while let Some(filed) = Filed::after(link, sequence)? {
        sequence = filed.sequence;
        orders.extend(filed.sound());
    }
    Ok(orders)
}

/// Gives a job's order, if it has one, the state that `change` makes of it, if any.
pub fn restate(link: &Link, id: &JobId, change: impl Fn(&Order) -> Option<State>) -> Result<()> {
    loop {
        let filed = Filed::find(link, id)?;
        let sequence = filed.sequence;
        let changed =
            filed.sound().and_then(|order| Some(Order { state: change(&order)?, ..order }));
        if changed.map_or(Ok(true), |order| link.publish_after(&id.topic(), sequence, &order))? {
            return Ok(());
        }
    }
}

/// Deletes an order with its pieces and results. Its workers stop within a second or two.
pub fn delete(link: &Link, order: &Order) -> Result<()> {
    restate(link, &order.id(), |it| {
        (it.state == State::Open).then(|| State::Collected(Moment::now()))
    })?;
    link.purge(&order.edition.all(Shelf::Work))?;
    link.purge(&order.edition.all(Shelf::Results))?;
    link.purge(&order.id().topic())
}

/// Deletes the jobs with these ids, with all that has been done of them.
pub fn cancel(link: &Link, ids: &[String]) -> Result<()> {
    let find = |id: &String| {
        let order = match JobId::try_from(id.clone()) {
            Ok(id) => Filed::find(link, &id)?.sound(),
            Err(_) => None,
        };
        order.ok_or(Error::bad_input(format_args!(
            "there is no job {id}; `quern cluster status` lists them"
        )))
    };
    let orders: Vec<_> = ids.iter().map(find).collect::<Result<_>>()?;
    orders.iter().try_for_each(|order| delete(link, order))
}

impl Order {
    pub fn id(&self) -> JobId {
        JobId::of(&self.job)
    }

    /// Its job, if this program has it and cuts it into the same units.
    pub fn job(&self, workloads: &[Box<dyn Workload>]) -> Result<Arc<dyn Job>> {
        let (_, job) = crate::cluster::remake(&self.job, workloads)?;
        match job.units() == self.total && JobId::of(&job.key(None)) == self.id() {
            true => Ok(job),
            false => Err(Error::bad_input(
                "this quern reads it otherwise than the one that submitted it",
            )),
        }
    }

    pub fn piece(&self, units: UnitSet, deadline: Option<Moment>) -> Piece {
        Piece { job: self.id(), edition: self.edition, units, deadline }
    }
}

/// How far an order has been cut into pieces.
pub struct Front {
    /// The number of the last cut, or 0.
    pub sequence: u64,
    /// No unit from here on has been cut.
    end: u64,
    pub deadline: Option<Moment>,
}

impl Front {
    pub fn find(link: &Link, edition: Edition) -> Result<Self> {
        let Some(message) = link.last(&edition.cuts())? else {
            return Ok(Self { sequence: 0, end: 0, deadline: None });
        };
        // If the last cut cannot be read, all counts as cut, and the collector queues what it lacks.
        let piece = decode::<Piece>(&message.payload).ok();
        let end = piece
            .as_ref()
            .and_then(|piece| piece.units.ranges().last())
            .map_or(u64::MAX, |run| run.end);
        Ok(Self {
            sequence: message.sequence,
            end,
            deadline: piece.and_then(|piece| piece.deadline),
        })
    }

    /// The units that no piece has held yet.
    pub fn uncut(&self, order: &Order) -> UnitSet {
        order.units.without(&UnitSet::from(0..self.end))
    }
}
