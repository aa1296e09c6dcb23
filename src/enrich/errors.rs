//! Reads a compile error for the steps of enrichment: what it complains about, which code it marks,
//! what that code refers to, and which parts of it are only the compiler's guesses.

use std::borrow::Borrow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::parse_concurrently;
use crate::diagnostic::{Diagnostic, Findings, Note, NoteKind, Relevance, Span, Text, phrases};
use crate::syntax::{Definition, ItemKind, ParsedFile, Parser, Reference};
use crate::text::{is_listed, is_word_char, last_segment, quoted};
use crate::workspace::WorkspaceState;

/// In a flood, later errors and files are not parsed.
const MAX_PARSED_ERRORS: usize = 1_000;
const MAX_PARSED_FILES: usize = 64;

/// What an error says is wrong with one name.
#[derive(Debug, PartialEq)]
pub enum Complaint<'a> {
    /// A type or trait has no such member. `ty` is the whole type, which may wrap the real owner.
    MissingMember {
        ty: &'a str,
        name: &'a str,
        is_field: bool,
    },
    /// Nothing has this name here. `within` is the module that was searched, if the message says.
    UnknownName {
        name: &'a str,
        within: Option<&'a str>,
    },
    /// The item exists, and may not be used from here.
    Private {
        owner: Option<&'a str>,
        name: &'a str,
    },
    /// A literal, pattern, match or impl leaves this member out.
    Omitted {
        owner: Option<&'a str>,
        name: &'a str,
        kind: ItemKind,
    },
}

/// Reads an error's complaints from its code and from the names that its message quotes.
pub fn complaints(error: &Diagnostic) -> Vec<Complaint<'_>> {
    use ItemKind::{Field, Function, Variant};
    let names: Vec<&str> = quoted(&error.message).collect();
    let (Some(&first), Some((&last, members))) = (names.first(), names.split_last()) else {
        return Vec::new();
    };
    let missing = |ty, name, is_field| Complaint::MissingMember { ty, name, is_field };
    let unknown = |name, within| Complaint::UnknownName { name, within };
    let private = |owner, name| Complaint::Private { owner, name };
    let omitted = |owner, name, kind| Complaint::Omitted { owner, name, kind };
    match error.code() {
        "E0599" if phrases::is_missing_member(&error.message) => vec![missing(last, first, false)],
        "E0407" | "E0437" | "E0438" | "E0576" => vec![missing(last, first, false)],
        "E0609" | "E0615" => vec![missing(last, first, true)],
        "E0560" | "E0559" | "E0026" => names[1..]
            .iter()
            .map(|it| missing(first, it, true))
            .collect(),
        "E0616" | "E0451" => members
            .iter()
            .map(|it| private(own_name(last), it))
            .collect(),
        "E0603" | "E0624" => vec![private(None, first)],
        "E0063" => members
            .iter()
            .map(|it| omitted(own_name(last), it, Field))
            .collect(),
        "E0027" => {
            let marked = error
                .span
                .as_ref()
                .map(|span| base_name(span.covered_text()));
            let owner = marked.filter(|name| !matches!(*name, "" | "Self"));
            names.iter().map(|it| omitted(owner, it, Field)).collect()
        }
        "E0004" | "E0005" => {
            let in_label = quoted(error.useful_label().map_or("", |label| label));
            let patterns = names.into_iter().chain(in_label);
            let variants = patterns.filter(|pattern| parent_name(pattern).is_some());
            variants
                .map(|it| omitted(parent_name(it), base_name(it), Variant))
                .collect()
        }
        "E0046" => names.iter().map(|it| omitted(None, it, Function)).collect(),
        "E0432" => {
            let unresolved = |path| unknown(base_name(path), parent_name(path));
            names.into_iter().map(unresolved).collect()
        }
        "E0404" | "E0405" | "E0412" | "E0422" | "E0423" | "E0425" | "E0573" | "E0433" | "E0531"
        | "E0532" | "E0574" => {
            let within = names[1..].last().map(|module| base_name(module));
            vec![unknown(base_name(first), within)]
        }
        "" if phrases::is_missing_macro(&error.message) => vec![unknown(first, None)],
        _ => Vec::new(),
    }
}

/// Whether the error is about a borrow, a move or a lifetime.
pub fn is_about_borrowing(error: &Diagnostic) -> bool {
    const CODES: &str = "E0373 E0381 E0382 E0499 E0501 E0502 E0503 E0505 E0506 E0507 E0508 E0509 \
        E0510 E0515 E0521 E0594 E0596 E0597 E0621 E0713 E0716";
    is_listed(CODES, error.code()) || phrases::is_about_lifetime(&error.message)
}

/// The last segment of a quoted type or pattern, such as `DirEntry` for `&mut dent::DirEntry<T>`.
pub fn base_name(text: &str) -> &str {
    last_segment(bare_path(text))
}

/// Like [`base_name`], but `None` for a type of std, which can share its name with the user's.
pub fn own_name(ty: &str) -> Option<&str> {
    match bare_path(ty).split_once("::") {
        Some(("std" | "core" | "alloc", _)) => None,
        _ => Some(base_name(ty)),
    }
}

/// The segment before [`base_name`].
fn parent_name(text: &str) -> Option<&str> {
    bare_path(text).rsplit("::").nth(1)
}

/// The path of a quoted type or pattern, without references, arguments and fields.
fn bare_path(text: &str) -> &str {
    let head = text.split(['<', '(', '{']).next().unwrap_or_default();
    let head = head.trim_end_matches([' ', ':']);
    let mut paths = head.rsplit(|c| !is_word_char(c) && c != ':');
    paths.next().unwrap_or_default()
}

/// All primary spans of an error. It may be about several names, as in `use a::{b, c}`.
pub fn primary_spans(error: &Diagnostic) -> impl Iterator<Item = &Span> {
    let notes = error.notes.iter();
    let others = notes.filter(|note| note.kind == NoteKind::AlsoPrimary);
    error.span.iter().chain(others.filter_map(Note::own_span))
}

/// The user's Rust code that an error marks: its span, its labels, and the first failing macro
/// call.
pub fn marked_spans(error: &Diagnostic) -> impl Iterator<Item = &Span> {
    let notes = error.notes.iter();
    let labels = notes.filter(|note| matches!(note.kind, NoteKind::Label | NoteKind::AlsoPrimary));
    let spans = error.span.iter().chain(labels.filter_map(Note::own_span));
    let spans = spans.chain(error.macro_calls.first());
    spans.filter(|span| !span.foreign && span.file.ends_with(".rs"))
}

/// Picks up to `max` compile errors from the diagnostics of several problems. Every problem's first
/// comes before any problem's second, so that one flood cannot crowd out the rest.
pub fn first_errors<D: Borrow<Diagnostic>>(
    problems: impl Iterator<Item = impl IntoIterator<Item = D>>,
    max: usize,
) -> Vec<D> {
    let mut errors: Vec<_> = problems.flat_map(|it| it.into_iter().enumerate()).collect();
    errors.retain(|(_, error)| error.borrow().is_compile_error());
    errors.sort_by_key(|(index, _)| *index);
    errors.into_iter().take(max).map(|(_, it)| it).collect()
}

/// What we have found out about an error, which decides which of the compiler's guesses are wrong.
#[derive(Clone, Copy, PartialEq)]
pub enum Known {
    /// What became of the missing name. No suggestion holds, and the notes no longer matter.
    NewName,
    /// Which parameter each argument was for. No suggestion holds.
    ArgumentOrder,
    /// What the dependency really offers.
    RealApi,
}

/// Hides the parts of an error in which the compiler guesses at something that we know better.
pub fn hide_guesses(error: &mut Diagnostic, known: Known) {
    let is_guess = |text: &str| match known {
        Known::NewName => false,
        Known::ArgumentOrder => phrases::guesses_argument(text),
        Known::RealApi => {
            phrases::offers_similar_name(text)
                || phrases::lists_constructors(text)
                || phrases::advises_adding_crate(text)
                || phrases::advises_own_impl(text)
                || phrases::is_about_crate_copies(text)
        }
    };
    for suggestion in &mut error.suggestions {
        if known != Known::RealApi || is_guess(&suggestion.help) {
            suggestion.relevance = Relevance::Misleading;
        }
    }
    let mut follows_guess = false;
    for note in &mut error.notes {
        // The labels of a note come right after it, and mean nothing without it.
        let is_its_label = known == Known::RealApi && follows_guess && note.kind == NoteKind::Label;
        if note.kind != NoteKind::Label {
            follows_guess = is_guess(&note.text);
        }
        let is_useful_aside =
            note.relevance == Relevance::Useful && note.kind != NoteKind::AlsoPrimary;
        if is_guess(&note.text) || is_its_label {
            note.relevance = Relevance::Misleading;
        } else if known == Known::NewName && is_useful_aside {
            note.relevance = Relevance::Minor;
        }
    }
    if known == Known::ArgumentOrder && error.label.as_deref().is_some_and(is_guess) {
        error.label_relevance = Relevance::Misleading;
    }
}

/// The parsed files that have compile errors, and what the code at each error refers to.
#[derive(Default)]
pub struct FailingCode {
    pub files: HashMap<Text, ParsedFile>,
    pub references: HashMap<Span, Vec<Reference>>,
}

impl FailingCode {
    pub async fn parse(findings: &Findings, state: &WorkspaceState, parser: &Parser) -> Self {
        let problems = findings.problems.iter().map(|problem| &problem.diagnostics);
        let errors = first_errors(problems, MAX_PARSED_ERRORS);
        let mut by_file: BTreeMap<&str, Vec<&Span>> = BTreeMap::new();
        for span in errors.into_iter().flat_map(marked_spans) {
            if by_file.len() < MAX_PARSED_FILES || by_file.contains_key(&*span.file) {
                by_file.entry(&span.file).or_default().push(span);
            }
        }
        let files = by_file.into_values();
        let parses = files.map(|spans| Self::parse_file(spans, state, parser));
        let mut all = Self::default();
        for parsed in parse_concurrently(parses.collect()).await {
            all.files.extend(parsed.files);
            all.references.extend(parsed.references);
        }
        all
    }

    /// Parses the one file that these spans are in.
    async fn parse_file(
        mut spans: Vec<&Span>,
        state: &WorkspaceState,
        parser: &Parser,
    ) -> Option<Self> {
        let source = Arc::new(state.source(&spans.first()?.file)?);
        spans.retain(|span| span.matches_text(&source.text));
        spans.sort();
        spans.dedup();
        let ranges: Vec<_> = spans.iter().map(|span| span.bytes()).collect();
        let outline = parser.outline(&source.text, &ranges).await?;
        let references = spans.into_iter().cloned().zip(outline.references.clone());
        Some(Self {
            files: [(source.name.clone(), ParsedFile::new(source, parser))].into(),
            references: references.collect(),
        })
    }

    pub fn references_at(&self, span: &Span) -> &[Reference] {
        self.references.get(span).map_or(&[], Vec::as_slice)
    }

    pub fn function_around(&self, span: &Span) -> Option<&Definition> {
        self.files.get(&span.file)?.function_at(span.bytes().start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::{Level, Reporter, Safety, Suggestion};

    #[test]
    fn complaints_are_read_from_the_code_and_the_quoted_names() {
        let mut table = String::new();
        for (code, message) in [
            ("E0599", "no method named `len` found for struct `a::B`"),
            ("E0560", "struct `Point` has no field named `z`"),
            ("E0616", "field `0` of struct `std::fs::File` is private"),
            ("E0063", "missing fields `x` and `y` in initializer of `P`"),
            ("E0004", "patterns `&Shape::Line(_)` and `_` not covered"),
            ("E0432", "unresolved import `crate::input::parse`"),
            ("E0425", "cannot find function `f` in module `a::b`"),
            ("E0425", "cannot find function `f` in this scope"),
            ("E0308", "expected `u8`"),
        ] {
            let mut error = Diagnostic::new(Reporter::Compiler, Level::Error, message);
            error.code = Some(code.into());
            for complaint in complaints(&error) {
                table += &format!("{code} {complaint:?}\n");
            }
        }
        insta::assert_snapshot!(table, @r#"
        E0599 MissingMember { ty: "a::B", name: "len", is_field: false }
        E0560 MissingMember { ty: "Point", name: "z", is_field: true }
        E0616 Private { owner: None, name: "0" }
        E0063 Omitted { owner: Some("P"), name: "x", kind: Field }
        E0063 Omitted { owner: Some("P"), name: "y", kind: Field }
        E0004 Omitted { owner: Some("Shape"), name: "Line", kind: Variant }
        E0432 UnknownName { name: "parse", within: Some("input") }
        E0425 UnknownName { name: "f", within: Some("b") }
        E0425 UnknownName { name: "f", within: None }
        "#);
    }

    #[test]
    fn what_is_known_decides_which_guesses_are_hidden() {
        use Relevance::{Minor, Misleading, Useful};
        let texts = ["there is a method with a similar name", "borrow it"];
        // The worth of the two suggestions, and then of the two notes.
        for (row, known, expected) in [
            (
                "name",
                Known::NewName,
                [Misleading, Misleading, Minor, Minor],
            ),
            (
                "order",
                Known::ArgumentOrder,
                [Misleading, Misleading, Useful, Useful],
            ),
            (
                "API",
                Known::RealApi,
                [Misleading, Useful, Misleading, Useful],
            ),
        ] {
            let mut error = Diagnostic::new(Reporter::Compiler, Level::Error, "failed");
            for text in texts {
                error.notes.push(Note::plain(NoteKind::Help, text));
                error.suggestions.push(Suggestion {
                    help: text.into(),
                    safety: Safety::NeedsReview,
                    edits: Vec::new(),
                    relevance: Useful,
                });
            }
            hide_guesses(&mut error, known);
            let mut worths: Vec<_> = error.suggestions.iter().map(|it| it.relevance).collect();
            worths.extend(error.notes.iter().map(|note| note.relevance));
            assert_eq!(worths, expected, "{row}");
        }
    }
}
