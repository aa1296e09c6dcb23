//! The index of a file's items: what each is, and which tokens make up its parts.
//!
//! This is the one place that knows where an item starts and ends. It goes by keywords and
//! brackets, so it sees into macros and behind every `cfg`, and steps over what it cannot read.
//! An [`Item`] is only slices of the tokens. Names, hashes and texts are worked out on demand.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::statements::{ListKind, comments_start};
use super::tokens::{Token, TokenKind, Tokens, hash_tokens, one_line, tokenize};

/// Items and imports within more brackets than these are not listed, which bounds the recursion.
const MAX_DEPTH: usize = 64;
/// As in `default const async unsafe extern "C" fn`.
const MAX_QUALIFIERS: usize = 6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ItemKind {
    #[default]
    Module,
    /// Or a union.
    Struct,
    Enum,
    Trait,
    /// A `type`, also an associated one.
    Alias,
    Function,
    /// Or a static.
    Constant,
    Macro,
    MacroCall,
    /// One with a name.
    Field,
    Variant,
    Import,
    /// `use path::*`. Only a library's index tells it from other imports.
    Glob,
    ExternCrate,
    ExternBlock,
    Impl,
}

impl ItemKind {
    pub fn is_type(self) -> bool {
        matches!(self, ItemKind::Struct | ItemKind::Enum | ItemKind::Alias)
    }

    /// Whether a path can go on after it.
    pub fn has_members(self) -> bool {
        self.is_type() || matches!(self, ItemKind::Module | ItemKind::Trait)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Visibility {
    Private,
    /// `pub(crate)`, `pub(super)` and so on.
    Restricted,
    Public,
}

impl Visibility {
    /// The visibility that the tokens start with, and how many tokens it takes.
    pub(super) fn parse(tokens: &[Token]) -> (Visibility, usize) {
        if tokens.text(0) != "pub" {
            return (Visibility::Private, 0);
        }
        if tokens.text(1) == "(" && matches!(tokens.text(2), "crate" | "super" | "self" | "in") {
            return (Visibility::Restricted, tokens.after(1));
        }
        (Visibility::Public, 1)
    }
}

/// An item, a field or a variant, as slices `'t` of the tokens of a text `'a`.
///
/// ```text
/// #[inline] pub(crate) const fn double(x: u8) -> u8 { x * 2 }
/// attributes           header                         body
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Item<'t, 'a> {
    pub kind: ItemKind,
    /// `None` for a `use`, an `impl` and an `extern` block, and where a macro supplies the name.
    pub name: Option<Token<'a>>,
    /// As written. The members of a trait or an enum have none of their own.
    pub visibility: Visibility,
    /// All of it, from its attributes to its closing brace or semicolon.
    pub tokens: &'t [Token<'a>],
    pub attributes: &'t [Token<'a>],
    /// From after the visibility to before the body, the semicolon, or a constant's `=`.
    pub header: &'t [Token<'a>],
    /// What its braces hold, or any brackets of a macro.
    pub body: Option<&'t [Token<'a>]>,
    pub nesting: Nesting,
    /// Where the header starts in `tokens`, and where the keyword stands in the header.
    header_start: usize,
    keyword: usize,
}

/// What is around an item.
#[derive(Clone, Copy, Debug, Default)]
pub struct Nesting {
    /// The index in [`items`] of the item that holds it. Macro calls and `extern` blocks do not
    /// count as such.
    pub parent: Option<usize>,
    /// Whether it is in a function, a constant's value or a macro's definition, at any depth.
    pub is_local: bool,
    /// Whether it is in a macro's call or definition, so that it may be no item at all.
    pub is_in_macro: bool,
    /// Whether its neighbours are statements. A macro call among those is no item.
    is_in_code: bool,
    depth: usize,
}

/// Every item, field and variant, in source order and so each before those that it holds.
pub fn items<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<Item<'t, 'a>> {
    let mut items = Vec::new();
    add_items(tokens, Nesting::default(), &mut items);
    items
}

/// The items that are in no bracket, for a caller that decides itself which bodies to enter.
pub(super) fn outer_items<'t, 'a>(
    mut tokens: &'t [Token<'a>],
) -> impl Iterator<Item = Item<'t, 'a>> {
    std::iter::from_fn(move || {
        let (start, item) = next_item(tokens, false)?;
        tokens = &tokens[start + item.tokens.len()..];
        Some(item)
    })
}

fn add_items<'t, 'a>(
    mut tokens: &'t [Token<'a>],
    mut nesting: Nesting,
    items: &mut Vec<Item<'t, 'a>>,
) {
    nesting.depth += 1;
    while !tokens.is_empty() && nesting.depth <= MAX_DEPTH {
        let next = next_item(tokens, nesting.is_in_code);
        let skipped = &tokens[..next.map_or(tokens.len(), |(start, _)| start)];
        let mut index = 0;
        while index < skipped.len() {
            let end = skipped.after(index);
            if end > index + 1 {
                let mut inner = nesting;
                inner.is_in_macro |=
                    skipped.text_before(index, 1) == "!" && skipped.follows_operand(index - 1);
                add_items(skipped.inside(index), inner, items);
            }
            index = end;
        }
        let Some((start, item)) = next else { return };
        tokens = &tokens[start + item.tokens.len()..];
        add_item(&Item { nesting, ..item }, items);
    }
}

fn add_item<'t, 'a>(item: &Item<'t, 'a>, items: &mut Vec<Item<'t, 'a>>) {
    let mut inner = item.nesting;
    if !matches!(item.kind, ItemKind::MacroCall | ItemKind::ExternBlock) {
        inner.parent = Some(items.len());
    }
    inner.is_in_code = matches!(
        item.kind,
        ItemKind::Function | ItemKind::Constant | ItemKind::Macro
    );
    inner.is_local |= inner.is_in_code;
    inner.is_in_macro |= matches!(item.kind, ItemKind::Macro | ItemKind::MacroCall);
    items.push(*item);
    if matches!(
        item.kind,
        ItemKind::Struct | ItemKind::Enum | ItemKind::Variant
    ) {
        for mut member in item.members() {
            member.nesting = inner;
            add_item(&member, items);
        }
    } else {
        add_items(item.body.unwrap_or(item.after_header()), inner, items);
    }
}

/// The first item that is in no bracket, and where it starts.
fn next_item<'t, 'a>(tokens: &'t [Token<'a>], is_in_code: bool) -> Option<(usize, Item<'t, 'a>)> {
    let mut index = 0;
    while index < tokens.len() {
        let may_call_macro =
            !is_in_code && matches!(tokens.text_before(index, 1), "" | ";" | "}" | "]");
        if may_call_macro || may_start_item(tokens, index) {
            match Item::parse(&tokens[index..]) {
                Some(item) if item.kind != ItemKind::MacroCall || !is_in_code => {
                    return Some((index, item));
                }
                _ => index += attributes_len(&tokens[index..]).saturating_sub(1),
            }
        }
        index = tokens.after(index);
    }
    None
}

/// Whether an item other than a macro call may start at `index`, wherever in a statement that is.
pub(super) fn may_start_item(tokens: &[Token], index: usize) -> bool {
    let previous = tokens.text_before(index, 1);
    // As in `$(#[$attribute])* impl`.
    let follows_repetition = matches!(previous, "*" | "+") && tokens.text_before(index, 2) == ")";
    let follows_end = || {
        follows_repetition || tokens.follows_operand(index) || matches!(previous, "" | ";" | ">")
    };
    match tokens.text(index) {
        // A macro's variable may be named like a keyword.
        _ if previous == "$" => false,
        "pub" => true,
        // As in `where *const T: Send`.
        "const" if previous == "*" && !follows_repetition => false,
        // Elsewhere these two are part of a type or an expression.
        "impl" => follows_end(),
        "#" => tokens.text(index + 1) == "[" && follows_end(),
        _ => tokens.is_name(index) && find_keyword(&tokens[index..]).is_some(),
    }
}

/// How many tokens the outer attributes take that the tokens start with.
pub fn attributes_len(tokens: &[Token]) -> usize {
    let mut len = 0;
    while tokens.text(len) == "#" && tokens.text(len + 1) == "[" {
        len = tokens.after(len + 1);
    }
    len
}

/// The attributes such as `#![no_std]` that a file or a body starts with.
pub(super) fn inner_attributes<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let mut len = 0;
    while tokens.are_at(len, &["#", "!", "["]) {
        len = tokens.after(len + 2);
    }
    &tokens[..len]
}

/// What the brackets of each attribute in a run of attributes hold.
pub(super) fn each_attribute<'t, 'a>(
    attributes: &'t [Token<'a>],
) -> impl Iterator<Item = &'t [Token<'a>]> {
    let contents = attributes.level_from(0).map(|it| attributes.inside(it));
    contents.filter(|content| !content.is_empty())
}

/// The kind of the header that the tokens start with, and where its keyword stands.
pub(super) fn find_keyword(tokens: &[Token]) -> Option<(ItemKind, usize)> {
    let mut is_extern = false;
    for index in 0..=MAX_QUALIFIERS {
        let next = tokens.text(index + 1);
        // Macros write a name as `$name`, `#name` or `[<pasted name>]`.
        let has_name = || tokens.is_name(index + 1) || matches!(next, "$" | "#" | "[");
        let after_name = || tokens.text(index + 2 + usize::from(matches!(next, "$" | "#")));
        let kind = match tokens.text(index) {
            "fn" if has_name() => ItemKind::Function,
            "impl" => ItemKind::Impl,
            "use" if next != "<" => ItemKind::Import,
            "struct" if has_name() => ItemKind::Struct,
            "enum" if has_name() => ItemKind::Enum,
            "trait" if has_name() => ItemKind::Trait,
            "type" if has_name() => ItemKind::Alias,
            "mod" if has_name() => ItemKind::Module,
            "static" if has_name() => ItemKind::Constant,
            "const" if has_name() && after_name() == ":" => ItemKind::Constant,
            "union" if has_name() && matches!(after_name(), "{" | "<" | "where") => {
                ItemKind::Struct
            }
            "macro_rules" if next == "!" => ItemKind::Macro,
            "macro" if has_name() => ItemKind::Macro,
            "extern" if next == "crate" => ItemKind::ExternCrate,
            "{" if is_extern => ItemKind::ExternBlock,
            "extern" => {
                is_extern = true;
                continue;
            }
            "const" | "unsafe" | "async" | "default" | "auto" | "safe" => continue,
            abi if is_extern && abi.ends_with('"') => continue,
            _ => return None,
        };
        return Some((kind, index));
    }
    None
}

/// Where the name stands in the macro call `path::name!(…)` that the tokens start with.
fn find_called_macro(tokens: &[Token]) -> Option<usize> {
    let mut name = usize::from(tokens.text(0) == "::");
    while tokens.is_name(name) && tokens.text(name + 1) == "::" {
        name += 2;
    }
    let is_call = tokens.text(name + 1) == "!" && matches!(tokens.text(name + 2), "(" | "[" | "{");
    if is_call && tokens.is_name(name) {
        Some(name)
    } else {
        None
    }
}

/// Where the header ends that the tokens start with, and where its item does.
///
/// One that lacks its semicolon or its body ends before the next item.
fn find_ends(tokens: &[Token], kind: ItemKind, keyword: usize) -> (usize, usize) {
    use ItemKind::{Alias, Constant, ExternBlock, Import, MacroCall};
    if kind == ExternBlock {
        return (keyword, tokens.after(keyword));
    }
    let takes_brackets = kind == MacroCall || tokens.text(keyword) == "macro_rules";
    let takes_braces = !matches!(kind, Constant | Alias | Import);
    let mut value = None;
    let mut open_angles = 0_usize;
    let mut end = keyword + 1;
    for index in tokens.level_from(keyword + 1) {
        end = tokens.after(index);
        match tokens[index].text.as_bytes() {
            b";" => return (value.unwrap_or(index), end),
            b"(" | b"[" if takes_brackets => {
                return (index, end + usize::from(tokens.text(end) == ";"));
            }
            // As in `Buffer<{ N + 1 }>`.
            b"{" if open_angles > 0 && matches!(tokens.text(end), ">" | ",") => {}
            b"{" if takes_braces => return (index, end),
            b"=" if kind == Constant && open_angles == 0 => value = value.or(Some(index)),
            b"<" if value.is_none() => open_angles += 1,
            b">" => open_angles = open_angles.saturating_sub(1),
            _ if open_angles == 0 && index > keyword + 1 && may_start_item(tokens, index) => {
                return (value.unwrap_or(index), index);
            }
            _ => {}
        }
    }
    (value.unwrap_or(end), end)
}

impl<'t, 'a> Item<'t, 'a> {
    /// The item that the tokens start with.
    pub(super) fn parse(tokens: &'t [Token<'a>]) -> Option<Item<'t, 'a>> {
        let attributes = attributes_len(tokens);
        let (visibility, visibility_len) = Visibility::parse(&tokens[attributes..]);
        let header_start = attributes + visibility_len;
        let rest = &tokens[header_start..];
        let (kind, keyword) =
            find_keyword(rest).or_else(|| Some((ItemKind::MacroCall, find_called_macro(rest)?)))?;
        let (header_end, end) = find_ends(rest, kind, keyword);
        let header = &rest[..header_end];
        let name = match (kind, header.text(keyword + 1)) {
            (ItemKind::Import | ItemKind::Impl | ItemKind::ExternBlock, _) => None,
            (ItemKind::MacroCall, _) => header.get(keyword),
            (ItemKind::ExternCrate, _) => header.last(),
            (_, "!" | "mut" | "ref") => header.get(keyword + 2),
            _ => header.get(keyword + 1),
        };
        let has_body = matches!(rest[..end].text(header_end), "(" | "[" | "{");
        Some(Item {
            kind,
            name: name.copied().filter(Token::is_name),
            visibility,
            tokens: &tokens[..header_start + end],
            attributes: &tokens[..attributes],
            header,
            body: if has_body {
                Some(rest.inside(header_end))
            } else {
                None
            },
            nesting: Nesting::default(),
            header_start,
            keyword,
        })
    }

    /// The variants of an enum, or the named fields of a struct or a variant.
    pub(super) fn members(&self) -> Vec<Item<'t, 'a>> {
        let (kind, list) = match self.kind {
            ItemKind::Enum => (ItemKind::Variant, ListKind::Expressions),
            _ => (ItemKind::Field, ListKind::Types),
        };
        let mut members = Vec::new();
        for tokens in list.split(self.body.unwrap_or_default()) {
            let attributes = attributes_len(tokens);
            let (visibility, visibility_len) = Visibility::parse(&tokens[attributes..]);
            let header_start = attributes + visibility_len;
            let (header, rest) = tokens[header_start..].split_before(&["{", "="]);
            if header.is_name(0) && (kind == ItemKind::Variant || header.text(1) == ":") {
                members.push(Item {
                    kind,
                    name: Some(header[0]),
                    visibility,
                    tokens,
                    attributes: &tokens[..attributes],
                    header,
                    body: if rest.text(0) == "{" {
                        Some(rest.inside(0))
                    } else {
                        None
                    },
                    nesting: Nesting::default(),
                    header_start,
                    keyword: 0,
                });
            }
        }
        members
    }

    /// The header from its keyword on, without such qualifiers as `unsafe`.
    pub fn unqualified_header(&self) -> &'t [Token<'a>] {
        &self.header[self.keyword..]
    }

    /// Whether this word, such as `async`, stands before its keyword.
    pub(super) fn has_qualifier(&self, word: &str) -> bool {
        self.header[..self.keyword].iter().any(|it| it.text == word)
    }

    pub(super) fn visibility_tokens(&self) -> &'t [Token<'a>] {
        &self.tokens[self.attributes.len()..self.header_start]
    }

    /// All of it but its attributes and visibility.
    pub(super) fn declaration(&self) -> &'t [Token<'a>] {
        &self.tokens[self.header_start..]
    }

    /// The body with its brackets, or the value with its `=`, and any semicolon.
    pub fn after_header(&self) -> &'t [Token<'a>] {
        &self.declaration()[self.header.len()..]
    }

    /// A hash of the attributes, the visibility and the header.
    pub(super) fn header_hash(&self) -> u64 {
        hash_tokens(&self.tokens[..self.header_start + self.header.len()])
    }

    /// Its bytes, with all white space and comments since the previous token.
    pub fn bytes_with_gap(&self) -> Range<usize> {
        self.tokens[0].gap_bytes().start..self.tokens.bytes().end
    }

    /// Its bytes in `text`, with its documentation and the comments right above it.
    pub fn bytes_with_comments(&self, text: &str) -> Range<usize> {
        comments_start(text, self.tokens[0].gap_bytes())..self.tokens.bytes().end
    }

    /// The parts of the header, if this is an `impl` that names a type.
    pub(super) fn impl_header(&self) -> Option<ImplHeader<'t, 'a>> {
        if self.kind != ItemKind::Impl {
            return None;
        }
        let mut rest = &self.unqualified_header()[1..];
        let mut generics = &rest[..0];
        if rest.text(0) == "<" {
            (generics, _) = rest[1..].split_before(&[">"]);
            rest = rest.get(generics.len() + 2..)?;
        }
        let rest = &rest[usize::from(rest.text(0) == "const")..];
        let (types, where_clause) = rest.split_before(&["where"]);
        let (of_trait, self_type) = match types.split_before(&["for"]) {
            (of_trait, [_, self_type @ ..]) => (Some(of_trait), self_type),
            (self_type, []) => (None, self_type),
        };
        if self_type.is_empty() {
            return None;
        }
        Some(ImplHeader {
            generics,
            of_trait,
            self_type,
            bounds: where_clause.get(1..).unwrap_or_default(),
        })
    }

    /// What this item brings into scope, if it is a `use`.
    pub(super) fn use_leaves(&self) -> Vec<UseLeaf<'t, 'a>> {
        let mut leaves = Vec::new();
        if self.kind == ItemKind::Import {
            add_use_leaves(&self.unqualified_header()[1..], &[], MAX_DEPTH, &mut leaves);
        }
        leaves
    }
}

/// `impl<generics> of_trait for self_type where bounds`
pub(super) struct ImplHeader<'t, 'a> {
    pub generics: &'t [Token<'a>],
    pub of_trait: Option<&'t [Token<'a>]>,
    pub self_type: &'t [Token<'a>],
    pub bounds: &'t [Token<'a>],
}

/// The type behind any references, such as `Parser<'a>` for `&'b mut Parser<'a>`.
pub(super) fn without_references<'t, 'a>(ty: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let is_prefix = |it: &&Token| it.kind == TokenKind::Lifetime || matches!(it.text, "&" | "mut");
    &ty[ty.iter().take_while(is_prefix).count()..]
}

/// The last segment of the path of a type or a trait, such as `Parser` for `&crate::Parser<'a>`.
pub(super) fn last_segment<'a>(ty: &[Token<'a>]) -> Option<&'a str> {
    let last = ty.outside_angles().filter(|it| ty.is_name(*it)).last()?;
    Some(ty[last].name())
}

/// The last segment of a type's path. Any other type, such as a slice, is written out.
pub(super) fn type_name(ty: &[Token]) -> String {
    let ty = without_references(ty);
    let is_path = !matches!(ty.text(0), "dyn" | "fn" | "unsafe" | "extern" | "for" | "*");
    match last_segment(ty) {
        Some(name) if is_path => name.to_owned(),
        _ => one_line(ty),
    }
}

/// One name that a `use` brings in.
pub(super) struct UseLeaf<'t, 'a> {
    /// Its entry in the innermost list.
    pub tokens: &'t [Token<'a>],
    /// The whole path. That of `a::{self}` is `a`.
    pub segments: Vec<Token<'a>>,
    /// The name after `as`, or `*`, or else the last segment.
    pub name: Token<'a>,
}

fn add_use_leaves<'t, 'a>(
    tree: &'t [Token<'a>],
    prefix: &[Token<'a>],
    depth_left: usize,
    leaves: &mut Vec<UseLeaf<'t, 'a>>,
) {
    let (path, rest) = tree.split_before(&["{", "*", "as"]);
    let mut segments = prefix.to_vec();
    segments.extend(path.iter().filter(|token| token.is_name()));
    if segments.len() > 1 {
        segments.pop_if(|last| last.text == "self");
    }
    if rest.text(0) != "{" {
        if let Some(name) = rest.last().or(segments.last()).copied() {
            leaves.push(UseLeaf {
                tokens: tree,
                segments,
                name,
            });
        }
    } else if depth_left > 0 {
        for branch in rest.inside(0).split_list(",") {
            add_use_leaves(branch, &segments, depth_left - 1, leaves);
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Import {
    /// `*` for a glob.
    pub name: String,
    pub path: Vec<String>,
}

impl From<UseLeaf<'_, '_>> for Import {
    fn from(leaf: UseLeaf) -> Import {
        Import {
            name: leaf.name.text.to_owned(),
            path: leaf.segments.iter().map(|it| it.text.to_owned()).collect(),
        }
    }
}

/// Every import of a text, whichever module or function it is in.
pub fn imports_in(text: &str) -> Vec<Import> {
    let tokens = tokenize(text);
    let items = items(&tokens);
    let leaves = items.iter().flat_map(Item::use_leaves);
    leaves.map(Import::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text of each item that has no parent.
    fn outer(text: &str) -> Vec<&str> {
        let tokens = tokenize(text);
        let items = outer_items(&tokens);
        items.map(|item| &text[item.tokens.bytes()]).collect()
    }

    #[test]
    fn an_item_ends_before_the_next_even_if_it_is_unfinished() {
        for first in [
            "const A: S = if a < b { S { x } } else { S::new() }.get();",
            "impl<const N: usize> A<{ N + 1 }> for B<{ N }, u8> {}",
            "pub(in crate::a) unsafe extern \"C\" fn a() -> &mut impl B where C: D, {}",
            "type A = unsafe fn(*const u8) -> *const B;",
            "use a::{b, c};",
            "unsafe extern \"C\" { fn a(); }",
            "#[cfg(a)] a::b!(c);",
            "macro_rules! a { () => {} }",
            "use a::b",
            "struct A(u8)",
            "const A: u8 = 1 << 2",
            "fn a(&self) -> Vec<u8>",
            "fn a() { b(; }",
        ] {
            for second in ["fn z() {}", "#[a] pub struct Z;", "impl Z {}"] {
                let text = format!("{first} {second}");
                assert_eq!(outer(&text), [first, second], "{text}");
            }
        }
    }

    #[test]
    fn each_item_knows_what_is_around_it() {
        let tokens = tokenize(
            "mod m {
                enum E { A = 1 << 2, B { map: Map<u8, u8>, len: u8 } }
                fn f() { let p: *const u8 = g(|| { struct Local; }); print!(); }
                cfg_if! { if #[cfg(a)] { static mut GATED: u8 = 1; } }
                macro_rules! make { () => { fn made() {} } }
            }",
        );
        let items = items(&tokens);
        let mut table = String::new();
        for item in &items[1..] {
            let nesting = item.nesting;
            let parent = items[nesting.parent.unwrap()].name.unwrap().text;
            table += &format!("{:?} {} in {parent}", item.kind, item.name.unwrap().text);
            table += if nesting.is_local { ", local" } else { "" };
            table += if nesting.is_in_macro {
                ", macro\n"
            } else {
                "\n"
            };
        }
        insta::assert_snapshot!(table, @"
        Enum E in m
        Variant A in E
        Variant B in E
        Field map in B
        Field len in B
        Function f in m
        Struct Local in f, local
        MacroCall cfg_if in m
        Constant GATED in m, macro
        Macro make in m
        Function made in make, local, macro
        ");
    }

    #[test]
    fn each_import_has_its_whole_path() {
        let imports = imports_in("use ::a::{self, b::{c as d, *}}; fn f() { use e as _; }");
        let row = |it: &Import| format!("{}={}", it.name, it.path.join("::"));
        let rows: Vec<String> = imports.iter().map(row).collect();
        assert_eq!(rows, ["a=a", "d=a::b::c", "*=a::b", "_=e"]);
    }

    #[test]
    fn deep_and_endless_text_is_read_in_one_pass() {
        for part in [
            "mod a {",
            "use a::{",
            "#[a]",
            "const a: b = {} ",
            "a::",
            "& impl ",
        ] {
            let text = part.repeat(50_000);
            assert!(items(&tokenize(&text)).len() <= 50_000, "{part}");
            assert!(imports_in(&text).is_empty(), "{part}");
        }
    }
}
