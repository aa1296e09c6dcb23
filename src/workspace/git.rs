//! What git knows about the work tree. Asking never writes to the repository.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::files::{MAX_SOURCE_BYTES, read_text};
use super::paths;
use crate::log::OrLog;
use crate::process;

/// The changed lines of each changed file.
pub type LinesByFile = HashMap<PathBuf, Vec<RangeInclusive<u32>>>;

pub fn top_of(dir: &Path) -> Option<PathBuf> {
    dir.ancestors().find(|dir| dir.join(".git").exists()).map(Path::to_owned)
}

/// The way from the top of the git repository around `root` down to it.
pub fn path_in_repository(root: &Path) -> String {
    top_of(root).map(|top| paths::relative(root, &top)).unwrap_or_default()
}

/// Files that change with every commit, checkout, reset and `git add`.
pub fn state_files(top: &Path) -> [PathBuf; 4] {
    let link = read_text(&top.join(".git"));
    let linked = link.as_deref().and_then(|link| link.trim_end().strip_prefix("gitdir: "));
    let git_dir = top.join(linked.unwrap_or(".git"));
    ["HEAD", "index", "logs/HEAD", "info/exclude"].map(|name| git_dir.join(name))
}

fn command(dir: &Path, args: &[&str]) -> Command {
    let mut command = process::command("git", dir);
    command.args(["--no-optional-locks", "-c", "core.quotePath=false", "-c", "core.fsmonitor=false"]).args(args);
    // Inside a git hook these are set for another folder than the one that we run in.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    command
}

async fn git(dir: &Path, args: &[&str]) -> Result<String> {
    let output = process::output(&mut command(dir, args)).await.context("cannot start git")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The Rust files under `root` that differ from HEAD, new and deleted ones included.
pub async fn changed_sources(top: &Path, root: &Path) -> BTreeSet<PathBuf> {
    let args =
        ["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules", "--", "*.rs"];
    let status = git(root, &args).await.or_log("list the changed files").unwrap_or_default();
    status.split('\0').filter_map(|entry| entry.get(3..)).map(|file| top.join(file)).collect()
}

/// Each file's text at HEAD. That of a new, huge or binary one is empty.
pub async fn committed_texts(top: &Path, files: &[&PathBuf]) -> Vec<String> {
    if files.is_empty() {
        return Vec::new();
    }
    let names: String =
        files.iter().map(|file| format!("HEAD:{}\n", paths::relative(file, top).replace('\n', " "))).collect();
    let output = process::output_after(&mut command(top, &["cat-file", "--batch"]), names.as_bytes()).await;
    let output = output.or_log("read the files at HEAD").map(|output| output.stdout).unwrap_or_default();
    let (mut rest, mut texts) = (output.as_slice(), Vec::new());
    for _ in files {
        texts.push(take_blob(&mut rest).unwrap_or_default());
    }
    texts
}

/// Takes one answer off the output of `git cat-file --batch`.
fn take_blob(rest: &mut &[u8]) -> Option<String> {
    let header = String::from_utf8_lossy(rest.split_off(..=memchr::memchr(b'\n', rest)?)?);
    let length: usize = header.trim_end().split_once(" blob ")?.1.parse().ok()?;
    let blob = &rest.split_off(..=length)?[..length];
    String::from_utf8(blob.to_vec()).ok().filter(|_| length as u64 <= MAX_SOURCE_BYTES)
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
    list.lines().filter_map(|line| Path::new(line.strip_prefix("worktree ")?).canonicalize().ok()).collect()
}

/// The lines that differ from `revision`. Every line of an untracked file counts.
pub async fn changed_lines(top: &Path, revision: &str) -> Result<LinesByFile> {
    ensure!(!revision.starts_with('-'), "`{revision}` is not a git revision");
    let tree = match git(top, &["rev-parse", "--verify", "--quiet", &format!("{revision}^{{tree}}")]).await {
        // Before the first commit, everything is new.
        Err(_) if revision == "HEAD" => git(top, &["hash-object", "-t", "tree", "--stdin"]).await?,
        tree => tree
            .or_log("find the revision")
            .with_context(|| format!("git does not know the revision `{revision}`; a shallow clone may lack it"))?,
    };
    let diff = [
        "diff",
        "--unified=0",
        "--inter-hunk-context=0",
        "--no-color",
        "--no-ext-diff",
        "--no-textconv",
        "--text",
        "--find-renames",
        "--no-prefix",
        tree.trim(),
        "--",
        "*.rs",
        "*.toml",
    ];
    let (diff, untracked) =
        tokio::try_join!(git(top, &diff), git(top, &["ls-files", "-z", "--others", "--exclude-standard"]))?;
    let mut changed = parse_diff(top, &diff);
    changed.extend(untracked.split_terminator('\0').map(|file| (top.join(file), vec![0..=u32::MAX])));
    Ok(changed)
}

fn parse_diff(top: &Path, diff: &str) -> LinesByFile {
    let (mut changed, mut file, mut in_header) = (LinesByFile::new(), PathBuf::new(), false);
    for line in diff.lines() {
        if line.starts_with("diff --git ") {
            in_header = true;
        } else if let Some(name) = line.strip_prefix("+++ ").filter(|_| in_header) {
            // Git quotes an odd name with escapes that JSON shares.
            let name = name.trim_end_matches('\t');
            file = top.join(serde_json::from_str(name).unwrap_or_else(|_| name.to_owned()));
        } else if let Some(hunk) = line.strip_prefix("@@ ") {
            in_header = false;
            let added = hunk.split(' ').find_map(|part| part.strip_prefix('+')).unwrap_or_default();
            let (first, count) = added.split_once(',').unwrap_or((added, "1"));
            let lines = changed.entry(file.clone()).or_default();
            if let (Ok(first), Ok(count @ 1..)) = (first.parse::<u32>(), count.parse::<u32>()) {
                lines.push(first..=first.saturating_add(count - 1));
            }
        }
    }
    changed
}
