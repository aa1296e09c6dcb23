//! Which of the compiler's notes a record shows.

use crate::diagnostic::{Diagnostic, Note, NoteKind, phrases};

/// In the order in which to read them. `causes` are the notes that will stand before them.
pub fn notes<'a>(diagnostic: &'a Diagnostic, causes: &[&Note]) -> Vec<&'a Note> {
    let mut notes: Vec<&Note> = diagnostic.useful_notes().filter(|note| !is_replaced(note, causes)).collect();
    notes.sort_by_key(|note| !phrases::is_delimiter_clue(&note.text));
    notes
}

fn is_replaced(note: &Note, causes: &[&Note]) -> bool {
    let is_on_its_line = |cause: &&Note| cause.span.as_ref().zip(note.own_span()).is_some_and(|(a, b)| a.on_line_of(b));
    // Once the cause is known, other definitions are bystanders.
    let is_bystander = !causes.is_empty() && note.kind == NoteKind::Note && phrases::is_definition(&note.text);
    is_bystander || causes.iter().any(is_on_its_line)
}
