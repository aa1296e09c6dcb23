//! Moves an error that only follows from another into the problem of that other.
//!
//! The compiler keeps quiet about most code whose type an earlier error has left unknown. What
//! slips through is moved only if it is of a kind that does so, and its code leads to that error.

use std::collections::{BTreeMap, HashMap};

use super::errors::{FailingCode, base_name};
use crate::diagnostic::{
    Diagnostic, Findings, Note, NoteKind, Relevance, Span, Text, missing_paths, phrases,
};
use crate::syntax::{Definition, ItemKind, Token, Tokens, tokenize};
use crate::text::{counted, is_listed, is_word_char, words};

/// Each suspect is held against every error, so in a flood only so many are examined.
const MAX_SUSPECTS: usize = 100;
/// The errors about a pattern of the wrong form. The compiler checks no type in such a pattern.
const PATTERN_ERRORS: &str = "E0023 E0026 E0164 E0531 E0532 E0533 E0769";
/// A function lacks these traits whatever its signature is.
const PLAIN_TRAITS: &str = "Debug Display Default Error Future IntoFuture Iterator IntoIterator \
    From Into AsRef PartialEq PartialOrd Try Termination";

/// An error, with the index of its problem.
#[derive(Clone, Copy)]
struct Located<'a> {
    problem: usize,
    error: &'a Diagnostic,
    span: &'a Span,
}

/// Where an error that follows from another goes.
struct Root {
    problem: usize,
    span: Span,
}

/// The roots of the errors that are to move, by [`Diagnostic::key`].
type Roots = HashMap<u64, Root>;

/// This is the last step that regroups errors: it leaves each root's problem with its lead in
/// front, even if an error that follows from it stands earlier in the source.
pub fn fold_knock_on_errors(findings: &mut Findings, failing: &FailingCode) {
    let arms = arms_of_wrong_type(&compile_errors(findings), failing);
    move_to_roots(findings, &arms, "is in a pattern for the same value as");
    let untyped = errors_of_unknown_type(&compile_errors(findings), failing);
    move_to_roots(findings, &untyped, "depends on a type left unknown by");
}

fn compile_errors(findings: &Findings) -> Vec<Located<'_>> {
    let mut errors = Vec::new();
    for (problem, each) in findings.problems.iter().enumerate() {
        for error in each.diagnostics.iter().filter(|it| it.is_compile_error()) {
            let span = error.span.as_ref();
            errors.extend(span.map(|span| Located {
                problem,
                error,
                span,
            }));
        }
    }
    errors.sort_by_key(|it| it.span);
    errors
}

impl Located<'_> {
    fn as_root(&self) -> Root {
        Root {
            problem: self.problem,
            span: self.span.clone(),
        }
    }
}

/// Moves the errors, hides their fixes, and adds a note that says how they relate to their root.
fn move_to_roots(findings: &mut Findings, roots: &Roots, relation: &str) {
    if roots.is_empty() {
        return;
    }
    let mut by_problem: BTreeMap<usize, Vec<Diagnostic>> = BTreeMap::new();
    for problem in &mut findings.problems {
        for mut error in std::mem::take(&mut problem.diagnostics) {
            let Some(root) = roots.get(&error.key()) else {
                problem.diagnostics.push(error);
                continue;
            };
            for fix in &mut error.suggestions {
                fix.relevance = Relevance::Misleading;
            }
            by_problem.entry(root.problem).or_default().push(error);
        }
    }
    for (index, mut errors) in by_problem {
        errors.sort();
        let first = &errors[0];
        let location = first.span.as_ref().map(Span::to_string).unwrap_or_default();
        let root = &roots[&first.key()].span;
        let mut text = format!("the {} at {location} {relation} {root}", first.code());
        if errors.len() > 1 {
            text += &format!(" (so at {})", counted(errors.len() - 1, "more place"));
        }
        let problem = &mut findings.problems[index];
        problem.api_notes.push(Note::plain(NoteKind::Note, text));
        problem.diagnostics.extend(errors);
        problem.diagnostics[1..].sort();
    }
    findings.problems.retain(|it| !it.diagnostics.is_empty());
}

/// Finds the patterns of the wrong form whose sibling arms are of the wrong type. They are of that
/// type too, so mending their form would repair nothing.
fn arms_of_wrong_type(errors: &[Located], failing: &FailingCode) -> Roots {
    let mut roots = Roots::new();
    let is_suspect =
        |it: &&Located| matches!(it.error.code(), "E0164" | "E0532" | "E0533" | "E0769");
    let mut tokens_by_file: HashMap<&Text, Vec<Token>> = HashMap::new();
    for suspect in errors.iter().filter(is_suspect).take(MAX_SUSPECTS) {
        let Some(file) = failing.files.get(&suspect.span.file) else {
            continue;
        };
        let tokens = tokens_by_file.entry(&suspect.span.file);
        let tokens = tokens.or_insert_with(|| tokenize(&file.source.text));
        let Some(position) = ArmPosition::at(suspect.span, tokens) else {
            continue;
        };
        let is_sibling = |other: &&Located| {
            let notes = other.error.notes.iter();
            let mut values = notes.filter(|note| phrases::points_at_matched_value(&note.text));
            let is_same_value =
                |span: &Span| span.file == suspect.span.file && span.bytes().end == position.value;
            other.error.code() == "E0308"
                && values.any(|note| note.own_span().is_some_and(is_same_value))
                && ArmPosition::at(other.span, tokens).as_ref() == Some(&position)
        };
        if let Some(sibling) = errors.iter().find(is_sibling) {
            roots.insert(suspect.error.key(), sibling.as_root());
        }
    }
    roots
}

/// Which part of a matched value a pattern is for, and from where it takes its variant.
#[derive(PartialEq)]
struct ArmPosition<'a> {
    /// The end of the code before the brace that opens the arms.
    value: usize,
    /// The name before each bracket around the pattern, with the number of earlier entries in it.
    within: Vec<(&'a str, usize)>,
    /// `Tag::` for `Tag::Link(..)`.
    qualifier: &'a str,
}

impl<'a> ArmPosition<'a> {
    fn at(span: &'a Span, tokens: &[Token<'a>]) -> Option<ArmPosition<'a>> {
        let start = tokens.partition_point(|token| token.start < span.bytes().start);
        let marked = span.covered_text();
        let path = marked.split(['(', '{']).next()?.trim_end();
        let mut within = Vec::new();
        for opener in (1..start).rev() {
            if tokens.after(opener) <= start {
                continue;
            }
            if tokens.text(opener) == "{" {
                return Some(ArmPosition {
                    value: tokens[opener - 1].end(),
                    within,
                    qualifier: path.trim_end_matches(is_word_char),
                });
            }
            let earlier = tokens.level_from(opener + 1).take_while(|it| *it < start);
            let commas = earlier.filter(|it| tokens.text(*it) == ",").count();
            let name = tokens[opener - 1];
            within.push((if name.is_name() { name.text } else { "" }, commas));
        }
        None
    }
}

/// Finds the errors about a value whose type another error has left unknown.
fn errors_of_unknown_type(errors: &[Located], failing: &FailingCode) -> Roots {
    let mut roots = Roots::new();
    let (suspects, others): (Vec<&Located>, Vec<&Located>) = errors
        .iter()
        .partition(|it| phrases::is_about_size(&it.error.message) || has_unknown_type(it.error));
    for suspect in suspects.iter().take(MAX_SUSPECTS) {
        if !has_unknown_type(suspect.error) && !is_unsized_payload(suspect) {
            continue;
        }
        let code = SuspectCode::new(suspect, failing);
        let Some(root) = others.iter().rev().find(|it| code.leads_to(it)) else {
            continue;
        };
        // A variable in the pattern gets the same error.
        let is_same = |other: &&&Located| {
            other.error.message == suspect.error.message
                && other.span.starts_on_line_of(suspect.span)
                && suspect.span.bytes().contains(&other.span.bytes().start)
        };
        for error in suspects.iter().filter(is_same) {
            roots.insert(error.error.key(), root.as_root());
        }
    }
    roots
}

/// Whether it is about a bound that may fail only because a part of the type is unknown.
fn has_unknown_type(error: &Diagnostic) -> bool {
    let is_about_bound = matches!(error.code(), "E0271" | "E0277" | "E0599" | "E0631")
        && !phrases::is_missing_member(&error.message);
    let is_plain = |(_, name): &(&str, &str)| is_listed(PLAIN_TRAITS, base_name(name));
    is_about_bound
        && phrases::has_error_type(&error.headline())
        && error.fixes().next().is_none()
        && !phrases::unmet_bounds(error).iter().any(is_plain)
}

/// Whether a pattern such as `Some(text)`, or a `for` loop, is said to hold a value without a size.
/// No real value has such a type: the compiler has inferred it from a later `&text`.
fn is_unsized_payload(suspect: &Located) -> bool {
    let marked = suspect.span.covered_text();
    let mut notes = suspect.error.notes.iter();
    let requirer = notes.find_map(|note| phrases::requirer(&note.text));
    let is_pattern = requirer.is_some_and(|it| base_name(it) == base_name(marked));
    (is_pattern || marked.starts_with("for ")) && !marked.contains('*')
}

/// The code that the value at a suspect error comes from.
struct SuspectCode<'a> {
    suspect: &'a Located<'a>,
    failing: &'a FailingCode,
    /// The functions, fields and constants that have a part in the value.
    names: Vec<&'a str>,
    /// The workspace's functions among those, each with its file.
    functions: Vec<(&'a Text, &'a Definition)>,
}

impl<'a> SuspectCode<'a> {
    fn new(suspect: &'a Located<'a>, failing: &'a FailingCode) -> SuspectCode<'a> {
        let references = failing.references_at(suspect.span);
        let mut functions = Vec::new();
        for reference in references {
            let mut namesakes = Vec::new();
            for (name, file) in &failing.files {
                let definitions = file.definitions.iter().filter(|it| {
                    it.kind == ItemKind::Function
                        && it.name == reference.name
                        && it.owner == reference.owner
                        && (it.owner.is_some() || !reference.is_member)
                });
                namesakes.extend(definitions.map(|it| (name, it)));
            }
            if namesakes.len() > 1 {
                namesakes.retain(|(file, _)| **file == suspect.span.file);
            }
            if let [only] = namesakes[..] {
                functions.push(only);
            }
        }
        SuspectCode {
            suspect,
            failing,
            names: references.iter().map(|it| &*it.name).collect(),
            functions,
        }
    }

    fn leads_to(&self, root: &Located) -> bool {
        let origins = &self.suspect.error.origins;
        let is_same_crate = root.error.origins.iter().any(|it| origins.contains(it));
        is_same_crate && (self.has_signature_with(root) || self.has_value_from(root))
    }

    /// Whether one of the functions has a type in its signature that `root` cannot resolve.
    fn has_signature_with(&self, root: &Located) -> bool {
        let paths = missing_paths(root.error);
        if paths.is_empty() {
            return false;
        }
        let start = root.span.bytes().start;
        let imports = self.failing.files.get(&root.span.file).into_iter();
        let mut imports = imports.flat_map(|file| file.definitions.iter());
        let is_reexport = imports.any(|it| {
            it.kind == ItemKind::Import && it.range.contains(&start) && !it.visibility.is_empty()
        });
        self.functions.iter().any(|(file, function)| {
            let is_same_file = **file == root.span.file;
            if root.error.code() != "E0432" {
                return is_same_file
                    && (function.range.start..function.header_end).contains(&start);
            }
            let is_missing = |word| paths.iter().any(|path| path.last() == Some(&word));
            (is_same_file || is_reexport) && words(&function.signature).any(is_missing)
        })
    }

    /// Whether the value is from an earlier call that `root` cannot resolve, or is a variable of a
    /// pattern that `root` rejects.
    fn has_value_from(&self, root: &Located) -> bool {
        let span = self.suspect.span;
        let Some(function) = self.failing.function_around(span) else {
            return false;
        };
        if root.span.file != span.file
            || !function.range.contains(&root.span.bytes().start)
            || root.span.start.line > span.start.line
        {
            return false;
        }
        let marked = root.span.covered_text();
        if !is_listed(PATTERN_ERRORS, root.error.code()) {
            return is_listed("E0425 E0599 E0609", root.error.code())
                && self.names.contains(&marked);
        }
        let after = span.split_line().map_or("", |(_, _, after)| after);
        let variable = after.strip_prefix(" = ").and_then(|it| words(it).next());
        variable.is_some_and(|variable| words(marked).skip(1).any(|it| it == variable))
    }
}
