//! Finds the projects at a folder, before cargo is asked.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::files::{MANIFEST, is_ignored_dir};
use super::paths;

/// The package around `dir` or, if there is none, the projects a little below it.
pub fn projects_at(dir: &Path) -> Vec<PathBuf> {
    match manifest_above(dir).as_deref().and_then(Path::parent) {
        Some(package) => vec![package.to_owned()],
        None => projects_below(dir),
    }
}

fn manifest_above(dir: &Path) -> Option<PathBuf> {
    dir.ancestors().map(|dir| dir.join(MANIFEST)).find(|manifest| manifest.is_file())
}

pub fn find_manifest(dir: &Path) -> Result<PathBuf> {
    if let Some(manifest) = manifest_above(dir) {
        return Ok(manifest);
    }
    let below: Vec<_> =
        projects_below(dir).iter().take(3).map(|found| paths::relative(&found.join(MANIFEST), dir)).collect();
    let way_out = match below.is_empty() {
        true => "ask about a folder inside a Rust project".to_owned(),
        false => format!("there is {} below it, so ask about that folder", below.join(" and ")),
    };
    bail!("no Cargo.toml in {} or above it; {way_out}", dir.display())
}

/// The outermost folders with a Cargo.toml, at most three levels below `dir`, the nearest first.
fn projects_below(dir: &Path) -> Vec<PathBuf> {
    const MAX_FOLDERS_A_LEVEL: usize = 2_000;
    let (mut found, mut level) = (Vec::new(), vec![dir.to_owned()]);
    for _ in 0..3 {
        let entries = level.iter().filter_map(|dir| dir.read_dir().ok()).flatten().flatten();
        let folders =
            entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path());
        let mut folders: Vec<_> = folders.filter(|dir| !is_ignored_dir(dir)).take(MAX_FOLDERS_A_LEVEL).collect();
        folders.sort();
        let (projects, others) = folders.into_iter().partition(|dir| dir.join(MANIFEST).is_file());
        found.extend::<Vec<_>>(projects);
        level = others;
    }
    found
}
