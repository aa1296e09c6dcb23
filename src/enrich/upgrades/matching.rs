//! Finds the changes of one dependency's API that lie behind an error.
//!
//! Two things must hold, as for the workspace's own items: the failing code refers to the item, and
//! what changed is what the error complains about.

use std::collections::HashSet;
use std::rc::Rc;

use super::Upgrade;
use super::failing_file::FailingFile;
use crate::api::{ApiChange, Comparison, Export, LibraryVersion};
use crate::diagnostic::{Diagnostic, Note, Relevance, Span, phrases};
use crate::enrich::definitions::OwnCode;
use crate::enrich::errors::{
    Complaint, FailingCode, base_name, complaints, marked_spans, own_name, primary_spans,
};
use crate::syntax::library::signature_shape;
use crate::syntax::{ItemKind, ReferenceRole, Tokens};
use crate::text::{is_listed, is_word_char, quoted, words};

/// The errors for an item that is found, and has another form or other generic parameters.
const FORM_CODES: &str =
    "E0023 E0026 E0027 E0106 E0107 E0164 E0404 E0423 E0532 E0533 E0559 E0573 E0574 E0726 E0769";
/// The errors that any change to the signature of the item which they point at may cause.
const SIGNATURE_CODES: &str = "E0049 E0050 E0053 E0061 E0107 E0133 E0185 E0186 E0195 E0276 E0643";
/// Of longer marked code, only the start is searched for names.
const MAX_MARKED_TOKENS: usize = 150;
/// How many lines after its name an item's header may have.
const MAX_HEADER_LINES: u32 = 12;

/// A change behind an error.
#[derive(Clone)]
pub struct Match {
    pub change: Rc<ApiChange>,
    pub link: Link,
    pub macro_call: Option<Span>,
}

/// How the failing code refers to an item, from the weakest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    /// The function around it names the item, and the error has a type that is new in the item.
    Nearby,
    /// It has a part in the failing expression.
    Part,
    /// The failing value comes from it or goes to it.
    Direct,
    /// The compiler names it or points at it.
    Named,
}

/// Holds one error against one dependency.
pub struct Matcher<'a> {
    error: &'a Diagnostic,
    file: &'a FailingFile<'a>,
    api: &'a Comparison<'a>,
    failing: &'a FailingCode,
    own: &'a OwnCode<'a>,
    /// The words of all that the message, the labels and the comparisons of types quote.
    quoted_words: HashSet<&'a str>,
}

impl<'a> Matcher<'a> {
    pub fn new(
        error: &'a Diagnostic,
        file: &'a FailingFile<'a>,
        api: &'a Comparison<'a>,
        failing: &'a FailingCode,
        own: &'a OwnCode<'a>,
    ) -> Matcher<'a> {
        let notes = error.notes.iter();
        let notes = notes.filter(|it| it.own_span().is_some() || phrases::compares_types(&it.text));
        let headline = [&error.message].into_iter().chain(&error.label);
        let texts = headline.chain(notes.map(|note| &note.text));
        Matcher {
            error,
            file,
            api,
            failing,
            own,
            quoted_words: texts.flat_map(|it| quoted(it)).flat_map(words).collect(),
        }
    }

    /// The changes behind the error. There are several only if it complains of several names.
    pub fn matches(&self) -> Vec<Match> {
        let mut changes = self.changed_paths();
        if changes.is_empty() {
            let all = complaints(self.error);
            changes.extend(all.iter().filter_map(|it| self.changed_member(it)));
        }
        if changes.is_empty() {
            changes.extend(self.lost_impl());
        }
        if changes.is_empty() {
            return Vec::from_iter(self.changed_signature().or_else(|| self.changed_macro()));
        }
        let named = |change| Match {
            change,
            link: Link::Named,
            macro_call: None,
        };
        changes.into_iter().map(named).collect()
    }

    /// What became of the items at the paths that the error marks.
    fn changed_paths(&self) -> Vec<Rc<ApiChange>> {
        let error = self.error;
        let is_about_form = is_listed(FORM_CODES, error.code());
        let is_about_name = matches!(error.code(), "E0432" | "E0603")
            || phrases::is_unresolved_name(&error.message);
        if !is_about_form && !is_about_name {
            return Vec::new();
        }
        let change_at = |span: &Span| {
            let written = self
                .file
                .editor()
                .path_at(self.file.tokens_of(span).next()?);
            let mut paths = self.file.full_paths(&written);
            // `#[macro_use]` brings in a macro without an import.
            if phrases::wants_macro(&error.message) {
                paths.push([&[self.api.old.name()], &written[..]].concat());
            }
            let mut changes = paths.iter().filter_map(|it| self.first_change_along(it));
            changes.find(|it| is_about_form || !matches!(**it, ApiChange::Edited { .. }))
        };
        primary_spans(error).filter_map(change_at).collect()
    }

    /// Follows a path to the first segment that the error misses, or else to its end. For a module
    /// that is gone, it is the item in it that counts.
    fn first_change_along(&self, path: &[&str]) -> Option<Rc<ApiChange>> {
        let api = self.api;
        let mut is_lost = false;
        for length in 2..=path.len() {
            let is_last = length == path.len();
            let mut found = api.old.find(&path[..length]);
            let wants_macro = is_last && phrases::wants_macro(&self.error.message);
            found.sort_by_key(|it| {
                let item = api.old.item(it);
                let fits = (item.kind == ItemKind::Macro) == wants_macro
                    && (is_last || item.kind.has_members());
                (!fits, !api.old.is_enabled(it))
            });
            let before = found.first()?;
            let Some(change) = api.change_of(before) else {
                continue;
            };
            let is_edited = matches!(*change, ApiChange::Edited { .. });
            is_lost |= !is_edited && self.quoted_words.contains(before.name());
            let is_module = api.old.item(before).kind == ItemKind::Module;
            if (is_lost && (is_last || !is_module)) || (is_edited && is_last) {
                return Some(change);
            }
        }
        None
    }

    /// What became of the member that an error misses, or which member it did not know.
    fn changed_member(&self, complaint: &Complaint) -> Option<Rc<ApiChange>> {
        match *complaint {
            Complaint::MissingMember { ty, name, is_field } => {
                self.lost_member(Some(ty), name, is_field)
            }
            Complaint::Private { owner, name } if self.error.code() != "E0603" => {
                self.lost_member(owner, name, owner.is_some())
            }
            Complaint::Omitted { owner, name, .. } => self.added_member(owner, name),
            _ => None,
        }
    }

    fn lost_member(&self, ty: Option<&str>, name: &str, is_field: bool) -> Option<Rc<ApiChange>> {
        let api = self.api;
        let mut candidates = Vec::new();
        for member in api.old.named(name) {
            let Some(owner) = api.old.owner(&member) else {
                continue;
            };
            let is_trait = api.old.item(&owner).kind == ItemKind::Trait;
            let rank = match ty {
                _ if (api.old.item(&member).kind == ItemKind::Field) != is_field => continue,
                Some(ty) if own_name(ty).is_some_and(|it| self.is_type(it, &owner)) => 0,
                Some(ty)
                    if ty
                        .split_once('<')
                        .is_some_and(|(_, it)| self.is_type(base_name(it), &owner)) =>
                {
                    1
                }
                None if !is_trait && self.file.names.contains(owner.name()) => 1,
                _ if is_trait && self.file.imports(&owner, &api.old) => 2,
                _ if is_trait
                    && self.file.names.contains(owner.name())
                    && self.quoted_words.contains(owner.name()) =>
                {
                    2
                }
                _ => continue,
            };
            candidates.push((rank, member, owner));
        }
        candidates.sort_by_key(|(rank, member, _)| (*rank, !api.old.is_enabled(member)));
        let (_, member, owner) = candidates.first()?;
        // An enum that has become a struct has lost all its variants at once.
        if let Some(change) = api.change_of(owner)
            && let ApiChange::Edited { before, now } = &*change
            && api.old.item(before).kind != api.new.item(now).kind
            && matches!(
                api.old.item(member).kind,
                ItemKind::Variant | ItemKind::Field
            )
        {
            return Some(change);
        }
        api.change_of(member).or_else(|| {
            // A trait's methods are missed because its import is.
            let is_trait = api.old.item(owner).kind == ItemKind::Trait;
            let paths = self.file.full_paths(&[owner.name()]);
            let mut imported = paths.iter().flat_map(|path| api.old.find(path));
            let change = api.change_of(&imported.find(|it| it.def == owner.def)?)?;
            if is_trait && !matches!(*change, ApiChange::Edited { .. }) {
                return Some(change);
            }
            None
        })
    }

    /// Whether the type that rustc prints under this name is what an old one has become.
    fn is_type(&self, printed: &str, old: &Export) -> bool {
        let api = self.api;
        let declared = |now: &Export| now.name() == printed || api.new.item(now).name == printed;
        let kinds = [ItemKind::Struct, ItemKind::Enum, ItemKind::Trait];
        api.counterparts(old).iter().any(declared)
            && (self.file.imports(old, &api.old) || !self.own.declarations().has(&kinds, printed))
    }

    fn added_member(&self, owner: Option<&str>, name: &str) -> Option<Rc<ApiChange>> {
        let api = self.api;
        let line = self.error.span.as_ref()?.line.as_deref()?;
        let is_meant = |now: &Export| {
            let Some(parent) = api.new.owner(now) else {
                return false;
            };
            let is_named = match owner {
                Some(owner) => owner == parent.name(),
                None => words(line).any(|word| word == parent.name()),
            };
            let before = api.old.at_path(&parent.path);
            is_named && before.iter().any(|it| self.is_type(parent.name(), it)) && api.is_new(now)
        };
        let now = api.new.named(name).into_iter().find(is_meant)?;
        Some(Rc::new(ApiChange::Added { now }))
    }

    /// The `impl` that a type of the dependency had for a bound which it now fails.
    fn lost_impl(&self) -> Option<Rc<ApiChange>> {
        let api = self.api;
        let (ty, of_trait) = *phrases::unmet_bounds(self.error).first()?;
        let name = own_name(ty)?;
        let mut types = api.old.named(name).into_iter();
        let owner = types.find(|it| api.old.item(it).kind.is_type() && self.is_type(name, it))?;
        let as_export = |def| Export {
            def,
            ..owner.clone()
        };
        let shape =
            |version: &LibraryVersion, def| signature_shape(version.catalog.item(def), name);
        let mut present = api
            .new
            .impls(api.counterparts(&owner).first()?, base_name(of_trait));
        present.sort_by_key(|it| !api.new.catalog.is_enabled(&[*it]));
        let arguments = of_trait.split_once('<').map(|(_, it)| base_name(it));
        for def in api.old.impls(&owner, base_name(of_trait)) {
            let old_shape = shape(&api.old, def);
            let fits = arguments.is_none_or(|name| old_shape.iter().any(|it| it == name));
            if !fits || !api.old.catalog.is_enabled(&[def]) {
                continue;
            }
            let before = as_export(def);
            let mut same = present.iter();
            let same = same.find(|it| arguments.is_none() || shape(&api.new, **it) == old_shape);
            let change = match same {
                None => ApiChange::Removed {
                    before,
                    leads: Vec::new(),
                },
                Some(now) if !api.new.catalog.is_enabled(&[*now]) => ApiChange::Disabled {
                    before,
                    now: as_export(*now),
                },
                Some(_) => continue,
            };
            return Some(Rc::new(change));
        }
        None
    }

    /// The likeliest item around the error whose signature has changed in what the error quotes.
    fn changed_signature(&self) -> Option<Match> {
        let api = self.api;
        let all = complaints(self.error);
        if all.iter().any(|it| {
            matches!(
                it,
                Complaint::UnknownName { .. } | Complaint::Private { .. }
            )
        }) {
            return None;
        }
        let mut best: Option<Match> = None;
        for (before, link) in self.items_in_use() {
            let Some(change) = api.change_of(&before) else {
                continue;
            };
            let ApiChange::Edited { before, now } = &*change else {
                continue;
            };
            let header = api.new.catalog.span(now.def);
            let is_pointed_at = self.error.notes.iter().any(|it| points_into(it, &header));
            let link = if is_pointed_at { Link::Named } else { link };
            let is_confirmed = (link >= Link::Direct
                && is_listed(SIGNATURE_CODES, self.error.code()))
                || self.quotes_difference(before, now, link)
                || self.misses_member_of_result(before, now);
            if is_confirmed && best.as_ref().is_none_or(|it| it.link < link) {
                best = Some(Match {
                    change,
                    link,
                    macro_call: None,
                });
            }
        }
        best
    }

    /// Whether the error misses a member on the type that a function gives in place of another.
    fn misses_member_of_result(&self, before: &Export, now: &Export) -> bool {
        let result = |version: &LibraryVersion, item: &Export| match result_name(
            &version.item(item).signature,
        )? {
            "Self" => Some(version.owner(item)?.name().to_owned()),
            name => Some(name.to_owned()),
        };
        let new = result(&self.api.new, now);
        new.is_some()
            && new.as_deref() == missed_on(self.error)
            && new != result(&self.api.old, before)
    }

    /// Whether the error quotes a word that the new signature has more often than the old one. With
    /// a strong link, a word that it has less often will do.
    fn quotes_difference(&self, before: &Export, now: &Export, link: Link) -> bool {
        let old = self.api.old_shape(before);
        let new = self.api.new_shape(now);
        let count = |shape: &[String], word: &str| shape.iter().filter(|it| *it == word).count();
        let headline = self.error.headline();
        let has_other_count = |sign: &str| {
            self.error.code() == "E0308"
                && count(&old, sign) != count(&new, sign)
                && quoted(&headline).any(|it| it.contains(sign))
        };
        let differs = |word: &str| match count(&new, word).cmp(&count(&old, word)) {
            std::cmp::Ordering::Greater => true,
            std::cmp::Ordering::Less => link >= Link::Direct,
            std::cmp::Ordering::Equal => false,
        };
        let is_specific = |word: &&&str| !is_listed("fn impl dyn mut self for where", word);
        self.quoted_words
            .iter()
            .filter(is_specific)
            .any(|word| differs(word))
            || (link >= Link::Direct && has_other_count("&"))
            || (link >= Link::Part && (has_other_count("(") || has_other_count("[")))
    }

    /// Lists the old version's items that the code at the error may use.
    fn items_in_use(&self) -> Vec<(Export, Link)> {
        let old = &self.api.old;
        let file = self.file;
        let mut items = Vec::new();
        let mut members: Vec<(&str, Link)> = Vec::new();
        for span in marked_spans(self.error) {
            let marked = file.tokens_of(span);
            for index in marked.clone().take(MAX_MARKED_TOKENS) {
                // What the marked code starts with gives it its value, unless a method follows.
                let link = if index == marked.start {
                    Link::Direct
                } else {
                    Link::Part
                };
                match file.tokens.text_before(index, 1) {
                    _ if !file.tokens.is_name(index) => {}
                    "." | "fn" => members.push((file.tokens[index].name(), link)),
                    "::" if index > marked.start => {}
                    _ => {
                        let paths = file.full_paths(&file.editor().path_at(index));
                        let found = paths.iter().flat_map(|path| old.find(path));
                        items.extend(found.map(|it| (it, link)));
                    }
                }
            }
            for reference in self.failing.references_at(span) {
                let link = match reference.role {
                    ReferenceRole::Part => Link::Part,
                    _ => Link::Direct,
                };
                members.push((&reference.name, link));
            }
        }
        if let Some(function) = self
            .error
            .span
            .as_ref()
            .and_then(|it| self.failing.function_around(it))
            && function.implements.is_some()
            && is_listed(SIGNATURE_CODES, self.error.code())
        {
            members.push((&function.name, Link::Part));
        }
        members.sort_unstable();
        members.dedup();
        for (name, link) in members {
            let namesakes = old.named(name);
            let is_known = |it: &&Export| self.is_in_view(it, namesakes.len() == 1);
            items.extend(
                namesakes
                    .iter()
                    .filter(is_known)
                    .map(|it| (it.clone(), link)),
            );
        }
        items.extend(
            self.holders_of_new_types()
                .into_iter()
                .map(|it| (it, Link::Nearby)),
        );
        items
    }

    /// Whether an item that is known only by its name is one that this code can well mean.
    fn is_in_view(&self, item: &Export, is_unique: bool) -> bool {
        let api = self.api;
        let is_pointed_at = || {
            let now = api.new.at_path(&item.path);
            let mut headers = now.iter().map(|it| api.new.catalog.span(it.def));
            headers.any(|header| self.error.notes.iter().any(|it| points_into(it, &header)))
        };
        let is_mentioned = match api.old.owner(item) {
            Some(owner) => {
                self.quoted_words.contains(owner.name())
                    || self.file.names.contains(owner.name())
                    || (is_unique && self.file.names.contains(api.old.name()) && !self.is_own(item))
            }
            None => self.file.imports(item, &api.old) || (is_unique && !self.is_own(item)),
        };
        is_mentioned || is_pointed_at()
    }

    /// Whether the workspace declares a function or a field with the name of this item.
    fn is_own(&self, item: &Export) -> bool {
        let kinds = [self.api.old.item(item).kind];
        self.own.declarations().has(&kinds, item.name())
    }

    /// Lists the items which the function around the error names, and whose signature now has a new
    /// type that the error quotes.
    fn holders_of_new_types(&self) -> Vec<Export> {
        let api = self.api;
        let span = self.error.span.as_ref();
        let Some(function) = span.and_then(|it| self.failing.function_around(it)) else {
            return Vec::new();
        };
        let is_new_type = |name: &&str| {
            name.starts_with(char::is_uppercase)
                && !api.new.named(name).is_empty()
                && api.old.named(name).is_empty()
        };
        let types: Vec<&str> = self
            .quoted_words
            .iter()
            .copied()
            .filter(is_new_type)
            .collect();
        if types.is_empty() {
            return Vec::new();
        }
        let code = &self.file.parsed.source.text[function.range.clone()];
        let names: HashSet<&str> = words(code).collect();
        let holders = api.new.search(|name, item| {
            names.contains(name) && words(&item.signature).any(|it| types.contains(&it))
        });
        holders
            .iter()
            .flat_map(|it| api.old.at_path(&it.path))
            .collect()
    }

    /// A changed macro at whose call the error points, as one does that arises in its expansion.
    fn changed_macro(&self) -> Option<Match> {
        let api = self.api;
        let of_notes = self.error.notes.iter().filter_map(Note::own_span);
        let mut spans = self.error.span.iter().chain(of_notes);
        spans.find_map(|span| {
            let marked = self.file.tokens_of(span).next();
            let start = span.covered_text().split_once('!')?.0;
            if !start.chars().all(|c| is_word_char(c) || c == ':') {
                return None;
            }
            let written = marked.map_or(vec![start], |it| self.file.editor().path_at(it));
            let mut paths = self.file.full_paths(&written);
            paths.push([&[api.old.name()], &written[..]].concat());
            let mut found = paths.iter().flat_map(|path| api.old.find(path));
            let before = found.find(|it| api.old.item(it).kind == ItemKind::Macro)?;
            Some(Match {
                change: api.change_of(&before)?,
                link: Link::Direct,
                macro_call: Some(span.clone()),
            })
        })
    }
}

/// Whether a note points into the header of the item that is declared on this line.
pub fn points_into(note: &Note, declaration: &Span) -> bool {
    let first = declaration.start.line;
    let is_about_it = phrases::is_definition(&note.text)
        || phrases::names_requirer(&note.text)
        || phrases::points_at_requirer(&note.text);
    let lines = first..=first + if is_about_it { MAX_HEADER_LINES } else { 0 };
    let span = note.span.as_ref();
    span.is_some_and(|it| it.file == declaration.file && lines.contains(&it.start.line))
}

/// Whether an error has to do with a dependency at all: it points into it, arises in one of its
/// macros, or marks a path that leads into it.
pub fn concerns(error: &Diagnostic, file: Option<&FailingFile>, upgrade: &Upgrade) -> bool {
    let now = &upgrade.change.now;
    let notes = error.notes.iter();
    let notes = notes.filter(|note| note.relevance == Relevance::Useful);
    let mut foreign = notes.filter_map(|note| note.span.as_ref().filter(|it| it.foreign));
    let marks_path = |file: &FailingFile| {
        let mut starts = marked_spans(error).filter_map(|span| file.tokens_of(span).next());
        starts.any(|index| {
            let written = file.editor().path_at(index);
            let is_imported = |name: &&str| file.imports.iter().any(|it| it.name == *name);
            let paths = file.full_paths(&written);
            // A glob may bring in any name, so it proves nothing.
            let sure = if written.first().is_some_and(is_imported) {
                &paths[..]
            } else {
                &paths[..1]
            };
            sure.iter().any(|path| path.first() == Some(&&*now.name))
        })
    };
    let is_in_attribute = |span: &Span| {
        let line = span.line.as_deref().unwrap_or_default();
        line.contains(&format!("#[{}(", now.name))
    };
    upgrade.is_used_by(error)
        && (foreign.any(|span| upgrade.catalog.package_at(&span.file) == Some(now.package))
            || error.span.as_ref().is_some_and(is_in_attribute)
            || file.is_some_and(marks_path))
}

/// Whether an error says that an `impl` has a member which its trait lacks.
pub fn is_about_impl_member(error: &Diagnostic) -> bool {
    matches!(error.code(), "E0407" | "E0437" | "E0438")
}

/// The name of the type or trait that a signature returns.
pub fn result_name(signature: &str) -> Option<&str> {
    let head = signature.split(" where ").next()?;
    let (_, result) = head.rsplit_once("->")?;
    Some(base_name(result.trim_start().trim_start_matches("impl ")))
}

/// The name of the type on which an error misses a member.
pub fn missed_on(error: &Diagnostic) -> Option<&str> {
    complaints(error).into_iter().find_map(|it| match it {
        Complaint::MissingMember { ty, .. } => Some(base_name(ty)),
        _ => None,
    })
}
