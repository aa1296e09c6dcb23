//! What the attributes and the documentation of a library's item say.

use std::collections::BTreeSet;

use super::{CrateOrigin, CrateSource, MacroKind};
use crate::syntax::cfg::Predicate;
use crate::syntax::items::each_attribute;
use crate::syntax::tokens::{Token, TokenKind, Tokens, lex_with_comments, match_brackets, unquote};
use crate::text::{clip, is_listed};

const MAX_DOC_CHARS: usize = 700;
/// Of `cfg_attr`s within each other.
const MAX_DEPTH: usize = 32;
const MAX_MODULE_PATHS: usize = 8;
/// The attributes and tools that rustc knows. Any other belongs to a proc macro.
pub const BUILT_IN_ATTRIBUTES: &str = "allow automatically_derived cfg_attr clippy cold \
    collapse_debuginfo coverage debugger_visualizer deny diagnostic expect export_name forbid \
    global_allocator ignore inline instruction_set link link_name link_ordinal link_section \
    must_use no_implicit_prelude no_link no_mangle non_exhaustive panic_handler repr \
    rust_analyzer rustfmt should_panic target_feature track_caller unsafe used warn";
const BUILT_IN_DERIVES: &str = "Clone Copy Debug Default Eq Hash Ord PartialEq PartialOrd";
/// The `cfg`s, besides `target_*`, that the target decides or that no ordinary build has.
const WELL_KNOWN_CFGS: &str = "clippy debug_assertions doc docsrs doctest fuzzing kani miri \
    overflow_checks panic proc_macro rustfmt sanitize test unix windows";

/// The tokens of a text, with each run of documentation comments as `#[doc = comments]`. That is
/// how macros get to see them. `offset` is added to the start of each token.
pub fn tokenize_with_docs(text: &str, offset: usize) -> Vec<Token<'_>> {
    let is_inner = |comment: &Token| comment.text.as_bytes()[2] == b'!';
    let mut tokens: Vec<Token> = Vec::new();
    for mut token in lex_with_comments(text) {
        token.start += offset;
        match (token.kind, tokens.as_mut_slice()) {
            (TokenKind::Comment, _) => {}
            (TokenKind::DocComment, [.., run, _])
                if run.kind == TokenKind::DocComment && is_inner(run) == is_inner(&token) =>
            {
                run.text = &text[run.start - offset..token.end() - offset];
            }
            (TokenKind::DocComment, _) => {
                tokens.push(token.with_punctuation("#"));
                if is_inner(&token) {
                    tokens.push(token.with_punctuation("!"));
                }
                let mut doc = token.with_punctuation("doc");
                doc.kind = TokenKind::Name;
                tokens.extend([
                    token.with_punctuation("["),
                    doc,
                    token.with_punctuation("="),
                    token,
                    token.with_punctuation("]"),
                ]);
            }
            _ => tokens.push(token),
        }
    }
    match_brackets(tokens)
}

#[derive(Default)]
pub struct Attributes<'t> {
    pub tokens: &'t [Token<'t>],
    pub condition: Predicate,
    /// What [`unset_custom_cfg`] says of the condition.
    pub unset_cfg: Option<String>,
    pub is_hidden: bool,
    pub is_inlined: bool,
    pub is_stable: bool,
    pub is_unstable: bool,
    pub is_deprecated: bool,
    pub deprecation_note: &'t str,
    pub is_exported_macro: bool,
    /// Whether the compiler implements this macro, so that its rules mean nothing.
    pub is_built_in_macro: bool,
    pub has_macro_use: bool,
    /// The first derive or attribute that may generate code which we cannot see.
    pub proc_macro: Option<&'t str>,
    /// The kind of macro that this function implements, and the name of that if it is a derive.
    pub macro_kind: Option<MacroKind>,
    pub derive_name: Option<&'t str>,
    /// Each `#[path]`, and when it applies.
    paths: Vec<(&'t str, Predicate)>,
    pub aliases: Vec<String>,
    /// The path of each derived trait, and when it is derived.
    pub derives: Vec<(&'t [Token<'t>], Predicate)>,
    docs: Vec<&'t str>,
}

impl<'t> Attributes<'t> {
    /// Reads a run of outer or of inner attributes, as they apply on one target triple.
    pub fn parse(tokens: &'t [Token<'t>], source: &CrateSource) -> Attributes<'t> {
        let mut attributes = Attributes {
            tokens,
            ..Attributes::default()
        };
        for attribute in each_attribute(tokens) {
            attributes.add(attribute, &Predicate::ALWAYS, source, 0);
        }
        attributes.is_hidden &= source.origin != CrateOrigin::Own;
        attributes
    }

    /// `when` is the condition of the `cfg_attr`s around the attribute.
    fn add(
        &mut self,
        attribute: &'t [Token<'t>],
        when: &Predicate,
        source: &CrateSource,
        depth: usize,
    ) {
        let target_cfg = source.target_cfg;
        let attribute = without_std_path(attribute);
        let list = attribute.inside(1);
        let reduce = |it: Option<Predicate>| it.unwrap_or(Predicate::NEVER).for_target(target_cfg);
        match attribute.text(0) {
            "cfg_attr" if depth < MAX_DEPTH => {
                let (predicate, rest) = list.split_before(&[","]);
                let when = when.clone().and(reduce(Predicate::parse(predicate)));
                for attribute in rest.split_list(",") {
                    self.add(attribute, &when, source, depth + 1);
                }
            }
            // These are often given for the documentation's build alone, and hold all the same.
            "doc" if attribute.text(1) == "=" => match attribute.get(2) {
                Some(value) if value.kind == TokenKind::DocComment => self.docs.push(value.text),
                _ => self.docs.extend(unquote(attribute.text(2))),
            },
            "doc" => self.add_doc_options(list),
            _ if *when == Predicate::NEVER => {}
            "derive" => {
                for path in list.split_list(",") {
                    self.note_proc_macro(path[path.len() - 1].text, BUILT_IN_DERIVES);
                    self.derives.push((path, when.clone()));
                }
            }
            "deprecated" => {
                self.is_deprecated |= *when == Predicate::ALWAYS;
                let mut fields = list.split_list(",").into_iter();
                let note = fields.find(|it| it.text(0) == "note").unwrap_or(attribute);
                self.deprecation_note = unquote(note.text(2)).unwrap_or_default();
            }
            "cfg" => {
                let written = Predicate::from_attribute(attribute).unwrap_or(Predicate::NEVER);
                let mut own = source.reduce(&written);
                if *when != Predicate::ALWAYS {
                    own = Predicate::any([when.clone().negated(), own]);
                }
                if own == Predicate::NEVER && self.condition != Predicate::NEVER {
                    self.unset_cfg = unset_custom_cfg(&written, target_cfg);
                }
                self.condition = std::mem::take(&mut self.condition).and(own);
            }
            "test" | "bench" => {
                let test = source.reduce(&Predicate::Name("test".to_owned()));
                self.condition = std::mem::take(&mut self.condition).and(test);
            }
            "stable" => self.is_stable = true,
            "unstable" => self.is_unstable = true,
            "rustc_builtin_macro" => self.is_built_in_macro = true,
            "macro_use" => self.has_macro_use = true,
            "macro_export" => self.is_exported_macro = true,
            "proc_macro" => self.macro_kind = Some(MacroKind::FunctionLike),
            "proc_macro_attribute" => self.macro_kind = Some(MacroKind::Attribute),
            "proc_macro_derive" => {
                self.macro_kind = Some(MacroKind::Derive);
                self.derive_name = list.first().map(|name| name.text);
            }
            "path" => self
                .paths
                .extend(unquote(attribute.text(2)).map(|it| (it, when.clone()))),
            name => self.note_proc_macro(name, BUILT_IN_ATTRIBUTES),
        }
    }

    /// Lists the `#[path]`s that a module may have, each with when it does. `None` is the default.
    pub fn module_paths(&self) -> Vec<(Option<&'t str>, Predicate)> {
        let mut choices = Vec::new();
        let mut is_open = Predicate::ALWAYS;
        for (path, when) in self.paths.iter().take(MAX_MODULE_PATHS) {
            choices.push((Some(*path), is_open.clone().and(when.clone())));
            if when
                .conjuncts()
                .iter()
                .all(|it| is_open.conjuncts().contains(it))
            {
                return choices;
            }
            is_open = is_open.and(when.clone().negated());
        }
        choices.push((None, is_open));
        choices
    }

    fn note_proc_macro(&mut self, name: &'t str, built_in: &str) {
        if self.proc_macro.is_none() && !is_listed(built_in, name) {
            self.proc_macro = Some(name);
        }
    }

    fn add_doc_options(&mut self, list: &[Token]) {
        for option in list.split_list(",") {
            self.is_hidden |= option.text(0) == "hidden";
            self.is_inlined |= option.text(0) == "inline";
            if option.text(0) == "alias" {
                let names = option.iter().filter_map(|name| unquote(name.text));
                self.aliases.extend(names.map(str::to_owned));
            }
        }
    }

    /// The start of the documentation, with a paragraph on each line. Examples, headings and link
    /// targets are left out.
    pub fn prose(&self) -> String {
        let mut prose = String::new();
        let mut is_in_example = false;
        for line in self.docs.iter().flat_map(|doc| doc.lines()) {
            let line = line.trim_start();
            let mut markers = ["///", "//!", "/**", "/*!"].into_iter();
            let line = markers.find_map(|it| line.strip_prefix(it)).unwrap_or(line);
            let line = line.trim_end_matches("*/").trim();
            let is_fence = line.starts_with("```");
            is_in_example ^= is_fence;
            let is_link_target = line.starts_with('[') && line.contains("]:");
            let is_markup =
                line.starts_with(['#', '<']) || line.starts_with("[![") || line.starts_with("//");
            if !(is_fence || is_in_example || is_link_target || is_markup || line.is_empty()) {
                prose += line;
                prose.push(' ');
            } else if prose.ends_with(' ') {
                prose.pop();
                prose.push('\n');
            }
            if prose.len() > MAX_DOC_CHARS {
                break;
            }
        }
        clip(prose.trim_end(), MAX_DOC_CHARS).into_owned()
    }
}

/// Shortens `::core::prelude::v1::derive(…)`, as macros write it, to `derive(…)`.
fn without_std_path<'t>(attribute: &'t [Token<'t>]) -> &'t [Token<'t>] {
    let mut rest = &attribute[usize::from(attribute.text(0) == "::")..];
    if matches!(rest.text(0), "core" | "std") {
        while rest.text(1) == "::" {
            rest = &rest[2..];
        }
    }
    rest
}

/// Finds a `cfg` of the library's own that keeps a condition from holding on this target. A flag or
/// a build script may set it without our knowledge.
pub fn unset_custom_cfg(condition: &Predicate, target_cfg: &BTreeSet<String>) -> Option<String> {
    let is_unset_custom = |name: &&str| {
        let key = name.split('=').next().unwrap_or_default();
        !key.starts_with("target_")
            && !is_listed(WELL_KNOWN_CFGS, key)
            && !target_cfg.contains(*name)
    };
    let unset: Vec<&str> = condition.names().filter(is_unset_custom).collect();
    let first = unset.first()?;
    let mut with_all = target_cfg.clone();
    with_all.extend(unset.iter().map(|name| (*name).to_owned()));
    if condition.for_target(&with_all) == Predicate::NEVER {
        return None;
    }
    Some((*first).to_owned())
}
