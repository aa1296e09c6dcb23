//! The hook protocols of the agent hosts: parses an event, and wraps a reply as its host wants it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::tool_calls::ToolCalls;
use crate::options::Format;
use crate::session::{AgentId, StartKind};
use crate::workspace::paths;

#[derive(Clone, Copy, PartialEq)]
pub enum EventKind {
    Start(StartKind),
    /// The model's context has been compacted, so it has lost what it was told.
    Compaction,
    /// Tools have run, which may have edited the code.
    Edit,
    /// The agent wants to end its turn.
    Stop,
    /// The user has cleared the session. Any other end of a session is `Other`.
    End,
    Other,
}

impl EventKind {
    /// `cause` is the event's `source`, `trigger` or `reason`. Cursor's names start in lower case.
    fn parse(name: &str, cause: Option<&str>) -> EventKind {
        match (name, cause) {
            // Gemini CLI sends an automatic `PreCompress` before it knows whether it will compress.
            ("PreCompress", Some("manual"))
            | ("SessionStart", Some("compact"))
            | ("PreCompact" | "PostCompact" | "preCompact", _) => EventKind::Compaction,
            ("SessionStart", Some("resume")) => EventKind::Start(StartKind::Resume),
            ("SessionStart", Some("fork")) => EventKind::Start(StartKind::Fork),
            ("SessionStart" | "sessionStart", _) => EventKind::Start(StartKind::New),
            (
                "PostToolUse"
                | "PostToolBatch"
                | "AfterTool"
                | "postToolUse"
                | "afterFileEdit"
                | "afterShellExecution",
                _,
            ) => EventKind::Edit,
            ("Stop" | "SubagentStop" | "AfterAgent" | "stop", _) => EventKind::Stop,
            ("SessionEnd", Some("clear")) => EventKind::End,
            _ => EventKind::Other,
        }
    }
}

pub struct Event {
    name: String,
    pub kind: EventKind,
    /// The agent's directories. Never empty, and the model's relative paths start at the first.
    pub dirs: Vec<PathBuf>,
    /// `None` if the host names no session.
    pub agent: Option<AgentId>,
    pub tool_calls: ToolCalls,
    /// Whether the host names a transcript. Such a host's session ids are unique across
    /// directories.
    pub has_transcript: bool,
    /// Whether, as far as the event tells, this stop may be blocked.
    pub may_block: bool,
    /// Whether the host is known to say so when a stop follows a blocked one.
    pub reports_blocks: bool,
    /// The ids of the subagents and other tasks that work on in the background.
    pub running_tasks: Vec<String>,
}

impl Event {
    pub fn parse(input: &[u8]) -> Result<Event> {
        let input = String::from_utf8_lossy(input);
        // Cursor on Windows sends one byte order mark, or two.
        let input = without_lone_surrogates(input.trim_start_matches('\u{feff}'));
        let event: Value =
            serde_json::from_str(&input).context("the hook event on stdin is not JSON")?;
        let text = |key: &str| event[key].as_str().filter(|text| !text.is_empty());
        let list = |key: &str| event[key].as_array().into_iter().flatten();
        let name = text("hook_event_name").unwrap_or_default();
        let kind = EventKind::parse(name, text("source").or(text("trigger")).or(text("reason")));

        let mut dirs = Vec::new();
        for dir in text("cwd")
            .into_iter()
            .chain(list("workspace_roots").filter_map(Value::as_str))
        {
            let dir = paths::without_slash_before_drive(dir);
            dirs.push(paths::real(dir.as_ref()).unwrap_or_else(|_| dir.into()));
        }
        if dirs.is_empty() {
            dirs.push(paths::working_dir()?);
        }
        // An event is a batch of calls, or is one call itself.
        let calls = match event["tool_calls"].as_array() {
            _ if kind != EventKind::Edit => &[],
            Some(calls) => calls.as_slice(),
            None => std::slice::from_ref(&event),
        };
        let session = text("conversation_id").or(text("session_id"));
        let was_blocked =
            event["stop_hook_active"] == true || event["loop_count"].as_u64() > Some(0);
        // In plan mode the model cannot edit, and a turn that the user has ended should stay so.
        let may_go_on = text("permission_mode") != Some("plan")
            && text("status").is_none_or(|status| status == "completed");
        let has_block_field =
            event["stop_hook_active"].is_boolean() || event["loop_count"].is_number();
        let running = list("background_tasks")
            .filter(|task| matches!(task["status"].as_str(), Some("running" | "pending")));
        Ok(Event {
            name: name.to_owned(),
            kind,
            agent: session.map(|session| AgentId {
                session: session.to_owned(),
                subagent: text("agent_id").map(str::to_owned),
            }),
            tool_calls: ToolCalls::parse(calls, &dirs[0]),
            has_transcript: text("transcript_path").is_some(),
            may_block: !was_blocked && may_go_on,
            // Gemini CLI has the field, but forgets a block once the model has called a tool.
            reports_blocks: has_block_field && name != "AfterAgent",
            running_tasks: running
                .filter_map(|task| Some(task["id"].as_str()?.to_owned()))
                .collect(),
            dirs,
        })
    }

    /// Whether the model gets to read our reply. Cursor does not promise that for two of its
    /// events.
    pub fn reply_reaches_model(&self) -> bool {
        !matches!(self.name.as_str(), "afterFileEdit" | "afterShellExecution")
    }

    /// The JSON that makes this host show `text` to its model. A `block_reason` also blocks the
    /// stop.
    pub fn response(&self, text: &str, block_reason: Option<&str>) -> Value {
        let is_cursor = self.is_from_cursor();
        let context = |text: &str| json!({"hookSpecificOutput": {"hookEventName": self.name, "additionalContext": text}});
        match block_reason.map(|reason| format!("{reason} cargo diag: {text}")) {
            Some(reason) if is_cursor => json!({"followup_message": reason}),
            Some(reason) if self.context_blocks_stop() => context(&reason),
            Some(reason) => json!({"decision": "block", "reason": reason}),
            None if is_cursor => json!({"additional_context": text}),
            None => context(text),
        }
    }

    /// The JSON that shows `text` to the user and not to the model. Cursor has none.
    pub fn notice_for_user(&self, text: &str) -> Option<Value> {
        if self.is_from_cursor() {
            None
        } else {
            Some(json!({"systemMessage": text}))
        }
    }

    fn is_from_cursor(&self) -> bool {
        self.name.starts_with(char::is_lowercase)
    }

    /// Spells a report so that the host passes it on unchanged. After a tool, Gemini CLI would
    /// turn `&Vec<&str>` into `&Vec&lt;&str&gt;`.
    pub fn protect(&self, report: &str, format: Format) -> String {
        if self.name != "AfterTool" || !report.contains(['<', '>']) {
            report.to_owned()
        } else if format == Format::Text {
            let report = report.replace('<', "‹").replace('>', "›");
            format!("{report}\n(‹ and › stand for the ASCII angle brackets)")
        } else {
            report.replace('<', r"\u003c").replace('>', r"\u003e")
        }
    }

    /// Whether additional context alone keeps the agent from stopping, as it does in newer versions
    /// of Claude Code. That is better than a block, which that host shows to its model twice.
    fn context_blocks_stop(&self) -> bool {
        const FIRST_KNOWN_VERSION: [u32; 3] = [2, 1, 358];
        let variable = |name: &str| std::env::var(name).unwrap_or_default();
        // Whatever Claude Code starts has these variables, another host included.
        let is_its_session = self
            .agent
            .as_ref()
            .is_some_and(|agent| agent.session == variable("CLAUDE_CODE_SESSION_ID"));
        let host = variable("AI_AGENT");
        let parts = host
            .strip_prefix("claude-code_")
            .unwrap_or_default()
            .split(['-', '_']);
        let version: Vec<u32> = parts.map_while(|part| part.parse().ok()).collect();
        self.name == "Stop" && is_its_session && version[..] >= FIRST_KNOWN_VERSION[..]
    }
}

/// Replaces each `\uXXXX` that is half of a character. JavaScript writes one for a text that was
/// cut inside an emoji, and `serde_json` refuses it.
fn without_lone_surrogates(json: &str) -> String {
    const ESCAPE_BYTES: usize = r"\uXXXX".len();
    let unit = |at: usize| {
        let digits = json.get(at..at + ESCAPE_BYTES)?.strip_prefix(r"\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut mended = json.to_owned();
    let mut next = 0;
    for (at, _) in json.match_indices('\\') {
        if at < next {
            continue;
        }
        next = at + 2;
        match (unit(at), unit(at + ESCAPE_BYTES)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => next = at + 2 * ESCAPE_BYTES,
            (Some(0xd800..=0xdfff), _) => mended.replace_range(at..at + ESCAPE_BYTES, r"\ufffd"),
            _ => {}
        }
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_half_a_character_is_replaced() {
        for whole in [r"\ud83d\ude00", r"\\ud83d", r"\u00e9 é \u", "\\"] {
            assert_eq!(without_lone_surrogates(whole), whole);
        }
        assert_eq!(
            without_lone_surrogates(r"\ude00 \ud83d\ud83d\ude00 \\\ud83d"),
            r"\ufffd \ufffd\ud83d\ude00 \\\ufffd"
        );
    }
}
