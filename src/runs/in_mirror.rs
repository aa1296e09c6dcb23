//! Checks other text than the user's files have, by running a plan in the mirror: a git revision,
//! an editor's unsaved buffers, or the sources with an updated Cargo.lock. The mirror is a copy of
//! the sources in the build directory. To *fill* it is to bring it up to date, with an overlay of
//! the files that are to differ.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use similar::{DiffTag, TextDiff};

use super::outcome::{Conclusion, Outcome};
use super::scheduler::{PlannedJob, Scheduler};
use super::steps::{FinishedSteps, Pass, run_steps};
use super::watch::{Update, is_worth_sending};
use crate::cfgs::CfgPlanner;
use crate::checkers::{Plan, RunProgress, StepContext};
use crate::diagnostic::{Diagnostic, Edit, Hint, Relevance, Safety, SourceFile, Suggestion};
use crate::options::{CheckerName, Job};
use crate::tasks::blocking;
use crate::text::joined_list;
use crate::workspace::{
    LOCK_FILE, Mirror, Overlay, OverlayContent, Snapshot, UnsavedBuffers, Workspace,
    WorkspaceState, locked_packages,
};

/// Checks a filled mirror as a workspace of its own, since a revision may have other members.
/// `plan` is for `workspace`, the one that the mirror copies.
pub async fn check_mirror(plan: &Plan, mirror: &Mirror, workspace: &Workspace) -> Result<Outcome> {
    let mut plan = plan.clone().in_mirror(mirror, workspace)?;
    let first = &plan.steps[0];
    let workspace = Arc::new(Workspace::load(&first.dir, &first.args).await?);
    let snapshot = blocking(|| {
        Snapshot::scan(
            &workspace,
            &workspace.root,
            &Arc::default(),
            &Snapshot::default(),
        )
    });
    let state = WorkspaceState {
        workspace,
        snapshot: snapshot.into(),
    };
    plan.adapt_to_revision(&state.workspace);

    let progress = RunProgress::default();
    let context = StepContext::new(&state, &progress);
    let cfgs = CfgPlanner::without_change(&state, &plan);
    let steps = run_mirrored_plan(&plan, mirror, &cfgs, &context).await?;
    Ok(blocking(|| {
        Conclusion::new(&Arc::new(plan), steps, state).into_outcome()
    }))
}

/// Runs a plan that already points at the mirror.
async fn run_mirrored_plan(
    plan: &Plan,
    mirror: &Mirror,
    cfgs: &CfgPlanner,
    context: &StepContext<'_>,
) -> Result<FinishedSteps> {
    let context = StepContext {
        mirror: Some(&mirror.paths),
        ..*context
    };
    let Pass::Finished(mut steps) = run_steps(plan, cfgs, &context, &|| None).await? else {
        bail!("cargo's results in the mirror are stale");
    };
    for output in &mut steps.outputs {
        output
            .diagnostics
            .retain(|diagnostic| !Mirror::is_own_warning(&diagnostic.message));
    }
    Ok(steps)
}

/// Runs the workspace's own plan in its filled mirror, and returns the steps as if they had run on
/// the real files.
async fn run_as_if_real(
    plan: &Plan,
    mirror: &Mirror,
    cfgs: &CfgPlanner,
    context: &StepContext<'_>,
) -> Result<FinishedSteps> {
    let workspace = &context.state.workspace;
    let mirrored = plan.clone().in_mirror(mirror, workspace)?;
    let steps = run_mirrored_plan(&mirrored, mirror, cfgs, context).await?;
    let mut plan = plan.clone();
    plan.adopt_mirrored(steps.plan, workspace);
    Ok(FinishedSteps { plan, ..steps })
}

/// Checks the workspace as it would be with these buffers saved. `listener` gets the diagnostics
/// as they come.
pub async fn check_unsaved(
    scheduler: &Scheduler,
    job: &Job,
    unsaved: UnsavedBuffers,
    listener: &(dyn Fn(Update) + Sync),
) -> Result<Outcome> {
    let mut planned = scheduler.plan(job).await?;
    planned.state.snapshot = Arc::new(planned.state.snapshot.with_unsaved(unsaved.clone()));
    let PlannedJob { state, plan } = &planned;
    listener(Update::Activity("checking unsaved text".to_owned()));

    let mut overlay = Overlay::new();
    for (file, text) in &unsaved {
        overlay.insert(
            file.clone(),
            OverlayContent::File {
                bytes: text.as_bytes().into(),
                is_executable: false,
            },
        );
    }
    let mut mirror = Mirror::open(&state.workspace).await?;
    mirror.fill(&state.workspace, job, overlay)?;

    let progress = RunProgress::default();
    let context = StepContext::new(state, &progress);
    let cfgs = CfgPlanner::without_change(state, plan);
    let running = async {
        tokio::join!(
            run_as_if_real(plan, &mirror, &cfgs, &context),
            cfgs.uncommitted()
        )
    };
    let (steps, uncommitted) = tokio::select! {
        ended = running => ended,
        never = send_partial_outcomes(&progress, &planned, listener) => match never {},
    };
    let conclusion = Conclusion {
        uncommitted: uncommitted.iter().chain(unsaved.keys()).cloned().collect(),
        ..Conclusion::new(plan, steps?, state.clone())
    };
    Ok(blocking(|| conclusion.into_outcome()))
}

/// Passes what has been found so far to `listener`, until the future is dropped.
async fn send_partial_outcomes(
    progress: &RunProgress,
    planned: &PlannedJob,
    listener: &(dyn Fn(Update) + Sync),
) -> Infallible {
    // The messages of one target come in a burst.
    const BURST: Duration = Duration::from_millis(10);
    let mut receiver = progress.progress.subscribe();
    let mut sent = 0;
    while receiver
        .wait_for(|now| is_worth_sending(now.found, sent))
        .await
        .is_ok()
    {
        tokio::time::sleep(BURST).await;
        sent = receiver.borrow().found;
        let outcome = blocking(|| Outcome::so_far(progress, planned.clone(), ""));
        listener(Update::Partial(Arc::new(outcome)));
    }
    std::future::pending().await
}

/// A step that cargo refused to run because Cargo.lock is out of date.
struct LockFileError {
    diagnostic: Diagnostic,
    exit_code: i32,
    /// See `Role::step_number`.
    step_number: usize,
}

/// If an outdated Cargo.lock has kept cargo from compiling, runs the plan again in the mirror,
/// where cargo may update a copy. `steps` then have the code's errors too, and a fix for the file.
pub async fn retry_with_updated_lock_file(
    steps: &mut FinishedSteps,
    plan: &Plan,
    job: &Job,
    cfgs: &CfgPlanner,
    context: &StepContext<'_>,
) {
    let stopped = steps
        .iter()
        .enumerate()
        .find_map(|(index, (step, output))| {
            let diagnostic = output
                .diagnostics
                .iter()
                .find(|error| error.is_stale_lock())?;
            let error = LockFileError {
                diagnostic: diagnostic.clone(),
                exit_code: output.exit_code,
                step_number: step.role.step_number,
            };
            Some((index, error))
        });
    let Some((index, error)) = stopped else {
        return;
    };
    // Cargo-deny has no use for a copy: it would judge versions that nobody has chosen.
    if !steps.plan.steps[index].checker.compiles() {
        return;
    }
    match check_with_updated_lock_file(error, plan, job, cfgs, context).await {
        Ok(retried) => *steps = retried,
        Err(error) => steps.outputs[index].hints.push(Hint::LockFileCopyFailed {
            error: format!("{error:#}"),
        }),
    }
}

async fn check_with_updated_lock_file(
    mut error: LockFileError,
    plan: &Plan,
    job: &Job,
    cfgs: &CfgPlanner,
    context: &StepContext<'_>,
) -> Result<FinishedSteps> {
    let workspace = &context.state.workspace;
    context
        .progress
        .announce("copying the sources, to check them with an updated lock file");
    let mut mirror = Mirror::open(workspace).await?;
    mirror.fill(workspace, job, Overlay::new())?;
    let mut steps = run_as_if_real(plan, &mirror, cfgs, context).await?;

    if let Some(old) = context.state.source(&workspace.lock_file_name()) {
        let new = blocking(|| mirror.keep_resolution(workspace))?;
        if let Some(fix) = blocking(|| lock_file_fix(&old, &new)) {
            // The fix is a shorter way out than cargo's advice.
            for note in &mut error.diagnostic.notes {
                note.relevance = Relevance::Minor;
            }
            error.diagnostic.suggestions.push(fix);
        }
    }
    error.add_to(&mut steps);
    Ok(steps)
}

impl LockFileError {
    /// Makes the steps that ran in the mirror fail with this error, as they would on the real
    /// files.
    fn add_to(mut self, steps: &mut FinishedSteps) {
        let mut has_tests = false;
        for (step, output) in steps.plan.steps.iter().zip(&mut steps.outputs) {
            if step.checker == CheckerName::Test {
                has_tests = true;
                // In the mirror, tests are only compiled, which is no pass.
                if step.role.step_number != self.step_number && output.exit_code == 0 {
                    output
                        .skipped
                        .get_or_insert("Cargo.lock is out of date".to_owned());
                }
            }
        }
        let index = steps.iter().position(|(step, output)| {
            step.role.step_number == self.step_number && output.skipped.is_none()
        });
        let output = &mut steps.outputs[index.unwrap_or(0)];
        output.exit_code = self.exit_code;
        self.diagnostic.extra_flags.clear();
        let position = output
            .diagnostics
            .partition_point(|other| *other < self.diagnostic);
        output.diagnostics.insert(position, self.diagnostic);
        if has_tests {
            output.hints.push(Hint::TestsAwaitLockFile);
        }
    }
}

/// The fix that turns the lock file into `new`, unless the two are the same.
fn lock_file_fix(old: &SourceFile, new: &str) -> Option<Suggestion> {
    let before = old.text.replace("\r\n", "\n");
    let after = new.replace("\r\n", "\n");
    let line_start = |line: usize| {
        old.line_bytes(line as u32 + 1)
            .map_or(old.text.len(), |bytes| bytes.start)
    };
    let lines = |text: &str, range: Range<usize>| -> String {
        text.split_inclusive('\n')
            .skip(range.start)
            .take(range.len())
            .collect()
    };
    let mut edits = Vec::new();
    for change in TextDiff::from_lines(&before, &after).ops() {
        let (tag, old_lines, new_lines) = change.as_tag_tuple();
        if tag != DiffTag::Equal {
            edits.push(Edit {
                span: old.span(line_start(old_lines.start)..line_start(old_lines.end))?,
                old: lines(&before, old_lines).into(),
                new: lines(&after, new_lines).into(),
            });
        }
    }
    if edits.is_empty() {
        return None;
    }
    Some(Suggestion {
        help: describe_update(&before, &after).into(),
        safety: Safety::MachineApplicable,
        edits,
        relevance: Relevance::Useful,
    })
}

/// Such as `update Cargo.lock; adds itoa 1.0.15; removes itoa 0.4.8`.
fn describe_update(before: &str, after: &str) -> String {
    const MAX_NAMED: usize = 5;
    let [before, after] = [before, after].map(|lock_file| -> BTreeSet<String> {
        let packages = locked_packages(lock_file).unwrap_or_default();
        packages
            .iter()
            .map(|package| format!("{} {}", package.name, package.version))
            .collect()
    });
    let mut help = format!("update {LOCK_FILE}");
    for (verb, names) in [("adds", &after - &before), ("removes", &before - &after)] {
        if !names.is_empty() {
            help += &format!("; {verb} {}", joined_list(&names, MAX_NAMED));
        }
    }
    help
}
