//! Causes of errors that name an item: one that is missing, private, not handled or lacks a trait.

use super::changes::ChangedFile;
use super::finder::{CauseFinder, TYPE_KEYWORDS, defined_here, definitions, is_shown, note, only};
use super::subjects::{Subject, wants_trait};
use crate::diagnostic::{Diagnostic, Note, NoteKind, Span, phrases};
use crate::syntax::ParsedFile;
use crate::syntax::{Definition, Kind};

impl CauseFinder<'_> {
    pub async fn of_subject(&self, subject: &Subject<'_>, error: &Diagnostic) -> Option<Note> {
        match *subject {
            Subject::Missing { owner, name } => self.of_missing(owner, name, error).await,
            Subject::Unknown { name, within } => self.of_unknown(name, within, error).await,
            Subject::Private { owner, name } => self.of_private(owner, name, error).await,
            Subject::Unhandled { owner, name, kind } => self.of_unhandled(owner, name, kind, error).await,
            Subject::Lacking { ty } => {
                let changed = self.changed(ty).await;
                let types =
                    changed.iter().flat_map(|file| file.now.outline.definitions.iter().map(move |now| (file, now)));
                let (file, now, lost) = only(
                    types.filter(|(_, now)| now.kind == Kind::Type && now.name == ty).filter_map(|(file, now)| {
                        let lost = file
                            .earlier(now)?
                            .derives
                            .iter()
                            .find(|name| !now.derives.contains(name) && wants_trait(error, name))?;
                        Some((file, now, lost))
                    }),
                )?;
                let files = self.defining(TYPE_KEYWORDS, ty).await;
                let span = file.now.span_of(now);
                let mut edits = error.fixes().flat_map(|suggestion| &suggestion.edits);
                let is_confirmed = edits.any(|edit| {
                    edit.span.file == file.now.source.name && now.range.contains(&(edit.span.start.byte as usize))
                });
                (type_named(&files, ty).is_some() || is_confirmed || is_shown(error, span.as_ref())).then_some(())?;
                note(format!("`{ty}` derived `{lost}` at HEAD"), &file.now, now)
            }
        }
    }

    async fn of_missing(&self, owner: &str, name: &str, error: &Diagnostic) -> Option<Note> {
        let files = self.defining(TYPE_KEYWORDS, owner).await;
        let is_field = !matches!(error.code(), "E0599" | "E0407" | "E0437" | "E0438" | "E0576");
        let is_member =
            |member: &Definition| member.owner.as_deref() == Some(owner) && (member.kind == Kind::Field) == is_field;
        let changed = self.changed(name).await;
        let lost = changed.iter().flat_map(|file| file.lost(name).map(move |lost| (file, lost)));
        // A trait's method is renamed in the trait, and in each impl along with it.
        if let Some((file, lost)) = only(lost.filter(|(_, lost)| is_member(lost) && lost.implements.is_none())) {
            return loss(file, lost, type_named(&files, owner));
        }
        let holder = type_named(&files, owner)
            .or_else(|| only(definitions(&files).filter(|(_, d)| d.kind == Kind::Variant && d.name == owner)))?;
        let likeness = |member: &Definition| {
            let has_it_as_part =
                member.name.split('_').any(|part| part == name) || name.split('_').any(|part| part == member.name);
            strsim::normalized_damerau_levenshtein(name, &member.name).max(if has_it_as_part { 0.7 } else { 0.0 })
        };
        let members = holder.0.outline.definitions.iter().filter(|member| is_member(member) && member.name != name);
        let is_suggested =
            |member: &Definition| error.fixes().flat_map(|s| &s.edits).any(|edit| *edit.new == *member.name);
        match only(members.filter(|member| likeness(member) >= 0.7)).filter(|member| !is_suggested(member)) {
            Some(near) => defined_here(format!("`{owner}` has a near name"), holder.0, near, error),
            None => defined_here(format!("`{owner}` is defined here"), holder.0, holder.1, error),
        }
    }

    async fn of_unknown(&self, name: &str, within: Option<&str>, error: &Diagnostic) -> Option<Note> {
        let used = error.span.as_ref()?;
        let changed = self.changed(name).await;
        let lost: Vec<_> = changed
            .iter()
            .flat_map(|file| file.lost(name).map(move |lost| (file, lost)))
            .filter(|(_, lost)| lost.owner.is_none())
            .collect();
        let is_in_module = |file: &ChangedFile, lost: &Definition, module: &str| {
            matches!(module, "crate" | "super" | "self")
                || file.now.source.name.split(['/', '.']).chain(lost.scope.split("::")).any(|part| part == module)
        };
        let imports: Vec<_> = lost
            .iter()
            .filter(|(file, lost)| {
                lost.kind == Kind::Import
                    && within.map_or(file.now.source.name == used.file, |module| {
                        !lost.visibility.is_empty() && is_in_module(file, lost, module)
                    })
            })
            .collect();
        let is_variable = phrases::is_missing_value(&error.message) && name.starts_with(char::is_lowercase);
        let items = lost.iter().filter(|(_, lost)| lost.kind != Kind::Import && !(is_variable && within.is_none()));
        if let Some((file, lost)) = only(items) {
            // Elsewhere, the name may have meant another item, which is merely not imported.
            let others = self
                .defining(
                    &["struct", "enum", "union", "type", "trait", "fn", "const", "static", "mod", "macro_rules!"],
                    name,
                )
                .await;
            let is_unique = !definitions(&others)
                .any(|(_, other)| other.name == name && other.owner.is_none() && other.kind != Kind::Import);
            let is_meant = within.map_or(file.now.source.name == used.file, |module| is_in_module(file, lost, module));
            let earlier_import = imports.first().map(|(_, import)| &import.signature);
            let was_used = match earlier_import {
                Some(import) => import.split([' ', ':']).any(|module| is_in_module(file, lost, module)),
                None => self.versions.mentioned_at_head(&used.file, name),
            };
            if (is_unique && (is_meant || was_used)) || (is_meant && file.successor(lost).is_some()) {
                return loss(file, lost, None);
            }
        }
        imports.first().and_then(|(file, lost)| loss(file, lost, None))
    }

    async fn of_private(&self, owner: Option<&str>, name: &str, error: &Diagnostic) -> Option<Note> {
        let files = match owner {
            Some(owner) => self.defining(TYPE_KEYWORDS, owner).await,
            None => Vec::new(),
        };
        let is_it = |parsed: &ParsedFile, definition: &Definition| {
            definition.name == name
                && match owner {
                    Some(_) => definition.kind == Kind::Field && definition.owner.as_deref() == owner,
                    None => is_shown(error, parsed.span_of(definition).as_ref()),
                }
        };
        let field = only(definitions(&files).filter(|(parsed, definition)| is_it(parsed, definition)));
        for file in self.changed(name).await.iter().filter(|file| {
            owner.is_none() || field.is_some_and(|(parsed, _)| parsed.source.name == file.now.source.name)
        }) {
            for now in file.now.outline.definitions.iter().filter(|now| is_it(&file.now, now)) {
                if let Some(earlier) = file
                    .earlier(now)
                    .filter(|earlier| !earlier.visibility.is_empty() && earlier.visibility != now.visibility)
                {
                    return note(format!("was `{}` at HEAD", earlier.visibility), &file.now, now);
                }
            }
        }
        defined_here("the field is defined here".to_owned(), field?.0, field?.1, error)
    }

    async fn of_unhandled(&self, owner: Option<&str>, name: &str, kind: Kind, error: &Diagnostic) -> Option<Note> {
        let is_it = |parsed: &ParsedFile, member: &Definition| match owner {
            Some(_) => member.name == name && member.kind == kind && member.owner.as_deref() == owner,
            None => member.name == name && member.owner.is_some() && is_shown(error, parsed.span_of(member).as_ref()),
        };
        let files = match owner {
            Some(owner) => self.defining(TYPE_KEYWORDS, owner).await,
            None => Vec::new(),
        };
        let changed = self.changed(name).await;
        let members = changed.iter().flat_map(|file| file.now.outline.definitions.iter().map(move |now| (file, now)));
        let namesakes = definitions(&files).filter(|(parsed, member)| is_it(parsed, member)).count();
        match only(members.filter(|(file, now)| is_it(&file.now, now) && file.is_added(now))).filter(|_| namesakes <= 1)
        {
            Some((file, now)) => note(format!("`{}` is new since HEAD", now.title()), &file.now, now),
            None if kind == Kind::Field => {
                let (parsed, field) = only(definitions(&files).filter(|(parsed, member)| is_it(parsed, member)))?;
                defined_here("the field is defined here".to_owned(), parsed, field, error)
            }
            None => None,
        }
    }
}

fn type_named<'a>(files: &'a [ParsedFile], name: &str) -> Option<(&'a ParsedFile, &'a Definition)> {
    only(
        definitions(files)
            .filter(|(_, ty)| matches!(ty.kind, Kind::Type | Kind::Trait) && ty.name == name && ty.owner.is_none()),
    )
}

fn loss(file: &ChangedFile, lost: &Definition, owner: Option<(&ParsedFile, &Definition)>) -> Option<Note> {
    if let Some(new) = file.successor(lost) {
        return note(format!("`{}` was renamed to `{}` since HEAD", lost.title(), new.name), &file.now, new);
    }
    let text = format!("removed since HEAD: `{}`", lost.signature);
    // It points at the owner, or else at the neighbour that the lost item followed or preceded.
    let is_kept = |earlier: &&Definition| earlier.owner.is_none() && earlier.kind != Kind::Impl;
    let (before, after): (Vec<_>, Vec<_>) =
        file.before.definitions.iter().filter(is_kept).partition(|earlier| earlier.range.start < lost.range.start);
    let is_import = |earlier: &&Definition| (earlier.kind == Kind::Import) == (lost.kind == Kind::Import);
    let mut neighbours = before
        .iter()
        .rev()
        .take(1)
        .copied()
        .filter(is_import)
        .chain(after.iter().copied())
        .chain(before.iter().rev().copied());
    let neighbour = neighbours.find_map(|earlier| {
        file.now.outline.definitions.iter().find(|now| now.signature == earlier.signature && now.scope == earlier.scope)
    });
    match (owner, neighbour) {
        (Some((parsed, owner)), _) => note(text, parsed, owner),
        (None, Some(neighbour)) if lost.kind == Kind::Import => {
            note(format!("{text}, next to this line"), &file.now, neighbour)
        }
        _ => Some(Note::new(NoteKind::Note, text, Some(Span::point(file.now.source.name.clone(), 0, 0)))),
    }
}
