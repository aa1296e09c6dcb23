//! Answers the hook before a run is over, as soon as the targets that an edit can reach are done.
//!
//! Cargo may be running in another process, so this follows its log instead of the run itself.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::outcome::{Completeness, Conclusion, Outcome};
use super::scheduler::{PlannedJob, Scheduler};
use super::steps::FinishedSteps;
use crate::cfgs::CfgPlanner;
use crate::checkers::{Plan, RunFollower, RunProgress, StepOutput, TargetBuild};
use crate::diagnostic::{Hint, Status, StepEnd};
use crate::options::Job;
use crate::syntax::Impact;
use crate::tasks::blocking;
use crate::workspace::{Workspace, WorkspaceState};

const POLL: Duration = Duration::from_millis(4);

/// What must have been checked before an edit can be answered.
pub struct EditScope {
    /// The edited Rust files.
    pub files: BTreeSet<PathBuf>,
    /// What the edit may have broken: its own target, its unit tests too, or its dependents.
    pub impact: Impact,
    /// The root files of the targets that failed before the edit. That they still fail is no
    /// answer.
    pub already_failing: BTreeSet<PathBuf>,
    /// Whether the agent was last told of errors, and so waits to hear that they are gone.
    pub awaits_recovery: bool,
}

/// Follows the run of the plan's first step until it answers the edit. It returns `None` if the
/// step cannot be followed or the files have changed, and never returns if only the run's end will
/// do.
pub async fn early_answer(
    scheduler: &Scheduler,
    job: &Job,
    planned: &PlannedJob,
    edit: &EditScope,
) -> Option<Outcome> {
    let progress = RunProgress::default();
    let mut follower = planned.plan.steps[0].follower(&planned.state, &progress)?;
    let output = loop {
        edit.wait_for_answer(&mut follower, &planned.state.workspace)
            .await;
        if let Some(output) = blocking(|| follower.output()) {
            break output;
        }
    };
    let outcome = conclude(&follower, output, planned).await;
    if scheduler.is_unchanged(job, &planned.state) {
        Some(outcome)
    } else {
        None
    }
}

/// What the run of the plan's first step has found by now. Returns `None` if no run on these files
/// can be followed.
pub async fn answer_so_far(
    scheduler: &Scheduler,
    job: &Job,
    planned: &PlannedJob,
) -> Option<Outcome> {
    let progress = RunProgress::default();
    let mut follower = planned.plan.steps[0].follower(&planned.state, &progress)?;
    blocking(|| follower.read_new_lines())?;
    let output = blocking(|| follower.output())?;
    let outcome = conclude(&follower, output, planned).await;
    if !scheduler.is_unchanged(job, &planned.state) {
        return None;
    }
    Some(outcome)
}

/// Makes the early outcome from what the first step has found so far.
async fn conclude(follower: &RunFollower<'_>, output: StepOutput, planned: &PlannedJob) -> Outcome {
    let PlannedJob { state, plan } = planned;
    let unfinished = follower.unfinished();
    let unfinished_roots: HashSet<&Path> = unfinished.iter().map(TargetBuild::root).collect();
    let in_progress = files_in_progress(follower, &unfinished_roots, state);
    let is_unchecked = |file: &&Path| {
        in_progress.contains(file) || !output.files_read.inputs.files.contains(*file)
    };
    let unchecked_files = state
        .snapshot
        .sources()
        .filter(is_unchecked)
        .map(Path::to_owned)
        .collect();

    let first_step = Plan {
        steps: plan.steps[..1].to_vec(),
        ..Plan::clone(plan)
    };
    let steps = FinishedSteps {
        plan: first_step,
        outputs: vec![output],
    };
    let cfgs = CfgPlanner::new(state, plan);
    let conclusion = Conclusion {
        unchecked_cfgs: cfgs.unchecked_cfgs(&steps.outputs).await,
        uncommitted: cfgs.uncommitted().await.clone(),
        ..Conclusion::new(plan, steps, state.clone())
    };
    let mut outcome = blocking(|| conclusion.into_outcome());
    outcome.completeness = Completeness::EarlyAnswer;
    outcome.blocked_files = unchecked_files;
    let findings = &mut outcome.findings;
    if findings.status == Status::Ok {
        findings.status = Status::Running;
    }
    findings.steps[0].end = StepEnd::NotYet;
    findings.hints.push(Hint::EarlyAnswer {
        targets_left: unfinished_roots.len(),
    });
    outcome
}

/// The files that may belong to a target that is still compiling, judging by their directory. The
/// diagnostics that they have so far may not be all.
fn files_in_progress<'a>(
    follower: &RunFollower,
    unfinished_roots: &HashSet<&Path>,
    state: &'a WorkspaceState,
) -> HashSet<&'a Path> {
    let mut files = HashSet::new();
    for &root in unfinished_roots {
        for file in state.snapshot.sources_under(root.parent().unwrap_or(root)) {
            let mut readers = follower.readers_of(file).peekable();
            if readers.peek().is_none() || readers.any(|reader| reader == root) {
                files.insert(file);
            }
        }
    }
    files
}

impl EditScope {
    /// Returns once the edit is answered and the run has had its grace period.
    async fn wait_for_answer(&self, follower: &mut RunFollower<'_>, workspace: &Workspace) {
        let began = Instant::now();
        let mut answered_at: Option<Instant> = None;
        let mut grace = Duration::ZERO;
        while answered_at.is_none_or(|at| at.elapsed() < grace) {
            tokio::time::sleep(POLL).await;
            let Some(has_new_lines) = blocking(|| follower.read_new_lines()) else {
                answered_at = None;
                continue;
            };
            if !has_new_lines {
                continue;
            }
            if self.is_answered(follower, workspace) {
                let took = *answered_at.get_or_insert_with(Instant::now) - began;
                grace = self.grace_period(follower, workspace, took);
            } else {
                answered_at = None;
            }
        }
    }

    /// Whether each edited file has been checked or cannot be. After an edit that reaches other
    /// packages, only a failure is an answer.
    fn is_answered(&self, follower: &RunFollower, workspace: &Workspace) -> bool {
        let needs_unit_tests = self.impact == Impact::OwnTests
            || (self.awaits_recovery && self.impact == Impact::Bodies);
        let mut awaited = follower.unfinished();
        awaited.retain(|build| needs_unit_tests || !build.is_unit_tests);
        let is_finished = |root: &Path| awaited.iter().all(|build| build.root() != root);
        let is_new = |failed: &TargetBuild| !self.already_failing.contains(failed.root());
        let blocked = blocked_members(follower, workspace);

        let mut has_failure = follower.failed().iter().any(is_new);
        for file in &self.files {
            let Some(package) = workspace.member_containing(file) else {
                return false;
            };
            let own_failures = || {
                follower
                    .failed()
                    .iter()
                    .filter(|failed| failed.package.id == package.id)
            };
            has_failure |= own_failures().next().is_some();
            // Unit tests may fail before their library, whose failure would end the run.
            let has_failed =
                own_failures().any(|failed| is_new(failed) && is_finished(failed.root()));
            let has_passed = follower.readers_of(file).any(is_finished);
            if !has_failed && !has_passed && !blocked.contains(package.name.as_str()) {
                return false;
            }
        }
        self.impact != Impact::Dependents || has_failure
    }

    /// How long to keep waiting for the run's end, although the edit was answered after `took`. The
    /// end is worth a short wait: a finished run's failure is cached for other callers, and only a
    /// finished run shows that all the code compiles.
    fn grace_period(
        &self,
        follower: &RunFollower,
        workspace: &Workspace,
        took: Duration,
    ) -> Duration {
        const FEW_TARGETS: usize = 8;
        let blocked = blocked_members(follower, workspace);
        let mut left = follower.unfinished();
        left.retain(|build| !build.is_unit_tests && !blocked.contains(build.package.name.as_str()));
        match left.len() {
            // Only unit tests are left, which take about as long as their libraries did.
            0 => took.max(Duration::from_secs(2)),
            ..=FEW_TARGETS if !follower.failed().is_empty() => Duration::from_millis(400),
            ..=FEW_TARGETS if self.awaits_recovery => Duration::from_secs(1),
            _ => Duration::ZERO,
        }
    }
}

/// The names of the members whose library has failed, and of all that depend on one.
fn blocked_members<'a>(follower: &RunFollower<'a>, workspace: &'a Workspace) -> HashSet<&'a str> {
    let failed = follower
        .failed()
        .iter()
        .filter(|failed| failed.is_needed_by_others());
    workspace.with_dependents(failed.map(|failed| failed.package.name.as_str()).collect())
}
