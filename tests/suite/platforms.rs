//! What differs between systems: paths, file times and ending processes.
//!
//! These need no shell, git or linker, so `scripts/test-windows` can run them under wine.

use serde_json::{Value, json};

use crate::support::lsp::Lsp;
use crate::support::mcp::Mcp;
use crate::support::processes::{descendants, is_running};
use crate::support::report::records;
use crate::support::*;

const LIB: &str = "src/lib.rs";
const ENDLESS: &str = "#![allow(long_running_const_eval)]\npub const NEVER: () = loop {};\n";

/// The ways in which this system's programs write one path.
fn spellings(project: &Project, file: &str) -> Vec<String> {
    let native = dunce::canonicalize(project.path(file))
        .unwrap()
        .display()
        .to_string();
    let mut spellings = vec![native.clone(), file.to_owned(), format!("./{file}")];
    if cfg!(windows) {
        spellings.extend([
            format!(r"\\?\{native}"),
            native.replace('\\', "/"),
            format!(r".\{}", file.replace('/', r"\")),
        ]);
    }
    if project.path("CARGO.TOML").exists() {
        let (folder, name) = native.split_at(native.len() - file.len());
        spellings.push(folder.to_lowercase() + name);
    }
    spellings
}

/// A library whose user does not compile, with a note that points into the library.
fn pair() -> Project {
    Project::pair("pub fn f(_: u8) {}\n", "pub fn g() { a::f() }\n")
}

#[track_caller]
fn assert_is_of_pair(report: &Value) {
    assert_eq!(records(report)[0]["at"], "b/src/lib.rs:1:14", "{report}");
    assert_has(report, "\"at\":\"a/src/lib.rs:1:8\"");
    assert!(
        report["root"].is_null() && report["unchecked"]["blocked"].is_null(),
        "{report}"
    );
}

#[test]
fn every_spelling_of_a_manifest_gives_the_same_report() {
    let project = pair();
    assert_is_of_pair(&project.report(&[]));
    for manifest in spellings(&project, "Cargo.toml") {
        assert_is_of_pair(&project.report(&["--manifest-path", &manifest]));
    }
}

#[test]
fn every_spelling_of_a_file_filters_alike() {
    let mut project =
        Project::lib(&format!("pub mod m;\n{UNUSED_MUT}")).with("src/m.rs", UNUSED_MUT);
    let mut files = spellings(&project, "src/m.rs");
    if project.path("SRC").exists() {
        files.push("SRC/M.rs".to_owned());
        project.cwd = project.root.to_str().unwrap().to_uppercase().into();
    }
    for file in files {
        let report = project.report(&["--file", &file]);
        assert_eq!(
            records(&report)[0]["at"],
            "src/m.rs:2:9",
            "{file}: {report}"
        );
        assert!(
            records(&report)[0]["also"].is_null() && report["root"].is_null(),
            "{file}: {report}"
        );
    }
}

#[cfg(any(windows, target_os = "macos"))]
#[test]
fn a_module_or_member_that_is_named_in_another_case_is_still_the_users() {
    let project = Project::pair("#[path = \"INNER.rs\"]\npub mod inner;\n", "")
        .with("a/src/inner.rs", UNUSED_MUT);
    project.replace("Cargo.toml", "\"a\"", "\"A\"");
    project.replace("b/Cargo.toml", "../a", "../A");
    assert_eq!(records(&project.report(&[]))[0]["at"], "a/src/inner.rs:2:9");
    assert_eq!(project.report(&["--fix"])["fixed"]["applied"], 1);
}

#[test]
fn the_standard_library_is_not_the_users_code() {
    let project = Project::lib("pub fn f() {\n    let _: u8 = vec![1];\n    String::new(1);\n}\n");
    let report = project.report(&[]);
    assert_eq!(records(&report)[0]["at"], "src/lib.rs:2:17", "{report}");
    assert_lacks(&report, "library/");
}

#[test]
fn a_fix_keeps_crlf_in_a_folder_with_a_space_and_an_accent() {
    let crlf = UNUSED_MUT.replace('\n', "\r\n");
    let mut project = Project::empty()
        .with("é f/Cargo.toml", manifest("demo", ""))
        .with("é f/src/lib.rs", &crlf);
    project.cwd = project.path("é f");
    assert_has(project.text(&["--fix", "--dry-run"]), "let n = 1;");
    assert_eq!(project.report(&["--fix"])["fixed"]["applied"], 1);
    assert_eq!(project.read("é f/src/lib.rs"), crlf.replace("mut ", ""));
}

#[test]
fn rustfmt_names_the_same_file_as_the_compiler() {
    let project = Project::lib(&CLEAN.replace("fn f", "fn  f"));
    assert_has(project.text(&["fmt"]), "error fmt src/lib.rs:1:");
    assert_eq!(project.report(&["fmt", "--fix"])["status"], "ok");
    assert_eq!(project.read(LIB), CLEAN);
}

#[test]
fn what_cargo_has_built_is_not_compiled_again() {
    let project = Project::lib(CLEAN);
    let built = || {
        let files = project.path("target/debug/deps").read_dir().unwrap();
        files
            .map(|file| file.unwrap().metadata().unwrap().modified().unwrap())
            .max()
    };
    project.exec("cargo check --all-targets");
    let before = built();
    assert_eq!(project.report(&[])["status"], "ok");
    assert_eq!(built(), before);
}

#[test]
fn a_file_that_is_moved_in_is_checked_whoever_built_the_last_one() {
    for builder in [
        "cargo check --all-targets",
        env!("CARGO_BIN_EXE_cargo-diag"),
    ] {
        let project = Project::lib(CLEAN);
        project.exec(builder);
        project.move_in(LIB, BROKEN);
        assert_eq!(project.report(&[])["status"], "failed", "{builder}");
    }
}

#[test]
fn mcp_answers_for_its_own_folder_and_for_a_chosen_one() {
    let project = pair();
    let root = project.root.to_str().unwrap();
    for flags in [&[][..], &["--workspace", root]] {
        let mut mcp = Mcp::start(&project, flags);
        assert_is_of_pair(&mcp.call("check", json!({})));
        for path in spellings(&project, "Cargo.toml") {
            assert_is_of_pair(&mcp.call("check", json!({"path": path})));
        }
        let id = mcp.begin("check", json!({"path": ".."}));
        assert_has(mcp.text(id).0, "outside the folders");
        let id = mcp.begin("explain", json!({"code": "E0061"}));
        assert_has(mcp.text(id).0, "number of arguments");
    }
    project.write("b/src/lib.rs", UNUSED_MUT);
    assert_eq!(
        Mcp::start(&project, &[]).call("fix", json!({}))["fixed"]["applied"],
        1
    );
}

#[test]
fn the_hook_reports_from_the_agents_folder() {
    let project = pair();
    for (session, file) in spellings(&project, "b/src/lib.rs").iter().enumerate() {
        let event = json!({
            "hook_event_name": "PostToolUse", "session_id": session.to_string(), "cwd": project.root,
            "tool_name": "Edit", "tool_input": {"file_path": file},
        });
        let answer = Project::feed(
            project.command(&["hook", "--format", "json"]),
            &event.to_string(),
        );
        let reply: Value =
            serde_json::from_str(&answer.out).unwrap_or_else(|_| panic!("{file}: {}", answer.err));
        let context = reply["hookSpecificOutput"]["additionalContext"]
            .as_str()
            .unwrap();
        assert_is_of_pair(&serde_json::from_str(&context[context.find('{').unwrap()..]).unwrap());
    }
}

#[test]
fn the_check_of_the_start_hook_goes_on_after_it_has_answered() {
    let project = Project::lib(CLEAN);
    let mut talk = talk::Talk::new(&project, "one");
    // As Cursor writes a root: `/c:/Users` on Windows.
    let root = project.root.to_str().unwrap().replace('\\', "/");
    talk.id = json!({"session_id": "one", "workspace_roots": [format!("/{}", root.trim_start_matches('/'))]});
    talk.start_without_waiting("startup");
    eventually("the library is checked", || {
        let files = std::fs::read_dir(project.path("target/debug/deps"));
        let mut files = files.into_iter().flatten().flatten();
        files.any(|file| file.path().extension().is_some_and(|it| it == "rmeta"))
    });
    project.write(LIB, BROKEN);
    assert_has(
        talk.event("PostToolUse", json!({"tool_name": "Bash"})),
        "E0308",
    );
}

#[test]
fn an_editor_gets_marks_under_its_own_spelling_of_a_file() {
    let source = "pub fn f() {\r\n    let _: u8 = vec![1];\r\n}\r\n";
    let project = Project::lib(source);
    let mut lsp = Lsp::start(&project, &[]);
    // As VS Code writes a drive.
    let uri = lsp.uri(LIB).replace("///C:", "///c%3A");
    let document = json!({"uri": uri, "languageId": "rust", "version": 0, "text": source});
    lsp.notify("textDocument/didOpen", json!({"textDocument": document}));
    let first_mark = |lsp: &Lsp| {
        let last = lsp
            .sent("textDocument/publishDiagnostics")
            .filter(|params| params["uri"] == uri)
            .last();
        last.map_or(Value::Null, |params| params["diagnostics"][0].clone())
    };
    lsp.until(|lsp| !first_mark(lsp).is_null());
    assert_eq!(
        first_mark(&lsp)["range"]["start"],
        json!({"line": 1, "character": 16})
    );

    project.write(LIB, CLEAN);
    lsp.notify(
        "textDocument/didSave",
        json!({"textDocument": {"uri": uri}}),
    );
    lsp.until(|lsp| first_mark(lsp).is_null());
}

#[test]
fn an_unsaved_buffer_is_checked_in_the_mirror() {
    let project = Project::lib(CLEAN);
    let mut lsp = Lsp::start_with(
        &project,
        &[],
        json!({"initializationOptions": {"live": true}}),
    );
    lsp.open(LIB, CLEAN);
    lsp.edit(LIB, json!({"text": BROKEN}));
    assert_eq!(lsp.wait_for_marks(LIB, 1)[0]["code"], "E0308");
    assert_eq!(project.read(LIB), CLEAN);
}

#[test]
fn a_hard_kill_ends_cargo_and_the_compiler() {
    let project = Project::lib(ENDLESS);
    let mut child = project.command(&[]).spawn().unwrap();
    let started = once_compiling(&project, child.id());
    child.kill().unwrap();
    child.wait().unwrap();
    eventually("they end", || {
        !started.iter().any(|(id, _)| is_running(*id))
    });
}

#[test]
fn a_cancelled_call_ends_cargo_and_the_compiler() {
    let project = Project::lib(ENDLESS);
    let mut mcp = Mcp::start(&project, &[]);
    let id = mcp.begin("check", json!({}));
    let started = once_compiling(&project, mcp.child.id());
    mcp.cancel(id);
    eventually("they end", || {
        !started.iter().any(|(id, _)| is_running(*id))
    });
}

/// All that `process` has started by then. Cargo first asks rustc some short questions, which write no file.
fn once_compiling(project: &Project, process: u32) -> Vec<(u32, String)> {
    let has_begun = || {
        project
            .path("target/debug/deps")
            .read_dir()
            .is_ok_and(|mut files| files.next().is_some())
    };
    eventually("rustc compiles", has_begun);
    let started = descendants(process);
    assert!(
        started.iter().any(|(_, name)| name == "rustc"),
        "{started:?}"
    );
    started
}
