//! Searches the APIs as the code at one error sees them: the crates that it can name, the types
//! that rustc prints, and the features that an item needs.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::questions::{ErrorContext, path_segments};
use super::{ManifestChange, changelog_note, describe_features};
use crate::api::{
    Catalog, Changelog, Dependency, DependencyKind, Export, ItemId, Package, PackageFeature,
    PathLookup, Receiver, STD,
};
use crate::diagnostic::{Note, NoteKind, phrases};
use crate::syntax::ItemKind;
use crate::text::tokens;
use crate::workspace;

/// What the answer to one question adds to an error.
pub struct Answer {
    pub notes: Vec<Note>,
    /// The real names of the type or the module. An error shows only one such list.
    pub list: Option<Note>,
    pub change: Option<ManifestChange>,
    /// The one item that is proven to stand for a missing name. It has no note in `notes`.
    pub replacement: Option<Replacement>,
    /// Whether it shows rustc's guesses to be wrong.
    pub overrules_rustc: bool,
}

impl Answer {
    /// An answer that takes the place of rustc's guesses.
    pub fn overruling(note: Note) -> Answer {
        Answer::new(vec![note], true)
    }

    /// An answer that leaves rustc's guesses standing.
    pub fn additional(note: Note) -> Answer {
        Answer::new(vec![note], false)
    }

    pub fn new(notes: Vec<Note>, overrules_rustc: bool) -> Answer {
        Answer {
            notes,
            list: None,
            change: None,
            replacement: None,
            overrules_rustc,
        }
    }

    pub fn with_change(self, change: Option<ManifestChange>) -> Answer {
        Answer { change, ..self }
    }
}

/// The item to write in the place of a missing path or member.
pub struct Replacement {
    /// The missing member, or the last segment of the failing path that `path` replaces. The
    /// segments after it stay.
    pub old_name: String,
    pub def: ItemId,
    /// The whole path from the crate's name on, or only the name of a member.
    pub path: String,
    /// The path of a trait that must be imported for the member.
    pub import: Option<String>,
}

/// All exports of a package, by its index and its name in code. It serves every error of a run.
pub type ExportCache = RefCell<HashMap<(usize, String), Rc<[Export]>>>;

/// The catalog of APIs, seen from the code at one error.
pub struct ApiLookup<'a> {
    pub catalog: &'a Catalog,
    pub context: &'a ErrorContext<'a>,
    /// The section of the manifest that the failing target takes its dependencies from.
    pub section: DependencyKind,
    /// The dependencies that the code can name. Those that its file mentions come first.
    pub dependencies: Vec<&'a Dependency>,
    pub mentioned: Vec<&'a Dependency>,
    exports: &'a ExportCache,
}

impl<'a> ApiLookup<'a> {
    pub fn new(catalog: &'a Catalog, context: &'a ErrorContext, exports: &'a ExportCache) -> Self {
        use DependencyKind::{Build, Development, Normal};
        let section = context.section;
        let is_visible = |dependency: &&Dependency| match section {
            Build => dependency.has_kind(Build),
            // A library's unit tests may use its dev-dependencies.
            _ => dependency.has_kind(Normal) || dependency.has_kind(Development),
        };
        let (mentioned, others): (Vec<_>, Vec<_>) = dependencies_of(context.member, catalog)
            .filter(is_visible)
            .partition(|dependency| context.file_mentions(&dependency.name));
        ApiLookup {
            catalog,
            context,
            section,
            dependencies: [&mentioned[..], &others].concat(),
            mentioned,
            exports,
        }
    }

    pub fn package_of(&self, def: ItemId) -> &'a Package {
        &self.catalog.packages[def.package]
    }

    /// The root of the dependency or the standard crate that the code knows under this name.
    pub fn crate_root(&self, name: &str) -> Option<Export> {
        let mut packages = self.catalog.packages.iter();
        let package = match self.dependencies.iter().find(|it| it.name == name) {
            Some(dependency) => dependency.package,
            None => packages.position(|it| it.is_std() && it.name == name)?,
        };
        Some(Export::root(package, name))
    }

    /// What a path that starts with a crate's name leads to.
    pub fn resolve(&self, path: &[String]) -> Vec<Export> {
        let root = path.first().and_then(|name| self.crate_root(name));
        root.map_or(Vec::new(), |root| self.resolve_in(root, &path[1..]))
    }

    pub fn resolve_in(&self, root: Export, segments: &[String]) -> Vec<Export> {
        match self.catalog.lookup_path(root, segments) {
            PathLookup::Found(exports) => exports,
            PathLookup::Missing { .. } => Vec::new(),
        }
    }

    /// All that a package exports, with paths that start with `name`.
    pub fn exports(&self, package: usize, name: &str) -> Rc<[Export]> {
        let mut cache = self.exports.borrow_mut();
        let entry = cache.entry((package, name.to_owned()));
        let list = || self.catalog.exports(Export::root(package, name)).into();
        entry.or_insert_with(list).clone()
    }

    /// The best path by which the code can name an item.
    pub fn path_to(&self, def: ItemId) -> Option<Export> {
        let find = |package, name: &str| {
            let exports = self.exports(package, name);
            let paths = exports.iter().filter(|export| export.def == def);
            let best = paths.min_by_key(|export| !self.catalog.is_enabled(&export.gates()));
            best.cloned()
        };
        if self.package_of(def).is_std() {
            return find(STD, "std");
        }
        let mut dependencies = self.dependencies.clone();
        dependencies.sort_by_key(|dependency| dependency.package != def.package);
        dependencies
            .iter()
            .find_map(|it| find(it.package, &it.name))
    }

    /// Whether a trait is in the prelude, or the failing file imports it.
    pub fn is_in_scope(&self, of_trait: ItemId) -> bool {
        if self.catalog.is_in_prelude(of_trait) {
            return true;
        }
        let name = &self.catalog.item(of_trait).name;
        self.context.imports.iter().any(|import| {
            let mut path = import.path.clone();
            if import.name == "*" {
                path.push(name.clone());
            }
            path.last() == Some(name) && self.resolve(&path).iter().any(|it| it.def == of_trait)
        })
    }

    /// The types that rustc may mean by `ty`. There are several if the name is ambiguous.
    pub fn receivers(&self, ty: &str) -> Vec<Receiver> {
        if let [name] = path_segments(ty).as_slice()
            && let Some(primitive) = Receiver::primitive(name)
        {
            return vec![primitive];
        }
        let pointee = ty.trim_start_matches('&').trim_start_matches("mut ");
        let found = if pointee.starts_with("impl ") || pointee.starts_with("dyn ") {
            self.find_printed(ty, &[ItemKind::Trait])
        } else {
            self.find_printed(ty, &[ItemKind::Struct, ItemKind::Enum])
        };
        found.into_iter().map(Receiver::Declared).collect()
    }

    /// Finds a type or trait as rustc prints it, which is without its path where possible. The
    /// search goes ever further from the failing file, until something fits.
    pub fn find_printed(&self, printed: &str, kinds: &[ItemKind]) -> Vec<ItemId> {
        let catalog = self.catalog;
        let path = path_segments(printed);
        let Some(name) = path.last() else {
            return Vec::new();
        };
        let among = |exports: &[Export]| -> Vec<ItemId> {
            let named = exports.iter().filter(|export| export.name() == name);
            let fits = |def: &ItemId| !def.is_root() && kinds.contains(&catalog.item(*def).kind);
            named.map(|export| export.def).filter(fits).collect()
        };
        let in_crate = |it: &Dependency| among(&self.exports(it.package, &it.name));
        let mut found = Vec::new();
        if let Some((first, rest)) = self.context.expand_import(&path).split_first() {
            let mut indirect = packages_with_library(catalog, first);
            let indirect = indirect.next_back().map(|it| Export::root(it, first));
            if let Some(root) = self.crate_root(first).or(indirect) {
                found = among(&self.resolve_in(root, rest));
            }
        }
        if found.is_empty() {
            found.extend(self.mentioned.iter().copied().flat_map(in_crate));
            found.extend(among(&self.exports(STD, "std")));
        }
        if found.is_empty() {
            found.extend(self.dependencies.iter().copied().flat_map(in_crate));
        }
        if found.is_empty() {
            for direct in &self.mentioned {
                let indirect = catalog.packages[direct.package].dependencies.iter();
                let indirect = indirect.filter(|it| it.has_kind(DependencyKind::Normal));
                found.extend(indirect.flat_map(in_crate));
            }
        }
        found.sort();
        found.dedup();
        let printed_generics = generic_names(printed);
        prefer(&mut found, |def| {
            generic_names(&catalog.item(*def).signature) == printed_generics
        });
        if found.len() > 1 {
            prefer(&mut found, |def| catalog.is_in_prelude(*def));
        }
        found
    }

    /// A note that quotes an item's signature, unless its name says all.
    pub fn quoting(&self, text: String, def: ItemId) -> Note {
        let item = self.catalog.item(def);
        let mut note = help(text);
        if !item.signature.is_empty() && !matches!(item.kind, ItemKind::Module | ItemKind::Macro) {
            note.quote = Some(item.signature.as_str().into());
            note.span = Some(self.catalog.span(def));
        }
        note
    }

    /// Names the features for the one of `items` that lacks the fewest. Each item comes with all
    /// that must be on for it. `None` if one is there already, or no feature brings any.
    pub fn missing_features(
        &self,
        subject: &str,
        items: impl Iterator<Item = (ItemId, Vec<ItemId>)>,
    ) -> Option<Answer> {
        let possible =
            items.filter_map(|(def, gates)| Some((def, self.catalog.missing_features(&gates)?)));
        let (def, needs) = possible.min_by_key(|(_, needs)| needs.len())?;
        let (first_package, _) = needs.first()?;
        let change = self.enabling(&needs);
        let (package, features) =
            if let Some(ManifestChange::Features { key, features, .. }) = &change {
                (key, features.clone())
            } else {
                let features = needs.iter().map(|(_, name)| name.clone()).collect();
                (&self.catalog.packages[*first_package].name, features)
            };
        let mut notes = Vec::new();
        let mut named = self.context.features_named_by_rustc();
        if !named.any(|name| features == [name]) {
            let text = format!("{subject} needs {}", describe_features(&features, package));
            notes.push(self.quoting(text, def));
        }
        Some(Answer::new(notes, true).with_change(change))
    }

    /// The change that turns on a feature which rustc names, for an item that we did not find.
    pub fn enabling_feature_named_by_rustc(&self) -> Option<ManifestChange> {
        let need = self.context.error.notes.iter().find_map(|note| {
            let package = self.catalog.package_at(&note.span.as_ref()?.file)?;
            Some((package, phrases::gating_feature(&note.text)?.to_owned()))
        })?;
        self.enabling(&[need].into())
    }

    /// The change to a direct dependency that turns on these features, in whichever package.
    pub fn enabling(&self, needs: &BTreeSet<PackageFeature>) -> Option<ManifestChange> {
        let mut dependencies = self.dependencies.clone();
        dependencies.sort_by_key(|it| needs.iter().all(|(package, _)| *package != it.package));
        dependencies.into_iter().find_map(|dependency| {
            Some(ManifestChange::Features {
                features: self.catalog.enabling_features(dependency.package, needs)?,
                key: dependency.key.clone(),
                section: self.section,
            })
        })
    }

    /// The names that replace `name`, by the changelogs of a package and of the crates through
    /// which the failing file may reach it.
    pub fn successors(&self, package: usize, parent: &str, name: &str) -> Vec<String> {
        let mentioned = self.mentioned.iter().map(|dependency| dependency.package);
        let facades = mentioned.filter(|it| depends_on(&self.catalog.packages[*it], package));
        let packages = facades.chain([package]);
        packages
            .flat_map(|it| self.catalog.successors(it, parent, name))
            .collect()
    }

    /// Adds what a package's changelog says of a name that `parent` lacks, unless the answer has
    /// its replacement.
    pub fn quote_changelog(&self, answer: &mut Answer, package: usize, parent: &str, name: &str) {
        let package = &self.catalog.packages[package];
        if answer.replacement.is_none()
            && !package.is_member
            && let Some(entry) = Changelog::read(&package.dir).entry_about(parent, name)
            && entry.starts_with(name)
        {
            answer.notes.push(changelog_note(entry, self.catalog));
        }
    }
}

pub fn help(text: String) -> Note {
    Note::plain(NoteKind::Help, text)
}

/// The resolved dependencies of a member of the workspace.
pub fn dependencies_of<'a>(
    member: &workspace::Package,
    catalog: &'a Catalog,
) -> std::slice::Iter<'a, Dependency> {
    let package = catalog.packages.iter().find(|it| it.id == member.id.repr);
    package.map_or(&[][..], |it| &it.dependencies).iter()
}

/// Whether `user` depends directly on the package with this index.
pub fn depends_on(user: &Package, package: usize) -> bool {
    user.dependencies.iter().any(|it| it.package == package)
}

/// The index of each package whose library has this name. Several versions may be locked.
pub fn packages_with_library(
    catalog: &Catalog,
    name: &str,
) -> impl DoubleEndedIterator<Item = usize> {
    (0..catalog.packages.len()).filter(move |index| {
        let library = catalog.packages[*index].library.as_ref();
        library.is_some_and(|(library, _)| library == name)
    })
}

/// Keeps only the items that pass the test, unless none does.
fn prefer(found: &mut Vec<ItemId>, is_preferred: impl Fn(&ItemId) -> bool) {
    if found.iter().any(&is_preferred) {
        found.retain(is_preferred);
    }
}

/// The first word of each generic parameter or argument.
fn generic_names(text: &str) -> Vec<&str> {
    let mut names = Vec::new();
    let mut depth = 0_usize;
    let mut expects_name = false;
    for token in tokens(text) {
        match token {
            "<" => {
                depth += 1;
                expects_name = depth == 1;
            }
            ">" => depth = depth.saturating_sub(1),
            "," => expects_name = depth == 1,
            "const" | "'" => {}
            name if expects_name => {
                names.push(name);
                expects_name = false;
            }
            _ => {}
        }
    }
    names
}
