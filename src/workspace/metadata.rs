//! The workspace as `cargo metadata` and the lock file describe it.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use cargo_metadata::{Dependency, DependencyKind, Metadata, Package, Target};
use tokio::process::Command;
use toml_edit::Document;

use super::config::Config;
use super::files::{LOCK_FILE, MANIFEST, read_text};
use super::locate::{Worktrees, find_manifest};
use super::manifest::strings;
use super::store::Store;
use super::{git, paths};
use crate::log::OrLog;
use crate::options::{CargoArgs, ProjectSettings};
use crate::process;

#[derive(Debug)]
pub struct Workspace {
    pub root: PathBuf,
    /// The members. Dependencies are not listed.
    pub members: Vec<Package>,
    pub target_dir: PathBuf,
    /// Where cargo keeps fingerprints: the target directory, unless `build.build-dir` is set.
    pub build_dir: PathBuf,
    /// Whether cargo is new enough to have that setting.
    pub supports_build_dir: bool,
    /// The root of the git working tree, if there is one.
    pub git_root: Option<PathBuf>,
    /// Cargo's error, if it could not read the manifests. There are no members then.
    pub manifest_error: Option<String>,
    /// When `cargo metadata` was started. `None` if another process ran it.
    pub(super) loaded_at: Option<Instant>,
    /// What `cargo metadata` printed.
    pub(super) metadata_json: String,
    lock_file: PathBuf,
    /// The `[workspace.metadata]` table.
    custom_metadata: serde_json::Value,
    /// Each member's index, by its directory.
    by_dir: HashMap<PathBuf, usize>,
}

impl Workspace {
    /// Runs `cargo metadata`. A manifest that cargo rejects still gives a workspace, so that a
    /// check can run there and report the mistake as a diagnostic.
    pub async fn load(dir: &Path, args: &CargoArgs) -> Result<Workspace> {
        Workspace::load_with(process::cargo(dir), dir, args).await
    }

    /// Runs `cargo metadata` where it has run before, so that rustup has nothing to download.
    pub(super) async fn reload(dir: &Path, args: &CargoArgs) -> Result<Workspace> {
        let mut cargo = process::cargo(dir);
        // The command uses no network, yet spends a third of its time reading certificates.
        if cfg!(target_os = "linux") {
            cargo.env("SSL_CERT_FILE", "/dev/null");
        }
        Workspace::load_with(cargo, dir, args).await
    }

    async fn load_with(mut cargo: Command, dir: &Path, args: &CargoArgs) -> Result<Workspace> {
        let started = Instant::now();
        let manifest = match &args.manifest_path {
            Some(path) if dir.join(path).is_file() => paths::normalize(&dir.join(path)),
            Some(path) => bail!("--manifest-path `{}` is not a file", path.display()),
            None => find_manifest(dir)?,
        };
        cargo.args(["metadata", "--no-deps", "--format-version=1"]);
        cargo
            .args(["--color=never", "--manifest-path"])
            .arg(&manifest);
        cargo.args(args.passthrough.global_args());
        if let Some(target_dir) = &args.target_dir {
            cargo.env("CARGO_TARGET_DIR", target_dir);
        }
        let output = process::output(&mut cargo).await;
        let output = output.map_err(cannot_start_cargo)?;
        let mut workspace = if output.status.success() {
            let json = String::from_utf8_lossy(&output.stdout).into_owned();
            Workspace::from_json(json, configured_lock_file(dir, args).await)?
        } else {
            let stderr = String::from_utf8_lossy(&output.stderr).trim().to_owned();
            // Cargo's own failures exit with 101. A rustup proxy without its toolchain does not.
            let is_from_cargo = output.status.code().is_none_or(|code| code == 101);
            ensure!(is_from_cargo, "cargo does not run here: {stderr}");
            Workspace::from_error(manifest.parent().unwrap_or(&manifest), stderr).await
        };
        workspace.loaded_at = Some(started);
        Ok(workspace)
    }

    /// Parses the output of `cargo metadata`. Without `lock_file`, that lies in the root.
    pub(super) fn from_json(json: String, lock_file: Option<PathBuf>) -> Result<Workspace> {
        let metadata: Metadata =
            serde_json::from_str(&json).context("cannot read `cargo metadata`")?;
        let build_dir = metadata.build_directory.as_ref();
        let build_dir = build_dir.unwrap_or(&metadata.target_directory);
        let mut by_dir = HashMap::new();
        for (index, dir) in metadata.packages.iter().map(manifest_dir).enumerate() {
            // Cargo keeps the letter case in which a manifest names a member, so both count.
            by_dir.insert(dir.to_owned(), index);
            by_dir.insert(paths::in_stored_case(dir.to_owned()), index);
        }
        let bare = Workspace::without_members(metadata.workspace_root.into());
        Ok(Workspace {
            members: metadata.packages,
            target_dir: paths::normalize(metadata.target_directory.as_std_path()),
            build_dir: paths::normalize(build_dir.as_std_path()),
            supports_build_dir: metadata.build_directory.is_some(),
            metadata_json: json,
            lock_file: lock_file.unwrap_or(bare.lock_file),
            custom_metadata: metadata.workspace_metadata,
            by_dir,
            ..bare
        })
    }

    /// Guesses the directories of a workspace whose manifest in `dir` cargo has rejected.
    async fn from_error(dir: &Path, error: String) -> Workspace {
        let declares_workspace = |dir: &&Path| {
            let manifest = read_text(&dir.join(MANIFEST)).unwrap_or_default();
            manifest.lines().any(|line| line.starts_with("[workspace"))
        };
        let guess = || dir.ancestors().find(declares_workspace).unwrap_or(dir);
        let root = locate_root(dir).await.unwrap_or_else(|| guess().to_owned());
        let mut workspace = Workspace::without_members(root);
        workspace.manifest_error = Some(error);
        if let Some(target_dir) = std::env::var_os("CARGO_TARGET_DIR") {
            workspace.target_dir = dir.join(&target_dir);
            workspace.build_dir = dir.join(&target_dir);
        }
        workspace
    }

    /// Makes a workspace without members, for a directory that cargo has not described.
    pub fn without_members(root: PathBuf) -> Workspace {
        Workspace {
            members: Vec::new(),
            target_dir: root.join("target"),
            build_dir: root.join("target"),
            supports_build_dir: false,
            git_root: git::repo_root(&root),
            manifest_error: None,
            loaded_at: None,
            metadata_json: String::new(),
            lock_file: root.join(LOCK_FILE),
            custom_metadata: serde_json::Value::Null,
            by_dir: HashMap::new(),
            root,
        }
    }

    /// Reads the workspace's settings, or else those of the package around `dir` or at the root.
    pub fn settings(&self, dir: &Path) -> Result<ProjectSettings> {
        let in_package = |dir: &Path| self.member_containing(dir)?.metadata.get("diag");
        let fallback = || in_package(dir).or_else(|| in_package(&self.root));
        let Some(table) = self.custom_metadata.get("diag").or_else(fallback) else {
            return Ok(ProjectSettings::default());
        };
        ProjectSettings::parse(table).context("in the `metadata.diag` table of Cargo.toml")
    }

    /// Returns our directory within the build directory.
    pub fn store(&self) -> Store {
        Store::in_build_dir(&self.build_dir)
    }

    /// Returns where cargo keeps the lock file, whether or not it exists.
    pub fn lock_file(&self) -> &Path {
        &self.lock_file
    }

    /// Names the lock file as spans and reports do.
    pub fn lock_file_name(&self) -> String {
        self.relative(&self.lock_file)
    }

    /// Reads the lock file. Returns `None` if there is no valid one.
    pub fn locked_packages(&self) -> Option<Vec<LockedPackage>> {
        locked_packages(&read_text(&self.lock_file)?)
    }

    /// Whether cargo gets `--locked`. It does on request, and by default if there is a lock file.
    pub fn is_locked(&self, args: &CargoArgs) -> bool {
        args.locked || (!args.no_locked && !args.frozen && self.lock_file.exists())
    }

    /// Finds the innermost member whose directory holds `path`.
    pub fn member_containing(&self, path: &Path) -> Option<&Package> {
        path.ancestors().find_map(|dir| self.member_in(dir))
    }

    /// Finds the member whose manifest is in `dir` itself.
    pub fn member_in(&self, dir: &Path) -> Option<&Package> {
        self.by_dir.get(dir).map(|index| &self.members[*index])
    }

    /// Adds the members that depend on these, directly or not. Dev-dependencies do not count.
    pub fn with_dependents<'a>(&'a self, mut names: HashSet<&'a str>) -> HashSet<&'a str> {
        let mut pending: Vec<&str> = names.iter().copied().collect();
        while let Some(name) = pending.pop() {
            let is_it = |it: &Dependency| it.kind != DependencyKind::Development && it.name == name;
            for member in &self.members {
                if !names.contains(&**member.name) && member.dependencies.iter().any(is_it) {
                    names.insert(&member.name);
                    pending.push(&member.name);
                }
            }
        }
        names
    }

    /// Whether a path lies in the target or the build directory. One of those that holds the whole
    /// workspace does not count.
    pub fn is_build_output(&self, path: &Path) -> bool {
        let holds_path = |dir: &Path| path.starts_with(dir) && !self.root.starts_with(dir);
        holds_path(&self.target_dir) || holds_path(&self.build_dir)
    }

    /// Whether a file is the members' own: not generated, and not another package's.
    pub fn owns(&self, path: &Path) -> bool {
        let package = self.manifest_dir_of(path);
        package.is_some_and(|dir| self.is_own_dir(dir)) && !self.is_build_output(path)
    }

    /// Whether a file belongs to the standard library or to a package that is no member.
    pub fn is_foreign(&self, path: &Path) -> bool {
        paths::is_foreign(path, &self.root) || self.non_member_dir(path).is_some()
    }

    /// Finds the directory of a file's package if that is no member, but a vendored crate or a path
    /// dependency.
    pub fn non_member_dir<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        if self.members.is_empty() || self.is_build_output(path) {
            return None;
        }
        self.manifest_dir_of(path)
            .filter(|dir| !self.is_own_dir(dir))
    }

    /// Finds the `OUT_DIR` that holds a file, if the build script of a dependency has generated it.
    /// In a seeded worktree, that may be the other worktree's.
    pub fn non_member_out_dir<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let (dir, package) = paths::out_dir_of(path)?;
        let is_member = self.members.iter().any(|member| *member.name == package);
        if is_member || self.members.is_empty() {
            return None;
        }
        Some(dir)
    }

    fn manifest_dir_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let mut dirs = path.ancestors();
        dirs.find(|dir| *dir == self.root || dir.join(MANIFEST).is_file())
    }

    fn is_own_dir(&self, dir: &Path) -> bool {
        dir == self.root || self.member_in(dir).is_some()
    }

    /// Returns the path of the file that a span names.
    pub fn absolute(&self, file: &str) -> PathBuf {
        // On Windows, a plain join would put `/rustc/…` on the drive of the root.
        if file.starts_with('/') {
            paths::normalize(Path::new(file))
        } else {
            paths::normalize(&self.root.join(file))
        }
    }

    /// Names a path as spans do: from the root, and with `/`.
    pub fn relative(&self, path: &Path) -> String {
        paths::relative(path, &self.root)
    }

    /// Removes the root from the start of the paths in a tool's message.
    pub fn with_relative_paths(&self, text: &str) -> String {
        let root = self.root.display();
        let mut text = text.replace(&format!("{root}/"), "");
        if cfg!(windows) {
            text = text.replace(&format!("{root}\\"), "");
        }
        text
    }

    /// Returns the root if a report must state it: when a reader in `dir` would take its paths to
    /// start there, or may have another worktree in mind.
    pub fn root_to_report(&self, dir: &Path) -> Option<String> {
        if self.root == dir && !self.has_other_worktrees() {
            return None;
        }
        Some(self.root.to_string_lossy().into_owned())
    }

    pub fn has_other_worktrees(&self) -> bool {
        Worktrees::around(&self.root).are_several()
    }
}

/// Asks cargo for the workspace root alone, which it can tell despite many mistakes in manifests.
async fn locate_root(dir: &Path) -> Option<PathBuf> {
    let mut cargo = process::cargo(dir);
    cargo.args(["locate-project", "--workspace", "--message-format=plain"]);
    let output = process::output(&mut cargo).await;
    let output = output.or_log("locate the workspace")?;
    if !output.status.success() {
        return None;
    }
    let manifest = String::from_utf8_lossy(&output.stdout);
    Path::new(manifest.trim_end()).parent().map(Path::to_owned)
}

/// Reads the setting `resolver.lockfile-path`, if this version of cargo heeds it.
async fn configured_lock_file(dir: &Path, args: &CargoArgs) -> Option<PathBuf> {
    const SETTING: &str = "lockfile-path";
    const STABLE_SINCE_MINOR: u32 = 97;
    let config = Config::load(dir, args);
    let path = config.path("resolver", SETTING)?;
    let output = process::output(process::cargo(dir).arg("--version")).await;
    let output = output.or_log("ask for cargo's version")?;
    let version = String::from_utf8_lossy(&output.stdout);
    let minor: u32 = version.split('.').nth(1)?.parse().ok()?;
    let is_heeded = minor >= STABLE_SINCE_MINOR
        || args.passthrough.unstable.iter().any(|flag| flag == SETTING)
        || (version.contains("nightly") && config.has("unstable", SETTING));
    if is_heeded { Some(path) } else { None }
}

/// Explains a failure to start cargo, with what to do about it.
#[expect(clippy::needless_pass_by_value, reason = "it is given to `map_err`")]
pub fn cannot_start_cargo(error: io::Error) -> anyhow::Error {
    let program = &process::cargo_command_line()[0];
    match error.kind() {
        ErrorKind::NotFound if program == "cargo" => anyhow!(
            "cargo is not on the PATH; install Rust (https://rustup.rs) \
             or add cargo's folder to the PATH"
        ),
        ErrorKind::NotFound => anyhow!("$CARGO names {program}, which does not exist"),
        _ => anyhow!("cannot start cargo: {error}"),
    }
}

/// Returns the directory of a package's manifest.
pub fn manifest_dir(package: &Package) -> &Path {
    let manifest = package.manifest_path.as_std_path();
    manifest.parent().unwrap_or(manifest)
}

/// Returns the name that code has for a target's crate.
pub fn crate_name(target: &Target) -> String {
    target.name.replace('-', "_")
}

/// Cargo's kinds of target, with all kinds of library as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TargetKind {
    Bench,
    Bin,
    BuildScript,
    Example,
    Lib,
    Test,
}

impl TargetKind {
    pub fn from_target(target: &Target) -> TargetKind {
        use cargo_metadata::TargetKind::{Bench, Bin, CustomBuild, Example, Test};
        match target.kind.first() {
            Some(Bin) => TargetKind::Bin,
            Some(Test) => TargetKind::Test,
            Some(Example) => TargetKind::Example,
            Some(Bench) => TargetKind::Bench,
            Some(CustomBuild) => TargetKind::BuildScript,
            _ => TargetKind::Lib,
        }
    }
}

impl fmt::Display for TargetKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            TargetKind::Bench => "bench",
            TargetKind::Bin => "bin",
            TargetKind::BuildScript => "build",
            TargetKind::Example => "example",
            TargetKind::Lib => "lib",
            TargetKind::Test => "test",
        })
    }
}

/// A summary of the members, which is the answer to the `workspace` command.
pub struct WorkspaceSummary {
    pub root: PathBuf,
    /// Sorted by directory.
    pub members: Vec<MemberSummary>,
}

pub struct MemberSummary {
    pub name: String,
    /// Relative to the workspace root.
    pub dir: String,
    /// Such as `lib` and `bin:demo`.
    pub targets: Vec<String>,
    pub features: Vec<String>,
}

impl WorkspaceSummary {
    pub async fn load(dir: &Path, args: &CargoArgs) -> Result<WorkspaceSummary> {
        let workspace = Workspace::load(dir, args).await?;
        if let Some(error) = &workspace.manifest_error {
            bail!("cargo cannot read the workspace, and `check` shows where: {error}");
        }
        let target_name = |target: &Target| match TargetKind::from_target(target) {
            TargetKind::BuildScript => None,
            TargetKind::Lib => Some("lib".to_owned()),
            kind => Some(format!("{kind}:{}", target.name)),
        };
        let summarize = |package: &Package| MemberSummary {
            name: package.name.to_string(),
            dir: workspace.relative(manifest_dir(package)),
            targets: package.targets.iter().filter_map(target_name).collect(),
            features: package.features.keys().cloned().collect(),
        };
        let mut packages: Vec<&Package> = workspace.members.iter().collect();
        packages.sort_by_key(|package| manifest_dir(package));
        Ok(WorkspaceSummary {
            members: packages.into_iter().map(summarize).collect(),
            root: workspace.root,
        })
    }
}

/// A package that a Cargo.lock lists.
pub struct LockedPackage {
    pub name: String,
    pub version: String,
    /// Cargo's name for its registry or repository. `None` if it is from a path.
    pub source: Option<String>,
    /// Each is a name, with a version if several are locked. For a member, these include its
    /// dev-dependencies.
    dependencies: Vec<String>,
}

impl LockedPackage {
    pub fn dependency_names(&self) -> impl Iterator<Item = &str> {
        self.dependencies
            .iter()
            .filter_map(|it| it.split(' ').next())
    }

    pub fn depends_on(&self, other: &LockedPackage) -> bool {
        self.dependencies.iter().any(|entry| {
            let mut words = entry.split(' ');
            words.next() == Some(&other.name) && words.next().is_none_or(|it| it == other.version)
        })
    }
}

/// Parses a lock file. Returns `None` if the text is not one.
pub fn locked_packages(text: &str) -> Option<Vec<LockedPackage>> {
    let document = Document::parse(text).ok()?;
    let mut packages = Vec::new();
    for package in document.get("package")?.as_array_of_tables()? {
        packages.push(LockedPackage {
            name: package.get("name")?.as_str()?.to_owned(),
            version: package.get("version")?.as_str()?.to_owned(),
            source: strings(package.get("source")).next().map(str::to_owned),
            dependencies: strings(package.get("dependencies"))
                .map(str::to_owned)
                .collect(),
        });
    }
    Some(packages)
}
