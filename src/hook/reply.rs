//! Checks the projects that an event is about, and words the reply as the host wants it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;
use tokio::io::AsyncReadExt;

use super::event::{Event, Occasion};
use super::memory::{Memory, Shelf};
use super::news::{News, Teller};
use crate::engine::Engine;
use crate::log::OrLog;
use crate::options::{Budget, Call, CargoArgs, Format, Job, Spelling, View};
use crate::report::format::{self, json};
use crate::tasks::blocking;
use crate::workspace::{Workspace, projects_at};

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
    let event = Event::parse(&input)?;
    let dirs = projects(&event);
    let budget = Budget { records: MAX_RECORDS, bytes: TEXT_BYTES / dirs.len().clamp(1, MAX_PROJECTS) };
    let view = View::new(format, budget, Spelling::Flags);

    let (engine, mut roots) = (Engine::new(false), BTreeSet::new());
    let (mut texts, mut objection) = (Vec::new(), None);
    for dir in dirs.iter().take(MAX_PROJECTS) {
        match news_of(dir, &event, &view, &engine, &mut roots).await {
            Ok(Some(news)) => {
                texts.push(format::render(format, &news.report, ""));
                objection = objection.or(news.objection);
            }
            Ok(None) => {}
            Err(error) if event.occasion == Occasion::Edit => texts.push(format::error(format, &error)),
            Err(error) => tracing::warn!("{} is not checked: {error:#}", dir.display()),
        }
    }
    let text = texts.join("\n");
    Ok((!text.is_empty()).then(|| {
        json::render(&match objection {
            Some(objection) => json!({"decision": "block", "reason": format!("{objection} cargo diag: {text}")}),
            None => json!({"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}}),
        })
    }))
}

fn projects(event: &Event) -> BTreeSet<PathBuf> {
    let around = |file: &PathBuf| projects_at(file.parent()?).into_iter().find(|project| file.starts_with(project));
    match event.occasion {
        Occasion::Edit => event.edited.iter().filter_map(around).collect(),
        Occasion::Stop if event.may_block => projects_at(&event.cwd).into_iter().collect(),
        Occasion::Other => BTreeSet::new(),
        _ if event.conversation.is_some() => projects_at(&event.cwd).into_iter().collect(),
        _ => BTreeSet::new(),
    }
}

/// `roots` has the workspaces that this event has been answered for.
async fn news_of(
    dir: &Path,
    event: &Event,
    view: &View,
    engine: &Engine,
    roots: &mut BTreeSet<PathBuf>,
) -> Result<Option<News>> {
    let job = Job::new(dir.canonicalize()?, None, CargoArgs::default());
    let workspace = engine.workspace(&job).await?;
    if !roots.insert(workspace.root.clone()) {
        return Ok(None);
    }
    let (shelf, mut memory) = blocking(|| recall(event, &workspace));
    let has_just_blocked = event.occasion == Occasion::Stop && std::mem::take(&mut memory.has_just_blocked);
    let needs_check = match event.occasion {
        Occasion::Stop => event.may_block && !has_just_blocked,
        Occasion::Compaction | Occasion::End | Occasion::Other => false,
        Occasion::Start | Occasion::Resume | Occasion::Edit => true,
    };
    let mut news = None;
    if needs_check {
        let call = Call { job: &job, view, deadline: None, on_progress: &|_| {} };
        let outcome = engine.baselines.check(&call).await?.outcome;
        news = Teller { engine, call: &call, event, outcome, memory: &mut memory }.news().await;
    }
    if let Some(shelf) = shelf {
        blocking(|| shelf.store(&memory));
    }
    if let Some(News { report, .. }) = &mut news {
        report.root = workspace.root_seen_from(&event.cwd);
    }
    Ok(news)
}

/// Without the host's id, or without a place to keep it, each event starts from nothing.
fn recall(event: &Event, workspace: &Workspace) -> (Option<Shelf>, Memory) {
    let shelf = event
        .conversation
        .as_ref()
        .and_then(|conversation| Shelf::open(workspace, conversation).or_log("open the memory"));
    let mut memory = match (&shelf, event.occasion) {
        (None, _) | (_, Occasion::Start | Occasion::End) => Memory::default(),
        (Some(shelf), _) => shelf.load(),
    };
    if event.occasion == Occasion::Compaction {
        memory.forget_what_was_told();
    }
    (shelf, memory)
}
