//! How a further step differs from the plain one.

use std::collections::BTreeSet;

use crate::checkers::{Role, Step, features, selected};
use crate::options::{CargoArgs, Targets};
use crate::workspace::{Package, Target, TargetKind, Workspace};

#[derive(Clone, Default, PartialEq)]
pub struct Choice {
    /// `None` keeps the plain step's.
    pub platform: Option<String>,
    /// Whether it starts from no feature, rather than from the plain step's.
    pub is_bare: bool,
    pub features: BTreeSet<String>,
    pub has_all_features: bool,
    /// `None` keeps the plain step's profile.
    pub has_debug_assertions: Option<bool>,
    /// Besides the library and the binaries.
    pub targets: Targets,
}

impl Choice {
    pub fn bare() -> Choice {
        Choice { is_bare: true, ..Choice::default() }
    }

    /// Whether the two differ in nothing but features and targets.
    pub fn is_like(&self, other: &Choice) -> bool {
        self.platform == other.platform
            && self.is_bare == other.is_bare
            && self.has_debug_assertions == other.has_debug_assertions
    }

    pub fn add_target(&mut self, target: &Target, is_test: bool) {
        let names = match TargetKind::of(target) {
            TargetKind::Test => &mut self.targets.test,
            TargetKind::Bench => &mut self.targets.bench,
            TargetKind::Example if !is_test => &mut self.targets.example,
            _ => return self.targets.tests |= is_test,
        };
        if !names.contains(&target.name) {
            names.push(target.name.clone());
        }
    }

    /// The package's features that it turns on.
    pub fn enabled(&self, plain: &CargoArgs, package: &Package) -> BTreeSet<String> {
        let mut args = CargoArgs::default();
        self.set_features(&mut args, plain, package);
        features::of_flags(package, &args)
    }

    fn set_features(&self, args: &mut CargoArgs, plain: &CargoArgs, package: &Package) {
        let mut names: Vec<String> = Vec::new();
        if !self.is_bare && !self.has_all_features {
            names.extend(features::named(package, plain).map(str::to_owned));
            names.extend(features::of_dependencies(package, plain).map(str::to_owned));
        }
        names.extend(self.features.iter().cloned());
        args.features = Vec::from_iter((!names.is_empty()).then(|| names.join(",")));
        args.all_features = self.has_all_features || (plain.all_features && !self.is_bare);
        args.no_default_features = !self.has_all_features && (self.is_bare || plain.no_default_features);
    }

    pub fn step(&self, plain: &Step, package: &Package, workspace: &Workspace) -> Step {
        let mut args = CargoArgs { cfgs: None, ..plain.args.clone() };
        self.set_features(&mut args, &plain.args, package);
        args.platforms = self.platform.clone().map_or(args.platforms, |platform| vec![platform]);
        match self.has_debug_assertions {
            Some(true) => (args.release, args.profile) = (false, Some("dev".to_owned())),
            Some(false) => (args.release, args.profile) = (true, None),
            None => {}
        }
        // Few projects keep their tests compiling with every set of features.
        if std::mem::take(&mut args.decided.targets) {
            let has = |kind| package.targets.iter().any(|target| TargetKind::of(target) == kind);
            let lib = has(TargetKind::Lib);
            args.targets = Targets { lib, bins: has(TargetKind::Bin) || !lib, ..self.targets.clone() };
        }

        let mut under = Vec::new();
        if selected(&plain.args, workspace).count() > 1 {
            (args.workspace, args.exclude, args.packages) = (false, Vec::new(), vec![package.name.to_string()]);
            under.push(format!("-p {}", package.name));
        }
        args.decided.packages = false;
        under.extend(args.configuration());
        Step { args, role: Role { under: under.join(" "), is_further: true, ..plain.role.clone() }, ..plain.clone() }
    }
}
