//! Answers an agent host's hook events: what is new after an edit, and a block at a stop.
//!
//! The *host* is the program that runs the agent. `event` parses what it sends, `tool_calls` reads
//! what the agent's tools have done, and `projects` finds the workspaces that the event is about.
//! `handler` checks each of them within the `limits`, and leaves a longer check to a `worker`.
//! `authors` decides who caused what, `reply` what the agent needs to hear, and `message` joins that.

mod authors;
mod event;
mod handler;
mod limits;
mod message;
mod projects;
mod reply;
mod tool_calls;
mod worker;

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, bail};
use tokio::io::AsyncReadExt;
use tokio::time::{Instant, timeout_at};

use self::event::{Event, EventKind};
use self::handler::Handler;
use self::message::Message;
use self::projects::SessionProjects;
use self::reply::{HookReply, is_disk_error};
pub use self::tool_calls::SeenReport;
pub use self::worker::serve_worker;
use crate::diagnostic::{Diagnostic, Level};
use crate::engine::Engine;
use crate::options::{Format, Frontend, View};
use crate::report::format::json;
use crate::runs::Outcome;
use crate::tasks::blocking;

/// The limit is high because an event holds the whole text of a file that was written.
const MAX_EVENT_BYTES: u64 = 64 << 20;

/// Reads one event from stdin, and returns what to print, if anything.
pub async fn reply(format: Format) -> Result<Option<String>> {
    let began = Instant::now();
    let mut input = Vec::new();
    tokio::io::stdin()
        .take(MAX_EVENT_BYTES)
        .read_to_end(&mut input)
        .await?;
    let event = Event::parse(&input).inspect_err(|error| {
        tracing::warn!("dropping an event of {} bytes: {error:#}", input.len());
    })?;
    if event.kind == EventKind::Other {
        return Ok(None);
    }
    let session_projects = blocking(|| SessionProjects::load(&event));
    let projects = blocking(|| session_projects.for_event(&event));

    let engine = Engine::new();
    let deadline = began + limits::wait_for(event.kind);
    let mut handler = Handler {
        engine: &engine,
        event: &event,
        projects: &session_projects,
        deadline,
        handled_roots: BTreeSet::new(),
    };
    let mut message = Message::new(&event, format);
    for (index, project) in projects.iter().enumerate() {
        let projects_left = projects.len() - index;
        let view = View::new(format, message.budget(projects_left), Frontend::Cli);
        // A long build leaves some time to each project after it.
        let reserve = limits::WAIT_AGAIN * (projects_left as u32 - 1);
        let left = deadline.saturating_duration_since(Instant::now());
        handler.deadline = deadline - reserve.min(left / 2);
        match timeout_at(deadline + limits::GRACE, handler.handle(project, &view)).await {
            Ok(Ok(Some(reply))) => message.add_reply(reply),
            Ok(Ok(None)) => {}
            Ok(Err(error)) if project.has_named_edit => message.add_error(&error),
            Ok(Err(error)) => tracing::warn!("{} is not checked: {error:#}", project.dir.display()),
            Err(_) if project.has_named_edit => message.add_error(&anyhow!(
                "the code could not be checked in time: run `cargo diag`"
            )),
            Err(_) if event.kind == EventKind::Stop => message.add_reply(HookReply::Unverified),
            Err(_) => tracing::warn!("{} is not checked in time", project.dir.display()),
        }
    }
    let response = message.into_response();
    Ok(response.map(|response| json::to_safe_line(&response)))
}

/// Fails if the run's only errors are about the disk, since that is no verdict on the code.
fn ensure_code_was_checked(outcome: &Outcome) -> Result<()> {
    let diagnostics = outcome.findings.diagnostics();
    let errors: Vec<&Diagnostic> = diagnostics
        .filter(|found| found.level == Level::Error)
        .collect();
    if let Some(error) = errors.first()
        && errors.iter().all(|error| is_disk_error(error))
    {
        let causes: String = error
            .notes
            .iter()
            .map(|note| format!(": {}", note.text))
            .collect();
        bail!("the code could not be checked: {}{causes}", error.message);
    }
    Ok(())
}
