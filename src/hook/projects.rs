//! Which projects an event is about: those that it names, and those that the conversation works in.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::event::{Event, Occasion};
use super::memory::MAX_CONVERSATIONS;
use crate::log::OrLog;
use crate::workspace::{cargo_home, hash_of, projects_at, read_text, replace_file};

pub const MAX_PROJECTS: usize = 4;

pub struct Project {
    pub dir: PathBuf,
    /// Whether the event names an edit in it.
    pub is_named: bool,
}

/// A project with an edit, which a look around the agent's folder does not find: a worktree, or one far below or beside.
#[derive(Serialize, Deserialize, PartialEq)]
struct Outlying {
    dir: PathBuf,
    workspace_root: PathBuf,
}

/// Those with a named edit come first, and then those with an earlier one.
pub fn projects(event: &Event) -> Vec<Project> {
    let around = |file: &PathBuf| projects_at(file.parent()?).into_iter().find(|project| file.starts_with(project));
    let named: BTreeSet<PathBuf> = event.effects.edited.iter().filter_map(around).collect();
    let looks_around = match event.occasion {
        Occasion::Edit => event.effects.has_unnamed,
        Occasion::Stop if event.may_block => true,
        Occasion::Other => false,
        _ => event.conversation.is_some(),
    };
    let mut projects: Vec<Project> = named.into_iter().map(|dir| Project { dir, is_named: true }).collect();
    if looks_around {
        // The agent may have gone into a subfolder since.
        let lists = event.folders[0].ancestors().filter_map(|folder| list_file(event, folder));
        let outlying = lists.flat_map(|file| read_list(&file)).map(|project| project.dir).filter(|dir| dir.is_dir());
        for dir in outlying.chain(nearby(event)) {
            if projects.iter().all(|project| project.dir != dir) {
                projects.push(Project { dir, is_named: false });
            }
        }
    }
    projects.truncate(MAX_PROJECTS);
    projects
}

/// Makes later events look at a project that has been edited.
pub fn remember(event: &Event, dir: &Path, workspace_root: &Path) {
    let Some(file) = list_file(event, &event.folders[0]) else { return };
    let mut list = read_list(&file);
    let room = MAX_PROJECTS.saturating_sub(list.len());
    let is_found = nearby(event).iter().take(room).any(|project| project.starts_with(workspace_root));
    let project = Outlying { dir: dir.to_owned(), workspace_root: workspace_root.to_owned() };
    if is_found || list.first() == Some(&project) {
        return;
    }
    list.retain(|earlier| earlier.workspace_root != workspace_root);
    list.insert(0, project);
    list.truncate(MAX_PROJECTS);
    let store = || -> Result<()> { replace_file(&file, &serde_json::to_vec(&list)?, Some(MAX_CONVERSATIONS)) };
    store().or_log("keep the conversation's projects");
}

fn nearby(event: &Event) -> BTreeSet<PathBuf> {
    event.folders.iter().flat_map(|folder| projects_at(folder)).collect()
}

/// Not under a build directory, as the agent's folder may have none.
fn list_file(event: &Event, folder: &Path) -> Option<PathBuf> {
    let key = hash_of((&event.conversation.as_ref()?.session, folder));
    Some(cargo_home().join(format!("cargo-diag/conversations/{key:016x}.json")))
}

fn read_list(file: &Path) -> Vec<Outlying> {
    let parse = |text: String| serde_json::from_str(&text).or_log("read the conversation's projects");
    read_text(file).and_then(parse).unwrap_or_default()
}
