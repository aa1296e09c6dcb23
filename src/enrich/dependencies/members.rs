//! Answers for a method, field, variant or associated item that a type lacks.

use std::collections::{BTreeSet, HashSet};

use super::lookup::{Answer, ApiLookup, help};
use super::near_names::{Candidate, NameList, Reach, answer_missing_name};
use super::questions::is_capitalized;
use crate::api::{
    Catalog, Dependency, DependencyKind, Export, Member, MissingName, Receiver, STD, gaps_in_type,
};
use crate::diagnostic::Note;
use crate::diagnostic::phrases::{self, MemberKind};
use crate::syntax::library::ApiItem;
use crate::syntax::{ItemKind, Tokens, tokenize};
use crate::text::{is_listed, words};

/// What a type has from these, such as `max`, is not the API that someone misremembers.
const COMMON_TRAITS: &str = "AsMut AsRef Clone Debug Default Deref DerefMut Display Drop From Hash \
    Into Ord PartialEq PartialOrd ToOwned ToString TryFrom TryInto";

/// Explains a method, field, variant or associated item that a type lacks: how to get it if it
/// exists, and else what the type has.
pub fn answer_member(lookup: &ApiLookup, kind: MemberKind, name: &str, ty: &str) -> Option<Answer> {
    let catalog = lookup.catalog;
    let receivers = pointees(lookup, kind, ty)?;
    let (receiver, namesakes) = receivers.split_first()?;
    let homes = packages_with_traits(lookup, &lookup.mentioned, None);
    let mut members = members_of(catalog, receiver, kind, &homes);
    // When it is not known which type is meant, only what they all have is safe to name.
    for namesake in namesakes {
        let theirs = members_of(catalog, namesake, kind, &[]);
        let names: HashSet<&str> = theirs.iter().map(|it| name_of(catalog, it)).collect();
        members.retain(|member| names.contains(name_of(catalog, member)));
    }
    if members.iter().any(|it| catalog.item(it.def).is_named(name)) {
        return existing_member(lookup, name, &members);
    }
    if kind != MemberKind::Field && namesakes.is_empty() {
        // The trait may be in a crate that the file does not mention yet.
        let homes = packages_with_traits(lookup, &lookup.dependencies, Some(name));
        if !homes.is_empty() {
            let extended = members_of(catalog, receiver, kind, &homes);
            if let Some(answer) = existing_member(lookup, name, &extended) {
                return Some(answer);
            }
        }
    }
    members.retain(|it| catalog.is_enabled(&it.gates()) && !catalog.item(it.def).is_deprecated);
    // What a dependency's type has from a slice or a string would crowd out its own members.
    if matches!(receiver, Receiver::Declared(def) if !lookup.package_of(*def).is_std()) {
        members.retain(|it| !it.is_behind_deref || !lookup.package_of(it.def).is_std());
    }
    if kind == MemberKind::Method {
        let error = lookup.context.error;
        let printed = format!("{ty} {}", error.label.as_deref().unwrap_or_default());
        members.retain(|member| {
            let around = catalog.item(catalog.parent(member.def));
            around.kind != ItemKind::Impl || may_be_impl_for(around, &printed)
        });
    }
    let packages: BTreeSet<usize> = members.iter().map(|member| member.def.package).collect();
    let owners = members
        .iter()
        .map(|it| &*catalog.item(catalog.parent(it.def)).name);
    let parent = Vec::from_iter(owners.collect::<BTreeSet<_>>()).join(" ");
    let wanted = MissingName {
        name,
        argument_count: lookup.context.argument_count(),
        is_method_call: kind == MemberKind::Method,
        successors: packages
            .iter()
            .flat_map(|it| lookup.successors(*it, &parent, name))
            .collect(),
    };
    let candidates = member_candidates(lookup, &wanted, &members);
    let list = || list_members(lookup, &wanted, &receivers, &candidates);
    let mut answer = answer_missing_name(lookup, &wanted, &candidates, list);
    if let Some(Receiver::Declared(def)) = receivers.first() {
        lookup.quote_changelog(&mut answer, def.package, &catalog.item(*def).name, name);
    }
    Some(answer)
}

/// Whether the type that rustc prints has the arguments that an inherent `impl` asks for. One for
/// `[MaybeUninit<T>]` gives nothing to a `Vec<u8>`.
fn may_be_impl_for(implementation: &ApiItem, printed: &str) -> bool {
    let tokens = tokenize(&implementation.signature);
    let (_, from_keyword) = tokens.split_before(&["impl"]);
    let (header, _) = from_keyword.split_before(&["where"]);
    let (parameters, self_type) = match header {
        [_, open, rest @ ..] if open.text == "<" => rest.split_before(&[">"]),
        _ => header.split_at(header.len().min(1)),
    };
    (0..self_type.len()).all(|index| {
        let text = self_type.text(index);
        let is_argument = self_type.is_name(index)
            && self_type.text(index + 1) != "::"
            && text != implementation.name
            && parameters.iter().all(|it| it.text != text);
        match text {
            ";" => printed.contains(';'),
            _ => !is_argument || words(printed).any(|word| word == text),
        }
    })
}

/// The types that `ty` may be, or that it points to if it is a smart pointer. `None` if the pointee
/// is the workspace's own.
fn pointees(lookup: &ApiLookup, kind: MemberKind, ty: &str) -> Option<Vec<Receiver>> {
    let label = lookup.context.error.label.as_deref();
    let mut full = label.and_then(phrases::full_receiver).unwrap_or(ty);
    let mut receivers = lookup.receivers(ty);
    let is_pointer = |receiver: &Receiver| lookup.catalog.is_pointer(receiver);
    while kind != MemberKind::Associated && receivers.first().is_some_and(is_pointer) {
        full = full.split_once('<')?.1.trim_start_matches("'_, ");
        if !lookup.context.may_be_foreign(full) {
            return None;
        }
        receivers = lookup.receivers(full);
    }
    Some(receivers)
}

/// The packages that declare the traits which these crates export, or those with a certain member.
fn packages_with_traits(
    lookup: &ApiLookup,
    crates: &[&Dependency],
    member: Option<&str>,
) -> Vec<usize> {
    let catalog = lookup.catalog;
    let mut packages = Vec::new();
    for dependency in crates {
        let exports = lookup.exports(dependency.package, &dependency.name);
        for def in exports.iter().map(|export| export.def) {
            let is_trait = !def.is_root() && catalog.item(def).kind == ItemKind::Trait;
            let has_member = |name| catalog.children(def).any(|(_, item)| item.name == name);
            if is_trait && member.is_none_or(has_member) {
                packages.push(def.package);
            }
        }
    }
    packages
}

fn name_of<'a>(catalog: &'a Catalog, member: &Member) -> &'a str {
    &catalog.item(member.def).name
}

/// The members that could stand where one of this kind is missing. `homes` are extra packages in
/// which to look for traits.
fn members_of(catalog: &Catalog, ty: &Receiver, kind: MemberKind, homes: &[usize]) -> Vec<Member> {
    let mut members = catalog.members(ty, homes);
    members.retain(|member| {
        let item = catalog.item(member.def);
        match kind {
            MemberKind::Method => item.takes_self(),
            MemberKind::Field => {
                item.kind == ItemKind::Field || (item.takes_self() && member.of_trait.is_none())
            }
            MemberKind::Associated => {
                !member.is_behind_deref && !matches!(item.kind, ItemKind::Field | ItemKind::Alias)
            }
        }
    });
    members
}

/// Explains a member that the type has: either its trait is not imported, or a feature is off.
fn existing_member(lookup: &ApiLookup, name: &str, members: &[Member]) -> Option<Answer> {
    let catalog = lookup.catalog;
    let mut gated = Vec::new();
    for member in members
        .iter()
        .filter(|it| catalog.item(it.def).is_named(name))
    {
        let mut gates = member.gates();
        if let Some((of_trait, _)) = member.of_trait
            && !catalog.is_in_prelude(of_trait)
        {
            let Some(export) = lookup.path_to(of_trait) else {
                continue;
            };
            gates.extend(export.gates());
            if catalog.is_enabled(&gates) && !lookup.is_in_scope(of_trait) {
                return Some(missing_import(lookup, name, &export));
            }
        }
        gated.push((member.def, gates));
    }
    lookup.missing_features(&format!("`{name}`"), gated.into_iter())
}

/// Says which trait has the member `name`. The file may import another trait of the same name.
fn missing_import(lookup: &ApiLookup, name: &str, of_trait: &Export) -> Answer {
    let mut imports = lookup.context.imports.iter();
    let mut text = if imports.any(|import| import.name == of_trait.name()) {
        format!("`{name}` is in `{}`", of_trait.path)
    } else {
        format!("`{name}` needs an import of `{}`", of_trait.path)
    };
    let krate = of_trait.path.split("::").next();
    let is_dev_only =
        |it: &&Dependency| krate == Some(&it.name) && !it.has_kind(DependencyKind::Normal);
    if lookup.section == DependencyKind::Normal && lookup.dependencies.iter().any(is_dev_only) {
        text += ", of a dev-dependency";
    }
    Answer::overruling(help(text))
}

/// Makes one candidate for each name among the members, except those of a trait that cannot be
/// imported.
fn member_candidates(lookup: &ApiLookup, wanted: &MissingName, all: &[Member]) -> Vec<Candidate> {
    let catalog = lookup.catalog;
    let mut candidates = Vec::new();
    let mut seen = HashSet::new();
    for group in all.chunk_by(|a, b| a.of_trait == b.of_trait) {
        let of_trait = group[0].of_trait.map(|(of_trait, _)| of_trait);
        let mut import = None;
        if let Some(of_trait) = of_trait
            && !lookup.is_in_scope(of_trait)
        {
            // Few mean a trait of `core` or `alloc` that they have not imported, such as `Borrow`.
            if of_trait.package != STD && lookup.package_of(of_trait).is_std() {
                continue;
            }
            let export = lookup.path_to(of_trait);
            let Some(export) = export.filter(|export| catalog.is_usable(export)) else {
                continue;
            };
            import = Some(export.path);
        }
        let is_common = of_trait.is_some_and(|it| {
            lookup.package_of(it).is_std() && is_listed(COMMON_TRAITS, &catalog.item(it).name)
        });
        for member in group {
            let name = name_of(catalog, member);
            if is_capitalized(name) == is_capitalized(wanted.name) && !seen.contains(name) {
                seen.insert(name);
                let reach = if is_common {
                    Reach::Elsewhere
                } else {
                    Reach::Here
                };
                candidates.push(Candidate {
                    import: import.clone(),
                    ..Candidate::new(member.def, name.to_owned(), reach)
                });
            }
        }
    }
    candidates
}

/// Lists the members that the code can use as it stands: the variants or fields if one of those is
/// missing, and else the functions or constants.
fn list_members(
    lookup: &ApiLookup,
    wanted: &MissingName,
    receivers: &[Receiver],
    candidates: &[Candidate],
) -> Option<Note> {
    use ItemKind::{Constant, Field, Function, Variant};
    let catalog = lookup.catalog;
    let of_kind = |kind| {
        let in_scope = candidates
            .iter()
            .filter(|it| it.import.is_none() && it.reach == Reach::Here);
        in_scope.filter(move |it| catalog.item(it.def).kind == kind)
    };
    let mut kinds = [Field, Variant, Constant, Function].into_iter();
    let kind = kinds.find(|kind| of_kind(*kind).next().is_some())?;
    let list = NameList::new(lookup, wanted, of_kind(kind))?;
    let noun = match kind {
        Field => "public fields",
        Variant => "variants",
        Constant => "constants",
        _ if wanted.is_method_call || lookup.context.lacks_field() => "methods",
        _ => "functions",
    };
    let mut verb = "include";
    // A trait from anywhere can add functions and constants, so their list is never whole.
    if let [receiver @ Receiver::Declared(ty)] = receivers
        && matches!(kind, Field | Variant)
        && gaps_in_type(catalog, receiver).is_empty()
    {
        let declared = catalog
            .children(*ty)
            .filter(|(_, it)| it.kind == kind && it.is_public);
        if declared
            .map(|(def, _)| def)
            .eq(of_kind(kind).map(|it| it.def))
        {
            verb = "are";
        }
    }
    let mut owners = receivers.iter().filter_map(|receiver| match receiver {
        Receiver::Declared(ty) | Receiver::Instance { ty, .. } => Some(lookup.path_to(*ty)?.path),
        Receiver::Primitive(name) => Some(name.clone()),
    });
    let owner = owners
        .next()
        .filter(|first| owners.all(|other| other == *first));
    Some(list.into_note(&format!("its {noun} {verb}"), owner.as_deref()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_impl_for_other_type_arguments_is_told_apart() {
        for (name, signature, printed, expected) in [
            (
                "Vec",
                "impl<T: Into<u8>, A> Vec<T, A> where A: X",
                "Vec<u8>",
                true,
            ),
            (
                "Vec",
                "impl<T, const N: usize> Vec<[T; N]>",
                "Vec<u8>",
                false,
            ),
            ("slice", "impl<T> [mem::MaybeUninit<T>]", "Vec<u8>", false),
            ("slice", "impl [u8]", "Vec<u8>", true),
            ("slice", "impl [u8]", "Vec<char>", false),
            ("Time", "impl crate::Time<zones::Utc>", "Time<Utc>", true),
        ] {
            let item = ApiItem {
                name: name.to_owned(),
                signature: signature.to_owned(),
                ..ApiItem::default()
            };
            assert_eq!(may_be_impl_for(&item, printed), expected, "{signature}");
        }
    }
}
