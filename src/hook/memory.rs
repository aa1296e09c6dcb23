//! What one conversation has been told about one workspace, and what was wrong before it began.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::edits::Compiled;
use super::event::Conversation;
use crate::baseline::{Sighting, compare};
use crate::log::OrLog;
use crate::runs::{EditScope, Outcome};
use crate::workspace::{Workspace, WorkspaceState, content_hash, replace_file};

pub const MAX_CONVERSATIONS: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub sighting: Sighting,
    /// Whether it was there before the conversation.
    pub is_old: bool,
    pub is_told: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    /// The last check's problems in their order, and then those that its errors may hide.
    pub entries: Vec<Entry>,
    /// Whether a check has passed. Until then, errors may hide problems that are older than the conversation.
    pub has_seen_all: bool,
    /// The files that it has been told nothing compiles.
    pub told_files: BTreeSet<String>,
    /// The conditions that it has been told its changes are behind.
    pub told_conditions: BTreeSet<String>,
    /// The targets that it has last been told a failure keeps from being checked.
    pub told_blocked: Vec<String>,
    /// Whether the last that it heard was of errors.
    pub believes_broken: bool,
    pub has_just_blocked: bool,
    /// By file, a hash of each source at the last check.
    sources: BTreeMap<String, Option<u64>>,
    compiled: Compiled,
}

impl Memory {
    /// Takes a check in. Returns how many of the problems that were told are gone.
    pub fn absorb(&mut self, outcome: &Outcome) -> usize {
        let comparison = compare(&self.entries.iter().map(|entry| &entry.sighting).collect::<Vec<_>>(), outcome);
        let resolved = comparison.resolved.iter().filter(|index| self.entries[**index].is_told).count();
        let mut entries = Vec::new();
        for (sighting, earlier) in comparison.current.into_iter().zip(comparison.earlier) {
            let (is_old, is_told) =
                earlier.map_or((false, false), |index| (self.entries[index].is_old, self.entries[index].is_told));
            entries.push(Entry { sighting, is_old, is_told });
        }
        let earlier = std::mem::take(&mut self.entries).into_iter().enumerate();
        entries.extend(
            earlier.filter(|(index, _)| comparison.unseen.binary_search(index).is_ok()).map(|(_, entry)| entry),
        );
        self.entries = entries;
        let changed = self.changed_files(&outcome.state).unwrap_or_default();
        self.compiled.absorb(&changed, outcome);
        self.sources = sources_of(&outcome.state);
        resolved
    }

    /// What a check of these changed files has to wait for.
    pub async fn edit(&mut self, changed: &BTreeSet<PathBuf>, state: &WorkspaceState) -> EditScope {
        EditScope { awaits_recovery: self.believes_broken, ..self.compiled.edit(changed, &self.sources, state).await }
    }

    /// The sources that are new, gone or different since the last check. `None` before the first.
    pub fn changed_files(&self, state: &WorkspaceState) -> Option<BTreeSet<PathBuf>> {
        let now = sources_of(state);
        let names: BTreeSet<&String> = now.keys().chain(self.sources.keys()).collect();
        // A check learns of sources outside the members, which a first look does not cover.
        let hash_now = |name: &str| state.snapshot.hash_or_read(&state.workspace.absolute(name));
        let changed = names.into_iter().filter(|name| self.sources.get(*name).copied().flatten() != hash_now(name));
        (!self.sources.is_empty()).then(|| changed.map(|name| state.workspace.absolute(name)).collect())
    }

    pub fn forget_what_was_told(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.is_told = false);
        self.told_files.clear();
        self.told_conditions.clear();
        self.told_blocked.clear();
    }
}

fn sources_of(WorkspaceState { workspace, snapshot }: &WorkspaceState) -> BTreeMap<String, Option<u64>> {
    snapshot.sources().map(|file| (workspace.relative(file), snapshot.hash(file))).collect()
}

/// Where a memory is kept. While this exists, no other hook reads or writes one of this workspace.
pub struct Shelf {
    file: PathBuf,
    /// The main conversation's, for a subagent.
    parent: Option<PathBuf>,
    _lock: File,
}

impl Shelf {
    pub fn open(workspace: &Workspace, conversation: &Conversation) -> Result<Shelf> {
        let dir = workspace.create_own_dir()?;
        let lock = File::create(dir.join("conversations.lock"))?;
        lock.lock()?;
        let file_of = |agent: &str| {
            let name = format!("{}\0{}\0{agent}", workspace.root.display(), conversation.session);
            dir.join(format!("conversations/{:016x}.json", content_hash(name.as_bytes())))
        };
        let agent = conversation.agent.as_deref();
        Ok(Shelf { file: file_of(agent.unwrap_or_default()), parent: agent.map(|_| file_of("")), _lock: lock })
    }

    /// A subagent answers only for what comes after it has begun.
    pub fn load(&self) -> Memory {
        let inherited = || {
            let Memory { mut entries, has_seen_all, sources, compiled, .. } = read(self.parent.as_ref()?)?;
            entries.iter_mut().for_each(|entry| (entry.is_old, entry.is_told) = (true, false));
            Some(Memory { entries, has_seen_all, sources, compiled, ..Memory::default() })
        };
        read(&self.file).or_else(inherited).unwrap_or_default()
    }

    pub fn store(&self, memory: &Memory) {
        let store =
            || -> Result<()> { replace_file(&self.file, &serde_json::to_vec(memory)?, Some(MAX_CONVERSATIONS)) };
        store().or_log("keep the conversation");
    }
}

fn read(file: &Path) -> Option<Memory> {
    serde_json::from_slice(&fs::read(file).ok()?).or_log("read the conversation")
}
