//! Finds the workspace's own items, private or not, in every target of the members, and reads their
//! source.

use super::lookup::distinct_by;
use crate::api::{self, Catalog, Export, ItemId, Receiver};
use crate::syntax::library::ApiItem;
use crate::syntax::{Item, ItemKind, Tokens, items, tokenize};
use crate::text::LineStarts;
use crate::workspace::read_text;

pub fn is_own(catalog: &Catalog, def: ItemId) -> bool {
    catalog.packages[def.package].is_member
}

/// Lists the members' crates, the libraries first.
pub fn crate_roots(catalog: &Catalog) -> impl Iterator<Item = Export> {
    let packages = catalog.packages.iter().enumerate();
    let members = packages.filter(|(_, package)| package.is_member);
    members.filter_map(|(index, member)| Some(Export::root(index, &member.library.as_ref()?.0)))
}

/// Lists the wanted ones of all items, fields and variants that the members declare.
pub fn declared(catalog: &Catalog, is_wanted: impl Fn(&ApiItem) -> bool) -> Vec<Export> {
    use ItemKind::{ExternCrate, Glob, Impl, Import};
    let mut found = Vec::new();
    for root in crate_roots(catalog) {
        for (def, item) in catalog.items(root.def.package).skip(1) {
            if !matches!(item.kind, Impl | Import | Glob | ExternCrate) && is_wanted(item) {
                found.push(export(catalog, def));
            }
        }
    }
    found
}

/// Whether an item is declared in a type, a trait or an `impl`.
fn is_member(catalog: &Catalog, def: ItemId) -> bool {
    catalog.item(catalog.parent(def)).kind != ItemKind::Module
}

/// Lists what the members declare under this name in a type, and in any `impl` for it.
pub fn members_named(catalog: &Catalog, receiver: &Receiver, name: &str) -> Vec<Export> {
    let mut parents = Vec::new();
    if let Receiver::Declared(ty) | Receiver::Instance { ty, .. } = *receiver
        && is_own(catalog, ty)
    {
        parents.push(ty);
        parents.extend(catalog.impls_for(receiver, &[]));
    }
    let children = parents.into_iter().flat_map(|it| catalog.children(it));
    let named = children.filter(|(_, item)| item.is_named(name));
    named.map(|(def, _)| export(catalog, def)).collect()
}

/// Returns an item under the path of its declaration. A member of an `impl` has that of its type.
pub fn export(catalog: &Catalog, def: ItemId) -> Export {
    let mut names = Vec::new();
    let mut at = def;
    while !at.is_root() {
        let item = catalog.item(at);
        if let Some(ty) = type_of_impl(catalog, at) {
            at = ty;
            continue;
        }
        // A blanket `impl` has no name, and goes by its trait's.
        let is_blanket = item.name.is_empty();
        match item.of_trait.last() {
            Some(of_trait) if is_blanket => names.push(of_trait.as_str()),
            _ => names.push(&item.name),
        }
        at = catalog.parent(at);
    }
    let library = catalog.packages[def.package].library.iter();
    names.extend(library.map(|(name, _)| name.as_str()));
    names.reverse();
    Export {
        def,
        ..Export::root(def.package, &names.join("::"))
    }
}

/// Finds the type of an `impl`, if the same crate declares it in a module.
fn type_of_impl(catalog: &Catalog, def: ItemId) -> Option<ItemId> {
    if catalog.item(def).kind != ItemKind::Impl {
        return None;
    }
    let mut types = api::types_of_impl(catalog, def);
    types.find(|ty| ty.package == def.package && !is_member(catalog, *ty))
}

/// Puts items before members, then what a plain build has first, and in each crate the short paths.
/// It drops the repeats of a file that several targets include.
pub fn ranked(catalog: &Catalog, mut exports: Vec<Export>) -> Vec<Export> {
    exports.sort_by_cached_key(|it| {
        let is_off = !catalog.is_enabled(&[it.def]);
        let depth = it.path.matches("::").count();
        (is_member(catalog, it.def), is_off, it.def.package, depth)
    });
    distinct_by(exports, |export| {
        let item = catalog.item(export.def);
        let within_crate = export.path.split_once("::").map(|it| it.1.to_owned());
        let file = catalog.file_on_disk(export.def);
        (file, item.line, item.kind, within_crate)
    })
}

/// Returns the lines that declare an item, with its comments. For what a macro generates, that is
/// the call or the definition that has its name. A module with a file of its own has none.
pub fn source(catalog: &Catalog, def: ItemId) -> Option<String> {
    if def.is_root() {
        return None;
    }
    let text = read_text(&catalog.file_on_disk(def))?;
    declaration_in(&text, catalog.item(def)).map(str::to_owned)
}

fn declaration_in<'a>(text: &'a str, wanted: &ApiItem) -> Option<&'a str> {
    let line = LineStarts::new(text).bytes_of((wanted.line as usize).checked_sub(1)?, text)?;
    let tokens = tokenize(text);
    let items = items(&tokens);
    let is_declaration = |item: &&Item| {
        let name = item.name.filter(|name| line.contains(&name.start));
        item.kind == wanted.kind && name.is_some_and(|name| wanted.is_named(name.text))
    };
    let is_around = |item: &&Item| {
        let bytes = item.tokens.bytes();
        bytes.start < line.end && line.start < bytes.end
    };
    let declaration = items.iter().find(is_declaration);
    let item = declaration.or_else(|| items.iter().rfind(is_around))?;
    if item.kind == ItemKind::Module && item.body.is_none() {
        return None;
    }
    let bytes = item.bytes_with_comments(text);
    let indented = text[..bytes.start].trim_end_matches([' ', '\t']).len();
    Some(&text[indented..bytes.end])
}
