//! Keeps one rust-analyzer for each workspace until it is idle, and lends it to one caller at a
//! time.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::{mpsc, oneshot};

use super::disk::{DiskAnalyzer, Project};
use crate::log::OrLog;
use crate::tasks::lock;

const IDLE_TIMEOUT: Duration = Duration::from_mins(10);

struct LeaseRequest {
    project: Project,
    reply: oneshot::Sender<Result<Lease>>,
}

/// The pool. Each workspace has a task that owns its rust-analyzer between leases.
pub struct AnalyzerPool {
    by_root: Mutex<HashMap<PathBuf, mpsc::UnboundedSender<LeaseRequest>>>,
    idle_timeout: Duration,
}

impl Default for AnalyzerPool {
    fn default() -> AnalyzerPool {
        AnalyzerPool::with_idle_timeout(IDLE_TIMEOUT)
    }
}

impl AnalyzerPool {
    pub fn with_idle_timeout(idle_timeout: Duration) -> AnalyzerPool {
        AnalyzerPool {
            by_root: Mutex::default(),
            idle_timeout,
        }
    }

    /// Waits for a rust-analyzer that has loaded the project and knows its present files. Dropping
    /// this future leaves it loading, for the next caller.
    pub async fn lease(&self, project: Project) -> Result<Lease> {
        let root = project.state.workspace.root.clone();
        let start_task = || {
            let (queue, requests) = mpsc::unbounded_channel();
            tokio::spawn(serve_workspace(requests, self.idle_timeout));
            queue
        };
        let (reply, answer) = oneshot::channel();
        lock(&self.by_root)
            .entry(root)
            .or_insert_with(start_task)
            .send(LeaseRequest { project, reply })
            .or_log("ask rust-analyzer");
        answer.await.context("rust-analyzer stopped")?
    }
}

/// The sole use of a workspace's rust-analyzer. Dropping it gives that back to the pool.
pub struct Lease(Option<(DiskAnalyzer, oneshot::Sender<DiskAnalyzer>)>);

impl Deref for Lease {
    type Target = DiskAnalyzer;

    fn deref(&self) -> &DiskAnalyzer {
        &self.0.as_ref().expect("only the drop takes it").0
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut DiskAnalyzer {
        &mut self.0.as_mut().expect("only the drop takes it").0
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((analyzer, pool)) = self.0.take() {
            // Without a pool, it ends here.
            _ = pool.send(analyzer);
        }
    }
}

async fn serve_workspace(mut requests: mpsc::UnboundedReceiver<LeaseRequest>, idle: Duration) {
    let mut analyzer: Option<DiskAnalyzer> = None;
    loop {
        let next = match &mut analyzer {
            None => requests.recv().await,
            Some(running) => tokio::select! {
                biased;
                ending = tokio::time::timeout(idle, running.run_until_exit()) => {
                    if let Ok(error) = ending {
                        tracing::warn!("{error:#}");
                    } else {
                        tracing::info!("stopping rust-analyzer, which has been idle");
                    }
                    analyzer = None;
                    continue;
                }
                next = requests.recv() => next,
            },
        };
        let Some(LeaseRequest { project, mut reply }) = next else {
            return;
        };
        let prepared = tokio::select! {
            prepared = prepare(&mut analyzer, &project) => prepared,
            () = reply.closed() => continue,
        };
        let (back, returned) = oneshot::channel();
        let running = analyzer.take().map(|running| (running, back));
        // If the caller has gone meanwhile, the lease comes back at once.
        _ = reply.send(match prepared {
            Ok(()) => Ok(Lease(running)),
            Err(error) => {
                drop(running);
                Err(error)
            }
        });
        analyzer = returned.await.ok();
        analyzer.take_if(|returned| returned.has_exited());
    }
}

/// Brings the running rust-analyzer up to date if that still fits, and else starts a new one.
async fn prepare(analyzer: &mut Option<DiskAnalyzer>, project: &Project) -> Result<()> {
    if analyzer
        .as_ref()
        .is_some_and(|it| it.needs_restart(project))
    {
        tracing::info!("restarting rust-analyzer: its settings or what it loaded have changed");
        *analyzer = None;
    }
    let running = match analyzer {
        Some(running) => running,
        None => analyzer.insert(DiskAnalyzer::start(project).await?),
    };
    running.catch_up(project).await
}
