//! Notes that point at an error's cause: the item that it is about, and how that differs from HEAD.
//!
//! There is no type inference here, only names. A wrong guess is worse than none, so a note needs
//! a name that fits one definition, and a change that is of the kind that the error complains about.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use super::changes::{ChangedFile, Versions};
use super::enrich::{Parsed, probed_places, probed_spans, rust_sources};
use super::subjects::{self, Subject, base_name, wants_trait};
use super::{Engine, Outcome};
use crate::diagnostic::words::{is_word_char, tokens};
use crate::diagnostic::{Diagnostic, Note, NoteKind, Span, Text};
use crate::report::Entry;
use crate::syntax::{Definition, Kind, Reference, Role};

const NOTES_A_RECORD: usize = 2;
/// Later problems of a flood go without: each can cost a few parses.
const MAX_PROBLEMS: usize = 30;
const TYPE_KEYWORDS: &[&str] = &["struct", "enum", "union", "type", "trait"];
const BORROW_CODES: &[&str] =
    &["E0382", "E0499", "E0502", "E0503", "E0505", "E0506", "E0507", "E0515", "E0521", "E0596", "E0597", "E0716"];
const SIGNATURE_CODES: &[&str] = &["E0023", "E0049", "E0050", "E0053", "E0061", "E0107", "E0277", "E0308", "E0533"];

struct Detective<'a> {
    engine: &'a Engine,
    outcome: &'a Outcome,
    versions: Versions,
    sources: OnceLock<Vec<(Text, String)>>,
}

impl Engine {
    /// The notes for each problem's id.
    pub(super) async fn causes(
        &self,
        outcome: &Outcome,
        entries: &[Entry<'_>],
        references: &BTreeMap<&Span, Vec<Reference>>,
    ) -> HashMap<String, Vec<Note>> {
        let mut causes = HashMap::new();
        if entries.iter().all(|entry| probed_places(entry).next().is_none()) {
            return causes;
        }
        let detective =
            Detective { engine: self, outcome, versions: Versions::read(outcome).await, sources: OnceLock::new() };
        for entry in entries.iter().take(MAX_PROBLEMS) {
            let mut notes = Vec::new();
            let places: Vec<&Diagnostic> = probed_places(entry).collect();
            for subject in places.first().map(|lead| subjects::of(lead)).unwrap_or_default() {
                notes.extend(detective.of_subject(&subject, places[0]).await);
            }
            for place in places {
                if notes.is_empty() {
                    notes.extend(detective.of_pointed_definition(place).await);
                }
                let spans: Vec<&Span> = probed_spans(place).collect();
                for span in spans {
                    for reference in references.get(span).map_or(&[][..], Vec::as_slice) {
                        if notes.is_empty() {
                            notes.extend(
                                detective.of_reference(reference, place, place.span.as_ref() == Some(span)).await,
                            );
                        }
                    }
                }
            }
            notes.dedup();
            notes.truncate(NOTES_A_RECORD);
            causes.entry(entry.problem.id.clone()).or_insert(notes);
        }
        causes
    }
}

fn note(text: String, parsed: &Parsed, definition: &Definition) -> Option<Note> {
    Some(Note { kind: NoteKind::Note, text: text.into(), span: parsed.span_of(definition) })
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

fn definitions(files: &[Parsed]) -> impl Iterator<Item = (&Parsed, &Definition)> {
    files.iter().flat_map(|parsed| parsed.outline.definitions.iter().map(move |definition| (parsed, definition)))
}

/// Whether the compiler already shows this line.
fn is_shown(error: &Diagnostic, span: Option<&Span>) -> bool {
    let mut shown = error.notes.iter().filter_map(|note| note.span.as_ref()).chain(&error.span);
    span.is_some_and(|span| shown.any(|shown| shown.on_line_of(span)))
}

/// A note that a definition is here, unless the compiler says so itself.
fn defined_here(text: String, parsed: &Parsed, definition: &Definition, error: &Diagnostic) -> Option<Note> {
    note(text, parsed, definition).filter(|note| !is_shown(error, note.span.as_ref()))
}

fn changed_signature(file: &ChangedFile, now: &Definition) -> Option<Note> {
    let earlier = file.earlier(now).filter(|earlier| earlier.signature != now.signature)?;
    note(format!("changed since HEAD, was `{}`", earlier.signature), &file.now, now)
}

impl Detective<'_> {
    async fn defining(&self, keywords: &[&str], name: &str) -> Vec<Parsed> {
        let sources = self.sources.get_or_init(|| rust_sources(&self.outcome.workspace, &self.outcome.snapshot));
        self.engine.files_defining(keywords, name, sources).await.unwrap_or_default()
    }

    async fn changed(&self, word: &str) -> Vec<ChangedFile> {
        self.engine.changed_files(&self.versions, word).await
    }

    async fn of_subject(&self, subject: &Subject<'_>, error: &Diagnostic) -> Option<Note> {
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
                let mut edits = error.suggestions.iter().flat_map(|suggestion| &suggestion.edits);
                let is_confirmed = edits.any(|edit| {
                    edit.span.file == file.now.file && now.range.contains(&(edit.span.start.byte as usize))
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
            |member: &Definition| error.suggestions.iter().flat_map(|s| &s.edits).any(|edit| *edit.new == *member.name);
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
                || file.now.file.split(['/', '.']).chain(lost.scope.split("::")).any(|part| part == module)
        };
        let imports: Vec<_> = lost
            .iter()
            .filter(|(file, lost)| {
                lost.kind == Kind::Import
                    && within.map_or(file.now.file == used.file, |module| {
                        !lost.visibility.is_empty() && is_in_module(file, lost, module)
                    })
            })
            .collect();
        let is_variable = error.message.starts_with("cannot find value") && name.starts_with(char::is_lowercase);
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
            let is_meant = within.map_or(file.now.file == used.file, |module| is_in_module(file, lost, module));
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
        let is_it = |parsed: &Parsed, definition: &Definition| {
            definition.name == name
                && match owner {
                    Some(_) => definition.kind == Kind::Field && definition.owner.as_deref() == owner,
                    None => is_shown(error, parsed.span_of(definition).as_ref()),
                }
        };
        let field = only(definitions(&files).filter(|(parsed, definition)| is_it(parsed, definition)));
        for file in self
            .changed(name)
            .await
            .iter()
            .filter(|file| owner.is_none() || field.is_some_and(|(parsed, _)| parsed.file == file.now.file))
        {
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
        let is_it = |parsed: &Parsed, member: &Definition| match owner {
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

    /// The compiler points at a definition, and its signature has changed.
    async fn of_pointed_definition(&self, error: &Diagnostic) -> Option<Note> {
        let is_about_definition = |note: &&Note| {
            ["defined here", "in trait", "trait requires", "required by a bound"]
                .iter()
                .any(|words| note.text.contains(words))
        };
        let notes: Vec<&Note> = error.notes.iter().filter(is_about_definition).collect();
        for note in notes.into_iter().filter(|_| SIGNATURE_CODES.contains(&error.code())) {
            let Some(span) = &note.span else { continue };
            for file in self.changed(span.marked()).await.iter().filter(|file| file.now.file == span.file) {
                let is_callable =
                    |definition: &&Definition| matches!(definition.kind, Kind::Function | Kind::Variant | Kind::Type);
                let now = file
                    .now
                    .outline
                    .definitions
                    .iter()
                    .filter(is_callable)
                    .rfind(|now| now.range.contains(&(span.start.byte as usize)))?;
                // A new return type does not explain a wrong argument.
                let parameters = |definition: &Definition| {
                    definition.signature.replace(&format!(" -> {}", definition.ty.as_deref().unwrap_or_default()), "")
                };
                if error.code() == "E0053" || parameters(file.earlier(now)?) != parameters(now) {
                    return changed_signature(file, now);
                }
            }
        }
        None
    }

    /// The value in error comes from a call or a field, or goes to one.
    async fn of_reference(&self, reference: &Reference, error: &Diagnostic, is_primary: bool) -> Option<Note> {
        let is_borrow = BORROW_CODES.contains(&error.code());
        let is_stored = reference.role == Role::Destination && reference.kind == Kind::Field && error.code() == "E0308";
        if !is_borrow && !(is_primary && (reference.role == Role::Origin || is_stored)) {
            return None;
        }
        let files = match (reference.kind, &reference.owner) {
            (Kind::Field, Some(owner)) => self.defining(TYPE_KEYWORDS, owner).await,
            (Kind::Field, None) => self.defining(&["pub", ")", ",", "{"], &format!("{}:", reference.name)).await,
            _ => self.defining(&["fn"], &reference.name).await,
        };
        let said = format!("{} {}", error.message, error.label.as_deref().unwrap_or_default());
        let said = match said.split_once("found ").filter(|_| error.code() == "E0308") {
            Some((expected, found)) => {
                if is_stored {
                    expected
                } else {
                    found
                }
            }
            None => &said,
        };
        let fits = |definition: &Definition| {
            let has_owner = match &reference.owner {
                Some(owner) => definition.owner.as_ref() == Some(owner),
                None => definition.owner.is_some() == reference.is_member,
            };
            definition.kind == reference.kind
                && definition.name == reference.name
                && has_owner
                && (is_borrow || has_type(definition, said))
        };
        let (parsed, now) = only(definitions(&files).filter(|(_, definition)| fits(definition)))?;
        // Without the receiver's type, the method may as well be one of the standard library's.
        let is_certain = reference.owner.is_some() || !reference.is_member;
        if let Some(file) = self.changed(&reference.name).await.iter().find(|file| file.now.file == parsed.file)
            && let Some(earlier) = file.earlier(now)
            && if is_borrow { is_certain && borrowing(earlier) != borrowing(now) } else { earlier.ty != now.ty }
        {
            return changed_signature(file, now);
        }
        let is_about_type = error.code() == "E0308" || !said.contains(&format!("`{}`", reference.name));
        let text = format!("the type comes from `{}`", now.title());
        defined_here(text, parsed, now, error).filter(|_| is_certain && !is_borrow && is_about_type)
    }
}

fn type_named<'a>(files: &'a [Parsed], name: &str) -> Option<(&'a Parsed, &'a Definition)> {
    only(
        definitions(files)
            .filter(|(_, ty)| matches!(ty.kind, Kind::Type | Kind::Trait) && ty.name == name && ty.owner.is_none()),
    )
}

/// Whether the outermost name of the definition's type is among the words that the compiler `said`.
fn has_type(definition: &Definition, said: &str) -> bool {
    let name = match definition.ty.as_deref().map(base_name) {
        None => return said.contains("`()`"),
        Some("Self") => definition.owner.as_deref().unwrap_or_default(),
        Some(name) => name,
    };
    !name.is_empty() && said.split(|c| !is_word_char(c)).any(|word| word == name)
}

/// The parts of a signature that the borrow checker cares about.
fn borrowing(definition: &Definition) -> Vec<&str> {
    tokens(&definition.signature).filter(|token| matches!(*token, "&" | "'" | "mut" | "self" | "static")).collect()
}

fn loss(file: &ChangedFile, lost: &Definition, owner: Option<(&Parsed, &Definition)>) -> Option<Note> {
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
        _ => {
            Some(Note { kind: NoteKind::Note, text: text.into(), span: Some(Span::point(file.now.file.clone(), 0, 0)) })
        }
    }
}
