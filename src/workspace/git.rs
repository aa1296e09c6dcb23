//! Asks git about the working tree and its revisions. Nothing here writes to the repository.
//!
//! `repo` is always the root directory of a working tree.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::process::Output;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::files::{MAX_SOURCE_BYTES, hash_of};
use super::metadata::{Workspace, manifest_dir};
use super::paths;
use crate::log::OrLog;
use crate::process;

/// Finds the root of the innermost working tree around `dir`.
pub fn repo_root(dir: &Path) -> Option<PathBuf> {
    repos_around(dir).next().map(Path::to_owned)
}

/// Lists the roots of the working trees around `dir`, the innermost first.
pub(super) fn repos_around(dir: &Path) -> impl Iterator<Item = &Path> {
    dir.ancestors().filter(|dir| dir.join(".git").exists())
}

/// Returns `dir` relative to the root of its working tree. GitHub's checkout has no `.git` where git
/// is missing, and its root is then in a variable. The path is empty if there is no root.
pub fn path_in_repository(dir: &Path) -> String {
    let checkout = || paths::real(Path::new(&std::env::var_os("GITHUB_WORKSPACE")?)).ok();
    let root = repo_root(dir).or_else(|| checkout().filter(|root| dir.starts_with(root)));
    let root = root.filter(|root| root != dir);
    root.map_or_else(String::new, |root| paths::relative(dir, &root))
}

/// What `git status` says of a workspace, and of its members that are submodules.
#[derive(Default)]
pub struct GitStatus {
    /// The Rust files, manifests and lock files that differ from HEAD, also new and deleted ones.
    pub files: BTreeSet<PathBuf>,
    /// A hash of the commit at each HEAD.
    pub heads_hash: u64,
}

impl GitStatus {
    /// Runs `git status` in each repository. One in which that fails is left out.
    pub async fn query(workspace: &Workspace) -> GitStatus {
        const STATUS: &str = "status --porcelain=v2 --branch --no-ahead-behind -z \
            --untracked-files=all --no-renames --ignore-submodules -- *.rs *Cargo.toml *Cargo.lock";
        let mut status = GitStatus::default();
        let Some(outer) = &workspace.git_root else {
            return status;
        };
        let mut repos = BTreeSet::from([outer.clone()]);
        repos.extend(
            workspace
                .members
                .iter()
                .map(manifest_dir)
                .filter_map(repo_root),
        );
        for repo in &repos {
            let dir = if repo == outer { &workspace.root } else { repo };
            if let Some(output) = git(dir, STATUS, &[]).await.or_log("list the changed files") {
                status.add(repo, &output);
            }
        }
        status
    }

    fn add(&mut self, repo: &Path, porcelain: &str) {
        for entry in porcelain.split('\0') {
            if let Some(head) = entry.strip_prefix("# branch.oid ") {
                self.heads_hash = hash_of((self.heads_hash, head));
            }
            let fields_before_path = match entry.split(' ').next() {
                Some("?") => 1,
                Some("1") => 8,
                Some("u") => 10,
                _ => continue,
            };
            let path = entry.splitn(fields_before_path + 1, ' ').last();
            self.files.extend(path.map(|path| repo.join(path)));
        }
    }
}

pub enum Revision {
    /// The id of its tree, or `None` for HEAD before the first commit.
    Known(Option<String>),
    Unknown,
}

/// Finds where the changes since `revision` start: at its merge base with HEAD, if git has one.
/// `revision` must not start with `-`. Fails if git itself does not work here.
pub async fn find_revision(repo: &Path, revision: &str) -> Result<Revision> {
    let base = merge_base(repo, revision).await;
    let name = format!("{}^{{tree}}", base.as_deref().unwrap_or(revision));
    if let Ok(tree) = object_id(repo, &name).await {
        return Ok(Revision::Known(Some(tree)));
    }
    git(repo, "rev-parse --git-dir", &[]).await?;
    match revision {
        "HEAD" => Ok(Revision::Known(None)),
        _ => Ok(Revision::Unknown),
    }
}

/// Finds the merge base of a revision and HEAD, or of the two sides of `A...B`.
async fn merge_base(repo: &Path, revision: &str) -> Option<String> {
    if matches!(revision, "" | "HEAD") {
        return None;
    }
    let sides: [&str; 2] = revision.split_once("...").unwrap_or((revision, "")).into();
    let sides = sides.map(|side| if side.is_empty() { "HEAD" } else { side });
    let output = git(repo, "merge-base --", &sides).await;
    Some(output.or_log("find the merge base")?.trim().to_owned())
}

async fn object_id(repo: &Path, name: &str) -> Result<String> {
    let output = git(repo, "rev-parse --verify --quiet", &[name]).await?;
    Ok(output.trim().to_owned())
}

/// Finds the tree of the last commit that HEAD's branch had at that time, if it had one.
pub async fn tree_at_time(repo: &Path, time: SystemTime) -> Option<String> {
    let seconds = time.duration_since(UNIX_EPOCH).ok()?.as_secs();
    let args = format!("rev-list --max-count=1 --first-parent --format=%T --min-age={seconds}");
    let output = git(repo, &args, &["HEAD", "--"]).await;
    let output = output.or_log("find an earlier commit")?;
    output.lines().last().map(str::to_owned)
}

/// A tracked file that may not be as a tree has it.
pub struct Difference {
    pub path: PathBuf,
    /// The file's mode in the tree, in git's octal notation.
    pub mode: String,
    /// The id of its object in the tree.
    pub object: String,
}

impl Difference {
    /// Parses the fields of `diff-index --raw` or `ls-tree`. Both have the mode first, and the
    /// object third.
    fn parse(path: PathBuf, fields: &str) -> Option<Difference> {
        let mut fields = fields.trim_start_matches(':').split(' ');
        let mode = fields.next()?.to_owned();
        let object = fields.nth(1)?.to_owned();
        Some(Difference { path, mode, object })
    }
}

/// Lists the tracked files that may differ from `tree`. Those that a sparse checkout leaves out
/// count only under `root`.
pub async fn differences(repo: &Path, tree: &str, root: &Path) -> Result<Vec<Difference>> {
    const DIFF: &str = "diff-index --raw -z --no-renames --ignore-submodules=none";
    let operands = [tree, "--", "."];
    let index = git(repo, "ls-files -v -z --full-name", &[]);
    let (diff, index) = tokio::try_join!(git(repo, DIFF, &operands), index)?;
    let mut differences = Vec::new();
    let mut diff = diff.split_terminator('\0');
    while let Some((fields, file)) = diff.next().zip(diff.next()) {
        differences.extend(Difference::parse(repo.join(file), fields));
    }

    // Git does not look at a file that is marked `assume-unchanged` or `skip-worktree`.
    let skipped: BTreeSet<&str> = index
        .split_terminator('\0')
        .filter(|entry| !entry.starts_with(['H', 'M']))
        .filter_map(|entry| entry.get(2..))
        .filter(|file| repo.join(file).starts_with(root) || repo.join(file).exists())
        .collect();
    if !skipped.is_empty() {
        let listing = git(repo, "ls-tree -r -z --full-name", &[tree]).await?;
        for entry in listing.split_terminator('\0') {
            if let Some((fields, file)) = entry.split_once('\t')
                && skipped.contains(file)
            {
                differences.extend(Difference::parse(repo.join(file), fields));
            }
        }
    }
    Ok(differences)
}

/// Lists the tracked files and the submodules whose content differs from `tree`.
pub async fn changed_files(repo: &Path, tree: &str) -> Result<Vec<PathBuf>> {
    const DIFF: &str = "-c diff.autoRefreshIndex=true diff --name-only -z --no-renames \
        --no-relative --no-ext-diff --ignore-submodules=none";
    let list = git(repo, DIFF, &[tree, "--"]).await?;
    Ok(list
        .split_terminator('\0')
        .map(|name| repo.join(name))
        .collect())
}

/// Lists the files and whole directories under `dir` that git neither tracks nor ignores.
pub async fn untracked(dir: &Path) -> Result<Vec<PathBuf>> {
    let args = "ls-files -z --others --exclude-standard --directory --no-empty-directory";
    let list = git(dir, args, &[]).await?;
    let paths = list.split_terminator('\0').map(|name| dir.join(name));
    Ok(paths.map(|path| paths::normalize(&path)).collect())
}

/// Lists the tracked files under `dir` that a sparse checkout leaves out.
pub async fn sparse_excluded_files(dir: &Path) -> Result<BTreeSet<PathBuf>> {
    let index = git(dir, "ls-files -t -z", &[]).await?;
    let names = index.split('\0').filter_map(|line| line.strip_prefix("S "));
    let files = names.map(|name| paths::normalize(&dir.join(name)));
    Ok(files.filter(|file| !file.exists()).collect())
}

/// Reads the text that each file had in `tree`, through renames and into submodules. A file that
/// is new gets `None`, as all do if there is no tree.
pub async fn texts_in_tree(
    repo: &Path,
    tree: Option<&str>,
    files: &[PathBuf],
) -> Result<Vec<Option<String>>> {
    let mut texts = vec![None; files.len()];
    let mut indexes_by_repo: BTreeMap<PathBuf, Vec<usize>> = BTreeMap::new();
    for (index, file) in files.iter().enumerate() {
        if let Some(inner) = repo_root(file).filter(|inner| inner.starts_with(repo)) {
            indexes_by_repo.entry(inner).or_default().push(index);
        }
    }
    for (inner, indexes) in indexes_by_repo {
        let Some(revision) = submodule_revision(repo, tree, &inner).await else {
            continue;
        };
        let paths: Vec<PathBuf> = indexes.iter().map(|index| files[*index].clone()).collect();
        let found = texts_through_renames(&inner, &revision, paths).await?;
        for (index, text) in indexes.into_iter().zip(found) {
            texts[index] = text;
        }
    }
    Ok(texts)
}

/// Finds the commit that `tree` records for `inner`, which is `repo` itself or a submodule of it
/// at any depth.
async fn submodule_revision(repo: &Path, tree: Option<&str>, inner: &Path) -> Option<String> {
    let mut revision = tree?.to_owned();
    let mut outer = repo;
    let is_nested = |dir: &&Path| *dir != repo && dir.starts_with(repo);
    let nested: Vec<&Path> = repos_around(inner).take_while(is_nested).collect();
    for submodule in nested.into_iter().rev() {
        let name = format!("{revision}:{}", paths::relative(submodule, outer));
        revision = object_id(outer, &name).await.or_log("find a submodule")?;
        outer = submodule;
    }
    Some(revision)
}

async fn texts_through_renames(
    repo: &Path,
    revision: &str,
    mut files: Vec<PathBuf>,
) -> Result<Vec<Option<String>>> {
    // Unlike `git diff`, this reads no configuration for people and refreshes no index.
    const RENAMES: &str = "diff-index -z --find-renames --diff-filter=R --name-status";
    let texts = texts_at(repo, revision, &files).await?;
    if texts.iter().all(Option::is_some) {
        return Ok(texts);
    }
    let renames = git(repo, RENAMES, &[revision, "--"]).await?;
    let fields: Vec<&str> = renames.split_terminator('\0').collect();
    let mut old_paths = HashMap::new();
    for [_status, old, new] in fields.as_chunks().0 {
        old_paths.insert(repo.join(new), repo.join(old));
    }
    for file in &mut files {
        if let Some(old) = old_paths.get(file) {
            file.clone_from(old);
        }
    }
    texts_at(repo, revision, &files).await
}

/// Reads each file as a checkout of the revision would write it. One that is new, huge or binary
/// gets `None`.
pub async fn texts_at(
    repo: &Path,
    revision: &str,
    files: &[PathBuf],
) -> Result<Vec<Option<String>>> {
    let name = |file: &PathBuf| format!("{revision}:{}", batch_name(repo, file));
    let names: Vec<String> = files.iter().map(name).collect();
    let mut look_up = command(repo, "cat-file");
    look_up.arg("--batch-check=%(objecttype) %(objectname)");
    let found = run_batch(look_up, &names).await?;
    let found = String::from_utf8_lossy(&found);
    let mut indexes = Vec::new();
    let mut objects = Vec::new();
    for (index, (line, file)) in found.lines().zip(files).enumerate() {
        if let Some(object) = line.strip_prefix("blob ") {
            indexes.push(index);
            objects.push((object, file.as_path()));
        }
    }
    let contents = checked_out(repo, revision, &objects).await?;
    let mut texts = vec![None; files.len()];
    for (index, bytes) in indexes.into_iter().zip(contents) {
        if bytes.len() as u64 <= MAX_SOURCE_BYTES {
            texts[index] = String::from_utf8(bytes).ok();
        }
    }
    Ok(texts)
}

/// Reads each object as git would write it to that path, through the revision's filters, encodings
/// and line endings.
pub(super) async fn checked_out(
    repo: &Path,
    revision: &str,
    objects: &[(&str, &Path)],
) -> Result<Vec<Vec<u8>>> {
    let mut command = command(repo, "cat-file --filters");
    // Git before 2.40 takes the attributes of the working tree.
    command.env("GIT_ATTR_SOURCE", revision);
    let request = |(object, file): &(&str, &Path)| format!("{object} {}", batch_name(repo, file));
    let requests: Vec<String> = objects.iter().map(request).collect();
    read_objects(command, &requests).await
}

/// Reads each object as it is stored.
pub(super) async fn blobs(repo: &Path, objects: &[String]) -> Result<Vec<Vec<u8>>> {
    read_objects(command(repo, "cat-file"), objects).await
}

/// Names a file for a batch, which has one request on each line.
fn batch_name(repo: &Path, file: &Path) -> String {
    paths::relative(file, repo).replace('\n', " ")
}

/// Runs `cat-file --batch`. The size that git prints is that before the filters, so a header that
/// no file holds marks where each object starts.
async fn read_objects(mut cat_file: Command, requests: &[String]) -> Result<Vec<Vec<u8>>> {
    let nonce = hash_of((SystemTime::now(), std::process::id()));
    let header = format!("object-{nonce:016x}");
    cat_file.arg(format!("--batch={header}"));
    let output = run_batch(cat_file, requests).await?;
    let mut starts: Vec<usize> = memchr::memmem::find_iter(&output, &header).collect();
    starts.push(output.len());
    let content = |bounds: &[usize]| {
        let answer = output[bounds[0]..bounds[1]].strip_suffix(b"\n")?;
        Some(answer[memchr::memchr(b'\n', answer)? + 1..].to_vec())
    };
    let contents: Vec<Vec<u8>> = starts.windows(2).filter_map(content).collect();
    let is_complete = contents.len() == requests.len();
    ensure!(is_complete, "git lacks the text that a file had");
    Ok(contents)
}

async fn run_batch(mut command: Command, requests: &[String]) -> Result<Vec<u8>> {
    if requests.is_empty() {
        return Ok(Vec::new());
    }
    let input = requests.join("\n") + "\n";
    stdout_or_error(process::output_with_stdin(&mut command, input.as_bytes()).await?)
}

/// Runs git and returns its output. `args` is split at spaces, and `operands` are passed whole.
async fn git(dir: &Path, args: &str, operands: &[&str]) -> Result<String> {
    let output = process::output(command(dir, args).args(operands)).await;
    let stdout = stdout_or_error(output.context("cannot start git")?)?;
    Ok(String::from_utf8_lossy(&stdout).into_owned())
}

fn stdout_or_error(output: Output) -> Result<Vec<u8>> {
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", stderr.trim());
    Ok(output.stdout)
}

fn command(dir: &Path, args: &str) -> Command {
    const GLOBAL: &str = "--no-optional-locks -c core.quotePath=false -c core.fsmonitor=false";
    let mut command = process::command("git", dir);
    command.args(GLOBAL.split(' ')).args(args.split(' '));
    // Inside a git hook these are set for another directory than the one that we run in.
    for name in ["DIR", "COMMON_DIR", "WORK_TREE", "INDEX_FILE"] {
        command.env_remove(format!("GIT_{name}"));
    }
    for kind in ["LITERAL", "GLOB", "NOGLOB", "ICASE"] {
        command.env_remove(format!("GIT_{kind}_PATHSPECS"));
    }
    command
}
