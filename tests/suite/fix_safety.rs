//! `--fix` can be run without looking.

use serde_json::{Value, json};

use crate::support::report::records;
use crate::support::*;

#[track_caller]
fn assert_left_alone(source: &str, args: &[&str]) -> Value {
    let project = Project::lib(source).with("Cargo.toml", manifest("demo", "[features]\na = []\n"));
    let report = project.report(&[args, &["--fix"]].concat());
    assert_eq!(
        (
            project.read("src/lib.rs").as_str(),
            &report["fixed"]["applied"]
        ),
        (source, &json!(0)),
        "{report}"
    );
    report
}

/// No fix is shown as `auto`, and neither `--fix` nor `--apply` writes one. Returns the reasons.
#[track_caller]
fn assert_withheld(project: &Project, args: &[&str]) -> String {
    let sources = || {
        project
            .sh("find . -name target -prune -o -name '*.rs' -print | sort | xargs cat")
            .out
    };
    let before = sources();
    let report = project.report(args);
    let fixes: Vec<&Value> = records(&report)
        .iter()
        .filter_map(|record| record["fixes"].as_array())
        .flatten()
        .collect();
    assert!(
        !fixes.is_empty() && fixes.iter().all(|fix| fix["auto"].is_null()),
        "{before}\n{report}"
    );
    assert_has(&report["diagnostics"], "is withheld: ");
    project.report(&[args, &["--fix"]].concat());
    let chosen = project.report(&[args, &["--apply", fixes[0]["id"].as_str().unwrap()]].concat());
    assert_eq!(sources(), before, "{chosen}");
    chosen["fixed"]["skipped"].to_string()
}

fn with_feature(source: &str) -> Project {
    Project::lib(source).with_features("a = []")
}

#[test]
fn what_code_behind_a_cfg_needs_stays() {
    for source in [
        r#"use std::fmt::Write;
           pub fn f(_s: &mut String) { #[cfg(feature = "a")] write!(_s, "x").unwrap(); }"#,
        r"use std::collections::{HashMap, HashSet};
           #[cfg(windows)] pub fn f(_: HashMap<u8, u8>) {}
           pub fn g(_: HashSet<u8>) {}",
        r#"pub fn f() -> u8 { let mut n = 1; #[cfg(feature = "a")] { n += 1; } n }"#,
        r#"pub fn f() { let n = 1; #[cfg(feature = "a")] println!("{n}"); }"#,
        r#"use std::hash::Hash as Keyed;
           #[cfg_attr(feature = "a", derive(Keyed))] pub struct S;"#,
        r#"macro_rules! with_a { ($($i:item)*) => { $( #[cfg(feature = "a")] $i )* } }
           use std::mem::swap;
           with_a! { pub fn f() { swap(&mut 1, &mut 2) } }"#,
        r#"#[allow(unused_macros)] macro_rules! map { () => { HashMap::<u8, u8>::new() } }
           use std::collections::HashMap;
           #[cfg(feature = "a")] pub fn f() { map!(); }"#,
    ] {
        assert_has(
            assert_withheld(&with_feature(source), &[]),
            " at src/lib.rs:",
        );
    }
}

#[test]
fn what_a_gated_module_needs_stays() {
    let user = "use super::*;\npub fn f() { swap(&mut 1, &mut 2) }\n";
    for (declaration, file, head) in [
        ("#[cfg(windows)] pub mod win;", "src/win.rs", ""),
        ("pub mod win;", "src/win.rs", "#![cfg(feature = \"a\")]\n"),
        (
            "#[cfg(windows)] #[path = \"../os/win.rs\"] pub mod win;",
            "os/win.rs",
            "",
        ),
        (
            "#[cfg(windows)] pub mod os { use super::*; pub mod win; }",
            "src/os/win.rs",
            "",
        ),
    ] {
        let project = with_feature(&format!("use std::mem::swap;\n{declaration}\n"))
            .with(file, [head, user].concat());
        assert_has(assert_withheld(&project, &[]), &format!("{file}:1"));
    }
    let sibling =
        with_feature("mod util;\n#[cfg(windows)]\npub fn f() { util::swap(&mut 1, &mut 2) }\n");
    assert_has(
        assert_withheld(
            &sibling.with("src/util.rs", "pub(crate) use std::mem::swap;\n"),
            &[],
        ),
        "src/lib.rs:2",
    );
}

#[test]
fn what_a_macro_drops_under_this_cfg_stays() {
    let source = r#"
        #[cfg(feature = "a")] macro_rules! trace { ($($t:tt)*) => { println!($($t)*) } }
        #[cfg(not(feature = "a"))] macro_rules! trace { ($($t:tt)*) => {} }
        macro_rules! note { ($e:expr) => { trace!("{}", $e) } }
        pub fn f() { let n = 1; note!(n); }"#;
    assert_has(
        assert_withheld(&with_feature(source), &[]),
        "the macro at src/lib.rs:5",
    );
}

#[test]
fn what_tests_need_stays_whether_or_not_they_were_compiled() {
    let import = "use std::fmt::Write;\n";
    let test = "#[test]\nfn t() { String::new().write_str(\"x\").unwrap(); }\n";
    for args in [
        &[][..],
        &["--lib"],
        &["--config", "build.rustflags=['-Dwarnings']"],
    ] {
        assert_has(
            assert_withheld(&Project::lib(&[import, test].concat()), args),
            "src/lib.rs:2",
        );
    }
    let example = Project::lib("").with("examples/e.rs", [import, "fn main() {}\n", test].concat());
    assert_has(assert_withheld(&example, &[]), "examples/e.rs:3");

    let script = r#"fn main() { std::fs::write(std::env::var("OUT_DIR").unwrap() + "/t.rs", include_str!("t.txt")).unwrap() }"#;
    let generated = Project::lib(&format!(
        "{import}include!(concat!(env!(\"OUT_DIR\"), \"/t.rs\"));\n"
    ));
    assert_has(
        assert_withheld(&generated.with("build.rs", script).with("t.txt", test), &[]),
        "another build",
    );
}

#[test]
fn a_module_of_two_targets_keeps_what_either_needs() {
    let project = Project::lib("")
        .with("tests/common/mod.rs", "pub use std::mem::swap;\n")
        .with("tests/one.rs", "mod common;\n")
        .with(
            "tests/two.rs",
            "mod common;\n#[test]\nfn t() { common::swap(&mut 1, &mut 2) }\n",
        );
    assert_has(assert_withheld(&project, &[]), "the target `two`");
}

#[test]
fn clippys_fixes_are_held_to_the_same_rule() {
    for (lint, source, reason) in [
        (
            "enum_glob_use",
            r#"use std::cmp::Ordering::*;
               pub fn f() -> std::cmp::Ordering { Less }
               #[cfg(feature = "a")] pub fn g() -> std::cmp::Ordering { Greater }"#,
            "conditional code at src/lib.rs:3",
        ),
        (
            "elidable_lifetime_names",
            r#"pub struct S<'a>(pub &'a u8);
               impl<'a> S<'a> { #[cfg(feature = "a")] pub fn get(&self) -> &'a u8 { self.0 } }"#,
            "conditional code at src/lib.rs:2",
        ),
        (
            "must_use_candidate",
            "#![doc(test(attr(deny(warnings))))]\n/// ```\n/// demo::f();\n/// ```\npub fn f() -> u8 { 1 }\n",
            "denies unused results",
        ),
        (
            "ptr_arg",
            "/// ```\n/// let _: fn(&Vec<u8>) -> usize = demo::f;\n/// ```\npub fn f(v: &Vec<u8>) -> usize { v.len() }\n",
            "the doctest at src/lib.rs:2",
        ),
    ] {
        let lint = format!("clippy::{lint}");
        let config = format!("build.rustflags=['-W{lint}']");
        assert_has(
            assert_withheld(
                &with_feature(source),
                &["clippy", "--config", &config, "--only", &lint],
            ),
            reason,
        );
    }
}

#[test]
fn an_import_on_the_last_line_is_removed() {
    for source in [
        "use std::mem::swap;\n",
        "use std::mem::swap;\r\n",
        "use std::mem::swap;",
    ] {
        let project = Project::lib(source);
        assert_eq!(
            (
                &project.report(&["--fix"])["warnings"],
                project.read("src/lib.rs")
            ),
            (&json!(0), String::new())
        );
    }
}

#[test]
fn tests_that_agree_stop_no_fix() {
    let source = "use std::io::prelude::*;\npub fn f() {}\n#[cfg(test)]\nmod tests { #[test] fn t() { super::f() } }\n";
    assert_eq!(Project::lib(source).report(&["--fix"])["warnings"], 0);
}

#[test]
fn a_record_has_one_auto_fix_and_its_withheld_places_have_another_id() {
    let source = r"
        pub fn f() -> u8 { let mut n = 1; #[cfg(windows)] { n += 1; } n }
        pub fn g() -> u8 { let mut n = 1; n }
        pub fn h() -> u8 { let mut n = 2; n }";
    let project = Project::lib(source);
    let fixes = project.report(&[])["diagnostics"][0]["fixes"].take();
    assert_eq!(
        (&fixes[0]["auto"], &fixes[1]["auto"], &fixes[2]),
        (&Value::Null, &json!(true), &Value::Null)
    );
    let fixed = project.report(&["--apply", fixes[1]["id"].as_str().unwrap()])["fixed"].take();
    assert_eq!(
        (&fixed["applied"], &fixed["skipped"]),
        (&json!(2), &Value::Null)
    );
}

#[test]
fn no_two_fixes_share_an_id_and_an_ambiguous_one_is_refused() {
    let source: String = (0..2_500)
        .map(|n| format!("pub fn f{n}() {{ let v{n} = 1; }}\n"))
        .collect();
    let project = Project::lib(&source);
    let report = project.report(&["--lib", "--no-limit"]);
    let ids: Vec<&str> = records(&report)
        .iter()
        .map(|record| record["fixes"][0]["id"].as_str().unwrap())
        .collect();
    assert_eq!(
        ids.iter().collect::<std::collections::HashSet<_>>().len(),
        2_500
    );

    let long = ids
        .iter()
        .position(|id| id.len() > 5)
        .expect("no short ids collide among so many");
    assert_has(
        project.refusal(&["--lib", "--apply", &ids[long][..5]]),
        "names several things",
    );
    project.report(&["--lib", "--apply", ids[long]]);
    assert_eq!(
        project.read("src/lib.rs"),
        source.replace(&format!("let v{long} "), &format!("let _v{long} "))
    );
}

#[test]
fn a_cfg_that_has_no_use_for_it_stops_no_fix() {
    let gated = "#[cfg(windows)]\npub fn w(n: String) { n.len(); }\n";
    let project = Project::lib(&format!(
        "use std::collections::HashMap;\nuse std::io::Read;\n{gated}{UNUSED_MUT}"
    ));
    assert_eq!(project.report(&["--fix"])["warnings"], 0);
}

#[test]
fn no_comment_is_deleted() {
    let import = "use std::{\n    // why Debug is needed\n    fmt::Debug,\n    io,\n};\npub fn f(_: &dyn Debug) {}\n";
    let arms = "pub fn g(o: Option<u8>) -> bool {\n    match o {\n        Some(_) => true, // zero too\n        None => false,\n    }\n}\n";
    assert_has(
        &assert_left_alone(import, &[])["fixed"]["skipped"],
        "delete the comment `// why Debug is needed`",
    );
    assert_left_alone(arms, &["clippy"]);
}

#[test]
fn a_denied_lints_fix_is_verified_like_a_warnings() {
    let report = assert_left_alone(
        BROKEN_BY_ITS_FIX,
        &["--config", "build.rustflags=['-Dwarnings']"],
    );
    assert_has(&report["fixed"]["skipped"], "rolled back");
    assert_left_alone(
        "#![deny(warnings)]\npub fn f() -> u8 { let mut x = 1; #[cfg(test)] { x += 1; } x }\n",
        &[],
    );
}

#[test]
fn a_fix_that_brings_on_a_denied_lint_fails_no_build_that_passed() {
    let source = r"
        #![deny(unused_imports)]
        use std::mem::replace;
        pub fn g(s: &mut String) -> String { replace(s, String::new()) }";
    let report = assert_left_alone(
        source,
        &["clippy", "--only", "clippy::mem_replace_with_default"],
    );
    assert_has(
        &report["fixed"]["skipped"],
        "rolled back, because it causes an error in src/lib.rs: unused import",
    );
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
    let traded = assert_left_alone(
        "pub fn f(v: Vec<u8>) {\n    g(v);\n}\nfn g(_: &mut Vec<u8>) {}\n",
        &[],
    );
    assert_has(&traded["fixed"]["skipped"], "another error takes its place");
}

/// Starts a fix that breaks a test, and waits until its check is under way.
fn breaking_fix() -> (Project, std::process::Child) {
    let project = Project::lib(BROKEN_BY_ITS_FIX).with_gate();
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
    let report =
        report::verified(&String::from_utf8(fix.wait_with_output().unwrap().stdout).unwrap());
    let reason = report["fixed"]["skipped"][0]["reason"].as_str().unwrap();
    assert!(
        reason.starts_with("not undone") && project.read("src/lib.rs").ends_with("// mine\n"),
        "{reason}"
    );
    assert_eq!(
        project.read(reason.rsplit(' ').next().unwrap()),
        BROKEN_BY_ITS_FIX
    );
}

#[test]
fn a_killed_fix_is_told_by_a_check_and_undone_by_the_next_fix() {
    let (project, mut fix) = breaking_fix();
    fix.kill().unwrap();
    fix.wait().unwrap();
    project.open_gate();
    assert_has(
        &project.report(&[])["hint"],
        "an interrupted fix left an unverified edit in src/lib.rs",
    );
    assert_has(
        &project.report(&["--fix"])["hint"],
        "first undone in src/lib.rs",
    );
    assert_eq!(
        (project.read("src/lib.rs"), project.sh("ls -A src").out),
        (BROKEN_BY_ITS_FIX.into(), "lib.rs\n".into())
    );
    assert!(project.report(&[])["hint"].is_null());
}

#[test]
fn an_id_does_not_pass_to_a_problem_that_its_fix_uncovers() {
    let project = Project::pair(
        "pub fn f() -> String { \"a\" }\n",
        "pub fn g() -> String { \"b\" }\n",
    );
    let id = project.report(&[])["diagnostics"][0]["fixes"][0]["id"].take();
    let apply = ["--apply", id.as_str().unwrap()];
    assert_eq!(
        project.report(&apply)["fixed"]["files"],
        json!(["a/src/lib.rs"])
    );
    assert_has(project.refusal(&apply), "nothing was written");
}
