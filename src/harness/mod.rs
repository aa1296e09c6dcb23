//! Entry points for the tests and the fuzzer into code that the binary cannot be steered to.

mod api;
mod fuzz;
#[cfg(test)]
mod snapshots;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
pub use api::{ApiIndex, OwnMember};
pub use fuzz::fuzz;

use crate::analyzer::{AnalyzerPool, Project, code_of};
use crate::options::CargoArgs;
use crate::workspace::{Snapshot, Workspace, WorkspaceState};

/// Asks rust-analyzer about one file, in a pool that stops it after `idle` instead of ten minutes.
/// Returns the pool and the codes of the diagnostics.
pub async fn analyze(
    root: &Path,
    file: &Path,
    idle: Duration,
) -> Result<(AnalyzerPool, Vec<String>)> {
    let workspace = Arc::new(Workspace::load(root, &CargoArgs::default()).await?);
    let snapshot = Arc::new(Snapshot::scan(
        &workspace,
        root,
        &Arc::default(),
        &Snapshot::empty(),
    ));
    let analyzers = AnalyzerPool::with_idle_timeout(idle);
    let project = Project {
        state: WorkspaceState {
            workspace,
            snapshot,
        },
        args: CargoArgs::default(),
    };
    let answers = analyzers
        .lease(project)
        .await?
        .analyze(&[file.to_owned()])
        .await?;
    let diagnostics = answers.iter().flat_map(|file| &file.diagnostics);
    let codes = diagnostics
        .map(|diagnostic| code_of(&diagnostic.lsp).unwrap_or_default().to_owned())
        .collect();
    Ok((analyzers, codes))
}
