//! From a compiler's name for a file to the one that reports use.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::diagnostic::Text;
use crate::workspace::paths;

#[derive(Clone)]
pub struct FileName {
    pub name: Text,
    pub is_foreign: bool,
}

pub struct FileNames {
    root: PathBuf,
    /// Saved output may come from another machine, with its own folders and separators.
    is_saved: bool,
    known: HashMap<String, FileName>,
}

impl FileNames {
    pub fn new(root: &Path, is_saved: bool) -> FileNames {
        FileNames { root: root.to_owned(), is_saved, known: HashMap::new() }
    }

    pub fn get(&mut self, name: &str) -> FileName {
        if !self.known.contains_key(name) {
            self.known.insert(name.to_owned(), self.resolve(name));
        }
        self.known[name].clone()
    }

    fn resolve(&self, name: &str) -> FileName {
        let spelled = if self.is_saved { name.replace('\\', "/") } else { name.to_owned() };
        let path = paths::normalize(&self.root.join(&spelled));
        let is_windows_absolute = self.is_saved && spelled.get(1..3) == Some(":/");
        let is_foreign = name.starts_with('<')
            || paths::is_foreign(if is_windows_absolute { Path::new(&spelled) } else { &path }, &self.root);
        let is_elsewhere = self.is_saved && Path::new(&spelled).is_absolute() && !path.starts_with(&self.root);
        let file: Text = match is_foreign || is_elsewhere {
            true => paths::slashed(&paths::normalize(Path::new(&spelled))).into(),
            false => paths::relative(&path, &self.root).into(),
        };
        FileName { name: file, is_foreign }
    }
}
