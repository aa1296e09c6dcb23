//! Moves marks and fixes from the text that was checked to the text as it is now.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use lsp_types::{Diagnostic, DiagnosticRelatedInformation, Location, TextEdit};

use super::documents::Documents;
use super::drift::Drift;
use super::marks::{Anchor, Mark, QuickFix};
use crate::analyzer::positions::PositionMap;
use crate::text::{with_line_endings_at, without_bom};
use crate::workspace::read_text;

/// A mark whose text is still there.
pub struct CurrentMark<'a> {
    pub mark: &'a Mark,
    pub bytes: Range<usize>,
    pub diagnostic: Diagnostic,
}

/// The files as they are at this moment: an open one's buffer, or else what is on disk.
pub struct CurrentFiles<'a> {
    documents: &'a Documents,
    files: HashMap<PathBuf, Option<Rc<PositionMap>>>,
    /// By the address of the older text.
    drifts: HashMap<*const u8, Rc<Drift>>,
}

impl<'a> CurrentFiles<'a> {
    pub fn new(documents: &'a Documents) -> CurrentFiles<'a> {
        CurrentFiles { documents, files: HashMap::new(), drifts: HashMap::new() }
    }

    fn lines(&mut self, path: &Path) -> Option<Rc<PositionMap>> {
        if !self.files.contains_key(path) {
            let on_disk = || read_text(path).map(|text| without_bom(&text).into());
            let text = self.documents.open.get(path).map(|document| document.text.clone()).or_else(on_disk);
            // A file that is there but is not text can still carry a mark at its start.
            let text = text.or_else(|| path.exists().then(|| "".into()));
            self.files.insert(
                path.to_owned(),
                text.map(|text| Rc::new(PositionMap::of_editor(text, self.documents.encoding))),
            );
        }
        self.files[path].clone()
    }

    pub fn drift(&mut self, path: &Path, older: &Arc<str>) -> Option<(Rc<Drift>, Rc<PositionMap>)> {
        let lines = self.lines(path)?;
        let drift = self.drifts.entry(older.as_ptr()).or_insert_with(|| Rc::new(Drift::between(older, lines.text())));
        Some((drift.clone(), lines))
    }

    fn locate(&mut self, anchor: &Anchor) -> Option<(Range<usize>, lsp_types::Range)> {
        let (drift, lines) = self.drift(&anchor.path, &anchor.text)?;
        let bytes = if anchor.bytes == (0..0) { 0..0 } else { drift.follow(&anchor.bytes)? };
        let range = lines.range(&bytes);
        Some((bytes, range))
    }

    /// Whether one edit of a fix is in the buffer. An import, say, leaves its mark's text alone.
    fn is_applied(&mut self, anchor: &Anchor, new: &str) -> bool {
        let Some((drift, lines)) = self.drift(&anchor.path, &anchor.text) else { return false };
        let (old, Range { start, end }) = (&anchor.text[anchor.bytes.clone()], anchor.bytes.clone());
        let has = |offset, inserted: &str| inserted.is_empty() || drift.has_insertion(offset, inserted, lines.text());
        // A fix may keep its text and add before it, after it or around it.
        let kept = new.strip_prefix(old).map(|after| ("", after)).or_else(|| new.rsplit_once(old));
        match kept {
            Some((before, after)) => new != old && has(start, before) && has(end, after),
            None => drift.follow(&anchor.bytes).is_none() && drift.has_insertion(start, new, lines.text()),
        }
    }

    /// A fix's edits for the present text, by file. `None` if what it would replace has changed.
    pub fn edits(&mut self, fix: &QuickFix) -> Option<Vec<(PathBuf, TextEdit)>> {
        let mut edits = Vec::new();
        for (anchor, new) in &fix.edits {
            let (drift, lines) = self.drift(&anchor.path, &anchor.text)?;
            let bytes = drift.follow(&anchor.bytes)?;
            let new_text = with_line_endings_at(new, lines.text(), bytes.start).into_owned();
            edits.push((anchor.path.to_path_buf(), TextEdit { range: lines.range(&bytes), new_text }));
        }
        Some(edits)
    }

    /// Those of the marks in this file that still hold.
    pub fn marks_in<'m>(&mut self, path: &Path, marks: &[&'m Mark]) -> Vec<CurrentMark<'m>> {
        let (mut current, mut seen) = (Vec::new(), HashSet::new());
        for mark in marks.iter().filter(|mark| *mark.anchor.path == path) {
            let Some((bytes, range)) = self.locate(&mark.anchor) else { continue };
            if mark.fixes.iter().any(|fix| fix.edits.iter().all(|(anchor, new)| self.is_applied(anchor, new))) {
                continue;
            }
            // Two workspace folders may lie in one cargo workspace.
            let is_new = seen.insert((bytes.clone(), &mark.diagnostic.message));
            if is_new {
                let diagnostic =
                    Diagnostic { range, related_information: self.related(mark), ..mark.diagnostic.clone() };
                current.push(CurrentMark { mark, bytes, diagnostic });
            }
        }
        current
    }

    fn related(&mut self, mark: &Mark) -> Option<Vec<DiagnosticRelatedInformation>> {
        let mut related = Vec::new();
        for (anchor, message) in &mark.related {
            if let Some((uri, (_, range))) = self.documents.uri_of(&anchor.path).zip(self.locate(anchor)) {
                related
                    .push(DiagnosticRelatedInformation { location: Location { uri, range }, message: message.clone() });
            }
        }
        (!related.is_empty()).then_some(related)
    }
}
