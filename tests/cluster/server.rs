//! A nats-server of one's own, on a free loopback port.

use std::fs::{self, File};
use std::process::Command;

use tempfile::TempDir;

use crate::common::{Owned, until};

pub struct Server {
    process: Option<Owned>,
    /// `127.0.0.1:PORT`.
    pub address: String,
    pub dir: TempDir,
}

impl Server {
    /// Starts one with these lines of configuration. It is `None` if nats-server is not installed,
    /// unless `QUERN_REQUIRE_NATS` is set, as it is in CI.
    pub fn start(configuration: &str) -> Option<Self> {
        if Command::new("nats-server").arg("--version").output().is_err() {
            let is_required = std::env::var_os("QUERN_REQUIRE_NATS").is_some();
            assert!(!is_required, "QUERN_REQUIRE_NATS is set, and nats-server is not on the PATH");
            return None;
        }
        let dir = TempDir::new().unwrap();
        fs::write(dir.path().join("nats.conf"), format!("{configuration}\n")).unwrap();
        let mut server = Self { process: None, address: "127.0.0.1:-1".into(), dir };
        server.restart();
        Some(server)
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Kills the process if it runs, and starts it again on the same port and files.
    pub fn restart(&mut self) {
        self.kill();
        let (log, port) = (self.dir.path().join("log"), self.address.rsplit(':').next().unwrap());
        let mut command = Command::new("nats-server");
        command.args(["-js", "-c", "nats.conf", "-sd", "store", "-a", "127.0.0.1", "-p", port]);
        command.current_dir(self.dir.path()).stderr(File::create(&log).unwrap());
        let process = self.process.insert(Owned(command.spawn().unwrap()));
        self.address = until("the server is ready", || {
            let log = fs::read_to_string(&log).unwrap();
            assert!(process.0.try_wait().unwrap().is_none(), "the server ended: {log}");
            let address = log.split("client connections on ").nth(1)?.lines().next()?;
            log.contains("Server is ready").then(|| address.to_owned())
        });
    }
}
