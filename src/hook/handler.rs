//! Takes one workspace through an event: loads the session, checks if the event calls for that and
//! for as long as it may, and stores the session.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use tokio::time::{Instant, timeout_at};

use super::event::{Event, EventKind};
use super::projects::{Project, SessionProjects};
use super::reply::{HookReply, ReplyBuilder};
use super::worker::Worker;
use super::{ensure_code_was_checked, limits};
use crate::engine::{Engine, HookCheck};
use crate::file_lock::FileLock;
use crate::log::OrLog;
use crate::options::{Call, CargoArgs, Job, View};
use crate::runs::EditScope;
use crate::session::{SessionFile, SessionState, StartKind, StartRecord};
use crate::tasks::blocking;
use crate::workspace::{GitStatus, WorkspaceState, git, paths};

/// Where an agent's session state has come from.
#[derive(Clone, Copy, PartialEq)]
enum StateOrigin {
    Stored,
    /// From the main agent, at a subagent's first event.
    Inherited,
    New,
}

pub struct Handler<'a> {
    pub engine: &'a Engine,
    pub event: &'a Event,
    pub projects: &'a SessionProjects,
    /// When to stop waiting for checks.
    pub deadline: Instant,
    /// Several projects may be members of one workspace, which is checked once.
    pub handled_roots: BTreeSet<PathBuf>,
}

/// One workspace at one event.
struct Visit<'a> {
    call: Call<'a>,
    state: &'a WorkspaceState,
    /// Without the host's session id, or a place to write, each event starts from nothing.
    file: Option<&'a SessionFile>,
    /// The files that changed since the last check. Only known after tools.
    changed: Option<BTreeSet<PathBuf>>,
}

impl Handler<'_> {
    pub async fn handle(&mut self, project: &Project, view: &View) -> Result<Option<HookReply>> {
        let Handler { engine, event, .. } = *self;
        let job = Job::new(paths::real(&project.dir)?, None, CargoArgs::default());
        let state = engine.state(&job).await?;
        let workspace = &state.workspace;
        if !self.handled_roots.insert(workspace.root.clone()) {
            return Ok(None);
        }
        let worker = Worker(workspace);
        worker.keep_alive();
        let agent = event.agent.as_ref();
        let file = agent.map(|agent| SessionFile::new(workspace, agent));
        let lock = lock_sessions(file.as_ref()).await;
        let file = lock.as_ref().and(file.as_ref());
        let (mut session, origin) = self.load_session(file, &state).await;

        let mut changed = None;
        if event.kind == EventKind::Edit {
            changed = changed_files(&session, &state).await;
        }
        let needs_check = match event.kind {
            EventKind::Edit => edit_needs_check(event, project, &session, &state, changed.as_ref()),
            EventKind::Stop => stop_needs_check(event, &session, origin, &state),
            _ => false,
        };
        if event.kind == EventKind::Stop {
            session.has_just_blocked = false;
        }
        if let EventKind::Start(kind) = event.kind {
            let start = StartRecord::new(&state, kind).await;
            session.begin(start, &state);
        }
        let visit = Visit {
            call: Call {
                job: &job,
                view,
                deadline: None,
                on_progress: &|_| {},
            },
            state: &state,
            file,
            changed,
        };
        let mut scope = None;
        if needs_check {
            scope = self.scope_of_edit(&mut session, &visit).await;
        }
        let has_new_state = match origin {
            StateOrigin::Stored => needs_check || event.kind != EventKind::Edit,
            StateOrigin::Inherited => needs_check,
            StateOrigin::New => true,
        };
        if has_new_state {
            self.store(file, &session);
        }
        drop(lock);

        let is_start = matches!(event.kind, EventKind::Start(_));
        if is_start || (needs_check && event.kind != EventKind::Stop) {
            self.projects
                .add(event, &project.dir, &workspace.root)
                .await;
        }
        if is_start && file.is_some() {
            worker.ensure_running(&job).await?;
        }
        if !needs_check {
            return Ok(None);
        }
        self.check_and_reply(session, scope.as_ref(), &visit).await
    }

    async fn scope_of_edit(
        &self,
        session: &mut SessionState,
        visit: &Visit<'_>,
    ) -> Option<EditScope> {
        let root = &visit.state.workspace.root;
        let named = self.event.tool_calls.edited.iter();
        let mut changed = visit.changed.clone()?;
        changed.extend(named.filter(|file| file.starts_with(root)).cloned());
        Some(session.scope_of_edit(&changed, visit.state).await)
    }

    /// Checks without the sessions' lock, and then takes the result into the session.
    async fn check_and_reply(
        &self,
        mut session: SessionState,
        scope: Option<&EditScope>,
        visit: &Visit<'_>,
    ) -> Result<Option<HookReply>> {
        let Handler { engine, event, .. } = *self;
        let workspace = &visit.state.workspace;
        let worker = Worker(workspace);
        let mut deadline = self.deadline;
        if event.kind == EventKind::Edit && session.overdue.is_some() && worker.is_running() {
            deadline = deadline.min(Instant::now() + limits::WAIT_AGAIN);
        }
        // A session's agents take turns, so that an error is first seen by the one that made it.
        let mut _turn = None;
        if let Some(file) = visit.file {
            _turn = timeout_at(deadline, file.wait_for_turn()).await.ok();
        }
        let HookCheck {
            outcome,
            is_overdue,
        } = self.check(&session, scope, visit, deadline).await?;
        if is_overdue {
            let started = worker.ensure_running(visit.call.job).await;
            started.or_log("go on in the background");
        }
        ensure_code_was_checked(&outcome)?;

        let _lock = lock_sessions(visit.file).await;
        if let Some(stored) = visit.file.and_then(|file| blocking(|| file.load())) {
            session = stored;
        }
        let mut edited = event.tool_calls.edited.clone();
        if event.tool_calls.has_unnamed_writes {
            edited.extend(visit.changed.iter().flatten().cloned());
        }
        let builder = ReplyBuilder {
            engine,
            call: &visit.call,
            event,
            edited,
            outcome,
            is_overdue,
            session: &mut session,
            file: visit.file,
        };
        let reply = builder.build().await;
        self.store(visit.file, &session);
        Ok(reply)
    }

    async fn check(
        &self,
        session: &SessionState,
        scope: Option<&EditScope>,
        visit: &Visit<'_>,
        deadline: Instant,
    ) -> Result<HookCheck> {
        // The worker has finished the very check that an earlier event gave up on.
        if session.is_overdue_for(visit.state)
            && let Some(outcome) = self.engine.last_failure(visit.call.job).await
        {
            return Ok(HookCheck {
                outcome: Arc::new(outcome),
                is_overdue: false,
            });
        }
        self.engine
            .run_for_hook(&visit.call, visit.state, scope, deadline)
            .await
    }

    fn store(&self, file: Option<&SessionFile>, session: &SessionState) {
        if let Some(file) = file
            && self.event.reply_reaches_model()
        {
            blocking(|| file.store(session));
        }
    }

    async fn load_session(
        &self,
        file: Option<&SessionFile>,
        state: &WorkspaceState,
    ) -> (SessionState, StateOrigin) {
        if let Some(file) = file
            && !matches!(
                self.event.kind,
                EventKind::Start(StartKind::New) | EventKind::End
            )
        {
            if let Some(mut session) = blocking(|| file.load()) {
                if self.event.kind == EventKind::Compaction {
                    session.forget_reports();
                }
                return (session, StateOrigin::Stored);
            }
            if let Some(session) = blocking(|| file.inherit()) {
                return (session, StateOrigin::Inherited);
            }
        }
        let subagent = self
            .event
            .agent
            .as_ref()
            .and_then(|agent| agent.subagent.clone());
        let start_tree = match &state.workspace.git_root {
            Some(repo) => git::tree_at_time(repo, self.projects.began).await,
            None => None,
        };
        (SessionState::new(subagent, start_tree), StateOrigin::New)
    }
}

async fn lock_sessions(file: Option<&SessionFile>) -> Option<FileLock> {
    file?.lock().await.or_log("lock the sessions")
}

/// Whether tool calls may have changed the project. After a shell command, only its files can tell.
/// A check that an earlier event gave up on is asked for again once the worker has ended.
fn edit_needs_check(
    event: &Event,
    project: &Project,
    session: &SessionState,
    state: &WorkspaceState,
    changed: Option<&BTreeSet<PathBuf>>,
) -> bool {
    if project.has_named_edit || !event.tool_calls.has_unnamed_writes {
        true
    } else if session.is_overdue_for(state) {
        !Worker(&state.workspace).is_running()
    } else {
        session.overdue.is_some() || !changed.is_some_and(BTreeSet::is_empty)
    }
}

/// Whether errors could block this stop. No stop is blocked twice in a row, and an agent that has
/// changed no file is not responsible for any error.
fn stop_needs_check(
    event: &Event,
    session: &SessionState,
    origin: StateOrigin,
    state: &WorkspaceState,
) -> bool {
    let was_blocked = session.has_just_blocked && !event.reports_blocks;
    let has_only_read = origin == StateOrigin::Inherited
        && session
            .changed_files(state)
            .is_some_and(|changed| changed.is_empty());
    event.may_block && !was_blocked && !has_only_read && !session.is_blameless(state)
}

/// The files that changed since the session's last check, or else since the commit that it began
/// at. `None` if there has been no check, and HEAD has moved or git is missing.
async fn changed_files(
    session: &SessionState,
    state: &WorkspaceState,
) -> Option<BTreeSet<PathBuf>> {
    if let Some(changed) = session.changed_files(state) {
        return Some(changed);
    }
    let head = git::find_revision(state.workspace.git_root.as_ref()?, "HEAD").await;
    if matches!(head, Ok(git::Revision::Known(tree)) if tree != session.start_tree) {
        return None;
    }
    Some(GitStatus::query(&state.workspace).await.files)
}
