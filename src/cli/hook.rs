//! Answers an agent host's hook events: a short report after an edit, and a block at a stop.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::output::here;
use crate::engine::Engine;
use crate::log::OrLog;
use crate::options::{Budget, Call, CargoArgs, Format, Job, Spelling, View};
use crate::report::Report;
use crate::report::format::{self, json};
use crate::workspace::{git, is_rust, projects_at};

/// An event holds the whole text of a file that was written.
const MAX_EVENT_BYTES: u64 = 64 << 20;
/// Hosts cut a hook's text at 10,000 characters.
const TEXT_BYTES: usize = 8_000;
const MAX_PROJECTS: usize = 4;
const MAX_RECORDS: usize = 5;

/// What to print, if anything.
pub async fn reply(format: Format) -> Result<Option<String>> {
    let mut input = Vec::new();
    tokio::io::stdin().take(MAX_EVENT_BYTES).read_to_end(&mut input).await?;
    let event: Value = serde_json::from_slice(&input).context("the hook event on stdin is not JSON")?;
    let cwd = event["cwd"].as_str().map_or_else(here, |cwd| Ok(cwd.into()))?;
    let name = event["hook_event_name"].as_str().unwrap_or_default();
    let is_stop = matches!(name, "Stop" | "SubagentStop");
    let dirs: BTreeSet<PathBuf> = match name {
        // The host sets this once a stop has been blocked, and one block is all that we ask for.
        _ if is_stop && event["stop_hook_active"] != true => projects_at(&cwd).into_iter().collect(),
        "PostToolUse" => edited_project(&event, &cwd).into_iter().collect(),
        "PostToolBatch" => {
            event["tool_calls"].as_array().into_iter().flatten().filter_map(|call| edited_project(call, &cwd)).collect()
        }
        _ => BTreeSet::new(),
    };

    let (engine, mut reports) = (Engine::new(false), Vec::new());
    let budget = Budget { records: MAX_RECORDS, bytes: TEXT_BYTES / dirs.len().clamp(1, MAX_PROJECTS) };
    let mut roots = BTreeSet::new();
    for dir in dirs.into_iter().take(MAX_PROJECTS) {
        match check(&engine, &dir, is_stop, View::new(format, budget, Spelling::Flags)).await {
            Ok(mut report) if !report.diagnostics.is_empty() => {
                let root = report.root.take().map_or(dir, PathBuf::from);
                report.root = (root != cwd).then(|| root.to_string_lossy().into_owned());
                let is_new = roots.insert(root);
                if is_new {
                    reports.push(format::render(format, &report, ""));
                }
            }
            Err(error) if !is_stop => reports.push(format::error(format, &error)),
            Err(error) => tracing::warn!("the stop is not checked: {error:#}"),
            Ok(_) => {}
        }
    }
    let text = reports.join("\n");
    Ok((!text.is_empty()).then(|| match is_stop {
        true => json::render(
            &json!({"decision": "block", "reason": format!("The Rust code does not compile. cargo diag: {text}")}),
        ),
        false => json::render(&json!({"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}})),
    }))
}

/// The package around the Rust file or manifest that a tool call edited.
fn edited_project(call: &Value, cwd: &Path) -> Option<PathBuf> {
    let file = cwd.join(call["tool_input"]["file_path"].as_str()?);
    let is_code = is_rust(&file) || file.ends_with("Cargo.toml");
    let dir = file
        .parent()
        .filter(|_| is_code && call["tool_name"] != "Read")?
        .canonicalize()
        .or_log("find the edited folder")?;
    projects_at(&dir).into_iter().find(|project| dir.starts_with(project))
}

async fn check(engine: &Engine, dir: &Path, is_stop: bool, mut view: View) -> Result<Report> {
    // Without git there is no telling which lines are new.
    match !is_stop && git::top_of(dir).is_some() {
        true => view.since = Some("HEAD".to_owned()),
        false => view.only = vec!["error".to_owned()],
    }
    let job = Job { dir: dir.canonicalize()?, checker: None, args: CargoArgs::default() };
    engine.check(&Call { job: &job, view: &view, deadline: None, on_progress: &|_| {} }).await
}
