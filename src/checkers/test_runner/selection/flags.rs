//! Translates between cargo's flags and the test targets that they select.
//!
//! Cargo cannot name a target of one package: each target flag holds for all selected packages. And
//! fewer packages may mean other features for their dependencies, which would be other tests and a
//! second build. So the flags for a set of targets may select a few more.

use std::collections::BTreeSet;

use super::TargetSet;
use crate::checkers::cargo::{Invocation, features, selected_members};
use crate::checkers::interface::Step;
use crate::checkers::test_runner::SUBCOMMAND;
use crate::diagnostic::{BUILT_EXAMPLE, DOCTESTS, TargetName};
use crate::options::{CargoArgs, Targets};
use crate::workspace::{Package, Target, TargetKind, Workspace, WorkspaceState};

/// Lists the targets whose tests the flags run, and the examples that they only build.
pub fn requested_targets(args: &CargoArgs, workspace: &Workspace) -> TargetSet {
    let invocation = Invocation {
        subcommand: SUBCOMMAND,
        dir: &workspace.root,
        args,
    };
    let mut targets = TargetSet::new();
    for package in selected_members(args, workspace) {
        for target in &package.targets {
            let kind = TargetKind::from_target(target);
            let requested = invocation.requested(package, target);
            let mut add = |kind: &str| {
                targets.insert(TargetName {
                    package: package.name.to_string(),
                    kind: kind.to_owned(),
                    name: target.name.clone(),
                });
            };
            if requested.has_test_build() && !args.passthrough.no_run {
                add(&kind.to_string());
            } else if kind == TargetKind::Example && requested.has_plain_build() {
                add(BUILT_EXAMPLE);
            }
            if target.doctest && invocation.runs_doctests() {
                add(DOCTESTS);
            }
        }
    }
    targets
}

/// Makes commands for some of a step's targets.
pub struct Commands<'a> {
    pub step: &'a Step,
    /// All of the step's targets.
    pub all: &'a TargetSet,
    pub state: &'a WorkspaceState,
}

impl Commands<'_> {
    /// Returns the flags of the commands that run `wanted`. Returns `None` if they would run a test
    /// that the step does not, or cargo would refuse them.
    pub async fn for_targets(&self, wanted: &TargetSet) -> Option<Vec<CargoArgs>> {
        if wanted.is_empty() {
            return Some(Vec::new());
        }
        let packages = packages_of(wanted.iter());
        let mut in_packages = self.all.iter().filter(|it| packages.contains(&*it.package));
        if in_packages.all(|target| wanted.contains(target)) {
            return Some(vec![self.for_packages(packages).await]);
        }

        let of_kind = |is_kind: fn(&str) -> bool| -> Vec<&TargetName> {
            wanted.iter().filter(|it| is_kind(&it.kind)).collect()
        };
        let mut commands = Vec::new();
        // No flag builds an example as a plain `cargo test` does.
        if let examples @ [_, ..] = &of_kind(|kind| kind == BUILT_EXAMPLE)[..] {
            let mut args = self
                .for_packages(packages_of(examples.iter().copied()))
                .await;
            args.passthrough.no_run = true;
            args.trailing.clear();
            commands.push(args);
        }
        if let binaries @ [_, ..] = &of_kind(|kind| !matches!(kind, BUILT_EXAMPLE | DOCTESTS))[..] {
            let mut args = self
                .for_packages(packages_of(binaries.iter().copied()))
                .await;
            args.targets = Targets::default();
            for target in binaries {
                if self.has_features(target).await? {
                    add_flag(&mut args.targets, target);
                }
            }
            if !args.targets.is_empty() {
                commands.push(args);
            }
        }
        if let doctests @ [_, ..] = &of_kind(|kind| kind == DOCTESTS)[..] {
            let mut args = self
                .for_packages(packages_of(doctests.iter().copied()))
                .await;
            args.targets = Targets::default();
            args.targets.doc = true;
            commands.push(args);
        }
        for args in commands.iter().filter(|args| !args.passthrough.no_run) {
            for target in requested_targets(args, &self.state.workspace) {
                if !self.all.contains(&target) || !self.has_features(&target).await? {
                    return None;
                }
            }
        }
        Some(commands)
    }

    /// Selects these packages. If that changes any feature, it adds the members at the top of the
    /// dependency graph that use them, and if that is not enough, keeps all.
    async fn for_packages(&self, names: BTreeSet<&str>) -> CargoArgs {
        let whole = &self.step.args;
        let workspace = &self.state.workspace;
        let selected: Vec<&Package> = selected_members(whole, workspace).collect();
        let is_top = |member: &&&Package| {
            let own = workspace.with_dependents([member.name.as_str()].into());
            own.len() == 1
        };
        let users = workspace.with_dependents(names.iter().copied().collect());
        let tops = selected.iter().filter(is_top).map(|it| it.name.as_str());
        let mut with_tops = names.clone();
        with_tops.extend(tops.filter(|name| users.contains(name)));
        for names in [names, with_tops] {
            if names.len() == selected.len() {
                break;
            }
            let mut args = whole.clone();
            args.workspace = false;
            args.exclude.clear();
            args.packages = names.into_iter().map(str::to_owned).collect();
            let resolved = |args| features::resolved(&self.step.dir, args, self.state);
            if let (Some(own), Some(all)) = tokio::join!(resolved(&args), resolved(whole))
                && own.is_subset(&all)
                && has_named_targets(&args, workspace)
            {
                return args;
            }
        }
        whole.clone()
    }

    /// Whether a target's required features are on. Cargo skips it otherwise, but refuses its name.
    async fn has_features(&self, name: &TargetName) -> Option<bool> {
        let mut members = self.state.workspace.members.iter();
        let package = members.find(|member| *member.name == name.package)?;
        let required = &name.find_in(package)?.required_features;
        if required.is_empty() {
            return Some(true);
        }
        let resolved = features::resolved(&self.step.dir, &self.step.args, self.state).await?;
        let mut builds = resolved.iter().filter(|it| it.is_member(package));
        let build = builds.next()?;
        // A dependency's feature, or a second build for the host, would take more of cargo's rules.
        if builds.next().is_some() || required.iter().any(|feature| feature.contains('/')) {
            return None;
        }
        Some(
            required
                .iter()
                .all(|feature| build.features.contains(feature)),
        )
    }
}

impl TargetName {
    /// Finds it among the targets of its package.
    pub fn find_in<'a>(&self, package: &'a Package) -> Option<&'a Target> {
        let kind = match &*self.kind {
            DOCTESTS => "lib",
            BUILT_EXAMPLE => "example",
            kind => kind,
        };
        let mut named = package.targets.iter().filter(|it| it.name == self.name);
        named.find(|target| TargetKind::from_target(target).to_string() == kind)
    }
}

fn packages_of<'a>(targets: impl Iterator<Item = &'a TargetName>) -> BTreeSet<&'a str> {
    targets.map(|target| &*target.package).collect()
}

/// Whether the packages still have each target that the caller's flags name. Cargo insists on that.
fn has_named_targets(args: &CargoArgs, workspace: &Workspace) -> bool {
    let found = requested_targets(args, workspace);
    let flags = &args.targets;
    let named = [
        ("bin", &flags.bin),
        ("test", &flags.test),
        ("example", &flags.example),
        ("bench", &flags.bench),
    ];
    let has =
        |kind: &str, name: &String| found.iter().any(|it| it.kind == kind && it.name == *name);
    named
        .iter()
        .all(|(kind, names)| names.iter().all(|name| has(kind, name)))
}

fn add_flag(flags: &mut Targets, target: &TargetName) {
    let names = match &*target.kind {
        "bin" => &mut flags.bin,
        "test" => &mut flags.test,
        "example" => &mut flags.example,
        "bench" => &mut flags.bench,
        _ => {
            flags.lib = true;
            return;
        }
    };
    if !names.contains(&target.name) {
        names.push(target.name.clone());
    }
}
