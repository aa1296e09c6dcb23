//! Failures that serve every process, kept under the build directory by all that they depend on.

use std::collections::{BTreeSet, HashSet};
use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::outcome::Outcome;
use crate::checkers::{OutsideInputs, Plan};
use crate::diagnostic::{Findings, Reporter, Status};
use crate::log::OrLog;
use crate::options::{FurtherStep, Job};
use crate::tasks::blocking;
use crate::workspace::git::{self, Revision};
use crate::workspace::{Cache, Inputs, Snapshot, Workspace, WorkspaceState, build_environment, hash_of, nanos};

const MAX_KEPT: usize = 16;
const POLL: Duration = Duration::from_millis(5);

/// Where the last failure of one plan is kept.
pub struct FailureSlot {
    pub key: u64,
    /// When the caller came.
    asked: i64,
}

/// While this lives, no other process runs the same plan.
pub struct PlanLock {
    _lock: Option<File>,
    pub has_waited: bool,
}

#[derive(Serialize, Deserialize)]
struct Failure {
    /// The snapshot that `digest` is of was taken with these.
    inputs: Arc<Inputs>,
    digest: u64,
    outside: OutsideInputs,
    outside_digest: u64,
    /// Set if its cause may lie anywhere. It then serves only those who waited for it.
    volatile: Option<Circumstances>,
    findings: Findings,
    uncommitted: BTreeSet<PathBuf>,
    further: Vec<FurtherStep>,
    blocked_files: Vec<PathBuf>,
    passed_files: Arc<HashSet<PathBuf>>,
}

#[derive(Serialize, Deserialize)]
struct Circumstances {
    ended: i64,
    environment: u64,
}

impl FailureSlot {
    /// `None` for a plan that depends on more than we can tell.
    pub async fn new(plan: &Plan, job: &Job, workspace: &Workspace) -> Option<FailureSlot> {
        let asked = nanos(SystemTime::now());
        let is_understood =
            plan.steps.iter().all(|step| step.checker.compiles() && !step.args.further.names_config_file());
        if !is_understood || workspace.rejection.is_some() {
            return None;
        }
        let mut base = None;
        if let Some((revision, top)) = plan.base.as_ref().zip(workspace.repository.as_ref()) {
            let Revision::Known(tree) = git::find_revision(top, revision).await.or_log("find the base")? else {
                return None;
            };
            base = tree;
        }
        let shared = plan.clone().shared(job, &workspace.root);
        Some(FailureSlot { key: hash_of((shared, base, build_environment())), asked })
    }

    pub async fn take_turn(&self, workspace: &Workspace, on_wait: impl Fn()) -> PlanLock {
        let create = || {
            let folder = workspace.create_own_dir()?.join("turns");
            std::fs::create_dir_all(&folder)?;
            // Two plans that share a lock only wait for each other, and the files stay few.
            File::create(folder.join(format!("{:02x}", self.key % 256)))
        };
        let (lock, mut has_waited) = (blocking(create).or_log("create the lock of a plan"), false);
        while let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            has_waited = true;
            on_wait();
            tokio::time::sleep(POLL).await;
        }
        PlanLock { _lock: lock, has_waited }
    }

    /// The failure, if cargo would report it again, and what its run has read. `known` are the inputs of `state`.
    pub fn load(&self, job: &Job, state: &WorkspaceState, known: &Inputs) -> Option<(Outcome, Arc<Inputs>)> {
        let failure: Failure = cache_of(&state.workspace).load(&self.name(), self.key)?;
        let is_ours = |circumstances: &Circumstances| {
            circumstances.ended >= self.asked && circumstances.environment == whole_environment()
        };
        if !failure.volatile.as_ref().is_none_or(is_ours) || failure.outside.digest() != failure.outside_digest {
            return None;
        }
        let mut state = state.clone();
        if *failure.inputs != *known {
            state.snapshot = Arc::new(Snapshot::take(&state.workspace, &job.dir, &failure.inputs, &state.snapshot));
        }
        if state.snapshot.digest() != Some(failure.digest) {
            return None;
        }
        let outcome = Outcome {
            uncommitted: failure.uncommitted,
            further: failure.further,
            blocked_files: failure.blocked_files,
            passed_files: failure.passed_files,
            is_durable: failure.volatile.is_none(),
            ..Outcome::of(failure.findings, state)
        };
        Some((outcome, failure.inputs))
    }

    /// `inputs` are those of the outcome's snapshot.
    pub fn store(&self, outcome: &Outcome, inputs: Arc<Inputs>, outside: OutsideInputs) {
        let cache = cache_of(&outcome.state.workspace);
        let is_wanted = outcome.findings.status == Status::Failed
            && (outcome.is_durable || outcome.findings.tests.is_none())
            && !may_quote_a_script(&outcome.findings);
        let digest = (is_wanted && outcome.is_settled).then(|| outcome.state.snapshot.digest()).flatten();
        let Some(digest) = digest else { return cache.remove(&self.name()) };
        let circumstances = || Circumstances { ended: nanos(SystemTime::now()), environment: whole_environment() };
        let failure = Failure {
            inputs,
            digest,
            outside_digest: outside.digest(),
            outside,
            volatile: (!outcome.is_durable).then(circumstances),
            findings: outcome.findings.clone(),
            uncommitted: outcome.uncommitted.clone(),
            further: outcome.further.clone(),
            blocked_files: outcome.blocked_files.clone(),
            passed_files: outcome.passed_files.clone(),
        };
        cache.store(&self.name(), self.key, &failure);
    }

    fn name(&self) -> String {
        format!("{:016x}", self.key)
    }
}

/// What a build script prints may be a secret. It reaches us in cargo's own messages, and in the linker's command.
pub fn may_quote_a_script(findings: &Findings) -> bool {
    findings.diagnostics().any(|diagnostic| diagnostic.reporter == Reporter::Cargo || diagnostic.span.is_none())
}

fn cache_of(workspace: &Workspace) -> Cache {
    Cache::new(&workspace.build_dir, "failures", Some(MAX_KEPT))
}

fn whole_environment() -> u64 {
    hash_of(std::env::vars_os().collect::<BTreeSet<_>>())
}
