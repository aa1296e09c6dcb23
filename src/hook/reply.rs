//! Checks the projects that an event is about.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use tokio::io::AsyncReadExt;

use super::event::{Event, Occasion};
use super::memory::{Memory, Shelf};
use super::news::{News, Teller};
use super::projects::{Project, projects, remember};
use crate::engine::Engine;
use crate::log::OrLog;
use crate::options::{Budget, Call, CargoArgs, Format, Job, Spelling, View};
use crate::report::format::{self, json};
use crate::tasks::blocking;
use crate::workspace::{GitStatus, Workspace, WorkspaceState, paths};

/// An event holds the whole text of a file that was written.
const MAX_EVENT_BYTES: u64 = 64 << 20;
/// Hosts cut a hook's text at 10,000 characters.
const TEXT_BYTES: usize = 8_000;
const MAX_RECORDS: usize = 5;

/// What to print, if anything.
pub async fn reply(format: Format) -> Result<Option<String>> {
    let mut input = Vec::new();
    tokio::io::stdin().take(MAX_EVENT_BYTES).read_to_end(&mut input).await?;
    let event = Event::parse(&input)?;
    let dirs = projects(&event);
    let budget = Budget { records: MAX_RECORDS, bytes: TEXT_BYTES / dirs.len().max(1) };
    let view = View::new(format, budget, Spelling::Flags);

    let (engine, mut roots) = (Engine::new(), BTreeSet::new());
    let (mut texts, mut objection) = (Vec::new(), None);
    for project in &dirs {
        match news_of(project, &event, &view, &engine, &mut roots).await {
            Ok(Some(news)) => {
                texts.push(format::render(format, &news.report, ""));
                objection = objection.or(news.objection);
            }
            Ok(None) => {}
            Err(error) if project.is_named => texts.push(format::error(format, &error)),
            Err(error) => tracing::warn!("{} is not checked: {error:#}", project.dir.display()),
        }
    }
    let text = texts.join("\n");
    Ok((!text.is_empty()).then(|| json::render(&event.reply(&text, objection))))
}

/// `roots` has the workspaces that this event has been answered for.
async fn news_of(
    project: &Project,
    event: &Event,
    view: &View,
    engine: &Engine,
    roots: &mut BTreeSet<PathBuf>,
) -> Result<Option<News>> {
    let job = Job::new(paths::real(&project.dir)?, None, CargoArgs::default());
    let state = engine.state(&job).await?;
    let workspace = &state.workspace;
    if !roots.insert(workspace.root.clone()) {
        return Ok(None);
    }
    let (shelf, mut memory) = blocking(|| recall(event, workspace));
    let has_just_blocked = event.occasion == Occasion::Stop && std::mem::take(&mut memory.has_just_blocked);
    let mut edited = event.effects.edited.clone();
    let changed = if event.occasion == Occasion::Edit { changed_files(&memory, &state).await } else { None };
    let needs_check = match event.occasion {
        Occasion::Edit if event.effects.has_unnamed => {
            edited.extend(changed.iter().flatten().cloned());
            project.is_named || changed.as_ref().is_none_or(|changed| !changed.is_empty())
        }
        Occasion::Stop => event.may_block && !has_just_blocked,
        Occasion::Compaction | Occasion::End | Occasion::Other => false,
        Occasion::Start | Occasion::Resume | Occasion::Edit => true,
    };
    let mut news = None;
    if needs_check {
        if event.occasion == Occasion::Edit {
            blocking(|| remember(event, &project.dir, &workspace.root));
        }
        let call = Call { job: &job, view, deadline: None, on_progress: &|_| {} };
        let outcome = match changed {
            Some(mut changed) => {
                changed.extend(edited.iter().filter(|file| file.starts_with(&workspace.root)).cloned());
                engine.check_edit(&call, &state, &memory.edit(&changed, &state).await).await?
            }
            None => engine.baselines.check(&call).await?.outcome,
        };
        news = Teller { engine, call: &call, event, edited, outcome, memory: &mut memory }.news().await;
    }
    if let Some(shelf) = shelf.filter(|_| event.is_heard() && (needs_check || event.occasion != Occasion::Edit)) {
        blocking(|| shelf.store(&memory));
    }
    if let Some(News { report, .. }) = &mut news {
        report.root = workspace.root_seen_from(&event.folders[0]);
    }
    Ok(news.filter(|_| !event.effects.is_answered))
}

/// Since the conversation's last check, or else since the last commit. `None` if there is neither.
async fn changed_files(memory: &Memory, state: &WorkspaceState) -> Option<BTreeSet<PathBuf>> {
    if let Some(changed) = memory.changed_files(state) {
        return Some(changed);
    }
    state.workspace.repository.as_ref()?;
    Some(GitStatus::of(&state.workspace).await.files)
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
