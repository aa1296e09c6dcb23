//! Judges fixes: by the checks before and after them, and for a partial formatting, by the tokens
//! before anything is written.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::choose::{Candidate, edits_by_file};
use super::files::Files;
use crate::diagnostic::splice::{fits, offset_after, splice};
use crate::diagnostic::{
    Diagnostic, Edit, FMT_CODE, Findings, Level, Reporter, Span, Text, phrases,
};
use crate::runs::Outcome;
use crate::syntax::{Parser, Statements, comments, lex};
use crate::tasks::blocking;
use crate::text::{clip, unqualified, words};

/// How much of an error's message a reason quotes.
const QUOTED_CHARS: usize = 120;

/// What stays the same of an error when the text around it is edited.
#[derive(PartialEq, Eq, Hash)]
struct ErrorKey {
    code: Option<Text>,
    message: String,
    file: Option<Text>,
}

impl ErrorKey {
    fn new(error: &Diagnostic) -> ErrorKey {
        let file = error.span.as_ref().map(|span| span.file.clone());
        ErrorKey {
            code: error.code.clone(),
            message: unqualified(&error.message).into_owned(),
            file,
        }
    }
}

/// A group of fixes that has been written and checked.
pub struct Trial<'a> {
    pub group: &'a [Candidate],
    /// All fixes that the files hold, `group` included.
    pub written: &'a [&'a Candidate],
    pub files: &'a Files,
    pub before: &'a Outcome,
    /// The same steps' findings from before. Those of `before` may be a test run's.
    pub known: &'a Findings,
    pub after: &'a Outcome,
}

impl Trial<'_> {
    /// Why the group must be rolled back, if it must.
    pub async fn fault(&self, parser: &Parser) -> Option<String> {
        let mut new_errors = new_errors(self.known, &self.after.findings);
        if let Some(error) = new_errors
            .iter()
            .find(|error| self.is_in_step_that_passed(error))
        {
            return Some(describe_caused_error(error));
        }
        // In a step that failed already, a denied lint that appears is no worse than a warning that
        // does.
        new_errors.retain(|error| error.is_hard_error());
        if !self.group[0].repairs_error() {
            return new_errors.first().map(|error| describe_caused_error(error));
        }
        // A manifest that cargo rejects, or a new syntax error, hides the old error without
        // repairing it.
        let had_syntax_error = errors(&self.before.findings).any(is_syntax_error);
        let hides = |error: &&&Diagnostic| {
            error.reporter == Reporter::Cargo || (!had_syntax_error && is_syntax_error(error))
        };
        if let Some(error) = new_errors.iter().find(hides) {
            return Some(describe_caused_error(error));
        }
        if self.any_error_remains() {
            return Some("the error remains".to_owned());
        }
        if let Some(error) = new_errors.iter().find(|error| self.is_in_new_text(error)) {
            return Some(describe_caused_error(error));
        }
        // Nobody has reviewed the fixes that were not chosen by id, so they must do more than trade
        // one error for another.
        let unchosen = self
            .group
            .iter()
            .filter(|candidate| !candidate.is_chosen)
            .map(|candidate| &candidate.target);
        let mut by_file: HashMap<&Text, Vec<(&Diagnostic, &Span)>> = HashMap::new();
        for (target, span) in unchosen.filter_map(|target| Some((target, target.span.as_ref()?))) {
            by_file.entry(&span.file).or_default().push((target, span));
        }
        for (file, targets) in by_file {
            let fault = self.fault_in(file, &targets, &new_errors, parser).await;
            if fault.is_some() {
                return fault;
            }
        }
        None
    }

    /// Whether the error is in a step that passed before, so that no other error was hiding it.
    fn is_in_step_that_passed(&self, error: &Diagnostic) -> bool {
        // A step's command may differ: the first run creates the lock file that later ones insist
        // on.
        let has_passed = |title: &str| {
            let mut earlier = self
                .before
                .findings
                .steps
                .iter()
                .filter(|step| step.title == title)
                .peekable();
            earlier.peek().is_some() && earlier.all(|step| step.exit_code() == Some(0))
        };
        let mut steps = error
            .origins
            .iter()
            .filter_map(|origin| self.after.findings.steps.get(origin.step));
        steps.any(|step| has_passed(&step.title))
    }

    /// Whether a fix of the compiler's wrote the faulty code itself, such as a type by a path that
    /// is not in scope. For a fix that was chosen by its id, only an unresolved name counts.
    fn is_in_new_text(&self, error: &Diagnostic) -> bool {
        let Some(span) = &error.span else {
            return false;
        };
        let is_unresolved = matches!(
            error.code(),
            "E0405" | "E0412" | "E0425" | "E0432" | "E0433" | "E0603"
        );
        let is_judged = |candidate: &&Candidate| {
            let is_compilers = candidate
                .target
                .suggestions
                .iter()
                .any(|fix| fix.edits == candidate.edits);
            is_compilers && (is_unresolved || !candidate.is_chosen)
        };
        let Some(old) = self.files.checked_text(&span.file) else {
            return false;
        };
        let edits = edits_by_file(self.written.iter().copied())
            .remove(&span.file)
            .unwrap_or_default();
        let own = self
            .group
            .iter()
            .filter(is_judged)
            .flat_map(|candidate| &candidate.edits);
        own.filter(|edit| edit.span.file == span.file).any(|edit| {
            let earlier = &edits
                [..edits.partition_point(|other| other.span.start.byte < edit.span.start.byte)];
            let start = offset_after(edit.span.bytes().start, old, earlier);
            let end = offset_after(edit.span.bytes().end, old, &[earlier, &[edit]].concat());
            // A fix may write old code again, with an error that was hidden.
            let is_copied = edit.old.contains(span.covered_text());
            start <= span.bytes().start && span.bytes().end <= end && !is_copied
        })
    }

    /// Why the unchosen fixes in one file do not help: it still does not parse, or the statement of
    /// a repaired error has a new one.
    async fn fault_in(
        &self,
        file: &Text,
        targets: &[(&Diagnostic, &Span)],
        new_errors: &[&Diagnostic],
        parser: &Parser,
    ) -> Option<String> {
        let is_here =
            |error: &&Diagnostic| error.span.as_ref().is_some_and(|span| span.file == *file);
        let text = self.after.state.source(file)?.text;
        if targets.iter().any(|(target, _)| target.code.is_none()) {
            // Errors of syntax have no code, and neither have some others. The parser tells them
            // apart.
            let is_malformed = parser
                .outline(&text, &[])
                .await
                .is_some_and(|outline| outline.has_errors);
            let mut uncoded = errors(&self.after.findings)
                .filter(is_here)
                .filter(|error| error.code.is_none());
            if let Some(error) = uncoded.find(|error| is_malformed || is_syntax_error(error)) {
                return Some(format!(
                    "{file} still does not parse: {}",
                    clip(&error.message, QUOTED_CHARS)
                ));
            }
        }
        let new_here: Vec<&Diagnostic> = new_errors.iter().copied().filter(is_here).collect();
        if new_here.is_empty() {
            return None;
        }
        let old = self.files.checked_text(file).unwrap_or_default();
        let edits = edits_by_file(self.written.iter().copied())
            .remove(file)
            .unwrap_or_default();
        // What a syntax error was hiding has not taken its place.
        let spans = targets
            .iter()
            .filter(|(target, _)| !is_syntax_error(target))
            .map(|(_, span)| span.bytes());
        let ranges: Vec<Range<usize>> = spans
            .map(|bytes| {
                offset_after(bytes.start, old, &edits)..offset_after(bytes.end, old, &edits)
            })
            .collect();
        let statements: Vec<Range<usize>> = blocking(|| {
            let in_file = Statements::new(&text);
            ranges
                .iter()
                .filter_map(|bytes| in_file.enclosing(bytes))
                .collect()
        });
        let is_in_one = |error: &&Diagnostic| {
            statements
                .iter()
                .any(|statement| statement.contains(&start_of(error)))
        };
        let successor = new_here.into_iter().find(is_in_one)?;
        Some(format!(
            "another error takes its place: {}",
            clip(&successor.message, QUOTED_CHARS)
        ))
    }

    /// Whether an error that the group was to fix is still there, at the offset that the edits have
    /// moved it to.
    fn any_error_remains(&self) -> bool {
        let remaining: HashSet<(ErrorKey, usize)> = errors(&self.after.findings)
            .map(|error| (ErrorKey::new(error), start_of(error)))
            .collect();
        let edits = edits_by_file(self.written.iter().copied());
        self.group.iter().any(|Candidate { target, .. }| {
            let start = start_of(target);
            let file = target.span.as_ref().map(|span| &span.file);
            let text = file
                .and_then(|file| self.files.checked_text(file))
                .unwrap_or_default();
            let edits = file
                .and_then(|file| edits.get(file))
                .map_or(&[][..], Vec::as_slice);
            // Text that is inserted at the start may or may not become part of the span.
            let starts = [
                offset_after(start, text, edits),
                start
                    .checked_sub(1)
                    .map_or(0, |before| offset_after(before, text, edits) + 1),
            ];
            starts
                .into_iter()
                .any(|start| remaining.contains(&(ErrorKey::new(target), start)))
        })
    }
}

fn errors(findings: &Findings) -> impl Iterator<Item = &Diagnostic> {
    findings
        .diagnostics()
        .filter(|diagnostic| diagnostic.level == Level::Error)
}

fn start_of(error: &Diagnostic) -> usize {
    error
        .span
        .as_ref()
        .map_or(0, |span| span.start.byte as usize)
}

fn is_syntax_error(error: &Diagnostic) -> bool {
    error.code.is_none() && phrases::is_syntax_error(&error.message)
}

fn describe_caused_error(error: &Diagnostic) -> String {
    let mut reason = "it causes an error".to_owned();
    if let Some(span) = &error.span {
        reason += &format!(" in {}", span.file);
    }
    if let Some(flags) = error.extra_flags.first() {
        reason += &format!(" under {flags}");
    }
    format!("{reason}: {}", clip(&error.message, QUOTED_CHARS))
}

fn new_errors<'a>(before: &Findings, after: &'a Findings) -> Vec<&'a Diagnostic> {
    let mut known: HashMap<ErrorKey, usize> = HashMap::new();
    for error in errors(before) {
        *known.entry(ErrorKey::new(error)).or_default() += 1;
    }
    let mut new = Vec::new();
    for error in errors(after) {
        match known.get_mut(&ErrorKey::new(error)) {
            Some(left @ 1..) => *left -= 1,
            _ => new.push(error),
        }
    }
    new
}

/// Whether this is a fix of rustfmt's in `file`.
pub fn formats(candidate: &Candidate, file: &Text) -> bool {
    candidate.target.code() == FMT_CODE
        && candidate.edits.iter().any(|edit| edit.span.file == *file)
}

/// The files in which rustfmt's fixes among `candidates` would add or lose code or comments in a
/// way that formatting the whole file would not.
pub fn damaged_files(candidates: &[Candidate], findings: &Findings, files: &Files) -> Vec<Text> {
    let mut all_by_file: HashMap<&Text, Vec<&Edit>> = HashMap::new();
    for diagnostic in findings
        .diagnostics()
        .filter(|diagnostic| diagnostic.code() == FMT_CODE)
    {
        for edit in diagnostic.fixes().flat_map(|fix| &fix.edits) {
            all_by_file.entry(&edit.span.file).or_default().push(edit);
        }
    }
    let mut damaged = Vec::new();
    for (file, chosen) in edits_by_file(
        candidates
            .iter()
            .filter(|candidate| candidate.target.code() == FMT_CODE),
    ) {
        let Some((text, all)) = files.checked_text(file).zip(all_by_file.get_mut(file)) else {
            continue;
        };
        if chosen.len() == all.len() {
            continue;
        }
        if !is_between(
            &with_edits(text, chosen),
            text,
            &with_edits(text, all.clone()),
        ) {
            damaged.push(file.clone());
        }
    }
    damaged
}

/// Applies the edits, except those of line endings, which overlap the others and change no token.
fn with_edits(text: &str, mut edits: Vec<&Edit>) -> String {
    edits.retain(|edit| fits(edit, text) && *edit.old != *"\r" && *edit.new != *"\r");
    edits.sort_by_key(|edit| (edit.span.start.byte, edit.span.end.byte));
    edits.dedup_by(|later, earlier| later.span.start.byte < earlier.span.end.byte);
    splice(text, &edits)
}

/// Whether each word occurs in `partial` as often as in the old or the formatted text, or in
/// between. Rustfmt adds and drops a few words of its own, as when it merges derives.
fn is_between(partial: &str, old: &str, formatted: &str) -> bool {
    let [partial, old, formatted] = [partial, old, formatted].map(count_parts);
    partial.keys().chain(old.keys()).all(|part| {
        let [now, first, last] =
            [&partial, &old, &formatted].map(|counts| counts.get(part).copied().unwrap_or(0));
        (first.min(last)..=first.max(last)).contains(&now)
    })
}

#[derive(PartialEq, Eq, Hash)]
enum CountedPart<'a> {
    Code(&'a str),
    Comment(&'a str),
    /// Counts opening brackets less closing ones.
    OpenBrackets,
}

/// How often a text has each word and punctuation mark that layout does not decide.
fn count_parts(text: &str) -> HashMap<CountedPart<'_>, isize> {
    let mut counts = HashMap::new();
    for token in lex(text) {
        match token.text {
            "(" | "[" | "{" => *counts.entry(CountedPart::OpenBrackets).or_default() += 1,
            ")" | "]" | "}" => *counts.entry(CountedPart::OpenBrackets).or_default() -= 1,
            "," | ";" | "|" => {}
            // Rustfmt may indent the lines of a string that ends them with a backslash.
            literal if literal.contains('\n') => {
                for word in words(literal) {
                    *counts.entry(CountedPart::Code(word)).or_default() += 1;
                }
            }
            other => *counts.entry(CountedPart::Code(other)).or_default() += 1,
        }
    }
    for word in comments(text)
        .into_iter()
        .flat_map(|comment| text[comment].split_whitespace())
    {
        *counts.entry(CountedPart::Comment(word)).or_default() += 1;
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_may_do_no_more_than_the_whole() {
        let old = "mod b; // why\nmod a;\n#[derive(A)]\n#[derive(B)]\nstruct  S;";
        let formatted = "mod a;\nmod b; // why\n#[derive(A, B)]\nstruct S;";
        for (from, to, is_kept) in [
            ("struct  S", "struct S", true),
            ("A)]\n#[derive(B", "A, B", true),
            ("mod b; // why\n", "", false),
            ("mod b;", "mod a;\nmod b;", false),
            (" // why", "", false),
            ("why\n", "why ", false),
            ("S;", "S {", false),
        ] {
            assert_eq!(
                is_between(&old.replace(from, to), old, formatted),
                is_kept,
                "{to}"
            );
        }
    }
}
