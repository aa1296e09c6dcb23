//! Decides for each unit of a build whether it was compiled from the present sources. The rules are
//! in [`judge`].

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};
use std::io::ErrorKind;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::inputs::{UndeclaredFiles, hash_other_files, hash_products, hash_sources, source_files};
use super::ledger::{Ledger, LedgerData, MacroInputs, UnitRecord};
use super::sccache;
use super::units::{Unit, UnitKind};
use crate::checkers::cargo::Build;
use crate::workspace::{Stamp, paths};

/// The longest gap between two units that still counts as one build. Cargo starts its next job
/// within this time, and a second cargo takes longer to start.
const MAX_PAUSE_NANOS: i64 = 12_000_000;

/// Records the units of a finished build, and discards the doubtful ones. Returns whether any was
/// discarded, in which case cargo's answer does not count.
pub fn discard_doubtful_units(ledger: &Ledger, build: Build, units: &[Unit]) -> Result<bool> {
    let mut has_discarded = false;
    for (unit, doubt) in record_trusted(ledger, build, units) {
        let fingerprint = unit.fingerprint.display();
        tracing::info!("discarding {fingerprint}: it may be for other sources ({doubt:?})");
        if doubt == Doubt::MacroInputChanged {
            sccache::note_changed_macro_input(build.workspace);
        }
        for file in unit.markers.iter().chain([&unit.fingerprint]) {
            match std::fs::remove_file(file) {
                Ok(()) => has_discarded = true,
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => Err(error).with_context(|| {
                    let file = file.display();
                    format!("cargo's result is stale, and {file} cannot be removed")
                })?,
            }
        }
    }
    Ok(has_discarded)
}

/// Returns whether all units that a running build has finished can be trusted. If so it records
/// them, since the run may be stopped before its own audit. That run took the lock at `opened`.
pub fn trusts_finished_units(opened: i64, build: Build, units: &[Unit]) -> bool {
    record_trusted(&Ledger::unlocked(build.workspace, opened), build, units).is_empty()
}

/// Enters the trusted units in the ledger, and returns the others.
fn record_trusted<'a>(
    ledger: &Ledger,
    build: Build<'a>,
    units: &'a [Unit],
) -> Vec<(&'a Unit, Doubt)> {
    let stored = ledger.load();
    let auditor = Auditor::new(ledger, &stored, build, units);
    let mut updated = stored.clone();
    updated.roots.insert(build.workspace.root.clone());
    let mut doubtful = Vec::new();
    for unit in units {
        match auditor.examine(unit) {
            Ok(record) => _ = updated.units.insert(unit.fingerprint.clone(), record),
            Err(doubt) => doubtful.push((unit, doubt)),
        }
    }
    for unit in auditor.update_macro_inputs(&mut updated.units) {
        doubtful.push((unit, Doubt::MacroInputChanged));
    }
    for (unit, _) in &doubtful {
        updated.units.remove(&unit.fingerprint);
    }
    // Without the lock, nothing may be stored while a unit is doubtful. A follower discards no
    // fingerprints, so it would only remove the record that shows the unit to be stale. The run's
    // own audit could then take the unit for another cargo's work, and trust it.
    if updated != stored && (ledger.is_locked() || doubtful.is_empty()) {
        ledger.store(updated);
    }
    doubtful
}

/// Why a unit counts as built from the present sources.
#[derive(Debug, PartialEq)]
enum Trust {
    /// Our own cargo has just built it.
    ThisRun,
    /// The ledger has the same hashes for its sources and its products.
    Ledger,
    /// A run of ours built it and was stopped before its audit, and no file has changed since.
    StoppedRun,
    /// Another cargo built it from this checkout, in a build directory that belongs to this
    /// checkout alone, and no source has changed since.
    ThisCheckout,
}

/// Why a unit may have been built from other sources.
#[derive(Debug, PartialEq)]
enum Doubt {
    /// The ledger has other hashes for its sources or its products.
    DiffersFromLedger,
    /// The ledger does not know it, and its times prove nothing.
    UnreliableTimes,
    /// One of its files was written or moved after it started.
    ChangedSinceBuild,
    /// Another cargo built it, in a build directory that other checkouts may use.
    SharedBuildDir,
    /// Another cargo built it, and nothing proves from which checkout.
    UnknownCheckout,
    /// A file has changed that a proc macro in its package may have read. This overrules any trust.
    MacroInputChanged,
}

/// What [`judge`] can ask about a unit. [`Auditor::examine`] finds the answers.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fact {
    BuiltByThisRun,
    BuiltByStoppedRun,
    BuiltFromThisCheckout,
    HasRecord,
    /// The ledger's record has the unit's present start time, so it is of this very build.
    RecordHasSameStart,
    MatchesRecord,
    HasReliableTimes,
    SourcesAreOlder,
    OtherFilesAreOlder,
    BuildDirIsPrivate,
}

/// Applies the first rule that fits a unit. It asks for facts one by one, since some are costly.
fn judge(holds: impl Fn(Fact) -> bool) -> Result<Trust, Doubt> {
    if holds(Fact::BuiltByThisRun) {
        return Ok(Trust::ThisRun);
    }
    // Another start shows that the unit was rebuilt since its record, but only if times can be
    // relied on. A copy of the build directory has other times for the same build.
    let has_reliable_times = holds(Fact::HasReliableTimes);
    if holds(Fact::HasRecord) && (holds(Fact::RecordHasSameStart) || !has_reliable_times) {
        if !holds(Fact::MatchesRecord) {
            return Err(Doubt::DiffersFromLedger);
        }
        return Ok(Trust::Ledger);
    }
    // The remaining rules compare times.
    if !has_reliable_times {
        return Err(Doubt::UnreliableTimes);
    }
    if holds(Fact::BuiltByStoppedRun) {
        if !holds(Fact::SourcesAreOlder) || !holds(Fact::OtherFilesAreOlder) {
            return Err(Doubt::ChangedSinceBuild);
        }
        return Ok(Trust::StoppedRun);
    }
    if !holds(Fact::BuildDirIsPrivate) {
        Err(Doubt::SharedBuildDir)
    } else if !holds(Fact::SourcesAreOlder) {
        Err(Doubt::ChangedSinceBuild)
    } else if !holds(Fact::BuiltFromThisCheckout) {
        Err(Doubt::UnknownCheckout)
    } else {
        Ok(Trust::ThisCheckout)
    }
}

/// Finds the facts about the units of one build, in the ledger and on the disk.
struct Auditor<'a, 'b> {
    build: Build<'a>,
    units: &'a [Unit],
    stored: &'b LedgerData,
    /// The time for which this run has held the ledger's lock.
    run_time: RangeInclusive<i64>,
    /// Whether the build directory lies in this checkout, and we have checked no other into it.
    is_private: bool,
    /// The directories of the packages with a unit that has lost its times or starts in the future.
    unreliable_packages: HashSet<&'a Path>,
    /// The fingerprints of the units that another cargo is proved to have built from this checkout.
    from_this_checkout: OnceCell<HashSet<&'a Path>>,
}

impl<'a, 'b> Auditor<'a, 'b> {
    fn new(ledger: &Ledger, stored: &'b LedgerData, build: Build<'a>, units: &'a [Unit]) -> Self {
        let root = &build.workspace.root;
        let now = ledger.now();
        let unreliable = units.iter().filter(|unit| {
            unit.rebuilt != Some(true) && (unit.has_lost_times || unit.started > now)
        });
        let is_rival = |other: &PathBuf| other != root && other.exists();
        let is_inside =
            paths::real(&build.workspace.build_dir).is_ok_and(|dir| dir.starts_with(root));
        Auditor {
            build,
            units,
            stored,
            run_time: ledger.locked_at..=now,
            is_private: is_inside && !stored.roots.iter().any(is_rival),
            unreliable_packages: unreliable.map(|unit| &*unit.package_dir).collect(),
            from_this_checkout: OnceCell::new(),
        }
    }

    /// Judges a unit, and returns its new record if it is trusted.
    fn examine(&self, unit: &Unit) -> Result<UnitRecord, Doubt> {
        let state = self.build.state;
        let started = unit.started;
        let known = self.stored.units.get(&unit.fingerprint);
        let same_build = self.record_with_same_start(unit);
        let sources = source_files(unit, state);
        let mut record = UnitRecord {
            started,
            source_hash: Some(hash_sources(unit, &sources, state)),
            product_hash: same_build.map_or_else(|| hash_products(unit), |it| it.product_hash),
            other_files: hash_other_files(unit, known, state),
            macro_inputs: same_build.and_then(|it| it.macro_inputs.clone()),
        };
        let stopped_runs = &self.stored.stopped_runs;
        let trust = judge(|fact| match fact {
            Fact::BuiltByThisRun => self.is_from_this_run(unit),
            Fact::BuiltByStoppedRun => stopped_runs
                .iter()
                .any(|run| run.has_built(unit, &state.workspace)),
            Fact::BuiltFromThisCheckout => self.is_from_this_checkout(unit),
            Fact::HasRecord => known.is_some(),
            Fact::RecordHasSameStart => same_build.is_some(),
            Fact::MatchesRecord => known.is_some_and(|known| record.matches(known)),
            // Documentation has no file that would show its times to be cargo's own.
            Fact::HasReliableTimes => {
                unit.kind != UnitKind::Documentation
                    && !self.unreliable_packages.contains(&*unit.package_dir)
            }
            Fact::SourcesAreOlder => sources.iter().all(|file| self.is_older(file, started)),
            Fact::OtherFilesAreOlder => record.other_files.values().all(|it| it.changed <= started),
            Fact::BuildDirIsPrivate => self.is_private,
        })?;
        // If a source was written during the build, our hash may not be of what was compiled.
        // Without a hash the record matches nothing, so the next audit doubts the unit.
        if trust == Trust::ThisRun && sources.iter().any(|file| self.was_written(file, started)) {
            record.source_hash = None;
        }
        Ok(record)
    }

    fn record_with_same_start(&self, unit: &Unit) -> Option<&'b UnitRecord> {
        let record = self.stored.units.get(&unit.fingerprint);
        record.filter(|record| record.started == unit.started)
    }

    /// Whether our cargo built the unit. Where it does not say so, the unit's start tells, unless
    /// our cargo had to wait for another one that may have built the unit meanwhile.
    fn is_from_this_run(&self, unit: &Unit) -> bool {
        let started_in_run = !self.build.had_to_wait && self.run_time.contains(&unit.started);
        unit.rebuilt.unwrap_or(started_in_run)
    }

    /// Whether another cargo built the unit from this checkout. Only a library's metadata names the
    /// path that it was compiled at. But one cargo at a time builds in a directory, so the units
    /// that were built alongside such a library are from the same checkout.
    fn is_from_this_checkout(&self, unit: &Unit) -> bool {
        let proved = self.from_this_checkout.get_or_init(|| {
            // Our own units are left out. Our cargo may have started the moment that the other one
            // ended, and the two builds would then look like one.
            let foreign = self.units.iter().filter(|unit| {
                !self.is_from_this_run(unit) && self.record_with_same_start(unit).is_none()
            });
            let mut builds = group_into_builds(foreign.collect(), |unit| unit.duration.clone());
            builds.retain(|build| build.iter().any(|unit| unit.metadata_names_root()));
            let units = builds.into_iter().flatten();
            units.map(|unit| unit.fingerprint.as_path()).collect()
        });
        proved.contains(unit.fingerprint.as_path())
    }

    /// Notes in `records` which files a proc macro may read now. Returns the compilations of each
    /// package in which such a file has changed since a unit was built.
    fn update_macro_inputs(&self, records: &mut BTreeMap<PathBuf, UnitRecord>) -> Vec<&'a Unit> {
        if self.build.artifacts.proc_macros.is_empty() {
            return Vec::new();
        }
        let mut undeclared = UndeclaredFiles::new(self.build, self.units);
        let units = self.units.iter();
        let mut compilations: Vec<_> = units.filter(|it| it.kind == UnitKind::Code).collect();
        let mut outdated = HashSet::new();
        for &unit in &compilations {
            let Some(record) = records.get_mut(&unit.fingerprint) else {
                continue;
            };
            let (outside, old_listing) = match record.macro_inputs.take() {
                Some(known) => (known.outside, Some(known.listing)),
                None => (undeclared.outside_package(unit), None),
            };
            let now = undeclared.summary(unit, &outside);
            let listing = now.listing;
            let has_changed =
                now.last_change > unit.started || old_listing.is_some_and(|old| old != listing);
            if has_changed && !self.is_from_this_run(unit) && undeclared.uses_proc_macro(unit) {
                outdated.insert(&unit.package_dir);
            }
            record.macro_inputs = Some(MacroInputs { outside, listing });
        }
        // A package's units go together. Otherwise, a macro that writes such a file would have two
        // units outdate each other for ever.
        compilations.retain(|unit| outdated.contains(&unit.package_dir));
        compilations
    }

    /// Whether the file has been unchanged and at its path since `time`. Moving a directory or a
    /// link leaves the change times inside it alone, but sets its own and that of its parent.
    fn is_older(&self, file: &Path, time: i64) -> bool {
        let has_changed = |path: &Path| {
            path.symlink_metadata()
                .is_ok_and(|metadata| Stamp::new(path, &metadata).changed > time)
        };
        let was_moved = file
            .ancestors()
            .take_while(|path| !self.build.workspace.root.starts_with(path))
            .any(|path| has_changed(path) && path.parent().is_some_and(has_changed));
        !was_moved && Stamp::read(file).is_none_or(|stamp| stamp.changed <= time)
    }

    /// Whether a compiler that began at `started` may have read other content than we have hashed.
    fn was_written(&self, file: &Path, started: i64) -> bool {
        let now = Stamp::read(file);
        match self.build.state.snapshot.stamp(file) {
            Some(before) => now != Some(before),
            None => now.is_some_and(|now| now.changed > started),
        }
    }
}

/// Groups the jobs that overlap or follow each other without a pause. Each group is one cargo's.
fn group_into_builds<T>(mut jobs: Vec<T>, duration: fn(&T) -> RangeInclusive<i64>) -> Vec<Vec<T>> {
    jobs.sort_by_key(|job| *duration(job).start());
    let mut builds: Vec<Vec<T>> = Vec::new();
    let mut busy_until = i64::MIN;
    for job in jobs {
        let (start, end) = duration(&job).into_inner();
        match builds.last_mut() {
            Some(build) if start <= busy_until.saturating_add(MAX_PAUSE_NANOS) => build.push(job),
            _ => builds.push(vec![job]),
        }
        busy_until = busy_until.max(end);
    }
    builds
}

#[cfg(test)]
mod tests {
    use super::Fact::*;
    use super::*;

    /// What holds after a plain `cargo check` in this checkout.
    const PLAIN_CARGO: [Fact; 5] = [
        HasReliableTimes,
        BuildDirIsPrivate,
        SourcesAreOlder,
        OtherFilesAreOlder,
        BuiltFromThisCheckout,
    ];

    #[test]
    fn the_first_rule_that_fits_decides() {
        // Each row has the facts that hold besides those of `PLAIN_CARGO`, and those that do not.
        #[rustfmt::skip]
        let rows: &[(&str, &[Fact], &[Fact], _)] = &[
            ("just built", &[BuiltByThisRun], &PLAIN_CARGO, Ok(Trust::ThisRun)),
            ("just rebuilt", &[BuiltByThisRun, HasRecord, RecordHasSameStart], &[], Ok(Trust::ThisRun)),
            ("recorded", &[HasRecord, RecordHasSameStart, MatchesRecord], &[SourcesAreOlder, BuildDirIsPrivate], Ok(Trust::Ledger)),
            ("recorded, with other content", &[HasRecord, RecordHasSameStart, BuiltByStoppedRun], &[], Err(Doubt::DiffersFromLedger)),
            ("restored", &[HasRecord, MatchesRecord], &[HasReliableTimes], Ok(Trust::Ledger)),
            ("restored, with other content", &[HasRecord], &[HasReliableTimes], Err(Doubt::DiffersFromLedger)),
            ("restored without a record", &[BuiltByStoppedRun], &[HasReliableTimes], Err(Doubt::UnreliableTimes)),
            ("stopped run", &[BuiltByStoppedRun], &[BuildDirIsPrivate, BuiltFromThisCheckout], Ok(Trust::StoppedRun)),
            ("stopped run, source moved in", &[BuiltByStoppedRun], &[SourcesAreOlder], Err(Doubt::ChangedSinceBuild)),
            ("stopped run, other file moved in", &[BuiltByStoppedRun], &[OtherFilesAreOlder], Err(Doubt::ChangedSinceBuild)),
            ("plain cargo", &[], &[], Ok(Trust::ThisCheckout)),
            ("plain cargo after our run", &[HasRecord], &[], Ok(Trust::ThisCheckout)),
            ("plain cargo, source moved in", &[], &[SourcesAreOlder], Err(Doubt::ChangedSinceBuild)),
            ("shared directory", &[], &[BuildDirIsPrivate], Err(Doubt::SharedBuildDir)),
            ("rebuilt in a shared directory", &[HasRecord, MatchesRecord], &[BuildDirIsPrivate], Err(Doubt::SharedBuildDir)),
            ("another checkout", &[], &[BuiltFromThisCheckout], Err(Doubt::UnknownCheckout)),
        ];
        for (name, with, without, expected) in rows {
            let holds = |fact| {
                with.contains(&fact) || (PLAIN_CARGO.contains(&fact) && !without.contains(&fact))
            };
            assert_eq!(judge(holds), *expected, "{name}");
        }
    }

    #[test]
    fn a_pause_in_which_no_job_runs_separates_two_builds() {
        let first = [(0, 100), (10, 20), (104, 150)];
        let second = [(200, 300), (290, 295), (305, 310)];
        let builds = group_into_builds([second, first].concat(), |(start_ms, end_ms)| {
            start_ms * 1_000_000..=end_ms * 1_000_000
        });
        assert_eq!(builds, [first, second]);
    }
}
