//! Works out which features the flags turn on: of a member by itself, and of all packages by asking
//! cargo.

use std::collections::BTreeSet;
use std::path::Path;

use cargo_metadata::Edition;
use serde::{Deserialize, Serialize};

use super::command::{Invocation, Subcommand, selected_members};
use crate::log::OrLog;
use crate::options::CargoArgs;
use crate::process;
use crate::tasks::blocking;
use crate::workspace::manifest::Manifest;
use crate::workspace::{
    CacheKind, MANIFEST, Package, Workspace, WorkspaceState, build_env_hash, hash_of, manifest_dir,
    read_text,
};

/// Whether the workspace uses version 1 of the feature resolver.
pub fn uses_resolver_1(workspace: &Workspace) -> bool {
    let manifest = Manifest::read(&workspace.root.join(MANIFEST));
    match manifest.as_ref().and_then(Manifest::resolver) {
        Some(resolver) => resolver == "1",
        None => workspace
            .member_in(&workspace.root)
            .is_none_or(|root| root.edition < Edition::E2021),
    }
}

/// Points `--manifest-path` at the one selected member, if the feature flags are about it. Resolver
/// 1 gives those flags to the current package, whichever one `-p` names.
pub fn make_selected_current(args: &mut CargoArgs, workspace: &Workspace) {
    let members: Vec<&Package> = selected_members(args, workspace).collect();
    let [member] = members[..] else { return };
    let is_own = |name| {
        member.features.contains_key(name)
            || named_in_dependencies(member, args).any(|own| own == name)
    };
    if workspace.members.len() > 1 && listed(args).all(is_own) && uses_resolver_1(workspace) {
        args.manifest_path = Some(member.manifest_path.clone().into());
    }
}

/// Returns all features of the package that the flags turn on.
pub fn enabled_by_flags(package: &Package, args: &CargoArgs) -> BTreeSet<String> {
    let mut features: Vec<&str> = named(package, args).collect();
    if !args.no_default_features {
        features.push("default");
    }
    if args.all_features {
        features.extend(package.features.keys().map(String::as_str));
    }
    with_implied(package, features)
}

/// Lists the package's own features that `--features` names.
pub fn named<'a>(package: &'a Package, args: &'a CargoArgs) -> impl Iterator<Item = &'a str> {
    let own = |name: &'a str| {
        name.strip_prefix(package.name.as_str())
            .and_then(|rest| rest.strip_prefix('/'))
    };
    listed(args)
        .map(move |name| own(name).unwrap_or(name))
        .filter(|name| package.features.contains_key(*name))
}

/// Lists its dependencies' features that `--features` names, each as `dependency/feature`.
pub fn named_in_dependencies<'a>(
    package: &'a Package,
    args: &'a CargoArgs,
) -> impl Iterator<Item = &'a str> {
    let is_used = |key: &str| {
        package
            .dependencies
            .iter()
            .any(|used| used.rename.as_ref().unwrap_or(&used.name) == key)
    };
    listed(args).filter(move |name| name.split_once('/').is_some_and(|(key, _)| is_used(key)))
}

/// Lists every name in `--features`.
pub fn listed(args: &CargoArgs) -> impl Iterator<Item = &str> {
    args.features.iter().flat_map(|list| list.split([',', ' ']))
}

/// Returns those of `features` that the package has, and all that they turn on in it.
pub fn with_implied<'a>(
    package: &'a Package,
    features: impl IntoIterator<Item = &'a str>,
) -> BTreeSet<String> {
    let mut pending = Vec::from_iter(features);
    let mut enabled = BTreeSet::new();
    while let Some(feature) = pending.pop() {
        let Some(implied) = package.features.get(feature) else {
            continue;
        };
        if enabled.insert(feature.to_owned()) {
            // `dependency/feature` turns on the feature that is named like an optional dependency.
            pending.extend(implied.iter().filter_map(|name| name.split('/').next()));
        }
    }
    enabled
}

/// A package with the features of one of its builds.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ResolvedPackage {
    /// Its name, its version, and for a local one its directory in parentheses.
    title: String,
    pub features: Vec<String>,
}

impl ResolvedPackage {
    pub fn is_member(&self, member: &Package) -> bool {
        self.title
            .ends_with(&format!("({})", manifest_dir(member).display()))
    }
}

/// Asks cargo which packages the tests of the selected members are built from, with which features.
pub async fn resolved(
    dir: &Path,
    given: &CargoArgs,
    state: &WorkspaceState,
) -> Option<BTreeSet<ResolvedPackage>> {
    const TREE: Subcommand = Subcommand {
        switches: &[],
        ..Subcommand::compiling("tree")
    };
    let args = &given.for_resolving();
    let workspace = &state.workspace;
    let files = (
        state.snapshot.settings_hash(),
        read_text(workspace.lock_file()),
    );
    let key = hash_of((dir, args, files, build_env_hash()));
    let entry = workspace.store().entry(CacheKind::Tests, key);
    if let Some(known) = blocking(|| entry.load()) {
        return Some(known);
    }
    let invocation = Invocation {
        subcommand: TREE,
        dir,
        args,
    };
    let mut command = invocation.command_with_format(&["--prefix=none", "--format={p}|{f}|"]);
    let output = process::output(&mut command)
        .await
        .or_log("resolve the features")?;
    if !output.status.success() {
        return None;
    }
    let parse = |line: &str| {
        let (title, features) = line.rsplit_once('|')?.0.rsplit_once('|')?;
        Some(ResolvedPackage {
            title: title.to_owned(),
            features: features.split(',').map(str::to_owned).collect(),
        })
    };
    let packages = String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(parse)
        .collect();
    blocking(|| entry.store(&packages));
    Some(packages)
}
