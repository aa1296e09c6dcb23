//! Where each real path lies in the mirror.

use std::path::{Path, PathBuf};

/// The mirror stands for the whole file system, so that a relative path leads to the same file in both.
#[derive(Clone)]
pub struct Layout {
    /// The root of the file system, or on Windows the workspace's drive.
    pub top: PathBuf,
    /// Stands for `top`.
    pub copy: PathBuf,
}

impl Layout {
    /// A path that is in the mirror already, or on another drive, stays as it is.
    pub fn copy_of(&self, real: &Path) -> PathBuf {
        match real.strip_prefix(&self.top) {
            Ok(within) if !real.starts_with(&self.copy) => self.copy.join(within),
            _ => real.to_owned(),
        }
    }
}
