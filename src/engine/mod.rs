//! One entry for every interface: runs checks, shares them between callers, and enriches the result.

mod advice;
mod causes;
mod enrich;
mod filter;
mod follow;
mod locate;
mod outcome;
mod outlines;
mod overview;
mod places;
mod produce;
mod repair;
mod runs;
mod survey;
mod watcher;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};
pub use follow::{Follower, Update};
use futures::FutureExt;
pub use locate::{is_in_repository, path_in_repository, projects_at, repository_folders};
pub use outcome::Outcome;
pub use outlines::{OUTLINE_COMMAND, serve_outline};
pub use overview::overview;
use tokio::time::Instant;

use crate::analyzer::Advisors;
use crate::cargo::saved;
pub use crate::explain::explain;
use crate::options::{Job, View};
use crate::report::{Context, Filter, Report, Selection, Status};
use crate::workspace::Workspace;
pub use crate::workspace::{Settings as CheckSettings, is_rust, read_text};

#[derive(Default)]
pub struct Engine {
    /// Whether a finished run answers later calls for as long as nothing changes.
    keeps_results: bool,
    surveys: survey::Surveys,
    runs: runs::Runs,
    outlines: outlines::Outlines,
    advisors: Advisors,
    /// Two repairs at once would roll back each other's edits.
    repairing: tokio::sync::Mutex<()>,
}

/// One caller's request.
pub struct Call<'a> {
    pub job: &'a Job,
    pub view: &'a View,
    /// When to stop waiting and answer `running`.
    pub deadline: Option<Instant>,
    pub on_progress: &'a (dyn Fn(&str) + Sync),
}

impl Engine {
    pub fn new(keeps_results: bool) -> Arc<Engine> {
        Arc::new(Engine { keeps_results, ..Engine::default() })
    }

    /// `Err` means that no check could be made. Broken code is a report.
    pub async fn check(self: &Arc<Self>, call: &Call<'_>) -> Result<Report> {
        let (outcome, filter) = self.filtered_outcome(call).await?;
        Ok(self.report(&outcome, &filter, call, Context::default()).await)
    }

    /// Like a check, from saved compiler output.
    pub async fn merge(self: &Arc<Self>, streams: &[PathBuf], call: &Call<'_>) -> Result<Report> {
        let workspace = Workspace::bare(call.job.dir.clone());
        let filter = filter::resolve(call, &workspace, filter::Missing::Accept).await?;
        let outcome = Outcome::saved(saved::merge(streams, &workspace).await?, workspace);
        Ok(self.report(&outcome, &filter, call, Context::default()).await)
    }

    async fn filtered_outcome(self: &Arc<Self>, call: &Call<'_>) -> Result<(Arc<Outcome>, Filter)> {
        let ticket = self.start(call.job).await?;
        let before = ticket.survey();
        // A bad filter is refused now rather than after the build.
        let filter = filter::resolve(call, &before.workspace, filter::Missing::Refuse).await?;
        let outcome = ticket.wait(call).await?;
        if call.view.since.is_some() && !outcome.snapshot.changes_since(&before.snapshot, false).is_empty() {
            let filter = filter::resolve(call, &outcome.workspace, filter::Missing::Accept).await?;
            return Ok((outcome, filter));
        }
        Ok((outcome, filter))
    }

    async fn report(
        self: &Arc<Self>,
        outcome: &Outcome,
        filter: &Filter,
        call: &Call<'_>,
        mut context: Context,
    ) -> Report {
        let wants_advice = call.view.analyzer && outcome.findings.status != Status::Running;
        let advice = if wants_advice { self.advice(outcome, call, &mut context).await } else { Vec::new() };
        let selection = Selection::new(&outcome.findings, &advice, filter, call.view);
        self.enrich(outcome, &selection.entries, call, &mut context).await;
        let root = &outcome.workspace.root;
        context.root = (*root != call.job.dir).then(|| root.to_string_lossy().into_owned());
        selection.report(&context)
    }
}

/// Makes a panic cost one request.
pub async fn guarded<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    std::panic::AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
        Err(anyhow!("cargo-diag has a bug, please report it: {}", text.unwrap_or("a panic without a message")))
    })
}

/// What a mutex guards here stays consistent through a panic, so a poisoned one is still good.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn a_panic_becomes_the_requests_error() {
        let error = super::guarded::<()>(async { panic!("out of bounds") }).await.unwrap_err();
        assert!(error.to_string().ends_with("out of bounds"));
    }
}
