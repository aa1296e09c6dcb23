//! The tools, their arguments, and where they may look.

use serde_json::{Value, json};

use crate::support::mcp::Mcp;
use crate::support::*;

fn names(list: &Value) -> Vec<&str> {
    list["result"]["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].as_str().unwrap())
        .collect()
}

#[test]
fn eight_annotated_tools_fit_5000_bytes() {
    let list = Mcp::start(&Project::empty(), &[]).request("tools/list", json!({}));
    assert_eq!(
        names(&list),
        [
            "check",
            "fix",
            "test",
            "ready",
            "uses",
            "expand",
            "explain",
            "workspace"
        ]
    );
    assert!(
        list.to_string().len() < 5_000,
        "{} bytes",
        list.to_string().len()
    );
    let read_only: Vec<_> = list["result"]["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| &tool["annotations"]["readOnlyHint"])
        .collect();
    assert_eq!(
        read_only,
        [false, false, false, false, false, false, true, true]
    );
}

#[test]
fn the_protocol_version_without_a_handshake_works() {
    let project = Project::lib(BROKEN);
    let mut mcp = Mcp::without_handshake(&project, &[]);
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    assert_has(
        &mcp.request("server/discover", json!({"_meta": meta}))["result"],
        "2026-07-28",
    );
    let list = mcp.request("tools/list", json!({"_meta": meta}));
    assert!(names(&list).len() == 8 && list.to_string().len() < 5_000);
    let call = mcp.send("tools/call", json!({"name": "check", "_meta": meta}));
    assert_eq!(mcp.finish(call)["errors"], 1);
}

#[test]
fn the_tools_answer_as_the_command_line_does() {
    let project = Project::lib(UNUSED_MUT);
    project.report(&[]);
    let mut mcp = Mcp::start(&project, &[]);
    assert_eq!(
        mcp.call(
            "check",
            json!({"checker": "clippy", "full": true, "since": null})
        ),
        project.report(&["clippy", "--full"])
    );
    assert!(
        mcp.progress
            .iter()
            .any(|message| message == "checking demo"),
        "{:?}",
        mcp.progress
    );
    for (tool, arguments, args) in [
        ("workspace", json!({}), &["workspace"][..]),
        ("explain", json!({"code": "E0308"}), &["explain", "E0308"]),
        (
            "explain",
            json!({"code": "f", "full": true}),
            &["explain", "f", "--full"],
        ),
    ] {
        let call = mcp.begin(tool, arguments);
        assert_eq!(
            mcp.text(call),
            (project.run(args).out.trim_end().to_owned(), false)
        );
    }
    assert_eq!(
        mcp.call("fix", json!({}))["fixed"],
        json!({"applied": 1, "files": ["src/lib.rs"]})
    );
}

#[test]
fn flags_disable_tools_and_set_defaults() {
    let project = Project::lib(BROKEN);
    let mut mcp = Mcp::start(
        &project,
        &[
            "--disable-tool",
            "fix",
            "--disable-tool",
            "test",
            "--max-diagnostics",
            "0",
        ],
    );
    assert_eq!(
        names(&mcp.request("tools/list", json!({}))),
        ["check", "uses", "expand", "explain", "workspace"]
    );
    assert_eq!(
        mcp.request("tools/call", json!({"name": "fix"}))["error"]["code"],
        -32602
    );
    assert_eq!(mcp.check()["diagnostics"], json!([]));
    assert_eq!(
        mcp.call("check", json!({"max_diagnostics": 1}))["diagnostics"][0]["code"],
        "E0308"
    );
    let refused = project.run(&["mcp", "--disable-tool", "chek"]);
    assert_eq!((refused.code, refused.out.as_str()), (2, ""));
    assert_has(refused.err, "chek");
}

#[test]
fn a_wrong_argument_is_named_with_what_is_accepted() {
    let project = Project::lib(CLEAN).committed();
    let mut mcp = Mcp::start(&project, &[]);
    for (tool, arguments, words) in [
        (
            "check",
            json!({"file": "src"}),
            "no argument `file`; accepted: path, checker",
        ),
        (
            "check",
            json!({"args": "--lib"}),
            "`args` must be a list of strings",
        ),
        (
            "check",
            json!({"max_diagnostics": "5"}),
            "`max_diagnostics` must be a whole number",
        ),
        ("check", json!({"max_bytes": 5}), "max_bytes"),
        (
            "check",
            json!({"checker": "test"}),
            "check, clippy, doc, build",
        ),
        (
            "check",
            json!({"args": ["--manifest-path", "x"]}),
            "--manifest-path",
        ),
        ("check", json!({"args": ["--target-dir=x"]}), "--target-dir"),
        ("check", json!({"args": ["--target", "x.json"]}), "--target"),
        ("check", json!({"args": ["--config", "a=1"]}), "--config"),
        ("check", json!({"args": ["--fix"]}), "--fix"),
        (
            "check",
            json!({"since": "--output=x"}),
            "not a git revision",
        ),
        ("check", json!({"path": "gone"}), "does not exist"),
        ("explain", json!({}), "`code`"),
        ("explain", json!({"code": "--version"}), "not an error code"),
    ] {
        assert_has(&mcp.call(tool, arguments)["message"], words);
    }
}

#[test]
fn paths_are_confined_through_dots_and_links() {
    let project = Project::lib(CLEAN)
        .with("../other/Cargo.toml", manifest("other", ""))
        .with("../other/src/lib.rs", BROKEN)
        .committed();
    project.sh("ln -s ../other link; git worktree add -q ../tree");
    let mut mcp = Mcp::start(&project, &[]);
    for path in [
        "../other",
        "link",
        "link/src/lib.rs",
        "src/../../other",
        "../missing",
        project.outside("other").to_str().unwrap(),
    ] {
        assert_has(
            &mcp.call("check", json!({"path": path}))["message"],
            "outside",
        );
        assert_has(
            &mcp.call("check", json!({"files": [path]}))["message"],
            "outside",
        );
    }
    assert!(!project.outside("other/target").exists());
    assert_eq!(
        mcp.call("check", json!({"path": "../tree"}))["status"],
        "ok"
    );

    let mut mcp = Mcp::start(&project, &["--workspace", "../other"]);
    assert_eq!(mcp.check()["status"], "failed");
    assert_has(
        &mcp.call("workspace", json!({"path": project.root}))["message"],
        "outside",
    );
}

#[test]
fn fix_writes_only_in_the_served_folders() {
    let project = Project::pair(UNUSED_MUT, UNUSED_MUT);
    let report = Mcp::start(&project, &["--workspace", "b"]).call("fix", json!({}));
    assert_eq!(
        (&report["fixed"]["files"], project.read("a/src/lib.rs")),
        (&json!(["b/src/lib.rs"]), UNUSED_MUT.to_owned())
    );
    assert_has(&report["fixed"]["skipped"], "outside");
}

#[test]
fn http_needs_a_token_and_a_loopback_address() {
    let project = Project::empty().with_env("CARGO_DIAG_TOKEN", "");
    assert_has(
        project.run(&["mcp", "--http", "127.0.0.1:0"]).err,
        "CARGO_DIAG_TOKEN",
    );
    let refused = project.run(&["mcp", "--http", "0.0.0.0:0"]);
    assert_eq!(refused.code, 2);
    assert_has(refused.err, "loopback");
}
