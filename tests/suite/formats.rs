//! The formats for people and for CI.

use serde_json::{Value, json};

use crate::support::report::assert_valid;
use crate::support::*;

const HOSTILE: &str =
    "compile_error!(\"a\\x1b[2Jb\\u{9b}c\\r\\n::error::fake 100% [x](y)\"); // \x1b]0;title\x07\n";

#[test]
fn human_shows_each_problem_once_with_a_summary() {
    let project = Project::lib(&format!("{BROKEN}pub fn g() -> u32 {{\n\t\"日本\"\n}}\n"));
    let text = project.run(&["--format", "human"]).out;
    assert_eq!(text.matches("mismatched types").count(), 1);
    assert_has(
        &text,
        "2 |     \"text\"\n  |     ^^^^^^ expected `u32`, found `&str`\n",
    );
    assert_has(&text, "also: src/lib.rs:5:2");
    assert!(text.ends_with("failed: 2 errors, 0 warnings\n"));
    assert_lacks(&text, "\x1b");
}

#[test]
fn a_terminal_gets_colour_and_a_spinner_with_the_crate() {
    let project = Project::lib(BROKEN).with(
        "build.rs",
        "fn main() { std::thread::sleep(std::time::Duration::from_millis(500)) }",
    );
    let screen = project
        .try_sh("env -u NO_COLOR TERM=xterm script -qec 'stty cols 100; \"$DIAG\"' /dev/null");
    assert_eq!(screen.code, 1);
    assert_has(&screen.out, "compiling demo");
    assert_has(&screen.out, "\x1b[91merror");
}

#[test]
fn control_characters_reach_no_terminal() {
    let project = Project::lib(HOSTILE).with(
        "build.rs",
        "fn main() { println!(\"cargo::warning=\\x1b[2Jx\\x07\"); }",
    );
    for format in ["human", "text", "json", "github", "sarif"] {
        let text = project.run(&["--format", format]).out;
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n'),
            "{format}: {text:?}"
        );
    }
    let lines = Project::lib("compile_error!(\"a\\n::error::fake ##[error]too\");\n");
    for format in ["human", "text", "json"] {
        let text = lines.run(&["--format", format]).out;
        assert!(
            !text.contains("##[") && !text.lines().any(|line| line.trim().starts_with("::error")),
            "{text}"
        );
    }
    let coloured = project
        .with_env("CLICOLOR_FORCE", "1")
        .run(&["--format", "human"])
        .out;
    assert!(
        coloured.contains("\x1b[0m")
            && !coloured.contains("\x1b[2J")
            && !coloured.contains("\x1b]0"),
        "{coloured:?}"
    );
}

fn nested(source: &str) -> Project {
    let mut project = Project::empty()
        .with("rust, app/Cargo.toml", manifest("demo", "[oops]\n"))
        .with("rust, app/src/lib.rs", source)
        .committed();
    project.cwd = project.path("rust, app");
    project
}

#[test]
fn github_annotates_every_place_from_the_repository_root() {
    let answer = nested(&format!(
        "{BROKEN}pub fn g() -> u32 {{ \"too\" }}\n{HOSTILE}"
    ))
    .run(&["--format", "github"]);
    assert_eq!(answer.code, 1);
    assert_has(
        &answer.out,
        "::error file=rust%2C app/src/lib.rs,line=2,endLine=2,col=5,endColumn=11,title=E0308::mismatched types%0Aexpected",
    );
    assert_has(&answer.out, "line=4,endLine=4,col=21");
    assert_has(&answer.out, "%0D%0A::error::fake 100%25");
    assert_eq!(
        answer
            .out
            .lines()
            .filter(|line| line.starts_with("::error"))
            .count(),
        3
    );
}

#[test]
fn the_github_log_names_each_place_past_the_tenth_annotation() {
    let unused = (0..12).map(|n| format!("pub fn f{n:02}() -> u8 {{ let mut n = 1; n }}\n"));
    let out = nested(&unused.collect::<String>())
        .run(&["--format", "github"])
        .out;
    let messages: String = out
        .lines()
        .filter_map(|line| line.splitn(3, "::").nth(2))
        .collect();
    for line in 1..=12 {
        assert_has(&messages, &format!("%0Aat rust, app/src/lib.rs:{line}:26"));
    }
}

#[test]
fn paths_start_at_the_repository_without_git_and_after_a_merge() {
    let mut project = Project::empty();
    for name in ["one", "two"] {
        project.write(&format!("{name}/Cargo.toml"), manifest(name, ""));
        project.write(&format!("{name}/src/lib.rs"), BROKEN);
    }
    let root = project.root.clone();
    project = project.with_env("GITHUB_WORKSPACE", &root);
    for name in ["one", "two"] {
        project.cwd = project.path(name);
        let annotations = project.run(&["--format", "github"]).out;
        assert_has(annotations, &format!("file={name}/src/lib.rs,"));
        let saved = project.run(&["--full", "--no-limit"]).out;
        project.write(&format!("{name}.json"), saved);
    }
    project.cwd = root;
    project.sh("rm -r one two");
    let merged = |args: &str| project.try_sh(&format!("\"$DIAG\" --from {args}")).out;
    assert_has(merged("one.json --format github"), "file=one/src/lib.rs,");
    assert_has(merged("one.json --format sarif"), "\"one/src/lib.rs\"");
    project.write("both.json", merged("one.json two.json --full --no-limit"));
    for files in ["one.json two.json", "both.json"] {
        let annotations = merged(&format!("{files} --format github"));
        assert_has(&annotations, "file=one/src/lib.rs,");
        assert_has(&annotations, "file=two/src/lib.rs,");
    }
}

#[test]
fn sarif_stops_at_githubs_limit_and_counts_the_rest() {
    let warning = |line: u32| {
        let span = json!({
            "file_name": "src/lib.rs", "is_primary": true, "text": [], "byte_start": line, "byte_end": line,
            "line_start": line, "line_end": line, "column_start": 1, "column_end": 1,
        });
        let message = json!({"message": "m", "level": "warning", "spans": [span], "children": []});
        format!("{message}\n")
    };
    let project =
        Project::empty().with("saved.json", (1..=25_003).map(warning).collect::<String>());
    let out = project
        .run(&["--from", "saved.json", "--format", "sarif"])
        .out;
    let run = &serde_json::from_str::<Value>(&out).unwrap()["runs"][0];
    assert_eq!(run["results"].as_array().unwrap().len(), 25_000);
    assert_eq!(
        run["properties"]["omitted"],
        json!({"warnings": {"other": 3}})
    );
}

#[test]
fn sarif_is_valid_and_has_every_place_rule_and_fix() {
    let unused: String = (0..25)
        .map(|n| format!("pub fn f{n}() -> u8 {{ let mut n = 1; n }}\n"))
        .collect();
    let answer = nested(&format!("{BROKEN}{unused}")).run(&["--format", "sarif"]);
    let sarif: Value = serde_json::from_str(&answer.out).unwrap();
    assert_valid(
        &sarif,
        serde_json::from_str(include_str!("../../fixtures/sarif-2.1.0.schema.json")).unwrap(),
    );
    let run = &sarif["runs"][0];
    assert_eq!(run["results"].as_array().unwrap().len(), 27);
    let place = &run["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "rust%2C%20app/src/lib.rs");
    assert_eq!(
        place["region"],
        json!({"startLine": 2, "startColumn": 5, "endLine": 2, "endColumn": 11})
    );
    assert_eq!(
        run["tool"]["driver"]["rules"][0]["shortDescription"]["text"],
        "Expected type did not match the received type."
    );
    assert_eq!(
        run["results"][26]["fixes"][0]["artifactChanges"][0]["replacements"][0]["insertedContent"]
            ["text"],
        ""
    );
}

#[test]
fn sarif_doubles_braces() {
    assert_has(
        Project::lib("compile_error!(\"use {0}\");\n")
            .run(&["--format", "sarif"])
            .out,
        "\"text\":\"use {{0}}\"",
    );
}
