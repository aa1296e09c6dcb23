//! Catches cargo calling a unit fresh when its sources have other content.
//!
//! Cargo trusts modification times, so a file that is moved in, a restored build directory, or a
//! second checkout that shares it, passes unread. The ledger records the content that each unit was
//! built from. A unit that does not match loses its fingerprint, and cargo compiles it again.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::contents::{content_of, files_of, other_files, product_of};
use super::ledger::{BuiltFrom, Ledger, StoppedRun};
use super::units::Unit;
use crate::workspace::{Stamp, WorkspaceState, paths};

/// Records the units that this run built and discards those that are falsely fresh.
/// Returns whether there were any, in which case cargo's answer does not count.
pub fn audit(ledger: Ledger, units: &[Unit], state: &WorkspaceState, had_to_wait: bool) -> Result<bool> {
    let mut any_stale = false;
    for unit in record(&ledger, units, state, had_to_wait) {
        tracing::info!("discarding {}: it may be for other sources", unit.fingerprint.display());
        for file in unit.evidence.iter().chain([&unit.fingerprint]) {
            any_stale |= discard(file)?;
        }
    }
    Ok(any_stale)
}

/// Whether no unit is falsely fresh, among those that a run under way has finished. It took the ledger at `opened`.
/// They are recorded, since the run may be stopped before its own audit.
pub fn vouch(opened: i64, units: &[Unit], state: &WorkspaceState, had_to_wait: bool) -> bool {
    record(&Ledger::of_another(&state.workspace, opened), units, state, had_to_wait).is_empty()
}

/// Returns the units that may be for other sources.
fn record<'a>(ledger: &Ledger, units: &'a [Unit], state: &WorkspaceState, had_to_wait: bool) -> Vec<&'a Unit> {
    let (workspace, stored, now) = (&state.workspace, ledger.load(), ledger.now());
    let mut entries = stored.clone();
    entries.roots.insert(workspace.root.clone());
    let is_untimely = |unit: &&Unit| unit.rebuilt != Some(true) && (unit.has_lost_times || unit.started > now);
    let auditor = Auditor {
        state,
        // After a wait for cargo's lock, a new fingerprint may be the other cargo's.
        own_time: (!had_to_wait).then_some(ledger.opened..=now),
        is_private: paths::real(&workspace.build_dir).is_ok_and(|dir| dir.starts_with(&workspace.root))
            && entries.roots.iter().all(|root| *root == workspace.root || !root.exists()),
        untimely: units.iter().filter(is_untimely).map(|unit| &*unit.package_dir).collect(),
        stopped: &stored.stopped,
        last_source_change: state.snapshot.last_source_change(),
    };

    let mut doubtful = Vec::new();
    for unit in units {
        match auditor.examine(unit, entries.units.remove(&unit.fingerprint)) {
            Some(entry) => _ = entries.units.insert(unit.fingerprint.clone(), entry),
            None => doubtful.push(unit),
        }
    }
    // Without its entry, the run's own audit could take a doubtful unit for someone else's, and trust it.
    if entries != stored && (ledger.is_held() || doubtful.is_empty()) {
        ledger.store(entries);
    }
    doubtful
}

struct Auditor<'a> {
    state: &'a WorkspaceState,
    /// What started within this is this run's work.
    own_time: Option<std::ops::RangeInclusive<i64>>,
    /// Whether no other checkout builds here.
    is_private: bool,
    /// The folders of the packages whose units' times say nothing.
    untimely: HashSet<&'a Path>,
    stopped: &'a [StoppedRun],
    last_source_change: i64,
}

impl Auditor<'_> {
    /// The unit's new entry, or `None` if it may be for other sources.
    fn examine(&self, unit: &Unit, known: Option<BuiltFrom>) -> Option<BuiltFrom> {
        let files = files_of(unit, self.state);
        let content = Some(content_of(unit, &files, self.state));
        let others = other_files(unit, known.as_ref(), self.state);
        let is_same_build = known.as_ref().is_some_and(|known| known.started == unit.started);
        let product = known.as_ref().filter(|_| is_same_build).map_or_else(|| product_of(unit), |known| known.product);
        let mut entry = BuiltFrom { started: unit.started, content, product, others };

        if unit.rebuilt.unwrap_or(self.own_time.as_ref().is_some_and(|time| time.contains(&unit.started))) {
            entry.content = content.filter(|_| !files.iter().any(|file| self.is_written_since(file, unit.started)));
            return Some(entry);
        }
        // Documentation has no file that would show its times to be cargo's own.
        let has_true_times = !unit.is_doc && !self.untimely.contains(&*unit.package_dir);
        let is_true = match known {
            Some(known) if is_same_build || !has_true_times => {
                (known.content, known.product) == (content, product) && !hides_change(&known, &entry)
            }
            _ if has_true_times && self.stopped.iter().any(|run| run.has_built(unit, &self.state.workspace)) => {
                self.are_older(&files, unit.started) && entry.others.values().all(|file| file.changed <= unit.started)
            }
            // Someone else built it, although nothing here has changed since we did.
            Some(known) if self.last_source_change < known.started => false,
            _ => has_true_times && self.is_private && self.are_older(&files, unit.started),
        };
        is_true.then_some(entry)
    }

    fn are_older(&self, files: &BTreeSet<PathBuf>, time: i64) -> bool {
        files.iter().all(|file| self.state.workspace.is_output(file) || self.is_older(file, time))
    }

    /// Whether the file has been where it is since before `time`. Moving a folder or a link leaves
    /// the files' change times alone, but changes its own and that of the folder around it.
    fn is_older(&self, file: &Path, time: i64) -> bool {
        let has_changed =
            |path: &Path| path.symlink_metadata().is_ok_and(|found| Stamp::new(path, &found).changed > time);
        let mut way = file.ancestors().take_while(|path| !self.state.workspace.root.starts_with(path));
        let was_moved = way.any(|path| has_changed(path) && path.parent().is_some_and(has_changed));
        !was_moved && Stamp::of(file).is_none_or(|stamp| stamp.changed <= time)
    }

    /// Whether the compiler may have read other content than the snapshot's.
    fn is_written_since(&self, file: &Path, time: i64) -> bool {
        let now = Stamp::of(file);
        let then = self.state.snapshot.stamp(file);
        !self.state.workspace.is_output(file)
            && then.map_or(now.is_some_and(|now| now.changed > time), |then| now != Some(then))
    }
}

/// Whether a file has other content under a time that cargo takes for old. One with a newer time is one that cargo ignores.
fn hides_change(known: &BuiltFrom, now: &BuiltFrom) -> bool {
    let differing =
        now.others.iter().filter(|(path, file)| known.others.get(*path).is_none_or(|then| then.hash != file.hash));
    differing.filter_map(|(path, _)| Stamp::of(path)).any(|stamp| stamp.modified <= now.started)
}

fn discard(file: &Path) -> Result<bool> {
    match std::fs::remove_file(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(false),
        removed => removed
            .map(|()| true)
            .with_context(|| format!("cargo's result is stale, and {} cannot be removed", file.display())),
    }
}
