//! What a run says nothing about. Cargo is silent on it, so it is what was asked minus what was seen.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::command::{Invocation, matches_name, selected};
use super::reader::{Artifact, Build};
use crate::diagnostic::words::counted;
use crate::options::{CargoArgs, Checker};
use crate::workspace::{Package, Target, Workspace, dir_of, kind_of};

#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// Packages or targets behind a failed one.
    pub blocked: Vec<String>,
    /// Targets whose required features are off.
    pub features: Vec<String>,
    /// The root file of each blocked target.
    pub blocked_roots: Vec<PathBuf>,
    /// The root files of the targets that passed or failed.
    pub reached_roots: HashSet<PathBuf>,
}

impl Coverage {
    pub fn of(invocation: &Invocation, workspace: &Workspace, build: &Build, failed: bool) -> Coverage {
        let mut coverage = Coverage::default();
        for package in selected(&invocation.args, workspace) {
            let artifacts: Vec<_> =
                build.artifacts.iter().filter(|artifact| artifact.manifest == package.manifest_path).collect();
            let enabled = enabled_features(package, &invocation.args, &artifacts);
            let (mut blocked, mut was_reached) = (BTreeMap::<&str, Vec<&str>>::new(), false);
            for target in &package.targets {
                let is_it = |name: &str, root: &Path| name == target.name && root == target.src_path;
                let has_errors = build.failed.iter().any(|(_, failed)| is_it(&failed.name, &failed.src_path));
                let built: Vec<_> = artifacts.iter().filter(|a| is_it(&a.target.name, &a.target.src_path)).collect();
                let is_reached = has_errors || !built.is_empty();
                if is_reached {
                    was_reached |= kind_of(target) != "build";
                    coverage.reached_roots.insert(target.src_path.clone().into());
                }
                let Some(with_unit_tests) = is_requested(invocation, package, target) else { continue };
                let missing: Vec<&str> =
                    target.required_features.iter().map(String::as_str).filter(|f| !enabled.contains(f)).collect();
                if !is_reached && !missing.is_empty() {
                    coverage.features.push(format!(
                        "{} {}:{} (needs {})",
                        package.name,
                        kind_of(target),
                        target.name,
                        missing.join(", ")
                    ));
                } else if failed && !is_reached {
                    blocked.entry(kind_of(target)).or_default().push(&target.name);
                    coverage.blocked_roots.push(target.src_path.clone().into());
                } else if failed && !has_errors && with_unit_tests && !built.iter().any(|artifact| artifact.is_test) {
                    blocked.entry("unit tests").or_default();
                }
            }
            if !blocked.is_empty() {
                coverage.blocked.push(if was_reached {
                    format!("{} ({})", package.name, describe(&blocked))
                } else {
                    package.name.to_string()
                });
            }
        }
        coverage.blocked.sort();
        coverage.features.sort();
        coverage
    }

    /// Whether `file` would be part of a blocked target, judging by where it lies.
    pub fn is_behind_failure(&self, file: &Path, workspace: &Workspace) -> bool {
        let package = workspace.package_of(file).map(dir_of);
        self.blocked_roots.iter().any(|root| {
            let folder = root.parent().unwrap_or(root);
            let is_shared = self.reached_roots.iter().any(|reached| reached.parent() == Some(folder));
            root == file
                || (file.starts_with(folder) && !is_shared && workspace.package_of(root).map(dir_of) == package)
        })
    }
}

fn describe(blocked: &BTreeMap<&str, Vec<&str>>) -> String {
    let describe_kind = |(kind, names): (&&str, &Vec<&str>)| match names.as_slice() {
        [name] if *kind != "lib" => format!("{kind}:{name}"),
        [] | [_] => (*kind).to_owned(),
        _ => counted(names.len(), kind),
    };
    blocked.iter().map(describe_kind).collect::<Vec<_>>().join(", ")
}

/// Whether the flags ask for this target, and if so whether for its unit tests too.
fn is_requested(invocation: &Invocation, package: &Package, target: &Target) -> Option<bool> {
    let (flags, kind) = (&invocation.args.targets, kind_of(target));
    let is_named = |names: &[String]| names.iter().any(|name| matches_name(name, &target.name));
    let by_kind = match kind {
        "lib" => flags.lib || flags.doc,
        "bin" => flags.bins || is_named(&flags.bin),
        "test" => is_named(&flags.test),
        "example" => flags.examples || is_named(&flags.example),
        "bench" => flags.benches || is_named(&flags.bench),
        _ => return None,
    };
    let by_default = flags.is_empty()
        && match invocation.checker {
            // rustdoc skips a binary that is named like the library.
            Checker::Doc => {
                let hides = |other: &Target| kind_of(other) == "lib" && other.name == target.name.replace('-', "_");
                target.doc && (kind == "lib" || !package.targets.iter().any(hides))
            }
            _ => kind == "example",
        };
    let as_test =
        target.test && (flags.tests || flags.all_targets || (flags.is_empty() && invocation.checker == Checker::Test));
    (by_kind || by_default || as_test || (flags.all_targets && kind != "test")).then_some(as_test)
}

/// What cargo reported, and for a package that it never reached, what the flags imply.
fn enabled_features<'a>(package: &'a Package, args: &'a CargoArgs, artifacts: &[&'a Artifact]) -> HashSet<&'a str> {
    let mut pending: Vec<&str> = artifacts.iter().flat_map(|artifact| &artifact.features).map(String::as_str).collect();
    let own = format!("{}/", package.name);
    pending.extend(
        args.features
            .iter()
            .flat_map(|list| list.split([',', ' ']))
            .map(|name| name.strip_prefix(&own).unwrap_or(name)),
    );
    if args.all_features {
        pending.extend(package.features.keys().map(String::as_str));
    } else if !args.no_default_features {
        pending.push("default");
    }
    let mut enabled = HashSet::new();
    while let Some(feature) = pending.pop() {
        if enabled.insert(feature) {
            pending.extend(package.features.get(feature).into_iter().flatten().map(String::as_str));
        }
    }
    enabled
}
