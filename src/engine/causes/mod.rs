//! Notes that point at an error's cause: the item that it is about, and how that differs from HEAD.
//!
//! There is no type inference here, only names. A wrong guess is worse than none, so a note needs
//! a name that fits one definition, and a change that is of the kind that the error complains about.

mod changes;
mod names;
mod signatures;
mod subjects;

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use crate::diagnostic::{Diagnostic, Note, NoteKind, Span, Text};
use crate::engine::enrich::{Parsed, probed_places, probed_spans, rust_sources};
use crate::engine::{Engine, Outcome};
use crate::report::Entry;
use crate::syntax::{Definition, Reference};
use changes::{ChangedFile, Versions};

const NOTES_A_RECORD: usize = 2;
/// Later problems of a flood go without: each can cost a few parses.
const MAX_PROBLEMS: usize = 30;
const TYPE_KEYWORDS: &[&str] = &["struct", "enum", "union", "type", "trait"];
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

impl Detective<'_> {
    async fn defining(&self, keywords: &[&str], name: &str) -> Vec<Parsed> {
        let sources = self.sources.get_or_init(|| rust_sources(&self.outcome.workspace, &self.outcome.snapshot));
        self.engine.files_defining(keywords, name, sources).await.unwrap_or_default()
    }

    async fn changed(&self, word: &str) -> Vec<ChangedFile> {
        self.engine.changed_files(&self.versions, word).await
    }
}
