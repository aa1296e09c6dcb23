//! Answers for a path into a crate that leads nowhere, and for a bare name that a crate may have.

use std::collections::{BTreeSet, HashSet};

use super::lookup::{Answer, ApiLookup};
use super::near_names::{Candidate, NameList, Reach, answer_missing_name};
use super::questions::{Usage, is_capitalized};
use crate::api::{Catalog, Dependency, Export, MissingName, PathLookup};
use crate::diagnostic::phrases::NameRole;
use crate::syntax::ItemKind;
use crate::syntax::library::{MacroKind, is_same_name};

/// Follows a path into a crate, and explains the first segment that is absent or behind a feature.
pub fn answer_path(lookup: &ApiLookup, path: &[String]) -> Option<Answer> {
    let catalog = lookup.catalog;
    let (krate, segments) = path.split_first()?;
    let root = lookup.crate_root(krate)?;
    for length in 1..=segments.len() {
        let is_whole = length == segments.len();
        let mut found = match catalog.lookup_path(root.clone(), &segments[..length]) {
            PathLookup::Found(found) => found,
            PathLookup::Missing { within, segment } => {
                return absent_segment(lookup, &root, &within, &segments[segment..]);
            }
        };
        if is_whole && lookup.context.wants_macro() {
            let usages = lookup.context.usages(&segments[length - 1]);
            found.retain(|export| fits(catalog, export, &usages));
            if found.is_empty() {
                return macro_of_optional_crate(lookup, root, segments);
            }
        }
        if !found
            .iter()
            .any(|export| catalog.is_enabled(&export.gates()))
        {
            // The features for the rest of the path are needed just as much.
            let whole = lookup.resolve(path);
            if !is_whole && !whole.is_empty() {
                found = whole;
            }
            return gated_export(lookup, &found);
        }
    }
    None
}

/// Finds a bare name in the crates that the file mentions, or a macro in any dependency.
pub fn answer_name(lookup: &ApiLookup, name: &str) -> Option<Answer> {
    let catalog = lookup.catalog;
    let usages = lookup.context.usages(name);
    let search = |crates: &[&Dependency]| {
        let mut found = Vec::new();
        for dependency in crates {
            let root = Export::root(dependency.package, &dependency.name);
            found.extend(catalog.exports_in(&root, Some(name)));
            let exports = lookup.exports(dependency.package, &dependency.name);
            found.extend(
                exports
                    .iter()
                    .filter(|it| is_same_name(it.name(), name))
                    .cloned(),
            );
        }
        found.retain(|export| fits(catalog, export, &usages));
        found
    };
    let mut found = search(&lookup.mentioned);
    if found.is_empty() && lookup.context.wants_macro() {
        found = search(&lookup.dependencies);
    }
    let candidates = usable_candidates(catalog, found.iter().map(|it| (it, Reach::Elsewhere)));
    if candidates.is_empty() {
        return gated_export(lookup, &found);
    }
    let wanted = missing_name(name, &usages, Vec::new());
    Some(answer_missing_name(lookup, &wanted, &candidates, || None))
}

fn missing_name<'a>(name: &'a str, usages: &[Usage], successors: Vec<String>) -> MissingName<'a> {
    let argument_count = usages.iter().find_map(|usage| match usage {
        Usage::Call(count) => Some(*count),
        _ => None,
    });
    MissingName {
        name,
        argument_count,
        is_method_call: false,
        successors,
    }
}

/// Whether an item is of a kind that can be used in all these ways. An import that leads nowhere
/// may be anything: it is from a crate that a feature would bring in.
fn fits(catalog: &Catalog, export: &Export, usages: &[Usage]) -> bool {
    use ItemKind::{Constant, Function, Import, Macro, Module, Struct, Trait, Variant};
    let item = catalog.item(export.def);
    let is_macro = |kind| {
        // The index cannot tell the kinds of the compiler's own macros.
        let is_std = catalog.packages[export.def.package].is_std();
        item.kind == Macro && (item.macro_kind == kind || is_std)
    };
    let allows = |usage: &Usage| match usage {
        Usage::Member(name) if item.kind == Module => {
            !catalog.exports_in(export, Some(name)).is_empty()
        }
        Usage::Member(name) if item.kind.has_members() => {
            let members = catalog.members(&catalog.receiver(export.def), &[]);
            members.iter().any(|it| catalog.item(it.def).is_named(name))
        }
        Usage::Member(_) => false,
        Usage::Call(_) => matches!(item.kind, Function | Struct | Variant),
        Usage::TypeOrValue => !matches!(item.kind, Trait | Module | Macro),
        Usage::Role(NameRole::Value) => matches!(item.kind, Function | Struct | Variant | Constant),
        Usage::Role(NameRole::Type) => item.kind.is_type(),
        Usage::Role(NameRole::Trait) => item.kind == Trait,
        Usage::Role(NameRole::Macro) => is_macro(MacroKind::FunctionLike),
        Usage::Role(NameRole::Derive) => is_macro(MacroKind::Derive),
        Usage::Role(NameRole::Attribute) => is_macro(MacroKind::Attribute),
    };
    item.kind == Import || usages.iter().all(allows)
}

/// Makes one candidate of each item and each path that may be suggested.
fn usable_candidates<'e>(
    catalog: &Catalog,
    exports: impl Iterator<Item = (&'e Export, Reach)>,
) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    let mut defs = HashSet::new();
    let mut paths = HashSet::new();
    for (export, reach) in exports.filter(|(export, _)| catalog.is_usable(export)) {
        let is_new_item = defs.insert(export.def);
        let is_new_path = paths.insert(&export.path);
        if is_new_item && is_new_path {
            candidates.push(Candidate::new(export.def, export.path.clone(), reach));
        }
    }
    candidates
}

/// Names the features that bring in one of these exports.
fn gated_export(lookup: &ApiLookup, found: &[Export]) -> Option<Answer> {
    let subject = format!("`{}`", found.first()?.path);
    lookup.missing_features(&subject, found.iter().map(|it| (it.def, it.gates())))
}

/// Names the feature of a glob from a crate that is not locked. A trait's derive is most often all
/// that such a glob brings in.
fn macro_of_optional_crate(lookup: &ApiLookup, root: Export, path: &[String]) -> Option<Answer> {
    let (name, module) = path.split_last()?;
    let module = lookup.resolve_in(root, module).first()?.def;
    let globs = lookup.catalog.unresolved_globs(module).into_iter();
    let subject = format!("the macro `{name}`");
    lookup.missing_features(&subject, globs.map(|glob| (glob, vec![glob])))
}

/// Offers other items of the crate for a path whose `rest` starts with a name that `within` lacks.
fn absent_segment(
    lookup: &ApiLookup,
    root: &Export,
    within: &Export,
    rest: &[String],
) -> Option<Answer> {
    let catalog = lookup.catalog;
    // Only an import fails at a member of a type. Other code lacks the import of that type.
    if catalog.item(within.def).kind != ItemKind::Module && lookup.context.error.code() != "E0432" {
        return None;
    }
    let all = lookup.exports(root.def.package, &root.path);
    let usages_at = |index: usize| {
        let mut usages = lookup.context.usages(&rest[index]);
        usages.extend(rest.get(index + 1).cloned().map(Usage::Member));
        usages
    };
    // The item that the path leads to may only have moved.
    let last = rest.len().checked_sub(1)?;
    let mut target = rest
        .iter()
        .position(|it| is_capitalized(it))
        .unwrap_or(last);
    let mut usages = usages_at(target);
    let namesakes = all.iter().filter(|it| it.name() == rest[target]);
    let moved: Vec<_> = namesakes
        .filter(|it| fits(catalog, it, &usages))
        .cloned()
        .collect();
    if let Some(answer) = gated_export(lookup, &moved) {
        return Some(answer);
    }
    if target > 0 && !moved.iter().any(|export| catalog.is_usable(export)) {
        target = 0;
        usages = usages_at(0);
    }
    let name = &rest[target];
    let wanted = missing_name(
        name,
        &usages,
        lookup.successors(within.def.package, "", name),
    );

    let casing = |name: &str| (is_capitalized(name), name.contains(char::is_lowercase));
    let failed_path = format!("{}::{}", within.path, rest[0]);
    let is_possible = |export: &Export| {
        let has_same_letters = export.name().eq_ignore_ascii_case(name);
        (has_same_letters || casing(export.name()) == casing(name))
            && export.path != failed_path
            && fits(catalog, export, &usages)
    };
    let has_evidence = |it: &&Export| {
        // A whole crate that is re-exported need not be indexed for this.
        !it.def.is_root()
            && wanted
                .evidence_for(it.name(), catalog.item(it.def))
                .is_some()
    };
    let siblings = catalog.exports_in(within, None);
    let here = siblings.iter().map(|export| (export, Reach::Here));
    let elsewhere = all
        .iter()
        .filter(has_evidence)
        .map(|export| (export, Reach::Elsewhere));
    let exports = here
        .chain(elsewhere)
        .filter(|(export, _)| is_possible(export));
    let mut candidates = usable_candidates(catalog, exports);
    if wanted.argument_count.is_some() {
        candidates.extend(functions_of_types(catalog, &all, &wanted));
    }
    let list = || {
        let here = candidates.iter().filter(|it| it.reach == Reach::Here);
        let list = NameList::new(lookup, &wanted, here)?;
        let intro = format!("the items of `{}` include", within.path);
        Some(list.into_note(&intro, Some(&within.path)))
    };
    let mut answer = answer_missing_name(lookup, &wanted, &candidates, list);
    lookup.quote_changelog(&mut answer, root.def.package, &within.path, &rest[0]);
    Some(answer)
}

/// Finds the functions of the exported types and traits that a free function may have become.
fn functions_of_types(catalog: &Catalog, all: &[Export], wanted: &MissingName) -> Vec<Candidate> {
    let items = all.iter().filter(|export| !export.def.is_root());
    let packages: BTreeSet<usize> = items.clone().map(|export| export.def.package).collect();
    let mut candidates = Vec::new();
    for (def, item) in packages.into_iter().flat_map(|it| catalog.items(it)) {
        // A changelog names `new` along with any type.
        let is_successor = item.name != "new" && wanted.successors.contains(&item.name);
        let is_linked = is_successor || item.is_named(wanted.name);
        if !is_linked || item.kind != ItemKind::Function || !item.is_offered() {
            continue;
        }
        let parent = catalog.parent(def);
        let around = catalog.item(parent);
        let is_owner = |export: &&Export| match around.kind {
            ItemKind::Trait => export.def == parent,
            ItemKind::Impl if around.of_trait.is_empty() => {
                let ty = catalog.item(export.def);
                ty.kind.is_type()
                    && ty.name == around.name
                    && catalog
                        .impls_for(&catalog.receiver(export.def), &[])
                        .contains(&parent)
            }
            _ => false,
        };
        let owner = items
            .clone()
            .filter(is_owner)
            .find(|it| catalog.is_usable(it));
        if let Some(owner) = owner
            && !item.is_deprecated
            && catalog.is_enabled(&[def])
        {
            let path = format!("{}::{}", owner.path, item.name);
            candidates.push(Candidate::new(def, path, Reach::InType));
        }
    }
    // A name that the methods of several types share says nothing.
    let is_namesake_method =
        |it: &Candidate| catalog.item(it.def).takes_self() && it.name() == wanted.name;
    if candidates
        .iter()
        .filter(|it| is_namesake_method(it))
        .count()
        > 1
    {
        candidates.retain(|it| !is_namesake_method(it));
    }
    candidates
}
