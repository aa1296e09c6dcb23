//! The task of one run: passes through the plan's steps until their answer is about the files as
//! they are.

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Result, ensure};

use super::in_mirror::retry_with_updated_lock_file;
use super::last_failure::LastFailure;
use super::outcome::{Conclusion, Outcome};
use super::scheduler::{PlannedJob, Run, Scheduler};
use super::steps::{FinishedSteps, MAX_STALE_ROUNDS, Pass, Restart, run_steps};
use crate::cfgs::CfgPlanner;
use crate::checkers::{StepContext, WAITING_FOR_LOCK};
use crate::log::OrLog;
use crate::options::Job;
use crate::tasks::blocking;
use crate::workspace::{LOCK_FILE, LockKind, Memo, Mirror, WorkspaceState, is_rust};

/// How often a run starts over because files changed under it.
const MAX_RESTARTS: usize = 2;

/// Runs the job. If another process is running the same plan, this waits for it first, and takes
/// over its failure instead of compiling the failing crate a second time.
pub async fn execute(job: &Job, run: &Run, scheduler: &Scheduler) -> Result<Outcome> {
    let asked = SystemTime::now();
    let planned = run.planned();
    let workspace = &planned.state.workspace;
    Mirror::remove_leftovers(workspace);
    let mut execution = Execution {
        job,
        run,
        scheduler,
        restarts: 0,
    };
    // Tests run for each caller, so none waits for another's.
    if !planned.plan.is_repeatable() || workspace.manifest_error.is_some() {
        return execution.run_until_settled().await;
    }

    let kind = LockKind::Plan(LastFailure::new(job, &planned).key);
    let on_wait = || run.progress.announce(WAITING_FOR_LOCK);
    let lock = workspace
        .store()
        .lock(kind, on_wait)
        .await
        .or_log("lock the plan");
    if lock.as_ref().is_some_and(|lock| lock.had_to_wait) {
        let planned = scheduler.plan(job).await?;
        let last = LastFailure::new(job, &planned);
        if let Some(outcome) = blocking(|| last.load_if_concurrent(asked, &scheduler.states)) {
            tracing::info!("answering from the run that another process has just ended");
            return Ok(outcome);
        }
        run.restart_with(planned);
    }
    execution.run_until_settled().await
}

struct Execution<'a> {
    job: &'a Job,
    run: &'a Run,
    scheduler: &'a Scheduler,
    /// How often it has started over because files changed.
    restarts: usize,
}

impl Execution<'_> {
    /// Passes through the steps until there is no reason to start over. After [`MAX_RESTARTS`], or
    /// if the plan is not repeatable, the outcome may still be unsettled.
    async fn run_until_settled(&mut self) -> Result<Outcome> {
        let mut stale_rounds = 0;
        loop {
            let planned = self.run.planned();
            match self.pass(&planned).await? {
                Pass::Finished(outcome) => return Ok(outcome),
                Pass::Restart(Restart::OutdatedMetadata) => {
                    tracing::info!("restarting: the cached `cargo metadata` was outdated");
                }
                Pass::Restart(Restart::FileChanged(file)) => {
                    tracing::info!("restarting: {} changed during the run", file.display());
                    self.restarts += 1;
                }
                Pass::Restart(Restart::StaleUnits) => {
                    ensure!(
                        stale_rounds < MAX_STALE_ROUNDS,
                        "another cargo keeps building other sources into {}; use a target directory of this checkout's own",
                        planned.state.workspace.build_dir.display()
                    );
                    tracing::info!("restarting: stale results were discarded");
                    stale_rounds += 1;
                }
            }
            self.run.restart_with(self.scheduler.plan(self.job).await?);
        }
    }

    /// Runs the steps once, and makes the outcome unless there is a reason to start over.
    async fn pass(&self, planned: &PlannedJob) -> Result<Pass<Outcome>> {
        let PlannedJob {
            state: before,
            plan,
        } = planned;
        let states = &self.scheduler.states;
        let context = StepContext::new(before, &self.run.progress);
        let cfgs = CfgPlanner::new(before, plan);
        let mut steps = match self.run_steps_and_confirm(planned, &cfgs, &context).await? {
            Pass::Finished(steps) => steps,
            Pass::Restart(reason) => return Ok(Pass::Restart(reason)),
        };
        retry_with_updated_lock_file(&mut steps, plan, self.job, &cfgs, &context).await;
        let unchecked_cfgs = cfgs.unchecked_cfgs(&steps.outputs).await;

        for output in &steps.outputs {
            states.add_inputs(&before.workspace, &output.files_read.inputs);
        }
        let after = states.rescan(self.job, before);
        states.persist(self.job, &after);
        let changed = self.changed_sources(before, &after, &steps);
        // Tests do not run again: one may have made the change, and would pass the second time.
        if !changed.is_empty() && self.restarts < MAX_RESTARTS && steps.plan.is_repeatable() {
            return Ok(Pass::Restart(Restart::FileChanged(changed[0].clone())));
        }

        let git = cfgs.git_status().await;
        let conclusion = Conclusion {
            uncommitted: git.files.clone(),
            changed,
            unchecked_cfgs,
            ..Conclusion::new(plan, steps, after)
        };
        let mut outcome = blocking(|| conclusion.into_outcome());
        let last = LastFailure::new(self.job, planned);
        blocking(|| last.store(&outcome, git.heads_hash, states));
        if outcome.is_settled() {
            outcome.memo = Memo::new(&outcome.state, last.key, git.heads_hash);
        }
        Ok(Pass::Finished(outcome))
    }

    /// Runs the steps. Meanwhile it asks git what has changed, and cargo whether the cached
    /// metadata that the plan rests on is still true. If it is not, the steps are stopped.
    async fn run_steps_and_confirm(
        &self,
        planned: &PlannedJob,
        cfgs: &CfgPlanner,
        context: &StepContext<'_>,
    ) -> Result<Pass<FinishedSteps>> {
        let changed_file = || self.changed_rust_file(&planned.state);
        let steps = async {
            let steps = run_steps(&planned.plan, cfgs, context, &changed_file);
            let (pass, ()) = tokio::join!(biased; steps, cfgs.prepare());
            Ok(pass)
        };
        let confirmation = async {
            // One after the other, so that they take no more than one core from the steps.
            cfgs.git_status().await;
            let states = &self.scheduler.states;
            if states
                .confirm(self.job, &planned.state.workspace, self.run.began)
                .await
            {
                Ok(())
            } else {
                Err(Restart::OutdatedMetadata)
            }
        };
        match tokio::try_join!(biased; steps, confirmation) {
            Ok((pass, ())) => pass,
            Err(reason) => Ok(Pass::Restart(reason)),
        }
    }

    /// A Rust file that is worth starting over for before tests run. A build script may have
    /// written a module that an earlier step missed.
    fn changed_rust_file(&self, before: &WorkspaceState) -> Option<PathBuf> {
        if self.restarts == MAX_RESTARTS {
            return None;
        }
        let now = self.scheduler.states.rescan(self.job, before);
        let changed = now.snapshot.edits_since(&before.snapshot);
        changed.into_iter().find(|file| is_rust(file))
    }

    /// The sources that changed while the steps ran, apart from a lock file that cargo may write.
    fn changed_sources(
        &self,
        before: &WorkspaceState,
        after: &WorkspaceState,
        steps: &FinishedSteps,
    ) -> Vec<PathBuf> {
        // A file that was changed and changed back has its old content, but the compiler may have
        // seen the other. That counts only once, since a build script may rewrite a file each time.
        let mut changed = if self.restarts == 0 {
            after.snapshot.writes_since(&before.snapshot)
        } else {
            after.snapshot.edits_since(&before.snapshot)
        };
        if steps.plan.may_write_lock_file() {
            changed.retain(|file| !file.ends_with(LOCK_FILE));
        }
        changed
    }
}
