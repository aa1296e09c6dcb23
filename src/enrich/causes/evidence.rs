//! How strongly a change explains an error.
//!
//! Two things must hold. The failing code refers to the changed item: the compiler points at it or
//! names it, or the code uses it. And what changed is what the error complains about.

use std::collections::HashSet;

use super::change::{Change, Item};
use super::failure::Failure;
use crate::diagnostic::phrases;
use crate::enrich::subjects::{Subject, own_name};
use crate::syntax::{Definition, Kind, Reference, Role};
use crate::text::{is_word_char, tokens};

/// How the failing code refers to an item, from the faintest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Link {
    /// Through a type that holds it, or an alias.
    Indirect,
    /// It has a part in the failing expression.
    Part,
    /// The failing value comes from it or goes to it.
    Direct,
    /// The compiler names it or points at it.
    Named,
}

/// The greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Evidence {
    /// Whether the compiler quotes what the change brought in or took away.
    is_confirmed: bool,
    link: Link,
    /// Tells apart changes that are linked alike.
    shared_words: usize,
}

impl Evidence {
    fn named(shared_words: usize) -> Evidence {
        Evidence { is_confirmed: true, link: Link::Named, shared_words }
    }
}

pub fn of(change: &Change, failure: &Failure) -> Option<Evidence> {
    match change {
        Change::Removed { before } if before.definition.kind == Kind::Impl => of_lost_impl(before, failure),
        Change::Edited { before, .. } if before.definition.kind == Kind::Impl => of_lost_impl(before, failure),
        Change::Removed { before } => of_lost_name(before, false, failure),
        Change::Moved { before, .. } => of_lost_name(before, true, failure),
        Change::Renamed { before, now } => of_lost_name(before, true, failure).or_else(|| of_unhandled(now, failure)),
        Change::Added { now } => of_unhandled(now, failure).or_else(|| of_new_member_type(now, failure)),
        Change::LostDerive { now, derived } => of_lost_derive(now, derived, failure),
        Change::Edited { before, now } => {
            of_hidden(before, now, failure).or_else(|| of_signature(before, now, failure))
        }
    }
}

fn words(text: &str) -> HashSet<&str> {
    text.split(|c| !is_word_char(c)).filter(|word| !word.is_empty()).collect()
}

fn points_at(now: &Item, failure: &Failure) -> bool {
    let header = now.definition.range.start..=now.definition.header_end;
    failure
        .pointers
        .iter()
        .any(|span| span.file == now.file.now.source.name && header.contains(&(span.start.byte as usize)))
}

/// The error says that nothing has this name. `lives_on` if the item has another name or place now.
fn of_lost_name(before: &Item, lives_on: bool, failure: &Failure) -> Option<Evidence> {
    let lost = &before.definition;
    let closeness = failure.subjects.iter().filter_map(|subject| match *subject {
        Subject::Missing { ty, name, is_field } if name == lost.name && is_field == (lost.kind == Kind::Field) => {
            closeness_of_member(before, ty, failure)
        }
        Subject::Unknown { name, within } if name == lost.name => closeness_of_item(before, within, failure),
        _ => None,
    });
    // What became of an item says more than that an import of it, or an impl's copy of it, is gone.
    closeness
        .max()
        .map(|closeness| Evidence::named(closeness + if lives_on && lost.implements.is_none() { 2 } else { 0 }))
}

fn closeness_of_member(before: &Item, ty: &str, failure: &Failure) -> Option<usize> {
    let owner = before.definition.owner.as_deref()?;
    let is_of_trait =
        before.file.before.outline.definitions.iter().any(|other| other.kind == Kind::Trait && other.name == owner);
    if own_name(ty) == Some(owner) {
        Some(2)
    } else {
        // A type can reach a member through `Deref`, an alias or a trait.
        (failure.knew(&before.definition.name)
            && (is_of_trait || words(ty).contains(owner) || failure.is_in_untouched_code))
            .then_some(0)
    }
}

fn closeness_of_item(before: &Item, within: Option<&str>, failure: &Failure) -> Option<usize> {
    let lost = &before.definition;
    let is_in_its_file = failure.is_in(&before.file.now.source.name);
    let is_in_its_module = match (within, before.modules().last()) {
        (None | Some("self" | "super"), _) => is_in_its_file,
        (Some(module), Some(own)) => module == *own,
        (Some(module), None) => module == "crate" || before.file.module.library.as_deref() == Some(module),
    };
    match lost.kind {
        Kind::Variant => {
            (within.is_none() || within == lost.owner.as_deref()).then_some(1).filter(|_| failure.knew(&lost.name))
        }
        _ if lost.owner.is_some() => None,
        Kind::Import => (is_in_its_module
            || (within.is_some() && !lost.visibility.is_empty() && failure.is_in_untouched_code))
            .then_some(2),
        // A variable can share a function's name.
        _ if phrases::is_missing_value(&failure.error.message)
            && within.is_none()
            && lost.name.starts_with(char::is_lowercase) =>
        {
            failure.is_in_untouched_code.then_some(0)
        }
        _ if is_in_its_module => Some(3),
        // Elsewhere, the name may mean another item, which is merely not imported.
        _ => failure.knew(&lost.name).then_some(1).filter(|_| !has_lost_other_import(before, failure)),
    }
}

/// Whether the failing file had the name from somewhere else than this item's module.
fn has_lost_other_import(before: &Item, failure: &Failure) -> bool {
    let is_from_elsewhere = |import: &Definition| {
        let path = words(&import.signature);
        let is_own = ["crate", "super", "self"]
            .into_iter()
            .chain(before.modules())
            .chain(before.file.module.library.as_deref())
            .any(|name| path.contains(name));
        import.kind == Kind::Import && import.name == before.definition.name && !is_own
    };
    failure.file_at_head().is_some_and(|file| file.outline.definitions.iter().any(is_from_elsewhere))
}

/// The error says that a literal, a pattern or an impl leaves this member out.
fn of_unhandled(now: &Item, failure: &Failure) -> Option<Evidence> {
    let member = &now.definition;
    let is_it = |subject: &Subject| match *subject {
        Subject::Unhandled { owner: Some(owner), name, .. } => {
            name == member.name && member.owner.as_deref() == Some(owner)
        }
        Subject::Unhandled { owner: None, name, kind } => {
            name == member.name && (kind == Kind::Field || points_at(now, failure))
        }
        _ => false,
    };
    failure.subjects.iter().any(is_it).then(|| Evidence::named(0))
}

/// A new field can cost its type a trait, such as `Send` or `Copy`.
fn of_new_member_type(now: &Item, failure: &Failure) -> Option<Evidence> {
    let member = &now.definition;
    let is_held =
        matches!(member.kind, Kind::Field | Kind::Variant) && failure.words.contains(member.owner.as_deref()?);
    let is_confirmed =
        words(member.ty.as_deref().unwrap_or(&member.inputs)).iter().any(|word| failure.words.contains(word));
    let is_unmet_bound = failure.error.code() == "E0277" && failure.is_in_untouched_code;
    (is_held && is_confirmed && is_unmet_bound).then_some(Evidence {
        is_confirmed,
        link: Link::Indirect,
        shared_words: 0,
    })
}

fn lacks_trait(ty: &str, name: &str, failure: &Failure) -> bool {
    failure.words.contains(ty) && (failure.words.contains(name) || phrases::implies_trait(&failure.error.message, name))
}

fn of_lost_derive(now: &Item, derived: &str, failure: &Failure) -> Option<Evidence> {
    // rustc suggests the derive where it is missing, which tells two types of one name apart.
    let edits = failure.error.suggestions.iter().flat_map(|suggestion| &suggestion.edits);
    let is_for_namesake = edits.filter(|edit| edit.new.contains("#[derive(")).any(|edit| {
        edit.span.file != now.file.now.source.name || !now.definition.range.contains(&(edit.span.start.byte as usize))
    });
    (lacks_trait(&now.definition.name, derived, failure) && !is_for_namesake).then(|| Evidence::named(0))
}

fn of_lost_impl(before: &Item, failure: &Failure) -> Option<Evidence> {
    let block = &before.definition;
    let (name, ty) = block.name.strip_prefix("impl ")?.split_once(" for ")?;
    let mut members =
        before.file.before.outline.definitions.iter().filter(|member| block.range.contains(&member.range.start));
    let lacks_member = members.any(|member| {
        let is_missing = |subject: &Subject| matches!(*subject, Subject::Missing { name, .. } if name == member.name);
        failure.words.contains(ty) && failure.subjects.iter().any(is_missing)
    });
    // Of several impls of one trait, the right one has the types that the compiler quotes.
    let header = words(&block.signature);
    let shared_words = header.iter().filter(|word| failure.words.contains(*word)).count();
    let is_for_other_types = name == "From" && shared_words <= 2 && !failure.is_in_untouched_code;
    ((lacks_member || lacks_trait(ty, name, failure)) && !is_for_other_types).then(|| Evidence::named(3 + shared_words))
}

/// The error says that it is private, and it was more widely visible.
fn of_hidden(before: &Item, now: &Item, failure: &Failure) -> Option<Evidence> {
    let (old, new) = (&before.definition, &now.definition);
    let is_it = |subject: &Subject| match *subject {
        Subject::Private { owner: Some(owner), name } => name == new.name && new.owner.as_deref() == Some(owner),
        Subject::Private { owner: None, name } => {
            name == new.name && (points_at(now, failure) || failure.pointers.is_empty())
        }
        _ => false,
    };
    // The fields of a tuple struct have their visibility in its signature.
    let has_hidden_fields = old.signature.matches("pub").count() > new.signature.matches("pub").count();
    let is_about_fields =
        matches!(failure.error.code(), "E0423" | "E0532" | "E0603" | "E0616") && failure.words.contains(&*new.name);
    let is_hidden =
        !old.visibility.is_empty() && old.visibility != new.visibility && failure.subjects.iter().any(is_it);
    (is_hidden || (has_hidden_fields && is_about_fields)).then(|| Evidence::named(0))
}

/// The error is about types, arguments or borrowing, and the item has another signature.
fn of_signature(before: &Item, now: &Item, failure: &Failure) -> Option<Evidence> {
    let (old, new) = (&before.definition, &now.definition);
    // A missing member may be missing from a type that has changed. No signature makes a name unknown or private.
    if failure.subjects.iter().any(|subject| matches!(subject, Subject::Unknown { .. } | Subject::Private { .. })) {
        // A variant or a struct that has changed its form is found, but not as what was expected.
        let is_of_other_form = matches!(failure.error.code(), "E0423" | "E0532") && old.signature != new.signature;
        return (is_of_other_form && points_at(now, failure) && failure.words.contains(&*new.name))
            .then(|| Evidence::named(0));
    }
    if failure.error.code() == "E0133" {
        let is_unsafe = |definition: &Definition| words(&definition.signature).contains("unsafe");
        let is_called = failure.references.iter().any(|reference| certainty(reference, new).is_some());
        return (is_unsafe(new) && !is_unsafe(old) && is_called && failure.words.contains(&*new.name))
            .then(|| Evidence::named(0));
    }
    let has_other_inputs = old.inputs != new.inputs || new.kind == Kind::Macro;
    let has_other_output =
        old.ty != new.ty || old.is_async != new.is_async || (has_other_inputs && new.kind != Kind::Function);
    let (link, is_certain) = link_to(now, has_other_inputs, has_other_output, failure)?;
    let shared_words = telling_words(old, new).iter().filter(|word| failure.words.contains(*word)).count();
    let is_confirmed = if failure.is_about_borrowing { borrowing(old) != borrowing(new) } else { shared_words > 0 };

    let holds = match link {
        _ if failure.is_about_borrowing => {
            is_confirmed && link > Link::Indirect && (is_certain || failure.is_in_untouched_code)
        }
        Link::Named => is_confirmed || has_other_inputs || (has_other_output && failure.error.code() == "E0053"),
        Link::Direct => is_confirmed || (is_certain && failure.is_in_untouched_code),
        Link::Part => is_confirmed && (is_certain || failure.is_in_untouched_code),
        Link::Indirect => is_confirmed && failure.is_in_untouched_code,
    };
    holds.then_some(Evidence { is_confirmed, link, shared_words })
}

/// The strongest link that this kind of change can act through, and whether it is sure to be to this very item.
fn link_to(now: &Item, has_other_inputs: bool, has_other_output: bool, failure: &Failure) -> Option<(Link, bool)> {
    let new = &now.definition;
    let is_own_function = failure.is_in(&now.file.now.source.name)
        && failure.function.is_some_and(|function| function.range == new.range);
    if points_at(now, failure) && (has_other_inputs || has_other_output) {
        // A new result does not explain a wrong argument.
        let is_about_result = is_own_function || failure.error.code() == "E0053" || !failure.is_about_arguments();
        if has_other_inputs || is_about_result {
            return Some((Link::Named, true));
        }
    }
    let link_through = |reference: &&Reference| {
        let link = match reference.role {
            Role::Origin if has_other_output || failure.is_about_borrowing => Link::Direct,
            Role::Destination if has_other_inputs => Link::Direct,
            Role::Part if has_other_output || failure.is_about_borrowing => Link::Part,
            _ => return None,
        };
        Some((link, certainty(reference, new)?))
    };
    let direct = failure.references.iter().filter_map(link_through).max();
    let is_alias = new.kind == Kind::Type && new.ty.is_some();
    let is_held = matches!(new.kind, Kind::Field | Kind::Variant)
        && failure.error.code() == "E0277"
        && new.owner.as_deref().is_some_and(|owner| failure.words.contains(owner));
    direct
        .or(is_own_function.then_some((Link::Part, true)))
        .or((is_alias || is_held).then_some((Link::Indirect, false)))
}

/// `None` if the reference cannot be to this definition. Without its receiver's type, a member may be a namesake.
fn certainty(reference: &Reference, definition: &Definition) -> Option<bool> {
    if reference.name != definition.name || (reference.kind == Kind::Field) != (definition.kind == Kind::Field) {
        return None;
    }
    match (&reference.owner, &definition.owner) {
        (Some(owner), Some(own)) if owner == own => Some(true),
        // `self.name()` may be a trait's method, and a path may go through an alias.
        (Some(_), Some(_)) => (definition.kind != Kind::Field).then_some(false),
        (None, Some(_)) => (reference.is_member || definition.kind == Kind::Variant).then_some(false),
        (None, None) => (!reference.is_member).then_some(true),
        (Some(_), None) => None,
    }
}

/// What the compiler would quote if this change were the cause: the words that it brought in, or else those that are left.
fn telling_words<'a>(old: &Definition, new: &'a Definition) -> HashSet<&'a str> {
    let mut telling = HashSet::new();
    let (old_ty, new_ty) = (old.ty.as_deref().unwrap_or("()"), new.ty.as_deref().unwrap_or("()"));
    for (old, new) in [(&*old.inputs, &*new.inputs), (old_ty, new_ty)] {
        let (old_words, mut new_words) = (words(old), words(new));
        if old != new && new_words.iter().any(|word| !old_words.contains(word)) {
            new_words.retain(|word| !old_words.contains(word));
        }
        if old != new {
            telling.extend(new_words);
        }
    }
    telling.extend((old_ty != new_ty && new_ty == "()").then_some("()"));
    telling.extend((new.is_async && !old.is_async).then_some("Future"));
    telling.retain(|word| !matches!(*word, "fn" | "self" | "mut" | "dyn" | "impl" | "const"));
    telling
}

/// The parts of a signature that the borrow checker cares about.
fn borrowing(definition: &Definition) -> (Vec<&str>, Option<&str>) {
    let marks = tokens(&definition.signature).filter(|token| matches!(*token, "&" | "'" | "mut" | "self" | "static"));
    // A field's new type may not be `Copy`.
    (marks.collect(), definition.ty.as_deref().filter(|_| definition.kind == Kind::Field))
}
