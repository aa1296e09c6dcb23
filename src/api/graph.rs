//! Asks cargo for the locked packages: where their sources are, who uses them, and which features
//! are on.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
pub use cargo_metadata::DependencyKind;
use cargo_metadata::{Metadata, Node, TargetKind};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::toolchain::Toolchain;
use crate::log::OrLog;
use crate::options::{CargoArgs, Job};
use crate::process;
use crate::tasks::blocking;
use crate::workspace::{
    CacheKind, MANIFEST, MirrorPaths, Stamp, Workspace, crate_name, hash_of, manifest_dir,
};

/// These come first among the packages.
pub const STD_CRATES: [&str; 3] = ["std", "core", "alloc"];
/// The index of `std` among the packages.
pub const STD: usize = 0;
/// Another cargo may hold the lock on the downloads.
const CARGO_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Package {
    /// Cargo's id. Empty for the standard library.
    pub id: String,
    pub name: String,
    pub version: String,
    pub description: Option<String>,
    pub rust_version: Option<String>,
    /// Cargo's name for the registry or repository. `None` for a local package.
    pub source: Option<String>,
    pub is_from_crates_io: bool,
    pub is_member: bool,
    pub dir: PathBuf,
    /// The library's name in code, and its root file relative to `dir`.
    pub library: Option<(String, PathBuf)>,
    pub features: BTreeMap<String, Vec<String>>,
    /// The features that are on.
    pub enabled_features: BTreeSet<String>,
    pub dependencies: Vec<Dependency>,
}

impl Package {
    pub fn is_std(&self) -> bool {
        self.id.is_empty()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dependency {
    pub package: usize,
    /// Its name in code.
    pub name: String,
    /// Its name in the manifest.
    pub key: String,
    kinds: Vec<DependencyKind>,
}

impl Dependency {
    /// Whether it is declared in this section of the manifest. It may be in several.
    pub fn has_kind(&self, kind: DependencyKind) -> bool {
        self.kinds.contains(&kind)
    }
}

pub fn std_packages(toolchain: &Toolchain) -> Vec<Package> {
    let package = |name: &str| Package {
        name: name.to_owned(),
        dir: toolchain.std_dir(name),
        library: Some((name.to_owned(), "src/lib.rs".into())),
        ..Package::default()
    };
    STD_CRATES.map(package).into()
}

/// Lists the packages that follow the standard library's. They are cached until the lock file or a
/// manifest changes.
pub async fn locked_packages(
    workspace: &Workspace,
    job: &Job,
    triple: &str,
) -> Result<Vec<Package>> {
    let flags = feature_and_global_flags(&job.args);
    let selected = job.args.packages.iter();
    let mut selection: Vec<String> = selected.map(|it| format!("--package={it}")).collect();
    if selection.is_empty() {
        selection.push("--workspace".to_owned());
    }
    let identity = hash_of((&workspace.root, &flags, &selection, triple));
    let name = format!("graph-{identity:x}");
    let key = hash_of([workspace.lock_file(), &workspace.root.join(MANIFEST)].map(Stamp::read));
    let entry = workspace.store().named_entry(CacheKind::Api, &name, key);
    if let Some((stamps, packages)) = blocking(|| entry.load::<(u64, Vec<Package>)>())
        && stamps == blocking(|| hash_manifest_stamps(&packages))
    {
        return Ok(packages);
    }

    // The metadata adds up the features of every build, those for macros and tests too, and only
    // the tree tells them apart.
    let metadata = "metadata --format-version=1 --filter-platform";
    let tree = "tree --edges=normal,no-proc-macro --prefix=none --format={p}|{f}| --target";
    let metadata_args = [&[triple.to_owned()], &flags[..]].concat();
    let tree_args = [&metadata_args[..], &selection].concat();
    let (metadata, tree) = tokio::join!(
        cargo_output(metadata, &metadata_args, workspace, &job.dir),
        cargo_output(tree, &tree_args, workspace, &job.dir)
    );
    let metadata = metadata?;
    let tree = tree.or_log("ask cargo which features are on");
    blocking(|| {
        let packages = parse_packages(&metadata, &tree.unwrap_or_default())?;
        entry.store(&(hash_manifest_stamps(&packages), &packages));
        Ok(packages)
    })
}

fn feature_and_global_flags(args: &CargoArgs) -> Vec<String> {
    let lists = args.features.iter();
    let mut flags: Vec<String> = lists.map(|list| format!("--features={list}")).collect();
    if args.all_features {
        flags.push("--all-features".to_owned());
    }
    if args.no_default_features {
        flags.push("--no-default-features".to_owned());
    }
    flags.extend(args.passthrough.global_args());
    flags
}

fn hash_manifest_stamps(packages: &[Package]) -> u64 {
    let stamp = |package: &Package| Stamp::read(&package.dir.join(MANIFEST));
    hash_of(packages.iter().map(stamp).collect::<Vec<_>>())
}

/// Runs cargo offline, with the space-separated `fixed_args` and then `args`.
async fn cargo_output(
    fixed_args: &str,
    args: &[String],
    workspace: &Workspace,
    dir: &Path,
) -> Result<String> {
    let mut command = process::cargo(dir);
    command.args(fixed_args.split(' ')).args(args);
    command.args(["--frozen", "--color=never", "--manifest-path"]);
    let manifest = workspace.root.join(MANIFEST);
    // While the lock file is out of date, the mirror has the one that the check went by.
    let mirror = blocking(|| MirrorPaths::if_resolved(workspace));
    if let Some(mirror) = &mirror {
        command.arg(mirror.copy_of(&manifest));
        command.arg(format!("--config={}", mirror.config_arg()));
    } else {
        command.arg(manifest);
    }
    let stdout = stdout_of(command).await?;
    Ok(match mirror {
        Some(mirror) => mirror.with_real_paths(&stdout).into_owned(),
        None => stdout,
    })
}

/// Runs a cargo command that builds nothing. It fails with cargo's first error.
pub(super) async fn stdout_of(mut cargo: Command) -> Result<String> {
    let output = tokio::time::timeout(CARGO_TIMEOUT, process::output(&mut cargo)).await;
    let output = output.context("cargo took too long")??;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let error = stderr.lines().find(|line| line.starts_with("error"));
    ensure!(output.status.success(), "{}", error.unwrap_or(&stderr));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The fields of a manifest's entry for a git source, which is given without its `git+`.
pub fn git_fields(source: &str) -> Vec<(String, String)> {
    let address = source.split('#').next().unwrap_or_default();
    let (repository, reference) = address.split_once('?').unwrap_or((address, ""));
    let mut fields = vec![("git".to_owned(), repository.to_owned())];
    if let Some((kind, value)) = reference.split_once('=') {
        let value = percent_decode_str(value).decode_utf8_lossy();
        fields.push((kind.to_owned(), value.into_owned()));
    }
    fields
}

/// Reads the output of `cargo metadata`. `tree` is the output of `cargo tree`, and may be empty.
pub(super) fn parse_packages(json: &str, tree: &str) -> Result<Vec<Package>> {
    let metadata: Metadata = serde_json::from_str(json).context("cannot read `cargo metadata`")?;
    let nodes = metadata.resolve.iter().flat_map(|resolve| &resolve.nodes);
    let nodes: HashMap<_, _> = nodes.map(|node| (&node.id, node)).collect();
    let mut packages = Vec::new();
    for package in &metadata.packages {
        let node = nodes.get(&package.id);
        let unified = node.iter().flat_map(|node| &node.features);
        let dependencies = node.map(|node| read_dependencies(package, node, &metadata));
        let source = package.source.as_ref();
        packages.push(Package {
            id: package.id.repr.clone(),
            name: package.name.to_string(),
            version: package.version.to_string(),
            description: package.description.clone(),
            rust_version: package.rust_version.as_ref().map(ToString::to_string),
            source: source.map(|source| source.repr.clone()),
            is_from_crates_io: source.is_some_and(cargo_metadata::Source::is_crates_io),
            is_member: metadata.workspace_members.contains(&package.id),
            dir: manifest_dir(package).to_owned(),
            library: find_library(package),
            features: package.features.clone(),
            enabled_features: features_in_tree(package, tree)
                .unwrap_or_else(|| unified.map(ToString::to_string).collect()),
            dependencies: dependencies.unwrap_or_default(),
        });
    }
    Ok(packages)
}

/// Reads a package's features from its line in the tree, such as `a v1.0.0 (/a)|default,std|`.
fn features_in_tree(package: &cargo_metadata::Package, tree: &str) -> Option<BTreeSet<String>> {
    let start = format!("{} v{}", package.name, package.version);
    let mut tails = tree.lines().filter_map(|line| line.strip_prefix(&start));
    let tail = tails.find(|tail| tail.starts_with([' ', '|']))?;
    let list = tail.rsplit('|').nth(1)?;
    Some(list.split_terminator(',').map(str::to_owned).collect())
}

fn find_library(package: &cargo_metadata::Package) -> Option<(String, PathBuf)> {
    use TargetKind::{DyLib, Lib, ProcMacro, RLib};
    let is_library = |kind: &TargetKind| matches!(kind, Lib | RLib | DyLib | ProcMacro);
    let mut targets = package.targets.iter();
    let target = targets.find(|target| target.kind.iter().any(is_library))?;
    let root = target.src_path.strip_prefix(manifest_dir(package)).ok()?;
    Some((crate_name(target), root.into()))
}

fn read_dependencies(
    user: &cargo_metadata::Package,
    node: &Node,
    metadata: &Metadata,
) -> Vec<Dependency> {
    let mut dependencies = Vec::new();
    for edge in &node.deps {
        let Some(index) = metadata.packages.iter().position(|it| it.id == edge.pkg) else {
            continue;
        };
        // An edge has only the name in code: https://github.com/rust-lang/cargo/issues/7289
        let mut renames = user.dependencies.iter().filter_map(|it| it.rename.clone());
        let rename = renames.find(|rename| rename.replace('-', "_") == edge.name);
        dependencies.push(Dependency {
            package: STD_CRATES.len() + index,
            name: edge.name.clone(),
            key: rename.unwrap_or_else(|| metadata.packages[index].name.to_string()),
            kinds: edge.dep_kinds.iter().map(|info| info.kind).collect(),
        });
    }
    dependencies
}
