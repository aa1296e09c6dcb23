//! Where statements, arms, fields and arguments start and end, from tokens alone. It works on text
//! that is being typed.

use std::collections::HashMap;
use std::ops::Range;

use super::items::{Item, ItemKind, attributes_len, may_start_item};
use super::tokens::{Token, TokenKind, Tokens, lex, lex_with_comments, match_brackets, tokenize};

/// How many tokens the statement, item, field or arm takes that the tokens start with, with its
/// attributes and its `;` or `,`. It is 0 only before a closing bracket.
pub fn statement_len(tokens: &[Token]) -> usize {
    if tokens.are_at(0, &["#", "!", "["]) {
        return tokens.after(2);
    }
    let attributes = attributes_len(tokens);
    let tokens = &tokens[attributes..];
    let mut lists = OpenLists {
        may_be_type: true,
        ..OpenLists::default()
    };
    // Where the body of an arm starts, or else the statement.
    let mut expression = 0;
    let mut end = 0;
    for index in tokens.level_from(0) {
        end = tokens.after(index);
        lists.advance(tokens, index);
        match tokens.text(index) {
            ";" => break,
            "," if lists.is_empty() && tokens.text(0) != "let" => break,
            "{" if ends_at_braces(tokens, expression, index) => break,
            "=>" => expression = end,
            // The previous statement lacks its semicolon.
            "let" if tokens.follows_operand(index) => return attributes + index,
            "#" => {}
            // In a macro's definition, an item may start with such a variable as `$vis`.
            _ if may_start_item(tokens, index) => {
                let item = Item::parse(&tokens[index..]);
                if let Some(item) = item.filter(|item| item.kind != ItemKind::MacroCall) {
                    return attributes + index + item.tokens.len();
                }
            }
            _ => {}
        }
    }
    attributes + end
}

/// Splits the tokens of a block or a macro call into their statements.
pub(super) fn split_statements<'t, 'a>(mut rest: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let mut statements = Vec::new();
    while !rest.is_empty() {
        let (statement, later) = rest.split_at(statement_len(rest).max(1));
        statements.push(statement);
        rest = later;
    }
    statements
}

/// Splits the tokens of a call's arguments, a tuple or an array.
pub fn expressions<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    ListKind::Expressions.split(tokens)
}

/// Whether the expression or pattern that starts at `start` ends with the braces at `braces`.
fn ends_at_braces(tokens: &[Token], start: usize, braces: usize) -> bool {
    let Some(next) = tokens.get(tokens.after(braces)) else {
        return true;
    };
    let is_block_statement = match tokens.text_before(braces, 1) {
        "unsafe" | "const" => braces == start + 1,
        "!" => true,
        _ => {
            tokens[start].kind == TokenKind::Lifetime
                || matches!(
                    tokens.text(start),
                    "{" | "if" | "match" | "for" | "while" | "loop"
                )
        }
    };
    match next.text {
        "else" | "as" | "in" | "." | "?" | "=" | "=>" | ";" | "," | "|" => false,
        "#" | "$" => true,
        // This is the guard of an arm.
        "if" => is_block_statement || start > 0,
        _ => is_block_statement || next.kind != TokenKind::Punctuation,
    }
}

/// Follows the lists in an expression that have commas but no real brackets: generic arguments and
/// the parameters of a closure.
#[derive(Default)]
struct OpenLists {
    angles: usize,
    is_in_closure: bool,
    /// Whether the tokens may be a type, as those of a field are, and not only an expression.
    may_be_type: bool,
}

impl OpenLists {
    fn advance(&mut self, tokens: &[Token], index: usize) {
        let previous = tokens.text_before(index, 1);
        // An operator such as `<<` or `||` is two tokens.
        let is_operator = || tokens.follows_operand(index) || previous == tokens.text(index);
        match tokens.text(index) {
            "<" if self.angles > 0 || !is_operator() => self.angles += 1,
            "<" if self.opens_generics(tokens, index) => self.angles += 1,
            ">" => self.angles = self.angles.saturating_sub(1),
            "|" => self.is_in_closure = !self.is_in_closure && !is_operator(),
            "=>" => {
                self.angles = 0;
                self.is_in_closure = false;
            }
            _ => {}
        }
    }

    /// Whether the `<` after an operand is a bracket. A comparison has a space before it, or in an
    /// expression, follows a variable.
    fn opens_generics(&self, tokens: &[Token], index: usize) -> bool {
        let follows_name = index > 0 && tokens.is_name(index - 1) && tokens[index].gap == 0;
        let follows_type = tokens.text_before(index, 1).starts_with(char::is_uppercase);
        let is_operator = matches!(tokens.text(index + 1), "<" | "=");
        follows_name && (self.may_be_type || (follows_type && !is_operator))
    }

    fn is_empty(&self) -> bool {
        self.angles == 0 && !self.is_in_closure
    }
}

/// What a list holds, which decides whether a `<` in it is a bracket.
#[derive(Clone, Copy)]
pub enum ListKind {
    /// Parameters or fields.
    Types,
    /// The arguments of a call, or variants with their discriminants.
    Expressions,
}

impl ListKind {
    /// The entries between the commas. None is empty.
    pub(super) fn split<'t, 'a>(self, tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
        if let ListKind::Types = self {
            return tokens.split_list(",");
        }
        let mut entries = Vec::new();
        let mut lists = OpenLists::default();
        let mut start = 0;
        for index in tokens.level_from(0) {
            lists.advance(tokens, index);
            if tokens.text(index) == "," && lists.is_empty() {
                entries.push(&tokens[start..index]);
                start = index + 1;
            }
        }
        entries.push(&tokens[start..]);
        entries.retain(|entry| !entry.is_empty());
        entries
    }
}

/// The bytes between the parentheses after a function's name, and those of each entry there.
pub struct ArgumentList {
    pub inside: Range<usize>,
    pub entries: Vec<Range<usize>>,
}

/// The first parentheses of `text`, if they are closed and only a path and generics come before.
pub fn argument_list(text: &str, kind: ListKind) -> Option<ArgumentList> {
    let tokens = tokenize_statement(text);
    let opener = find_parentheses(&tokens)?;
    let inside = tokens.inside(opener);
    let closer = tokens.get(opener + 1 + inside.len());
    Some(ArgumentList {
        inside: tokens[opener].end()..closer.filter(|it| it.text == ")")?.start,
        entries: kind.split(inside).into_iter().map(Tokens::bytes).collect(),
    })
}

/// How many entries [`argument_list`] has. The text may be cut off within the parentheses.
pub fn count_arguments(text: &str, kind: ListKind) -> Option<usize> {
    let tokens = tokenize_statement(text);
    Some(kind.split(tokens.inside(find_parentheses(&tokens)?)).len())
}

/// The tokens up to the end of the statement or block that `text` starts in. It may be all the rest
/// of a file.
fn tokenize_statement(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut depth = 0;
    for token in lex(text) {
        match token.text {
            ";" | ")" | "]" | "}" if depth == 0 => break,
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
        tokens.push(token);
    }
    match_brackets(tokens)
}

fn find_parentheses(tokens: &[Token]) -> Option<usize> {
    let is_path = |index: usize| tokens.is_name(index) || matches!(tokens.text(index), "::" | "<");
    let first = tokens.outside_angles().find(|index| !is_path(*index));
    first.filter(|index| tokens.text(*index) == "(")
}

/// Where the item at `byte` starts, with its attributes, its documentation and the comments right
/// above it.
pub fn start_with_preamble(text: &str, byte: usize) -> usize {
    let tokens = tokenize(&text[..byte]);
    let mut first = tokens.len();
    while let Some(attribute) = attribute_before(&tokens, first) {
        first = attribute;
    }
    let start = tokens.get(first).map_or(byte, |token| token.start);
    comments_start(text, tokens[..first].bytes().end..start)
}

/// Where the outer attribute starts that ends right before the token `index`.
pub fn attribute_before(tokens: &[Token], index: usize) -> Option<usize> {
    if tokens.text_before(index, 1) != "]" {
        return None;
    }
    let opener = (0..index - 1).rfind(|opener| tokens.after(*opener) == index)?;
    if tokens.text_before(opener, 1) == "#" {
        Some(opener - 1)
    } else {
        None
    }
}

/// Where the comments start that describe the item after `gap`. Those are its documentation, and
/// the comments above it that no blank line sets apart.
pub(super) fn comments_start(text: &str, gap: Range<usize>) -> usize {
    let before = &text[gap.clone()];
    let comments: Vec<Token> = lex_with_comments(before).collect();
    let is_inner = |it: &Token| it.text.starts_with("//!") || it.text.starts_with("/*!");
    let is_documentation = |it: &&Token| it.kind == TokenKind::DocComment && !is_inner(it);
    let documentation = comments.iter().find(is_documentation);
    let mut start = documentation.map_or(before.len(), |comment| comment.start);
    for comment in comments.iter().rev() {
        if comment.start >= start {
            continue;
        }
        let is_apart = before[comment.end()..start].matches('\n').count() > 1;
        let trails_code = gap.start > 0 && !before[..comment.start].contains('\n');
        if is_apart || trails_code || is_inner(comment) {
            break;
        }
        start = comment.start;
    }
    gap.start + start
}

/// How much of an item or a loop counts when two versions of it are compared.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    WithoutBody,
}

/// The statements of a text, at every depth. Items, fields and arms count as statements here.
pub struct Statements {
    text: String,
    /// The bytes of each token.
    tokens: Vec<Range<usize>>,
    /// For each token, the brace that opens the block around it.
    openers: Vec<Option<usize>>,
    /// By opening brace. The whole text has `None`.
    blocks: HashMap<Option<usize>, Block>,
}

struct Block {
    /// The tokens of each.
    statements: Vec<Range<usize>>,
    /// Whether it holds fields, variants, arms or imported names.
    is_list: bool,
}

impl Block {
    fn new(tokens: &[Token], inside: Range<usize>) -> Block {
        let mut statements = Vec::new();
        let mut start = inside.start;
        while start < inside.end {
            let end = start + statement_len(&tokens[start..inside.end]).max(1);
            statements.push(start..end);
            start = end;
        }
        let first = &tokens[statements.first().cloned().unwrap_or_default()];
        let is_list = (first.is_name(0) && first.text(1) == ":")
            || first.last().is_some_and(|last| last.text == ",")
            || first.level_from(0).any(|index| first.text(index) == "=>")
            || tokens.text_before(inside.start, 2) == "::";
        Block {
            statements,
            is_list,
        }
    }
}

impl Statements {
    pub fn new(text: &str) -> Statements {
        let tokens = tokenize(text);
        let mut blocks = HashMap::from([(None, Block::new(&tokens, 0..tokens.len()))]);
        let mut openers = Vec::new();
        let mut open: Vec<usize> = Vec::new();
        for index in 0..tokens.len() {
            open.pop_if(|opener| *opener + tokens.inside(*opener).len() < index);
            openers.push(open.last().copied());
            if tokens.text(index) == "{" {
                let inside = index + 1..index + 1 + tokens.inside(index).len();
                blocks.insert(Some(index), Block::new(&tokens, inside));
                open.push(index);
            }
        }
        Statements {
            text: text.to_owned(),
            tokens: tokens.iter().map(Token::bytes).collect(),
            openers,
            blocks,
        }
    }

    /// The bytes of the innermost statement or item that holds all of `bytes`. For an arm or a
    /// field, that is the statement around its braces. An empty range goes with the text before it.
    pub fn enclosing(&self, bytes: &Range<usize>) -> Option<Range<usize>> {
        let probe = bytes.start.min(bytes.end.saturating_sub(1));
        let mut token = self.tokens.partition_point(|token| token.end <= probe);
        loop {
            let statement = self.statement_at(token)?;
            let gap_start = self.tokens[..statement.start].last().map_or(0, |it| it.end);
            let start = comments_start(&self.text, gap_start..self.tokens[statement.start].start);
            let end = self.tokens[statement.end - 1].end;
            if start <= probe && bytes.end <= end && self.list_around(token).is_none() {
                return Some(start..end);
            }
            token = self.openers[token]?;
        }
    }

    /// From the first to the last token that `bytes` touch. `None` for a comment or white space.
    pub fn code_in(&self, bytes: &Range<usize>) -> Option<Range<usize>> {
        let touched = self.tokens.get(self.touched(bytes))?;
        let code = touched.first()?.start.max(bytes.start)..touched.last()?.end.min(bytes.end);
        if code.is_empty() { None } else { Some(code) }
    }

    /// Whether the statement at `bytes` has the code that the one at `earlier_bytes` had.
    pub fn is_unedited(
        &self,
        bytes: &Range<usize>,
        earlier: &Statements,
        earlier_bytes: &Range<usize>,
        extent: Extent,
    ) -> bool {
        let now = self.tokens_to_compare(bytes, extent);
        let then = earlier.tokens_to_compare(earlier_bytes, extent);
        let Some(extra) = now.len().checked_sub(then.len()) else {
            return false;
        };
        // A statement that is being typed above it has no end yet, and so runs into it.
        let starts_line = |first: &usize| {
            let gap = self.tokens[now[extra - 1]].end..self.tokens[*first].start;
            self.text[gap].contains('\n')
        };
        let is_same = |(own, other): (&usize, usize)| self.token(*own) == earlier.token(other);
        (extra == 0 || now.get(extra).is_some_and(starts_line))
            && now[extra..].iter().zip(then).all(is_same)
    }

    fn tokens_to_compare(&self, bytes: &Range<usize>, extent: Extent) -> Vec<usize> {
        let touched = self.touched(bytes);
        let end = touched.end.max(touched.start + 1);
        let Some(statement) = self.statement_at(touched.start) else {
            return Vec::new();
        };
        let mut tokens = Vec::new();
        // A field or an arm means nothing without the type or the `match` before its braces.
        if let Some(opener) = self.list_around(touched.start) {
            tokens.extend(self.statement_at(opener).map_or(opener, |it| it.start)..opener);
        }
        // The fields of a type are part of what it declares.
        let is_type = (statement.start..touched.start)
            .any(|index| matches!(self.token(index), "struct" | "enum" | "union"));
        let mut last = statement.end;
        if extent == Extent::WithoutBody && !is_type {
            last = (end..last)
                .find(|it| self.token(*it) == "{")
                .unwrap_or(last);
        }
        tokens.extend(statement.start..last.max(end).min(self.tokens.len()));
        tokens
    }

    fn token(&self, index: usize) -> &str {
        &self.text[self.tokens[index].clone()]
    }

    fn touched(&self, bytes: &Range<usize>) -> Range<usize> {
        self.tokens
            .partition_point(|token| token.end <= bytes.start)
            ..self.tokens.partition_point(|token| token.start < bytes.end)
    }

    fn statement_at(&self, token: usize) -> Option<Range<usize>> {
        let statements = &self.blocks[self.openers.get(token)?].statements;
        statements
            .get(statements.partition_point(|it| it.end <= token))
            .cloned()
    }

    /// The brace of the list that a token is directly in.
    fn list_around(&self, token: usize) -> Option<usize> {
        self.openers[token].filter(|opener| self.blocks[&Some(*opener)].is_list)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_ends_where_the_compiler_ends_it() {
        for (first, rest) in [
            ("for a in b { c }", "if d { e }"),
            ("if let S { a } = b { c } else { d }", "*e = 1;"),
            ("match unsafe { a } { _ => {} }", "(b, c)"),
            ("let a = S { b } + |c, d| e;", "f"),
            ("let a = 1", "let b = 2;"),
            ("S { a } if a < b => c | d,", "_ => e"),
            ("A => { b }", "(c, d) => e"),
            ("#[a] pub b: Map<u8, u8>,", "c: u8"),
            ("$vis fn a<B, C>() where B: D, {}", "$e"),
            ("a! { b }", "[c].d()"),
        ] {
            let text = format!("{first} {rest}");
            let tokens = tokenize(&text);
            assert_eq!(&text[tokens[..statement_len(&tokens)].bytes()], first);
        }
    }

    #[test]
    fn an_arm_or_a_field_is_enclosed_by_the_statement_around_its_braces() {
        let function = "fn f(x: P) { let s = S { a: A }; match x { B => { g(C); D } _ => E } }";
        let statements = Statements::new(function);
        for (marked, expected) in [
            ("P", function),
            ("A", "let s = S { a: A };"),
            ("C", "g(C);"),
            ("D", "D"),
            ("E", "match x { B => { g(C); D } _ => E }"),
            ("}; match", function),
        ] {
            let start = function.find(marked).unwrap();
            let found = statements.enclosing(&(start..start + marked.len()));
            assert_eq!(&function[found.unwrap()], expected, "{marked}");
        }
    }

    #[test]
    fn only_the_commas_between_arguments_part_them() {
        let text = "::<A, B>(|a, b| a | b, f::<C, D>(1, 2), x < y, 1 << 2, \",\",).rest(1)";
        let list = argument_list(text, ListKind::Expressions).unwrap();
        let entries: Vec<&str> = list.entries.into_iter().map(|it| &text[it]).collect();
        let expected = [
            "|a, b| a | b",
            "f::<C, D>(1, 2)",
            "x < y",
            "1 << 2",
            "\",\"",
        ];
        assert_eq!(entries, expected);
        let signature = "get<K: Fn(u8)>(&self, key: map<K, u8>, cut";
        assert_eq!(count_arguments(signature, ListKind::Types), Some(3));
    }

    #[test]
    fn a_statement_is_edited_by_code_and_not_by_comments_spacing_or_its_neighbours() {
        let old = "fn f() -> u8 {\n    let a: M<u8, u8> = X;\n    S { b: Y, c: 1 };\n    Z\n}";
        for (marked, extent, from, to, is_unedited) in [
            ("X", Extent::Whole, "u8, u8", "i8, u8", false),
            ("X", Extent::Whole, " = X;", "=/* no */\n X ; // no", true),
            (
                "X",
                Extent::Whole,
                "    let a",
                "    let typing = \n    let a",
                true,
            ),
            ("Y", Extent::Whole, "c: 1", "c: 2", true),
            ("Y", Extent::Whole, "S {", "T {", false),
            ("Z", Extent::Whole, "Z", "Z.len()", false),
            ("Z", Extent::Whole, "Z", "return Z", false),
            ("f(", Extent::Whole, "Z", "W", false),
            ("f(", Extent::WithoutBody, "Z", "W", true),
            ("f(", Extent::WithoutBody, "-> u8", "-> i8", false),
        ] {
            let new = old.replace(from, to);
            let at = |text: &str| text.find(marked).map(|start| start..start + 1).unwrap();
            assert_eq!(
                Statements::new(&new).is_unedited(
                    &at(&new),
                    &Statements::new(old),
                    &at(old),
                    extent
                ),
                is_unedited,
                "{to}"
            );
        }
    }

    #[test]
    fn an_item_starts_with_what_describes_it_and_not_with_what_describes_others() {
        for text in [
            "mod a; // of a\n«// why\n/// Docs.\n\n#[cfg(x)] // note\n#[doc = \"]\"]\nuse b;",
            "//! Of the file.\n«/* why\n   so */\nuse b;",
            "/*! Of\nthe file. */\n«use b;",
            "// Licence.\n\n«use b;",
            "#![allow(x)]\n«/** Docs. */ use b;",
        ] {
            let start = text.find('«').unwrap();
            let text = text.replace('«', "");
            assert_eq!(
                start_with_preamble(&text, text.find("use b").unwrap()),
                start,
                "{text}"
            );
        }
    }

    #[test]
    fn a_shift_or_a_comparison_without_spaces_is_no_bracket() {
        for (list, count) in [
            ("BASE<<1, B, C", 3),
            ("MAX<=n, x", 2),
            ("a<b, c", 2),
            ("x as Map<K, V>, y", 2),
        ] {
            assert_eq!(
                ListKind::Expressions.split(&tokenize(list)).len(),
                count,
                "{list}"
            );
        }
    }
}
