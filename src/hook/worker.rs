//! The check that goes on in the background when no hook waits for it.
//!
//! A *worker* is a detached process of this program, and a workspace has at most one. It runs the
//! hook's job once, so a later event joins it as it would join any other process's run. It then
//! records the outcome in each session that started on those sources.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::authors::Attribution;
use super::{ensure_code_was_checked, limits};
use crate::engine::Engine;
use crate::file_lock::{self, FileLock};
use crate::log::OrLog;
use crate::options::{Budget, Call, CargoArgs, Format, Frontend, Job, View};
use crate::process;
use crate::runs::Outcome;
use crate::session::SessionFile;
use crate::tasks::blocking;
use crate::workspace::{LockKind, Workspace, WorkspaceState};

/// The hidden subcommand that runs [`serve_worker`].
const WORKER_COMMAND: &str = "internal-hook-worker";

/// Held for as long as the worker lives.
const LOCK: &str = "lock";
/// Written at each event.
const ASKED: &str = "asked";
const POLL: Duration = Duration::from_millis(200);
/// Sessions that start during a check, on other sources, get so many checks in all.
const MAX_ROUNDS: usize = 3;

/// The hook's handle on a workspace's worker.
pub struct Worker<'a>(pub &'a Workspace);

impl Worker<'_> {
    fn dir(&self) -> PathBuf {
        self.0.store().worker_dir(&self.0.root)
    }

    pub fn is_running(&self) -> bool {
        let lock = self.dir().join(LOCK);
        blocking(|| lock.exists() && !file_lock::is_free(&lock))
    }

    /// Puts off the expiry of a worker that is running.
    pub fn keep_alive(&self) {
        if self.is_running() {
            blocking(|| fs::write(self.dir().join(ASKED), "1\n")).or_log("keep the worker");
        }
    }

    /// Starts a worker unless there is one, and returns once it has its lock.
    pub async fn ensure_running(&self, job: &Job) -> Result<()> {
        let dir = self.dir();
        blocking(|| {
            self.0.store().create()?;
            fs::create_dir_all(&dir)?;
            fs::write(dir.join(ASKED), "1\n")
        })?;
        if self.is_running() {
            return Ok(());
        }
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(WORKER_COMMAND).arg(&job.dir).arg(dir);
        command.stdin(Stdio::null());
        command.stdout(Stdio::piped()).stderr(Stdio::null());
        // Claude Code sets this for the start alone, and a failure is shared only with a process
        // that has the same environment.
        command.env_remove("CLAUDE_ENV_FILE");
        let mut child = process::spawn_detached(&mut command)?;
        let mut stdout = child.stdout.take().context("the worker has no output")?;
        stdout.read_u8().await.context("the worker ended at once")?;
        Ok(())
    }
}

/// Is the worker for the project in `project`. `dir` has its files.
pub async fn serve_worker(project: PathBuf, dir: PathBuf) -> Result<()> {
    // A hook that looks for a worker holds the lock for a moment.
    let path = dir.join(LOCK);
    let lock = tokio::time::timeout(POLL, FileLock::acquire(&path, || {})).await;
    writeln!(std::io::stdout()).or_log("answer the hook");
    let lock = lock.context("another worker is running")??;
    tokio::select! {
        result = check_for_sessions(project, lock) => result,
        () = wait_for_expiry(&dir) => Ok(()),
    }
}

/// Returns when no event has come for long, or the build directory has been removed.
async fn wait_for_expiry(dir: &Path) {
    // The file's time is only compared with itself, as its clock may not be ours.
    let last_asked = || fs::metadata(dir.join(ASKED)).and_then(|file| file.modified());
    let mut seen = None;
    let mut idle = Duration::ZERO;
    while let Ok(asked) = last_asked()
        && idle < limits::expiry()
    {
        if seen.replace(asked) != Some(asked) {
            idle = Duration::ZERO;
        }
        tokio::time::sleep(POLL).await;
        idle += POLL;
    }
}

async fn check_for_sessions(project: PathBuf, worker_lock: FileLock) -> Result<()> {
    let engine = Engine::new();
    let job = Job::new(project, None, CargoArgs::default());
    let budget = Budget {
        records: 0,
        bytes: Budget::MIN_BYTES,
    };
    let call = Call {
        job: &job,
        view: &View::new(Format::Json, budget, Frontend::Cli),
        deadline: None,
        on_progress: &|_| {},
    };
    for _ in 0..MAX_ROUNDS {
        let outcome = engine.run_and_compare(&call).await?.outcome;
        ensure_code_was_checked(&outcome)?;
        ensure!(outcome.is_settled(), "the files keep changing");
        let store = outcome.state.workspace.store();
        let _sessions_lock = store.lock(LockKind::Sessions, || {}).await?;
        let now = engine.state(&job).await?;
        let is_wanted_again = record_starts(&outcome, &now).await;
        if !is_wanted_again {
            // First, so that a session which is stored after this finds no worker and starts one.
            drop(worker_lock);
            break;
        }
    }
    Ok(())
}

/// Records the outcome in each session that started on its sources. Returns whether another session
/// has started on the sources as they are `now`.
async fn record_starts(outcome: &Outcome, now: &WorkspaceState) -> bool {
    let mut is_wanted_again = false;
    for file in blocking(|| SessionFile::all(&outcome.state.workspace)) {
        let Some(mut session) = blocking(|| file.load()) else {
            continue;
        };
        let Some(start) = session.unchecked_start() else {
            continue;
        };
        if start.edits(&outcome.state).is_empty() {
            let attribution = Attribution {
                file: Some(&file),
                tasks_at_stop: &[],
                goes_by_baseline: false,
            };
            attribution.record_check(&mut session, outcome).await;
            session.note_verdict(outcome);
            blocking(|| file.store(&session));
        } else {
            is_wanted_again |= start.edits(now).is_empty();
        }
    }
    is_wanted_again
}
