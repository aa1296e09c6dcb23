//! What the hook remembers about one agent in one workspace: which diagnostics it has been told
//! of, and which were there before it began.
//!
//! [`SessionState`] is that memory, and [`SessionFile`] stores it between events. `edits` works out
//! how much must be checked after an edit, and `start` remembers the sources that the agent began with.

mod edits;
mod start;

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use self::edits::{EditTracker, SourceHashes};
pub use self::start::{StartKind, StartRecord};
use crate::baseline::{BaselineEntry, compare};
use crate::diagnostic::Status;
use crate::file_lock::FileLock;
use crate::runs::{EditScope, Outcome};
use crate::workspace::{
    CacheEntry, CacheKind, LOCK_FILE, LockKind, Store, Workspace, WorkspaceState, hash_of,
    is_source,
};

/// Identifies the agent that reads the hook's replies.
pub struct AgentId {
    /// The host's id of the session.
    pub session: String,
    /// `None` for the main agent. A subagent has a context of its own, and so a state of its own.
    pub subagent: Option<String>,
}

/// A diagnostic that is followed from one check to the next.
#[derive(Serialize, Deserialize)]
pub struct TrackedDiagnostic {
    /// What recognizes it in a later check, after the code has changed.
    pub identity: BaselineEntry,
    pub author: Author,
    /// Whether the agent has it in its context.
    pub is_reported: bool,
}

impl TrackedDiagnostic {
    pub fn is_error(&self) -> bool {
        self.identity.is_error
    }

    /// Whether the agent is not responsible for it, so that it never blocks a stop.
    pub fn is_foreign(&self) -> bool {
        self.author == Author::Other
    }
}

/// Who caused a diagnostic. That is decided when it is first seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Author {
    Own,
    /// The main agent answers for it once this subagent has ended.
    Subagent(String),
    /// It was there before the session. To a subagent, so is what the other agents do.
    Other,
    /// An error that may have been there before the session, or may follow from an edit elsewhere.
    /// It blocks one stop.
    Unknown,
}

/// How a check differs from the one before.
#[derive(Debug, PartialEq)]
pub struct CheckDelta {
    /// How many of the reported diagnostics are gone.
    pub resolved: usize,
    /// The indexes in [`SessionState::tracked`] of the new ones.
    pub first_seen: Vec<usize>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct SessionState {
    /// The subagent whose state this is.
    pub subagent: Option<String>,
    /// The git tree of HEAD when the session began. Later commits may hold the agent's own errors.
    pub start_tree: Option<String>,
    /// The last check's diagnostics in their order, and then earlier ones that its errors may hide.
    pub tracked: Vec<TrackedDiagnostic>,
    /// Whether any check has passed. Until then, errors may hide diagnostics from before the
    /// session.
    pub has_passed_once: bool,
    /// The files that were reported as part of no target.
    pub reported_files: BTreeSet<String>,
    /// The `cfg` conditions that were reported as hiding changed code.
    pub reported_conditions: BTreeSet<String>,
    /// The entries of `unchecked.blocked` that were reported last.
    pub reported_blocked: Vec<String>,
    /// Whether the last thing that the agent heard was of errors.
    pub was_told_of_errors: bool,
    /// Whether the last stop was blocked, for the hosts that do not say so.
    pub has_just_blocked: bool,
    sources: SourceHashes,
    edits: EditTracker,
    /// The hash of the sources whose check the last event gave up waiting for.
    pub overdue: Option<u64>,
    /// Kept from a start event until a check passes.
    start: Option<StartRecord>,
}

impl SessionState {
    pub fn new(subagent: Option<String>, start_tree: Option<String>) -> SessionState {
        SessionState {
            subagent,
            start_tree,
            ..SessionState::default()
        }
    }

    /// The state that a subagent of this agent starts with. It answers only for what comes later.
    fn for_subagent(mut self, subagent: String) -> SessionState {
        self.forget_reports();
        for tracked in &mut self.tracked {
            tracked.author = Author::Other;
        }
        if let Some(start) = &mut self.start {
            start.kind = StartKind::New;
        }
        SessionState {
            subagent: Some(subagent),
            overdue: None,
            was_told_of_errors: false,
            has_just_blocked: false,
            ..self
        }
    }

    /// Takes in a start event, whose check is yet to come.
    pub fn begin(&mut self, start: StartRecord, state: &WorkspaceState) {
        let sources = source_hashes(state);
        if sources != self.sources {
            self.edits = EditTracker::default();
        }
        self.sources = sources;
        self.overdue = None;
        self.start = Some(start);
    }

    /// The record of the start, for as long as no check has seen its sources.
    pub fn unchecked_start(&self) -> Option<&StartRecord> {
        self.start.as_ref().filter(|start| !start.is_checked)
    }

    /// Whether the agent is known to have caused no error, without a check: it had none at the
    /// start, and no file has changed since.
    pub fn is_blameless(&self, state: &WorkspaceState) -> bool {
        let may_inherit = self
            .unchecked_start()
            .is_some_and(|start| start.kind == StartKind::Fork);
        let start = self.start.as_ref();
        !may_inherit && !self.has_own_error() && start.is_some_and(|it| it.is_untouched(state))
    }

    pub fn has_own_error(&self) -> bool {
        let mut tracked = self.tracked.iter();
        tracked.any(|tracked| tracked.is_error() && !tracked.is_foreign())
    }

    /// Whether the last event gave up waiting for a check of these very sources.
    pub fn is_overdue_for(&self, state: &WorkspaceState) -> bool {
        self.overdue == Some(code_hash(state))
    }

    pub fn mark_overdue(&mut self, state: &WorkspaceState) {
        self.overdue = Some(code_hash(state));
    }

    /// Takes in what a check has settled, once its diagnostics have their authors.
    pub fn note_verdict(&mut self, outcome: &Outcome) {
        if outcome.findings.status == Status::Ok {
            self.has_passed_once = true;
            self.start = None;
        } else if let Some(start) = &mut self.start
            && !outcome.is_early_answer()
            && start.edits(&outcome.state).is_empty()
        {
            start.mark_checked();
        }
    }

    /// Takes in a check. Each new diagnostic counts as the agent's own, and as not yet reported.
    pub fn record_check(&mut self, outcome: &Outcome) -> CheckDelta {
        let comparison = compare(&self.identities(), outcome);
        let before = std::mem::take(&mut self.tracked);
        let resolved = comparison
            .resolved
            .iter()
            .filter(|index| before[**index].is_reported)
            .count();
        let mut first_seen = Vec::new();
        for (identity, earlier) in comparison.current.into_iter().zip(comparison.earlier) {
            let mut tracked = TrackedDiagnostic {
                identity,
                author: Author::Own,
                is_reported: false,
            };
            match earlier {
                Some(index) => {
                    tracked.author = before[index].author.clone();
                    tracked.is_reported = before[index].is_reported;
                }
                None => first_seen.push(self.tracked.len()),
            }
            self.tracked.push(tracked);
        }
        for (index, tracked) in before.into_iter().enumerate() {
            if comparison.unseen.binary_search(&index).is_ok() {
                self.tracked.push(tracked);
            }
        }

        let changed = self.changed_files(&outcome.state).unwrap_or_default();
        self.edits.record_check(&changed, outcome);
        self.sources = source_hashes(&outcome.state);
        CheckDelta {
            resolved,
            first_seen,
        }
    }

    /// For each of the outcome's diagnostics, whether this agent has it as its own.
    pub fn claims(&self, outcome: &Outcome) -> Vec<bool> {
        let is_own = |index: usize| self.tracked[index].author == Author::Own;
        let earlier = compare(&self.identities(), outcome).earlier;
        earlier
            .into_iter()
            .map(|index| index.is_some_and(is_own))
            .collect()
    }

    fn identities(&self) -> Vec<&BaselineEntry> {
        self.tracked
            .iter()
            .map(|tracked| &tracked.identity)
            .collect()
    }

    /// Whether a start or a check has been recorded.
    pub fn knows_sources(&self) -> bool {
        !self.sources.is_empty()
    }

    /// What a check must cover before it answers an edit of these files.
    pub async fn scope_of_edit(
        &mut self,
        changed: &BTreeSet<PathBuf>,
        state: &WorkspaceState,
    ) -> EditScope {
        let scope = self.edits.record_edit(changed, &self.sources, state).await;
        EditScope {
            awaits_recovery: self.was_told_of_errors,
            ..scope
        }
    }

    /// The sources that are new, gone or different since the last check or start. `None` before
    /// the first.
    pub fn changed_files(&self, state: &WorkspaceState) -> Option<BTreeSet<PathBuf>> {
        let WorkspaceState {
            workspace,
            snapshot,
        } = state;
        if !self.knows_sources() {
            return None;
        }
        let mut names: BTreeSet<String> = snapshot
            .sources()
            .map(|file| workspace.relative(file))
            .collect();
        names.extend(self.sources.keys().cloned());
        let mut changed = BTreeSet::new();
        for name in names {
            let file = workspace.absolute(&name);
            // A check learns of sources outside the members, which this snapshot may not cover.
            if self.sources.get(&name).copied().flatten() != snapshot.hash_or_read(&file) {
                changed.insert(file);
            }
        }
        // The first check creates the lock file and learns of more sources, which is no edit.
        if let Some(start) = self.unchecked_start() {
            let edits = start.edits(state);
            let was_known = |file: &PathBuf| self.sources.contains_key(&workspace.relative(file));
            changed.retain(|file| was_known(file) || edits.contains(file));
        }
        Some(changed)
    }

    /// Makes everything worth reporting again, as after the host has compacted the agent's context.
    pub fn forget_reports(&mut self) {
        for tracked in &mut self.tracked {
            tracked.is_reported = false;
        }
        self.reported_files.clear();
        self.reported_conditions.clear();
        self.reported_blocked.clear();
    }
}

fn source_hashes(state: &WorkspaceState) -> SourceHashes {
    let entry = |file| {
        (
            state.workspace.relative(file),
            state.snapshot.file_hash(file),
        )
    };
    state.snapshot.sources().map(entry).collect()
}

/// Hashes the sources that every process knows of, and that no build writes.
fn code_hash(WorkspaceState { snapshot, .. }: &WorkspaceState) -> u64 {
    let files = snapshot.sources();
    let code = files.filter(|file| is_source(file) && !file.ends_with(LOCK_FILE));
    let hashes: Vec<_> = code.map(|file| (file, snapshot.file_hash(file))).collect();
    hash_of(hashes)
}

/// The cache entry with one agent's state. It is read and written under [`SessionFile::lock`].
///
/// Entries are named `WORKSPACE-SESSION-SUBAGENT`, so that a prefix finds the related ones.
pub struct SessionFile {
    store: Store,
    workspace_prefix: String,
    session_prefix: String,
    name: String,
    subagent: Option<String>,
}

impl SessionFile {
    pub fn new(workspace: &Workspace, agent: &AgentId) -> SessionFile {
        let workspace_prefix = workspace_prefix(workspace);
        let session_prefix = format!("{workspace_prefix}-{:016x}", hash_of(&agent.session));
        SessionFile {
            store: workspace.store(),
            name: entry_name(&session_prefix, agent.subagent.as_deref()),
            subagent: agent.subagent.clone(),
            workspace_prefix,
            session_prefix,
        }
    }

    /// The files of all agents that have a state in this workspace.
    pub fn all(workspace: &Workspace) -> Vec<SessionFile> {
        let store = workspace.store();
        let prefix = workspace_prefix(workspace);
        let file = |name: String| {
            Some(SessionFile {
                store: store.clone(),
                workspace_prefix: prefix.clone(),
                session_prefix: name.rsplit_once('-')?.0.to_owned(),
                name,
                subagent: None,
            })
        };
        let names = store.names(CacheKind::Sessions);
        let own = names.filter(|name| name.starts_with(&prefix));
        own.filter_map(file).collect()
    }

    /// Keeps other hooks from all states of the workspace. It is never held during a check.
    pub async fn lock(&self) -> io::Result<FileLock> {
        self.store.lock(LockKind::Sessions, || {}).await
    }

    /// Waits until no other agent of the session is being answered in this workspace.
    pub async fn wait_for_turn(&self) -> io::Result<FileLock> {
        let kind = LockKind::Turn(hash_of(&self.session_prefix));
        self.store.lock(kind, || {}).await
    }

    pub fn load(&self) -> Option<SessionState> {
        self.entry(&self.name).load()
    }

    pub fn store(&self, state: &SessionState) {
        self.entry(&self.name).store(state);
    }

    /// For a subagent without a state yet, one made from that of the main agent.
    pub fn inherit(&self) -> Option<SessionState> {
        let subagent = self.subagent.clone()?;
        let main: SessionState = self.entry(&entry_name(&self.session_prefix, None)).load()?;
        Some(main.for_subagent(subagent))
    }

    /// The states of the session's other agents.
    pub fn others_in_session(&self) -> Vec<SessionState> {
        self.others(&self.session_prefix)
    }

    /// The states of all other agents in this workspace, whatever their session.
    pub fn others_in_workspace(&self) -> Vec<SessionState> {
        self.others(&self.workspace_prefix)
    }

    fn others(&self, prefix: &str) -> Vec<SessionState> {
        let names = self.store.names(CacheKind::Sessions);
        let others = names.filter(|name| name.starts_with(prefix) && *name != self.name);
        others.filter_map(|name| self.entry(&name).load()).collect()
    }

    fn entry(&self, name: &str) -> CacheEntry {
        self.store.named_entry(CacheKind::Sessions, name, 0)
    }
}

fn workspace_prefix(workspace: &Workspace) -> String {
    format!("{:016x}", hash_of(&workspace.root))
}

fn entry_name(session_prefix: &str, subagent: Option<&str>) -> String {
    format!("{session_prefix}-{:016x}", hash_of(subagent))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Fixture;

    const ONE_WARNING: &str = "
        fn parse() {
            let «unused» = 1;
        }
    ";
    const TWO_WARNINGS: &str = "
        fn print() {
            let «spare» = 2;
        }

        fn parse() {
            let «unused» = 1;
        }
    ";
    const ONLY_AN_ERROR: &str = "
        fn print() -> u32 {
            ⟦false⟧
        }

        fn parse() {
            let unused = 1;
        }
    ";

    fn delta(resolved: usize, first_seen: &[usize]) -> CheckDelta {
        CheckDelta {
            resolved,
            first_seen: first_seen.to_vec(),
        }
    }

    /// A session that has been told of the warning in [`ONE_WARNING`].
    fn told_of_one(project: &Fixture) -> SessionState {
        let mut session = SessionState::default();
        assert_eq!(
            session.record_check(&project.check_lib(ONE_WARNING)),
            delta(0, &[0])
        );
        session.tracked[0].is_reported = true;
        session
    }

    fn reported(session: &SessionState) -> Vec<bool> {
        session
            .tracked
            .iter()
            .map(|tracked| tracked.is_reported)
            .collect()
    }

    #[test]
    fn a_reported_warning_stays_so_when_its_lines_move() {
        let project = Fixture::new();
        let mut session = told_of_one(&project);
        assert_eq!(
            session.record_check(&project.check_lib(TWO_WARNINGS)),
            delta(0, &[0])
        );
        assert_eq!(reported(&session), [false, true]);
    }

    #[test]
    fn only_what_was_reported_counts_as_resolved() {
        let project = Fixture::new();
        let mut session = told_of_one(&project);
        session.record_check(&project.check_lib(TWO_WARNINGS));
        assert_eq!(
            session.record_check(&project.check_lib("fn parse() {}")),
            delta(1, &[])
        );
        assert!(session.tracked.is_empty());
    }

    #[test]
    fn a_warning_that_an_error_hides_is_neither_resolved_nor_new_afterwards() {
        let project = Fixture::new();
        let mut session = told_of_one(&project);
        assert_eq!(
            session.record_check(&project.check_lib(ONLY_AN_ERROR)),
            delta(0, &[0])
        );
        assert_eq!(
            session.record_check(&project.check_lib(ONE_WARNING)),
            delta(0, &[])
        );
        assert_eq!(reported(&session), [true]);
    }

    #[test]
    fn a_subagent_answers_only_for_what_comes_after_its_start() {
        let project = Fixture::new();
        let main = told_of_one(&project);
        let later = project.check_lib(TWO_WARNINGS);
        assert_eq!(main.claims(&later), [false, true]);

        let mut subagent = main.for_subagent("a1".to_owned());
        subagent.record_check(&later);
        assert_eq!(subagent.claims(&later), [true, false]);
        assert_eq!(reported(&subagent), [false, false]);
    }

    #[test]
    fn changed_files_are_those_since_the_last_check() {
        let project = Fixture::new();
        let first = project.check(&[("src/lib.rs", "mod a;"), ("src/a.rs", ""), ("src/b.rs", "")]);
        let mut session = SessionState::default();
        assert_eq!(session.changed_files(&first.state), None);

        session.record_check(&first);
        let second = project.check(&[("src/lib.rs", "mod c;"), ("src/b.rs", ""), ("src/c.rs", "")]);
        let changed = session.changed_files(&second.state).unwrap();
        let names: Vec<String> = changed
            .iter()
            .map(|file| second.state.workspace.relative(file))
            .collect();
        assert_eq!(names, ["src/a.rs", "src/c.rs", "src/lib.rs"]);
    }
}
