//! What has changed since HEAD: the uncommitted Rust files in both versions, the ways in which an
//! item can differ between them, and the note that words each.

use std::collections::HashMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::diagnostic::{Note, NoteKind, SourceFile, Span, Text};
use crate::enrich::parse_concurrently;
use crate::log::OrLog;
use crate::runs::Outcome;
use crate::syntax::{Definition, ItemKind, ParsedFile, Parser, Tokens, header_at, tokenize};
use crate::workspace::{TargetKind, Workspace, crate_name, git};

/// With more changed files no cause is looked for: comparing only some would take a move for a
/// removal.
const MAX_CHANGED_FILES: usize = 200;
/// After this time, a diff settles for a rougher result.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

/// One way in which an item differs from HEAD.
pub enum ItemChange {
    /// It has another signature or visibility.
    Edited { before: ItemRef, now: ItemRef },
    /// It has another name in the same module or type.
    Renamed { before: ItemRef, now: ItemRef },
    /// It is in another module, perhaps under another name too.
    Moved { before: ItemRef, now: ItemRef },
    /// Nothing in the changed files resembles it.
    Removed { before: ItemRef },
    /// It is a new member of a type or trait that is not new.
    Added { now: ItemRef },
    /// It is behind this `cfg` condition, and was not.
    Gated {
        before: ItemRef,
        now: ItemRef,
        condition: String,
    },
    /// It no longer derives this trait.
    LostDerive { now: ItemRef, derived: String },
}

impl ItemChange {
    /// The item at HEAD and now, if it was renamed or moved.
    pub fn relocation(&self) -> Option<(&ItemRef, &ItemRef)> {
        match self {
            Self::Renamed { before, now } | Self::Moved { before, now } => Some((before, now)),
            _ => None,
        }
    }

    /// Words the change as a note, which points at where the item is or was.
    pub fn note(&self) -> Note {
        match self {
            Self::Edited { before, now } if before.signature != now.signature => {
                now.note(format!("changed since HEAD, was `{}`", before.signature))
            }
            Self::Edited { before, now } if before.kind == ItemKind::Macro => {
                now.note("changed since HEAD".to_owned())
            }
            Self::Edited { before, now } => {
                now.note(format!("was `{}` at HEAD", before.visibility))
            }
            Self::Renamed { before, now } => {
                let old = before.title();
                now.note(format!("`{old}` was renamed to `{}` since HEAD", now.name))
            }
            Self::Moved { before, now } => {
                let old = before.path_seen_from(now);
                let new = now.path_seen_from(before);
                now.note(format!("`{old}` was moved to `{new}` since HEAD"))
            }
            Self::Removed { before } => {
                let text = format!("removed since HEAD: `{}`", before.signature);
                let line = before.file.line_of_removed(before).unwrap_or(0);
                let span = Span::point(before.file.name().clone(), line as u32, 0);
                Note::new(NoteKind::Note, text, Some(span))
            }
            Self::Added { now } => now.note(format!("`{}` is new since HEAD", now.title())),
            Self::Gated { now, condition, .. } => {
                now.note(format!("is behind `cfg({condition})` since HEAD"))
            }
            Self::LostDerive { now, derived } => {
                now.note(format!("`{}` derived `{derived}` at HEAD", now.name))
            }
        }
    }
}

#[derive(Clone, Copy)]
pub enum Version {
    Head,
    Now,
}

/// A pointer to a [`Definition`] in one version of a changed file.
#[derive(Clone)]
pub struct ItemRef {
    pub file: Arc<ChangedFile>,
    pub version: Version,
    pub index: usize,
    /// The name of the nearest earlier sibling that both versions have, or else an empty one.
    pub anchor: String,
}

impl Deref for ItemRef {
    type Target = Definition;

    fn deref(&self) -> &Definition {
        &self.parsed().definitions[self.index]
    }
}

impl ItemRef {
    fn parsed(&self) -> &ParsedFile {
        self.file.version(self.version)
    }

    /// The whole text of its version of the file.
    pub fn file_text(&self) -> &str {
        &self.parsed().source.text
    }

    /// The definitions within it, at any depth.
    pub fn inner(&self) -> impl Iterator<Item = &Definition> {
        let later = self.parsed().definitions[self.index + 1..].iter();
        later.take_while(|inner| inner.range.start < self.range.end)
    }

    /// The conditions of its own `cfg` attributes, as they are written.
    pub fn conditions(&self) -> Vec<&str> {
        // The name of an import of `self` stands before it.
        let head = self
            .file_text()
            .get(self.range.start..self.name_range.start)
            .unwrap_or_default();
        let tokens = tokenize(head);
        let starts = (0..tokens.len()).filter(|it| tokens.are_at(*it, &["#", "[", "cfg", "("]));
        starts
            .map(|it| &head[tokens.inside(it + 3).bytes()])
            .collect()
    }

    /// Whether it is declared directly in a trait.
    pub fn is_in_trait(&self) -> bool {
        let mut earlier = self.parsed().definitions[..self.index].iter();
        let parent = earlier.rfind(|it| self.range.start < it.range.end);
        parent.is_some_and(|parent| parent.kind == ItemKind::Trait)
    }

    /// The inline modules around it.
    pub fn inline_modules(&self) -> impl Iterator<Item = &str> {
        self.scope.split("::").filter(|name| !name.is_empty())
    }

    /// All modules around it, from the crate's root.
    pub fn modules(&self) -> impl Iterator<Item = &str> {
        let of_file = self.file.module.segments.iter().map(String::as_str);
        of_file.chain(self.inline_modules())
    }

    /// Its path from the crate's root, such as `shapes::Circle`.
    pub fn path(&self) -> String {
        let segments: Vec<&str> = self.modules().chain([&*self.name]).collect();
        segments.join("::")
    }

    pub fn is_in_crate_of(&self, other: &ItemRef) -> bool {
        self.file.module.crate_dir == other.file.module.crate_dir
    }

    /// Its path from `crate`, or from its library's name if the other item is in another crate.
    pub fn path_seen_from(&self, other: &ItemRef) -> String {
        match &self.file.module.library {
            Some(library) if !self.is_in_crate_of(other) => format!("{library}::{}", self.path()),
            _ => format!("crate::{}", self.path()),
        }
    }

    /// A note at its name, which quotes its header if that has several lines.
    fn note(&self, text: String) -> Note {
        let mut note = Note::new(NoteKind::Note, text, self.parsed().span_of(self));
        if let Some(span) = &note.span
            && let Some(header) = header_at(&self.parsed().source, span.start.line)
            && header.has_several_lines
        {
            note.quote = Some(header.text.into());
        }
        note
    }
}

/// The uncommitted Rust files by their names.
pub type ChangedFiles = HashMap<Text, Arc<ChangedFile>>;

/// A file as it is at HEAD and as it was checked. A new or a deleted one has one empty version.
pub struct ChangedFile {
    pub before: ParsedFile,
    pub now: ParsedFile,
    pub module: ModulePath,
    /// Whether it has a syntax error now, and had none before.
    pub is_newly_broken: bool,
    /// This is computed when a note first needs it.
    pub line_diff: OnceLock<Vec<similar::DiffOp>>,
}

/// Reads and parses the uncommitted files. There are none if they cannot be compared with HEAD.
pub async fn read_changed_files(outcome: &Outcome, parser: &Parser) -> ChangedFiles {
    let mut files: Vec<PathBuf> = outcome.uncommitted.iter().cloned().collect();
    files.retain(|file| !outcome.state.workspace.is_build_output(file));
    if files.len() > MAX_CHANGED_FILES {
        return ChangedFiles::new();
    }
    let mut committed: Vec<String> = Vec::new();
    // A member may be a submodule.
    for files in files.chunk_by(|a, b| git::repo_root(a) == git::repo_root(b)) {
        let repo = git::repo_root(&files[0]).unwrap_or_default();
        let texts = git::texts_at(&repo, "HEAD", files).await;
        let Some(texts) = texts.or_log("read the files at HEAD") else {
            return ChangedFiles::new();
        };
        committed.extend(texts.into_iter().map(Option::unwrap_or_default));
    }
    // Before the first commit there is nothing to compare with.
    if committed.iter().all(String::is_empty) {
        return ChangedFiles::new();
    }
    let versions = files.iter().zip(committed);
    let parses = versions.map(|(file, before)| ChangedFile::parse(file, before, outcome, parser));
    let parsed = parse_concurrently(parses.collect()).await.into_iter();
    parsed.map(|it| (it.name().clone(), Arc::new(it))).collect()
}

impl ChangedFile {
    async fn parse(
        file: &Path,
        before: String,
        outcome: &Outcome,
        parser: &Parser,
    ) -> Option<Self> {
        let workspace = &outcome.state.workspace;
        let name = workspace.relative(file);
        let now = if file.exists() {
            outcome.state.source(&name)?
        } else {
            SourceFile::new(&*name, String::new())
        };
        let is_newly_broken = parser.outline(&now.text, &[]).await?.has_errors
            && !parser.outline(&before, &[]).await?.has_errors;
        Some(ChangedFile {
            before: ParsedFile::new(Arc::new(SourceFile::new(name, before)), parser),
            now: ParsedFile::new(Arc::new(now), parser),
            module: ModulePath::of_file(file, workspace).unwrap_or_default(),
            is_newly_broken,
            line_diff: OnceLock::new(),
        })
    }

    pub fn name(&self) -> &Text {
        &self.now.source.name
    }

    pub fn version(&self, version: Version) -> &ParsedFile {
        match version {
            Version::Head => &self.before,
            Version::Now => &self.now,
        }
    }

    /// The line of the present file before which a removed item stood, or 0 if the file is gone.
    fn line_of_removed(&self, item: &Definition) -> Option<usize> {
        let old_line = self.before.source.line_at(item.name_range.start) as usize - 1;
        let diff = self.line_diff.get_or_init(|| {
            let mut config = similar::TextDiff::configure();
            config.timeout(DIFF_TIMEOUT);
            let diff = config.diff_lines(&self.before.source.text, &self.now.source.text);
            diff.ops().to_vec()
        });
        let hunk = diff.iter().find(|it| it.old_range().contains(&old_line))?;
        let new_lines = hunk.new_range();
        let offset = (old_line - hunk.old_range().start).min(new_lines.len().saturating_sub(1));
        Some((new_lines.start + offset + 1).min(diff.last()?.new_range().end))
    }
}

/// The module of a file, by the convention that a module's file is named after it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModulePath {
    /// The directory of the crate's root file.
    pub crate_dir: PathBuf,
    /// How other crates name this one, if it is a library.
    pub library: Option<String>,
    pub segments: Vec<String>,
}

impl ModulePath {
    pub fn of_file(file: &Path, workspace: &Workspace) -> Option<ModulePath> {
        let targets = workspace.member_containing(file)?.targets.iter();
        let around = targets.filter(|it| {
            it.src_path
                .parent()
                .is_some_and(|dir| file.starts_with(dir))
        });
        let is_library = |target| TargetKind::from_target(target) == TargetKind::Lib;
        // Its own target, else the nearest, and of those that share a directory the library.
        let target = around.max_by_key(|target| {
            let root = target.src_path.as_std_path();
            (root == file, root.iter().count(), is_library(target))
        })?;
        let mut module = ModulePath::default();
        module.crate_dir.push(target.src_path.parent()?);
        if is_library(target) {
            module.library = Some(crate_name(target));
        }
        if target.src_path != file {
            let relative = file.strip_prefix(&module.crate_dir).ok()?;
            for name in relative.with_extension("").iter().filter(|it| *it != "mod") {
                module.segments.push(name.to_string_lossy().into_owned());
            }
        }
        Some(module)
    }
}
