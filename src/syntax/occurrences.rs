//! Finds each word of a file that may refer to an item of one name, and says how it is written.
//!
//! That takes in what the compiler or rustdoc may read as code: doctests, doc links, captures in
//! format strings, and strings in attributes. Prose and other strings are left out.

use std::ops::Range;

use super::documentation::{Documentation, is_in_link};
use super::items::{Item, ItemKind, items, type_name};
use super::mentions::EXPRESSION_MACROS;
use super::statements::ListKind;
use super::tokens::{
    Token, TokenKind, Tokens, lex_with_comments, match_brackets, one_line, tokenize, unquote,
};
use crate::text::{is_listed, is_word_char, word_ranges};

/// Brackets that lie further out add nothing to a word's surroundings.
const MAX_DEPTH: usize = 64;
/// How many tokens of a call are searched for a format string or its named arguments.
const MAX_ARGUMENT_TOKENS: usize = 1_000;
/// Nothing in these attributes names an item.
const INERT_ATTRIBUTES: &str = "allow cfg deny deprecated expect export_name feature forbid \
    ignore inline link link_name must_use path repr should_panic target_feature warn";

/// A word with the wanted name.
#[derive(Clone, Debug)]
pub struct Occurrence {
    /// Without the `r#` of a raw identifier.
    pub bytes: Range<usize>,
    pub medium: Medium,
    pub usage: Usage,
    /// Whether its path goes on after it.
    pub is_qualifier: bool,
    /// Whether it is in a call of a macro that may do more than evaluate it.
    pub is_macro_argument: bool,
    /// The name that an import gives it with `as`.
    pub alias: Option<String>,
    /// The start of the outermost function around it.
    pub function: Option<usize>,
    /// The doctest or the macro's definition around it.
    pub enclosure: Option<Range<usize>>,
    /// Whether it is a part of a `use`.
    pub is_import: bool,
    /// Equal for the words that are used alike, such as all method calls with two arguments.
    pub shape: String,
}

/// The kind of text that a word stands in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    Code,
    MacroBody,
    Doctest,
    DocLink,
    AttributeString,
    FormatString,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Usage {
    Declaration(Declaration),
    /// `x.name(…)`
    MethodCall,
    /// `x.name`
    FieldAccess,
    /// `Qualifier::name`, with `Self` replaced by its type. `None` if that is not a plain name.
    Qualified(Option<String>),
    /// The first segment of a path in a `use`, or in one of its lists.
    Import,
    /// `name!(…)`
    MacroCall,
    /// `name: …`
    Label,
    /// `let name`, or a closure's parameter.
    Binding,
    /// Either word of `format!("{name}", name = 1)`, which names no item.
    NamedArgument,
    /// `Name { name, … }`, which may be a field's shorthand.
    Braced,
    /// Alone in an expression, a type or a pattern.
    Bare,
    /// Alone where a macro may make anything of it.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    pub kind: ItemKind,
    /// The names of the inline modules, functions and types around it.
    pub scope: Vec<String>,
    pub owner: Owner,
    /// Its header on one line, with its visibility.
    pub header: String,
}

impl Declaration {
    /// Whether both could be twins, as far as their own files tell.
    pub fn is_like(&self, other: &Declaration) -> bool {
        self.has_namespace_of(other) && self.owner == other.owner
    }

    /// Whether a use of one could be a use of the other.
    pub fn has_namespace_of(&self, other: &Declaration) -> bool {
        self.kind == other.kind || (self.kind.is_type() && other.kind.is_type())
    }

    /// The name of the type that it is a member of, if that is known.
    pub fn owning_type(&self) -> Option<&str> {
        match &self.owner {
            Owner::Type(ty) | Owner::TraitImpl { ty, .. } => ty.as_deref(),
            Owner::None | Owner::Trait(_) => None,
        }
    }

    pub fn may_be_proc_macro(&self) -> bool {
        self.kind == ItemKind::Function && self.header.contains("TokenStream")
    }
}

/// What a declaration is a member of. A type is `None` if a macro supplies it.
#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    None,
    Type(Option<String>),
    Trait(String),
    TraitImpl {
        of_trait: String,
        ty: Option<String>,
    },
}

/// Finds the occurrences of `name` in Rust source, in order.
pub fn occurrences(text: &str, name: &str) -> Vec<Occurrence> {
    let mut tokens: Vec<Token> = lex_with_comments(text).collect();
    let documentation = Documentation::from_comments(text, tokens.iter().copied());
    tokens.retain(|it| !matches!(it.kind, TokenKind::Comment | TokenKind::DocComment));
    let mut found = in_code(&match_brackets(tokens), name);
    found.extend(in_documentation(&documentation, text, name));
    found.sort_by_key(|it| it.bytes.start);
    found
}

/// Finds the occurrences of `name` in a file that is included as documentation.
pub fn occurrences_in_markdown(text: &str, name: &str) -> Vec<Occurrence> {
    let mut found = in_documentation(&Documentation::from_markdown(text), text, name);
    found.sort_by_key(|it| it.bytes.start);
    found
}

/// Lists the other names that `type` and `as` give to the type `name`.
pub fn type_aliases(text: &str, name: &str) -> Vec<String> {
    // A text is split into tokens only if one of the two keywords is near the name.
    let may_be_aliased = |word: Range<usize>| {
        let before = &text[text.floor_char_boundary(word.start.saturating_sub(200))..word.start];
        let statement = before.rsplit([';', '{']).next().unwrap_or_default();
        let is_type = statement.contains("type ") && statement.contains('=');
        is_type || text[word.end..].trim_start().starts_with("as")
    };
    if !word_ranges(text, name).any(may_be_aliased) {
        return Vec::new();
    }
    let tokens = tokenize(text);
    let mut aliases = Vec::new();
    for item in items(&tokens) {
        if item.kind == ItemKind::Alias
            && let (_, [_, target @ ..]) = item.header.split_before(&["="])
            && type_name(target) == name
        {
            aliases.extend(item.name.map(|it| it.name().to_owned()));
        }
        for leaf in item.use_leaves() {
            if leaf.segments.last().is_some_and(|it| it.name() == name) && leaf.name.name() != name
            {
                aliases.push(leaf.name.name().to_owned());
            }
        }
    }
    aliases
}

fn in_documentation(documentation: &Documentation, text: &str, name: &str) -> Vec<Occurrence> {
    let mut found = Vec::new();
    let moved = |bytes: &Range<usize>, by: usize| bytes.start + by..bytes.end + by;
    let has_name = |line: &Range<usize>| text[line.clone()].contains(name);
    for bytes in documentation.prose.iter().filter(|line| has_name(line)) {
        let line = &text[bytes.clone()];
        for mut link in word_ranges(line, name).filter_map(|it| doc_link(line, it)) {
            link.bytes = moved(&link.bytes, bytes.start);
            found.push(link);
        }
    }
    for lines in &documentation.doctests {
        if !lines.iter().any(has_name) {
            continue;
        }
        // White space takes the place of the comment markers, so that offsets hold.
        let start = lines[0].start;
        let mut code = String::new();
        for line in lines {
            code += &"\n".repeat(line.start - start - code.len());
            code += &text[line.clone()];
        }
        for mut word in in_code(&tokenize(&code), name) {
            word.bytes = moved(&word.bytes, start);
            word.medium = Medium::Doctest;
            word.function = None;
            word.enclosure = Some(start..start + code.len());
            found.push(word);
        }
    }
    found
}

fn in_code(tokens: &[Token], name: &str) -> Vec<Occurrence> {
    let mut walker = Walker {
        tokens,
        items: items(tokens),
        openers: Vec::new(),
        open_items: Vec::new(),
    };
    let mut next_item = 0;
    let mut found = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        while walker
            .openers
            .pop_if(|it| tokens.after(*it) <= index)
            .is_some()
        {}
        let has_ended = |it: &mut usize| walker.items[*it].tokens.bytes().end <= token.start;
        while walker.open_items.pop_if(has_ended).is_some() {}
        while walker
            .items
            .get(next_item)
            .is_some_and(|it| it.tokens.bytes().start <= token.start)
        {
            walker.open_items.push(next_item);
            next_item += 1;
        }
        match token.kind {
            TokenKind::Name if token.name() == name => found.extend(walker.name_at(index)),
            TokenKind::Literal if token.text.len() > name.len() => {
                let words = word_ranges(token.text, name);
                found.extend(words.filter_map(|word| walker.word_in_string(index, word)));
            }
            _ if matches!(token.text, "(" | "[" | "{") => walker.openers.push(index),
            _ => {}
        }
    }
    found
}

/// Knows the brackets and items around the current token.
struct Walker<'t, 'a> {
    tokens: &'t [Token<'a>],
    items: Vec<Item<'t, 'a>>,
    openers: Vec<usize>,
    open_items: Vec<usize>,
}

impl<'t, 'a> Walker<'t, 'a> {
    /// From the innermost.
    fn items_around(&self) -> impl Iterator<Item = &Item<'t, 'a>> {
        self.open_items.iter().rev().map(|it| &self.items[*it])
    }

    /// From the innermost.
    fn brackets_around(&self) -> impl Iterator<Item = usize> {
        self.openers.iter().rev().copied().take(MAX_DEPTH)
    }

    /// The name of the attribute that the current token is in. For `cfg_attr`, that is the applied
    /// one, or `cfg` in its condition.
    fn attribute(&self, index: usize) -> Option<&'a str> {
        let tokens = self.tokens;
        let opener = self.brackets_around().find(|it| {
            let before = [tokens.text_before(*it, 2), tokens.text_before(*it, 1)];
            tokens.text(*it) == "[" && matches!(before, [_, "#"] | ["#", "!"])
        })?;
        if tokens.text(opener + 1) != "cfg_attr" {
            return Some(tokens.text(opener + 1));
        }
        let earlier = tokens.level_from(opener + 3).take_while(|it| *it < index);
        let comma = earlier
            .take(MAX_DEPTH)
            .filter(|it| tokens.text(*it) == ",")
            .last();
        Some(comma.map_or("cfg", |it| tokens.text(it + 1)))
    }

    fn is_in_unknown_macro(&self) -> bool {
        self.brackets_around().any(|opener| {
            let called = self.tokens.text_before(opener, 2);
            self.tokens.text_before(opener, 1) == "!"
                && self.tokens.follows_operand(opener - 1)
                && !is_listed(EXPRESSION_MACROS, called)
        })
    }

    fn occurrence(&self, bytes: Range<usize>, medium: Medium, usage: Usage) -> Occurrence {
        let functions = self
            .items_around()
            .filter(|it| it.kind == ItemKind::Function);
        let around = self
            .items_around()
            .filter(|it| it.header.bytes().end < bytes.start);
        let macros = around.filter(|it| it.kind == ItemKind::Macro);
        Occurrence {
            enclosure: macros.last().map(|it| it.tokens.bytes()),
            function: functions.last().map(|it| it.tokens.bytes().start),
            is_macro_argument: self.is_in_unknown_macro(),
            ..Occurrence::new(bytes, medium, usage)
        }
    }

    fn name_at(&self, index: usize) -> Option<Occurrence> {
        let tokens = self.tokens;
        let token = tokens[index];
        let attribute = self.attribute(index);
        let is_import = self
            .items_around()
            .next()
            .is_some_and(|it| it.kind == ItemKind::Import);
        // A macro's variable, and the new name in an import.
        let previous = tokens.text_before(index, 1);
        if previous == "$" || (is_import && previous == "as") || attribute.is_some_and(is_inert) {
            return None;
        }
        let medium = if self
            .items_around()
            .skip_while(|it| declares(it, &token))
            .any(|it| it.kind == ItemKind::Macro)
        {
            Medium::MacroBody
        } else {
            Medium::Code
        };
        let usage = self.usage(index, is_import, attribute.is_some());
        let bytes = token.end() - token.name().len()..token.end();
        let mut occurrence = self.occurrence(bytes, medium, usage);
        occurrence.is_qualifier = tokens.text(index + 1) == "::" && tokens.text(index + 2) != "<";
        occurrence.is_import = is_import;
        if is_import {
            occurrence.alias = self.alias(index);
            "use".clone_into(&mut occurrence.shape);
        } else {
            occurrence.shape = self.shape(index, &occurrence.usage);
        }
        Some(occurrence)
    }

    fn usage(&self, index: usize, is_import: bool, is_in_attribute: bool) -> Usage {
        let tokens = self.tokens;
        if let Some(item) = self.items_around().next()
            && declares(item, &tokens[index])
        {
            return Usage::Declaration(self.declaration(item));
        }
        let previous = tokens.text_before(index, 1);
        let next = tokens.text(index + 1);
        if previous == "." && tokens.text_before(index, 2) != "." {
            return match next {
                "(" | "::" => Usage::MethodCall,
                // What a macro puts there may be the arguments.
                "$" => Usage::Unknown,
                _ => Usage::FieldAccess,
            };
        }
        if next == "!" && matches!(tokens.text(index + 2), "(" | "[" | "{") {
            return Usage::MacroCall;
        }
        if previous == "::" {
            return Usage::Qualified(self.qualifier(index - 1));
        }
        if is_import {
            return Usage::Import;
        }
        if self.is_argument_name(index) && self.is_captured_earlier(index) {
            return Usage::NamedArgument;
        }
        let is_in_braces = self.openers.last().is_some_and(|opener| {
            tokens.text(*opener) == "{" && tokens.text_before(*opener, 1) != "!"
        });
        if is_in_braces
            && matches!(previous, "{" | "," | "]" | "ref" | "mut")
            && matches!(next, "," | "}")
        {
            return Usage::Braced;
        }
        let is_mutable = previous == "mut" && !matches!(tokens.text_before(index, 2), "&" | "*");
        let is_bound = is_mutable || matches!(previous, "let" | "ref");
        let opens_closure = previous == "|" && !tokens.follows_operand(index - 1);
        if (is_bound && matches!(next, "=" | ":" | ";" | "," | ")" | "|" | "@"))
            || (previous == "for" && next == "in")
            || (opens_closure
                && matches!(next, "|" | ":" | ",")
                && tokens.text_before(index, 2) != "|")
        {
            return Usage::Binding;
        }
        if is_in_attribute || self.is_in_unknown_macro() {
            Usage::Unknown
        } else if next == ":" {
            Usage::Label
        } else {
            Usage::Bare
        }
    }

    /// Whether the token at `index` is the name in `, name = value`.
    fn is_argument_name(&self, index: usize) -> bool {
        let tokens = self.tokens;
        tokens.text_before(index, 1) == ","
            && tokens.text(index + 1) == "="
            && tokens.text(index + 2) != "="
    }

    /// Whether a format string among the earlier arguments of a macro or an attribute captures the
    /// name at `index`.
    fn is_captured_earlier(&self, index: usize) -> bool {
        let tokens = self.tokens;
        let Some(&opener) = self.openers.last() else {
            return false;
        };
        if tokens.text_before(opener, 1) != "!" && self.attribute(index).is_none() {
            return false;
        }
        let earlier = tokens.level_from(opener + 1).take_while(|it| *it < index);
        let mut strings = earlier
            .take(MAX_ARGUMENT_TOKENS)
            .filter_map(|it| unquote(tokens.text(it)));
        strings.any(|string| {
            word_ranges(string, tokens[index].name()).any(|word| is_capture(string, &word))
        })
    }

    /// Whether an argument after the format string at `index` has this name.
    fn has_named_argument(&self, index: usize, name: &str) -> bool {
        let mut later = self.tokens.level_from(index).take(MAX_ARGUMENT_TOKENS);
        later.any(|it| self.tokens[it].name() == name && self.is_argument_name(it))
    }

    /// The name before the `::` at `separator`, past any generic arguments.
    fn qualifier(&self, separator: usize) -> Option<String> {
        let tokens = self.tokens;
        let mut index = separator.checked_sub(1)?;
        if tokens.text(index) == ">" {
            let mut depth = 0;
            let opener = (0..separator).rev().take(MAX_DEPTH).find(|it| {
                depth += i32::from(tokens.text(*it) == ">") - i32::from(tokens.text(*it) == "<");
                depth == 0
            })?;
            if tokens.text_before(opener, 1) != "::" {
                return None;
            }
            index = opener.checked_sub(2)?;
        }
        let is_projection = tokens.text_before(index, 1) == "::"
            && matches!(tokens.text_before(index, 2), "Self" | ">");
        if !tokens.is_name(index)
            || is_projection
            || matches!(tokens.text_before(index, 1), "$" | "#")
        {
            return None;
        }
        if tokens.text(index) == "Self" {
            return implemented_type(self.items_around().find(|it| it.kind == ItemKind::Impl)?);
        }
        Some(tokens[index].name().to_owned())
    }

    fn alias(&self, index: usize) -> Option<String> {
        let leaves = self.items_around().next()?.use_leaves();
        let start = self.tokens[index].start;
        let leaf = leaves.iter().find(|leaf| {
            leaf.segments.last().is_some_and(|last| last.start == start)
                && !matches!(leaf.name.text, "_" | "*")
                && leaf.name.name() != self.tokens[index].name()
        })?;
        Some(leaf.name.name().to_owned())
    }

    fn declaration(&self, item: &Item) -> Declaration {
        let parent_of = |item: &Item| item.nesting.parent.map(|it| &self.items[it]);
        let name_of = |item: &Item| match item.kind {
            ItemKind::Impl => implemented_type(item),
            ItemKind::Macro => None,
            _ => Some(item.name?.name().to_owned()),
        };
        let parents = std::iter::successors(parent_of(item), |it| parent_of(it));
        let mut scope: Vec<String> = parents.filter_map(name_of).collect();
        scope.reverse();
        let owner = match parent_of(item) {
            Some(parent) => match (parent.kind, parent.impl_header().and_then(|it| it.of_trait)) {
                (_, Some(of_trait)) => Owner::TraitImpl {
                    of_trait: type_name(of_trait),
                    ty: name_of(parent),
                },
                (ItemKind::Trait, _) => Owner::Trait(name_of(parent).unwrap_or_default()),
                (ItemKind::Impl | ItemKind::Struct | ItemKind::Enum | ItemKind::Variant, _) => {
                    Owner::Type(name_of(parent))
                }
                _ => Owner::None,
            },
            None => Owner::None,
        };
        let header_end = item.tokens.len() - item.after_header().len();
        Declaration {
            kind: item.kind,
            scope,
            owner,
            header: one_line(&item.tokens[item.attributes.len()..header_end]),
        }
    }

    fn shape(&self, index: usize, usage: &Usage) -> String {
        let tokens = self.tokens;
        let before = match usage {
            Usage::Declaration(_) => return "declaration".to_owned(),
            Usage::MethodCall | Usage::FieldAccess => ".",
            _ => "",
        };
        let after = match (tokens.text(index + 1), tokens.text(index + 2)) {
            ("(", _) => format!(
                "({})",
                ListKind::Expressions.split(tokens.inside(index + 1)).len()
            ),
            ("=", "=") => String::new(),
            (next @ ("::" | ":" | "=" | "!"), _) => next.to_owned(),
            // After a return type or in an `impl`, the brace opens a body.
            ("{", _) if !matches!(tokens.text_before(index, 1), "->" | "impl" | "for") => {
                "{".to_owned()
            }
            _ => String::new(),
        };
        format!("{before}_{after}")
    }

    /// `word` is a range in the literal at `index`.
    fn word_in_string(&self, index: usize, word: Range<usize>) -> Option<Occurrence> {
        let token = self.tokens[index];
        let content = unquote(token.text)?;
        let bytes = token.start + word.start..token.start + word.end;
        let attribute = self.attribute(index);
        if attribute.is_some_and(is_inert) {
            return None;
        }
        if attribute == Some("doc") {
            return doc_link(token.text, word).map(|link| Occurrence { bytes, ..link });
        }
        let (before, after) = (&token.text[..word.start], &token.text[word.end..]);
        let is_captured = is_capture(token.text, &word);
        if is_captured && self.has_named_argument(index, &token.text[word]) {
            return Some(self.occurrence(bytes, Medium::FormatString, Usage::NamedArgument));
        }
        if attribute.is_some() {
            // `#[error("{name}")]` names a field.
            let usage = if is_captured {
                Usage::Braced
            } else {
                usage_in_text(before)
            };
            if !is_captured && is_prose(content) {
                return None;
            }
            let mut occurrence = self.occurrence(bytes, Medium::AttributeString, usage);
            occurrence.is_qualifier = after.starts_with("::");
            return Some(occurrence);
        }
        let is_argument = self
            .openers
            .last()
            .is_some_and(|it| self.tokens.text_before(*it, 1) == "!");
        if is_captured && is_argument {
            Some(self.occurrence(bytes, Medium::FormatString, Usage::Bare))
        } else {
            None
        }
    }
}

impl Occurrence {
    fn new(bytes: Range<usize>, medium: Medium, usage: Usage) -> Occurrence {
        Occurrence {
            bytes,
            medium,
            usage,
            is_qualifier: false,
            is_macro_argument: false,
            alias: None,
            function: None,
            enclosure: None,
            is_import: false,
            shape: format!("{medium:?}"),
        }
    }
}

fn is_inert(attribute: &str) -> bool {
    is_listed(INERT_ATTRIBUTES, attribute)
}

/// Whether a word in a format string is a captured name, as in `{name}` and `{:name$}`.
fn is_capture(string: &str, word: &Range<usize>) -> bool {
    let before = &string[..word.start];
    let after = &string[word.end..];
    let braces = before.len() - before.trim_end_matches('{').len();
    (braces % 2 == 1 && after.starts_with(['}', ':']))
        || (after.starts_with('$') && before.ends_with([':', '.', '<', '>', '^', '0']))
}

/// Whether two words follow each other with only a space between them.
fn is_prose(text: &str) -> bool {
    let mut pairs = text.split(' ').zip(text.split(' ').skip(1));
    pairs.any(|(left, right)| left.ends_with(is_word_char) && right.starts_with(is_word_char))
}

fn declares(item: &Item, token: &Token) -> bool {
    !matches!(item.kind, ItemKind::MacroCall | ItemKind::ExternCrate)
        && item.name.is_some_and(|name| name.start == token.start)
}

/// The name of the type of an `impl`, unless a macro supplies it.
fn implemented_type(item: &Item) -> Option<String> {
    let ty = item.impl_header()?.self_type;
    if ty
        .outside_angles()
        .any(|it| matches!(ty.text(it), "$" | "#"))
    {
        return None;
    }
    Some(type_name(ty))
}

/// The usage of a word in a path that is written in a link or a string.
fn usage_in_text(before: &str) -> Usage {
    let Some(path) = before.strip_suffix("::") else {
        return if before.ends_with('.') {
            Usage::Unknown
        } else {
            Usage::Bare
        };
    };
    match &path[path.trim_end_matches(is_word_char).len()..] {
        "" | "Self" => Usage::Qualified(None),
        qualifier => Usage::Qualified(Some(qualifier.to_owned())),
    }
}

/// The occurrence of a word in a line of prose, if it is part of a link's path.
fn doc_link(line: &str, word: Range<usize>) -> Option<Occurrence> {
    if !is_in_link(line, &word) {
        return None;
    }
    let usage = usage_in_text(&line[..word.start]);
    let mut link = Occurrence::new(word, Medium::DocLink, usage);
    link.is_qualifier = line[link.bytes.end..].starts_with("::");
    Some(link)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Describes each occurrence of `it` on a line.
    fn table(text: &str) -> String {
        let mut table = String::new();
        for found in occurrences(text, "it") {
            assert_eq!(&text[found.bytes.clone()], "it");
            let line = text[..found.bytes.start].matches('\n').count() + 1;
            let usage = match &found.usage {
                Usage::Declaration(it) => format!("{:?} of {:?}", it.kind, it.owner),
                other => format!("{other:?}"),
            };
            let alias = found
                .alias
                .map(|it| format!(" as {it}"))
                .unwrap_or_default();
            table += &format!("{line}: {:?} {usage}{alias}\n", found.medium);
        }
        table
    }

    #[test]
    fn each_word_in_code_has_its_usage() {
        insta::assert_snapshot!(table(
            "use a::{it as other, b as it};
            impl Show for Vec<u8> { fn it(&self) { Self::it(); Map::<u8>::it(); <T>::it(); } }
            struct S { r#it: u8 }
            fn f(it: u8) { let it = x.it(0..it).it; S { it }; it!(); }
            fn g() { assert!(it); custom!(it); item; }
            macro_rules! m { ($it:expr) => { $crate::it($it) } }"
        ), @r#"
        1: Code Import as other
        2: Code Function of TraitImpl { of_trait: "Show", ty: Some("Vec") }
        2: Code Qualified(Some("Vec"))
        2: Code Qualified(Some("Map"))
        2: Code Qualified(None)
        3: Code Field of Type(Some("S"))
        4: Code Label
        4: Code Binding
        4: Code MethodCall
        4: Code Bare
        4: Code FieldAccess
        4: Code Braced
        4: Code MacroCall
        5: Code Bare
        5: Code Unknown
        6: MacroBody Qualified(None)
        "#);
    }

    #[test]
    fn only_strings_that_are_read_as_code_count() {
        insta::assert_snapshot!(table(
            r#"#[cfg(feature = "it")] #[cfg_attr(it, serde(with = "a::it"))]
            #[error("it is {it}")] #[doc = "it, or [`it`]"]
            fn f() { print!("it {it:?} {{it}} {:it$}"); g("{it}"); } // it"#
        ), @r#"
        1: AttributeString Qualified(Some("a"))
        2: AttributeString Braced
        2: DocLink Bare
        3: FormatString Bare
        3: FormatString Bare
        "#);
    }

    #[test]
    fn a_named_argument_binds_the_captures_of_the_string_before_it() {
        insta::assert_snapshot!(table(
            r#"fn f() { print!("{it} {:it$}", 0, it = it());
            assert!(a, "{it}", it == 1, g!(0, it = 1));
            custom!(a, it = 1, "{it}"); }"#
        ), @r"
        1: FormatString NamedArgument
        1: FormatString NamedArgument
        1: Code NamedArgument
        1: Code Bare
        2: FormatString Bare
        2: Code Bare
        2: Code Unknown
        3: Code Unknown
        3: FormatString Bare
        ");
    }

    #[test]
    fn the_indented_prose_of_a_list_has_only_links() {
        let text = "/// - A list.\n///\n///     Call it(), as [it] says.\nfn f() {}";
        assert_eq!(table(text), "3: DocLink Bare\n");
    }

    #[test]
    fn documentation_has_links_and_examples_but_no_prose() {
        insta::assert_snapshot!(table(
            "/// it, [see it](S::it), [`it()`] and [a](https://it.example/it)
            /// ```no_run
            /// # use a::it;
            /// S::it(\"it\"); // it
            /// ```
            /// ```text
            /// it()
            /// ```
            ///
            ///     x.it()
            /** [it]
             * ~~~
             * it!();
             * ~~~ */
            fn f() {}"
        ), @r#"
        1: DocLink Qualified(Some("S"))
        1: DocLink Bare
        3: Doctest Qualified(Some("a"))
        4: Doctest Qualified(Some("S"))
        10: Doctest MethodCall
        11: DocLink Bare
        13: Doctest MacroCall
        "#);
    }

    #[test]
    fn a_type_has_the_names_that_type_and_as_give_it() {
        let text = "type A<T> = a::It<T>; type B = Vec<It>; use a::{It as C, It, Other as D};";
        assert_eq!(type_aliases(text, "It"), ["A", "C"]);
    }
}
