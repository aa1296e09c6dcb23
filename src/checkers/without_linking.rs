//! Turns the steps that build programs into checks of the same code, which is all that a baseline
//! needs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::cargo::{Invocation, selected_members};
use super::compile::{BUILD, CHECK};
use super::interface::Step;
use super::plan::Plan;
use super::test_runner;
use crate::diagnostic::{Diagnostic, Level, Reporter};
use crate::options::{CheckerName, Targets};
use crate::workspace::{Config, MANIFEST, Package, Profiles, TargetKind, Workspace};

/// What rustc may find only while it generates code or links.
const CODES_OF_BUILDS: [&str; 7] = [
    "E0080",
    "abi_unsupported_vector_types",
    "arithmetic_overflow",
    "large_assignments",
    "linker_messages",
    "long_running_const_eval",
    "unconditional_panic",
];

/// Whether a check might not show this diagnostic of a build, and so would have it pass for new.
pub fn needs_a_build(found: &Diagnostic) -> bool {
    match found.reporter {
        _ if found.test.is_some() => false,
        Reporter::Tool => false,
        Reporter::Cargo => found.message.starts_with("output filename collision"),
        // The linker, the assembler and LLVM have no codes.
        _ if found.code().is_empty() => found.span.is_none() || found.level == Level::Warning,
        _ => CODES_OF_BUILDS.contains(&found.code()),
    }
}

impl Plan {
    /// Replaces each `build` and `test` by checks that see all the code that it compiles. A step
    /// stays if no check can.
    #[must_use]
    pub fn without_linking(mut self, workspace: &Workspace) -> Plan {
        for step in std::mem::take(&mut self.steps) {
            let checks = checks_for(&step, workspace);
            self.steps.extend(checks.unwrap_or_else(|| vec![step]));
        }
        self
    }

    /// Lists the root files of the targets that this plan compiles in a way that `other` does not.
    /// Cargo's flags cannot ask for a binary's plain build in some members only, for example.
    pub fn targets_beyond(&self, other: &Plan, workspace: &Workspace) -> BTreeSet<PathBuf> {
        let [own, others] = [self, other].map(|plan| compilations(plan, workspace));
        let beyond = own.difference(&others);
        beyond.map(|(root, _)| root.to_path_buf()).collect()
    }
}

fn checks_for(step: &Step, workspace: &Workspace) -> Option<Vec<Step>> {
    let is_test = step.checker == CheckerName::Test;
    if !is_test && step.checker != CheckerName::Build {
        return None;
    }
    let mut check = step.clone();
    check.checker = CheckerName::Check;
    check.args = step.args.for_checker(CheckerName::Check);
    // To `cargo check`, this profile also means `cfg(test)` for every target.
    let has_test_profile = invocation(step)?.profile_name() == "test";
    if has_test_profile {
        if !test_profile_is_like_dev(step, workspace) {
            return None;
        }
        check.args.profile = None;
    }
    if !is_test {
        return Some(vec![check]);
    }
    let asked = std::mem::take(&mut check.args.targets);
    if asked.is_empty() {
        let has_default_packages = check.args.applied_defaults.packages;
        check.args = CHECK.subcommand.with_defaults(check.args, workspace);
        check.args.applied_defaults.packages = has_default_packages;
        return Some(vec![check]);
    }

    // `cargo test` compiles these as tests, and `cargo check` does so only with that profile.
    let mut as_tests = check.clone();
    as_tests.args.profile = Some("test".to_owned());
    as_tests.args.targets = Targets {
        lib: asked.lib,
        bins: asked.bins,
        bin: asked.bin,
        examples: asked.examples,
        example: asked.example,
        all_targets: asked.all_targets,
        ..Targets::default()
    };
    if !has_test_profile && !as_tests.args.targets.is_empty() {
        return None;
    }
    check.args.targets = Targets {
        tests: asked.tests || asked.all_targets,
        test: asked.test,
        benches: asked.benches,
        bench: asked.bench,
        ..Targets::default()
    };
    // An integration test is built with its package's binaries, but checked without them.
    check.args.targets.bins = !check.args.targets.is_empty();
    let mut checks = vec![as_tests, check];
    checks.retain(|step| !step.args.targets.is_empty());
    Some(checks)
}

/// Whether the two profiles give the members the same `cfg`s.
fn test_profile_is_like_dev(step: &Step, workspace: &Workspace) -> bool {
    let config = Config::load(&step.dir, &step.args);
    let manifest = workspace.root.join(MANIFEST);
    let [dev, test] = ["dev", "test"].map(|name| Profiles::new(&config, &manifest, name));
    workspace.members.iter().all(|member| {
        let [dev, test] = [&dev, &test].map(|it| it.for_member(member, false));
        dev.has_debug_assertions == test.has_debug_assertions
    })
}

fn invocation(step: &Step) -> Option<Invocation<'_>> {
    let subcommand = match step.checker {
        CheckerName::Check | CheckerName::Clippy => CHECK.subcommand,
        CheckerName::Build => BUILD.subcommand,
        CheckerName::Test => test_runner::SUBCOMMAND,
        _ => return None,
    };
    Some(subcommand.invocation(step))
}

/// Lists what a plan compiles of its selected members: a target's root file, and whether as a test.
fn compilations<'a>(plan: &'a Plan, workspace: &'a Workspace) -> BTreeSet<(&'a Path, bool)> {
    let mut all = BTreeSet::new();
    for invocation in plan.steps.iter().filter_map(invocation) {
        for member in selected_members(invocation.args, workspace) {
            for target in &member.targets {
                let requested = invocation.requested(member, target);
                let is_needed = match TargetKind::from_target(target) {
                    TargetKind::Lib => {
                        let kinds = requested_kinds(invocation, member);
                        (target.doctest && invocation.args.targets.is_empty())
                            || kinds.iter().any(|kind| *kind != TargetKind::Lib)
                    }
                    TargetKind::Bin if invocation.subcommand.name != "check" => {
                        let kinds = requested_kinds(invocation, member);
                        kinds.contains(&TargetKind::Test) || kinds.contains(&TargetKind::Bench)
                    }
                    _ => false,
                };
                let root = target.src_path.as_std_path();
                if is_needed || requested.has_plain_build() {
                    all.insert((root, false));
                }
                if requested.has_test_build() {
                    all.insert((root, true));
                }
            }
        }
    }
    all
}

fn requested_kinds(invocation: Invocation, member: &Package) -> Vec<TargetKind> {
    let targets = member.targets.iter().filter(|target| {
        let requested = invocation.requested(member, target);
        requested.has_plain_build() || requested.has_test_build()
    });
    targets.map(TargetKind::from_target).collect()
}
