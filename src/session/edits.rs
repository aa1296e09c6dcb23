//! Works out how far an edit can reach, from the interface that each file had when it last
//! compiled.
//!
//! An edit inside function bodies needs only its own target checked, while a changed signature
//! needs all dependents. A file's [`Interface`] has a hash for each of its items, by who can depend
//! on it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::diagnostic::Level;
use crate::log::OrLog;
use crate::runs::{EditScope, Outcome};
use crate::syntax::{Impact, Interface};
use crate::tasks::blocking;
use crate::workspace::{
    Target, TargetKind, Workspace, WorkspaceState, content_hash, is_rust, texts_in_tree,
};

/// More edited files than these are a checkout or a merge, which is not worth analysing.
const MAX_FILES: usize = 50;

/// The hash of each source at the last check, by its name from the workspace root.
pub type SourceHashes = BTreeMap<String, Option<u64>>;

#[derive(Default, Serialize, Deserialize)]
pub struct EditTracker {
    /// The last interface that compiled, for each file whose text at HEAD may be a different one.
    interfaces: BTreeMap<String, Interface>,
    /// The files that have been edited and have not compiled since.
    pending: BTreeSet<String>,
    /// The root files of the targets that had errors when they were last checked.
    failing: BTreeSet<PathBuf>,
}

impl EditTracker {
    /// Notes an edit, and returns what a check must cover to answer it. `checked` is empty before
    /// the first check.
    pub async fn record_edit(
        &mut self,
        changed: &BTreeSet<PathBuf>,
        checked: &SourceHashes,
        state: &WorkspaceState,
    ) -> EditScope {
        let workspace = &state.workspace;
        let mut files = changed.clone();
        files.retain(|file| is_plain_code(file, workspace));
        self.pending
            .extend(files.iter().map(|file| workspace.relative(file)));

        let mut impact = None;
        if !files.is_empty() && files.len() == changed.len() && self.pending.len() <= MAX_FILES {
            self.add_interfaces_from_head(checked, workspace).await;
            let impact_of = |file: &String| match (state.source(file), self.interfaces.get(file)) {
                (Some(now), Some(then)) => Interface::new(&now.text).impact_since(then),
                _ => Impact::Dependents,
            };
            impact = blocking(|| self.pending.iter().map(impact_of).max());
        }
        EditScope {
            files,
            impact: impact.unwrap_or(Impact::Dependents),
            already_failing: self.failing.clone(),
            awaits_recovery: false,
        }
    }

    /// Reads from HEAD the earlier interface of each pending file for which none is stored,
    /// provided that HEAD has the text that was last checked.
    async fn add_interfaces_from_head(&mut self, checked: &SourceHashes, workspace: &Workspace) {
        let mut names: Vec<&String> = self.pending.iter().collect();
        names.retain(|name| !self.interfaces.contains_key(*name));
        let files: Vec<PathBuf> = names.iter().map(|name| workspace.absolute(name)).collect();
        let texts = match &workspace.git_root {
            Some(repo) => texts_in_tree(repo, Some("HEAD"), &files)
                .await
                .or_log("read the files at HEAD"),
            None => None,
        };
        let is_first_check = checked.is_empty();
        if is_first_check && texts.is_none() {
            return;
        }
        // Without git, a file that the last check did not have is known to be new all the same.
        let texts = texts.unwrap_or(vec![None; files.len()]);
        for (name, text) in names.into_iter().zip(texts) {
            let hash = text.as_ref().map(|text| content_hash(text.as_bytes()));
            if is_first_check || checked.get(name).copied().flatten() == hash {
                self.interfaces
                    .insert(name.clone(), Interface::new(&text.unwrap_or_default()));
            }
        }
    }

    /// Takes in a check. `changed` are the sources that differ from the check before.
    pub fn record_check(&mut self, changed: &BTreeSet<PathBuf>, outcome: &Outcome) {
        let WorkspaceState {
            workspace,
            snapshot,
        } = &outcome.state;
        let mut to_update = std::mem::take(&mut self.pending);
        for file in changed.iter().filter(|file| is_rust(file)) {
            to_update.insert(workspace.relative(file));
        }
        for file in snapshot.sources().filter(|file| is_rust(file)) {
            let is_in_head = workspace.git_root.is_some() && !outcome.uncommitted.contains(file);
            if !is_in_head && !self.interfaces.contains_key(&workspace.relative(file)) {
                to_update.insert(workspace.relative(file));
            }
        }
        let has_errors = outcome.findings.count(Level::Error) > 0;
        for name in to_update {
            let has_failed =
                has_errors && !outcome.passed_files.contains(&workspace.absolute(&name));
            if has_failed && self.interfaces.contains_key(&name) {
                self.pending.insert(name);
            } else if let Some(source) = outcome.state.source(&name) {
                self.interfaces.insert(name, Interface::new(&source.text));
            } else {
                self.interfaces.remove(&name);
            }
        }

        // A target that an early answer has not got to may still be failing.
        self.failing
            .retain(|root| outcome.is_early_answer() && outcome.blocked_files.contains(root));
        for error in outcome
            .findings
            .diagnostics()
            .filter(|found| found.level == Level::Error)
        {
            self.failing
                .extend(error.origins.iter().map(|origin| origin.target.clone()));
        }
    }
}

/// Whether this is a member's Rust file in which only signatures reach other crates. The function
/// bodies of a build script or a proc macro make other crates' code.
pub(super) fn is_plain_code(file: &Path, workspace: &Workspace) -> bool {
    let makes_code = |target: &Target| {
        target.is_proc_macro()
            || (TargetKind::from_target(target) == TargetKind::BuildScript
                && target.src_path == file)
    };
    let package = workspace.member_containing(file);
    is_rust(file)
        && file.is_file()
        && package.is_some_and(|package| !package.targets.iter().any(makes_code))
}
