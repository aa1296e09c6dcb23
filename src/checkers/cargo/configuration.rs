//! Works out what decided the `cfg`s of a build. Cargo reports nothing of a unit that failed, so
//! this goes by the flags, the profile and cargo's configuration as well as by its messages.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::command::{Invocation, Product, Requested};
use super::coverage::results_by_manifest;
use super::messages::{Artifact, Artifacts};
use super::{Build, features};
use crate::checkers::output::{
    Configuration, LazyConfiguration, PANIC_ABORT, PackageConfiguration, UnitCfgs,
};
use crate::workspace::{
    Config, MANIFEST, Package, Profile, Profiles, Target, TargetKind, manifest_dir,
};

/// Copies what the configuration depends on, so that no file is read until it is needed.
pub fn lazy_configuration(build: Build) -> LazyConfiguration {
    let subcommand = build.invocation.subcommand;
    let dir = build.invocation.dir.to_owned();
    let args = build.invocation.args.clone();
    let state = build.state.clone();
    let artifacts = Artifacts {
        passed: build.artifacts.passed.clone(),
        script_cfgs: build.artifacts.script_cfgs.clone(),
        ..Artifacts::default()
    };
    LazyConfiguration::new(Box::new(move || {
        configuration(Build {
            invocation: Invocation {
                subcommand,
                dir: &dir,
                args: &args,
            },
            state: &state,
            workspace: &state.workspace,
            artifacts: &artifacts,
            had_to_wait: false,
        })
    }))
}

fn configuration(build: Build) -> Configuration {
    let invocation = build.invocation;
    let config = Config::load(invocation.dir, invocation.args);
    let mut target_triples = invocation.args.target_triples.clone();
    if target_triples.is_empty() {
        target_triples = config.target_triples();
    }
    let manifest = build.workspace.root.join(MANIFEST);
    let profiles = Profiles::new(&config, &manifest, invocation.profile_name());
    let profile = profiles.base();
    let mut plain_cfgs = common_cfgs(build, profile);
    if invocation.subcommand.product == Product::Documentation {
        plain_cfgs.insert("doc");
    }
    Configuration {
        target_triples,
        profile,
        plain_cfgs,
        packages: package_configurations(build, &profiles),
        config: Arc::new(config),
    }
}

/// Lists the `cfg`s that the subcommand and the profile give to each unit.
fn common_cfgs(build: Build, profile: Profile) -> UnitCfgs {
    let mut cfgs = UnitCfgs::new();
    if build.invocation.subcommand.name == "clippy" {
        cfgs.insert("clippy");
    }
    if profile.has_debug_assertions {
        cfgs.insert("debug_assertions");
    }
    cfgs
}

fn package_configurations(
    build: Build,
    profiles: &Profiles,
) -> HashMap<PathBuf, PackageConfiguration> {
    let selected: HashSet<&Path> = build.selected_members().map(manifest_dir).collect();
    let mut results = results_by_manifest(build);
    let mut demanded = demanded_features(build);
    let mut packages = HashMap::new();
    for member in &build.workspace.members {
        let dir = manifest_dir(member);
        let mut package = PackageConfiguration {
            is_selected: selected.contains(dir),
            ..PackageConfiguration::default()
        };
        let own = results.remove(member.manifest_path.as_std_path());
        let passed = own.unwrap_or_default().passed;
        let by_dependents = demanded.remove(dir);
        let is_dependency = by_dependents.is_some() || !package.is_selected;
        for artifact in &passed {
            let features = artifact.features.iter().cloned().collect();
            package.feature_sets.insert(features);
        }
        if package.feature_sets.is_empty() {
            if !package.is_selected {
                continue;
            }
            let mut features = features::enabled_by_flags(member, build.invocation.args);
            features.extend(features::with_implied(
                member,
                by_dependents.unwrap_or_default(),
            ));
            package.feature_sets.insert(features);
        }
        match build.artifacts.script_cfgs.get(&member.id.repr) {
            Some(cfgs) => package.script_cfgs.clone_from(cfgs),
            None => package.awaits_script = member.targets.iter().any(Target::is_custom_build),
        }
        let units = MemberUnits {
            build,
            member,
            passed: &passed,
            is_selected: package.is_selected,
            is_dependency,
        };
        for target in &member.targets {
            let profile = profiles.for_member(member, target.is_custom_build());
            let root = target.src_path.clone().into();
            let cfgs = units.cfgs(target, profile);
            package.units.entry(root).or_default().extend(cfgs);
        }
        packages.insert(dir.to_owned(), package);
    }
    packages
}

/// Applies cargo's rules for how often, and how, it compiles each target of one member.
struct MemberUnits<'a> {
    build: Build<'a>,
    member: &'a Package,
    passed: &'a [&'a Artifact],
    is_selected: bool,
    /// Whether another package in the build needs its library.
    is_dependency: bool,
}

impl MemberUnits<'_> {
    /// Lists the `cfg`s of each compilation of a target, those without `test` first.
    fn cfgs(&self, target: &Target, mut profile: Profile) -> Vec<UnitCfgs> {
        let built: Vec<_> = self
            .passed
            .iter()
            .filter(|it| it.target.is(target))
            .collect();
        if let Some(artifact) = built.last() {
            profile.has_debug_assertions = artifact.has_debug_assertions;
        }
        let invocation = self.build.invocation;
        let product = invocation.subcommand.product;
        let kind = TargetKind::from_target(target);
        let requested = self.requested(target);
        let mut common = common_cfgs(self.build, profile);
        if target.is_proc_macro() {
            common.insert("proc_macro");
        }
        let with = |names: &[&'static str]| common.iter().chain(names).copied().collect();

        // Tests and all that they link to unwind, and so does what the compiler itself runs.
        let may_abort =
            profile.aborts_on_panic && !target.is_proc_macro() && kind != TargetKind::BuildScript;
        let plain: UnitCfgs = if may_abort {
            with(&[PANIC_ABORT])
        } else {
            with(&[])
        };
        let mut units = Vec::new();
        if product == Product::Documentation && requested != Requested::No {
            units.push(with(&["doc"]));
        } else if requested.has_plain_build() {
            units.push(if product == Product::TestRuns {
                with(&[])
            } else {
                plain.clone()
            });
        }
        let others = self.member.targets.iter().filter(|it| *it != target);
        match kind {
            TargetKind::BuildScript => units.push(plain),
            TargetKind::Lib => {
                let mut users: Vec<Requested> = others.map(|it| self.requested(it)).collect();
                let was_built = built.iter().any(|it| !it.is_test);
                if self.is_dependency {
                    users.push(invocation.requested_of_dependents());
                }
                if product != Product::TestRuns && users.iter().any(|it| it.has_plain_build()) {
                    units.push(plain);
                }
                let has_doctests = self.is_selected && target.doctest && invocation.runs_doctests();
                let is_for_tests = users.iter().any(|it| it.has_test_build())
                    || (product == Product::TestRuns && users.contains(&Requested::Plain));
                if is_for_tests || has_doctests || (was_built && units.is_empty()) {
                    units.push(with(&[]));
                }
                if has_doctests {
                    units.push(with(&["doctest"]));
                }
            }
            TargetKind::Bin => {
                // An integration test may run the binary. A check has no need of it.
                let mut tests = others.filter(|it| it.is_test() || it.is_bench());
                if matches!(invocation.subcommand.name, "test" | "build")
                    && tests.any(|it| self.requested(it) != Requested::No)
                {
                    units.push(plain);
                }
            }
            _ => {}
        }
        // Only its messages tell which targets cargo takes for `--benches`.
        let was_tested = built.iter().any(|it| it.is_test);
        if requested.has_test_build() || was_tested {
            units.push(with(&["test"]));
        }
        units.dedup();
        units
    }

    fn requested(&self, target: &Target) -> Requested {
        if self.is_selected {
            self.build.invocation.requested(self.member, target)
        } else {
            Requested::No
        }
    }
}

/// Lists the features that the selected members always turn on in each path dependency.
fn demanded_features(build: Build<'_>) -> HashMap<&Path, Vec<&str>> {
    let mut demanded: HashMap<&Path, Vec<&str>> = HashMap::new();
    for dependency in build.selected_members().flat_map(|it| &it.dependencies) {
        if let Some(dir) = &dependency.path
            && !dependency.optional
        {
            let features = demanded.entry(dir.as_std_path()).or_default();
            features.extend(dependency.features.iter().map(String::as_str));
            if dependency.uses_default_features {
                features.push("default");
            }
        }
    }
    demanded
}
