//! The language server with the real rust-analyzer behind it.

use serde_json::{Value, json};

use crate::support::lsp::{Lsp, at};
use crate::support::*;

const LIB: &str = "src/lib.rs";

pub fn analyzer() -> String {
    std::env::var("CARGO_DIAG_ANALYZER")
        .expect("run these tests through scripts/test, which provides rust-analyzer")
}

/// Two rust-analyzers list the same completions in different orders.
fn in_order(mut answer: Value) -> Value {
    if let Some(items) = answer.get_mut("items").and_then(Value::as_array_mut) {
        items.sort_by_key(Value::to_string);
    }
    answer
}

fn sources(lsp: &Lsp) -> Vec<&str> {
    lsp.marks(LIB)
        .iter()
        .map(|mark| mark["source"].as_str().unwrap())
        .collect()
}

#[test]
fn unsaved_text_gets_rust_analyzers_marks_and_one_mistake_shows_once() {
    let project = Project::lib(CLEAN);
    let mut lsp = Lsp::start(&project, &["--analyzer"]);
    lsp.configuration = json!({"rust-analyzer": {"checkOnSave": true}});
    lsp.notify(
        "workspace/didChangeConfiguration",
        json!({"settings": null}),
    );
    lsp.open(LIB, CLEAN);
    for (source, code) in [
        ("fn g() {}\npub fn f() {\n    g(1);\n}\n", "E0061"),
        (BROKEN, "E0308"),
    ] {
        lsp.edit(LIB, json!({"text": source}));
        lsp.until(|lsp| sources(lsp) == ["rust-analyzer"]);
        lsp.save(LIB, source);
        lsp.until(|lsp| sources(lsp).contains(&"rustc"));
        assert_eq!(
            (sources(&lsp), &lsp.marks(LIB)[0]["code"]),
            (vec!["rustc"], &json!(code))
        );
        // A second mistake shows that rust-analyzer has had its say on the first one too.
        lsp.edit(
            LIB,
            json!({"text": format!("{source}pub fn h() -> u8 {{ true }}\n")}),
        );
        lsp.until(|lsp| sources(lsp).contains(&"rust-analyzer"));
        assert_eq!(sources(&lsp), ["rustc", "rust-analyzer"]);
        lsp.save(LIB, CLEAN);
        lsp.wait_for_marks(LIB, 0);
    }
    assert!(
        lsp.sent("$/progress")
            .all(|params| !params["token"].to_string().contains("flycheck"))
    );
}

#[test]
fn a_clean_crate_with_a_proc_macro_never_shows_an_error() {
    let source = "#[derive(pm::Make)]\npub struct S;\npub fn f() -> u32 { made() }\n";
    let derive = "#[proc_macro_derive(Make)]\npub fn make(_: TokenStream) -> TokenStream { \"fn made() -> u32 { 1 }\".parse().unwrap() }\n";
    let project = Project::lib(source).with_proc_macro(derive);
    let mut lsp = Lsp::start(&project, &["--analyzer"]);
    lsp.open(LIB, source);
    lsp.edit(
        LIB,
        json!({"text": format!("{source}// unsaved\n#[cfg(any())] fn off() {{}}\n")}),
    );
    lsp.until(|lsp| lsp.checks_done() > 0 && !lsp.marks(LIB).is_empty());
    let marks = lsp
        .sent("textDocument/publishDiagnostics")
        .flat_map(|params| params["diagnostics"].as_array().unwrap());
    marks.for_each(|mark| assert_eq!(mark["severity"], 4, "{mark}"));
}

#[test]
fn answers_through_the_bridge_equal_rust_analyzers_own() {
    let source = "pub struct Point { pub x: u8 }\npub fn   f(point: Point) -> u8 {\n    let mut n = point.x;\n    n\n}\n";
    let project = Project::lib(source);
    let actions =
        json!({"codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix"]}}});
    let params = json!({"capabilities": {"textDocument": {"codeAction": actions}}, "initializationOptions": {"checkOnSave": false}});
    let mut bridge = Lsp::start_with(&project, &["--analyzer"], params.clone());
    let mut direct = Lsp::of(project.program(&analyzer()), &project, params);
    for lsp in [&mut bridge, &mut direct] {
        lsp.open(LIB, source);
        lsp.wait_for_analyzer();
    }
    for (method, params) in [
        ("completion", json!({"position": at(2, 22)})),
        ("definition", json!({"position": at(2, 22)})),
        ("rename", json!({"position": at(0, 12), "newName": "Spot"})),
        (
            "formatting",
            json!({"options": {"tabSize": 4, "insertSpaces": true}}),
        ),
        ("hover", json!({"position": at(0, 12)})),
    ] {
        let own = in_order(direct.ask(method, LIB, params.clone()));
        assert!(own != Value::Null && own != json!([]), "{method}");
        assert_eq!(in_order(bridge.ask(method, LIB, params)), own, "{method}");
    }
    assert_eq!(
        bridge.capabilities["completionProvider"],
        direct.capabilities["completionProvider"]
    );
    assert!(bridge.capabilities["diagnosticProvider"].is_null());

    bridge.until(|lsp| sources(lsp) == ["rustc"]);
    let hover =
        bridge.ask("hover", LIB, json!({"position": at(2, 12)}))["contents"]["value"].to_string();
    assert!(
        hover.contains("n: u8") && hover.contains("unused_mut"),
        "{hover}"
    );
    let range = json!({"start": at(2, 12), "end": at(2, 12)});
    let (merged, own) = (bridge.actions(LIB, &range), direct.actions(LIB, &range));
    assert_eq!(
        (&merged[0]["title"], &merged[1..]),
        (&json!("remove this `mut`"), &own[..])
    );
    bridge.child.stdin = None;
    drop(direct);
    project.wait_until_only(&[]);
}

#[test]
fn a_cancellation_passes_through_and_a_death_in_mid_request_is_survived() {
    let project = Project::lib(CLEAN);
    let mut lsp = Lsp::start(&project, &["--analyzer"]);
    lsp.open(LIB, CLEAN);
    lsp.wait_for_analyzer();
    let (process, params) = (project.process("rust-analyzer"), json!({"query": "Vec#*"}));
    signal(process, "STOP");
    let cancelled = lsp.send("workspace/symbol", params.clone());
    lsp.notify("$/cancelRequest", json!({"id": cancelled}));
    lsp.sync();
    signal(process, "CONT");
    assert_eq!(lsp.response(cancelled)["error"]["code"], -32800);

    signal(process, "STOP");
    let pending = lsp.send("workspace/symbol", params.clone());
    lsp.sync();
    signal(process, "KILL");
    assert_eq!(lsp.response(pending).get("result"), Some(&Value::Null));
    assert_eq!(
        lsp.request("workspace/symbol", params).get("result"),
        Some(&Value::Null)
    );
    lsp.save(LIB, BROKEN);
    lsp.wait_for_marks(LIB, 1);
    assert_eq!(
        lsp.shown()
            .iter()
            .filter(|message| message.contains("rust-analyzer stopped"))
            .count(),
        1
    );
}

#[test]
fn a_missing_or_broken_rust_analyzer_is_told_once_and_cargo_goes_on() {
    let missing = Project::lib(BROKEN).with_env("CARGO_DIAG_ANALYZER", "/nonexistent");
    // What a rustup proxy does without the component. The real one would run on a machine that has it.
    let proxy = Project::lib(BROKEN);
    let script = proxy.script(
        "../bin/rust-analyzer",
        "echo \"error: Unknown binary 'rust-analyzer'\" >&2; exit 1",
    );
    for project in [missing, proxy.with_env("CARGO_DIAG_ANALYZER", script)] {
        let mut lsp = Lsp::start(&project, &["--analyzer"]);
        lsp.wait_for_marks(LIB, 1);
        assert_eq!(
            lsp.ask("completion", LIB, json!({"position": at(0, 0)})),
            Value::Null
        );
        assert_eq!(lsp.shown().len(), 1);
        assert_has(lsp.shown()[0], "rust-analyzer does not run");
    }
}

#[test]
fn nothing_that_rust_analyzer_started_outlives_the_editor() {
    let project = Project::lib(CLEAN).with_gate();
    let mut lsp = Lsp::start_with(
        &project,
        &["--analyzer"],
        json!({"initializationOptions": {"cargo": {"targetDir": true}}}),
    );
    eventually("both run the build script", || {
        lsp.sync();
        project
            .processes()
            .iter()
            .filter(|(_, name)| name.starts_with("build-script"))
            .count()
            == 2
    });
    signal(lsp.child.id(), "KILL");
    project.wait_until_only(&[]);
}

#[test]
fn quick_fixes_do_not_wait_for_rust_analyzer_to_load() {
    let project = Project::lib(UNUSED_MUT).with_gate();
    project.open_gate();
    project.report(&[]);
    project.shut_gate();
    // With a target directory of its own, rust-analyzer runs the build script again, and waits at the gate.
    let mut lsp = Lsp::start_with(
        &project,
        &["--analyzer"],
        json!({"initializationOptions": {"cargo": {"targetDir": true}}}),
    );
    lsp.open(LIB, UNUSED_MUT);
    let range = lsp.wait_for_marks(LIB, 1)[0]["range"].clone();
    signal(project.process("rust-analyzer"), "STOP");
    assert_eq!(lsp.actions(LIB, &range)[0]["title"], "remove this `mut`");
}

/// Fails the first request for hints, as the real one does when the request happens to meet its loading.
const LOADING_ANALYZER: &str = r#"[ "$1" = --version ] && echo rust-analyzer && exit
say() { printf 'Content-Length: %d\r\n\r\n%s' ${#1} "$1"; }
answer='"error":{"code":-32801,"message":"content modified"}'
while read -r head && read -r _; do
    body=$(dd bs=1 count="$(echo "$head" | tr -dc 0-9)" 2>/dev/null)
    id=$(echo "$body" | sed -n 's/.*"id":\([^,}]*\).*/\1/p')
    case $body in
    *'"method":"initialize"'*) say "{\"id\":$id,\"result\":{\"capabilities\":{}}}" ;;
    *'"method":"textDocument/inlayHint"'*) say "{\"id\":$id,$answer}"; answer='"result":["hint"]' ;;
    esac
done"#;

#[test]
fn a_request_that_rust_analyzer_drops_without_an_edit_is_made_again() {
    let project = Project::lib(CLEAN);
    let script = project.script("../bin/rust-analyzer", LOADING_ANALYZER);
    let project = project.with_env("CARGO_DIAG_ANALYZER", script);
    let mut lsp = Lsp::start(&project, &["--analyzer"]);
    assert_eq!(lsp.ask("inlayHint", LIB, json!({})), json!(["hint"]));
}

fn has_definition(lsp: &mut Lsp, position: Value) -> bool {
    let found = lsp.ask("definition", LIB, json!({"position": position}));
    found.get(0).is_some()
}

#[test]
fn navigation_works_once_a_manifest_that_was_broken_at_the_start_is_repaired() {
    let source = "mod m;\npub fn f() { m::g() }\n";
    let project = Project::lib(source).with("src/m.rs", "pub fn g() {}\n");
    let right = project.read("Cargo.toml");
    project.write("Cargo.toml", "[package\n");
    let mut lsp = Lsp::start(&project, &["--analyzer"]);
    lsp.open(LIB, source);
    lsp.wait_for_marks("Cargo.toml", 1);
    lsp.wait_for_analyzer();
    assert!(!has_definition(&mut lsp, at(1, 16)));
    project.write("Cargo.toml", right);
    eventually("the definition", || has_definition(&mut lsp, at(1, 16)));
}

#[test]
fn an_open_manifest_gives_no_error() {
    let project = Project::lib(CLEAN);
    let mut lsp = Lsp::start(&project, &["--analyzer"]);
    lsp.open("Cargo.toml", &project.read("Cargo.toml"));
    lsp.wait_for_analyzer();
    let range = json!({"start": at(0, 0), "end": at(1, 0)});
    let params = json!({
        "textDocument": {"uri": lsp.uri("Cargo.toml")},
        "position": at(0, 0), "range": range, "context": {"diagnostics": []},
    });
    for method in [
        "documentSymbol",
        "inlayHint",
        "foldingRange",
        "hover",
        "codeAction",
    ] {
        let response = lsp.request(&format!("textDocument/{method}"), params.clone());
        assert_eq!(response.get("error"), None, "{method}");
    }
}

#[test]
fn a_client_that_takes_no_status_is_told_once_of_missing_sources() {
    let project = Project::lib(CLEAN).with("../library/core/none", "");
    let library = project.outside("library");
    let project = project.with_env("RUST_SRC_PATH", library);
    let params = json!({"capabilities": {"experimental": {}}});
    let mut lsp = Lsp::start_with(&project, &["--analyzer"], params);
    lsp.until(|lsp| lsp.checks_done() > 0 && !lsp.shown().is_empty());
    assert_eq!(lsp.shown().len(), 1);
    assert_has(lsp.shown()[0], "sysroot");
}

#[test]
fn rust_analyzer_gets_cargos_features_and_the_editors_section() {
    let source = "#[cfg(feature = \"a\")]\npub fn a() {}\n#[cfg(feature = \"b\")]\npub fn b() {}\n\
        #[cfg(not(mine))]\npub fn c() {}\n";
    let rest = "[features]\na = []\nb = []\n[package.metadata.diag]\nargs = [\"-Fa\"]\n\
        [lints.rust]\nunexpected_cfgs = \"allow\"\n";
    let project = Project::lib(source).with("Cargo.toml", manifest("demo", rest));
    let mut lsp = Lsp::start(&project, &["--analyzer"]);
    lsp.configuration = json!({"rust-analyzer": {"cargo": {"cfgs": ["mine"]}}});
    lsp.open(LIB, source);
    let inactive = |lsp: &Lsp| -> Vec<u64> {
        let line = |mark: &Value| mark["range"]["start"]["line"].as_u64().unwrap();
        let mut lines: Vec<u64> = lsp.marks(LIB).iter().map(line).collect();
        lines.sort_unstable();
        lines
    };
    lsp.until(|lsp| inactive(lsp) == [2, 4]);
    project.replace("Cargo.toml", "-Fa", "-Fb");
    lsp.until(|lsp| inactive(lsp) == [0, 4]);
}
