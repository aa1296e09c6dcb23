//! Resolves a name roughly, going by the workspace's declarations and imports.
//!
//! A module is found by the last segment of its path, so an answer may hold too many meanings. It
//! serves only to withhold a fix.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::changes::ModulePath;
use super::word_set;
use crate::diagnostic::{SourceFile, Span};
use crate::syntax::{Declarations, Form, ItemKind, Mention, Namespace, mentions};
use crate::text::{has_phrase, is_listed};
use crate::workspace::WorkspaceState;

/// Past so many names, searching a file for each costs more than reading its tokens.
const MAX_SEARCHED_NAMES: usize = 50;
/// What every module can name without an import.
const PRELUDE: &str = "AsMut AsRef AsyncFn AsyncFnMut AsyncFnOnce Box Clone Copy Default \
    DoubleEndedIterator Drop Eq Err ExactSizeIterator Extend Fn FnMut FnOnce From FromIterator \
    Future Into IntoFuture IntoIterator Iterator None Ok Option Ord PartialEq PartialOrd Result \
    Send Sized Some String Sync ToOwned ToString TryFrom TryInto Unpin Vec align_of align_of_val \
    drop size_of size_of_val bool char str f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 \
    usize std core";

/// The workspace's Rust files, each with its module.
pub struct WorkspaceSources {
    files: Vec<(Arc<SourceFile>, ModulePath)>,
    pub declarations: Declarations,
}

impl WorkspaceSources {
    pub fn read(state: &WorkspaceState) -> WorkspaceSources {
        let workspace = &state.workspace;
        let files = state.rust_sources().into_iter().filter_map(|source| {
            let module = ModulePath::of_file(&workspace.absolute(&source.name), workspace)?;
            Some((source, module))
        });
        WorkspaceSources::new(files.collect())
    }

    pub fn new(files: Vec<(Arc<SourceFile>, ModulePath)>) -> WorkspaceSources {
        WorkspaceSources {
            declarations: Declarations::new(files.iter().map(|(source, _)| source.clone())),
            files,
        }
    }

    /// Finds these names and all glob imports, in one pass over the files.
    pub fn occurrences(&self, names: &HashSet<&str>) -> Occurrences<'_> {
        let mut found = Occurrences::default();
        for (source, module) in &self.files {
            let mut wanted = names.iter().chain(&["::*", "*}", "*,"]);
            if names.len() <= MAX_SEARCHED_NAMES && !wanted.any(|it| source.text.contains(it)) {
                continue;
            }
            for mention in mentions(&source.text, |name| names.contains(name)) {
                let mut container = Container::new(module, mention.modules.iter().copied());
                if let Form::Variant(owner) = mention.form {
                    container.segments.push(owner);
                }
                let indices = found.by_name.entry(mention.name).or_default();
                indices.push(found.all.len());
                found.all.push(Occurrence {
                    source,
                    container,
                    mention,
                });
            }
        }
        found
    }

    /// Whether a type has a trait, by an `impl` or a derive.
    pub fn implements(&self, ty: &str, of_trait: &str) -> bool {
        let derives = |text: &str| {
            let derived = text.split("#[derive(").skip(1);
            let mut headers = derived.filter_map(|rest| rest.split(['{', ';']).next());
            headers.any(|header| word_set(header).is_superset(&[of_trait, ty].into()))
        };
        let header = format!("{of_trait} for {ty}");
        let mut texts = self.files.iter().map(|(source, _)| &source.text);
        texts.any(|text| has_phrase(text, &header) || derives(text))
    }

    /// Whether a path that starts with this segment leads into the workspace.
    pub fn is_own_root(&self, segment: &str) -> bool {
        let mut libraries = self.files.iter().flat_map(|(_, module)| &module.library);
        matches!(segment, "crate" | "self" | "super" | "Self")
            || segment.starts_with(char::is_uppercase)
            || libraries.any(|library| library == segment)
            || self.declarations.has(&[ItemKind::Module], segment)
    }
}

/// The occurrences of some names and of all glob imports, in the order of the sources.
#[derive(Default)]
pub struct Occurrences<'a> {
    all: Vec<Occurrence<'a>>,
    by_name: HashMap<&'a str, Vec<usize>>,
}

impl Occurrences<'_> {
    /// Those of two of the names and of the glob imports, in the same order.
    pub fn select(&self, first: &str, second: &str) -> Vec<&Occurrence<'_>> {
        let lists = [first, second, "*"].map(|name| self.by_name.get(name));
        let indices: BTreeSet<&usize> = lists.into_iter().flatten().flatten().collect();
        indices.into_iter().map(|index| &self.all[*index]).collect()
    }
}

/// A mention of a name, with the file and the module that it is in.
pub struct Occurrence<'a> {
    pub source: &'a SourceFile,
    pub container: Container<'a>,
    pub mention: Mention<'a>,
}

impl Occurrence<'_> {
    pub fn is_within(&self, span: &Span) -> bool {
        span.file == self.source.name && span.bytes().contains(&self.mention.bytes.start)
    }

    pub fn is_in_file_of(&self, other: &Occurrence) -> bool {
        self.source.name == other.source.name
    }

    /// Whether the name stands alone, without a path before it.
    pub fn is_bare(&self) -> bool {
        self.mention.qualifier.is_empty()
    }
}

/// A module, or an enum as the container of its variants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Container<'a> {
    crate_dir: &'a Path,
    library: Option<&'a str>,
    segments: Vec<&'a str>,
}

impl<'a> Container<'a> {
    /// The container that the `inner` segments lead to from a file's module.
    pub fn new(file: &'a ModulePath, inner: impl Iterator<Item = &'a str>) -> Container<'a> {
        let outer = file.segments.iter().map(String::as_str);
        Container {
            crate_dir: &file.crate_dir,
            library: file.library.as_deref(),
            segments: outer.chain(inner).collect(),
        }
    }

    fn name(&self) -> Option<&'a str> {
        self.segments.last().copied().or(self.library)
    }
}

/// What a name may stand for, while an item is being renamed or moved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// The item under the name and in the module that it had at HEAD.
    OldItem,
    /// The item as it is now.
    NewItem,
    OtherItem,
    /// A glob import from outside the workspace, which may or may not have the name.
    ForeignGlob,
}

/// Resolves one name. Its answers list meanings from the innermost, so each hides those after it.
pub struct NameResolver<'a> {
    name: &'a str,
    namespace: Option<Namespace>,
    /// The declarations and imports of the name, and the glob imports.
    bindings: Vec<&'a Occurrence<'a>>,
    /// Where the item was declared under this name at HEAD.
    pub old_container: Option<Container<'a>>,
    /// The bindings whose meaning is known beforehand.
    pub known: Vec<(&'a Occurrence<'a>, Meaning)>,
    containers: HashSet<&'a Container<'a>>,
    /// The first segments of the paths that lead out of the workspace.
    foreign_roots: HashSet<&'a str>,
}

/// The containers that a search has entered, since glob imports may form a cycle.
type Visited<'a> = Vec<Container<'a>>;

impl<'a> NameResolver<'a> {
    pub fn new(
        name: &'a str,
        namespace: Option<Namespace>,
        all: &[&'a Occurrence<'a>],
        sources: &WorkspaceSources,
    ) -> NameResolver<'a> {
        let mut bindings = Vec::new();
        let mut foreign_roots = HashSet::new();
        for &occurrence in all {
            let mention = &occurrence.mention;
            let binds_a_name = matches!(
                mention.form,
                Form::Item | Form::Variant(_) | Form::Alias | Form::Import { is_aliased: false }
            );
            let is_binding = binds_a_name
                && [name, "*"].contains(&mention.name)
                && may_share_namespace(namespace, mention.namespace);
            if is_binding {
                bindings.push(occurrence);
            }
            if is_binding || mention.name == name {
                foreign_roots.extend(mention.qualifier.first().copied());
            }
        }
        foreign_roots.retain(|root| !sources.is_own_root(root));
        NameResolver {
            name,
            namespace,
            containers: bindings.iter().map(|binding| &binding.container).collect(),
            bindings,
            old_container: None,
            known: Vec::new(),
            foreign_roots,
        }
    }

    /// What the name would mean if it stood in place of this occurrence.
    pub fn meanings_at(&self, at: &Occurrence<'a>) -> Vec<Meaning> {
        if at.is_bare() {
            self.in_scope(at)
        } else {
            self.behind_qualifier(at, &mut Vec::new())
        }
    }

    /// What the bare name would mean there, whatever path the occurrence has.
    pub fn in_scope(&self, at: &Occurrence<'a>) -> Vec<Meaning> {
        let mut meanings = self.in_blocks(at);
        // The root files of one directory, such as `tests`, look like one module and are not.
        meanings.extend(self.in_container(&at.container, Some(at), &mut Vec::new()));
        if self.namespace != Some(Namespace::Macro) && is_listed(PRELUDE, self.name) {
            meanings.push(Meaning::OtherItem);
        }
        meanings
    }

    /// What the blocks around an occurrence bind the name to.
    pub fn in_blocks(&self, at: &Occurrence<'a>) -> Vec<Meaning> {
        let mut meanings = Vec::new();
        for block in at.mention.blocks.iter().rev() {
            let is_here = |it: &Occurrence| {
                it.is_in_file_of(at)
                    && it.mention.blocks.last() == Some(block)
                    && it.container == at.container
            };
            meanings.extend(self.bound_by(is_here, &mut Vec::new()));
        }
        meanings
    }

    /// What a container binds the name to. With `in_file_of`, other files do not count.
    fn in_container(
        &self,
        container: &Container<'a>,
        in_file_of: Option<&Occurrence>,
        visited: &mut Visited<'a>,
    ) -> Vec<Meaning> {
        let mut meanings = Vec::new();
        if visited.contains(container) {
            return meanings;
        }
        visited.push(container.clone());
        if self.old_container.as_ref() == Some(container) {
            meanings.push(Meaning::OldItem);
        }
        let is_here = |it: &Occurrence| {
            it.container == *container
                && in_file_of.is_none_or(|other| it.is_in_file_of(other))
                && (it.mention.blocks.is_empty() || matches!(it.mention.form, Form::Variant(_)))
        };
        meanings.extend(self.bound_by(is_here, visited));
        meanings
    }

    /// What one scope binds the name to, first by name and then by its globs.
    fn bound_by(
        &self,
        is_here: impl Fn(&Occurrence) -> bool,
        visited: &mut Visited<'a>,
    ) -> Vec<Meaning> {
        let here = self.bindings.iter().filter(|it| is_here(it));
        let (globs, named): (Vec<&Occurrence>, Vec<_>) =
            here.partition(|it| it.mention.name == "*");
        let mut meanings = Vec::new();
        for binding in named {
            let known = self.known.iter().find(|(it, _)| std::ptr::eq(*it, binding));
            let is_import = matches!(binding.mention.form, Form::Import { .. });
            if let Some((_, meaning)) = known {
                meanings.push(*meaning);
            } else if is_import && !self.is_foreign(binding) {
                meanings.extend(self.behind_qualifier(binding, &mut visited.clone()).first());
            } else {
                meanings.push(Meaning::OtherItem);
            }
        }
        for glob in globs {
            meanings.extend(self.behind_qualifier(glob, visited));
        }
        meanings
    }

    fn is_foreign(&self, path: &Occurrence) -> bool {
        let root = path.mention.qualifier.first();
        root.is_none_or(|root| self.foreign_roots.contains(root))
    }

    /// What the name means in the container that the path before this occurrence leads to.
    fn behind_qualifier(&self, path: &Occurrence<'a>, visited: &mut Visited<'a>) -> Vec<Meaning> {
        let qualifier = &path.mention.qualifier[..];
        if self.is_foreign(path) {
            // The preludes of the standard library's modules have no functions and no constants.
            return match (qualifier, self.namespace) {
                (["std", _, .., "prelude"], Some(Namespace::Value)) => Vec::new(),
                _ => vec![Meaning::ForeignGlob],
            };
        }
        let mut written = path.container.clone();
        for segment in qualifier {
            match *segment {
                "crate" => written.segments.clear(),
                "super" => drop(written.segments.pop()),
                "self" => {}
                name => written.segments.push(name),
            }
        }
        let all = || self.containers.iter().copied().chain(&self.old_container);
        let last = qualifier.last().copied();
        if matches!(last, Some("crate" | "super" | "self")) || all().any(|it| *it == written) {
            return self.in_container(&written, None, visited);
        }
        let mut namesakes: Vec<&Container> = all().filter(|it| it.name() == last).collect();
        let crate_dir = written.crate_dir;
        namesakes.sort_by_key(|it| (it.crate_dir != crate_dir, it.crate_dir, &it.segments));
        let mut meanings = Vec::new();
        for namesake in namesakes {
            meanings.extend(self.in_container(namesake, None, visited));
        }
        meanings
    }
}

/// Whether two names may collide. `None` stands for a type or a value.
pub fn may_share_namespace(a: Option<Namespace>, b: Option<Namespace>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => a == b,
        _ => a.or(b) != Some(Namespace::Macro),
    }
}
