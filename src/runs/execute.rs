//! Answers a job from a kept failure, or runs its steps until their answer is about the files as they are.

use anyhow::{Result, ensure};

use super::conclude::Completed;
use super::kept::{FailureSlot, may_quote_a_script};
use super::outcome::Outcome;
use super::run::Run;
use super::stale_lock;
use super::steps::{MAX_STALE_ROUNDS, run_steps};
use crate::cfgs::Explorer;
use crate::checkers::{OutsideInputs, Plan, StepContext};
use crate::options::Job;
use crate::syntax::Parser;
use crate::tasks::{blocking, lock};
use crate::workspace::{Memo, Mirror, StateCache, is_rust};

/// How often a check starts over because files changed under it.
const MAX_RESTARTS: usize = 2;

pub async fn execute(job: &Job, run: &Run, states: &StateCache, parser: &Parser) -> Result<Outcome> {
    let workspace = run.state().workspace;
    Mirror::remove_leftovers(&workspace);
    let plan = Plan::new(job, &workspace)?;
    let Some(slot) = FailureSlot::new(&plan, job, &workspace).await else {
        return Ok(run_until_settled(job, run, states, parser).await?.0);
    };
    // Tests run for each caller, so none waits for another's.
    let on_wait = || run.live.announce("waiting for the lock on the build directory, which another check holds");
    let turn = if plan.is_repeatable() { Some(slot.take_turn(&workspace, on_wait).await) } else { None };
    if turn.as_ref().is_some_and(|turn| turn.has_waited) {
        let now = states.take(job).await?;
        *lock(&run.state) = now;
    }
    // The settings may change at any time, and the plan with them.
    let shared = plan.clone().shared(job, &workspace.root);
    let is_for_slot =
        || Plan::new(job, &run.state().workspace).is_ok_and(|now| now.shared(job, &workspace.root) == shared);
    let kept = blocking(|| slot.load(job, &run.state(), &states.inputs(&workspace)));
    let mut outcome = match kept.filter(|_| is_for_slot()) {
        Some((mut outcome, inputs)) => {
            tracing::info!("answering from a kept failure");
            states.learn(&workspace, &inputs);
            respell(&mut outcome, &plan);
            outcome
        }
        None => {
            let (outcome, outside) = run_until_settled(job, run, states, parser).await?;
            if !is_for_slot() {
                return Ok(outcome);
            }
            blocking(|| slot.store(&outcome, states.inputs(&workspace), outside));
            outcome
        }
    };
    // The memo of a durable failure holds its findings.
    if outcome.is_settled && !(outcome.is_durable && may_quote_a_script(&outcome.findings)) {
        outcome.memo = Memo::new(&outcome.state, slot.key);
    }
    Ok(outcome)
}

/// A first run has no `--locked`, and creates the lock file that a later call would insist on.
fn respell(outcome: &mut Outcome, plan: &Plan) {
    for (summary, step) in outcome.findings.steps.iter_mut().zip(&plan.steps) {
        let mut unlocked = step.clone();
        unlocked.args.locked = false;
        if summary.ran == unlocked.shell_text() {
            summary.ran = step.shell_text();
        }
    }
}

async fn run_until_settled(
    job: &Job,
    run: &Run,
    states: &StateCache,
    parser: &Parser,
) -> Result<(Outcome, OutsideInputs)> {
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
            let mut outside = OutsideInputs::default();
            for output in &outputs {
                states.learn(&before.workspace, &output.read.inputs);
                outside.add(&output.read.outside);
            }
            let after = states.again(job, &before);
            states.keep(job, &after);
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
                return Ok((outcome, outside));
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
