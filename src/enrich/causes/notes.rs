//! Gives each compile error its notes on the cause.

use std::collections::{BTreeMap, HashMap};

use super::finder::CauseFinder;
use super::subjects;
use crate::diagnostic::{Diagnostic, Note, NoteKind, Problem, Span};
use crate::runs::Outcome;
use crate::syntax::{Parser, Reference};

const NOTES_A_RECORD: usize = 2;
/// Later problems of a flood go without: each can cost a few parses.
const MAX_PROBLEMS: usize = 30;
const PLACES_PROBED: usize = 4;

type References<'a> = HashMap<&'a Span, Vec<Reference>>;

pub async fn add(enriched: &mut Outcome, parser: &Parser) {
    let outcome = enriched.clone();
    let problems = outcome.findings.problems.iter().enumerate();
    let errors: Vec<_> =
        problems.filter(|(_, problem)| !probed_places(problem).is_empty()).take(MAX_PROBLEMS).collect();
    let spans = errors.iter().flat_map(|(_, problem)| probed_places(problem)).flat_map(probed_spans).collect();
    let references = references_at(spans, &outcome, parser).await;
    let finder = CauseFinder::new(&outcome, parser).await;
    for (index, problem) in errors {
        enriched.findings.problems[index].causes = causes_of(problem, &finder, &references).await;
    }
}

async fn causes_of(problem: &Problem, finder: &CauseFinder<'_>, references: &References<'_>) -> Vec<Note> {
    let mut notes = Vec::new();
    for subject in subjects::of(problem.lead()) {
        notes.extend(finder.of_subject(&subject, problem.lead()).await);
    }
    for place in probed_places(problem) {
        if notes.is_empty() {
            notes.extend(finder.of_pointed_definition(place).await);
        }
        for span in probed_spans(place) {
            for reference in references.get(span).map_or(&[][..], Vec::as_slice) {
                if notes.is_empty() {
                    notes.extend(finder.of_reference(reference, place, place.span.as_ref() == Some(span)).await);
                }
            }
        }
    }
    notes.dedup();
    notes.truncate(NOTES_A_RECORD);
    notes
}

async fn references_at<'a>(spans: Vec<&'a Span>, outcome: &Outcome, parser: &Parser) -> References<'a> {
    let mut by_file: BTreeMap<&str, Vec<&Span>> = BTreeMap::new();
    for span in spans {
        by_file.entry(&span.file).or_default().push(span);
    }
    let mut references = HashMap::new();
    for (file, mut spans) in by_file {
        let Some(source) = outcome.state.source(file) else { continue };
        spans.retain(|span| span.holds_in(&source.text));
        let probes: Vec<_> = spans.iter().map(|span| span.bytes()).collect();
        if let Some(outline) = parser.outline(&source.text, &probes).await {
            references.extend(spans.into_iter().zip(outline.references.iter().cloned()));
        }
    }
    references
}

fn probed_places(problem: &Problem) -> Vec<&Diagnostic> {
    problem.places.iter().take(PLACES_PROBED).filter(|place| place.is_hard_error() && place.test.is_none()).collect()
}

fn probed_spans(place: &Diagnostic) -> Vec<&Span> {
    let labels = place.useful_notes().filter(|note| note.kind == NoteKind::Label).filter_map(Note::own_span);
    place.span.iter().chain(labels).filter(|span| !span.foreign && span.file.ends_with(".rs")).collect()
}
