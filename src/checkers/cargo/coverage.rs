//! Works out what a build covered: which targets it reached, and which files it read. Cargo says
//! nothing of what it skips, so that is what was requested and not reported.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::command::{Product, Requested};
use super::freshness::{self, Unit, UnitKind};
use super::messages::{Artifact, FailedTarget};
use super::{Build, features};
use crate::checkers::output::{Coverage, FilesRead};
use crate::diagnostic::{
    Blocked, Diagnostic, FixAgreement, MissingFeatures, TargetName, edits_key,
};
use crate::workspace::{MirrorPaths, Package, TargetKind, paths};

/// What became of one package's targets.
#[derive(Default)]
pub struct PackageResults<'a> {
    pub passed: Vec<&'a Artifact>,
    failed: Vec<&'a FailedTarget>,
}

pub fn results_by_manifest(build: Build<'_>) -> HashMap<&Path, PackageResults<'_>> {
    let mut results: HashMap<&Path, PackageResults> = HashMap::new();
    for artifact in &build.artifacts.passed {
        let package = results.entry(&artifact.manifest).or_default();
        package.passed.push(artifact);
    }
    for target in &build.artifacts.failed {
        let package = results.entry(&target.manifest).or_default();
        package.failed.push(target);
    }
    results
}

/// Sorts the requested targets into reached ones, blocked ones, and those that lack a feature.
pub fn target_coverage(build: Build, has_failed: bool) -> Coverage {
    let mut coverage = Coverage::default();
    let mut results = results_by_manifest(build);
    for package in build.selected_members() {
        let own = results.remove(package.manifest_path.as_std_path());
        let own = own.unwrap_or_default();
        add_package(&mut coverage, package, &own, build, has_failed);
    }
    coverage
}

fn add_package(
    coverage: &mut Coverage,
    package: &Package,
    PackageResults { passed, failed }: &PackageResults,
    build: Build,
    has_failed: bool,
) {
    // For a package that cargo never reached, only the flags tell.
    let mut enabled = features::enabled_by_flags(package, build.invocation.args);
    enabled.extend(passed.iter().flat_map(|it| &it.features).cloned());
    let mut blocked = Vec::new();
    let mut has_blocked_unit_tests = false;
    let mut was_reached = false;
    for target in &package.targets {
        let kind = TargetKind::from_target(target);
        let root = target.src_path.as_std_path();
        let root_dir = || root.parent().map(Path::to_owned);
        let requested = build.invocation.requested(package, target);
        let name = || TargetName {
            package: package.name.to_string(),
            kind: kind.to_string(),
            name: target.name.clone(),
        };
        let has_errors = failed.iter().any(|failed| failed.target.is(target));
        let built: Vec<_> = passed.iter().filter(|it| it.target.is(target)).collect();
        if has_errors || !built.is_empty() {
            if !target.required_features.is_empty() {
                coverage.reached.insert(name());
            }
            coverage.reached_dirs.extend(root_dir());
            was_reached |= kind != TargetKind::BuildScript;
            let has_unit_tests =
                requested.has_test_build() && !matches!(kind, TargetKind::Test | TargetKind::Bench);
            let lacks_tests = has_unit_tests && !built.iter().any(|it| it.is_test);
            has_blocked_unit_tests |= has_failed && !has_errors && lacks_tests;
        } else if requested != Requested::No {
            let mut features = target.required_features.clone();
            features.retain(|name| !enabled.contains(name));
            if !features.is_empty() {
                let target = name();
                coverage
                    .missing_features
                    .push(MissingFeatures { target, features });
            } else if has_failed {
                blocked.push((kind.to_string(), target.name.clone()));
                coverage.blocked_roots.insert(root.to_owned());
                coverage.blocked_dirs.extend(root_dir());
            }
        }
    }
    if has_blocked_unit_tests || !blocked.is_empty() {
        let package = package.name.to_string();
        blocked.sort();
        coverage.blocked.push(if was_reached {
            Blocked::Targets {
                package,
                targets: blocked,
                has_unit_tests: has_blocked_unit_tests,
            }
        } else {
            Blocked::Package(package)
        });
    }
}

/// Notes for each lint whether all builds of its targets ask for its fix. Cargo repeats a message
/// for each build and does not say which it is from, so the copies are counted:
/// <https://github.com/rust-lang/cargo/issues/15741>.
pub fn add_agreement(diagnostics: &mut [Diagnostic], build: Build) {
    let mut counts_by_root: HashMap<PathBuf, BuildCounts> = HashMap::new();
    // A macro's body is reported once for each call, so its copies prove nothing.
    let is_countable = |found: &&mut Diagnostic| found.is_lint() && found.macro_calls.is_empty();
    for lint in diagnostics.iter_mut().filter(is_countable) {
        let Some(key) = lint.fixes().next().map(|fix| edits_key(&fix.edits)) else {
            continue;
        };
        let mut verdicts = BTreeSet::new();
        for origin in &lint.origins {
            let builds = counts_by_root
                .entry(origin.target.clone())
                .or_insert_with(|| count_builds(&origin.target, build));
            let copies = build.artifacts.fix_counts.get(&(origin.clone(), key));
            verdicts.insert(match copies.copied().unwrap_or(0) {
                copies if copies < builds.passed => FixAgreement::Split,
                copies if builds.has_tests && copies >= builds.requested => FixAgreement::WithTests,
                _ => FixAgreement::Unknown,
            });
        }
        lint.agreement = if verdicts.contains(&FixAgreement::Split) {
            FixAgreement::Split
        } else {
            verdicts.pop_first().unwrap_or(FixAgreement::Unknown)
        };
    }
}

/// How often a step compiled one target.
struct BuildCounts {
    passed: usize,
    requested: usize,
    has_tests: bool,
}

fn count_builds(root: &Path, build: Build) -> BuildCounts {
    let artifacts = build.artifacts.passed.iter();
    let mut passed = artifacts.filter(|artifact| artifact.target.src_path == root);
    let mut counts = BuildCounts {
        passed: passed.clone().count(),
        requested: 1,
        has_tests: passed.any(|artifact| artifact.is_test),
    };
    // A denied lint leaves no artifact, so the flags are asked too.
    for package in build.selected_members() {
        for target in package.targets.iter().filter(|it| it.src_path == root) {
            if build.invocation.requested(package, target).has_test_build() {
                let is_only_a_test = target.is_test() || target.is_bench();
                counts.requested = if is_only_a_test { 1 } else { 2 };
                counts.has_tests = true;
            }
        }
    }
    counts
}

/// The files that one compilation, or one run of a build script, has read.
pub struct ReadByUnit {
    /// The root file of its target.
    pub root: PathBuf,
    pub role: UnitRole,
    pub files: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum UnitRole {
    Plain,
    Tests,
    /// A build script, or its run.
    Script,
}

impl ReadByUnit {
    /// Returns `None` if the compiler's list is missing. A script that watches nothing runs after
    /// any change in its package.
    pub fn new(unit: &Unit) -> Option<ReadByUnit> {
        let mut files = unit.inputs.clone();
        let role = match unit.kind {
            UnitKind::Code if unit.is_test => UnitRole::Tests,
            UnitKind::Code | UnitKind::Documentation => UnitRole::Plain,
            UnitKind::BuildScript | UnitKind::ScriptRun => UnitRole::Script,
        };
        if unit.kind == UnitKind::ScriptRun {
            files.get_or_insert_with(|| vec![unit.package_dir.clone()]);
        }
        Some(ReadByUnit {
            root: unit.root.clone(),
            role,
            files: files?,
        })
    }
}

/// Lists what the units that passed have read. With a `mirror`, its paths become the real ones.
pub fn files_read(build: Build, units: &[Unit], mirror: Option<&MirrorPaths>) -> FilesRead {
    let mut read = FilesRead::default();
    let is_own = |dir: &Path| build.workspace.owns(dir) && !dir.iter().any(|part| part == ".git");
    for unit in units {
        for input in unit.listed_inputs() {
            let path = mirror.map_or_else(|| input.to_owned(), |it| it.original_of(input));
            if unit.kind == UnitKind::ScriptRun && path.is_dir() && is_own(&path) {
                read.inputs.dirs.insert(path.clone());
            }
            read.inputs.files.insert(path);
        }
    }
    let mut compiled = units.iter().filter(|unit| unit.kind != UnitKind::ScriptRun);
    let has_unknown_layout = compiled.clone().count() == 0 && !build.artifacts.passed.is_empty();
    read.is_complete = build.invocation.subcommand.product != Product::Documentation
        && !has_unknown_layout
        && compiled.all(|unit| unit.inputs.is_some());
    read
}

/// Completes `read`, which has the inputs of the units that passed, with those of the failed ones
/// and with the local packages that are no members. `started` is when the run began.
pub fn add_failed_inputs(read: &mut FilesRead, build: Build, started: i64, found: &[Diagnostic]) {
    let workspace = build.workspace;
    let failed = &build.artifacts.failed;
    read.passed = read.inputs.files.iter().cloned().collect();
    if !failed.is_empty() {
        let by_crate = freshness::inputs_by_crate(started, build);
        for failed in failed {
            if let Some(files) = by_crate.get(&failed.target.crate_name()) {
                for file in files {
                    read.passed.remove(file);
                    read.inputs.files.insert(file.clone());
                }
            } else if let Some(dir) = failed.manifest.parent() {
                read.unlisted_packages.insert(dir.to_owned());
            }
        }
    }

    let is_local = |path: &Path| {
        path.is_absolute()
            && !workspace.is_build_output(path)
            && !paths::is_foreign(path, &workspace.root)
    };
    read.inputs.files.retain(|file| is_local(file));
    let results = results_by_manifest(build);
    for dir in results.into_keys().filter_map(Path::parent) {
        if is_local(dir) && workspace.member_in(dir).is_none() {
            read.inputs.packages.insert(dir.to_owned());
        }
    }

    // A compiler that stops at a syntax error lists nothing, but has read the file that it names.
    let spans = found.iter().filter_map(|found| found.span.as_ref());
    let spans = spans.filter(|span| span.exact && !span.foreign);
    for name in spans.map(|span| &*span.file).collect::<HashSet<_>>() {
        let file = workspace.absolute(name);
        if !workspace.is_build_output(&file) {
            read.inputs.files.insert(file);
        }
    }
}
