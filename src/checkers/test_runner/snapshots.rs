//! The fix that accepts a failed snapshot of insta's.
//!
//! A plain run leaves insta's settings alone, under which it may store nothing, so the fix has no
//! edits yet. The run that looks for a fix by its id has insta store each new snapshot, and makes
//! edits of those. They are then written and undone like any others.

use std::path::Path;

use serde::Deserialize;

use super::test_code::{TestCode, requested_fix};
use crate::diagnostic::{Diagnostic, Edit, Level, Relevance, SourceFile};
use crate::log::OrLog;
use crate::syntax::{Call, Literal};
use crate::workspace::{WorkspaceState, paths, read_text};

const FAILURES: [&str; 2] = ["snapshot assertion ", "glob! resulted in "];
/// The fix makes these needless.
const ROUTINE_LINES: [&str; 2] = ["stored new snapshot ", "panicked at insta-"];
const FILE_LINE: &str = "Snapshot file: ";
const HEADER_END: &str = "\n---\n";

/// A line of a `.pending-snap` file, which has the new text of an inline snapshot.
#[derive(Deserialize)]
struct PendingInline {
    line: u32,
    new: Option<PendingText>,
}

#[derive(Deserialize)]
struct PendingText {
    snapshot: String,
}

pub struct Snapshots<'a> {
    pub state: &'a WorkspaceState,
    /// Where this run has told insta to store new snapshots, if it has.
    pub pending_dir: Option<&'a Path>,
}

impl Snapshots<'_> {
    /// Adds the fix if a snapshot has failed. `assertion` is given if it is in the test's own body.
    pub fn offer(&self, failure: &mut Diagnostic, assertion: Option<(&TestCode, Call)>) {
        let is_instas = FAILURES.iter().any(|it| failure.message.starts_with(it));
        let is_binary = |span: &str| span.contains("assert_binary_snapshot");
        let line = failure.span.as_ref().and_then(|span| span.line.as_deref());
        if !is_instas || failure.level != Level::Error || line.is_some_and(is_binary) {
            return;
        }
        let lines = failure.outputs().flat_map(|text| text.lines());
        let mut files: Vec<&str> = lines.filter_map(|it| it.strip_prefix(FILE_LINE)).collect();
        files.sort_unstable();
        files.dedup();
        let edits = if files.is_empty() {
            let Some((code, call)) = assertion else {
                return;
            };
            let Some([.., at, old]) = call.arguments.last() else {
                return;
            };
            if at.text != "@" {
                return;
            }
            let new = self.new_inline_literal(code, &call);
            new.and_then(|new| Some(vec![code.edit(&old.bytes(), &new)?]))
        } else {
            files.iter().map(|file| self.file_edit(file)).collect()
        };
        for note in &mut failure.notes {
            let is_routine = |line: &str| ROUTINE_LINES.iter().any(|it| line.starts_with(it));
            if note.text.lines().all(is_routine) {
                note.relevance = Relevance::Minor;
            }
        }
        let test = failure.test.as_deref().unwrap_or_default();
        let help = format!("if it is right, accept the new snapshot of {test}");
        let fix = requested_fix(&help, edits.unwrap_or_default());
        failure.suggestions.push(fix);
    }

    pub fn remove_pending(&self) {
        if let Some(dir) = self.pending_dir.filter(|dir| dir.exists()) {
            std::fs::remove_dir_all(dir).or_log("remove the pending snapshots");
        }
    }

    /// Reads what insta has stored under this name. Its older versions store it among the sources.
    fn pending(&self, name: &Path) -> Option<String> {
        let dirs = [self.pending_dir?, &self.state.workspace.root];
        dirs.iter().find_map(|dir| read_text(&dir.join(name)))
    }

    /// Replaces a snapshot file, or fills one that does not exist yet.
    fn file_edit(&self, file: &str) -> Option<Edit> {
        let pending = self.pending(Path::new(&format!("{file}.new")))?;
        let (header, content) = pending.split_once(HEADER_END)?;
        if header.lines().any(|line| line == "snapshot_kind: binary") {
            return None;
        }
        // Insta drops this line too when it accepts a snapshot.
        let header = header
            .lines()
            .filter(|it| !it.starts_with("assertion_line: "));
        let new = format!(
            "{}{HEADER_END}{content}",
            header.collect::<Vec<_>>().join("\n")
        );

        let workspace = &self.state.workspace;
        let path = paths::normalize(&workspace.root.join(file));
        let name = workspace.relative(&path);
        let source = if path.exists() {
            self.state.source(&name)?
        } else {
            SourceFile::new(name, String::new())
        };
        let code = TestCode::from_file(source);
        let start = code.source.line_bytes(1).map_or(0, |bytes| bytes.start);
        code.edit(&(start..code.text().len()), &new)
    }

    fn new_inline_literal(&self, code: &TestCode, call: &Call) -> Option<String> {
        let file = Path::new(&*code.source.name);
        let name = format!(".{}.pending-snap", file.file_name()?.to_str()?);
        let pending = self.pending(&file.with_file_name(name))?;
        let number = code.source.line_at(call.bytes.start);
        let parse = |line| serde_json::from_str::<PendingInline>(line).ok();
        let mut entries = pending.lines().filter_map(parse);
        let text = entries.rfind(|entry| entry.line == number)?.new?.snapshot;
        let line = code.source.line(number)?;
        Some(inline_literal(
            text,
            &line[..line.len() - line.trim_start().len()],
        ))
    }
}

/// Writes a snapshot as a string that insta reads back. Several lines start on a line of their own
/// and are indented, unless they have a control character that only an escape keeps.
fn inline_literal(mut text: String, indent: &str) -> String {
    if text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t' | '\x1b')) {
        return format!("{text:?}");
    }
    if text.contains('\n') {
        let indented = |line: &str| match line {
            "" => "\n".to_owned(),
            _ => format!("\n{indent}{line}"),
        };
        text = format!(
            "{}\n{indent}",
            text.lines().map(indented).collect::<String>()
        );
    }
    let style = if text.contains(['"', '\\']) {
        "r\"\n\""
    } else {
        "\"\n\""
    };
    Literal::Text(text).spelled_like(style, false)
}
