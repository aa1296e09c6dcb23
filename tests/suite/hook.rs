//! `cargo diag hook`.

use serde_json::{Value, json};

use crate::support::report::{column, verified};
use crate::support::*;

fn hook(project: &Project, mut event: Value) -> Value {
    event["cwd"] = json!(project.root);
    let answer = Project::feed(project.command(&["hook"]), &event.to_string());
    assert_eq!((answer.code, answer.err.as_str()), (0, ""));
    if answer.out.is_empty() { Value::Null } else { serde_json::from_str(&answer.out).unwrap() }
}

fn edit(project: &Project, file: &str) -> Value {
    hook(
        project,
        json!({"hook_event_name": "PostToolUse", "tool_name": "Edit", "tool_input": {"file_path": project.path(file)}}),
    )
}

#[test]
fn an_edit_gets_errors_and_new_warnings_and_otherwise_silence() {
    let project = Project::lib(UNUSED_MUT).committed();
    assert_eq!(edit(&project, "src/lib.rs"), Value::Null);
    let unused: String = (0..8).map(|n| format!("pub fn f{n}(v{n}: u8) {{}}\n")).collect();
    project.write("src/lib.rs", format!("{UNUSED_MUT}{unused}pub fn g() -> u8 {{ true }}\n"));
    assert_eq!(edit(&project, "README.md"), Value::Null);
    let output = &edit(&project, "Cargo.toml")["hookSpecificOutput"];
    assert_eq!(output["hookEventName"], "PostToolUse");
    let report = verified(output["additionalContext"].as_str().unwrap());
    assert_eq!(column(&report, "code"), [&["E0308"][..], &["unused_variables"; 4]].concat());
}

#[test]
fn a_stop_is_blocked_once_while_errors_remain() {
    let project = Project::lib(BROKEN);
    let blocked = hook(&project, json!({"hook_event_name": "Stop", "stop_hook_active": false}));
    assert_eq!(blocked["decision"], "block");
    assert_has(&blocked["reason"], "E0308");
    assert_eq!(hook(&project, json!({"hook_event_name": "Stop", "stop_hook_active": true})), Value::Null);
    project.write("src/lib.rs", UNUSED_MUT);
    assert_eq!(hook(&project, json!({"hook_event_name": "Stop"})), Value::Null);
}

#[test]
fn it_exits_with_zero_whatever_it_gets() {
    let project = Project::empty().with("loose.rs", BROKEN);
    assert_eq!(
        [edit(&project, "loose.rs"), hook(&project, json!({"hook_event_name": "Stop"}))],
        [Value::Null, Value::Null]
    );
    for answer in [Project::feed(project.command(&["hook"]), "not json"), project.run(&["hook", "--nope"])] {
        assert_eq!((answer.code, answer.out.as_str()), (0, ""));
    }
}
