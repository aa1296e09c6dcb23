//! What the task that runs a plan shares with those who wait for it.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::watch;
use tokio::task::AbortHandle;

use super::outcome::Outcome;
use crate::checkers::{Live, Plan};
use crate::diagnostic::StepSummary;
use crate::tasks::{blocking, lock};
use crate::workspace::WorkspaceState;

#[derive(Clone, Default)]
pub enum Phase {
    #[default]
    Running,
    Replaced,
    Done(Result<Arc<Outcome>, String>),
}

pub struct Run {
    pub live: Live,
    /// What the current attempt is checking.
    pub state: Mutex<WorkspaceState>,
    pub phase: watch::Sender<Phase>,
    pub waiters: AtomicUsize,
    pub task: OnceLock<AbortHandle>,
    steps: Vec<StepSummary>,
}

impl Run {
    pub fn new(plan: &Plan, state: WorkspaceState) -> Run {
        Run {
            live: Live::default(),
            state: Mutex::new(state),
            phase: watch::Sender::default(),
            waiters: AtomicUsize::new(0),
            task: OnceLock::new(),
            steps: plan.steps.iter().map(|step| StepSummary { ran: step.shell_text(), exit_code: None }).collect(),
        }
    }

    pub fn state(&self) -> WorkspaceState {
        lock(&self.state).clone()
    }

    pub fn is_running(&self) -> bool {
        matches!(*self.phase.borrow(), Phase::Running)
    }

    pub fn stop(&self) {
        if let Some(task) = self.task.get() {
            task.abort();
        }
        self.phase.send_replace(Phase::Replaced);
    }

    /// What the step under way has found so far.
    pub fn so_far(&self, activity: &str) -> Arc<Outcome> {
        let found = self.live.found().clone();
        Arc::new(blocking(|| Outcome::running(found.into_sorted(), self.state(), &self.steps, activity)))
    }
}
