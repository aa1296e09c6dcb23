//! Resolves a view's filters against the disk and git.

use anyhow::{Context, Result, ensure};

use super::files::is_rust;
use super::metadata::Workspace;
use super::{git, paths};
use crate::diagnostic::{ChangedLines, Filter};
use crate::log::OrLog;
use crate::options::Call;

/// What to do about a filter's file that does not exist.
#[derive(Clone, Copy, PartialEq)]
pub enum MissingFiles {
    Refuse,
    Accept,
}

pub async fn resolve_filter(call: &Call<'_>, workspace: &Workspace, missing: MissingFiles) -> Result<Filter> {
    let view = call.view;
    let mut filter = Filter { only: view.only.clone(), ..Filter::default() };
    for file in &view.files {
        // Reports spell paths from the root, and people from where they stand.
        let spellings = [&call.job.dir, &workspace.root].map(|base| paths::normalize(&base.join(file)));
        let spelled = spellings.iter().find(|path| path.exists()).unwrap_or(&spellings[0]);
        let real = spelled.canonicalize().ok();
        ensure!(
            view.allows(real.as_ref().unwrap_or(spelled)),
            "`{}` is outside the folders that this server may use",
            file.display()
        );
        ensure!(
            real.is_some() || missing == MissingFiles::Accept,
            "`{}` does not exist in {}",
            file.display(),
            call.job.dir.display()
        );
        filter.files.extend(real.iter().chain([spelled]).map(|path| match workspace.root.starts_with(path) {
            true => ".".to_owned(),
            false => workspace.relative(path),
        }));
    }
    if let Some(revision) = &view.since {
        let option = view.spelling.of("since");
        let top = workspace
            .repository
            .as_ref()
            .with_context(|| format!("`{option}` needs git, and {} is in no repository", workspace.root.display()))?;
        let changed = git::changed_lines(top, revision).await.with_context(|| format!("cannot use `{option}`"))?;
        filter.changed_lines = Some(from_root(changed, workspace));
    }
    Ok(filter)
}

/// The lines of Rust files and manifests that differ from HEAD. Without git there are none.
pub async fn uncommitted_lines(workspace: &Workspace) -> ChangedLines {
    let Some(top) = &workspace.repository else { return ChangedLines::default() };
    let mut changed = git::changed_lines(top, "HEAD").await.or_log("find the changed lines").unwrap_or_default();
    changed.retain(|file, _| (is_rust(file) || file.ends_with("Cargo.toml")) && !workspace.is_output(file));
    from_root(changed, workspace)
}

fn from_root(changed: git::LinesByFile, workspace: &Workspace) -> ChangedLines {
    ChangedLines(changed.into_iter().map(|(file, lines)| (workspace.relative(&file), lines)).collect())
}
