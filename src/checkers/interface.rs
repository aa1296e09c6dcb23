//! What every checker can do, and the step that runs one. Only this file knows all checkers.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use futures::future::BoxFuture;

use super::cargo::RunFollower;
use super::compile::{BUILD, CHECK, CLIPPY, DOC};
use super::deny::Deny;
use super::fmt::Fmt;
use super::machete::Machete;
use super::output::{RunProgress, StepOutput};
use super::test_runner::Tests;
use crate::diagnostic::{Blocked, StepEnd, StepSummary, TargetName};
use crate::options::{CargoArgs, CheckerName};
use crate::workspace::{MirrorPaths, Workspace, WorkspaceState};

pub trait Checker: Sync {
    /// Returns the caller's flags with all defaults filled in, or why this checker refuses them.
    /// `settings` are the flags in Cargo.toml.
    fn arguments(
        &self,
        given: CargoArgs,
        settings: &CargoArgs,
        workspace: &Workspace,
    ) -> Result<CargoArgs>;

    /// Returns the command as a person would type it.
    fn shell_text(&self, step: &Step) -> String;

    /// Runs the command and reads its output. Dropping the future ends the command.
    /// `Err` means that no check could be made: broken code is an output.
    fn run<'a>(
        &self,
        step: &'a Step,
        context: &'a StepContext<'a>,
    ) -> BoxFuture<'a, Result<Attempt>>;

    /// Changes the flags so that the command compiles the same code, and runs none of it.
    fn stop_after_compiling(&self, _args: &mut CargoArgs) {}

    /// Whether it puts programs or documentation where the user looks for them.
    fn has_products(&self) -> bool {
        false
    }

    /// Whether it only looks at the code. It may then run unasked, verify fixes, and share a run.
    fn is_repeatable(&self) -> bool {
        true
    }
}

pub fn checker_named(name: CheckerName) -> &'static dyn Checker {
    match name {
        CheckerName::Check => &CHECK,
        CheckerName::Clippy => &CLIPPY,
        CheckerName::Doc => &DOC,
        CheckerName::Build => &BUILD,
        CheckerName::Test => &Tests,
        CheckerName::Fmt => &Fmt,
        CheckerName::Deny => &Deny,
        CheckerName::Machete => &Machete,
    }
}

/// One command of a run, with every default filled in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub checker: CheckerName,
    pub dir: PathBuf,
    pub args: CargoArgs,
    pub role: Role,
}

/// A step's part in a plan of several.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Role {
    /// The index of the planned step that this one is, replaces, or repeats with other flags.
    pub step_number: usize,
    /// The flags that set it apart from a plain check.
    pub extra_flags: String,
    /// Whether we chose it and the user did not, so that a missing program only skips it.
    pub is_optional: bool,
    /// Whether `--cfgs` has added it.
    pub is_cfg_step: bool,
    /// Why it is not to run. Any step can be skipped, whether it is optional or not.
    pub skip_reason: Option<String>,
    pub stage: Option<Arc<Stage>>,
}

/// What a step knows that runs only some test targets of the planned one.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Stage {
    /// The flags of the planned step.
    pub whole: CargoArgs,
    pub condition: Condition,
    /// How many stages come before its group. The condition is about those.
    pub group: usize,
    /// The targets that an earlier stage has too.
    pub repeated: BTreeSet<TargetName>,
}

/// What earlier stages must have shown for a stage to run. None runs after a failed build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Passed,
    /// They passed without finding a test.
    NoTestRan,
}

impl Stage {
    /// Whether it is to run after these stages.
    pub fn is_due(&self, earlier: &[&StepOutput]) -> bool {
        let holds = |output: &&StepOutput| {
            let has_run_tests = output.tests.as_ref().is_some_and(|tests| tests.total() > 0);
            output.exit_code == 0 && (self.condition == Condition::Passed || !has_run_tests)
        };
        !earlier.iter().any(|output| output.has_ended_early)
            && earlier.iter().take(self.group).all(holds)
    }
}

impl Step {
    pub async fn run(&self, context: &StepContext<'_>) -> Result<Attempt> {
        checker_named(self.checker).run(self, context).await
    }

    /// Returns a follower of this step's run, or `None` if its checker cannot be followed.
    pub fn follower<'a>(
        &'a self,
        state: &'a WorkspaceState,
        progress: &'a RunProgress,
    ) -> Option<RunFollower<'a>> {
        let subcommand = match self.checker {
            CheckerName::Check => CHECK.subcommand,
            CheckerName::Clippy => CLIPPY.subcommand,
            _ => return None,
        };
        Some(RunFollower::new(subcommand, self, state, progress))
    }

    /// Returns a plain check of the same code.
    pub fn to_check(&self, workspace: &Workspace) -> Result<Step> {
        let mut given = self.args.for_checker(CheckerName::Check);
        given.cfgs = self.args.cfgs;
        let mut check = self.clone();
        check.checker = CheckerName::Check;
        check.args = CHECK.arguments(given, &CargoArgs::default(), workspace)?;
        check.args.applied_defaults.packages = self.args.applied_defaults.packages;
        Ok(check)
    }

    pub fn is_repeatable(&self) -> bool {
        checker_named(self.checker).is_repeatable()
    }

    pub fn summary(&self, end: StepEnd) -> StepSummary {
        let title = format!("{} {}", self.checker.name(), self.role.extra_flags);
        StepSummary {
            command_line: self.shell_text(),
            title: title.trim_end().to_owned(),
            end,
        }
    }

    pub fn shell_text(&self) -> String {
        checker_named(self.checker).shell_text(self)
    }
}

/// What a step needs from the run that it is part of.
pub struct StepContext<'a> {
    /// The step's index in the plan.
    pub index: usize,
    /// The files just before the run.
    pub state: &'a WorkspaceState,
    pub progress: &'a RunProgress,
    /// Set if the step runs in the mirror. `state` is then the mirror's, or the one that it copies.
    pub mirror: Option<&'a MirrorPaths>,
}

impl<'a> StepContext<'a> {
    /// Makes the context of a plan's first step, on the real files.
    pub fn new(state: &'a WorkspaceState, live: &'a RunProgress) -> StepContext<'a> {
        StepContext {
            index: 0,
            state,
            progress: live,
            mirror: None,
        }
    }
}

/// How one try at a step ended.
pub enum Attempt {
    Finished(Box<StepOutput>),
    /// The program answered from stale results. Those have been discarded, so run it again.
    Stale,
    /// It failed only because of flags that we chose. Run these steps in its place.
    Replaced(Substitute),
}

pub struct Substitute {
    pub steps: Vec<Step>,
    /// What the replaced step covered, and these do not.
    pub left_out: Vec<Blocked>,
}

/// The error of a checker whose program is missing. `command` installs it.
#[derive(Debug)]
pub struct NotInstalled {
    pub program: &'static str,
    pub command: &'static str,
}

impl fmt::Display for NotInstalled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let NotInstalled { program, command } = self;
        write!(f, "{program} is not installed; add it with `{command}`")
    }
}

impl std::error::Error for NotInstalled {}
