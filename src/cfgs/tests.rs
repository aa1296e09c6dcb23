//! Which steps the solver and the search choose. No condition here makes them ask rustc.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use futures::executor::block_on;
use insta::assert_snapshot;
use serde_json::json;

use super::solver::{Ban, Solver, StepVariant};
use super::sources::Inclusion;
use super::steps::{CoveringSteps, feature_steps};
use super::touched::GatedCode;
use super::{CfgPlanner, ExtraSteps};
use crate::checkers::{Configuration, PackageConfiguration, Plan, Role, Step, StepOutput};
use crate::options::{CargoArgs, Cfgs, CheckerName};
use crate::syntax::cfg::Predicate;
use crate::workspace::{Package, Profile, Workspace, WorkspaceState, manifest_dir};

/// A workspace of one library, whose plain check has passed.
struct Fixture {
    plain: Step,
    configuration: Configuration,
    planner: CfgPlanner,
}

impl Fixture {
    /// Each word of `features` is a feature, with what it turns on after a `=`.
    fn new(features: &str) -> Fixture {
        let package = library(features);
        let mut plain = Step {
            checker: CheckerName::Check,
            dir: "demo".into(),
            args: CargoArgs::default(),
            role: Role::default(),
        };
        plain.args.workspace = true;
        plain.args.applied_defaults.targets = true;
        let units = vec![
            ["debug_assertions"].into(),
            ["debug_assertions", "test"].into(),
        ];
        let compiled = PackageConfiguration {
            feature_sets: [StepVariant::default().enabled_features(&plain.args, &package)].into(),
            units: [(package.targets[0].src_path.clone().into(), units)].into(),
            is_selected: true,
            ..PackageConfiguration::default()
        };
        let configuration = Configuration {
            profile: Profile {
                has_debug_assertions: true,
                ..Profile::default()
            },
            plain_cfgs: ["debug_assertions"].into(),
            packages: [(manifest_dir(&package).to_owned(), compiled)].into(),
            ..Configuration::default()
        };
        let mut workspace = Workspace::without_members("demo".into());
        workspace.members.push(package);
        let state = WorkspaceState {
            workspace: workspace.into(),
            ..WorkspaceState::without_members("demo".into())
        };
        let plan = Plan {
            steps: vec![plain.clone()],
            ..Plan::default()
        };
        Fixture {
            planner: CfgPlanner::without_change(&state, &plan),
            plain,
            configuration,
        }
    }

    /// `bans` are the conditions of the package's `compile_error!`s.
    fn solver(&self, bans: &[&str]) -> Solver<'_> {
        let member = &self.planner.state.workspace.members[0];
        let ban = |condition: &&str| Ban::new(inclusion(condition), format!("no {condition}"));
        let mut solver =
            Solver::new(member, &self.plain, &self.configuration, &self.planner).unwrap();
        solver.bans = bans.iter().map(ban).collect();
        solver
    }

    /// The first step that `--cfgs touched` adds for code under these conditions.
    fn first_step(&self, conditions: &[impl AsRef<str>], bans: &[&str]) -> Option<Step> {
        self.steps(conditions, bans, 1).pop()
    }

    /// The first `count` steps, if none of them compiles the code.
    fn steps(&self, conditions: &[impl AsRef<str>], bans: &[&str], count: usize) -> Vec<Step> {
        let code = |condition: &str| GatedCode {
            package: "demo".into(),
            file: "src/lib.rs".into(),
            inclusions: vec![inclusion(condition)],
            lines: BTreeMap::new(),
        };
        let gated: Vec<GatedCode> = conditions.iter().map(|it| code(it.as_ref())).collect();
        let uncovered = gated.iter().enumerate().collect();
        let solver = self.solver(bans);
        let mut covering = CoveringSteps::default();
        let next = || block_on(covering.next_step(&uncovered, &solver));
        std::iter::from_fn(next).take(count).collect()
    }
}

pub fn library(features: &str) -> Package {
    let mut table = BTreeMap::new();
    for feature in features.split_whitespace() {
        let (name, implied) = feature.split_once('=').unwrap_or((feature, ""));
        table.insert(name, implied.split_terminator(',').collect::<Vec<_>>());
    }
    let target = json!({
        "name": "demo", "kind": ["lib"], "crate_types": ["lib"], "src_path": "demo/src/lib.rs",
    });
    let package = json!({
        "name": "demo", "version": "0.1.0", "id": "demo", "manifest_path": "demo/Cargo.toml",
        "dependencies": [], "targets": [target], "features": table,
    });
    serde_json::from_value(package).unwrap()
}

/// In `condition`, `+a` is short for `feature = "a"`.
fn inclusion(condition: &str) -> Inclusion {
    let mut text = String::new();
    for part in condition.split_inclusive(['(', ')', ',']) {
        let name = part.trim_end_matches(['(', ')', ',']);
        match name.trim().strip_prefix('+') {
            Some(feature) => text += &format!("feature = \"{feature}\"{}", &part[name.len()..]),
            None => text += part,
        }
    }
    Inclusion::new(0, Predicate::from_text(&format!("cfg({text})")).unwrap())
}

fn flags(step: &Step) -> String {
    let mut flags = step.role.extra_flags.clone();
    if step.args.targets.tests {
        flags += " --tests";
    }
    if let Some(reason) = &step.role.skip_reason {
        flags += &format!(" (skipped: {reason})");
    }
    flags
}

fn lines(steps: &[Step]) -> String {
    steps.iter().map(|step| flags(step) + "\n").collect()
}

#[test]
fn a_condition_gets_the_fewest_features_and_the_least_other_change() {
    let fixture = Fixture::new("default=std std a b c=a");
    for (condition, expected) in [
        ("+a", Some("--features a")),
        ("all(+a, +std)", Some("--features a")),
        ("any(all(+a, +b), +c)", Some("--features c")),
        ("not(+std)", Some("--no-default-features")),
        (
            "all(+b, not(+std))",
            Some("--no-default-features --features b"),
        ),
        ("all(test, +a)", Some("--features a --tests")),
        ("not(debug_assertions)", Some("--release")),
        ("all(+c, not(+a))", None),
        ("+unknown", None),
    ] {
        let step = fixture.first_step(&[condition], &[]);
        assert_eq!(step.as_ref().map(flags).as_deref(), expected, "{condition}");
    }
}

#[test]
fn one_step_takes_in_every_condition_that_fits_the_earlier_ones() {
    let fixture = Fixture::new("default=std std a b c=b d");
    for (conditions, expected) in [
        (
            &["+a", "+b", "all(test, +d)"][..],
            "--features a,b,d --tests",
        ),
        (&["all(+a, not(+b))", "+b", "+d"], "--features a,d"),
        (&["all(+a, not(+b))", "+c", "+d"], "--features a,d"),
        (&["all(+a, not(+b))", "any(+b, +d)"], "--features a,d"),
        (&["+c", "+b"], "--features c"),
        (&["+a", "not(+std)", "+d"], "--features a,d"),
        (&["all(+a, not(+b))", "all(test, +b)"], "--features a"),
    ] {
        let step = fixture.first_step(conditions, &[]).unwrap();
        assert_eq!(flags(&step), expected, "{conditions:?}");
    }
}

#[test]
fn what_the_package_refuses_is_avoided() {
    let fixture = Fixture::new("default=a a b c d");
    for (conditions, ban, expected) in [
        (
            &["+b"][..],
            "all(+a, +b)",
            Some("--no-default-features --features b"),
        ),
        (&["+b", "+c", "+d"], "all(+b, +c)", Some("--features b,d")),
        (&["+b"], "all(+b, not(+c))", Some("--features b,c")),
        (&["+b"], "+b", None),
    ] {
        let step = fixture.first_step(conditions, &[ban]);
        assert_eq!(step.as_ref().map(flags).as_deref(), expected, "{ban}");
    }
}

#[test]
fn after_a_failure_each_condition_is_tried_alone() {
    let steps = Fixture::new("default=std std a b").steps(&["+a", "+b"], &[], 10);
    assert_snapshot!(lines(&steps), @"
    --features a,b
    --features a
    --no-default-features --features a
    --features b
    --no-default-features --features b
    ");
}

#[test]
fn each_feature_is_checked_once_with_what_the_package_demands() {
    let fixture = Fixture::new("default=a a b c");
    let solver = fixture.solver(&["not(any(+a, +b))", "all(+a, +b)"]);
    let steps = block_on(feature_steps(Cfgs::Each, &solver));
    assert_snapshot!(lines(&steps), @"
    --no-default-features --features a
    --no-default-features --features b
    --no-default-features --features a,c
    --all-features (skipped: the package refuses it: no all(+a, +b))
    ");
}

#[test]
fn the_search_ends_at_its_limit_and_says_what_it_cuts() {
    let features: String = (10..80).map(|number| format!("f{number} ")).collect();
    let mut fixture = Fixture::new(&features);
    fixture.plain.args.cfgs = Some(Cfgs::Each);
    let configuration = fixture.configuration.clone();
    let output = StepOutput {
        configuration: Some(LazyLock::new(Box::new(|| configuration))),
        ..StepOutput::default()
    };
    let mut search = ExtraSteps::default();
    let next = || block_on(search.next_step(&[(&fixture.plain, &output)], &fixture.planner));
    let steps: Vec<Step> = std::iter::from_fn(next).collect();
    assert_snapshot!(lines(&steps[62..]), @"
    --no-default-features --features f72
    --no-default-features --features f73
    --no-default-features --features f74 (skipped: the limit of 64 further runs cuts this and 6 more steps; choose packages with `-p`)
    ");
}

/// Evaluating all earlier conditions for each new one would take hours.
#[test]
fn thousands_of_conditions_are_joined_in_one_pass() {
    const COUNT: usize = 4_000;
    let features: String = (0..=COUNT).map(|number| format!("f{number} ")).collect();
    let condition = |number| format!("all(+f{number}, not(+f{}))", number + 1);
    let conditions: Vec<String> = (0..COUNT).map(condition).collect();
    let step = Fixture::new(&features).first_step(&conditions, &[]);
    assert_eq!(step.unwrap().args.features[0].split(',').count(), COUNT / 2);
}

#[test]
fn a_default_that_turns_nothing_on_gets_no_step_of_its_own() {
    let fixture = Fixture::new("default a b");
    let steps = block_on(feature_steps(Cfgs::Each, &fixture.solver(&[])));
    assert_snapshot!(lines(&steps), @"
    --no-default-features --features a
    --no-default-features --features b
    --all-features
    ");
}
