//! The sources as they were when a session started, and who caused a diagnostic, judging by what
//! has changed since.
//!
//! The start's check runs while the agent is already at work. If the agent edits first, no check
//! ever sees the sources of the start, and this record has to stand in for one.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Author;
use super::edits::is_plain_code;
use crate::diagnostic::{ChangedLines, Diagnostic, Level, Span};
use crate::log::OrLog;
use crate::runs::Outcome;
use crate::syntax::{Impact, Interface, items, tokenize};
use crate::tasks::blocking;
use crate::text::{last_segment, quoted, words};
use crate::workspace::{
    GitStatus, LOCK_FILE, MANIFEST, Snapshot, WorkspaceState, git, is_rust, read_text,
    texts_in_tree, written_lines,
};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum StartKind {
    /// The session begins, or begins anew.
    New,
    /// It goes on after a pause, in which the user may have changed the code.
    Resume,
    /// It goes on from a copy of another session, which the host does not name.
    Fork,
}

#[derive(Serialize, Deserialize)]
pub struct StartRecord {
    pub kind: StartKind,
    /// Whether a check has seen these very sources.
    pub is_checked: bool,
    snapshot: Arc<Snapshot>,
    /// The git tree of HEAD.
    tree: Option<String>,
    /// Whether all code was as in that tree.
    is_committed: bool,
    /// The Rust files and manifests that differ from that tree. Without one, all of them.
    texts: BTreeMap<PathBuf, String>,
}

impl StartRecord {
    pub async fn new(state: &WorkspaceState, kind: StartKind) -> StartRecord {
        let WorkspaceState {
            workspace,
            snapshot,
        } = state;
        let (tree, status) =
            futures::future::join(head_tree(state), GitStatus::query(workspace)).await;
        let files = snapshot
            .sources()
            .filter(|file| is_code(file) && (tree.is_none() || status.files.contains(*file)));
        let read = |file: &Path| Some((file.to_owned(), snapshot.text(file)?));
        StartRecord {
            kind,
            is_committed: status.files.is_empty(),
            is_checked: false,
            snapshot: snapshot.clone(),
            texts: blocking(|| files.filter_map(read).collect()),
            tree,
        }
    }

    /// Notes that a check has seen these sources, which leaves nothing to judge by their text.
    pub(super) fn mark_checked(&mut self) {
        self.is_checked = true;
        self.texts.clear();
    }

    /// Whether the code was that of this git tree.
    pub fn is_at(&self, tree: &str) -> bool {
        self.tree.as_deref() == Some(tree) && self.is_committed
    }

    /// The sources that are new, gone or different. The first check may create the lock file.
    pub fn edits(&self, now: &WorkspaceState) -> Vec<PathBuf> {
        let mut files = now.snapshot.edits_since(&self.snapshot);
        files.retain(|file| !file.ends_with(LOCK_FILE) || self.snapshot.file_hash(file).is_some());
        files
    }

    /// Whether nothing has changed, not even a file that a build script may turn out to read.
    pub fn is_untouched(&self, now: &WorkspaceState) -> bool {
        self.edits(now).is_empty() && !now.snapshot.has_other_writes_since(&self.snapshot)
    }

    /// Who caused each of the outcome's diagnostics, going by the changed lines alone.
    pub async fn judge(&self, outcome: &Outcome) -> Vec<Author> {
        let old_texts = self.old_texts(outcome).await;
        blocking(|| {
            let changes = Changes::new(old_texts, &outcome.state);
            let diagnostics = outcome.findings.diagnostics();
            diagnostics.map(|found| changes.author_of(found)).collect()
        })
    }

    /// Each edited source with its text at the start, if that is known. A new file was empty.
    async fn old_texts(&self, outcome: &Outcome) -> Vec<(PathBuf, Option<String>)> {
        let state = &outcome.state;
        let files = self.edits(state);
        let committed = texts_in(self.tree.as_deref(), &files, state).await;
        let at_head = texts_in(head_tree(state).await.as_deref(), &files, state).await;
        let mut texts = Vec::new();
        for ((file, committed), at_head) in files.into_iter().zip(committed).zip(at_head) {
            // What git ignores is more likely a build script's work than the agent's.
            let is_ignored = self.tree.is_some()
                && is_rust(&file)
                && at_head.is_none()
                && !outcome.uncommitted.contains(&file);
            let text = match self.snapshot.file_hash(&file) {
                _ if !is_code(&file) => None,
                Some(_) => self.texts.get(&file).cloned().or(committed),
                None if is_ignored => None,
                None => Some(String::new()),
            };
            texts.push((file, text));
        }
        texts
    }
}

fn is_code(file: &Path) -> bool {
    is_rust(file) || file.ends_with(MANIFEST)
}

async fn head_tree(state: &WorkspaceState) -> Option<String> {
    let head = git::find_revision(state.workspace.git_root.as_ref()?, "HEAD").await;
    match head.or_log("find HEAD")? {
        git::Revision::Known(tree) => tree,
        git::Revision::Unknown => None,
    }
}

async fn texts_in(
    tree: Option<&str>,
    files: &[PathBuf],
    state: &WorkspaceState,
) -> Vec<Option<String>> {
    let mut texts = None;
    if let Some(repo) = &state.workspace.git_root {
        let read = texts_in_tree(repo, tree, files).await;
        texts = read.or_log("read committed files");
    }
    texts.unwrap_or_else(|| vec![None; files.len()])
}

fn item_names(text: &str) -> HashSet<String> {
    let tokens = tokenize(text);
    let names = items(&tokens).into_iter().filter_map(|item| item.name);
    names.map(|name| name.text.to_owned()).collect()
}

/// A file's interface without its `#[test]` functions, on which no other code depends.
fn interface_without_tests(text: &str) -> Interface {
    let tokens = tokenize(text);
    let mut rest = String::new();
    let mut copied = 0;
    for item in items(&tokens) {
        let bytes = item.bytes_with_comments(text);
        let mut attributes = item.attributes.windows(2);
        if attributes.any(|pair| pair[0].text == "test" && pair[1].text == "]")
            && bytes.start >= copied
        {
            rest.push_str(&text[copied..bytes.start]);
            copied = bytes.end;
        }
    }
    Interface::new(&(rest + &text[copied..]))
}

/// What the edits since the start have done.
#[derive(Default)]
struct Changes {
    lines: ChangedLines,
    /// The old and the new text of each edited file, by the name that spans have for it.
    texts: HashMap<String, (String, String)>,
    /// The names of the items that a file had and has no more, as after a rename.
    removed_names: HashSet<String>,
    /// The words that a file has gained.
    added_words: HashSet<String>,
    /// Whether they did more than to change function bodies and to add items.
    may_reach_anywhere: bool,
}

impl Changes {
    fn new(old_texts: Vec<(PathBuf, Option<String>)>, state: &WorkspaceState) -> Changes {
        let mut changes = Changes::default();
        for (file, old) in old_texts {
            let Some(old) = old else {
                changes.may_reach_anywhere = true;
                continue;
            };
            let name = state.workspace.relative(&file);
            let new = read_text(&file).unwrap_or_default();
            changes.may_reach_anywhere |= !is_plain_code(&file, &state.workspace)
                || interface_without_tests(&new).impact_since(&interface_without_tests(&old))
                    != Impact::Bodies;
            let word_set = |text| words(text).map(str::to_owned).collect::<HashSet<_>>();
            changes
                .removed_names
                .extend(&item_names(&old) - &item_names(&new));
            changes
                .added_words
                .extend(&word_set(&new) - &word_set(&old));
            if let Some(lines) = written_lines(Some(old.clone()), &file) {
                changes.lines.0.insert(name.clone(), lines);
            }
            changes.texts.insert(name, (old, new));
        }
        changes
    }

    fn author_of(&self, found: &Diagnostic) -> Author {
        if self.lines.overlaps(found) {
            Author::Own
        } else if found.level != Level::Error {
            Author::Other
        } else if quoted(&found.message).any(|path| self.removed_names.contains(last_segment(path)))
        {
            Author::Own
        } else if self.may_have_caused(found) {
            Author::Unknown
        } else {
            Author::Other
        }
    }

    /// An edit often breaks lines that it does not touch.
    fn may_have_caused(&self, error: &Diagnostic) -> bool {
        let Some(span) = &error.span else {
            return !self.texts.is_empty() || self.may_reach_anywhere;
        };
        // A new `mod` brings in a file that nothing compiled before.
        let is_in_new_module = words(&span.file)
            .filter(|word| !matches!(*word, "src" | "lib" | "mod" | "rs"))
            .any(|word| self.added_words.contains(word));
        let noted = error.notes.iter().filter_map(|note| note.span.as_ref());
        let mut spans = noted.chain(&error.macro_calls).chain([span]);
        self.may_reach_anywhere
            || is_in_new_module
            || spans.any(|span| self.is_in_edited_item(span))
    }

    fn is_in_edited_item(&self, span: &Span) -> bool {
        let Some((old, new)) = self.texts.get(&*span.file) else {
            return false;
        };
        let tokens = tokenize(new);
        let innermost = items(&tokens)
            .into_iter()
            .filter(|item| !item.nesting.is_local)
            .map(|item| item.bytes_with_comments(new))
            .rfind(|bytes| bytes.contains(&(span.start.byte as usize)));
        // Git may have other line endings.
        let unix = |text: &str| text.replace('\r', "");
        innermost.is_none_or(|bytes| !unix(old).contains(unix(&new[bytes]).trim()))
    }
}
