//! The syntax tree that patterns are matched on, of a file's code and of its doctests.
//!
//! It is that of `ra_ap_syntax` without comments and commas, and with the arguments of macro calls
//! parsed too. Every offset is one of the file.

use std::ops::Range;

use ra_ap_syntax::SyntaxKind::{self, ATTR, COMMA, ERROR, MACRO_CALL, SOURCE_FILE, TOKEN_TREE};
use ra_ap_syntax::{Edition, NodeOrToken, SourceFile, SyntaxElement};

use crate::syntax::documentation::Documentation;
use crate::syntax::tokens::lex_with_comments;
use crate::text::{bom_length, is_word_char};

/// The kind of a macro's parsed arguments, with their brackets.
pub const MACRO_ARGUMENTS: SyntaxKind = SyntaxKind::MACRO_STMTS;
/// The kind of a node that holds attributes, and then what they apply to.
pub const ATTRIBUTED: SyntaxKind = SyntaxKind::TOMBSTONE;

/// Decides by a macro's name and the bytes of its arguments whether those are worth parsing.
pub type MacroFilter<'a> = &'a dyn Fn(&str, &Range<usize>) -> bool;

pub struct Node {
    pub kind: SyntaxKind,
    pub bytes: Range<usize>,
    /// Empty for a token.
    pub children: Vec<Node>,
    /// Whether it has a syntax error. One in the arguments of a macro call within does not count.
    pub is_broken: bool,
}

impl Node {
    fn from_children(kind: SyntaxKind, children: Vec<Node>) -> Option<Node> {
        Some(Node {
            kind,
            bytes: children.first()?.bytes.start..children.last()?.bytes.end,
            children,
            is_broken: false,
        })
    }

    pub fn text<'a>(&self, code: &'a str) -> &'a str {
        &code[self.bytes.clone()]
    }

    /// Lists the nodes that enclose these bytes, from this one inwards.
    pub fn path_to(&self, bytes: &Range<usize>) -> Vec<&Node> {
        let mut path = vec![self];
        loop {
            let children = &path[path.len() - 1].children;
            let index = children.partition_point(|child| child.bytes.end <= bytes.start);
            match children.get(index) {
                Some(child) if encloses(&child.bytes, bytes) => path.push(child),
                _ => return path,
            }
        }
    }
}

pub fn encloses(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// What a piece of code is parsed as.
#[derive(Clone, Copy, PartialEq)]
pub enum Grammar {
    File,
    Expressions,
    Types,
    Pattern,
    Statements,
}

/// The nodes of a piece of code, and the offsets of its syntax errors in ascending order.
pub struct Fragment {
    pub nodes: Vec<Node>,
    pub errors: Vec<usize>,
}

impl Fragment {
    pub fn parse(code: &str, bytes: Range<usize>, grammar: Grammar, filter: MacroFilter) -> Self {
        let (before, after) = match grammar {
            Grammar::File => ("", ""),
            Grammar::Expressions => ("const C: T = [", "\n];"),
            Grammar::Types => ("type T = (", "\n);"),
            Grammar::Pattern => ("const C: T = match x { ", "\n=> 0 };"),
            Grammar::Statements => ("fn f() {", "\n}"),
        };
        // But for `try!`, this edition's grammar accepts nearly all code of the others.
        let piece = code[bytes.clone()].replace("try!", "tr_!");
        let parse = SourceFile::parse(&format!("{before}{piece}{after}"), Edition::Edition2021);
        let mut builder = Builder {
            code,
            bytes,
            shift: before.len(),
            errors: Vec::new(),
            filter,
        };
        for error in parse.errors() {
            let offset = builder.offset(error.range().start().into());
            builder.errors.push(offset);
        }
        builder.errors.sort_unstable();
        let mut nodes = Vec::new();
        builder.add(parse.syntax_node().into(), &mut nodes);
        Fragment {
            nodes,
            errors: builder.errors,
        }
    }
}

struct Builder<'a> {
    code: &'a str,
    bytes: Range<usize>,
    /// The length of what was put before the code to parse it.
    shift: usize,
    errors: Vec<usize>,
    filter: MacroFilter<'a>,
}

impl Builder<'_> {
    fn offset(&self, parsed: usize) -> usize {
        (self.bytes.start + parsed.saturating_sub(self.shift)).min(self.bytes.end)
    }

    /// Adds an element to `nodes`, or its children if it reaches into what was put around the code.
    fn add(&self, element: SyntaxElement, nodes: &mut Vec<Node>) {
        let kind = element.kind();
        let parsed = Range::<usize>::from(element.text_range());
        let bytes = self.offset(parsed.start)..self.offset(parsed.end);
        let is_inside = bytes.len() == parsed.len();
        let NodeOrToken::Node(node) = element else {
            if is_inside && !bytes.is_empty() && !kind.is_trivia() && kind != COMMA {
                nodes.push(Node {
                    kind,
                    bytes,
                    children: Vec::new(),
                    is_broken: false,
                });
            }
            return;
        };
        let parent = node.parent().map(|parent| parent.kind());
        if !is_inside || kind == SOURCE_FILE || (kind == TOKEN_TREE && parent == Some(TOKEN_TREE)) {
            for child in node.children_with_tokens() {
                self.add(child, nodes);
            }
            return;
        }
        let mut children: Vec<Node> = Vec::new();
        for child in node.children_with_tokens() {
            self.add(child, &mut children);
        }
        if kind == MACRO_CALL {
            self.parse_arguments(&mut children);
        }
        let attributes = children.iter().take_while(|it| it.kind == ATTR).count();
        let mut outer: Vec<Node> = children.drain(..attributes).collect();
        outer.extend(self.node(kind, children));
        if attributes == 0 {
            nodes.append(&mut outer);
        } else {
            nodes.extend(self.node(ATTRIBUTED, outer));
        }
    }

    fn node(&self, kind: SyntaxKind, children: Vec<Node>) -> Option<Node> {
        let mut node = Node::from_children(kind, children)?;
        let Range { start, end } = node.bytes;
        let next_error = self.errors.partition_point(|offset| *offset <= start);
        // In `quote!`, `#name` is one operand.
        let is_interpolated = self.code[..start].ends_with(['#', '$']);
        node.is_broken = kind == ERROR
            || is_interpolated
            || self.errors.get(next_error).is_some_and(|it| *it < end);
        Some(node)
    }

    /// Replaces the tokens of a macro call's arguments with their syntax. If no grammar fits, the
    /// parser's recovery still finds most expressions, as in `json!`.
    fn parse_arguments(&self, call: &mut [Node]) {
        let Some(index) = call.iter().position(|it| it.kind == TOKEN_TREE) else {
            return;
        };
        let name = self.code[..call[index].bytes.start].trim_end_matches(|c| !is_word_char(c));
        let name = &name[name.trim_end_matches(is_word_char).len()..];
        let arguments = &mut call[index];
        let [open, .., close] = &arguments.children[..] else {
            return;
        };
        let is_closed = matches!(close.text(self.code), ")" | "]" | "}");
        if !is_closed || !(self.filter)(name, &arguments.bytes) {
            return;
        }
        let inside = open.bytes.end..close.bytes.start;
        let parse = |bytes, grammar| Fragment::parse(self.code, bytes, grammar, self.filter);
        let mut fragment = parse(inside.clone(), Grammar::Expressions);
        if name.ends_with("matches")
            && let Some(value) = fragment.nodes.first()
            && let Some(comma) = self.code[value.bytes.end..inside.end].find(',')
        {
            let pattern = parse(value.bytes.end + comma + 1..inside.end, Grammar::Pattern);
            if pattern.errors.is_empty() && !value.is_broken {
                fragment.nodes.truncate(1);
                fragment.nodes.extend(pattern.nodes);
                fragment.errors.clear();
            }
        }
        if !fragment.errors.is_empty() {
            fragment = parse(inside.clone(), Grammar::Statements);
        }
        if !fragment.errors.is_empty() {
            let types = parse(inside, Grammar::Types);
            if types.errors.is_empty() {
                fragment = types;
            }
        }
        let last = arguments.children.len() - 1;
        arguments.children.splice(1..last, fragment.nodes);
        arguments.kind = MACRO_ARGUMENTS;
        arguments.is_broken = !fragment.errors.is_empty();
    }
}

/// A file's own code, or that of all its doctests.
pub struct Tree {
    /// The file, with spaces in place of all else.
    pub code: String,
    pub root: Node,
    pub errors: Vec<usize>,
}

impl Tree {
    /// Parses a Rust file, or a Markdown file that is included as documentation.
    pub fn parse_all(text: &str, is_markdown: bool, filter: MacroFilter) -> Vec<Tree> {
        let mut trees = Vec::new();
        let documentation = if is_markdown {
            Documentation::from_markdown(text)
        } else {
            let whole = bom_length(text)..text.len();
            let whole = std::slice::from_ref(&whole);
            let code = blank_except(text, whole);
            trees.push(Tree::parse(code, whole, Grammar::File, filter));
            Documentation::from_comments(text, lex_with_comments(text))
        };
        let blocks = documentation.doctests;
        let extent = |block: &Vec<Range<usize>>| Some(block.first()?.start..block.last()?.end);
        let extents: Vec<_> = blocks.iter().filter_map(extent).collect();
        if !extents.is_empty() {
            let code = blank_except(text, &blocks.concat());
            trees.push(Tree::parse(code, &extents, Grammar::Statements, filter));
        }
        trees
    }

    fn parse(code: String, pieces: &[Range<usize>], grammar: Grammar, filter: MacroFilter) -> Tree {
        let mut children = Vec::new();
        let mut errors = Vec::new();
        for bytes in pieces {
            let fragment = Fragment::parse(&code, bytes.clone(), grammar, filter);
            children.extend(fragment.nodes);
            errors.extend(fragment.errors);
        }
        let root = Node {
            kind: SOURCE_FILE,
            bytes: 0..code.len(),
            children,
            is_broken: !errors.is_empty(),
        };
        Tree { code, root, errors }
    }
}

/// Replaces all but the kept bytes and the line endings with spaces, so that every offset holds.
fn blank_except(text: &str, kept: &[Range<usize>]) -> String {
    let mut code = String::with_capacity(text.len());
    for bytes in kept.iter().chain([&(text.len()..text.len())]) {
        for byte in text[code.len()..bytes.start].bytes() {
            code.push(match byte {
                b'\n' | b'\r' => char::from(byte),
                _ => ' ',
            });
        }
        code += &text[bytes.clone()];
    }
    code
}
