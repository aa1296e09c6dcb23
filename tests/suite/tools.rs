//! `fmt`, `deny` and `machete`, with the real programs. No test has cargo-deny fetch anything.

use serde_json::json;

use crate::support::report::{column, places, steps};
use crate::support::*;

const SLOPPY: &str = "use std::fs;\nuse std::env;\n\npub fn a() -> u8 { 1 }\n\n// Kept.\npub fn b() {\n  env::args();\n    fs::read(\"\").ok();\n}\n";

fn with_rustfmts_text(project: &Project) -> String {
    project
        .sh("cp -r . ../copy && cd ../copy && cargo fmt --all && cat src/lib.rs && rm -r ../copy")
        .out
}

#[test]
fn slips_are_one_record_whose_fix_writes_what_rustfmt_would() {
    for (source, configuration) in [
        (SLOPPY.to_owned(), ""),
        (SLOPPY.replace('\n', "\r\n"), "hard_tabs = true"),
        (format!("\u{feff}{}", SLOPPY.trim_end()), "max_width = 30"),
        (format!("{SLOPPY}\n\n\n"), "newline_style = \"Windows\""),
    ] {
        let project = Project::lib(&source).with("rustfmt.toml", configuration);
        let (report, expected) = (project.report(&["fmt"]), with_rustfmts_text(&project));
        assert_eq!(
            (
                column(&report, "code")[0],
                &report["diagnostics"][0]["fixes"][0]["auto"]
            ),
            ("fmt", &json!(true))
        );
        assert_eq!(project.read("src/lib.rs"), source);
        assert_eq!(
            project.report(&["fmt", "--fix"])["status"],
            "ok",
            "{configuration}"
        );
        // Rustfmt accepts either kind of ending and a byte order mark, and we leave them as they are.
        assert_eq!(
            project.read("src/lib.rs").replace(['\u{feff}', '\r'], ""),
            expected.replace(['\u{feff}', '\r'], "")
        );
    }
    let report = Project::lib(SLOPPY).report(&["fmt"]);
    assert_eq!(
        places(&report["diagnostics"][0]),
        ["src/lib.rs:1:1", "src/lib.rs:4:19", "src/lib.rs:8:3"]
    );
}

#[test]
fn since_and_file_narrow_what_is_listed_and_formatted() {
    let old = "mod m;\npub fn a() { }\n\n// Apart.\n\npub fn b() {}\n";
    let project = Project::lib(old)
        .with("src/m.rs", "fn  _m() {}\n")
        .committed();
    project.replace("src/lib.rs", "b() {}", "b( ) {}");
    assert_eq!(
        column(&project.report(&["fmt", "--since", "HEAD"]), "at"),
        ["src/lib.rs:6:10"]
    );
    let report = project.report(&["fmt", "--since", "HEAD", "--fix"]);
    assert_eq!(
        (
            project.read("src/lib.rs").as_str(),
            &report["omitted"]["errors"]
        ),
        (old, &json!({"fmt": 2}))
    );
    project.report(&["fmt", "--file", "src/m.rs", "--fix"]);
    assert_eq!(
        [project.read("src/lib.rs"), project.read("src/m.rs")],
        [old, "fn _m() {}\n"]
    );
}

#[test]
fn what_stops_rustfmt_is_a_record_and_foreign_flags_are_refused() {
    let project = Project::lib("pub fn f( {\n");
    assert_has(column(&project.report(&["fmt"]), "at")[0], "src/lib.rs:1");
    project.write("src/lib.rs", CLEAN);
    project.write("rustfmt.toml", "max_width = ");
    assert_eq!(project.report(&["fmt"])["status"], "failed");
    assert_has(project.refusal(&["fmt", "--release"]), "compiles nothing");
    assert_has(
        project.refusal(&["fmt", "--", "--emit", "files"]),
        "refused",
    );
    assert_has(project.refusal(&["fmt", "-p", "other"]), "no member");
}

/// `demo` uses `middle`, which uses `bad`.
pub fn with_banned(project: Project) -> Project {
    let project = project
        .with(
            "Cargo.toml",
            manifest(
                "demo",
                "\n[dependencies]\nmiddle = { path = \"../middle\" }\n",
            ),
        )
        .with(
            "../middle/Cargo.toml",
            manifest("middle", "[dependencies]\nbad = { path = \"../bad\" }\n"),
        )
        .with("../middle/src/lib.rs", "")
        .with("../bad/Cargo.toml", manifest("bad", ""))
        .with("../bad/src/lib.rs", "")
        .with(
            "deny.toml",
            "[bans]\ndeny = [{ crate = \"bad\", reason = \"it is bad\" }]\n",
        );
    project.exec("cargo generate-lockfile --offline");
    project
}

#[test]
fn a_ban_stands_where_the_package_is_pulled_in() {
    let project = with_banned(Project::lib(CLEAN));
    let report = project.report(&["deny"]);
    assert_eq!(
        (column(&report, "code"), column(&report, "at")),
        (vec!["deny::banned"], vec!["Cargo.toml:7:1"])
    );
    assert_eq!(column(&report, "label"), ["demo → middle → bad 0.1.0"]);
    assert_has(&report["diagnostics"][0]["notes"], "deny.toml:2");
    assert_has(&report["diagnostics"][0]["notes"], "it is bad");
    assert_eq!(
        column(&project.report(&["deny", "--only", "deny"]), "code"),
        ["deny::banned"]
    );
    assert_has(project.run(&["explain", "deny::banned"]).out, "deny.toml");
    assert_has(project.report(&["deny", "--", "ban"]), "deny::banned");
    assert_has(project.refusal(&["deny", "--fix"]), "does not fix");

    project.write("deny.toml", "[bans]\nunknown = 1\n");
    assert_has(
        column(&project.report(&["deny"]), "at").join(" "),
        "deny.toml:2",
    );
    project.write("deny.toml", "[licenses]\nallow = [\"MIT\"]\n");
    assert_has(project.report(&["deny"]), "deny::unlicensed");
    project.write("deny.toml", "[bans]\n");
    assert_eq!(project.report(&["deny"])["status"], "ok");
}

#[test]
fn advisories_that_cannot_be_had_are_skipped_and_the_rest_is_checked() {
    let project = with_banned(Project::lib(CLEAN));
    let database = format!(
        "[advisories]\ndb-path = \"{}\"\n",
        project.outside("none").display()
    );
    project.write("deny.toml", database + &project.read("deny.toml"));
    let report = project.report(&["deny", "--offline"]);
    assert_eq!(
        (steps(&report), column(&report, "code")),
        (
            vec!["deny: failed".into(), "deny: skipped".into()],
            vec!["deny::banned"]
        )
    );
    assert_has(
        project.refusal(&["deny", "--offline", "--", "advisories"]),
        "could not be had",
    );
}

#[test]
fn an_unused_dependency_has_a_fix_that_is_verified_and_not_auto() {
    let project = Project::pair(CLEAN, UNUSED_MUT);
    project.exec("cargo generate-lockfile --offline");
    let report = project.report(&["machete"]);
    assert_eq!(
        (column(&report, "code"), column(&report, "at")),
        (vec!["machete"], vec!["b/Cargo.toml:6:1"])
    );
    assert_eq!(project.report(&["machete", "--fix"])["fixed"]["applied"], 0);
    assert_eq!(project.report(&["machete", "-p", "a"])["status"], "ok");

    let id = report["diagnostics"][0]["fixes"][0]["id"].as_str().unwrap();
    let report = project.report(&["machete", "--apply", id]);
    assert_eq!(
        (&report["status"], &report["warnings"]),
        (&json!("ok"), &json!(0))
    );
    assert_eq!(
        project.read("b/Cargo.toml"),
        manifest("b", "[dependencies]\n")
    );
    project.exec("cargo check --locked");
}

#[test]
fn a_dependency_stays_while_a_doctest_a_feature_or_a_comment_needs_it() {
    let plain = "a = { path = \"../a\" }";
    let optional = "a = { path = \"../a\", optional = true }";
    for (entry, source, reason) in [
        (
            plain,
            "/// ```\n/// a::f();\n/// ```\npub fn g() {}\n",
            "the doctest at b/src/lib.rs:2",
        ),
        (
            plain,
            "#![doc = include_str!(\"../README.md\")]\n",
            "the doctest at b/README.md:2",
        ),
        (optional, "", "the feature `a`"),
        (
            &format!("{optional}\n[features]\nx = [\"dep:a\"]"),
            "",
            "the feature `x`",
        ),
        (
            &format!("{plain}\n[features]\nx = [\"a/fast\"]"),
            "",
            "the feature `x`",
        ),
        (
            "a = { path = \"../a\", features = [\"fast\"] }\nc = { path = \"../c\" }",
            "pub use c::*;",
            "`fast` for `c`",
        ),
        (
            &format!("{plain} # pinned"),
            "",
            "delete the comment `# pinned`",
        ),
        (
            &format!("# Parses dates.\n{plain}"),
            "",
            "part `# Parses dates.`",
        ),
    ] {
        let text = manifest("b", &format!("[dependencies]\n{entry}\n"));
        let project = Project::pair(CLEAN, source)
            .with("a/Cargo.toml", manifest("a", "[features]\nfast = []\n"))
            .with("b/Cargo.toml", &text)
            .with("b/README.md", "```\nuse a::f;\n```\n")
            .with(
                "c/Cargo.toml",
                manifest("c", "[dependencies]\na = { path = \"../a\" }\n"),
            )
            .with("c/src/lib.rs", "pub use a::f;\n");
        project.exec("cargo generate-lockfile --offline");
        let id = project.report(&["machete"])["diagnostics"][0]["fixes"][0]["id"].take();
        assert_has(
            &project.report(&["machete", "--apply", id.as_str().unwrap()])["fixed"]["skipped"],
            reason,
        );
        assert_eq!(project.read("b/Cargo.toml"), text);
    }
}

#[test]
fn formatting_in_part_takes_a_reordering_whole() {
    let names = (100..360)
        .step_by(2)
        .flat_map(|n| [n + 1, n])
        .map(|n| format!("m{n}"));
    let modules: String = names
        .clone()
        .map(|name| format!("pub mod {name};\n"))
        .collect();
    let project = Project::lib(&format!("{modules}\npub fn  untouched() {{}}\n"));
    for name in names.chain(["zzz".to_owned()]) {
        project.write(&format!("src/{name}.rs"), "\n");
    }
    let project = project.committed();
    project.write(
        "src/lib.rs",
        format!("pub mod zzz; // new\n{}", project.read("src/lib.rs")),
    );
    project.report(&["fmt", "--fix", "--since", "HEAD"]);
    let sorted: String = (100..360).map(|n| format!("pub mod m{n};\n")).collect();
    assert_eq!(
        project.read("src/lib.rs"),
        format!("{sorted}pub mod zzz; // new\n\npub fn  untouched() {{}}\n")
    );
}

#[test]
fn a_missing_program_is_an_error_that_says_how_to_get_it() {
    for (name, command) in [
        ("fmt", "rustup component add rustfmt"),
        ("deny", "cargo install cargo-deny"),
        ("machete", "cargo install cargo-machete"),
    ] {
        assert_has(
            Project::lib(CLEAN)
                .without_subcommand(name)
                .refusal(&[name]),
            command,
        );
    }
}

#[test]
fn rustfmt_warns_of_an_option_that_it_does_not_know() {
    let project = Project::lib(CLEAN).with("rustfmt.toml", "max_widht = 80\n");
    let report = project.report(&["fmt"]);
    assert_eq!(
        (&report["status"], &report["warnings"]),
        (&json!("ok"), &json!(1))
    );
    assert_eq!(
        column(&report, "message"),
        ["rustfmt: Unknown configuration option `max_widht`"]
    );
}

#[test]
fn a_flag_that_cargo_deny_rejects_is_an_error_and_no_failure() {
    let project = with_banned(Project::lib(CLEAN));
    assert_has(
        project.refusal(&["deny", "--", "bans", "-D", "nonsense"]),
        "invalid value 'nonsense'",
    );
}

#[test]
fn a_dependency_is_used_under_the_name_of_its_library() {
    let project = Project::pair(CLEAN, "pub use words::f;\n")
        .with("a/Cargo.toml", manifest("a", "[lib]\nname = \"words\"\n"));
    assert_eq!(project.report(&["machete"])["status"], "ok");
    project.write("b/src/lib.rs", "");
    assert_eq!(
        column(&project.report(&["machete"]), "message"),
        ["unused dependency `a`"]
    );

    let project = Project::lib("pub use words::f;\n").with_dep("[lib]\nname = \"words\"\n", CLEAN);
    assert_eq!(project.report(&["machete"])["status"], "ok");
}

#[test]
fn white_space_that_rustfmt_leaves_behind_has_its_line() {
    let long = "a".repeat(110);
    let source = [
        "pub fn f(v: &[u8]) -> Vec<String> {",
        "    v.iter()",
        "        .map(|n| {",
        "            let k = n + 1;",
        "            ",
        &format!("            format!(\"{{k}} {long}\")"),
        "        })",
        &format!("        .filter(|s| s != \"{long}\")"),
        "        .collect()",
        "}\n",
    ];
    let text = Project::lib(&source.join("\n")).text(&["fmt"]);
    assert_has(
        &text,
        " src/lib.rs:5:1 in f: left behind trailing whitespace",
    );
    assert!(!text.contains('^'), "{text}");
}
