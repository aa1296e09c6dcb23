//! `--fix` can be run without looking.

use serde_json::{Value, json};

use crate::support::*;

const NEEDED_BY_A_TEST: &str =
    "use std::fmt::Write;\npub fn f() {}\n#[test]\nfn t() { String::new().write_str(\"x\").unwrap(); }\n";

#[track_caller]
fn assert_left_alone(source: &str, args: &[&str]) -> Value {
    let project = Project::lib(source).with("Cargo.toml", manifest("demo", "[features]\na = []\n"));
    let report = project.report(&[args, &["--fix"]].concat());
    assert_eq!((project.read("src/lib.rs").as_str(), &report["fixed"]["applied"]), (source, &json!(0)), "{report}");
    report
}

#[test]
fn what_code_behind_a_cfg_needs_stays() {
    for source in [
        "use std::fmt::Write;\npub fn f(_s: &mut String) {\n    #[cfg(feature = \"a\")]\n    write!(_s, \"x\").unwrap();\n}\n",
        "use std::collections::{HashMap, HashSet};\n#[cfg(windows)]\npub fn f(_: HashMap<u8, u8>) {}\npub fn g(_: HashSet<u8>) {}\n",
        "pub fn f() -> u8 {\n    let mut n = 1;\n    #[cfg(feature = \"a\")]\n    {\n        n += 1;\n    }\n    n\n}\n",
        "pub fn f(n: u8) {\n    #[cfg(feature = \"a\")]\n    println!(\"{n}\");\n}\n",
    ] {
        assert_has(&assert_left_alone(source, &[])["fixed"]["skipped"], "behind the `cfg` at src/lib.rs:");
    }
    let project = Project::lib("use std::mem::swap;\n#[cfg(windows)]\nmod win;\n");
    let project = project.with("src/win.rs", "use super::*;\nfn f() { swap(&mut 1, &mut 2) }\n");
    assert_has(&project.report(&["--fix"])["fixed"]["skipped"], "src/win.rs:1");
}

#[test]
fn a_cfg_that_has_no_use_for_it_stops_no_fix() {
    let gated = "#[cfg(windows)]\npub fn w(n: String) { n.len(); }\n";
    let project = Project::lib(&format!("use std::collections::HashMap;\nuse std::io::Read;\n{gated}{UNUSED_MUT}"));
    assert_eq!(project.report(&["--fix"])["warnings"], 0);
}

#[test]
fn no_comment_is_deleted() {
    let import = "use std::{\n    // why Debug is needed\n    fmt::Debug,\n    io,\n};\npub fn f(_: &dyn Debug) {}\n";
    let arms = "pub fn g(o: Option<u8>) -> bool {\n    match o {\n        Some(_) => true, // zero too\n        None => false,\n    }\n}\n";
    assert_has(&assert_left_alone(import, &[])["fixed"]["skipped"], "delete the comment `// why Debug is needed`");
    assert_left_alone(arms, &["clippy"]);
}

#[test]
fn a_denied_lints_fix_is_verified_like_a_warnings() {
    assert_left_alone(NEEDED_BY_A_TEST, &["clippy", "--config", "build.rustflags=['-Dwarnings']"]);
    assert_left_alone("#![deny(warnings)]\npub fn f() -> u8 { let mut x = 1; #[cfg(test)] { x += 1; } x }\n", &[]);
}

#[test]
fn an_errors_fix_that_changes_the_meaning_is_not_auto() {
    for source in [
        "pub fn f(n: u64) -> u8 { n }\n",
        "pub fn f(s: String) { drop(s); drop(s); }\n",
        "pub async fn f() -> u8 { 1u8.await }\n",
    ] {
        let report = assert_left_alone(source, &[]);
        let fixes = report["diagnostics"][0]["fixes"].as_array().unwrap();
        assert!(fixes.iter().all(|fix| fix["auto"].is_null()), "{report}");
    }
}

#[test]
fn neither_is_one_on_a_record_with_a_known_cause() {
    let project = Project::lib("pub fn n() -> u64 { 1 }\npub fn f() -> u64 { n() }\n").committed();
    project.replace("src/lib.rs", "n() -> u64", "n() -> u32");
    assert_eq!(project.report(&["--fix"])["fixed"]["applied"], 0);
}

#[test]
fn an_auto_fix_must_do_more_than_trade_errors() {
    let unparsed = assert_left_alone("pub fn f(a: ???, b: ???) {}\n", &[]);
    assert_has(&unparsed["fixed"]["skipped"], "rolled back");
    let traded = assert_left_alone("pub fn f(v: Vec<u8>) {\n    g(v);\n}\nfn g(_: &mut Vec<u8>) {}\n", &[]);
    assert_has(&traded["fixed"]["skipped"], "another error takes its place");
}

/// Starts a fix that breaks a test, and waits until its check is under way.
fn breaking_fix() -> (Project, std::process::Child) {
    let project = Project::lib(NEEDED_BY_A_TEST).with_gate();
    project.open_gate();
    project.report(&[]);
    project.shut_gate();
    let fix = project.command(&["--fix"]).spawn().unwrap();
    project.wait_at_gate();
    (project, fix)
}

#[test]
fn an_undo_that_fails_is_told_with_the_way_to_the_original() {
    let (project, fix) = breaking_fix();
    project.write("src/lib.rs", project.read("src/lib.rs") + "// mine\n");
    project.open_gate();
    let report = report::verified(&String::from_utf8(fix.wait_with_output().unwrap().stdout).unwrap());
    let reason = report["fixed"]["skipped"][0]["reason"].as_str().unwrap();
    assert!(reason.starts_with("not undone") && project.read("src/lib.rs").ends_with("// mine\n"), "{reason}");
    assert_eq!(project.read(reason.rsplit(' ').next().unwrap()), NEEDED_BY_A_TEST);
}

#[test]
fn a_killed_fix_is_told_by_a_check_and_undone_by_the_next_fix() {
    let (project, mut fix) = breaking_fix();
    fix.kill().unwrap();
    fix.wait().unwrap();
    project.open_gate();
    assert_has(&project.report(&[])["hint"], "an interrupted fix left an unverified edit in src/lib.rs");
    assert_has(&project.report(&["--fix"])["hint"], "first undone in src/lib.rs");
    assert_eq!((project.read("src/lib.rs"), project.sh("ls -A src").out), (NEEDED_BY_A_TEST.into(), "lib.rs\n".into()));
    assert!(project.report(&[])["hint"].is_null());
}

#[test]
fn an_id_does_not_pass_to_a_problem_that_its_fix_uncovers() {
    let project = Project::pair("pub fn f() -> String { \"a\" }\n", "pub fn g() -> String { \"b\" }\n");
    let id = project.report(&[])["diagnostics"][0]["fixes"][0]["id"].take();
    let apply = ["--apply", id.as_str().unwrap()];
    assert_eq!(project.report(&apply)["fixed"]["files"], json!(["a/src/lib.rs"]));
    assert_has(project.refusal(&apply), "nothing was written");
}
