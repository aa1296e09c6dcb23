//! Which of the compiler's fixes for an error are a decision for a person, although it calls them safe.

use super::model::Suggestion;
use crate::text::tokens;

/// They make the code compile, and do something else than was meant: panic, lose bits, or work on a copy.
const RISKY_WORDS: &[&str] =
    &["unwrap", "expect", "panic", "todo", "unimplemented", "unreachable", "as", "clone", "cloned"];

pub fn changes_meaning(suggestion: &Suggestion) -> bool {
    let growth = |word: &str| -> isize {
        let count = |text: &str| tokens(text).filter(|token| *token == word).count().cast_signed();
        suggestion.edits.iter().map(|edit| count(&edit.new) - count(&edit.old)).sum()
    };
    RISKY_WORDS.iter().any(|word| growth(word) > 0) || growth("await") < 0
}
