//! Moves diagnostics and fixes from the text that was checked to the text as it is now.
//!
//! The two texts are compared. Unlike replaying the editor's edits, that also covers a reload, a
//! checkout and an undo.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lsp_types::{Diagnostic, DiagnosticRelatedInformation, Location, TextEdit};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::diagnostics::{Anchor, AnchoredDiagnostic, OWN_SOURCE};
use super::documents::Documents;
use crate::analyzer::positions::PositionMap;
use crate::diagnostic::Text;
use crate::syntax::{Extent, Statements, without_comments};
use crate::text::{tokens_and_spaces, with_line_endings_at, without_bom};
use crate::workspace::manifest::Manifest;
use crate::workspace::{LOCK_FILE, MANIFEST, is_rust, read_text};

/// Past this, a diff turns coarse and more ranges count as edited.
const DIFF_TIMEOUT: Duration = Duration::from_millis(100);

/// A diagnostic that still holds, at its location in the present text.
pub struct CurrentDiagnostic<'a> {
    pub anchored: &'a AnchoredDiagnostic,
    pub bytes: Range<usize>,
    pub lsp: Diagnostic,
}

/// An edit of the present text of a file.
#[derive(Clone)]
pub struct FileEdit {
    pub path: Arc<Path>,
    pub edit: TextEdit,
}

impl FileEdit {
    /// Whether the two share text or start together, so that only one can be applied.
    pub fn overlaps(&self, other: &FileEdit) -> bool {
        let one = self.edit.range;
        let two = other.edit.range;
        self.path == other.path
            && (one.start == two.start || (one.start < two.end && two.start < one.end))
    }
}

/// The files at this moment: an open file's buffer, or else what is on disk. It caches their texts
/// and diffs, and so must not outlive the handling of one message.
pub struct CurrentFiles<'a> {
    pub documents: &'a Documents,
    positions: HashMap<PathBuf, Option<Rc<PositionMap>>>,
    /// Both kinds of tracker are found by the address of their old text.
    text_trackers: HashMap<*const u8, Rc<TextTracker>>,
    code_trackers: HashMap<*const u8, Rc<CodeTracker>>,
}

impl<'a> CurrentFiles<'a> {
    pub fn new(documents: &'a Documents) -> CurrentFiles<'a> {
        CurrentFiles {
            documents,
            positions: HashMap::new(),
            text_trackers: HashMap::new(),
            code_trackers: HashMap::new(),
        }
    }

    /// Those of `diagnostics` that are in this file and still hold.
    pub fn diagnostics_in<'d>(
        &mut self,
        path: &Path,
        diagnostics: &[&'d AnchoredDiagnostic],
    ) -> Vec<CurrentDiagnostic<'d>> {
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        for anchored in diagnostics.iter().filter(|it| it.is_in(path)) {
            let Some(current) = self.follow(anchored) else {
                continue;
            };
            // Two workspace folders may lie in one cargo workspace, and then report the same.
            let is_new = seen.insert((current.bytes.clone(), &anchored.lsp.message));
            if is_new {
                found.push(current);
            }
        }
        found
    }

    /// Moves a diagnostic to the present text. Returns `None` if the code at its location or at a
    /// related one has been edited, or if it may have been fixed elsewhere.
    fn follow<'d>(&mut self, anchored: &'d AnchoredDiagnostic) -> Option<CurrentDiagnostic<'d>> {
        let mut lsp = anchored.lsp.clone();
        let bytes = self.locate(&anchored.anchor, Extent::Whole)?;
        lsp.range = self.positions(&anchored.anchor.path)?.range(&bytes);
        for (anchor, message) in &anchored.related {
            let bytes = self.locate(anchor, Extent::WithoutBody)?;
            let range = self.positions(&anchor.path)?.range(&bytes);
            if let Some(uri) = self.documents.uri_of(&anchor.path) {
                let related = lsp.related_information.get_or_insert_default();
                related.push(DiagnosticRelatedInformation {
                    location: Location { uri, range },
                    message: message.clone(),
                });
            }
        }
        if anchored.is_unbalanced
            && let Some(code) = self.code_tracker(&anchored.anchor)
            && delimiter_balance(&code.old_code) != delimiter_balance(&code.new_code)
        {
            return None;
        }
        if self.is_toml_edited(anchored) {
            return None;
        }
        // A fix such as an import leaves the diagnostic's own statement as it was.
        for fix in &anchored.fixes {
            if fix.edits.iter().all(|(at, new)| self.is_applied(at, new)) {
                return None;
            }
        }
        Some(CurrentDiagnostic {
            anchored,
            bytes,
            lsp,
        })
    }

    /// Whether an edit of a manifest or a lock file may have repaired one of cargo's diagnostics
    /// there. Its line stands for a statement. A table's header, the start of the file and all of a
    /// lock file stand for any edit, since what is wrong is then somewhere below.
    fn is_toml_edited(&mut self, anchored: &AnchoredDiagnostic) -> bool {
        let Anchor { path, text, bytes } = &anchored.anchor;
        let is_placeless = *bytes == (0..0);
        let is_toml = path.ends_with(MANIFEST) || path.ends_with(LOCK_FILE);
        let is_about_editor = is_placeless && anchored.lsp.source.as_deref() == Some(OWN_SOURCE);
        if !is_toml || is_about_editor {
            return false;
        }
        let Some(now) = self.positions(path) else {
            return false;
        };
        let start = text[..bytes.start].rfind('\n').map_or(0, |end| end + 1);
        let line = text[start..].lines().next().unwrap_or_default().trim();
        let now = now.text();
        if is_placeless || line.starts_with('[') || path.ends_with(LOCK_FILE) {
            return !text.split_whitespace().eq(now.split_whitespace());
        }
        let count = |text: &str| text.lines().filter(|other| other.trim() == line).count();
        let parses = |text: &str| Manifest::parse(text).is_some();
        count(now) < count(text) || (!parses(text) && parses(now))
    }

    /// The present bytes of an anchor, or `None` if it or its statement has been edited.
    fn locate(&mut self, anchor: &Anchor, extent: Extent) -> Option<Range<usize>> {
        if anchor.bytes == (0..0) {
            return Some(0..0);
        }
        if let Some(code) = self.code_tracker(anchor)
            && code.old.code_in(&anchor.bytes).is_some()
        {
            return code.follow(&anchor.bytes, extent);
        }
        let now = self.positions(&anchor.path)?;
        self.text_tracker(&anchor.text, &now).follow(&anchor.bytes)
    }

    /// Whether the present text has `new` in place of the anchor's bytes.
    fn is_applied(&mut self, anchor: &Anchor, new: &str) -> bool {
        let Some(now) = self.positions(&anchor.path) else {
            return false;
        };
        let whole = self.text_tracker(&anchor.text, &now);
        let code = self.code_tracker(anchor);
        let (tracker, text) = match &code {
            Some(code) => (&code.tracker, code.new_code.as_str()),
            None => (&*whole, now.text()),
        };
        let Range { start, end } = anchor.bytes;
        let old = &anchor.text[start..end];
        let has =
            |offset, added: &str| added.is_empty() || tracker.has_insertion(offset, added, text);
        // A fix may keep its text, and add before it, after it or around it.
        let appended = new.strip_prefix(old).map(|after| ("", after));
        match appended.or_else(|| new.rsplit_once(old)) {
            Some((before, after)) => new != old && has(start, before) && has(end, after),
            None => {
                tracker.follow(&anchor.bytes).is_none() && tracker.has_insertion(start, new, text)
            }
        }
    }

    /// A fix's edits for the present text, or `None` if what it would replace has changed.
    pub fn edits(&mut self, anchored: &[(Anchor, Text)]) -> Option<Vec<FileEdit>> {
        let mut edits = Vec::new();
        for (anchor, new) in anchored {
            let now = self.positions(&anchor.path)?;
            let tracker = self.text_tracker(&anchor.text, &now);
            let bytes = tracker.follow(&anchor.bytes)?;
            let new_text = with_line_endings_at(new, now.text(), bytes.start).into_owned();
            edits.push(FileEdit {
                path: anchor.path.clone(),
                edit: TextEdit::new(now.range(&bytes), new_text),
            });
        }
        Some(edits)
    }

    /// The present text of a file with its positions, or `None` if there is no such file.
    pub fn positions(&mut self, path: &Path) -> Option<Rc<PositionMap>> {
        if let Some(cached) = self.positions.get(path) {
            return cached.clone();
        }
        let text = match self.documents.open.get(path) {
            Some(document) => Some(document.text.clone()),
            None => match read_text(path) {
                Some(text) => Some(without_bom(&text).into()),
                // A file that is not text can still have a diagnostic at its start.
                None if path.exists() => Some("".into()),
                None => None,
            },
        };
        let map = text.map(|text| Rc::new(PositionMap::for_editor(text, self.documents.encoding)));
        self.positions.insert(path.to_owned(), map.clone());
        map
    }

    /// The tracker from an old text of a file to its present one.
    pub fn text_tracker(&mut self, old: &Arc<str>, now: &PositionMap) -> Rc<TextTracker> {
        let compare = || Rc::new(TextTracker::between(old, now.text()));
        let cached = self.text_trackers.entry(old.as_ptr());
        cached.or_insert_with(compare).clone()
    }

    /// The tracker for an anchor's code, or `None` if its file is not Rust or has not changed.
    fn code_tracker(&mut self, anchor: &Anchor) -> Option<Rc<CodeTracker>> {
        let key = anchor.text.as_ptr();
        if let Some(cached) = self.code_trackers.get(&key) {
            return Some(cached.clone());
        }
        let now = self.positions(&anchor.path)?;
        if !is_rust(&anchor.path) || now.text() == &*anchor.text {
            return None;
        }
        let tracker = Rc::new(CodeTracker::between(&anchor.text, now.text()));
        self.code_trackers.insert(key, tracker.clone());
        Some(tracker)
    }
}

/// How many of each kind of bracket, and of quotes, lack a partner. An edit anywhere in a file that
/// changes this may have added the one that was missing.
fn delimiter_balance(code: &str) -> [isize; 4] {
    let count = |delimiter: char| code.matches(delimiter).count().cast_signed();
    [
        count('{') - count('}'),
        count('(') - count(')'),
        count('[') - count(']'),
        count('"') % 2,
    ]
}

/// Follows a range of Rust code through edits of comments and spacing, and through edits outside
/// its statement.
pub struct CodeTracker {
    /// Compares the two texts without their comments, which are `old_code` and `new_code`.
    tracker: TextTracker,
    old_code: String,
    new_code: String,
    old: Statements,
    new: Statements,
}

impl CodeTracker {
    pub fn between(old: &str, new: &str) -> CodeTracker {
        let old_code = without_comments(old);
        let new_code = without_comments(new);
        CodeTracker {
            tracker: TextTracker::between(&old_code, &new_code),
            old_code,
            new_code,
            old: Statements::new(old),
            new: Statements::new(new),
        }
    }

    /// The new range of the code in `bytes`, or `None` if it has none or its statement was edited.
    pub fn follow(&self, bytes: &Range<usize>, extent: Extent) -> Option<Range<usize>> {
        let code = self.old.code_in(bytes)?;
        // Its ends are enough, since the statements are compared. The spacing between may differ.
        let first = code.start..self.old_code.ceil_char_boundary(code.start + 1);
        let last = self.old_code.floor_char_boundary(code.end - 1)..code.end;
        let moved = self.tracker.follow(&first)?.start..self.tracker.follow(&last)?.end;
        let is_unedited = self.new.is_unedited(&moved, &self.old, &code, extent);
        if is_unedited { Some(moved) } else { None }
    }
}

/// Follows a range of any text through the edits outside it.
pub struct TextTracker {
    /// In the order of the text.
    replacements: Vec<Replacement>,
}

/// Bytes of the old text, and those that stand in their place in the new one.
struct Replacement {
    old: Range<usize>,
    new: Range<usize>,
}

impl TextTracker {
    /// Compares two texts by lines, and then the lines that differ by words.
    pub fn between(old: &str, new: &str) -> TextTracker {
        let mut replacements = Vec::new();
        if old != new {
            let deadline = Instant::now() + DIFF_TIMEOUT;
            let whole = Replacement {
                old: 0..old.len(),
                new: 0..new.len(),
            };
            for hunk in whole.refine(old, new, split_lines, deadline) {
                replacements.extend(hunk.refine(old, new, split_words, deadline));
            }
        }
        TextTracker { replacements }
    }

    /// Each range of the old text that differs, with the range that stands for it in the new one.
    pub fn replacements(self) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        self.replacements.into_iter().map(|it| (it.old, it.new))
    }

    /// The range in the new text, or `None` if text inside it was edited.
    pub fn follow(&self, range: &Range<usize>) -> Option<Range<usize>> {
        let all = &self.replacements;
        let (before, rest) = all.split_at(all.partition_point(|it| it.old.end <= range.start));
        if rest.first().is_some_and(|next| next.old.start < range.end) {
            return None;
        }
        let start = match before.last() {
            Some(last) => last.new.end + (range.start - last.old.end),
            None => range.start,
        };
        Some(start..start + range.len())
    }

    /// Whether the text `new` has gained `inserted` at about this offset of the old one. A diff may
    /// place an insertion a little off, which rotates its characters.
    pub fn has_insertion(&self, offset: usize, inserted: &str, new: &str) -> bool {
        let sorted_chars = |text: &str| {
            let mut chars: Vec<char> = text.chars().filter(|c| !c.is_whitespace()).collect();
            chars.sort_unstable();
            chars
        };
        let wanted = inserted.trim().replace('\r', "");
        let slack = inserted.len();
        let is_near =
            |it: &&Replacement| it.old.start <= offset + slack && offset <= it.old.end + slack;
        !wanted.is_empty()
            && self.replacements.iter().filter(is_near).any(|near| {
                let typed = new[near.new.clone()].replace('\r', "");
                typed.contains(&wanted) || sorted_chars(&typed) == sorted_chars(&wanted)
            })
    }
}

impl Replacement {
    /// The parts of this replacement that still differ once its two texts are split into pieces.
    fn refine(
        &self,
        old: &str,
        new: &str,
        split: fn(&str) -> Vec<&str>,
        deadline: Instant,
    ) -> Vec<Replacement> {
        let old_pieces = split(&old[self.old.clone()]);
        let new_pieces = split(&new[self.new.clone()]);
        let operations = capture_diff_slices_deadline(
            Algorithm::Myers,
            &old_pieces,
            &new_pieces,
            Some(deadline),
        );
        let length = |pieces: &[&str]| pieces.iter().map(|piece| piece.len()).sum::<usize>();
        let mut old_start = self.old.start;
        let mut new_start = self.new.start;
        let mut parts = Vec::new();
        for operation in operations {
            let old = old_start..old_start + length(&old_pieces[operation.old_range()]);
            let new = new_start..new_start + length(&new_pieces[operation.new_range()]);
            old_start = old.end;
            new_start = new.end;
            if operation.tag() != DiffTag::Equal {
                parts.push(Replacement { old, new });
            }
        }
        parts
    }
}

fn split_lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// Keeps each line ending in one piece, since no position lies inside it.
fn split_words(text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    for line in text.split("\r\n") {
        pieces.extend(tokens_and_spaces(line));
        pieces.push("\r\n");
    }
    pieces.pop();
    pieces
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;
    use crate::testing::EDITOR_TEXT;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_range_that_survives_covers_the_same_text(
            old in EDITOR_TEXT, new in EDITOR_TEXT, start in any::<Index>(), length in 0..6usize,
        ) {
            let start = old.floor_char_boundary(start.index(old.len() + 1));
            let range = start..old.floor_char_boundary(start + length);
            if let Some(moved) = TextTracker::between(&old, &new).follow(&range) {
                prop_assert_eq!(&new[moved], &old[range]);
            }
        }
    }
}
