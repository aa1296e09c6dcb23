//! Brings the mirror's files in line with what it is to hold. Nothing is ever written through a link.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::layout::Layout;
use super::manifests;
use crate::workspace::files::{LOCK_FILE, MANIFEST, is_ignored_dir, is_source};
use crate::workspace::metadata::Workspace;
use crate::workspace::paths;

const MAX_FILES: usize = 100_000;
const MAX_BYTES: u64 = 1 << 30;
/// A larger file that is no source, and that the overlay leaves alone, is linked.
const MAX_COPIED_BYTES: u64 = 1 << 20;
/// Of the entries beside the way from the top to the scope.
const MAX_NEIGHBOURS: usize = 500;

/// What stands in place of the working tree's files, by their real paths.
pub type Overlay = BTreeMap<PathBuf, Content>;

#[derive(PartialEq)]
pub enum Content {
    File {
        bytes: Vec<u8>,
        is_executable: bool,
    },
    /// With its target as it is written.
    Link(PathBuf),
    /// For a folder, all in it is absent.
    Absent,
}

enum Entry {
    Copy,
    Written { bytes: Vec<u8>, is_executable: bool },
    Link(PathBuf),
}

/// By real path.
type Entries = BTreeMap<PathBuf, Entry>;

/// Returns the names of the packages that were copied.
pub fn fill(
    layout: &Layout,
    workspace: &Workspace,
    overlay: Overlay,
    ignored: &BTreeSet<PathBuf>,
) -> Result<Vec<String>> {
    let mut entries = working_tree(layout, workspace, &overlay, ignored)?;
    entries.retain(|path, _| !path.ancestors().any(|changed| overlay.contains_key(changed)));
    for (path, content) in overlay.into_iter().filter(|(path, _)| path.starts_with(&layout.scope)) {
        match content {
            Content::File { bytes, is_executable } => entries.insert(path, Entry::Written { bytes, is_executable }),
            Content::Link(target) => entries.insert(path.clone(), link(&path, &target, layout)),
            Content::Absent => None,
        };
    }
    // Clippy would search on upwards, and find the working tree's configuration.
    let has_clippy_file = |dir: &Path| ["clippy.toml", ".clippy.toml"].iter().any(|name| dir.join(name).exists());
    let barrier = layout.copy.with_file_name("clippy.toml");
    if !barrier.exists() && !layout.top.ancestors().skip(1).any(has_clippy_file) {
        fs::write(barrier, "")?;
    }
    let packages = adapt_manifests(&mut entries, layout, workspace);

    remove_unwanted(&layout.top, layout, &entries)?;
    for (path, entry) in &entries {
        if !path.ancestors().skip(1).any(|folder| entries.contains_key(folder)) {
            write(path, entry, layout).with_context(|| format!("cannot copy {}", path.display()))?;
        }
    }
    Ok(packages)
}

fn working_tree(
    layout: &Layout,
    workspace: &Workspace,
    overlay: &Overlay,
    ignored: &BTreeSet<PathBuf>,
) -> Result<Entries> {
    let (mut entries, mut bytes) = (Entries::new(), 0);
    let is_left_out = |path: &Path| workspace.is_output(path) || path.ends_with(".git");
    for folder in layout.scope.ancestors().skip(1).take_while(|folder| folder.starts_with(&layout.top)) {
        let neighbours = children(folder).filter(|path| !layout.scope.starts_with(path) && !is_left_out(path));
        entries.extend(neighbours.take(MAX_NEIGHBOURS).map(|path| (path.clone(), Entry::Link(path))));
    }
    let holds_changes =
        |folder: &Path| overlay.range(folder.to_owned()..).next().is_some_and(|(path, _)| path.starts_with(folder));
    let holds_members =
        |folder: &Path| workspace.packages.iter().any(|member| member.manifest_path.starts_with(folder));
    let mut pending = vec![layout.scope.clone()];
    while let Some(folder) = pending.pop() {
        for path in children(&folder).filter(|path| !is_left_out(path)) {
            let Ok(metadata) = path.symlink_metadata() else { continue };
            let entry = if metadata.is_symlink() {
                link(&path, &path.read_link()?, layout)
            } else if metadata.is_dir() {
                let is_others =
                    ignored.contains(&path) || is_ignored_dir(&path) || path.join(".cargo-checksum.json").exists();
                if !is_others || holds_changes(&path) || holds_members(&path) {
                    pending.push(path);
                    continue;
                }
                Entry::Link(path.clone())
            } else if metadata.is_file() && (metadata.len() <= MAX_COPIED_BYTES || is_source(&path)) {
                bytes += metadata.len();
                Entry::Copy
            } else {
                Entry::Link(path.clone())
            };
            entries.insert(path, entry);
            ensure!(
                entries.len() <= MAX_FILES && bytes <= MAX_BYTES,
                "{} has over {MAX_FILES} files or {} MB to copy",
                layout.scope.display(),
                MAX_BYTES >> 20
            );
        }
    }
    Ok(entries)
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn link(path: &Path, target: &Path, layout: &Layout) -> Entry {
    let target = paths::normalize(&path.parent().unwrap_or(path).join(target));
    // Cargo would write the lock file that it leads to.
    if path.ends_with(LOCK_FILE) { Entry::Copy } else { Entry::Link(layout.counterpart(&target)) }
}

fn bytes_of(path: &Path, entry: &Entry) -> Option<Vec<u8>> {
    match entry {
        Entry::Copy => fs::read(path).ok(),
        Entry::Written { bytes, .. } => Some(bytes.clone()),
        Entry::Link(_) => None,
    }
}

fn adapt_manifests(entries: &mut Entries, layout: &Layout, workspace: &Workspace) -> Vec<String> {
    let mut packages = BTreeSet::new();
    for (path, entry) in entries.iter_mut().filter(|(path, _)| path.ends_with(MANIFEST)) {
        let text = bytes_of(path, entry).and_then(|bytes| String::from_utf8(bytes).ok());
        if let Some(adapted) = text.and_then(|text| manifests::adapt(&text, path.parent()?, layout)) {
            packages.extend(adapted.package);
            *entry = Entry::Written { bytes: adapted.text.into_bytes(), is_executable: false };
        }
    }
    // A fixture may bear the name of a dependency, which would then be built again.
    let lock_file = workspace.root.join(LOCK_FILE);
    let locked = entries.get(&lock_file).and_then(|entry| bytes_of(&lock_file, entry)).unwrap_or_default();
    let locked = String::from_utf8_lossy(&locked);
    packages.retain(|name| {
        let line = format!("name = \"{name}\"");
        let versions: Vec<&str> = locked.split("[[package]]").filter(|package| package.contains(&line)).collect();
        versions.is_empty()
            || versions.iter().any(|package| !package.contains("source = "))
            || is_taken_by_path(name, workspace)
    });
    packages.extend(workspace.packages.iter().map(|member| member.name.to_string()));
    packages.into_iter().collect()
}

/// Whether a manifest takes this package by its path, although the lock file may not know that yet.
fn is_taken_by_path(name: &str, workspace: &Workspace) -> bool {
    let mut dependencies = workspace.packages.iter().flat_map(|member| &member.dependencies);
    dependencies.any(|dependency| dependency.name == name && dependency.path.is_some())
        || fs::read_to_string(workspace.root.join(MANIFEST))
            .is_ok_and(|text| text.split("[patch").skip(1).any(|rest| rest.contains(name)))
}

fn remove_unwanted(real_folder: &Path, layout: &Layout, entries: &Entries) -> Result<()> {
    for copy in children(&layout.copy_of(real_folder)) {
        let real = real_folder.join(copy.file_name().unwrap_or_default());
        let kind = copy.symlink_metadata()?.file_type();
        let next = entries.range(real.clone()..).next().filter(|(path, _)| path.starts_with(&real));
        match next {
            Some((path, _)) if kind.is_dir() && *path != real => remove_unwanted(&real, layout, entries)?,
            Some((path, _)) if !kind.is_dir() && *path == real => {}
            _ if kind.is_dir() => fs::remove_dir_all(&copy)?,
            _ => fs::remove_file(&copy)?,
        }
    }
    Ok(())
}

/// A file that is as it should be keeps its time, so that cargo does not compile it again.
fn write(real: &Path, entry: &Entry, layout: &Layout) -> std::io::Result<()> {
    let copy = layout.copy_of(real);
    let bytes = bytes_of(real, entry);
    let is_current = match entry {
        Entry::Link(target) => copy.read_link().is_ok_and(|known| known == *target),
        _ => !copy.is_symlink() && fs::read(&copy).ok() == bytes,
    };
    if is_current {
        return Ok(());
    }
    match fs::remove_file(&copy) {
        Err(error) if error.kind() == ErrorKind::NotFound => fs::create_dir_all(copy.parent().unwrap_or(&copy))?,
        removed => removed?,
    }
    match (entry, bytes) {
        (Entry::Link(target), _) => symlink(target, &copy),
        (_, None) => Ok(()),
        (Entry::Written { is_executable, .. }, Some(bytes)) => create(&copy, &bytes, *is_executable),
        (Entry::Copy, Some(bytes)) => create(&copy, &bytes, is_executable(real)),
    }
}

#[cfg(unix)]
use std::os::unix::fs::symlink;

/// Making a link takes a privilege on Windows. Without it a file is copied, and a folder is left out.
#[cfg(windows)]
fn symlink(target: &Path, link: &Path) -> std::io::Result<()> {
    use crate::log::OrLog;
    use std::os::windows::fs::{symlink_dir, symlink_file};
    match target.is_dir() {
        true => symlink_dir(target, link).or_log("link a folder"),
        false => symlink_file(target, link).or_else(|_| fs::copy(target, link).map(drop)).or_log("link a file"),
    };
    Ok(())
}

#[cfg(unix)]
fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|metadata| std::os::unix::fs::MetadataExt::mode(&metadata) & 0o100 != 0)
}

#[cfg(not(unix))]
fn is_executable(_: &Path) -> bool {
    false
}

fn create(
    file: &Path,
    bytes: &[u8],
    #[cfg_attr(not(unix), expect(unused_variables))] is_executable: bool,
) -> std::io::Result<()> {
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if is_executable { 0o700 } else { 0o600 });
    std::io::Write::write_all(&mut options.write(true).create_new(true).open(file)?, bytes)
}
