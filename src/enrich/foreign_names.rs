//! Hides the namesakes that rustc offers for an item that another crate lacks.
//!
//! For a missing `winnow::error::ErrorKind`, rustc offers every `ErrorKind` that it knows, such as
//! std's or the user's own. Only one in the same crate can be the item that was meant.

use std::collections::HashMap;

use super::definitions::OwnCode;
use crate::diagnostic::{
    Diagnostic, Findings, NoteKind, Relevance, Safety, Text, missing_paths, misused_path, phrases,
    private_path,
};
use crate::syntax::{Import, ItemKind, imports_in};

pub fn hide_foreign_namesakes(findings: &mut Findings, own: &OwnCode) {
    let mut imports_by_file: HashMap<Text, Vec<Import>> = HashMap::new();
    let problems = findings.problems.iter_mut();
    for error in problems.flat_map(|problem| &mut problem.diagnostics) {
        let mut paths = missing_paths(error);
        if paths.iter().any(|path| path.len() < 2) {
            continue;
        }
        paths.extend(private_path(error));
        paths.extend(misused_path(error));
        let Some(span) = &error.span else { continue };
        if paths.is_empty() || !offers_namesake(error) {
            continue;
        }
        let imports = imports_by_file.entry(span.file.clone()).or_insert_with(|| {
            let source = own.state.source(&span.file);
            source.map_or_else(Vec::new, |source| imports_in(&source.text))
        });
        let crate_of = |path: &Vec<&str>| other_crate(path[0], imports, error, own);
        if let Some(crates) = paths.iter().map(crate_of).collect::<Option<Vec<_>>>() {
            hide_namesakes_outside(&crates, error);
        }
    }
}

fn offers_namesake(error: &Diagnostic) -> bool {
    let helps = error.fixes().map(|fix| &fix.help);
    let mut texts = helps.chain(error.useful_notes().map(|note| &note.text));
    texts.any(|text| phrases::offers_namesake(text) || phrases::offers_direct_import(text))
}

/// Returns the crate that a path with this first segment leads into, unless it is the failing one.
fn other_crate(
    first: &str,
    imports: &[Import],
    error: &Diagnostic,
    own: &OwnCode,
) -> Option<String> {
    let workspace = &own.state.workspace;
    let member = workspace.member_containing(&workspace.absolute(&error.span.as_ref()?.file))?;
    let is_dependency = |name: &str| {
        let entries = member.dependencies.iter();
        let mut keys = entries.map(|it| it.rename.as_ref().unwrap_or(&it.name));
        keys.any(|key| key.replace('-', "_") == name)
    };
    let import = imports.iter().find(|import| import.name == first);
    let root = match import.and_then(|import| import.path.first()) {
        Some(root) if !is_dependency(first) => root,
        _ => first,
    };
    let is_own = matches!(root, "crate" | "$crate" | "self" | "super")
        || root.starts_with(char::is_uppercase)
        || (!is_dependency(root) && own.declarations().has(&[ItemKind::Module], root));
    if is_own {
        return None;
    }
    Some(crate_family(root).to_owned())
}

/// Takes the crates of the standard library for one, since they share their items.
fn crate_family(name: &str) -> &str {
    match name {
        "core" | "alloc" => "std",
        _ => name,
    }
}

fn hide_namesakes_outside(crates: &[String], error: &mut Diagnostic) {
    let is_inside = |path: &str| {
        let path = path.trim_start().trim_start_matches("use ");
        let root = path.trim_start_matches("::").split("::").next();
        root.is_some_and(|root| crates.iter().any(|it| it == crate_family(root)))
    };
    for fix in &mut error.suggestions {
        if fix.edits.iter().any(|it| is_inside(&it.new)) {
            continue;
        }
        if phrases::offers_namesake(&fix.help) {
            fix.relevance = Relevance::Misleading;
        } else if phrases::offers_direct_import(&fix.help) {
            // The path does lead there, but perhaps only since the item that was meant is gone.
            fix.safety = fix.safety.max(Safety::NeedsReview);
        }
    }
    let has_import = error.fixes().any(|it| phrases::offers_namesake(&it.help));
    for fix in &mut error.suggestions {
        if !has_import && phrases::completes_import(&fix.help) {
            fix.relevance = Relevance::Misleading;
        }
    }
    let mut follows_hidden = false;
    for note in &mut error.notes {
        // A note's labels come after it.
        if note.kind != NoteKind::Label {
            follows_hidden = phrases::offers_namesake(&note.text)
                && !phrases::listed_namesakes(&note.text).any(is_inside);
        }
        if follows_hidden {
            note.relevance = Relevance::Misleading;
        }
    }
}
