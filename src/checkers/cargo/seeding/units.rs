//! Lists the units that cargo has finished in a build directory, with their files.
//!
//! The classic layout spreads a unit over `.fingerprint/PACKAGE-HASH/`, `build/PACKAGE-HASH/` and
//! `deps/`. The newer one has it all in `build/PACKAGE/HASH/`. Neither is a stable interface, so
//! what does not look as expected is no unit.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::checkers::cargo::freshness::{UnitKind, entries, fingerprint_in, has_extension};
use crate::workspace::paths::{is_unit_hash, split_unit_hash};
use crate::workspace::{Stamp, read_text};

/// Whether cargo has never started a unit in a profile's directory.
pub fn is_empty(profile: &Path) -> bool {
    let is_empty = |name: &&str| entries(&profile.join(name)).next().is_none();
    [".fingerprint", "build"].iter().all(is_empty)
}

/// Where a unit lies, finished or not.
pub struct UnitDir {
    pub package: String,
    /// The directory with its fingerprint.
    pub fingerprints: PathBuf,
    /// Its other files and directories.
    pub parts: Vec<PathBuf>,
}

impl UnitDir {
    pub fn list(build_dir: &Path, profile: &Path) -> Vec<UnitDir> {
        let profile = build_dir.join(profile);
        let mut by_hash: HashMap<String, Vec<PathBuf>> = HashMap::new();
        let mut units = Vec::new();
        for path in entries(&profile.join("deps")).chain(entries(&profile.join("build"))) {
            let name = name_of(&path);
            let stem = name.split('.').next().unwrap_or_default();
            if let Some((_, hash)) = split_unit_hash(stem) {
                by_hash.entry(hash.to_owned()).or_default().push(path);
                continue;
            }
            for dir in entries(&path).filter(|dir| is_unit_hash(name_of(dir))) {
                let fingerprints = dir.join("fingerprint");
                units.push(UnitDir {
                    package: name.to_owned(),
                    parts: entries(&dir).filter(|part| *part != fingerprints).collect(),
                    fingerprints,
                });
            }
        }
        for fingerprints in entries(&profile.join(".fingerprint")) {
            let name = name_of(&fingerprints);
            if let Some((package, hash)) = split_unit_hash(name)
                && let Some(parts) = by_hash.remove(hash)
            {
                units.push(UnitDir {
                    package: package.to_owned(),
                    parts,
                    fingerprints,
                });
            }
        }
        units
    }
}

/// A library, a build script or a script's run that has succeeded.
pub struct BuiltUnit {
    pub dir: UnitDir,
    pub kind: UnitKind,
    /// The value of its fingerprint.
    pub hash: u64,
    /// The values that its dependencies' fingerprints had.
    pub needs: Vec<u64>,
    /// Whether its package's build script ran before it.
    pub has_script: bool,
    /// The files and directories in its parts, each directory before its content.
    pub contents: Vec<PathBuf>,
    /// Cargo empties the fingerprint before it builds a unit again, and fills it afterwards.
    fingerprint: PathBuf,
    pub finished: Stamp,
}

#[derive(Deserialize)]
struct Details {
    /// Each is a package, a name, whether it is public, and a fingerprint's value.
    deps: Vec<(IgnoredAny, String, IgnoredAny, u64)>,
}

impl BuiltUnit {
    pub fn read(dir: UnitDir) -> Option<BuiltUnit> {
        let fingerprint = fingerprint_in(&dir.fingerprints)?;
        let kind = match name_of(&fingerprint) {
            name if name.starts_with("lib-") => UnitKind::Code,
            name if name.starts_with("build-script-") => UnitKind::BuildScript,
            name if name.starts_with("run-build-script-") => UnitKind::ScriptRun,
            _ => return None,
        };
        let finished = Stamp::read(&fingerprint)?;
        let hash = read_text(&fingerprint).filter(|text| is_unit_hash(text))?;
        let details = read_text(&fingerprint.with_added_extension("json"))?;
        let Details { deps } = serde_json::from_str(&details).ok()?;
        let mut contents = Vec::new();
        let mut pending = dir.parts.clone();
        while let Some(path) = pending.pop() {
            let metadata = path.symlink_metadata().ok()?;
            if metadata.is_dir() {
                let listing = path.read_dir().ok()?;
                for entry in listing {
                    pending.push(entry.ok()?.path());
                }
            } else if !metadata.is_file() {
                // A symbolic link may lead back into the donor.
                return None;
            }
            contents.push(path);
        }
        Some(BuiltUnit {
            dir,
            kind,
            // Cargo writes the bytes in little-endian order.
            hash: u64::from_str_radix(&hash, 16).ok()?.swap_bytes(),
            has_script: deps.iter().any(|it| it.1.starts_with("build_script_")),
            needs: deps.into_iter().map(|(.., hash)| hash).collect(),
            contents,
            fingerprint,
            finished,
        })
    }

    /// Whether cargo has left the unit alone since it was read.
    pub fn is_unchanged(&self) -> bool {
        Stamp::read(&self.fingerprint) == Some(self.finished)
    }

    /// Finds the list of a compilation's inputs that rustc wrote.
    pub fn makefile(&self) -> Option<&PathBuf> {
        if self.kind == UnitKind::ScriptRun {
            return None;
        }
        self.contents.iter().find(|it| has_extension(it, "d"))
    }

    /// Finds the outermost file or directory with this name.
    pub fn find(&self, name: &str) -> Option<&PathBuf> {
        let named = self.contents.iter().filter(|path| path.ends_with(name));
        named.min_by_key(|path| path.components().count())
    }
}

pub fn name_of(path: &Path) -> &str {
    let name = path.file_name().and_then(|name| name.to_str());
    name.unwrap_or_default()
}
