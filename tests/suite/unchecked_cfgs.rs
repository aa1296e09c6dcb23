//! `unchecked.cfg`: what a plain check says of changes behind a `cfg` that was off.

use serde_json::json;

use crate::support::report::{behind_cfgs, verified};
use crate::support::*;

const GATED: &str = r#"pub fn plain(_: u8) -> u8 { 1 }
#[cfg(feature = "x")]
pub fn on_x() -> u8 { 2 }
#[cfg(all(unix, not(feature = "x")))]
pub fn is_on() -> u8 { 3 }
#[cfg(any(windows, feature = "y"))]
pub fn either() -> u8 { plain(4) }
#[cfg(feature = "y")]
mod gated;
#[cfg_attr(feature = "x", derive(Clone))]
pub struct Derived {
    pub field: u8,
}
#[cfg_attr(windows, path = "windows.rs")]
mod system;
macro_rules! with_x { ($($item:item)*) => { $(#[cfg(feature = "x")] $item)* } }
with_x! {
    pub fn in_macro() -> u8 { 5 }
}
#[cfg(test)]
mod tests { pub fn _helper() -> u8 { 6 } }
"#;

fn gated() -> Project {
    Project::lib(GATED)
        .with_features("x = []\ny = []")
        .with("src/gated.rs", "mod inner;\n")
        .with(
            "src/gated/inner.rs",
            "#[cfg(unix)]\nfn deep() -> u8 { 7 }\n",
        )
        .with("src/system.rs", "pub fn _name() -> u8 { 8 }\n")
        .with("src/windows.rs", "pub fn _name() -> u8 { 9 }\n")
        .committed()
}

#[test]
fn each_kind_of_condition_is_named_with_its_place() {
    let project = gated().counting_cargo();
    let cases: [(&str, &str, &str, &[&str]); 12] = [
        ("src/lib.rs", "{ 1 }", "{ 0 }", &[]),
        ("src/lib.rs", "{ 3 }", "{ 0 }", &[]),
        ("src/lib.rs", "{ 6 }", "{ 0 }", &[]),
        ("src/system.rs", "{ 8 }", "{ 0 }", &[]),
        ("src/lib.rs", "{ 2 }", "{ 2 } // only a comment", &[]),
        (
            "src/lib.rs",
            "{ 2 }",
            "{ true }",
            &[r#"feature = "x" at src/lib.rs:3"#],
        ),
        (
            "src/lib.rs",
            "plain(4)",
            "plain(0)",
            &[r#"any(windows, feature = "y") at src/lib.rs:7"#],
        ),
        (
            "src/lib.rs",
            "(_: u8)",
            "()",
            &[r#"any(windows, feature = "y") at src/lib.rs:7 (uses `plain`)"#],
        ),
        (
            "src/lib.rs",
            "field: u8",
            "field: std::fs::File",
            &[r#"feature = "x" at src/lib.rs:12"#],
        ),
        (
            "src/lib.rs",
            "{ 5 }",
            "{ 0 }",
            &[r#"feature = "x" at src/lib.rs:18"#],
        ),
        (
            "src/gated/inner.rs",
            "{ 7 }",
            "{ 0 }",
            &[r#"feature = "y" at src/gated/inner.rs:2"#],
        ),
        (
            "src/windows.rs",
            "{ 9 }",
            "{ 0 }",
            &["windows at src/windows.rs:1"],
        ),
    ];
    for (file, old, new, expected) in cases {
        let (before, runs) = (project.read(file), project.checks_run());
        project.replace(file, old, new);
        let report = project.report(&[]);
        assert_eq!(
            (behind_cfgs(&report), &report["status"]),
            (expected.to_vec(), &json!("ok")),
            "{new}"
        );
        assert_eq!(project.checks_run(), runs + 1);
        project.write(file, before);
    }
}

#[test]
fn what_the_flags_or_a_build_script_turn_on_is_checked() {
    let source = "#[cfg(feature = \"x\")] pub fn a() -> u8 { 1 }\n#[cfg(mine)] pub fn b() -> u8 { 1 }\n\
                  #[cfg(scripted)] pub fn c() -> u8 { 1 }\n#[cfg(not(debug_assertions))] pub fn d() -> u8 { 1 }\n";
    let project = Project::lib(source).with_features("x = []");
    let project = project
        .with(
            "build.rs",
            "fn main() { println!(\"cargo:rustc-cfg=scripted\"); }",
        )
        .committed();
    project.write("src/lib.rs", source.replace('1', "2"));
    let off = [
        r#"feature = "x" at src/lib.rs:1"#,
        "mine at src/lib.rs:2",
        "not(debug_assertions) at src/lib.rs:4",
    ];
    assert_eq!(behind_cfgs(&project.report(&[])), off);
    assert_has(project.text(&[]), "--cfgs touched");
    project.write(
        ".cargo/config.toml",
        "[build]\nrustflags = [\"--cfg\", \"mine\"]\n",
    );
    assert_eq!(
        behind_cfgs(&project.report(&["--features", "x", "--release"])),
        [""; 0]
    );
}

/// A committed library to which a line has been added behind each condition, and then `rest`.
fn with_new_lines(project: Project, conditions: &[&str], rest: &str) -> Project {
    let project = project.committed();
    let line = |condition| format!("#[cfg({condition})] const _: u8 = 1;\n");
    let lines: String = conditions.iter().map(line).collect();
    project.write("src/lib.rs", lines + rest);
    project
}

fn conditions_off(project: &Project, args: &[&str]) -> String {
    let report = project.report(args);
    let entries = behind_cfgs(&report).into_iter();
    let conditions: Vec<&str> = entries.filter_map(|it| it.split(" at ").next()).collect();
    conditions.join("; ")
}

#[test]
fn rustflags_count_from_each_source_though_nothing_compiles() {
    let project = with_new_lines(Project::lib(""), &["a", "b", "debug_assertions"], BROKEN);
    let build = "build.rustflags = '--cfg a'\n";
    for (rest, expected) in [
        ("", "b"),
        ("target.'cfg(a)'.rustflags = ['--cfg=a', '--cfg=b']", ""),
        ("target.'cfg(any())'.rustflags = ['--cfg=b']", "b"),
        (
            "target.'cfg(all())'.rustflags = ['-O']",
            "a; b; debug_assertions",
        ),
        (
            "profile.dev.package.demo.debug-assertions = false",
            "b; debug_assertions",
        ),
    ] {
        project.write(".cargo/config.toml", format!("{build}{rest}"));
        assert_eq!(conditions_off(&project, &[]), expected, "{rest}");
    }
    let project = project.with_env("CARGO_ENCODED_RUSTFLAGS", "--cfg\x1fb");
    assert_eq!(conditions_off(&project, &[]), "a; debug_assertions");
}

#[test]
fn each_way_to_build_has_its_own_cfgs() {
    let project = Project::lib("").with(
        "Cargo.toml",
        manifest("demo", "[profile.dev]\npanic = 'abort'\n"),
    );
    let conditions = [
        "test",
        "not(test)",
        "doctest",
        r#"panic = "abort""#,
        r#"panic = "unwind""#,
    ];
    let project = with_new_lines(project, &conditions, "");
    for (args, expected) in [
        (&[][..], "doctest"),
        (&["--lib"], r#"doctest; panic = "unwind"; test"#),
        (&["--tests"], r#"doctest; not(test); panic = "abort""#),
        (&["test"], r#"panic = "abort""#),
        (&["test", "--lib"], r#"doctest; not(test); panic = "abort""#),
        (&["test", "--doc"], r#"panic = "abort"; test"#),
    ] {
        assert_eq!(conditions_off(&project, args), expected, "{args:?}");
    }
}

#[test]
fn the_text_has_one_line_without_the_parts_that_held() {
    let project = Project::lib("").with_features("default = ['on']\non = []\nx = []");
    let project = with_new_lines(
        project,
        &[r#"all(test, feature = "on", feature = "x")"#],
        "",
    );
    let line = r#"not checked, cfg off: feature = "x" at src/lib.rs:1"#;
    let text = project.text(&[]);
    let after_verdict: Vec<&str> = text.lines().skip(1).collect();
    assert_eq!(after_verdict, [format!("{line}; --features x checks that")]);
    let report = project.report(&[]);
    assert_eq!(report["hint"], "--features x checks behind those cfgs");
    project.write("saved.json", report.to_string());
    assert_has(project.text(&["--from", "saved.json"]), line);
}

/// Asserts which flags the hint names, and that nothing is left unchecked with them.
fn assert_checked_by(project: &Project, flags: &str) {
    let hint = format!("{flags} checks behind those cfgs");
    assert_eq!(project.report(&[])["hint"], hint);
    let args: Vec<&str> = flags.split(' ').collect();
    assert_eq!(project.report(&args)["status"], "ok");
    assert_eq!(conditions_off(project, &args), "");
}

#[test]
fn one_set_of_flags_is_named_where_it_checks_all() {
    let x = r#"feature = "x""#;
    let y = r#"feature = "y""#;
    let ban = format!("#[cfg(all({x}, {y}))] compile_error!(\"choose one\");");
    for (conditions, flags) in [
        (&[x, y][..], "--features x,y"),
        (&[r#"not(feature = "on")"#], "--no-default-features"),
        (&["not(debug_assertions)"], "--release"),
        (&[x, "not(debug_assertions)"], "--cfgs touched"),
    ] {
        let project = Project::lib("").with_features("default = ['on']\non = []\nx = []\ny = []");
        assert_checked_by(&with_new_lines(project, conditions, ""), flags);
    }
    let project = Project::lib(&ban).with_features("x = []\ny = []");
    assert_checked_by(&with_new_lines(project, &[x, y], &ban), "--cfgs touched");
}

#[test]
fn the_flags_name_the_member_in_a_workspace() {
    let project = Project::pair(CLEAN, CLEAN);
    project.write("a/Cargo.toml", manifest("a", "[features]\nx = []\n"));
    let project = project.committed();
    project.write(
        "a/src/lib.rs",
        format!("{CLEAN}#[cfg(feature = \"x\")] pub fn g() {{}}"),
    );
    assert_checked_by(&project, "--features a/x");
    project.write(
        "a/src/lib.rs",
        format!("{CLEAN}#[cfg(not(debug_assertions))] pub fn g() {{}}"),
    );
    assert_checked_by(&project, "-p a --release");
}

#[test]
fn a_dependency_of_one_target_triple_counts() {
    let project = Project::lib("")
        .with("dep/Cargo.toml", manifest("dep", ""))
        .with("dep/src/lib.rs", "")
        .with_windows()
        .committed();
    let version = project.exec("rustc -vV").out;
    let host = version.lines().find_map(|it| it.strip_prefix("host: "));
    let depend_for = |triple: &str| {
        let table = format!("[target.{triple}.dependencies]\ndep.path = 'dep'\n");
        project.write("Cargo.toml", manifest("demo", &table));
    };
    depend_for(host.unwrap());
    assert_eq!(conditions_off(&project, &[]), "");
    depend_for("x86_64-pc-windows-msvc");
    assert_eq!(
        conditions_off(&project, &[]),
        r#"target = "x86_64-pc-windows-msvc""#
    );
    assert_checked_by(&project, "--target x86_64-pc-windows-msvc");
}

#[test]
fn the_target_of_cargos_configuration_counts() {
    let config = "build.target = 'x86_64-pc-windows-msvc'";
    let project = Project::lib("").with(".cargo/config.toml", config);
    let project = with_new_lines(project.with_windows(), &["unix", "windows"], "");
    assert_eq!(conditions_off(&project, &[]), "unix");
}

#[test]
fn documentation_goes_by_rustdocflags() {
    let config = "[build]\nrustflags = '--cfg code'\nrustdocflags = '--cfg docs'\n";
    let project = Project::lib("").with(".cargo/config.toml", config);
    let project = with_new_lines(project, &["code", "docs"], "");
    assert_eq!(conditions_off(&project, &[]), "docs");
    assert_eq!(conditions_off(&project, &["doc"]), "code");
}

#[test]
fn a_build_script_goes_by_build_override() {
    let profile = "[profile.dev.build-override]\ndebug-assertions = false\n";
    let project = Project::lib("")
        .with("Cargo.toml", manifest("demo", profile))
        .with("build.rs", "fn main() {}")
        .committed();
    // Cargo reports no profile of a script that fails to compile.
    for body in ["", "absent()"] {
        let script = format!(
            "#[cfg(debug_assertions)] const _: u8 = 1;
            #[cfg(not(debug_assertions))] const _: u8 = 1;
            fn main() {{ {body} }}"
        );
        project.write("build.rs", script);
        assert_eq!(conditions_off(&project, &[]), "debug_assertions", "{body}");
    }
}

#[test]
fn a_doubtful_use_is_counted_and_compiled_but_not_named() {
    let source = r#"
        pub struct Stack;
        impl Stack { pub fn len(&self) -> u8 { 0 } }
        #[cfg(feature = "x")]
        pub fn first(all: &[Stack]) -> u8 { all[0].len() }
    "#;
    let project = Project::lib(source).with_features("x = []").committed();
    project.replace("src/lib.rs", "len(&self)", "len(&self, _: u8)");
    assert_eq!(
        behind_cfgs(&project.report(&[])),
        [r#"feature = "x" at 1 line with a changed item's name"#]
    );
    assert_has(project.text(&["--cfgs", "touched"]), "E0061");
}

#[test]
fn a_use_is_found_in_another_member_and_after_a_commit() {
    let project =
        Project::pair(CLEAN, "#[cfg(windows)]\npub fn g() -> u32 { a::f() }\n").committed();
    project.replace("a/src/lib.rs", "f()", "f(_: u8)");
    let entry = ["windows at b/src/lib.rs:2 (uses `f`)"];
    assert_eq!(behind_cfgs(&project.report(&[])), entry);
    assert_eq!(behind_cfgs(&project.report(&["-p", "a"])), [""; 0]);
    project.sh(&format!("git add -A && {COMMIT}"));
    assert_eq!(behind_cfgs(&project.report(&[])), [""; 0]);
    assert_eq!(behind_cfgs(&project.report(&["--since", "HEAD~"])), entry);
}

#[test]
fn a_deleted_line_a_removed_import_and_a_changed_feature_count() {
    let source = "use std::fmt::Write;\n#[cfg(feature = \"x\")]\npub fn f(s: &mut String) {\n    let n = 1;\n    s.write_char(n).ok();\n}\n";
    let project = Project::lib(source)
        .with_features("x = []\ny = []")
        .committed();
    project.replace("src/lib.rs", "    let n = 1;\n", "");
    assert_eq!(
        behind_cfgs(&project.report(&[])),
        [r#"feature = "x" at src/lib.rs:4"#]
    );
    project.write("src/lib.rs", source.replace("use std::fmt::Write;", ""));
    assert_eq!(
        behind_cfgs(&project.report(&[])),
        [r#"feature = "x" at src/lib.rs:5 (may use `Write`)"#]
    );
    project.write("src/lib.rs", source);
    project.replace("Cargo.toml", "y = []", "y = [\"x\"]");
    assert_eq!(
        behind_cfgs(&project.report(&[])),
        [r#"feature = "y" at Cargo.toml:7"#]
    );
}

#[test]
fn the_hook_tells_of_each_condition_once() {
    let project = gated();
    let event = json!({
        "hook_event_name": "PostToolUse", "session_id": "one", "cwd": project.root,
        "tool_name": "Edit", "tool_input": {"file_path": project.path("src/lib.rs")},
    });
    let edit = |old, new| {
        project.replace("src/lib.rs", old, new);
        Project::feed(
            project.command(&["hook", "--format", "text"]),
            &event.to_string(),
        )
        .out
    };
    assert_has(edit("{ 2 }", "{ 20 }"), "at src/lib.rs:3");
    assert_eq!(edit("{ 20 }", "{ 21 }"), "");
}

#[test]
fn the_change_is_surveyed_once_until_a_file_or_git_changes() {
    let source = |body: u8| format!("#[cfg(feature = \"x\")]\npub fn f() -> u8 {{ {body} }}\n");
    let mut project = Project::lib("").with(
        "Cargo.toml",
        manifest("demo", "[workspace]\nmembers = [\"m\"]\n"),
    );
    let url = project.publish("m", "[features]\nx = []\n", &[("src/lib.rs", &source(1))]);
    project.sh(&format!(
        "git init -q . && git -c protocol.file.allow=always submodule add -q {url} m"
    ));
    let project = project.committed().with_env("CARGO_DIAG_LOG", "info");
    project.run(&[]);
    let count_and_reads_old_text = || {
        let answer = project.run(&[]);
        (
            behind_cfgs(&verified(&answer.out)).len(),
            answer.err.contains(" cat-file "),
        )
    };
    project.write("m/src/lib.rs", source(2));
    assert_eq!(count_and_reads_old_text(), (1, true));
    assert_eq!(count_and_reads_old_text(), (1, false));
    project.sh(&format!("cd m && git add -A && {COMMIT}"));
    assert_eq!(count_and_reads_old_text(), (0, false));
    project.sh("cd m && git reset -q --soft HEAD~");
    assert_eq!(count_and_reads_old_text().0, 1);
}
