//! Checks a workspace again whenever it changes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep_until};

use super::runs::{Event, Ticket};
use super::watcher::Watcher;
use super::{Engine, Outcome, guarded};
use crate::options::Job;
use crate::workspace::Snapshot;

/// After so many, a run may finish undisturbed. A build script that writes a source would
/// otherwise have its own run replaced for ever.
const MAX_REPLACEMENTS: usize = 4;
const BETWEEN_PARTIALS: Duration = Duration::from_millis(150);

pub enum Update {
    /// A run begins, or is replaced, because files have changed.
    Started,
    Activity(String),
    /// What a run has found so far.
    Partial(Arc<Outcome>),
    Done(Result<Arc<Outcome>>),
}

type Listener = Box<dyn Fn(Update) + Send + Sync>;

/// Dropping this stops the following.
pub struct Follower {
    bell: Arc<Notify>,
    is_asked: Arc<AtomicBool>,
    task: AbortHandle,
}

impl Follower {
    /// Says that files may have changed, in case the system does not.
    pub fn nudge(&self) {
        self.bell.notify_one();
    }

    /// Asks for a check even if no file has changed: the cause of a failure may lie elsewhere.
    pub fn ask(&self) {
        self.is_asked.store(true, Ordering::SeqCst);
        self.nudge();
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Engine {
    /// With a listener, the first check starts now and every step is reported. Without one, checks
    /// start at the next change, and their results wait for whoever calls.
    pub fn follow(self: &Arc<Self>, job: Job, listener: Option<Listener>) -> Follower {
        let (bell, is_asked) = (Arc::new(Notify::new()), Arc::new(AtomicBool::new(false)));
        let mut following = Following {
            engine: self.clone(),
            job,
            watcher: Watcher::new(bell.clone()),
            is_asked: is_asked.clone(),
            listener,
        };
        // Taken now: by the time that the task runs, the caller may have edited a file again.
        let seen = self.surveys.latest(&following.job);
        Follower { bell, is_asked, task: tokio::spawn(async move { following.run(seen).await }).abort_handle() }
    }
}

struct Following {
    engine: Arc<Engine>,
    job: Job,
    watcher: Watcher,
    is_asked: Arc<AtomicBool>,
    listener: Option<Listener>,
}

impl Following {
    fn tell(&self, update: Update) {
        if let Some(listener) = &self.listener {
            listener(update);
        }
    }

    async fn run(&mut self, seen: Option<Arc<Snapshot>>) {
        if self.listener.is_none() {
            self.wait_for_change(seen).await;
        }
        let mut may_retry = true;
        loop {
            let result = guarded(self.check()).await;
            let outcome = result.as_ref().ok().cloned();
            self.tell(Update::Done(result));
            // The write that unsettled a run has already been reported, so nothing else would follow it up.
            if outcome.as_ref().is_some_and(|outcome| !outcome.is_settled) && std::mem::take(&mut may_retry) {
                continue;
            }
            let checked = match outcome {
                Some(outcome) => Some(outcome.snapshot.clone()),
                None => self.look().await,
            };
            self.wait_for_change(checked).await;
            may_retry = true;
        }
    }

    async fn look(&self) -> Option<Arc<Snapshot>> {
        Some(self.engine.surveys.take(&self.job).await.ok()?.snapshot)
    }

    async fn wait_for_change(&mut self, checked: Option<Arc<Snapshot>>) {
        let mut now = checked.clone();
        loop {
            match &now {
                Some(snapshot) => self.watcher.follow(snapshot),
                None => self.watcher.watch([self.job.dir.clone()].into()),
            }
            self.watcher.changed().await;
            now = self.look().await;
            let has_changed = match (&now, &checked) {
                (Some(now), Some(checked)) => !now.changes_since(checked, true).is_empty(),
                _ => now.is_some() != checked.is_some(),
            };
            if self.is_asked.swap(false, Ordering::SeqCst) || has_changed {
                return;
            }
        }
    }

    async fn check(&mut self) -> Result<Arc<Outcome>> {
        let mut ticket: Ticket = self.engine.start(&self.job).await?;
        self.watcher.follow(&ticket.survey().snapshot);
        self.tell(Update::Started);
        let (mut replacements, mut activity) = (0, None);
        let (mut found, mut told, mut next_partial) = (0, 0, Instant::now());
        loop {
            tokio::select! {
                biased;
                () = self.watcher.changed(), if replacements < MAX_REPLACEMENTS => {
                    self.is_asked.store(false, Ordering::SeqCst);
                    let newest = self.engine.start(&self.job).await?;
                    if !newest.is_for_run_of(&ticket) {
                        (replacements, found, told) = (replacements + 1, 0, 0);
                        self.tell(Update::Started);
                    }
                    ticket = newest;
                }
                event = ticket.next() => match event {
                    Event::Done(result) => return result,
                    Event::Progress(progress) => {
                        found = progress.found;
                        told = told.min(found);
                        if activity.replace(progress.activity.clone()).as_ref() != Some(&progress.activity) {
                            self.tell(Update::Activity(progress.activity));
                        }
                    }
                },
                () = sleep_until(next_partial), if self.listener.is_some() && found > told => {
                    self.tell(Update::Partial(ticket.so_far("")));
                    (told, next_partial) = (found, Instant::now() + BETWEEN_PARTIALS);
                }
            }
        }
    }
}
