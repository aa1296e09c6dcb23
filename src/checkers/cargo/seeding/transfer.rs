//! Brings one unit into our build directory, so that it arrives whole or not at all.
//!
//! Its files are first gathered in the store. They are then moved into place with the fingerprint
//! last, without which cargo builds the unit as if nothing were there.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::units::{BuiltUnit, name_of};
use crate::checkers::cargo::freshness::{UnitKind, entries, has_extension};
use crate::log::OrLog;
use crate::workspace::{Workspace, remove};

pub struct Transfer<'a> {
    /// The two build directories.
    from: &'a Path,
    to: &'a Path,
    staging: PathBuf,
    may_link: bool,
}

impl<'a> Transfer<'a> {
    /// `is_plain_rustc` says that no wrapper writes the compiler's files in its place.
    pub fn new(from: &'a Path, workspace: &'a Workspace, is_plain_rustc: bool) -> Transfer<'a> {
        let staging = workspace.store().seeding_dir();
        remove(&staging).or_log("remove what a killed run has gathered");
        Transfer {
            from,
            to: &workspace.build_dir,
            staging,
            // Windows cannot replace a file while a compiler has it open under another name.
            may_link: is_plain_rustc && cfg!(unix),
        }
    }

    pub fn take(&self, unit: &BuiltUnit) -> Result<()> {
        let fingerprints = &unit.dir.fingerprints;
        for path in &unit.contents {
            self.gather(path, unit)?;
        }
        for file in entries(fingerprints) {
            self.gather(&file, unit)?;
        }
        ensure!(unit.is_unchanged(), "it is being built");
        for part in unit.dir.parts.iter().chain([fingerprints]) {
            let place = self.counterpart(part, self.to)?;
            fs::rename(self.counterpart(part, &self.staging)?, place)?;
        }
        Ok(())
    }

    /// Returns the path under `base` for one of the donor's, and creates its parent.
    fn counterpart(&self, path: &Path, base: &Path) -> Result<PathBuf> {
        let counterpart = base.join(path.strip_prefix(self.from)?);
        fs::create_dir_all(counterpart.parent().unwrap_or(base))?;
        Ok(counterpart)
    }

    fn gather(&self, path: &Path, unit: &BuiltUnit) -> Result<()> {
        let copy = self.counterpart(path, &self.staging)?;
        let metadata = path.metadata()?;
        if metadata.is_dir() {
            return Ok(fs::create_dir_all(copy)?);
        }
        // Rustc replaces these two by renaming. All else may be written in place, by cargo, a
        // linker or a build script, and would change in both worktrees.
        let is_replaced = unit.kind == UnitKind::Code
            && (has_extension(path, "rlib") || has_extension(path, "rmeta"));
        if self.may_link && is_replaced && fs::hard_link(path, &copy).is_ok() {
            return Ok(());
        }
        // Cargo links a script to this second name in every run.
        let is_alias = unit.kind == UnitKind::BuildScript
            && name_of(path).starts_with("build-script-")
            && !path.starts_with(&unit.dir.fingerprints);
        if is_alias {
            return Ok(());
        }
        if name_of(path) == "root-output" && unit.find("root-output").is_some_and(|it| it == path) {
            self.copy_with_our_paths(path, &copy, str::to_owned)?;
        } else if unit.makefile().is_some_and(|it| it == path) {
            self.copy_with_our_paths(path, &copy, |dir| dir.replace(' ', "\\ "))?;
        } else {
            // This is a clone where the file system has them.
            fs::copy(path, &copy)?;
        }
        Ok(open_for_times(&copy)?.set_modified(metadata.modified()?)?)
    }

    /// Copies a record of where a unit was built, so that this worktree can be a donor in turn.
    fn copy_with_our_paths(
        &self,
        file: &Path,
        copy: &Path,
        spell: fn(&str) -> String,
    ) -> io::Result<()> {
        let [from, to] = [self.from, self.to].map(|dir| spell(&dir.to_string_lossy()));
        fs::write(copy, fs::read_to_string(file)?.replace(&from, &to))
    }
}

impl Drop for Transfer<'_> {
    fn drop(&mut self) {
        remove(&self.staging).or_log("remove the units that were not taken");
    }
}

/// Unix lets an owner set the times of a file that is read-only, and Windows needs it writable.
fn open_for_times(file: &Path) -> io::Result<File> {
    File::options().read(true).write(cfg!(windows)).open(file)
}
