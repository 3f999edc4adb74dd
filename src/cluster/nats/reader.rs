//! Reads a topic's messages in batches, which catches up far faster than one request for each.

use std::time::Duration;

use async_nats::jetstream::Message;
use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use futures_util::TryStreamExt;

use super::client::{Client, FETCH_LIMIT, ReadPosition};
use super::messages::Topic;
use crate::Result;

/// Messages in one read. At their largest they stay below what a server buffers for a client.
const BATCH: usize = 128;
/// The server drops a reader's consumer that has been idle for this long.
const IDLE_LIMIT: Duration = Duration::from_secs(3600);

/// After any trouble it starts over, so messages may repeat.
pub struct Reader {
    topic: Topic,
    consumer: Option<PullConsumer>,
    position: ReadPosition,
}

impl Reader {
    pub fn new(topic: Topic) -> Self {
        Self { topic, consumer: None, position: ReadPosition::default() }
    }

    /// The number of the topic's last message, or 0.
    fn end(&mut self, client: &Client) -> Result<u64> {
        self.position = client.still_valid(self.position)?;
        self.consumer.take_if(|_| self.position.sequence == 0);
        Ok(client.last(&self.topic)?.map_or(0, |message| message.sequence))
    }

    /// The next messages, or `None` if all have been read.
    pub fn read(&mut self, client: &Client) -> Result<Option<Vec<Message>>> {
        (self.end(client)? > self.position.sequence).then(|| self.fetch(client)).transpose()
    }

    /// Visits all the messages that are there now.
    pub fn read_all(mut self, client: &Client, mut visit: impl FnMut(&Message)) -> Result<()> {
        let end = self.end(client)?;
        while self.position.sequence < end
            && let Some(messages) = self.read(client)?
        {
            messages.iter().for_each(&mut visit);
        }
        self.close(client)
    }

    fn fetch(&mut self, client: &Client) -> Result<Vec<Message>> {
        let config = pull::Config {
            filter_subject: client.subject(&self.topic),
            ack_policy: AckPolicy::None,
            inactive_threshold: IDLE_LIMIT,
            ..Default::default()
        };
        let make =
            async { Ok(client.stream(self.topic.stream).await?.create_consumer(config).await?) };
        let consumer = self.consumer.take().map_or_else(|| client.call(make), Ok)?;
        let request = consumer.fetch().max_messages(BATCH).expires(FETCH_LIMIT);
        let messages: Vec<_> =
            client.call(async { request.messages().await?.try_collect().await })?;
        // A consumer that has nothing, though the topic has more, has lost its place.
        self.position.sequence = messages
            .last()
            .and_then(|last| last.info().ok())
            .map_or(0, |info| info.stream_sequence);
        self.consumer = (self.position.sequence > 0).then_some(consumer);
        Ok(messages)
    }

    /// Frees its consumer now, which matters where there are many readers in a row. Another read
    /// starts from the first message.
    pub fn close(&mut self, client: &Client) -> Result<()> {
        self.position.sequence = 0;
        let Some(consumer) = self.consumer.take() else {
            return Ok(());
        };
        client.call(async {
            let stream = client.stream(self.topic.stream).await?;
            stream.delete_consumer(&consumer.cached_info().name).await?;
            Ok(())
        })
    }
}
