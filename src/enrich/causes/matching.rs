//! Scores how well a changed item explains an error, and picks the best.
//!
//! Two things must hold. The failing code refers to the item: the compiler points at it or names
//! it, or the code uses it. And what changed is what the error complains about.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::changes::{ChangedFile, ChangedFiles, ItemChange, ItemRef};
use super::word_set;
use crate::diagnostic::{Diagnostic, Relevance, Span, phrases};
use crate::enrich::errors::Complaint::{self, MissingMember, Omitted, Private, UnknownName};
use crate::enrich::errors::{FailingCode, complaints, is_about_borrowing, marked_spans, own_name};
use crate::syntax::ItemKind::{Alias, Field, Function, Impl, Import, Macro, Variant};
use crate::syntax::{Definition, ParsedFile, Reference, ReferenceRole};
use crate::text::{is_word_char, quoted, tokens, words};

/// What became of an item says more than that an import of it, or an impl's copy of it, is gone.
const RELOCATION_BONUS: usize = 2;
/// A lost `impl` says more than the loss of any one of its members.
const LOST_IMPL_BONUS: usize = 3;

/// How well a change explains an error. The fields are compared in order, and the greatest wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct MatchScore {
    /// Whether the compiler quotes what the change brought in or took away.
    is_confirmed: bool,
    link: Link,
    /// This tells apart changes that are linked alike, mostly by the words that the error shares.
    tie_break: usize,
}

impl MatchScore {
    /// The score of a change whose item the compiler names.
    fn named(tie_break: usize) -> MatchScore {
        MatchScore {
            is_confirmed: true,
            link: Link::Named,
            tie_break,
        }
    }
}

/// How the failing code refers to an item, from the weakest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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

/// How likely it is that a missing name meant a certain item, from the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likelihood {
    Possible,
    Likely,
    /// The error names the item's owner, or the item is the very import that was searched.
    VeryLikely,
    /// The item was declared in the module that was searched.
    Certain,
}

/// Whether a reference in the failing code is to a certain item.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    Different,
    /// The name fits, but the receiver's type is not known.
    MaybeNamesake,
    Same,
}

/// What one error and the code at it say about their cause.
pub struct ErrorFacts<'a> {
    error: &'a Diagnostic,
    complaints: Vec<Complaint<'a>>,
    is_about_borrowing: bool,
    /// Every word of the names and types that the compiler quotes.
    quoted_words: HashSet<&'a str>,
    /// The user's code that its notes and suggestions point at.
    related_spans: Vec<&'a Span>,
    references: Vec<&'a Reference>,
    function: Option<&'a Definition>,
    is_in_untouched_code: bool,
    /// The failing file, if it has changed.
    changed_file: Option<&'a ChangedFile>,
    /// Whether the workspace implements `Deref` for the type of this name.
    has_deref: &'a dyn Fn(&str) -> bool,
    /// The answers of [`ErrorFacts::had_name_at_head`]. Many changed items may share a name.
    names_at_head: RefCell<HashMap<String, bool>>,
}

/// Whether the failing function or line is as at HEAD, so that the cause must lie outside it.
pub fn is_in_untouched_code(error: &Diagnostic, code: &FailingCode, files: &ChangedFiles) -> bool {
    let Some(span) = &error.span else {
        return true;
    };
    let Some(before) = files.get(&span.file).map(|file| &file.before) else {
        return true;
    };
    let Some(function) = code.function_around(span) else {
        let line = span.line.as_deref();
        return line.is_some_and(|line| before.source.text.contains(line));
    };
    let mut old = before.definitions.iter();
    old.any(|old| old.name == function.name && old.content == function.content)
}

impl<'a> ErrorFacts<'a> {
    pub fn new(
        error: &'a Diagnostic,
        code: &'a FailingCode,
        files: &'a ChangedFiles,
        has_deref: &'a dyn Fn(&str) -> bool,
    ) -> Self {
        let mut texts = vec![&*error.message];
        texts.extend(error.label.as_deref());
        let mut related_spans = Vec::new();
        for note in &error.notes {
            if note.relevance != Relevance::Boilerplate {
                texts.push(&note.text);
                related_spans.extend(note.own_span());
            }
        }
        let edits = error.suggestions.iter().flat_map(|fix| &fix.edits);
        related_spans.extend(edits.map(|edit| &edit.span));
        let mut quoted_words = HashSet::new();
        for text in texts {
            quoted_words.extend(quoted(text).flat_map(|name| name.split(|c| !is_word_char(c))));
            if phrases::mentions_future(text) {
                quoted_words.insert("Future");
            }
            if text.contains("()") {
                quoted_words.insert("()");
            }
        }
        let span = error.span.as_ref();
        ErrorFacts {
            error,
            complaints: complaints(error),
            is_about_borrowing: is_about_borrowing(error),
            quoted_words,
            related_spans,
            references: marked_spans(error)
                .flat_map(|it| code.references_at(it))
                .collect(),
            function: span.and_then(|span| code.function_around(span)),
            is_in_untouched_code: is_in_untouched_code(error, code, files),
            changed_file: span.and_then(|span| Some(&**files.get(&span.file)?)),
            has_deref,
            names_at_head: RefCell::default(),
        }
    }

    /// The index of the change that explains the error best. Of equals, the first wins.
    pub fn likeliest_cause(&self, changes: &[ItemChange]) -> Option<usize> {
        let scored = |index| Some((self.score(&changes[index])?, Reverse(index)));
        let (_, Reverse(best)) = (0..changes.len()).filter_map(scored).max()?;
        Some(best)
    }

    fn score(&self, change: &ItemChange) -> Option<MatchScore> {
        use ItemChange::{Added, Edited, Gated, LostDerive, Moved, Removed, Renamed};
        let named = MatchScore::named(0);
        match change {
            Removed { before } | Edited { before, .. } | Gated { before, .. }
                if before.kind == Impl =>
            {
                self.score_lost_impl(before)
            }
            Removed { before } | Gated { before, .. } => self.score_lost_name(before, None),
            Renamed { before, now } if self.omits(now) => {
                self.score_lost_name(before, Some(now)).or(Some(named))
            }
            Renamed { before, now } | Moved { before, now } => {
                self.score_lost_name(before, Some(now))
            }
            Added { now } if self.omits(now) => Some(named),
            Added { now } if self.lacks_trait_through(now) => Some(MatchScore {
                link: Link::Indirect,
                ..named
            }),
            LostDerive { now, derived } if self.lacks_derive(now, derived) => Some(named),
            Edited { before, now } if self.is_about_lost_visibility(before, now) => Some(named),
            Edited { before, now } => self.score_signature(before, now),
            Added { .. } | LostDerive { .. } => None,
        }
    }

    fn quotes(&self, word: &str) -> bool {
        self.quoted_words.contains(word)
    }

    fn count_quoted(&self, words: &HashSet<&str>) -> usize {
        words.iter().filter(|word| self.quotes(word)).count()
    }

    fn is_in_file_of(&self, item: &ItemRef) -> bool {
        let span = self.error.span.as_ref();
        span.is_some_and(|span| span.file == *item.file.name())
    }

    /// Whether a note or a suggestion points at the item's header.
    fn points_at(&self, now: &ItemRef) -> bool {
        let header = now.range.start..=now.header_end;
        let mut spans = self.related_spans.iter();
        spans.any(|span| span.file == *now.file.name() && header.contains(&span.bytes().start))
    }

    /// Whether the failing file had this name at HEAD too.
    fn had_name_at_head(&self, name: &str) -> bool {
        let has_name = |file: &ChangedFile| words(&file.before.source.text).any(|it| it == name);
        let mut cache = self.names_at_head.borrow_mut();
        let entry = cache.entry(name.to_owned());
        *entry.or_insert_with(|| self.changed_file.is_none_or(has_name))
    }

    /// Scores an item whose name the error misses. `now` is that item, if it was renamed or moved.
    fn score_lost_name(&self, before: &ItemRef, now: Option<&ItemRef>) -> Option<MatchScore> {
        let likelihood = |complaint: &Complaint| match *complaint {
            MissingMember { ty, name, is_field }
                if name == before.name && is_field == (before.kind == Field) =>
            {
                self.likelihood_of_member(before, ty)
            }
            UnknownName { name, within } if name == before.name => {
                let found = self.likelihood_of_item(before, within);
                if found.is_none() && within.is_none() && self.has_renamed_import(before, now?) {
                    return Some(Likelihood::Likely);
                }
                found
            }
            _ => None,
        };
        let mut tie_break = self.complaints.iter().filter_map(likelihood).max()? as usize;
        if now.is_some() && before.implements.is_none() {
            tie_break += RELOCATION_BONUS;
        }
        Some(MatchScore::named(tie_break))
    }

    /// How likely it is that the member which `ty` lacks is this one.
    fn likelihood_of_member(&self, before: &ItemRef, ty: &str) -> Option<Likelihood> {
        let owner = before.owner.as_deref()?;
        if own_name(ty) == Some(owner) {
            return Some(Likelihood::VeryLikely);
        }
        // A type can reach a member through `Deref`, an alias or a trait.
        let may_deref = || self.is_in_untouched_code && words(ty).any(self.has_deref);
        if self.had_name_at_head(&before.name)
            && (word_set(ty).contains(owner) || before.is_in_trait() || may_deref())
        {
            return Some(Likelihood::Possible);
        }
        None
    }

    /// How likely it is that the name which the module `within` lacks is this item's.
    fn likelihood_of_item(&self, before: &ItemRef, within: Option<&str>) -> Option<Likelihood> {
        let is_in_its_module = match (within, before.modules().last()) {
            (None | Some("self" | "super"), _) => self.is_in_file_of(before),
            (Some(module), Some(own)) => module == own,
            (Some(module), None) => {
                module == "crate" || within == before.file.module.library.as_deref()
            }
        };
        let may_be_variable = phrases::is_missing_value(&self.error.message)
            && within.is_none()
            && before.name.starts_with(char::is_lowercase);
        let is_known = || self.had_name_at_head(&before.name);
        let (holds, likelihood) = match before.kind {
            Variant => {
                let is_in_its_enum = within.is_none() || within == before.owner.as_deref();
                (is_in_its_enum && is_known(), Likelihood::Likely)
            }
            _ if before.owner.is_some() => return None,
            Import => {
                let may_be_reexport =
                    within.is_some() && !before.visibility.is_empty() && self.is_in_untouched_code;
                (is_in_its_module || may_be_reexport, Likelihood::VeryLikely)
            }
            _ if may_be_variable => (self.is_in_untouched_code, Likelihood::Possible),
            _ if is_in_its_module => (true, Likelihood::Certain),
            // Elsewhere, the name may mean another item, which is merely not imported.
            _ => (
                is_known() && !self.imported_namesake(before),
                Likelihood::Likely,
            ),
        };
        if holds { Some(likelihood) } else { None }
    }

    /// Whether the failing file imports the new name by the path that it had for the old one. That
    /// path may lead through a re-export.
    fn has_renamed_import(&self, before: &ItemRef, now: &ItemRef) -> bool {
        let path_in = |version: &'a ParsedFile, name: &str| {
            let mut definitions = version.definitions.iter();
            let import = definitions.find(|it| it.kind == Import && it.name == name)?;
            import.signature.strip_suffix(name)
        };
        self.changed_file.is_some_and(|file| {
            let old_path = path_in(&file.before, &before.name);
            old_path.is_some()
                && old_path == path_in(&file.now, &now.name)
                && path_in(&file.now, &before.name).is_none()
        })
    }

    /// Whether the failing file had the item's name at HEAD from somewhere else than its module.
    fn imported_namesake(&self, before: &ItemRef) -> bool {
        let mut own_segments = vec!["crate", "super", "self"];
        own_segments.extend(before.modules());
        own_segments.extend(before.file.module.library.as_deref());
        let old = self.changed_file.iter();
        old.flat_map(|it| it.before.definitions.iter()).any(|it| {
            it.kind == Import
                && it.name == before.name
                && !words(&it.signature).any(|word| own_segments.contains(&word))
        })
    }

    /// Whether the error says that a literal, a pattern or an impl leaves this member out.
    fn omits(&self, member: &ItemRef) -> bool {
        self.complaints.iter().any(|complaint| match *complaint {
            Omitted { owner, name, kind } if name == member.name => match owner {
                Some(_) => owner == member.owner.as_deref(),
                None => kind == Field || self.points_at(member),
            },
            _ => false,
        })
    }

    /// Whether the error is about an unmet bound of the type that holds this field or variant.
    fn is_about_bound_on_owner(&self, member: &ItemRef) -> bool {
        matches!(member.kind, Field | Variant)
            && self.error.code() == "E0277"
            && member.owner.as_deref().is_some_and(|it| self.quotes(it))
    }

    /// Whether a new field or variant has cost its type a trait, such as `Send` or `Copy`.
    fn lacks_trait_through(&self, member: &ItemRef) -> bool {
        self.is_about_bound_on_owner(member)
            && self.is_in_untouched_code
            && words(member.ty.as_ref().unwrap_or(&member.inputs)).any(|word| self.quotes(word))
    }

    fn lacks_trait(&self, ty: &str, name: &str) -> bool {
        self.quotes(ty) && (self.quotes(name) || phrases::implies_trait(&self.error.message, name))
    }

    fn lacks_derive(&self, ty: &ItemRef, derived: &str) -> bool {
        // rustc suggests the derive where it is missing, which tells two types of one name apart.
        let edits = self.error.suggestions.iter().flat_map(|fix| &fix.edits);
        let mut derives = edits.filter(|edit| edit.new.contains("#[derive("));
        let is_at_type =
            |span: &Span| span.file == *ty.file.name() && ty.range.contains(&span.bytes().start);
        self.lacks_trait(&ty.name, derived) && derives.all(|edit| is_at_type(&edit.span))
    }

    /// Scores the `impl` of a trait that is gone, or has another header.
    fn score_lost_impl(&self, before: &ItemRef) -> Option<MatchScore> {
        let (name, ty) = before.name.strip_prefix("impl ")?.split_once(" for ")?;
        let lacks_member = self.complaints.iter().any(|complaint| match *complaint {
            MissingMember { name, .. } => {
                self.quotes(ty) && before.inner().any(|it| it.name == name)
            }
            _ => false,
        });
        // Of several impls of one trait, the right one has the types that the compiler quotes. Any
        // impl of `From` shares two words, the trait and the type.
        let shared = self.count_quoted(&word_set(&before.signature));
        let is_for_other_types = name == "From" && shared <= 2 && !self.is_in_untouched_code;
        if is_for_other_types || !(lacks_member || self.lacks_trait(ty, name)) {
            return None;
        }
        Some(MatchScore::named(LOST_IMPL_BONUS + shared))
    }

    /// Whether the error says that the item is private, and it was more widely visible.
    fn is_about_lost_visibility(&self, before: &ItemRef, now: &ItemRef) -> bool {
        let is_private = self.complaints.iter().any(|complaint| match *complaint {
            Private { owner, name } if name == now.name => match owner {
                Some(_) => owner == now.owner.as_deref(),
                None => self.points_at(now) || self.related_spans.is_empty(),
            },
            _ => false,
        });
        let was_visible = !before.visibility.is_empty() && before.visibility != now.visibility;
        // The fields of a tuple struct have their visibility in its signature.
        let public_fields = |item: &ItemRef| item.signature.matches("pub").count();
        let has_private_field = matches!(self.error.code(), "E0423" | "E0532" | "E0603" | "E0616")
            && self.quotes(&now.name)
            && public_fields(before) > public_fields(now);
        (is_private && was_visible) || has_private_field
    }

    /// Scores a changed signature against an error about types, arguments or borrowing.
    fn score_signature(&self, before: &ItemRef, now: &ItemRef) -> Option<MatchScore> {
        let code = self.error.code();
        let named = MatchScore::named(0);
        // No signature makes a name unknown or private. But a variant or a struct that has changed
        // its form is found, and is not what was expected.
        let is_about_name = |it: &Complaint| matches!(it, UnknownName { .. } | Private { .. });
        if self.complaints.iter().any(is_about_name) {
            let is_reshaped = matches!(code, "E0423" | "E0532")
                && before.signature != now.signature
                && self.points_at(now)
                && self.quotes(&now.name);
            return if is_reshaped { Some(named) } else { None };
        }
        if code == "E0133" {
            let is_unsafe = |item: &ItemRef| words(&item.signature).any(|word| word == "unsafe");
            let mut references = self.references.iter();
            let is_called = references.any(|it| identity(it, now) != Identity::Different);
            let holds = is_unsafe(now) && !is_unsafe(before) && is_called && self.quotes(&now.name);
            return if holds { Some(named) } else { None };
        }
        let diff = SignatureDiff::new(before, now);
        let (link, identity) = self.link_to(now, diff)?;
        let mut expected = expected_words(before, now);
        if now.is_async && !before.is_async && self.may_see_future_of(now) {
            expected.insert("Future");
        }
        let shared = self.count_quoted(&expected);
        let is_confirmed = if self.is_about_borrowing {
            borrowing_parts(before) != borrowing_parts(now)
        } else {
            shared > 0
        };
        let is_same = identity == Identity::Same;
        let is_untouched = self.is_in_untouched_code;
        let holds = match link {
            Link::Indirect => is_confirmed && is_untouched && !self.is_about_borrowing,
            _ if self.is_about_borrowing => is_confirmed && (is_same || is_untouched),
            Link::Part => is_confirmed && (is_same || is_untouched),
            Link::Direct => is_confirmed || (is_same && is_untouched),
            Link::Named => is_confirmed || diff.inputs || (diff.output && code == "E0053"),
        };
        let score = MatchScore {
            is_confirmed,
            link,
            tie_break: shared,
        };
        if holds { Some(score) } else { None }
    }

    fn is_within(&self, function: &ItemRef) -> bool {
        self.is_in_file_of(function) && self.function.is_some_and(|it| it.range == function.range)
    }

    /// Whether the failing code can meet the future that a function returns. Its own body does so
    /// only by recursion.
    fn may_see_future_of(&self, function: &ItemRef) -> bool {
        let span = self.error.span.as_ref();
        let is_in_body = self.is_within(function)
            && span.is_some_and(|span| span.bytes().start >= function.header_end);
        let mut references = self.references.iter();
        !is_in_body || references.any(|it| identity(it, function) == Identity::Same)
    }

    /// The strongest link from the failing code to an item through which this change can act.
    fn link_to(&self, now: &ItemRef, diff: SignatureDiff) -> Option<(Link, Identity)> {
        let code = self.error.code();
        let is_own_function = self.is_within(now);
        // A new result does not explain a wrong argument.
        let is_about_result = || {
            let mut notes = self.error.notes.iter();
            let blames_arguments =
                code == "E0061" || notes.any(|note| phrases::blames_arguments(&note.text));
            is_own_function || code == "E0053" || !blames_arguments
        };
        if self.points_at(now) && (diff.inputs || (diff.output && is_about_result())) {
            return Some((Link::Named, Identity::Same));
        }
        let acts_on_value = diff.output || self.is_about_borrowing;
        let links = self.references.iter().filter_map(|reference| {
            let link = match reference.role {
                ReferenceRole::Origin if acts_on_value => Link::Direct,
                ReferenceRole::Destination if diff.inputs => Link::Direct,
                ReferenceRole::Part if acts_on_value => Link::Part,
                _ => return None,
            };
            Some((link, identity(reference, now)))
        });
        if let Some(strongest) = links.filter(|(_, it)| *it != Identity::Different).max() {
            Some(strongest)
        } else if is_own_function {
            Some((Link::Part, Identity::Same))
        } else if (now.kind == Alias && now.ty.is_some()) || self.is_about_bound_on_owner(now) {
            Some((Link::Indirect, Identity::MaybeNamesake))
        } else {
            None
        }
    }
}

/// Which sides of a signature have changed: what its users supply, and what they get.
#[derive(Clone, Copy)]
struct SignatureDiff {
    inputs: bool,
    output: bool,
}

impl SignatureDiff {
    fn new(old: &Definition, new: &Definition) -> SignatureDiff {
        let inputs = old.inputs != new.inputs || new.kind == Macro;
        let output =
            old.ty != new.ty || old.is_async != new.is_async || (inputs && new.kind != Function);
        SignatureDiff { inputs, output }
    }
}

fn identity(reference: &Reference, item: &Definition) -> Identity {
    if reference.name != item.name || (reference.kind == Field) != (item.kind == Field) {
        return Identity::Different;
    }
    match (&reference.owner, &item.owner) {
        (Some(owner), Some(own)) if owner == own => Identity::Same,
        (None, None) if !reference.is_member => Identity::Same,
        // `self.name()` may be a trait's method, and a path may go through an alias.
        (Some(_), Some(_)) if item.kind != Field => Identity::MaybeNamesake,
        (None, Some(_)) if reference.is_member || item.kind == Variant => Identity::MaybeNamesake,
        _ => Identity::Different,
    }
}

/// What the compiler would quote if this change of a signature were the cause: the words that it
/// brought in, or else those that are left.
fn expected_words<'a>(old: &Definition, new: &'a Definition) -> HashSet<&'a str> {
    let old_ty = old.ty.as_deref().unwrap_or("()");
    let new_ty = new.ty.as_deref().unwrap_or("()");
    let mut expected = HashSet::new();
    for (old, new) in [(&*old.inputs, &*new.inputs), (old_ty, new_ty)] {
        let old_words = word_set(old);
        let added: Vec<_> = words(new)
            .filter(|word| !old_words.contains(word))
            .collect();
        if added.is_empty() && old != new {
            expected.extend(words(new));
        }
        expected.extend(added);
    }
    if old_ty != "()" && new_ty == "()" {
        expected.insert("()");
    }
    expected.retain(|word| !matches!(*word, "fn" | "self" | "mut" | "dyn" | "impl" | "const"));
    expected
}

/// The parts of a signature that the borrow checker cares about.
fn borrowing_parts(item: &Definition) -> Vec<&str> {
    let mut parts: Vec<&str> = tokens(&item.signature).collect();
    parts.retain(|token| matches!(*token, "&" | "'" | "mut" | "self" | "static"));
    // A field's new type may not be `Copy`.
    if item.kind == Field {
        parts.extend(item.ty.as_deref());
    }
    parts
}
