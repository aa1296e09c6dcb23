//! Decides how a path is spelled.
//!
//! Paths are compared as text, so each one that comes from outside goes through [`real`] first.

use std::io;
use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf, Prefix};

use anyhow::Context;

use super::files::cargo_home;

/// Returns the one spelling of a path that exists: absolute, without links or short names, and in
/// the letter case of the disk.
pub fn real(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().map(without_verbatim_prefix)
}

/// Resolves only a file's directory, so the file itself may be a link or be missing.
pub fn in_real_dir(file: &Path) -> Option<PathBuf> {
    let dir = real(file.parent()?).ok()?;
    Some(in_stored_case(dir.join(file.file_name()?)))
}

/// Gives a path the letter case that the disk has stored, where the disk ignores case. A path
/// through a link is left as it is.
pub fn in_stored_case(path: PathBuf) -> PathBuf {
    // Linux gives a name back as it was asked for.
    if cfg!(target_os = "linux") {
        return path;
    }
    let lowercase = |path: &Path| path.to_string_lossy().to_lowercase();
    match real(&path) {
        Ok(real) if lowercase(&real) == lowercase(&path) && !path.is_symlink() => real,
        _ => path,
    }
}

/// Returns the working directory, as [`real`] spells it.
pub fn working_dir() -> anyhow::Result<PathBuf> {
    let dir = std::env::current_dir().and_then(|dir| real(&dir));
    dir.context("cannot read the current folder")
}

/// Drops the `\\?\` that `canonicalize` adds on Windows, and that cargo, git and editors do not
/// write: <https://github.com/rust-lang/rust/issues/42869>. The standard library adds it again to a
/// path that needs it.
fn without_verbatim_prefix(path: PathBuf) -> PathBuf {
    let mut components = path.components();
    let Some(Component::Prefix(prefix)) = components.next() else {
        return path;
    };
    let start = match prefix.kind() {
        Prefix::VerbatimDisk(drive) => format!("{}:", char::from(drive)),
        Prefix::VerbatimUNC(host, share) => format!(r"\\{}\{}", host.display(), share.display()),
        _ => return path,
    };
    Path::new(&start).components().chain(components).collect()
}

/// On Windows, turns `/c:/Users`, which is the path of a URI, into `c:/Users`.
pub fn without_slash_before_drive(path: &str) -> &str {
    match path.as_bytes() {
        [b'/', drive, b':', ..] if cfg!(windows) && drive.is_ascii_alphabetic() => &path[1..],
        _ => path,
    }
}

/// Resolves `.` and `..` without asking the disk, and drops the `\\?\` that rustfmt and build
/// scripts write.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match (component, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => {
                normal.pop();
            }
            _ => normal.push(component),
        }
    }
    without_verbatim_prefix(normal)
}

/// Spells `path` relative to `base`, with `/`. Both must be absolute and normalized.
pub fn relative(path: &Path, base: &Path) -> String {
    let pairs = path.components().zip(base.components());
    let shared = pairs.take_while(|(a, b)| a == b).count();
    if shared == 0 {
        return slashed(path);
    }
    let ups = base.components().skip(shared).map(|_| Component::ParentDir);
    let relative: PathBuf = ups.chain(path.components().skip(shared)).collect();
    if relative.as_os_str().is_empty() {
        return ".".to_owned();
    }
    slashed(&relative)
}

/// Spells a path with `/` on every system.
pub fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

/// Whether a file belongs to the standard library or to a crate that cargo downloaded. A workspace
/// at `root` may lie in a directory that only looks like theirs.
pub fn is_foreign(path: &Path, root: &Path) -> bool {
    if path.starts_with(root) && !path.starts_with(cargo_home()) {
        return false;
    }
    let path = slashed(path);
    path.starts_with("/rustc/") || path.starts_with("/rust/deps/") || has_foreign_layout(&path)
}

/// Whether a text has the form of the hashes by which cargo names and fingerprints a unit.
pub fn is_unit_hash(text: &str) -> bool {
    text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Splits `NAME-HASH` into its two parts.
pub fn split_unit_hash(stem: &str) -> Option<(&str, &str)> {
    stem.rsplit_once('-').filter(|(_, hash)| is_unit_hash(hash))
}

/// Finds the `OUT_DIR` that holds a file, in any build directory, and the name of its package.
pub fn out_dir_of(path: &Path) -> Option<(&Path, &str)> {
    path.ancestors().find_map(|dir| {
        let mut names = dir.iter().rev().map(|name| name.to_str());
        let package = match [(); 4].map(|()| names.next().flatten()) {
            [Some("out"), Some(hash), Some(package), Some("build")] if is_unit_hash(hash) => {
                package
            }
            [Some("out"), Some(unit), Some("build"), _] => split_unit_hash(unit)?.0,
            _ => return None,
        };
        Some((dir, package))
    })
}

/// Whether a path goes through the directories of a download or a toolchain, on any machine.
fn has_foreign_layout(path: &str) -> bool {
    let ends_with_version = |dir: &str| {
        let mut parts = dir.split('-').skip(1);
        parts.any(|part| part.starts_with(|c: char| c.is_ascii_digit()) && part.contains('.'))
    };
    let is_hash = |text: &str| text.len() >= 7 && text.chars().all(|c| c.is_ascii_hexdigit());
    let names: Vec<&str> = path.split('/').collect();
    names.windows(4).any(|window| match *window {
        ["registry", "src", _, package] => ends_with_version(package),
        ["git", "checkouts", _, revision] => is_hash(revision),
        ["lib", "rustlib", _, below] => matches!(below, "rust" | "lib" | "bin"),
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_is_not_foreign_by_its_name_alone() {
        for (path, expected) in [
            ("/c/registry/src/index-1a/a-b-1.0.0-rc.1/src/lib.rs", true),
            ("/c/git/checkouts/a-628626ec6f329a92/7806f90/lib.rs", true),
            ("/t/lib/rustlib/src/rust/library/core/src/lib.rs", true),
            ("/p/registry/src/lib.rs", false),
            ("/p/registry/src/store/on-disk/mod.rs", false),
            ("/p/git/checkouts/dep/src/lib.rs", false),
            ("/p/lib/rustlib/src/lib.rs", false),
        ] {
            let found = is_foreign(Path::new(path), Path::new("/p/app"));
            assert_eq!(found, expected, "{path}");
        }
    }

    #[cfg(windows)]
    #[test]
    fn a_drive_and_a_share_lose_the_verbatim_prefix() {
        for (verbatim, plain) in [
            (r"\\?\C:\a\b", r"C:\a\b"),
            (r"\\?\UNC\host\share\a", r"\\host\share\a"),
        ] {
            assert_eq!(
                without_verbatim_prefix(verbatim.into()).to_str(),
                Some(plain)
            );
        }
    }
}
