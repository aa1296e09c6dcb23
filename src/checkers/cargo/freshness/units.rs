//! Finds cargo's fingerprints for the units of a build, and reads the lists of their inputs.
//!
//! A fingerprint is in `PROFILE/.fingerprint/PACKAGE-HASH/`, or in cargo's newer layout in
//! `PROFILE/build/PACKAGE/HASH/fingerprint/`. Neither is a stable interface, so a fresh unit that
//! cannot be found is reported as unchecked.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use crate::checkers::cargo::Build;
use crate::checkers::cargo::messages::Artifact;
use crate::log::OrLog;
use crate::workspace::paths::{is_unit_hash, split_unit_hash};
use crate::workspace::{Stamp, paths, read_text};

/// One compilation or build script run that succeeded.
pub struct Unit {
    pub kind: UnitKind,
    /// The file whose absence makes cargo run the unit again.
    pub fingerprint: PathBuf,
    /// The files whose absence makes cargo run its dependents again too, in that same build.
    pub markers: Vec<PathBuf>,
    pub package: String,
    pub package_dir: PathBuf,
    /// Its target's root file.
    pub root: PathBuf,
    /// Whether it is a build of tests.
    pub is_test: bool,
    /// When the unit last started, which is what cargo compares modification times with.
    pub started: i64,
    /// When its process ran.
    pub duration: RangeInclusive<i64>,
    /// Whether cargo compiled it in this run. Cargo does not say for a script's run, and its answer
    /// is of no use if several fingerprints fit the artifact.
    pub rebuilt: Option<bool>,
    /// The files that it read, or `None` if that may be any file of the package.
    pub inputs: Option<Vec<PathBuf>>,
    pub is_clippy: bool,
    /// The files that it wrote, including the one with its warnings.
    pub products: Vec<PathBuf>,
    /// Whether its files have lost the times that cargo gave them, as in a copied build directory.
    pub has_lost_times: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum UnitKind {
    /// The compilation of any target but a build script.
    Code,
    BuildScript,
    ScriptRun,
    Documentation,
}

impl Unit {
    /// Reads a unit from the files beside its fingerprint.
    fn read(fingerprint: PathBuf, artifact: &Artifact, build: Build) -> Option<Unit> {
        let dir = fingerprint.parent()?;
        let name = fingerprint.file_name()?.to_string_lossy();
        let kind = match name.split_once('-') {
            Some(("run", _)) => UnitKind::ScriptRun,
            Some(("doc", _)) => UnitKind::Documentation,
            _ if name.starts_with("build-script-") => UnitKind::BuildScript,
            _ => UnitKind::Code,
        };
        let package_dir = artifact.manifest.parent()?.to_owned();
        let end = Stamp::read(&fingerprint);
        let started = Stamp::read(&dir.join("invoked.timestamp"))
            .or(end)?
            .modified;
        let dep_file = dir.join(format!("dep-{name}"));
        let dep_info = std::fs::read(&dep_file).unwrap_or_default();
        let inputs = if kind == UnitKind::ScriptRun {
            watched_paths(&fingerprint, &package_dir)
        } else {
            parse_dep_info(&dep_info, &package_dir, &build.workspace.build_dir)
        };
        // Cargo dates the dep-info file back to the start of the compilation.
        let is_backdated = |stamp: Stamp| stamp.modified == started && stamp.changed > started;
        Some(Unit {
            kind,
            package: artifact.package.clone(),
            package_dir,
            root: artifact.target.src_path.clone(),
            is_test: artifact.is_test,
            started,
            duration: started..=end.map_or(started, |stamp| stamp.modified),
            rebuilt: None,
            inputs,
            is_clippy: memchr::memmem::find(&dep_info, b"CLIPPY_ARGS").is_some(),
            products: [&artifact.files[..], &[dir.join(format!("output-{name}"))]].concat(),
            has_lost_times: Stamp::read(&dep_file).is_some_and(|stamp| !is_backdated(stamp)),
            markers: vec![dep_file],
            fingerprint,
        })
    }

    pub fn listed_inputs(&self) -> impl Iterator<Item = &Path> {
        self.inputs.iter().flatten().map(PathBuf::as_path)
    }

    /// Whether it is a library that was compiled at this checkout's path. Its metadata then holds
    /// the absolute path of its root file.
    pub fn metadata_names_root(&self) -> bool {
        // Rustc writes a string as its length in LEB128, its bytes, and a byte invalid in UTF-8.
        let root = self.root.as_os_str().as_encoded_bytes();
        let mut encoded = Vec::new();
        let mut length = root.len();
        while length >= 0x80 {
            encoded.push(length as u8 | 0x80);
            length >>= 7;
        }
        encoded.push(length as u8);
        encoded.extend(root);
        encoded.push(0xc1);
        let metadata = self.products.iter().filter(|it| has_extension(it, "rmeta"));
        metadata
            .filter_map(|file| std::fs::read(file).ok())
            .any(|bytes| memchr::memmem::find(&bytes, &encoded).is_some())
    }
}

/// Finds the units of all artifacts and build script runs.
pub fn build_units(build: Build) -> Vec<Unit> {
    let mut units = Vec::new();
    let mut by_package: HashMap<&str, &Artifact> = HashMap::new();
    for artifact in &build.artifacts.passed {
        if artifact.target.kind == ["custom-build"] {
            by_package.insert(&artifact.package_id, artifact);
        }
        units.extend(artifact_units(artifact, build));
    }
    for script in &build.artifacts.scripts {
        if let Some(artifact) = by_package.get(script.package_id.as_str()) {
            units.extend(script_unit(&script.out_dir, artifact, build));
        }
    }
    units
}

/// Finds the unit of an artifact. There are several if its files do not tell which is its own.
pub fn artifact_units(artifact: &Artifact, build: Build) -> Vec<Unit> {
    let mut files = artifact.files.iter();
    let dirs = match files.find_map(|file| fingerprint_dir(file, &artifact.package)) {
        Some(dir) => vec![dir],
        None => all_fingerprint_dirs(&artifact.package, build),
    };
    let is_exact = dirs.len() == 1;
    let mut units = Vec::new();
    for dir in &dirs {
        if let Some(fingerprint) = usual_fingerprint(dir, artifact).or_else(|| fingerprint_in(dir))
            && (is_exact || may_belong_to(&fingerprint, artifact))
            && let Some(mut unit) = Unit::read(fingerprint, artifact, build)
        {
            if is_exact {
                unit.rebuilt = Some(!artifact.fresh);
            }
            units.push(unit);
        }
    }
    units
}

/// Finds the unit of a build script's run. `artifact` is the compiled script.
fn script_unit(out_dir: &Path, artifact: &Artifact, build: Build) -> Option<Unit> {
    let fingerprint = fingerprint_in(&fingerprint_dir(out_dir, &artifact.package)?)?;
    let mut unit = Unit::read(fingerprint, artifact, build)?;
    let sibling = |name| out_dir.with_file_name(name);
    unit.markers = vec![sibling("output"), sibling("run/stdout")];
    unit.products.clone_from(&unit.markers);
    let starts = ["invoked.timestamp", "run/invoked.timestamp"].map(sibling);
    if let Some(start) = starts.iter().find_map(|file| Stamp::read(file)) {
        unit.duration = start.modified..=*unit.duration.end();
    }
    Some(unit)
}

/// Names the packages with a fresh artifact whose fingerprint was not found.
pub fn unverifiable_packages(build: Build, units: &[Unit]) -> BTreeSet<String> {
    let compiled = units.iter().filter(|unit| unit.kind != UnitKind::ScriptRun);
    let found: HashSet<&PathBuf> = compiled.map(|unit| &unit.root).collect();
    let fresh = build.artifacts.passed.iter().filter(|it| it.fresh);
    let missing = fresh.filter(|artifact| !found.contains(&artifact.target.src_path));
    missing.map(|artifact| artifact.package.clone()).collect()
}

/// Finds the fingerprint's directory by the hash in an output's path: `deps/libx-HASH.rmeta`,
/// `build/x-HASH/…`, or in the newer layout `build/x/HASH/…`.
fn fingerprint_dir(output: &Path, package: &str) -> Option<PathBuf> {
    output.ancestors().take(3).find_map(|path| {
        let stem = path.file_stem()?.to_str()?;
        let hash = stem.rsplit('-').next().filter(|hash| is_unit_hash(hash))?;
        let classic = path.parent()?.parent()?.join(".fingerprint");
        let classic = classic.join(format!("{package}-{hash}"));
        let dirs = [classic, path.join("fingerprint")];
        dirs.into_iter().find(|dir| dir.is_dir())
    })
}

/// Lists all fingerprint directories of a package. That is needed for the outputs without a hash in
/// their name: documentation, and binaries that were built.
fn all_fingerprint_dirs(package: &str, build: Build) -> Vec<PathBuf> {
    let is_own = |dir: &PathBuf| {
        let stem = dir.file_stem().and_then(OsStr::to_str);
        stem.and_then(split_unit_hash)
            .is_some_and(|(name, _)| name == package)
    };
    let mut dirs = Vec::new();
    for profile in profile_dirs(build) {
        dirs.extend(entries(&profile.join(".fingerprint")).filter(is_own));
        dirs.extend(entries(&profile.join("build").join(package)).map(|it| it.join("fingerprint")));
    }
    dirs
}

/// Lists the directories of the build's profile, for each target triple and for the host.
fn profile_dirs(build: Build) -> Vec<PathBuf> {
    let build_dir = &build.workspace.build_dir;
    let bases = entries(build_dir).chain([build_dir.clone()]);
    let dirs = bases.map(|base| base.join(build.invocation.profile_dir()));
    dirs.filter(|dir| dir.is_dir()).collect()
}

/// Tries the name that cargo usually gives a fingerprint, which saves listing its directory.
fn usual_fingerprint(dir: &Path, artifact: &Artifact) -> Option<PathBuf> {
    let mode = if artifact.is_test { "test-" } else { "" };
    let kind = artifact.target.kind.first()?;
    let fingerprint = dir.join(format!("{mode}{kind}-{}", artifact.target.name));
    if !fingerprint.with_added_extension("json").exists() {
        return None;
    }
    Some(fingerprint)
}

pub fn fingerprint_in(dir: &Path) -> Option<PathBuf> {
    let json = entries(dir).find(|file| has_extension(file, "json"))?;
    Some(json.with_extension(""))
}

/// Whether a fingerprint is for the same target as an artifact, and for the same kind of build.
fn may_belong_to(fingerprint: &Path, artifact: &Artifact) -> bool {
    let name = fingerprint.file_name().unwrap_or_default();
    let name = name.to_string_lossy();
    let is_doc = artifact.files.iter().any(|it| it.ends_with("index.html"));
    name.ends_with(&format!("-{}", artifact.target.name))
        && name.starts_with("doc-") == is_doc
        && name.starts_with("test-") == artifact.is_test
        && (is_doc || !rmeta_of_check(fingerprint, artifact).is_some_and(|file| file.exists()))
}

/// Returns the file that exists if a binary's fingerprint is from `cargo check`, not from a build.
fn rmeta_of_check(fingerprint: &Path, artifact: &Artifact) -> Option<PathBuf> {
    let dir = fingerprint.parent()?;
    let (unit_dir, out_dir) = match dir.parent() {
        Some(unit_dir) if dir.ends_with("fingerprint") => (unit_dir, unit_dir.join("out")),
        _ => (dir, paths::normalize(&dir.join("../../deps"))),
    };
    let hash = unit_dir.file_name()?.to_str()?.rsplit('-').next()?;
    Some(out_dir.join(format!("lib{}-{hash}.rmeta", artifact.target.crate_name())))
}

/// Returns the inputs of each crate for which rustc wrote a Makefile, its `.d` list of
/// dependencies, at or after `since`. It does so for a crate that fails too, unless it stops at a
/// syntax error.
pub fn inputs_by_crate(since: i64, build: Build) -> HashMap<String, Vec<PathBuf>> {
    let failed: BTreeSet<_> = build
        .artifacts
        .failed
        .iter()
        .map(|it| &it.package)
        .collect();
    let mut dirs = Vec::new();
    for profile in profile_dirs(build) {
        dirs.extend(["deps", "examples"].map(|name| profile.join(name)));
        // In the newer layout, each unit has a directory of its own.
        for package in &failed {
            dirs.extend(entries(&profile.join("build").join(package)).map(|unit| unit.join("out")));
        }
    }
    let mut by_crate: HashMap<String, Vec<PathBuf>> = HashMap::new();
    for file in dirs.iter().flat_map(|dir| entries(dir)) {
        if let Some(name) = crate_of_makefile(&file)
            && Stamp::read(&file).is_some_and(|stamp| stamp.modified >= since)
            && let Some(makefile) = read_text(&file)
        {
            let sources = parse_makefile(&makefile).map(|source| build.workspace.absolute(&source));
            by_crate.entry(name.to_owned()).or_default().extend(sources);
        }
    }
    by_crate
}

/// Reads the crate's name from `NAME-HASH.d`, or from `out/NAME.d`.
fn crate_of_makefile(file: &Path) -> Option<&str> {
    let stem = file.file_name()?.to_str()?.strip_suffix(".d")?;
    match split_unit_hash(stem) {
        Some((name, _)) => Some(name),
        None if file.parent()?.ends_with("out") => Some(stem),
        None => None,
    }
}

/// Lists the sources in a Makefile of rustc's. Each has an empty rule on a line of its own.
pub fn parse_makefile(makefile: &str) -> impl Iterator<Item = String> {
    let rules = makefile.lines().filter(|line| !line.starts_with('#'));
    rules.filter_map(|rule| Some(rule.strip_suffix(':')?.replace("\\ ", " ")))
}

/// Reads the paths of `cargo::rerun-if-changed` from the fingerprint of a build script's run.
/// Returns `None` for a script that declares nothing, and so depends on its whole package.
fn watched_paths(fingerprint: &Path, package_dir: &Path) -> Option<Vec<PathBuf>> {
    let text = read_text(&fingerprint.with_extension("json"))?;
    let json: serde_json::Value = serde_json::from_str(&text).or_log("read a fingerprint")?;
    let mut watched = Vec::new();
    for rule in json["local"].as_array()? {
        if rule.get("Precalculated").is_some() {
            return None;
        }
        let names = rule["RerunIfChanged"]["paths"].as_array();
        for name in names.into_iter().flatten().filter_map(|name| name.as_str()) {
            watched.push(paths::normalize(&package_dir.join(name)));
        }
    }
    Some(watched)
}

/// Parses cargo's binary list of a unit's sources: a marker and a version, a count, then for each
/// file what it is relative to, its name, and an optional checksum. Older versions of cargo have no
/// marker and no checksums. See <https://github.com/rust-lang/cargo/pull/14745>.
fn parse_dep_info(bytes: &[u8], package_dir: &Path, build_dir: &Path) -> Option<Vec<PathBuf>> {
    fn number(rest: &mut &[u8]) -> Option<usize> {
        Some(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?) as usize)
    }
    fn string<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
        let length = number(rest)?;
        rest.split_off(..length)
    }
    let versioned = bytes.strip_prefix(&[1, 0, 0, 0, 0xff]);
    let rest = &mut versioned.map_or(Some(bytes), |rest| rest.strip_prefix(&[1]))?;
    let mut files = Vec::new();
    for _ in 0..number(rest)? {
        let base = match rest.split_off_first()? {
            0 => package_dir,
            _ => build_dir,
        };
        let name = String::from_utf8_lossy(string(rest)?);
        files.push(paths::normalize(&base.join(&*name)));
        if versioned.is_some() {
            let has_checksum = *rest.split_off_first()? != 0;
            if has_checksum {
                let _file_length = rest.split_off(..8)?;
                let _checksum = string(rest)?;
            }
        }
    }
    Some(files)
}

pub fn has_extension(file: &Path, extension: &str) -> bool {
    file.extension() == Some(extension.as_ref())
}

/// Lists a directory. One that cannot be read is empty.
pub fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dep_info_is_read_in_both_formats_and_only_whole() {
        let old: &[&[u8]] = &[b"\x02\0\0\0", b"\0\x04\0\0\0a.rs", b"\x01\x04\0\0\0b.rs"];
        let new: &[&[u8]] = &[
            b"\x01\0\0\0\xff\x01",
            b"\x02\0\0\0",
            b"\0\x04\0\0\0a.rs",
            b"\x01\x09\0\0\0\0\0\0\0\x03\0\0\0sum",
            b"\x01\x04\0\0\0b.rs",
            b"\0",
        ];
        let parse = |bytes: &[u8]| parse_dep_info(bytes, Path::new("demo"), Path::new("target"));
        for (name, bytes) in [("old", old.concat()), ("new", new.concat())] {
            let expected = ["demo/a.rs", "target/b.rs"].map(PathBuf::from);
            assert_eq!(parse(&bytes).unwrap(), expected, "{name}");
            assert_eq!(parse(&bytes[..bytes.len() - 1]), None, "{name}");
        }
    }
}
