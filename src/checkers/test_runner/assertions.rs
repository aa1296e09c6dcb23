//! Holds the message of a failed assertion against its code: whether that code can have given it,
//! and how to make it expect the new value.

use std::ops::Range;

use crate::syntax::{Call, Constant, Literal, Token, Tokens, expressions};

const FAILED: &str = "assertion failed: ";
const PRETTY_DIFF: &str = "\nDiff < left / right > :\n";
/// A shorter string is in many messages by chance, unless it has its quotes there.
const MIN_UNQUOTED_CHARS: usize = 3;

/// The message of a panic.
pub struct PanicMessage<'a> {
    text: &'a str,
    /// The two values of a comparison.
    values: Option<[String; 2]>,
    /// Whether those are from the diff of `pretty_assertions`, which has strings without quotes.
    is_diff: bool,
}

impl<'a> PanicMessage<'a> {
    pub fn new(text: &'a str) -> Self {
        let diff = text.split_once(PRETTY_DIFF).map(|(_, diff)| diff);
        PanicMessage {
            text,
            values: diff.map_or_else(|| compared_values(text), sides_of_diff),
            is_diff: diff.is_some(),
        }
    }

    /// Whether the macro or method `name` can panic with this message.
    pub fn may_come_from(&self, name: &str, arguments: &[&[Token]]) -> bool {
        let first_line = self.text.lines().next().unwrap_or_default();
        let comparison = [
            ("assert_eq", "left == right"),
            ("assert_ne", "left != right"),
        ]
        .into_iter()
        .find(|(_, words)| first_line.starts_with("assertion") && first_line.contains(words));
        let starts_with_format = |text: &str, format: &[Token]| match Literal::parse(format) {
            Some(Literal::Text(format)) => {
                text.starts_with(format.split(['{', '}']).next().unwrap_or_default().trim())
            }
            _ => true,
        };
        match (name.trim_start_matches("debug_"), arguments) {
            (name @ ("assert_eq" | "assert_ne"), [left, right, rest @ ..]) => {
                let has_message = match (first_line.split_once("` failed"), rest.first()) {
                    (Some((_, own)), None) => own.is_empty(),
                    (Some((_, own)), Some(format)) => own
                        .strip_prefix(": ")
                        .is_some_and(|own| starts_with_format(own, format) || own != own.trim()),
                    (None, _) => true,
                };
                comparison.is_some_and(|(printer, _)| printer == name)
                    && has_message
                    && self.may_compare([left, right])
            }
            ("assert", [condition]) => self.text.strip_prefix(FAILED).is_some_and(|printed| {
                let written: String = condition.iter().map(|token| token.text).collect();
                let is_kept = |c: &char| c.is_alphanumeric();
                let printed: String = printed.chars().filter(is_kept).collect();
                printed.starts_with(&written.chars().filter(is_kept).collect::<String>())
            }),
            ("assert", [_, format, ..]) | ("panic" | "expect" | "expect_err", [format, ..]) => {
                comparison.is_none() && starts_with_format(self.text.trim_start(), format)
            }
            ("unwrap" | "unwrap_err", []) => self.text.starts_with("called `"),
            _ => comparison.is_none() || name.contains("assert"),
        }
    }

    fn may_compare(&self, arguments: [&[Token]; 2]) -> bool {
        if self.is_diff {
            return true;
        }
        let Some(values) = &self.values else {
            return true;
        };
        let differs = |(argument, value): (&[Token], &String)| {
            Constant::parse(argument).is_some_and(|constant| constant.differs_from(value))
        };
        !arguments.into_iter().zip(values).any(differs)
    }

    /// Counts the constants in some code that are a compared value, or a string of the message.
    pub fn count_values(&self, code: &[Token]) -> usize {
        let is_value = |text: &String| self.values.iter().flatten().any(|value| value == text);
        let mut count = 0;
        for (index, token) in code.iter().enumerate() {
            let own = &code[index..=index];
            count += usize::from(match Literal::parse(own) {
                Some(Literal::Text(text)) => {
                    self.text.contains(&format!("{text:?}"))
                        || self.text.contains(&format!("\\\"{text}\\\""))
                        || (text.len() >= MIN_UNQUOTED_CHARS && self.text.contains(&text))
                }
                Some(literal) => is_value(&literal.debug_text()),
                None => false,
            });
            if matches!(token.text, "(" | "[" | "{") {
                let elements = expressions(code.inside(index)).into_iter();
                let compound = elements.filter(|element| element.len() > 1);
                let constants = compound.filter_map(Constant::parse);
                count += constants.filter(|it| is_value(&it.debug_text)).count();
            }
        }
        count
    }

    /// If `call` is an `assert_eq!` that has one literal on one side and none on the other, returns
    /// its bytes in `code`, and the literal that would pass. A doctest needs that on one line.
    pub fn new_literal(
        &self,
        call: &Call,
        code: &str,
        is_single_line: bool,
    ) -> Option<(Range<usize>, String)> {
        let ([left, right, ..], Some([left_value, right_value])) =
            (&call.arguments[..], &self.values)
        else {
            return None;
        };
        let (constant, expected, got) = match (Constant::parse(left), Constant::parse(right)) {
            _ if call.name.trim_start_matches("debug_") != "assert_eq" => return None,
            (Some(constant), None) => (constant, left_value, right_value),
            (None, Some(constant)) => (constant, right_value, left_value),
            _ => return None,
        };
        let [old] = &constant.literals[..] else {
            return None;
        };
        let before = &constant.debug_text[..old.in_debug_text.start];
        let after = &constant.debug_text[old.in_debug_text.end..];
        let new = match &old.value {
            // The diff's last line is lost if it is empty and the same on both sides.
            Literal::Text(text) if self.is_diff && before.is_empty() => {
                let end = text.strip_prefix(expected.as_str())?;
                if !matches!(end, "" | "\n") {
                    return None;
                }
                Literal::Text(format!("{got}{end}"))
            }
            value => {
                let read =
                    |it: &str| Literal::from_text(it.strip_prefix(before)?.strip_suffix(after)?);
                read(expected).filter(|printed| value.prints_as(printed))?;
                read(got)?
            }
        };
        if new == old.value || std::mem::discriminant(&new) != std::mem::discriminant(&old.value) {
            return None;
        }
        let spelled = new.spelled_like(&code[old.in_source.clone()], is_single_line);
        Some((old.in_source.clone(), spelled))
    }
}

/// Reads the values that std prints, if each is on one line. Before Rust 1.73 they are quoted.
fn compared_values(message: &str) -> Option<[String; 2]> {
    let (before, right) = message.rsplit_once("\n right: ")?;
    let (_, left) = before.rsplit_once("\n  left: ")?;
    let right = right.lines().next()?;
    if message.starts_with(FAILED) {
        let left = left.strip_prefix('`')?.strip_suffix("`,")?;
        return Some([left, right.strip_prefix('`')?.strip_suffix('`')?].map(str::to_owned));
    }
    Some([left, right].map(str::to_owned))
}

fn sides_of_diff(diff: &str) -> Option<[String; 2]> {
    let mut sides = [Vec::new(), Vec::new()];
    for line in diff.split('\n') {
        match line.split_at_checked(1)? {
            ("<", text) => sides[0].push(text),
            (">", text) => sides[1].push(text),
            (" ", text) => sides.iter_mut().for_each(|side| side.push(text)),
            _ => return None,
        }
    }
    Some(sides.map(|lines| lines.join("\n")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::TestBodies;

    fn compared(left: &str, right: &str) -> String {
        format!("assertion `left == right` failed\n  left: {left}\n right: {right}")
    }

    fn updated(code: &str, message: &str) -> Option<String> {
        let bodies = TestBodies::new(code);
        let call = bodies.macro_call_at(0).unwrap();
        let (bytes, new) = PanicMessage::new(message).new_literal(&call, code, false)?;
        Some([&code[..bytes.start], &new, &code[bytes.end..]].concat())
    }

    #[test]
    fn the_literal_on_either_side_gets_the_new_value() {
        let old_form = "assertion failed: `(left == right)`\n  left: `2`,\n right: `1`";
        let pretty = format!("{FAILED}`(left == right)`\n{PRETTY_DIFF} a\n<c\n>b");
        for (arguments, message, new) in [
            ("f(), 1", compared("-2", "1"), "f(), -2"),
            (
                "'a', f(), \"why\"",
                compared("'a'", "'b'"),
                "'b', f(), \"why\"",
            ),
            (
                "f::<A, B>(), true",
                compared("false", "true"),
                "f::<A, B>(), false",
            ),
            (
                "f(), Some(\"a\")",
                compared("Some(\"b\")", "Some(\"a\")"),
                "f(), Some(\"b\")",
            ),
            ("f(), 0.100000001", compared("0.2", "0.1"), "f(), 0.2"),
            ("f(), 1", old_form.to_owned(), "f(), 2"),
            ("f(), \"a\\nb\\n\"", pretty, "f(), \"a\\nc\\n\""),
        ] {
            let call = |arguments| format!("assert_eq!({arguments})");
            assert_eq!(updated(&call(arguments), &message), Some(call(new)));
        }
    }

    #[test]
    fn there_is_no_new_literal_unless_the_message_is_about_this_one() {
        for (code, left, right) in [
            ("assert_eq!(1, 2)", "1", "2"),
            ("assert_eq!(f(), 1)", "3", "2"),
            ("assert_eq!(f(), x)", "3", "2"),
            ("assert_eq!(f(), 1)", "Id(2)", "1"),
            ("assert_eq!(f(), 1.0)", "NaN", "1.0"),
            ("assert_eq!(f(), \"1\")", "2", "\"1\""),
            ("assert_eq!(f(), Some(1))", "None", "Some(1)"),
            ("own_check!(f(), 1)", "2", "1"),
        ] {
            assert_eq!(updated(code, &compared(left, right)), None, "{code}");
        }
    }

    #[test]
    fn a_message_rules_out_the_assertions_that_cannot_give_it() {
        for (code, message, is_possible) in [
            ("assert_eq!(f(), [1, 2])", compared("[1]", "[1, 2]"), true),
            ("assert_eq!(f(), [1, 3])", compared("[1]", "[1, 2]"), false),
            ("assert_eq!(f(), x)", compared("1", "2"), true),
            ("assert_eq!(f(), x, \"why\")", compared("1", "2"), false),
            ("assert_ne!(f(), x)", compared("1", "2"), false),
            ("assert!(a.b(1))", "assertion failed: a.b(1)".into(), true),
            ("assert!(a.b(2))", "assertion failed: a.b(1)".into(), false),
            ("assert!(a, \"no {x}\")", "no 3".into(), true),
            ("assert!(a, \"bad {x}\")", "no 3".into(), false),
        ] {
            let bodies = TestBodies::new(code);
            let call = bodies.macro_call_at(0).unwrap();
            let message = PanicMessage::new(&message);
            let got = message.may_come_from(call.name, &call.arguments);
            assert_eq!(got, is_possible, "{code}");
        }
    }
}
