//! Tells what the standard library or a dependency really offers, for an error that guessed wrong.
//!
//! `questions.rs` reads what an error asks, without opening any dependency. `answers.rs` has a
//! function for each kind of question, and those search through `lookup.rs`. This file adds the
//! answers to the findings, with the edits of Cargo.toml that they call for.

mod answers;
mod lookup;
mod questions;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use lookup::{ApiLookup, ExportCache};
pub(super) use lookup::{dependencies_of, depends_on, packages_with_library};
pub(super) use questions::manifest_key;
use questions::{ErrorContext, Question};

use super::definitions::OwnCode;
use super::errors::{Known, hide_guesses};
use crate::api::{Catalog, ChangelogEntry, DependencyKind};
use crate::diagnostic::{Edit, Findings, Note, NoteKind, Problem, SourceFile};
use crate::log::OrLog;
use crate::options::Job;
use crate::runs::Outcome;
use crate::tasks::blocking;
use crate::text::clip;
pub use crate::workspace::manifest::edit::Addition;
use crate::workspace::manifest::edit::{self, IsActive};
use crate::workspace::manifest::{Manifest, Section, section_name};
use crate::workspace::{MANIFEST, WorkspaceState};

/// A report lists no more than about so many problems, and a flood must stay fast.
const MAX_PROBLEMS: usize = 40;

/// The questions of the problem with this index.
struct Query<'a> {
    problem: usize,
    context: ErrorContext<'a>,
    questions: Vec<Question<'a>>,
}

/// All that the answers add to the problem with this index.
#[derive(Default)]
struct Reply {
    problem: usize,
    notes: Vec<Note>,
    /// The help and the edits of each fix.
    repairs: Vec<(String, Vec<Edit>)>,
    overrules_rustc: bool,
}

/// Adds notes and manifest fixes to the problems that have no known cause. The dependencies are
/// opened only if an error has a question.
pub(super) async fn add_api_notes(
    findings: &mut Findings,
    own: &OwnCode<'_>,
    outcome: &Outcome,
    job: &Job,
) {
    let started = Instant::now();
    let queries = blocking(|| queries(&findings.problems, own));
    if queries.is_empty() {
        return;
    }
    // The settings in Cargo.toml may turn on features too.
    let mut job = job.clone();
    job.args = outcome.plan.compile_args();
    let catalog = Catalog::open(&outcome.state.workspace, &job).await;
    let Some(catalog) = catalog.or_log("look up the dependencies") else {
        return;
    };
    for reply in blocking(|| replies(&queries, &catalog)) {
        for (help, edits) in reply.repairs {
            findings.add_repair(reply.problem, help, edits);
        }
        let problem = &mut findings.problems[reply.problem];
        problem.api_notes.extend(reply.notes);
        if reply.overrules_rustc {
            for error in &mut problem.diagnostics {
                hide_guesses(error, Known::RealApi);
            }
        }
    }
    fold_by_repair(&mut findings.problems);
    let elapsed = started.elapsed();
    tracing::info!("the look-ups in dependencies took {elapsed:.0?}");
}

fn queries<'a>(problems: &'a [Problem], own: &'a OwnCode<'a>) -> Vec<Query<'a>> {
    let unexplained = (0..problems.len()).filter(|index| !problems[*index].follows_edit);
    let all = unexplained.filter_map(|problem| {
        let context = ErrorContext::new(problems[problem].lead(), own)?;
        Some(Query {
            problem,
            questions: context.questions(),
            context,
        })
    });
    let examined = all.take(MAX_PROBLEMS);
    examined.filter(|it| !it.questions.is_empty()).collect()
}

/// Answers each query. A panic costs only the notes of one problem.
fn replies(queries: &[Query], catalog: &Catalog) -> Vec<Reply> {
    let exports = ExportCache::default();
    let mut replies = Vec::new();
    for query in queries {
        let work = || reply(query, &ApiLookup::new(catalog, &query.context, &exports));
        let result = catch_unwind(AssertUnwindSafe(work)).map_err(|_| "it panicked");
        replies.extend(result.or_log("look up an error"));
    }
    replies
}

fn reply(query: &Query, lookup: &ApiLookup) -> Reply {
    let questions = query.questions.iter();
    let answers: Vec<_> = questions
        .filter_map(|it| answers::answer(lookup, it))
        .collect();
    let mut reply = Reply {
        problem: query.problem,
        // rustc's guess may be for the one import of several that we know nothing of.
        overrules_rustc: answers.len() == query.questions.len()
            && answers.iter().all(|answer| answer.overrules_rustc),
        ..Reply::default()
    };
    let mut changes = Vec::new();
    if answers.is_empty() {
        changes.extend(lookup.enabling_feature_named_by_rustc());
    }
    for answer in answers {
        changes.extend(answer.change);
        reply.notes.extend(answer.notes);
    }
    for repair in changes.into_iter().filter_map(|it| repair(it, lookup)) {
        if !reply.repairs.contains(&repair) {
            reply.repairs.push(repair);
        }
    }
    reply
}

/// Makes one problem of all that the same edit of a manifest repairs.
fn fold_by_repair(problems: &mut Vec<Problem>) {
    for problem in std::mem::take(problems) {
        if problem.causes.is_empty()
            && !problem.repairs.is_empty()
            && let Some(earlier) = problems.iter_mut().find(|it| it.repairs == problem.repairs)
        {
            earlier.diagnostics.extend(problem.diagnostics);
            earlier.diagnostics.sort();
        } else {
            problems.push(problem);
        }
    }
}

/// A change to the dependency `key` of a manifest. The failing target uses `section`.
#[derive(Clone, Debug)]
pub enum ManifestChange {
    Features {
        key: String,
        features: Vec<String>,
        section: DependencyKind,
    },
    Add {
        key: String,
        addition: Addition,
        section: DependencyKind,
    },
}

/// The help and the edits that make a change in the failing member's manifest.
fn repair(mut change: ManifestChange, lookup: &ApiLookup) -> Option<(String, Vec<Edit>)> {
    let state = lookup.context.own.state;
    if let ManifestChange::Add {
        key,
        addition: what,
        ..
    } = &mut change
        && matches!(what, Addition::Version(_) | Addition::Fields(_))
        && is_workspace_dependency(key, state)
    {
        *what = Addition::Inherited;
    }
    let path = lookup.context.member.manifest_path.as_std_path();
    let file = state.workspace.relative(path);
    let is_active = |target: &str| lookup.catalog.matches_target(target);
    let edits = manifest_edits(&change, &state.source(&file)?, &is_active)?;
    let mut help = match &change {
        ManifestChange::Features { key, features, .. } => {
            format!("turn on {}", describe_features(features, key))
        }
        ManifestChange::Add { key, section, .. } => {
            format!("put `{key}` in [{}]", section_name(*section))
        }
    };
    if file != MANIFEST {
        help += &format!(" in {file}");
    }
    Some((help, edits))
}

/// Whether `[workspace.dependencies]` has this key.
fn is_workspace_dependency(key: &str, state: &WorkspaceState) -> bool {
    let root = state.source(MANIFEST);
    let manifest = root.as_ref().and_then(Manifest::from_source);
    let mut dependencies = manifest.iter().flat_map(Manifest::dependencies);
    dependencies.any(|it| it.section == Section::Workspace && it.name() == key)
}

/// Returns the edits that make a change, or `None` if there is nothing to do or no safe way.
pub fn manifest_edits(
    change: &ManifestChange,
    source: &SourceFile,
    is_active: IsActive,
) -> Option<Vec<Edit>> {
    let manifest = Manifest::from_source(source)?;
    match change {
        ManifestChange::Features {
            key,
            features,
            section,
        } => edit::add_features(&manifest, key, features, *section, is_active),
        ManifestChange::Add {
            key,
            addition: what,
            section,
        } => edit::add_dependency(&manifest, key, what, *section, is_active),
    }
}

/// Words such as "feature `derive` of serde".
fn describe_features(features: &[String], package: &str) -> String {
    let plural = if features.len() > 1 { "s" } else { "" };
    format!("feature{plural} `{}` of {package}", features.join("`, `"))
}

/// Quotes a changelog's entry.
pub(super) fn changelog_note(entry: &ChangelogEntry, catalog: &Catalog) -> Note {
    const MAX_CHARS: usize = 240;
    let span = catalog.span_in(&entry.file, entry.line);
    Note::new(NoteKind::Note, clip(&entry.text, MAX_CHARS), Some(span))
}
