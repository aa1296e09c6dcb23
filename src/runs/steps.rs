//! Runs a plan's steps once, in the workspace or in its mirror.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::conclude::Completed;
use super::outcome::Outcome;
use crate::checkers::{Attempt, Live, Plan, StepContext, StepOutput};
use crate::syntax::Parser;
use crate::tasks::blocking;
use crate::workspace::{Inputs, Mirror, Snapshot, Workspace, WorkspaceState};

/// `None` if a step answered from stale results.
pub async fn run_steps(plan: &mut Plan, context: &StepContext<'_>) -> Result<Option<Vec<StepOutput>>> {
    let mut outputs = Vec::new();
    while let Some(step) = plan.steps.get(outputs.len()) {
        let index = outputs.len();
        match step.run(&StepContext { index, ..*context }).await? {
            Attempt::Finished(output) => outputs.push(*output),
            Attempt::Stale => return Ok(None),
            Attempt::Instead(substitute) => plan.substitute(index, substitute),
        }
    }
    Ok(Some(outputs))
}

/// `plan` has been pointed at the mirror.
pub async fn run_in_mirror(plan: &mut Plan, mirror: &Mirror, context: &StepContext<'_>) -> Result<Vec<StepOutput>> {
    let outputs = run_steps(plan, &StepContext { mirror: Some(&mirror.reflection), ..*context }).await?;
    let mut outputs = outputs.context("cargo's results in the mirror are stale")?;
    for output in &mut outputs {
        output.diagnostics.retain(|diagnostic| !Mirror::is_own_warning(&diagnostic.message));
    }
    Ok(outputs)
}

/// Checks what a filled mirror holds as a workspace of its own, with the steps that `plan` has for `workspace`.
pub async fn check_mirror(plan: Plan, mirror: &Mirror, workspace: &Workspace, parser: &Parser) -> Result<Outcome> {
    let mut plan = plan.in_mirror(mirror, workspace)?;
    let first = &plan.steps[0];
    let own = Arc::new(Workspace::load(&first.dir, &first.args).await?);
    let snapshot = blocking(|| Snapshot::take(&own, &own.root, &Inputs::default(), &Snapshot::default()));
    let state = WorkspaceState { workspace: own, snapshot: snapshot.into() };
    plan.refit(&state.workspace);
    let context = StepContext { index: 0, state: &state, live: &Live::default(), parser, mirror: None };
    let outputs = run_in_mirror(&mut plan, mirror, &context).await?;
    Ok(blocking(|| {
        Completed { plan, outputs, state, uncommitted: BTreeSet::new(), changed: Vec::new() }.into_outcome()
    }))
}
