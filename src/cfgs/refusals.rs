//! Tells a configuration that cannot be had from one in which the code is broken. We chose it, so only the latter fails.

use std::collections::BTreeSet;

use super::platforms::how_to_install;
use super::sources::{Sources, condition_at};
use crate::checkers::Step;
use crate::diagnostic::{Diagnostic, Level, Reporter, Span, phrases};
use crate::syntax::cfg::Predicate;
use crate::text::clip;
use crate::workspace::dir_of;

const REASON_CHARS: usize = 160;
/// Something is defined, imported or given twice.
const CLASHES: &str = "E0062 E0119 E0124 E0152 E0201 E0252 E0254 E0255 E0259 E0260 E0403 E0415 E0428 E0592 E0659";

pub struct Refusal {
    pub reason: String,
    /// Whether fewer or other features may get past it.
    pub is_about_features: bool,
}

/// `diagnostics` are those of a further step's failure.
pub fn of(
    step: &Step,
    diagnostics: &[Diagnostic],
    has_changed_build_script: bool,
    sources: &mut Sources,
) -> Option<Refusal> {
    let errors: Vec<&Diagnostic> = diagnostics.iter().filter(|diagnostic| diagnostic.level == Level::Error).collect();
    let because = |what: &str, error: &Diagnostic, is_about_features| {
        let message = error.message.lines().next().unwrap_or_default();
        Some(Refusal { reason: format!("{what}: {}", clip(message, REASON_CHARS)), is_about_features })
    };
    if let Some(platform) = step.args.platforms.first()
        && errors.iter().flat_map(|error| &error.notes).any(|note| phrases::lacks_platform(&note.text))
    {
        return Some(Refusal { reason: how_to_install(platform), is_about_features: false });
    }
    if let Some(error) = errors.iter().find(|error| is_objection(error)) {
        return because("a package refuses it", error, true);
    }
    if let Some(error) = errors.iter().find(|error| error.code() == "E0554") {
        return because("it needs a nightly compiler", error, true);
    }
    if let Some(error) = errors.iter().find(|error| is_between_features(error, sources)) {
        return because("its features exclude each other", error, true);
    }
    let workspace = &sources.state.workspace;
    let is_member = |id: &str| workspace.packages.iter().any(|member| member.id.repr == id);
    let is_elsewhere = |error: &&Diagnostic| match error.reporter {
        Reporter::Cargo => !has_changed_build_script && !error.is_stale_lock(),
        _ => !error.origins.is_empty() && !error.origins.iter().any(|origin| is_member(&origin.package)),
    };
    let first = errors.first().filter(|_| errors.iter().all(is_elsewhere))?;
    because("it cannot be built here", first, step.args.platforms.is_empty())
}

/// A `compile_error!` in a macro's body is about that macro's caller instead.
fn is_objection(error: &Diagnostic) -> bool {
    let is_invocation = |span: &Span| {
        span.marked().split(['(', '{']).next().is_some_and(|name| name.trim().ends_with("compile_error!"))
    };
    error.code.is_none() && error.calls.is_empty() && error.span.as_ref().is_some_and(is_invocation)
}

/// Whether two definitions clash that each have a feature of their own.
fn is_between_features(error: &Diagnostic, sources: &mut Sources) -> bool {
    if error.code.is_none() || !CLASHES.contains(error.code()) {
        return false;
    }
    let spans = error.span.iter().chain(error.notes.iter().filter_map(|note| note.own_span()));
    let sets: Vec<BTreeSet<String>> = spans.filter_map(|span| features_at(span, sources)).collect();
    sets.iter().any(|one| sets.iter().any(|other| !one.is_subset(other) && !other.is_subset(one)))
}

fn features_at(span: &Span, sources: &mut Sources) -> Option<BTreeSet<String>> {
    let workspace = sources.state.workspace.clone();
    let (file, start) = (workspace.absolute(&span.file), span.bytes().start);
    let package = workspace.package_of(&file)?;
    let of_file = sources.tree(package).get(&file)?.ways.first()?.condition.clone();
    let condition = Predicate::all([of_file, condition_at(&sources.gates(&file, dir_of(package)), start..start)]);
    Some(condition.features().map(str::to_owned).collect())
}
