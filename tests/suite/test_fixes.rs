//! The fixes that `test` and `ready` show: new literals, snapshots, and those in doctests.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::mcp::Mcp;
use crate::support::report::{record_in, records, totals};
use crate::support::*;

const OUTDATED: &str = r#"/// ```
/// assert_eq!(demo::name(), "old");
/// ```
pub fn name() -> &'static str {
    "a \"new\"\nname"
}

#[test]
fn text() {
    assert_eq!(r"old", name());
}

#[test]
fn number() {
    assert_eq!(name().len(), 0x03);
}
"#;

fn fix_id<'a>(report: &'a Value, test: &str) -> &'a str {
    let fix = &record_in(report, test)["fixes"][0];
    assert_eq!(fix["auto"], Value::Null);
    fix["id"]
        .as_str()
        .unwrap_or_else(|| panic!("no fix for {test}: {report}"))
}

fn all_fix_ids(report: &Value) -> Vec<&str> {
    let fixes = records(report)
        .iter()
        .filter_map(|it| it["fixes"].as_array());
    fixes
        .flatten()
        .filter_map(|fix| fix["id"].as_str())
        .collect()
}

fn apply(project: &Project, command: &[&str], ids: &[&str]) -> Value {
    let flags = ids.iter().flat_map(|id| ["--apply", id]);
    project.report(&command.iter().copied().chain(flags).collect::<Vec<_>>())
}

#[test]
fn a_new_literal_changes_its_own_test_and_the_answer_is_the_next_run() {
    for command in [&["test"][..], &["ready"], &["test", "--nextest"]] {
        let project = Project::lib(OUTDATED);
        let before = project.report(command);
        let fixed = project.report(&[command, &["--fix"]].concat());
        assert_eq!(
            (totals(&fixed), &*project.read("src/lib.rs")),
            (totals(&before), OUTDATED)
        );

        let id = fix_id(&before, "number");
        let preview = apply(&project, &[command, &["--dry-run"]].concat(), &[id]);
        assert_has(&preview["fixed"]["diff"], "0xc");
        let after = apply(&project, command, &[id]);
        assert_eq!(project.read("src/lib.rs"), OUTDATED.replace("0x03", "0xc"));
        assert_eq!(
            (&after["fixed"]["applied"], totals(&after)[0]),
            (&json!(1), 1)
        );

        let last = apply(&project, command, &all_fix_ids(&after));
        assert_eq!(totals(&last)[1], 0, "{last}");
        assert_has(project.read("src/lib.rs"), "r#\"a \"new\"\nname\"#, name()");
    }
}

#[test]
fn an_id_does_not_hold_for_another_value() {
    let project = Project::lib(OUTDATED);
    let report = project.report(&["test", "--lib"]);
    project.replace("src/lib.rs", "a \\\"new", "another \\\"new");
    let refusal = project.refusal(&["test", "--lib", "--apply", fix_id(&report, "number")]);
    assert_has(refusal, "its places or values have changed");
}

#[test]
fn a_literal_that_other_cases_share_has_no_fix() {
    let project = Project::lib(
        "#![cfg(test)]\nfn is_one(n: u8) { assert_eq!(n, 1); }\n#[test] fn helped() { is_one(2); }
         #[test] fn looped() { for n in 1..3 { assert_eq!(n, 1); } }
         #[test] fn nested() { fn is_one(n: u8) { assert_eq!(n, 1); } is_one(1); is_one(2); }
         #[test] fn closed() { let is_one = |n: u8| assert_eq!(n, 1); is_one(1); is_one(2); }",
    );
    let report = project.report(&["test", "--lib"]);
    assert_eq!((totals(&report), all_fix_ids(&report)), ([0, 4, 0], vec![]));
}

#[test]
fn a_file_with_a_bom_and_carriage_returns_keeps_them() {
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let project = Project::lib(&saved(OUTDATED));
    let after = apply(
        &project,
        &["test"],
        &all_fix_ids(&project.report(&["test"])),
    );
    assert_eq!(totals(&after), [3, 0, 0]);
    let text = project.read("src/lib.rs");
    assert_eq!(text, saved(&text[3..].replace('\r', "")));
}

#[test]
fn over_mcp_fix_takes_test_and_ready_unless_tests_are_disabled() {
    let project = Project::lib(OUTDATED);
    let mut mcp = Mcp::start(&project, &[]);
    let report = mcp.poll("test", json!({}));
    let one = mcp.poll(
        "fix",
        json!({"checker": "ready", "apply": [fix_id(&report, "number")]}),
    );
    assert_eq!(totals(&one), [1, 2, 0]);
    let all = mcp.poll(
        "fix",
        json!({"checker": "test", "apply": all_fix_ids(&one)}),
    );
    assert_eq!(totals(&all), [3, 0, 0]);

    let mut mcp = Mcp::start(&project, &["--disable-tool", "test"]);
    assert_lacks(mcp.request("tools/list", json!({})), "\"ready\"");
    for checker in ["test", "ready"] {
        assert_has(
            mcp.call("fix", json!({"checker": checker})),
            "runs no tests",
        );
    }
}

#[test]
fn the_fixes_of_compile_errors_in_tests_and_doctests_apply() {
    let project = Project::lib("pub fn length() {}\n#[test]\nfn t() {\n    lenght();\n}\n");
    let after = apply(
        &project,
        &["test"],
        &all_fix_ids(&project.report(&["test"])),
    );
    assert_eq!(totals(&after), [1, 0, 0]);

    for (command, has_analyzer) in [("test", true), ("test", false), ("ready", true)] {
        let mut project =
            Project::lib("/// ```\n/// demo::old();\n/// ```\npub fn old() {}\n").committed();
        if !has_analyzer {
            project = project.with_env("CARGO_DIAG_ANALYZER", "/no/such/program");
        }
        project.replace("src/lib.rs", "fn old", "fn fresh");
        let after = apply(
            &project,
            &[command],
            &all_fix_ids(&project.report(&[command])),
        );
        assert_eq!(totals(&after), [1, 0, 0], "{after}");
    }
}

const SNAPSHOTS: &str = r#"#![cfg(test)]
#[test]
fn in_file() {
    insta::assert_snapshot!("new\ntext");
}
#[test]
fn other_file() {
    insta::assert_snapshot!("other");
}
#[test]
fn inline() {
    insta::assert_debug_snapshot!(
        vec!["a\\"],
        @"old"
    );
}
#[test]
fn with_return() {
    insta::assert_snapshot!("a\rb\nc", @"");
}
mod first {
    #[test]
    fn unseen() {
        insta::with_settings!({snapshot_path => "more"}, { insta::assert_snapshot!("x"); });
    }
}
"#;

#[test]
fn a_snapshot_is_accepted_alone_whatever_insta_is_set_to_store() {
    let old = "---\nsource: src/lib.rs\n---\nold\n";
    for (version, update, runner) in [
        ("1", "auto", "--lib"),
        ("1", "no", "--nextest"),
        ("=1.34.0", "no", "--lib"),
    ] {
        let dependency = format!(
            "[dev-dependencies]\ninsta = {{ version = \"{version}\", default-features = false }}\n"
        );
        let project = Project::lib(SNAPSHOTS)
            .with("Cargo.toml", manifest("demo", &dependency))
            .with("src/snapshots/demo__in_file.snap", old)
            .with("src/snapshots/demo__other_file.snap", old)
            .with_env(
                "CARGO_TARGET_DIR",
                Path::new(env!("CARGO_TARGET_TMPDIR")).join("snapshots"),
            )
            .with_env("INSTA_UPDATE", update);
        project.sh("rm -f Cargo.lock");
        let command = ["test", runner];
        let before = project.report(&command);
        let after = apply(&project, &command, &[fix_id(&before, "in_file")]);
        assert_eq!(totals(&after), [1, 4, 0], "{after}");
        assert_eq!(
            project.read("src/snapshots/demo__in_file.snap"),
            "---\nsource: src/lib.rs\nexpression: \"\\\"new\\\\ntext\\\"\"\n---\nnew\ntext\n"
        );
        assert_eq!(project.read("src/snapshots/demo__other_file.snap"), old);
        assert_eq!(project.read("src/lib.rs"), SNAPSHOTS);

        let last = apply(&project, &command, &all_fix_ids(&after));
        assert_eq!(totals(&last), [5, 0, 0], "{last}");
        assert_has(
            project.read("src/lib.rs"),
            "@r#\"\n    [\n        \"a\\\\\",\n    ]\n    \"#",
        );
        assert_eq!(project.sh("find src -name '*.snap.new'").out, "");
    }
}
