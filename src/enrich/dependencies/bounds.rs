//! Answers for a type that lacks a trait, and for an argument that a method rejects.

use std::collections::BTreeSet;

use super::lookup::{Answer, ApiLookup, help};
use super::questions::path_segments;
use crate::api::{Catalog, Receiver, STD_CRATES};
use crate::syntax::{ItemKind, ListKind, count_arguments};

/// How many of an error's unmet bounds are looked up.
const MAX_BOUNDS: usize = 4;

/// Explains the first of these bounds that we know something of. Each is a type and a trait.
pub fn answer_bounds(lookup: &ApiLookup, bounds: &[(&str, &str)]) -> Option<Answer> {
    let mut bounds = bounds.iter().take(MAX_BOUNDS);
    bounds.find_map(|(ty, of_trait)| answer_bound(lookup, ty, of_trait))
}

/// Quotes a method's signature. The receiver's type is not known, so all of that name must agree.
pub fn answer_callee(lookup: &ApiLookup, name: &str) -> Option<Answer> {
    let mut packages: BTreeSet<usize> = (0..STD_CRATES.len()).collect();
    for dependency in &lookup.dependencies {
        let exports = lookup.exports(dependency.package, &dependency.name);
        let items = exports.iter().filter(|export| !export.def.is_root());
        packages.extend(items.map(|export| export.def.package));
    }
    let all = packages.iter().flat_map(|it| lookup.catalog.items(*it));
    let mut methods = all.filter(|(_, it)| it.name == name && it.is_offered() && it.takes_self());
    let (def, first) = methods.next()?;
    if methods.any(|(_, other)| other.signature != first.signature) {
        return None;
    }
    let note = lookup.quoting("the method".to_owned(), def);
    Some(Answer::additional(note))
}

/// Explains a trait that a type or a function lacks, most often by the feature that its `impl`
/// needs.
fn answer_bound(lookup: &ApiLookup, ty: &str, of_trait: &str) -> Option<Answer> {
    let trait_name = path_segments(of_trait).pop()?;
    if let Some((before, parameters)) = ty.split_once("fn(")
        && (!before.contains('<') || before.starts_with("for<"))
    {
        let count = count_arguments(&format!("({parameters}"), ListKind::Types)?;
        return impl_for_functions(lookup, count, of_trait);
    }
    let [receiver] = &lookup.receivers(ty)[..] else {
        return None;
    };
    if trait_name == "Iterator" && lookup.context.error.code() == "E0599" {
        return ways_to_iterate(lookup.catalog, receiver);
    }
    let traits = lookup.find_printed(of_trait, &[ItemKind::Trait]);
    let homes: Vec<usize> = traits.iter().map(|def| def.package).collect();
    let mut impls = lookup.catalog.impls_for(receiver, &homes);
    impls.retain(|def| lookup.catalog.item(*def).of_trait.last() == Some(&trait_name));
    lookup.missing_features("this", impls.into_iter().map(|def| (def, vec![def])))
}

/// Quotes a trait's blanket `impl` for functions with so many parameters. rustc does not say why a
/// function is no handler, and that `impl` has the demands.
fn impl_for_functions(lookup: &ApiLookup, parameters: usize, of_trait: &str) -> Option<Answer> {
    let catalog = lookup.catalog;
    let [of_trait] = lookup.find_printed(of_trait, &[ItemKind::Trait])[..] else {
        return None;
    };
    let parameter_count = |signature: &str| {
        let bounds = ["Fn(", "FnMut(", "FnOnce("].iter();
        let start = bounds.filter_map(|bound| signature.find(bound)).min()?;
        count_arguments(&signature[start..], ListKind::Types)
    };
    let (def, _) = catalog.impls(of_trait.package).find(|(def, item)| {
        item.name.is_empty()
            && parameter_count(&item.signature) == Some(parameters)
            && catalog.trait_of(*def) == Some(of_trait)
            && catalog.is_enabled(&[*def])
    })?;
    let mut shown = lookup.context.error.notes.iter().flat_map(|it| &it.span);
    if shown.any(|span| span.starts_on_line_of(&catalog.span(def))) {
        return None;
    }
    let note = lookup.quoting("it must fit".to_owned(), def);
    Some(Answer::additional(note))
}

/// Tells how to get an iterator from a collection on which an iterator's method was called.
fn ways_to_iterate(catalog: &Catalog, receiver: &Receiver) -> Option<Answer> {
    let members = catalog.members(receiver, &[]);
    let mut calls = Vec::new();
    for name in ["iter", "into_iter"] {
        let mut methods = members
            .iter()
            .filter(|it| catalog.item(it.def).name == name);
        if methods.any(|method| catalog.is_enabled(&method.gates())) {
            calls.push(format!("`.{name}()`"));
        }
    }
    if calls.is_empty() {
        return None;
    }
    let text = format!("call {} first", calls.join(" or "));
    Some(Answer::overruling(help(text)))
}
