//! Parses a pattern and its template, and pairs their tokens.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use ra_ap_syntax::SyntaxKind::{
    self, ARG_LIST, ARRAY_EXPR, GENERIC_ARG_LIST, PARAM_LIST, PAREN_EXPR, PAREN_PAT, PAREN_TYPE,
    PARENTHESIZED_ARG_LIST, PATH, PATH_EXPR, PATH_TYPE, RECORD_EXPR_FIELD_LIST,
    RECORD_PAT_FIELD_LIST, SLICE_PAT, SOURCE_FILE, STMT_LIST, TOKEN_TREE, TUPLE_EXPR, TUPLE_PAT,
    TUPLE_STRUCT_PAT, TUPLE_TYPE, USE_TREE_LIST,
};
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::tree::{Fragment, Grammar, MACRO_ARGUMENTS, Node};
use crate::syntax::tokens::{Token, TokenKind, lex};
use crate::text::is_word_char;

const MAX_BYTES: usize = 4_000;
const MAX_DEPTH: usize = 100;
/// The nodes among whose children `$$$x` may stand.
const LISTS: &[SyntaxKind] = &[
    ARG_LIST,
    ARRAY_EXPR,
    GENERIC_ARG_LIST,
    MACRO_ARGUMENTS,
    PARAM_LIST,
    PARENTHESIZED_ARG_LIST,
    RECORD_EXPR_FIELD_LIST,
    RECORD_PAT_FIELD_LIST,
    SLICE_PAT,
    STMT_LIST,
    TUPLE_EXPR,
    TUPLE_PAT,
    TUPLE_STRUCT_PAT,
    TUPLE_TYPE,
    USE_TREE_LIST,
];

pub fn is_variable(text: &str) -> bool {
    text.starts_with('$') && text.trim_start_matches('$').chars().all(is_word_char)
}

pub fn is_list_variable(text: &str) -> bool {
    text.starts_with("$$$") && is_variable(text)
}

/// Splits a pattern at its variables, into the runs of tokens that every match has.
pub fn literal_runs(pattern: &str) -> Vec<Vec<Token<'_>>> {
    let mut runs = Vec::new();
    let mut run = Vec::new();
    let mut previous = "";
    for token in lex(pattern) {
        if token.text == "$" || token.text == "," {
            runs.push(std::mem::take(&mut run));
        } else if previous != "$" {
            run.push(token);
        }
        previous = token.text;
    }
    runs.push(run);
    runs.retain(|run| !run.is_empty());
    runs
}

/// Lists the names that a text must have for the pattern to match in it.
pub fn pattern_words(pattern: &str) -> Vec<&str> {
    let tokens = literal_runs(pattern).into_iter().flatten();
    let names = tokens.filter(|token| token.kind == TokenKind::Name);
    names.map(|token| token.text).collect()
}

/// A pattern and its template.
pub struct Rule<'a> {
    pub pattern: &'a str,
    pub template: &'a str,
    /// `Some($x)` is both an expression and a pattern, and matches as each.
    pub readings: Vec<Reading<'a>>,
}

/// A rule as one kind of syntax.
pub struct Reading<'a> {
    pub grammar: Grammar,
    pub pattern: Node,
    pub pattern_leaves: Vec<Leaf<'a>>,
    /// `None` if the template is not of this kind.
    pub template: Option<Template<'a>>,
}

pub struct Template<'a> {
    pub nodes: Vec<Node>,
    pub leaves: Vec<Leaf<'a>>,
}

impl Template<'_> {
    /// Whether a leaf is the name that a pattern gives to a variable.
    pub fn binds(&self, leaf: &Leaf) -> bool {
        let mut around = self.nodes.iter().flat_map(|it| it.path_to(&leaf.bytes));
        around.any(|it| it.kind == SyntaxKind::IDENT_PAT && it.bytes.end == leaf.bytes.end)
    }

    /// Whether the name at this index has generic arguments of its own.
    pub fn has_generics_after(&self, index: usize) -> bool {
        let next = self.leaves.get(index + 1);
        next.is_some_and(|next| next.parent == GENERIC_ARG_LIST && matches!(next.text, "::" | "<"))
    }
}

/// A token other than a comma, or a variable.
pub struct Leaf<'a> {
    pub text: &'a str,
    pub bytes: Range<usize>,
    /// The kind of the nearest node that holds more than this leaf.
    pub parent: SyntaxKind,
    /// Whether it is a name that starts a path.
    pub starts_path: bool,
    /// Whether it is a variable that is an operand or an element, and no token that a macro takes.
    pub is_operand: bool,
    /// In a template, the pattern's leaf with the same variable or name.
    pub source: Option<usize>,
    /// In a template, the pattern's leaf whose location in the layout it takes.
    pub counterpart: Option<usize>,
}

impl<'a> Rule<'a> {
    pub fn parse(pattern: &'a str, template: &'a str) -> Result<Rule<'a>> {
        let known = variables(pattern, "pattern")?;
        for variable in variables(template, "template")? {
            ensure!(
                known.contains(&variable),
                "the template has `{variable}`, and the pattern does not"
            );
        }
        let mut readings = Vec::new();
        for grammar in [
            Grammar::Expressions,
            Grammar::Types,
            Grammar::Pattern,
            Grammar::Statements,
        ] {
            // An expression is a statement too, but its template must then not be several.
            if grammar != Grammar::Statements || readings.is_empty() {
                readings.extend(Reading::parse(pattern, template, grammar)?);
            }
        }
        let Some(first) = readings.first() else {
            bail!("the pattern does not parse as one expression, type, pattern or statement");
        };
        let expected = match first.grammar {
            Grammar::Expressions => "one expression",
            Grammar::Types => "one type",
            Grammar::Pattern => "one pattern",
            Grammar::Statements | Grammar::File => "statements",
        };
        ensure!(
            readings.iter().any(|reading| reading.template.is_some()),
            "the template does not parse as {expected}, as the pattern does"
        );
        Ok(Rule {
            pattern,
            template,
            readings,
        })
    }
}

impl<'a> Reading<'a> {
    fn parse(pattern: &'a str, template: &'a str, grammar: Grammar) -> Result<Option<Self>> {
        let nodes = parse_side(pattern, grammar, "pattern")?;
        let Some(Ok([mut root])) = nodes.map(<[Node; 1]>::try_from) else {
            return Ok(None);
        };
        let pattern_leaves = leaves(pattern, std::slice::from_ref(&root));
        for leaf in &pattern_leaves {
            let path = root.path_to(&leaf.bytes);
            ensure!(
                !path.iter().any(|node| node.is_broken),
                "a macro's arguments in the pattern must be expressions, types or statements"
            );
            ensure!(
                !is_list_variable(leaf.text) || LISTS.contains(&leaf.parent),
                "`{}` must stand in a list, such as the arguments of a call",
                leaf.text
            );
        }
        let mut parsed = None;
        if let Some(nodes) = parse_side(template, grammar, "template")?
            && (nodes.len() == 1 || grammar == Grammar::Statements)
        {
            // A path can replace another wherever that stands, as in `Old::new()` or `impl Old`.
            let is_path = |node: &Node| matches!(node.kind, PATH_EXPR | PATH_TYPE);
            if is_path(&root) && nodes.iter().all(is_path) && !is_variable(root.text(pattern)) {
                root = root.children.remove(0);
            }
            let mut leaves = leaves(template, &nodes);
            pair_leaves(&pattern_leaves, &mut leaves);
            parsed = Some(Template { nodes, leaves });
        }
        Ok(Some(Reading {
            grammar,
            pattern: root,
            pattern_leaves,
            template: parsed,
        }))
    }
}

/// Lists the variables of a pattern or a template, each with its `$` or `$$$`.
fn variables<'a>(text: &'a str, side: &str) -> Result<Vec<&'a str>> {
    ensure!(
        text.len() <= MAX_BYTES,
        "the {side} is longer than {MAX_BYTES} bytes"
    );
    let mut variables = Vec::new();
    let mut end = 0;
    for token in lex(text) {
        if token.text != "$" || token.start < end {
            continue;
        }
        let name = text[token.start..].trim_start_matches('$');
        let rest = name.trim_start_matches(is_word_char);
        end = text.len() - rest.len();
        let variable = &text[token.start..end];
        let dollars = text.len() - token.start - name.len();
        ensure!(
            matches!(dollars, 1 | 3)
                && name.starts_with(|c: char| c.is_alphabetic() || c == '_')
                && !text[..token.start].ends_with(is_word_char),
            "`{variable}` in the {side} is no variable: write `$name` or `$$$name` as a word of its own"
        );
        variables.push(variable);
    }
    Ok(variables)
}

/// Parses a pattern or a template. Returns `None` if it is not of this grammar.
fn parse_side(text: &str, grammar: Grammar, side: &str) -> Result<Option<Vec<Node>>> {
    let code = text.replace('$', "_");
    let Fragment { mut nodes, errors } =
        Fragment::parse(&code, 0..code.len(), grammar, &|_, _| true);
    let tokens: Vec<Token> = lex(text).collect();
    // Neither a comma nor an unmatched bracket may reach into what the code was parsed in.
    let starts_alike = nodes.first().map(|it| it.bytes.start) == tokens.first().map(|it| it.start);
    let ends_alike = nodes.last().map(|it| it.bytes.end) == tokens.last().map(Token::end);
    let has_loose_token = nodes.iter().any(|node| node.children.is_empty());
    if !errors.is_empty() || !starts_alike || !ends_alike || has_loose_token {
        return Ok(None);
    }
    for node in &mut nodes {
        let depth = adapt_to_variables(node, text);
        ensure!(depth <= MAX_DEPTH, "the {side} is nested too deeply");
    }
    Ok(Some(nodes))
}

/// Makes a tuple of each `($$$x)`, and returns the depth of the tree.
fn adapt_to_variables(node: &mut Node, text: &str) -> usize {
    if let [_, inner, _] = &node.children[..]
        && is_list_variable(inner.text(text))
    {
        node.kind = match node.kind {
            PAREN_EXPR => TUPLE_EXPR,
            PAREN_PAT => TUPLE_PAT,
            PAREN_TYPE => TUPLE_TYPE,
            other => other,
        };
    }
    let mut depth = 0;
    for child in &mut node.children {
        depth = depth.max(adapt_to_variables(child, text));
    }
    depth + 1
}

fn leaves<'a>(text: &'a str, nodes: &[Node]) -> Vec<Leaf<'a>> {
    let mut leaves = Vec::new();
    for root in nodes {
        let mut pending = vec![root];
        while let Some(node) = pending.pop() {
            pending.extend(node.children.iter().rev());
            if !node.children.is_empty() {
                continue;
            }
            let path = root.path_to(&node.bytes);
            let parent = path.iter().rfind(|outer| outer.bytes != node.bytes);
            let innermost_path = path.iter().rfind(|outer| outer.kind == PATH);
            let is_parsed = |outer: &&Node| !outer.is_broken && outer.kind != TOKEN_TREE;
            let leaf = node.text(text);
            leaves.push(Leaf {
                text: leaf,
                bytes: node.bytes.clone(),
                parent: parent.map_or(SOURCE_FILE, |parent| parent.kind),
                starts_path: innermost_path.is_some_and(|it| it.bytes.start == node.bytes.start),
                is_operand: is_variable(leaf)
                    && !is_list_variable(leaf)
                    && path.iter().all(is_parsed),
                source: None,
                counterpart: None,
            });
        }
    }
    leaves
}

/// Finds the `source` and the `counterpart` of each of the template's leaves.
fn pair_leaves(pattern: &[Leaf], template: &mut [Leaf]) {
    for index in 0..template.len() {
        let text = template[index].text;
        if is_variable(text) || text.ends_with(is_word_char) {
            let earlier = template[..index].iter().filter(|it| it.text == text);
            let mut same = (0..pattern.len()).filter(|other| pattern[*other].text == text);
            template[index].source = same.clone().nth(earlier.count()).or_else(|| same.next());
        }
    }
    // Any operand can take the location of another, but a bracket only that of one of its kind.
    let key = |leaf: &Leaf| {
        if is_variable(leaf.text) || leaf.text.ends_with(is_word_char) {
            None
        } else {
            Some((leaf.text.to_owned(), leaf.parent))
        }
    };
    let old: Vec<_> = pattern.iter().map(key).collect();
    let new: Vec<_> = template.iter().map(key).collect();
    for operation in capture_diff_slices(Algorithm::Myers, &old, &new) {
        if matches!(operation, DiffOp::Equal { .. }) {
            for (old, new) in operation.old_range().zip(operation.new_range()) {
                template[new].counterpart = Some(old);
            }
        }
    }
}
