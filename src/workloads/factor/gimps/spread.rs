//! Assignments on many machines: every stage is queued on a cluster at once, or done in shards.

use std::sync::Arc;

use super::assignment::Assignment;
use super::folder::Folder;
use super::rules::StopAfterFactor;
use super::runner::Runner;
use super::stage::Stage;
use super::work_file::WorkFile;
use crate::Result;
use crate::scheduler::Job;
use crate::session::{Flow, Session};
use crate::workloads::factor::command;

impl Runner {
    /// Tells a cluster of every stage. A new factor makes the later stages of its line needless,
    /// and a known one does not. No search of this folder may be open.
    pub(super) fn post_all(&self, folder: &mut Folder, session: &Session) -> Result<()> {
        let search = |line| {
            let stage = Stage::new(line, &self.rules, self.sieve)?;
            Ok((stage.job.clone() as Arc<dyn Job>, self.options(&stage, session)))
        };
        let chains = |line: Assignment| {
            let stops = self.rules.stop_after_factor != StopAfterFactor::Never;
            match stops && line.known_factors.is_empty() {
                true => vec![Vec::from_iter(self.stages(line))],
                false => self.stages(line).map(|stage| vec![stage]).collect(),
            }
        };
        let lines = (0..).map_while(|index| folder.assignment(index).cloned());
        session.queue_ahead(lines.flat_map(chains).map(|it| it.into_iter().map(search).collect()))
    }

    /// Does the session's shard of every stage. The work file is only read: `quern merge` changes it.
    pub(super) fn run_shard(&self, session: &Session) -> Result<()> {
        let lines = match &self.own_line {
            Some(line) => vec![line.clone()],
            None => {
                let path = session.settings.dir.join(&self.rules.work_file);
                let mut file = WorkFile::new(path, Vec::new(), self.check());
                file.read()?;
                (0..).map_while(|index| file.get(index).cloned()).collect()
            }
        };
        for line in lines {
            for line in self.stages(line) {
                let (stage, search) = self.start(line, session)?;
                let Some(outcome) = search.finish(|_| Ok(Flow::Continue))? else { return Ok(()) };
                command::conclude(&outcome, session)?;
                let (_, change) = stage.conclude(&outcome.progress, &self.rules);
                if change.reached.is_none() {
                    break;
                }
            }
        }
        Ok(())
    }
}
