//! One conversation, in which the hook speaks text.

use serde_json::{Value, json};

use super::Project;

pub struct Talk<'a> {
    project: &'a Project,
    pub id: Value,
}

impl Talk<'_> {
    pub fn new<'a>(project: &'a Project, session: &str) -> Talk<'a> {
        Talk {
            project,
            id: json!({"session_id": session, "cwd": project.root}),
        }
    }

    /// What the model gets, or else the user.
    pub fn event(&self, name: &str, mut event: Value) -> String {
        event["hook_event_name"] = json!(name);
        event
            .as_object_mut()
            .unwrap()
            .extend(self.id.as_object().unwrap().clone());
        let answer = Project::feed(
            self.project.command(&["hook", "--format", "text"]),
            &event.to_string(),
        );
        assert_eq!((answer.code, answer.err.as_str()), (0, ""));
        let reply: Value = serde_json::from_str(&answer.out).unwrap_or_default();
        reply["reason"]
            .as_str()
            .or(reply["hookSpecificOutput"]["additionalContext"].as_str())
            .or(reply["systemMessage"].as_str())
            .unwrap_or_default()
            .to_owned()
    }

    /// A start, and the time that its check takes.
    pub fn start(&self, source: &str) {
        self.start_without_waiting(source);
        self.project.wait_for_workers();
    }

    pub fn start_without_waiting(&self, source: &str) {
        assert_eq!(self.event("SessionStart", json!({"source": source})), "");
    }

    pub fn write(&self, file: &str, text: &str) -> String {
        self.project.write(file, text);
        self.edited(file)
    }

    pub fn edited(&self, file: &str) -> String {
        self.event(
            "PostToolUse",
            json!({"tool_name": "Write", "tool_input": {"file_path": self.project.path(file)}}),
        )
    }

    /// An edit, and then a `check` that gave the model `answer`.
    pub fn edited_and_checked(&self, file: &str, answer: &str) -> String {
        let edit =
            json!({"tool_name": "Edit", "tool_input": {"file_path": self.project.path(file)}});
        let check = json!({
            "tool_name": "mcp__plugin_cargo-diag_cargo-diag__check",
            "tool_response": [{"type": "text", "text": answer}],
        });
        self.event("PostToolBatch", json!({"tool_calls": [edit, check]}))
    }

    pub fn shell(&self, script: &str) -> String {
        self.project.sh(script);
        self.event(
            "PostToolUse",
            json!({"tool_name": "Bash", "tool_input": {"command": script}}),
        )
    }

    pub fn subagent(&self, name: &str) -> Talk<'_> {
        let mut id = self.id.clone();
        id["agent_id"] = json!(name);
        Talk {
            project: self.project,
            id,
        }
    }

    pub fn stop(&self) -> String {
        self.event("Stop", json!({}))
    }
}
