//! The few things that quern asks of JetStream, as blocking calls that never hang.

use std::sync::atomic::Ordering;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use async_nats::connection::State as Connection;
use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use async_nats::jetstream::context::{PublishError, PublishErrorKind};
use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use async_nats::jetstream::stream::{
    self, LastRawMessageErrorKind, RawMessageError, StorageType, Stream,
};
use async_nats::jetstream::{self, AckKind, ErrorCode, Message};
use futures_util::TryStreamExt;
use serde::Serialize;
use tokio::runtime::Runtime;

use super::Access;
use super::messages::{StreamKind, Timestamp, Topic, encode};
use crate::session::Stop;
use crate::sync::IgnorePoison;
use crate::{Context, Error, Result};

const CONSUMER: &str = "workers";
const USUAL_LEASE: Duration = Duration::from_secs(30);
/// A worker that has been silent for this long is no longer listed.
const PRESENCE_LIFE: Duration = Duration::from_secs(15);
/// How long a call may take, and how often it looks at the stop flag and the connection.
const CALL_LIMIT: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// After a signal, all calls together have this long, which lets a worker hand its work back.
const GRACE: Duration = Duration::from_millis(700);
/// How often the server's clock is read again, as this machine's drifts from it.
const CLOCK_INTERVAL: Duration = Duration::from_secs(600);
/// nats-server 2.9 can miscount a consumer's messages after some were deleted, and then leaves a
/// request that must not wait unanswered. Silence for this long counts as "none".
pub(super) const FETCH_LIMIT: Duration = Duration::from_secs(2);

/// A connection to one queue. A failed call has usually met an outage, and may be made again.
pub struct Client {
    nats: async_nats::Client,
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
    /// Grows with each new consumer.
    epoch: u64,
    /// The server's time, and when it was read.
    clock: Option<(Timestamp, Instant)>,
    is_failing: bool,
    stopped_at: Option<Instant>,
}

/// How far a topic has been read.
#[derive(Clone, Copy, Default)]
pub(super) struct ReadPosition {
    epoch: u64,
    /// The number of the last message read, or 0.
    pub sequence: u64,
}

/// A chunk's message, which is this worker's for as long as it keeps answering.
pub(super) type Lease = Message;

/// How the queue of chunks stands.
pub(super) struct ChunkCounts {
    pub waiting: u64,
    pub leased: u64,
    /// Every chunk up to this sequence number has been dealt with.
    pub settled: u64,
}

impl Client {
    /// Connects, and makes the queue if the server lacks it.
    pub fn open(access: &Access, stop: Stop) -> Result<Self> {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime =
            builder.worker_threads(1).enable_all().build().context("cannot start a thread")?;
        let nats = runtime.block_on(access.connect())?;
        let context = runtime.block_on(async { jetstream::new(nats.clone()) });
        let client =
            Self { nats, context, access: access.clone(), stop, health: Mutex::default(), runtime };
        let hint = "cannot set up the queue (the server needs -js, and a cluster for --replicas)";
        // Two that start at once may meet in making it, and the loser then finds it made.
        client.consumer().or_else(|_| client.consumer()).context(hint)?;
        Ok(client)
    }

    fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().ignore_poison()
    }

    /// Turns a failure into one warning for each outage, for callers that try again.
    pub(super) fn tolerate_outage<T>(&self, result: Result<T>) -> Option<T> {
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

    /// Fails during an outage.
    pub(super) fn check_connection(&self) -> Result<()> {
        self.consumer().map(drop)
    }

    /// The position, or the start if the server may since have lost messages and reused their numbers.
    pub(super) fn still_valid(&self, position: ReadPosition) -> Result<ReadPosition> {
        self.check_connection()?;
        let epoch = self.health().epoch;
        Ok(if position.epoch == epoch { position } else { ReadPosition { epoch, sequence: 0 } })
    }

    /// The time by the server's clock.
    pub(super) fn now(&self) -> Timestamp {
        self.health().clock.map_or(Timestamp::default(), |(time, read)| time.plus(read.elapsed()))
    }

    /// Whether there is a deadline, and it has come.
    pub(super) fn has_passed(&self, deadline: Option<Timestamp>) -> bool {
        deadline.is_some_and(|deadline| self.now() >= deadline)
    }

    /// How long a lease lasts.
    pub(super) fn lease_time(&self) -> Result<Duration> {
        Ok(self.consumer()?.cached_info().config.ack_wait)
    }

    /// The most bytes that the server takes in one message.
    pub(super) fn largest_message(&self) -> usize {
        self.nats.server_info().max_payload
    }

    fn connections(&self) -> u64 {
        self.nats.statistics().connects.load(Ordering::Relaxed)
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
            if self.nats.connection_state() == Connection::Disconnected
                || self.connections() != connections
            {
                break Err(Error::other("the connection to the server is lost"));
            }
            match self
                .runtime
                .block_on(async { tokio::time::timeout(POLL_INTERVAL, &mut request).await })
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
        let known = self.health().consumer.clone().filter(|(_, seen)| *seen == connections);
        if let Some((consumer, _)) = known {
            if self.health().clock.is_none_or(|(_, read)| read.elapsed() > CLOCK_INTERVAL) {
                self.read_clock()?;
            }
            return Ok(consumer);
        }
        let consumer = self.call(self.set_up())?;
        self.read_clock()?;
        let mut health = self.health();
        health.consumer = Some((consumer.clone(), connections));
        health.epoch += 1;
        Ok(consumer)
    }

    /// The server stamps each message, so this stores one and reads it back.
    fn read_clock(&self) -> Result<()> {
        let subject = StreamKind::Workers.topic(format_args!("clock.{}", fastrand::u64(..)));
        let subject = self.subject(&subject);
        let time = self.call(async {
            self.context.publish(subject.clone(), "{}".into()).await?.await?;
            let stream = self.stream(StreamKind::Workers).await?;
            let message = stream.get_last_raw_message_by_subject(&subject).await?;
            stream.purge().filter(subject).await?;
            Ok(message.time)
        })?;
        self.health().clock = Some((Timestamp::of(time), Instant::now()));
        Ok(())
    }

    async fn set_up(&self) -> Result<PullConsumer, async_nats::Error> {
        for stream in [StreamKind::Jobs, StreamKind::Work, StreamKind::Results, StreamKind::Workers]
        {
            let mut config = stream::Config {
                name: self.stream_name(stream),
                subjects: vec![self.subject(&stream.topic(">"))],
                num_replicas: self.access.replicas.into(),
                ..Default::default()
            };
            if matches!(stream, StreamKind::Jobs | StreamKind::Workers) {
                config.max_messages_per_subject = 1;
            }
            if stream == StreamKind::Workers {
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
        let work = self.stream(StreamKind::Work).await?;
        Ok(match self.access.lease {
            Some(_) => work.create_consumer(config).await?,
            None => work.get_or_create_consumer(CONSUMER, config).await?,
        })
    }

    fn stream_name(&self, stream: StreamKind) -> String {
        format!("{}-{}", self.access.queue, stream.name())
    }

    pub(super) fn subject(&self, topic: &Topic) -> String {
        format!("{}.{}.{}", self.access.queue, topic.stream.name(), topic.rest)
    }

    pub(super) async fn stream(&self, stream: StreamKind) -> Result<Stream<()>, async_nats::Error> {
        Ok(self.context.get_stream_no_info(self.stream_name(stream)).await?)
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
                Err(refusal) if is_lost_race(&refusal) => Ok(false),
                stored => Ok(stored.map(|_| true)?),
            }
        })
    }

    /// A topic's last message.
    pub(super) fn last(&self, topic: &Topic) -> Result<Option<StreamMessage>> {
        self.ask(async {
            let stream = self.stream(topic.stream).await?;
            if_found(stream.get_last_raw_message_by_subject(&self.subject(topic)).await)
        })
    }

    /// A topic's first message with a number above this one.
    pub(super) fn next(&self, topic: &Topic, after: u64) -> Result<Option<StreamMessage>> {
        self.ask(async {
            let stream = self.stream(topic.stream).await?;
            if_found(stream.get_first_raw_message_by_subject(self.subject(topic), after + 1).await)
        })
    }

    /// How many messages a stream holds.
    pub(super) fn count(&self, stream: StreamKind) -> Result<u64> {
        self.ask(async { Ok(self.stream(stream).await?.get_info().await?.state.messages) })
    }

    /// Deletes a topic's messages.
    pub(super) fn purge(&self, topic: &Topic) -> Result<()> {
        self.ask(async {
            self.stream(topic.stream).await?.purge().filter(self.subject(topic)).await?;
            Ok(())
        })
    }

    /// Takes the chunk that has waited longest, if one waits.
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

    pub(super) fn chunk_counts(&self) -> Result<ChunkCounts> {
        let mut consumer = self.consumer()?;
        self.call(async {
            let info = consumer.info().await?;
            let (waiting, leased) = (info.num_pending, info.num_ack_pending as u64);
            Ok(ChunkCounts { waiting, leased, settled: info.ack_floor.stream_sequence })
        })
    }
}

/// Whether a conditional publish was refused as another came first. A replicated stream on a newer
/// server has a second code for that, for when the other message is still being stored.
fn is_lost_race(refusal: &PublishError) -> bool {
    let cause = std::error::Error::source(refusal).and_then(|it| it.downcast_ref());
    let code = cause.map(jetstream::Error::error_code);
    refusal.kind() == PublishErrorKind::WrongLastSequence
        || code == Some(ErrorCode::STREAM_WRONG_LAST_SEQUENCE_CONSTANT)
}

fn if_found(
    found: Result<StreamMessage, RawMessageError>,
) -> Result<Option<StreamMessage>, async_nats::Error> {
    match found {
        Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
        found => Ok(Some(found?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_codes_for_a_lost_race_are_no_outage() {
        let refusal = |code: u64| {
            let reply = serde_json::json!({ "code": 400, "err_code": code });
            let cause: jetstream::Error = serde_json::from_value(reply).unwrap();
            PublishError::with_source(PublishErrorKind::Other, cause)
        };
        assert!(is_lost_race(&PublishErrorKind::WrongLastSequence.into()));
        assert!(is_lost_race(&refusal(10164)));
        assert!(!is_lost_race(&refusal(10008)));
    }
}
