//! The few things that quern asks of JetStream, as blocking calls that never hang.

use std::sync::atomic::Ordering;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use async_nats::connection::State as Connection;
use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use async_nats::jetstream::stream::{
    self, LastRawMessageErrorKind, RawMessageError, StorageType, Stream,
};
use async_nats::jetstream::{self, AckKind, Message};
use futures_util::TryStreamExt;
use serde::Serialize;
use tokio::runtime::Runtime;

use super::Access;
use super::messages::{Shelf, Topic, encode};
use crate::session::Stop;
use crate::sync::IgnorePoison;
use crate::{Context, Error, Result};

const CONSUMER: &str = "workers";
const USUAL_LEASE: Duration = Duration::from_secs(30);
/// A worker that has been silent for this long is no longer listed.
const PRESENCE_LIFE: Duration = Duration::from_secs(15);
/// How long a call may take, and how often it looks at the stop flag and the connection.
const CALL_LIMIT: Duration = Duration::from_secs(20);
const GLANCE: Duration = Duration::from_millis(50);
/// After a signal, all calls together have this long, which lets a worker hand its work back.
const GRACE: Duration = Duration::from_millis(700);
/// nats-server 2.9 can miscount a consumer's messages after some were deleted, and then leaves a
/// request that must not wait unanswered. Silence for this long counts as "none".
pub(super) const FETCH_LIMIT: Duration = Duration::from_secs(2);

/// A connection to one queue. A failed call has usually met an outage, and may be made again.
pub struct Link {
    client: async_nats::Client,
    context: jetstream::Context,
    access: Access,
    stop: Stop,
    health: Mutex<Health>,
    runtime: Runtime,
}

#[derive(Default)]
struct Health {
    /// The shared consumer, with the count of connections at the time when it was seen to exist.
    consumer: Option<(PullConsumer, u64)>,
    epoch: u64,
    is_failing: bool,
    stopped_at: Option<Instant>,
}

/// A piece's message, which is this worker's for as long as it keeps answering.
pub(super) type Lease = Message;

/// How the queue of pieces stands.
pub(super) struct Backlog {
    pub waiting: u64,
    pub leased: u64,
    /// Every piece up to this sequence number has been dealt with.
    pub settled: u64,
}

impl Link {
    /// Connects, and makes the queue if the server lacks it.
    pub fn open(access: &Access, stop: Stop) -> Result<Self> {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime =
            builder.worker_threads(1).enable_all().build().context("cannot start a thread")?;
        let client = runtime.block_on(access.connect())?;
        let context = runtime.block_on(async { jetstream::new(client.clone()) });
        let link = Self {
            client,
            context,
            access: access.clone(),
            stop,
            health: Mutex::default(),
            runtime,
        };
        let hint = "cannot set up the queue (the server needs -js, and a cluster for --replicas)";
        // Two that start at once may meet in making it, and the loser then finds it made.
        link.consumer().or_else(|_| link.consumer()).context(hint)?;
        Ok(link)
    }

    fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().ignore_poison()
    }

    /// Turns a failure into one warning for each outage, for callers that try again.
    pub(super) fn endure<T>(&self, result: Result<T>) -> Option<T> {
        let was_failing = std::mem::replace(&mut self.health().is_failing, result.is_err());
        match &result {
            Err(error) if !was_failing && !self.stop.is_requested() => {
                log::warn!("{error}; trying again")
            }
            Ok(_) if was_failing => log::info!("the server answers again"),
            _ => {}
        }
        result.ok()
    }

    /// A number that changes whenever the server may have lost messages and reused their numbers.
    pub(super) fn epoch(&self) -> Result<u64> {
        self.consumer().map(|_| self.health().epoch)
    }

    /// How long a lease lasts.
    pub(super) fn lease_time(&self) -> Result<Duration> {
        Ok(self.consumer()?.cached_info().config.ack_wait)
    }

    fn connections(&self) -> u64 {
        self.client.statistics().connects.load(Ordering::Relaxed)
    }

    pub(super) fn call<T>(
        &self,
        request: impl Future<Output = Result<T, async_nats::Error>>,
    ) -> Result<T> {
        let (began, connections) = (Instant::now(), self.connections());
        let mut request = std::pin::pin!(request);
        let outcome = loop {
            if self.stop.is_requested()
                && self.health().stopped_at.get_or_insert_with(Instant::now).elapsed() > GRACE
            {
                break Err(Error::stopped());
            }
            if self.client.connection_state() == Connection::Disconnected
                || self.connections() != connections
            {
                break Err(Error::other("the connection to the server is lost"));
            }
            match self.runtime.block_on(async { tokio::time::timeout(GLANCE, &mut request).await })
            {
                Ok(outcome) => break outcome.context("a request to the server failed"),
                Err(_) if began.elapsed() > CALL_LIMIT => {
                    break Err(Error::other("the server does not answer"));
                }
                Err(_) => {}
            }
        };
        outcome.inspect_err(|_| self.health().consumer = None)
    }

    /// The workers' consumer. After any trouble the whole queue is looked for, and made, again.
    fn consumer(&self) -> Result<PullConsumer> {
        let connections = self.connections();
        if let Some((consumer, _)) =
            self.health().consumer.as_ref().filter(|it| it.1 == connections)
        {
            return Ok(consumer.clone());
        }
        let consumer = self.call(self.set_up())?;
        let mut health = self.health();
        health.consumer = Some((consumer.clone(), connections));
        health.epoch += 1;
        Ok(consumer)
    }

    async fn set_up(&self) -> Result<PullConsumer, async_nats::Error> {
        for shelf in [Shelf::Jobs, Shelf::Work, Shelf::Results, Shelf::Workers] {
            let mut config = stream::Config {
                name: self.stream_name(shelf),
                subjects: vec![self.subject(&shelf.topic(">"))],
                num_replicas: self.access.replicas.into(),
                ..Default::default()
            };
            if matches!(shelf, Shelf::Jobs | Shelf::Workers) {
                config.max_messages_per_subject = 1;
            }
            if shelf == Shelf::Workers {
                (config.storage, config.max_age) = (StorageType::Memory, PRESENCE_LIFE);
            }
            self.context.get_or_create_stream(config).await?;
        }
        let config = pull::Config {
            durable_name: Some(CONSUMER.into()),
            ack_policy: AckPolicy::Explicit,
            ack_wait: self.access.lease.unwrap_or(USUAL_LEASE),
            max_ack_pending: -1,
            max_waiting: 1 << 16,
            ..Default::default()
        };
        let work = self.stream(Shelf::Work).await?;
        Ok(match self.access.lease {
            Some(_) => work.create_consumer(config).await?,
            None => work.get_or_create_consumer(CONSUMER, config).await?,
        })
    }

    fn stream_name(&self, shelf: Shelf) -> String {
        format!("{}-{}", self.access.queue, shelf.name())
    }

    pub(super) fn subject(&self, topic: &Topic) -> String {
        format!("{}.{}.{}", self.access.queue, topic.shelf.name(), topic.rest)
    }

    pub(super) async fn stream(&self, shelf: Shelf) -> Result<Stream<()>, async_nats::Error> {
        Ok(self.context.get_stream_no_info(self.stream_name(shelf)).await?)
    }

    /// A call that needs the queue to exist.
    fn ask<T>(&self, request: impl Future<Output = Result<T, async_nats::Error>>) -> Result<T> {
        self.consumer().and_then(|_| self.call(request))
    }

    /// Stores a message.
    pub(super) fn publish(&self, topic: &Topic, content: &impl Serialize) -> Result<()> {
        self.send(topic, content, PublishMessage::build()).map(drop)
    }

    /// Stores a message if the topic's last one still has this number, or with 0 if it has none.
    /// Returns whether it did.
    pub(super) fn publish_after(
        &self,
        topic: &Topic,
        last: u64,
        content: &impl Serialize,
    ) -> Result<bool> {
        self.send(topic, content, PublishMessage::build().expected_last_subject_sequence(last))
    }

    fn send(
        &self,
        topic: &Topic,
        content: &impl Serialize,
        message: PublishMessage,
    ) -> Result<bool> {
        let message = message.payload(encode(content).into());
        self.ask(async {
            match self.context.send_publish(self.subject(topic), message).await?.await {
                Err(refusal) if refusal.kind() == PublishErrorKind::WrongLastSequence => Ok(false),
                stored => Ok(stored.map(|_| true)?),
            }
        })
    }

    /// A topic's last message.
    pub(super) fn last(&self, topic: &Topic) -> Result<Option<StreamMessage>> {
        self.ask(async {
            let stream = self.stream(topic.shelf).await?;
            if_found(stream.get_last_raw_message_by_subject(&self.subject(topic)).await)
        })
    }

    /// A topic's first message with a number above this one.
    pub(super) fn next(&self, topic: &Topic, after: u64) -> Result<Option<StreamMessage>> {
        self.ask(async {
            let stream = self.stream(topic.shelf).await?;
            if_found(stream.get_first_raw_message_by_subject(self.subject(topic), after + 1).await)
        })
    }

    /// How many messages a shelf holds.
    pub(super) fn count(&self, shelf: Shelf) -> Result<u64> {
        self.ask(async { Ok(self.stream(shelf).await?.get_info().await?.state.messages) })
    }

    /// Deletes a topic's messages.
    pub(super) fn purge(&self, topic: &Topic) -> Result<()> {
        self.ask(async {
            self.stream(topic.shelf).await?.purge().filter(self.subject(topic)).await?;
            Ok(())
        })
    }

    /// Takes the piece that has waited longest, if one waits.
    pub(super) fn lease(&self) -> Result<Option<Lease>> {
        let consumer = self.consumer()?;
        self.call(async {
            let mut batch = consumer.fetch().max_messages(1).messages().await?;
            tokio::time::timeout(FETCH_LIMIT, batch.try_next()).await.unwrap_or(Ok(None))
        })
    }

    /// Renews, ends or gives up a lease.
    pub(super) fn answer(&self, lease: &Lease, kind: AckKind) -> Result<()> {
        self.ask(lease.double_ack_with(kind))
    }

    pub(super) fn backlog(&self) -> Result<Backlog> {
        let mut consumer = self.consumer()?;
        self.call(async {
            let info = consumer.info().await?;
            let (waiting, leased) = (info.num_pending, info.num_ack_pending as u64);
            Ok(Backlog { waiting, leased, settled: info.ack_floor.stream_sequence })
        })
    }
}

fn if_found(
    found: Result<StreamMessage, RawMessageError>,
) -> Result<Option<StreamMessage>, async_nats::Error> {
    match found {
        Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
        found => Ok(Some(found?)),
    }
}
