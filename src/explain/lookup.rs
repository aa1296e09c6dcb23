//! Finds the packages that a name means, and the items that a path means, however much of it is
//! left out.

use std::collections::HashSet;
use std::hash::Hash;

use super::{MAX_NEAR_NAMES, own};
use crate::api::{
    self, Catalog, Dependency, Export, IndexGap, Member, MissingName, Package, PathLookup,
    Receiver, STD,
};
use crate::syntax::ItemKind;
use crate::syntax::library::is_same_name;
use crate::text::words;

/// Lists the locked packages of this name whose version starts with `version`, direct dependencies
/// first. The name may also be one that a member has given to a dependency.
pub fn packages(catalog: &Catalog, name: &str, version: &str) -> Vec<usize> {
    let is_meant = |index: &usize| {
        let package = &catalog.packages[*index];
        let is_named = package.name.replace('-', "_") == name.replace('-', "_")
            || users(catalog, *index).any(|(user, used)| user.is_member && used.key == name);
        is_named && !package.is_std() && package.version.starts_with(version)
    };
    let meant = (0..catalog.packages.len()).filter(is_meant);
    // A member is listed again for each of its other targets.
    let mut meant = distinct_by(meant, |index| &catalog.packages[*index].id);
    meant.sort_by_key(|index| !is_direct_dependency(catalog, *index));
    meant
}

/// Lists the packages that depend on this one, each with how it does.
pub fn users(catalog: &Catalog, package: usize) -> impl Iterator<Item = (&Package, &Dependency)> {
    let users = catalog.packages.iter().filter_map(move |user| {
        let used = user.dependencies.iter().find(|it| it.package == package)?;
        Some((user, used))
    });
    distinct_by(users, |(user, _)| user.id.as_str()).into_iter()
}

pub fn is_direct_dependency(catalog: &Catalog, package: usize) -> bool {
    users(catalog, package).any(|(user, _)| user.is_member)
}

/// One thing that a path may mean.
#[derive(Clone)]
pub enum Hit {
    Item(Export),
    Primitive(String),
}

impl Hit {
    pub fn path(&self) -> &str {
        match self {
            Hit::Item(export) => &export.path,
            Hit::Primitive(name) => name,
        }
    }

    /// Returns the type or trait that it is, if it is one.
    pub fn receiver(&self, catalog: &Catalog) -> Option<Receiver> {
        let def = match self {
            Hit::Item(export) => export.def,
            Hit::Primitive(name) => return Some(Receiver::Primitive(name.clone())),
        };
        let kind = catalog.item(def).kind;
        if !kind.is_type() && kind != ItemKind::Trait {
            return None;
        }
        Some(catalog.receiver(def))
    }

    /// Lists its members, if it is a type or a trait. `extra` packages are searched for `impl`s too.
    pub fn members(&self, catalog: &Catalog, extra: &[usize]) -> Vec<Member> {
        let Some(receiver) = self.receiver(catalog) else {
            return Vec::new();
        };
        let mut members = catalog.members(&receiver, extra);
        if let Hit::Item(export) = self {
            members.retain(|member| api::has_member(catalog, export.def, member.def));
        }
        members
    }

    fn is_own(&self, catalog: &Catalog) -> bool {
        matches!(self, Hit::Item(export) if own::is_own(catalog, export.def))
    }

    fn is_kind(&self, kind: ItemKind, catalog: &Catalog) -> bool {
        matches!(self, Hit::Item(export) if catalog.item(export.def).kind == kind)
    }
}

/// What is known about a path that was not found.
#[derive(Default)]
pub struct Miss {
    /// The paths that are most like it.
    pub near: Vec<String>,
    /// Whether it is declared, but unstable or hidden from the documentation.
    pub is_hidden: bool,
    /// Why it may exist all the same.
    pub gaps: Vec<IndexGap>,
}

/// Finds what a path means, the likeliest first. What is found is never empty.
pub fn items(catalog: &Catalog, path: &str) -> Result<Vec<Hit>, Miss> {
    let segments = split_path(path);
    let Some((first, rest)) = segments.split_first() else {
        return Err(Miss::default());
    };
    let mut hits: Vec<Hit> = crate_roots(catalog, first).map(Hit::Item).collect();
    // `log!` is no crate.
    if hits.is_empty() || (rest.is_empty() && path.ends_with('!')) {
        hits = named(catalog, first, foreign_exports(catalog));
    }
    // A module of the workspace may have a crate's name, as in `log::Level`. Then the crate wins.
    let is_crate = hits
        .iter()
        .any(|hit| matches!(hit, Hit::Item(it) if it.def.is_root()));
    if is_crate && let Ok(found) = follow(catalog, hits.clone(), rest, path) {
        return Ok(found);
    }
    let mut declared = own::declared(catalog, |item| item.is_named(first));
    if declared.is_empty() && hits.is_empty() {
        // It may be a name that only a `pub use` gives.
        declared = own::crate_roots(catalog)
            .flat_map(|root| catalog.exports(root))
            .collect();
        declared.retain(|export| is_same_name(export.name(), first));
    }
    hits.extend(declared.into_iter().map(Hit::Item));
    if hits.is_empty() {
        let mut candidates = foreign_exports(catalog);
        candidates.extend(own::declared(catalog, |_| true));
        let roots = dependency_roots(catalog)
            .into_iter()
            .chain(own::crate_roots(catalog));
        let packages = distinct_by(roots.map(|root| root.def.package), |package| *package);
        let gaps = packages
            .iter()
            .flat_map(|it| api::gaps_in_package(catalog, *it));
        return Err(Miss {
            near: nearest(catalog, first, candidates, Vec::new()),
            is_hidden: false,
            gaps: gaps.collect(),
        });
    }
    follow(catalog, hits, rest, path)
}

/// Follows the `rest` of a path from all that its first segment may mean.
fn follow(
    catalog: &Catalog,
    mut hits: Vec<Hit>,
    rest: &[String],
    path: &str,
) -> Result<Vec<Hit>, Miss> {
    for name in rest {
        let inner: Vec<Export> = hits
            .iter()
            .flat_map(|it| within(catalog, it, name))
            .collect();
        if inner.is_empty() {
            let mut near = nearest_within(catalog, &hits[0], name);
            if let Some(own) = hits.iter().skip(1).find(|hit| hit.is_own(catalog)) {
                near.extend(nearest_within(catalog, own, name));
            }
            return Err(Miss {
                near: distinct_by(near, Clone::clone),
                is_hidden: hits.iter().any(|it| has_hidden(catalog, it, name)),
                gaps: hits
                    .iter()
                    .flat_map(|it| gaps_within(catalog, it))
                    .collect(),
            });
        }
        hits = inner.into_iter().map(Hit::Item).collect();
    }
    let mut declared = Vec::new();
    for hit in std::mem::take(&mut hits) {
        match hit {
            Hit::Item(export) if own::is_own(catalog, export.def) => {
                declared.push(own::export(catalog, export.def));
            }
            foreign => hits.push(foreign),
        }
    }
    hits.extend(own::ranked(catalog, declared).into_iter().map(Hit::Item));
    hits.sort_by_key(|hit| hit.is_kind(ItemKind::Macro, catalog) != path.ends_with('!'));
    Ok(hits)
}

/// Splits `Vec<T>::retain()` or `Vec.retain` into `Vec` and `retain`.
pub fn split_path(path: &str) -> Vec<String> {
    let mut plain = String::new();
    let mut depth = 0_usize;
    for c in path.replace('-', "_").replace("r#", "").chars() {
        match c {
            '<' | '(' => depth += 1,
            '>' | ')' => depth = depth.saturating_sub(1),
            _ if depth == 0 => plain.push(c),
            _ => {}
        }
    }
    words(&plain).map(str::to_owned).collect()
}

/// Lists the crates that a name means. A library and a binary of the workspace may share one.
fn crate_roots(catalog: &Catalog, name: &str) -> impl Iterator<Item = Export> {
    let own = own::crate_roots(catalog).filter(|root| name == "crate" || root.path == name);
    let roots = crate_root(catalog, name).into_iter().chain(own);
    distinct_by(roots, |root| root.def).into_iter()
}

/// Finds a crate by the name that a member has for it, or else by its library's own.
fn crate_root(catalog: &Catalog, name: &str) -> Option<Export> {
    let is_named = |package: &Package| package.library.as_ref().is_some_and(|it| it.0 == name);
    let mut direct = dependency_roots(catalog).into_iter();
    if let Some(root) = direct.find(|root| root.path == name) {
        return Some(root);
    }
    let package = catalog.packages.iter().position(is_named)?;
    Some(Export::root(package, name))
}

/// Lists the crates that the members use, under their names in code.
fn dependency_roots(catalog: &Catalog) -> Vec<Export> {
    let members = catalog.packages.iter().filter(|package| package.is_member);
    let used = members.flat_map(|member| &member.dependencies);
    let roots = used.map(|used| Export::root(used.package, &used.name));
    distinct_by(roots, |root| root.def)
}

/// Lists all that the standard library and the direct dependencies export.
fn foreign_exports(catalog: &Catalog) -> Vec<Export> {
    let mut roots = dependency_roots(catalog);
    roots.retain(|root| !own::is_own(catalog, root.def));
    let roots = std::iter::once(Export::root(STD, "std")).chain(roots);
    roots.flat_map(|root| catalog.exports(root)).collect()
}

/// Lists the primitive type and the `exports` that have this name, the likeliest first.
fn named(catalog: &Catalog, name: &str, mut exports: Vec<Export>) -> Vec<Hit> {
    exports.retain(|export| is_same_name(export.name(), name));
    let mut exports = distinct_by(exports, |export| export.def);
    exports.sort_by_key(|it| (!catalog.is_in_prelude(it.def), !catalog.is_usable(it)));
    let mut hits: Vec<Hit> = exports.into_iter().map(Hit::Item).collect();
    if Receiver::primitive(name).is_some() {
        hits.insert(0, Hit::Primitive(name.to_owned()));
    }
    hits
}

/// Lists what `name` means in a module or a type.
fn within(catalog: &Catalog, owner: &Hit, name: &str) -> Vec<Export> {
    if let Hit::Item(module) = owner
        && owner.is_kind(ItemKind::Module, catalog)
        && let PathLookup::Found(mut found) =
            catalog.lookup_path(module.clone(), &[name.to_owned()])
    {
        found.retain(|export| !export.is_hidden);
        return found;
    }
    if let Some(receiver) = owner.receiver(catalog) {
        let declared = own::members_named(catalog, &receiver, name);
        if !declared.is_empty() {
            return declared;
        }
    }
    // Other crates' traits are searched last, since that reads the index of each.
    let roots = dependency_roots(catalog)
        .into_iter()
        .chain(own::crate_roots(catalog));
    for extra in [Vec::new(), roots.map(|it| it.def.package).collect()] {
        let mut members = members(catalog, owner, &extra).into_iter();
        if let Some(member) = members.find(|member| is_same_name(member.name(), name)) {
            return vec![member];
        }
    }
    Vec::new()
}

/// Whether a module or a type has a public item of this name that is not offered.
fn has_hidden(catalog: &Catalog, owner: &Hit, name: &str) -> bool {
    let mut parents = Vec::new();
    if let Some(receiver) = owner.receiver(catalog) {
        parents = catalog.impls_for(&receiver, &[]);
        if let Receiver::Declared(ty) | Receiver::Instance { ty, .. } = receiver {
            parents.push(ty);
        }
    } else if let Hit::Item(module) = owner {
        let exports = catalog.exports_in(module, Some(name));
        return exports.iter().any(|export| export.is_hidden);
    }
    let mut members = parents.into_iter().flat_map(|it| catalog.children(it));
    members.any(|(def, item)| item.is_public && item.is_named(name) && catalog.is_enabled(&[def]))
}

/// Lists why a module or a type may have more than the index shows.
fn gaps_within(catalog: &Catalog, owner: &Hit) -> Vec<IndexGap> {
    if let Some(receiver) = owner.receiver(catalog) {
        return api::gaps_in_type(catalog, &receiver);
    }
    let Hit::Item(export) = owner else {
        return Vec::new();
    };
    match catalog.item(export.def).kind {
        ItemKind::Module => api::gaps_in_module(catalog, export.def),
        ItemKind::Import | ItemKind::ExternCrate => {
            vec![api::unfollowed_import(catalog, export.def)]
        }
        _ => Vec::new(),
    }
}

/// Lists the paths of a type's members, without those that no feature brings.
fn members(catalog: &Catalog, owner: &Hit, extra_packages: &[usize]) -> Vec<Export> {
    let mut exports = Vec::new();
    for member in owner.members(catalog, extra_packages) {
        exports.push(Export {
            def: member.def,
            path: format!("{}::{}", owner.path(), catalog.item(member.def).name),
            via: match owner {
                Hit::Item(export) => [export.gates(), member.gates()].concat(),
                Hit::Primitive(_) => member.gates(),
            },
            is_hidden: false,
        });
    }
    exports.retain(|export| catalog.missing_features(&export.gates()).is_some());
    exports
}

/// Lists the paths most like a `name` that `owner` lacks. What a module lacks may be anywhere in
/// its crate.
fn nearest_within(catalog: &Catalog, owner: &Hit, name: &str) -> Vec<String> {
    let successors = match owner {
        Hit::Item(export) => catalog.successors(export.def.package, "", name),
        Hit::Primitive(_) => Vec::new(),
    };
    let candidates = if owner.is_kind(ItemKind::Module, catalog) {
        let root = crate_root(catalog, owner.path().split("::").next().unwrap_or_default());
        root.map(|root| catalog.exports(root)).unwrap_or_default()
    } else {
        members(catalog, owner, &[])
    };
    nearest(catalog, name, candidates, successors)
}

/// Lists the paths of the usable candidates that are most like `name`.
fn nearest(
    catalog: &Catalog,
    name: &str,
    mut candidates: Vec<Export>,
    successors: Vec<String>,
) -> Vec<String> {
    candidates.retain(|export| catalog.is_usable(export));
    let candidates = distinct_by(candidates, |export| export.def);
    let wanted = MissingName {
        name,
        argument_count: None,
        is_method_call: false,
        successors,
    };
    let mut ranked = Vec::new();
    for export in candidates {
        if let Some(evidence) = wanted.evidence_for(export.name(), catalog.item(export.def)) {
            ranked.push((evidence, export));
        }
    }
    ranked.sort_by_key(|(evidence, export)| (*evidence, export.name().len()));
    ranked.truncate(MAX_NEAR_NAMES);
    ranked.into_iter().map(|(_, export)| export.path).collect()
}

/// Returns the first value for each key, in order.
pub fn distinct_by<T, K: Eq + Hash>(
    values: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<T> {
    let mut seen = HashSet::new();
    let mut distinct = Vec::new();
    for value in values {
        if seen.insert(key(&value)) {
            distinct.push(value);
        }
    }
    distinct
}
