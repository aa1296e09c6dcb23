//! `--format text`, in each interface.

use serde_json::{Value, json};

use crate::support::mcp::Mcp;
use crate::support::*;

const MOVED: &str =
    "pub fn f() {\n    let s = String::new();\n    drop(s); // gone\n    drop(s);\n}\n";

#[test]
fn lines_stand_in_source_order_and_a_fix_shows_its_result() {
    let text = Project::lib(MOVED).text(&[]);
    let lines: Vec<&str> = text.lines().collect();
    assert_eq!(
        lines[..2],
        [
            "failed: 1 error",
            "E0382 src/lib.rs:4:10 in f: use of moved value: `s`"
        ]
    );
    assert!(
        lines[2].starts_with("2 let «s» = String::new(); ← move occurs"),
        "{text}"
    );
    assert_eq!(lines[3], "3 drop(«s»); // gone ← value moved here");
    assert_eq!(lines[4], "4 drop(«s»); ← value used here after move");
    assert_eq!(lines[6..], ["3= drop(s.clone()); // gone"]);
}

#[test]
fn a_pass_is_one_line_and_an_error_starts_with_its_word() {
    assert_eq!(
        Project::lib(CLEAN).text(&[]),
        "ok: cargo check --workspace --lib --bins --tests --examples\n"
    );
    assert!(Project::empty().text(&[]).starts_with("error: "));
}

#[test]
fn a_few_other_places_show_their_lines() {
    let text = Project::lib(&format!("{BROKEN}pub fn g() -> u32 {{ \"too\" }}\n")).text(&[]);
    assert_has(&text, "4 pub fn g() -> u32 { «\"too\"» }");
}

#[test]
fn old_warnings_take_a_line_until_they_are_asked_for() {
    let project = Project::lib(UNUSED_MUT).committed();
    assert_has(project.text(&[]), "«mut n»");
    project.write(
        "src/lib.rs",
        format!("{UNUSED_MUT}\npub fn g(fresh: u8) {{}}\n"),
    );
    let text = project.text(&[]);
    assert_has(&text, "\nwarning unused_mut src/lib.rs:2:9\n");
    assert_has(&text, "«fresh»");
    for flags in [&["--only", "unused_mut"][..], &["--full"]] {
        assert_has(project.text(flags), "«mut n»");
    }
}

#[test]
fn the_budget_holds_and_what_is_cut_is_counted() {
    let source: String = (0..60)
        .map(|n| format!("pub fn f{n}() {{ missing{n}() }}\n"))
        .collect();
    let text = Project::lib(&source).text(&["--max-bytes", "1000"]);
    assert!(
        text.len() <= 1_001 && text.starts_with("failed: 60 errors"),
        "{text}"
    );
    assert_has(
        &text,
        &format!(
            "errors not shown: {} E0425",
            60 - text.matches("\nE0425 ").count()
        ),
    );
}

#[test]
fn a_text_server_calls_only_an_error_an_error() {
    let project = Project::lib(MOVED);
    let mut mcp = Mcp::start(&project, &["--format", "text"]);
    let call = mcp.begin("check", json!({}));
    assert_eq!(
        mcp.text(call),
        (project.text(&[]).trim_end().to_owned(), false)
    );
    let call = mcp.begin("check", json!({"checker": "none"}));
    assert!(matches!(mcp.text(call), (text, true) if text.starts_with("error: ")));
}

#[test]
fn the_hook_speaks_text() {
    let project = Project::lib(MOVED);
    let event = json!({"hook_event_name": "PostToolUse", "cwd": project.root, "tool_input": {"file_path": "src/lib.rs"}});
    let answer = Project::feed(
        project.command(&["hook", "--format", "text"]),
        &event.to_string(),
    );
    let reply: Value = serde_json::from_str(&answer.out).unwrap();
    assert_eq!(
        reply["hookSpecificOutput"]["additionalContext"],
        project.text(&[]).trim_end()
    );
}
