//! Path arithmetic that never touches the disk.

use std::path::{Component, Path, PathBuf};

use super::files::cargo_home;

/// Resolves `.` and `..` by the letter.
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
    normal
}

/// The way from `base` to `path`, with `/`. Both are absolute and normal.
pub fn relative(path: &Path, base: &Path) -> String {
    let shared = path.components().zip(base.components()).take_while(|(a, b)| a == b).count();
    if shared == 0 {
        return slashed(path);
    }
    let ups = base.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = ups.chain(path.components().skip(shared)).collect();
    if way.as_os_str().is_empty() { ".".to_owned() } else { slashed(&way) }
}

pub fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Whether a file belongs to the standard library or to a crate that cargo downloaded.
pub fn is_foreign(path: &Path, root: &Path) -> bool {
    const MARKS: &[&str] = &["/registry/src/", "/git/checkouts/", "/lib/rustlib/"];
    if path.starts_with(root) && !path.starts_with(cargo_home()) {
        return false;
    }
    let path = slashed(path);
    path.starts_with("/rustc/") || path.starts_with("/rust/deps/") || MARKS.iter().any(|mark| path.contains(mark))
}
