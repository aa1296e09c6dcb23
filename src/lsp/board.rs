//! The marks that the editor should show now: cargo's and rust-analyzer's, moved to the present text.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use lsp_types::{Diagnostic, DiagnosticRelatedInformation, Location, MessageType, TextEdit, Url};
use serde_json::json;

use super::documents::Documents;
use super::drift::Drift;
use super::marks::{Anchor, Mark, QuickFix};
use super::projects::Projects;
use super::transport::Editor;
use crate::analyzer::findings::{Finding, is_same_mistake};
use crate::analyzer::positions::LineIndex;
use crate::diagnostic::words::without_bom;
use crate::engine::read_text;

/// The only hints worth a mark: they dim code, or say that nothing checks it.
const KEPT_HINTS: &[&str] = &["inactive-code", "inactive_code", "unlinked-file"];

/// rust-analyzer's findings in one version of a buffer, each with the statement around it.
pub struct Advice {
    pub text: Arc<str>,
    pub findings: Vec<(Finding, Option<Range<usize>>)>,
}

#[derive(Default)]
pub struct Board {
    pub advice: HashMap<PathBuf, Advice>,
    published: HashMap<PathBuf, (Url, Vec<Diagnostic>)>,
    is_cut: bool,
}

impl Board {
    /// Sends what has changed, in `only` or else in every file.
    pub fn publish(
        &mut self,
        only: Option<&Path>,
        projects: &Projects,
        documents: &Documents,
        limit: usize,
        editor: &Editor,
    ) {
        let (marks, total) = projects.marks(limit);
        if !std::mem::replace(&mut self.is_cut, total > limit) && self.is_cut {
            editor.show(
                MessageType::WARNING,
                &format!("showing {limit} of {total} places; raise `maxDiagnostics` to see the rest"),
            );
        }
        let mut by_file: HashMap<&Path, Vec<&Mark>> = HashMap::new();
        marks.into_iter().for_each(|mark| by_file.entry(&mark.anchor.path).or_default().push(mark));
        let files: BTreeSet<PathBuf> = match only {
            Some(only) => {
                let depends = |mark: &&Mark| mark.related.iter().any(|(anchor, _)| *anchor.path == only);
                by_file
                    .iter()
                    .filter(|(_, marks)| marks.iter().any(depends))
                    .map(|(path, _)| *path)
                    .chain([only])
                    .map(Path::to_owned)
                    .collect()
            }
            None => by_file
                .keys()
                .map(|path| path.to_path_buf())
                .chain(self.published.keys().chain(self.advice.keys()).cloned())
                .collect(),
        };

        let mut present = Present::new(documents);
        for path in files {
            let Some(uri) = documents.uri_of(&path) else { continue };
            let shown = present.marks(by_file.get(&*path).map_or(&[], Vec::as_slice));
            let advice = self
                .advice
                .get(&path)
                .map(|advice| present.advice(&path, advice, &shown, projects))
                .unwrap_or_default();
            let diagnostics: Vec<Diagnostic> =
                shown.into_iter().map(|shown| shown.diagnostic).chain(advice).take(limit).collect();
            let (earlier_uri, earlier) = self.published.remove(&path).unwrap_or((uri.clone(), Vec::new()));
            if earlier_uri != uri {
                editor.notify("textDocument/publishDiagnostics", json!({"uri": earlier_uri, "diagnostics": []}));
            }
            if earlier != diagnostics || earlier_uri != uri || (only == Some(&path) && !diagnostics.is_empty()) {
                let mut params = json!({"uri": uri, "diagnostics": diagnostics});
                if let Some(document) = documents.open.get(&path) {
                    params["version"] = document.version.into();
                }
                editor.notify("textDocument/publishDiagnostics", params);
            }
            if !diagnostics.is_empty() {
                self.published.insert(path, (uri, diagnostics));
            }
        }
    }
}

/// A mark whose text is still there.
pub struct Shown<'a> {
    pub mark: &'a Mark,
    pub bytes: Range<usize>,
    pub diagnostic: Diagnostic,
}

/// The files as they are at this moment: an open one's buffer, or else what is on disk.
pub struct Present<'a> {
    documents: &'a Documents,
    files: HashMap<PathBuf, Option<Rc<LineIndex>>>,
    /// By the address of the older text.
    drifts: HashMap<*const u8, Rc<Drift>>,
}

impl<'a> Present<'a> {
    pub fn new(documents: &'a Documents) -> Present<'a> {
        Present { documents, files: HashMap::new(), drifts: HashMap::new() }
    }

    pub fn lines(&mut self, path: &Path) -> Option<Rc<LineIndex>> {
        if !self.files.contains_key(path) {
            let on_disk = || read_text(path).map(|text| without_bom(&text).into());
            let text = self.documents.open.get(path).map(|document| document.text.clone()).or_else(on_disk);
            // A file that is there but is not text can still carry a mark at its start.
            let text = text.or_else(|| path.exists().then(|| "".into()));
            self.files.insert(path.to_owned(), text.map(|text| Rc::new(LineIndex::new(text, self.documents.encoding))));
        }
        self.files[path].clone()
    }

    fn drift(&mut self, path: &Path, older: &Arc<str>) -> Option<(Rc<Drift>, Rc<LineIndex>)> {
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

    /// Whether a fix that leaves its mark's text alone, such as an import, is in the buffer.
    fn is_applied(&mut self, fix: &QuickFix) -> bool {
        fix.edits.iter().all(|(anchor, new)| {
            let old = &anchor.text[anchor.bytes.clone()];
            let added = new
                .strip_prefix(old)
                .map(|added| (anchor.bytes.end, added))
                .or_else(|| Some((anchor.bytes.start, new.strip_suffix(old)?)));
            self.drift(&anchor.path, &anchor.text).is_some_and(|(drift, lines)| match added {
                Some((offset, added)) => drift.has_insertion(offset, added, lines.text()),
                None => {
                    drift.follow(&anchor.bytes).is_none() && drift.has_insertion(anchor.bytes.start, new, lines.text())
                }
            })
        })
    }

    /// A fix's edits for the present text, by file. `None` if what it would replace has changed.
    pub fn edits(&mut self, fix: &QuickFix) -> Option<Vec<(PathBuf, TextEdit)>> {
        let edit = |(anchor, new): &(Anchor, crate::diagnostic::Text)| {
            let (drift, lines) = self.drift(&anchor.path, &anchor.text)?;
            let bytes = drift.follow(&anchor.bytes)?;
            let old = &anchor.text[anchor.bytes.clone()];
            let around = lines
                .text()
                .get(bytes.start.saturating_sub(new.len())..(bytes.end + new.len()).min(lines.text().len()));
            // A fix that wraps its text, such as `&x` for `x`, leaves that text in place once applied.
            let is_wrapped = !old.is_empty()
                && new.len() > old.len()
                && new.contains(old)
                && around.is_some_and(|around| around.contains(&**new))
                && !anchor.text.contains(&**new);
            let new_text = if lines.text().contains("\r\n") { new.replace('\n', "\r\n") } else { new.to_string() };
            (!is_wrapped).then(|| (anchor.path.to_path_buf(), TextEdit { range: lines.range(&bytes), new_text }))
        };
        fix.edits.iter().map(edit).collect()
    }

    pub fn marks<'m>(&mut self, marks: &[&'m Mark]) -> Vec<Shown<'m>> {
        // Two workspace folders may lie in one cargo workspace.
        let mut seen = HashSet::new();
        let shown = marks.iter().filter_map(|mark| {
            let (bytes, range) = self.locate(&mark.anchor)?;
            if mark.fixes.iter().any(|fix| self.is_applied(fix))
                || !seen.insert((bytes.clone(), &mark.diagnostic.message))
            {
                return None;
            }
            let related = mark.related.iter().filter_map(|(anchor, message)| {
                let location = Location { uri: self.documents.uri_of(&anchor.path)?, range: self.locate(anchor)?.1 };
                Some(DiagnosticRelatedInformation { location, message: message.clone() })
            });
            let related_information = Some(related.collect::<Vec<_>>()).filter(|related| !related.is_empty());
            Some(Shown {
                mark,
                bytes,
                diagnostic: Diagnostic { range, related_information, ..mark.diagnostic.clone() },
            })
        });
        shown.collect()
    }

    /// The findings that add to what cargo says.
    fn advice(&mut self, path: &Path, advice: &Advice, shown: &[Shown], projects: &Projects) -> Vec<Diagnostic> {
        let Some(((drift, lines), document)) = self.drift(path, &advice.text).zip(self.documents.open.get(path)) else {
            return Vec::new();
        };
        let is_overruled = projects.has_passed(path, &document.text).unwrap_or(!document.was_edited);
        let findings = advice.findings.iter().filter_map(|(finding, statement)| {
            let bytes = drift.follow(&finding.bytes)?;
            let statement = statement.as_ref().and_then(|statement| drift.follow(statement));
            let is_news = match finding.level() {
                Some(level) => {
                    !is_overruled
                        && !shown.iter().any(|known| {
                            known.mark.level() <= level && is_same_mistake(&known.bytes, &bytes, statement.as_ref())
                        })
                }
                None => KEPT_HINTS.contains(&finding.code()),
            };
            is_news.then(|| Diagnostic {
                range: lines.range(&bytes),
                source: Some("rust-analyzer".to_owned()),
                ..finding.raw.clone()
            })
        });
        findings.collect()
    }
}
