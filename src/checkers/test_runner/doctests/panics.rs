//! Finds the statement of a doctest that panicked. Rustdoc's copy has other line numbers than the
//! source, but the same columns.

use crate::checkers::test_runner::assertions::PanicMessage;
use crate::syntax::{TestBodies, Tokens};
use crate::text::{char_offset, tokens};

/// The starts of the names of macros and methods that panic.
const PANICKING_WORDS: &[&str] = &[
    "assert",
    "debug_assert",
    "panic",
    "unreachable",
    "todo",
    "unimplemented",
    "unwrap",
    "expect",
];

/// A panic in the copy of a doctest.
pub struct CopyPanic<'a> {
    pub message: &'a str,
    /// The line in the doctest's code, counted from 0, if that can be worked out.
    pub line_index: Option<usize>,
    pub column: u32,
}

impl CopyPanic<'_> {
    /// Returns its byte in the doctest's `code`: on its line, or else at the only macro or method in
    /// its column that can give its message.
    pub fn find(&self, code: &str, bodies: &TestBodies) -> Option<usize> {
        let message = PanicMessage::new(self.message);
        let mut candidates = Vec::new();
        let mut start = 0;
        for (index, line) in code.split_inclusive('\n').enumerate() {
            let offset = start + char_offset(line, self.column.saturating_sub(1) as usize);
            start += line.len();
            let call = if offset < start {
                bodies
                    .macro_call_at(offset)
                    .or_else(|| bodies.call_at(offset))
            } else {
                None
            };
            let is_panicking = call.as_ref().is_some_and(|call| is_panicking(call.name));
            if is_panicking && !call.is_some_and(|it| message.may_come_from(it.name, &it.arguments))
            {
                continue;
            }
            let starts_token = || bodies.tokens().iter().any(|token| token.start == offset);
            if self.line_index == Some(index) && offset < start && starts_token() {
                return Some(offset);
            }
            if is_panicking {
                candidates.push(offset);
            }
        }
        if candidates.len() == 1 {
            candidates.pop()
        } else {
            None
        }
    }
}

/// Counts the lines that rustdoc puts before a doctest that it compiles alone. Returns `None` if it
/// moves some of the doctest's own. `settings` are the files that may change what it adds.
pub fn prelude_lines(
    code: &str,
    bodies: &TestBodies,
    library: &str,
    settings: &[&str],
) -> Option<usize> {
    let has_settings = |text: &&str| {
        let text: String = text.split_whitespace().collect();
        text.contains("test(attr(") || text.contains("no_crate_inject")
    };
    let tokens = bodies.tokens();
    let has = |words: &[&str]| (0..tokens.len()).any(|index| tokens.are_at(index, words));
    let starts_blank = code.lines().next()?.trim().is_empty();
    if starts_blank
        || has(&["#", "!"])
        || has(&["extern", "crate"])
        || settings.iter().any(has_settings)
    {
        return None;
    }
    // An `allow`, an `extern crate` with an `allow` of its own, and the start of `main`.
    let has_main = !bodies.functions_named("main").is_empty();
    Some(1 + 2 * usize::from(code.contains(library)) + usize::from(!has_main))
}

fn is_panicking(name: &str) -> bool {
    PANICKING_WORDS.iter().any(|start| name.starts_with(start))
}

/// Whether the word that starts at a column names something that panics.
pub fn panics_at(line: &str, column: u32) -> bool {
    let rest = &line[char_offset(line, column.saturating_sub(1) as usize)..];
    let word = tokens(rest).next();
    word.is_some_and(|word| rest.starts_with(word) && is_panicking(word))
}
