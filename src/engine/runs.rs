//! Starts, joins, replaces and cancels runs.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Result, anyhow};
use tokio::sync::watch;
use tokio::task::AbortHandle;

use super::survey::Survey;
use super::{Call, Engine, Outcome, guarded, lock};
use crate::cargo::{Invocation, Live, Progress};
use crate::options::{CargoArgs, Checker, Job};

/// How many finished runs are held for callers that may come back.
const MAX_FINISHED: usize = 16;

/// Calls with the same key can share a cargo.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    /// The root, or a folder below it that has cargo or rustup settings of its own.
    dir: PathBuf,
    checker: Checker,
    args: CargoArgs,
}

#[derive(Clone, Default)]
enum State {
    #[default]
    Running,
    Replaced,
    Done(Result<Arc<Outcome>, String>),
}

pub struct Run {
    pub live: Live,
    /// What the current attempt is checking.
    pub survey: Mutex<Survey>,
    ran: String,
    state: watch::Sender<State>,
    waiters: AtomicUsize,
    task: OnceLock<AbortHandle>,
}

#[derive(Default)]
pub struct Runs {
    by_key: Mutex<HashMap<Key, Arc<Run>>>,
}

pub enum Event {
    Progress(Progress),
    Done(Result<Arc<Outcome>>),
}

/// A place among those who wait for a run. When the last one is dropped, the run ends.
pub struct Ticket {
    engine: Arc<Engine>,
    job: Job,
    key: Key,
    run: Arc<Run>,
    progress: watch::Receiver<Progress>,
    leaves_running: bool,
}

impl Engine {
    pub async fn start(self: &Arc<Self>, job: &Job) -> Result<Ticket> {
        self.join(job, true).await
    }

    /// Without `may_replace`, any run under way will do: it checks for changes before it answers.
    async fn join(self: &Arc<Self>, job: &Job, may_replace: bool) -> Result<Ticket> {
        let survey = self.surveys.take(job).await?;
        let invocation = Invocation::plan(job, &survey.workspace)?;
        let key = key_of(job, &invocation, &survey);
        let mut runs = lock(&self.runs.by_key);
        let is_good = |run: &&Arc<Run>| match &*run.state.borrow() {
            State::Running => !may_replace || lock(&run.survey).is_current(&survey),
            State::Done(Ok(outcome)) => outcome.snapshot.is_identical(&survey.snapshot),
            State::Done(Err(_)) | State::Replaced => false,
        };
        let run = runs.get(&key).filter(is_good).cloned().unwrap_or_else(|| {
            let is_running = |run: &Arc<Run>| matches!(*run.state.borrow(), State::Running);
            if let Some(old) = runs.remove(&key).filter(is_running) {
                old.stop();
            }
            if runs.values().filter(|run| !is_running(run)).count() >= MAX_FINISHED {
                runs.retain(|_, run| is_running(run));
            }
            runs.entry(key.clone()).or_insert(self.spawn(job, invocation, survey)).clone()
        });
        run.waiters.fetch_add(1, Ordering::SeqCst);
        let mut progress = run.live.progress.subscribe();
        progress.mark_changed();
        Ok(Ticket { engine: self.clone(), job: job.clone(), key, run, progress, leaves_running: false })
    }

    fn spawn(self: &Arc<Self>, job: &Job, invocation: Invocation, survey: Survey) -> Arc<Run> {
        let run = Arc::new(Run {
            live: Live::default(),
            survey: Mutex::new(survey),
            ran: invocation.shell_text(),
            state: watch::Sender::default(),
            waiters: AtomicUsize::new(0),
            task: OnceLock::new(),
        });
        let (engine, job, shared) = (self.clone(), job.clone(), run.clone());
        let task = tokio::spawn(async move {
            let result = guarded(engine.produce(&job, &shared)).await;
            shared.state.send_replace(State::Done(result.map(Arc::new).map_err(|error| format!("{error:#}"))));
        });
        run.task.get_or_init(|| task.abort_handle());
        run
    }
}

fn key_of(job: &Job, invocation: &Invocation, survey: &Survey) -> Key {
    let root = &survey.workspace.root;
    let has_settings = |dir: &&std::path::Path| {
        !dir.starts_with(root)
            || *dir == root
            || [".cargo", "rust-toolchain", "rust-toolchain.toml"].iter().any(|name| dir.join(name).exists())
    };
    let dir = job.dir.ancestors().find(has_settings).unwrap_or(root).to_owned();
    // The first run creates the lock file, which must not set later calls apart from it.
    Key { dir, checker: invocation.checker, args: CargoArgs { locked: job.args.locked, ..invocation.args.clone() } }
}

impl Survey {
    fn is_current(&self, now: &Survey) -> bool {
        let is_created_by_run = |file: &PathBuf| file.ends_with("Cargo.lock") && self.snapshot.hash(file).is_none();
        now.snapshot.changes_since(&self.snapshot, false).iter().all(is_created_by_run)
    }
}

impl Run {
    fn stop(&self) {
        self.task.get().iter().for_each(|task| task.abort());
        self.state.send_replace(State::Replaced);
    }
}

impl Ticket {
    pub(super) fn survey(&self) -> Survey {
        lock(&self.run.survey).clone()
    }

    pub fn is_for_run_of(&self, other: &Ticket) -> bool {
        Arc::ptr_eq(&self.run, &other.run)
    }

    /// What the run has found so far.
    pub fn so_far(&self, activity: &str) -> Arc<Outcome> {
        let found = self.run.live.found().clone();
        Arc::new(Outcome::running(found.into_sorted(), self.survey(), &self.run.ran, activity))
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Event {
        loop {
            let mut states = self.run.state.subscribe();
            let state = states.borrow_and_update().clone();
            match state {
                State::Done(result) => return Event::Done(result.map_err(|error| anyhow!(error))),
                State::Replaced => match self.engine.join(&self.job, false).await {
                    Ok(ticket) => *self = ticket,
                    Err(error) => return Event::Done(Err(error)),
                },
                State::Running => tokio::select! {
                    _ = states.changed() => {}
                    _ = self.progress.changed() => return Event::Progress(self.progress.borrow_and_update().clone()),
                },
            }
        }
    }

    /// The outcome or, past the call's deadline, what is known so far. The run then goes on.
    pub(super) async fn wait(mut self, call: &Call<'_>) -> Result<Arc<Outcome>> {
        let mut activity = String::new();
        loop {
            let event = match call.deadline {
                Some(deadline) => tokio::time::timeout_at(deadline, self.next()).await.ok(),
                None => Some(self.next().await),
            };
            match event {
                Some(Event::Done(result)) => return result,
                Some(Event::Progress(progress)) if progress.activity != activity => {
                    activity = progress.activity;
                    (call.on_progress)(&activity);
                }
                Some(Event::Progress(_)) => {}
                None => {
                    self.leaves_running = true;
                    return Ok(self.so_far(&activity));
                }
            }
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut runs = lock(&self.engine.runs.by_key);
        if self.run.waiters.fetch_sub(1, Ordering::SeqCst) > 1 || self.leaves_running {
            return;
        }
        let state = self.run.state.borrow().clone();
        match state {
            State::Done(Ok(outcome)) if self.engine.keeps_results && outcome.is_durable => return,
            State::Running => self.run.stop(),
            State::Done(_) | State::Replaced => {}
        }
        if runs.get(&self.key).is_some_and(|current| Arc::ptr_eq(current, &self.run)) {
            runs.remove(&self.key);
        }
    }
}
