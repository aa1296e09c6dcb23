//! The words of one name in the workspace, and what rust-analyzer says that each refers to.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use lsp_types::request::{GotoDeclaration, GotoDefinition, Request};
use lsp_types::{Position, Url};
use serde_json::{Value, json};

use super::Context;
use crate::analyzer::DiskAnalyzer;
use crate::analyzer::positions::PositionMap;
use crate::cfgs::SourceCache;
use crate::diagnostic::{SourceFile, Span};
use crate::syntax::cfg::Predicate;
use crate::syntax::{
    Declaration, ItemKind, Medium, Occurrence, Owner, Usage, included_files, occurrences,
    occurrences_in_markdown, type_aliases,
};
use crate::tasks::blocking;
use crate::text::{bom_length, is_word_char, without_bom, word_ranges};
use crate::workspace::{
    Package, Workspace, WorkspaceState, crate_name, is_rust, manifest_dir, paths,
};

/// An occurrence in a file.
#[derive(Clone)]
pub(super) struct Word {
    pub path: PathBuf,
    pub source: Arc<SourceFile>,
    pub occurrence: Occurrence,
}

impl Word {
    pub fn text(&self) -> &str {
        &self.source.text[self.occurrence.bytes.clone()]
    }

    /// Tells it from all other words.
    pub fn key(&self) -> (PathBuf, usize) {
        (self.path.clone(), self.occurrence.bytes.start)
    }

    pub fn is_code(&self) -> bool {
        matches!(self.occurrence.medium, Medium::Code | Medium::MacroBody)
    }

    pub fn declares_field(&self) -> bool {
        self.declaration()
            .is_some_and(|it| it.kind == ItemKind::Field)
    }

    pub fn implements_trait(&self) -> bool {
        self.declaration()
            .is_some_and(|it| matches!(it.owner, Owner::TraitImpl { .. }))
    }

    /// What it declares, unless that is part of an example.
    pub fn declaration(&self) -> Option<&Declaration> {
        match &self.occurrence.usage {
            Usage::Declaration(declaration) if self.is_code() => Some(declaration),
            _ => None,
        }
    }
}

/// Where rust-analyzer says that an item is declared. It is the end of the name, since the start
/// may have an `r#`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Location {
    pub path: PathBuf,
    pub end: Position,
}

/// The state of one search. Each file is read once, and split into tokens once for each name that
/// it holds.
pub(super) struct Search<'a> {
    pub context: &'a Context<'a>,
    pub analyzer: &'a mut DiskAnalyzer,
    pub sources: SourceCache,
    /// The paths that the catalog has for some declarations, by [`Word::key`].
    pub known_paths: HashMap<(PathBuf, usize), Vec<String>>,
    /// The files that are too large, not UTF-8, or have changed just now.
    pub unread: Vec<String>,
    /// The members' Rust files, and the Markdown that those include.
    files: BTreeMap<PathBuf, Arc<SourceFile>>,
    words: HashMap<String, Arc<[Word]>>,
    words_at: BTreeMap<Location, Option<Word>>,
    positions: HashMap<PathBuf, PositionMap>,
}

impl<'a> Search<'a> {
    pub fn new(
        state: &WorkspaceState,
        analyzer: &'a mut DiskAnalyzer,
        context: &'a Context<'a>,
    ) -> Search<'a> {
        let mut sources = SourceCache::new(state.clone());
        for (path, text) in analyzer.altered_texts() {
            sources.set_text(path, text.to_owned());
        }
        let mut search = Search {
            context,
            analyzer,
            sources,
            known_paths: HashMap::new(),
            unread: Vec::new(),
            files: BTreeMap::new(),
            words: HashMap::new(),
            words_at: BTreeMap::new(),
            positions: HashMap::new(),
        };
        blocking(|| search.read_files(state));
        search
    }

    fn read_files(&mut self, state: &WorkspaceState) {
        let mut included = BTreeSet::new();
        for path in state.snapshot.sources().filter(|it| is_rust(it)) {
            if !self.is_own(path) {
                continue;
            }
            let Some(source) = self.sources.text(path) else {
                self.unread.push(state.workspace.relative(path));
                continue;
            };
            if source.text.contains(".md\"") {
                let mut files = included_files(&source.text, path, &state.workspace);
                files.retain(|file| file.extension().is_some_and(|it| it == "md"));
                included.extend(files);
            }
            self.files.insert(path.to_owned(), source);
        }
        for path in included {
            if self.is_own(&path)
                && let Some(source) = self.sources.text(&path)
            {
                self.files.insert(path, source);
            }
        }
    }

    /// Whether a file is the workspace's, and not generated.
    pub fn is_own(&self, path: &Path) -> bool {
        let workspace = &self.sources.state.workspace;
        self.files.contains_key(path)
            || workspace.owns(path)
            || !(workspace.is_foreign(path) || workspace.is_build_output(path))
    }

    pub fn source(&mut self, path: &Path) -> Result<Arc<SourceFile>> {
        let source = blocking(|| self.sources.text(path));
        source.with_context(|| format!("cannot read {}", path.display()))
    }

    /// Lists the words with this name in the workspace, in source order.
    pub fn words(&mut self, name: &str) -> Arc<[Word]> {
        let find = || {
            let files = self.files.iter();
            files
                .flat_map(|(path, source)| words_of(path, source, name))
                .collect()
        };
        self.words
            .entry(name.to_owned())
            .or_insert_with(|| blocking(find))
            .clone()
    }

    /// Lists the words with this name in one file, which may be a dependency's.
    pub fn words_in(&mut self, path: &Path, name: &str) -> Vec<Word> {
        if self.files.contains_key(path) {
            let words = self.words(name);
            return words
                .iter()
                .filter(|word| word.path == path)
                .cloned()
                .collect();
        }
        let source = self.sources.text(path);
        source
            .map(|it| words_of(path, &it, name))
            .unwrap_or_default()
    }

    /// Lists a type's name, and all that `type` and `as` make of it anywhere in the workspace.
    pub fn names_of_type(&self, name: &str) -> Vec<String> {
        let mut names = vec![name.to_owned()];
        let mut next = 0;
        while let Some(name) = names.get(next).cloned() {
            for alias in self
                .files
                .values()
                .flat_map(|it| type_aliases(&it.text, &name))
            {
                if !names.contains(&alias) {
                    names.push(alias);
                }
            }
            next += 1;
        }
        names
    }

    pub fn span(&self, word: &Word) -> Result<Span> {
        let span = word.source.span(word.occurrence.bytes.clone());
        let mut span = span.context("a word is out of its file")?;
        span.foreign = !self.is_own(&word.path);
        if paths::is_foreign(&word.path, &self.sources.state.workspace.root) {
            span.file = paths::slashed(&word.path).into();
        }
        Ok(span)
    }

    /// Finds the member that has a file among its modules. That need not be the one around it.
    fn package_of<'w>(&mut self, path: &Path, workspace: &'w Workspace) -> Option<&'w Package> {
        if !self.files.contains_key(path) {
            return None;
        }
        let mut packages = workspace
            .member_containing(path)
            .into_iter()
            .chain(&workspace.members);
        packages.find(|it| self.sources.module_tree(it).contains_key(path))
    }

    pub fn is_in_target(&mut self, path: &Path) -> bool {
        let workspace = self.sources.state.workspace.clone();
        self.package_of(path, &workspace).is_some()
    }

    /// The path of a declaration. It starts with the crate's name, if a target includes the file.
    /// A member of an `impl` has that of its type.
    pub fn path_of(&mut self, word: &Word) -> Vec<String> {
        if let Some(path) = self.known_paths.get(&word.key()) {
            return path.clone();
        }
        if let Some(ty) = self.type_of_impl(word) {
            let mut path = self.written_path(&ty);
            path.push(word.text().to_owned());
            return path;
        }
        self.written_path(word)
    }

    /// Finds the declaration of a member's type, if its file has only one, or else its package.
    fn type_of_impl(&self, member: &Word) -> Option<Word> {
        let declaration = member.declaration()?;
        if matches!(declaration.kind, ItemKind::Field | ItemKind::Variant) {
            return None;
        }
        let ty = declaration.owning_type()?;
        let declared_in = |path: &Path, source: &Arc<SourceFile>| {
            let text = &source.text;
            let follows_keyword = |word: Range<usize>| {
                let before = text[..word.start].trim_end();
                before.ends_with("struct") || before.ends_with("enum") || before.ends_with("union")
            };
            if !word_ranges(text, ty).any(follows_keyword) {
                return Vec::new();
            }
            let mut words = words_of(path, source, ty);
            words.retain(|word| word.declaration().is_some_and(|it| it.kind.is_type()));
            words
        };
        // Most `impl`s stand beside their type, which saves a second look at the file.
        let is_beside = ["struct", "enum", "union"].iter().any(|keyword| {
            word_ranges(&member.source.text, &format!("{keyword} {ty}"))
                .next()
                .is_some()
        });
        if is_beside && declaration.scope.len() == 1 {
            return None;
        }
        let mut found = declared_in(&member.path, &member.source);
        if found.is_empty() {
            let dir = manifest_dir(
                self.sources
                    .state
                    .workspace
                    .member_containing(&member.path)?,
            );
            for (path, source) in self.files.iter().filter(|(path, _)| path.starts_with(dir)) {
                found.extend(declared_in(path, source));
            }
        }
        if found.len() == 1 { found.pop() } else { None }
    }

    fn written_path(&mut self, word: &Word) -> Vec<String> {
        let mut path = Vec::new();
        let workspace = self.sources.state.workspace.clone();
        if let Some(package) = self.package_of(&word.path, &workspace) {
            let module = &self.sources.module_tree(package)[&word.path];
            let target = module
                .inclusions
                .first()
                .map(|it| &package.targets[it.target]);
            path.extend(target.map(crate_name));
            path.extend(module.names.iter().cloned());
        }
        path.extend(word.declaration().iter().flat_map(|it| it.scope.clone()));
        path.push(word.text().to_owned());
        path
    }

    /// The condition under which a word is compiled. `None` if no target includes its file.
    pub fn condition(&mut self, word: &Word) -> Option<Predicate> {
        self.condition_at(&word.path, word.occurrence.bytes.start)
    }

    pub fn condition_at(&mut self, path: &Path, offset: usize) -> Option<Predicate> {
        let workspace = self.sources.state.workspace.clone();
        let package = self.package_of(path, &workspace)?;
        self.sources.whole_condition(package, path, offset..offset)
    }

    fn position_map(&mut self, path: &Path, source: &SourceFile) -> &PositionMap {
        if !self.positions.contains_key(path) {
            if self.is_own(path) && is_rust(path) {
                self.analyzer.send_text(path, &source.text);
            }
            let map = self.analyzer.positions(without_bom(&source.text).into());
            self.positions.insert(path.to_owned(), map);
        }
        &self.positions[path]
    }

    fn position(&mut self, word: &Word, offset: usize) -> Position {
        let offset = offset.saturating_sub(bom_length(&word.source.text));
        self.position_map(&word.path, &word.source).position(offset)
    }

    /// The location that rust-analyzer gives for an item that this word declares.
    pub fn location(&mut self, word: &Word) -> Location {
        Location {
            path: word.path.clone(),
            end: self.position(word, word.occurrence.bytes.end),
        }
    }

    /// Finds the word that ends at a location.
    pub fn word_at(&mut self, location: &Location) -> Option<Word> {
        if let Some(word) = self.words_at.get(location) {
            return word.clone();
        }
        let word = self.find_word_at(location);
        self.words_at.insert(location.clone(), word.clone());
        word
    }

    fn find_word_at(&mut self, location: &Location) -> Option<Word> {
        let source = self.sources.text(&location.path)?;
        let offset = self
            .position_map(&location.path, &source)
            .offset(location.end);
        let end = offset + bom_length(&source.text);
        let before = source.text.get(..end)?;
        let name = &before[before.trim_end_matches(is_word_char).len()..];
        let words = self.words_in(&location.path, name);
        words
            .into_iter()
            .find(|word| word.occurrence.bytes.end == end)
    }

    /// Asks what each word refers to. For a member of a trait's `impl`, that is the trait's.
    pub async fn declarations_of(&mut self, words: &[&Word]) -> Result<Vec<Vec<Location>>> {
        self.ask(words, |word| match word.occurrence.usage {
            // Only this request gives both meanings of a shorthand.
            Usage::Braced => GotoDefinition::METHOD,
            _ => GotoDeclaration::METHOD,
        })
        .await
    }

    /// Asks what each word refers to. For a call of a trait's method, that is the `impl`'s.
    pub async fn definitions_of(&mut self, words: &[&Word]) -> Result<Vec<Vec<Location>>> {
        self.ask(words, |_| GotoDefinition::METHOD).await
    }

    async fn ask(
        &mut self,
        words: &[&Word],
        method: impl Fn(&Word) -> &'static str,
    ) -> Result<Vec<Vec<Location>>> {
        let mut asked = Vec::new();
        let mut requests = Vec::new();
        for (index, word) in words.iter().enumerate() {
            if word.occurrence.medium != Medium::Doctest && is_rust(&word.path) {
                // At a word's start, rust-analyzer may choose the token before it.
                let bytes = &word.occurrence.bytes;
                let inside = word
                    .source
                    .text
                    .floor_char_boundary(bytes.start + bytes.len() / 2);
                let params = json!({
                    "textDocument": {"uri": Url::from_file_path(&word.path).ok()},
                    "position": self.position(word, inside),
                });
                asked.push(index);
                requests.push((method(word), params));
            }
        }
        let responses = self.analyzer.request_all(&requests);
        let responses = self
            .context
            .before_deadline("rust-analyzer is still searching", responses)
            .await?;
        let mut answers = vec![Vec::new(); words.len()];
        for (index, response) in asked.into_iter().zip(responses) {
            // It refuses a file that it has not loaded.
            answers[index] = locations(response.unwrap_or_default());
        }
        Ok(answers)
    }
}

fn words_of(path: &Path, source: &Arc<SourceFile>, name: &str) -> Vec<Word> {
    if word_ranges(&source.text, name).next().is_none() {
        return Vec::new();
    }
    let found = if is_rust(path) {
        occurrences(&source.text, name)
    } else {
        occurrences_in_markdown(&source.text, name)
    };
    let word = |occurrence| Word {
        path: path.to_owned(),
        source: source.clone(),
        occurrence,
    };
    found.into_iter().map(word).collect()
}

fn locations(response: Value) -> Vec<Location> {
    let found: Vec<lsp_types::Location> = serde_json::from_value(response).unwrap_or_default();
    let location = |it: lsp_types::Location| {
        Some(Location {
            path: paths::normalize(&it.uri.to_file_path().ok()?),
            end: it.range.end,
        })
    };
    found.into_iter().filter_map(location).collect()
}
