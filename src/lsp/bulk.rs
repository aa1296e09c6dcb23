//! Actions that apply the safe fixes of many marks at once.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};

use lsp_types::TextEdit;

use super::current::CurrentFiles;
use super::marks::{Anchor, Mark, QuickFix};
use crate::syntax::{comments, gates};

pub struct Bulk {
    pub edits: Vec<(PathBuf, TextEdit)>,
    /// How many marks they mend.
    pub marks: usize,
}

/// What a file has that no compiler would miss, if a fix destroyed it.
struct Fragile {
    comments: Vec<Range<usize>>,
    has_gated_code: bool,
}

/// The preferred fixes of those of `marks` that still hold. Of two that overlap, the first.
pub fn of<'m>(marks: impl Iterator<Item = &'m Mark>, files: &mut CurrentFiles) -> Bulk {
    let mut by_file: BTreeMap<&Path, Vec<&Mark>> = BTreeMap::new();
    for mark in marks.filter(|mark| mark.fixes.iter().any(|fix| fix.is_preferred)) {
        by_file.entry(&mark.anchor.path).or_default().push(mark);
    }
    let (mut bulk, mut fragile) = (Bulk { edits: Vec::new(), marks: 0 }, HashMap::new());
    for (path, marks) in by_file {
        for current in files.marks_in(path, &marks) {
            let is_safe = |fix: &&QuickFix| fix.is_preferred && is_harmless(fix, current.mark, &mut fragile);
            let Some(edits) = current.mark.fixes.iter().find(is_safe).and_then(|fix| files.edits(fix)) else {
                continue;
            };
            let meet = |(file, edit): &(PathBuf, TextEdit), (other_file, other): &(PathBuf, TextEdit)| {
                let (one, two) = (edit.range, other.range);
                file == other_file && (one.start == two.start || (one.start < two.end && two.start < one.end))
            };
            if !edits.iter().any(|edit| bulk.edits.iter().any(|other| meet(edit, other))) {
                bulk.edits.extend(edits);
                bulk.marks += 1;
            }
        }
    }
    bulk
}

/// No one looks at each of these fixes, and no check follows that could undo one.
fn is_harmless(fix: &QuickFix, mark: &Mark, known: &mut HashMap<PathBuf, Fragile>) -> bool {
    fix.edits.iter().all(|(Anchor { path, text, bytes }, new)| {
        let fragile = known.entry(path.to_path_buf()).or_insert_with(|| Fragile {
            comments: comments(text),
            has_gated_code: gates(text).iter().any(|gate| gate.condition != "cfg(test)"),
        });
        let mut covered = fragile.comments.iter().filter(|comment| bytes.contains(&comment.start));
        let may_be_used = fragile.has_gated_code && mark.code().is_some_and(|code| code.starts_with("unused_"));
        !may_be_used && covered.all(|comment| new.contains(&text[comment.clone()]))
    })
}
