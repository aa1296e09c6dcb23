//! Finds the matches of a rule in a tree, and the code that may be one but has no syntax.

use std::cmp::Reverse;
use std::ops::Range;

use ra_ap_syntax::SyntaxKind::{
    COLON2, EXPR_STMT, GENERIC_ARG_LIST, IMPL, LET_EXPR, LET_STMT, PATH, PATH_SEGMENT, PATH_TYPE,
    RECORD_EXPR_FIELD, RECORD_PAT_FIELD, SEMICOLON, TOKEN_TREE, USE, USE_TREE_LIST,
};
use ra_ap_syntax::{AstNode, ast};

use super::Obstacle;
use super::rule::{
    Reading, Rule, Template, is_list_variable, is_variable, literal_runs, pattern_words,
};
use super::tree::{ATTRIBUTED, Grammar, MACRO_ARGUMENTS, Node, Tree, encloses};
use crate::syntax::tokens::{Token, hash_tokens, lex, tokenize};

pub struct Match<'a> {
    pub reading: &'a Reading<'a>,
    /// The [`Tree::code`] that it is in.
    pub code: &'a str,
    pub bytes: Range<usize>,
    /// The nearest node that holds more than the match, unless that is broken.
    pub parent: Option<&'a Node>,
    /// One for each of the pattern's leaves.
    pub captures: Vec<Capture<'a>>,
    /// Whether it is a struct's field in shorthand, which then needs its name written out.
    pub is_shorthand: bool,
    pub obstacle: Option<Obstacle>,
}

/// The code that one of the pattern's leaves has matched.
#[derive(Clone)]
pub struct Capture<'a> {
    /// Empty for an empty list, and for the name and the colon that a shorthand field omits.
    pub nodes: &'a [Node],
    pub bytes: Range<usize>,
    /// With the start of its path and its generic arguments, where the pattern has none.
    pub extended: Range<usize>,
}

/// Finds all matches, nested ones too, in source order with the outer ones first.
pub fn find_matches<'a>(rule: &'a Rule, trees: &'a [Tree]) -> Vec<Match<'a>> {
    let mut matches = Vec::new();
    for tree in trees {
        let mut search = Search {
            rule,
            code: &tree.code,
            ancestors: Vec::new(),
            matches: &mut matches,
        };
        search.visit(&tree.root);
    }
    matches.sort_by_key(|it| (it.bytes.start, Reverse(it.bytes.end), it.obstacle));
    matches.dedup_by_key(|it| it.bytes.clone());
    matches
}

struct Search<'a, 'm> {
    rule: &'a Rule<'a>,
    code: &'a str,
    ancestors: Vec<&'a Node>,
    matches: &'m mut Vec<Match<'a>>,
}

impl<'a> Search<'a, '_> {
    fn visit(&mut self, node: &'a Node) {
        for reading in &self.rule.readings {
            self.try_reading(reading, node);
        }
        self.ancestors.push(node);
        for child in node.children.iter().filter(|it| !it.children.is_empty()) {
            self.visit(child);
        }
        self.ancestors.pop();
    }

    fn try_reading(&mut self, reading: &'a Reading, node: &'a Node) {
        let is_candidate = match reading.grammar {
            _ if !is_variable(reading.pattern.text(self.rule.pattern)) => {
                reading.pattern.kind == node.kind
            }
            Grammar::Expressions => ast::Expr::can_cast(node.kind),
            Grammar::Types => ast::Type::can_cast(node.kind),
            _ => ast::Pat::can_cast(node.kind),
        };
        if !is_candidate || node.is_broken {
            return;
        }
        let mut matcher = Matcher {
            pattern: self.rule.pattern,
            reading,
            code: self.code,
            ancestors: &self.ancestors,
            captures: Vec::new(),
            path_start: None,
        };
        let pattern = std::slice::from_ref(&reading.pattern);
        if !matcher.run(pattern, std::slice::from_ref(node), None) {
            return;
        }
        let mut outer = self.ancestors.iter().rev();
        let parent = outer.clone().find(|it| it.bytes != node.bytes);
        let is_field = |it: &&Node| matches!(it.kind, RECORD_EXPR_FIELD | RECORD_PAT_FIELD);
        let mut found = Match {
            reading,
            code: self.code,
            bytes: node.bytes.clone(),
            parent: parent.copied().filter(|it| !it.is_broken),
            captures: matcher.captures,
            is_shorthand: outer.any(|it| it.bytes == node.bytes && is_field(it)),
            obstacle: None,
        };
        found.obstacle = self.obstacle(&found);
        self.matches.push(found);
    }

    /// Whether the template puts captured code after a binding of its own for a name in that code.
    fn would_capture(&self, found: &Match, template: &Template) -> bool {
        let mut bound = Vec::new();
        for leaf in &template.leaves {
            match leaf.source {
                None if leaf.text.starts_with(char::is_lowercase) && template.binds(leaf) => {
                    bound.push(leaf.text);
                }
                Some(source) if is_variable(leaf.text) => {
                    let mut tokens = lex(&self.code[found.captures[source].bytes.clone()]);
                    if !bound.is_empty() && tokens.any(|it| bound.contains(&it.text)) {
                        return true;
                    }
                }
                _ => {}
            }
        }
        false
    }

    fn obstacle(&self, found: &Match) -> Option<Obstacle> {
        let Some(template) = &found.reading.template else {
            return Some(Obstacle::OtherSyntax);
        };
        if self.would_capture(found, template) {
            return Some(Obstacle::Capture);
        }
        let is_within = |kind| self.ancestors.iter().any(|it| it.kind == kind);
        let mut obstacle = None;
        let leaves = found.reading.pattern_leaves.iter();
        for (index, (leaf, capture)) in leaves.zip(&found.captures).enumerate() {
            if is_variable(leaf.text) {
                continue;
            }
            let repeat = template
                .leaves
                .iter()
                .position(|it| it.source == Some(index));
            if capture.extended.end > capture.bytes.end
                && repeat.is_none_or(|repeat| template.has_generics_after(repeat))
            {
                return Some(Obstacle::GenericArguments);
            }
            let has_prefix = capture.extended.start < capture.bytes.start
                || (index == 0 && is_within(USE_TREE_LIST));
            if has_prefix
                && is_within(USE)
                && repeat.is_none_or(|repeat| !template.leaves[repeat].starts_path)
            {
                return Some(Obstacle::Import);
            }
            if &self.code[capture.bytes.clone()] == "Self" && leaf.text != "Self" {
                obstacle = Some(Obstacle::SelfPath);
            }
        }
        obstacle
    }
}

/// What remains to be matched after the children of a node.
struct Remainder<'a, 'r> {
    pattern: &'a [Node],
    nodes: &'a [Node],
    outer: Option<&'r Remainder<'a, 'r>>,
}

struct Matcher<'a, 's> {
    pattern: &'a str,
    reading: &'a Reading<'a>,
    code: &'a str,
    ancestors: &'s [&'a Node],
    captures: Vec<Capture<'a>>,
    /// Where the path of the next leaf starts, if the pattern has only the end of that path.
    path_start: Option<usize>,
}

impl<'a> Matcher<'a, '_> {
    /// Matches siblings and then all that remains, so that a list can give back elements if a later
    /// part fails. A failure leaves the captures as they were.
    fn run(
        &mut self,
        pattern: &'a [Node],
        nodes: &'a [Node],
        outer: Option<&Remainder<'a, '_>>,
    ) -> bool {
        if let [generics, later @ ..] = nodes
            && generics.kind == GENERIC_ARG_LIST
            && pattern.first().is_none_or(|it| it.kind != GENERIC_ARG_LIST)
            && let Some(name) = self.captures.last_mut()
        {
            name.extended.end = generics.bytes.end;
            return self.run(pattern, later, outer);
        }
        let [wanted, pattern @ ..] = pattern else {
            return nodes.is_empty()
                && outer.is_none_or(|it| self.run(it.pattern, it.nodes, it.outer));
        };
        let text = wanted.text(self.pattern);
        if is_list_variable(text) {
            // `[x; n]` is no list.
            let elements = nodes.iter().take_while(|it| it.kind != SEMICOLON).count();
            let mut lengths = 0..=elements;
            return lengths.any(|length| self.capture(nodes.split_at(length), pattern, outer));
        }
        let [node, later @ ..] = nodes else {
            return false;
        };
        if is_variable(text) {
            return may_capture(wanted, node) && self.capture(nodes.split_at(1), pattern, outer);
        }
        if wanted.children.is_empty() {
            let found = node.text(self.code);
            let is_equal = found == text || (found == "Self" && self.is_self_type(text));
            return is_equal && self.capture(nodes.split_at(1), pattern, outer);
        }
        let remainder = Remainder {
            pattern,
            nodes: later,
            outer,
        };
        wanted.kind == node.kind && self.run_children(wanted, node, &remainder)
    }

    fn run_children(&mut self, wanted: &'a Node, node: &'a Node, rest: &Remainder<'a, '_>) -> bool {
        let mut pattern = &wanted.children[..];
        let mut nodes = &node.children[..];
        let count = self.captures.len();
        match (node.kind, pattern, nodes) {
            (kind, [_, all, _], _)
                if kind == MACRO_ARGUMENTS && is_list_variable(all.text(self.pattern)) => {}
            _ if node.is_broken => return false,
            (PATH | PATH_SEGMENT, _, _) => {
                let separator = |nodes: &[Node]| nodes.iter().position(|it| it.kind == COLON2);
                if let (None, Some(index)) = (separator(pattern), separator(nodes)) {
                    self.path_start.get_or_insert(node.bytes.start);
                    nodes = &nodes[index + 1..];
                }
            }
            (RECORD_EXPR_FIELD | RECORD_PAT_FIELD, [name, _, _], [shorthand]) => {
                let field = shorthand.text(self.code).rsplit(' ').next();
                if field != Some(name.text(self.pattern)) {
                    return false;
                }
                let omitted = Capture {
                    nodes: &[],
                    bytes: node.bytes.start..node.bytes.start,
                    extended: node.bytes.start..node.bytes.start,
                };
                self.captures.resize(count + 2, omitted);
                pattern = &pattern[2..];
            }
            _ => {}
        }
        let is_match = self.run(pattern, nodes, Some(rest));
        if !is_match {
            self.captures.truncate(count);
            self.path_start = None;
        }
        is_match
    }

    /// Takes some nodes for the next leaf, and matches the later ones.
    fn capture(
        &mut self,
        (nodes, later): (&'a [Node], &'a [Node]),
        pattern: &'a [Node],
        outer: Option<&Remainder<'a, '_>>,
    ) -> bool {
        let index = self.captures.len();
        let bytes = match (nodes.first(), nodes.last()) {
            (Some(first), Some(last)) => first.bytes.start..last.bytes.end,
            _ => 0..0,
        };
        let leaves = &self.reading.pattern_leaves;
        let name = leaves[index].text;
        let hash = |bytes: &Range<usize>| hash_tokens(&tokenize(&self.code[bytes.clone()]));
        if is_variable(name)
            && let Some(first) = leaves[..index].iter().position(|it| it.text == name)
            && hash(&self.captures[first].bytes) != hash(&bytes)
        {
            return false;
        }
        self.captures.push(Capture {
            nodes,
            extended: self.path_start.take().unwrap_or(bytes.start)..bytes.end,
            bytes,
        });
        let is_match = self.run(pattern, later, outer);
        if !is_match {
            self.captures.truncate(index);
        }
        is_match
    }

    /// Whether `Self` is the type of this name here. A pattern that is only the name asks for no more.
    fn is_self_type(&self, name: &str) -> bool {
        let Some(block) = self.ancestors.iter().rfind(|it| it.kind == IMPL) else {
            return false;
        };
        let written = block.children.iter().rfind(|it| it.kind == PATH_TYPE);
        let path = written.and_then(|it| it.text(self.code).split('<').next());
        self.reading.pattern_leaves.len() > 1
            && path.is_some_and(|path| path.rsplit("::").next() == Some(name))
    }
}

/// Whether a variable that was parsed as `wanted` can stand for this node.
fn may_capture(wanted: &Node, node: &Node) -> bool {
    let node = match node.children.last() {
        Some(inner) if node.kind == ATTRIBUTED => inner,
        _ => node,
    };
    let is_statement = matches!(node.kind, EXPR_STMT | LET_STMT | LET_EXPR);
    wanted.children.is_empty() || !(node.children.is_empty() || is_statement)
}

/// Finds where the pattern's most telling tokens stand in code that has no tree, or a broken one:
/// in the body of a `macro_rules!`, in an attribute, or beside a syntax error.
pub fn find_lookalikes(rule: &Rule, trees: &[Tree], matches: &[Match]) -> Vec<Range<usize>> {
    let words = pattern_words(rule.pattern);
    let names = |run: &[Token]| run.iter().filter(|token| token.is_name()).count();
    let runs = literal_runs(rule.pattern).into_iter();
    let Some(anchor) = runs.max_by_key(|run| (names(run), run.len())) else {
        return Vec::new();
    };
    let captures = matches.iter().flat_map(|found| {
        let leaves = found.reading.pattern_leaves.iter().zip(&found.captures);
        leaves.filter(|(leaf, _)| !is_variable(leaf.text))
    });
    let mut matched: Vec<usize> = captures.map(|(_, it)| it.bytes.start).collect();
    matched.sort_unstable();

    let mut lookalikes = Vec::new();
    for tree in trees {
        let tokens: Vec<Token> = lex(&tree.code).collect();
        for (index, window) in tokens.windows(anchor.len()).enumerate() {
            let is_defined = index > 0 && matches!(tokens[index - 1].text, "fn" | "$");
            if !window.iter().zip(&anchor).all(|(a, b)| a.text == b.text) || is_defined {
                continue;
            }
            let bytes = window[0].start..window[anchor.len() - 1].end();
            let path = tree.root.path_to(&bytes);
            let is_whole = |it: &&&Node| !it.children.is_empty() && encloses(&it.bytes, &bytes);
            if let Some(node) = path.iter().rfind(is_whole)
                && (node.is_broken || node.kind == TOKEN_TREE)
                && matched.binary_search(&bytes.start).is_err()
                && words.iter().all(|it| node.text(&tree.code).contains(it))
            {
                lookalikes.push(bytes);
            }
        }
    }
    lookalikes
}
