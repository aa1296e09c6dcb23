//! Caches the last failure of each plan, for other processes.
//!
//! A failure may have a cause that no snapshot sees, such as a missing system library, so it is
//! never the answer to a new check. It serves two callers only: one that waited for that very run
//! in another process, and one that asks about one of its records with `--only ID`.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::outcome::Outcome;
use super::scheduler::{PlannedJob, Scheduler};
use crate::diagnostic::{Findings, Status};
use crate::options::{CfgStep, Job};
use crate::tasks::blocking;
use crate::workspace::{
    CacheEntry, CacheKind, Inputs, Memo, Snapshot, StateCache, build_env_hash, full_env_hash,
    hash_of, unix_nanos,
};

/// The job's last failure in any process, if the files are as they were then.
pub async fn last_failure(scheduler: &Scheduler, job: &Job) -> Option<Outcome> {
    let planned = scheduler.plan(job).await.ok()?;
    let last = LastFailure::new(job, &planned);
    blocking(|| last.restore(last.entry.load()?, &scheduler.states))
}

/// The cache entry for one plan.
pub struct LastFailure<'a> {
    /// A hash of the plan and of the variables that cargo reads.
    pub key: u64,
    entry: CacheEntry,
    job: &'a Job,
    planned: &'a PlannedJob,
}

#[derive(Serialize, Deserialize)]
struct StoredFailure {
    /// The extra files that the snapshot covered, without which its hash would differ.
    inputs: Arc<Inputs>,
    snapshot_hash: u64,
    /// A hash of the commit at each HEAD, which the outcome's memos depend on.
    heads_hash: u64,
    /// When the run ended, in nanoseconds since the Unix epoch.
    ended: i64,
    /// A hash of all environment variables.
    environment: u64,
    findings: Findings,
    uncommitted: BTreeSet<PathBuf>,
    has_uncommitted_manifest: bool,
    cfg_steps: Vec<CfgStep>,
    blocked_files: Vec<PathBuf>,
    passed_files: Arc<HashSet<PathBuf>>,
}

impl<'a> LastFailure<'a> {
    pub fn new(job: &'a Job, planned: &'a PlannedJob) -> LastFailure<'a> {
        let workspace = &planned.state.workspace;
        let key = hash_of((
            planned.plan.sharing_key(job, &workspace.root),
            build_env_hash(),
        ));
        LastFailure {
            key,
            entry: workspace.store().entry(CacheKind::Failures, key),
            job,
            planned,
        }
    }

    /// The failure, if its run ended after `asked` and had exactly our environment. Any variable
    /// may be the cause of a failure.
    pub fn load_if_concurrent(&self, asked: SystemTime, states: &StateCache) -> Option<Outcome> {
        let stored: StoredFailure = self.entry.load()?;
        if stored.ended < unix_nanos(asked) || stored.environment != full_env_hash() {
            return None;
        }
        self.restore(stored, states)
    }

    /// Makes an outcome of the stored failure, unless a file has been touched since.
    fn restore(&self, stored: StoredFailure, states: &StateCache) -> Option<Outcome> {
        let PlannedJob { mut state, plan } = self.planned.clone();
        if stored.inputs != states.inputs(&state.workspace) {
            let snapshot = Snapshot::scan(
                &state.workspace,
                &self.job.dir,
                &stored.inputs,
                &state.snapshot,
            );
            state.snapshot = Arc::new(snapshot);
        }
        if state.snapshot.full_hash() != Some(stored.snapshot_hash) {
            return None;
        }
        states.add_inputs(&state.workspace, &stored.inputs);

        let mut findings = stored.findings;
        // A first run has no `--locked`, and creates the lock file that a later call insists on.
        for (summary, step) in findings.steps.iter_mut().zip(&plan.steps) {
            let mut unlocked = step.clone();
            unlocked.args.locked = false;
            if summary.command_line == unlocked.shell_text() {
                summary.command_line = step.shell_text();
            }
        }
        Some(Outcome {
            plan,
            uncommitted: stored.uncommitted,
            has_uncommitted_manifest: stored.has_uncommitted_manifest,
            cfg_steps: stored.cfg_steps,
            blocked_files: stored.blocked_files,
            passed_files: stored.passed_files,
            memo: Memo::new(&state, self.key, stored.heads_hash),
            ..Outcome::from_findings(findings, state)
        })
    }

    /// Stores a failure that is safe to write down. Any other outcome removes the last failure.
    pub fn store(&self, outcome: &Outcome, heads_hash: u64, states: &StateCache) {
        if outcome.findings.status == Status::Failed
            && outcome.is_settled()
            && outcome.may_be_stored()
            && let Some(snapshot_hash) = outcome.state.snapshot.full_hash()
        {
            self.entry.store(&StoredFailure {
                inputs: states.inputs(&outcome.state.workspace),
                snapshot_hash,
                heads_hash,
                ended: unix_nanos(SystemTime::now()),
                environment: full_env_hash(),
                findings: outcome.findings.clone(),
                uncommitted: outcome.uncommitted.clone(),
                has_uncommitted_manifest: outcome.has_uncommitted_manifest,
                cfg_steps: outcome.cfg_steps.clone(),
                blocked_files: outcome.blocked_files.clone(),
                passed_files: outcome.passed_files.clone(),
            });
        } else {
            self.entry.remove();
        }
    }
}
