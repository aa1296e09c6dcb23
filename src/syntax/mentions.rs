//! Where a file declares, imports and uses a name. It goes by tokens, so it sees into macros and
//! behind `cfg`s.

use std::ops::Range;

use super::tokens::{Token, Tokens, tokenize};
use crate::text::is_listed;

/// Brackets that lie deeper add nothing to a mention's surroundings.
const MAX_DEPTH: usize = 64;
/// How many tokens are searched backwards and forwards, so that a long statement stays cheap.
const MAX_LOOK_BEHIND: usize = 64;
const MAX_LOOK_AHEAD: usize = 256;
/// No argument of these is a pattern.
pub(super) const EXPRESSION_MACROS: &str = "assert assert_eq assert_ne debug_assert debug_assert_eq \
    debug_assert_ne dbg eprint eprintln format format_args panic print println todo unimplemented \
    unreachable vec write writeln trace debug info warn error anyhow bail ensure";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Namespace {
    Type,
    Value,
    Macro,
}

/// The part that a name plays where it is mentioned.
#[derive(Clone, Debug, PartialEq)]
pub enum Form<'a> {
    /// It is declared, and no member.
    Item,
    /// It is declared as a variant of this enum.
    Variant(&'a str),
    /// It is declared in an `impl` or a trait, or as a field, under a header with these tokens.
    Member(Vec<&'a str>),
    /// The end of a path in a `use`, or `*`.
    Import { is_aliased: bool },
    /// After the `as` of a `use`.
    Alias,
    /// Alone where a pattern may stand, so it is a new variable unless the name means something.
    Pattern,
    /// Before a `:`, as a parameter is.
    Label,
    /// Any other part of a path.
    Path,
}

#[derive(Clone, Debug)]
pub struct Mention<'a> {
    pub name: &'a str,
    pub bytes: Range<usize>,
    pub form: Form<'a>,
    /// `None` if it may be several.
    pub namespace: Option<Namespace>,
    /// The segments of the path before it.
    pub qualifier: Vec<&'a str>,
    /// The inline modules around it.
    pub modules: Vec<&'a str>,
    /// The token that opens each block around it, within its module and from the outermost.
    pub blocks: Vec<usize>,
    /// The `fn` token of the outermost function around it.
    pub function: Option<usize>,
}

/// The mentions of the wanted names, and every glob import. Uses of members, as in `x.name`, are
/// left out.
pub fn mentions(text: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<Mention<'_>> {
    let mut walker = Walker {
        tokens: &tokenize(text),
        levels: vec![Level::default()],
    };
    let mut found = Vec::new();
    for (index, token) in walker.tokens.iter().enumerate() {
        if is_wanted(token.name()) || (token.text == "*" && walker.level().is_in_use) {
            found.extend(walker.mention(index));
        }
        walker.advance(index);
    }
    found
}

/// Goes through the tokens in order, and knows what is around the current one.
struct Walker<'t, 'a> {
    tokens: &'t [Token<'a>],
    /// The file, and then each open bracket.
    levels: Vec<Level>,
}

#[derive(Default)]
struct Level {
    opener: Option<usize>,
    /// The first token of the current statement, item or arm.
    start: usize,
    /// The `fn` of the current item.
    function: Option<usize>,
    is_in_use: bool,
    /// Between a `let` or `for` and its value, or a closure's bars.
    is_in_binding: bool,
}

impl<'a> Walker<'_, 'a> {
    fn level(&self) -> &Level {
        &self.levels[self.levels.len() - 1]
    }

    fn advance(&mut self, index: usize) {
        let tokens = self.tokens;
        let previous = tokens.text_before(index, 1);
        let next = tokens.text(index + 1);
        if matches!(tokens.text(index), ")" | "]" | "}") && self.levels.len() > 1 {
            self.levels.pop();
        }
        let last = self.levels.len() - 1;
        let level = &mut self.levels[last];
        match tokens.text(index) {
            "(" | "[" | "{" => {
                let inner = Level {
                    opener: Some(index),
                    start: index + 1,
                    is_in_use: level.is_in_use,
                    ..Level::default()
                };
                self.levels.push(inner);
            }
            "}" if level.is_in_use || matches!(next, "=" | "=>" | "|") => {}
            ";" | "}" => {
                *level = Level {
                    opener: level.opener,
                    start: index + 1,
                    ..Level::default()
                };
            }
            "use" if next != "<" => level.is_in_use = true,
            "fn" if next != "(" => level.function = Some(index),
            "let" => level.is_in_binding = true,
            "for" if level.start == index || previous == ":" => level.is_in_binding = true,
            "|" if matches!(previous, "(" | "," | "=" | "move") => level.is_in_binding = true,
            // In a `let`, a bar parts alternative patterns.
            "|" if look_behind(tokens, level, index).any(|text| text == "let") => {}
            "|" | "=" | "=>" | "in" | ":" => level.is_in_binding = false,
            _ => {}
        }
    }

    fn mention(&self, index: usize) -> Option<Mention<'a>> {
        let (form, namespace) = self.form(index)?;
        let levels = &self.levels[..self.levels.len().min(MAX_DEPTH)];
        let mut modules = Vec::new();
        let mut blocks = Vec::new();
        for level in levels.iter().filter(|level| !self.is_import_list(level)) {
            match level.opener.filter(|it| self.tokens.text(*it) == "{") {
                Some(opener) if self.tokens.text_before(opener, 2) == "mod" => {
                    modules.push(self.tokens.text_before(opener, 1));
                    blocks.clear();
                }
                Some(opener) => blocks.push(opener),
                None => {}
            }
        }
        let token = self.tokens[index];
        Some(Mention {
            name: token.name(),
            bytes: token.end() - token.name().len()..token.end(),
            form,
            namespace,
            qualifier: self.qualifier(index),
            modules,
            blocks,
            function: levels.iter().find_map(|level| level.function),
        })
    }

    fn is_import_list(&self, level: &Level) -> bool {
        let follows_path = |opener| matches!(self.tokens.text_before(opener, 1), "::" | "use");
        level.is_in_use && level.opener.is_none_or(follows_path)
    }

    /// The tokens before the braces that the current token is directly in, without what is in
    /// brackets.
    fn header(&self) -> Vec<&'a str> {
        let [
            ..,
            outer,
            Level {
                opener: Some(opener),
                ..
            },
        ] = &self.levels[..]
        else {
            return Vec::new();
        };
        if self.tokens.text(*opener) != "{" {
            return Vec::new();
        }
        let header = &self.tokens[outer.start..*opener];
        let indices = header.level_from(0).take(MAX_LOOK_AHEAD);
        indices.map(|index| header.text(index)).collect()
    }

    fn form(&self, index: usize) -> Option<(Form<'a>, Option<Namespace>)> {
        let tokens = self.tokens;
        let previous = tokens.text_before(index, 1);
        let next = tokens.text(index + 1);
        if self.level().is_in_use {
            let is_aliased = next == "as";
            return Some(if previous == "as" {
                (Form::Alias, None)
            } else if next == "::" && !tokens.are_at(index + 2, &["{", "self"]) {
                (Form::Path, Some(Namespace::Type))
            } else {
                (Form::Import { is_aliased }, None)
            });
        }
        let header = self.header();
        let is_in = |keyword: &str| header.contains(&keyword) && !header.contains(&"fn");
        let declared = |namespace| {
            if is_in("impl") || is_in("trait") {
                Some((Form::Member(header.clone()), namespace))
            } else {
                Some((Form::Item, namespace))
            }
        };
        match (tokens.text_before(index, 2), previous) {
            // A pointer's type, and the end of a range.
            ("*", "const") | (".", ".") => {}
            (_, "fn" | "const" | "static") | ("static", "mut") => {
                return declared(Some(Namespace::Value));
            }
            (_, "enum" | "union" | "trait" | "type" | "mod") => {
                return declared(Some(Namespace::Type));
            }
            (_, "struct") => return declared(None),
            ("macro_rules", "!") => return declared(Some(Namespace::Macro)),
            (_, "{" | "," | "]") if is_in("enum") => {
                let name = header.iter().skip_while(|word| **word != "enum").nth(1)?;
                return Some((Form::Variant(name), None));
            }
            (_, "$" | ".") => return None,
            _ => {}
        }
        Some(match next {
            ":" if is_in("struct") || is_in("union") => (Form::Member(header), None),
            ":" if previous != "::" => (Form::Label, None),
            "::" if tokens.text(index + 2) != "<" => (Form::Path, Some(Namespace::Type)),
            "!" if tokens.text(index + 2) != "=" => (Form::Path, Some(Namespace::Macro)),
            _ if self.may_be_pattern(index) => (Form::Pattern, Some(Namespace::Value)),
            _ => (Form::Path, None),
        })
    }

    fn may_be_pattern(&self, index: usize) -> bool {
        let tokens = self.tokens;
        let previous = tokens.text_before(index, 1);
        let next = tokens.text(index + 1);
        let ends_range =
            previous == "." || (previous == "=" && tokens.text_before(index, 2) == ".");
        if matches!(next, "(" | "{" | "." | "::") || previous == "::" || ends_range {
            return false;
        }
        let is_alone = ["(", "[", "{", ",", "|", "&", "@", ":", ";", ">", "=>"].contains(&previous)
            && [")", "]", "}", ",", "|", "if", ";", "=", "=>"].contains(&next);
        let mut part = index;
        for level in self.levels.iter().rev().take(MAX_DEPTH) {
            if level.is_in_binding || self.leads_to_arrow(part, level) {
                return true;
            }
            let Some(opener) = level.opener else { break };
            if tokens.text_before(opener, 1) == "!" && tokens.is_name(opener.saturating_sub(2)) {
                let name = tokens.text_before(opener, 2);
                let takes_expressions =
                    matches!(name, "if" | "while" | "return") || is_listed(EXPRESSION_MACROS, name);
                return is_alone && !takes_expressions;
            }
            part = opener;
        }
        false
    }

    /// Whether this token stands before the `=>` of an arm, and not in its guard.
    fn leads_to_arrow(&self, index: usize, level: &Level) -> bool {
        let arm = look_behind(self.tokens, level, index).take_while(|text| *text != ",");
        for later in self.tokens.level_from(index).take(MAX_LOOK_AHEAD) {
            match self.tokens.text(later) {
                "=>" => return !arm.into_iter().any(|text| text == "if"),
                "," | ";" => return false,
                // The body of an arm needs no comma.
                "{" if matches!(self.tokens.text_before(later, 1), ">" | "=>") => return false,
                _ => {}
            }
        }
        false
    }

    /// The segments before this token, with those before the import lists around it.
    fn qualifier(&self, mut index: usize) -> Vec<&'a str> {
        let mut lists = self
            .levels
            .iter()
            .rev()
            .take_while(|it| self.is_import_list(it));
        let mut segments = Vec::new();
        while segments.len() < MAX_DEPTH {
            if self.tokens.text_before(index, 1) == "::" && index >= 2 {
                index -= 2;
                if !self.tokens.is_name(index) && self.tokens.text(index) != ">" {
                    break;
                }
                segments.push(self.tokens[index].name());
            } else if let Some(opener) = lists.next().and_then(|list| list.opener) {
                index = opener;
            } else {
                break;
            }
        }
        segments.retain(|segment| *segment != "use");
        segments.reverse();
        segments
    }
}

/// The tokens of the current statement before `index`, from the nearest.
fn look_behind<'a>(
    tokens: &[Token<'a>],
    level: &Level,
    index: usize,
) -> impl Iterator<Item = &'a str> {
    let earlier = (level.start..index).rev().take(MAX_LOOK_BEHIND);
    earlier.map(|index| tokens.text(index))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_told_from_an_expression() {
        for (code, is_pattern) in [
            ("match x { N => 1 }", true),
            ("match x { 0 => {} Some((1, N)) | None if y => 1 }", true),
            ("match x { S { a: N, .. } => 1 }", true),
            ("if let Some(N) = x {}", true),
            ("let (A | N) = x else { return };", true),
            ("x.map(|a, N| 1)", true),
            ("assert!(matches!(x, A | N))", true),
            ("match x { 0 => N, _ => 1 }", false),
            ("match x { 0 => { f(N) } _ => 1 }", false),
            ("match x { a if a > N => 1 }", false),
            ("match x { 0..=N => 1 }", false),
            ("let a: [u8; N] = b;", false),
            ("x.map(|a| N)", false),
            ("assert_eq!(x, N)", false),
        ] {
            let text = format!("fn f() {{ {code} }}");
            assert_eq!(
                mentions(&text, |name| name == "N")[0].form == Form::Pattern,
                is_pattern,
                "{code}"
            );
        }
    }

    #[test]
    fn an_import_has_its_whole_path_and_its_scope() {
        let found = mentions(
            "mod m { use a::{b::{N as O, c::*}}; fn f() { use super::N; } }",
            |name| name == "N",
        );
        let seen: Vec<_> = found
            .iter()
            .map(|it| (it.qualifier.join("::"), it.modules.len(), it.blocks.len()))
            .collect();
        assert_eq!(
            seen,
            [
                ("a::b".to_owned(), 1, 0),
                ("a::b::c".to_owned(), 1, 0),
                ("super".to_owned(), 1, 1)
            ]
        );
    }
}
