//! A server and a folder, with quern's cluster commands aimed at both.

use std::fs::File;
use std::process::Command;

use async_nats::jetstream;
use serde_json::Value;

use crate::common::{Folder, Owned, Ran, until};
use crate::server::Server;

/// An empty list of objects.
pub const NOTHING: [Value; 0] = [];

pub struct Site {
    pub server: Server,
    pub folder: Folder,
}

impl Site {
    pub fn new() -> Option<Self> {
        Self::with("")
    }

    pub fn with(configuration: &str) -> Option<Self> {
        Some(Self { server: Server::start(configuration)?, folder: Folder::new() })
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.folder.command(&format!("cluster {arguments}"));
        command.env("QUERN_SERVER", &self.server.address).env_remove("QUERN_TOKEN");
        command
    }

    /// Runs `quern cluster ARGUMENTS` to its end.
    pub fn run(&self, arguments: &str) -> Ran {
        self.end(self.spawn("last", arguments), "last")
    }

    /// Starts it, with its output in `NAME.out` and `NAME.log`.
    pub fn spawn(&self, name: &str, arguments: &str) -> Owned {
        let file = |kind| File::create(self.folder.join(&format!("{name}.{kind}"))).unwrap();
        Owned(self.command(arguments).stdout(file("out")).stderr(file("log")).spawn().unwrap())
    }

    /// Waits for a process that was started under this name.
    pub fn end(&self, mut process: Owned, name: &str) -> Ran {
        let status = until(&format!("{name} ends"), || process.0.try_wait().unwrap()).code();
        let read = |kind| self.folder.read(&format!("{name}.{kind}"));
        Ran { status, stdout: read("out"), stderr: read("log") }
    }

    /// A worker that takes small pieces.
    pub fn worker(&self, name: &str, more: &str) -> Owned {
        self.spawn(name, &format!("work --name {name} --device cpu --take 800ms {more}"))
    }

    /// Lets one worker do all that there is.
    pub fn work_it_off(&self) -> Ran {
        self.end(self.worker("only", "--idle-limit 1ms"), "only").exits(0)
    }

    /// The objects of `status` that have this key.
    pub fn status(&self, key: &str) -> Vec<Value> {
        let mut objects = self.run("status --json").exits(0).objects();
        objects.retain(|object| object.get(key).is_some());
        objects
    }

    /// Talks to the server directly.
    fn talk<T>(&self, talk: impl AsyncFnOnce(jetstream::Context) -> T) -> T {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            talk(jetstream::new(async_nats::connect(&self.server.address).await.unwrap())).await
        })
    }

    pub fn publish(&self, subject: &str, payload: impl ToString) {
        let (subject, payload) = (format!("quern.{subject}"), payload.to_string().into());
        self.talk(async |server| server.publish(subject, payload).await.unwrap().await.unwrap());
    }

    /// Everything in one of the queue's streams.
    pub fn messages(&self, stream: &str) -> Vec<Value> {
        self.talk(async |server| {
            let stream = server.get_stream(format!("quern-{stream}")).await.unwrap();
            let (mut messages, mut sequence) = (Vec::new(), 0);
            while let Ok(message) = stream.get_first_raw_message_by_subject(">", sequence + 1).await
            {
                sequence = message.sequence;
                messages.push(serde_json::from_slice(&message.payload).unwrap());
            }
            messages
        })
    }

    /// Makes the server lose the messages of a subject.
    pub fn lose(&self, stream: &str, subject: &str) {
        self.talk(async |server| {
            let stream = server.get_stream(format!("quern-{stream}")).await.unwrap();
            assert!(stream.purge().filter(format!("quern.{subject}")).await.unwrap().purged > 0);
        });
    }
}

/// Sends SIGTERM.
pub fn interrupt(process: &Owned) {
    assert!(Command::new("kill").arg(process.0.id().to_string()).status().unwrap().success());
}
