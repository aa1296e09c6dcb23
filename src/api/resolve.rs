//! Follows names through modules and imports, from one package into the next.
//!
//! Conditions are not evaluated here, so one name may stand for several items.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};

use super::catalog::{Catalog, ItemId};
use super::graph::{DependencyKind, STD, STD_CRATES};
use crate::syntax::ItemKind;

/// Each glob of a module may wait for the next, and `libc` has dozens in one.
const MAX_IMPORT_DEPTH: usize = 128;
const MAX_GLOB_DEPTH: usize = 16;
// Each route to an item is listed for the sake of its conditions, and they must not multiply.
const MAX_IMPORT_TARGETS: usize = 8;
const MAX_SEGMENT_TARGETS: usize = 4;

/// One item that a name stands for.
#[derive(Clone, Debug)]
pub struct Binding {
    /// The import itself, if its target cannot be found.
    pub def: ItemId,
    /// The item or the import that gives the name.
    pub named_by: ItemId,
    /// The imports that lead to it, whose conditions count too.
    pub via: Vec<ItemId>,
    pub is_public: bool,
    pub is_hidden: bool,
}

impl Binding {
    fn public(def: ItemId) -> Binding {
        Binding {
            def,
            named_by: def,
            via: Vec::new(),
            is_public: true,
            is_hidden: false,
        }
    }

    /// Returns the binding that an item's own declaration makes.
    fn declared(catalog: &Catalog, def: ItemId) -> Binding {
        let item = catalog.item(def);
        Binding {
            is_public: item.is_public,
            is_hidden: item.is_hidden || item.is_unstable_import,
            ..Binding::public(def)
        }
    }

    fn pass_through(&mut self, catalog: &Catalog, import: ItemId) {
        self.is_public &= catalog.item(import).is_public;
        self.is_hidden |= catalog.item(import).is_hidden;
        self.via.push(import);
    }
}

#[derive(Default)]
pub struct ImportCache {
    targets: RefCell<HashMap<ItemId, Vec<Binding>>>,
    /// How many imports are being followed within each other.
    depth: Cell<usize>,
    /// The inner ones that led nowhere. They may depend on an outer one, so they are tried again
    /// once that is known.
    unsettled: RefCell<Vec<ItemId>>,
}

/// Lists what `name` stands for in a module or an enum. Without a name, it lists all that is
/// public.
pub fn bindings(catalog: &Catalog, module: ItemId, name: Option<&str>) -> Vec<Binding> {
    bindings_with_globs(catalog, module, name, true, &mut HashSet::new(), 0)
}

/// `is_public` tells whether all globs on the way here are. A module may be reached in both ways.
fn bindings_with_globs(
    catalog: &Catalog,
    module: ItemId,
    name: Option<&str>,
    is_public: bool,
    visited: &mut HashSet<(ItemId, bool)>,
    depth: usize,
) -> Vec<Binding> {
    if depth > MAX_GLOB_DEPTH
        || visited.contains(&(module, true))
        || visited.contains(&(module, is_public))
    {
        return Vec::new();
    }
    visited.insert((module, is_public));
    let mut bindings = explicit_bindings(catalog, module, name);
    for (glob, item) in catalog.children(module) {
        if item.kind != ItemKind::Glob || (name.is_none() && !item.is_public) {
            continue;
        }
        let is_public = is_public && item.is_public;
        for source in follow(catalog, glob) {
            let found =
                bindings_with_globs(catalog, source.def, name, is_public, visited, depth + 1);
            for mut binding in found {
                binding.is_public &= !catalog.item(binding.named_by).is_private;
                binding.pass_through(catalog, glob);
                binding.via.extend(&source.via);
                bindings.push(binding);
            }
        }
    }
    bindings
}

/// Like [`bindings`], without what globs bring in.
fn explicit_bindings(catalog: &Catalog, module: ItemId, name: Option<&str>) -> Vec<Binding> {
    let mut bindings = Vec::new();
    for (def, item) in catalog.children(module) {
        if !name.map_or(item.is_public, |name| item.is_named(name)) {
            continue;
        }
        let targets = match item.kind {
            ItemKind::Glob | ItemKind::Field => continue,
            ItemKind::Import | ItemKind::ExternCrate => follow(catalog, def),
            _ => Vec::new(),
        };
        if targets.is_empty() {
            bindings.push(Binding::declared(catalog, def));
        }
        for mut target in targets {
            target.named_by = def;
            // A hidden import on the way hides its own path only.
            target.is_hidden = !item.is_inlined
                && !target.def.is_root()
                && Binding::declared(catalog, target.def).is_hidden;
            target.pass_through(catalog, def);
            bindings.push(target);
        }
    }
    bindings
}

/// Lists what an import or an alias stands for. One that leads back to itself stands for nothing.
pub fn follow(catalog: &Catalog, import: ItemId) -> Vec<Binding> {
    let cache = &catalog.imports;
    if let Some(targets) = cache.targets.borrow().get(&import) {
        return targets.clone();
    }
    let depth = cache.depth.get();
    if depth > MAX_IMPORT_DEPTH {
        return Vec::new();
    }
    cache.targets.borrow_mut().insert(import, Vec::new());
    cache.depth.set(depth + 1);
    let item = catalog.item(import);
    let mut targets = match (item.kind, item.target.as_slice()) {
        (ItemKind::ExternCrate, [name]) if name == "self" => {
            vec![Binding::declared(catalog, ItemId::root(import.package))]
        }
        (ItemKind::ExternCrate, [name]) => Vec::from_iter(extern_crate(catalog, import, name)),
        _ => path(catalog, import, &item.target),
    };
    cache.depth.set(depth);
    targets.truncate(MAX_IMPORT_TARGETS);
    cache.targets.borrow_mut().insert(import, targets.clone());
    if depth == 0 {
        for inner in cache.unsettled.take() {
            cache.targets.borrow_mut().remove(&inner);
        }
    } else if targets.is_empty() {
        cache.unsettled.borrow_mut().push(import);
    }
    targets
}

/// Lists what a path means where the item `at` stands.
pub fn path(catalog: &Catalog, at: ItemId, segments: &[String]) -> Vec<Binding> {
    if segments.is_empty() {
        return Vec::new();
    }
    let only = |module| vec![Binding::declared(catalog, module)];
    let mut found = only(module_around(catalog, at));
    for (position, segment) in segments.iter().enumerate() {
        // The `*` of a glob is its last segment.
        let is_last = position + 1 == segments.len() && catalog.item(at).kind != ItemKind::Glob;
        for outer in std::mem::take(&mut found).iter().take(MAX_SEGMENT_TARGETS) {
            let targets = match segment.as_str() {
                "crate" => only(ItemId::root(at.package)),
                "self" => only(outer.def),
                "super" => only(module_around(catalog, outer.def)),
                name if position == 0 => in_scope(catalog, outer.def, name, is_last),
                name => in_module(catalog, outer.def, name, is_last),
            };
            for mut target in targets {
                target.via = [&outer.via[..], &target.via].concat();
                found.push(target);
            }
        }
        found.retain(|binding| binding.def != at && binding.via.len() <= MAX_IMPORT_DEPTH);
    }
    found
}

fn module_around(catalog: &Catalog, def: ItemId) -> ItemId {
    let mut module = catalog.parent(def);
    while catalog.item(module).kind != ItemKind::Module {
        module = catalog.parent(module);
    }
    module
}

/// Resolves a path's first segment: in the module, as a crate, in the prelude, or else in the
/// crate's root, as the 2015 edition does.
fn in_scope(catalog: &Catalog, module: ItemId, name: &str, is_last: bool) -> Vec<Binding> {
    let mut children = catalog.children(module);
    let is_declared = children.any(|(_, item)| item.is_named(name) && item.kind.has_members());
    if !is_declared && let Some(root) = extern_crate(catalog, module, name) {
        return vec![root];
    }
    let mut found = in_module(catalog, module, name, is_last);
    if found.is_empty() && name.starts_with(char::is_uppercase) {
        found = in_prelude(catalog, name);
    }
    if found.is_empty() {
        found = in_module(catalog, ItemId::root(module.package), name, is_last);
    }
    found
}

/// Resolves one segment. Unless it is the last, it must have members, and what is named explicitly
/// hides what a glob brings in.
fn in_module(catalog: &Catalog, module: ItemId, name: &str, is_last: bool) -> Vec<Binding> {
    if is_last {
        return bindings(catalog, module, Some(name));
    }
    let has_members = |binding: &Binding| catalog.item(binding.def).kind.has_members();
    let mut found = explicit_bindings(catalog, module, Some(name));
    if !found.iter().any(has_members) {
        found = bindings(catalog, module, Some(name));
    }
    found.retain(has_members);
    found
}

/// Lists what `name` stands for in the standard library's prelude.
pub fn in_prelude(catalog: &Catalog, name: &str) -> Vec<Binding> {
    let mut module = ItemId::root(STD);
    for segment in ["prelude", "v1"] {
        match catalog.children(module).find(|(_, it)| it.name == segment) {
            Some((child, _)) => module = child,
            None => return Vec::new(),
        }
    }
    explicit_bindings(catalog, module, Some(name))
}

/// Finds the crate that `name` means in the package of `at`, without reading that crate's index.
fn extern_crate(catalog: &Catalog, at: ItemId, name: &str) -> Option<Binding> {
    let mut used = catalog.packages[at.package].dependencies.iter();
    let package = match used.find(|used| used.name == name && used.has_kind(DependencyKind::Normal))
    {
        Some(used) => used.package,
        None => STD_CRATES.iter().position(|known| *known == name)?,
    };
    Some(Binding::public(ItemId::root(package)))
}
