//! Corrects the fixes of patterns that rustc writes wrongly.

use crate::diagnostic::{Diagnostic, Edit, Relevance, Safety, Suggestion, phrases};
use crate::syntax::{Tokens, tokenize};

pub fn correct_pattern_fixes(diagnostic: &mut Diagnostic) {
    let lacks_fields = diagnostic.code() == "E0027";
    for suggestion in &mut diagnostic.suggestions {
        if phrases::offers_struct_pattern(&suggestion.help) {
            correct_struct_pattern(suggestion);
        } else if lacks_fields && let [edit] = &mut suggestion.edits[..] {
            put_fields_on_own_lines(edit);
        }
    }
}

/// Rustc turns a tuple pattern into a struct pattern by pairing its parts with the fields in order.
/// It takes `..` for one more part, and binds each field that is left over, which can hide a variable.
fn correct_struct_pattern(suggestion: &mut Suggestion) {
    // Nothing says that the fields have the order that the tuple had.
    suggestion.safety = suggestion.safety.max(Safety::NeedsReview);
    let [edit] = &mut suggestion.edits[..] else {
        return;
    };
    let old_parts = list_entries(&edit.old, "(");
    let fields = list_entries(&edit.new, "{");
    let rest = old_parts.iter().position(|part| *part == "..");
    if rest.is_none() && fields.len() <= old_parts.len() {
        return;
    }
    let paired = rest.unwrap_or(old_parts.len());
    if let Some((path, _)) = edit.new.split_once('{')
        && let Some(fields) = fields.get(..paired)
        && old_parts.len() <= paired + 1
    {
        edit.new = format!("{path}{{ {} }}", [fields, &[".."]].concat().join(", ")).into();
    } else {
        suggestion.relevance = Relevance::Misleading;
    }
}

/// Returns what stands between the commas in a pattern's first bracket of this kind.
fn list_entries<'a>(pattern: &'a str, opener: &str) -> Vec<&'a str> {
    let tokens = tokenize(pattern);
    let Some(opener) = tokens.iter().position(|token| token.text == opener) else {
        return Vec::new();
    };
    let entries = tokens.inside(opener).split_list(",").into_iter();
    entries.map(|entry| &pattern[entry.bytes()]).collect()
}

/// Rustc adds the missing fields to the last field's line, and pulls the closing brace up to it.
fn put_fields_on_own_lines(edit: &mut Edit) {
    let added = edit.new.strip_prefix(", ");
    let added = added.and_then(|rest| rest.strip_suffix(" }"));
    let (Some(added), Some(line), Some((_, last_line))) =
        (added, &edit.span.line, edit.old.rsplit_once('\n'))
    else {
        return;
    };
    let indent = &line[..line.len() - line.trim_start().len()];
    let mut new = String::new();
    for field in added.split(", ") {
        new += &format!(",\n{indent}{field}");
    }
    if !added.ends_with("..") {
        new.push(',');
    }
    edit.new = format!("{new}\n{last_line}").into();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::SourceFile;
    use crate::testing::diagnostic;

    /// Corrects a fix that replaces `text` from `start` on, and returns it if it is still offered.
    fn corrected(code: &str, help: &str, text: &str, start: usize, new: &str) -> Option<String> {
        let source = SourceFile::new("a.rs", text.to_owned());
        let mut error = diagnostic(&format!("error {code} a.rs:1:1 wrong pattern"));
        error.suggestions.push(Suggestion {
            help: help.into(),
            safety: Safety::MachineApplicable,
            edits: vec![Edit {
                span: source.span(start..text.len()).unwrap(),
                old: text[start..].into(),
                new: new.into(),
            }],
            relevance: Relevance::Useful,
        });
        correct_pattern_fixes(&mut error);
        let fix = error.fixes().next()?;
        Some(format!("{}{}", &text[..start], fix.edits[0].new))
    }

    #[test]
    fn the_rest_of_a_tuple_pattern_is_no_fields_value() {
        for (old, new, expected) in [
            ("V(..)", "V { a: .., b }", Some("V { .. }")),
            (
                "E::V(X(1, ..) | Y, ..)",
                "E::V { a: X(1, ..) | Y, b: .., c }",
                Some("E::V { a: X(1, ..) | Y, .. }"),
            ),
            ("V(1.., b)", "V { a: 1.., b }", Some("V { a: 1.., b }")),
            ("V(a)", "V { a, id }", Some("V { a, .. }")),
            ("V(.., last)", "V { a: .., b: last, c }", None),
        ] {
            let fixed = corrected("E0532", "use struct pattern syntax instead", old, 0, new);
            assert_eq!(fixed.as_deref(), expected, "{old}");
        }
    }

    #[test]
    fn added_fields_follow_the_layout_of_the_pattern() {
        let text = "P {\n    a,\n}";
        let fixed = |new| corrected("E0027", "add", text, text.find(',').unwrap(), new).unwrap();
        assert_eq!(fixed(", b, c: _ }"), "P {\n    a,\n    b,\n    c: _,\n}");
        assert_eq!(fixed(", .. }"), "P {\n    a,\n    ..\n}");
    }
}
