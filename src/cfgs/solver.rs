//! Finds the features, target triple and profile under which conditions hold and which the package
//! does not refuse, and turns them into a step.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::CfgPlanner;
use super::coverage::{
    CfgSet, Compilation, TargetTriples, depends_on_triple, has_compiled, is_for_host, units,
};
use super::sources::{Inclusion, SourceCache, condition_at};
use crate::checkers::{
    Configuration, PackageConfiguration, Role, Step, UnitCfgs, features, matches_name,
    selected_members,
};
use crate::options::{CargoArgs, Targets};
use crate::syntax::cfg::{self, Predicate};
use crate::workspace::{Package, Target, TargetKind, Workspace, manifest_dir};

/// How an extra step differs from the plain one.
#[derive(Clone, Default)]
pub struct StepVariant {
    /// `None` for the plain step's.
    pub triple: Option<String>,
    pub base_features: BaseFeatures,
    /// The features to turn on besides those.
    pub features: BTreeSet<String>,
    /// `None` for the plain step's profile.
    pub has_debug_assertions: Option<bool>,
    /// The targets to check besides the library and the binaries.
    targets: Targets,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum BaseFeatures {
    /// Those of the plain step.
    #[default]
    Plain,
    None,
    All,
}

impl StepVariant {
    pub fn new(base_features: BaseFeatures) -> StepVariant {
        StepVariant {
            base_features,
            ..StepVariant::default()
        }
    }

    /// Whether the two differ in nothing but extra features and targets.
    pub fn is_compatible(&self, other: &StepVariant) -> bool {
        self.triple == other.triple
            && self.base_features == other.base_features
            && self.has_debug_assertions == other.has_debug_assertions
    }

    fn add_target(&mut self, target: &Target, is_test: bool) {
        // The package's own required features are part of each condition in the target.
        let required = target.required_features.iter().cloned();
        self.features.extend(required.filter(|it| it.contains('/')));
        let names = match TargetKind::from_target(target) {
            TargetKind::Test => &mut self.targets.test,
            TargetKind::Bench => &mut self.targets.bench,
            TargetKind::Example if !is_test => &mut self.targets.example,
            _ => {
                self.targets.tests |= is_test;
                return;
            }
        };
        if !names.contains(&target.name) {
            names.push(target.name.clone());
        }
    }

    /// Returns all features of the package that are on in this variant.
    pub fn enabled_features(&self, plain: &CargoArgs, package: &Package) -> BTreeSet<String> {
        let mut args = CargoArgs::default();
        self.set_feature_flags(&mut args, plain, package);
        features::enabled_by_flags(package, &args)
    }

    fn set_feature_flags(&self, args: &mut CargoArgs, plain: &CargoArgs, package: &Package) {
        let mut names: Vec<&str> = Vec::new();
        args.all_features = self.base_features == BaseFeatures::All;
        args.no_default_features = self.base_features == BaseFeatures::None;
        if self.base_features == BaseFeatures::Plain {
            args.all_features = plain.all_features;
            args.no_default_features = plain.no_default_features;
            names.extend(features::named(package, plain));
            names.extend(features::named_in_dependencies(package, plain));
        }
        names.extend(self.features.iter().map(String::as_str));
        args.features.clear();
        if !names.is_empty() {
            args.features.push(names.join(","));
        }
    }

    /// Makes the step for one package. Its targets are empty if the package has none of those that
    /// were asked for.
    pub fn step(&self, plain: &Step, package: &Package, workspace: &Workspace) -> Step {
        if selected_members(&plain.args, workspace).count() > 1 {
            return self.step_with_package_flag(plain, package, workspace);
        }
        self.apply_to(plain.clone(), Vec::new(), package, workspace)
    }

    /// Like [`StepVariant::step`], with `-p` even if the plain step takes no other package.
    pub fn step_with_package_flag(
        &self,
        plain: &Step,
        package: &Package,
        workspace: &Workspace,
    ) -> Step {
        let mut step = plain.clone();
        step.args.workspace = false;
        step.args.exclude.clear();
        step.args.packages = vec![package.name.to_string()];
        let shown_flags = vec![format!("-p {}", package.name)];
        self.apply_to(step, shown_flags, package, workspace)
    }

    /// Turns a copy of the plain step into an extra one. Reports will name it by `shown_flags` and
    /// its `cfg` flags.
    fn apply_to(
        &self,
        mut step: Step,
        mut shown_flags: Vec<String>,
        package: &Package,
        workspace: &Workspace,
    ) -> Step {
        let plain = step.args.clone();
        let args = &mut step.args;
        args.cfgs = None;
        self.set_feature_flags(args, &plain, package);
        if let Some(triple) = &self.triple {
            args.target_triples = vec![triple.clone()];
        }
        if let Some(has_debug_assertions) = self.has_debug_assertions {
            args.release = !has_debug_assertions;
            args.profile = None;
            if has_debug_assertions {
                args.profile = Some("dev".to_owned());
            }
        }
        if args.applied_defaults.targets {
            // The user named no targets, and few projects keep their tests compiling with every set
            // of features.
            args.targets = self.targets.clone();
            args.targets.lib = has_target(package, TargetKind::Lib);
            args.targets.bins = has_target(package, TargetKind::Bin);
        } else {
            args.targets = possible_targets(args, package);
        }
        args.applied_defaults.targets = false;
        args.applied_defaults.packages = false;
        features::make_selected_current(args, workspace);
        shown_flags.extend(args.cfg_flags());
        step.role = Role {
            extra_flags: shown_flags.join(" "),
            is_cfg_step: true,
            ..step.role
        };
        step
    }
}

pub fn has_target(package: &Package, kind: TargetKind) -> bool {
    package
        .targets
        .iter()
        .any(|it| TargetKind::from_target(it) == kind)
}

/// Returns the user's targets, without those that cargo would refuse: another package's, and those
/// whose required features are off.
fn possible_targets(args: &CargoArgs, package: &Package) -> Targets {
    let mut enabled = features::enabled_by_flags(package, args);
    enabled.extend(features::listed(args).map(str::to_owned));
    let possible = |kind: TargetKind, patterns: &[String]| -> Vec<String> {
        let targets = package.targets.iter().filter(|target| {
            TargetKind::from_target(target) == kind
                && patterns.iter().any(|it| matches_name(it, &target.name))
                && target
                    .required_features
                    .iter()
                    .all(|it| enabled.contains(it))
        });
        targets.map(|target| target.name.clone()).collect()
    };
    let given = &args.targets;
    Targets {
        lib: given.lib && has_target(package, TargetKind::Lib),
        bins: given.bins && has_target(package, TargetKind::Bin),
        bin: possible(TargetKind::Bin, &given.bin),
        test: possible(TargetKind::Test, &given.test),
        example: possible(TargetKind::Example, &given.example),
        bench: possible(TargetKind::Bench, &given.bench),
        ..given.clone()
    }
}

/// A `compile_error!` with which a package refuses some configurations.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ban {
    inclusion: Inclusion,
    message: String,
    /// Whether avoiding it may take turning on a feature, or knowing the target triple. Most bans
    /// only forbid some features together.
    has_demands: bool,
}

impl Ban {
    pub fn new(inclusion: Inclusion, message: String) -> Ban {
        let avoided = inclusion.condition.clone().negated();
        let needs_no_feature = avoided.feature_sets() == [BTreeSet::new()];
        Ban {
            has_demands: !needs_no_feature || avoided.names().next().is_some(),
            inclusion,
            message,
        }
    }
}

/// Finds the conditional `compile_error!`s of a package's library, binaries and build script.
pub fn find_bans(package: &Package, sources: &mut SourceCache) -> Vec<Ban> {
    use TargetKind::{Bin, BuildScript, Lib};
    let mut bans = Vec::new();
    for (file, module) in sources.module_tree(package).iter() {
        let errors = sources.text(file).map(|it| cfg::compile_errors(&it.text));
        for (offset, message) in errors.unwrap_or_default() {
            let inner = condition_at(&sources.gates(file, manifest_dir(package)), offset..offset);
            for inclusion in module.inclusions.iter().map(|it| it.narrowed(&inner)) {
                let kind = TargetKind::from_target(&package.targets[inclusion.target]);
                if matches!(kind, Lib | Bin | BuildScript) && !inclusion.is_unconditional() {
                    bans.push(Ban::new(inclusion, message.clone()));
                }
            }
        }
    }
    bans
}

/// A variant of the plain step, and the conditions that it is meant to fulfil.
#[derive(Clone)]
pub struct Solution {
    pub variant: StepVariant,
    goals: Vec<Goal>,
    /// The goals that name each feature. Turning it on can upset no others.
    goals_by_feature: HashMap<String, Vec<usize>>,
    /// One for each target triple that it compiles for.
    triple_cfgs: Vec<CfgSet>,
    /// The features that were on before any goal.
    initial_features: Arc<BTreeSet<String>>,
    /// Those that the goals have turned on.
    added_features: BTreeSet<String>,
}

impl Solution {
    fn has_feature(&self, name: &str) -> bool {
        self.initial_features.contains(name) || self.added_features.contains(name)
    }
}

/// A condition, and the value of `cfg(test)` under which it is to hold.
#[derive(Clone)]
struct Goal {
    condition: Predicate,
    unit: UnitCfgs,
}

/// Solves conditions for one package, starting from one plain step.
pub struct Solver<'a> {
    pub member: &'a Package,
    pub plain: &'a Step,
    configuration: &'a Configuration,
    package: &'a PackageConfiguration,
    workspace: &'a Workspace,
    pub triples: &'a TargetTriples,
    pub bans: Vec<Ban>,
    /// The features that the plain step's flags turn on. Most solutions share this set.
    pub plain_features: Arc<BTreeSet<String>>,
}

impl<'a> Solver<'a> {
    /// Returns a solver without bans, or `None` if the plain step did not reach the package.
    pub fn new(
        member: &'a Package,
        plain: &'a Step,
        configuration: &'a Configuration,
        planner: &'a CfgPlanner,
    ) -> Option<Solver<'a>> {
        Some(Solver {
            member,
            plain,
            configuration,
            package: configuration.packages.get(manifest_dir(member))?,
            workspace: &planner.state.workspace,
            triples: &planner.triples,
            bans: Vec::new(),
            plain_features: Arc::new(StepVariant::default().enabled_features(&plain.args, member)),
        })
    }

    /// Drops the bans that should have stopped the plain step. If that passed, they were misread.
    pub async fn drop_disproved_bans(&mut self) {
        for ban in std::mem::take(&mut self.bans) {
            if !has_compiled(
                &ban.inclusion,
                self.member,
                self.configuration,
                self.triples,
            )
            .await
            {
                self.bans.push(ban);
            }
        }
    }

    pub fn step(&self, variant: &StepVariant) -> Step {
        variant.step(self.plain, self.member, self.workspace)
    }

    /// Lists the solutions that compile some code, the closest to the plain step first. Another
    /// target triple is tried only if the step's own has none.
    pub async fn solutions(&self, inclusion: &Inclusion) -> Vec<Solution> {
        let target = &self.member.targets[inclusion.target];
        let condition = &inclusion.condition;
        let own_cfgs = self.own_triple_cfgs(target, condition).await;
        let solutions = self.solutions_for_triple(None, &own_cfgs, inclusion);
        let mut names: Vec<&str> = condition.names().collect();
        names.retain(|name| depends_on_triple(name));
        if !solutions.is_empty() || names.is_empty() || is_for_host(target) {
            return solutions;
        }
        // No triple makes up for a feature that the package does not have.
        if !condition.feature_sets().iter().any(|it| self.has_all(it)) {
            return solutions;
        }
        for triple in self.triples.candidates(&names).await {
            let cfgs = self.triples.cfgs(
                Some(triple),
                self.configuration,
                &self.configuration.plain_cfgs,
            );
            let solutions = self.solutions_for_triple(Some(triple), &[cfgs.await], inclusion);
            if !solutions.is_empty() {
                return solutions;
            }
        }
        Vec::new()
    }

    /// Lists at most one solution for each profile and each set of base features.
    fn solutions_for_triple(
        &self,
        triple: Option<&str>,
        triple_cfgs: &[CfgSet],
        inclusion: &Inclusion,
    ) -> Vec<Solution> {
        let target = &self.member.targets[inclusion.target];
        let condition = &inclusion.condition;
        let mut profiles = vec![None];
        if condition.names().any(|name| name == "debug_assertions") {
            profiles.push(Some(!self.configuration.profile.has_debug_assertions));
        }
        let mut solutions = Vec::new();
        for has_debug_assertions in profiles {
            for base_features in [BaseFeatures::Plain, BaseFeatures::None] {
                for unit in units(target, self.package) {
                    let mut variant = StepVariant::new(base_features);
                    variant.triple = triple.map(str::to_owned);
                    variant.has_debug_assertions = has_debug_assertions;
                    variant.add_target(target, unit.contains("test"));
                    let mut solution = self.empty_solution(variant, triple_cfgs.to_vec());
                    if self.try_add_goal(&mut solution, condition, unit) {
                        solutions.push(solution);
                        break;
                    }
                }
            }
        }
        solutions
    }

    /// Makes `solution` compile the code of `other` too, and returns whether one step can do both.
    /// `other` is one of the [`Solver::solutions`] for `inclusion`. The cost does not grow with
    /// what has been joined before.
    pub fn try_join(
        &self,
        solution: &mut Solution,
        other: &Solution,
        inclusion: &Inclusion,
    ) -> bool {
        let [Goal { condition, unit }] = &other.goals[..] else {
            return false;
        };
        if !solution.variant.is_compatible(&other.variant) {
            return false;
        }
        let own_cfgs = solution.triple_cfgs.clone();
        // Rustc was asked only for the conditions that needed it.
        if own_cfgs.iter().all(|cfgs| cfgs.names.is_empty()) {
            solution.triple_cfgs.clone_from(&other.triple_cfgs);
        }
        let is_joined = self.try_add_goal(solution, condition, unit);
        if is_joined {
            let target = &self.member.targets[inclusion.target];
            solution.variant.add_target(target, unit.contains("test"));
        } else {
            solution.triple_cfgs = own_cfgs;
        }
        is_joined
    }

    /// Adds the fewest features to a variant with which the package accepts it. If there are none,
    /// it returns the message of a ban.
    pub async fn avoid_bans(&self, variant: StepVariant) -> Result<StepVariant, &str> {
        let Some(target) = self.member.targets.first() else {
            return Ok(variant);
        };
        let triple_cfgs = self.own_triple_cfgs(target, &Predicate::ALWAYS).await;
        let mut solution = self.empty_solution(variant, triple_cfgs);
        if let Some(ban) = self.violated_ban(&solution, &BTreeSet::new()) {
            let is_avoided = self.try_add_goal(
                &mut solution,
                &Predicate::ALWAYS,
                &self.configuration.plain_cfgs,
            );
            if !is_avoided {
                return Err(&ban.message);
            }
        }
        Ok(solution.variant)
    }

    /// Returns the `cfg`s of the plain step's triples, if the condition or a ban depends on them.
    async fn own_triple_cfgs(&self, target: &Target, condition: &Predicate) -> Vec<CfgSet> {
        let condition = self.with_ban_demands(condition);
        let triples = self.triples;
        triples
            .cfgs_of_step(
                self.configuration,
                target,
                &self.configuration.plain_cfgs,
                &condition,
            )
            .await
    }

    fn empty_solution(&self, variant: StepVariant, triple_cfgs: Vec<CfgSet>) -> Solution {
        let mut initial_features = self.plain_features.clone();
        if variant.base_features != BaseFeatures::Plain || !variant.features.is_empty() {
            initial_features = Arc::new(variant.enabled_features(&self.plain.args, self.member));
        }
        Solution {
            variant,
            goals: Vec::new(),
            goals_by_feature: HashMap::new(),
            triple_cfgs,
            initial_features,
            added_features: BTreeSet::new(),
        }
    }

    /// Adds a goal, and the fewest features with which all goals hold and no ban does. If there are
    /// none, it changes nothing and returns false.
    fn try_add_goal(
        &self,
        solution: &mut Solution,
        condition: &Predicate,
        unit: &UnitCfgs,
    ) -> bool {
        let is_met = self.holds(solution, &BTreeSet::new(), condition, unit);
        let always = Predicate::ALWAYS;
        let wanted = self.with_ban_demands(if is_met { &always } else { condition });
        let mut sets = wanted.feature_sets();
        for set in &mut sets {
            set.retain(|name| !solution.has_feature(name));
        }
        sets.push(BTreeSet::new());
        sets.sort_by_key(BTreeSet::len);

        for set in sets.into_iter().filter(|set| self.has_all(set)) {
            let mut extra = features::with_implied(self.member, set.iter().copied());
            extra.retain(|name| !solution.has_feature(name));
            let affected = extra
                .iter()
                .filter_map(|it| solution.goals_by_feature.get(it));
            let mut affected = affected.flatten().map(|index| &solution.goals[*index]);
            let all_hold = self.holds(solution, &extra, condition, unit)
                && affected.all(|goal| self.holds(solution, &extra, &goal.condition, &goal.unit));
            if !all_hold || self.violated_ban(solution, &extra).is_some() {
                continue;
            }
            let names = set.into_iter().map(str::to_owned);
            solution.variant.features.extend(names);
            solution.added_features.extend(extra);
            for feature in condition.features() {
                let goals = solution.goals_by_feature.entry(feature.to_owned());
                goals.or_default().push(solution.goals.len());
            }
            let condition = condition.clone();
            solution.goals.push(Goal {
                condition,
                unit: unit.clone(),
            });
            return true;
        }
        false
    }

    /// Whether the package declares all of these features.
    fn has_all(&self, names: &BTreeSet<&str>) -> bool {
        names
            .iter()
            .all(|it| self.member.features.contains_key(*it))
    }

    fn violated_ban(&self, solution: &Solution, extra: &BTreeSet<String>) -> Option<&Ban> {
        let mut bans = self.bans.iter();
        bans.find(|ban| {
            self.holds(
                solution,
                extra,
                &ban.inclusion.condition,
                &self.configuration.plain_cfgs,
            )
        })
    }

    /// Joins a condition with what the bans demand.
    fn with_ban_demands(&self, condition: &Predicate) -> Predicate {
        let bans = self.bans.iter().filter(|ban| ban.has_demands);
        let demands = bans.map(|ban| ban.inclusion.condition.clone().negated());
        Predicate::all(std::iter::once(condition.clone()).chain(demands))
    }

    /// Whether a condition holds in a solution's step, with the `extra` features on too.
    fn holds(
        &self,
        solution: &Solution,
        extra: &BTreeSet<String>,
        condition: &Predicate,
        unit: &UnitCfgs,
    ) -> bool {
        let chosen = solution.variant.has_debug_assertions;
        solution.triple_cfgs.iter().any(|triple_cfgs| {
            let compilation = Compilation {
                package: self.package,
                triple_cfgs,
                has_debug_assertions: chosen.unwrap_or(unit.contains("debug_assertions")),
                unit,
            };
            compilation.fulfils(condition, |it| {
                solution.has_feature(it) || extra.contains(it)
            })
        })
    }
}
