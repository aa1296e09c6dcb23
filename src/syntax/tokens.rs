//! Splits Rust text into tokens with the compiler's own lexer, and matches their brackets.
//!
//! Tokens lie in one flat list, and each opening bracket knows how many follow inside it. So any
//! slice of the list can be walked as trees with the methods of [`Tokens`], without recursion.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use ra_ap_rustc_lexer::{Cursor, FrontmatterAllowed, TokenKind as Raw};

use crate::text::is_word_char;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// An identifier or a keyword.
    Name,
    Lifetime,
    Literal,
    /// `::`, `->`, `=>`, or any other single character. So `>>` closes two lists of generics.
    Punctuation,
    /// Only [`lex_with_comments`] gives this and the next.
    Comment,
    DocComment,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
    pub kind: TokenKind,
    /// How many bytes of white space and comments lie between the previous token and this one.
    pub gap: u32,
    /// For an opening bracket, how many tokens it holds and whether a closing one follows them.
    inner_len: u32,
    is_closed: bool,
}

impl<'a> Token<'a> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn bytes(&self) -> Range<usize> {
        self.start..self.end()
    }

    /// The white space and comments before it.
    pub fn gap_bytes(&self) -> Range<usize> {
        self.start - self.gap as usize..self.start
    }

    pub fn is_name(&self) -> bool {
        self.kind == TokenKind::Name
    }

    /// The text without the `r#` of a raw identifier.
    pub fn name(&self) -> &'a str {
        self.text.strip_prefix("r#").unwrap_or(self.text)
    }

    /// Punctuation that was never written, in this token's location.
    pub(super) fn with_punctuation(self, text: &'a str) -> Token<'a> {
        Token {
            text,
            kind: TokenKind::Punctuation,
            ..self
        }
    }
}

/// The tokens of a text, with their brackets matched.
pub fn tokenize(text: &str) -> Vec<Token<'_>> {
    match_brackets(lex(text).collect())
}

/// The tokens of a text one by one, for callers that do not look at brackets.
pub fn lex(text: &str) -> impl Iterator<Item = Token<'_>> {
    let mut end = 0;
    std::iter::from_fn(move || next_token(text, &mut end, false))
}

/// Like [`lex`], with a token for each comment too.
pub(super) fn lex_with_comments(text: &str) -> impl Iterator<Item = Token<'_>> {
    let mut end = 0;
    std::iter::from_fn(move || next_token(text, &mut end, true))
}

/// The first token from `end` on, which then moves past it.
fn next_token<'a>(text: &'a str, end: &mut usize, keeps_comments: bool) -> Option<Token<'a>> {
    let mut start = *end;
    loop {
        let rest = &text[start..];
        let raw = Cursor::new(rest, FrontmatterAllowed::No).advance_token();
        let mut len = raw.len as usize;
        let kind = match raw.kind {
            Raw::Eof => return None,
            Raw::Whitespace => None,
            Raw::Unknown if rest.starts_with(|c: char| c.is_whitespace() || c == '\u{feff}') => {
                None
            }
            Raw::LineComment { .. } | Raw::BlockComment { .. } if !keeps_comments => None,
            Raw::LineComment { doc_style } | Raw::BlockComment { doc_style, .. } => {
                Some(doc_style.map_or(TokenKind::Comment, |_| TokenKind::DocComment))
            }
            Raw::Ident | Raw::RawIdent | Raw::UnknownPrefix => Some(TokenKind::Name),
            Raw::Lifetime { .. } | Raw::RawLifetime => Some(TokenKind::Lifetime),
            Raw::Literal { .. } => Some(TokenKind::Literal),
            _ => {
                match rest.as_bytes() {
                    [b':', b':', ..] | [b'-' | b'=', b'>', ..] => len = 2,
                    // The lexer joins `#"`, which edition 2024 reserves, and so splits the string.
                    [b'#', ..] => len = 1,
                    _ => {}
                }
                Some(TokenKind::Punctuation)
            }
        };
        if let Some(kind) = kind {
            let gap = (start - *end) as u32;
            *end = start + len;
            return Some(Token {
                text: &rest[..len],
                start,
                kind,
                gap,
                inner_len: 0,
                is_closed: false,
            });
        }
        start += len;
    }
}

/// Tells each opening bracket where it ends.
///
/// Braces come first, so that a missing or surplus parenthesis disturbs only the block that it is
/// in: a `}` also ends the brackets that are open since its `{`. The rest end with the text.
pub(super) fn match_brackets(mut tokens: Vec<Token>) -> Vec<Token> {
    let mut open: Vec<usize> = Vec::new();
    for index in 0..tokens.len() {
        let closes_brace = match tokens[index].text.as_bytes() {
            [b'(' | b'[' | b'{'] => {
                tokens[index].inner_len = (tokens.len() - index - 1) as u32;
                tokens[index].is_closed = false;
                open.push(index);
                continue;
            }
            [b')' | b']'] => false,
            [b'}'] => true,
            _ => continue,
        };
        while let Some(opener) = open.pop_if(|opener| closes_brace || tokens[*opener].text != "{") {
            let token = &mut tokens[opener];
            token.inner_len = (index - opener - 1) as u32;
            token.is_closed = closes_brace == (token.text == "{");
            if token.is_closed {
                break;
            }
        }
    }
    tokens
}

/// Walks a slice of matched tokens. A *tree* is one token, or brackets with all that they hold.
///
/// An index past the end is no error: it has an empty text and an empty tree.
pub trait Tokens<'a> {
    fn text(&self, index: usize) -> &'a str;
    /// The text of the token that lies `distance` before `index`.
    fn text_before(&self, index: usize, distance: usize) -> &'a str;
    /// Whether the tokens from `index` on have these texts.
    fn are_at(&self, index: usize, texts: &[&str]) -> bool;
    fn is_name(&self, index: usize) -> bool;
    /// Whether the token before `index` ends a value or a type, so that an operator may follow.
    fn follows_operand(&self, index: usize) -> bool;
    /// The index after the tree that starts at `index`.
    fn after(&self, index: usize) -> usize;
    fn tree(&self, index: usize) -> &Self;
    /// What the bracket at `index` holds. Empty for any other token.
    fn inside(&self, index: usize) -> &Self;
    /// The start of each tree from `start` on, until a bracket around them closes.
    fn level_from(&self, start: usize) -> impl Iterator<Item = usize>;
    /// The start of each tree that is not between `<` and `>`. This is for types, where every `<`
    /// is a bracket.
    fn outside_angles(&self) -> impl Iterator<Item = usize>;
    /// The tokens before the first of `ends` outside angle brackets, and the rest.
    fn split_before(&self, ends: &[&str]) -> (&Self, &Self);
    /// The parts between the separators outside angle brackets. None is empty.
    fn split_list(&self, separator: &str) -> Vec<&Self>;
    /// From the start of the first token to the end of the last.
    fn bytes(&self) -> Range<usize>;
}

impl<'a> Tokens<'a> for [Token<'a>] {
    fn text(&self, index: usize) -> &'a str {
        if index < self.len() {
            self[index].text
        } else {
            ""
        }
    }

    fn text_before(&self, index: usize, distance: usize) -> &'a str {
        index.checked_sub(distance).map_or("", |it| self.text(it))
    }

    fn are_at(&self, index: usize, texts: &[&str]) -> bool {
        (0..texts.len()).all(|offset| self.text(index + offset) == texts[offset])
    }

    fn is_name(&self, index: usize) -> bool {
        self.get(index).is_some_and(Token::is_name)
    }

    fn follows_operand(&self, index: usize) -> bool {
        let Some(previous) = index.checked_sub(1).and_then(|it| self.get(it)) else {
            return false;
        };
        match previous.text {
            ")" | "]" | "}" | "?" => true,
            "as" | "async" | "const" | "for" | "if" | "move" | "mut" | "return" | "while" => false,
            _ => matches!(previous.kind, TokenKind::Name | TokenKind::Literal),
        }
    }

    fn after(&self, index: usize) -> usize {
        let Some(token) = self.get(index) else {
            return self.len();
        };
        (index + 1 + token.inner_len as usize + usize::from(token.is_closed)).min(self.len())
    }

    fn tree(&self, index: usize) -> &Self {
        &self[index.min(self.len())..self.after(index)]
    }

    fn inside(&self, index: usize) -> &Self {
        match self.tree(index) {
            [opener, rest @ ..] => &rest[..rest.len().min(opener.inner_len as usize)],
            [] => &[],
        }
    }

    fn level_from(&self, mut start: usize) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || match self.text(start).as_bytes() {
            [] | [b')' | b']' | b'}'] => None,
            _ => {
                let next = self.after(start);
                Some(std::mem::replace(&mut start, next))
            }
        })
    }

    fn outside_angles(&self) -> impl Iterator<Item = usize> {
        let mut level = self.level_from(0);
        let mut depth = 0_usize;
        std::iter::from_fn(move || {
            loop {
                let index = level.next()?;
                let is_outside = depth == 0;
                match self[index].text.as_bytes() {
                    [b'<'] => depth += 1,
                    [b'>'] => depth = depth.saturating_sub(1),
                    _ => {}
                }
                if is_outside {
                    return Some(index);
                }
            }
        })
    }

    fn split_before(&self, ends: &[&str]) -> (&Self, &Self) {
        let is_end = |index: &usize| ends.contains(&self[*index].text);
        self.split_at(self.outside_angles().find(is_end).unwrap_or(self.len()))
    }

    fn split_list(&self, separator: &str) -> Vec<&Self> {
        let mut parts = Vec::new();
        let mut rest = self;
        while !rest.is_empty() {
            let (part, tail) = rest.split_before(&[separator]);
            if !part.is_empty() {
                parts.push(part);
            }
            rest = tail.get(1..).unwrap_or_default();
        }
        parts
    }

    fn bytes(&self) -> Range<usize> {
        self.first().map_or(0, |first| first.start)..self.last().map_or(0, Token::end)
    }
}

/// The indexes of the tokens that overlap these bytes.
pub(super) fn tokens_in(tokens: &[Token], bytes: &Range<usize>) -> Range<usize> {
    let start = tokens.partition_point(|it| it.end() <= bytes.start);
    let end = tokens.partition_point(|it| it.start < bytes.end);
    start..end.max(start)
}

/// Whether this is a comma that comes and goes with the layout. That of the tuple `(T,)` is not.
pub(super) fn is_trailing_comma(tokens: &[Token], index: usize) -> bool {
    let comma = &tokens[index];
    comma.text == ","
        // As in `Token![,]`.
        && tokens.text_before(index, 1) != "["
        && tokens.get(index + 1).is_none_or(|next| match next.text {
            ")" => next.start != comma.end() || !may_end_one_tuple(tokens, index),
            other => matches!(other, "]" | "}" | ">"),
        })
}

/// Whether the comma at `index` may follow the only element of a tuple. In a longer tuple, or in
/// the parameters of a function type, it means nothing. Macros often leave such commas.
fn may_end_one_tuple(tokens: &[Token], index: usize) -> bool {
    // The limit keeps deeply nested lists linear.
    const MAX_ELEMENT_TOKENS: usize = 200;
    let mut depth = 0;
    for open in (0..index).rev().take(MAX_ELEMENT_TOKENS) {
        match tokens[open].text {
            ")" => depth += 1,
            "(" if depth > 0 => depth -= 1,
            "(" => {
                let is_call = matches!(
                    tokens.text_before(open, 1),
                    "fn" | "Fn" | "FnMut" | "FnOnce"
                );
                return !is_call && tokens[open + 1..index].split_list(",").len() == 1;
            }
            _ => {}
        }
    }
    true
}

/// The tokens on one line, spaced as written, without comments and trailing commas.
pub(super) fn one_line(tokens: &[Token]) -> String {
    let mut text = String::new();
    for (index, token) in tokens.iter().enumerate() {
        if is_trailing_comma(tokens, index) {
            continue;
        }
        let is_tight = matches!(text.as_bytes(), [] | [.., b'(' | b'[' | b'<'])
            || matches!(token.text.as_bytes(), [b')' | b']' | b'>' | b','])
            || (token.text == "<" && text == "impl");
        // A macro may put two names side by side.
        let joins_words = token.is_name() && text.ends_with(is_word_char);
        if joins_words || (token.gap > 0 && !is_tight) {
            text.push(' ');
        }
        text += token.text;
    }
    text
}

/// A hash that comments and layout do not change.
pub(super) fn hash_tokens(tokens: &[Token]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (index, token) in tokens.iter().enumerate() {
        if !is_trailing_comma(tokens, index) {
            token.text.hash(&mut hasher);
        }
    }
    hasher.finish()
}

/// What stands between the quotes of a plain or raw string literal. Escapes stay as written.
pub(super) fn unquote(literal: &str) -> Option<&str> {
    let quoted = literal
        .strip_prefix('r')
        .unwrap_or(literal)
        .trim_matches('#');
    quoted.strip_prefix('"')?.strip_suffix('"')
}

/// The bytes of each line that has comments, from the start of the first to the end of the last.
/// Code between two comments parts them.
pub fn comments(text: &str) -> Vec<Range<usize>> {
    let mut comments = Vec::new();
    let mut offset = 0;
    let end = text.len()..text.len();
    for token in lex(text).map(|token| token.bytes()).chain([end]) {
        for line in text[offset..token.start].split_inclusive('\n') {
            let comment = line.trim().trim_start_matches('\u{feff}');
            let end = offset + line.trim_end().len();
            if !comment.is_empty() {
                comments.push(end - comment.len()..end);
            }
            offset += line.len();
        }
        offset = token.end;
    }
    comments
}

/// The text with spaces in place of its comments, so that every offset holds.
pub fn without_comments(text: &str) -> String {
    let mut code = String::with_capacity(text.len());
    for comment in comments(text) {
        code += &text[code.len()..comment.start];
        code.extend(std::iter::repeat_n(' ', comment.len()));
    }
    code += &text[code.len()..];
    code
}

/// Where a quote is likeliest to be missing, in a text that ends inside a string. From there on,
/// code and strings swap roles.
pub fn unpaired_quote(text: &str) -> Option<usize> {
    let is_suspect = |token: &Token| {
        let string = token.text.trim_start_matches(['b', 'c']).strip_prefix('"');
        let Some((first_line, rest)) = string.and_then(|it| it.split_once('\n')) else {
            return false;
        };
        let without_suffix = rest.trim_end_matches(is_word_char);
        let runs_into_word = without_suffix.len() < rest.len() && without_suffix.ends_with('"');
        runs_into_word || first_line.trim_end().ends_with([';', ',', ')', '{'])
    };
    let suspect = lex(text).find(is_suspect)?;
    Some(suspect.start + suspect.text.find('"')?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_literals_hide_their_words() {
        let text = r##"r#type::<'b> /* x /* y */ z */ "s\"t" r#"u"v"# '"' #"w" => c // d"##;
        let tokens: Vec<_> = lex(text).map(|token| token.text).collect();
        let expected = r##"r#type :: < 'b > "s\"t" r#"u"v"# '"' # "w" => c"##;
        assert_eq!(tokens, expected.split(' ').collect::<Vec<_>>());
        let comments: Vec<_> = comments(text).into_iter().map(|it| &text[it]).collect();
        assert_eq!(comments, ["/* x /* y */ z */", "// d"]);
    }

    #[test]
    fn a_bracket_without_a_partner_disturbs_only_its_block() {
        for (text, first_tree) in [
            ("{ a(b) } c", "{ a(b) }"),
            ("{ a(b } c", "{ a(b }"),
            ("{ a) } c", "{ a) }"),
            ("(a] b", "(a]"),
            ("{ a { b }", "{ a { b }"),
            ("} a", "}"),
        ] {
            assert_eq!(&text[tokenize(text).tree(0).bytes()], first_tree, "{text}");
        }
    }

    #[test]
    fn layout_changes_neither_the_line_nor_the_hash() {
        let plain = "fn f<A, B>(a: (A,), b: B) where A: C";
        let wrapped = tokenize("fn f<\n A,\n B,\n>(\n a: (A,), // why\n b: B,\n)\nwhere\n A: C,");
        assert_eq!(one_line(&wrapped), plain);
        assert_eq!(hash_tokens(&wrapped), hash_tokens(&tokenize(plain)));
    }

    #[test]
    fn a_comma_stays_only_where_it_makes_a_tuple() {
        let expanded = "impl H<((),), (M, T,)> for (Map<K, V>,) where F: FnOnce(T,)";
        let line = "impl H<((),), (M, T)> for (Map<K, V>,) where F: FnOnce(T)";
        assert_eq!(one_line(&tokenize(expanded)), line);
    }

    #[test]
    fn only_a_whole_string_is_unquoted() {
        for (literal, content) in [
            ("\"r#a\"", Some("r#a")),
            ("r#\"\"a\"\"#", Some("\"a\"")),
            ("\"a", None),
            ("r#a", None),
        ] {
            assert_eq!(unquote(literal), content, "{literal}");
        }
    }

    #[test]
    fn a_missing_quote_is_found_where_a_string_swallows_code() {
        for text in [
            "f(\"a\", «\"b);\ng(\"c\");",
            "let s = b«\"a\nlet t = \"c\";",
        ] {
            let expected = text.find('«');
            assert_eq!(unpaired_quote(&text.replace('«', "")), expected, "{text}");
        }
    }
}
