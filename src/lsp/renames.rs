//! Completes the quick fix that carries a rename through, in the way that `rename` does.
//!
//! The fix as it is made from a check has only the uses that the compiler has reached. Finding all
//! takes rust-analyzer and a check in the mirror, so the request waits while the server goes on.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::stream::{FuturesUnordered, StreamExt};
use futures::{FutureExt, future};
use lsp_types::error_codes::REQUEST_CANCELLED;
use serde_json::{Value, json};
use tokio::task::AbortHandle;
use tokio::time::Instant;
use tower_lsp::jsonrpc::ErrorCode;

use super::diagnostics::{Anchor, RenamedDefinition};
use super::documents::real_path;
use super::editor::{ProgressBar, Request};
use super::tracking::TextTracker;
use crate::diagnostic::{RenamedItem, Text};
use crate::engine::Engine;
use crate::options::{Budget, Call, Format, Frontend, Job, View};
use crate::tasks::catch_panic;
use crate::text::without_bom;
use crate::workspace::UnsavedBuffers;

const TIMEOUT: Duration = Duration::from_mins(5);

/// A rename to complete, with the project that it is in.
pub struct RenameJob {
    pub definition: RenamedDefinition,
    pub job: Job,
    pub unsaved: UnsavedBuffers,
}

pub enum Completion {
    /// The edits, and a line for each group of words that keep the old name.
    Whole {
        edits: Vec<(Anchor, Text)>,
        left: Vec<String>,
    },
    /// There is no rust-analyzer, for this reason. The fix stays as it is.
    Unavailable(anyhow::Error),
    Refused(anyhow::Error),
}

/// By [`RenamedDefinition::key`].
pub type Completions = HashMap<String, Completion>;

/// The requests that wait for renames.
#[derive(Default)]
pub struct PendingRenames {
    tasks: FuturesUnordered<future::BoxFuture<'static, (Value, Option<Completions>)>>,
    /// By request id.
    waiting: HashMap<Value, WaitingRequest>,
}

struct WaitingRequest {
    request: Request,
    _task: AbortOnDrop,
    _progress: Option<ProgressBar>,
}

struct AbortOnDrop(AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl PendingRenames {
    pub fn start(
        &mut self,
        request: Request,
        renames: Vec<RenameJob>,
        engine: Arc<Engine>,
        progress: Option<ProgressBar>,
    ) {
        let task = tokio::spawn(async move {
            let mut completions = Completions::new();
            for rename in renames {
                let key = rename.definition.key();
                let completion = catch_panic(complete(rename, &engine)).await;
                completions.insert(key, completion.unwrap_or_else(Completion::Refused));
            }
            completions
        });
        let id = json!(request.reply.id);
        let waiting = WaitingRequest {
            request,
            _task: AbortOnDrop(task.abort_handle()),
            _progress: progress,
        };
        self.waiting.insert(id.clone(), waiting);
        self.tasks.push(task.map(|ended| (id, ended.ok())).boxed());
    }

    /// Waits for the next request that can be answered. `None` if none waits. Safe to cancel.
    pub async fn next(&mut self) -> Option<(Request, Completions)> {
        loop {
            if let (id, Some(completions)) = self.tasks.next().await?
                && let Some(waiting) = self.waiting.remove(&id)
            {
                return Some((waiting.request, completions));
            }
        }
    }

    pub fn cancel(&mut self, id: &Value) {
        if let Some(waiting) = self.waiting.remove(id) {
            let code = ErrorCode::from(REQUEST_CANCELLED);
            waiting.request.reply.error(code, "it was cancelled");
        }
    }
}

async fn complete(rename: RenameJob, engine: &Engine) -> Result<Completion> {
    let RenamedDefinition { old_name, name } = rename.definition;
    let mut state = engine.state(&rename.job).await?;
    state.snapshot = Arc::new(state.snapshot.with_unsaved(rename.unsaved));
    let workspace = &state.workspace;
    let source = state.source(&workspace.relative(&name.path));
    let name = source
        .and_then(|it| it.span(TextTracker::between(&name.text, &it.text).follow(&name.bytes)?))
        .context("its definition has changed since the check")?;

    let call = Call {
        job: &rename.job,
        view: &View::new(Format::Text, Budget::DEFAULT, Frontend::Cli),
        deadline: Some(Instant::now() + TIMEOUT),
        on_progress: &|_| {},
    };
    let analyzer = match engine.analyzer(&state, &call).await {
        Ok(analyzer) => analyzer,
        Err(error) => return Ok(Completion::Unavailable(error)),
    };
    let item = RenamedItem { old_name, name };
    let planned = engine.plan_rename(&item, &state, analyzer, &call).await?;
    let mut edits = Vec::new();
    for (file, old, new) in planned.texts() {
        let path: Arc<Path> = real_path(&workspace.absolute(file)).into();
        let text: Arc<str> = without_bom(old).into();
        let new = without_bom(new);
        for (bytes, new_bytes) in TextTracker::between(&text, new).replacements() {
            let anchor = Anchor {
                path: path.clone(),
                text: text.clone(),
                bytes,
            };
            edits.push((anchor, new[new_bytes].into()));
        }
    }
    let skipped = planned.skipped.iter();
    let left = skipped
        .map(|it| format!("{}: {}", it.id, it.reason))
        .collect();
    Ok(Completion::Whole { edits, left })
}
