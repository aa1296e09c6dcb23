//! The folders that a server may be asked about.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::workspace::git::repository_folders;
use crate::workspace::paths;

pub struct Folders {
    /// What a call without `path` asks about, and what a relative one starts from.
    start: PathBuf,
    chosen: Vec<PathBuf>,
}

impl Folders {
    pub fn new(workspaces: &[PathBuf]) -> Result<Folders> {
        let resolve = |dir: &PathBuf| {
            paths::real(dir)
                .ok()
                .filter(|dir| dir.is_dir())
                .with_context(|| format!("--workspace `{}` is not a folder", dir.display()))
        };
        let chosen: Vec<PathBuf> = workspaces.iter().map(resolve).collect::<Result<_>>()?;
        let here = paths::here()?;
        let is_served = chosen.is_empty() || chosen.iter().any(|dir| here.starts_with(dir));
        Ok(Folders { start: if is_served { here } else { chosen[0].clone() }, chosen })
    }

    /// The folder that `path` asks about, and the allowed folders that go with it.
    pub async fn resolve(&self, path: Option<&str>) -> Result<(PathBuf, Vec<PathBuf>)> {
        let path = path.unwrap_or_default();
        let spelled =
            std::iter::once(&self.start).chain(&self.chosen).map(|base| base.join(path)).find(|path| path.exists());
        let spelled = spelled.unwrap_or_else(|| self.start.join(path));
        // What is missing is judged by its nearest folder, so that no answer tells what exists outside.
        let real = spelled.ancestors().find_map(|path| paths::real(path).ok()).unwrap_or_default();
        let allowed = match self.chosen.is_empty() {
            // Worktrees come and go while an agent works, so git is asked whenever a path lies elsewhere.
            true => repository_folders(&self.start, &real).await,
            false => self.chosen.clone(),
        };
        let names: Vec<_> = allowed.iter().map(|dir| dir.to_string_lossy()).collect();
        ensure!(
            allowed.iter().any(|dir| real.starts_with(dir)),
            "`path` {path} is outside the folders that this server may use ({}); start it with --workspace to add one",
            names.join(", ")
        );
        ensure!(spelled.exists(), "`path` {path} does not exist; a relative one starts from {}", self.start.display());
        let dir = if real.is_dir() { real } else { real.parent().map(Path::to_owned).unwrap_or(real) };
        Ok((dir, allowed))
    }
}
