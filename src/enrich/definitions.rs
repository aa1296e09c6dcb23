//! Shows the definitions that an error is about. It completes the signatures that the compiler
//! quotes, and points at a definition that the compiler leaves out.
//!
//! There is no type inference here. A name that fits several definitions gets no note.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::OnceLock;

use super::errors::{
    Complaint, FailingCode, base_name, complaints, first_errors, is_about_borrowing, own_name,
};
use crate::api::ForeignSources;
use crate::diagnostic::{Diagnostic, Findings, Note, NoteKind, SourceFile, Span, Text, phrases};
use crate::syntax::ItemKind::{self, Alias, Enum, Field, Function, Struct, Trait, Variant};
use crate::syntax::library::without_unstable_syntax;
use crate::syntax::{
    Declarations, Definition, ParsedFile, Parser, Reference, ReferenceRole, Surroundings, header_at,
};
use crate::text::{quoted, words};
use crate::workspace::WorkspaceState;

/// In a flood, later errors keep the compiler's quotes.
const MAX_QUOTED_ERRORS: usize = 200;
/// In a flood, later problems get no note: each can cost a pass over the sources.
const MAX_SEARCHED_PROBLEMS: usize = 30;
/// Of one problem's errors, the later ones get no note on their function or closure.
const MAX_CALLABLES: usize = 8;
/// How alike two names must be, from 0 to 1, for one to pass as a misspelling of the other.
const MIN_SIMILARITY: f64 = 0.7;
const TYPE_KINDS: &[ItemKind] = &[Struct, Enum, Alias, Trait];

/// Quotes the whole signature wherever the compiler shows one line of it. `dir` picks the
/// toolchain.
pub async fn quote_whole_signatures(findings: &mut Findings, state: &WorkspaceState, dir: &Path) {
    let problems = findings.problems.iter_mut().map(|it| &mut it.diagnostics);
    let errors = first_errors(problems, MAX_QUOTED_ERRORS);
    let mut files = BTreeSet::new();
    for error in &errors {
        let of_notes = error.useful_notes().flat_map(|note| &note.span);
        let spans = error.span.iter().chain(of_notes);
        files.extend(spans.map(|span| (span.file.clone(), span.foreign)));
    }
    let mut foreign = ForeignSources::new(dir);
    let mut sources = HashMap::new();
    for (file, is_foreign) in files {
        let source = if is_foreign {
            let text = foreign.read(&state.workspace.absolute(&file)).await;
            text.map(|text| SourceFile::new(file.clone(), text))
        } else {
            state.source(&file)
        };
        sources.extend(source.map(|source| (file, source)));
    }
    let quote = |span: &Span| signature_at(span, sources.get(&span.file)?);
    for error in errors {
        error.quote = error.span.as_ref().and_then(quote);
        for note in &mut error.notes {
            note.quote = note.span.as_ref().and_then(quote);
        }
    }
}

/// The signature that a span lies in, if it is worth showing in place of the compiler's line.
fn signature_at(span: &Span, source: &SourceFile) -> Option<Text> {
    if span.line.is_some() && span.line.as_deref() != source.line(span.start.line) {
        return None;
    }
    let header = header_at(source, span.start.line)?;
    if span.is_in_std() && header.is_function {
        return Some(without_unstable_syntax(&header.text).into());
    }
    // A type of std says nothing new. The compiler's own line is better where it is whole, since
    // it has the underline.
    if span.is_in_std() || !(span.foreign || header.has_several_lines) {
        return None;
    }
    Some(header.text.into())
}

/// Finds declarations in the members' own code, which is read when it is first needed.
pub struct OwnCode<'a> {
    pub state: &'a WorkspaceState,
    parser: &'a Parser,
    declarations: OnceLock<Declarations>,
}

impl<'a> OwnCode<'a> {
    pub fn new(state: &'a WorkspaceState, parser: &'a Parser) -> OwnCode<'a> {
        OwnCode {
            state,
            parser,
            declarations: OnceLock::new(),
        }
    }

    pub fn declarations(&self) -> &Declarations {
        let read = || Declarations::new(self.state.rust_sources());
        self.declarations.get_or_init(read)
    }

    fn files_defining(&self, kinds: &[ItemKind], name: &str) -> Vec<ParsedFile> {
        self.declarations().files_with(kinds, name, self.parser)
    }
}

/// Says where the item is defined that an error is about, for the errors that nothing else
/// explains.
pub fn point_at_definitions(findings: &mut Findings, failing: &FailingCode, own: &OwnCode) {
    let unexplained = findings.problems.iter_mut().filter(|problem| {
        let is_explained = !problem.causes.is_empty() || !problem.api_notes.is_empty();
        !is_explained && problem.lead().is_compile_error()
    });
    for problem in unexplained.take(MAX_SEARCHED_PROBLEMS) {
        let error = problem.lead();
        let note = member_note(error, own).or_else(|| {
            let mut references = failing.references_at(error.span.as_ref()?).iter();
            references.find_map(|reference| type_origin_note(reference, error, own))
        });
        problem.causes.extend(note);
    }
}

/// Adds what the compiler names and does not show, whatever else explains a problem: the user's
/// function or closure that fails a bound, and the types of the fields that it lists.
pub fn complete_errors(findings: &mut Findings, failing: &FailingCode, own: &OwnCode) {
    let problems = findings.problems.iter_mut();
    let problems = problems.filter(|problem| problem.lead().is_compile_error());
    for problem in problems.take(MAX_SEARCHED_PROBLEMS) {
        for error in problem.diagnostics.iter().take(MAX_CALLABLES) {
            let closures = closure_notes(error, failing).unwrap_or_default();
            for note in function_notes(error, own).into_iter().chain(closures) {
                let ours = problem.causes.iter().chain(&problem.api_notes);
                let mut shown = ours.filter_map(Note::own_span);
                if !shown.any(|it| note.own_span().is_some_and(|new| it.starts_on_line_of(new))) {
                    // As a cause, it would hide the definition of what requires the bound.
                    problem.api_notes.push(note);
                }
            }
        }
        add_field_types(&mut problem.diagnostics[0], own);
    }
}

/// Points at the signature of each of the user's functions that the error has as a type.
fn function_notes(error: &Diagnostic, own: &OwnCode) -> Vec<Note> {
    let note = |path: &str| {
        let path = without_generics(path);
        let mut segments = path.rsplit("::").filter(|segment| !segment.is_empty());
        let name = segments.next()?;
        let parent = segments.next();
        let files = own.files_defining(&[Function], name);
        let mut found = Vec::new();
        for file in &files {
            let functions = file.definitions.iter().filter(|it| {
                it.kind == Function && it.name == name && has_parent(it, &file.source.name, parent)
            });
            found.extend(functions.map(|function| (file, function)));
        }
        // The compiler leaves out the path of a name that is unique, or that is in the crate's root.
        if found.len() > 1 && parent.is_none() {
            let here = &error.span.as_ref()?.file;
            found.retain(|(file, it)| file.source.name == *here && it.scope.is_empty());
        }
        let [(file, function)] = found[..] else {
            return None;
        };
        let mut note = note_at(file, function, format!("`{name}` is defined here"), error)?;
        note.quote = signature_at(note.span.as_ref()?, &file.source);
        Some(note)
    };
    // There it is a part of what was called, and its signature does not matter.
    if error.code() == "E0618" {
        return Vec::new();
    }
    let headline = error.headline();
    phrases::function_items(&headline)
        .filter_map(note)
        .collect()
}

/// Drops the generic arguments from a path such as `Store::<T>::get`.
fn without_generics(path: &str) -> String {
    let mut depth = 0_usize;
    let mut plain = String::new();
    for c in path.chars() {
        match c {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ if depth == 0 => plain.push(c),
            _ => {}
        }
    }
    plain
}

/// Whether `parent`, the segment before a function's name in its path, is its type or its module.
fn has_parent(function: &Definition, file: &str, parent: Option<&str>) -> bool {
    if function.owner.is_some() || parent.is_none() {
        return function.owner.as_deref() == parent;
    }
    if !function.scope.is_empty() {
        return function.scope.rsplit("::").next() == parent;
    }
    let module = file.trim_end_matches(".rs").trim_end_matches("/mod");
    module.rsplit('/').next() == parent
}

/// Points at the closures that the marked code names, if the error is about a closure.
fn closure_notes(error: &Diagnostic, failing: &FailingCode) -> Option<Vec<Note>> {
    let notes = error.useful_notes().map(|note| &note.text);
    let mut texts = notes.chain(&error.label).chain([&error.message]);
    if !texts.any(|text| phrases::mentions_closure(text)) {
        return None;
    }
    let span = error.span.as_ref()?;
    let source = &failing.files.get(&span.file)?.source;
    let function = failing.function_around(span)?;
    let closures = Surroundings::new(source).named_closures(&span.bytes(), function.range.start);
    let spans = closures.into_iter().filter_map(|bytes| source.span(bytes));
    let note = |span| Note::new(NoteKind::Note, "the closure is defined here", Some(span));
    Some(
        spans
            .filter(|it| !shows_line(error, it))
            .map(note)
            .collect(),
    )
}

/// Gives each name in the compiler's list of available fields its type, if all are the user's.
fn add_field_types(error: &mut Diagnostic, own: &OwnCode) {
    let lists_fields = |note: &Note| phrases::lists_fields(&note.text);
    let Some(index) = error.notes.iter().position(lists_fields) else {
        return;
    };
    let Some(&Complaint::MissingMember { ty, .. }) = complaints(error).first() else {
        return;
    };
    let Some(owner) = own_name(ty) else {
        return;
    };
    let mut files = own.files_defining(TYPE_KINDS, owner);
    // A variant is in the file of its enum.
    if let Some(parent) = ty.rsplit("::").nth(1)
        && files.is_empty()
    {
        files = own.files_defining(&[Enum], parent);
    }
    let list = &error.notes[index].text;
    let mut text = list.to_string();
    for name in quoted(list) {
        let is_field = |it: &Definition| {
            it.kind == Field && it.name == name && it.owner.as_deref() == Some(owner)
        };
        let Some(ty) = find_unique(&files, is_field).and_then(|(_, field)| field.ty.as_ref())
        else {
            return;
        };
        text = text.replacen(&format!("`{name}`"), &format!("`{name}: {ty}`"), 1);
    }
    error.notes[index].text = text.into();
}

/// The note for an error about a member that is missing, private or left out.
fn member_note(error: &Diagnostic, own: &OwnCode) -> Option<Note> {
    let (owner, name) = match *complaints(error).first()? {
        Complaint::MissingMember { ty, name, is_field } => {
            return missing_member_note(own_name(ty)?, name, is_field, error, own);
        }
        Complaint::Private { owner, name }
        | Complaint::Omitted {
            owner,
            name,
            kind: Field,
        } => (owner?, name),
        _ => return None,
    };
    let files = own.files_defining(TYPE_KINDS, owner);
    let (file, field) = find_unique(&files, |it| {
        it.kind == Field && it.name == name && it.owner.as_deref() == Some(owner)
    })?;
    note_at(file, field, "the field is defined here".to_owned(), error)
}

/// Points at the one member with a similar name, unless the compiler suggests that itself, or else
/// at the type.
fn missing_member_note(
    owner: &str,
    name: &str,
    is_field: bool,
    error: &Diagnostic,
    own: &OwnCode,
) -> Option<Note> {
    let files = own.files_defining(TYPE_KINDS, owner);
    let is_type =
        |it: &Definition| TYPE_KINDS.contains(&it.kind) && it.name == owner && it.owner.is_none();
    let (file, ty) = find_unique(&files, is_type)
        .or_else(|| find_unique(&files, |it| it.kind == Variant && it.name == owner))?;
    let similar = find_unique(std::slice::from_ref(file), |member| {
        member.owner.as_deref() == Some(owner)
            && (member.kind == Field) == is_field
            && member.name != name
            && are_similar(name, &member.name)
    });
    let mut edits = error.fixes().flat_map(|fix| &fix.edits);
    if let Some((_, member)) = similar
        && !edits.any(|edit| *edit.new == *member.name)
    {
        return note_at(file, member, format!("`{owner}` has a near name"), error);
    }
    note_at(file, ty, format!("`{owner}` is defined here"), error)
}

fn are_similar(a: &str, b: &str) -> bool {
    let has_part = |whole: &str, part: &str| whole.split('_').any(|word| word == part);
    let similarity = strsim::normalized_damerau_levenshtein(a, b);
    has_part(a, b) || has_part(b, a) || similarity >= MIN_SIMILARITY
}

/// Points at the function or field that the failing value comes from, or the field that it goes to.
fn type_origin_note(reference: &Reference, error: &Diagnostic, own: &OwnCode) -> Option<Note> {
    let is_mismatch = error.code() == "E0308";
    let headline = error.headline();
    let is_stored =
        is_mismatch && reference.role == ReferenceRole::Destination && reference.kind == Field;
    let gives_type = is_stored || reference.role == ReferenceRole::Origin;
    // Without the receiver's type, a method may as well be one of the standard library's.
    let is_certain = reference.owner.is_some() || !reference.is_member;
    let is_about_type = is_mismatch || !headline.contains(&format!("`{}`", reference.name));
    if !gives_type || !is_certain || !is_about_type || is_about_borrowing(error) {
        return None;
    }
    let reported_type = match phrases::expected_and_found(&headline) {
        Some((expected, _)) if is_stored => expected,
        Some((_, found)) if is_mismatch => found,
        _ => &headline,
    };
    let files = match (reference.kind, &reference.owner) {
        (Field, Some(owner)) => own.files_defining(TYPE_KINDS, owner),
        _ => own.files_defining(&[Function], &reference.name),
    };
    let (file, origin) = find_unique(&files, |it| {
        (it.kind, &it.name, &it.owner) == (reference.kind, &reference.name, &reference.owner)
            && mentions_type_of(reported_type, it)
    })?;
    let text = format!("the type comes from `{}`", origin.title());
    note_at(file, origin, text, error)
}

/// Whether the compiler's message has the outermost name of the definition's type.
fn mentions_type_of(message: &str, definition: &Definition) -> bool {
    let name = match definition.ty.as_deref().map(base_name) {
        None => return message.contains("`()`"),
        Some("Self") => definition.owner.as_deref().unwrap_or_default(),
        Some(name) => name,
    };
    words(message).any(|word| word == name)
}

/// The definition that fits and its file, if no other fits too.
fn find_unique(
    files: &[ParsedFile],
    fits: impl Fn(&Definition) -> bool,
) -> Option<(&ParsedFile, &Definition)> {
    let mut found = Vec::new();
    for file in files {
        let fitting = file.definitions.iter().filter(|it| fits(it));
        found.extend(fitting.map(|definition| (file, definition)));
    }
    if found.len() == 1 { found.pop() } else { None }
}

/// A note at a definition, unless the error already shows that line.
fn note_at(file: &ParsedFile, item: &Definition, text: String, error: &Diagnostic) -> Option<Note> {
    let span = file.span_of(item)?;
    if shows_line(error, &span) {
        return None;
    }
    Some(Note::new(NoteKind::Note, text, Some(span)))
}

/// Whether an error or one of its notes starts on the same line as `span`.
fn shows_line(error: &Diagnostic, span: &Span) -> bool {
    let of_notes = error.useful_notes().filter_map(Note::own_span);
    let mut shown = of_notes.chain(&error.span);
    shown.any(|it| it.starts_on_line_of(span))
}
