//! The directories that a server may be asked about, and which of them a call means.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use lsp_types::Url;
use rmcp::RoleServer;
use rmcp::service::RequestContext;

use crate::log::OrLog;
use crate::workspace::{Worktrees, git, linked_worktree_of, paths, redirect_to_worktree};

const ROOTS_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Directories {
    /// What a call without `path` asks about, and what a relative one starts from.
    start: PathBuf,
    /// Those that `--workspace` names. If none, the repository around `start` is served.
    workspaces: Vec<PathBuf>,
    /// Those that the client lists as its roots, if it was asked.
    roots: Vec<PathBuf>,
}

impl Directories {
    pub fn new(given: &[PathBuf]) -> Result<Directories> {
        let mut workspaces = Vec::new();
        for dir in given {
            match paths::real(dir) {
                Ok(real) if real.is_dir() => workspaces.push(real),
                _ => bail!("--workspace `{}` is not a folder", dir.display()),
            }
        }
        let mut start = paths::working_dir()?;
        if let Some(first) = workspaces.first()
            && !is_within(&start, &workspaces)
        {
            start.clone_from(first);
        }
        Ok(Directories {
            start,
            workspaces,
            roots: Vec::new(),
        })
    }

    /// Adds the client's roots if a call may need them: its `path` is not among the directories, or
    /// it names `other_files`. They are asked for each time, since the user may add or remove one.
    /// They do not widen `--workspace`.
    pub async fn for_call(
        &self,
        path: &str,
        other_files: bool,
        client: &RequestContext<RoleServer>,
    ) -> Directories {
        let mut directories = self.clone();
        if self.workspaces.is_empty() && (other_files || self.resolve(path).is_err()) {
            directories.roots = roots_of(client).await.unwrap_or_default();
        }
        directories
    }

    /// Returns the directory that a call's `path` asks about, and all that are allowed now.
    pub fn resolve(&self, path: &str) -> Result<(PathBuf, Vec<PathBuf>)> {
        let joined = std::iter::once(&self.start)
            .chain(&self.workspaces)
            .map(|base| base.join(path))
            .find(|path| path.exists())
            .unwrap_or_else(|| self.start.join(path));
        // A missing path is judged by its nearest ancestor, so no answer tells what exists outside.
        let real = joined.ancestors().find_map(|path| paths::real(path).ok());
        let mut real = real.unwrap_or_default();
        let allowed = self.allowed();
        let names: Vec<_> = allowed.iter().map(|dir| dir.to_string_lossy()).collect();
        ensure!(
            is_within(&real, &allowed),
            "`path` {path} is outside the folders that this server may use ({}); start it with \
             --workspace to add one",
            names.join(", ")
        );
        ensure!(
            joined.exists(),
            "`path` {path} does not exist; a relative one starts from {}",
            self.start.display()
        );
        if !real.is_dir() {
            real.pop();
        }
        Ok((real, allowed))
    }

    /// Like [`redirect_to_worktree`] from the start directory, but only into a worktree that is allowed.
    pub fn follow_files(&self, files: &[PathBuf]) -> Option<(PathBuf, Vec<PathBuf>)> {
        redirect_to_worktree(&self.start, files).filter(|(dir, _)| is_within(dir, &self.allowed()))
    }

    /// Fails if a write without a `path` could mean several worktrees. A host leaves its server in
    /// the main checkout when the agent enters a worktree.
    pub fn refuse_ambiguous_write(&self) -> Result<()> {
        if linked_worktree_of(&self.start).is_some() {
            return Ok(());
        }
        let worktrees = Worktrees::around(&self.start);
        let allowed = self.allowed();
        for top in worktrees.roots() {
            ensure!(
                worktrees.other_than(&self.start, top).is_none() || !is_within(top, &allowed),
                "the repository has several worktrees, so `fix` needs the `path` of the one that \
                 you work in, such as {} or {}; nothing was written",
                self.start.display(),
                top.display()
            );
        }
        Ok(())
    }

    /// Lists the allowed directories anew, since worktrees come and go while an agent works.
    fn allowed(&self) -> Vec<PathBuf> {
        if !self.workspaces.is_empty() {
            return self.workspaces.clone();
        }
        let top = git::repo_root(&self.start).unwrap_or_else(|| self.start.clone());
        let worktrees = Worktrees::around(&top);
        // The worktrees of a repository around this one are not ours to use.
        let mut allowed = if worktrees.containing(&top) == Some(&top) {
            worktrees.roots().map(Path::to_owned).collect()
        } else {
            vec![top]
        };
        let roots = self.roots.iter().filter(|root| !allowed.contains(root));
        allowed.extend(roots.cloned().collect::<Vec<_>>());
        allowed
    }
}

fn is_within(path: &Path, dirs: &[PathBuf]) -> bool {
    dirs.iter().any(|dir| path.starts_with(dir))
}

/// Asks a client that has roots for those that are local folders.
#[expect(deprecated, reason = "the hosts that have a handshake still use them")]
async fn roots_of(client: &RequestContext<RoleServer>) -> Option<Vec<PathBuf>> {
    client.peer.peer_info()?.capabilities.roots.as_ref()?;
    let answer = tokio::time::timeout(ROOTS_TIMEOUT, client.peer.list_roots()).await;
    let roots = answer
        .or_log("list the roots in time")?
        .or_log("list the roots")?
        .roots;
    let folder = |uri: &str| paths::real(&Url::parse(uri).ok()?.to_file_path().ok()?).ok();
    Some(roots.iter().filter_map(|root| folder(&root.uri)).collect())
}
