//! Finds the code around an error that a reader needs in order to edit it: its statement, the arms
//! of its `match`, or a closure that it names.

use std::collections::BTreeSet;
use std::ops::Range;

use super::items::attributes_len;
use super::statements::{split_statements, statement_len};
use super::tokens::{Token, Tokens, tokenize, tokens_in};
use crate::diagnostic::SourceFile;

/// A statement of up to this many lines is shown whole.
const SHORT_LINES: u32 = 7;
/// The braces after one of these hold a body, which is no part of what goes before them.
const BODY_KEYWORDS: &[&str] = &[
    "if", "while", "for", "match", "fn", "impl", "trait", "mod", "struct", "enum", "union",
];

/// A file's tokens, for finding lines in it.
pub struct Surroundings<'a> {
    source: &'a SourceFile,
    tokens: Vec<Token<'a>>,
}

impl<'a> Surroundings<'a> {
    pub fn new(source: &'a SourceFile) -> Self {
        let tokens = tokenize(&source.text);
        Surroundings { source, tokens }
    }

    /// Returns the lines of the statement, arm or field around these bytes. Of a long one, they are
    /// those of the widest argument that is short, and the line that starts its call or its chain.
    pub fn statement_lines(&self, bytes: &Range<usize>) -> BTreeSet<u32> {
        let marked = self.tokens_in(bytes);
        let mut lines = BTreeSet::new();
        let mut cut_start = None;
        for part in self.parts_around(&marked) {
            let tokens = &self.tokens[self.without_body(part, &marked)];
            let Range { start, end } = tokens.bytes();
            if self.source.line_at(end) - self.source.line_at(start) < SHORT_LINES {
                lines = self.lines_of(tokens);
                break;
            }
            cut_start = Some(self.source.line_at(start));
        }
        lines.extend(cut_start);
        // The receiver of a method ends on the line before it.
        let line = self.source.line_at(bytes.start);
        let text = self.source.line(line).unwrap_or_default();
        if text.trim_start().starts_with('.') && !lines.contains(&(line - 1)) {
            let earlier = self.tokens[..marked.start].iter().rev();
            let mut numbers = earlier.map(|token| self.source.line_at(token.start));
            lines.extend(numbers.find(|number| *number < line));
        }
        lines
    }

    /// Whether these bytes are an argument of a call that starts and ends on their own lines.
    pub fn is_in_whole_call(&self, bytes: &Range<usize>) -> bool {
        let marked = self.tokens_in(bytes);
        let line_at = |offset| self.source.line_at(offset);
        let is_on_line = |index: &usize| line_at(self.tokens[*index].start) == line_at(bytes.start);
        let mut earlier = (0..marked.start).rev().take_while(is_on_line);
        earlier.any(|index| {
            let end = self.tokens.tree(index).bytes().end;
            self.tokens.text(index) == "(" && bytes.end < end && line_at(end) == line_at(bytes.end)
        })
    }

    /// Returns the lines of the `match` on the value at these bytes, and those of its patterns.
    /// Returns `None` if no arms follow the value.
    pub fn match_lines(&self, bytes: &Range<usize>) -> Option<BTreeSet<u32>> {
        let value = self.tokens_in(bytes);
        if self.tokens.text_before(value.start, 1) != "match" || self.tokens.text(value.end) != "{"
        {
            return None;
        }
        let mut lines = self.lines_of(&self.tokens[value.start - 1..=value.end]);
        for arm in split_statements(self.tokens.inside(value.end)) {
            let arrow = arm.level_from(0).find(|index| arm.text(*index) == "=>");
            lines.extend(self.lines_of(&arm[..arrow.map_or(0, |index| index + 1)]));
        }
        Some(lines)
    }

    /// Finds the closures that the variables at these bytes were bound to by `let`. `function` is
    /// where the function around them starts.
    pub fn named_closures(&self, bytes: &Range<usize>, function: usize) -> Vec<Range<usize>> {
        let tokens = &self.tokens[..];
        let marked = self.tokens_in(bytes);
        let is_variable = |index: &usize| !matches!(tokens.text_before(*index, 1), "." | "::");
        let variables = marked.clone().filter(is_variable);
        let mut names: BTreeSet<&str> = variables.map(|index| tokens.text(index)).collect();
        let mut closures = Vec::new();
        // How many blocks that have ended are around the token.
        let mut depth = 0_usize;
        for index in (self.tokens_in(&(function..function)).start..marked.start).rev() {
            match tokens.text(index) {
                "}" => depth += 1,
                "{" => depth = depth.saturating_sub(1),
                "let" if depth == 0 => {
                    let statement = &tokens[index..index + statement_len(&tokens[index..])];
                    let name = statement.text(1 + usize::from(statement.text(1) == "mut"));
                    if index + statement.len() > marked.start || !names.remove(name) {
                        continue;
                    }
                    let value = statement.split_before(&["="]).1;
                    let mut texts = value.iter().skip(1).map(|token| token.text);
                    if texts.find(|text| !matches!(*text, "move" | "async")) == Some("|") {
                        closures.push(value[1..].bytes());
                    }
                }
                _ => {}
            }
        }
        closures
    }

    fn tokens_in(&self, bytes: &Range<usize>) -> Range<usize> {
        tokens_in(&self.tokens, bytes)
    }

    fn lines_of(&self, tokens: &[Token]) -> BTreeSet<u32> {
        let line_at = |offset| self.source.line_at(offset);
        let lines = |token: &Token| line_at(token.start)..=line_at(token.end());
        tokens.iter().flat_map(lines).collect()
    }

    /// Lists the innermost statement that holds the `marked` tokens, and then each argument or
    /// element within it that does.
    fn parts_around(&self, marked: &Range<usize>) -> Vec<Range<usize>> {
        let tokens = &self.tokens[..];
        let mut parts = Vec::new();
        let mut rest = 0..tokens.len();
        while !rest.is_empty() && !marked.is_empty() {
            let part = rest.start..rest.start + statement_len(&tokens[rest.clone()]).max(1);
            if part.end <= marked.start {
                rest.start = part.end;
                continue;
            }
            if part.end < marked.end {
                break;
            }
            parts.push(part.clone());
            let trees = tokens.level_from(part.start);
            let Some(opener) = trees.take_while(|index| *index < marked.start).last() else {
                break;
            };
            rest = opener + 1..opener + 1 + tokens.inside(opener).len();
            if rest.end < marked.end {
                break;
            }
            if tokens.text(opener) == "{" {
                parts.clear();
            }
        }
        parts
    }

    /// Drops the attributes before the `marked` tokens, and the body of an item or of a branch
    /// after them.
    fn without_body(&self, part: Range<usize>, marked: &Range<usize>) -> Range<usize> {
        let tokens = &self.tokens[..part.end];
        let start = part.start + attributes_len(&tokens[part.start..]);
        let start = start.min(marked.start);
        let mut has_body = false;
        for index in tokens.level_from(part.start) {
            let text = tokens.text(index);
            has_body |= text == "=>" || BODY_KEYWORDS.contains(&text);
            if has_body && text == "{" && index >= marked.end {
                return start..index + 1;
            }
        }
        start..part.end
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Returns a file without its `«»`, and the bytes between them.
    fn marked(text: &str) -> (SourceFile, Range<usize>) {
        let bytes = text.find('«').unwrap()..text.find('»').unwrap() - '«'.len_utf8();
        (SourceFile::new("a.rs", text.replace(['«', '»'], "")), bytes)
    }

    /// Lists the lines that end in `//+`.
    fn flagged(source: &SourceFile) -> BTreeSet<u32> {
        let flags = source.text.match_indices("//+");
        flags.map(|(offset, _)| source.line_at(offset)).collect()
    }

    #[test]
    fn a_short_statement_is_whole_and_a_long_one_gives_its_start() {
        for text in [
            "fn f() {
                first();
                let total = items //+
                    // Why.
                    .iter() //+
                    .«path»() //+
                    .count(); //+
            }",
            "fn f() {
                for item in «items» { //+
                    work(item);
                }
            }",
            "fn f() -> Item {
                «Item» { //+
                    id: 1, //+
                } //+
            }",
            "fn f() {
                builder //+
                    .a()
                    .b()
                    .c()
                    .d() //+
                    .«e»()
                    .f()
                    .g();
            }",
            "fn f() {
                call( //+
                    1,
                    2,
                    3,
                    inner( //+
                        «4», //+
                    ), //+
                );
            }",
            "struct S {
                #[serde(default)]
                a: «Missing», //+
                b: u8,
            }",
        ] {
            let (source, bytes) = marked(text);
            let lines = Surroundings::new(&source).statement_lines(&bytes);
            assert_eq!(lines, flagged(&source), "{text}");
        }
    }

    #[test]
    fn a_call_is_whole_if_both_its_brackets_are_on_the_marked_lines() {
        for (text, expected) in [
            ("router\n.route(get(«list»))", true),
            ("items\n.get(0).«path»()", false),
            ("call(«a»,\nb)", false),
            ("call(\n«a»)", false),
        ] {
            let (source, bytes) = marked(text);
            let is_whole = Surroundings::new(&source).is_in_whole_call(&bytes);
            assert_eq!(is_whole, expected, "{text}");
        }
    }

    #[test]
    fn a_match_gives_its_patterns_without_their_bodies() {
        let (source, bytes) = marked(
            "let n = match «shape» { //+
                Shape::Dot => 0, //+
                Shape::Line(n) //+
                | Shape::Arc(n) => { //+
                    match n { _ => 1 }
                }
                Shape::Box { side } if side < 2 => 2, //+
            };",
        );
        let lines = Surroundings::new(&source).match_lines(&bytes);
        assert_eq!(lines, Some(flagged(&source)));
    }

    #[test]
    fn a_variable_names_the_closure_of_its_last_binding_in_scope() {
        let (source, bytes) = marked(
            "fn f() {
                let mut count = move |word| 1;
                let shadowed = || 2;
                let shadowed = 3;
                let method = || 4;
                { let count = || 5; }
                let count = «each(count, shadowed.method())»;
            }",
        );
        let closures = Surroundings::new(&source).named_closures(&bytes, 0);
        let texts: Vec<&str> = closures.into_iter().map(|it| &source.text[it]).collect();
        assert_eq!(texts, ["move |word| 1;"]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_text_gives_lines_that_it_has(
            text in "(match |let |fn |a|=>|[\\n.,;=|#(){}\\[\\]]){0,40}",
            start in 0..60_usize,
            length in 0..9_usize,
        ) {
            let bytes = start.min(text.len())..(start + length).min(text.len());
            let source = SourceFile::new("a.rs", text);
            let surroundings = Surroundings::new(&source);
            let mut lines = surroundings.statement_lines(&bytes);
            lines.extend(surroundings.match_lines(&bytes).unwrap_or_default());
            prop_assert!(lines.iter().all(|line| source.line(*line).is_some()));
            for closure in surroundings.named_closures(&bytes, 0) {
                prop_assert!(closure.end <= bytes.start);
            }
        }
    }
}
