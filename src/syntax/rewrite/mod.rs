//! Rewrites the code in one text that matches a pattern.
//!
//! `rule` parses the pattern and the template, `tree` the text, `matcher` finds the matches, and
//! `render` replaces them. All of it recurses, and so runs in the parser's child process.

mod matcher;
mod render;
mod rule;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use ra_ap_syntax::SyntaxKind::{
    self, BIN_EXPR, DYN_TRAIT_TYPE, IMPL_TRAIT_TYPE, PTR_TYPE, RANGE_EXPR, REF_TYPE, USE,
};
pub use rule::{Rule, is_variable, pattern_words};
use serde::{Deserialize, Serialize};

use self::matcher::{Match, find_lookalikes, find_matches};
use self::render::{Insertion, MAX_RESULT_BYTES, Rendered, Slot, render};
use self::tree::{Node, Tree, encloses};

/// A text to rewrite.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RewriteInput {
    pub text: String,
    pub is_markdown: bool,
    /// A match is rewritten only if a site of each of these lists selects it.
    pub selections: Vec<Vec<Site>>,
}

/// A location that selects the match at it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Site {
    pub bytes: Range<usize>,
    pub kind: SiteKind,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum SiteKind {
    /// What a diagnostic marks.
    Marked,
    /// The callee of the call that a diagnostic is about.
    Callee,
    /// An item's name.
    Use,
    /// A word that may be the item's name.
    Unresolved,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Rewritten {
    pub text: String,
    pub replaced: usize,
    /// What looks like a match and was not replaced, by its offset in the old text.
    pub left: BTreeSet<(Obstacle, usize)>,
}

/// Why code that looks like a match is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Obstacle {
    /// The whole file is too large or too deep to parse, or is not UTF-8.
    UnreadableFile,
    /// It is in a `macro_rules!` body or an attribute, or has a syntax error.
    Unparsed,
    /// It may or may not be a use of the item.
    Unresolved,
    /// It is a type or a pattern, and the template is not.
    OtherSyntax,
    /// It has generic arguments on a name that the template does not repeat.
    GenericArguments,
    /// It is in an import, and the template would drop the start of its path.
    Import,
    /// It has a name that a new variable of the template would capture.
    Capture,
    /// It has `Self` for the pattern's type.
    SelfPath,
    /// It is a site, and does not match.
    OtherShape,
}

/// Why a text is not rewritten.
#[derive(Debug, Serialize, Deserialize)]
pub enum RewriteFailure {
    /// The replacement of the match at this offset would not parse.
    DoesNotParse(usize),
    /// The result would be too large.
    TooLarge,
    /// The text is too large, too deep or too slow to parse.
    Unparsable,
}

/// Rewrites in this process, which deep nesting kills. Only the child and tests may call this.
pub fn rewrite_text(rule: &Rule, input: &RewriteInput) -> Result<Rewritten, RewriteFailure> {
    let text = &input.text;
    let words = pattern_words(rule.pattern);
    let may_match = |name: &str, bytes: &Range<usize>| {
        words.contains(&name)
            || rule.pattern.contains('!')
            || words.iter().all(|word| text[bytes.clone()].contains(word))
    };
    let trees = Tree::parse_all(text, input.is_markdown, &may_match);
    let mut matches = find_matches(rule, &trees);
    let lookalikes = find_lookalikes(rule, &trees, &matches);

    let mut left = BTreeSet::new();
    if input.selections.is_empty() {
        left.extend(lookalikes.iter().map(|it| (Obstacle::Unparsed, it.start)));
    }
    for sites in &input.selections {
        let mut selected = HashSet::new();
        for site in sites {
            let start = site.bytes.start;
            match (match_at(site, &matches, text, &words), site.kind) {
                (Some(_), SiteKind::Unresolved) => left.extend([(Obstacle::Unresolved, start)]),
                (Some(index), kind) => {
                    selected.insert(matches[index].bytes.clone());
                    if kind == SiteKind::Use {
                        matches[index]
                            .obstacle
                            .take_if(|it| *it == Obstacle::SelfPath);
                    }
                }
                _ if lookalikes.iter().any(|it| encloses(it, &site.bytes)) => {
                    left.insert((Obstacle::Unparsed, start));
                }
                (None, SiteKind::Unresolved) => {}
                (None, SiteKind::Use) if is_import_or_comment(&site.bytes, &trees) => {}
                (None, _) => left.extend([(Obstacle::OtherShape, start)]),
            }
        }
        matches.retain(|found| selected.contains(&found.bytes));
    }
    left.extend(
        matches
            .iter()
            .filter_map(|it| Some((it.obstacle?, it.bytes.start))),
    );
    matches.retain(|found| found.obstacle.is_none());

    let replacer = Replacer {
        rule,
        input,
        matches: &matches,
        old_errors: trees.iter().map(|tree| tree.errors.len()).sum(),
    };
    let rendered = replacer.replace_all()?;
    Ok(Rewritten {
        text: rendered.text,
        replaced: rendered.replaced.len(),
        left,
    })
}

/// Finds the match that a site selects: the smallest of which it is a part, and not just somewhere
/// within a variable. A diagnostic may also mark more than the match, as its whole statement.
fn match_at(site: &Site, matches: &[Match], text: &str, words: &[&str]) -> Option<usize> {
    let bytes = &site.bytes;
    let is_name = matches!(site.kind, SiteKind::Use | SiteKind::Unresolved);
    let is_in_pattern = is_name && words.contains(&text.get(bytes.clone())?);
    let is_part = |found: &Match| {
        if site.kind == SiteKind::Callee {
            return found.bytes.start == bytes.start && found.bytes.end > bytes.end;
        }
        let mut leaves = found.reading.pattern_leaves.iter().zip(&found.captures);
        match leaves.find(|(leaf, it)| is_variable(leaf.text) && encloses(&it.bytes, bytes)) {
            None => true,
            Some(_) if is_in_pattern => false,
            Some((_, capture)) if is_name => {
                matches!(capture.nodes, [it] if it.bytes.end == bytes.end)
            }
            Some((_, capture)) => capture.nodes.iter().any(|it| it.bytes.end == bytes.end),
        }
    };
    let is_around = |found: &Match| encloses(&found.bytes, bytes) && is_part(found);
    let is_at_an_end = |found: &Match| {
        site.kind == SiteKind::Marked
            && encloses(bytes, &found.bytes)
            && (found.bytes.start == bytes.start || found.bytes.end == bytes.end)
    };
    let around = matches.iter().rposition(is_around);
    around.or_else(|| matches.iter().position(is_at_an_end))
}

fn is_import_or_comment(bytes: &Range<usize>, trees: &[Tree]) -> bool {
    trees.iter().all(|tree| {
        let path = tree.root.path_to(bytes);
        let is_token = path.len() > 1 && path[path.len() - 1].children.is_empty();
        !is_token || path.iter().any(|node| node.kind == USE)
    })
}

/// Replaces matches, with the parentheses that keep each piece together. The parser itself says
/// where they are needed, so no rule of precedence is repeated here.
struct Replacer<'a> {
    rule: &'a Rule<'a>,
    input: &'a RewriteInput,
    matches: &'a [Match<'a>],
    old_errors: usize,
}

struct Attempt {
    rendered: Rendered,
    /// By each outermost match, its first insertion that does not parse as one node. The later ones
    /// may only suffer from that.
    torn: BTreeMap<usize, Slot>,
    errors: Vec<usize>,
}

impl Replacer<'_> {
    fn replace_all(&self) -> Result<Rendered, RewriteFailure> {
        let mut wrapped = HashSet::new();
        let mut attempt = self.attempt(&wrapped)?;
        while !attempt.torn.is_empty() {
            let count = wrapped.len();
            wrapped.extend(attempt.torn.values());
            if wrapped.len() == count {
                break;
            }
            attempt = self.attempt(&wrapped)?;
        }
        if let Some(slot) = attempt.torn.values().next() {
            return Err(self.does_not_parse(slot.match_index));
        }
        if attempt.errors.len() > self.old_errors {
            return Err(self.does_not_parse(attempt.rendered.changed.first().copied().unwrap_or(0)));
        }

        // The first or last operand of a replacement may be torn only because the whole is.
        let has_wrapped_whole =
            |slot: &Slot| *slot != slot.whole() && wrapped.contains(&slot.whole());
        let mut fewer = wrapped.clone();
        fewer.retain(|slot| !has_wrapped_whole(slot));
        while fewer.len() < wrapped.len() {
            let leaner = self.attempt(&fewer)?;
            if leaner.torn.is_empty() && leaner.errors.len() <= self.old_errors {
                return Ok(leaner.rendered);
            }
            let count = fewer.len();
            fewer.extend(leaner.torn.values());
            if fewer.len() == count {
                break;
            }
        }
        Ok(attempt.rendered)
    }

    fn does_not_parse(&self, index: usize) -> RewriteFailure {
        RewriteFailure::DoesNotParse(self.matches.get(index).map_or(0, |it| it.bytes.start))
    }

    fn attempt(&self, wrapped: &HashSet<Slot>) -> Result<Attempt, RewriteFailure> {
        let rendered = render(self.rule, &self.input.text, self.matches, wrapped);
        if rendered.text.len() > MAX_RESULT_BYTES {
            return Err(RewriteFailure::TooLarge);
        }
        let mut torn = BTreeMap::new();
        let mut errors = Vec::new();
        if !rendered.changed.is_empty() {
            let is_touched = |_: &str, bytes: &Range<usize>| {
                let mut replacements = rendered.replacements.iter();
                replacements.any(|it| it.start < bytes.end && bytes.start < it.end)
            };
            let trees = Tree::parse_all(&rendered.text, self.input.is_markdown, &is_touched);
            let holds = |insertion: &Insertion, parent| {
                let mut trees = trees.iter();
                trees.any(|tree| holds_together(&insertion.bytes, parent, tree))
            };
            let mut broken: Vec<&Insertion> = rendered.insertions.iter().collect();
            broken.retain(|it| {
                rendered.changed.contains(&it.slot.match_index) && !holds(it, it.parent)
            });
            // A replacement that has only another parent may be part of a capture that is torn.
            broken.sort_by_key(|it| {
                let is_only_moved = it.slot == it.slot.whole() && holds(it, None);
                (wrapped.contains(&it.slot), is_only_moved)
            });
            for insertion in broken {
                torn.entry(insertion.outermost).or_insert(insertion.slot);
            }
            errors.extend(trees.into_iter().flat_map(|tree| tree.errors));
        }
        Ok(Attempt {
            rendered,
            torn,
            errors,
        })
    }
}

/// Whether inserted code is one node of the tree, in a way that rustc accepts too. Unlike our
/// parser, that refuses `a == b == c`, `a..b..c` and `&dyn A + B`.
fn holds_together(bytes: &Range<usize>, expected_parent: Option<SyntaxKind>, tree: &Tree) -> bool {
    let path = tree.root.path_to(bytes);
    let Some(index) = path.iter().rposition(|it| it.bytes != *bytes) else {
        return true;
    };
    let [parent, node, ..] = path[index..] else {
        return false;
    };
    let is_comparison = |node: &Node| {
        let operator = node.children.get(1).map(|it| it.text(&tree.code));
        node.kind == BIN_EXPR && matches!(operator, Some("==" | "!=" | "<" | ">" | "<=" | ">="))
    };
    match (parent.kind, node.kind) {
        (kind, _) if expected_parent.is_some_and(|expected| expected != kind) => false,
        (RANGE_EXPR, RANGE_EXPR) => false,
        (REF_TYPE | PTR_TYPE, DYN_TRAIT_TYPE | IMPL_TRAIT_TYPE) => node
            .children
            .last()
            .is_none_or(|bounds| bounds.children.len() == 1),
        _ => !(is_comparison(parent) && is_comparison(node)),
    }
}
