//! Reads what an error asks of a dependency, from its message and its file alone.

use crate::api::{DependencyKind, STD_CRATES};
use crate::cfgs::{SourceCache, condition_at};
use crate::diagnostic::phrases::{self, MemberKind, NameRole};
use crate::diagnostic::{Diagnostic, Safety, SourceFile, Span};
use crate::enrich::definitions::OwnCode;
use crate::syntax::cfg::Predicate;
use crate::syntax::{
    Import, ItemKind, ListKind, Token, Tokens, count_arguments, imports_in, tokenize,
};
use crate::text::{clip, is_listed, is_word_char, quoted, word_ranges};
use crate::workspace::manifest::{Manifest, Section};
use crate::workspace::{MANIFEST, Package, TargetKind, WorkspaceState, manifest_dir};

/// How many characters from the start of a path, or of an argument list, are read.
const MAX_PATH_CHARS: usize = 200;
const MAX_ARGUMENTS_CHARS: usize = 2_000;

/// Something in an error that a dependency's API may explain.
pub enum Question<'a> {
    /// A member that a type lacks.
    Member {
        kind: MemberKind,
        name: &'a str,
        ty: &'a str,
    },
    /// A path that starts with the name of a crate which the code can use.
    Path(Vec<String>),
    /// A path that starts with the name of a crate which is not there for this code.
    Crate(Vec<String>),
    /// A name without a path, which a glob or a macro crate might bring in.
    Name(String),
    /// A method that rejects an argument, and whose signature rustc does not quote.
    Callee(&'a str),
    /// Types, each with a trait that it lacks.
    Bounds(Vec<(&'a str, &'a str)>),
    /// A crate of which the error involves several copies.
    Copies(&'a str),
    /// A crate whose macro has failed, and the words of its message that may be features.
    MacroFeature(String, Vec<&'a str>),
}

/// One way in which the code uses a missing name.
#[derive(Debug, PartialEq)]
pub enum Usage {
    /// A path goes on with this segment.
    Member(String),
    /// It is called with so many arguments.
    Call(usize),
    TypeOrValue,
    Role(NameRole),
}

impl Usage {
    /// Reads a usage from the tokens around the name at `index`, if they show one.
    fn at(text: &str, tokens: &[Token], index: usize) -> Option<Usage> {
        let previous = tokens.text_before(index, 1);
        let follows_binding = previous == ":" && !is_capitalized(tokens.text_before(index, 2));
        match [tokens.text(index + 1), tokens.text(index + 2)] {
            ["::", name] if tokens.is_name(index + 2) => Some(Usage::Member(name.to_owned())),
            ["!", "(" | "[" | "{"] => Some(Usage::Role(NameRole::Macro)),
            _ if matches!(previous, "dyn" | "impl") => Some(Usage::Role(NameRole::Trait)),
            // An attribute takes arguments too, and a function of the user's may share the name.
            _ if previous == "fn" || tokens.text_before(index, 2) == "#" => None,
            ["(", _] => argument_count(&text[tokens[index].end()..]).map(Usage::Call),
            ["::", "<"] if !is_capitalized(tokens.text(index)) => {
                argument_count(&text[tokens[index].end()..]).map(Usage::Call)
            }
            _ if follows_binding || matches!(previous, "->" | "&") => Some(Usage::TypeOrValue),
            _ => None,
        }
    }
}

/// An error with its package, its file, and that file's imports.
pub struct ErrorContext<'a> {
    pub error: &'a Diagnostic,
    pub member: &'a Package,
    /// The section of the manifest that the failing code takes its dependencies from. It goes by
    /// the target, until [`ErrorContext::is_test_code`] is asked.
    pub section: DependencyKind,
    pub imports: Vec<Import>,
    pub own: &'a OwnCode<'a>,
    source: SourceFile,
    span: &'a Span,
}

impl<'a> ErrorContext<'a> {
    /// `None` for an error of a kind that asks nothing, or whose file has changed since.
    pub fn new(error: &'a Diagnostic, own: &'a OwnCode<'a>) -> Option<ErrorContext<'a>> {
        let may_ask = phrases::missing_member(&error.message).is_some()
            || phrases::is_unresolved_name(&error.message)
            || is_listed(
                "E0423 E0432 E0463 E0603 E0277 E0369 E0599 E0593 E0631 E0271",
                error.code(),
            )
            || duplicated_crate(error).is_some()
            || !features_asked_for(error).is_empty();
        let span = error.span.as_ref()?;
        if !may_ask || !error.is_compile_error() || span.foreign {
            return None;
        }
        let member = failing_member(error, own.state)?;
        let source = own.state.source(&span.file);
        let source = source.filter(|source| span.matches_text(&source.text))?;
        Some(ErrorContext {
            error,
            member,
            section: section_of_target(error, member),
            imports: imports_in(&source.text),
            own,
            source,
            span,
        })
    }

    /// What the error asks. Only an unresolved import can have several questions.
    pub fn questions(&self) -> Vec<Question<'a>> {
        let error = self.error;
        let mut questions = Vec::new();
        if let Some(name) = duplicated_crate(error) {
            return vec![Question::Copies(name)];
        }
        if let Some((kind, name, ty)) = phrases::missing_member(&error.message) {
            if self.may_be_foreign(ty) {
                questions.push(Question::Member { kind, name, ty });
            }
        } else if error.code() == "E0432" {
            for failed in phrases::unresolved_imports(&error.message) {
                // rustc cuts an import off after the segment that fails.
                let start = path_segments(failed);
                let whole = self.imports.iter().find(|it| it.path.starts_with(&start));
                questions.extend(self.path_question(whole.map_or(&start, |it| &it.path)));
            }
        } else if phrases::is_unresolved_name(&error.message) {
            questions.extend(self.path_question(&self.marked_path()));
        } else if matches!(error.code(), "E0423" | "E0603") {
            questions.extend(self.path_question(&self.marked_path()));
            questions.retain(|question| matches!(question, Question::Path(_)));
        } else if error.code() == "E0463" {
            let name = quoted(&error.message).next().unwrap_or_default();
            if !STD_CRATES.contains(&name) && self.is_known_crate(name) {
                questions.push(Question::Crate(vec![name.to_owned()]));
            }
        } else if error.code().is_empty() {
            questions.extend(self.macro_feature_question());
        } else if matches!(error.code(), "E0593" | "E0631" | "E0271") {
            questions.extend(self.callee_question());
        } else {
            let mut bounds = phrases::unmet_bounds(error);
            // The standard library has no features, so all it can tell is how to get an iterator.
            if self.member.dependencies.is_empty() {
                bounds.retain(|(_, name)| *name == "Iterator" && error.code() == "E0599");
            }
            bounds.retain(|(ty, _)| self.may_be_foreign(ty));
            if !bounds.is_empty() {
                questions.push(Question::Bounds(bounds));
            }
        }
        if self.is_answered_by_rustc() {
            questions.clear();
        }
        questions
    }

    /// Whether rustc's own help is enough. It never is for a feature, which needs an edit.
    fn is_answered_by_rustc(&self) -> bool {
        let has_fix = self.error.fixes().any(|fix| {
            let is_guess = phrases::offers_similar_name(&fix.help);
            (fix.safety == Safety::MachineApplicable && !is_guess)
                || phrases::offers_import(&fix.help)
                || phrases::offers_other_path(&fix.help)
                || phrases::advises_iterating(&fix.help)
        });
        let has_note = self.error.notes.iter().any(|note| {
            phrases::lists_all_fields(&note.text)
                || phrases::finds_member_within(&note.text)
                || phrases::advises_iterating(&note.text)
        });
        (has_fix || has_note) && self.features_named_by_rustc().next().is_none()
    }

    fn callee_question(&self) -> Option<Question<'a>> {
        let (before, name, _) = self.span.split_line()?;
        let is_method = before.ends_with('.') && name.chars().all(is_word_char);
        let is_quoted = self.error.notes.iter().any(|note| note.quote.is_some());
        if !is_method || is_quoted || self.own.declarations().has(&[ItemKind::Function], name) {
            return None;
        }
        Some(Question::Callee(name))
    }

    /// The question about an error that the macro at the marked code has raised.
    fn macro_feature_question(&self) -> Option<Question<'a>> {
        let call = self.span.covered_text().trim_start_matches(['#', '[']);
        let krate = self
            .expand_import(&path_segments(call))
            .into_iter()
            .next()?;
        self.manifest_entries(&krate).next()?;
        Some(Question::MacroFeature(
            krate,
            features_asked_for(self.error),
        ))
    }

    /// The question about a path that does not resolve, if it may lead into another crate.
    fn path_question(&self, written: &[String]) -> Option<Question<'a>> {
        let path = self.expand_import(written);
        let first = path.first()?;
        let marked = self.span.covered_text();
        // A macro marks the whole string that it has read a path from.
        let is_first_marked = marked == first
            || (marked.starts_with('"') && quoted(&self.error.message).next() == Some(first));
        let is_crate_missing = matches!(self.error.code(), "E0432" | "E0433") && is_first_marked;
        if is_crate_missing && self.is_known_crate(first) {
            return Some(Question::Crate(path));
        }
        if path.len() > 1 && self.is_declared_crate(first) {
            return Some(Question::Path(path));
        }
        let globs = self.imports.iter().filter(|import| import.name == "*");
        let mut glob_roots = globs.filter_map(|glob| glob.path.first());
        let has_glob = glob_roots.any(|root| root != "std" && self.is_declared_crate(root));
        let may_be_macro = self.wants_macro() && !self.member.dependencies.is_empty();
        if path.len() == 1 && (has_glob || may_be_macro) {
            return Some(Question::Name(first.clone()));
        }
        None
    }

    /// The whole path that the marked name is part of, or that the marked string holds.
    fn marked_path(&self) -> Vec<String> {
        let (before, rest) = self.source.text.split_at(self.span.bytes().start);
        let rest = rest.strip_prefix('"').unwrap_or(rest);
        let before_path = before.trim_end_matches(|c| is_word_char(c) || c == ':');
        let qualifier = before[before_path.len()..].trim_start_matches(':');
        let path = path_segments(&format!("{qualifier}{}", clip(rest, MAX_PATH_CHARS)));
        if path.len() < 2 || self.is_declared_crate(&path[0]) {
            return path;
        }
        // In a nested import, the start of the path stands before a brace.
        let mut imported = self.imports.iter().map(|import| &import.path);
        let whole = imported.find(|it| it.windows(path.len()).skip(1).any(|part| part == path));
        whole.cloned().unwrap_or(path)
    }

    /// Replaces the first name of a path with the path that the file imports it from.
    pub fn expand_import(&self, path: &[String]) -> Vec<String> {
        if let Some((first, rest)) = path.split_first()
            && (rest.is_empty() || !self.is_declared_crate(first))
            && let Some(import) = self.imports.iter().find(|import| import.name == *first)
        {
            return [&import.path, rest].concat();
        }
        path.to_vec()
    }

    /// Whether a type, as rustc prints it, may be from outside the workspace.
    pub fn may_be_foreign(&self, ty: &str) -> bool {
        let kinds = [ItemKind::Struct, ItemKind::Enum, ItemKind::Trait];
        let path = self.expand_import(&path_segments(ty));
        path.last().is_some_and(|name| {
            self.is_declared_crate(&path[0]) || !self.own.declarations().has(&kinds, name)
        })
    }

    /// Whether this crate is part of the standard library, or in the member's manifest.
    fn is_declared_crate(&self, name: &str) -> bool {
        STD_CRATES.contains(&name) || self.manifest_entries(name).next().is_some()
    }

    /// The member's dependencies that code knows under this name, in any section.
    pub fn manifest_entries(&self, name: &str) -> impl Iterator<Item = &'a ManifestEntry> {
        let entries = self.member.dependencies.iter();
        entries.filter(move |entry| manifest_key(entry).replace('-', "_") == name)
    }

    /// Whether the member's manifest, the workspace or its lock file has a crate of this name.
    fn is_known_crate(&self, name: &str) -> bool {
        let workspace = &self.own.state.workspace;
        let is_locked = || {
            // The library of `md-5` is `md5`.
            let letters = |name: &str| name.replace(['-', '_'], "");
            let packages = workspace.locked_packages().unwrap_or_default();
            packages.iter().any(|it| letters(&it.name) == letters(name))
        };
        self.is_declared_crate(name)
            || workspace.members.iter().any(|it| has_library(it, name))
            || self.workspace_key(name).is_some()
            || is_locked()
    }

    /// Finds the key in `[workspace.dependencies]` of the crate that code knows under this name.
    pub fn workspace_key(&self, name: &str) -> Option<String> {
        let manifest = Manifest::from_source(&self.own.state.source(MANIFEST)?)?;
        let mut entries = manifest.dependencies().into_iter();
        let entry = entries
            .find(|it| it.section == Section::Workspace && it.name().replace('-', "_") == name)?;
        Some(entry.name().to_owned())
    }

    /// Whether rustc advises adding a crate whose name is that of the user's own module or library.
    pub fn is_advised_to_add_own_code(&self) -> bool {
        let mut notes = self.error.useful_notes();
        let advice = notes.find(|note| phrases::advises_adding_crate(&note.text));
        advice
            .and_then(|note| quoted(&note.text).next())
            .is_some_and(|name| {
                has_library(self.member, name)
                    || self.own.declarations().has(&[ItemKind::Module], name)
            })
    }

    /// Whether the marked code is compiled only with `cfg(test)`, in each target that reported it.
    pub fn is_test_code(&self, sources: &mut SourceCache) -> bool {
        let test = Predicate::Name("test".to_owned());
        let needs_test = |condition: &Predicate| condition.conjuncts().contains(&test);
        let file = self.own.state.workspace.absolute(&self.span.file);
        let gates = sources.gates(&file, manifest_dir(self.member));
        let start = self.span.bytes().start;
        if needs_test(&condition_at(&gates, start..start)) {
            return true;
        }
        sources
            .module_tree(self.member)
            .get(&file)
            .is_some_and(|module| {
                module.inclusions.iter().all(|inclusion| {
                    let root = &self.member.targets[inclusion.target].src_path;
                    let mut origins = self.error.origins.iter();
                    needs_test(&inclusion.condition) || origins.all(|it| *root != it.target)
                })
            })
    }

    pub fn wants_macro(&self) -> bool {
        phrases::wants_macro(&self.error.message)
    }

    pub fn lacks_field(&self) -> bool {
        let member = phrases::missing_member(&self.error.message);
        matches!(member, Some((MemberKind::Field, ..)))
    }

    /// Lists how the code uses a segment of the failing path. What an import names is used all over
    /// its file.
    pub fn usages(&self, name: &str) -> Vec<Usage> {
        let text = &self.source.text;
        let mut usages = Vec::new();
        if quoted(&self.error.message).next() == Some(name) {
            usages.extend(phrases::missing_role(&self.error.message).map(Usage::Role));
        }
        if self.wants_macro() {
            return usages;
        }
        let tokens = tokenize(text);
        if self.error.code() == "E0432" {
            let mut imports = self.imports.iter();
            let import = imports.find(|it| it.path.last().is_some_and(|last| last == name));
            for index in 0..tokens.len() {
                let is_qualified = matches!(tokens.text_before(index, 1), "::" | ".");
                if !is_qualified && import.is_some_and(|it| it.name == tokens[index].text) {
                    usages.extend(Usage::at(text, &tokens, index));
                }
            }
            return usages;
        }
        let mut index = tokens.partition_point(|token| token.start < self.span.bytes().start);
        while tokens.text(index) != name && tokens.text(index + 1) == "::" {
            index += 2;
        }
        if tokens.text(index) == name {
            usages.extend(Usage::at(text, &tokens, index));
        }
        usages
    }

    /// The features that rustc says the missing item is behind.
    pub fn features_named_by_rustc(&self) -> impl Iterator<Item = &str> {
        let notes = self.error.notes.iter();
        notes.filter_map(|note| phrases::gating_feature(&note.text))
    }

    /// How many arguments follow the marked name, if it is called.
    pub fn argument_count(&self) -> Option<usize> {
        argument_count(&self.source.text[self.span.bytes().end..])
    }

    pub fn file_mentions(&self, word: &str) -> bool {
        word_ranges(&self.source.text, word).next().is_some()
    }
}

/// Finds the member whose compilation has reported an error.
pub fn failing_member<'a>(error: &Diagnostic, state: &'a WorkspaceState) -> Option<&'a Package> {
    let origin = error.origins.first()?;
    let mut members = state.workspace.members.iter();
    members.find(|member| member.id.repr == origin.package)
}

fn section_of_target(error: &Diagnostic, member: &Package) -> DependencyKind {
    let targets = member.targets.iter();
    let failing = targets.filter(|it| {
        error
            .origins
            .iter()
            .any(|origin| it.src_path == origin.target)
    });
    let kinds: Vec<TargetKind> = failing.map(TargetKind::from_target).collect();
    if kinds.contains(&TargetKind::BuildScript) {
        DependencyKind::Build
    } else if kinds.is_empty()
        || kinds.contains(&TargetKind::Lib)
        || kinds.contains(&TargetKind::Bin)
    {
        DependencyKind::Normal
    } else {
        DependencyKind::Development
    }
}

fn has_library(member: &Package, name: &str) -> bool {
    let mut targets = member.targets.iter();
    targets.any(|it| {
        TargetKind::from_target(it) == TargetKind::Lib && it.name.replace('-', "_") == name
    })
}

/// Reads the name of a crate of which the error involves several copies.
pub fn duplicated_crate(error: &Diagnostic) -> Option<&str> {
    let mut notes = error.notes.iter();
    notes.find_map(|note| phrases::duplicated_crate(&note.text))
}

/// Lists the words that may be features, if the error is a macro's own and so has no code.
fn features_asked_for(error: &Diagnostic) -> Vec<&str> {
    if error.code.is_some() {
        return Vec::new();
    }
    phrases::features_asked_for(&error.message)
}

/// Counts the arguments of the call that the code starts with, if it starts with one.
fn argument_count(code: &str) -> Option<usize> {
    if !code.starts_with('(') && !code.starts_with("::<") {
        return None;
    }
    count_arguments(&clip(code, MAX_ARGUMENTS_CHARS), ListKind::Expressions)
}

pub fn is_capitalized(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

/// A dependency as a member's manifest declares it.
pub type ManifestEntry = cargo_metadata::Dependency;

/// The key under which a manifest lists a dependency.
pub fn manifest_key(entry: &ManifestEntry) -> &String {
    entry.rename.as_ref().unwrap_or(&entry.name)
}

/// The segments of a type's path as rustc prints it, without references and arguments.
pub fn path_segments(mut ty: &str) -> Vec<String> {
    let prefixes = ["&", "mut ", "dyn ", "impl ", "'static "];
    while let Some(rest) = prefixes.iter().find_map(|prefix| ty.strip_prefix(prefix)) {
        ty = rest;
    }
    if ty.starts_with('[') {
        let name = if ty.contains(';') { "array" } else { "slice" };
        return vec![name.to_owned()];
    }
    let end = ty.find(|c| !is_word_char(c) && c != ':');
    let segments = ty[..end.unwrap_or(ty.len())].split("::");
    let segments = segments.filter(|segment| !segment.is_empty());
    segments.map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tokens_around_a_name_tell_how_it_is_used() {
        for (code, expected) in [
            ("X::new(1)", Some(Usage::Member("new".to_owned()))),
            ("X(a, (b, c))", Some(Usage::Call(2))),
            ("X!(a)", Some(Usage::Role(NameRole::Macro))),
            ("&dyn X", Some(Usage::Role(NameRole::Trait))),
            ("fn f(x: X)", Some(Usage::TypeOrValue)),
            ("fn f() -> X", Some(Usage::TypeOrValue)),
            ("fn f<T: X>()", None),
            ("#[X(a)]", None),
            ("X != (a)", None),
        ] {
            let tokens = tokenize(code);
            let index = tokens.iter().position(|token| token.text == "X").unwrap();
            assert_eq!(Usage::at(code, &tokens, index), expected, "{code}");
        }
    }
}
