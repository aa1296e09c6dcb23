//! How the items of the work tree differ from git's HEAD.

use std::sync::Arc;

use crate::diagnostic::SourceFile;
use crate::runs::Outcome;
use crate::syntax::ParsedFile;
use crate::syntax::Parser;
use crate::syntax::{Definition, Kind, Outline};
use crate::workspace::git;

/// Past this many changed files that mention a name, nothing is said about it.
const MAX_FILES: usize = 40;

/// A file that differs from HEAD. A new one has an empty `before`, a deleted one an empty `now`.
pub struct ChangedFile {
    pub before: Arc<Outline>,
    pub now: ParsedFile,
}

/// The texts of the uncommitted Rust files, at HEAD and as they were checked.
pub struct Versions(Vec<(String, String, String)>);

impl Versions {
    /// Whether a file that mentions `word` now did so at HEAD too.
    pub fn mentioned_at_head(&self, file: &str, word: &str) -> bool {
        self.0.iter().all(|(name, before, _)| name != file || before.contains(word))
    }

    pub async fn read(outcome: &Outcome) -> Versions {
        let Some(top) = &outcome.state.workspace.repository else { return Versions(Vec::new()) };
        let files: Vec<_> =
            outcome.uncommitted.iter().filter(|file| !outcome.state.workspace.is_output(file)).collect();
        let versions = files.iter().zip(git::committed_texts(top, &files).await).filter_map(|(file, before)| {
            let now = if file.exists() { outcome.state.snapshot.text(file)? } else { String::new() };
            Some((outcome.state.workspace.relative(file), before, now))
        });
        Versions(versions.collect())
    }

    /// The changed files in which either version mentions `word`.
    pub async fn changed_files(&self, word: &str, parser: &Parser) -> Vec<ChangedFile> {
        let mentioning: Vec<_> =
            self.0.iter().filter(|(_, before, now)| before.contains(word) || now.contains(word)).collect();
        let mut files = Vec::new();
        for (file, before, now) in if mentioning.len() > MAX_FILES { &[] } else { &mentioning[..] } {
            // After a syntax error, whole items seem to be gone.
            if let (Some(before), Some(outline)) = tokio::join!(parser.outline(before, &[]), parser.outline(now, &[]))
                && !outline.has_errors
            {
                files.push(ChangedFile {
                    before,
                    now: ParsedFile { source: Arc::new(SourceFile::new(file.as_str(), now.clone())), outline },
                });
            }
        }
        files
    }
}

fn is_sibling(a: &Definition, b: &Definition) -> bool {
    (a.kind, &a.owner, &a.implements, &a.scope) == (b.kind, &b.owner, &b.implements, &b.scope)
}

fn namesakes<'a>(outline: &'a Outline, of: &Definition) -> Vec<&'a Definition> {
    outline.definitions.iter().filter(|other| other.name == of.name && is_sibling(other, of)).collect()
}

impl ChangedFile {
    /// What a definition was at HEAD. Twins under different `cfg`s are paired in order.
    pub fn earlier(&self, now: &Definition) -> Option<&Definition> {
        let (twins, earlier) = (namesakes(&self.now.outline, now), namesakes(&self.before, now));
        let index = twins.iter().position(|twin| twin.range == now.range)?;
        earlier.get(index).copied().filter(|_| earlier.len() == twins.len())
    }

    /// Whether a member is new in a type or trait that is not.
    pub fn is_added(&self, now: &Definition) -> bool {
        namesakes(&self.before, now).is_empty()
            && self.before.definitions.iter().any(|earlier| Some(&earlier.name) == now.owner.as_ref())
    }

    /// The definitions of `name` that HEAD has and the work tree lacks.
    pub fn lost<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Definition> {
        self.before
            .definitions
            .iter()
            .filter(move |earlier| earlier.name == name && namesakes(&self.now.outline, earlier).is_empty())
    }

    /// The new definition that is a lost one under another name.
    pub fn successor(&self, lost: &Definition) -> Option<&Definition> {
        let only_in = |this: &Outline, other: &Outline| -> Vec<usize> {
            let is_new = |(_, definition): &(usize, &Definition)| {
                is_sibling(definition, lost) && namesakes(other, definition).is_empty()
            };
            this.definitions.iter().enumerate().filter(is_new).map(|(index, _)| index).collect()
        };
        let (gone, new) = (only_in(&self.before, &self.now.outline), only_in(&self.now.outline, &self.before));
        // Neighbours tell members with the same content apart, such as two fields of one type.
        let neighbour = |outline: &Outline, at: usize| {
            let siblings = outline.definitions.iter().filter(|other| is_sibling(other, lost));
            siblings.take_while(|other| other.range.start < at).last().map(|other| other.name.clone())
        };
        let new = new.iter().map(|index| &self.now.outline.definitions[*index]);
        let (in_place, moved): (Vec<_>, Vec<_>) = new.partition(|new| {
            neighbour(&self.now.outline, new.range.start) == neighbour(&self.before, lost.range.start)
        });
        let has_same_header = |new: &Definition| new.signature.replacen(&new.name, &lost.name, 1) == lost.signature;
        let has_body = !matches!(lost.kind, Kind::Field | Kind::Variant);
        let copies: Vec<_> = in_place
            .iter()
            .chain(moved.iter().filter(|_| has_body))
            .filter(|new| new.content == lost.content)
            .collect();
        match (copies.as_slice(), in_place.as_slice()) {
            _ if lost.kind == Kind::Import => None,
            ([copy], _) => Some(copy),
            // A function that was renamed and edited, with nothing else to confuse it with.
            ([], [new])
                if lost.kind == Kind::Function
                    && gone.len() == 1
                    && has_same_header(new)
                    && lost.signature.len() > lost.name.len() + "fn ()".len() =>
            {
                Some(new)
            }
            _ => None,
        }
    }
}
