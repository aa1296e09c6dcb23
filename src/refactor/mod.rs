//! Finds an item's uses, renames it, rewrites code by a pattern, and expands macros.

mod expand;
mod formatting;
mod names;
mod rename;
mod rewrite;
mod target;
mod uses;
mod words;

use std::sync::Arc;

use anyhow::{Result, bail};
pub use expand::{Expansion, Expansions, expand};
pub use rename::{finish_rename, left_by_compiler, rename};
pub use rewrite::rewrite;
use tokio::time::timeout_at;
pub use uses::{Caveat, Reason, Unresolved, Use, Uses, find_uses};

use crate::analyzer::{AnalyzerPool, Lease, Project};
use crate::checkers::Plan;
use crate::options::Call;
use crate::runs::Scheduler;
use crate::workspace::WorkspaceState;

/// What one request works with.
pub struct Context<'a> {
    pub call: &'a Call<'a>,
    pub scheduler: &'a Arc<Scheduler>,
    pub analyzers: &'a AnalyzerPool,
}

impl Context<'_> {
    /// The workspace and its files as they are now. Fails if cargo cannot read the manifests.
    pub async fn state(&self) -> Result<WorkspaceState> {
        let state = self.scheduler.states.current(self.call.job).await?;
        if let Some(error) = &state.workspace.manifest_error {
            bail!("cargo cannot read the workspace, and `check` shows where: {error}");
        }
        Ok(state)
    }

    /// Waits for a rust-analyzer that knows these files, but not past the call's deadline.
    pub async fn analyzer(&self, state: &WorkspaceState) -> Result<Lease> {
        (self.call.on_progress)("waiting for rust-analyzer");
        let lease = self.analyzers.lease(Project {
            state: state.clone(),
            args: Plan::new(self.call.job, &state.workspace)?.compile_args(),
        });
        self.before_deadline(
            "rust-analyzer is still loading the workspace, and goes on",
            lease,
        )
        .await
    }

    /// Waits for `work`, or else fails at the call's deadline and says what is `pending`.
    pub async fn before_deadline<T>(
        &self,
        pending: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let Some(deadline) = self.call.deadline else {
            return work.await;
        };
        match timeout_at(deadline, work).await {
            Ok(result) => result,
            Err(_) => bail!("{pending}; call again"),
        }
    }
}
