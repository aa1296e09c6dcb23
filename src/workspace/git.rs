//! What git knows about the work tree. Asking never writes to the repository.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::files::MAX_SOURCE_BYTES;
use super::paths;
use crate::log::OrLog;
use crate::process;

pub fn top_of(dir: &Path) -> Option<PathBuf> {
    dir.ancestors().find(|dir| dir.join(".git").exists()).map(Path::to_owned)
}

/// The way from the top of the git repository around `root` down to it.
pub fn path_in_repository(root: &Path) -> String {
    top_of(root).map(|top| paths::relative(root, &top)).unwrap_or_default()
}

fn command(dir: &Path, args: &[&str]) -> Command {
    let mut command = process::command("git", dir);
    command.args(["--no-optional-locks", "-c", "core.quotePath=false", "-c", "core.fsmonitor=false"]).args(args);
    // Inside a git hook these are set for another folder than the one that we run in.
    for name in ["GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(name);
    }
    for kind in ["LITERAL", "GLOB", "NOGLOB", "ICASE"] {
        command.env_remove(format!("GIT_{kind}_PATHSPECS"));
    }
    command
}

async fn git(dir: &Path, args: &[&str]) -> Result<String> {
    let output = process::output(&mut command(dir, args)).await.context("cannot start git")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The commit at HEAD, and the Rust files and manifests under `dir` that differ from it, new and deleted ones included.
pub async fn head_and_changed_sources(top: &Path, dir: &Path) -> Result<(String, BTreeSet<PathBuf>)> {
    let format = ["status", "--porcelain=v2", "--branch", "--no-ahead-behind", "-z"];
    let scope = ["--untracked-files=all", "--no-renames", "--ignore-submodules", "--", "*.rs", "*Cargo.toml"];
    let status = git(dir, &[&format[..], &scope].concat()).await?;
    let head = status.split('\0').find_map(|entry| entry.strip_prefix("# branch.oid ")).unwrap_or_default();
    let files = status.split('\0').filter_map(|entry| {
        let fields_before_path = match entry.split(' ').next()? {
            "?" => 1,
            "1" => 8,
            "u" => 10,
            _ => return None,
        };
        Some(top.join(entry.splitn(fields_before_path + 1, ' ').last()?))
    });
    Ok((head.to_owned(), files.collect()))
}

/// Each file's text at a revision. `None` for one that is new, huge or binary.
pub async fn texts_at(top: &Path, revision: &str, files: &[PathBuf]) -> Result<Vec<Option<String>>> {
    let name = |file: &PathBuf| format!("{revision}:{}", paths::relative(file, top).replace('\n', " "));
    let names: Vec<String> = files.iter().map(name).collect();
    let text = |blob: Vec<u8>| String::from_utf8(blob).ok().filter(|text| text.len() as u64 <= MAX_SOURCE_BYTES);
    Ok(blobs(top, names.iter().map(String::as_str)).await?.into_iter().map(|blob| text(blob?)).collect())
}

/// `None` for a name that git does not know.
pub async fn blobs(top: &Path, names: impl ExactSizeIterator<Item = &str>) -> Result<Vec<Option<Vec<u8>>>> {
    let count = names.len();
    if count == 0 {
        return Ok(Vec::new());
    }
    let names: String = names.flat_map(|name| [name, "\n"]).collect();
    let output = process::output_after(&mut command(top, &["cat-file", "--batch"]), names.as_bytes()).await?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    let mut rest = output.stdout.as_slice();
    Ok((0..count).map(|_| take_blob(&mut rest)).collect())
}

/// Takes one answer off the output of `git cat-file --batch`.
fn take_blob(rest: &mut &[u8]) -> Option<Vec<u8>> {
    let header = String::from_utf8_lossy(rest.split_off(..=memchr::memchr(b'\n', rest)?)?);
    let length: usize = header.trim_end().split_once(" blob ")?.1.parse().ok()?;
    Some(rest.split_off(..=length)?[..length].to_vec())
}

/// A tracked file that may not be as a tree has it.
pub struct Difference {
    pub path: PathBuf,
    /// In the tree, as git writes it.
    pub mode: String,
    pub object: String,
}

/// The files that a sparse checkout leaves out count only under `root`.
pub async fn differences(top: &Path, tree: &str, root: &Path) -> Result<Vec<Difference>> {
    let compare = ["diff-index", "--raw", "-z", "--no-renames", "--ignore-submodules=none", tree, "--", "."];
    let (changed, index) = tokio::try_join!(git(top, &compare), git(top, &["ls-files", "-v", "-z", "--full-name"]))?;
    let mut differences = Vec::new();
    for entry in changed.split_terminator('\0').collect::<Vec<_>>().chunks_exact(2) {
        if let [mode, _, object, ..] = entry[0].trim_start_matches(':').split(' ').collect::<Vec<_>>()[..] {
            differences.push(Difference { path: top.join(entry[1]), mode: mode.to_owned(), object: object.to_owned() });
        }
    }
    // Git does not look at a file that is marked `assume-unchanged` or `skip-worktree`.
    let marked = index.split_terminator('\0').filter(|entry| !entry.starts_with(['H', 'M']));
    let is_wanted = |file: &&str| top.join(file).starts_with(root) || top.join(file).exists();
    let unwatched: BTreeSet<&str> = marked.filter_map(|entry| entry.get(2..)).filter(is_wanted).collect();
    if !unwatched.is_empty() {
        for entry in git(top, &["ls-tree", "-r", "-z", "--full-name", tree]).await?.split_terminator('\0') {
            let Some((about, file)) = entry.split_once('\t').filter(|(_, file)| unwatched.contains(file)) else {
                continue;
            };
            if let [mode, _, object] = about.split(' ').collect::<Vec<_>>()[..] {
                differences.push(Difference { path: top.join(file), mode: mode.to_owned(), object: object.to_owned() });
            }
        }
    }
    Ok(differences)
}

/// Under `dir`, the files and whole folders that git neither tracks nor ignores.
pub async fn untracked(dir: &Path) -> Result<Vec<PathBuf>> {
    let list =
        git(dir, &["ls-files", "-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory"]).await?;
    Ok(list.split_terminator('\0').map(|name| paths::normalize(&dir.join(name))).collect())
}

/// `start`'s git repository, or `start` itself. Unless that holds `wanted`, its worktrees too.
pub async fn repository_folders(start: &Path, wanted: &Path) -> Vec<PathBuf> {
    let Some(top) = top_of(start) else { return vec![start.to_owned()] };
    let mut folders = if wanted.starts_with(&top) { Vec::new() } else { worktrees(&top).await };
    if !folders.contains(&top) {
        folders.insert(0, top);
    }
    folders
}

async fn worktrees(top: &Path) -> Vec<PathBuf> {
    let list = git(top, &["worktree", "list", "--porcelain"]).await.or_log("list the worktrees").unwrap_or_default();
    list.lines().filter_map(|line| paths::real(Path::new(line.strip_prefix("worktree ")?)).ok()).collect()
}

pub enum Revision {
    /// The id of its tree, or nothing before the first commit.
    Known(Option<String>),
    Unknown,
}

/// `revision` is no flag. `Err` if git itself does not work here.
pub async fn find_revision(top: &Path, revision: &str) -> Result<Revision> {
    if let Ok(tree) = git(top, &["rev-parse", "--verify", "--quiet", &format!("{revision}^{{tree}}")]).await {
        return Ok(Revision::Known(Some(tree.trim().to_owned())));
    }
    git(top, &["rev-parse", "--git-dir"]).await?;
    Ok(if revision == "HEAD" { Revision::Known(None) } else { Revision::Unknown })
}

/// The commit that `tree` records for the submodule in `dir`.
pub async fn submodule_commit(top: &Path, tree: &str, dir: &Path) -> Option<String> {
    let name = format!("{tree}:{}", paths::relative(dir, top));
    Some(git(top, &["rev-parse", "--verify", "--quiet", &name]).await.or_log("find a submodule")?.trim().to_owned())
}

/// For each file that was renamed since `tree`, its former path.
pub async fn former_paths(top: &Path, tree: &str) -> Result<HashMap<PathBuf, PathBuf>> {
    // Unlike `git diff`, this reads no configuration for people and refreshes no index.
    let list =
        git(top, &["diff-index", "-z", "--find-renames", "--diff-filter=R", "--name-status", tree, "--"]).await?;
    let fields: Vec<&str> = list.split_terminator('\0').collect();
    Ok(fields.chunks_exact(3).map(|rename| (top.join(rename[2]), top.join(rename[1]))).collect())
}
