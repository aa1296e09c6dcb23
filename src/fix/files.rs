//! The files of one round of fixing. Whatever is not committed is undone, on a cancel too.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::candidate::{Candidate, edits_by_file};
use super::lock_file::LOCK_FILE;
use super::splice::{fits, splice};
use crate::diagnostic::Text;
use crate::log::OrLog;
use crate::options::View;
use crate::workspace::{WorkspaceState, paths, read_text};

struct File {
    /// With symlinks resolved, so that a link stays a link.
    path: PathBuf,
    /// What was checked, and what the edits are for.
    checked: String,
    written: String,
    committed: String,
}

#[derive(Default)]
pub struct Files {
    by_name: BTreeMap<Text, File>,
}

impl Files {
    /// Reads the candidate's files, or says why it cannot be applied.
    pub fn admit(&mut self, candidate: &Candidate, state: &WorkspaceState, view: &View) -> Result<()> {
        ensure!(!candidate.is_tangled(), "its own edits overlap");
        for edit in &candidate.edits {
            let name = &edit.span.file;
            self.open(name, state, view)?;
            ensure!(fits(edit, &self.by_name[name].checked), "{name} does not have the text that the fix is for");
        }
        if candidate.edits_manifest() && state.workspace.root.join(LOCK_FILE).exists() {
            self.open(&LOCK_FILE.into(), state, view)?;
        }
        Ok(())
    }

    fn open(&mut self, name: &Text, state: &WorkspaceState, view: &View) -> Result<()> {
        if self.by_name.contains_key(name) {
            return Ok(());
        }
        let spelled = state.workspace.absolute(name);
        let path = spelled.canonicalize().with_context(|| format!("cannot find {name}"))?;
        ensure!(state.workspace.owns(&path), "{name} is not a file of the workspace's members");
        ensure!(view.allows(&path), "{name} is outside the folders that this server may write");
        ensure!(!path.metadata()?.permissions().readonly(), "{name} is read-only");
        let is_open = self.by_name.values().any(|file| file.path == path);
        ensure!(!is_open, "{name} is another name for a file that is being fixed");
        let checked = state.snapshot.text(&spelled);
        let checked = checked.with_context(|| format!("{name} has changed since the check, or is too large"))?;
        self.by_name.insert(name.clone(), File { path, written: checked.clone(), committed: checked.clone(), checked });
        Ok(())
    }

    /// Takes what cargo wrote into the lock file for our own, so that it is undone with the rest.
    pub fn adopt_lock_file(&mut self) {
        if let Some(file) = self.by_name.get_mut(LOCK_FILE)
            && let Some(text) = read_text(&file.path)
        {
            file.written = text;
        }
    }

    pub fn has_changed(&self, name: &str) -> bool {
        self.by_name.get(name).is_some_and(|file| file.committed != file.checked)
    }

    pub fn checked_text(&self, name: &str) -> Option<&str> {
        self.by_name.get(name).map(|file| file.checked.as_str())
    }

    fn texts_with<'a>(&self, candidates: impl IntoIterator<Item = &'a Candidate>) -> Vec<String> {
        let edits = edits_by_file(candidates);
        self.by_name
            .iter()
            .map(|(name, file)| splice(&file.checked, edits.get(name).map_or(&[], Vec::as_slice)))
            .collect()
    }

    /// Makes the files hold exactly these admitted candidates. If one write fails, the rest are undone.
    pub fn write(&mut self, candidates: &[&Candidate]) -> Result<()> {
        let texts = self.texts_with(candidates.iter().copied());
        for ((name, file), text) in self.by_name.iter_mut().zip(texts) {
            if let Err(error) = file.replace(text).with_context(|| format!("cannot write {name}")) {
                self.undo();
                return Err(error);
            }
        }
        Ok(())
    }

    pub fn commit(&mut self) {
        for file in self.by_name.values_mut() {
            file.committed = file.written.clone();
        }
    }

    pub fn undo(&mut self) {
        for file in self.by_name.values_mut() {
            // If someone else has written the file meanwhile, their text stays.
            file.replace(file.committed.clone()).or_log(format_args!("undo the fix in {}", file.path.display()));
        }
    }

    /// What [`Files::write`] would change, as a unified diff.
    pub fn diff(&self, candidates: &[Candidate]) -> String {
        let changes = self.by_name.iter().zip(self.texts_with(candidates));
        let diff = |((name, file), text): ((&Text, &File), String)| {
            let name = paths::slashed(Path::new(&**name));
            let diff = similar::TextDiff::from_lines(&file.checked, &text);
            diff.unified_diff().context_radius(1).header(&format!("a/{name}"), &format!("b/{name}")).to_string()
        };
        changes.map(diff).collect()
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        self.undo();
    }
}

impl File {
    fn replace(&mut self, text: String) -> io::Result<()> {
        if text == self.written {
            return Ok(());
        }
        let metadata = self.path.metadata()?;
        let mut replacement =
            tempfile::Builder::new().prefix(".cargo-diag").tempfile_in(self.path.parent().unwrap_or(&self.path))?;
        replacement.write_all(text.as_bytes())?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away, and only root would otherwise take one over unasked.
            fchown(replacement.as_file(), Some(metadata.uid()), Some(metadata.gid())).or_log("keep a file's owner");
        }
        replacement.as_file().set_permissions(metadata.permissions())?;
        replacement.as_file().sync_data()?;
        if read_text(&self.path).as_ref() != Some(&self.written) {
            return Err(io::Error::other("it was changed by someone else during the fix"));
        }
        replacement.persist(&self.path)?;
        self.written = text;
        Ok(())
    }
}
