//! The baseline of `test` and `build` is a check, and still tells new from known.

use serde_json::{Value, json};

use crate::support::report::column;
use crate::support::*;

/// Each of its two builds has a warning that the other lacks.
const TWO_WAYS: &str =
    "fn only_tested() {}\n#[test] fn t() { only_tested(); let mut n = 1; assert_eq!(n, 1); }\n";

fn against_head(project: &Project, command: &str) -> Value {
    let mut args: Vec<&str> = command.split(' ').collect();
    args.extend(["--baseline", "HEAD", "--full"]);
    project.report(&args)
}

/// Commits the project, and makes a change that causes no warning.
fn edited(project: Project, file: &str) -> Project {
    let project = project.committed();
    project.write(file, project.read(file) + "\nconst _: () = ();\n");
    project
}

#[track_caller]
fn assert_all_known(project: &Project, command: &str) {
    let report = against_head(project, command);
    assert_ne!(report["warnings"], 0, "{command}: {report}");
    let expected = json!({"rev": "HEAD", "known": report["warnings"], "resolved": 0});
    assert_eq!(report["baseline"], expected, "{command}: {report}");
}

fn linked_in_mirror(project: &Project) -> usize {
    let log = std::fs::read_to_string(project.outside("rustc-calls")).unwrap();
    log.lines()
        .filter(|call| call.contains("/mirror-") && call.contains(",link "))
        .count()
}

fn logging_rustc(project: Project) -> Project {
    let wrapper = project.script(
        "../log",
        "echo \"$PWD $*\" >> \"$SCRATCH/rustc-calls\"\nexec \"$@\"",
    );
    project.with_env("RUSTC_WRAPPER", wrapper)
}

#[test]
fn every_choice_of_targets_knows_its_warnings_and_links_nothing() {
    let program = format!("{TWO_WAYS}fn main() {{}}\n");
    // Only `a` has the doctests and the integration test that need a library's and a binary's plain build.
    let project = Project::pair(TWO_WAYS, TWO_WAYS)
        .with("b/Cargo.toml", manifest("b", "[lib]\ndoctest = false\n"))
        .with("a/src/main.rs", &program)
        .with("a/examples/e.rs", &program)
        .with("a/tests/i.rs", TWO_WAYS)
        .with("c/Cargo.toml", manifest("c", ""))
        .with("c/src/main.rs", &program);
    project.replace("Cargo.toml", "\"b\"", "\"b\", \"c\"");
    let project = logging_rustc(edited(project, "a/src/lib.rs"));
    for command in [
        "test",
        "build",
        "test --lib",
        "test --bins",
        "test --tests",
        "test --test i",
        "test --lib --test i",
        "test --examples",
        "test --all-targets",
        "test --doc",
        "test -p b",
        "test -p b --tests",
        "test --release",
        "build --lib --profile test",
    ] {
        assert_all_known(&project, command);
        assert_eq!(linked_in_mirror(&project), 0, "{command}");
    }

    project.write("a/tests/i.rs", "use std::fmt;\n");
    let report = against_head(&project, "test");
    assert_eq!(column(&report, "code"), ["unused_imports"]);
    assert_eq!(report["baseline"]["resolved"], 1);
}

#[test]
fn the_revision_is_built_where_no_check_sees_the_same() {
    let overflows = "#![warn(arithmetic_overflow)]\npub fn f() -> u8 { 255 + 1 }\n";
    let no_assertions = "#[cfg(not(debug_assertions))] fn unused() {}\n";
    for (source, profile, command) in [
        (overflows, "", "build"),
        (
            no_assertions,
            "[profile.test]\ndebug-assertions = false\n",
            "test",
        ),
        (TWO_WAYS, "", "test --lib --release"),
    ] {
        let project = Project::lib(source).with("Cargo.toml", manifest("demo", profile));
        let project = logging_rustc(edited(project, "src/lib.rs"));
        assert_all_known(&project, command);
        assert_ne!(linked_in_mirror(&project), 0, "{command}");
    }
}

#[test]
fn a_run_of_fewer_test_targets_resolves_nothing_and_is_not_taken_for_the_baseline() {
    let project = Project::lib("")
        .with("tests/a.rs", "#[test] fn alpha() {}\n")
        .with("tests/b.rs", "fn never_called() {}\n#[test] fn beta() {}\n")
        .committed();
    project.report(&["test", "--lib"]);
    project.report(&["test", "--test", "a", "--test", "b"]);
    for command in ["test alpha", "test --affected"] {
        let narrow = against_head(&project, command);
        assert_has(&narrow["unchecked"]["tests"], "test:b");
        assert_eq!(narrow["baseline"]["resolved"], 0, "{command}: {narrow}");
    }
    project.write(
        "tests/b.rs",
        project.read("tests/b.rs") + "#[test] fn alpha_too() {}\n",
    );
    assert_all_known(&project, "test alpha");
    assert_all_known(&project, "test --affected");
}
