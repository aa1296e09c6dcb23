//! The state of a workspace right now, without asking cargo again while its manifests stay the same.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::Result;

use super::files::is_rust;
use super::metadata::Workspace;
use super::snapshot::{Inputs, Snapshot};
use super::stamp::nanos;
use crate::diagnostic::SourceFile;
use crate::options::Job;
use crate::tasks::{blocking, lock};

const MAX_FOLDERS: usize = 64;

/// The members and their files at one moment.
#[derive(Clone)]
pub struct WorkspaceState {
    pub workspace: Arc<Workspace>,
    pub snapshot: Arc<Snapshot>,
}

impl WorkspaceState {
    /// A folder of which nothing is known.
    pub fn bare(root: PathBuf) -> WorkspaceState {
        WorkspaceState { workspace: Arc::new(Workspace::bare(root)), snapshot: Arc::new(Snapshot::empty()) }
    }

    /// The file that a span names, if it still has the text of this moment.
    pub fn source(&self, file: &str) -> Option<SourceFile> {
        let text = blocking(|| self.snapshot.text(&self.workspace.absolute(file)))?;
        Some(SourceFile::new(file, text))
    }

    /// Every Rust file that still has the text of this moment.
    pub fn rust_sources(&self) -> Vec<Arc<SourceFile>> {
        let read = |path| Some(Arc::new(SourceFile::new(self.workspace.relative(path), self.snapshot.text(path)?)));
        blocking(|| self.snapshot.sources().filter(|path| is_rust(path)).filter_map(read).collect())
    }
}

#[derive(Clone)]
struct Known {
    state: WorkspaceState,
    /// The snapshot shape that the workspace is known to be right for.
    shape: Option<u64>,
}

#[derive(Default)]
pub struct StateCache {
    by_folder: Mutex<HashMap<PathBuf, Known>>,
    inputs_by_root: Mutex<HashMap<PathBuf, Arc<Inputs>>>,
}

impl StateCache {
    pub async fn take(&self, job: &Job) -> Result<WorkspaceState> {
        let known = lock(&self.by_folder).get(&job.dir).cloned();
        let mut earlier = Arc::default();
        if let Some(known) = known {
            let state = self.snapshot(job, known.state.workspace, known.state.snapshot).await?;
            if known.shape == Some(state.snapshot.shape()) {
                return Ok(self.remember(job, Known { state, shape: known.shape }));
            }
            earlier = state.snapshot;
        }
        let (asked, shape_before) = (nanos(SystemTime::now()), earlier.shape());
        let workspace = Arc::new(Workspace::load(&job.dir, &job.args).await?);
        let state = self.snapshot(job, workspace, earlier).await?;
        // A manifest that was written while cargo read it may not be what cargo saw.
        let shape = state.snapshot.shape();
        let is_sure =
            state.workspace.rejection.is_none() && (shape == shape_before || state.snapshot.is_older_than(asked));
        Ok(self.remember(job, Known { state, shape: is_sure.then_some(shape) }))
    }

    /// The files as the last call from this folder found them.
    pub fn latest(&self, job: &Job) -> Option<Arc<Snapshot>> {
        lock(&self.by_folder).get(&job.dir).map(|known| known.state.snapshot.clone())
    }

    /// A new snapshot of the same workspace.
    pub async fn again(&self, job: &Job, state: &WorkspaceState) -> Result<WorkspaceState> {
        self.snapshot(job, state.workspace.clone(), state.snapshot.clone()).await
    }

    /// Adds what a run turned out to read to all later snapshots.
    pub fn learn(&self, workspace: &Workspace, inputs: &Inputs) {
        let mut by_root = lock(&self.inputs_by_root);
        let known = by_root.entry(workspace.root.clone()).or_default();
        if !inputs.files.is_subset(&known.files) || !inputs.packages.is_subset(&known.packages) {
            let known = Arc::make_mut(known);
            known.files.retain(|file| file.exists());
            known.files.extend(inputs.files.iter().cloned());
            known.packages.extend(inputs.packages.iter().cloned());
        }
    }

    async fn snapshot(&self, job: &Job, workspace: Arc<Workspace>, earlier: Arc<Snapshot>) -> Result<WorkspaceState> {
        let inputs = lock(&self.inputs_by_root).get(&workspace.root).cloned().unwrap_or_default();
        let dir = job.dir.clone();
        let take = move || WorkspaceState {
            snapshot: Arc::new(Snapshot::take(&workspace, &dir, &inputs, &earlier)),
            workspace,
        };
        Ok(tokio::task::spawn_blocking(take).await?)
    }

    fn remember(&self, job: &Job, known: Known) -> WorkspaceState {
        let mut by_folder = lock(&self.by_folder);
        if by_folder.len() >= MAX_FOLDERS {
            by_folder.clear();
        }
        by_folder.insert(job.dir.clone(), known.clone());
        known.state
    }
}
