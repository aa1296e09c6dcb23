//! Keeps what was costly to read, under the build directory. An entry that cannot be trusted is as good as absent.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::log::OrLog;
use crate::workspace::{Stamp, content_hash};

pub struct Cache {
    /// `None` keeps nothing.
    folder: Option<PathBuf>,
    /// Another build of ours may write entries of another shape.
    program: Option<Stamp>,
}

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Cache {
    pub fn new(build_dir: &Path) -> Cache {
        // Cargo marks the folder as a cache only if it creates it itself.
        let folder = build_dir.is_dir().then(|| build_dir.join("cargo-diag/api"));
        let program = std::env::current_exe().or_log("find this program").and_then(|program| Stamp::of(&program));
        Cache { folder, program }
    }

    /// `key` stands for all that the entry was made from.
    pub fn load<T: DeserializeOwned>(&self, name: &str, key: u64) -> Option<T> {
        let bytes = std::fs::read(self.folder.as_ref()?.join(name)).or_log(format_args!("read the cache of {name}"))?;
        let (seal, body) = bytes.split_first_chunk()?;
        (*seal == self.seal(key, body)).then(|| postcard::from_bytes(body).or_log("decode a cache"))?
    }

    pub fn store(&self, name: &str, key: u64, value: &impl Serialize) {
        let Some(folder) = &self.folder else { return };
        let write = || -> Result<()> {
            let body = postcard::to_allocvec(value)?;
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&self.seal(key, &body))?;
            file.write_all(&body)?;
            file.persist(folder.join(name))?;
            Ok(())
        };
        write().or_log(format_args!("write the cache of {name}"));
    }

    fn seal(&self, key: u64, body: &[u8]) -> [u8; 8] {
        hash_of((self.program, key, content_hash(body))).to_le_bytes()
    }
}
