//! Names the edit that caused an error, and makes one problem of all errors with the same cause.
//!
//! A cause goes through four stages:
//!
//! 1. **Find.** `changes.rs` reads the uncommitted files in both versions, and `compare.rs` lists
//!    how their items differ from HEAD. Neither looks at the errors.
//! 2. **Match.** `matching.rs` scores each change against each error, and the best one is its
//!    cause.
//! 3. **Word.** [`ItemChange::note`] says what changed, and [`add_problem`] puts that on one
//!    problem.
//! 4. **Repair.** `repairs.rs` finishes a rename or a move, unless `hazards.rs` finds that the code
//!    could then mean something else. `arguments.rs` corrects a call of a changed function.
//!
//! Another kind of cause brings its own list of changes, its own scores and its own note, and
//! shares [`add_problem`], as `twin_modules.rs` does.
//!
//! There is no type inference here. A wrong guess is worse than none, so a change is named only if
//! the error refers to its item, and is of a kind that the change can cause.

mod arguments;
mod changes;
mod compare;
mod hazards;
mod matching;
mod repairs;
mod scopes;
#[cfg(test)]
mod tests;
mod twin_modules;

use std::cell::{LazyCell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};

use changes::{ChangedFiles, ItemChange, ItemRef};
use hazards::Replacement;
use matching::ErrorFacts;
use scopes::WorkspaceSources;

use super::editor::Editors;
use super::errors::{FailingCode, Known, hide_guesses};
use crate::diagnostic::{
    Diagnostic, Findings, Note, NoteKind, Problem, Relevance, RenamedItem, phrases, short_hash,
};
use crate::runs::Outcome;
use crate::syntax::{ItemKind, ParsedFile, Parser};
use crate::tasks::blocking;
use crate::text::{quoted_list, words};

/// Each error is held against each change, so only so many of one problem's errors are examined.
const MAX_ERRORS_PER_PROBLEM: usize = 500;

/// Regroups the errors that an uncommitted edit explains, and vets the compiler's import fixes.
pub async fn add_causes(
    findings: &mut Findings,
    failing: &FailingCode,
    outcome: &Outcome,
    parser: &Parser,
) {
    let changed = changes::read_changed_files(outcome, parser).await;
    blocking(|| {
        let sources = LazyCell::new(|| WorkspaceSources::read(&outcome.state));
        twin_modules::blame_twin_modules(findings, &outcome.state);
        if !changed.is_empty() {
            blame_changed_items(findings, failing, &changed, &sources);
        }
        hazards::hide_hazardous_imports(findings, &sources, &changed);
        repairs::lift_imports_above_comments(findings, failing);
    });
}

/// Takes the items that differ from HEAD through all four stages.
fn blame_changed_items(
    findings: &mut Findings,
    failing: &FailingCode,
    changed: &ChangedFiles,
    sources: &LazyCell<WorkspaceSources, impl FnOnce() -> WorkspaceSources>,
) {
    let changes = compare::item_changes(changed);
    let known = RefCell::new(HashMap::new());
    let has_deref = |ty: &str| {
        let search = || sources.implements(ty, "Deref");
        *known
            .borrow_mut()
            .entry(ty.to_owned())
            .or_insert_with(search)
    };
    let by_change = take_explained_errors(findings, &changes, failing, changed, &has_deref);

    // One pass over the sources serves all renames and moves.
    let relocations = by_change.keys().filter_map(|it| changes[*it].relocation());
    let names = relocations.flat_map(|(before, now)| [&*before.name, &*now.name]);
    let names: HashSet<&str> = names.collect();
    let occurrences = LazyCell::new(|| sources.occurrences(&names));
    let mut editors = Editors::new(failing);

    for (index, mut errors) in by_change {
        let change = &changes[index];
        errors.sort();
        let mut hazard = None;
        let mut siblings = None;
        let mut repair = None;
        if let Some((before, now)) = change.relocation() {
            let replacement = Replacement::of_item(before, now, &errors, sources, &occurrences);
            hazard = replacement.hazard(changed);
            if hazard.is_none() {
                repair = repairs::repair(&mut editors, change, &errors, &replacement);
            }
            // If the errors only miss the new name, as a `match` does, the compiler's fixes hold.
            let has_old_name =
                |error: &Diagnostic| words(&error.message).any(|it| it == before.name);
            if errors.iter().any(has_old_name) {
                for error in &mut errors {
                    hide_guesses(error, Known::NewName);
                }
            }
        } else if let ItemChange::Removed { before } = change {
            siblings = new_siblings(before, &changes);
            for error in &mut errors {
                hide_stand_ins(error, before, changed);
            }
        } else if let ItemChange::Gated { .. } = change {
            for error in &mut errors {
                hide_guesses(error, Known::NewName);
            }
        } else if let ItemChange::Edited { before, now } = change {
            for error in errors.iter_mut().take(MAX_ERRORS_PER_PROBLEM) {
                arguments::correct_call(error, before, now, failing, changed);
            }
        }
        let problem = add_problem(findings, change.note(), errors);
        findings.problems[problem]
            .causes
            .extend(hazard.into_iter().chain(siblings));
        if let Some((help, edits)) = repair {
            findings.add_repair(problem, help, edits);
            if let ItemChange::Renamed { before, now } = change {
                let name = now.file.now.span_of(now);
                findings.problems[problem].renamed = name.map(|name| RenamedItem {
                    old_name: before.name.clone(),
                    name,
                });
            }
        }
    }
    findings.problems.sort_by(|a, b| a.lead().cmp(b.lead()));
}

/// Names the new members of the type that has lost one, since one of them may have its job now.
fn new_siblings(removed: &ItemRef, changes: &[ItemChange]) -> Option<Note> {
    const MAX_NAMED: usize = 8;
    let owner = removed.owner.as_ref()?;
    let mut names = Vec::new();
    for change in changes {
        if let ItemChange::Added { now } = change
            && now.owner == removed.owner
            && now.kind == removed.kind
        {
            names.push(now.name.clone());
        }
    }
    let text = format!(
        "new in `{owner}` since HEAD: {}",
        quoted_list(names, MAX_NAMED)?
    );
    Some(Note::plain(NoteKind::Note, text))
}

/// Hides the fixes that put something else in the place of a removed item: a derive for an `impl`
/// that was written by hand, or a similar name that is not new.
fn hide_stand_ins(error: &mut Diagnostic, removed: &ItemRef, changed: &ChangedFiles) {
    let is_new = |name: &str| {
        let defines = |file: &ParsedFile| file.definitions.iter().any(|it| it.name == name);
        changed
            .values()
            .any(|it| defines(&it.now) && !defines(&it.before))
    };
    for fix in &mut error.suggestions {
        let is_stand_in = match removed.kind {
            ItemKind::Impl => fix.net_added("derive") > 0,
            _ => {
                phrases::offers_similar_name(&fix.help)
                    && !fix.edits.iter().any(|it| is_new(&it.new))
            }
        };
        if is_stand_in {
            fix.relevance = Relevance::Misleading;
        }
    }
}

/// Takes the errors that a change explains out of their problems, by the index of that change.
fn take_explained_errors(
    findings: &mut Findings,
    changes: &[ItemChange],
    failing: &FailingCode,
    changed: &ChangedFiles,
    has_deref: &dyn Fn(&str) -> bool,
) -> BTreeMap<usize, Vec<Diagnostic>> {
    let mut by_change: BTreeMap<usize, Vec<Diagnostic>> = BTreeMap::new();
    for problem in findings.problems.iter_mut().filter(|it| !it.follows_edit) {
        let errors = std::mem::take(&mut problem.diagnostics);
        let mut causes = vec![None; errors.len()];
        for (error, cause) in errors.iter().zip(&mut causes).take(MAX_ERRORS_PER_PROBLEM) {
            if error.is_compile_error() {
                *cause =
                    ErrorFacts::new(error, failing, changed, has_deref).likeliest_cause(changes);
            }
        }
        let distinct: HashSet<usize> = causes.iter().flatten().copied().collect();
        for (error, mut cause) in errors.into_iter().zip(causes) {
            // If only one change explains this error anywhere, it also does in untouched code.
            if cause.is_none()
                && distinct.len() == 1
                && matching::is_in_untouched_code(&error, failing, changed)
            {
                cause = distinct.iter().next().copied();
            }
            match cause {
                Some(change) => by_change.entry(change).or_default().push(error),
                None => problem.diagnostics.push(error),
            }
        }
    }
    findings.problems.retain(|it| !it.diagnostics.is_empty());
    by_change
}

/// Adds one problem for the sorted errors that share a cause, and returns its index. Its id is
/// made from the cause alone, so it stays while the errors are repaired one by one.
pub(super) fn add_problem(findings: &mut Findings, cause: Note, errors: Vec<Diagnostic>) -> usize {
    let mut identity = format!("{}\0", cause.text);
    if let Some(span) = &cause.span {
        let line = span.line.as_deref().unwrap_or_default();
        identity += &format!("{}\0{}", span.file, line.trim());
    }
    let mut problem = Problem::new(short_hash(&identity), errors);
    problem.causes.push(cause);
    problem.follows_edit = true;
    findings.problems.push(problem);
    findings.problems.len() - 1
}

fn word_set(text: &str) -> HashSet<&str> {
    words(text).collect()
}
