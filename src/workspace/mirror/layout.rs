//! Which of the user's folders the mirror stands for.

use std::path::{Path, PathBuf};

#[derive(Clone)]
pub struct Layout {
    /// Its files are copied. It holds the members, and the path dependencies in their repository.
    pub scope: PathBuf,
    /// What lies between here and the scope is linked, for an `include_str!` that reaches out.
    pub top: PathBuf,
    /// Stands for `top`.
    pub copy: PathBuf,
}

impl Layout {
    pub fn copy_of(&self, real: &Path) -> PathBuf {
        real.strip_prefix(&self.top).map_or(real.to_owned(), |within| self.copy.join(within))
    }

    /// What the mirror must say for a path that leads to `real`.
    pub fn counterpart(&self, real: &Path) -> PathBuf {
        if real.starts_with(&self.scope) { self.copy_of(real) } else { real.to_owned() }
    }
}
