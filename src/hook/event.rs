//! What a host's event means.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::log::OrLog;
use crate::workspace::is_rust;

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// The conversation begins, or begins anew.
    Start,
    /// It goes on after a pause, in which the user may have changed the code.
    Resume,
    /// The model has lost what it was told.
    Compaction,
    Edit,
    Stop,
    End,
    Other,
}

/// Who reads what the hook says.
pub struct Conversation {
    pub session: String,
    /// A subagent has a context of its own.
    pub agent: Option<String>,
}

pub struct Event {
    pub name: String,
    pub occasion: Occasion,
    pub cwd: PathBuf,
    pub conversation: Option<Conversation>,
    /// The Rust files and manifests that were written, with links in their folders resolved.
    pub edited: Vec<PathBuf>,
    pub may_block: bool,
}

impl Event {
    pub fn parse(input: &[u8]) -> Result<Event> {
        let event: Value = serde_json::from_slice(input).context("the hook event on stdin is not JSON")?;
        let text = |key: &str| event[key].as_str().filter(|text| !text.is_empty());
        let cwd = text("cwd")
            .map_or_else(std::env::current_dir, |cwd| Ok(cwd.into()))
            .context("cannot read the current folder")?;
        let name = text("hook_event_name").unwrap_or_default();
        let occasion = match (name, text("source")) {
            ("SessionStart", Some("compact")) | ("PreCompact" | "PostCompact", _) => Occasion::Compaction,
            ("SessionStart", Some("resume")) => Occasion::Resume,
            ("SessionStart", _) => Occasion::Start,
            ("PostToolUse" | "PostToolBatch", _) => Occasion::Edit,
            ("Stop" | "SubagentStop", _) => Occasion::Stop,
            ("SessionEnd", _) if text("reason") == Some("clear") => Occasion::End,
            _ => Occasion::Other,
        };
        let calls = event["tool_calls"].as_array().map_or(std::slice::from_ref(&event), Vec::as_slice);
        let conversation = text("session_id")
            .map(|session| Conversation { session: session.to_owned(), agent: text("agent_id").map(str::to_owned) });
        Ok(Event {
            name: name.to_owned(),
            occasion,
            conversation,
            edited: calls.iter().filter_map(|call| edited_file(call, &cwd)).collect(),
            // The host sets the first once a stop has been blocked, and in plan mode the model cannot edit.
            may_block: event["stop_hook_active"] != true && text("permission_mode") != Some("plan"),
            cwd,
        })
    }
}

fn edited_file(call: &Value, cwd: &Path) -> Option<PathBuf> {
    let file = cwd.join(call["tool_input"]["file_path"].as_str()?);
    let is_edited_code = (is_rust(&file) || file.ends_with("Cargo.toml")) && call["tool_name"] != "Read";
    let dir = file.parent().filter(|_| is_edited_code)?.canonicalize().or_log("find the edited folder")?;
    Some(dir.join(file.file_name()?))
}
