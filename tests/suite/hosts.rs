//! The hosts' own events and arguments. `scripts/test-hosts` has the real hosts send them.

use serde_json::{Value, json};

use crate::support::mcp::Mcp;
use crate::support::talk::Talk;
use crate::support::*;

fn send(project: &Project, name: &str, mut event: Value) -> Value {
    (event["hook_event_name"], event["session_id"]) = (json!(name), json!("one"));
    let answer = Project::feed(
        project.command(&["hook", "--format", "text"]),
        &event.to_string(),
    );
    assert_eq!((answer.code, answer.err.as_str()), (0, ""));
    serde_json::from_str(&answer.out).unwrap_or_default()
}

fn shell(project: &Project) -> Value {
    send(
        project,
        "PostToolUse",
        json!({"tool_name": "Bash", "tool_input": {"command": "anything"}}),
    )
}

#[test]
fn a_patch_names_files_in_any_project() {
    for header in ["Add File", "Update File", "Move to"] {
        let project = Project::empty()
            .with("a/b/c/d/Cargo.toml", manifest("deep", ""))
            .with("a/b/c/d/src/lib.rs", BROKEN);
        let patch = format!("*** Begin Patch\r\n*** {header}: a/b/c/d/src/lib.rs\r\n*** End Patch");
        assert_has(
            send(
                &project,
                "PostToolUse",
                json!({"tool_name": "apply_patch", "tool_input": {"command": patch}}),
            ),
            "E0308",
        );
    }
}

#[test]
fn a_shell_command_costs_a_check_only_if_it_changed_a_source() {
    let project = Project::lib("mod m;\n")
        .with("src/m.rs", "")
        .committed()
        .counting_cargo();
    send(&project, "SessionStart", json!({}));
    project.wait_for_workers();
    project.write("notes.md", "text");
    assert_eq!((shell(&project), project.checks_run()), (Value::Null, 1));
    std::fs::rename(project.path("src/m.rs"), project.path("src/other.rs")).unwrap();
    assert_has(shell(&project), "E0583");
    let runs = project.checks_run();
    assert_eq!((shell(&project), project.checks_run()), (Value::Null, runs));
    project.sh("cp src/other.rs src/m.rs && touch src/new.rs");
    let news = shell(&project);
    assert_has(&news, "compiles again");
    assert_has(&news, "nothing compiles it: src/new.rs");
}

#[test]
fn without_a_start_git_tells_whether_a_shell_has_edited() {
    let project = Project::lib(BROKEN).committed();
    assert_eq!(shell(&project), Value::Null);
    project.write("src/lib.rs", format!("\n{BROKEN}"));
    assert_has(shell(&project), "E0308");
}

#[test]
fn only_what_a_check_of_ours_has_listed_is_not_repeated() {
    let source = format!("{BROKEN}pub fn g() {{ missing() }}\npub fn h() {{ missing() }}\n");
    let project = Project::lib(&source);
    for format in ["json", "text"] {
        let mut server = Mcp::start(&project, &["--format", format]);
        for (arguments, repeated) in [
            (json!({}), &[][..]),
            (json!({"only": ["E0425"]}), &["E0308"]),
            (json!({"max_diagnostics": 0}), &["E0308", "E0425"]),
            (json!({"package": "refused"}), &["E0308", "E0425"]),
        ] {
            let call = server.begin("check", arguments.clone());
            let talk = Talk::new(&project, &format!("{format} {arguments}"));
            let told = talk.edited_and_checked("src/lib.rs", &server.text(call).0);
            let codes: Vec<&str> = ["E0308", "E0425"]
                .into_iter()
                .filter(|code| told.contains(code))
                .collect();
            assert_eq!(
                (&codes[..], told.is_empty()),
                (repeated, repeated.is_empty()),
                "{arguments}: {told}"
            );
            assert_lacks(talk.stop(), "E0308");
        }
    }
    for answer in [
        "running: nothing so far",
        "The user has denied this call.",
        "ok: cargo fmt --check",
    ] {
        assert_has(
            Talk::new(&project, answer).edited_and_checked("src/lib.rs", answer),
            "E0308",
        );
    }
}

#[test]
fn each_host_is_answered_in_its_own_form() {
    let edit = json!({"tool_name": "replace", "tool_input": {"file_path": "src/lib.rs"}});
    for (name, event, place) in [
        ("AfterTool", edit, "/hookSpecificOutput/additionalContext"),
        ("AfterAgent", json!({"stop_hook_active": false}), "/reason"),
        (
            "afterFileEdit",
            json!({"file_path": "src/lib.rs"}),
            "/additional_context",
        ),
        (
            "stop",
            json!({"status": "completed", "loop_count": 0}),
            "/followup_message",
        ),
    ] {
        assert_has(
            send(&Project::lib(BROKEN), name, event)
                .pointer(place)
                .unwrap(),
            "E0308",
        );
    }
    assert_eq!(
        send(&Project::lib(BROKEN), "stop", json!({"status": "aborted"})),
        Value::Null
    );

    // Nothing says that the model has heard the first.
    let project = Project::lib(BROKEN);
    send(
        &project,
        "afterFileEdit",
        json!({"file_path": "src/lib.rs"}),
    );
    assert_has(send(&project, "stop", json!({})), "E0308");
}

#[test]
fn only_a_claude_code_that_is_known_to_go_on_gets_a_stop_as_context() {
    for (version, session, is_block) in [
        ("2-1-358", "one", false),
        ("2-1-99", "one", true),
        ("2-1-358", "outer", true),
    ] {
        let project =
            Project::lib(BROKEN).with_env("AI_AGENT", format!("claude-code_{version}_harness"));
        let reply = send(
            &project.with_env("CLAUDE_CODE_SESSION_ID", session),
            "Stop",
            json!({}),
        );
        assert_eq!(
            (
                reply["decision"] == "block",
                reply["hookSpecificOutput"].is_null()
            ),
            (is_block, is_block)
        );
    }
}

#[test]
fn the_server_has_instructions_and_takes_the_argument_that_gemini_adds() {
    let project = Project::lib(BROKEN);
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}});
    let instructions = |flags| {
        Mcp::without_handshake(&project, flags).request("initialize", hello.clone())["result"]["instructions"]
            .to_string()
    };
    assert!(instructions(&[]).len() < 700 && instructions(&[]).contains("`ready`"));
    assert_lacks(instructions(&["--disable-tool", "test"]), "`test`");

    let mut server = Mcp::start(&project, &[]);
    assert_eq!(
        server.poll("check", json!({"wait_for_previous": true}))["errors"],
        1
    );
    assert_has(
        server.call("check", json!({"wait_for_next": true})),
        "no argument `wait_for_next`",
    );
}

#[test]
fn a_project_out_of_sight_is_followed_once_it_has_been_edited() {
    let nested = Project::lib(CLEAN).with("Cargo.toml", manifest("demo", "[workspace]\n"));
    let crowded = (1..=5).fold(Project::empty(), |project, n| {
        project
            .with(&format!("{n}/Cargo.toml"), manifest("other", ""))
            .with(&format!("{n}/src/lib.rs"), "")
    });
    let cases = [
        (nested, ".worktrees/x"),
        (Project::empty(), "a/b/c/d"),
        (Project::lib(CLEAN), "../beside"),
        (crowded, "z"),
    ];
    for (project, folder) in cases {
        let (home, source) = (project.outside("home"), format!("{folder}/src/lib.rs"));
        let project = project.with(
            &format!("{folder}/Cargo.toml"),
            manifest("far", "[workspace]\n"),
        );
        let project = project.with_env("CARGO_HOME", home);
        let talk = Talk::new(&project, "one");
        assert_eq!(talk.write(&source, CLEAN), "");
        project.write(&source, BROKEN);
        assert_has(
            talk.event("PostToolUse", json!({"tool_name": "Bash"})),
            "E0308",
        );
        assert_eq!(Talk::new(&project, "two").stop(), "");
        let objection = talk.stop();
        assert_has(&objection, "does not compile");
        assert_has(objection, "paths are relative to");
    }
}

#[test]
fn an_event_is_read_despite_byte_order_marks_and_half_an_emoji_and_a_dropped_one_is_logged() {
    let project = Project::lib(BROKEN);
    let event = r#"{"hook_event_name":"postToolUse","tool_input":{"file_path":"src/lib.rs"},"tool_response":"cut"}"#;
    for event in [
        format!("\u{feff}{event}"),
        format!("\u{feff}\u{feff}{event}"),
        event.replace("cut", r"cut \ud83d"),
    ] {
        assert_has(
            Project::feed(project.command(&["hook"]), &event).out,
            "E0308",
        );
    }
    let project = project.with_env("CARGO_DIAG_LOG", "warn");
    let answer = Project::feed(project.command(&["hook"]), "{\"cut");
    assert_has(answer.err, "dropping an event of 5 bytes");
}

#[test]
fn gemini_gets_no_angle_brackets_to_escape_and_no_more_than_the_budget() {
    let nested = format!("{}u8{}", "Vec<".repeat(12), ">".repeat(12));
    let function = |n| format!("pub fn f{n}(x: &{nested}) -> [{nested}; {n}] {{ x }}\n");
    let project = Project::lib(&(0..9).map(function).collect::<String>());
    let event = json!({"hook_event_name": "AfterTool", "tool_input": {"file_path": "src/lib.rs"}});
    let context = |format| {
        let command = project.command(&["hook", "--format", format]);
        let reply: Value =
            serde_json::from_str(&Project::feed(command, &event.to_string()).out).unwrap();
        let text = reply["hookSpecificOutput"]["additionalContext"]
            .as_str()
            .unwrap()
            .to_owned();
        assert!(!text.contains(['<', '>']) && text.len() <= 8_000, "{text}");
        text
    };
    assert_has(context("text"), "&Vec‹Vec‹");
    assert_has(report::verified(&context("json")), "&Vec<Vec<");
}

#[test]
fn many_files_and_many_projects_stay_within_the_budget() {
    let project = Project::lib("").committed();
    let talk = Talk::new(&project, "one");
    talk.start("startup");
    let told =
        talk.shell("for n in $(seq 400); do touch src/a_rather_long_module_name_$n.rs; done");
    assert_has(&told, "nothing compiles");
    assert_has(&told, "390 more");
    assert!(told.len() <= 8_000, "{told}");

    // Each of these is answered with cargo's long refusal.
    let project = Project::empty();
    let mut calls = Vec::new();
    for number in 0..40 {
        let file = format!("{}{number}/Cargo.toml", "long".repeat(30));
        project.write(&file, "[package");
        calls.push(json!({"tool_name": "Write", "tool_input": {"file_path": file}}));
    }
    let told = Talk::new(&project, "one").event("PostToolBatch", json!({"tool_calls": calls}));
    assert_has(&told, "no room for the news of");
    assert!(told.len() <= 8_000, "{told}");
}
