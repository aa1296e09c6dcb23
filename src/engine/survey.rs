//! The state of a workspace right now, without asking cargo again while its manifests stay the same.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::Result;

use super::lock;
use crate::options::Job;
use crate::workspace::{Inputs, Snapshot, Workspace, nanos};

const MAX_FOLDERS: usize = 64;

#[derive(Clone)]
pub struct Survey {
    pub workspace: Arc<Workspace>,
    pub snapshot: Arc<Snapshot>,
}

#[derive(Clone)]
struct Known {
    survey: Survey,
    /// The snapshot shape that the workspace is known to be right for.
    shape: Option<u64>,
}

#[derive(Default)]
pub struct Surveys {
    by_folder: Mutex<HashMap<PathBuf, Known>>,
    inputs_by_root: Mutex<HashMap<PathBuf, Arc<Inputs>>>,
}

impl Surveys {
    pub async fn take(&self, job: &Job) -> Result<Survey> {
        let known = lock(&self.by_folder).get(&job.dir).cloned();
        let mut earlier = Arc::default();
        if let Some(known) = known {
            let survey = self.snapshot(job, known.survey.workspace, known.survey.snapshot).await?;
            if known.shape == Some(survey.snapshot.shape()) {
                return Ok(self.remember(job, Known { survey, shape: known.shape }));
            }
            earlier = survey.snapshot;
        }
        let (asked, shape_before) = (nanos(SystemTime::now()), earlier.shape());
        let workspace = Arc::new(Workspace::load(&job.dir, &job.args).await?);
        let survey = self.snapshot(job, workspace, earlier).await?;
        // A manifest that was written while cargo read it may not be what cargo saw.
        let shape = survey.snapshot.shape();
        let is_sure =
            survey.workspace.rejection.is_none() && (shape == shape_before || survey.snapshot.is_older_than(asked));
        Ok(self.remember(job, Known { survey, shape: is_sure.then_some(shape) }))
    }

    /// The files as the last call from this folder found them.
    pub fn latest(&self, job: &Job) -> Option<Arc<Snapshot>> {
        lock(&self.by_folder).get(&job.dir).map(|known| known.survey.snapshot.clone())
    }

    /// A new snapshot of the same workspace.
    pub async fn again(&self, job: &Job, survey: &Survey) -> Result<Survey> {
        self.snapshot(job, survey.workspace.clone(), survey.snapshot.clone()).await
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

    async fn snapshot(&self, job: &Job, workspace: Arc<Workspace>, earlier: Arc<Snapshot>) -> Result<Survey> {
        let inputs = lock(&self.inputs_by_root).get(&workspace.root).cloned().unwrap_or_default();
        let dir = job.dir.clone();
        let take =
            move || Survey { snapshot: Arc::new(Snapshot::take(&workspace, &dir, &inputs, &earlier)), workspace };
        Ok(tokio::task::spawn_blocking(take).await?)
    }

    fn remember(&self, job: &Job, known: Known) -> Survey {
        let mut by_folder = lock(&self.by_folder);
        if by_folder.len() >= MAX_FOLDERS {
            by_folder.clear();
        }
        by_folder.insert(job.dir.clone(), known.clone());
        known.survey
    }
}
