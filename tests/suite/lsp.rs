//! The language server without rust-analyzer.

use serde_json::json;

use crate::support::lsp::{Lsp, at};
use crate::support::*;

const LIB: &str = "src/lib.rs";

#[test]
fn marks_carry_code_link_related_places_and_tags() {
    let project = Project::lib(&format!(
        "{BROKEN}#[deprecated] fn old() {{}}\npub fn g(x: u8) {{ old() }}\n"
    ));
    let mut lsp = Lsp::start(&project, &[]);
    let marks = lsp.wait_for_marks(LIB, 3);
    assert_eq!(
        [&marks[0]["code"], &marks[0]["source"], &marks[0]["message"]],
        [
            "E0308",
            "rustc",
            "mismatched types\nexpected `u32`, found `&str`"
        ]
    );
    assert_eq!(
        (&marks[0]["range"], &marks[0]["severity"]),
        (&json!({"start": at(1, 4), "end": at(1, 10)}), &json!(1))
    );
    assert_has(&marks[0]["codeDescription"]["href"], "E0308.html");
    assert_eq!(
        marks[0]["relatedInformation"][0]["location"]["range"]["start"],
        at(0, 14)
    );
    assert_eq!(
        [&marks[1]["tags"], &marks[2]["tags"]],
        [&json!([1]), &json!([2])]
    );
    lsp.until(|lsp| lsp.checks_done() == 1);
    assert_eq!(
        lsp.request("textDocument/definition", json!({}))["error"]["code"],
        -32601
    );
}

#[test]
fn ranges_follow_the_encoding_that_the_editor_prefers() {
    let project = Project::lib("pub fn f() -> u8 { \"é🦀\"; true }\n");
    for (encoding, character) in [("utf-8", 29), ("utf-16", 26), ("utf-32", 25)] {
        let mut lsp = Lsp::start_with(
            &project,
            &[],
            json!({"capabilities": {"general": {"positionEncodings": [encoding]}}}),
        );
        assert_eq!(lsp.capabilities["positionEncoding"], encoding);
        assert_eq!(
            lsp.wait_for_marks(LIB, 1)[0]["range"]["start"],
            at(0, character)
        );
    }
}

#[test]
fn marks_come_while_cargo_still_runs() {
    let project = Project::pair("", "")
        .with("b/Cargo.toml", manifest("b", ""))
        .with("b/src/lib.rs", BROKEN)
        .with_gate();
    project.sh("mv build.rs a/");
    let mut lsp = Lsp::start_with(
        &project,
        &[],
        json!({"initializationOptions": {"args": ["-j", "4"]}}),
    );
    lsp.wait_for_marks("b/src/lib.rs", 1);
    assert_eq!(lsp.checks_done(), 0);
}

#[test]
fn changes_on_disk_set_and_clear_marks_without_a_save() {
    let project = Project::lib(BROKEN);
    let mut lsp = Lsp::start(&project, &[]);
    lsp.open(LIB, BROKEN);
    lsp.wait_for_marks(LIB, 1);
    project.move_in(LIB, "pub mod deep;\n");
    project.write("src/deep/mod.rs", BROKEN);
    lsp.wait_for_marks("src/deep/mod.rs", 1);
    lsp.wait_for_marks(LIB, 0);
    project.write("src/deep/mod.rs", CLEAN);
    lsp.wait_for_marks("src/deep/mod.rs", 0);
    project.write("Cargo.toml", "[package]\nname = \"demo\n");
    let mark = &lsp.wait_for_marks("Cargo.toml", 1)[0];
    assert_eq!(
        (&mark["source"], &mark["range"]["start"]["line"]),
        (&json!("cargo"), &json!(1))
    );
    project.write("Cargo.toml", manifest("demo", ""));
    lsp.wait_for_marks("Cargo.toml", 0);
}

#[test]
fn a_burst_of_saves_gives_one_check_and_a_late_run_never_wins() {
    let project = Project::lib(BROKEN).with_gate().counting_cargo();
    let mut lsp = Lsp::start(&project, &[]);
    lsp.open(LIB, BROKEN);
    project.wait_at_gate();
    lsp.save(LIB, UNUSED_MUT);
    for _ in 0..20 {
        lsp.notify(
            "textDocument/didSave",
            json!({"textDocument": {"uri": lsp.uri(LIB)}}),
        );
    }
    project.wait_at_gate();
    project.open_gate();
    lsp.until(|lsp| lsp.checks_done() == 1);
    assert_eq!(
        (&lsp.marks(LIB)[0]["code"], project.checks_run()),
        (&json!("unused_mut"), 2)
    );
    assert!(
        lsp.sent("textDocument/publishDiagnostics")
            .all(|params| !params.to_string().contains("E0308"))
    );
}

#[test]
fn marks_and_fixes_move_with_unsaved_text_and_go_with_their_own() {
    let project = Project::lib(UNUSED_MUT);
    let mut lsp = Lsp::start(&project, &[]);
    lsp.open(LIB, UNUSED_MUT);
    lsp.wait_for_marks(LIB, 1);
    lsp.edit(
        LIB,
        json!({"text": format!("// 🦀\n{}", UNUSED_MUT.replace("let", "/* é */ let").replace("= 1", "=  1"))}),
    );
    lsp.until(|lsp| lsp.marks(LIB)[0]["range"] == json!({"start": at(2, 16), "end": at(2, 21)}));
    let range = lsp.marks(LIB)[0]["range"].clone();
    let action = lsp.actions(LIB, &range).remove(0);
    assert_eq!(
        action["edit"]["changes"][lsp.uri(LIB)],
        json!([{"range": {"start": at(2, 16), "end": at(2, 20)}, "newText": ""}])
    );
    lsp.apply(LIB, &action);
    lsp.wait_for_marks(LIB, 0);
    assert!(lsp.actions(LIB, &range).is_empty());
    lsp.edit(LIB, json!({"text": UNUSED_MUT}));
    lsp.wait_for_marks(LIB, 1);
}

#[test]
fn a_fix_that_only_adds_text_cannot_be_applied_twice() {
    let whole = json!({"start": at(0, 0), "end": at(9, 0)});
    for source in [
        "use std::fmt;\npub fn f(_: HashMap<u8, u8>, _: fmt::Error) {}\n",
        "fn g(_: &u8) {}\npub fn f(x: u8) { g(x) }\n",
        "pub fn f(x: u8) -> Option<u8> { x }\n",
        "pub fn f(x: u8) {}\r\n",
    ] {
        let project = Project::lib(source);
        let mut lsp = Lsp::start(&project, &[]);
        lsp.open(LIB, source);
        lsp.wait_for_marks(LIB, 1);
        let action = lsp.actions(LIB, &whole).remove(0);
        lsp.apply(LIB, &action);
        assert!(lsp.actions(LIB, &whole).is_empty(), "{source}");
        lsp.wait_for_marks(LIB, 0);
    }
}

#[test]
fn a_hover_starts_with_the_explanation_and_does_not_repeat_the_message() {
    let project = Project::lib(&format!("{BROKEN}compile_error!(\"![x](y) <b>\");\n"));
    let mut lsp = Lsp::start(&project, &[]);
    lsp.wait_for_marks(LIB, 2);
    let mut hover = |position| lsp.ask("hover", LIB, json!({"position": position}));
    let text = hover(at(1, 6))["contents"]["value"].to_string();
    assert_has(&text[..50], "E0308**: Expected type did not match");
    assert_lacks(text, "mismatched types");
    assert_eq!(
        (hover(at(3, 2)), hover(at(0, 1))),
        (json!(null), json!(null))
    );
}

#[test]
fn a_strange_diagnostic_of_another_server_costs_no_fix() {
    let project = Project::lib(UNUSED_MUT);
    let mut lsp = Lsp::start(&project, &[]);
    lsp.open(LIB, UNUSED_MUT);
    let mark = lsp.wait_for_marks(LIB, 1).remove(0);
    let strange = json!({"range": mark["range"], "message": {"kind": "markdown"}, "code": 1.5});
    let params = json!({"range": mark["range"], "context": {"diagnostics": [strange, mark]}});
    assert_eq!(
        lsp.ask("codeAction", LIB, params)[0]["title"],
        "remove this `mut`"
    );
}

#[test]
fn several_folders_a_crate_below_and_a_linked_folder() {
    let project = Project::empty()
        .with("one/deep/Cargo.toml", manifest("one", ""))
        .with("one/deep/src/lib.rs", BROKEN);
    let project = project
        .with("real/Cargo.toml", manifest("two", ""))
        .with("real/src/lib.rs", UNUSED_MUT);
    project.sh("ln -s real two");
    let folder = |name: &str| json!({"name": name, "uri": lsp_types::Url::from_file_path(project.path(name)).unwrap()});
    let mut lsp = Lsp::start_with(&project, &[], json!({"workspaceFolders": [folder("one")]}));
    lsp.notify(
        "workspace/didChangeWorkspaceFolders",
        json!({"event": {"added": [folder("two")], "removed": []}}),
    );
    lsp.wait_for_marks("one/deep/src/lib.rs", 1);
    lsp.wait_for_marks("two/src/lib.rs", 1);
    lsp.notify(
        "workspace/didChangeWorkspaceFolders",
        json!({"event": {"added": [], "removed": [folder("one")]}}),
    );
    lsp.wait_for_marks("one/deep/src/lib.rs", 0);
    assert_eq!(lsp.marks("two/src/lib.rs").len(), 1);
}

#[test]
fn opening_a_file_of_a_nested_workspace_checks_that_too() {
    let project = Project::lib(CLEAN)
        .with("fuzz/Cargo.toml", manifest("fuzz", "[workspace]\n"))
        .with("fuzz/src/lib.rs", BROKEN);
    let mut lsp = Lsp::start(&project, &[]);
    lsp.open("fuzz/src/lib.rs", BROKEN);
    assert_eq!(lsp.wait_for_marks("fuzz/src/lib.rs", 1)[0]["code"], "E0308");
}

#[test]
fn settings_choose_the_checker_and_a_cut_is_announced() {
    let project =
        Project::lib("pub fn f(v: &[u8]) -> bool { v.len() == 0 }\npub fn g(a: u8, b: u8) {}\n");
    let mut lsp = Lsp::start_with(
        &project,
        &[],
        json!({"initializationOptions": {"maxDiagnostics": 1}}),
    );
    lsp.until(|lsp| lsp.checks_done() == 1);
    assert_eq!(lsp.marks(LIB).len(), 1);
    assert_has(lsp.shown().concat(), "showing 1 of 2");
    lsp.configuration = json!({"cargo-diag": {"checker": "clippy", "maxDiagnostics": 9}});
    lsp.notify(
        "workspace/didChangeConfiguration",
        json!({"settings": null}),
    );
    assert_eq!(lsp.wait_for_marks(LIB, 3)[0]["source"], "clippy");
    lsp.configuration = json!({"cargo-diag": {"args": ["--target-dir", "x"]}});
    lsp.notify(
        "workspace/didChangeConfiguration",
        json!({"settings": null}),
    );
    lsp.until(|lsp| lsp.shown().concat().contains("--target-dir"));
}

#[test]
fn exit_ends_everything_with_the_protocols_code() {
    let project = Project::lib(CLEAN).with_gate();
    for (shuts_down, code) in [(true, 0), (false, 1)] {
        let mut lsp = Lsp::start(&project, &[]);
        project.wait_at_gate();
        if shuts_down {
            assert_eq!(
                lsp.request("shutdown", json!(null)).get("result"),
                Some(&json!(null))
            );
        }
        lsp.notify("exit", json!(null));
        project.wait_until_only(&[]);
        assert_eq!(lsp.child.wait().unwrap().code(), Some(code));
    }
}
