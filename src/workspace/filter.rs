//! Turns a call's options into a [`Filter`], by looking up its files and revisions.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use similar::{DiffTag, TextDiff};

use super::files::read_text;
use super::git::{self, Revision};
use super::locate::Worktrees;
use super::metadata::Workspace;
use super::paths;
use crate::diagnostic::{
    BaselineRevision, ChangedLines, FMT_CODE, Filter, Findings, GitTree, Hint, Level,
};
use crate::log::OrLog;
use crate::options::Call;
use crate::tasks::blocking;

/// Past this a diff turns coarse, and more lines count as changed.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);
const WHOLE_FILE: RangeInclusive<u32> = 0..=u32::MAX;

/// What to do about a filter's file that does not exist.
#[derive(Clone, Copy, PartialEq)]
pub enum MissingFiles {
    Refuse,
    Accept,
}

/// Builds the call's filter. One on changed lines needs [`find_changed_lines`] after the check.
pub async fn resolve_filter(
    call: &Call<'_>,
    workspace: &Workspace,
    missing: MissingFiles,
) -> Result<Filter> {
    let view = call.view;
    let mut filter = Filter {
        only: view.only.clone(),
        files: resolve_files(&call.view.files, call, workspace, missing)?,
        ..Filter::default()
    };
    if let Some(revision) = &view.since {
        let option = view.frontend.option_name("since");
        filter.since = find_tree(revision, &option, workspace, &mut filter).await?;
    }
    if let Some(revision) = &view.baseline {
        let option = view.frontend.option_name("baseline");
        let found = find_tree(revision, &option, workspace, &mut filter).await?;
        filter.baseline = found.map(|GitTree { tree }| BaselineRevision {
            revision: revision.clone(),
            tree,
            resolved: 0,
        });
    }
    Ok(filter)
}

/// Finds the one file that a caller names, which must exist where the caller may look.
pub fn resolve_file(file: &Path, call: &Call, workspace: &Workspace) -> Result<PathBuf> {
    let names = resolve_files(&[file.to_owned()], call, workspace, MissingFiles::Refuse)?;
    Ok(workspace.absolute(&names[0]))
}

/// Names files as spans do, each both with its links resolved and as it was given.
fn resolve_files(
    files: &[PathBuf],
    call: &Call,
    workspace: &Workspace,
    missing: MissingFiles,
) -> Result<Vec<String>> {
    let root = &workspace.root;
    let worktrees = Worktrees::around(root);
    let other_worktree = |path: &Path| worktrees.other_than(root, &paths::real(path).ok()?);
    let mut names = Vec::new();
    for file in files {
        // Reports give paths from the root, and people from their working directory.
        let candidates = [&call.job.dir, root].map(|base| paths::normalize(&base.join(file)));
        let existing = candidates.iter().filter(|path| path.exists());
        let best = existing.min_by_key(|path| other_worktree(path).is_some());
        let given = best.unwrap_or(&candidates[0]);
        let real = paths::real(given).ok();
        let file = file.display();
        if !call.view.allows(real.as_ref().unwrap_or(given)) {
            bail!("`{file}` is outside the folders that this server may use");
        }
        if real.is_none() && missing == MissingFiles::Refuse {
            bail!("`{file}` does not exist in {}", call.job.dir.display());
        }
        if let Some(other) = other_worktree(given) {
            bail!(
                "`{file}` is in the worktree {}, and the call is about {}; ask about one at a time",
                other.display(),
                root.display()
            );
        }
        for path in real.iter().chain([given]) {
            if root.starts_with(path) {
                names.push(".".to_owned());
            } else {
                names.push(workspace.relative(path));
            }
        }
    }
    Ok(names)
}

/// Looks up the revision that `option` names, and refuses one that cannot exist. If git does not
/// work, the check goes on without it: this returns `None`, and gives the filter a hint.
async fn find_tree(
    revision: &str,
    option: &str,
    workspace: &Workspace,
    filter: &mut Filter,
) -> Result<Option<GitTree>> {
    let Some(repo) = &workspace.git_root else {
        let root = workspace.root.display();
        bail!("`{option}` needs git, and {root} is in no repository");
    };
    ensure!(
        !revision.starts_with('-'),
        "cannot use `{option}`: `{revision}` is not a git revision"
    );
    match git::find_revision(repo, revision).await {
        Ok(Revision::Known(tree)) => Ok(Some(GitTree { tree })),
        Ok(Revision::Unknown) => bail!(
            "cannot use `{option}`: git does not know the revision `{revision}`; \
             a shallow clone may lack it"
        ),
        Err(error) => {
            filter.hint = Some(git_failed(&error));
            Ok(None)
        }
    }
}

fn git_failed(error: &anyhow::Error) -> Hint {
    let message = format!("{error:#}");
    let error = message.lines().next().unwrap_or_default().to_owned();
    Hint::GitFailed { error }
}

/// Completes a filter on changed lines, now that it is known which files have warnings.
pub async fn find_changed_lines(filter: &mut Filter, findings: &Findings, workspace: &Workspace) {
    if let Some((since, repo)) = filter.since.as_ref().zip(workspace.git_root.as_ref()) {
        let changed = changed_lines(findings, workspace, repo, since.tree.as_deref()).await;
        filter.hint = changed.as_ref().err().map(git_failed);
        filter.changed_lines = changed.ok();
    }
}

/// Finds the lines that differ from HEAD in the files with warnings. Without git there are none.
pub async fn uncommitted_lines(findings: &Findings, workspace: &Workspace) -> ChangedLines {
    if let Some(repo) = &workspace.git_root
        && let Some(Revision::Known(tree)) =
            git::find_revision(repo, "HEAD").await.or_log("find HEAD")
    {
        let changed = changed_lines(findings, workspace, repo, tree.as_deref()).await;
        return changed.or_log("find the changed lines").unwrap_or_default();
    }
    ChangedLines::default()
}

/// Finds the lines that differ from `tree`, in the files with warnings or formatting errors.
///
/// Git only supplies the old text. Its own diff depends on its configuration, its environment and
/// the flags in its index, and each of those can hide a change.
async fn changed_lines(
    findings: &Findings,
    workspace: &Workspace,
    repo: &Path,
    tree: Option<&str>,
) -> Result<ChangedLines> {
    let files: BTreeSet<&str> = findings
        .diagnostics()
        .filter(|found| found.level == Level::Warning || found.code() == FMT_CODE)
        .flat_map(|found| found.span.iter().chain(&found.macro_calls))
        .map(|span| &*span.file)
        .collect();
    let repo = paths::real(repo)?;
    let (names, paths): (Vec<&str>, Vec<PathBuf>) = files
        .into_iter()
        .filter_map(|name| Some((name, paths::real(&workspace.absolute(name)).ok()?)))
        .filter(|(_, path)| path.starts_with(&repo) && !workspace.is_build_output(path))
        .unzip();
    let old_texts = git::texts_in_tree(&repo, tree, &paths).await?;
    let mut changed = ChangedLines::default();
    for ((name, path), old) in names.into_iter().zip(paths).zip(old_texts) {
        if let Some(lines) = blocking(|| written_lines(old, &path)) {
            changed.0.insert(name.to_owned(), lines);
        }
    }
    Ok(changed)
}

/// Lists the lines of a file that were added or replaced, or returns `None` if it is unchanged.
/// Line endings do not count, since git may convert them.
pub fn written_lines(old: Option<String>, path: &Path) -> Option<Vec<RangeInclusive<u32>>> {
    let Some((old, new)) = old.zip(read_text(path)) else {
        return Some(vec![WHOLE_FILE]);
    };
    let old: Vec<&str> = old.lines().collect();
    let new: Vec<&str> = new.lines().collect();
    if old == new {
        return None;
    }
    let mut config = TextDiff::configure();
    let mut lines = Vec::new();
    for op in config.timeout(DIFF_TIMEOUT).diff_slices(&old, &new).ops() {
        if let (DiffTag::Insert | DiffTag::Replace, _, written) = op.as_tag_tuple() {
            lines.push(written.start as u32 + 1..=written.end as u32);
        }
    }
    Some(lines)
}
