//! Waiting for a run.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use tokio::sync::watch;

use super::outcome::Outcome;
use super::run::{Phase, Run};
use super::scheduler::{Outdated, Scheduler};
use crate::checkers::Progress;
use crate::diagnostic::Filter;
use crate::options::{Call, Job};
use crate::workspace::{MissingFiles, resolve_filter};

/// The outcome or, past the call's deadline, what is known so far. The run then goes on.
pub async fn check(scheduler: &Arc<Scheduler>, call: &Call<'_>) -> Result<Arc<Outcome>> {
    Ticket::new(scheduler, call.job).await?.wait(call).await
}

/// Like [`check`], with the call's filter for the files that were checked.
pub async fn check_with_filter(scheduler: &Arc<Scheduler>, call: &Call<'_>) -> Result<(Arc<Outcome>, Filter)> {
    let ticket = Ticket::new(scheduler, call.job).await?;
    let before = ticket.run.state();
    // A bad filter is refused now rather than after the build.
    let mut filter = resolve_filter(call, &before.workspace, MissingFiles::Refuse).await?;
    let outcome = ticket.wait(call).await?;
    if call.view.since.is_some() && !outcome.state.snapshot.changes_since(&before.snapshot, false).is_empty() {
        filter = resolve_filter(call, &outcome.state.workspace, MissingFiles::Accept).await?;
    }
    Ok((outcome, filter))
}

pub enum RunEvent {
    Progress(Progress),
    Done(Result<Arc<Outcome>>),
}

/// A place among those who wait for a run. When the last one is dropped, the run ends.
pub struct Ticket {
    scheduler: Arc<Scheduler>,
    job: Job,
    pub run: Arc<Run>,
    progress: watch::Receiver<Progress>,
    will_return: bool,
}

impl Ticket {
    pub async fn new(scheduler: &Arc<Scheduler>, job: &Job) -> Result<Ticket> {
        Ticket::acquire(scheduler, job, Outdated::Replace).await
    }

    async fn acquire(scheduler: &Arc<Scheduler>, job: &Job, outdated: Outdated) -> Result<Ticket> {
        let run = scheduler.acquire(job, outdated).await?;
        let mut progress = run.live.progress.subscribe();
        progress.mark_changed();
        Ok(Ticket { scheduler: scheduler.clone(), job: job.clone(), run, progress, will_return: false })
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> RunEvent {
        loop {
            let mut phases = self.run.phase.subscribe();
            let phase = phases.borrow_and_update().clone();
            match phase {
                Phase::Done(result) => return RunEvent::Done(result.map_err(|error| anyhow!(error))),
                Phase::Replaced => match Ticket::acquire(&self.scheduler, &self.job, Outdated::Join).await {
                    Ok(ticket) => *self = ticket,
                    Err(error) => return RunEvent::Done(Err(error)),
                },
                Phase::Running => tokio::select! {
                    _ = phases.changed() => {}
                    _ = self.progress.changed() => return RunEvent::Progress(self.progress.borrow_and_update().clone()),
                },
            }
        }
    }

    async fn wait(mut self, call: &Call<'_>) -> Result<Arc<Outcome>> {
        let mut activity = String::new();
        loop {
            let event = match call.deadline {
                Some(deadline) => tokio::time::timeout_at(deadline, self.next()).await,
                None => Ok(self.next().await),
            };
            match event {
                Ok(RunEvent::Done(result)) => return result,
                Ok(RunEvent::Progress(progress)) if progress.activity != activity => {
                    activity = progress.activity;
                    (call.on_progress)(&activity);
                }
                Ok(RunEvent::Progress(_)) => {}
                Err(_elapsed) => {
                    self.will_return = true;
                    return Ok(self.run.so_far(&activity));
                }
            }
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.scheduler.release(&self.run, self.will_return);
    }
}
