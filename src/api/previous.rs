//! Finds the direct dependencies that differ from git's HEAD, and the packages that they were then.
//!
//! The workspace at HEAD is never built. Cargo resolves a small package of ours instead, which
//! depends on the old versions and has HEAD's lock file.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use cargo_metadata::semver::{Version, VersionReq};

use super::graph::{self, Dependency, Package};
use crate::log::OrLog;
use crate::options::Job;
use crate::process;
use crate::tasks::blocking;
use crate::workspace::manifest::{Declaration, Manifest, quoted, quoted_path};
use crate::workspace::{
    CacheKind, LOCK_FILE, LockedPackage, MANIFEST, Workspace, git, hash_of, locked_packages,
    unix_nanos,
};

/// How cargo names crates.io in a lock file, whatever replaces it.
const DEFAULT_SOURCE: &str = "registry+https://github.com/rust-lang/crates.io-index";
const PROBE: &str = "cargo-diag-previous";
/// How long a failed download is not tried again. Each try may wait for a time-out.
const RETRY_NANOS: i64 = 600 * 1_000_000_000;

/// A member's dependency whose version, source or features differ from HEAD.
#[derive(Clone, Debug)]
pub struct DependencyChange {
    /// Cargo's id of the member.
    pub member: String,
    pub now: Dependency,
    pub old_declaration: Declaration,
    pub declaration: Declaration,
    /// The version that HEAD locks, or else the one that it requires.
    pub old_version: String,
    /// `None` if HEAD does not lock it.
    old_source: Option<String>,
    pub has_other_source: bool,
}

impl DependencyChange {
    /// The commit that a git dependency was locked to.
    pub fn old_commit(&self) -> Option<&str> {
        commit_of(self.old_source.as_deref()?)
    }

    /// Whether the present version is one that may break code, by semantic versioning.
    pub fn may_break(&self, now: &Package) -> bool {
        let allowed = VersionReq::parse(&self.old_version);
        !matches_version(allowed.ok().as_ref(), &now.version)
            || self.old_declaration.package != now.name
            || self.old_commit() != now.source.as_deref().and_then(commit_of)
    }

    /// Writes the table that asks cargo for the old package, under `key`.
    fn table(&self, key: &str) -> Option<String> {
        let old = &self.old_declaration;
        let features: Vec<String> = old.features.iter().map(|it| quoted(it)).collect();
        let mut table = format!(
            "[dependencies.{key}]\npackage = {}\nfeatures = [{}]\ndefault-features = {}\n",
            quoted(&old.package),
            features.join(", "),
            old.has_default_features
        );
        let mut field = |name: &str, value: &str| writeln!(table, "{name} = {}", quoted(value));
        let Some(source) = &self.old_source else {
            field("version", &self.old_version).ok()?;
            return Some(table);
        };
        if let Some(address) = source.strip_prefix("git+") {
            for (name, value) in graph::git_fields(address) {
                field(&name, &value).ok()?;
            }
        } else {
            field("version", &format!("={}", self.old_version)).ok()?;
            if source != DEFAULT_SOURCE {
                field("registry-index", source.trim_start_matches("registry+")).ok()?;
            }
        }
        Some(table)
    }
}

/// The commit in cargo's name for a git source.
pub fn commit_of(source: &str) -> Option<&str> {
    Some(source.strip_prefix("git+")?.split_once('#')?.1)
}

/// The lock file and some manifests, as they are at HEAD.
pub struct HeadManifests {
    lock_text: Option<String>,
    root: Option<Manifest>,
    /// Each with its member's directory.
    members: Vec<(PathBuf, Manifest)>,
}

impl HeadManifests {
    /// Reads those of the workspace and of the members in these directories.
    pub async fn read(workspace: &Workspace, member_dirs: &[&Path]) -> Result<HeadManifests> {
        let repo = workspace.git_root.as_ref().context("this is not in git")?;
        let mut files = vec![workspace.lock_file().into(), workspace.root.join(MANIFEST)];
        files.extend(member_dirs.iter().map(|dir| dir.join(MANIFEST)));
        let mut texts = git::texts_at(repo, "HEAD", &files).await?.into_iter();
        let lock_text = texts.next().flatten();
        let mut manifests = texts.map(|text| Manifest::parse(text?));
        let root = manifests.next().flatten();
        let members = member_dirs.iter().zip(manifests);
        let members = members.filter_map(|(dir, manifest)| Some((dir.to_path_buf(), manifest?)));
        Ok(HeadManifests {
            lock_text,
            root,
            members: members.collect(),
        })
    }

    /// Whether [`HeadManifests::changes`] may find any. This needs no cargo, and says no for most
    /// edits of a manifest, such as a new dependency.
    pub fn may_differ(&self, workspace: &Workspace) -> bool {
        let old_locked = self.lock_text.as_deref().and_then(locked_packages);
        let locked = workspace.locked_packages().unwrap_or_default();
        let is_still_locked = |old: &LockedPackage| {
            let mut namesakes = locked.iter().filter(|it| it.name == old.name);
            old.source.is_none()
                || namesakes.any(|it| it.version == old.version && it.source == old.source)
        };
        let root = Manifest::read(&workspace.root.join(MANIFEST));
        let has_other_entry = |(dir, old): &(PathBuf, Manifest)| {
            let (Some(member), Some(new)) = (
                workspace.member_in(dir),
                Manifest::read(&dir.join(MANIFEST)),
            ) else {
                return false;
            };
            let features = member.features.keys().cloned().collect();
            old.dependencies().iter().any(|it| {
                old.declaration(it.name(), self.root.as_ref(), &features)
                    != new.declaration(it.name(), root.as_ref(), &features)
            })
        };
        !old_locked.iter().flatten().all(is_still_locked)
            || self.members.iter().any(has_other_entry)
    }

    /// Compares them with the present `packages`. Dependencies that are new are left out.
    pub fn changes(&self, workspace: &Workspace, packages: &[Package]) -> Vec<DependencyChange> {
        let locked = self.lock_text.as_deref().and_then(locked_packages);
        let locked = locked.unwrap_or_default();
        let root = Manifest::read(&workspace.root.join(MANIFEST));
        let mut changes = Vec::new();
        for (dir, old_manifest) in &self.members {
            let member = packages.iter().find(|it| it.is_member && it.dir == *dir);
            let (Some(member), Some(manifest)) = (member, Manifest::read(&dir.join(MANIFEST)))
            else {
                continue;
            };
            let features = &member.enabled_features;
            for dependency in &member.dependencies {
                let key = &dependency.key;
                if let Some(old) = old_manifest.declaration(key, self.root.as_ref(), features)
                    && let Some(new) = manifest.declaration(key, root.as_ref(), features)
                {
                    let now = &packages[dependency.package];
                    changes.extend(compare(member, dependency, now, [old, new], &locked));
                }
            }
        }
        changes
    }

    /// Resolves the old packages of `changes`, and downloads them unless the job is offline.
    pub async fn packages(
        &self,
        changes: &[DependencyChange],
        triple: &str,
        workspace: &Workspace,
        job: &Job,
    ) -> Option<PreviousPackages> {
        // Cargo refuses one package under two names, so members that had the same share an entry.
        let mut merged: Vec<DependencyChange> = Vec::new();
        let mut entries = Vec::new();
        for change in changes {
            let identity = |it: &DependencyChange| {
                hash_of((&it.old_declaration.package, &it.old_version, &it.old_source))
            };
            let index = merged
                .iter()
                .position(|it| identity(it) == identity(change));
            let index = index.unwrap_or(merged.len());
            entries.push(format!("previous_{index}"));
            let Some(earlier) = merged.get_mut(index) else {
                merged.push(change.clone());
                continue;
            };
            let old = &change.old_declaration;
            let shared = &mut earlier.old_declaration;
            shared.features.extend(old.features.iter().cloned());
            shared.has_default_features |= old.has_default_features;
        }
        let mut manifest = format!(
            "[workspace]\n[package]\nname = \"{PROBE}\"\nversion = \"0.0.0\"\nedition = \"2021\"\n\
             [lib]\npath = \"lib.rs\"\n"
        );
        for (index, change) in merged.iter().enumerate() {
            manifest += &change.table(&format!("previous_{index}"))?;
        }
        let packages = self
            .resolve_cached(&manifest, triple, workspace, job)
            .await?;
        let probe = packages.iter().find(|package| package.name == PROBE)?;
        let root_of = |entry: &String| {
            let dependency = probe.dependencies.iter().find(|it| it.name == *entry);
            dependency.map(|it| it.package)
        };
        Some(PreviousPackages {
            roots: entries.iter().map(root_of).collect(),
            packages,
        })
    }

    async fn resolve_cached(
        &self,
        manifest: &str,
        triple: &str,
        workspace: &Workspace,
        job: &Job,
    ) -> Option<Vec<Package>> {
        let is_offline = job.args.offline || job.args.frozen;
        let key = hash_of((manifest, &self.lock_text, triple, is_offline));
        let name = format!("previous-{:x}", hash_of(&workspace.root));
        let entry = workspace.store().named_entry(CacheKind::Api, &name, key);
        let now = unix_nanos(SystemTime::now());
        // Cargo deletes the sources that nobody has used for a while.
        let is_on_disk = |it: &Package| it.source.is_none() || it.dir.is_dir();
        match blocking(|| entry.load::<Result<Vec<Package>, i64>>()) {
            Some(Ok(packages)) if packages.iter().all(is_on_disk) => return Some(packages),
            Some(Err(failed_at)) if now - failed_at < RETRY_NANOS => return None,
            _ => {}
        }
        let mut packages = self.resolve(manifest, triple, job, true).await;
        if packages.is_err() && !is_offline {
            packages = self.resolve(manifest, triple, job, false).await;
        }
        let packages = packages.or_log("get the dependencies of HEAD");
        blocking(|| entry.store(&packages.as_ref().ok_or(now)));
        packages
    }

    async fn resolve(
        &self,
        manifest: &str,
        triple: &str,
        job: &Job,
        is_offline: bool,
    ) -> Result<Vec<Package>> {
        let dir = tempfile::tempdir()?;
        fs::write(dir.path().join(MANIFEST), manifest)?;
        if let Some(lock_text) = &self.lock_text {
            fs::write(dir.path().join(LOCK_FILE), lock_text)?;
        }
        // Started in the project, cargo has its registries.
        let mut cargo = process::cargo(&job.dir);
        cargo.env("CARGO_NET_RETRY", "0");
        cargo.args(["metadata", "--format-version=1", "--color=never"]);
        cargo.args(["--filter-platform", triple]);
        cargo.args(job.args.passthrough.global_args());
        // A configured lock file is the project's, and must not be written.
        let lock_file = quoted_path(&dir.path().join(LOCK_FILE));
        cargo.arg(format!("--config=resolver.lockfile-path={lock_file}"));
        cargo.arg("--manifest-path").arg(dir.path().join(MANIFEST));
        if is_offline {
            cargo.arg("--offline");
        }
        graph::parse_packages(&graph::stdout_of(cargo).await?, "")
    }
}

/// What the changed dependencies were at HEAD, with all that they depend on.
pub struct PreviousPackages {
    pub packages: Vec<Package>,
    /// For each change, the index of its package in a catalog of them.
    pub roots: Vec<Option<usize>>,
}

/// Tells how one dependency differs from HEAD, if it does. One that was a path is left out, since
/// its version says nothing of its code.
fn compare(
    member: &Package,
    dependency: &Dependency,
    now: &Package,
    [old, new]: [Declaration; 2],
    locked: &[LockedPackage],
) -> Option<DependencyChange> {
    let requirement = old.version.as_deref().map(VersionReq::parse);
    let requirement = requirement.and_then(Result::ok);
    let mut users = locked.iter();
    let user = users.find(|it| it.name == member.name && it.source.is_none());
    let was_locked = locked.iter().find(|it| {
        it.name == old.package
            && user.is_some_and(|user| user.depends_on(it))
            && (requirement.is_none() || matches_version(requirement.as_ref(), &it.version))
    });
    let (old_version, old_source, has_other_source) = match was_locked {
        Some(package) => {
            let is_same = package.version == now.version && package.source == now.source;
            let source = package.source.clone()?;
            (package.version.clone(), Some(source), !is_same)
        }
        None if old.is_from_default_registry => {
            let is_same = matches_version(requirement.as_ref(), &now.version);
            let version = if is_same {
                &now.version
            } else {
                old.version.as_ref()?
            };
            (version.clone(), None, !is_same)
        }
        None => return None,
    };
    let has_other_source = has_other_source || old.package != now.name;
    let features = |it: &Declaration| -> (bool, BTreeSet<String>) {
        (it.has_default_features, it.features.clone())
    };
    if !has_other_source && features(&old) == features(&new) {
        return None;
    }
    Some(DependencyChange {
        member: member.id.clone(),
        now: dependency.clone(),
        old_declaration: old,
        declaration: new,
        old_version,
        old_source,
        has_other_source,
    })
}

fn matches_version(requirement: Option<&VersionReq>, version: &str) -> bool {
    let version = Version::parse(version).ok();
    requirement
        .zip(version)
        .is_some_and(|(it, version)| it.matches(&version))
}
