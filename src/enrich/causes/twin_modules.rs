//! Finds the `mod` line that compiles a library's module a second time, in a binary or a test.
//!
//! Each copy has its own types, and the compiler blames two versions of the crate.

use std::collections::BTreeMap;

use super::add_problem;
use super::changes::ModulePath;
use crate::diagnostic::{Diagnostic, Findings, Note, NoteKind, Relevance, Span, phrases};
use crate::syntax::module_files;
use crate::text::words;
use crate::workspace::{TargetKind, WorkspaceState, paths};

/// Makes one problem of the errors that each such line causes.
pub fn blame_twin_modules(findings: &mut Findings, state: &WorkspaceState) {
    let mut by_cause: BTreeMap<Note, Vec<Diagnostic>> = BTreeMap::new();
    for problem in &mut findings.problems {
        for mut error in std::mem::take(&mut problem.diagnostics) {
            let Some(cause) = second_declaration(&error, state) else {
                problem.diagnostics.push(error);
                continue;
            };
            for note in &mut error.notes {
                if phrases::is_about_twin_types(&note.text) {
                    note.relevance = Relevance::Misleading;
                }
            }
            by_cause.entry(cause).or_default().push(error);
        }
    }
    if by_cause.is_empty() {
        return;
    }
    findings.problems.retain(|it| !it.diagnostics.is_empty());
    for (cause, mut errors) in by_cause {
        errors.sort();
        add_problem(findings, cause, errors);
    }
    findings.problems.sort_by(|a, b| a.lead().cmp(b.lead()));
}

/// Returns where two types or traits are defined that the error tells apart, if both are the same
/// piece of source.
fn shared_definition(error: &Diagnostic) -> Option<&Span> {
    let notes = error.notes.iter();
    let about_twins = notes.filter(|note| phrases::is_about_twin_types(&note.text));
    let spans: Vec<&Span> = about_twins.filter_map(Note::own_span).collect();
    let mut all = spans.iter().enumerate();
    let (_, span) = all.find(|(index, span)| spans[..*index].contains(span))?;
    Some(span)
}

/// Returns the library and its outermost module, if a type has that module's trait where one with
/// the same path in the failing crate is required.
fn module_of_twin_trait(error: &Diagnostic) -> Option<(&str, &str)> {
    let mut notes = error.notes.iter();
    let (implemented, required) = notes.find_map(|note| phrases::twin_traits(&note.text))?;
    let library = implemented.strip_suffix(required)?.strip_suffix("::")?;
    Some((library, required.split_once("::")?.0))
}

/// Returns a note at the `mod` line of the failing target's root that leads to the library's file.
fn second_declaration(error: &Diagnostic, state: &WorkspaceState) -> Option<Note> {
    let workspace = &state.workspace;
    let definition = shared_definition(error).map(|span| workspace.absolute(&span.file));
    let twin_trait = module_of_twin_trait(error);
    if definition.is_none() && twin_trait.is_none() {
        return None;
    }
    let root = &error.origins.first()?.target;
    // A library's own tests meet two copies of it if a dev-dependency depends on it.
    let mut targets = workspace.member_containing(root)?.targets.iter();
    if targets.any(|it| it.src_path == *root && TargetKind::from_target(it) == TargetKind::Lib) {
        return None;
    }
    let source = state.source(&workspace.relative(root))?;
    let mut modules = module_files(&source.text, root, root.parent()?).into_iter();
    modules.find_map(|module| {
        let mut candidates = module.candidates.iter().map(|it| paths::normalize(it));
        let file = candidates.find(|it| state.snapshot.contains(it))?;
        let library = ModulePath::of_file(&file, workspace)?.library?;
        let (declaration, _) = source.text[module.declared_at..].split_once(';')?;
        let holds_definition = definition.as_ref().is_some_and(|definition| {
            let own_dir = if file.ends_with("mod.rs") {
                file.with_file_name("")
            } else {
                file.with_extension("")
            };
            *definition == file || definition.starts_with(own_dir)
        });
        let name = words(declaration).last()?;
        if !holds_definition && twin_trait != Some((&library, name)) {
            return None;
        }
        let span = source.span(module.declared_at..module.declared_at + declaration.len())?;
        let text = format!(
            "this compiles the module a second time, with types of its own: import it from `{library}` instead"
        );
        Some(Note::new(NoteKind::Note, text, Some(span)))
    })
}
