//! Writes a text with its matches replaced, and keeps their layout and comments.
//!
//! Nothing here knows of precedence. Each piece that is put into other code is noted as an
//! [`Insertion`], and the caller asks for parentheses around those that the parser takes apart.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use ra_ap_syntax::SyntaxKind::{
    self, ARG_LIST, PAREN_EXPR, PATH, RECORD_EXPR_FIELD, RECORD_PAT_FIELD, TUPLE_EXPR, TUPLE_PAT,
    TUPLE_TYPE,
};
use ra_ap_syntax::{AstNode, ast};

use super::matcher::Match;
use super::rule::{Leaf, Rule, Template, is_list_variable, is_variable};
use super::tree::{Grammar, MACRO_ARGUMENTS, Node, encloses};
use crate::syntax::tokens::{Token, lex, lex_with_comments};
use crate::text::{is_word_char, with_line_endings_at};

/// A template that repeats a variable doubles the text with each level of nested matches.
pub const MAX_RESULT_BYTES: usize = 8 << 20;

/// A match's whole replacement, or one variable in it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot {
    pub match_index: usize,
    /// The index of the template's leaf.
    leaf: Option<usize>,
}

impl Slot {
    pub fn whole(self) -> Slot {
        Slot { leaf: None, ..self }
    }
}

/// Code that must parse as one node where it now stands.
pub struct Insertion {
    pub slot: Slot,
    /// The index of the outermost match around it.
    pub outermost: usize,
    /// The kind of node of which it must be a child, where that is known.
    pub parent: Option<SyntaxKind>,
    pub bytes: Range<usize>,
}

#[derive(Default)]
pub struct Rendered {
    pub text: String,
    /// Each comes after those that are within it.
    pub insertions: Vec<Insertion>,
    /// The bytes of each replacement.
    pub replacements: Vec<Range<usize>>,
    /// The indexes of the matches that were replaced, and of those whose text has changed by it.
    pub replaced: BTreeSet<usize>,
    pub changed: BTreeSet<usize>,
}

pub fn render(rule: &Rule, text: &str, matches: &[Match], wrapped: &HashSet<Slot>) -> Rendered {
    let mut renderer = Renderer {
        rule,
        text,
        matches,
        wrapped,
        open: Vec::new(),
        out: Rendered::default(),
    };
    renderer.copy(0..text.len());
    renderer.out
}

struct Renderer<'a> {
    rule: &'a Rule<'a>,
    text: &'a str,
    matches: &'a [Match<'a>],
    wrapped: &'a HashSet<Slot>,
    /// The matches that are being replaced, from the outermost.
    open: Vec<usize>,
    out: Rendered,
}

impl Renderer<'_> {
    /// Appends text, with a space if it would join the last token or open a comment.
    fn push(&mut self, text: &str) {
        let out = &mut self.out.text;
        if (out.ends_with(is_word_char) && text.starts_with(is_word_char))
            || (out.ends_with('/') && text.starts_with(['*', '/']))
        {
            out.push(' ');
        }
        out.push_str(text);
    }

    /// Appends a part of the old text, with the matches in it replaced.
    fn copy(&mut self, bytes: Range<usize>) {
        let matches = self.matches;
        let mut position = bytes.start;
        let first = matches.partition_point(|it| it.bytes.start < position);
        let first = first.max(self.open.last().map_or(0, |index| index + 1));
        for (index, found) in matches.iter().enumerate().skip(first) {
            if found.bytes.start >= bytes.end || self.out.text.len() > MAX_RESULT_BYTES {
                break;
            }
            if found.bytes.start >= position
                && found.bytes.end <= bytes.end
                && let Some(template) = &found.reading.template
            {
                self.push(&self.text[position..found.bytes.start]);
                let parent = found.parent.filter(|it| encloses(&bytes, &it.bytes));
                self.replace(index, template, parent.map(|it| it.kind));
                position = found.bytes.end;
            }
        }
        self.push(&self.text[position..bytes.end]);
    }

    fn replace(&mut self, index: usize, template: &Template, parent: Option<SyntaxKind>) {
        let found = &self.matches[index];
        let old = &self.text[found.bytes.clone()];
        let layout = Layout::new(self.rule, found, template);
        let start = self.out.text.len();
        self.open.push(index);
        self.out.replaced.insert(index);
        for comment in layout.stray_comments() {
            self.copy(comment.clone());
            self.end_comment(&self.text[comment], found);
        }
        let first = template.leaves.first().map_or(0, |it| it.bytes.start);
        self.push_template(self.rule.template[..first].trim_start(), found);

        let slot = Slot {
            match_index: index,
            leaf: None,
        };
        let is_wrapped = self.wrapped.contains(&slot);
        if found.is_shorthand && !matches!(&template.leaves[..], [only] if only.source.is_some()) {
            self.push(&format!("{old}: "));
        }
        let open = self.out.text.len();
        if is_wrapped {
            self.push("(");
        }
        let mut bytes = self.push_steps(index, &layout);
        if is_wrapped {
            self.push(")");
            bytes = open..self.out.text.len();
        }
        let last = template.leaves.last().map_or(0, |it| it.bytes.end);
        let comments = self.rule.template[last..].trim_end();
        if let Some(comment) = lex_with_comments(comments).last() {
            self.push_template(comments, found);
            self.end_comment(comment.text, found);
        }
        if self.out.text[start..] != *old {
            self.out.changed.insert(index);
            self.out.replacements.push(start..self.out.text.len());
            if found.reading.grammar != Grammar::Statements {
                self.note(slot, bytes, parent);
            }
        }
        self.open.pop();
    }

    /// Appends the template's leaves, and returns their bytes without the comments around them.
    fn push_steps(&mut self, index: usize, layout: &Layout) -> Range<usize> {
        let found = layout.found;
        let mut bytes: Option<Range<usize>> = None;
        let mut line_comment = 0..0;
        for step in &layout.steps {
            self.push_gap(step, line_comment, layout);
            line_comment = 0..0;
            if let Some(gap) = step.commented.and_then(|it| layout.gap_before(it)) {
                self.copy(gap.leading.clone());
            }
            let start = self.out.text.len();
            self.push_leaf(index, step.leaf, layout);
            bytes.get_or_insert(start..start).end = self.out.text.len();
            if let Some(gap) = step.commented.and_then(|it| layout.gap_after(it)) {
                self.copy(gap.inline.clone());
                line_comment = gap.line_end.clone();
            }
        }
        if !line_comment.is_empty() {
            self.copy(line_comment);
            self.push_template("\n", found);
        }
        bytes.unwrap_or_default()
    }

    /// Appends what stands before a leaf. The last capture's line comment goes after the comma.
    fn push_gap(&mut self, step: &Step, line_comment: Range<usize>, layout: &Layout) {
        let found = layout.found;
        let kept = step.kept_gap.map(|index| &layout.gaps[index]);
        let (comma, space) = step.gap.split_at(comma_end(step.gap));
        let start = self.out.text.len();
        match kept {
            Some(gap) => self.copy(gap.comma.clone()),
            None => self.push_template(comma, found),
        }
        if step.needs_comma && self.out.text.len() == start {
            self.push(",");
        }
        if !line_comment.is_empty() {
            self.copy(line_comment);
            let next = kept.map_or(space, |gap| &self.text[gap.middle.clone()]);
            if !next.trim_start_matches([' ', '\t', '\r']).starts_with('\n') {
                self.push_template("\n", found);
                if kept.is_none() {
                    return self.push_template(space.trim_start(), found);
                }
            }
        }
        match kept {
            Some(gap) => self.copy(gap.middle.clone()),
            None => self.push_template(space, found),
        }
    }

    fn push_leaf(&mut self, match_index: usize, index: usize, layout: &Layout) {
        let Layout {
            found, template, ..
        } = layout;
        let leaf = &template.leaves[index];
        let Some(source) = leaf.source else {
            return self.push(leaf.text);
        };
        let capture = &found.captures[source];
        let mut bytes = capture.extended.clone();
        if !is_variable(leaf.text) {
            if !leaf.starts_path {
                bytes.start = capture.bytes.start;
            }
            if template.has_generics_after(index) {
                bytes.end = capture.bytes.end;
            }
            // As where the pattern's name is a field's, or `Self` has matched it.
            if bytes.is_empty() || (!leaf.starts_path && bytes == capture.bytes) {
                return self.push(leaf.text);
            }
            return self.copy(bytes);
        }

        let slot = Slot {
            match_index,
            leaf: Some(index),
        };
        let kind = capture.nodes.first().map(|node| node.kind);
        let old = &found.reading.pattern_leaves[source];
        let is_argument = |leaf: &Leaf| [ARG_LIST, MACRO_ARGUMENTS].contains(&leaf.parent);
        if kind == Some(PAREN_EXPR) && leaf.is_operand && is_argument(leaf) && !is_argument(old) {
            bytes = bytes.start + 1..bytes.end - 1;
            return self.copy(bytes);
        }
        let is_name = self.text[bytes.clone()].chars().all(is_word_char);
        let is_type_in_path = leaf.parent == PATH && old.parent != PATH && leaf.starts_path;
        let (open, close) =
            if is_type_in_path && self.text[bytes.clone()].contains(['<', '[', '(', '&', ' ']) {
                ("<", ">")
            } else if self.wrapped.contains(&slot) {
                ("(", ")")
            } else {
                ("", "")
            };
        let start = self.out.text.len();
        self.push(open);
        self.copy(bytes.clone());
        self.push(close);
        if leaf.is_operand && !is_name && leaf.parent != PATH && bytes == capture.bytes {
            self.note(slot, start..self.out.text.len(), Some(leaf.parent));
        }
    }

    fn note(&mut self, slot: Slot, bytes: Range<usize>, parent: Option<SyntaxKind>) {
        let code = self.out.text[bytes.clone()].trim_start();
        self.out.insertions.push(Insertion {
            slot,
            outermost: self.open[0],
            // Only an operator can lose its operand.
            parent: parent.filter(|kind| ast::Expr::can_cast(*kind) && *kind != MACRO_ARGUMENTS),
            bytes: bytes.end - code.len()..bytes.end,
        });
    }

    /// Appends white space and comments of the template. Each new line starts as that of the match
    /// does, which in a doctest is with `///`.
    fn push_template(&mut self, text: &str, found: &Match) {
        if !text.contains('\n') {
            return self.push(text);
        }
        let start = found.bytes.start;
        let line_start = self.text[..start].rfind('\n').map_or(0, |it| it + 1);
        let code = found.code[line_start..start].trim_start();
        let margin = self.text[line_start..start - code.len()].trim_start_matches('\u{feff}');
        let text = text.replace('\r', "").replace('\n', &format!("\n{margin}"));
        self.push(&with_line_endings_at(&text, self.text, start));
    }

    fn end_comment(&mut self, comment: &str, found: &Match) {
        let end = if comment.starts_with("//") { "\n" } else { " " };
        self.push_template(end, found);
    }
}

/// The offset after the comma among white space and comments, or 0.
fn comma_end(gap: &str) -> usize {
    lex(gap).last().map_or(0, |comma| comma.end())
}

/// What stands between two of a match's captures, in consecutive parts.
struct Gap {
    /// The indexes of the captures.
    after: usize,
    before: usize,
    /// Comments that directly follow a variable, and move with it.
    inline: Range<usize>,
    comma: Range<usize>,
    /// Comments that end a variable's line, and move with it.
    line_end: Range<usize>,
    middle: Range<usize>,
    /// Comments that precede a variable, and move with it.
    leading: Range<usize>,
}

impl Gap {
    fn new(found: &Match, after: usize, before: usize) -> Gap {
        let start = found.captures[after].extended.end;
        let end = found.captures[before].extended.start;
        let is_variable = |index: usize| is_variable(found.reading.pattern_leaves[index].text);
        let comma = start + comma_end(&found.code[start..end]);
        let newline = |from: usize| found.code[from..end].find('\n').map(|it| from + it);
        let comments = comments(found.code, start..end);
        // The end of the last comment between two offsets, or else the first offset.
        let comments_end = |from: usize, to: usize| {
            let last = comments.iter().rfind(|it| from <= it.start && it.end <= to);
            last.map_or(from, |it| it.end)
        };

        let mut inline_end = start;
        if is_variable(after) {
            inline_end = match newline(start) {
                Some(newline) if newline < comma => start,
                None if comma == start && !is_variable(before) => comments_end(start, end),
                _ => comments_end(start, comma),
            };
        }
        let comma = comma.max(inline_end);
        let line_end = match newline(comma) {
            Some(newline) if is_variable(after) => comments_end(comma, newline),
            _ => comma,
        };
        let leading = match comments.iter().find(|it| it.start >= line_end) {
            Some(first) if is_variable(before) => first.start,
            _ => end,
        };
        Gap {
            after,
            before,
            inline: start..inline_end,
            comma: inline_end..comma,
            line_end: comma..line_end,
            middle: line_end..leading,
            leading: leading..end,
        }
    }
}

/// Finds the comments among white space and commas.
fn comments(code: &str, bytes: Range<usize>) -> Vec<Range<usize>> {
    let in_code = |token: Token| {
        let start = bytes.start + token.start;
        start..start + token.text.trim_end().len()
    };
    let tokens = lex_with_comments(&code[bytes.clone()]);
    tokens.filter(|it| it.text != ",").map(in_code).collect()
}

/// One of the template's leaves as it is written for a match.
struct Step<'a> {
    leaf: usize,
    /// What stands before it in the template.
    gap: &'a str,
    /// The index of the match's gap that is written in place of that.
    kept_gap: Option<usize>,
    /// Whether it closes a tuple of one element.
    needs_comma: bool,
    /// The capture whose comments it takes along.
    commented: Option<usize>,
}

/// Says where each gap and comment of a match goes in its replacement.
struct Layout<'a> {
    found: &'a Match<'a>,
    template: &'a Template<'a>,
    gaps: Vec<Gap>,
    steps: Vec<Step<'a>>,
}

impl<'a> Layout<'a> {
    fn new(rule: &'a Rule, found: &'a Match, template: &'a Template) -> Layout<'a> {
        let is_filled = |index: &usize| !found.captures[*index].nodes.is_empty();
        let filled: Vec<usize> = (0..found.captures.len()).filter(is_filled).collect();
        let gaps = filled.windows(2).map(|it| Gap::new(found, it[0], it[1]));
        let mut layout = Layout {
            found,
            template,
            gaps: gaps.collect(),
            steps: Vec::new(),
        };
        // The gap before leaves that are not written, if the next leaf takes their location.
        let mut opening_gap = None;
        let mut end = template.leaves.first().map_or(0, |it| it.bytes.start);
        for (index, leaf) in template.leaves.iter().enumerate() {
            let gap = opening_gap.take();
            let gap = gap.unwrap_or(&rule.template[end..leaf.bytes.start]);
            end = leaf.bytes.end;
            if layout.names_shorthand(index) || (index > 0 && layout.names_shorthand(index - 1)) {
                opening_gap = Some(gap);
                continue;
            }
            if is_list_variable(leaf.text) && !leaf.source.as_ref().is_some_and(is_filled) {
                if comma_end(gap) == 0 {
                    opening_gap = Some(gap);
                }
                continue;
            }
            let is_first =
                |source: &usize| layout.steps.iter().all(|it| it.commented != Some(*source));
            let step = Step {
                leaf: index,
                gap,
                kept_gap: layout.gap_to_keep(index, gap),
                needs_comma: layout.closes_one_tuple(leaf, rule),
                commented: leaf.source.filter(is_first),
            };
            layout.steps.push(step);
        }
        layout
    }

    /// Whether this leaf starts `name: $value` for a field that was in shorthand, and can stay so.
    fn names_shorthand(&self, index: usize) -> bool {
        let Some([name, colon, value]) = self.template.leaves.get(index..index + 3) else {
            return false;
        };
        let is_omitted = |source: usize| {
            self.found.captures[source].nodes.is_empty() && value.source == Some(source + 2)
        };
        matches!(colon.parent, RECORD_EXPR_FIELD | RECORD_PAT_FIELD)
            && value.parent == colon.parent
            && name.source.is_some_and(is_omitted)
    }

    /// Finds the match's gap between the counterparts of a leaf and of the leaf before it.
    fn gap_to_keep(&self, index: usize, written: &str) -> Option<usize> {
        let leaves = &self.template.leaves;
        let leaf = &leaves[index];
        let previous = &leaves[self.steps.last()?.leaf];
        let pair = (previous.counterpart?, leaf.counterpart?);
        let kept = self
            .gaps
            .iter()
            .position(|it| (it.after, it.before) == pair)?;
        let has_comma = !self.gaps[kept].comma.is_empty();
        let is_closing = matches!(leaf.text, ")" | "]" | "}" | ">" | "|");
        let is_after_opening = matches!(previous.text, "(" | "[" | "{" | "<");
        let fits = has_comma == (comma_end(written) > 0) || is_closing || is_after_opening;
        if fits && !written.contains('/') {
            Some(kept)
        } else {
            None
        }
    }

    fn closes_one_tuple(&self, leaf: &Leaf, rule: &Rule) -> bool {
        if leaf.text != ")" || !matches!(leaf.parent, TUPLE_EXPR | TUPLE_PAT | TUPLE_TYPE) {
            return false;
        }
        let template = self.template;
        let paths = template.nodes.iter().map(|it| it.path_to(&leaf.bytes));
        let Some(tuple) = paths
            .flatten()
            .rfind(|it| it.kind == leaf.parent && it.bytes.end == leaf.bytes.end)
        else {
            return false;
        };
        let mut elements: Vec<&str> = Vec::new();
        for node in tuple.children.iter().filter(|it| !it.children.is_empty()) {
            let variable = template.leaves.iter().find(|it| it.bytes == node.bytes);
            match variable.and_then(|it| it.source) {
                Some(source) if is_list_variable(node.text(rule.template)) => {
                    let nodes = self.found.captures[source].nodes.iter();
                    elements.extend(nodes.map(|it: &Node| it.text(self.found.code)));
                }
                _ => elements.push(node.text(rule.template)),
            }
        }
        matches!(elements[..], [only] if only != "..")
    }

    fn gap_before(&self, capture: usize) -> Option<&Gap> {
        self.gaps.iter().find(|gap| gap.before == capture)
    }

    fn gap_after(&self, capture: usize) -> Option<&Gap> {
        self.gaps.iter().find(|gap| gap.after == capture)
    }

    /// Lists the comments that neither move with a variable nor stay in their gap.
    fn stray_comments(&self) -> Vec<Range<usize>> {
        let is_used = |capture| self.steps.iter().any(|it| it.commented == Some(capture));
        let mut stray = Vec::new();
        for (index, gap) in self.gaps.iter().enumerate() {
            let is_kept = self.steps.iter().any(|it| it.kept_gap == Some(index));
            for (bytes, has_location) in [
                (&gap.inline, is_used(gap.after)),
                (&gap.comma, is_kept),
                (&gap.line_end, is_used(gap.after)),
                (&gap.middle, is_kept),
                (&gap.leading, is_used(gap.before)),
            ] {
                if !has_location {
                    stray.extend(comments(self.found.code, bytes.clone()));
                }
            }
        }
        stray
    }
}
