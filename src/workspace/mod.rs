//! Where the project is: its members, settings, file contents and git changes.

pub mod git;
pub mod paths;
mod settings;
mod snapshot;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use cargo_metadata::{Metadata, TargetKind};
pub use cargo_metadata::{Package, Target};
pub use settings::Settings;
pub use snapshot::{Inputs, Snapshot, Stamp, content_hash, is_ignored_dir, is_rust, is_source, nanos};

use crate::options::CargoArgs;
use crate::process;

const MANIFEST: &str = "Cargo.toml";
/// Larger files are not read for snippets, syntax or fixes.
pub const MAX_SOURCE_BYTES: u64 = 8 << 20;

#[derive(Debug)]
pub struct Workspace {
    pub root: PathBuf,
    pub packages: Vec<Package>,
    pub target_dir: PathBuf,
    /// Where cargo keeps fingerprints. The target directory unless `build.build-dir` is set.
    pub build_dir: PathBuf,
    /// The top of the git work tree, if there is one.
    pub repository: Option<PathBuf>,
    /// What cargo said, if it could not read the manifests. There are no packages then.
    pub rejection: Option<String>,
    metadata: serde_json::Value,
}

impl Workspace {
    /// A manifest that cargo rejects still gives a workspace: running cargo on it gives the record.
    pub async fn load(dir: &Path, args: &CargoArgs) -> Result<Workspace> {
        let manifest = match &args.manifest_path {
            Some(path) => {
                ensure!(dir.join(path).is_file(), "--manifest-path `{}` is not a file", path.display());
                paths::normalize(&dir.join(path))
            }
            None => find_manifest(dir)?,
        };
        let mut command = process::command("cargo", dir);
        command
            .args(["metadata", "--no-deps", "--format-version=1", "--color=never", "--manifest-path"])
            .arg(&manifest);
        if let Some(target_dir) = &args.target_dir {
            command.env("CARGO_TARGET_DIR", target_dir);
        }
        let output = command.output().await.map_err(cannot_start_cargo)?;
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr).trim().to_owned();
            // Cargo's own failures exit with 101. A rustup proxy without its toolchain does not.
            ensure!(output.status.code().is_none_or(|code| code == 101), "cargo does not run here: {stderr}");
            return Ok(Workspace::rejected(&manifest, stderr).await);
        }
        let metadata: Metadata = serde_json::from_slice(&output.stdout).context("cannot read `cargo metadata`")?;
        let root = metadata.workspace_root.into_std_path_buf();
        let target_dir = paths::normalize(metadata.target_directory.as_std_path());
        Ok(Workspace {
            repository: git::top_of(&root),
            root,
            packages: metadata.packages,
            build_dir: metadata.build_directory.map_or(target_dir.clone(), |dir| paths::normalize(dir.as_std_path())),
            target_dir,
            rejection: None,
            metadata: metadata.workspace_metadata,
        })
    }

    async fn rejected(manifest: &Path, rejection: String) -> Workspace {
        let dir = manifest.parent().unwrap_or(manifest);
        let locate = process::output("cargo", &["locate-project", "--workspace", "--message-format=plain"], dir).await;
        let located = locate.ok().filter(|output| output.status.success()).and_then(|output| {
            Some(Path::new(String::from_utf8_lossy(&output.stdout).trim_end()).parent()?.to_owned())
        });
        let declares_workspace = |dir: &&Path| {
            read_text(&dir.join(MANIFEST)).is_some_and(|text| text.lines().any(|line| line.starts_with("[workspace")))
        };
        let root = located.unwrap_or_else(|| dir.ancestors().find(declares_workspace).unwrap_or(dir).to_owned());
        Workspace { rejection: Some(rejection), ..Workspace::bare(root) }
    }

    /// A folder of which nothing is known.
    pub fn bare(root: PathBuf) -> Workspace {
        Workspace {
            packages: Vec::new(),
            target_dir: root.join("target"),
            build_dir: root.join("target"),
            repository: git::top_of(&root),
            rejection: None,
            metadata: serde_json::Value::Null,
            root,
        }
    }

    /// The workspace's settings, or else those of the package around `dir` or at the root.
    pub fn settings(&self, dir: &Path) -> Result<Settings> {
        let of_package = |dir: &Path| self.package_of(dir)?.metadata.get("diag");
        match self.metadata.get("diag").or_else(|| of_package(dir)).or_else(|| of_package(&self.root)) {
            Some(table) => Settings::parse(table).context("in the `metadata.diag` table of Cargo.toml"),
            None => Ok(Settings::default()),
        }
    }

    /// The innermost member whose folder holds `path`.
    pub fn package_of(&self, path: &Path) -> Option<&Package> {
        let around = self.packages.iter().filter(|package| path.starts_with(dir_of(package)));
        around.max_by_key(|package| package.manifest_path.as_str().len())
    }

    /// The file that a span names.
    pub fn absolute(&self, file: &str) -> PathBuf {
        paths::normalize(&self.root.join(file))
    }

    pub fn relative(&self, path: &Path) -> String {
        paths::relative(path, &self.root)
    }

    pub fn is_output(&self, path: &Path) -> bool {
        [&self.target_dir, &self.build_dir].iter().any(|dir| path.starts_with(dir) && !self.root.starts_with(dir))
    }

    /// Whether a file is the members' own: not generated, and not another package's.
    pub fn owns(&self, path: &Path) -> bool {
        let home = path.ancestors().find(|dir| *dir == self.root || dir.join(MANIFEST).is_file());
        let is_ours = |dir: &Path| dir == self.root || self.packages.iter().any(|package| dir_of(package) == dir);
        home.is_some_and(is_ours) && !self.is_output(path)
    }
}

pub fn dir_of(package: &Package) -> &Path {
    let manifest = package.manifest_path.as_std_path();
    manifest.parent().unwrap_or(manifest)
}

/// `lib`, `bin`, `test`, `example`, `bench` or `build`.
pub fn kind_of(target: &Target) -> &'static str {
    match target.kind.first() {
        Some(TargetKind::Bin) => "bin",
        Some(TargetKind::Test) => "test",
        Some(TargetKind::Example) => "example",
        Some(TargetKind::Bench) => "bench",
        Some(TargetKind::CustomBuild) => "build",
        _ => "lib",
    }
}

/// The text of a regular file that is valid UTF-8 and not too large.
pub fn read_text(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok()?;
    (metadata.is_file() && metadata.len() <= MAX_SOURCE_BYTES).then(|| std::fs::read_to_string(path).ok())?
}

pub fn cargo_home() -> PathBuf {
    home(std::env::var_os("CARGO_HOME"), ".cargo")
}

fn home(chosen: Option<OsString>, default: &str) -> PathBuf {
    chosen.map_or_else(|| std::env::home_dir().unwrap_or_default().join(default), PathBuf::from)
}

pub fn cannot_start_cargo(error: std::io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::NotFound => {
            anyhow!("cargo is not on the PATH; install Rust (https://rustup.rs) or add cargo's folder to the PATH")
        }
        _ => anyhow!("cannot start cargo: {error}"),
    }
}

pub fn manifest_above(dir: &Path) -> Option<PathBuf> {
    dir.ancestors().map(|dir| dir.join(MANIFEST)).find(|manifest| manifest.is_file())
}

fn find_manifest(dir: &Path) -> Result<PathBuf> {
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
pub fn projects_below(dir: &Path) -> Vec<PathBuf> {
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
