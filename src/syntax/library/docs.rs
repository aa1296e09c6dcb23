//! Puts together the whole documentation in an item's attributes, as rustdoc would with all
//! features on.

use std::collections::BTreeSet;

use crate::syntax::cfg::Predicate;
use crate::syntax::items::each_attribute;
use crate::syntax::tokens::{Token, TokenKind, Tokens, lex_with_comments, one_line, unquote};

/// Of `cfg_attr`s or of `concat!`s within each other.
const MAX_DEPTH: usize = 32;

/// Reads a file by its path from the file of a token.
type ReadBeside<'r> = &'r dyn Fn(Token, &str) -> Option<String>;

/// Lists the lines of Markdown in a run of attributes.
pub fn doc_lines(attributes: &[Token], cfg: &BTreeSet<String>, read: ReadBeside) -> Vec<String> {
    let mut lines = Vec::new();
    let mut pending: Vec<_> = each_attribute(attributes).map(|it| (it, 0)).collect();
    pending.reverse();
    while let Some((attribute, depth)) = pending.pop() {
        if attribute.text(0) == "cfg_attr" && depth < MAX_DEPTH {
            let (condition, rest) = attribute.inside(1).split_before(&[","]);
            let is_set = |atom: &Predicate| match atom {
                Predicate::Name(name) => matches!(&**name, "doc" | "docsrs") || cfg.contains(name),
                _ => true,
            };
            if Predicate::parse(condition).is_some_and(|it| it.holds(&is_set)) {
                let inner = rest.split_list(",").into_iter().rev();
                pending.extend(inner.map(|it| (it, depth + 1)));
            }
        } else if attribute.are_at(0, &["doc", "="]) {
            match &attribute[2..] {
                [run] if run.kind == TokenKind::DocComment => lines.extend(comment_lines(run.text)),
                value => {
                    let text = evaluate(value, read, 0);
                    lines.extend(text.split('\n').map(|line| line.trim_end().to_owned()));
                }
            }
        }
    }
    lines
}

/// Lists the lines of a run of comments that are documentation, without their markers.
fn comment_lines(run: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for comment in lex_with_comments(run).filter(|it| it.kind == TokenKind::DocComment) {
        let text = comment.text.get("///".len()..).unwrap_or_default();
        if comment.text.starts_with("//") {
            lines.push(text.strip_prefix(' ').unwrap_or(text).trim_end().to_owned());
            continue;
        }
        let text = text.strip_suffix("*/").unwrap_or(text).trim();
        let mut later = text.lines().skip(1);
        let has_stars = later.all(|line| line.trim_start().starts_with('*'));
        for mut line in text.lines() {
            if has_stars && let Some(rest) = line.trim_start().strip_prefix('*') {
                line = rest.strip_prefix(' ').unwrap_or(rest);
            }
            lines.push(line.trim_end().to_owned());
        }
    }
    lines
}

/// Returns the text of a literal, `concat!`, `stringify!` or `include_str!`. Any other expression
/// stays as it is written, in braces.
fn evaluate(value: &[Token], read: ReadBeside, depth: usize) -> String {
    let (name, call) = value.split_before(&["!"]);
    let input = if call.len() > 1 { call.inside(1) } else { &[] };
    match (name.last().map_or("", |it| it.text), value) {
        (_, [literal]) => return literal_text(literal.text),
        (_, [sign, number]) if sign.text == "-" => return format!("-{}", number.text),
        ("stringify", _) => return one_line(input),
        ("concat", _) if depth < MAX_DEPTH => {
            let parts = input.split_list(",").into_iter();
            return parts.map(|it| evaluate(it, read, depth + 1)).collect();
        }
        ("include_str", _) => {
            if let Some(text) = unquote(input.text(0)).and_then(|path| read(input[0], path)) {
                return text;
            }
        }
        _ => {}
    }
    format!("{{{}}}", one_line(value))
}

/// Decodes a string literal. The escapes that give a character by its number stay as they are.
fn literal_text(literal: &str) -> String {
    let Some(mut rest) = unquote(literal) else {
        return literal.to_owned();
    };
    if literal.starts_with('r') {
        return rest.to_owned();
    }
    let mut text = String::new();
    while let Some((plain, escaped)) = rest.split_once('\\') {
        text += plain;
        let mut chars = escaped.chars();
        let first = chars.next();
        rest = chars.as_str();
        match first {
            Some('n') => text.push('\n'),
            Some('t') => text.push('\t'),
            Some('\r' | '\n') => rest = rest.trim_start(),
            Some(quoted @ ('\\' | '"' | '\'')) => text.push(quoted),
            other => text.extend(['\\'].into_iter().chain(other)),
        }
    }
    text + rest
}

#[cfg(test)]
mod tests {
    use super::super::attributes::tokenize_with_docs;
    use super::*;

    #[test]
    fn comments_attributes_and_built_in_macros_make_one_text() {
        let source = r##"
            /// Adds.
            // No documentation.
            ///
            #[inline]
            #[cfg_attr(feature = "std", doc = "```")]
            #[cfg_attr(not(feature = "std"), doc = "```ignore")]
            #[doc = concat!("assert!(", stringify!(u8::MAX), " > ", 1, ", \"a\
                b\");")]
            ///     indented
            #[doc = r#"``` \n"#]
            /** First.
             * Second. */
            #[doc = include_str!("more.md")]
            #[doc = unknown!(1)]
        "##;
        let read = |_: Token, name: &str| Some(format!("In {name}."));
        let lines = doc_lines(&tokenize_with_docs(source, 0), &BTreeSet::new(), &read);
        insta::assert_snapshot!(lines.join("\n"), @r#"
        Adds.

        ```
        assert!(u8::MAX > 1, "ab");
            indented
        ``` \n
        First.
        Second.
        In more.md.
        {unknown!(1)}
        "#);
    }
}
