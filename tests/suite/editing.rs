//! What becomes of marks and fixes as someone types, and where the hard ones stand.

use serde_json::{Value, json};

use crate::support::lsp::{Lsp, at};
use crate::support::*;

const LIB: &str = "src/lib.rs";
const MOVED: &str = "pub fn f(s: String) {\n    drop(s);\n    drop(s);\n}\n";

/// A server that has checked `source`, with that open.
fn opened(project: &Project, flags: &[&str]) -> Lsp {
    let mut lsp = Lsp::start(project, flags);
    lsp.open(LIB, &project.read(LIB));
    lsp.until(|lsp| lsp.checks_done() == 1);
    lsp
}

fn everywhere() -> Value {
    json!({"start": at(0, 0), "end": at(99, 0)})
}

fn titles(lsp: &mut Lsp, file: &str) -> Vec<String> {
    lsp.actions(file, &everywhere())
        .iter()
        .map(|action| action["title"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn a_mark_goes_with_the_code_of_its_statement_or_of_a_related_place_and_with_nothing_else() {
    type Edit = (&'static str, &'static str, bool);
    let mismatch = "pub fn f() {\n    let _s: String = \"x\";\n    let _other = 1;\n}\n";
    let arity = "fn g(_: u8, _: u8) {\n    let _body = 1;\n}\npub fn f() {\n    g(1);\n}\n";
    let cases: [(&str, &[Edit]); 3] = [
        (
            mismatch,
            &[
                ("String", "&str", false),
                ("= 1", "= 2", true),
                (" = \"x\";", "\n        =   \"x\" ; // &str", true),
            ],
        ),
        (
            arity,
            &[
                ("g(1)", "g(1, 2)", false),
                ("g(1)", "// g(1)", false),
                (", _: u8", "", false),
                ("= 1", "= 2", true),
                ("g(1)", "g( /* one */ 1 )", true),
            ],
        ),
        (
            MOVED,
            &[
                ("    drop(s);\n", "", false),
                ("drop(s);", "drop(&s);", false),
                ("drop(s);", "drop(s); // maybe .clone() here", true),
                ("drop(s)", "drop(s/* .clone() */)", true),
            ],
        ),
    ];
    for (source, edits) in cases {
        let project = Project::lib(source);
        let mut lsp = opened(&project, &[]);
        for (old, new, stays) in edits {
            lsp.edit(LIB, json!({"text": source.replacen(old, new, 1)}));
            lsp.sync();
            assert_eq!(lsp.marks(LIB).len(), usize::from(*stays), "{new}");
            assert!(*stays || titles(&mut lsp, LIB).is_empty(), "{new}");
            lsp.edit(LIB, json!({"text": source}));
            lsp.wait_for_marks(LIB, 1);
        }
    }
}

#[test]
fn a_mark_that_has_gone_does_not_hide_rust_analyzers() {
    let source = "fn g(_: u8, _: u8) {}\npub fn f() {\n    g(1);\n}\n";
    let project = Project::lib(source);
    let mut lsp = opened(&project, &["--analyzer"]);
    lsp.edit(LIB, json!({"text": source.replace("g(1)", "g(1, true)")}));
    lsp.until(|lsp| matches!(lsp.marks(LIB), [mark] if mark["source"] == "rust-analyzer" && mark["code"] == "E0308"));
}

#[test]
fn a_missing_bracket_or_quote_is_one_mark_near_its_cause() {
    let source = "pub fn a(v: &[u8]) -> usize {\n    if v.is_empty() {\n        println!(\"none here\");\n    }\n    \
                  v.iter().filter(|x| **x > 1).count()\n}\n\npub fn b() -> String {\n    format!(\"it is {}\", a(&[1]))\n}\n";
    let project = Project::lib(source);
    let mut lsp = opened(&project, &["--analyzer"]);
    lsp.wait_for_analyzer();
    for (old, new, line) in [
        ("    }\n", "", 1),
        ("))\n}\n", "))\n", 7),
        ("> 1)", "> 1", 4),
        ("here\"", "here", 2),
        ("\"none", "none", 2),
        ("() {\n        p", "()\n        p", 0),
    ] {
        let (broken, done) = (source.replacen(old, new, 1), lsp.checks_done());
        lsp.save(LIB, &broken);
        lsp.until(|lsp| lsp.checks_done() > done);
        // Rust-analyzer answers in order, so it has seen the text by now.
        lsp.ask("foldingRange", LIB, json!({}));
        lsp.until(|lsp| matches!(lsp.marks(LIB), [mark] if mark["source"] == "rustc"));
        assert_eq!(
            (
                &lsp.marks(LIB)[0]["range"]["start"]["line"],
                lsp.marks("Cargo.toml").len()
            ),
            (&json!(line), 0),
            "{broken}"
        );
        lsp.edit(LIB, json!({"text": source}));
        lsp.until(|lsp| lsp.marks(LIB).iter().all(|mark| mark["source"] != "rustc"));
    }
}

#[test]
fn progress_begins_before_the_workspace_is_read() {
    // No run follows this setting, so only the reading can show.
    let project = Project::lib(BROKEN).with(
        "Cargo.toml",
        manifest("demo", "[package.metadata.diag]\nchecker = 1\n"),
    );
    let lsp = opened(&project, &[]);
    let begin = &lsp.sent("$/progress").next().unwrap()["value"];
    assert_eq!(
        (&begin["kind"], &begin["message"]),
        (&json!("begin"), &json!("reading the workspace"))
    );
    assert_eq!(lsp.marks("Cargo.toml").len(), 1);
}

#[test]
fn the_explanation_comes_before_an_items_documentation() {
    let project = Project::lib("pub fn f(_: Vec) {}\n");
    let mut lsp = opened(&project, &["--analyzer"]);
    lsp.wait_for_analyzer();
    let hover =
        lsp.ask("hover", LIB, json!({"position": at(0, 13)}))["contents"]["value"].to_string();
    assert!(hover.find("E0107").unwrap() < hover.find("growable array").unwrap());
}

#[test]
fn an_editor_gets_the_cause_the_rename_the_api_and_the_manifests_fix() {
    let project =
        crate::dependencies::project("client.upload(); dep::Client::from_entropy(); old();");
    project.replace(LIB, "pub fn f", "mod m;\npub fn old() {}\npub fn f");
    let project = project
        .with("src/m.rs", "pub fn _h() { crate::old() }\n")
        .committed();
    project.replace(LIB, "fn old", "fn newer");
    let mut lsp = opened(&project, &[]);
    assert_has(json!(lsp.marks(LIB)), "was renamed to `newer`");
    assert_has(json!(lsp.marks(LIB)), "fn seeded() -> Client");
    let actions = lsp.actions(LIB, &everywhere());
    let files_of = |words: &str| {
        let action = actions
            .iter()
            .find(|action| action["title"].as_str().unwrap().contains(words))
            .unwrap();
        action["edit"]["changes"]
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(
        files_of("at all its uses"),
        [lsp.uri(LIB), lsp.uri("src/m.rs")].into()
    );
    assert_eq!(files_of("files"), [lsp.uri("Cargo.toml")].into());
}

#[test]
fn a_title_shows_code_only_where_that_tells_something() {
    let project = Project::lib("pub fn f(_: &str, b: &str) -> &str { b }\npub fn g(_: Error) {}\n");
    let titles = titles(&mut opened(&project, &[]), LIB);
    assert_eq!(titles[0], "consider introducing a named lifetime parameter");
    assert!(
        titles
            .iter()
            .any(|title| title.ends_with("`use std::io::Error;`")),
        "{titles:?}"
    );
}

#[test]
fn all_of_a_lint_is_fixed_at_once_but_no_comment_or_gated_use_is_lost() {
    let two = "pub fn f() {\n    let mut _a = 1;\n    let _c = (1);\n    let mut b = 1;\n    let mut c = b;\n    let _ = c;\n}\n";
    let gated = "pub fn g() -> u8 { let mut n = 1; #[cfg(windows)] { n += 1; } n }\n";
    let tested = "use std::fmt::Write;\n#[test]\nfn t() { write!(String::new(), \"\").unwrap() }\n";
    let project = Project::lib(&format!(
        "pub mod m;\npub mod gated;\nuse std::{{/* why */ fs}};\n{tested}{two}"
    ));
    let project = project
        .with("src/m.rs", UNUSED_MUT)
        .with("src/gated.rs", gated);
    let mut lsp = opened(&project, &[]);
    let bulk: Vec<String> = titles(&mut lsp, LIB)
        .into_iter()
        .filter(|title| title.starts_with("Fix all"))
        .collect();
    assert_eq!(
        bulk,
        [
            "Fix all 2 of `unused_mut` in this file",
            "Fix all 3 of `unused_mut` in the workspace"
        ]
    );

    assert_has(&lsp.capabilities["codeActionProvider"], "source.fixAll");
    let actions = lsp.ask(
        "codeAction",
        LIB,
        json!({"range": everywhere(), "context": {"diagnostics": [], "only": ["source.fixAll"]}}),
    );
    assert_eq!(
        (actions.as_array().unwrap().len(), &actions[0]["kind"]),
        (1, &json!("source.fixAll"))
    );
    lsp.apply(LIB, &actions[0]);
    lsp.sync();
    let left: Vec<_> = lsp
        .marks(LIB)
        .iter()
        .map(|mark| mark["code"].as_str().unwrap())
        .collect();
    assert_eq!(left, ["unused_imports"; 2]);
}
