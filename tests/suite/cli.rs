//! The report and the flags that shape it.

use serde_json::{Value, json};

use crate::support::report::{column, places, records};
use crate::support::*;

const THREE_LINTS: &str = "pub fn total(values: &Vec<u32>) -> u32 {\n    let unused = 1;\n    let mut sum = 0;\n    for i in 0..values.len() {\n        sum += values[i];\n    }\n    sum\n}\n\npub fn other() {}\n";

fn mixed() -> Project {
    let unused: String = (0..30).map(|n| format!("    let v{n} = 1;\n")).collect();
    Project::lib(&format!(
        "pub mod m;\npub fn w() {{\n{unused}}}\n{UNUSED_MUT}"
    ))
    .with(
        "src/m.rs",
        format!("{BROKEN}pub fn g() -> u32 {{\n    \"too\"\n}}\n"),
    )
}

#[test]
fn a_record_says_what_where_and_how_to_repair() {
    let project = Project::empty()
        .with("Cargo.toml", manifest("demo", ""))
        .with("src/lib.rs", include_str!("../../fixtures/demo/src/lib.rs"));
    let report = project.report(&[]);
    let record = &report["diagnostics"][0];
    assert_eq!(
        (&record["code"], &record["at"], &record["in"]),
        (&json!("E0061"), &json!("src/lib.rs:16:15"), &json!("shelf"))
    );
    assert_eq!(record["source"], "let tea = «Item::new»(\"tea\", 250);");
    assert_eq!(
        record["also"],
        json!({"src/lib.rs": ["17:15", "18:16", "19:16"]})
    );
    assert_has(
        &record["notes"],
        "pub fn «new»(name: &'static str, cents: u32, stock: u32)",
    );
    assert_eq!(record["fixes"].as_array().unwrap().len(), 1);
    assert_eq!(
        report["ran"],
        "cargo check --workspace --keep-going --lib --bins --tests --examples"
    );
    assert_has(&project.report(&["diag", "check"])["ran"], "--locked");
    assert_has(include_str!("../../README.md"), &project.text(&[]));
    let (_, shown) = code_blocks(include_str!("../../docs/report.md"))
        .find(|(language, _)| *language == "json")
        .unwrap();
    assert_eq!(
        project.report(&[]),
        serde_json::from_str::<Value>(shown).unwrap()
    );
}

#[test]
fn three_lints_take_fewer_bytes_than_clippy_does() {
    let project = Project::lib(THREE_LINTS);
    let ours = project.run(&["clippy"]).out;
    assert_eq!(
        column(&report::verified(&ours), "code"),
        [
            "clippy::ptr_arg",
            "unused_variables",
            "clippy::needless_range_loop"
        ]
    );
    assert!(
        ours.len() < project.exec("cargo clippy -q").err.len(),
        "{ours}"
    );
    assert_lacks(&ours, "for further information");
    let overview = project.run(&["workspace"]).out;
    assert!(overview.len() <= 202);
    assert_eq!(
        serde_json::from_str::<Value>(&overview).unwrap(),
        json!({"root": project.root, "packages": [{"name": "demo", "dir": ".", "targets": ["lib"]}]})
    );
}

#[test]
fn different_types_callees_and_borrows_stay_apart() {
    let project = Project::lib(
        "pub fn a() -> u32 { \"x\" }\npub fn b() -> u32 { true }\nfn one(_: u8) {}\nfn other(_: u8) {}\npub fn c() { one(); other(); one(); }
pub fn d(v: &mut Vec<u8>) {\nlet r = &v[0];\nv.clear();\ndrop(*r);\n}\npub fn e(v: &mut Vec<u8>) {\nlet r = &v[1];\nv.clear();\ndrop(*r);\n}\n",
    );
    let report = project.report(&["--only", "error"]);
    assert_eq!(
        column(&report, "code"),
        ["E0308", "E0308", "E0061", "E0061", "E0502", "E0502"]
    );
    let ids = column(&report, "id");
    assert_eq!(
        ids.iter().collect::<std::collections::HashSet<_>>().len(),
        ids.len()
    );
    project.write("src/lib.rs", format!("\n\n{}", project.read("src/lib.rs")));
    assert_eq!(column(&project.report(&["--only", "error"]), "id"), ids);
}

#[test]
fn each_kind_of_fix_shows_once_and_misleading_helps_go() {
    let project = Project::lib(
        "fn take(_: u8) {}\npub fn a(x: Option<u8>) { take(x); }\npub fn b(x: Option<u8>) -> Option<()> { take(x); take(x); None }\npub fn c() { ptr::null::<u8>(); }\n",
    );
    let report = project.report(&[]);
    let news: Vec<_> = report["diagnostics"][0]["fixes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|fix| &fix["edits"][0]["new"])
        .collect();
    assert_eq!(news, [".expect(\"REASON\")", "?"]);
    assert_has(&report["diagnostics"][1]["fixes"][0], "use std::ptr;");
    assert_lacks(&report, "cargo add");
    project.write("src/lib.rs", "pub use serde::Serialize;\n");
    assert_has(project.report(&[]), "cargo add serde");
}

#[test]
fn the_budget_cuts_records_and_never_totals() {
    let project = mixed();
    let report = project.report(&[]);
    assert_eq!(
        (
            records(&report).len(),
            &report["errors"],
            &report["warnings"]
        ),
        (20, &json!(2), &json!(31))
    );
    assert_has(&report["hint"], "--max-diagnostics");
    assert_eq!(
        column(&project.report(&["--max-diagnostics", "3"]), "code"),
        ["E0308", "unused_variables", "unused_mut"]
    );
    let counts = project.report(&["--max-diagnostics", "0"]);
    assert_eq!(
        counts["omitted"],
        json!({"errors": {"E0308": 2}, "warnings": {"unused_variables": 30, "unused_mut": 1}})
    );
    assert_eq!(records(&project.report(&["--no-limit"])).len(), 32);
    let small = project.run(&["--max-bytes", "1000", "--explain"]).out;
    assert!(small.trim_end().len() <= 1_000);
    assert_eq!(places(&report::verified(&small)["diagnostics"][0]).len(), 2);
    assert_has(project.refusal(&["--max-bytes", "999"]), "1000");
}

#[test]
fn filters_widen_when_repeated_and_narrow_each_other() {
    let mut project = mixed();
    assert_eq!(
        column(
            &project.report(&["--only", "308", "--only", "unused-mut"]),
            "code"
        ),
        ["E0308", "unused_mut"]
    );
    assert_eq!(
        column(&project.report(&["--file", "src/m.rs"]), "code"),
        ["E0308"]
    );
    let nothing = project.report(&["--file", "src/m.rs", "--only", "warning"]);
    assert_eq!(
        (&nothing["status"], records(&nothing).len()),
        (&json!("failed"), 0)
    );
    assert_has(&nothing["hint"], "filter");
    assert_has(project.refusal(&["--file", "src/gone.rs"]), "src/gone.rs");

    let id = column(&project.report(&[]), "id")[0].to_owned();
    let unfolded = project.report(&["--only", &id]);
    assert_eq!(
        (column(&unfolded, "id"), column(&unfolded, "in")),
        (vec![&*id, &*id], vec!["f", "g"])
    );
    project.cwd = project.path("src");
    let full = project.report(&["--full", "--file", "m.rs"]);
    assert_eq!(
        full["diagnostics"][0]["span"],
        json!({"file": "src/m.rs", "start": {"line": 2, "column": 5, "byte": 24}, "end": {"line": 2, "column": 11, "byte": 30}})
    );
    assert_eq!(full["root"], json!(project.root));
}

#[test]
fn since_keeps_errors_and_new_warnings() {
    let project = Project::lib(UNUSED_MUT);
    assert_has(project.refusal(&["--since", "HEAD"]), "git");
    let project = project.committed();
    assert_eq!(project.run(&["--since", "HEAD", "--deny-warnings"]).code, 0);
    assert_eq!(
        project
            .run(&["--deny-warnings", "--max-diagnostics", "0"])
            .code,
        1
    );
    project.write(
        "src/lib.rs",
        format!("pub mod new;\npub fn g(x: u8) {{}}\n{UNUSED_MUT}"),
    );
    project.write("src/new.rs", "fn dead() {}\n");
    assert_eq!(
        column(&project.report(&["--since", "HEAD"]), "at"),
        ["src/lib.rs:2:10", "src/new.rs:1:4"]
    );
    assert_eq!(project.run(&["--since", "HEAD", "--deny-warnings"]).code, 1);
    assert_has(project.refusal(&["--since", "nope"]), "`nope`");
    assert_has(
        project.refusal(&["--since=--output=x"]),
        "not a git revision",
    );
}

#[test]
fn settings_choose_the_checker_and_flags_and_the_caller_wins() {
    let settings = "[features]\nx = []\ny = []\n[package.metadata.diag]\nchecker = \"clippy\"\nargs = [\"-F\", \"x\", \"--\", \"-A\", \"clippy::ptr_arg\"]\n";
    let project = Project::lib(THREE_LINTS).with("Cargo.toml", manifest("demo", settings));
    let report = project.report(&[]);
    assert_eq!(
        column(&report, "code"),
        ["unused_variables", "clippy::needless_range_loop"]
    );
    assert_has(&report["ran"], "--features x -- -A clippy::ptr_arg");
    assert_eq!(
        project.report(&["check", "--lib", "-F", "y", "-p", "demo"])["ran"],
        "cargo check --keep-going --locked --lib -p demo --features y"
    );
    assert_has(&project.report(&["-F", "x y"])["ran"], "--features 'x y'");
    project.write(
        "Cargo.toml",
        manifest(
            "demo",
            "[package.metadata.diag]\nargs = [\"--target-dir\", \"x\"]\n",
        ),
    );
    assert_has(project.refusal(&[]), "--target-dir");
}

#[test]
fn package_flags_decide_on_the_lib_flag_and_on_what_counts_as_blocked() {
    let project = Project::pair(BROKEN, "")
        .with("b/src/main.rs", "fn main() {}\n")
        .with("a/tests/t.rs", "")
        .with("a/src/bin/tool.rs", "fn main() {}\n");
    assert_eq!(
        project.report(&[])["unchecked"],
        json!({"blocked": ["a (bin:tool, test:t)", "b"]})
    );
    assert!(project.report(&["-p", "a", "--lib"])["unchecked"].is_null());
    project.write("a/src/lib.rs", CLEAN);
    std::fs::remove_file(project.path("b/src/lib.rs")).unwrap();
    assert_eq!(project.report(&["--exclude", "a"])["status"], "ok");
    assert_eq!(project.report(&["-p", "b*"])["status"], "ok");
}

#[test]
fn bad_input_gets_an_error_that_names_the_cause() {
    let project = Project::empty()
        .with("app/Cargo.toml", manifest("app", ""))
        .with("app/src/lib.rs", CLEAN);
    assert_has(project.refusal(&[]), "app/Cargo.toml");
    assert_eq!(
        project.report(&["--manifest-path", "app/Cargo.toml"])["status"],
        "ok"
    );
    let project = Project::lib(CLEAN);
    for (args, named) in [
        (&["--message-format=short"][..], "--message-format"),
        (&["--no-run"], "--no-run"),
        (&["--features=--config"], "--features"),
        (&["clippy", "--", "--emit=asm"], "--emit=asm"),
        (&["check", "--", "-W", "unused"], "clippy"),
        (&["test", "--", "--format=json"], "--format"),
        (&["--max-diagnostics", "many"], "many"),
        (&["--dry-run"], "--fix"),
        (&["chekc"], "chekc"),
    ] {
        assert_has(project.refusal(args), named);
    }
    let without_cargo = project
        .with_env("PATH", "/nonexistent")
        .with_env("CARGO", "");
    assert_has(without_cargo.refusal(&[]), "cargo is not on the PATH");
}

#[test]
fn a_compiler_that_does_not_run_is_no_failure_of_the_code() {
    for (variable, program) in [
        ("RUSTC", "absent"),
        ("RUSTC_WRAPPER", "absent"),
        ("RUSTC", "false"),
    ] {
        let project = Project::lib(CLEAN).with_env(variable, program);
        for checker in ["check", "test"] {
            let refusal = project.refusal(&[checker]);
            assert_has(&refusal, "cannot run the compiler");
            assert_has(&refusal, program);
        }
    }
}

#[test]
fn an_outdated_lock_file_is_kept_unless_asked() {
    let lock = "version = 4\n\n[[package]]\nname = \"demo\"\nversion = \"0.0.1\"\n";
    let project = Project::lib(CLEAN).with("Cargo.lock", lock);
    assert_has(&project.report(&["--full"])["diagnostics"], "--no-locked");
    assert_eq!(project.read("Cargo.lock"), lock);
    assert_eq!(project.report(&["--no-locked"])["status"], "ok");
}

#[test]
fn explain_knows_codes_and_every_kind_of_lint() {
    let project = Project::lib(BROKEN);
    for (code, words) in [
        ("308", "Expected type did not match"),
        ("dead-code", "unused, unexported items"),
        ("clippy::ptr_arg", "&Vec"),
        ("len_zero", "is_empty"),
        ("rustdoc::bare_urls", "URLs"),
        ("clippy::pedantic", "clippy::missing_errors_doc"),
    ] {
        assert_has(project.run(&["explain", code]).out, words);
    }
    assert_has(
        project.refusal(&["explain", "clippy::ptr_args"]),
        "clippy::ptr_arg",
    );
    assert_has(project.refusal(&["explain", "E9999"]), "E9999");
    assert_has(
        &project.report(&["--explain"])["explain"]["E0308"],
        "Expected type",
    );
}

#[test]
fn build_finds_what_only_code_generation_and_linking_find() {
    let project = Project::lib(
        "fn g<const N: usize>() { const { assert!(N > 0) } }\npub fn f() {\n    g::<0>()\n}\n",
    );
    assert_eq!(project.report(&[])["status"], "ok");
    let report = project.report(&["build"]);
    assert_eq!(column(&report, "code"), ["E0080"]);
    assert_has(&report["diagnostics"][0]["notes"], "src/lib.rs:3:5");

    project.write("src/lib.rs", "");
    project.write(
        "src/main.rs",
        "extern \"C\" { fn not_there(); }\nfn main() {\n    unsafe { not_there() }\n}\n",
    );
    let report = project.report(&["build"]);
    assert_eq!(
        (column(&report, "message"), column(&report, "at")),
        (
            vec!["linking failed: undefined symbol `not_there`"],
            vec!["src/main.rs:3"]
        )
    );
    project.write(
        "src/main.rs",
        "#[link(name = \"absent\")]\nextern \"C\" {}\nfn main() {}\n",
    );
    let report = project.report(&["build"]);
    assert_eq!(
        column(&report, "message"),
        ["linking failed: missing library `absent`"]
    );
    assert!(report.to_string().len() < 500);
}
