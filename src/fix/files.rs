//! Writes the files of one round of fixing. Whatever is not committed is undone, on a cancel too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};

use super::choose::{Candidate, edits_by_file};
use super::journal::{Journal, UndoConflict, install, stage};
use crate::diagnostic::splice::{are_in_order, fits, splice};
use crate::diagnostic::{TEST_CODE, Text};
use crate::log::OrLog;
use crate::options::{Job, View};
use crate::process;
use crate::tasks::blocking;
use crate::workspace::{
    LOCK_FILE, MANIFEST, Workspace, WorkspaceState, content_hash, paths, read_text,
};

/// The whole new text of each file, by the name that its spans use.
pub type NewTexts = BTreeMap<Text, String>;

struct EditedFile {
    /// With symlinks resolved, so that a link stays a link.
    path: PathBuf,
    /// What was checked, and what the edits are for.
    checked: String,
    /// What it holds now, as far as we know.
    written: String,
    /// What it holds with the verified fixes alone.
    committed: String,
    /// Whether it did not exist.
    is_new: bool,
}

/// The files that the round's fixes edit, by the names that their spans use.
pub struct Files {
    by_name: BTreeMap<Text, EditedFile>,
    /// `None` on a dry run.
    journal: Option<Journal>,
}

impl Files {
    pub fn new(journal: Option<Journal>) -> Files {
        Files {
            by_name: BTreeMap::new(),
            journal,
        }
    }

    pub fn start_round(&mut self) {
        self.by_name.clear();
    }

    /// Reads the candidate's files, or says why it cannot be applied.
    pub fn admit(
        &mut self,
        candidate: &Candidate,
        state: &WorkspaceState,
        view: &View,
    ) -> Result<()> {
        ensure!(are_in_order(&candidate.edits), "its own edits overlap");
        ensure!(
            !candidate.edits.is_empty(),
            "insta has stored no text for the new snapshot"
        );
        for edit in &candidate.edits {
            let name = &edit.span.file;
            if candidate.target.code() == TEST_CODE {
                self.open_if_missing(name, state, view)?;
            }
            self.open(name, state, view)?;
            ensure!(
                fits(edit, &self.by_name[name].checked),
                "{name} does not have the text that the fix is for"
            );
        }
        if candidate.edits_manifest() && state.workspace.lock_file().exists() {
            self.open(&state.workspace.lock_file_name().into(), state, view)?;
        }
        Ok(())
    }

    fn open(&mut self, name: &Text, state: &WorkspaceState, view: &View) -> Result<()> {
        if self.by_name.contains_key(name) {
            return Ok(());
        }
        let named = state.workspace.absolute(name);
        let path = paths::real(&named).with_context(|| format!("cannot find {name}"))?;
        ensure_may_write(name, &path, state, view)?;
        ensure!(
            !path.metadata()?.permissions().readonly(),
            "{name} is read-only"
        );
        let is_open = self.by_name.values().any(|file| file.path == path);
        ensure!(
            !is_open,
            "{name} is another name for a file that is being fixed"
        );
        let checked = state.snapshot.text(&named);
        let checked = checked
            .with_context(|| format!("{name} has changed since the check, or is too large"))?;
        self.by_name.insert(
            name.clone(),
            EditedFile {
                path,
                written: checked.clone(),
                committed: checked.clone(),
                checked,
                is_new: false,
            },
        );
        Ok(())
    }

    /// Takes a file that does not exist as an empty one, as the first snapshot of a test needs.
    fn open_if_missing(&mut self, name: &Text, state: &WorkspaceState, view: &View) -> Result<()> {
        let named = state.workspace.absolute(name);
        let existing = named
            .ancestors()
            .find(|path| path.symlink_metadata().is_ok());
        let Some(dir) = existing.filter(|path| *path != named) else {
            return Ok(());
        };
        let path = paths::real(dir)?.join(named.strip_prefix(dir)?);
        ensure_may_write(name, &path, state, view)?;
        self.by_name.entry(name.clone()).or_insert(EditedFile {
            path,
            checked: String::new(),
            written: String::new(),
            committed: String::new(),
            is_new: true,
        });
        Ok(())
    }

    /// Brings Cargo.lock in line with the edited manifests, and makes that part of the fix, so that
    /// it is undone with the rest. Every other package keeps its version.
    pub async fn update_lock_file(&mut self, workspace: &Workspace, job: &Job) -> Result<()> {
        let updated = cargo_update(workspace, job).await;
        let lock_file = self
            .by_name
            .values_mut()
            .find(|file| file.path.ends_with(LOCK_FILE));
        if let (Some(file), Some(journal)) = (lock_file, &mut self.journal)
            && let Some(text) = blocking(|| read_text(&file.path))
            && text != file.written
        {
            blocking(|| journal.record(&file.path, &file.committed, &text))?;
            file.written = text;
        }
        updated
    }

    /// Each file with a verified change in this round, and the hashes of its text before and after.
    pub fn changes(&self) -> impl Iterator<Item = (&Text, [u64; 2])> {
        let changed = self
            .by_name
            .iter()
            .filter(|(_, file)| file.committed != file.checked);
        changed.map(|(name, file)| {
            (
                name,
                [&file.checked, &file.committed].map(|text| content_hash(text.as_bytes())),
            )
        })
    }

    /// Whether a check of `state` was about what we wrote.
    pub fn are_as_written(&self, state: &WorkspaceState) -> bool {
        let mut written = self
            .by_name
            .iter()
            .filter(|(_, file)| file.written != file.committed);
        written.all(|(name, file)| {
            state.snapshot.hash_or_read(&state.workspace.absolute(name))
                == Some(content_hash(file.written.as_bytes()))
        })
    }

    pub fn checked_text(&self, name: &str) -> Option<&str> {
        self.by_name.get(name).map(|file| file.checked.as_str())
    }

    /// The text that each file would have with these fixes, in the order of `by_name`.
    fn texts_with<'a>(&self, candidates: impl IntoIterator<Item = &'a Candidate>) -> Vec<String> {
        let edits = edits_by_file(candidates);
        self.by_name
            .iter()
            .map(|(name, file)| splice(&file.checked, edits.get(name).map_or(&[], Vec::as_slice)))
            .collect()
    }

    /// Makes the files hold exactly these admitted candidates.
    pub fn write(&mut self, candidates: &[&Candidate]) -> Result<()> {
        let texts = self.texts_with(candidates.iter().copied());
        let journal = self.journal.as_mut().context("a dry run writes nothing")?;
        for ((name, file), text) in self.by_name.iter_mut().zip(texts) {
            // After a manifest's fix, cargo writes the lock file.
            if !name.ends_with(LOCK_FILE) || text != file.checked {
                file.replace(text, journal)
                    .with_context(|| format!("cannot write {name}"))?;
            }
        }
        Ok(())
    }

    /// Makes each file hold a whole new text. `state` has the texts that they were made from,
    /// unless the file was written here before. Nothing is written if any file may not be.
    pub fn write_texts(
        &mut self,
        texts: &NewTexts,
        state: &WorkspaceState,
        view: &View,
    ) -> Result<()> {
        for name in texts.keys() {
            self.open(name, state, view)?;
        }
        for (name, file) in &mut self.by_name {
            match (texts.get(name), &mut self.journal) {
                (Some(text), Some(journal)) => {
                    let written = file.replace(text.clone(), journal);
                    written.with_context(|| format!("cannot write {name}"))?;
                }
                (Some(text), None) => file.written.clone_from(text),
                (None, _) => {}
            }
        }
        Ok(())
    }

    /// Each file's name, the text that it had, and the one that it has or would have now.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        let files = self.by_name.iter();
        files.map(|(name, file)| (&**name, &*file.checked, &*file.written))
    }

    /// All that [`Files::write_texts`] has changed or would change, as a unified diff.
    pub fn written_diff(&self) -> String {
        let files = self.by_name.iter();
        files
            .map(|(name, file)| unified_diff(name, &file.checked, &file.written))
            .collect()
    }

    /// Keeps the written fixes, so that no undo takes them back. This has nothing to do with git.
    pub fn commit(&mut self) {
        if let Some(journal) = &mut self.journal {
            journal.clear();
        }
        for file in self.by_name.values_mut() {
            file.committed.clone_from(&file.written);
        }
    }

    /// Takes back what was written since the last commit, and returns the files where that failed.
    pub fn undo(&mut self) -> Vec<UndoConflict> {
        for file in self.by_name.values_mut() {
            file.written.clone_from(&file.committed);
        }
        let conflicts = self.journal.as_mut().map(Journal::restore);
        for file in self.by_name.values().filter(|file| file.is_new) {
            if read_text(&file.path).is_some_and(|text| text.is_empty()) {
                fs::remove_file(&file.path).or_log("remove a new file");
            }
        }
        conflicts.unwrap_or_default()
    }

    /// Takes back what is not committed, and hands the journal on.
    pub fn into_journal(mut self) -> Option<Journal> {
        self.undo();
        self.journal.take()
    }

    /// What [`Files::write`] would change, as a unified diff.
    pub fn diff(&self, candidates: &[Candidate]) -> String {
        let changes = self.by_name.iter().zip(self.texts_with(candidates));
        changes
            .map(|((name, file), text)| unified_diff(name, &file.checked, &text))
            .collect()
    }
}

fn ensure_may_write(name: &str, path: &Path, state: &WorkspaceState, view: &View) -> Result<()> {
    ensure!(
        state.workspace.owns(path),
        "{name} is not a file of the workspace's members"
    );
    ensure!(
        view.allows(path),
        "{name} is outside the folders that this server may write"
    );
    Ok(())
}

fn unified_diff(name: &str, old: &str, new: &str) -> String {
    let name = paths::slashed(Path::new(name));
    similar::TextDiff::from_lines(old, new)
        .unified_diff()
        .context_radius(1)
        .header(&format!("a/{name}"), &format!("b/{name}"))
        .to_string()
}

impl Drop for Files {
    fn drop(&mut self) {
        self.undo();
    }
}

impl EditedFile {
    fn replace(&mut self, text: String, journal: &mut Journal) -> io::Result<()> {
        if text == self.written {
            return Ok(());
        }
        if self.is_new && !self.path.exists() {
            self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::File::create_new(&self.path)?;
        }
        let staged = journal.dir.join("staged");
        stage(&staged, text.as_bytes(), &self.path)?;
        if read_text(&self.path).as_ref() != Some(&self.written) {
            return Err(io::Error::other(
                "it was changed by someone else during the fix",
            ));
        }
        journal.record(&self.path, &self.committed, &text)?;
        install(&staged, &self.path)?;
        self.written = text;
        Ok(())
    }
}

async fn cargo_update(workspace: &Workspace, job: &Job) -> Result<()> {
    let args = &job.args;
    let mut command = process::cargo(&job.dir);
    command.args(["update", "--workspace", "--color=never", "--manifest-path"]);
    command.arg(workspace.root.join(MANIFEST));
    command.args(args.passthrough.global_args());
    for (flag, is_given) in [
        ("--offline", args.offline),
        ("--locked", args.locked),
        ("--frozen", args.frozen),
    ] {
        if is_given {
            command.arg(flag);
        }
    }
    let output = process::output(&mut command)
        .await
        .context("cannot start cargo")?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let cause = stderr
        .lines()
        .find_map(|line| line.strip_prefix("error: "))
        .unwrap_or(stderr.trim());
    ensure!(
        output.status.success(),
        "{LOCK_FILE} cannot be updated: {cause}"
    );
    Ok(())
}
