//! Assignments on many machines: every stage is queued on a cluster at once, or done in shards.

use super::assignment::Assignment;
use super::folder::Folder;
use super::rules::StopAfterFactor;
use super::runner::Runner;
use super::stage;
use super::work_file::WorkFile;
use crate::Result;
use crate::scheduler::Job;
use crate::session::{Flow, Session};
use crate::store::JobKey;
use crate::workloads::factor::command;

impl Runner {
    /// The stages after a line's next one, if any factor found in that one ends the line. A known
    /// factor would not.
    pub(super) fn sequels(&self, line: &Assignment) -> Result<Vec<JobKey>> {
        let stops =
            self.rules.stop_after_factor != StopAfterFactor::Never && line.known_factors.is_empty();
        let key = |line: Assignment| {
            let job: &dyn Job =
                &stage::job(&line, stage::end(&line, &self.rules), self.rules.wagstaff)?;
            Ok(job.key(None))
        };
        self.stages(line.clone()).skip(1).filter(|_| stops).map(key).collect()
    }

    /// Hands every stage to the session's remote, if it has one, which keeps them when their
    /// searches are dropped. No search of this folder may be open.
    pub(super) fn post_all(&self, folder: &mut Folder, session: &Session) -> Result<()> {
        if !session.is_remote() {
            return Ok(());
        }
        self.upcoming(folder).try_for_each(|line| {
            session.stop.check()?;
            self.start(line, session).map(drop)
        })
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
                let outcome = search.finish(|_| Ok(Flow::Continue))?;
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
