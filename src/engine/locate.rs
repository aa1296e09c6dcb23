//! What the interfaces need to know about folders before they can ask for a check.

use std::path::{Path, PathBuf};

use crate::workspace::{git, manifest_above, paths, projects_below};

/// The package around `dir` or, if there is none, the projects a little below it.
pub fn projects_at(dir: &Path) -> Vec<PathBuf> {
    match manifest_above(dir).as_deref().and_then(Path::parent) {
        Some(package) => vec![package.to_owned()],
        None => projects_below(dir),
    }
}

pub fn is_in_repository(dir: &Path) -> bool {
    git::top_of(dir).is_some()
}

/// The way from the top of the git repository around `root` down to it.
pub fn path_in_repository(root: &Path) -> String {
    git::top_of(root).map(|top| paths::relative(root, &top)).unwrap_or_default()
}

/// `start`'s git repository, or `start` itself. Unless that holds `wanted`, its worktrees too.
pub async fn repository_folders(start: &Path, wanted: &Path) -> Vec<PathBuf> {
    let Some(top) = git::top_of(start) else { return vec![start.to_owned()] };
    let mut folders = if wanted.starts_with(&top) { Vec::new() } else { git::worktrees(&top).await };
    if !folders.contains(&top) {
        folders.insert(0, top);
    }
    folders
}
