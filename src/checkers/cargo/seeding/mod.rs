//! Starts a new worktree warm, with the built units of downloaded packages from another worktree
//! of the same repository. That one is the *donor*, and is only read.
//!
//! This file decides when to seed and from where. [`units`] lists what the donor has finished,
//! [`portable`] decides which of those would be the same here, and [`transfer`] brings them over.
//! They keep their times, so cargo still decides what is fresh. The audit has nothing to say about
//! them, since it is for local packages, and those are never taken.

mod portable;
mod transfer;
mod units;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use self::portable::{Downloads, Portability};
use self::transfer::Transfer;
use self::units::{BuiltUnit, UnitDir};
use super::Invocation;
use crate::file_lock::FileLock;
use crate::log::OrLog;
use crate::tasks::blocking;
use crate::workspace::{Config, MANIFEST, Workspace, Worktrees, paths, read_text};

/// Cargo's own locks in a profile's directory. Newer versions build under the second.
const CARGO_LOCKS: [&str; 2] = [".cargo-lock", ".cargo-build-lock"];

/// The same workspace in another worktree.
struct Donor {
    worktree: PathBuf,
    root: PathBuf,
    build_dir: PathBuf,
}

/// Fills the build directory if nothing was ever built there with this profile. The caller holds
/// the ledger's lock. Whatever goes wrong, cargo builds what is missing.
pub async fn seed(invocation: Invocation<'_>, workspace: &Workspace) {
    let is_new = units::is_empty(&workspace.build_dir.join(invocation.profile_dir()));
    let is_wanted = || {
        let settings = workspace.settings(invocation.dir);
        settings.is_ok_and(|settings| settings.reuse_worktrees != Some(false))
    };
    if !is_new || !is_wanted() {
        return;
    }
    let started = Instant::now();
    let donors = find_donors(invocation, workspace).await;
    if !donors.is_empty() {
        let count = blocking(|| take_from_best(&donors, invocation, workspace)).unwrap_or(0);
        let time = started.elapsed();
        tracing::info!("took {count} units from another worktree in {time:.1?}");
    }
}

async fn find_donors(invocation: Invocation<'_>, workspace: &Workspace) -> Vec<Donor> {
    let worktrees = Worktrees::around(&workspace.root);
    let Some(own) = worktrees.containing(&workspace.root) else {
        return Vec::new();
    };
    let mut donors = Vec::new();
    for worktree in worktrees.roots().filter(|root| *root != own) {
        let counterpart = |path: &Path| {
            let relative = path.strip_prefix(own).ok()?;
            Some(paths::normalize(&worktree.join(relative)))
        };
        let Some(root) = counterpart(&workspace.root) else {
            continue;
        };
        let mut build_dirs = Vec::from_iter(counterpart(&workspace.build_dir));
        if build_dirs.is_empty() {
            // Only cargo can fill in a template such as `{workspace-path-hash}`.
            let mut args = invocation.args.clone();
            args.manifest_path = Some(root.join(MANIFEST));
            let other = Workspace::load(invocation.dir, &args).await;
            build_dirs.extend(other.or_log("read a worktree").map(|it| it.build_dir));
        }
        build_dirs.push(root.join("target"));
        build_dirs.dedup();
        donors.extend(build_dirs.into_iter().map(|build_dir| Donor {
            worktree: worktree.to_owned(),
            root: root.clone(),
            build_dir,
        }));
    }
    donors
}

/// Takes units from one donor, since a library fits only the very builds of its dependencies that
/// it was compiled with. Returns how many.
fn take_from_best(
    donors: &[Donor],
    invocation: Invocation,
    workspace: &Workspace,
) -> Option<usize> {
    let config = Config::load(invocation.dir, invocation.args);
    // Through such a variable, a downloaded package can read the worktree's files unseen.
    if config.has_relative_variable() {
        return None;
    }
    let lock_file_of = |donor: &Donor| read_text(&donor.root.join(workspace.lock_file_name()));
    let own_lock_file = read_text(workspace.lock_file());
    // A lock file that git ignores is not there yet.
    let lock_file = own_lock_file.clone();
    let downloads = Downloads::new(&lock_file.or_else(|| donors.iter().find_map(lock_file_of))?)?;

    let (profiles, _locks) = lock_empty_profiles(invocation, &config, &workspace.build_dir)?;
    let mut offers = Vec::new();
    for donor in donors {
        let list = |profile: &PathBuf| UnitDir::list(&donor.build_dir, profile);
        let mut dirs: Vec<UnitDir> = profiles.iter().flat_map(list).collect();
        dirs.retain(|dir| downloads.has(&dir.package));
        offers.push((donor, dirs));
    }
    offers.sort_by_cached_key(|(donor, dirs)| {
        let packages: HashSet<&String> = dirs.iter().map(|dir| &dir.package).collect();
        let has_same_versions = lock_file_of(donor) == own_lock_file;
        Reverse((packages.len(), has_same_versions, dirs.len()))
    });
    offers.into_iter().find_map(|(donor, dirs)| {
        let transfer = Transfer::new(&donor.build_dir, workspace, !config.has_compiler_wrapper());
        let count = take(dirs, &Portability::new(donor, &downloads), &transfer);
        Some(count).filter(|count| *count > 0)
    })
}

/// Lists the build's profile directories that are empty, relative to the build directory, and takes
/// cargo's locks on them. Returns `None` if a cargo is at work there.
fn lock_empty_profiles(
    invocation: Invocation,
    config: &Config,
    build_dir: &Path,
) -> Option<(Vec<PathBuf>, Vec<FileLock>)> {
    let mut triples = invocation.args.target_triples.clone();
    if triples.is_empty() {
        triples = config.target_triples();
    }
    let mut profiles = vec![PathBuf::from(invocation.profile_dir())];
    for triple in &triples {
        let name = Path::new(triple.trim_end_matches(".json")).file_name()?;
        profiles.push(Path::new(name).join(invocation.profile_dir()));
    }
    // Cargo has yet to refuse a profile's name such as `../x`.
    let is_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
    if !invocation.profile_dir().chars().all(is_name) {
        return None;
    }
    profiles.sort();
    profiles.dedup();
    let mut locks = Vec::new();
    for profile in &profiles {
        for name in CARGO_LOCKS {
            locks.push(FileLock::try_acquire(&build_dir.join(profile).join(name))?);
        }
    }
    profiles.retain(|profile| units::is_empty(&build_dir.join(profile)));
    Some((profiles, locks))
}

/// Takes each portable unit whose dependencies have all been taken. That leaves out whatever was
/// built on a local package, as through `[patch]`.
fn take(dirs: Vec<UnitDir>, portability: &Portability, transfer: &Transfer) -> usize {
    // All are read before any is copied, and each must be unchanged after its copy. So those that
    // arrive were there together at one moment, even if the donor is building.
    let mut waiting: Vec<BuiltUnit> = dirs.into_iter().filter_map(BuiltUnit::read).collect();
    let mut taken = HashSet::new();
    let mut count = 0;
    loop {
        let is_ready = |unit: &mut BuiltUnit| unit.needs.iter().all(|it| taken.contains(it));
        let ready: Vec<BuiltUnit> = waiting.extract_if(.., is_ready).collect();
        if ready.is_empty() {
            return count;
        }
        for unit in ready {
            let result = portability.check(&unit).and_then(|()| transfer.take(&unit));
            let doing = format_args!("take {}", unit.dir.fingerprints.display());
            if result.or_log(doing).is_some() {
                taken.insert(unit.hash);
                count += 1;
            }
        }
    }
}
