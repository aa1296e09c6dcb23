//! Runs a job's steps until their answer is about the files as they are.

use anyhow::{Result, ensure};

use super::conclude::Completed;
use super::outcome::Outcome;
use super::run::Run;
use super::stale_lock;
use super::steps::{MAX_STALE_ROUNDS, run_steps};
use crate::cfgs::Explorer;
use crate::checkers::{Plan, StepContext};
use crate::options::Job;
use crate::syntax::Parser;
use crate::tasks::{blocking, lock};
use crate::workspace::{StateCache, is_rust};

/// How often a check starts over because files changed under it.
const MAX_RESTARTS: usize = 2;

pub async fn execute(job: &Job, run: &Run, states: &StateCache, parser: &Parser) -> Result<Outcome> {
    let (mut restarts, mut stale_rounds) = (0, 0);
    loop {
        let before = run.state();
        let mut plan = Plan::new(job, &before.workspace)?;
        let context = StepContext { index: 0, state: &before, live: &run.live, parser, mirror: None };
        let explorer = Explorer::new(&before, &plan);
        let (outputs, ()) = tokio::join!(run_steps(&mut plan, &explorer, &context), explorer.prepare());
        if let Some(outputs) = outputs? {
            let outputs = stale_lock::look_past(outputs, &mut plan, job, &explorer, &context).await;
            let behind_cfgs = explorer.unchecked(&outputs).await;
            for output in &outputs {
                states.learn(&before.workspace, &output.read.inputs);
            }
            let after = states.again(job, &before).await?;
            // A file that was changed and changed back has its old content, but the compiler may
            // have seen the other. A build script that rewrites one does so every time.
            let mut changed = after.snapshot.changes_since(&before.snapshot, restarts == 0);
            changed.retain(|file| !(file.ends_with("Cargo.lock") && plan.may_write_lock_file()));
            // A test may have made the change, and would pass the second time.
            if changed.is_empty() || restarts == MAX_RESTARTS || !plan.is_repeatable() {
                let is_quiet = after.snapshot.has_others_of(&before.snapshot);
                let uncommitted = explorer.uncommitted().await.iter().filter(|file| is_rust(file)).cloned().collect();
                let mut outcome = blocking(|| {
                    Completed { plan, outputs, state: after, uncommitted, changed, behind_cfgs }.into_outcome()
                });
                outcome.is_durable &= is_quiet;
                return Ok(outcome);
            }
            tracing::info!("restarting: {} changed during the run", changed[0].display());
            restarts += 1;
        } else {
            ensure!(
                stale_rounds < MAX_STALE_ROUNDS,
                "another cargo keeps building other sources into {}; use a target directory of this checkout's own",
                before.workspace.build_dir.display()
            );
            tracing::info!("restarting: stale results were discarded");
            stale_rounds += 1;
        }
        let now = states.take(job).await?;
        *lock(&run.state) = now;
    }
}
