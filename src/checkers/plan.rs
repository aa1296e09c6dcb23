//! Turns a job into the steps that it takes, and adapts those to the mirror and to other revisions.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::cargo::{features, matches_any, matches_package, needs_lib_flag, selected_members};
use super::deny;
use super::interface::{Role, Step, Substitute, checker_named};
use super::output::StepOutput;
use crate::diagnostic::{Blocked, Diagnostic, Origin, Reporter};
use crate::options::{CargoArgs, CfgStep, Cfgs, CheckerName, Job, OffsetsByFile, ProjectSettings};
use crate::workspace::{Mirror, TargetKind, Workspace};

/// The names under which a directory has cargo or rustup settings of its own.
const TOOL_SETTINGS: [&str; 3] = [".cargo", "rust-toolchain", "rust-toolchain.toml"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Plan {
    /// In the order in which they run. A plan for a job has at least one.
    pub steps: Vec<Step>,
    /// The targets that our default flags turned out to be unable to build.
    pub left_out: Vec<Blocked>,
    /// The revision at which the change starts, unless that is HEAD.
    pub base: Option<String>,
    /// The code that counts as touched in place of the change, if there is any.
    pub to_cover: OffsetsByFile,
}

impl Plan {
    pub fn new(job: &Job, workspace: &Workspace) -> Result<Plan> {
        let planner = Planner {
            job,
            settings: workspace.settings(&job.dir)?,
            workspace,
        };
        let plan = Plan {
            steps: planner.steps()?,
            left_out: Vec::new(),
            base: job.scope.base.clone(),
            to_cover: job.scope.to_cover.clone(),
        };
        Ok(match &job.scope.cfg_steps {
            Some(cfg_steps) => plan.with_cfg_steps(cfg_steps),
            None => plan,
        })
    }

    /// Returns the plan with exactly these extra steps, and none that `--cfgs` would choose.
    #[must_use]
    pub fn with_cfg_steps(mut self, cfg_steps: &[CfgStep]) -> Plan {
        self.steps.retain(|step| !step.role.is_cfg_step);
        for mut planned in std::mem::take(&mut self.steps) {
            planned.args.cfgs = None;
            self.steps.push(planned.clone());
            let number = planned.role.step_number;
            for extra in cfg_steps.iter().filter(|extra| extra.step_number == number) {
                let mut step = planned.clone();
                step.checker = extra.checker;
                step.args = extra.args.clone();
                step.role.extra_flags.clone_from(&extra.extra_flags);
                step.role.is_cfg_step = true;
                self.steps.push(step);
            }
        }
        self
    }

    /// Returns the plan in a form that is equal for all calls that can share a run.
    #[must_use]
    pub fn sharing_key(&self, job: &Job, root: &Path) -> Plan {
        let mut plan = self.clone();
        // A directory below the root counts only if it has settings of its own.
        let counts = |dir: &&Path| {
            !dir.starts_with(root)
                || *dir == root
                || TOOL_SETTINGS.iter().any(|name| dir.join(name).exists())
        };
        for Step { dir, args, .. } in &mut plan.steps {
            for path in args.manifest_path.iter_mut().chain(&mut args.target_dir) {
                *path = dir.join(&path);
            }
            *dir = dir.ancestors().find(counts).unwrap_or(root).to_owned();
            // The first run creates the lock file, which must not set later calls apart from it.
            args.locked = job.args.locked;
        }
        plan
    }

    /// Makes the steps run nothing, and drops the flags that cannot change their diagnostics.
    #[must_use]
    pub fn only_compiling(mut self) -> Plan {
        for Step { checker, args, .. } in &mut self.steps {
            checker_named(*checker).stop_after_compiling(args);
            args.offline |= args.frozen;
            args.locked = false;
            args.no_locked = false;
            args.frozen = false;
        }
        self
    }

    /// Returns the plan that compiles the same code in the mirror, which is a copy of `workspace`.
    pub fn in_mirror(self, mirror: &Mirror, workspace: &Workspace) -> Result<Plan> {
        let mut plan = self.only_compiling();
        for step in &mut plan.steps {
            let has_products = checker_named(step.checker).has_products();
            let args = std::mem::take(&mut step.args);
            step.args = mirror.redirect_args(args, &step.dir, workspace, has_products)?;
        }
        Ok(plan)
    }

    /// Takes over the steps that ran in the mirror, and undoes what [`Plan::in_mirror`] changed.
    pub fn adopt_mirrored(&mut self, mirrored: Plan, workspace: &Workspace) {
        let planned = std::mem::take(&mut self.steps);
        for mut step in mirrored.steps {
            let number = step.role.step_number;
            let Some(own) = planned.iter().find(|own| own.role.step_number == number) else {
                continue;
            };
            let original = own.args.clone();
            let args = &mut step.args;
            args.manifest_path = original.manifest_path;
            args.target_dir = original.target_dir;
            args.passthrough.config = original.passthrough.config;
            args.passthrough.timings = original.passthrough.timings;
            args.locked = original.locked;
            args.frozen = original.frozen;
            args.offline = original.offline;
            if step.role.is_cfg_step {
                features::make_selected_current(args, workspace);
            }
            if own.checker == CheckerName::Test && step.checker == CheckerName::Test {
                args.passthrough.no_run = original.passthrough.no_run;
                args.testing = original.testing;
                args.trailing = original.trailing;
            }
            self.steps.push(step);
        }
        self.left_out = mirrored.left_out;
    }

    /// Adapts the plan to another revision, which may have a library where this one has none, and
    /// may lack a member or a feature.
    pub fn adapt_to_revision(&mut self, workspace: &Workspace) {
        self.steps
            .retain(|step| !step.role.is_cfg_step || is_possible(&step.args, workspace));
        for step in &mut self.steps {
            if step.args.applied_defaults.targets && step.checker.compiles() {
                step.args.targets.lib = needs_lib_flag(&step.args, workspace);
            }
        }
    }

    /// Returns the flags of the first step that compiles, or else those of the first step.
    pub fn compile_args(&self) -> CargoArgs {
        let compiling = self.steps.iter().find(|step| step.checker.compiles());
        let step = compiling.or(self.steps.first());
        step.map(|step| step.args.clone()).unwrap_or_default()
    }

    /// Replaces the step at `index`.
    pub fn substitute(&mut self, index: usize, substitute: Substitute) {
        self.steps.splice(index..=index, substitute.steps);
        self.left_out.extend(substitute.left_out);
    }

    pub fn runs_tests(&self) -> bool {
        let runs = |step: &Step| step.checker == CheckerName::Test && !step.args.passthrough.no_run;
        self.steps.iter().any(runs)
    }

    pub fn is_repeatable(&self) -> bool {
        self.steps.iter().all(Step::is_repeatable)
    }

    /// Whether a job only looks at the code, so that it may run unasked. It needs no plan, since
    /// the settings can choose only such checkers.
    pub fn is_repeatable_for(job: &Job) -> bool {
        let is_repeatable = |name| checker_named(name).is_repeatable();
        !job.scope.is_ready && job.checker.is_none_or(is_repeatable)
    }

    pub fn may_write_lock_file(&self) -> bool {
        self.steps.iter().any(|Step { checker, args, .. }| {
            let is_tool = matches!(checker, CheckerName::Deny | CheckerName::Machete);
            (checker.compiles() || is_tool) && args.may_write_lock_file()
        })
    }
}

/// Whether a selected member has all the features and targets that the flags name.
fn is_possible(args: &CargoArgs, workspace: &Workspace) -> bool {
    let flags = &args.targets;
    selected_members(args, workspace).any(|member| {
        let mut names = flags.test.iter().chain(&flags.example).chain(&flags.bench);
        features::named(member, args).count() == features::listed(args).count()
            && names.all(|name| member.targets.iter().any(|target| target.name == *name))
    })
}

/// Makes the steps of one job.
struct Planner<'a> {
    job: &'a Job,
    settings: ProjectSettings,
    workspace: &'a Workspace,
}

impl Planner<'_> {
    fn steps(&self) -> Result<Vec<Step>> {
        let job = self.job;
        let mut steps = if job.scope.is_ready {
            self.ready_steps()?
        } else {
            let checker = job.checker.or(self.settings.checker);
            vec![self.step(checker.unwrap_or(CheckerName::Check), job.args.clone())?]
        };
        if job.scope.is_for_fixing {
            self.fit_for_fixing(&mut steps)?;
        }
        let collects_snapshots = job.scope.is_for_test_fixes && self.uses_insta();
        for (number, step) in steps.iter_mut().enumerate() {
            step.role.step_number = number;
            if step.args.testing.affected {
                step.args.testing.since.clone_from(&job.scope.base);
            }
            if collects_snapshots && step.checker == CheckerName::Test {
                let dir = self.workspace.store().pending_snapshots();
                step.args.testing.pending_snapshots = Some(dir);
            }
        }
        Ok(steps)
    }

    fn uses_insta(&self) -> bool {
        let packages = self.workspace.locked_packages().unwrap_or_default();
        packages.iter().any(|package| package.name == "insta")
    }

    /// Makes a step from the caller's flags, the settings and the checker's defaults.
    fn step(&self, checker: CheckerName, mut given: CargoArgs) -> Result<Step> {
        let is_configurable = CheckerName::CONFIGURABLE.contains(&checker);
        ensure!(
            given.cfgs.is_none() || is_configurable,
            "`--cfgs` is accepted by check, clippy and ready only"
        );
        // This comes before the defaults, which depend on the packages that are left.
        let excluded = self.excluded_members(&given)?;
        let mut defaults = self.settings.args.clone();
        let is_chosen = !given.packages.is_empty() || !given.exclude.is_empty() || given.workspace;
        let selection = if is_configurable && !is_chosen {
            &mut defaults
        } else {
            &mut given
        };
        if selection.packages.is_empty() || selection.workspace {
            selection.exclude.extend(excluded);
        }
        let mut args = checker_named(checker).arguments(given, &defaults, self.workspace)?;
        if checker.compiles() && (args.no_default_features || !args.features.is_empty()) {
            features::make_selected_current(&mut args, self.workspace);
        }
        Ok(Step {
            checker,
            dir: self.job.dir.clone(),
            args,
            role: Role::default(),
        })
    }

    /// Lists the members that the setting `exclude` names, except those that the caller asks for.
    fn excluded_members(&self, given: &CargoArgs) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for spec in &self.settings.exclude {
            let members = self.workspace.members.iter();
            let mut members: Vec<_> = members.filter(|it| matches_package(spec, it)).collect();
            ensure!(
                !members.is_empty(),
                "the setting `exclude` in Cargo.toml names `{spec}`, which is no member"
            );
            members.retain(|member| !matches_any(&given.packages, member));
            names.extend(members.iter().map(|member| member.name.to_string()));
        }
        Ok(names)
    }

    /// Makes the steps of `ready`: those in the settings, or else our own, which are optional.
    fn ready_steps(&self) -> Result<Vec<Step>> {
        let args = &self.job.args;
        args.passthrough.validate_for("ready")?;
        let mut listed = self.settings.ready.clone();
        let is_optional = listed.is_empty();
        if is_optional {
            listed = default_ready_steps(self.workspace);
        }
        let plain_flags = args.cfg_flags();
        let mut steps = Vec::new();
        for (checker, own) in listed {
            let given = args.for_checker(checker).over_step(&own);
            let mut extra_flags = given.cfg_flags();
            extra_flags.retain(|flag| !plain_flags.contains(flag));
            let mut step = self
                .step(checker, given)
                .with_context(|| format!("in the step `{}` of `ready`", checker.name()))?;
            step.role.extra_flags = extra_flags.join(" ");
            step.role.is_optional = is_optional;
            steps.push(step);
        }
        Ok(steps)
    }

    /// Drops the steps that cannot be repeated, since fixing runs them many times. It adds checks
    /// to machete, since only a compiler can tell that a removed dependency was needed.
    fn fit_for_fixing(&self, steps: &mut Vec<Step>) -> Result<()> {
        if let [step] = &mut steps[..]
            && step.checker == CheckerName::Test
        {
            // This builds what the tests need anyway, where a check would compile all anew.
            checker_named(step.checker).stop_after_compiling(&mut step.args);
            return Ok(());
        }
        steps.retain(Step::is_repeatable);
        let is_machete = |step: &Step| step.checker == CheckerName::Machete;
        let lacks_compiler =
            steps.iter().any(is_machete) && !steps.iter().any(|step| step.checker.compiles());
        let mut given = self.job.args.for_checker(CheckerName::Check);
        if steps.is_empty() || lacks_compiler {
            steps.push(self.step(CheckerName::Check, given.clone())?);
        }
        let members = &self.workspace.members;
        if lacks_compiler && members.iter().any(|member| !member.features.is_empty()) {
            given.all_features = true;
            steps.push(self.step(CheckerName::Check, given)?);
        }
        Ok(())
    }
}

/// Lists what `ready` runs unless the settings say otherwise, the cheapest first.
fn default_ready_steps(workspace: &Workspace) -> Vec<(CheckerName, CargoArgs)> {
    let touched_cfgs = CargoArgs {
        cfgs: Some(Cfgs::Touched),
        ..CargoArgs::default()
    };
    let mut steps = vec![
        (CheckerName::Fmt, CargoArgs::default()),
        (CheckerName::Clippy, touched_cfgs),
        (CheckerName::Doc, CargoArgs::default()),
        (CheckerName::Test, CargoArgs::default()),
    ];
    if deny::find_config(workspace).is_some() {
        steps.push((CheckerName::Deny, CargoArgs::default()));
    }
    steps
}

/// Says why a step need not run, if it is sure to fail as one of the `earlier` steps did.
pub fn blocking_failure<'a>(
    step: &Step,
    earlier: impl Iterator<Item = (&'a Step, &'a StepOutput)>,
    workspace: &Workspace,
) -> Option<String> {
    for (other, output) in earlier {
        // What fails alone or with other features may still compile for this step.
        if output.exit_code == 0
            || other.role.step_number == step.role.step_number
            || other.role.is_cfg_step
        {
            continue;
        }
        if workspace.manifest_error.is_some() {
            return Some("cargo cannot read the manifests".to_owned());
        }
        let needs_lock_file = step.checker.compiles() || step.checker == CheckerName::Deny;
        if needs_lock_file && output.diagnostics.iter().any(Diagnostic::is_stale_lock) {
            return Some("Cargo.lock is out of date".to_owned());
        }
        let compiles_alike = step.checker.compiles()
            && other.checker.compiles()
            && other.args.cfg_flags() == step.args.cfg_flags();
        let would_recur = |error: &Diagnostic| {
            if !error.is_hard_error() || error.test.is_some() {
                return false;
            }
            if error.reporter == Reporter::Cargo {
                return output.tests.is_none() && other.args.packages == step.args.packages;
            }
            let mut origins = error.origins.iter();
            origins.any(|origin| is_sure_to_compile(step, origin, workspace))
        };
        if compiles_alike && output.diagnostics.iter().any(would_recur) {
            return Some("the code does not compile".to_owned());
        }
    }
    None
}

/// Whether the step is sure to compile the target that a diagnostic came from.
fn is_sure_to_compile(step: &Step, origin: &Origin, workspace: &Workspace) -> bool {
    let package =
        selected_members(&step.args, workspace).find(|member| member.id.repr == origin.package);
    let mut targets = package.into_iter().flat_map(|package| &package.targets);
    let target = targets.find(|target| target.src_path == origin.target);
    match target.map(TargetKind::from_target) {
        Some(TargetKind::Lib | TargetKind::BuildScript) => true,
        Some(TargetKind::Bin) => step.args.targets.is_empty(),
        Some(TargetKind::Test | TargetKind::Example) => {
            step.checker == CheckerName::Test && step.args.targets.is_empty()
        }
        Some(TargetKind::Bench) | None => false,
    }
}
