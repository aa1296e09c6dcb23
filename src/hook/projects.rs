//! Finds the projects that an event is about: those whose files it names, and those that the
//! session works in.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ignore::{DirEntry, WalkBuilder};
use serde::{Deserialize, Serialize};

use super::event::{Event, EventKind};
use crate::log::OrLog;
use crate::session::StartKind;
use crate::tasks::blocking;
use crate::workspace::{
    CacheEntry, CacheKind, LockKind, Store, git, git_common_dir, hash_of, is_ignored_dir,
    is_source, projects_at,
};

/// Of the projects below the agent's directory, so many are checked although nothing in them has
/// changed.
const MAX_UNTOUCHED: usize = 4;

pub struct Project {
    pub dir: PathBuf,
    /// Whether the event names a file in it as edited.
    pub has_named_edit: bool,
}

/// The projects that a session and its subagents have been checked in.
#[derive(Serialize, Deserialize)]
pub struct SessionProjects {
    /// When we saw the session's first event.
    pub began: SystemTime,
    /// The directory in which each workspace was last checked, by the workspace's root.
    dirs: BTreeMap<PathBuf, PathBuf>,
    /// Whether the session begins with this event. It is stored only once it has a project.
    #[serde(skip)]
    is_new: bool,
}

impl SessionProjects {
    pub fn load(event: &Event) -> SessionProjects {
        let stored: Vec<SessionProjects> = cache_entries(event)
            .iter()
            .filter_map(CacheEntry::load)
            .collect();
        let mut session = SessionProjects {
            began: SystemTime::now(),
            dirs: BTreeMap::new(),
            is_new: true,
        };
        if let Some(first) = stored.first()
            && event.kind != EventKind::Start(StartKind::New)
        {
            session.began = first.began;
            session.is_new = false;
        }
        session
            .dirs
            .extend(stored.into_iter().rev().flat_map(|part| part.dirs));
        session
    }

    /// The projects to check: those with a named edit, then those checked before, then others
    /// nearby.
    pub fn for_event(&self, event: &Event) -> Vec<Project> {
        let project_containing = |file: &PathBuf| {
            projects_at(file.parent()?)
                .into_iter()
                .find(|project| file.starts_with(project))
        };
        let named: BTreeSet<PathBuf> = event
            .tool_calls
            .edited
            .iter()
            .filter_map(project_containing)
            .collect();
        let mut projects: Vec<Project> = named
            .into_iter()
            .map(|dir| Project {
                dir,
                has_named_edit: true,
            })
            .collect();
        let concerns_unnamed_projects = match event.kind {
            EventKind::Edit => event.tool_calls.has_unnamed_writes,
            EventKind::Stop if event.may_block => true,
            EventKind::Other => false,
            _ => event.agent.is_some(),
        };
        if !concerns_unnamed_projects {
            return projects;
        }

        let mut dirs = Vec::new();
        for (root, dir) in &self.dirs {
            // The member that was edited may have been removed since.
            dirs.extend([dir, root].into_iter().find(|dir| dir.is_dir()).cloned());
        }
        let nearby: BTreeSet<PathBuf> =
            event.dirs.iter().flat_map(|dir| projects_at(dir)).collect();
        for (index, dir) in nearby.into_iter().enumerate() {
            if index < MAX_UNTOUCHED
                || (!dirs.contains(&dir) && has_changed_since(&dir, self.began))
            {
                dirs.push(dir);
            }
        }
        for dir in dirs {
            if projects.iter().all(|project| project.dir != dir) {
                projects.push(Project {
                    dir,
                    has_named_edit: false,
                });
            }
        }
        projects
    }

    /// Stores a project, so that later events check it wherever the agent is then.
    pub async fn add(&self, event: &Event, dir: &Path, workspace_root: &Path) {
        if !self.is_new
            && self
                .dirs
                .get(workspace_root)
                .is_some_and(|known| known == dir)
        {
            return;
        }
        let Some(entry) = cache_entries(event).into_iter().next() else {
            return;
        };
        // Subagents run side by side.
        let lock = Store::in_cargo_home().lock(LockKind::Sessions, || {}).await;
        let _lock = lock.or_log("lock the sessions");
        blocking(|| {
            let stored: Option<SessionProjects> = entry.load();
            let mut dirs = stored.map(|stored| stored.dirs).unwrap_or_default();
            dirs.insert(workspace_root.to_owned(), dir.to_owned());
            entry.store(&SessionProjects { dirs, ..*self });
        });
    }
}

/// Whether a source was written since `time`. A directory's own time tells of the files that were
/// removed from it or moved into it.
fn has_changed_since(project: &Path, time: SystemTime) -> bool {
    let is_subdir =
        |entry: &DirEntry| entry.depth() > 0 && entry.file_type().is_some_and(|kind| kind.is_dir());
    let is_newer = |entry: DirEntry| {
        entry
            .metadata()
            .ok()
            .and_then(|found| found.modified().ok())
            >= Some(time)
    };
    let walk = WalkBuilder::new(project)
        .filter_entry(move |entry| !is_subdir(entry) || !is_ignored_dir(entry.path()))
        .build();
    walk.flatten()
        .filter(|entry| is_subdir(entry) || is_source(entry.path()))
        .any(is_newer)
}

/// The entries that may hold some of the session's projects. The first is the one to write.
///
/// They are in the user's store, as the agent's directory may have no build directory. A host that
/// keeps transcripts gives each session a unique id. Any other id holds only within a repository
/// and its worktrees, or within a directory, so that is part of the key.
fn cache_entries(event: &Event) -> Vec<CacheEntry> {
    let Some(agent) = &event.agent else {
        return Vec::new();
    };
    let mut scopes = Vec::new();
    if event.has_transcript {
        scopes.push(PathBuf::new());
    }
    scopes.extend(git::repo_root(&event.dirs[0]).map(|repo| git_common_dir(&repo)));
    scopes.extend(event.dirs[0].ancestors().map(Path::to_owned));
    let store = Store::in_cargo_home();
    let entry = |scope| store.entry(CacheKind::SessionProjects, hash_of((&agent.session, scope)));
    scopes.iter().map(entry).collect()
}
