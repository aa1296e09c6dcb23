//! Chooses the extra steps of `--cfgs`, and tells whether the failure of one is the code's fault.
//!
//! The steps come in three phases:
//!
//! 1. *Isolated* steps check each package without the features that other members and tests turn
//!    on, which can hide errors: <https://github.com/rust-lang/cargo/issues/13554>.
//! 2. For `touched`, *covering* steps compile the touched code that no step has compiled so far.
//! 3. *Feature* steps check each package with no feature, and for `each` also with each alone and
//!    with all.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use cargo_metadata::DependencyKind::Development;

use super::solver::{BaseFeatures, Solution, Solver, StepVariant, find_bans, has_target};
use super::sources::Inclusion;
use super::{CfgPlanner, UncoveredCode};
use crate::checkers::{Configuration, Step, StepOutput, features, selected_members};
use crate::diagnostic::{Diagnostic, Level, Reporter, Span, phrases};
use crate::options::{CargoArgs, Cfgs, Targets};
use crate::tasks::{blocking, lock};
use crate::text::{clip, counted, quoted};
use crate::workspace::{Package, TargetKind, Workspace, manifest_dir};

const MAX_TOUCHED_RUNS: usize = 16;
const MAX_EACH_RUNS: usize = 64;
/// How many steps may try to compile the same gated code.
const MAX_ATTEMPTS: usize = 3;
const MAX_EXCUSE_CHARS: usize = 160;

/// Adds extra steps to one plain step, one at a time and up to a limit.
#[derive(Default)]
pub struct ExtraSteps {
    /// `None` until they are planned. The limit does not apply to these.
    isolated_steps: Option<VecDeque<Step>>,
    covering_steps: CoveringSteps,
    /// `None` until the covering steps are done.
    feature_steps: Option<VecDeque<Step>>,
    /// How many steps have counted towards the limit.
    run_count: usize,
}

impl ExtraSteps {
    /// Chooses the step to run next. `finished` are the plain step and those that were added to it.
    pub async fn next_step(
        &mut self,
        finished: &[(&Step, &StepOutput)],
        planner: &CfgPlanner,
    ) -> Option<Step> {
        let plain = finished.iter().find_map(|(step, output)| {
            Some(PlainStep {
                step,
                mode: step.args.cfgs?,
                configuration: output.configuration.as_deref()?,
                has_passed: output.exit_code == 0,
                planner,
            })
        })?;
        let max_runs = match plain.mode {
            Cfgs::Touched => MAX_TOUCHED_RUNS,
            Cfgs::Each => MAX_EACH_RUNS,
        };
        if self.run_count > max_runs {
            return None;
        }
        if self.isolated_steps.is_none() {
            self.isolated_steps = Some(plain.isolated_steps().await);
        }
        if let Some(step) = self.isolated_steps.as_mut()?.pop_front() {
            return Some(step);
        }
        let mut step = self.next_limited_step(&plain, finished).await?;
        if step.role.skip_reason.is_some() {
            return Some(step);
        }
        self.run_count += 1;
        if self.run_count > max_runs {
            let rest = match &self.feature_steps {
                Some(steps) => counted(steps.len(), "more step"),
                None => "any more".to_owned(),
            };
            step.role.skip_reason = Some(format!(
                "the limit of {max_runs} further runs cuts this and {rest}; \
                 choose packages with `-p`"
            ));
        }
        Some(step)
    }

    /// Returns a covering step, or a feature step once there are none.
    async fn next_limited_step(
        &mut self,
        plain: &PlainStep<'_>,
        finished: &[(&Step, &StepOutput)],
    ) -> Option<Step> {
        if plain.mode == Cfgs::Touched && self.feature_steps.is_none() {
            let configurations = finished
                .iter()
                .filter_map(|(_, it)| it.configuration.as_deref());
            let configurations: Vec<&Configuration> = configurations.collect();
            let uncovered = plain.planner.uncovered(&configurations).await;
            for member in plain.selected_members() {
                let all = uncovered.iter().map(|(index, code)| (*index, *code));
                let own: UncoveredCode = all
                    .filter(|it| it.1.package == manifest_dir(member))
                    .collect();
                if !own.is_empty()
                    && let Some(solver) = plain.solver(member).await
                    && let Some(step) = self.covering_steps.next_step(&own, &solver).await
                {
                    return Some(step);
                }
            }
        }
        if self.feature_steps.is_none() {
            let mut steps = plain.feature_steps().await;
            steps.retain(|step| finished.iter().all(|(other, _)| other.args != step.args));
            self.feature_steps = Some(steps);
        }
        self.feature_steps.as_mut()?.pop_front()
    }

    /// Says why an extra step's failure is not the code's fault, if so: this machine cannot build
    /// the configuration, or a package refuses it. `plain` is the step that it was added to.
    pub fn excuse_failure(
        &mut self,
        step: &Step,
        plain: &Step,
        output: &StepOutput,
        workspace: &Workspace,
    ) -> Option<String> {
        if !step.role.is_cfg_step || output.exit_code == 0 {
            return None;
        }
        let member = selected_members(&step.args, workspace).next()?;
        let mut errors: Vec<&Diagnostic> = output.diagnostics.iter().collect();
        errors.retain(|diagnostic| diagnostic.level == Level::Error);
        if is_isolated(step, member, plain, workspace) {
            return excuse_all(&errors, |error| excuse_in_isolation(error, member));
        }
        let mut notes = errors.iter().flat_map(|error| &error.notes);
        if let Some(triple) = step.args.target_triples.first()
            && notes.any(|note| phrases::lacks_target_triple(&note.text))
        {
            self.covering_steps.give_up_last();
            return Some(how_to_install(triple));
        }
        blocking(|| excuse_all(&errors, |error| excuse(error, workspace)))
    }
}

/// The finished step that has `--cfgs`, from which all extra steps are derived.
struct PlainStep<'a> {
    step: &'a Step,
    mode: Cfgs,
    configuration: &'a Configuration,
    has_passed: bool,
    planner: &'a CfgPlanner,
}

impl<'a> PlainStep<'a> {
    fn selected_members(&self) -> Vec<&'a Package> {
        selected_members(&self.step.args, &self.planner.state.workspace).collect()
    }

    /// Lists the changed members. For `each` the others follow, where the limit may cut them.
    async fn members_to_check(&self) -> Vec<&'a Package> {
        let changed = &self.planner.touched().await.packages;
        let mut members = self.selected_members();
        members.retain(|member| self.mode == Cfgs::Each || changed.contains(manifest_dir(member)));
        members.sort_by_key(|member| !changed.contains(manifest_dir(member)));
        members
    }

    async fn solver(&self, member: &'a Package) -> Option<Solver<'a>> {
        let mut solver = Solver::new(member, self.step, self.configuration, self.planner)?;
        // The search for the touched code holds the lock on the sources until it ends.
        self.planner.touched().await;
        solver.bans = blocking(|| find_bans(member, &mut lock(&self.planner.sources)));
        if self.has_passed {
            solver.drop_disproved_bans().await;
        }
        Some(solver)
    }

    /// Plans a step like `cargo check -p` for each member, unless this step is known to have
    /// compiled the same, or the member has nothing but tests and examples.
    async fn isolated_steps(&self) -> VecDeque<Step> {
        let workspace = &self.planner.state.workspace;
        let mut steps = VecDeque::new();
        for member in self.members_to_check().await {
            if self.was_as_in_isolation(member) {
                continue;
            }
            let mut step =
                StepVariant::default().step_with_package_flag(self.step, member, workspace);
            if has_dev_targets(&self.step.args.targets) {
                step.args.targets = Targets {
                    lib: has_target(member, TargetKind::Lib),
                    bins: has_target(member, TargetKind::Bin),
                    ..Targets::default()
                };
            }
            if !step.args.targets.is_empty() {
                steps.push_back(step);
            }
        }
        steps
    }

    /// Whether no other member or test can have added a feature to this one or to its dependencies.
    fn was_as_in_isolation(&self, member: &Package) -> bool {
        let args = &self.step.args;
        let workspace = &self.planner.state.workspace;
        let enabled = StepVariant::default().enabled_features(args, member);
        let compiled = self.configuration.packages.get(manifest_dir(member));
        if compiled.is_none_or(|it| it.feature_sets.iter().any(|set| *set != enabled)) {
            return false;
        }
        // Resolver 1 turns on the features of dev-dependencies with or without tests.
        let tests_add_features = has_dev_targets(&args.targets)
            && member.dependencies.iter().any(|it| it.kind == Development)
            && !features::uses_resolver_1(workspace);
        let was_alone = selected_members(args, workspace).count() == 1 && !tests_add_features;
        was_alone || !may_depend_on_features(member, workspace)
    }

    async fn feature_steps(&self) -> VecDeque<Step> {
        let mut steps = VecDeque::new();
        for member in self.members_to_check().await {
            if !member.features.is_empty()
                && let Some(solver) = self.solver(member).await
            {
                steps.extend(feature_steps(self.mode, &solver).await);
            }
        }
        steps
    }
}

// Isolated steps

/// Whether an extra step has the plain step's features, target triple and profile, and no tests.
fn is_isolated(step: &Step, member: &Package, plain: &Step, workspace: &Workspace) -> bool {
    let unchanged = StepVariant::default().step(plain, member, workspace);
    step.args.cfg_flags() == unchanged.args.cfg_flags() && !has_dev_targets(&step.args.targets)
}

/// Whether these targets bring in the dev-dependencies.
fn has_dev_targets(targets: &Targets) -> bool {
    let mut others = targets.clone();
    others.lib = false;
    others.bins = false;
    others.bin.clear();
    !others.is_empty()
}

/// Whether a package needs, however indirectly, anything but members without features.
fn may_depend_on_features(member: &Package, workspace: &Workspace) -> bool {
    let mut pending = vec![member];
    let mut seen = HashSet::from([manifest_dir(member)]);
    while let Some(user) = pending.pop() {
        for used in user.dependencies.iter().filter(|it| it.kind != Development) {
            let dir = used.path.as_ref();
            let other = dir.and_then(|dir| workspace.member_in(dir.as_std_path()));
            let Some(other) = other.filter(|other| other.features.is_empty()) else {
                return true;
            };
            if seen.insert(manifest_dir(other)) {
                pending.push(other);
            }
        }
    }
    false
}

// Covering steps

/// Chooses the steps that compile uncovered code. Code is named by its key in [`UncoveredCode`].
#[derive(Default)]
pub struct CoveringSteps {
    attempt_counts: HashMap<usize, usize>,
    tried: HashSet<CargoArgs>,
    /// The code that the last step was for.
    last: Vec<usize>,
}

impl CoveringSteps {
    /// Returns an untried step for the first code that has one, and for as much of the rest as fits
    /// into it. All of `uncovered` is in the solver's package.
    pub async fn next_step(
        &mut self,
        uncovered: &UncoveredCode<'_>,
        solver: &Solver<'_>,
    ) -> Option<Step> {
        let mut candidates: Vec<(usize, &Inclusion, Solution)> = Vec::new();
        let mut solutions: HashMap<&Inclusion, Vec<Solution>> = HashMap::new();
        let is_untried = |it: &&Solution| !self.tried.contains(&solver.step(&it.variant).args);
        for (&index, code) in uncovered {
            if self.attempts(index) >= MAX_ATTEMPTS {
                continue;
            }
            for inclusion in &code.inclusions {
                if !solutions.contains_key(inclusion) {
                    solutions.insert(inclusion, solver.solutions(inclusion).await);
                }
                if let Some(solution) = solutions[inclusion].iter().find(is_untried) {
                    candidates.push((index, inclusion, solution.clone()));
                    break;
                }
            }
        }

        let mut candidates = candidates.into_iter();
        let (first, _, mut solution) = candidates.next()?;
        self.last = vec![first];
        for (index, inclusion, other) in candidates {
            // After a failure each goes alone, since any of them may have been the cause.
            if self.attempts(first) > 0 || self.attempts(index) > 0 {
                continue;
            }
            if solver.try_join(&mut solution, &other, inclusion) {
                self.last.push(index);
            }
        }
        for &index in &self.last {
            *self.attempt_counts.entry(index).or_default() += 1;
        }
        let mut step = solver.step(&solution.variant);
        self.tried.insert(step.args.clone());
        if let Some(triple) = &solution.variant.triple
            && !solver.triples.installed().await.contains(triple)
        {
            step.role.skip_reason = Some(how_to_install(triple));
            self.give_up_last();
        }
        Some(step)
    }

    /// Ends the attempts at the last step's code, for which no other features would fare better.
    fn give_up_last(&mut self) {
        for index in self.last.drain(..) {
            self.attempt_counts.insert(index, MAX_ATTEMPTS);
        }
    }

    fn attempts(&self, index: usize) -> usize {
        self.attempt_counts.get(&index).copied().unwrap_or(0)
    }
}

// Feature steps

/// Plans the feature steps of one package. Of those that come to the same features, only the first
/// is listed. One that the package refuses is listed as skipped.
pub async fn feature_steps(mode: Cfgs, solver: &Solver<'_>) -> Vec<Step> {
    let features = &solver.member.features;
    let mut variants = vec![StepVariant::new(BaseFeatures::None)];
    if mode == Cfgs::Each {
        for name in features.keys() {
            let mut variant = StepVariant::new(BaseFeatures::None);
            variant.features.insert(name.clone());
            variants.push(variant);
        }
        variants.push(StepVariant::new(BaseFeatures::All));
    }
    let without_empty_default = |mut enabled: BTreeSet<String>| {
        if features.get("default").is_some_and(Vec::is_empty) {
            enabled.remove("default");
        }
        enabled
    };
    // The isolated step has had the plain features. Those that other members gave the package do
    // not count, since they gave its dependencies features too.
    let mut seen = BTreeSet::from([without_empty_default((*solver.plain_features).clone())]);
    let mut steps = Vec::new();
    for wanted in variants {
        let accepted = solver.avoid_bans(wanted.clone()).await;
        let variant = accepted.as_ref().unwrap_or(&wanted);
        let enabled = variant.enabled_features(&solver.plain.args, solver.member);
        let is_new = seen.insert(without_empty_default(enabled));
        let mut step = solver.step(variant);
        step.role.skip_reason = accepted
            .err()
            .map(|it| format!("the package refuses it: {it}"));
        if is_new && !step.args.targets.is_empty() {
            steps.push(step);
        }
    }
    steps
}

// Excuses for a failure

/// Words the first excuse, if all errors have one. An excuse covers its whole package, whose other
/// errors follow from it.
fn excuse_all(
    errors: &[&Diagnostic],
    excuse: impl Fn(&Diagnostic) -> Option<&'static str>,
) -> Option<String> {
    let mut first = None;
    let mut excused_packages = HashSet::new();
    let mut unexcused = Vec::new();
    for error in errors {
        if let Some(excuse) = excuse(error) {
            let message = error.message.lines().next().unwrap_or_default();
            first.get_or_insert_with(|| format!("{excuse}: {}", clip(message, MAX_EXCUSE_CHARS)));
            excused_packages.extend(error.origins.iter().map(|origin| &origin.package));
        } else {
            unexcused.push(&error.origins);
        }
    }
    for origins in unexcused {
        if origins.is_empty()
            || origins
                .iter()
                .any(|it| !excused_packages.contains(&it.package))
        {
            return None;
        }
    }
    first
}

/// Excuses only the package's own refusal, since an isolated step has the user's features.
fn excuse_in_isolation(error: &Diagnostic, member: &Package) -> Option<&'static str> {
    let is_own = error.origins.iter().any(|it| it.package == member.id.repr);
    if is_own && is_compile_error_call(error) {
        return Some("the package refuses it");
    }
    None
}

fn excuse(error: &Diagnostic, workspace: &Workspace) -> Option<&'static str> {
    let message = &*error.message;
    if error.reporter != Reporter::Cargo {
        let is_local = error
            .origins
            .iter()
            .any(|it| it.package.contains("path+file:"));
        return if is_compile_error_call(error) {
            Some("a package refuses it")
        } else if error.code() == "E0554" {
            Some("it needs a nightly compiler")
        } else if !is_local && phrases::lacks_std(message) {
            Some("a dependency needs `std`, which the platform lacks")
        } else {
            None
        };
    }
    if message.starts_with("failed to download") {
        Some("a dependency cannot be had")
    } else if message.contains("is not supported by the following package")
        || message.contains("it requires rustc ")
    {
        Some("it needs a newer compiler")
    } else if is_downloaded(build_script_owner(message)?, workspace) {
        // Such a script looks for a program or a library of the system.
        Some("a dependency cannot be built here")
    } else {
        None
    }
}

/// Whether the error is a `compile_error!`. One in a macro's body does not count, since it is about
/// that macro's caller.
fn is_compile_error_call(error: &Diagnostic) -> bool {
    let is_call = |span: &Span| {
        let callee = span
            .covered_text()
            .split(['(', '{'])
            .next()
            .unwrap_or_default();
        callee.trim().ends_with("compile_error!")
    };
    error.code.is_none() && error.macro_calls.is_empty() && error.span.as_ref().is_some_and(is_call)
}

/// Names the package whose build script has failed, or has printed this `cargo::error`.
fn build_script_owner(message: &str) -> Option<&str> {
    if message.starts_with("the build script of ") {
        return quoted(message).next();
    }
    Some(message.split_once('@')?.0)
}

/// Whether the lock file has this package from a registry or from git, and not from a path too.
fn is_downloaded(name: &str, workspace: &Workspace) -> bool {
    let mut locked = workspace.locked_packages().unwrap_or_default();
    locked.retain(|package| package.name == name);
    !locked.is_empty() && locked.iter().all(|package| package.source.is_some())
}

fn how_to_install(triple: &str) -> String {
    format!("its standard library is not installed; add it with `rustup target add {triple}`")
}
