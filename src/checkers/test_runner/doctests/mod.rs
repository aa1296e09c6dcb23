//! Makes diagnostics for failed doctests. Rustdoc compiles a copy of each, so the locations that it
//! names have to be found again in the source: <https://github.com/rust-lang/rust/issues/73469>.

mod blocks;
mod panics;
mod rendered;

use std::ops::Range;
use std::path::Path;

pub use blocks::{DocLine, code_lines as doctest_lines};
use panics::{CopyPanic, panics_at, prelude_lines};
use rendered::Quote;

use super::failure::{self, Cause};
use super::tally::Suite;
use super::test_code::TestCode;
use crate::diagnostic::{
    Diagnostic, Level, Note, NoteKind, Reporter, SourceFile, Span, rate_relevance,
};
use crate::syntax::TestBodies;
use crate::text::{char_offset, tokens};
use crate::workspace::{WorkspaceState, is_rust};

const NOT_COMPILED: &str = "Couldn't compile the test";
/// The most lines that rustdoc puts before a doctest's own.
const MAX_PRELUDE_LINES: usize = 12;

/// Makes the diagnostics for a failed doctest from its output: its compile errors, or its panic.
pub fn diagnostics(
    test: &str,
    output: &str,
    suite: &Suite,
    state: &WorkspaceState,
) -> Vec<Diagnostic> {
    if output.lines().any(|line| line.starts_with(NOT_COMPILED)) {
        let errors = compile_errors(Some(test), output, suite, state);
        if !errors.is_empty() {
            return errors;
        }
    }
    let output = without_framing(output);
    let mut cause = Cause::parse(&output, "main");
    let block = blocks::find(test, None, &state.workspace).unwrap_or_default();
    let mut place_in_copy = None;
    if is_in_copy(&cause, test, block.len(), state) {
        place_in_copy = cause.location.take();
    }
    let mut failure = cause.into_diagnostic(test, suite, state);
    if let Some(code) = TestCode::from_doctest(&block) {
        add_test_code(&mut failure, &code, place_in_copy, suite, state);
    }
    failure.span = failure.span.or_else(|| block_span(&block, test, state));
    vec![failure]
}

/// Gives a doctest's failure its input, and if the statement that panicked can be told, its place
/// and its fix.
fn add_test_code(
    failure: &mut Diagnostic,
    code: &TestCode,
    place_in_copy: Option<(&str, u32, u32)>,
    suite: &Suite,
    state: &WorkspaceState,
) {
    let text = code.text();
    let bodies = TestBodies::new(text);
    let offset = place_in_copy.and_then(|(file, line, column)| {
        let mut line_index = None;
        if !is_merged_copy(Path::new(file))
            && let Some(root) = state.source(&suite.root)
            && let Some(library) = &suite.doctests_of
        {
            let prelude = prelude_lines(text, &bodies, library, &[&root.text, &code.source.text]);
            line_index = prelude.and_then(|prelude| (line as usize).checked_sub(prelude + 1));
        }
        let panic = CopyPanic {
            message: &failure.message,
            line_index,
            column,
        };
        panic.find(text, &bodies)
    });
    let body = 0..text.len();
    let own = offset.filter(|offset| bodies.is_own(&body, *offset));
    code.add_input(failure, &bodies, (&body, own), &[]);
    if let Some(offset) = offset {
        let word = offset..offset + tokens(&text[offset..]).next().map_or(0, str::len);
        failure.span = code.span(&bodies.macro_call_at(offset).map_or(word, |call| call.bytes));
    }
    if let Some(offset) = own {
        code.offer_new_literal(failure, &bodies, (&body, offset));
    }
}

/// Returns where a doctest starts.
pub fn start_span(test: &str, state: &WorkspaceState) -> Option<Span> {
    let block = blocks::find(test, None, &state.workspace).unwrap_or_default();
    block_span(&block, test, state)
}

/// Makes the diagnostics for a rustdoc that failed without a failed doctest. `output` is all that
/// it printed outside its runs.
pub fn unable_to_run(output: &str, suite: &Suite, state: &WorkspaceState) -> Vec<Diagnostic> {
    let errors = compile_errors(None, output, suite, state);
    let mut spans = errors.iter().filter_map(|error| error.span.as_ref());
    if spans.any(|span| span.start.line > 0) {
        return errors;
    }
    let mut error = failure::error("the doctests could not be run", None, Some(suite.span()));
    error
        .notes
        .extend(failure::output_note(NoteKind::Output, output));
    vec![error]
}

/// Returns the first line of a doctest's block, or if none was found the location in its name.
fn block_span(block: &[DocLine], test: &str, state: &WorkspaceState) -> Option<Span> {
    if let Some(first) = block.first() {
        let mut span = Span::point(first.source.name.clone(), first.number, 0);
        span.line = first.source.line(first.number).map(Into::into);
        return Some(span);
    }
    let (file, _, mut line) = blocks::split_name(test)?;
    let path = state.workspace.absolute(file);
    // The line in the name may be any line of code, and then only the file is right.
    let is_documentation = |text: &str| text.trim_start().starts_with("//") || text.contains("doc");
    if let Some(source) = blocks::read(&path, &state.workspace)
        && !source.line(line).is_some_and(is_documentation)
    {
        line = 0;
    }
    Some(Span::point(state.workspace.relative(&path), line, 0))
}

/// Removes the lines that rustdoc puts around the output of a doctest that panicked.
fn without_framing(output: &str) -> String {
    let is_framing = |line: &str| {
        matches!(line, "stdout:" | "stderr:")
            || (line.starts_with("Test executable failed") && line.ends_with(": 101)."))
    };
    let lines = output.split_inclusive('\n');
    lines.filter(|line| !is_framing(line.trim_end())).collect()
}

/// Whether a panic is in rustdoc's copy of the doctest, which may have the name of the real file.
fn is_in_copy(cause: &Cause, test: &str, block_lines: usize, state: &WorkspaceState) -> bool {
    let (Some((file, line, column)), Some((test_file, ..))) =
        (cause.location, blocks::split_name(test))
    else {
        return false;
    };
    let path = state.workspace.absolute(file);
    if path != state.workspace.absolute(test_file) {
        return is_merged_copy(&path);
    }
    // It is in the real file only if that has code there which can be the panic.
    if is_rust(&path)
        && let Some(source) = blocks::read(&path, &state.workspace)
        && let Some(code) = source.line(line)
        && !code.trim_start().starts_with("//")
    {
        let is_past_copy = block_lines > 0 && line as usize > block_lines + MAX_PRELUDE_LINES;
        return !is_past_copy && !panics_at(code, column);
    }
    true
}

/// Whether this is a file into which rustdoc has copied many doctests.
fn is_merged_copy(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().starts_with("doctest_")
}

/// Returns the span of these characters of `code`, which is a part of the line `number`.
fn span_in_line(source: &SourceFile, number: u32, code: &str, chars: Range<usize>) -> Option<Span> {
    let start = source.line_bytes(number)?.start + source.line(number)?.rfind(code)?;
    let byte = |chars| start + char_offset(code, chars);
    source.span(byte(chars.start)..byte(chars.end.max(chars.start)))
}

/// Parses the compiler's errors in rustdoc's output, and locates them in the source.
fn compile_errors(
    test: Option<&str>,
    output: &str,
    suite: &Suite,
    state: &WorkspaceState,
) -> Vec<Diagnostic> {
    let errors = rendered::parse_errors(output);
    let quoted = errors
        .iter()
        .find_map(|error| Some(error.quote.as_ref()?.text));
    let block = test.and_then(|test| blocks::find(test, quoted, &state.workspace));
    let block = block.unwrap_or_default();
    let locate = |quote: Quote| {
        if let Some((file, _, line)) = test.and_then(blocks::split_name)
            && file == quote.file
            && let Some(span) = find_in_block(&quote, &block, line)
        {
            return Some(span);
        }
        find_in_file(&quote, suite, state)
    };
    let mut diagnostics = Vec::new();
    for error in errors {
        let mut diagnostic = Diagnostic::new(Reporter::Compiler, Level::Error, error.message);
        diagnostic.code = error.code.map(Into::into);
        diagnostic.label = error.label.map(Into::into);
        diagnostic.test = test.map(Into::into);
        let span = error.quote.and_then(locate).filter(|span| !span.foreign);
        let span = span.or_else(|| block_span(&block, test?, state));
        diagnostic.span = span.or_else(|| Some(suite.span()));
        for note in error.notes {
            let span = note.quote.and_then(locate);
            diagnostic.notes.push(Note::new(note.kind, note.text, span));
        }
        rate_relevance(&mut diagnostic);
        diagnostics.push(diagnostic);
    }
    diagnostics
}

/// Finds the line of a block that has the quoted text and is nearest to where the compiler says.
/// `first_line` is the line in the doctest's name.
fn find_in_block(quote: &Quote, block: &[DocLine], first_line: u32) -> Option<Span> {
    if quote.text.is_empty() {
        return None;
    }
    // The compiler cuts a long line at either end.
    let rest = quote.text.trim_start_matches("...");
    let fragment = rest.trim_end_matches("...");
    let has_text =
        |code: &str| code == quote.text || (fragment != quote.text && code.contains(fragment));
    let expected = quote.line.saturating_sub(first_line) as usize;
    let matching = block
        .iter()
        .enumerate()
        .filter(|(_, line)| has_text(line.code()));
    let (_, line) = matching.min_by_key(|(index, _)| index.abs_diff(expected))?;
    let cut = quote.text.len() - rest.len();
    let chars =
        quote.underlined.start.saturating_sub(cut)..quote.underlined.end.saturating_sub(cut);
    let span = span_in_line(&line.source, line.number, fragment, chars)?;
    Some(whole_span(&span, quote, &line.source).unwrap_or(span))
}

/// Extends the span of a quote's first line over its others, if it has any.
fn whole_span(first: &Span, quote: &Quote, source: &SourceFile) -> Option<Span> {
    let last = quote.last.as_ref()?;
    let number = first.start.line.checked_add(last.line - quote.line)?;
    let end = span_in_line(source, number, last.text, last.underlined.clone())?;
    source.span(first.bytes().start..end.bytes().end)
}

/// Locates a quote that is not from the doctest itself.
fn find_in_file(quote: &Quote, suite: &Suite, state: &WorkspaceState) -> Option<Span> {
    let text = Some(quote.text).filter(|text| !text.is_empty());
    let Some(file) = suite.user_file(quote.file, state) else {
        let mut span = Span::point(quote.file, quote.line, 0);
        span.line = text.map(Into::into);
        span.foreign = true;
        return Some(span);
    };
    let source = blocks::read(&state.workspace.absolute(&file), &state.workspace)?;
    let span = span_in_line(&source, quote.line, text?, quote.underlined.clone())?;
    Some(whole_span(&span, quote, &source).unwrap_or(span))
}
