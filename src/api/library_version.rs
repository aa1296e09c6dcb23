//! One version of a library, as the paths of its public items and of their members.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};

use super::catalog::{Catalog, Export, ItemId, PathLookup};
use super::graph::Package;
use super::types::Receiver;
use crate::syntax::ItemKind;
use crate::syntax::library::{ApiItem, is_same_name};

pub struct LibraryVersion<'a> {
    pub catalog: &'a Catalog,
    root: Export,
    exports: OnceCell<Vec<Export>>,
}

impl<'a> LibraryVersion<'a> {
    pub fn new(catalog: &'a Catalog, root: Export) -> LibraryVersion<'a> {
        LibraryVersion {
            catalog,
            root,
            exports: OnceCell::new(),
        }
    }

    /// The crate's name in the user's code.
    pub fn name(&self) -> &str {
        &self.root.path
    }

    pub fn package(&self) -> &'a Package {
        &self.catalog.packages[self.root.def.package]
    }

    pub fn item(&self, export: &Export) -> &'a ApiItem {
        self.catalog.item(export.def)
    }

    pub fn is_enabled(&self, export: &Export) -> bool {
        self.catalog.is_enabled(&export.gates())
    }

    /// Lists what a path leads to. It starts with the crate's name, and may end in a member.
    pub fn find<S: AsRef<str>>(&self, path: &[S]) -> Vec<Export> {
        let segments: Vec<String> = path.iter().map(|it| it.as_ref().to_owned()).collect();
        let Some((krate, segments)) = segments.split_first() else {
            return Vec::new();
        };
        if *krate != self.root.path {
            return Vec::new();
        }
        match self.catalog.lookup_path(self.root.clone(), segments) {
            PathLookup::Found(found) => found,
            PathLookup::Missing { within, segment } if segment + 1 == segments.len() => {
                let mut members = self.members(&within);
                members.retain(|it| is_same_name(it.name(), &segments[segment]));
                members
            }
            PathLookup::Missing { .. } => Vec::new(),
        }
    }

    pub fn at_path(&self, path: &str) -> Vec<Export> {
        self.find(&path.split("::").collect::<Vec<_>>())
    }

    /// Returns the type or trait whose member this is.
    pub fn owner(&self, member: &Export) -> Option<Export> {
        let mut parents = self.at_path(member.parent_path()).into_iter();
        let parent = parents.find(|it| self.item(it).kind.has_members())?;
        if self.item(&parent).kind == ItemKind::Module {
            return None;
        }
        Some(parent)
    }

    /// An item's path, or for a member the end of it.
    pub fn short_path(&self, item: &Export) -> String {
        match self.owner(item) {
            Some(owner) => format!("{}::{}", owner.name(), item.name()),
            None => item.path.clone(),
        }
    }

    /// Lists the public members that a type or trait declares itself. Those of a type's traits are
    /// left out.
    pub fn members(&self, owner: &Export) -> Vec<Export> {
        let catalog = self.catalog;
        let kind = self.item(owner).kind;
        let mut parents = Vec::new();
        if kind.is_type() {
            let receiver = catalog.receiver(owner.def);
            if let Receiver::Declared(ty) | Receiver::Instance { ty, .. } = receiver
                && !catalog.packages[ty.package].is_std()
            {
                parents = catalog.impls_for(&receiver, &[]);
                parents.retain(|it| catalog.item(*it).of_trait.is_empty());
                parents.retain(|it| !catalog.item(*it).is_hidden);
                parents.insert(0, ty);
            }
        } else if kind == ItemKind::Trait {
            parents.push(owner.def);
        }
        let children = parents.into_iter().flat_map(|it| catalog.children(it));
        let offered = children.filter(|(_, item)| item.is_offered());
        offered
            .map(|(def, item)| Export {
                def,
                path: format!("{}::{}", owner.path, item.name),
                via: owner.gates(),
                is_hidden: false,
            })
            .collect()
    }

    /// The names of a type's or trait's members, or of a module's items.
    pub fn inner_names(&self, owner: &Export) -> BTreeSet<String> {
        let inner = match self.item(owner).kind {
            ItemKind::Module => self.catalog.exports_in(owner, None),
            _ => self.members(owner),
        };
        inner.iter().map(|it| it.name().to_owned()).collect()
    }

    /// Lists the `impl`s of the trait with this name for a type.
    pub fn impls(&self, ty: &Export, of_trait: &str) -> Vec<ItemId> {
        let mut impls = self.catalog.impls_for(&self.catalog.receiver(ty.def), &[]);
        impls.retain(|it| {
            let path = &self.catalog.item(*it).of_trait;
            path.last().is_some_and(|name| name == of_trait)
        });
        impls
    }

    pub fn named(&self, name: &str) -> Vec<Export> {
        self.search(|own, _| is_same_name(own, name))
    }

    /// Lists the items and members that pass a test of their name and themselves, each under its
    /// shortest path.
    pub fn search(&self, is_wanted: impl Fn(&str, &ApiItem) -> bool) -> Vec<Export> {
        let catalog = self.catalog;
        let exports = self.exports.get_or_init(|| {
            let mut exports = catalog.exports(self.root.clone());
            // An item may have moved into another crate that this one exports whole.
            let crates = exports
                .iter()
                .filter(|it| it.def.is_root() && it.def != self.root.def);
            let crates = crates.filter(|it| !catalog.packages[it.def.package].is_std());
            let inner: Vec<Export> = crates.flat_map(|it| catalog.exports(it.clone())).collect();
            exports.extend(inner);
            exports.retain(|it| !it.def.is_root() && !catalog.packages[it.def.package].is_std());
            exports
        });
        let passes = |it: &Export| is_wanted(it.name(), self.item(it));
        let mut found: Vec<Export> = exports.iter().filter(|it| passes(it)).cloned().collect();

        // Listing members is costly, so it is done only for owners that may have a wanted one.
        let packages: BTreeSet<usize> = exports.iter().map(|it| it.def.package).collect();
        let mut owners = HashSet::new();
        for (def, item) in packages.into_iter().flat_map(|it| catalog.items(it)) {
            if item.is_offered() && is_wanted(&item.name, item) {
                owners.insert(&catalog.item(catalog.parent(def)).name);
            }
        }
        for owner in exports {
            if owners.contains(&self.item(owner).name) {
                found.extend(self.members(owner).into_iter().filter(passes));
            }
        }
        // Of twins under different `cfg`s, the one that is on counts.
        found.sort_by_cached_key(|it| !self.is_enabled(it));
        let mut seen_items = HashSet::new();
        let mut seen_paths = HashSet::new();
        let mut distinct = Vec::new();
        for export in found {
            let kind = self.item(&export).kind;
            let is_new_item = seen_items.insert((export.def, export.name().to_owned()));
            let is_new_path =
                seen_paths.insert((export.path.clone(), kind.is_type(), kind == ItemKind::Field));
            if is_new_item && is_new_path {
                distinct.push(export);
            }
        }
        distinct
    }
}
