//! Reads what `cargo metadata` does not report of a Cargo.toml: where its entries are, a few
//! settings, and the contents of versions that cargo has not seen.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use cargo_metadata::DependencyKind::{self, Build, Development, Normal};
use toml_edit::{Document, Item, Key};

use super::{entries, strings};
use crate::diagnostic::{SourceFile, Span};
use crate::workspace::files::{MANIFEST, read_text};

/// The tables of a package's dependencies, the most important first. Cargo accepts the spellings
/// with an underscore before edition 2024.
const SECTIONS: [(&str, DependencyKind); 5] = [
    ("dependencies", Normal),
    ("build-dependencies", Build),
    ("build_dependencies", Build),
    ("dev-dependencies", Development),
    ("dev_dependencies", Development),
];

/// Returns the usual name of the table for this kind of dependency.
pub fn section_name(kind: DependencyKind) -> &'static str {
    let section = SECTIONS.iter().find(|(_, known)| *known == kind);
    section.unwrap_or(&SECTIONS[0]).0
}

/// The kind of table that declares a dependency.
#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    /// One of the package's own, which may be under a `[target]`.
    Package(DependencyKind),
    /// `[workspace.dependencies]`.
    Workspace,
    /// `[patch]` or `[replace]`.
    Patch,
}

/// One entry of a table of dependencies.
pub struct Dependency<'a> {
    pub section: Section,
    /// The target triple or `cfg(…)` of the `[target]` table that holds it.
    pub target: Option<&'a str>,
    pub(super) key: &'a Key,
    pub(super) item: &'a Item,
}

impl<'a> Dependency<'a> {
    /// Returns its key, which is the package's name unless it has a `package` field.
    pub fn name(&self) -> &'a str {
        self.key.get()
    }

    pub fn path(&self) -> Option<&'a str> {
        self.item.get("path")?.as_str()
    }

    pub fn is_optional(&self) -> bool {
        self.item.get("optional").and_then(Item::as_bool) == Some(true)
    }
}

/// What a package asks of one dependency, in all its tables together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declaration {
    pub package: String,
    /// The requirement.
    pub version: Option<String>,
    pub is_from_default_registry: bool,
    pub features: BTreeSet<String>,
    pub has_default_features: bool,
}

/// A parsed Cargo.toml with its text.
pub struct Manifest {
    pub(super) source: SourceFile,
    pub(in crate::workspace) root: Item,
}

impl Manifest {
    /// Returns `None` if the text is not TOML. Reporting that is left to cargo.
    pub fn parse(text: impl Into<String>) -> Option<Manifest> {
        let source = SourceFile::new(MANIFEST, text.into());
        let root = Item::Table(Document::parse(&source.text).ok()?.into_table());
        Some(Manifest { source, root })
    }

    /// Like [`Manifest::parse`], for spans and edits that name the file of `source`.
    pub fn from_source(source: &SourceFile) -> Option<Manifest> {
        let mut manifest = Manifest::parse(&source.text)?;
        manifest.source.name = source.name.clone();
        Some(manifest)
    }

    pub fn read(file: &Path) -> Option<Manifest> {
        Manifest::parse(read_text(file)?)
    }

    /// Lists every dependency: the package's in the order of [`SECTIONS`], with each plain table
    /// before those under a `[target]`, then the workspace's, and then the patches.
    pub fn dependencies(&self) -> Vec<Dependency<'_>> {
        let mut tables = Vec::new();
        for (name, kind) in SECTIONS {
            let section = Section::Package(kind);
            tables.push((section, None, self.root.get(name)));
            for (target, table) in entries(self.root.get("target")) {
                tables.push((section, Some(target.get()), table.get(name)));
            }
        }
        tables.push((
            Section::Workspace,
            None,
            self.get("workspace", "dependencies"),
        ));
        for (_, table) in entries(self.root.get("patch")) {
            tables.push((Section::Patch, None, Some(table)));
        }
        tables.push((Section::Patch, None, self.root.get("replace")));

        let mut dependencies = Vec::new();
        for (section, target, table) in tables {
            dependencies.extend(entries(table).map(|(key, item)| Dependency {
                section,
                target,
                key,
                item,
            }));
        }
        dependencies
    }

    /// Returns the name of the table for this kind of dependency, as this manifest spells it.
    pub(super) fn spelling_of(&self, kind: DependencyKind) -> &'static str {
        let mut sections = SECTIONS.iter();
        let present = sections.find(|(name, it)| *it == kind && self.root.get(name).is_some());
        present.map_or(section_name(kind), |(name, _)| name)
    }

    /// Lists the entries with the key `name`, and then those that rename a package of that name.
    /// Patches are left out.
    pub fn dependencies_named(&self, name: &str) -> Vec<Dependency<'_>> {
        let mut found = self.dependencies();
        found.retain(|dependency| {
            let package = dependency.item.get("package").and_then(Item::as_str);
            dependency.section != Section::Patch
                && (dependency.name() == name || package == Some(name))
        });
        found.sort_by_key(|dependency| dependency.name() != name);
        found
    }

    /// Adds up the package's entries for the dependency `key`, with what they inherit from the
    /// workspace's manifest and what the package's `enabled` features pass on.
    pub fn declaration(
        &self,
        key: &str,
        workspace: Option<&Manifest>,
        enabled: &BTreeSet<String>,
    ) -> Option<Declaration> {
        let inherited = workspace.and_then(|it| it.get("workspace", "dependencies")?.get(key));
        let mut own = self.dependencies();
        own.retain(|it| it.name() == key && matches!(it.section, Section::Package(_)));
        let layers = |entry: &Dependency<'_>| -> Vec<Item> {
            let mut layers = vec![entry.item.clone()];
            if entry.item.get("workspace").is_some() {
                layers.extend(inherited.cloned());
            }
            layers
        };
        let source = layers(own.first()?).pop()?;
        let text = |field| source.get(field).and_then(Item::as_str);
        let mut declaration = Declaration {
            package: text("package").unwrap_or(key).to_owned(),
            version: text("version").or(source.as_str()).map(str::to_owned),
            is_from_default_registry: ["path", "git", "registry"].map(text) == [None; 3],
            ..Declaration::default()
        };
        let default_features = |item: &Item| {
            let field = item.get("default-features");
            field.or(item.get("default_features"))?.as_bool()
        };
        for layers in own.iter().map(layers) {
            let features = layers.iter().flat_map(|it| strings(it.get("features")));
            declaration.features.extend(features.map(str::to_owned));
            // A member can turn on the default features of its workspace's entry, and not off.
            declaration.has_default_features |= default_features(&layers[0]) == Some(true)
                || layers.last().and_then(default_features) != Some(false);
        }
        let values = enabled
            .iter()
            .flat_map(|it| strings(self.get("features", it)));
        for (dependency, feature) in values.filter_map(|it| it.split_once('/')) {
            if dependency.trim_end_matches('?') == key {
                declaration.features.insert(feature.to_owned());
            }
        }
        Some(declaration)
    }

    /// Returns the span of the key that first declares the dependency `name`.
    pub fn dependency_span(&self, name: &str) -> Option<Span> {
        self.source
            .span(self.dependencies_named(name).first()?.key.span()?)
    }

    /// Lists the dependencies that `old` lacks or declares differently, each with its line.
    pub fn changed_dependencies(&self, old: &Manifest) -> Vec<(Dependency<'_>, u32)> {
        let before = old.dependencies();
        let mut changed = Vec::new();
        for new in self.dependencies() {
            let is_unchanged = before.iter().any(|former| {
                (former.name(), former.section, former.target)
                    == (new.name(), new.section, new.target)
                    && old.content(former.item) == self.content(new.item)
            });
            if !is_unchanged {
                let line = self.line_of(new.key);
                changed.push((new, line));
            }
        }
        changed
    }

    /// Lists the features that `old` lacks or defines differently, each with its line.
    pub fn changed_features(&self, old: &Manifest) -> Vec<(&str, u32)> {
        let mut changed = Vec::new();
        for (key, item) in entries(self.root.get("features")) {
            let former = old.get("features", key);
            if former.is_none_or(|former| old.content(former) != self.content(item)) {
                changed.push((key.get(), self.line_of(key)));
            }
        }
        changed
    }

    /// Writes an item without its layout, for comparing it with another.
    fn content(&self, item: &Item) -> String {
        match item.as_table_like() {
            Some(table) => {
                let field = |(key, value)| format!("{key}={};", self.content(value));
                table.iter().map(field).collect()
            }
            None => self.text_of(item).split_whitespace().collect(),
        }
    }

    /// Returns the package's name, unless cargo would refuse it, as it would a template's.
    pub fn package_name(&self) -> Option<&str> {
        let name = self.package()?.get("name")?.as_str()?;
        if !is_plain_name(name) || name.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
            return None;
        }
        Some(name)
    }

    pub fn package_name_span(&self) -> Option<Span> {
        self.source.span(self.package()?.get("name")?.span()?)
    }

    /// Lists the files that are build scripts if they exist, relative to the package.
    pub fn build_scripts(&self) -> Vec<&str> {
        let Some(package) = self.package() else {
            return Vec::new();
        };
        match package.get("build") {
            Some(build) if build.as_bool() != Some(true) => strings(Some(build)).collect(),
            _ => vec!["build.rs"],
        }
    }

    pub fn is_proc_macro(&self) -> bool {
        let is_set = |key| self.get("lib", key).and_then(Item::as_bool) == Some(true);
        is_set("proc-macro") || is_set("proc_macro") || self.has_crate_type(&["proc-macro"])
    }

    /// Whether it builds a library whose file name has no hash.
    pub fn has_native_library(&self) -> bool {
        self.has_crate_type(&["dylib", "cdylib", "staticlib"])
    }

    /// Whether the library or an example has one of these crate types.
    fn has_crate_type(&self, types: &[&str]) -> bool {
        let examples = (0_usize..).map_while(|index| self.root.get("example")?.get(index));
        examples
            .chain(self.root.get("lib"))
            .flat_map(|target| strings(target.get("crate-type").or(target.get("crate_type"))))
            .any(|crate_type| types.contains(&crate_type))
    }

    pub fn is_workspace_root(&self) -> bool {
        self.root.get("workspace").is_some()
    }

    /// Whether it may inherit a field from the manifest of a workspace above it.
    pub fn may_inherit(&self) -> bool {
        fn has_workspace_key(item: &Item) -> bool {
            entries(Some(item)).any(|(key, inner)| key == "workspace" || has_workspace_key(inner))
        }
        !self.is_workspace_root() && has_workspace_key(&self.root)
    }

    /// Returns the version of the feature resolver, if the manifest sets one.
    pub fn resolver(&self) -> Option<&str> {
        let resolver = self.get("workspace", "resolver");
        resolver.or(self.get("package", "resolver"))?.as_str()
    }

    /// Whether a target has `harness = false`. `kind` is the name of its table, such as `test`.
    pub fn has_own_harness(&self, kind: &str, name: &str) -> bool {
        let Some(section) = self.root.get(kind) else {
            return false;
        };
        let entries = (0..).map_while(|index| section.get(index));
        entries.chain([section]).any(|target| {
            target.get("harness").and_then(Item::as_bool) == Some(false)
                && target
                    .get("name")
                    .and_then(Item::as_str)
                    .is_none_or(|it| kind == "lib" || it == name)
        })
    }

    /// Returns the paths and globs of `default-members`, if the manifest has that list.
    pub fn default_members(&self) -> Option<Vec<&str>> {
        Some(strings(Some(self.get("workspace", "default-members")?)).collect())
    }

    /// Returns the line of a key that is spelled as in cargo's warnings, such as `bin.0.nam`.
    pub fn line_of_key(&self, dotted_key: &str) -> Option<u32> {
        let mut names = dotted_key.split('.');
        let last = names.next_back()?;
        let mut item = &self.root;
        for name in names {
            item = item
                .get(name)
                .or_else(|| item.get(name.parse::<usize>().ok()?))?;
        }
        Some(self.line_of(item.as_table_like()?.key(last)?))
    }

    /// Finds the line of the one entry that `rate` rates highest and above 0. It gets each entry's
    /// key, and the strings and numbers of its value.
    pub fn line_of_best_entry(&self, rate: impl Fn(&str, &[&str]) -> usize) -> Option<u32> {
        let mut rated = Vec::new();
        let mut tables = vec![&self.root];
        while let Some(table) = tables.pop() {
            // Cargo does not read what is under `metadata`.
            for (key, item) in entries(Some(table)).filter(|(key, _)| key.get() != "metadata") {
                let elements = (0..).map_while(|index| item.get(index));
                let (inner, values): (Vec<_>, Vec<_>) =
                    elements.chain([item]).partition(|it| it.is_table_like());
                let values: Vec<&str> = values
                    .into_iter()
                    .map(|it| it.as_str().unwrap_or(self.text_of(it)))
                    .collect();
                rated.push((rate(key.get(), &values), self.line_of(key)));
                tables.extend(inner);
            }
        }
        rated.sort_unstable();
        let (best, line) = rated.pop()?;
        let is_tied = rated.iter().any(|other| other.0 == best && other.1 != line);
        if best == 0 || is_tied {
            return None;
        }
        Some(line)
    }

    /// Finds the entry of `metadata.diag` that has one of `names` as a string in its value, or else
    /// as its key. If `metadata.diag` is not a table, this is its whole value.
    pub fn find_setting(&self, names: &[&str]) -> Option<Range<usize>> {
        let settings_in = |table| self.get(table, "metadata")?.get("diag");
        let settings = settings_in("workspace").or(settings_in("package"))?;
        if !settings.is_table_like() {
            return settings.span();
        }
        let has_name = |value: &Item| {
            let text = self.text_of(value);
            names
                .iter()
                .any(|name| text.contains(&format!("\"{name}\"")))
        };
        let by_key = || entries(Some(settings)).find(|(key, _)| names.contains(&key.get()));
        let (key, value) = entries(Some(settings))
            .find(|(_, value)| has_name(value))
            .or_else(by_key)?;
        Some(key.span()?.start..value.span()?.end)
    }

    fn package(&self) -> Option<&Item> {
        self.root.get("package").or(self.root.get("project"))
    }

    fn get(&self, table: &str, key: &str) -> Option<&Item> {
        self.root.get(table)?.get(key)
    }

    fn line_of(&self, key: &Key) -> u32 {
        self.source.line_at(key.span().unwrap_or_default().start)
    }

    /// Returns a value as it is written.
    pub(super) fn text_of(&self, item: &Item) -> &str {
        let bytes = item.span().unwrap_or_default();
        self.source.text.get(bytes).unwrap_or_default()
    }
}

/// Whether a package spec is only a name, without a version or a source.
pub fn is_plain_name(spec: &str) -> bool {
    let is_allowed = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    !spec.is_empty() && spec.chars().all(is_allowed)
}
