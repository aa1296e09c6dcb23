//! Finds the code behind a `cfg` that a change may have broken: edited lines, uses of changed
//! items, and changed entries of a manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use cargo_metadata::DependencyKind::{Build, Normal};
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag};

use super::coverage::target_table_condition;
use super::namesakes::{MemberFile, Resolver};
use super::solver::{Ban, find_bans};
use super::sources::{Inclusion, SourceCache, condition_at};
use super::uses::{ChangedModule, ChangedNames, NamesByScope, find_uses, uses_of_change};
use crate::diagnostic::{SourceFile, Text, Touch};
use crate::options::OffsetsByFile;
use crate::syntax::cfg::{self, Guard, Predicate};
use crate::syntax::{Token, lex, module_files};
use crate::workspace::git::{self, Revision};
use crate::workspace::manifest::{Manifest, Section};
use crate::workspace::{
    MANIFEST, Package, TargetKind, Workspace, WorkspaceState, hash_of, is_rust, manifest_dir,
    texts_in_tree,
};

/// Past this a diff turns coarse, and more lines count as changed.
const MAX_DIFF_TIME: Duration = Duration::from_secs(1);

#[derive(Default, Serialize, Deserialize)]
pub struct TouchedCode {
    /// The touched lines that are compiled only under some condition.
    pub gated: Vec<GatedCode>,
    /// The directories of the members whose code, manifest or inherited dependencies have changed.
    pub packages: BTreeSet<PathBuf>,
    /// Those of each member that has gated code, by its directory.
    pub bans: BTreeMap<PathBuf, Vec<Ban>>,
}

/// The touched lines of one file that have one condition.
#[derive(Serialize, Deserialize)]
pub struct GatedCode {
    /// The directory of its package.
    pub package: PathBuf,
    pub file: Text,
    /// Each with the whole condition of these lines. Compiling any one covers them. Never empty.
    pub inclusions: Vec<Inclusion>,
    /// The lines to report. It is empty if all have only namesakes of changed items.
    pub lines: BTreeMap<u32, Touch>,
}

/// Collects the touched lines of one file, by their condition within that file.
#[derive(Default)]
struct TouchedLines(BTreeMap<Predicate, BTreeMap<u32, Touch>>);

impl TouchedLines {
    fn add(&mut self, condition: Predicate, line: u32, touch: Option<Touch>) {
        let lines = self.0.entry(condition).or_default();
        if let Some(touch) = touch
            && lines
                .get(&line)
                .is_none_or(|known| touch.rank() < known.rank())
        {
            lines.insert(line, touch);
        }
    }

    /// Adds the conditions of the file as a whole, and drops the lines that are always compiled.
    fn into_gated(self, package: &Package, file: &Text, outer: &[Inclusion]) -> Vec<GatedCode> {
        let mut gated = Vec::new();
        for (inner, lines) in self.0 {
            let inclusions: Vec<Inclusion> = outer.iter().map(|it| it.narrowed(&inner)).collect();
            if !inclusions.is_empty() && !inclusions.iter().any(Inclusion::is_unconditional) {
                gated.push(GatedCode {
                    package: manifest_dir(package).to_owned(),
                    file: file.clone(),
                    inclusions,
                    lines,
                });
            }
        }
        gated
    }
}

impl TouchedCode {
    /// Compares each file with its old text, and then searches all that the changes can reach.
    pub fn find(files: &[ChangedFile], sources: &mut SourceCache) -> TouchedCode {
        let workspace = sources.state.workspace.clone();
        let mut touched = TouchedCode::default();
        let mut modules = BTreeMap::new();
        for ChangedFile { path, old } in files {
            let source = sources.text(path);
            let new = source.as_ref().map_or("", |source| &source.text);
            if *path == workspace.root.join(MANIFEST) {
                touched.add_users(&changed_workspace_dependencies(old, new), &workspace);
            }
            let Some(package) = workspace.member_containing(path) else {
                continue;
            };
            if old.lines().eq(new.lines()) {
                continue;
            }
            touched.packages.insert(manifest_dir(package).to_owned());
            if !path.ends_with(MANIFEST) {
                let tree = sources.module_tree(package);
                let module = ChangedModule::new(path, old, new, package, tree.get(path));
                modules.insert(path.as_path(), module);
            } else if let Some(source) = &source {
                touched
                    .gated
                    .extend(gated_in_manifest(old, source, package));
            }
        }
        let names = NamesByScope::new(modules.values());
        let mut trees = Vec::new();
        for package in affected_members(modules.values(), &workspace) {
            trees.push((package, sources.module_tree(package)));
        }
        let mut reached = Vec::new();
        for (package, tree) in &trees {
            for (path, module) in tree.iter() {
                if let Some(source) = sources.text(path) {
                    reached.push(MemberFile {
                        path,
                        package,
                        module,
                        source,
                    });
                }
            }
        }
        let resolver = Resolver::new(modules.values().collect(), &reached);
        for file in &reached {
            let old = modules.get(file.path).map(|changed| changed.old);
            let inclusions = &file.module.inclusions;
            let visible = names.visible_in(file.path, manifest_dir(file.package), inclusions);
            touched
                .gated
                .extend(gated_in_file(file, old, visible, &resolver, sources));
        }
        for code in &touched.gated {
            if let Some(member) = workspace.member_in(&code.package) {
                let bans = touched.bans.entry(code.package.clone());
                bans.or_insert_with(|| find_bans(member, sources));
            }
        }
        touched
    }

    /// Counts the code at these offsets as touched, and no package as changed.
    pub fn at_offsets(offsets: &OffsetsByFile, sources: &mut SourceCache) -> TouchedCode {
        let workspace = sources.state.workspace.clone();
        let mut touched = TouchedCode::default();
        for (path, offsets) in offsets {
            if let Some(package) = workspace.member_containing(path)
                && let Some(source) = sources.text(path)
                && let Some(module) = sources.module_tree(package).get(path)
            {
                let gates = sources.gates(path, manifest_dir(package));
                let mut lines = TouchedLines::default();
                for &offset in offsets {
                    lines.add(condition_at(&gates, offset..offset), 0, None);
                }
                let gated = lines.into_gated(package, &source.name, &module.inclusions);
                touched.gated.extend(gated);
            }
        }
        touched
    }

    /// Counts the members as changed that have a dependency under one of these keys.
    fn add_users(&mut self, keys: &[String], workspace: &Workspace) {
        for member in &workspace.members {
            let mut used = member.dependencies.iter();
            if used.any(|used| keys.contains(used.rename.as_ref().unwrap_or(&used.name))) {
                self.packages.insert(manifest_dir(member).to_owned());
            }
        }
    }
}

/// Lists the changed members, and all that depend on one whose public items have changed.
fn affected_members<'a, 'm>(
    modules: impl Iterator<Item = &'m ChangedModule<'m>> + Clone,
    workspace: &'a Workspace,
) -> Vec<&'a Package> {
    let with_public_changes = modules.clone().filter(|it| it.has_public_change());
    let mut dirs: BTreeSet<&Path> = with_public_changes.map(|it| it.package_dir).collect();
    let mut known_count = 0;
    while known_count < dirs.len() {
        known_count = dirs.len();
        for member in &workspace.members {
            let mut used = member.dependencies.iter().filter_map(|it| it.path.as_ref());
            if used.any(|dir| dirs.contains(dir.as_std_path())) {
                dirs.insert(manifest_dir(member));
            }
        }
    }
    dirs.extend(modules.map(|module| module.package_dir));
    let members = workspace.members.iter();
    members
        .filter(|it| dirs.contains(manifest_dir(it)))
        .collect()
}

// Changed files

/// A Rust file or a manifest that may have changed.
pub struct ChangedFile {
    path: PathBuf,
    /// Its text before the change. Empty for a new file.
    old: String,
}

impl ChangedFile {
    fn new(path: PathBuf, old: Option<String>) -> ChangedFile {
        let old = old.unwrap_or_default();
        ChangedFile { path, old }
    }
}

/// Lists the members' files that differ from the revision `base`, or else from HEAD.
pub async fn changed_files(
    base: Option<&str>,
    uncommitted: &BTreeSet<PathBuf>,
    state: &WorkspaceState,
) -> Result<Vec<ChangedFile>> {
    let workspace = &state.workspace;
    let Some(repo) = &workspace.git_root else {
        return Ok(Vec::new());
    };
    let mut paths = uncommitted.clone();
    let mut tree = Some("HEAD".to_owned());
    if let Some(base) = base {
        let Revision::Known(found) = git::find_revision(repo, base).await? else {
            bail!("git does not know `{base}`")
        };
        if let Some(tree) = &found {
            let differences = git::differences(repo, tree, &workspace.root).await?;
            paths.extend(differences.into_iter().map(|difference| difference.path));
        }
        tree = found;
    }
    paths.retain(|path| {
        let is_in_member =
            || workspace.member_containing(path).is_some() && !workspace.is_build_output(path);
        is_rust_or_manifest(path) && (is_in_member() || *path == workspace.root.join(MANIFEST))
    });
    let paths = Vec::from_iter(paths);
    let mut texts = texts_in_tree(repo, tree.as_deref(), &paths).await;
    // Before the first commit, all is new.
    if texts.is_err()
        && let Revision::Known(None) = git::find_revision(repo, "HEAD").await?
    {
        texts = Ok(vec![None; paths.len()]);
    }
    let files = paths.into_iter().zip(texts?);
    Ok(files.map(|(it, old)| ChangedFile::new(it, old)).collect())
}

/// Lists every file as new, for when nothing tells what has changed.
pub fn all_files(state: &WorkspaceState) -> Vec<ChangedFile> {
    let all = state.snapshot.sources();
    let paths = all.filter(|path| is_rust_or_manifest(path));
    paths.map(|it| ChangedFile::new(it.into(), None)).collect()
}

fn is_rust_or_manifest(path: &Path) -> bool {
    is_rust(path) || path.ends_with(MANIFEST)
}

// Rust files

/// Finds the gated lines of a file that were edited, or that use a changed item. `old` is the
/// file's former text if it has changed itself.
fn gated_in_file<'a>(
    file: &'a MemberFile<'a>,
    old: Option<&str>,
    mut visible: Vec<&ChangedNames>,
    resolver: &Resolver<'a>,
    sources: &mut SourceCache,
) -> Vec<GatedCode> {
    let MemberFile {
        path,
        package,
        module,
        source,
    } = file;
    visible.retain(|names| names.may_be_used_in(&source.text));
    if old.is_none() && visible.is_empty() {
        return Vec::new();
    }
    let gates = sources.gates(path, manifest_dir(package));
    let is_always_compiled = module.inclusions.iter().any(Inclusion::is_unconditional);
    if gates.is_empty() && is_always_compiled {
        return Vec::new();
    }

    let mut lines = TouchedLines::default();
    let edits = old.map_or(Vec::new(), |old| edited_ranges(old, &source.text));
    for edit in &edits {
        let condition = condition_at(&gates, edit.clone());
        lines.add(condition, source.line_at(edit.end), Some(Touch::Edited));
    }
    // An edit to a type also changes the code that a conditional `derive` generates for it.
    for gate in gates.iter() {
        if let Some(ty) = &gate.derived_from
            && let Some(edit) = edits.get(edits.partition_point(|edit| edit.start < ty.start))
            && edit.end < ty.end
        {
            let conditions = [condition_at(&gates, edit.clone()), gate.condition.clone()];
            lines.add(
                Predicate::all(conditions),
                source.line_at(edit.end),
                Some(Touch::Edited),
            );
        }
    }
    let condition_of = |offset: usize| condition_at(&gates, offset..offset);
    let mut uses = find_uses(&source.text, &visible);
    uses.retain(|(offset, _)| !is_always_compiled || condition_of(*offset) != Predicate::ALWAYS);
    for (&(offset, _), touch) in uses.iter().zip(resolver.judge(file, &uses)) {
        lines.add(condition_of(offset), source.line_at(offset), touch);
    }
    lines.into_gated(package, &source.name, &module.inclusions)
}

/// Finds where the code of `new` differs from `old`, without regard to comments and indentation.
/// Each token on a written line gives an empty range. Deleted lines give the range from the token
/// before them to the one after.
fn edited_ranges(old: &str, new: &str) -> Vec<Range<usize>> {
    let tokens: Vec<Token> = lex(new).collect();
    let lines = split_lines(&tokens, new);
    let old_hashes = hash_lines(&split_lines(&lex(old).collect::<Vec<_>>(), old));
    let new_hashes = hash_lines(&lines);
    let deadline = Some(Instant::now() + MAX_DIFF_TIME);
    let diff =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &old_hashes, &new_hashes, deadline);
    let mut ranges = Vec::new();
    for hunk in diff {
        let Range { start, end } = hunk.new_range();
        if hunk.tag() == DiffTag::Delete {
            let before = lines[..start].last().and_then(|line| line.last());
            let after = lines.get(start).map_or(new.len(), |line| line[0].start);
            ranges.push(before.map_or(0, |token| token.start)..after);
        } else if hunk.tag() != DiffTag::Equal {
            let written = lines[start..end].iter().copied().flatten();
            ranges.extend(written.map(|token| token.start..token.start));
        }
    }
    ranges
}

/// Groups the tokens of a text by line. No group is empty.
fn split_lines<'t, 'a>(tokens: &'t [Token<'a>], text: &str) -> Vec<&'t [Token<'a>]> {
    let is_on_same_line = |_: &Token, next: &Token| !text[next.gap_bytes()].contains('\n');
    tokens.chunk_by(is_on_same_line).collect()
}

fn hash_lines(lines: &[&[Token]]) -> Vec<u64> {
    // Git may convert the line endings within a string.
    let add_token = |hash, token: &Token| hash_of((hash, token.text.lines().collect::<Vec<_>>()));
    let hash_line = |line: &&[Token]| line.iter().fold(0, add_token);
    lines.iter().map(hash_line).collect()
}

// Manifests

/// Finds the changed entries of a manifest that take effect only under some condition. They count
/// as code of the library and the binaries.
fn gated_in_manifest(old: &str, new: &SourceFile, package: &Package) -> Vec<GatedCode> {
    let mut inclusions = Vec::new();
    for (index, target) in package.targets.iter().enumerate() {
        if matches!(
            TargetKind::from_target(target),
            TargetKind::Lib | TargetKind::Bin
        ) {
            inclusions.push(Inclusion::new(index, Predicate::ALWAYS));
        }
    }
    let mut lines = TouchedLines::default();
    for (condition, line) in changed_entries(old, &new.text, package) {
        lines.add(condition, line, Some(Touch::Edited));
    }
    lines.into_gated(package, &new.name, &inclusions)
}

/// Lists the condition and the line of each changed feature, dependency and build dependency.
fn changed_entries(old: &str, new: &str, package: &Package) -> Vec<(Predicate, u32)> {
    let (Some(old), Some(new)) = (Manifest::parse(old), Manifest::parse(new)) else {
        return Vec::new();
    };
    let mut entries = Vec::new();
    for (name, line) in new.changed_features(&old) {
        entries.push(match name {
            "default" => (Predicate::ALWAYS, line),
            _ => (Predicate::Feature(name.to_owned()), line),
        });
    }
    for (dependency, line) in new.changed_dependencies(&old) {
        if !matches!(dependency.section, Section::Package(Normal | Build)) {
            continue;
        }
        let target = dependency.target;
        let mut condition = target.map_or(Predicate::ALWAYS, target_table_condition);
        if dependency.is_optional() {
            condition = Predicate::all([condition, enabling_features(dependency.name(), package)]);
        }
        entries.push((condition, line));
    }
    entries
}

/// Returns the condition that one of the features is on which name an optional dependency.
fn enabling_features(dependency: &str, package: &Package) -> Predicate {
    let enables =
        |entry: &String| entry.trim_start_matches("dep:").split('/').next() == Some(dependency);
    let features = package.features.iter();
    let enabling = features.filter(|(_, entries)| entries.iter().any(enables));
    Predicate::any(enabling.map(|(name, _)| Predicate::Feature(name.clone())))
}

/// Lists the keys of `[workspace.dependencies]` whose entries have changed.
fn changed_workspace_dependencies(old: &str, new: &str) -> Vec<String> {
    let (Some(old), Some(new)) = (Manifest::parse(old), Manifest::parse(new)) else {
        return Vec::new();
    };
    new.changed_dependencies(&old)
        .iter()
        .filter(|(dependency, _)| dependency.section == Section::Workspace)
        .map(|(dependency, _)| dependency.name().to_owned())
        .collect()
}

/// For the fuzzer: runs all that reads a changed file, and returns the offsets in `new` that come
/// of it.
pub fn offsets_for_fuzzing(old: &str, new: &str) -> Vec<usize> {
    let mut offsets = uses_of_change(old, new, new);
    let edits = edited_ranges(old, new);
    offsets.extend(edits.iter().flat_map(|edit| [edit.start, edit.end]));
    let modules = module_files(new, Path::new("a.rs"), Path::new("a"));
    offsets.extend(modules.iter().map(|module| module.declared_at));
    offsets.extend(cfg::compile_errors(new).iter().map(|(offset, _)| offset));
    for region in cfg::regions(new) {
        offsets.push(region.bytes.start);
        match region.guard {
            Guard::Cfg(condition) => drop(condition.feature_sets()),
            Guard::Macro { name, argument } => {
                cfg::condition_of_macro(old, &name, argument.as_ref());
            }
        }
    }
    offsets
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = r#"
        [features]
        same = []
        extra = ["dep:opt"]

        [dependencies]
        opt = { version = "1", optional = true }
        same = { version = "2" }

        [target.'cfg(unix)'.dependencies]
        normal = "1"

        [target.'cfg(windows)'.build-dependencies]
        build = "1"

        [target.'cfg(windows)'.dev-dependencies]
        dev = "1"

        [target.wasm32-wasip1.dependencies]
        by-triple = "1"

        [workspace.dependencies]
        same = "2"
        shared = "1"
    "#;

    #[test]
    fn changed_entries_have_their_conditions_and_lines() {
        let package = serde_json::json!({
            "name": "demo",
            "version": "0.1.0",
            "id": "demo",
            "dependencies": [],
            "targets": [],
            "features": { "extra": ["dep:opt"] },
            "manifest_path": "Cargo.toml",
        });
        let package: Package = serde_json::from_value(package).unwrap();
        let new = OLD
            .replace(r#""1""#, r#""1.1""#)
            .replace(r#"["dep:opt"]"#, r#"["dep:opt", "same"]"#)
            .replace(r#"same = { version = "2" }"#, r#"same.version = "2""#);
        assert_eq!(changed_workspace_dependencies(OLD, &new), ["shared"]);
        assert_eq!(
            changed_entries(OLD, &new, &package),
            [
                (Predicate::Feature("extra".into()), 4),
                (Predicate::Feature("extra".into()), 7),
                (Predicate::Name("unix".into()), 11),
                (Predicate::Name(r#"target="wasm32-wasip1""#.into()), 20),
                (Predicate::Name("windows".into()), 14),
            ]
        );
    }

    #[test]
    fn comments_are_no_edits_and_a_deletion_lies_between_its_neighbours() {
        assert!(edited_ranges("a\nb\n", "// c\n  a // d\r\nb").is_empty());
        assert_eq!(edited_ranges("a\nb\n", "a\nb c\n"), [2..2, 4..4]);
        assert_eq!(edited_ranges("a\nb\nc\n", "a\nc\n"), [0..2; 1]);
    }
}
