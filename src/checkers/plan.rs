//! From a job to the steps that it takes. This is the one place that knows every checker.

use anyhow::{Result, ensure};

use super::build::Build;
use super::cargo::{names_package, needs_lib_flag};
use super::check::Check;
use super::clippy::Clippy;
use super::doc::Doc;
use super::interface::{Attempt, Checker, Step, StepContext, Substitute};
use super::tests::Tests;
use crate::options::{CargoArgs, CheckerName, Job, ProjectSettings};
use crate::workspace::{Mirror, Workspace};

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
    /// Targets that turned out not to be buildable in the way that we ask for by default.
    pub left_out: Vec<String>,
}

impl Plan {
    pub fn new(job: &Job, workspace: &Workspace) -> Result<Plan> {
        let settings = workspace.settings(&job.dir)?;
        let checker = job.checker.or(settings.checker).unwrap_or(CheckerName::Check);
        let mut given = job.args.clone();
        // Before the defaults, which depend on the packages that are left.
        let excluded = excluded(&settings, &given, workspace)?;
        let mut defaults = settings.args;
        let is_chosen = !given.packages.is_empty() || !given.exclude.is_empty() || given.workspace;
        let uses_defaults = !is_chosen && CheckerName::CONFIGURABLE.contains(&checker);
        let chooser = if uses_defaults { &mut defaults } else { &mut given };
        if chooser.packages.is_empty() || chooser.workspace {
            chooser.exclude.extend(excluded);
        }
        let args = named(checker).arguments(given, &defaults, workspace)?;
        Ok(Plan { steps: vec![Step { checker, dir: job.dir.clone(), args }], left_out: Vec::new() })
    }

    /// The same steps without running anything, and without what cannot change their diagnostics.
    pub fn only_compiling(mut self) -> Plan {
        for Step { checker, args, .. } in &mut self.steps {
            named(*checker).stop_after_compiling(args);
            args.offline |= args.frozen;
            (args.locked, args.no_locked, args.frozen) = (false, false, false);
        }
        self
    }

    /// `workspace` is the one that the mirror copies.
    pub fn in_mirror(self, mirror: &Mirror, workspace: &Workspace) -> Result<Plan> {
        let mut plan = self.only_compiling();
        for step in &mut plan.steps {
            let has_products = named(step.checker).has_products();
            step.args = mirror.arguments(std::mem::take(&mut step.args), &step.dir, workspace, has_products)?;
        }
        Ok(plan)
    }

    /// For another revision, which may have a library where this one has none, or lack it.
    pub fn refit(&mut self, workspace: &Workspace) {
        for step in self.steps.iter_mut().filter(|step| step.args.decided.targets) {
            step.args.targets.lib = needs_lib_flag(&step.args, workspace);
        }
    }

    pub fn substitute(&mut self, index: usize, substitute: Substitute) {
        self.steps.splice(index..=index, substitute.steps);
        self.left_out.extend(substitute.left_out);
    }

    pub fn is_repeatable(&self) -> bool {
        self.steps.iter().all(|step| named(step.checker).is_repeatable())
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

    pub async fn run(&self, context: &StepContext<'_>) -> Result<Attempt> {
        named(self.checker).run(self, context).await
    }
}

/// The members that the setting `exclude` names, but for those that the caller asks for.
fn excluded(settings: &ProjectSettings, given: &CargoArgs, workspace: &Workspace) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for spec in &settings.exclude {
        let members: Vec<_> = workspace.packages.iter().filter(|member| names_package(spec, member)).collect();
        ensure!(!members.is_empty(), "the setting `exclude` in Cargo.toml names `{spec}`, which is no member");
        let unasked = members.iter().filter(|member| !given.packages.iter().any(|spec| names_package(spec, member)));
        names.extend(unasked.map(|member| member.name.to_string()));
    }
    Ok(names)
}
