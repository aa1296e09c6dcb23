//! Groups the places of one problem, and names problems and their fixes.

use std::collections::HashMap;
use std::hash::Hash;

use super::words::{is_word_char, tokens, unqualified};
use super::{Diagnostic, NoteKind, Span, Suggestion, TEST_CODE};

/// One problem in one or more places.
#[derive(Clone, Debug)]
pub struct Problem {
    pub id: String,
    /// In source order, and never empty.
    pub places: Vec<Diagnostic>,
}

impl Problem {
    /// The id of each of the suggestions at one of this problem's places. Suggestions of one kind
    /// share an id across places.
    pub fn fix_ids(&self, place: &Diagnostic) -> Vec<String> {
        let kinds: Vec<String> = place.suggestions.iter().map(kind_of_fix).collect();
        let id = |(index, kind): (usize, &String)| {
            let twins = kinds[..index].iter().filter(|earlier| *earlier == kind).count();
            short_hash(&format!("{}\0{kind}\0{twins}", self.id))
        };
        kinds.iter().enumerate().map(id).collect()
    }
}

/// Folds diagnostics, which must be in source order, into problems in source order.
pub fn fold(diagnostics: Vec<Diagnostic>) -> Vec<Problem> {
    let alike = grouped(diagnostics, |diagnostic| Some((diagnostic.level, what(diagnostic), why(diagnostic))));
    // One edit that repairs two groups shows that they have one cause, however they spell it.
    let by_repair = grouped(alike, |places| {
        let edits = places[0].suggestions.first().map(|suggestion| suggestion.edits.clone())?;
        Some((places[0].level, unqualified(&what(&places[0])).into_owned(), edits))
    });
    let mut uses_of_id: HashMap<String, usize> = HashMap::new();
    let problem = |groups: Vec<Vec<Diagnostic>>| {
        let mut places = groups.into_iter().reduce(|mut all, group| {
            all.extend(group);
            all
        })?;
        places.sort();
        let id = short_hash(&without_positions(&unqualified(&what(&places[0]))));
        let uses = *uses_of_id.entry(id.clone()).and_modify(|uses| *uses += 1).or_insert(1);
        Some(Problem { id: if uses == 1 { id } else { format!("{id}-{uses}") }, places })
    };
    by_repair.into_iter().filter_map(problem).collect()
}

/// Groups items that have the same key, in the order of each group's first. No key means no company.
fn grouped<T, K: Hash + Eq>(items: Vec<T>, key: impl Fn(&T) -> Option<K>) -> Vec<Vec<T>> {
    let (mut groups, mut index_of) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let index = key(&item).map_or(groups.len(), |key| *index_of.entry(key).or_insert(groups.len()));
        match groups.get_mut(index) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// What is wrong. Qualifiers stay: `ast::Literal` is not `hir::Literal`.
fn what(diagnostic: &Diagnostic) -> String {
    let message = match diagnostic.code() {
        "E0599" => without_receiver_kind(&diagnostic.message),
        _ => diagnostic.message.to_string(),
    };
    format!("{}\0{message}\0{}", diagnostic.code(), diagnostic.label.as_deref().unwrap_or_default())
}

/// A method is missing from ``struct `T` `` and from ``reference `&T` `` for the same reason.
fn without_receiver_kind(message: &str) -> String {
    let Some((head, rest)) = message.split_once(" found for ") else { return message.to_owned() };
    let receiver = rest.split_once('`').map_or(rest, |(_, receiver)| receiver);
    format!("{head} {}", receiver.trim_start_matches('&').trim_start_matches("mut "))
}

/// What tells two causes of the same message apart.
fn why(diagnostic: &Diagnostic) -> String {
    let notes = &diagnostic.notes;
    let texts = |kinds: &[NoteKind]| -> String {
        let unplaced = notes.iter().filter(|note| note.span.is_none() && kinds.contains(&note.kind));
        unplaced.map(|note| &*note.text).collect()
    };
    let places = |kinds: &'static [NoteKind]| {
        notes.iter().filter(move |note| kinds.contains(&note.kind)).filter_map(|note| note.span.as_ref())
    };
    let first_place = |kinds| places(kinds).min().map(Span::to_string);
    let marked = || diagnostic.span.as_ref().map_or("", Span::marked).to_owned();
    match diagnostic.code() {
        TEST_CODE => String::new(),
        // The names are in the message. Secondary spans appear at some places only.
        "E0412" | "E0422" | "E0425" | "E0432" | "E0433" | "E0531" | "E0599" | "E0609" | "E0616" => String::new(),
        // The types are in the message, the label or a note. Where they were demanded is incidental.
        "E0277" | "E0308" | "E0369" => texts(&[NoteKind::Note]),
        // These messages do not name the callee, so its definition stands for it.
        "E0057" | "E0060" | "E0061" | "E0107" => first_place(&[NoteKind::Note]).unwrap_or_else(marked),
        _ if diagnostic.is_lint() => {
            // "Multiple methods are never used" has its names in the spans alone.
            let names: String = places(&[NoteKind::AlsoPrimary]).map(Span::marked).collect();
            texts(&[NoteKind::Note, NoteKind::Help]) + &names
        }
        // Borrow errors and the like share a cause when their story starts at the same place.
        _ => {
            let start = first_place(&[NoteKind::Label, NoteKind::AlsoPrimary, NoteKind::Note]);
            start.unwrap_or_default() + &texts(&[NoteKind::Note, NoteKind::Help, NoteKind::Output])
        }
    }
}

/// Fixes are of one kind when they say the same and add the same tokens, whatever code they wrap.
fn kind_of_fix(suggestion: &Suggestion) -> String {
    let mut removed: HashMap<&str, usize> = HashMap::new();
    for token in suggestion.edits.iter().flat_map(|edit| tokens(&edit.old)) {
        *removed.entry(token).or_default() += 1;
    }
    let mut added: Vec<&str> = Vec::new();
    for token in suggestion.edits.iter().flat_map(|edit| tokens(&edit.new)) {
        match removed.get_mut(token) {
            Some(left @ 1..) => *left -= 1,
            _ => added.push(token),
        }
    }
    // Punctuation follows the layout at each place, and matters only when it is the whole fix.
    if added.iter().any(|token| token.starts_with(is_word_char)) {
        added.retain(|token| token.starts_with(is_word_char));
    }
    added.sort_unstable();
    added.dedup();
    format!("{}\0{}", unqualified(&suggestion.help), added.join(" "))
}

/// A closure's type is named after its line and column, which an id must outlive.
fn without_positions(text: &str) -> String {
    let mut parts = text.split(".rs:");
    let head = parts.next().unwrap_or_default();
    let tails = parts.map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ':' || c == ' '));
    std::iter::once(head).chain(tails).collect()
}

/// FNV-1a, because ids must not change with the Rust release that built us.
fn short_hash(text: &str) -> String {
    let hash = text
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    format!("{:05x}", (hash ^ (hash >> 20) ^ (hash >> 40)) & 0xf_ffff)
}
