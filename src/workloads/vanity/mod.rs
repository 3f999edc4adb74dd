//! Ethereum vanity addresses: accounts, their contracts, and salts for CREATE2 and CREATE3.
//!
//! A [`Target`] turns a number into addresses and a [`Goal`] says which are wanted. Together with
//! a range they make a [`VanityJob`], which holds no secret. A [`SearchRequest`] runs such jobs and
//! keeps the results.

mod abi;
mod cpu;
mod ethereum;
mod flags;
mod goal;
mod init_code;
mod job;
mod keys;
mod known;
mod opencl;
mod recipe;
mod results;
mod rows;
mod search;
mod stop_rule;
mod target;
mod text;
mod variants;
mod vectors;

use std::sync::Arc;

use clap::{ArgMatches, Command, CommandFactory, FromArgMatches};
pub use ethereum::{Address, Bytes, Word};
pub use goal::{Bits, Goal, Look, Pattern, Score};
pub use job::{Inputs, VanityJob};
pub use keys::KeyFlags;
pub use search::{OutputPolicy, SearchRequest};
use serde::Deserialize;
use serde_json::{Value, json};
pub use stop_rule::StopRule;
pub use target::safe::Safe;
pub use target::{Guard, Image, KeyTarget, PublicKey, SaltTarget, Target};

use super::{Probe, Task, Workload};
use crate::config::Settings;
use crate::registry::Variant;
use crate::scheduler::{Case, Job};
use crate::session::{Outcome, Session};
use crate::{Context, Result};

const NAME: &str = "vanity";

/// The workload behind `quern vanity` and `quern key`.
pub struct Vanity;

impl Workload for Vanity {
    fn name(&self) -> &'static str {
        NAME
    }

    fn commands(&self) -> Vec<Command> {
        vec![flags::Flags::command(), keys::KeyCommand::command()]
    }

    fn plan(&self, command: &str, arguments: &ArgMatches, settings: &Settings) -> Result<Task> {
        if command == NAME {
            let request =
                flags::Flags::from_arg_matches(arguments).refuse("bad flags")?.resolve(settings)?;
            return Ok(Box::new(move |session| request.run(session)));
        }
        let command = keys::KeyCommand::from_arg_matches(arguments).refuse("bad flags")?;
        Ok(Box::new(|session| command.run(session)))
    }

    fn batch_inputs(&self, arguments: &ArgMatches, keys: Value) -> Result<Option<Value>> {
        // The target holds the hash of the init code's file.
        let flags = flags::Flags::from_arg_matches(arguments).refuse("bad flags")?;
        Ok(Some(json!([keys, flags.resolve(&Settings::default())?.target])))
    }

    fn variants(&self) -> &'static [Variant] {
        variants::VARIANTS
    }

    fn job(&self, inputs: &Value) -> Result<Arc<dyn Job>> {
        Ok(Arc::new(VanityJob::new(Inputs::deserialize(inputs).refuse("not a vanity job")?)?))
    }

    fn conclude(&self, outcome: &Outcome, session: &Session) -> Result<()> {
        search::conclude(outcome, session)
    }

    fn selftest_cases(&self, full: bool) -> Vec<Case> {
        known::for_selftest(full)
    }

    fn edge_cases(&self, probe: &Probe) -> Vec<Case> {
        known::at_edges(probe)
    }

    fn bench_jobs(&self) -> Vec<Arc<dyn Job>> {
        known::bench_jobs()
    }
}
