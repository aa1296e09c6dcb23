//! From a job to the steps that it takes. This is the one place that knows every checker.

use anyhow::Result;

use super::build::Build;
use super::check::Check;
use super::clippy::Clippy;
use super::doc::Doc;
use super::interface::{Attempt, Checker, Step, StepContext};
use super::tests::Tests;
use crate::options::{CheckerName, Job};
use crate::workspace::Workspace;

fn named(name: CheckerName) -> &'static dyn Checker {
    match name {
        CheckerName::Check => &Check,
        CheckerName::Clippy => &Clippy,
        CheckerName::Doc => &Doc,
        CheckerName::Build => &Build,
        CheckerName::Test => &Tests,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Plan {
    /// In the order in which they run. Never empty.
    pub steps: Vec<Step>,
}

impl Plan {
    pub fn new(job: &Job, workspace: &Workspace) -> Result<Plan> {
        let settings = workspace.settings(&job.dir)?;
        let checker = job.checker.or(settings.checker).unwrap_or(CheckerName::Check);
        let args = named(checker).arguments(job.args.clone(), &settings.args, workspace)?;
        Ok(Plan { steps: vec![Step { checker, dir: job.dir.clone(), args }] })
    }

    /// Whether a job only looks at the code, so that it may run unasked. Settings choose no other kind.
    pub fn is_repeatable_for(job: &Job) -> bool {
        job.checker.is_none_or(|checker| named(checker).is_repeatable())
    }

    pub fn may_write_lock_file(&self) -> bool {
        self.steps.iter().any(|step| step.args.may_write_lock_file())
    }
}

impl Step {
    pub fn shell_text(&self) -> String {
        named(self.checker).shell_text(self)
    }

    pub fn is_repeatable(&self) -> bool {
        named(self.checker).is_repeatable()
    }

    pub async fn run(&self, context: &StepContext<'_>) -> Result<Attempt> {
        named(self.checker).run(self, context).await
    }
}
