//! Finds the pattern by which one `rewrite` reaches all locations of a record.

use std::collections::HashMap;

use super::report_extras::{listed, own_rust_span};
use crate::diagnostic::{Diagnostic, Filter, NOT_CALLABLE_CODE, Problem, Safety};
use crate::options::View;
use crate::runs::Outcome;
use crate::syntax::{ListKind, Tokens, argument_list, tokenize};
use crate::text::is_word_char;

/// Fewer locations are edited as quickly by hand.
const MIN_LOCATIONS: usize = 6;
/// The codes that mark the name of a function that is gone or takes other arguments.
const CALLEE_CODES: &[&str] = &["E0061", "E0425", "E0599", "deprecated"];
/// The code that marks a whole call whose result has another type.
const MISMATCH_CODE: &str = "E0308";
const VARIABLES: &[&str] = &["$a", "$b", "$c", "$d", "$e"];

/// The pattern for each problem that has one, by its id.
pub type RewritePatterns = HashMap<String, String>;

struct Call {
    /// As a pattern: `$f`, `$x.name` or `Type::name`.
    callee: String,
    arguments: Vec<String>,
}

/// Finds a pattern for each listed record whose locations are all calls of one shape, unless fixes
/// cover those.
pub fn rewrite_patterns(outcome: &Outcome, filter: &Filter, view: &View) -> RewritePatterns {
    let mut patterns = RewritePatterns::new();
    for group in listed(&outcome.findings.problems, filter, view) {
        let problem = group.problem;
        let count = group.diagnostics.len();
        if count >= MIN_LOCATIONS
            && count == problem.diagnostics.len()
            && !has_fixes_for_all(problem)
            && let Some(calls) = calls_of(problem, outcome)
            && let Some(pattern) = common_pattern(&calls)
        {
            patterns.insert(problem.id.clone(), pattern);
        }
    }
    patterns
}

fn has_fixes_for_all(problem: &Problem) -> bool {
    let has_fix = |it: &Diagnostic| it.fixes().any(|fix| fix.safety != Safety::HasPlaceholders);
    !problem.repairs.is_empty()
        || (!problem.follows_edit && problem.diagnostics.iter().all(has_fix))
}

/// Reads the call at each of a problem's locations. All must be ones that the check of a `rewrite`
/// finds again, and that it can change.
fn calls_of(problem: &Problem, outcome: &Outcome) -> Option<Vec<Call>> {
    let mut sources = HashMap::new();
    let mut calls = Vec::new();
    for diagnostic in &problem.diagnostics {
        let code = diagnostic.code();
        let is_about_call =
            CALLEE_CODES.contains(&code) || [NOT_CALLABLE_CODE, MISMATCH_CODE].contains(&code);
        let is_plain = diagnostic.macro_calls.is_empty()
            && diagnostic.extra_flags.is_empty()
            && diagnostic.test.is_none()
            && diagnostic.saved.is_none();
        if !is_about_call || !is_plain || code != problem.lead().code() {
            return None;
        }
        let span = own_rust_span(diagnostic)?;
        let source = sources.entry(&span.file);
        let source = source.or_insert_with(|| outcome.state.source(&span.file));
        let text = &source
            .as_ref()
            .filter(|it| span.matches_text(&it.text))?
            .text;
        let mut end = span.bytes().end;
        if code == MISMATCH_CODE {
            end = span.bytes().start + callee_length(&text[span.bytes()])?;
        }
        calls.push(call_at(text, end, code != NOT_CALLABLE_CODE)?);
    }
    Some(calls)
}

/// The length of an expression before its last arguments, if all of it is a call.
fn callee_length(expression: &str) -> Option<usize> {
    let tokens = tokenize(expression);
    let trees: Vec<_> = tokens.level_from(0).map(|index| tokens[index]).collect();
    let is_chain = trees
        .iter()
        .all(|it| it.is_name() || matches!(it.text, "." | "::" | "(" | "[" | "?"));
    let has_keyword = trees
        .windows(2)
        .any(|it| it[0].is_name() && it[1].is_name());
    match trees.last() {
        Some(last) if is_chain && !has_keyword && last.text == "(" => Some(last.start),
        _ => None,
    }
}

/// Reads the call whose callee ends at this offset.
fn call_at(text: &str, end: usize, is_named: bool) -> Option<Call> {
    let (before, after) = text.split_at(end);
    if !after.starts_with('(') {
        return None;
    }
    let entries = argument_list(after, ListKind::Expressions)?
        .entries
        .into_iter();
    let arguments = entries.map(|bytes| after[bytes].to_owned()).collect();
    let rest = before.trim_end_matches(is_word_char);
    let name = &before[rest.len()..];
    let callee = if !is_named {
        "$f".to_owned()
    } else if name.is_empty() || rest.ends_with('#') {
        return None;
    } else if rest.ends_with('.') && !rest.ends_with("..") {
        format!("$x.{name}")
    } else if let Some(path) = rest.strip_suffix("::") {
        match &path[path.trim_end_matches(is_word_char).len()..] {
            "" => name.to_owned(),
            qualifier => format!("{qualifier}::{name}"),
        }
    } else {
        name.to_owned()
    };
    Some(Call { callee, arguments })
}

fn common_pattern(calls: &[Call]) -> Option<String> {
    let first = calls.first()?;
    let mut callee = &*first.callee;
    if calls.iter().any(|call| call.callee != callee) {
        // The name alone matches every path that ends in it.
        callee = callee.rsplit("::").next()?;
        if calls
            .iter()
            .any(|it| it.callee.rsplit("::").next() != Some(callee))
        {
            return None;
        }
    }
    let count = first.arguments.len();
    if count > VARIABLES.len() || calls.iter().any(|call| call.arguments.len() != count) {
        return Some(format!("{callee}($$$args)"));
    }
    let is_one_name = count == 1
        && first.arguments[0].chars().all(is_word_char)
        && calls.iter().all(|call| call.arguments == first.arguments);
    if is_one_name {
        return Some(format!("{callee}({})", first.arguments[0]));
    }
    Some(format!("{callee}({})", VARIABLES[..count].join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_of_one_shape_have_a_pattern() {
        for (calls, is_named, expected) in [
            (["a(b)|(i)", "c|(i)"], false, Some("$f(i)")),
            (["a|(i)", "c|('x')"], false, Some("$f($a)")),
            (
                ["a.m|(1, f(2, 3))", "b.c.m|(4, 5)"],
                true,
                Some("$x.m($a, $b)"),
            ),
            (
                ["a::T::new|()", "T::new|(1)"],
                true,
                Some("T::new($$$args)"),
            ),
            (["T::new|()", "Self::new|()"], true, Some("new()")),
            (["a.m|()", "T::m|(a)"], true, None),
            (["f|()", "g|()"], true, None),
            (["f|()", "map(f|)"], true, None),
        ] {
            let read = |call: &&str| call_at(&call.replace('|', ""), call.find('|')?, is_named);
            let found: Option<Vec<Call>> = calls.iter().map(read).collect();
            let pattern = found.and_then(|it| common_pattern(&it));
            assert_eq!(pattern.as_deref(), expected, "{calls:?}");
        }
        assert_eq!(callee_length("a.b(1)?.c(2)"), Some(9));
        assert_eq!(callee_length("a + c(2)"), None);
    }
}
