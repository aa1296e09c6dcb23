//! The [`Catalog`] of one project's packages: their items, the paths that export them, the features
//! that they need, and the members of their types.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use cargo_metadata::cargo_platform::{Cfg, Platform};

use super::changelog::Changelog;
use super::graph::{self, DependencyKind, Package, STD_CRATES};
use super::resolve::{self, ImportCache};
use super::toolchain::Toolchain;
use super::types::{Receiver, impls_for_type};
use crate::checkers::{ScriptOutput, ScriptOutputs};
use crate::diagnostic::Span;
use crate::options::Job;
use crate::syntax::ItemKind;
use crate::syntax::library::{
    ApiItem, CrateOrigin, CrateSource, ForeignMacro, Gap, GapCause, Index, index_crate, whole_docs,
};
use crate::tasks::blocking;
use crate::text::last_segment;
use crate::workspace::{
    CacheKind, Stamp, Store, TargetKind, Workspace, crate_name, hash_of, manifest_dir, paths,
};

const MAX_EXPORTS: usize = 100_000;
const MAX_DEREFS: usize = 3;
/// One blanket `impl` may rest on another.
const MAX_BLANKET_DEPTH: usize = 3;
/// Nearly every type has these, and no `impl` says so.
const AUTO_TRAITS: [&str; 4] = ["Sized", "Send", "Sync", "Unpin"];

/// Identifies an item in a [`Catalog`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ItemId {
    /// An index into [`Catalog::packages`], as is every `package` in this module.
    pub package: usize,
    item: usize,
}

impl ItemId {
    pub fn root(package: usize) -> ItemId {
        ItemId { package, item: 0 }
    }

    /// Whether it is a crate's root module. Unlike [`Catalog::item`], this reads no index.
    pub fn is_root(self) -> bool {
        self.item == 0
    }
}

/// A path by which a user can name an item.
#[derive(Clone, Debug)]
pub struct Export {
    pub def: ItemId,
    pub path: String,
    /// The modules and imports along the path, whose conditions count too.
    pub via: Vec<ItemId>,
    /// Hidden from the documentation, or unstable.
    pub is_hidden: bool,
}

impl Export {
    /// Returns a package's root, under the name that the user's code has for it.
    pub fn root(package: usize, name: &str) -> Export {
        Export {
            def: ItemId::root(package),
            path: name.to_owned(),
            via: Vec::new(),
            is_hidden: false,
        }
    }

    pub fn name(&self) -> &str {
        last_segment(&self.path)
    }

    /// The path without its last segment.
    pub fn parent_path(&self) -> &str {
        self.path.rsplit_once("::").map_or("", |(parent, _)| parent)
    }

    /// Lists the items whose conditions must hold for the path to exist.
    pub fn gates(&self) -> Vec<ItemId> {
        [&self.via[..], &[self.def]].concat()
    }
}

/// How far a path leads.
pub enum PathLookup {
    /// Never empty. Those that lack the fewest features come first.
    Found(Vec<Export>),
    /// The next segment is not in `within`.
    Missing { within: Export, segment: usize },
}

/// A package, and the name of one of its features.
pub type PackageFeature = (usize, String);

/// A field, variant, method or associated item of a type.
#[derive(Clone, Debug)]
pub struct Member {
    pub def: ItemId,
    /// The trait that declares it, and the `impl` that gives it to the type.
    pub of_trait: Option<(ItemId, ItemId)>,
    pub is_behind_deref: bool,
}

impl Member {
    /// Lists the items whose conditions must hold for the type to have it.
    pub fn gates(&self) -> Vec<ItemId> {
        match self.of_trait {
            Some((_, implementation)) => vec![implementation, self.def],
            None => vec![self.def],
        }
    }
}

/// A package's index, with tables of positions in it.
struct Library {
    index: Index,
    /// For each item, those directly in it other than `impl`s.
    children: Vec<Vec<usize>>,
    impls: Vec<usize>,
    /// The type aliases, and the imports with `as`.
    renames: Vec<usize>,
}

/// The standard library and the locked packages. Each is indexed when it is first needed, so every
/// method that is not `async` may block.
///
/// Look-ups list items whichever features they need. [`Catalog::is_enabled`] tells which exist now.
pub struct Catalog {
    pub packages: Vec<Package>,
    /// Why there is only the standard library, if so.
    pub failure: Option<anyhow::Error>,
    pub(super) imports: ImportCache,
    toolchain: Toolchain,
    /// What the build script of each package has said, if a check has seen it run.
    scripts: Vec<Option<ScriptOutput>>,
    store: Store,
    root: PathBuf,
    libraries: Vec<OnceCell<Library>>,
    /// How the members' crates are indexed.
    member_origin: CrateOrigin,
}

impl Catalog {
    // Packages and their items

    /// Opens the catalog for questions about dependencies. If no member has any, cargo is not
    /// asked, and so the members are left out.
    pub async fn open(workspace: &Workspace, job: &Job) -> Result<Catalog> {
        let mut members = workspace.members.iter();
        let has_dependencies = members.any(|member| !member.dependencies.is_empty());
        Catalog::load(workspace, job, has_dependencies).await
    }

    /// Like [`Catalog::open`], but always with the members, and with their private items. Each of
    /// their other targets is one more package, after all real ones, whose `library` is that target.
    pub async fn open_with_members(workspace: &Workspace, job: &Job) -> Result<Catalog> {
        let mut catalog = Catalog::load(workspace, job, !workspace.members.is_empty()).await?;
        catalog.member_origin = CrateOrigin::Own;
        for member in &workspace.members {
            let mut packages = catalog.packages.iter();
            let Some(index) = packages.position(|it| it.id == member.id.repr) else {
                continue;
            };
            for target in &member.targets {
                if TargetKind::from_target(target) != TargetKind::Lib
                    && let Ok(root) = target.src_path.strip_prefix(manifest_dir(member))
                {
                    catalog.packages.push(Package {
                        library: Some((crate_name(target), root.into())),
                        ..catalog.packages[index].clone()
                    });
                    catalog.scripts.push(catalog.scripts[index].clone());
                    catalog.libraries.push(OnceCell::new());
                }
            }
        }
        Ok(catalog)
    }

    async fn load(workspace: &Workspace, job: &Job, asks_cargo: bool) -> Result<Catalog> {
        let toolchain = Toolchain::find(&job.dir, job.args.target_triples.first()).await?;
        let mut packages = graph::std_packages(&toolchain);
        let mut failure = None;
        if asks_cargo {
            match graph::locked_packages(workspace, job, &toolchain.triple).await {
                Ok(locked) => packages.extend(locked),
                Err(error) => {
                    tracing::debug!("the dependencies are unknown: {error:#}");
                    failure = Some(error);
                }
            }
        }
        Ok(Catalog {
            failure,
            ..Catalog::new(packages, toolchain, workspace)
        })
    }

    /// Makes a catalog of other packages, for the same toolchain.
    pub fn with_packages(&self, others: Vec<Package>, workspace: &Workspace) -> Catalog {
        let mut packages = graph::std_packages(&self.toolchain);
        packages.extend(others);
        Catalog::new(packages, self.toolchain.clone(), workspace)
    }

    fn new(packages: Vec<Package>, toolchain: Toolchain, workspace: &Workspace) -> Catalog {
        let outputs = blocking(|| ScriptOutputs::load(workspace));
        let script = |it: &Package| {
            outputs
                .get(&it.id, &toolchain.triple, &workspace.build_dir)
                .cloned()
        };
        Catalog {
            scripts: packages.iter().map(script).collect(),
            libraries: packages.iter().map(|_| OnceCell::new()).collect(),
            packages,
            failure: None,
            imports: ImportCache::default(),
            toolchain,
            store: workspace.store(),
            root: workspace.root.clone(),
            member_origin: CrateOrigin::Dependency,
        }
    }

    /// The target triple that is checked.
    pub fn triple(&self) -> &str {
        &self.toolchain.triple
    }

    pub fn item(&self, def: ItemId) -> &ApiItem {
        &self.library(def.package).index.items[def.item]
    }

    pub fn parent(&self, def: ItemId) -> ItemId {
        let item = self.item(def).parent;
        ItemId { item, ..def }
    }

    /// Lists what is declared directly in an item, other than `impl`s.
    pub fn children(&self, def: ItemId) -> impl Iterator<Item = (ItemId, &ApiItem)> {
        let children = &self.library(def.package).children[def.item];
        self.items_at(def.package, children.iter().copied())
    }

    pub fn items(&self, package: usize) -> impl Iterator<Item = (ItemId, &ApiItem)> {
        self.items_at(package, 0..self.library(package).index.items.len())
    }

    pub fn impls(&self, package: usize) -> impl Iterator<Item = (ItemId, &ApiItem)> {
        self.items_at(package, self.library(package).impls.iter().copied())
    }

    /// Lists the items that give another name to something, such as type aliases.
    pub(super) fn renames(&self, package: usize) -> impl Iterator<Item = (ItemId, &ApiItem)> {
        self.items_at(package, self.library(package).renames.iter().copied())
    }

    /// Lists what a package's index could not see, each with the item around it and its file.
    pub(super) fn gaps(&self, package: usize) -> impl Iterator<Item = (ItemId, &Gap, &str)> {
        let index = &self.library(package).index;
        index.gaps.iter().map(move |gap| {
            let item = gap.parent;
            (ItemId { package, item }, gap, &*index.files[gap.file])
        })
    }

    fn items_at(
        &self,
        package: usize,
        positions: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = (ItemId, &ApiItem)> {
        let items = &self.library(package).index.items;
        positions.map(move |item| (ItemId { package, item }, &items[item]))
    }

    /// Whether a manifest's `[target.NAME]` applies to the target triple that is checked.
    pub fn matches_target(&self, name: &str) -> bool {
        let lines = self.toolchain.cfg.iter();
        let cfg: Vec<Cfg> = lines.filter_map(|line| line.parse().ok()).collect();
        name.parse::<Platform>()
            .is_ok_and(|platform| platform.matches(&self.toolchain.triple, &cfg))
    }

    pub fn has_source(&self, package: usize) -> bool {
        !self.library(package).index.files.is_empty()
    }

    /// Returns the file of an item as rustc would name it, which may be a virtual one.
    fn file(&self, def: ItemId) -> PathBuf {
        let files = &self.library(def.package).index.files;
        let file = files.get(self.item(def).file).map_or("", String::as_str);
        self.packages[def.package].dir.join(file)
    }

    /// Returns the file to open for an item's source.
    pub fn file_on_disk(&self, def: ItemId) -> PathBuf {
        self.toolchain.file_on_disk(&self.file(def))
    }

    /// Returns the line on which an item is declared.
    pub fn span(&self, def: ItemId) -> Span {
        self.span_in(&self.file(def), self.item(def).line)
    }

    /// Returns a line of a package's file.
    pub fn span_in(&self, file: &Path, line: u32) -> Span {
        let name = if paths::is_foreign(file, &self.root) {
            paths::slashed(file)
        } else {
            paths::relative(file, &self.root)
        };
        Span {
            foreign: true,
            ..Span::point(name, line, 0)
        }
    }

    /// Finds the innermost package that holds the file which a span names.
    pub fn package_at(&self, file: &str) -> Option<usize> {
        let file = paths::normalize(&self.root.join(file));
        (0..self.packages.len())
            .filter(|package| file.starts_with(&self.packages[*package].dir))
            .max_by_key(|package| self.packages[*package].dir.as_os_str().len())
    }

    /// Lists the names that a package's changelog puts in the place of `name`. They may not exist.
    /// `parent` has the names of the type and its traits for a member, and is else empty.
    pub fn successors(&self, package: usize, parent: &str, name: &str) -> Vec<String> {
        Changelog::read(&self.packages[package].dir).successors(parent, name)
    }

    fn library(&self, package: usize) -> &Library {
        self.libraries[package].get_or_init(|| {
            let started = Instant::now();
            let index = self.load_index(&self.packages[package], self.scripts[package].as_ref());
            let count = index.items.len();
            let mut children = vec![Vec::new(); count];
            let mut impls = Vec::new();
            let mut renames = Vec::new();
            for (position, item) in index.items.iter().enumerate().skip(1) {
                let is_in_module = index.items[item.parent].kind == ItemKind::Module;
                if is_in_module
                    && item.kind != ItemKind::Glob
                    && item.target.last().is_some_and(|it| *it != item.name)
                {
                    renames.push(position);
                }
                match item.kind {
                    ItemKind::Impl => impls.push(position),
                    _ => children[item.parent].push(position),
                }
            }
            let name = &self.packages[package].name;
            let time = started.elapsed();
            tracing::debug!("{name} has {count} items, read in {time:.0?}");
            Library {
                index,
                children,
                impls,
                renames,
            }
        })
    }

    /// Indexes a package, unless the cache has an index none of whose files has changed.
    fn load_index(&self, package: &Package, script: Option<&ScriptOutput>) -> Index {
        let toolchain = &self.toolchain;
        let library = package.library.as_ref();
        let root = library.map_or(Path::new(""), |(_, root)| root);
        let stamp = |file: &Path| Stamp::read(&toolchain.file_on_disk(&package.dir.join(file)));
        let hash_stamps = |index: &Index| {
            let stamps = index.files.iter().map(|file| stamp(Path::new(file)));
            hash_of(stamps.collect::<Vec<_>>())
        };
        let identity = hash_of((&package.dir, root, &toolchain.triple, self.origin(package)));
        let name = format!("{}-{identity:x}", package.name);
        let used = package
            .dependencies
            .iter()
            .map(|it| &self.packages[it.package]);
        let macro_sources: Vec<_> = used.map(|it| (&it.id, &it.enabled_features)).collect();
        let key = hash_of((root, stamp(root), &toolchain.cfg, script, macro_sources));
        let entry = self.store.named_entry(CacheKind::Api, &name, key);
        if let Some((stamps, index)) = entry.load::<(u64, Index)>()
            && stamps == hash_stamps(&index)
        {
            return index;
        }
        let index = self.with_source(package, script, index_crate);
        // A member's missing file may be written at any time, and has no stamp.
        let lacks_file = index.gaps.iter().any(|gap| gap.cause == GapCause::File);
        if !(package.is_member && lacks_file) {
            entry.store(&(hash_stamps(&index), &index));
        }
        index
    }

    /// Returns all documentation of an item. It reads the item's whole crate.
    pub fn whole_docs(&self, def: ItemId) -> String {
        let script = self.scripts[def.package].as_ref();
        let read = |source: &CrateSource| whole_docs(source, def.item);
        self.with_source(&self.packages[def.package], script, read)
    }

    fn with_source<T>(
        &self,
        package: &Package,
        script: Option<&ScriptOutput>,
        read: impl FnOnce(&CrateSource) -> T,
    ) -> T {
        let library = package.library.as_ref();
        let mut cfg = self.toolchain.cfg.clone();
        cfg.extend(script.into_iter().flat_map(|it| it.cfgs.clone()));
        read(&CrateSource {
            root: library.map_or(Path::new(""), |(_, root)| root),
            read: &|file| self.toolchain.read(&package.dir.join(file)),
            target_cfg: &cfg,
            out_dir: script.map(|it| &*it.out_dir),
            foreign_macro: &|path| self.foreign_macro(package, path),
            origin: self.origin(package),
        })
    }

    fn origin(&self, package: &Package) -> CrateOrigin {
        if package.is_std() {
            CrateOrigin::Std
        } else if package.is_member {
            self.member_origin
        } else {
            CrateOrigin::Dependency
        }
    }

    /// Finds a macro that `user` calls, if a direct dependency defines it. That must be a downloaded
    /// one, since an edit to a local one would not renew the index of `user`.
    fn foreign_macro(&self, user: &Package, path: &[&str]) -> Option<ForeignMacro> {
        let (krate, rest) = path.split_first()?;
        let direct = || {
            let all = user.dependencies.iter();
            all.filter(|it| {
                it.has_kind(DependencyKind::Normal) && self.packages[it.package].source.is_some()
            })
        };
        let root = Export::root(direct().find(|it| it.name == *krate)?.package, krate);
        let segments: Vec<String> = rest.iter().map(ToString::to_string).collect();
        let PathLookup::Found(found) = self.lookup_path(root, &segments) else {
            return None;
        };
        let has_rules =
            |it: &&Export| !self.item(it.def).rules.is_empty() && self.is_enabled(&it.gates());
        let def = found.iter().find(has_rules)?.def;
        Some(ForeignMacro {
            krate: direct().find(|it| it.package == def.package)?.name.clone(),
            rules: self.item(def).rules.clone(),
        })
    }

    // Export paths

    /// Lists the public items of a module or an enum, or only those with one name.
    pub fn exports_in(&self, module: &Export, name: Option<&str>) -> Vec<Export> {
        let mut exports = Vec::new();
        for binding in resolve::bindings(self, module.def, name) {
            if binding.is_public {
                // By custom, such a name is not for users. It is found if it is asked for.
                let is_internal =
                    name.is_none() && self.item(binding.named_by).name.starts_with('_');
                let name = &self.item(binding.named_by).name;
                exports.push(Export {
                    def: binding.def,
                    path: format!("{}::{name}", module.path),
                    via: [module.gates(), binding.via].concat(),
                    is_hidden: module.is_hidden || binding.is_hidden || is_internal,
                });
            }
        }
        exports
    }

    /// Follows a path from `root`, as far as it leads.
    pub fn lookup_path(&self, root: Export, segments: &[String]) -> PathLookup {
        let mut found = vec![root];
        for (segment, name) in segments.iter().enumerate() {
            let has_members = |export: &&Export| self.item(export.def).kind.has_members();
            let within = found.iter().find(has_members).unwrap_or(&found[0]).clone();
            found = self.exports_in(&within, Some(name));
            if found.is_empty() {
                return PathLookup::Missing { within, segment };
            }
            found.sort_by_key(|export| {
                let missing = self.missing_features(&export.gates());
                missing.map_or(usize::MAX, |missing| missing.len())
            });
        }
        PathLookup::Found(found)
    }

    /// Lists every path under `root` that is not hidden, the shortest first and those of preludes
    /// last. A crate that is exported whole is listed, but not entered.
    pub fn exports(&self, root: Export) -> Vec<Export> {
        let mut exports = Vec::new();
        let mut entered = HashSet::from([root.def]);
        let mut pending = VecDeque::from([root]);
        while exports.len() < MAX_EXPORTS
            && let Some(module) = pending.pop_front()
        {
            for export in self.exports_in(&module, None) {
                if export.is_hidden {
                    continue;
                }
                let def = export.def;
                let is_module = !def.is_root() && self.item(def).kind == ItemKind::Module;
                if is_module && !module.path.contains("::prelude") && !entered.contains(&def) {
                    entered.insert(def);
                    pending.push_back(export.clone());
                }
                exports.push(export);
            }
        }
        exports.sort_by_key(|export| export.path.contains("::prelude::"));
        exports
    }

    /// Whether a path may be suggested: it exists with the present features, and is neither hidden
    /// nor deprecated.
    pub fn is_usable(&self, export: &Export) -> bool {
        let kind = self.item(export.def).kind;
        let is_unresolved = matches!(kind, ItemKind::Import | ItemKind::ExternCrate);
        let gates = export.gates();
        !export.is_hidden
            && !is_unresolved
            && !gates.iter().any(|def| self.item(*def).is_deprecated)
            && self.is_enabled(&gates)
    }

    /// Whether the standard library's prelude has this item.
    pub fn is_in_prelude(&self, def: ItemId) -> bool {
        if !self.packages[def.package].is_std() {
            return false;
        }
        let found = resolve::in_prelude(self, &self.item(def).name);
        found.iter().any(|binding| binding.def == def)
    }

    /// Lists the public globs of a module whose source is not among the locked packages.
    pub fn unresolved_globs(&self, module: ItemId) -> Vec<ItemId> {
        self.children(module)
            .filter(|(_, item)| item.kind == ItemKind::Glob && item.is_public)
            .map(|(glob, _)| glob)
            .filter(|glob| resolve::follow(self, *glob).is_empty())
            .collect()
    }

    // Features

    /// Whether all of these items exist with the features that are on.
    pub fn is_enabled(&self, defs: &[ItemId]) -> bool {
        self.missing_features(defs)
            .is_some_and(|missing| missing.is_empty())
    }

    /// Returns the features to turn on for all of these to exist, or `None` if none would do.
    pub fn missing_features(&self, defs: &[ItemId]) -> Option<BTreeSet<PackageFeature>> {
        self.features_beyond(defs, |package, name| {
            package.enabled_features.contains(name)
        })
    }

    /// Returns the features that these items need, be they on or off.
    pub fn required_features(&self, defs: &[ItemId]) -> Option<BTreeSet<PackageFeature>> {
        self.features_beyond(defs, |_, _| false)
    }

    fn features_beyond(
        &self,
        defs: &[ItemId],
        is_enabled: impl Fn(&Package, &str) -> bool,
    ) -> Option<BTreeSet<PackageFeature>> {
        let mut features = BTreeSet::new();
        for mut def in defs.iter().copied() {
            let package = &self.packages[def.package];
            let is_on = |name: &str| {
                let (name, _) = package.features.get_key_value(name)?;
                Some(is_enabled(package, name))
            };
            while !def.is_root() {
                for name in self.item(def).condition.missing_features(&is_on)? {
                    features.insert((def.package, name.to_owned()));
                }
                def = self.parent(def);
            }
        }
        Some(features)
    }

    /// Chooses the fewest and smallest features of `package` that turn on all that are `wanted`, in
    /// whichever package those are.
    pub fn enabling_features(
        &self,
        package: usize,
        wanted: &BTreeSet<PackageFeature>,
    ) -> Option<Vec<String>> {
        let features = &self.packages[package].features;
        let offered: Vec<(&String, BTreeSet<PackageFeature>)> = features
            .keys()
            .filter(|name| !name.starts_with('_') && *name != "default")
            .map(|name| (name, self.implied_features(package, name)))
            .collect();
        // Cargo makes a feature of each optional dependency. If another feature only wraps that
        // one, the wrapper is meant for users.
        let is_wrapped = |name: &String| {
            let wraps = |entries: &Vec<String>| entries == std::slice::from_ref(name);
            features[name] == [format!("dep:{name}")] && features.values().any(wraps)
        };
        let mut chosen: Vec<(&String, &BTreeSet<PackageFeature>)> = Vec::new();
        for feature in wanted {
            if chosen.iter().any(|(_, implied)| implied.contains(feature)) {
                continue;
            }
            let enough = offered.iter().filter(|(_, all)| all.contains(feature));
            let (name, implied) = enough
                .min_by_key(|(name, all)| (is_wrapped(name), all.len(), **name != feature.1))?;
            chosen.retain(|(earlier, _)| !implied.contains(&(package, (*earlier).clone())));
            chosen.push((name, implied));
        }
        Some(chosen.into_iter().map(|(name, _)| name.clone()).collect())
    }

    /// Returns all that a feature turns on, itself included.
    fn implied_features(&self, package: usize, feature: &str) -> BTreeSet<PackageFeature> {
        let mut implied = BTreeSet::new();
        let mut pending = vec![(package, feature.to_owned())];
        while let Some((index, feature)) = pending.pop() {
            let package = &self.packages[index];
            let entries = package.features.get(&feature);
            if !implied.insert((index, feature)) {
                continue;
            }
            for entry in entries.into_iter().flatten() {
                let Some((key, inner)) = entry.split_once('/') else {
                    pending.push((index, entry.clone()));
                    continue;
                };
                let name = key.trim_end_matches('?');
                if let Some(used) = package.dependencies.iter().find(|used| used.key == name) {
                    pending.push((used.package, inner.to_owned()));
                }
                if package.features.contains_key(key) {
                    pending.push((index, key.to_owned()));
                }
            }
        }
        implied
    }

    // Members of types

    /// Returns the type that an item stands for, looking through aliases.
    pub fn receiver(&self, def: ItemId) -> Receiver {
        Receiver::from_item(self, def)
    }

    /// Lists the public members of a type: its own, those of its traits, and then those behind
    /// `Deref`. Besides the type's own package, the `extra` ones are searched for `impl`s.
    pub fn members(&self, receiver: &Receiver, extra: &[usize]) -> Vec<Member> {
        let mut members = Vec::new();
        let mut receiver = receiver.clone();
        for derefs in 0..MAX_DEREFS {
            let mut add_children = |owner: ItemId, of_trait| {
                if self.item(owner).is_hidden {
                    return;
                }
                for (def, item) in self.children(owner) {
                    if item.is_offered() && !item.name.starts_with("__") {
                        members.push(Member {
                            def,
                            of_trait,
                            is_behind_deref: derefs > 0,
                        });
                    }
                }
            };
            match receiver {
                Receiver::Declared(def) if self.item(def).kind == ItemKind::Trait => {
                    add_children(def, Some((def, def)));
                }
                Receiver::Declared(ty) | Receiver::Instance { ty, .. } => add_children(ty, None),
                Receiver::Primitive(_) => {}
            }
            let impls = self.impls_for(&receiver, extra);
            for &implementation in &impls {
                if self.item(implementation).of_trait.is_empty() {
                    add_children(implementation, None);
                }
            }
            for (declared, implementation) in self.traits(&receiver, &impls, extra) {
                add_children(declared, Some((declared, implementation)));
            }
            match self.deref_target(&impls) {
                Some(target) => receiver = self.receiver(target),
                None => break,
            }
        }
        members
    }

    /// Lists the `impl`s for this very type, in its own package and in the `extra` ones.
    pub fn impls_for(&self, receiver: &Receiver, extra: &[usize]) -> Vec<ItemId> {
        impls_for_type(self, receiver, &self.packages_with_impls(receiver, extra))
    }

    fn packages_with_impls(&self, receiver: &Receiver, extra: &[usize]) -> BTreeSet<usize> {
        let own = match receiver.without_arguments() {
            Receiver::Declared(def) if !self.packages[def.package].is_std() => vec![def.package],
            _ => (0..STD_CRATES.len()).collect(),
        };
        own.iter().chain(extra).copied().collect()
    }

    /// Whether an `impl` is for a public type. One that cannot be found, such as a primitive
    /// one, counts as public.
    pub fn is_for_public_type(&self, implementation: ItemId) -> bool {
        let types = resolve::path(self, implementation, &self.item(implementation).target);
        types.is_empty() || types.iter().any(|ty| self.item(ty.def).is_offered())
    }

    /// Finds the trait that an `impl` implements.
    pub fn trait_of(&self, implementation: ItemId) -> Option<ItemId> {
        let found = resolve::path(self, implementation, &self.item(implementation).of_trait);
        let mut defs = found.iter().map(|binding| binding.def);
        defs.find(|def| self.item(*def).kind == ItemKind::Trait)
    }

    /// Whether a type only points to its type argument, as `Arc` does.
    pub fn is_pointer(&self, receiver: &Receiver) -> bool {
        let target = self.deref_target(&self.impls_for(receiver, &[]));
        target.is_some_and(|target| self.receiver(target) == Receiver::Declared(target))
    }

    /// Finds the associated type `Target`, if one of these `impl`s is of `Deref`.
    fn deref_target(&self, impls: &[ItemId]) -> Option<ItemId> {
        let is_deref = |def: &&ItemId| trait_name(self.item(**def)) == Some("Deref");
        let mut members = self.children(*impls.iter().find(is_deref)?);
        let (target, _) = members.find(|(_, item)| item.name == "Target")?;
        Some(target)
    }

    /// Lists the public traits of a type, each with its `impl`. They come from the type's own
    /// `impls`, and then from the blanket ones whose bounds the traits so far fulfil.
    fn traits(
        &self,
        receiver: &Receiver,
        impls: &[ItemId],
        extra: &[usize],
    ) -> Vec<(ItemId, ItemId)> {
        let mut traits = Vec::new();
        let mut seen = HashSet::new();
        let mut packages = self.packages_with_impls(receiver, extra);
        let mut fulfilled = HashSet::from(AUTO_TRAITS);
        if let Receiver::Declared(def) = receiver.without_arguments() {
            fulfilled.insert(&self.item(def).name);
        }
        let mut pending = impls.to_vec();
        for _ in 0..=MAX_BLANKET_DEPTH {
            for implementation in pending {
                let name = trait_name(self.item(implementation));
                let is_on = self.is_enabled(&[implementation]);
                // Another package may have a trait of the same name.
                if !seen.insert((implementation.package, name, is_on)) {
                    continue;
                }
                if is_on {
                    fulfilled.extend(name);
                }
                if let Some(declared) = self.trait_of(implementation)
                    && self.item(declared).is_offered()
                {
                    traits.push((declared, implementation));
                    if !self.packages[declared.package].is_std() {
                        packages.insert(declared.package);
                    }
                }
            }
            let applies = |(_, item): &(ItemId, &ApiItem)| {
                item.name.is_empty() && item.bounds.iter().all(|it| fulfilled.contains(&**it))
            };
            let all = packages.iter().flat_map(|package| self.impls(*package));
            pending = all.filter(applies).map(|(def, _)| def).collect();
        }
        traits
    }
}

fn trait_name(implementation: &ApiItem) -> Option<&str> {
    implementation.of_trait.last().map(String::as_str)
}
